//! Reads resources from YAML without a cluster, and refuses what the API server would.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::rules::{self, Rules};
use super::{RunCycle, Sweep, TestRun, yaml};

const API_VERSION: &str = "assay.run/v1alpha1";

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Resource {
    TestRun(Box<TestRun>),
    Sweep(Box<Sweep>),
    RunCycle(Box<RunCycle>),
}

impl Resource {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::TestRun(_) => "TestRun",
            Self::Sweep(_) => "Sweep",
            Self::RunCycle(_) => "RunCycle",
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::TestRun(run) => run.name_any(),
            Self::Sweep(sweep) => sweep.name_any(),
            Self::RunCycle(cycle) => cycle.name_any(),
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::TestRun(run) => run.metadata.namespace.as_deref(),
            Self::Sweep(sweep) => sweep.metadata.namespace.as_deref(),
            Self::RunCycle(cycle) => cycle.metadata.namespace.as_deref(),
        }
    }

    /// Checks the CRD's rules.
    pub fn validate(&self) -> Result<(), Error> {
        let rules = match self {
            Self::TestRun(_) => &rules::TEST_RUN,
            Self::Sweep(_) => &rules::SWEEP,
            Self::RunCycle(_) => &rules::RUN_CYCLE,
        };
        let problems = rules.broken_by(&serde_json::json!(self));
        if problems.is_empty() {
            return Ok(());
        }
        Err(Error::Invalid {
            what: format!("{} {}", self.kind(), self.name()),
            problem: problems.join("; "),
        })
    }
}

/// What Assay can use from a file. Objects of other kinds, such as a Namespace, are passed over.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub resources: Vec<Resource>,
    pub config_maps: Vec<ConfigMap>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not valid YAML: {0}")]
    Yaml(yaml::Error),
    #[error("{what}: {problem}")]
    Invalid { what: String, problem: String },
}

impl Manifest {
    /// Adds the documents of one file.
    pub fn read(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let documents = yaml::documents(bytes).map_err(Error::Yaml)?;
        for (index, document) in documents.into_iter().enumerate() {
            self.add(document, index + 1)?;
        }
        Ok(())
    }

    /// Adds the document at position `number` of its file.
    pub fn add(&mut self, mut document: Value, number: usize) -> Result<(), Error> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (version, kind) = (text(&document["apiVersion"]), text(&document["kind"]));
        let invalid = |problem: String| Error::Invalid {
            what: format!("document {number}"),
            problem,
        };
        if version.is_empty() || kind.is_empty() {
            return Err(invalid("it needs an apiVersion and a kind".into()));
        }
        // As on a cluster, a status that comes with a manifest means nothing.
        if let Value::Object(fields) = &mut document {
            fields.remove("status");
        }
        let resource = match (version.as_str(), kind.as_str()) {
            (API_VERSION, "TestRun") => strict(document, &rules::TEST_RUN).map(Resource::TestRun),
            (API_VERSION, "Sweep") => strict(document, &rules::SWEEP).map(Resource::Sweep),
            (API_VERSION, "RunCycle") => {
                strict(document, &rules::RUN_CYCLE).map(Resource::RunCycle)
            }
            ("v1", "ConfigMap") => {
                self.config_maps.push(typed(document).map_err(invalid)?);
                return Ok(());
            }
            ("v1", "List") => {
                let items: Vec<Value> = typed(document["items"].take()).map_err(invalid)?;
                return items
                    .into_iter()
                    .try_for_each(|item| self.add(item, number));
            }
            _ if is_meant_for_assay(&version, &kind) => Err(format!(
                "{version} {kind} is unknown: use apiVersion {API_VERSION} with kind TestRun, Sweep or RunCycle"
            )),
            _ => return Ok(()),
        };
        let resource = resource.map_err(invalid)?;
        resource.validate()?;
        self.resources.push(resource);
        Ok(())
    }
}

/// A ConfigMap's keys and their content, as a pod sees them.
pub fn files(config_map: &ConfigMap) -> impl Iterator<Item = (&String, &[u8])> {
    let text = config_map.data.iter().flatten();
    let binary = config_map.binary_data.iter().flatten();
    let text = text.map(|(key, text)| (key, text.as_bytes()));
    text.chain(binary.map(|(key, bytes)| (key, &bytes.0[..])))
}

/// A mistyped resource must not be passed over as somebody else's.
fn is_meant_for_assay(version: &str, kind: &str) -> bool {
    let kind = kind.trim().to_lowercase();
    version.to_lowercase().contains("assay") || ["testrun", "sweep", "runcycle"].contains(&&*kind)
}

