//! A run as the radiator gives it back.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{
    AssetResult, Judgement, Outcome, PerformanceResult, Reason, Run, RunCreate, Status, Stopped,
};
use crate::api::Truth;

#[derive(Debug, Deserialize)]
pub struct FiledRun {
    #[serde(flatten)]
    run: RunCreate,
    /// The suite's name as it was run, if the radiator files it under another.
    source_suite: Option<String>,
    ended_at: Option<DateTime<Utc>>,
    stopped: Option<Stopped>,
    stop_reason: Option<Reason>,
    stop_message: Option<String>,
    pub results: Vec<AssetResult>,
    pub performance: Vec<PerformanceResult>,
    #[serde(default)]
    pub file_names: Vec<String>,
}

impl FiledRun {
    pub fn new(run: &Run, results: Vec<AssetResult>, performance: Vec<PerformanceResult>) -> Self {
        let known = |reason: &String| {
            serde_json::from_value(reason.as_str().into()).unwrap_or(Reason::Interrupted)
        };
        Self {
            run: run.opened.clone(),
            source_suite: run.source_suite.clone(),
            ended_at: run.ended_at,
            stopped: run.stopped,
            stop_reason: run.stop_reason.as_ref().map(known),
            stop_message: run.stop_message.clone(),
            results,
            performance,
            file_names: Vec::new(),
        }
    }

    pub fn run(&self) -> RunCreate {
        let suite = self
            .source_suite
            .as_ref()
            .unwrap_or(&self.run.suite)
            .clone();
        RunCreate {
            suite,
            ..self.run.clone()
        }
    }

    /// A run that is still open counts as cut short.
    pub fn outcome(&self, now: DateTime<Utc>) -> Outcome {
        let (reason, message) = match (self.ended_at, self.stop_reason, self.stopped) {
            (None, ..) => (Reason::Interrupted, "The run has not ended."),
            (_, Some(reason), _) => (reason, self.stop_message.as_deref().unwrap_or_default()),
            (_, None, Some(Stopped::TimeLimit)) => {
                (Reason::TimeLimitExceeded, "It ran out of time.")
            }
            (_, None, None) => (Reason::Finished, ""),
        };
        Outcome {
            counts: self.results.iter().map(|asset| asset.status).collect(),
            load: self.load(),
            ..Outcome::new(reason, message, self.ended_at.unwrap_or(now))
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at.is_some()
    }

    fn load(&self) -> Option<Judgement> {
        let passed = |test: &PerformanceResult| match test.checkpoints_passed {
            Some(met) if test.status != Status::Skipped => met.into(),
            _ => Truth::Unknown,
        };
        let messages = self
            .performance
            .iter()
            .filter_map(|test| test.message.as_deref());
        (!self.performance.is_empty()).then(|| Judgement {
            passed: Truth::all(self.performance.iter().map(passed)),
            summary: Vec::from_iter(messages).join("; "),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_closed_whole_run_that_met_its_checkpoints_has_passed() {
        let passed = |ended_at: Value, stop_reason: Value, met: Value| {
            let test = json!({"test_case_id": "T", "asset_id": "A", "host": "h", "status": "PASSED", "checkpoints_passed": met});
            let filed = json!({
                "run_id": uuid::Uuid::nil(), "suite": "s", "started_at": "2027-01-02T09:00:00Z",
                "ended_at": ended_at, "stop_reason": stop_reason, "results": [], "performance": [test],
            });
            FiledRun::deserialize(filed)
                .unwrap()
                .outcome(DateTime::default())
                .passed()
        };
        let ended = || json!("2027-01-02T10:00:00Z");
        assert_eq!(passed(ended(), Value::Null, json!(true)), Truth::True);
        assert_eq!(passed(ended(), Value::Null, json!(false)), Truth::False);
        assert_eq!(passed(ended(), Value::Null, Value::Null), Truth::Unknown);
        assert_eq!(
            passed(ended(), json!("Evicted"), json!(true)),
            Truth::Unknown
        );
        assert_eq!(
            passed(Value::Null, Value::Null, json!(true)),
            Truth::Unknown
        );
    }
}
