//! A run as the radiator keeps it, and what became of it.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Measurement, Metrics, Point, Reason, RunCreate, RunFinish, Stopped, label};
use crate::api::Counts;

/// An open run that has been silent for longer than this has probably died.
const PATIENCE: TimeDelta = TimeDelta::hours(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub number: i64,
    // Its `suite` is the name that it is filed under.
    #[serde(flatten)]
    pub opened: RunCreate,
    /// The suite's name as received, if it is filed under another.
    pub source_suite: Option<String>,
    pub updated_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    /// As the sender counted.
    pub counts: BTreeMap<String, i64>,
    pub stopped: Option<Stopped>,
    pub stop_reason: Option<String>,
    pub stop_message: Option<String>,
    pub arrived: Arrived,
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    pub metrics: Metrics,
}

/// The results that the radiator holds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Arrived {
    pub assets: Counts,
    /// How many of the assets are of that kind.
    pub pathfinder: i64,
    /// A load test that nothing judged counts as skipped.
    pub loads: Counts,
}

/// In the order of a board's rows.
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
)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    #[default]
    Acceptance,
    Pathfinder,
    Performance,
    Golden,
    Program,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Stalled,
    #[default]
    Finished,
    /// Closed as if whole, with fewer results than it announced.
    Incomplete,
    OutOfTime,
    /// Stopped for another reason than time, after some results.
    CutShort,
    /// Stopped for another reason than time, before any result.
    DidNotHappen,
}

/// Each in one spelling, so that another does not start a new history.
impl RunCreate {
    pub fn plain_target(&self) -> Option<&str> {
        Some(self.target.as_deref()?.trim_start_matches("infores:"))
    }

    pub fn plain_target_url(&self) -> Option<&str> {
        Some(self.target_url.as_deref()?.trim_end_matches('/'))
    }
}

impl Run {
    /// Takes what an opening call says. The number, the results and the end stay.
    pub fn open(&mut self, mut opened: RunCreate) {
        let filed = filed_name(&opened.suite).to_owned();
        self.source_suite =
            (filed != opened.suite).then(|| std::mem::replace(&mut opened.suite, filed));
        self.opened = opened;
    }

    pub fn close(&mut self, finish: RunFinish) {
        self.ended_at = Some(finish.ended_at);
        self.counts = finish.counts;
        self.stopped = finish.stopped;
        self.stop_reason = finish.stop_reason;
        self.stop_message = finish.stop_message;
        self.metrics = finish.metrics;
    }

    /// What the closing call said.
    pub fn finish(&self) -> Option<RunFinish> {
        Some(RunFinish {
            ended_at: self.ended_at?,
            counts: self.counts.clone(),
            stopped: self.stopped,
            stop_reason: self.stop_reason.clone(),
            stop_message: self.stop_message.clone(),
            metrics: self.metrics.clone(),
        })
    }

    /// The suite's name as its user wrote it.
    pub fn suite(&self) -> &str {
        self.source_suite.as_deref().unwrap_or(&self.opened.suite)
    }

    pub fn target(&self) -> Option<&str> {
        self.opened.plain_target()
    }

    pub fn target_url(&self) -> Option<&str> {
        self.opened.plain_target_url()
    }

    /// Runs are compared only with those of the same series. The target's URL is a part of it, so
    /// that an experiment against another deployment is never the real one's baseline.
    pub fn series(&self) -> String {
        let run = &self.opened;
        let url = self.target_url();
        json!([run.suite, run.env, self.target(), url, run.query_type]).to_string()
    }

    /// Whether it ran the whole suite against the environment's own ARS.
    pub fn is_plain(&self) -> bool {
        let run = &self.opened;
        run.target.is_none() && run.target_url.is_none() && run.query_type.is_none()
    }

    /// Until there are results, the suite's name is all there is to go by.
    pub fn kind(&self) -> RunKind {
        match self.opened.labels.get(label::KIND).map(String::as_str) {
            Some("golden") => return RunKind::Golden,
            Some("program") => return RunKind::Program,
            _ => {}
        }
        let assets = self.arrived.assets.total();
        let is_named = |word| assets == 0 && self.opened.suite.to_lowercase().contains(word);
        if self.arrived.loads.total() > 0 || is_named("performance") {
            RunKind::Performance
        } else if (assets > 0 && self.arrived.pathfinder == assets) || is_named("pathfinder") {
            RunKind::Pathfinder
        } else {
            RunKind::Acceptance
        }
    }

