//! A run's result files, with the Translator Test Harness's names and shapes.

mod junit;
mod table;

use chrono::NaiveDateTime;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use strum::VariantArray;

use super::{AgentResult, AssetKind, AssetResult, Outcome, Reason, RunCreate, Status};
use crate::api::Counts;

pub use table::{Links, as_text};

/// The stats list these even when no asset has them.
const EXPECTATIONS: [&str; 4] = ["TopAnswer", "Acceptable", "BadButForgivable", "NeverShow"];

/// Leaves room for the time and the extension in a file name of 255 bytes.
const LONGEST_NAME: usize = 200;

/// A run that has ended, whole or not.
pub struct Findings<'a> {
    pub run: &'a RunCreate,
    pub results: &'a [AssetResult],
    pub outcome: &'a Outcome,
}

/// The five counters, in the order that people know.
type Counters = IndexMap<&'static str, i64>;

#[derive(Serialize)]
pub struct TestReport {
    #[serde(flatten)]
    counters: Counters,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<Reason>,
}

impl Findings<'_> {
    /// The name, less its extension, of the CSV, stats and JUnit files. The first two have no
    /// place inside them to say that a run was cut short, so the name does.
    pub fn stem(&self, started: NaiveDateTime) -> String {
        let (prefix, suite) = (prefix(self.run), &self.run.suite);
        let time = started.format("%Y_%m_%d_%H_%M");
        let mark = if self.outcome.executed() {
            ""
        } else {
            "_partial"
        };
        let mut name = portable(&format!("{prefix}{suite}"));
        name.truncate(LONGEST_NAME);
        format!("{name}_{time}{mark}")
    }

    pub fn test_report_name(&self) -> String {
        prefix(self.run) + "test_report.json"
    }

    pub fn test_report(&self) -> TestReport {
        TestReport {
            counters: counters(self.outcome.counts),
            stopped: (!self.outcome.executed()).then_some(self.outcome.reason),
        }
    }

    /// By agent, then by expected output. Each agent's counters add up to the rows.
    pub fn stats(&self) -> IndexMap<&str, IndexMap<&str, Counters>> {
        let of_agent = |agent| {
            let mut tally = IndexMap::from(EXPECTATIONS.map(|word| (word, Counts::default())));
            for asset in self.results {
                let status = result_of(agent, asset).map_or(Status::Skipped, |found| found.status);
                tally.entry(expectation(asset)).or_default().add(status, 1);
            }
            let tally = tally.into_iter().map(|(word, n)| (word, counters(n)));
            (agent, tally.collect())
        };
        self.agents().into_iter().map(of_agent).collect()
    }

    /// In the suite's order, however the answers came, so that two runs' files line up.
    fn rows(&self) -> Vec<&AssetResult> {
        let mut rows = Vec::from_iter(self.results);
        rows.sort_by_key(|asset| asset.position);
        rows
    }

    /// Every agent of any row, the one under test first, then the others by name.
    fn agents(&self) -> IndexSet<&str> {
        let results = self.results.iter().flat_map(|asset| &asset.agents);
        let mut agents = IndexSet::from_iter(results.map(|result| result.agent.as_str()));
        let target = agents.first().copied();
        agents.sort_by_key(|&agent| (Some(agent) != target, agent));
        agents
    }
}

/// Keeps apart the files of runs against different targets, or of different query types.
pub(super) fn prefix(run: &RunCreate) -> String {
    let target = run.plain_target();
    let parts = target.into_iter().chain(run.query_type.as_deref());
    parts.map(|part| portable(part) + "_").collect()
}

pub fn portable(name: &str) -> String {
    let pieces = name.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    Vec::from_iter(pieces.filter(|piece| !piece.is_empty())).join("_")
}

fn result_of<'a>(agent: &str, asset: &'a AssetResult) -> Option<&'a AgentResult> {
    asset.agents.iter().find(|result| result.agent == agent)
}

fn expectation(asset: &AssetResult) -> &str {
    match asset.kind {
        AssetKind::Pathfinder => EXPECTATIONS[0],
        AssetKind::Acceptance => asset.expected_output.as_deref().unwrap_or("Unknown"),
    }
}

fn counters(counts: Counts) -> Counters {
    let counter = |&status: &Status| (status.into(), counts.of(status));
    Status::VARIANTS.iter().map(counter).collect()
}

#[cfg(test)]
mod tests;
