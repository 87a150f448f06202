//! A run's assets, counted as they arrive so that no page has to.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::Store;
use super::sql::{self, Upsert};
use crate::api::Counts;
use crate::results::compare::{NO_AGENT, agent_order};
use crate::results::{AssetKind, AssetResult, Run};

const TALLIES: Upsert = Upsert {
    table: "tallies",
    columns: "run, record",
    key: "run",
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tallies {
    pub assets: ByExpected,
    /// How many of the assets are of that kind.
    pub pathfinder: i64,
    agents: BTreeMap<String, ByExpected>,
}

/// An asset without an expected output counts under the empty name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ByExpected(pub BTreeMap<String, Counts>);

impl ByExpected {
    pub fn all(&self) -> Counts {
        self.0.values().copied().sum()
    }

    fn slot(&mut self, expected: &str) -> &mut Counts {
        self.0.entry(expected.to_owned()).or_default()
    }
}

impl Tallies {
    /// Counts an asset, or with -1 takes it back.
    pub(super) fn count(&mut self, asset: &AssetResult, sign: i64) {
        let expected = asset.expected_output.as_deref().unwrap_or_default();
        self.assets.slot(expected).add(asset.status, sign);
        self.pathfinder += sign * i64::from(asset.kind == AssetKind::Pathfinder);
        for result in &asset.agents {
            let agent = self.agents.entry(result.agent.clone()).or_default();
            agent.slot(expected).add(result.status, sign);
        }
    }

    /// In their usual order. An agent is SKIPPED in every asset that gives it no other status, such
    /// as those that were judged before it first appeared. So its counts add up to the assets.
    pub fn agents(&self) -> IndexMap<String, ByExpected> {
        let mut agents = IndexMap::from_iter(self.agents.clone());
        agents.retain(|_, own| own.all().total() > 0);
        for own in agents.values_mut() {
            for (expected, assets) in &self.assets.0 {
                let counts = own.slot(expected);
                counts.skipped = assets.total() - counts.judged();
            }
            own.0.retain(|_, counts| counts.total() > 0);
        }
        agents.sort_by(|a, _, b, _| agent_order(a).cmp(&agent_order(b)));
        agents
    }

    /// The stand-in for no agent gets the assets' own counts, which include its.
    fn of(&self, agent: &str) -> Counts {
        let stand_in = (agent == NO_AGENT).then_some(&self.assets);
        let own = stand_in.or(self.agents.get(agent));
        own.map(ByExpected::all).unwrap_or_default()
    }

    pub fn judged(&self, agent: &str) -> i64 {
        self.of(agent).judged()
    }

    /// How many of its results passed or failed.
    pub fn answered(&self, agent: &str) -> i64 {
        let own = self.of(agent);
        own.passed + own.failed
    }

    /// Empty answers count for less than errors: a sound ARA has none for many kinds of query.
    pub fn is_out(&self, agent: &str) -> bool {
        let judged = self.judged(agent);
        judged > 0 && (self.of(agent).error * 2 > judged || self.answered(agent) * 10 <= judged)
    }

    fn only_erred(&self, agent: &str) -> bool {
        let own = self.of(agent);
        own.error > 0 && own.error == own.judged()
    }

    /// The agents that were judged on more assets here than there.
    pub fn judged_more_than<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let agents = self.agents.keys().map(String::as_str);
        agents.filter(|agent| self.judged(agent) > other.judged(agent))
    }

    /// The agents that gave nothing but errors.
    pub fn out_of_order(&self) -> Vec<String> {
        let agents = self.agents().into_keys();
        agents.filter(|agent| self.only_erred(agent)).collect()
    }

    pub(super) async fn read(db: &mut AnyConnection, run: i64) -> sqlx::Result<Self> {
        let query = sqlx::query("SELECT record FROM tallies WHERE run = $1").bind(run);
        let row = query.fetch_optional(db).await?;
        row.as_ref()
            .map_or_else(|| Ok(Self::default()), sql::record)
    }

    pub(super) async fn save(&self, db: &mut AnyConnection, run: i64) -> sqlx::Result<()> {
        let records = [sql::json(self)];
        let saved = TALLIES.run(db, &records, |query, record| query.bind(run).bind(record));
        saved.await
    }
}

impl Store {
    /// One for each of the runs, in their order.
    pub async fn tallies(&self, runs: &[Run]) -> sqlx::Result<Vec<Tallies>> {
        let keys = sql::key_list(runs.iter().map(|run| &run.number));
        let query = sql::once(format!("SELECT * FROM tallies WHERE run IN ({keys})"));
        let rows = query.fetch_all(&self.readers).await?;
        let read = |row: &AnyRow| Ok((row.try_get("run")?, sql::record(row)?));
        let found: sqlx::Result<HashMap<i64, Tallies>> = rows.iter().map(read).collect();
        let mut found = found?;
        let take = |run: &Run| found.remove(&run.number).unwrap_or_default();
        Ok(runs.iter().map(take).collect())
    }
}
