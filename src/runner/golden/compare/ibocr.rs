//! `.ibocr` files: the fields that a flow found in each document, and how many of them are right.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use anyhow::{Context, anyhow};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Contents, Diff, Unreadable, json};

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Config {
    pub check_refined_phrases: bool,
    pub skip_hidden_phrases: bool,
    pub check_extracted_tables: bool,
    pub compare_fields: Vec<Part>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            check_refined_phrases: true,
            skip_hidden_phrases: false,
            check_extracted_tables: false,
            compare_fields: Vec::new(),
        }
    }
}

/// A part of a record other than its refined phrases.
#[derive(Clone, Copy, Debug, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Text,
    #[serde(
        rename = "annotation_data.separators",
        alias = "annotation_data.separator"
    )]
    #[strum(to_string = "annotation_data.separators")]
    Separators,
    ClassificationPayload,
}

#[derive(Default, Deserialize)]
struct Record {
    absolute_ibocr_path: Option<String>,
    refined_phrases: Option<Vec<Phrase>>,
    text: Option<Box<RawValue>>,
    annotation_data: Option<Annotations>,
    classification_payload: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(alias = "separator")]
    separators: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Phrase {
    label: String,
    word: Option<Box<RawValue>>,
    error_msg: Option<String>,
    extracted_tables: Option<Vec<Box<RawValue>>>,
}

/// How many of the values compared were right.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    right: u64,
    compared: u64,
}

impl Score {
    fn add(&mut self, is_right: bool) {
        self.right += u64::from(is_right);
        self.compared += 1;
    }

    /// Rounded down to two decimals, so that 100 means all.
    pub fn percent(self) -> f64 {
        let hundredths = (self.right * 10_000).checked_div(self.compared);
        hundredths.unwrap_or(10_000) as f64 / 100.0
    }
}

impl std::ops::AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.right += other.right;
        self.compared += other.compared;
    }
}

#[derive(Debug, Default)]
pub struct Accuracy {
    pub fields: BTreeMap<String, Score>,
    /// For each field, each of its tables.
    pub tables: BTreeMap<String, Vec<Score>>,
}

impl Accuracy {
    pub fn aggregate(&self) -> Score {
        let mut all = Score::default();
        self.fields.values().for_each(|&score| all += score);
        all
    }

    pub fn absorb(&mut self, other: &Self) {
        for (name, &score) in &other.fields {
            *self.fields.entry(name.clone()).or_default() += score;
        }
        for (name, scores) in &other.tables {
            self.tables.entry(name.clone()).or_default().extend(scores);
        }
    }
}

pub fn compare(contents: Contents, config: &Config) -> Result<(Diff, Accuracy), Unreadable> {
    let (golden, output) = contents.read(read)?;
    let mut comparison = Comparison {
        config,
        diff: Diff::default(),
        accuracy: Accuracy::default(),
    };
    let absent = Record::default();
    for (name, golden, output) in pairs(&golden, &output, Record::document) {
        if golden.is_none() || output.is_none() {
            let [golden, output] = [golden, output].map(|found| found.map(|_| name.as_str()));
            comparison.diff.texts("records", golden, output);
        }
        comparison.records(&name, golden.unwrap_or(&absent), output.unwrap_or(&absent));
    }
    let Comparison { diff, accuracy, .. } = comparison;
    let mut parts = config.compare_fields.iter().map(Part::to_string);
    let lacking = parts.find(|part| !accuracy.fields.contains_key(part));
    let saw_nothing = accuracy.fields.is_empty() && accuracy.tables.is_empty();
    if diff.is_empty() && (saw_nothing || lacking.is_some()) {
        let wanted = lacking.as_deref().unwrap_or("a phrase or table");
        let cause = anyhow!("no record has {wanted}, which compare_config asks for");
        return Err(Unreadable::Golden(cause));
    }
    Ok((diff, accuracy))
}

fn read(bytes: &[u8]) -> anyhow::Result<Vec<Record>> {
    serde_json::from_str(&super::decode(bytes)?).context("it is not a JSON list of records")
}

/// Pairs items by name, and namesakes in their order. The second `a` is named `a #2`.
fn pairs<'a, T>(
    golden: &'a [T],
    output: &'a [T],
    name: fn(&'a T) -> &'a str,
) -> impl Iterator<Item = (String, Option<&'a T>, Option<&'a T>)> {
    let mut pairs = IndexMap::<(&str, usize), [Option<&T>; 2]>::new();
    for (side, items) in [golden, output].into_iter().enumerate() {
        let mut seen = HashMap::<&str, usize>::new();
        for item in items {
            let number = seen.entry(name(item)).or_default();
            *number += 1;
            pairs.entry((name(item), *number)).or_default()[side] = Some(item);
        }
    }
    pairs.into_iter().map(|(key, [golden, output])| match key {
        (name, 1) => (name.to_owned(), golden, output),
        (name, number) => (format!("{name} #{number}"), golden, output),
    })
}

