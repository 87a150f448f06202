//! What the radiator's read API says about change. The Translator Test Harness reads it too.
//!
//! Fields marked as Assay's are additions, which that harness's own radiator does not send.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{RunKind, RunState, Status};

/// A run against the previous one of its series.
// `GET /api/runs/{id}/summary`
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub run_id: Uuid,
    /// From 0 to 1.
    pub pass_rate: Option<f64>,
    /// The assets by status, without the statuses that none has.
    pub counts: BTreeMap<String, i64>,
    pub previous_run_id: Option<Uuid>,
    pub previous_pass_rate: Option<f64>,
    /// Counted for each agent, so one asset can be several.
    pub regressions: Option<usize>,
    pub fixed: Option<usize>,
    pub trapi_version: Option<String>,
    pub previous_trapi_version: Option<String>,
    #[serde(default)]
    pub performance: Vec<LoadSummary>,
    /// Assay's: the run's rows as a board shows them, with verdicts and flags.
    #[serde(default)]
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadSummary {
    pub host: String,
    pub helmsdeep_target: Option<String>,
    pub profile: Option<String>,
    pub status: Status,
    pub error: Option<String>,
    pub message: Option<String>,
    pub max_sustainable_concurrency: Option<f64>,
    pub knee_unsupported: Option<bool>,
    pub checkpoints_passed: Option<bool>,
    pub previous_max_sustainable_concurrency: Option<f64>,
}

/// Assay's: a run and the whole runs before it in its series, as lines to chart.
// `GET /api/runs/{id}/history?runs=30`
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// The pass rate of each agent, from 0 to 1.
    pub agents: Vec<Line>,
    /// The sustained concurrency of each service that the run loaded.
    pub loads: Vec<Line>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub name: String,
    /// Oldest first.
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub run_id: Uuid,
    pub number: i64,
    pub started_at: DateTime<Utc>,
    pub value: Option<f64>,
    pub checkpoints_passed: Option<bool>,
}

/// A cycle's or a sweep's board.
// `GET /api/cycles/{id}`
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Board {
    pub cycle_id: Uuid,
    /// Null if its runs differ in this.
    pub env: Option<String>,
    pub started_at: DateTime<Utc>,
    /// Null while any of its runs is open.
    pub ended_at: Option<DateTime<Utc>>,
    pub rows: Vec<Row>,
}

// `GET /api/cycles`
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cycle {
    pub cycle_id: Uuid,
    pub env: Option<String>,
    pub started_at: DateTime<Utc>,
}

/// The latest run of each kind in each environment.
// `GET /api/digest?days=7`
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Digest {
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    pub envs: Vec<EnvDigest>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvDigest {
    pub env: Option<String>,
    pub cycle_ids: Vec<Uuid>,
    pub rows: Vec<Row>,
}

/// One run's assets, or one load test, against the time before. Its texts are plain, not markup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Row {
    pub run_id: Uuid,
    pub number: i64,
    pub suite: String,
    pub env: Option<String>,
    /// Assay's.
    pub state: RunState,
    pub kind: RunKind,
    /// The kind, and what sets the row apart from others of its kind.
    pub label: String,
    pub verdict: Verdict,
    pub verdict_label: String,
    /// A pass rate from 0 to 1, or the sustained concurrency.
    pub value: Option<f64>,
    pub previous: Option<f64>,
    pub previous_run_id: Option<Uuid>,
    pub value_text: String,
    pub unit: String,
    pub change_text: String,
    pub detail_text: String,
    pub trapi_version: Option<String>,
    /// Assay's: what was under test.
    pub revision: Option<String>,
    pub regressions: Option<usize>,
    pub fixed: Option<usize>,
    /// Assay's: how many of the regressions are of flaky assets.
    pub flaky: Option<usize>,
    pub started_at: DateTime<Utc>,
    pub host: Option<String>,
    pub flags: Vec<Flag>,
    pub changes: Vec<AgentChanges>,
    /// Assay's: the last eight values, oldest first, ending in this one.
    pub recent: Vec<Point>,
    /// Each agent's pass rate in the same runs.
    #[serde(skip)]
    pub recent_by_agent: Vec<Line>,
    /// The agents that gave nothing but errors, however long that has lasted.
    #[serde(skip)]
    pub out_of_order: Vec<String>,
}

/// Displayed as its label.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Regressed,
    #[default]
    #[strum(to_string = "No result")]
    NoData,
    Mixed,
    Improved,
    Steady,
    #[strum(to_string = "First run")]
    First,
}

impl Verdict {
    /// A part of a run can show that something broke, but not that nothing did.
    pub(super) fn given(self, is_whole: bool) -> Self {
        match is_whole || self == Self::Regressed {
            true => self,
            false => Self::NoData,
        }
    }
}

/// An oddity that a pass rate hides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub kind: FlagKind,
    pub who: String,
    /// A sentence that starts with `who`.
    pub text: String,
    pub run_id: Uuid,
    #[serde(default)]
    pub assets: Vec<AssetRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    NoResults,
    Errors,
    Slower,
    RankDrop,
    PerfFailed,
    ConcurrencyDrop,
    Checkpoints,
    TrapiChange,
    OutOfTime,
    // The rest are Assay's.
    Skipped,
    CutShort,
    DidNotHappen,
    SuiteChange,
    ConcurrencyChange,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentChanges {
    pub agent: String,
    pub regressions: Vec<AssetRef>,
    pub fixed: Vec<AssetRef>,
    /// Assay's: those of the regressions that have come and gone before.
    #[serde(default)]
    pub flaky: Vec<AssetRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AssetRef {
    pub test_case_id: String,
    pub asset_id: String,
    pub name: Option<String>,
}

impl AssetRef {
    /// What an asset is known by from run to run.
    pub fn key(&self) -> (&str, &str) {
        (&self.test_case_id, &self.asset_id)
    }

    pub fn order(&self) -> (usize, &str, usize, &str) {
        super::compare::id_order(self.key())
    }

    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.asset_id)
    }
}

/// Where the radiator shows an asset's history in an environment, from its root.
pub fn asset_path((case, asset): (&str, &str), env: Option<&str>) -> String {
    let [case, asset, env] = [case, asset, env.unwrap_or("-")].map(|name| {
        String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes())).replace('+', "%20")
    });
    format!("assets/{case}/{asset}?env={env}")
}