    /// The assets and load tests together.
    pub fn stored(&self) -> Counts {
        [self.arrived.assets, self.arrived.loads].into_iter().sum()
    }

    /// How many results there should be, going by both the opening and the closing call.
    pub fn announced(&self) -> i64 {
        let counted = self
            .counts
            .values()
            .fold(0_i64, |sum, n| sum.saturating_add(*n));
        counted.max(self.opened.expected_assets.unwrap_or(0))
    }

    /// As in `3 of 40 results`.
    pub fn progress(&self) -> String {
        match (self.stored().total(), self.announced()) {
            (arrived, all) if all >= arrived.max(1) => format!("{arrived} of {all} results"),
            (arrived, _) => format!("{arrived} results"),
        }
    }

    pub fn state(&self, now: DateTime<Utc>) -> RunState {
        let arrived = self.stored().total();
        let time_limit: &str = Reason::TimeLimitExceeded.into();
        // `stopped` says time_limit whatever the cause, so a stated reason comes first.
        match (self.ended_at, self.stop_reason.as_deref()) {
            (None, _) if now - self.updated_at > PATIENCE => RunState::Stalled,
            (None, _) => RunState::Running,
            (_, Some(reason)) if reason == time_limit => RunState::OutOfTime,
            (_, Some(_)) if arrived == 0 => RunState::DidNotHappen,
            (_, Some(_)) => RunState::CutShort,
            _ if self.stopped.is_some() => RunState::OutOfTime,
            _ if arrived < self.announced() => RunState::Incomplete,
            _ => RunState::Finished,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.state(self.updated_at) == RunState::Finished
    }

    /// A run that skipped everything would hide what broke around it.
    pub fn is_baseline(&self) -> bool {
        self.is_whole() && self.arrived.assets.judged() + self.arrived.loads.total() > 0
    }

    /// None for other senders' runs, which have no labels and no metrics.
    pub fn measurement(&self) -> Option<Measurement> {
        (!self.opened.labels.is_empty()).then(|| Measurement {
            executed: self.ended_at.map(|_| self.is_whole()),
            metrics: self.metrics.clone(),
            ..Measurement::begun(&self.opened)
        })
    }

    pub fn point(&self, value: Option<f64>) -> Point {
        Point {
            run_id: self.opened.run_id,
            number: self.number,
            started_at: self.opened.started_at,
            value,
            checkpoints_passed: None,
        }
    }
}

/// Translator has given one suite several names over time. They share a history.
fn filed_name(suite: &str) -> &str {
    match suite {
        "sprint_6_tests" | "dev_refactor_tests" | "test_integration" | "prod_integration" => {
            "mvp_tests"
        }
        "pathfinder_tests_TEST" | "pathfinder_tests_PROD" => "pathfinder_tests",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_run_stalls_after_two_silent_hours() {
        let run = Run::default();
        let after = |minutes| run.state(run.updated_at + TimeDelta::minutes(minutes));
        assert_eq!(
            (after(120), after(121)),
            (RunState::Running, RunState::Stalled)
        );
    }

    #[test]
    fn a_closed_run_is_finished_only_if_it_is_whole() {
        let stopped = Some(Stopped::TimeLimit);
        for (stopped, reason, passed, expected) in [
            (None, None, 2, RunState::Finished),
            (None, None, 1, RunState::Incomplete),
            (stopped, None, 2, RunState::OutOfTime),
            (stopped, Some("TimeLimitExceeded"), 0, RunState::OutOfTime),
            (stopped, Some("Evicted"), 1, RunState::CutShort),
            (stopped, Some("SuiteNotFound"), 0, RunState::DidNotHappen),
        ] {
            let mut run = Run {
                ended_at: Some(DateTime::default()),
                stopped,
                stop_reason: reason.map(str::to_owned),
                ..Run::default()
            };
            run.opened.expected_assets = Some(2);
            run.arrived.assets.passed = passed;
            assert_eq!(run.state(DateTime::default()), expected);
        }
    }
}
