//! The fields that all three kinds have beside their work: what is expected of it, and when it may run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, schema};

// An edit to any of these runs the resource again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    /// What it takes to pass. Default: no test fails, and no checkpoint is missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    /// What is under test, such as v1.4.2. It is free text: a pipeline changes it to test again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::text(200, r"[^\x00-\x1f\x7f]*", "must be one line of up to 200 characters"))]
    pub revision: Option<String>,
    /// False tells nobody: the results go neither to the radiator nor to Slack. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<bool>,
}

impl Terms {
    /// A step's terms: its round's, unless it has an expectation of its own.
    pub fn or_expecting(&self, own: Option<Expect>) -> Self {
        Self {
            expect: own.or(self.expect),
            ..self.clone()
        }
    }

    pub fn is_reported(&self) -> bool {
        self.report != Some(false)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule(
    "has(self.minPassRate) || has(self.maxRegressions)",
    "set minPassRate, maxRegressions or both",
))]
pub struct Expect {
    /// The share of the tests that must pass, from 0 to 1. Skipped tests do not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("self >= 0.0 && self <= 1.0", "must be from 0 to 1: write 80% as 0.8"))]
    pub min_pass_rate: Option<f64>,
    /// How many tests may stop passing, counted against the last run that passed with this field set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("self >= 0 && self <= 1000000", "must be from 0 to 1000000"))]
    pub max_regressions: Option<i32>,
}

// An edit to any of these takes effect at once, and runs nothing again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Controls {
    /// What Ready means: Executed (the run happened) or Passed (it also met `expect`). Default: Executed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// Higher goes first in the queue, from -1000 to 1000. A run that has started is never interrupted. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("self >= -1000 && self <= 1000", "must be from -1000 to 1000"))]
    pub priority: Option<i32>,
    /// How long a run may wait in the queue before it fails. Default: 24h.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::time_limit)]
    pub queue_timeout: Option<Duration>,
    /// True starts nothing. A run that has started finishes. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

impl Controls {
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }

    pub fn queue_timeout(&self) -> Duration {
        self.queue_timeout.unwrap_or(Duration::from_mins(24 * 60))
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
pub enum Gate {
    Executed,
    Passed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timetable {
    /// When to start a round, in cron's five fields: "52 1 * * 2" is Tuesdays at 01:52. Default: one round for each spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::cron)]
    pub schedule: Option<String>,
    /// The schedule's time zone, such as America/New_York. Default: UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::text(
        64,
        "[A-Za-z][A-Za-z0-9_+/-]*",
        "must be an IANA time zone, such as America/New_York",
    ))]
    pub time_zone: Option<String>,
    /// How late a round may start after its slot. A slot that is older is missed, and announced. Default: 6h.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::time_limit)]
    pub starting_deadline: Option<Duration>,
    /// How many earlier rounds keep their TestRuns, and with them their pods' logs. Default: 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("self >= 0 && self <= 100", "must be from 0 to 100"))]
    pub history_limit: Option<i32>,
}

impl Timetable {
    pub fn starting_deadline(&self) -> Duration {
        self.starting_deadline
            .unwrap_or(Duration::from_mins(6 * 60))
    }

    pub fn history_limit(&self) -> i32 {
        self.history_limit.unwrap_or(3)
    }
}
