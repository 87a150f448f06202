//! What a run found and how it ended.

mod board;
pub mod chart;
pub mod compare;
pub mod expectation;
mod filed;
pub mod files;
mod measurement;
mod metrics;
mod outcome;
pub mod regression;
mod run;
mod saved;
mod scores;
mod timestamp;
mod usage;
mod wire;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use board::{
    AgentChanges, AssetRef, Board, Cycle, Digest, EnvDigest, Flag, FlagKind, History, Line,
    LoadSummary, Point, Row, Summary, Verdict, asset_path,
};
pub use filed::FiledRun;
pub use measurement::{Labels, Measurement, label};
pub use metrics::{Metric, Metrics};
pub use outcome::{Judgement, Outcome, Reason};
pub use run::{Arrived, Run, RunKind, RunState};
pub use saved::SavedRun;
pub use scores::{Score, Scores};
pub use timestamp::Timestamp;
pub use usage::Usage;
pub use wire::{
    AgentResult, AssetKind, AssetResult, Origin, PerformanceResult, ResultBatch, ResultFile,
    RunCreate, RunFinish, Status, Stopped,
};

/// What a runner has to say while it works.
#[derive(Clone, Debug)]
pub enum Event {
    /// The suite has been read. Comes once, before any result.
    Started(SuiteFacts),
    Judged(Vec<AssetResult>),
    /// A program's answer as it gave it, after the results that it became.
    Scored(Scores),
    /// What a program has used so far.
    Used(Usage),
    /// How far along a load test is, in a few words that replace the count of assets.
    Progress(String),
    /// A load test so far. It replaces the last one of that case, and each file its namesake.
    Measured(Box<PerformanceResult>, Vec<ResultFile>),
    /// A file that belongs to the run as a whole. Comes once for each name.
    Wrote(ResultFile),
}

/// What is known about a run only once its suite has been read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteFacts {
    pub expected_assets: i64,
    pub trapi_version: String,
    /// SHA-256 of the suite's JSON.
    pub suite_digest: String,
    /// As sent with every query.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub query_parameters: Map<String, Value>,
}

impl ResultBatch {
    /// Takes in a later batch, whose load tests and files replace their namesakes.
    pub fn merge(&mut self, later: Self) {
        self.results.extend(later.results);
        for test in later.performance {
            (self.performance).retain(|old| old.test_case_id != test.test_case_id);
            self.performance.push(test);
        }
        for file in later.files {
            self.files.retain(|old| old.name != file.name);
            self.files.push(file);
        }
    }

    /// Takes in an event's results, in place of those that they outdate.
    pub fn add(&mut self, event: Event) {
        match event {
            Event::Judged(assets) => self.results.extend(assets),
            Event::Measured(result, files) => self.merge(Self {
                results: Vec::new(),
                performance: vec![*result],
                files,
            }),
            Event::Wrote(file) => self.files.push(file),
            Event::Started(_) | Event::Progress(_) | Event::Scored(_) | Event::Used(_) => {}
        }
    }
}

impl RunCreate {
    pub fn learn(&mut self, facts: SuiteFacts) {
        self.expected_assets = Some(facts.expected_assets);
        self.trapi_version = Some(facts.trapi_version).filter(|version| !version.is_empty());
        self.suite_digest = Some(facts.suite_digest).filter(|digest| !digest.is_empty());
        self.query_parameters = Some(facts.query_parameters).filter(|sent| !sent.is_empty());
    }
}
