//! JUnit XML: a test case for each asset, with the verdict of the agent under test.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Findings, prefix};
use crate::api::{Duration, Truth};
use crate::results::{AgentResult, AssetResult, Status};

impl Findings<'_> {
    pub fn junit(&self) -> Result<String, SerializeError> {
        let run = self.run;
        let name = prefix(run) + &run.suite;
        let took = Duration::between(run.started_at, self.outcome.ended_at).std();
        let mut suite = TestSuite::new(&name);
        suite.timestamp = run.started_at.to_rfc3339().parse().ok();
        suite.set_time(took);
        suite.add_properties(run.env.as_deref().map(|env| ("environment", env)));
        suite.add_test_cases(self.rows().iter().map(|asset| test_case(&name, asset)));
        suite.add_test_cases(self.load_tests(&name));
        suite.add_test_cases(self.unfinished(&name));

        let mut report = Report::new("assay");
        report.set_uuid(run.run_id).set_time(took);
        report.add_test_suite(suite);
        report.to_string()
    }

    fn load_tests(&self, suite: &str) -> Option<TestCase> {
        let load = self.outcome.load.as_ref()?;
        let mut status = match load.passed {
            Truth::True => TestCaseStatus::success(),
            Truth::False => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Truth::Unknown => TestCaseStatus::skipped(),
        };
        status.set_message(&load.summary);
        let mut case = TestCase::new("The load test meets its checkpoints", status);
        case.set_classname(suite);
        Some(case)
    }

    /// Without this case, a run that was cut short after a few passes would look clean.
    fn unfinished(&self, suite: &str) -> Option<TestCase> {
        let outcome = Some(self.outcome).filter(|outcome| !outcome.executed())?;
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type(outcome.reason.to_string());
        status.set_message(&outcome.message);
        if let Some(all) = self.run.expected_assets {
            status.set_description(format!("Partial: {} of {all} assets.", self.results.len()));
        }
        let mut case = TestCase::new("The run reaches its end", status);
        case.set_classname(suite);
        Some(case)
    }
}

fn test_case(suite: &str, asset: &AssetResult) -> TestCase {
    let mut status = match asset.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed | Status::NoResults => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    let verdicts: Vec<String> = asset.agents.iter().map(verdict).collect();
    status.set_type(asset.status.to_string());
    status.set_message(verdicts.first().map_or("", String::as_str));
    status.set_description(verdicts.join("\n"));
    let name = match &asset.name {
        Some(name) => format!("{}: {name}", asset.asset_id),
        None => asset.asset_id.clone(),
    };
    let mut case = TestCase::new(name, status);
    case.set_classname(format!("{suite}.{}", asset.test_case_id));
    case
}

fn verdict(result: &AgentResult) -> String {
    let detail = match (&result.message, result.rank, result.found) {
        (Some(message), ..) => format!(" ({message})"),
        (_, Some(rank), _) => format!(" (rank {rank})"),
        (.., Some(false)) => " (not found)".to_owned(),
        _ => String::new(),
    };
    format!("{}: {}{detail}", result.agent, result.status)
}
