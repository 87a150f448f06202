//! Oddities that a pass rate hides.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::differences::assets;
use super::{Comparison, Difference};
use crate::results::{AssetRef, Flag, FlagKind, Run, RunState, Status};
use crate::text::plural;

/// Fewer assets than this going wrong in one way make no pattern.
const PATTERN: usize = 3;
const SLOWER_BY_SECONDS: f64 = 5.0;
const RANK_DROP: i64 = 30;

impl Flag {
    pub(super) fn new(kind: FlagKind, who: &str, what: &str, run_id: Uuid) -> Self {
        Self {
            kind,
            who: who.to_owned(),
            text: format!("{who}: {what}"),
            run_id,
            assets: Vec::new(),
        }
    }
}

/// What to know before reading a run's figures: that it is not whole, or was set up differently.
pub fn run_flags(run: &Run, previous: Option<&Run>, now: DateTime<Utc>) -> Vec<Flag> {
    let changed = previous.map(|previous| setup_changes(previous, run));
    let found = ending(run, now).map(|(kind, what)| (kind, "Harness", what));
    found
        .into_iter()
        .chain(changed.into_iter().flatten())
        .map(|(kind, who, what)| Flag::new(kind, who, &what, run.opened.run_id))
        .collect()
}

fn ending(run: &Run, now: DateTime<Utc>) -> Option<(FlagKind, String)> {
    let progress = run.progress();
    let why = || {
        let parts = run.stop_reason.iter().chain(&run.stop_message);
        Vec::from_iter(parts.map(String::as_str)).join(": ")
    };
    Some(match run.state(now) {
        RunState::Running | RunState::Finished => return None,
        RunState::OutOfTime => (
            FlagKind::OutOfTime,
            format!("ran out of time after {progress}"),
        ),
        RunState::Stalled => (FlagKind::CutShort, format!("fell silent after {progress}")),
        RunState::Incomplete => (FlagKind::CutShort, format!("ended with only {progress}")),
        RunState::CutShort => (
            FlagKind::CutShort,
            format!("was cut short after {progress} ({})", why()),
        ),
        RunState::DidNotHappen => (
            FlagKind::DidNotHappen,
            format!("the run did not happen ({})", why()),
        ),
    })
}

fn setup_changes(previous: &Run, run: &Run) -> Vec<(FlagKind, &'static str, String)> {
    let (old, new) = (&previous.opened, &run.opened);
    let mut changes = Vec::new();
    if let (Some(old), Some(new)) = (&old.trapi_version, &new.trapi_version)
        && !old.split('.').take(2).eq(new.split('.').take(2))
    {
        let what = format!("went from {old} to {new}, so changes may be the upgrade's");
        changes.push((FlagKind::TrapiChange, "TRAPI", what));
    }
    if let (Some(old), Some(new)) = (&old.suite_digest, &new.suite_digest)
        && old != new
    {
        let what = "was edited since the previous run".to_owned();
        changes.push((FlagKind::SuiteChange, "Suite", what));
    }
    if let (Some(old), Some(new)) = (old.concurrency, new.concurrency)
        && old != new
    {
        let what = format!("went from {old} to {new} queries at a time");
        changes.push((FlagKind::ConcurrencyChange, "Harness", what));
    }
    changes
}

/// What a rule found, in words and as assets.
type Finding = Option<(String, Vec<AssetRef>)>;

impl Comparison<'_> {
    /// By agent, then by kind.
    pub(super) fn flags(&self, run_id: Uuid) -> Vec<Flag> {
        let mut flags = Vec::new();
        for (agent, pairs) in &self.by_agent {
            for (kind, finding) in [
                (FlagKind::Errors, errors(pairs)),
                (FlagKind::NoResults, no_results(pairs)),
                (FlagKind::RankDrop, rank_drop(pairs)),
                (FlagKind::Skipped, skipped(pairs)),
                (FlagKind::Slower, slower(pairs)),
            ] {
                flags.extend(finding.map(|(what, assets)| Flag {
                    assets,
                    ..Flag::new(kind, agent, &what, run_id)
                }));
            }
        }
        flags
    }
}

fn errors(pairs: &[Difference]) -> Finding {
    let found = assets(pairs, |pair| {
        pair.now.is_erroring() && !pair.before.is_erroring()
    });
    let what = format!("errored on {} assets that it did not before", found.len());
    (found.len() >= PATTERN).then_some((what, found))
}

fn no_results(pairs: &[Difference]) -> Finding {
    let found = assets(pairs, |pair| {
        pair.before.has_results() && pair.now.is_empty()
    });
    let count = found.len();
    let what = format!("came back empty for {count} assets it answered before");
    (count >= PATTERN).then_some((what, found))
}

/// Skipped assets lower no pass rate, so an outage that causes them would go unseen.
fn skipped(pairs: &[Difference]) -> Finding {
    let found = assets(pairs, |pair| {
        pair.before.status != Status::Skipped && pair.now.status == Status::Skipped
    });
    let none_left = pairs.iter().all(|pair| pair.now.status == Status::Skipped);
    let least = if none_left { 1 } else { PATTERN };
    let count = plural(found.len(), "asset");
    let what = format!("was skipped on {count} it was judged on before");
    (found.len() >= least).then_some((what, found))
}

fn rank_drop(pairs: &[Difference]) -> Finding {
    let mut slid = Vec::from_iter(pairs.iter().filter(|pair| {
        [pair.before.status, pair.now.status] == [Status::Passed; 2]
            && pair.places_lost() >= RANK_DROP
    }));
    slid.sort_by_key(|pair| (Reverse(pair.places_lost()), pair.asset.order()));
    let worst = slid.first()?;
    let what = format!(
        "{} slid{} from rank {} to {}",
        plural(slid.len(), "passing asset"),
        if slid.len() > 1 { ", the worst" } else { "" },
        worst.before.rank?,
        worst.now.rank?
    );
    Some((what, slid.iter().map(|pair| pair.asset.clone()).collect()))
}

fn slower(pairs: &[Difference]) -> Finding {
    let timed = |pair: &Difference| pair.before.response_time_s.zip(pair.now.response_time_s);
    let (before, now): (Vec<_>, Vec<_>) = pairs.iter().filter_map(timed).unzip();
    let (before, now) = (median(before)?, median(now)?);
    let what = format!("the median answer took {now:.1} s, up from {before:.1} s");
    (now >= 2.0 * before && now - before >= SLOWER_BY_SECONDS).then_some((what, Vec::new()))
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let lower = values.len().checked_sub(1)? / 2;
    Some(values[lower].midpoint(values[values.len() / 2]))
}