fn strict<K: DeserializeOwned>(document: Value, rules: &Rules) -> Result<K, String> {
    match rules.unknown_field(&document) {
        Some(path) => Err(format!("unknown field {path}")),
        None => typed(document),
    }
}

fn typed<T: DeserializeOwned>(document: Value) -> Result<T, String> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(path.to_string().replace(".?", ""));
    let parsed =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(document, &mut note));
    unknown.retain(|path| !["apiVersion", "kind"].contains(&path.as_str()));
    // A misspelt field is the cause when the parser finds the right one missing.
    match unknown.first() {
        Some(path) => Err(format!("unknown field {path}")),
        None => parsed.map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Manifest, String> {
        let mut manifest = Manifest::default();
        manifest.read(text.as_bytes()).map_err(|e| e.to_string())?;
        Ok(manifest)
    }

    fn resource(kind: &str, spec: &str) -> String {
        format!("apiVersion: {API_VERSION}\nkind: {kind}\nmetadata: {{name: x}}\nspec: {spec}\n")
    }

    #[test]
    fn a_file_saved_on_windows_with_other_kinds_in_it_is_read() {
        let run = resource(
            "TestRun",
            "{environment: ci, suite: {name: a/b}, timeLimit: 1.5h}",
        );
        let file = format!("\u{feff}---\napiVersion: v1\nkind: Namespace\n---\n{run}---\n");
        let manifest = read(&file.replace('\n', "\r\n")).unwrap();
        assert_eq!(manifest.resources.len(), 1);
        assert_eq!(manifest.resources[0].name(), "x");
    }

    #[test]
    fn a_wrong_spec_is_refused_with_the_field_and_the_cause() {
        let suite = "environment: ci, suite: {name: s";
        for (kind, spec, expected) in [
            (
                "TestRun",
                format!("{{{suite}, concurency: 2}}}}"),
                "unknown field spec.suite.concurency",
            ),
            (
                "TestRun",
                format!("{{{suite}, concurrency: 0}}}}"),
                "spec.suite.concurrency: must be from 1 to 64",
            ),
            (
                "TestRun",
                format!("{{{suite}, from: {{bundled: false}}}}}}"),
                "exactly one of",
            ),
            (
                "TestRun",
                format!("{{{suite}/../x}}}}"),
                "spec.suite.name: must be",
            ),
            (
                "TestRun",
                format!("{{{suite}}}, timeLimit: 2d}}"),
                "spec.timeLimit: \"2d\" is not a duration",
            ),
            (
                "TestRun",
                format!("{{{suite}}}, timeLimit: 200h}}"),
                "from 1s to 168h",
            ),
            (
                "TestRun",
                format!("{{{suite}}}, target: {{name: a, url: 'http://u:p@h'}}}}"),
                "without a password",
            ),
            (
                "TestRun",
                "{environment: ci}".into(),
                "set exactly one of suite, golden, program",
            ),
            (
                "Sweep",
                "{environment: ci, repeat: 11, matrix: {a: [1, 2], b: [x, z, 3]}, run: {program: {command: [a]}}}".into(),
                "at most 64 runs",
            ),
            (
                "Sweep",
                "{environment: ci, matrix: {a: [0.5]}, run: {program: {command: [a]}}}".into(),
                "spec.matrix.a[0]: must be a whole number or a string",
            ),
            ("TestRun", format!("{{{suite}}}, gates: Passed}}"), "unknown field spec.gates"),
            ("TestRun", format!("{{{suite}}}, expect: {{minpassRate: 1}}}}"), "unknown field spec.expect.minpassRate"),
            ("TestRun", format!("{{{suite}}}, expect: {{minPassRate: 80}}}}"), "write 80% as 0.8"),
            ("Sweep", "{environment: ci, run: {suite: {name: s}}, schedule: '0 24 * * Mon-Fri'}".into(), "spec.schedule: must be cron's"),
            ("Sweep", "{environment: ci, run: {suite: {name: s}}, timeZone: UTC}".into(), "need a schedule"),
            ("RunCycle", "{environment: ci, steps: [{name: a, suite: {name: s, concurency: 2}}]}".into(), "unknown field spec.steps[0].suite.concurency"),
            ("Testrun", "{}".into(), "use apiVersion"),
            (
                "RunCycle",
                "{environment: ci, steps: []}".into(),
                "1 to 64 entries",
            ),
            (
                "Sweep",
                "{environment: ci, targets: [{name: a}, {name: a}], run: {suite: {name: s}}}"
                    .into(),
                "a name of its own",
            ),
        ] {
            let error = read(&resource(kind, &spec)).unwrap_err();
            assert!(error.contains(expected), "{spec}: {error}");
        }
    }
}
