//! The parameters that a Sweep varies.

use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::schema::{self, MOST_STEPS};

/// Any more, with two values each, would make too many steps.
const MOST_PARAMETERS: usize = MOST_STEPS.ilog2() as usize;

/// Each parameter's values.
pub type Matrix = BTreeMap<String, Vec<Parameter>>;
/// One value of each.
pub type Parameters = BTreeMap<String, Parameter>;

/// The only mix of types that the API server can count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "must be a whole number or a string: put quotes around anything else"
)]
pub enum Parameter {
    Number(i64),
    Text(String),
}

impl From<&str> for Parameter {
    /// A number, unless that would change how it is written.
    fn from(text: &str) -> Self {
        let number = text.parse().ok().map(Self::Number);
        let number = number.filter(|number| number.to_string() == text);
        number.unwrap_or_else(|| Self::Text(text.to_owned()))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl JsonSchema for Parameter {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Parameter".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut schema = json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 200});
        // Unless a rule reads it, the API server takes a large fraction for a whole number.
        schema::rule(
            "string(self).size() <= 200",
            "must be a whole number, or a string of up to 200 characters",
        )(&mut schema);
        schema
    }
}

pub(super) fn names(schema: &mut Schema) {
    schema.insert("maxProperties".into(), MOST_PARAMETERS.into());
    schema::rule(
        "self.all(name, name.matches(r'^[A-Za-z][A-Za-z0-9_]{0,62}$'))",
        "a parameter's name must be 1 to 63 letters, digits or '_', starting with a letter",
    )(schema);
}

pub(super) fn values(schema: &mut Schema) {
    names(schema);
    if let Some(list) = schema.get_mut("additionalProperties") {
        list["maxItems"] = MOST_STEPS.into();
    }
    schema::rule(
        "self.all(name, self[name].size() >= 1)",
        "each parameter needs a value",
    )(schema);
}

/// Bounds a Sweep's round, and with it its status. CEL has no product, so the lengths are padded
/// with ones and multiplied by position.
pub(super) fn fits_a_round(schema: &mut Schema) {
    let ones = ["1"; MOST_PARAMETERS].join(", ");
    let factors = Vec::from_iter((0..MOST_PARAMETERS).map(|index| format!("n[{index}]")));
    let others =
        "(has(self.targets) ? self.targets.size() : 1) * (has(self.repeat) ? self.repeat : 1)";
    schema::rule(
        &format!(
            "has(self.matrix) \
             ? [self.matrix.map(name, self.matrix[name].size()) + [{ones}]].all(n, {} * {others} <= {MOST_STEPS}) \
             : {others} <= {MOST_STEPS}",
            factors.join(" * ")
        ),
        &format!(
            "targets, times the combinations of matrix, times repeat must come to at most {MOST_STEPS} runs"
        ),
    )(schema);
}
