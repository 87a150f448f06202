//! Two runs side by side, asset by asset and agent by agent.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{AssetMarks, Mark, agent_order};
use crate::results::{AgentChanges, AssetRef, Flag, Status};

/// A smaller move of the expected answer is noise.
const RANK_MOVE: u64 = 5;

/// An agent that no longer appears in an asset's results was skipped.
static ABSENT: Mark = Mark {
    agent: String::new(),
    status: Status::Skipped,
    rank: None,
    n_results: None,
    http_status: None,
    response_time_s: None,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Regression,
    Fixed,
    /// From one way of not passing to another.
    Changed,
    /// The same status, with the expected answer elsewhere.
    Rank,
    /// Into or out of SKIPPED, which is neither a regression nor a fix.
    Skipped,
}

/// One agent on one asset, in both runs.
#[derive(Clone, Copy, Debug)]
pub struct Difference<'a> {
    pub asset: &'a AssetRef,
    pub agent: &'a str,
    pub before: &'a Mark,
    pub now: &'a Mark,
}

impl Difference<'_> {
    pub fn change(&self) -> Option<Change> {
        match (self.before.status, self.now.status) {
            (before, now) if before == now => {
                (self.places_lost().unsigned_abs() >= RANK_MOVE).then_some(Change::Rank)
            }
            (Status::Skipped, _) | (_, Status::Skipped) => Some(Change::Skipped),
            (Status::Passed, _) => Some(Change::Regression),
            (_, Status::Passed) => Some(Change::Fixed),
            _ => Some(Change::Changed),
        }
    }

    /// How far the expected answer fell, or 0 unless it was found both times.
    pub fn places_lost(&self) -> i64 {
        let ranks = self.before.rank.zip(self.now.rank);
        ranks.map_or(0, |(before, now)| now.saturating_sub(before))
    }
}

#[derive(Debug, Default)]
pub struct Comparison<'a> {
    /// In [`agent_order`], and unchanged pairs too.
    pub(super) by_agent: IndexMap<&'a str, Vec<Difference<'a>>>,
    pub added: Vec<&'a AssetMarks>,
    pub removed: Vec<&'a AssetMarks>,
}

/// What a board says of a comparison.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub flags: Vec<Flag>,
    pub changes: Vec<AgentChanges>,
}

impl<'a> Comparison<'a> {
    pub fn new(before: &'a [AssetMarks], now: &'a [AssetMarks]) -> Self {
        let mut unmatched: HashMap<_, _> =
            before.iter().map(|old| (old.asset.key(), old)).collect();
        let mut all = Self::default();
        for new in now {
            let Some(old) = unmatched.remove(&new.asset.key()) else {
                all.added.push(new);
                continue;
            };
            for before in &old.marks {
                let agent = before.agent.as_str();
                all.by_agent.entry(agent).or_default().push(Difference {
                    asset: &new.asset,
                    agent,
                    before,
                    now: new.of(agent).unwrap_or(&ABSENT),
                });
            }
        }
        all.removed.extend(unmatched.into_values());
        all.added.sort_by_key(|new| new.asset.order());
        all.removed.sort_by_key(|old| old.asset.order());
        all.by_agent.sort_by_key(|agent, _| agent_order(agent));
        all
    }

    /// By agent, then the greatest move in rank first.
    pub fn differences(&self, change: Change) -> Vec<Difference<'a>> {
        let pairs = self.by_agent.values().flatten().copied();
        let mut found = Vec::from_iter(pairs.filter(|pair| pair.change() == Some(change)));
        found.sort_by_key(|pair| {
            let moved = Reverse(pair.places_lost().unsigned_abs());
            (agent_order(pair.agent), moved, pair.asset.order())
        });
        found
    }

    pub fn findings(&self, run_id: Uuid, is_flaky: impl Fn(&Difference) -> bool) -> Findings {
        Findings {
            flags: self.flags(run_id),
            changes: self.changes(is_flaky),
        }
    }

    /// The agents with a regression or a fix.
    fn changes(&self, is_flaky: impl Fn(&Difference) -> bool) -> Vec<AgentChanges> {
        let of_agent = |(agent, pairs): (&&str, &Vec<Difference>)| {
            let regressed = |pair: &Difference| pair.change() == Some(Change::Regression);
            AgentChanges {
                agent: agent.to_string(),
                regressions: assets(pairs, regressed),
                fixed: assets(pairs, |pair| pair.change() == Some(Change::Fixed)),
                flaky: assets(pairs, |pair| regressed(pair) && is_flaky(pair)),
            }
        };
        let changes = self.by_agent.iter().map(of_agent);
        changes
            .filter(|agent| agent.regressions.len() + agent.fixed.len() > 0)
            .collect()
    }
}

/// The assets of the pairs that meet a test, in the order of their ids.
pub(super) fn assets(pairs: &[Difference], test: impl Fn(&Difference) -> bool) -> Vec<AssetRef> {
    let met = pairs.iter().filter(|pair| test(pair));
    let mut assets = Vec::from_iter(met.map(|pair| pair.asset));
    assets.sort_by_key(|asset| asset.order());
    assets.into_iter().cloned().collect()
}
