//! The little of a result that a comparison or a search reads.

use crate::results::{AgentResult, AssetRef, AssetResult, Status};

/// Stands in for the agent of an asset that lists none, so that its changes still count.
pub const NO_AGENT: &str = "overall";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AssetMarks {
    pub asset: AssetRef,
    pub status: Status,
    pub marks: Vec<Mark>,
    pub expected_output: Option<String>,
    /// The input and the outputs.
    pub curies: Vec<String>,
}

/// How one agent did on one asset.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mark {
    pub agent: String,
    pub status: Status,
    pub rank: Option<i64>,
    pub n_results: Option<i64>,
    pub http_status: Option<i64>,
    pub response_time_s: Option<f64>,
}

impl AssetMarks {
    pub fn of(&self, agent: &str) -> Option<&Mark> {
        self.marks.iter().find(|mark| mark.agent == agent)
    }

    /// None if the agent was skipped or absent.
    pub fn judged(&self, agent: &str) -> Option<&Mark> {
        self.of(agent).filter(|mark| mark.status != Status::Skipped)
    }

    pub fn judged_agents(&self) -> impl Iterator<Item = &str> {
        let marks = self.marks.iter();
        let judged = marks.filter(|mark| mark.status != Status::Skipped);
        judged.map(|mark| mark.agent.as_str())
    }

    /// In place of any that its agent has.
    pub fn put(&mut self, mark: &Mark) {
        self.marks.retain(|own| own.agent != mark.agent);
        self.marks.push(mark.clone());
    }
}

impl From<&AssetResult> for AssetMarks {
    fn from(result: &AssetResult) -> Self {
        let mut marks = Vec::from_iter(result.agents.iter().map(Mark::from));
        if marks.is_empty() {
            marks.push(Mark {
                agent: NO_AGENT.to_owned(),
                status: result.status,
                ..Mark::default()
            });
        }
        let curies = result.input_curie.iter().chain(&result.output_curies);
        Self {
            asset: AssetRef {
                test_case_id: result.test_case_id.clone(),
                asset_id: result.asset_id.clone(),
                name: result.name.clone(),
            },
            status: result.status,
            marks,
            expected_output: result.expected_output.clone(),
            curies: Vec::from_iter(curies.cloned()),
        }
    }
}

impl From<&AgentResult> for Mark {
    fn from(result: &AgentResult) -> Self {
        Self {
            agent: result.agent.clone(),
            status: result.status,
            rank: result.rank,
            n_results: result.n_results,
            http_status: result.http_status,
            response_time_s: result.response_time_s,
        }
    }
}

impl Mark {
    pub(super) fn has_results(&self) -> bool {
        let was_judged = matches!(self.status, Status::Passed | Status::Failed);
        self.n_results.map_or(was_judged, |count| count > 0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.status == Status::NoResults || self.n_results == Some(0)
    }

    pub(super) fn is_erroring(&self) -> bool {
        self.status == Status::Error || self.http_status.is_some_and(|code| code >= 400)
    }
}
