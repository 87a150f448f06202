//! A suite's document, in both generations of its format. Fields that change nothing are not read.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 1_000_000;
const MAX_CASES: usize = 20_000;
const MAX_ASSETS: usize = 20_000;

/// Text without the blanks around it. Null and blank are both none, and a number is its digits.
#[derive(Clone, Debug, Default)]
pub struct Text(Option<String>);

impl Text {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// Whether this is `word`, in any letter case.
    pub fn is(&self, word: &str) -> bool {
        self.get().is_some_and(|own| own.eq_ignore_ascii_case(word))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get().unwrap_or("missing"))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As written, so that a huge list in its place is refused without being built.
        let raw = <&RawValue>::deserialize(deserializer)?.get();
        let text = match raw.as_bytes()[0] {
            b'n' => String::new(),
            b'"' => serde_json::from_str(raw).map_err(D::Error::custom)?,
            b'-' | b'0'..=b'9' => raw.to_owned(),
            _ => return Err(D::Error::custom("expected text")),
        };
        let text = text.trim();
        Ok(Self((!text.is_empty()).then(|| text.to_owned())))
    }
}

/// Suites are exported from spreadsheets, which also write 2 as `2.0` or `"2"`.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    let read = |text: &str| match text.parse::<f64>() {
        Ok(number) if number.fract() == 0.0 => Ok(number as i64),
        _ => Err(D::Error::custom("expected a whole number")),
    };
    Text::deserialize(deserializer)?.get().map(read).transpose()
}

#[derive(Deserialize)]
#[serde(expecting = "a suite: an object with test_cases")]
struct Document<'a> {
    #[serde(borrow, deserialize_with = "cases")]
    test_cases: Vec<Case<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a test case")]
pub struct Case<'a> {
    pub id: Text,
    pub test_case_objective: Text,
    pub test_env: Text,
    pub skip: Option<bool>,
    pub skip_reason: Text,
    test_run_time: Option<serde::de::IgnoredAny>,
    #[serde(borrow)]
    test_runner_settings: Option<&'a RawValue>,
    #[serde(borrow)]
    components: Option<&'a RawValue>,
    #[serde(skip)]
    pub is_load_test: bool,
    /// Skipped even if skipped tests are asked for.
    #[serde(skip)]
    pub is_for_others: bool,
    /// Read one by one, so that an odd asset does not take the suite with it.
    #[serde(borrow)]
    test_assets: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a test asset")]
pub struct Asset {
    pub id: Text,
    pub name: Text,
    pub skip: Option<bool>,
    pub skip_reason: Text,
    pub input_id: Text,
    pub input_category: Text,
    pub predicate_id: Text,
    pub expected_output: Text,
    pub source_input_id: Text,
    pub source_input_category: Text,
    pub target_input_id: Text,
    pub target_input_category: Text,
    /// Makes it a pathfinder asset.
    pub path_nodes: Option<Vec<PathNode>>,
    #[serde(deserialize_with = "whole_number")]
    pub minimum_required_path_nodes: Option<i64>,
    output_id: Text,
    output_ids: Option<Vec<Text>>,
    qualifiers: Option<Vec<Qualifier>>,
    test_runner_settings: Option<Vec<Text>>,
    /// Why the rest could not be read.
    #[serde(skip)]
    pub fault: Option<String>,
}

/// One expected node, under any number of ids.
#[derive(Deserialize)]
pub struct PathNode {
    ids: Option<Vec<Text>>,
}

impl PathNode {
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().flatten().filter_map(Text::get)
    }
}

#[derive(Deserialize)]
struct Qualifier {
    parameter: Text,
    #[serde(default)]
    value: Text,
}

pub fn parse(text: &str) -> anyhow::Result<Vec<Case<'_>>> {
    // Syntax comes first: a path into a broken document would point at the wrong thing.
    serde_json::from_str::<serde::de::IgnoredAny>(text).context("it is not valid JSON")?;
    check_size(text)?;
    read_cases(text)
}

/// The same, but the cases hold on to half as much text: the rest of a published suite is indentation.
pub fn parse_compacted(text: &mut String) -> anyhow::Result<Vec<Case<'_>>> {
    // An error's column must be that of the file.
    parse(text)?;
    let mut bytes = std::mem::take(text).into_bytes();
    let mut is_indent = true;
    bytes.retain(|&byte| {
        let is_dropped = is_indent && matches!(byte, b' ' | b'\t');
        is_indent = is_dropped || byte == b'\n';
        !is_dropped
    });
    bytes.shrink_to_fit();
    *text = String::from_utf8(bytes)?;
    read_cases(text)
}

fn read_cases(text: &str) -> anyhow::Result<Vec<Case<'_>>> {
    let mut json = serde_json::Deserializer::from_str(text);
    let document: Document = serde_path_to_error::deserialize(&mut json)
        .map_err(|error| anyhow::anyhow!("it is not a suite: {error}"))?;
    let mut cases = document.test_cases;
    mark_load_tests(&mut cases);
    let assets = cases
        .iter()
        .flat_map(|case| case.test_assets.iter().flatten());
    let count = assets.count();
    ensure!(count > 0, "none of its cases has test_assets");
    ensure!(count <= MAX_ASSETS, "it has more than {MAX_ASSETS} assets");
    Ok(cases)
}

