//! The two sides of a comparison: a run's marks, and the earlier ones that it is judged against.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::store::{Store, Tallies, asset_key};
use crate::results::compare::{self, AssetMarks, Change, Comparison, Difference, Findings, Mark};
use crate::results::{Run, Status};

/// How long an agent that is no longer judged is missed, unless ten runs take longer. It may have
/// been retired. If it comes back, it is still compared with its last marks. An asset that has been
/// gone for so long counts as new.
const MISSED_FOR: TimeDelta = TimeDelta::days(90);
/// Nor is it missed for many more runs than this, or each comparison in a busy series would read thousands.
const MISSED_RUNS: usize = 100;
const RUNS_AT_ONCE: usize = 50;
const ASSETS_AT_ONCE: usize = 2000;

#[derive(Default)]
pub struct Sides {
    /// The previous run's marks, or where it had an outage, the last ones from before that.
    before: Vec<AssetMarks>,
    now: Vec<AssetMarks>,
    /// The earlier marks of each asset that regressed, oldest first.
    past: HashMap<i64, Vec<AssetMarks>>,
}

/// An agent and an asset for which the previous run has no mark to compare with.
struct Gap {
    /// The asset's, in `before`.
    place: usize,
    key: i64,
    agent: String,
    /// Whether the agent or the asset has been missing, and so is looked for only up to the horizon.
    may_be_retired: bool,
    /// Whether what an outage left is passed over too. It is not while the same outage goes on.
    is_past_outage: bool,
}

impl Gap {
    fn may_close_in(&self, run: &Tallies) -> bool {
        match self.is_past_outage {
            true => run.answered(&self.agent) > 0,
            false => run.judged(&self.agent) > 0,
        }
    }

    fn is_closed_by(&self, mark: &Mark, run: &Tallies) -> bool {
        !(self.is_past_outage && is_from_outage(mark, run))
    }
}

fn is_from_outage(mark: &Mark, run: &Tallies) -> bool {
    matches!(mark.status, Status::Error | Status::NoResults) && run.is_out(&mark.agent)
}

impl Sides {
    /// `earlier` comes newest first, and the first is the one that the run is compared with.
    pub async fn read(store: &Store, run: &Run, earlier: &[Run]) -> sqlx::Result<Self> {
        let Some(previous) = earlier.first().filter(|_| run.arrived.assets.total() > 0) else {
            return Ok(Self::default());
        };
        let mut sides = Self {
            before: store.all_marks(previous).await?,
            now: store.all_marks(run).await?,
            past: HashMap::new(),
        };
        sides.look_past_outages(store, run, earlier).await?;

        let regressions = sides.comparison().differences(Change::Regression);
        let keys = Vec::from_iter(regressions.iter().map(|pair| asset_key(pair.asset.key())));
        for older in earlier.rchunks(runs_at_once(&keys)) {
            let runs = store.marks(older, Some(&keys)).await?;
            for marks in runs.into_iter().rev().flatten() {
                let key = asset_key(marks.asset.key());
                sides.past.entry(key).or_default().push(marks);
            }
        }
        Ok(sides)
    }

    /// Otherwise an outage would become the baseline, and hide what broke during it. Tallies say
    /// which runs are worth reading, so what is always skipped costs no read.
    async fn look_past_outages(
        &mut self,
        store: &Store,
        run: &Run,
        earlier: &[Run],
    ) -> sqlx::Result<()> {
        let start = |run: &Run| run.opened.started_at;
        let horizon = start(run).checked_sub_signed(MISSED_FOR);
        let horizon = earlier.iter().map(start).chain(horizon).min();
        let mut horizon = horizon.unwrap_or_default();
        let previous = store.tallies(&earlier[..1]).await?.remove(0);
        let own = store.tallies(std::slice::from_ref(run)).await?.remove(0);

        self.add_what_previous_lacks();
        let mut gaps = self.gaps(&previous, &own, |now| {
            Vec::from_iter(now.judged_agents().map(str::to_owned))
        });
        let mut missed = BTreeSet::new();
        let (mut runs, mut runs_read) = (earlier[1..].to_vec(), 0);
        while let Some(oldest) = runs.last().cloned() {
            runs_read += runs.len();
            let tallies = store.tallies(&runs).await?;
            let lately = runs.iter().zip(&tallies);
            let lately = lately.filter(|(run, _)| start(run) >= horizon);
            for agent in lately.flat_map(|(_, tallies)| tallies.judged_more_than(&previous)) {
                if missed.insert(agent.to_owned()) {
                    gaps.extend(self.gaps(&previous, &own, |now| {
                        Vec::from_iter(now.judged(agent).is_none().then(|| agent.to_owned()))
                    }));
                }
            }
            let mut useful = Vec::from_iter(runs.into_iter().zip(tallies));
            let kinds = gaps
                .iter()
                .map(|gap| ((&gap.agent, gap.is_past_outage), gap));
            let kinds = HashMap::<_, _>::from_iter(kinds);
            useful.retain(|(_, own)| kinds.values().any(|gap| gap.may_close_in(own)));
            self.fill(store, &mut gaps, &useful, horizon).await?;

            if runs_read >= MISSED_RUNS {
                horizon = horizon.max(start(&oldest));
            }
            gaps.retain(|gap| !gap.may_be_retired || horizon < start(&oldest));
            if gaps.is_empty() && start(&oldest) <= horizon {
                break;
            }
            runs = store.baselines_before(&oldest, RUNS_AT_ONCE).await?;
        }
        self.before.retain(|old| !old.marks.is_empty());
        Ok(())
    }

