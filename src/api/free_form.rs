//! Objects of any shape in a spec. The API server cannot limit their depth, and a resource that the
//! parser refused would get no status.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub const MAX_DEPTH: usize = 32;
/// The one key of an object that was not read.
const UNREAD: &str = "assay.run/too-deep";

type Object = Map<String, Value>;

/// Reads past an object that is too deep, and leaves a mark in its place.
pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Object>, D::Error> {
    let text = Box::<RawValue>::deserialize(deserializer)?;
    match serde_json::from_str::<Value>(text.get()) {
        Ok(value) if depth(&value) <= MAX_DEPTH => {
            serde_json::from_value(value).map_err(serde::de::Error::custom)
        }
        _ => Ok(Some(Object::from_iter([(UNREAD.to_owned(), true.into())]))),
    }
}

pub fn is_too_deep(object: &Option<Object>) -> bool {
    object
        .as_ref()
        .is_some_and(|object| object.contains_key(UNREAD))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