/// Several published acceptance suites hold a blank QuantitativeTest, which must load nothing.
fn mark_load_tests(cases: &mut [Case]) {
    let is_quantitative = |case: &Case| case.test_case_objective.is("QuantitativeTest");
    let all_are = cases.iter().all(is_quantitative);
    for case in cases {
        case.is_load_test = is_quantitative(case) && (all_are || case.test_run_time.is_some());
    }
}

/// A value takes far more memory than the two bytes in which it can be written.
fn check_size(json: &str) -> anyhow::Result<()> {
    let (mut depth, mut values, mut line, mut in_string) = (0, 0, 1, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            _ if in_string => {}
            b'[' | b'{' => {
                depth += 1;
                ensure!(
                    depth <= MAX_DEPTH,
                    "it has more than {MAX_DEPTH} levels of nesting at line {line}"
                );
            }
            b']' | b'}' => depth -= 1,
            b',' => values += 1,
            b'\n' => line += 1,
            _ => {}
        }
    }
    ensure!(values < MAX_VALUES, "it has more than {MAX_VALUES} values");
    Ok(())
}

/// Anything but a list of texts holds none.
fn words(list: Option<&RawValue>) -> Vec<Text> {
    let words = list.and_then(|raw| Vec::deserialize(raw).ok());
    words.unwrap_or_default()
}

impl Case<'_> {
    pub fn has_setting(&self, word: &str) -> bool {
        let settings = words(self.test_runner_settings);
        settings.iter().any(|setting| setting.is(word))
    }

    /// The ARS is the target by default, and must not be tested or loaded in another service's place.
    pub fn skip_unless_for_ars(&mut self) {
        let mut components = words(self.components);
        components.retain(|name| name.get().is_some());
        let is_ars = |name: &Text| name.is("ars") || name.is("infores:ars");
        self.is_for_others = !components.is_empty() && !components.iter().any(is_ars);
        if self.is_for_others {
            let named = crate::text::list(components);
            let why = format!("its components are {named}, and the run names no target");
            (self.skip, self.skip_reason) = (Some(true), Text(Some(why)));
        }
    }

    pub fn assets(&self) -> Vec<Asset> {
        let written = self.test_assets.iter().flatten();
        written.map(|raw| Asset::read(raw.get())).collect()
    }
}

impl Asset {
    fn read(text: &str) -> Self {
        let mut json = serde_json::Deserializer::from_str(text);
        serde_path_to_error::deserialize(&mut json).unwrap_or_else(|error| {
            let fields: HashMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
            let field = |name: &str| {
                let text = fields
                    .get(name)
                    .and_then(|raw| Text::deserialize(*raw).ok());
                text.unwrap_or_default()
            };
            Self {
                id: field("id"),
                name: field("name"),
                predicate_id: field("predicate_id"),
                fault: Some(error.to_string()),
                ..Self::default()
            }
        })
    }

    pub fn outputs(&self) -> Vec<String> {
        let written = self.output_ids.iter().flatten().chain([&self.output_id]);
        let distinct: indexmap::IndexSet<&str> = written.filter_map(Text::get).collect();
        distinct.into_iter().map(str::to_owned).collect()
    }

    pub fn qualifier(&self, parameter: &str) -> Option<String> {
        let mut qualifiers = self.qualifiers.iter().flatten();
        let found = qualifiers.find(|qualifier| qualifier.parameter.is(parameter))?;
        found.value.get().map(str::to_lowercase)
    }

    pub fn is_inferred(&self) -> bool {
        let mut settings = self.test_runner_settings.iter().flatten();
        settings.any(|setting| setting.is("inferred"))
    }
}

/// Cases in the order written. A map type would lose those whose key is repeated.
fn cases<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Case<'de>>, D::Error> {
    struct Cases;

    fn add<'a, E: Error>(cases: &mut Vec<Case<'a>>, case: Case<'a>) -> Result<(), E> {
        if cases.len() == MAX_CASES {
            return Err(E::custom(format!("more than {MAX_CASES} cases")));
        }
        cases.push(case);
        Ok(())
    }

    impl<'de> Visitor<'de> for Cases {
        type Value = Vec<Case<'de>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map or a list of test cases")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut cases = Vec::new();
            while let Some((key, mut case)) = map.next_entry::<Text, Case>()? {
                case.id = Text(case.id.0.or(key.0));
                add(&mut cases, case)?;
            }
            Ok(cases)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut cases = Vec::new();
            while let Some(case) = list.next_element()? {
                add(&mut cases, case)?;
            }
            Ok(cases)
        }
    }

    deserializer.deserialize_any(Cases)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_changes_neither_a_value_nor_an_errors_place() {
        let suite = |skip| {
            format!(
                "{{\"test_cases\": [\r\n\t  {{\"skip\": {skip},\n  \"test_assets\": [{{\"name\": \"a\\n  b\"}}]}}]}}"
            )
        };
        let mut text = suite("false");
        let assets = parse_compacted(&mut text).unwrap()[0].assets();
        assert_eq!(assets[0].name.get(), Some("a\n  b"));
        assert_eq!(text.len(), suite("false").len() - 5);
        let error = parse_compacted(&mut suite("1")).err().unwrap();
        assert!(error.to_string().ends_with("line 2 column 13"), "{error}");
    }
}
