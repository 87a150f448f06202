//! How a run ended: whether it happened, and whether it passed.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Metrics, RunFinish, Stopped};
use crate::api::{Counts, Truth};
use crate::text;

/// A pod's termination message holds 4,096 bytes, and an outcome must fit it.
const MESSAGE_BYTES: usize = 1024;

/// The reason of the `Executed` condition. Every one but `Finished` means the run did not happen.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Reason {
    Finished,

    // Refused before it started.
    UnknownEnvironment,
    EnvironmentNotAllowed,
    EnvironmentIncomplete,
    UnknownTarget,
    TargetNotAllowed,
    SuiteSourceNotAllowed,
    InvalidQueryParameters,
    ImageNotAllowed,
    SecretNotAllowed,
    SpecTooLarge,

    // It never had its turn.
    QueueTimeout,
    MissedSlot,
    InvalidSchedule,

    Cancelled,

    // Said by the runner.
    SuiteNotFound,
    SuiteUnreadable,
    NothingSelected,
    RegistryUnreadable,
    InvalidLoadPlan,
    PlanTooLong,
    FilesNotFound,
    ProgramNotStarted,
    ProgramFailed,
    ScoresUnreadable,
    TimeLimitExceeded,
    Interrupted,

    // Seen from outside the runner.
    NeverStarted,
    Crashed,
    Evicted,
    Lost,

    /// Told only to the radiator: the run happened, but not all of its results were kept.
    ResultsCut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub reason: Reason,
    pub message: String,
    /// The assets that got a verdict before the end.
    pub counts: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<Judgement>,
    /// How the assets did against `expect`, if the run has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Judgement>,
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    pub metrics: Metrics,
    /// Whether services may still be working on queries that this run sent.
    pub left_unanswered: bool,
    pub ended_at: DateTime<Utc>,
}

/// Whether a run's load tests, or its expectation, held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    /// Unknown when there was nothing to judge by, as without checkpoints.
    pub passed: Truth,
    /// One line of at most 512 bytes.
    pub summary: String,
}

impl Outcome {
    /// An outcome with nothing judged and nothing left unanswered.
    pub fn new(reason: Reason, message: &str, ended_at: DateTime<Utc>) -> Self {
        Self {
            reason,
            message: text::clip(message, MESSAGE_BYTES),
            counts: Counts::default(),
            load: None,
            expected: None,
            metrics: Metrics::default(),
            left_unanswered: false,
            ended_at,
        }
    }

    /// The same ending, with a better account of its cause.
    pub fn because(self, reason: Reason, message: &str) -> Self {
        let message = text::clip(message, MESSAGE_BYTES);
        Self {
            reason,
            message,
            ..self
        }
    }

    pub fn executed(&self) -> bool {
        self.reason == Reason::Finished
    }

    /// Unknown unless the whole run happened and judged something.
    pub fn passed(&self) -> Truth {
        let counts = &self.counts;
        let assets = (counts.judged() > 0).then(|| (counts.passed == counts.judged()).into());
        let assets = self.expected.as_ref().map(|it| it.passed).or(assets);
        let load = self.load.as_ref().map(|load| load.passed);
        if !self.executed() || assets.or(load).is_none() {
            return Truth::Unknown;
        }
        Truth::all(assets.into_iter().chain(load))
    }

    /// The assets' counts, the load tests' result, or both.
    pub fn findings(&self) -> String {
        let has_assets = self.counts.total() > 0 || self.load.is_none();
        let counts = has_assets.then(|| self.counts.to_string());
        let verdicts = self.expected.iter().chain(&self.load);
        let parts = counts
            .into_iter()
            .chain(verdicts.map(|it| it.summary.clone()));
        Vec::from_iter(parts).join("; ")
    }

    pub fn exit_code(&self) -> u8 {
        match self.reason {
            Reason::Finished => 0,
            Reason::TimeLimitExceeded => 124,
            _ => 1,
        }
    }

    /// What was found, or why nothing was.
    pub fn summary(&self) -> String {
        if self.executed() {
            self.findings()
        } else {
            self.message.clone()
        }
    }

    pub fn to_finish(&self) -> RunFinish {
        let stopped = (!self.executed()).then_some(self);
        RunFinish {
            ended_at: self.ended_at,
            counts: self.counts.by_status(),
            stopped: stopped.map(|_| Stopped::TimeLimit),
            stop_reason: stopped.map(|outcome| outcome.reason.to_string()),
            stop_message: stopped.map(|outcome| outcome.message.clone()),
            metrics: self.metrics.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Status::{self, *};

    fn outcome(reason: Reason, statuses: &[Status]) -> Outcome {
        Outcome {
            counts: statuses.iter().copied().collect(),
            ..Outcome::new(reason, "", DateTime::default())
        }
    }

    #[test]
    fn only_a_whole_run_in_which_everything_judged_passed_has_passed() {
        for (reason, statuses, expected) in [
            (Reason::Finished, &[Passed, Skipped][..], Truth::True),
            (Reason::Finished, &[Passed, Failed], Truth::False),
            (Reason::Finished, &[Passed, NoResults], Truth::False),
            (Reason::Finished, &[Passed, Error], Truth::False),
            (Reason::Finished, &[Skipped], Truth::Unknown),
            (Reason::Finished, &[], Truth::Unknown),
            (Reason::TimeLimitExceeded, &[Passed], Truth::Unknown),
        ] {
            assert_eq!(outcome(reason, statuses).passed(), expected, "{statuses:?}");
        }
    }

    #[test]
    fn a_load_test_passes_only_by_its_checkpoints() {
        for (statuses, passed, expected) in [
            (&[][..], Truth::True, Truth::True),
            (&[], Truth::Unknown, Truth::Unknown),
            (&[Passed], Truth::False, Truth::False),
            (&[Failed], Truth::Unknown, Truth::False),
        ] {
            let load = Some(Judgement {
                passed,
                summary: String::new(),
            });
            assert_eq!(
                Outcome {
                    load,
                    ..outcome(Reason::Finished, statuses)
                }
                .passed(),
                expected
            );
        }
    }

    #[test]
    fn a_run_that_did_not_happen_is_stopped_in_the_radiator() {
        let finish = outcome(Reason::Evicted, &[Passed]).to_finish();
        assert_eq!(finish.stopped, Some(Stopped::TimeLimit));
        assert_eq!(finish.stop_reason.as_deref(), Some("Evicted"));
        assert_eq!(
            outcome(Reason::Finished, &[Failed]).to_finish().stopped,
            None
        );
    }
}