    /// Each without a mark, so that an earlier run may give it some.
    fn add_what_previous_lacks(&mut self) {
        let had = HashSet::<_>::from_iter(self.before.iter().map(|old| old.asset.key()));
        let lacking = self
            .now
            .iter()
            .filter(|new| !had.contains(&new.asset.key()));
        let lacking = Vec::from_iter(lacking.map(|new| AssetMarks {
            asset: new.asset.clone(),
            ..AssetMarks::default()
        }));
        self.before.extend(lacking);
    }

    /// Among the agents that are picked for each asset, given its marks now.
    fn gaps(
        &self,
        previous: &Tallies,
        own: &Tallies,
        pick: impl Fn(&AssetMarks) -> Vec<String>,
    ) -> Vec<Gap> {
        let now = HashMap::<_, _>::from_iter(self.now.iter().map(|new| (new.asset.key(), new)));
        let mut gaps = Vec::new();
        for (place, old) in self.before.iter().enumerate() {
            let Some(new) = now.get(&old.asset.key()) else {
                continue;
            };
            for agent in pick(new) {
                let (before, now) = (old.judged(&agent), new.judged(&agent));
                let has_changed = before.zip(now).is_some_and(|(a, b)| a.status != b.status);
                let is_past_outage =
                    now.is_some_and(|now| has_changed || !is_from_outage(now, own));
                let is_open =
                    before.is_none_or(|it| is_past_outage && is_from_outage(it, previous));
                gaps.extend(is_open.then(|| Gap {
                    place,
                    key: asset_key(old.asset.key()),
                    agent,
                    may_be_retired: now.is_none() || old.marks.is_empty(),
                    is_past_outage,
                }));
            }
        }
        gaps
    }

    /// Closes each gap with the newest mark for it in these runs, and leaves those that have none.
    async fn fill(
        &mut self,
        store: &Store,
        gaps: &mut Vec<Gap>,
        mut unread: &[(Run, Tallies)],
        horizon: DateTime<Utc>,
    ) -> sqlx::Result<()> {
        while !gaps.is_empty() && !unread.is_empty() {
            let keys = Vec::from_iter(gaps.iter().map(|gap| gap.key));
            let (next, rest) = unread.split_at(runs_at_once(&keys).min(unread.len()));
            let runs = Vec::from_iter(next.iter().map(|(run, _)| run.clone()));
            for ((run, tallies), marks) in next.iter().zip(store.marks(&runs, Some(&keys)).await?) {
                let keyed = marks.iter().map(|own| (asset_key(own.asset.key()), own));
                let marks = HashMap::<_, _>::from_iter(keyed);
                gaps.retain(|gap| {
                    let counts = !gap.may_be_retired || run.opened.started_at >= horizon;
                    let own = marks.get(&gap.key).filter(|_| counts);
                    let mark = own.and_then(|own| own.judged(&gap.agent));
                    let mark = mark.filter(|mark| gap.is_closed_by(mark, tallies));
                    mark.map(|mark| self.before[gap.place].put(mark)).is_none()
                });
            }
            unread = rest;
        }
        Ok(())
    }

    pub fn comparison(&self) -> Comparison<'_> {
        Comparison::new(&self.before, &self.now)
    }

    /// What led up to a regression, oldest first.
    pub fn past(&self, pair: &Difference) -> Vec<Status> {
        let runs = self.past.get(&asset_key(pair.asset.key())).into_iter();
        let marks = runs.flatten().filter_map(|marks| marks.of(pair.agent));
        marks.map(|mark| mark.status).collect()
    }

    pub fn is_flaky(&self, pair: &Difference) -> bool {
        compare::is_flaky(self.past(pair).into_iter().chain([pair.now.status]))
    }

    pub fn findings(&self, run_id: Uuid) -> Findings {
        let comparison = self.comparison();
        comparison.findings(run_id, |pair| self.is_flaky(pair))
    }
}

fn runs_at_once(keys: &[i64]) -> usize {
    (ASSETS_AT_ONCE / keys.len().max(1)).max(1)
}
