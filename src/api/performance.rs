//! How a suite's load tests run.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use super::{Duration, schema};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule(
    "!has(self.ramp) || self.ramp != 'adaptive' || !has(self.checkpoints) || self.checkpoints.size() == 0",
    "the adaptive ramp chooses its own stages, so it cannot have checkpoints",
))]
pub struct Performance {
    /// Which queries to send: default (the layer's own), mixed (two inferred users to one pathfinder user, with checkpoints) or pathfinder. Default: what the case's test_runner_settings name, else default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// standard runs every stage. adaptive searches for the knee, from the lightest stage's users up to the heaviest's, in about half the time. Default: standard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ramp: Option<Ramp>,
    /// The steps of the ramp, in order. Default: those of the layer and profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = list(1))]
    pub stages: Option<Vec<Stage>>,
    /// The least time from the end of one stage's hold to the start of the next, such as 2m. Default: that of the layer and profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration_from("0s"))]
    pub cooldown: Option<Duration>,
    /// The time within which 99% of a passing stage's queries end, such as 5m. Default: that of the layer and profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration_from("1ms"))]
    pub p99_slo: Option<Duration>,
    /// The share of a passing stage's queries that may fail, from 0 to 1. Default: 0.01.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = share)]
    pub max_error_rate: Option<f64>,
    /// When one query is abandoned. It must be longer than every p99Slo. Default: that of the layer and profile, or a third longer than the longest p99Slo if that reaches it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration_from("1ms"))]
    pub timeout: Option<Duration>,
    /// What the run must meet to pass. Without any, Passed is Unknown. Default: those of the mixed profile (30, 45 and 60 users) that have a stage, and none for other profiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = list(0))]
    pub checkpoints: Option<Vec<Checkpoint>>,
    /// Decides the order in which queries are drawn. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("self >= 0", "must be 0 or more"))]
    pub seed: Option<i64>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Profile {
    #[default]
    Default,
    Mixed,
    Pathfinder,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Ramp {
    #[default]
    Standard,
    Adaptive,
}

/// A number of users, each of whom sends a query as soon as the last one has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// How many queries are in flight at once.
    #[schemars(transform = users)]
    pub users: i32,
    /// How many users start each second. Default: 5, or enough to start them all in a tenth of the hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("double(self) >= 0.001", "must be at least 0.001"))]
    pub spawn_rate: Option<f64>,
    /// How long queries are started for, such as 5m. Those in flight at its end are waited for.
    #[schemars(transform = duration_from("100ms"))]
    pub hold: Duration,
}

/// Limits that one stage must stay within.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule(
    "!has(self.p99Slo) || !has(self.ignoreLatency) || !self.ignoreLatency",
    "set p99Slo or ignoreLatency, not both",
))]
pub struct Checkpoint {
    /// The stage to judge: the last one with this many users.
    #[schemars(transform = users)]
    pub users: i32,
    /// What meeting it shows, for the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::text(200, ".*", "must be one line of up to 200 characters"))]
    pub goal: Option<String>,
    /// Default: the test's p99Slo.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = duration_from("1ms"))]
    pub p99_slo: Option<Duration>,
    /// Judge errors alone. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_latency: Option<bool>,
    /// Default: the test's maxErrorRate.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = share)]
    pub max_error_rate: Option<f64>,
}

fn users(schema: &mut Schema) {
    schema::rule("self >= 1 && self <= 1000", "must be from 1 to 1000")(schema);
}

fn share(schema: &mut Schema) {
    schema::rule(
        "double(self) >= 0.0 && double(self) <= 1.0",
        "must be from 0 to 1, such as 0.01 for 1%",
    )(schema);
}

fn duration_from(least: &str) -> impl FnMut(&mut Schema) + use<> {
    schema::rule(
        &format!(
            "self.matches(r'^([0-9]{{1,6}}([.][0-9]{{1,3}})?(ms|s|m|h))+$') \
             && duration(self) >= duration('{least}') && duration(self) <= duration('24h')"
        ),
        &format!("must be a duration from {least} to 24h, such as 1500ms, 90s or 5m"),
    )
}

fn list(least: usize) -> impl FnMut(&mut Schema) + use<> {
    const MOST: usize = 32;
    let mut add_rule = schema::rule(
        &format!("self.size() >= {least} && self.size() <= {MOST}"),
        &format!("must have {least} to {MOST} entries"),
    );
    move |schema| {
        schema.insert("maxItems".into(), MOST.into());
        add_rule(schema);
    }
}
