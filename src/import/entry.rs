//! A run as a dashboard lists it, and how to tell whether another dashboard has it.

use std::collections::{HashMap, HashSet};
use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};

use crate::results::{
    AgentResult, AssetResult, Origin, Outcome, Reason, ResultBatch, RunCreate, RunFinish, SavedRun,
};
use crate::text;

/// Until then, a run without an end is left for a later import.
const LONGEST_RUN: TimeDelta = TimeDelta::hours(24);
/// How far apart two dashboards may put the start of one run.
pub const TOGETHER: TimeDelta = TimeDelta::minutes(2);

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// With the suite's name as it was run.
    pub run: RunCreate,
    pub finish: Option<RunFinish>,
    /// Whether it was closed with fewer results than it announced.
    pub is_incomplete: bool,
}

impl Entry {
    /// A run that never ended is closed as lost at its start, so it is not read twice.
    pub fn with(&self, found: ResultBatch) -> SavedRun {
        let lost = || Outcome::new(Reason::Lost, "It never ended.", self.run.started_at);
        let finish = self.finish.clone().unwrap_or_else(|| lost().to_finish());
        SavedRun::new(self.run.clone(), found, finish)
    }

    pub fn has_results(&self) -> bool {
        self.run.expected_assets.is_some_and(|count| count > 0)
    }

    pub fn may_be_running(&self, now: DateTime<Utc>) -> bool {
        self.finish.is_none() && now - self.run.started_at < LONGEST_RUN
    }

    /// A launch's run id depends on the address that Zebrunner was read at, and its number does not.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let launch = self.launch();
        self.run.run_id == other.run.run_id || (launch.is_some() && launch == other.launch())
    }

    /// Of two runs that started together.
    pub fn may_be_twin_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.run, &other.run);
        let envs = own.env.as_ref().zip(other.env.as_ref());
        own.origin != other.origin
            && own.suite == other.suite
            && envs.is_none_or(|(own, other)| own == other)
    }

    /// Whether the target, which holds this copy or twin, has nothing to gain from `source`.
    pub fn covers(&self, source: &Self) -> bool {
        // With another end, this one was last written from the run's launch, which says less.
        let is_exact = source.run.origin == Origin::Harness;
        let has_end = match (self.end(), source.end()) {
            (_, None) => self.finish.is_some(),
            (Some(own), Some(other)) => !is_exact || own == other,
            (None, Some(_)) => false,
        };
        has_end && !self.is_incomplete
    }

    /// `saved`, to be filed as this twin of it, which has `held`. A launch only fills gaps.
    pub fn absorb(&self, held: &[AssetResult], mut saved: SavedRun) -> SavedRun {
        let own = self.run.clone();
        if saved.run.origin == Origin::ZebrunnerImport {
            leave_out(&mut saved, held);
            saved.run = own;
        } else {
            saved.run = RunCreate {
                run_id: own.run_id,
                origin: own.origin,
                origin_ref: own.origin_ref,
                ..saved.run
            };
        }
        saved
    }

    /// Oldest first, but a launch after its twin, so that links to the twin keep working.
    pub fn turn(&self) -> DateTime<Utc> {
        self.run.started_at + self.launch().map_or(TimeDelta::zero(), |_| TOGETHER)
    }

    pub fn launch(&self) -> Option<&str> {
        let is_imported = self.run.origin == Origin::ZebrunnerImport;
        self.run.origin_ref.as_deref().filter(|_| is_imported)
    }

    fn end(&self) -> Option<DateTime<Utc>> {
        let finish = self.finish.as_ref()?;
        let never_ended = finish.stopped.is_some() && finish.ended_at == self.run.started_at;
        (!never_ended).then_some(finish.ended_at)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suite = text::line(&self.run.suite, 100);
        write!(f, "{suite} of {} ", text::time(self.run.started_at))?;
        match self.launch() {
            Some(launch) => write!(f, "(launch {})", text::line(launch, 30)),
            None => write!(f, "({})", self.run.run_id),
        }
    }
}

pub fn leave_out(saved: &mut SavedRun, held: &[AssetResult]) {
    let held = HashSet::<_>::from_iter(held.iter().map(AssetResult::key));
    saved.results.retain(|asset| !held.contains(&asset.key()));
}

/// Whether two lists, either perhaps partial, come from one run. The ARS's keys decide. Without them
/// the agents' statuses do, unless the runs are said to be in different environments.
pub fn have_same_answers(one: &[AssetResult], other: &[AssetResult], are_apart: bool) -> bool {
    let by_key = HashMap::<_, _>::from_iter(other.iter().map(|asset| (asset.key(), asset)));
    let paired = |asset| Some((asset, *by_key.get(&AssetResult::key(asset))?));
    let (mut pks, mut statuses) = (Vec::new(), Vec::new());
    for (own, other) in one.iter().filter_map(paired) {
        let both = own.parent_pk.as_ref().zip(other.parent_pk.as_ref());
        pks.extend(both.map(|(own, other)| own == other));
        for result in &own.agents {
            let is_namesake = |other: &&AgentResult| other.agent == result.agent;
            let namesake = other.agents.iter().find(is_namesake);
            statuses.extend(namesake.map(|other| other.status == result.status));
        }
    }
    match pks.is_empty() {
        true => !are_apart && !statuses.is_empty() && !statuses.contains(&false),
        false => pks.contains(&true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Status::{self, Failed, Passed};

    fn answers(pk: Option<&str>, agent: &str, status: Status) -> [AssetResult; 1] {
        let agent = AgentResult {
            agent: agent.into(),
            status,
            ..AgentResult::default()
        };
        [AssetResult {
            parent_pk: pk.map(str::to_owned),
            agents: vec![agent],
            ..AssetResult::default()
        }]
    }

    #[test]
    fn keys_tell_runs_apart_and_without_them_statuses_do() {
        let held = answers(Some("a"), "ars", Passed);
        for (other, expected) in [
            (answers(Some("a"), "ars", Failed), true),
            (answers(Some("b"), "ars", Passed), false),
            (answers(None, "ars", Passed), true),
            (answers(None, "ars", Failed), false),
            (answers(None, "bte", Passed), false),
        ] {
            assert_eq!(
                have_same_answers(&other, &held, false),
                expected,
                "{other:?}"
            );
            let by_key = expected && other[0].parent_pk.is_some();
            assert_eq!(have_same_answers(&other, &held, true), by_key, "{other:?}");
        }
        assert!(!have_same_answers(&[], &held, false));
    }

    #[test]
    fn a_copy_is_read_again_only_if_the_source_has_more() {
        let open = Entry::default();
        let closed = |finish| Entry {
            finish,
            ..Entry::default()
        };
        let ended = |minutes| {
            closed(Some(RunFinish {
                ended_at: open.run.started_at + TimeDelta::minutes(minutes),
                ..RunFinish::default()
            }))
        };
        let lost = closed(open.with(ResultBatch::default()).finish);
        assert!(lost.covers(&open) && ended(1).covers(&open) && ended(1).covers(&ended(1)));
        assert!(!open.covers(&open) && !open.covers(&ended(1)));
        assert!(!lost.covers(&ended(1)) && !ended(2).covers(&ended(1)));

        let (mut launch, mut incomplete) = (ended(2), ended(1));
        (launch.run.origin, incomplete.is_incomplete) = (Origin::ZebrunnerImport, true);
        assert!(ended(1).covers(&launch) && !launch.covers(&ended(1)));
        assert!(!incomplete.covers(&ended(1)));
    }
}
