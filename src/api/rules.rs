//! What the API server would refuse, decided from the CRDs' own schemas.

use std::sync::LazyLock;

use kube::core::cel::{CompiledSchema, Validator, compile_schema};
use serde_json::{Value, json};

use super::{RunCycle, Sweep, TestRun};

pub struct Rules {
    schema: Value,
    compiled: CompiledSchema,
}

impl Rules {
    fn of<K: kube::CustomResourceExt>() -> Self {
        let schema = json!(K::crd().spec.versions[0].schema)["openAPIV3Schema"].take();
        let compiled = compile_schema(&schema);
        Self { schema, compiled }
    }

    /// Each broken rule, with its field.
    pub fn broken_by(&self, resource: &Value) -> Vec<String> {
        static VALIDATOR: LazyLock<Validator> = LazyLock::new(Validator::new);
        let checked = VALIDATOR.validate_compiled(&self.compiled, resource, None);
        let errors = checked.err().into_iter().flat_map(|all| all.into_vec());
        errors
            .map(|error| format!("{}: {}", error.field_path, error.message))
            .collect()
    }

    /// The parser cannot see a misspelt field beside flattened ones, so the schema is asked.
    pub fn unknown_field(&self, resource: &Value) -> Option<String> {
        let path = unknown_field(&resource["spec"], &self.schema["properties"]["spec"])?;
        Some(format!("spec{path}"))
    }
}

// Compiling a kind's rules takes far longer than checking a resource.
pub static TEST_RUN: LazyLock<Rules> = LazyLock::new(Rules::of::<TestRun>);
pub static SWEEP: LazyLock<Rules> = LazyLock::new(Rules::of::<Sweep>);
pub static RUN_CYCLE: LazyLock<Rules> = LazyLock::new(Rules::of::<RunCycle>);

fn unknown_field(value: &Value, schema: &Value) -> Option<String> {
    if let Value::Array(items) = value {
        let mut items = items.iter().enumerate();
        return items.find_map(|(index, item)| {
            Some(format!(
                "[{index}]{}",
                unknown_field(item, &schema["items"])?
            ))
        });
    }
    let known = schema["properties"].as_object()?;
    value.as_object()?.iter().find_map(|(name, value)| {
        let rest = known
            .get(name)
            .map_or(Some(String::new()), |schema| unknown_field(value, schema));
        Some(format!(".{name}{}", rest?))
    })
}
