//! JSON by structure. Values stay as text until they differ, so no number is rounded.

use std::borrow::Cow;
use std::fmt::Display;

use anyhow::Context;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Diff;

/// Deeper values are compared as they are written.
const MAX_DEPTH: usize = 64;

/// A JSON string, which is copied only if it has an escape.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Members<'a> = IndexMap<Text<'a>, &'a RawValue>;

pub fn read(bytes: &[u8]) -> anyhow::Result<Box<RawValue>> {
    serde_json::from_str(&super::decode(bytes)?).context("it is not JSON")
}

/// `value` as a `T`, if it is one.
pub fn view<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

/// The same, if it starts with `opening`. A failed attempt at reading costs far more than a look.
fn opened_by<'a, T: Deserialize<'a>>(opening: char, value: &'a RawValue) -> Option<T> {
    value.get().starts_with(opening).then(|| view(value))?
}

/// Adds their differences, and says whether there were none.
pub fn compare(
    place: &dyn Display,
    golden: Option<&RawValue>,
    output: Option<&RawValue>,
    diff: &mut Diff,
) -> bool {
    let before = diff.count();
    compare_within(MAX_DEPTH, place, golden, output, diff);
    diff.count() == before
}

pub fn is_equal(golden: &RawValue, output: &RawValue) -> bool {
    compare(&"", Some(golden), Some(output), &mut Diff::default())
}

fn compare_within(
    depth: usize,
    place: &dyn Display,
    golden: Option<&RawValue>,
    output: Option<&RawValue>,
    diff: &mut Diff,
) {
    let texts = [golden, output].map(|value| value.map(RawValue::get));
    if texts[0] == texts[1] {
        return;
    }
    if let (Some(golden), Some(output), 1..) = (golden, output, depth) {
        let both = [golden, output];
        if let [Some(golden), Some(output)] = both.map(|one| opened_by::<Members>('{', one)) {
            let added = output.keys().filter(|key| !golden.contains_key(*key));
            for key in golden.keys().chain(added) {
                let [golden, output] = [&golden, &output].map(|all| all.get(key).copied());
                let place = format_args!("{place}.{}", key.0);
                compare_within(depth - 1, &place, golden, output, diff);
            }
            return;
        }
        if let [Some(golden), Some(output)] = both.map(|one| opened_by::<Vec<_>>('[', one)) {
            for index in 0..golden.len().max(output.len()) {
                let [golden, output] = [&golden, &output].map(|all| all.get(index).copied());
                let place = format_args!("{place}[{index}]");
                compare_within(depth - 1, &place, golden, output, diff);
            }
            return;
        }
        if let [Some(golden), Some(output)] = both.map(|one| opened_by::<Text>('"', one)) {
            return diff.texts(place, Some(&golden.0), Some(&output.0));
        }
        if Decimal::of(golden.get()).is_some_and(|n| Some(n) == Decimal::of(output.get())) {
            return;
        }
    }
    diff.values(place, texts[0], texts[1]);
}

/// A number, the same however it is written: `1.50` is `15e-1`.
#[derive(Default, PartialEq)]
struct Decimal {
    is_negative: bool,
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// None for any JSON value but a number.
    fn of(text: &str) -> Option<Self> {
        let unsigned = text.trim_start_matches('-');
        if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        let shift = whole.len() as i64 - significant.len() as i64;
        Some(Self {
            is_negative: text.starts_with('-'),
            digits: significant.trim_start_matches('0').to_owned(),
            exponent: exponent.parse::<i64>().ok()?.checked_add(shift)?,
        })
    }
}

/// Every scalar in `value`, by its path.
pub fn leaves(value: &RawValue) -> IndexMap<String, &RawValue> {
    let (mut found, mut rest) = (IndexMap::new(), vec![(MAX_DEPTH, String::new(), value)]);
    while let Some((depth, path, value)) = rest.pop() {
        if let (Some(members), 1..) = (opened_by::<Members>('{', value), depth) {
            let within = |(Text(key), member)| (depth - 1, format!("{path}.{key}"), member);
            rest.extend(members.into_iter().map(within));
        } else if let (Some(items), 1..) = (opened_by::<Vec<&RawValue>>('[', value), depth) {
            let within = |(index, item)| (depth - 1, format!("{path}[{index}]"), item);
            rest.extend(items.into_iter().enumerate().map(within));
        } else {
            found.insert(path, value);
        }
    }
    found
}