impl Record {
    /// Without its folder, which differs from run to run.
    fn document(&self) -> &str {
        let path = self.absolute_ibocr_path.as_deref();
        path.and_then(|path| path.rsplit('/').next())
            .unwrap_or("record")
    }

    fn phrases(&self) -> &[Phrase] {
        self.refined_phrases.as_deref().unwrap_or_default()
    }

    fn part(&self, part: Part) -> Option<&RawValue> {
        match part {
            Part::Text => self.text.as_deref(),
            Part::Separators => self.annotation_data.as_ref()?.separators.as_deref(),
            Part::ClassificationPayload => self.classification_payload.as_deref(),
        }
    }
}

impl Phrase {
    /// Its word, or the list or object that is written inside its word.
    fn value(&self) -> Cow<'_, RawValue> {
        let word = self.word.as_deref().unwrap_or(RawValue::NULL);
        let may_hold_one = word.get().contains(['[', '{']);
        let inside = may_hold_one.then(|| json::view::<String>(word)).flatten();
        let inside = inside.filter(|text| text.starts_with(['[', '{']));
        let inside = inside.and_then(|text| RawValue::from_string(text).ok());
        inside.map_or(Cow::Borrowed(word), Cow::Owned)
    }

    fn error(&self) -> Option<&str> {
        self.error_msg.as_deref().filter(|text| !text.is_empty())
    }

    /// Its `extracted_tables`, or else its value if that is a list of tables of rows of cells.
    fn tables(&self) -> Vec<Box<RawValue>> {
        self.extracted_tables.clone().unwrap_or_else(|| {
            let value = self.value();
            let tables = json::view::<Vec<Vec<Vec<&RawValue>>>>(&value);
            tables.and_then(|_| json::view(&value)).unwrap_or_default()
        })
    }
}

struct Comparison<'a> {
    config: &'a Config,
    diff: Diff,
    accuracy: Accuracy,
}

impl Comparison<'_> {
    fn records(&mut self, name: &str, golden: &Record, output: &Record) {
        for &part in &self.config.compare_fields {
            let (golden, output) = (golden.part(part), output.part(part));
            if golden.or(output).is_some() {
                let is_right = json::compare(
                    &format_args!("{name}: {part}"),
                    golden,
                    output,
                    &mut self.diff,
                );
                self.score(part.to_string(), is_right);
            }
        }
        for (label, golden, output) in pairs(golden.phrases(), output.phrases(), |p| &p.label) {
            if self.config.skip_hidden_phrases && label.starts_with("__") {
                continue;
            }
            let place = format_args!("{name}: {label}");
            if self.config.check_extracted_tables {
                self.tables(&place, &label, golden, output);
            }
            let is_blank = |phrase: &Phrase| phrase.word.is_none() && phrase.error().is_none();
            let says_nothing = golden.is_some_and(is_blank) && output.is_some_and(is_blank);
            if self.config.check_refined_phrases && !says_nothing {
                let is_right = self.phrases(&place, golden, output);
                self.score(label, is_right);
            }
        }
    }

    fn phrases(
        &mut self,
        place: &dyn Display,
        golden: Option<&Phrase>,
        output: Option<&Phrase>,
    ) -> bool {
        let errors = [golden, output].map(|phrase| phrase.and_then(Phrase::error));
        if errors[0].is_some() != errors[1].is_some() {
            self.diff
                .texts(format_args!("{place}: error"), errors[0], errors[1]);
            return false;
        }
        let [golden, output] = [golden, output].map(|phrase| phrase.map(Phrase::value));
        json::compare(place, golden.as_deref(), output.as_deref(), &mut self.diff)
    }

    fn tables(
        &mut self,
        place: &dyn Display,
        label: &str,
        golden: Option<&Phrase>,
        output: Option<&Phrase>,
    ) {
        let [golden, output] = [golden, output].map(|p| p.map(Phrase::tables).unwrap_or_default());
        for index in 0..golden.len().max(output.len()) {
            let tables = [&golden, &output].map(|all| all.get(index).map(AsRef::as_ref));
            let place = format_args!("{place}: table {}", index + 1);
            json::compare(&place, tables[0], tables[1], &mut self.diff);
            let [golden, output] = tables.map(|table| table.map(json::leaves).unwrap_or_default());
            let mut score = Score::default();
            let added = output.keys().filter(|cell| !golden.contains_key(*cell));
            for cell in golden.keys().chain(added) {
                let both = golden.get(cell).zip(output.get(cell));
                score.add(both.is_some_and(|(golden, output)| json::is_equal(golden, output)));
            }
            self.accuracy
                .tables
                .entry(label.to_owned())
                .or_default()
                .push(score);
        }
    }

    fn score(&mut self, field: String, is_right: bool) {
        self.accuracy.fields.entry(field).or_default().add(is_right);
    }
}
