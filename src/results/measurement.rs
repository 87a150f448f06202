//! A run as `assay cmp` sees it, whether it comes from the radiator or from Prometheus.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Metrics, RunCreate};

pub type Labels = BTreeMap<String, String>;

/// The names of the labels that Assay gives a run.
pub mod label {
    pub const SCENARIO: &str = "scenario";
    /// `golden` or `program`. A suite has none.
    pub const KIND: &str = "kind";
    pub const ENVIRONMENT: &str = "environment";
    pub const TARGET: &str = "target";
    pub const QUERY_TYPE: &str = "query_type";
    pub const PROFILE: &str = "profile";
    pub const GIT_BRANCH: &str = "git_branch";
    /// Before the name of each parameter.
    pub const PARAMETER: &str = "param_";
    /// Runs that differ in any of these are never compared.
    pub const SUBJECT: [&str; 5] = [SCENARIO, ENVIRONMENT, TARGET, QUERY_TYPE, PROFILE];
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    /// What the runs of one round, or of one command with `--num_runs`, have in common.
    pub batch: String,
    pub labels: Labels,
    pub started_at: DateTime<Utc>,
    /// Whether it ran to its end. Null until it has ended.
    pub executed: Option<bool>,
    pub metrics: Metrics,
    /// The file that holds it, if the radiator does not.
    #[serde(skip)]
    pub saved_in: Option<PathBuf>,
}

impl Measurement {
    pub fn begun(run: &RunCreate) -> Self {
        Self {
            batch: run.cycle_id.unwrap_or(run.run_id).to_string(),
            labels: run.labels.clone(),
            started_at: run.started_at,
            ..Self::default()
        }
    }

    pub fn subject(&self) -> [&str; 5] {
        label::SUBJECT.map(|name| self.label(name))
    }

    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}
