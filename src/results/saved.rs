//! A run as one file, for a radiator that did not get it while it ran.

use serde::{Deserialize, Serialize};

use super::{AssetResult, PerformanceResult, ResultBatch, ResultFile, RunCreate, RunFinish};
use crate::text;

const SCHEMA_VERSION: u32 = 2;

/// The Translator Test Harness saves the same layout.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRun<Results = Vec<AssetResult>> {
    /// Never checked: both versions so far are read alike.
    #[serde(default)]
    schema_version: u32,
    pub run: RunCreate,
    #[serde(default)]
    pub results: Results,
    #[serde(default)]
    pub performance: Vec<PerformanceResult>,
    /// Assay's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ResultFile>,
    /// None if the run crashed.
    pub finish: Option<RunFinish>,
}

impl SavedRun {
    pub fn new(run: RunCreate, found: ResultBatch, finish: RunFinish) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            run,
            results: found.results,
            performance: found.performance,
            files: found.files,
            finish: Some(finish),
        }
    }

    pub fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_str(&text::decode(bytes))
    }
}

impl<Results> SavedRun<Results> {
    /// The same run, with anything that is written as a list of assets.
    pub fn with_results<Other>(self, results: Other) -> SavedRun<Other> {
        SavedRun {
            schema_version: self.schema_version,
            run: self.run,
            results,
            performance: self.performance,
            files: self.files,
            finish: self.finish,
        }
    }

    pub fn file_name(&self) -> String {
        let prefix = super::files::prefix(&self.run);
        format!("{prefix}radiator_{}.json", self.run.run_id)
    }
}
