//! Rows of several runs: a cycle's, and the latest of every series.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::review::Review;
use super::store::{RunFilter, Store, Window};
use crate::results::compare::{LoadSeries, env_order};
use crate::results::{Board, Digest, EnvDigest, Row, Run, RunKind, RunState};

pub async fn cycle(store: &Store, cycle_id: Uuid) -> sqlx::Result<Option<Board>> {
    let runs = store.cycle_runs(cycle_id).await?;
    let Some(first) = runs.first().map(|run| &run.opened) else {
        return Ok(None);
    };
    let has_one_env = runs.iter().all(|run| run.opened.env == first.env);
    let ends: Option<Vec<_>> = runs.iter().map(|run| run.ended_at).collect();
    let mut rows = rows(store, &runs).await?;
    rows.sort_by_key(|row| row.kind);
    Ok(Some(Board {
        cycle_id,
        env: first.env.clone().filter(|_| has_one_env),
        started_at: first.started_at,
        ended_at: ends.into_iter().flatten().max(),
        rows,
    }))
}

/// The latest runs of whole suites against each environment's ARS, and its latest load tests.
pub async fn digest(store: &Store, until: DateTime<Utc>, days: i64) -> sqlx::Result<Digest> {
    let since = until - TimeDelta::days(days);
    let filter = RunFilter {
        since: Some(since),
        until: Some(until + TimeDelta::microseconds(1)),
        ..RunFilter::default()
    };
    let mut runs = ended(store, &filter).await?;
    runs.retain(|run| {
        run.is_plain() || (run.kind() == RunKind::Performance && run.opened.query_type.is_none())
    });
    let mut envs = Vec::new();
    for rows in latest(store, &runs).await?.chunk_by(|a, b| a.env == b.env) {
        let env = rows[0].env.clone();
        let here = runs.iter().rev().filter(|run| run.opened.env == env);
        let cycles =
            indexmap::IndexSet::<Uuid>::from_iter(here.filter_map(|run| run.opened.cycle_id));
        envs.push(EnvDigest {
            env,
            cycle_ids: Vec::from_iter(cycles),
            rows: rows.to_vec(),
        });
    }
    Ok(Digest { since, until, envs })
}

/// Newest first. A run that fell silent counts, since nobody else will report it.
pub async fn ended(store: &Store, filter: &RunFilter) -> sqlx::Result<Vec<Run>> {
    let mut runs = store.runs(filter, Window::ALL).await?;
    runs.retain(|run| run.state(Utc::now()) != RunState::Running);
    Ok(runs)
}

/// The last row of each series among `runs`, which come newest first. By environment, then kind.
pub async fn latest(store: &Store, runs: &[Run]) -> sqlx::Result<Vec<Row>> {
    let (Some(newest), Some(oldest)) = (runs.first(), runs.last()) else {
        return Ok(Vec::new());
    };
    let ids = HashSet::<Uuid>::from_iter(runs.iter().map(|run| run.opened.run_id));
    let mut loads = (store.load_points(oldest.opened.started_at, newest.opened.started_at)).await?;
    loads.retain(|point| ids.contains(&point.run_id));
    let loads = LoadSeries::group(loads);
    let last_loads = HashSet::<Uuid>::from_iter(loads.iter().map(|series| series.last().run_id));

    let mut seen = HashSet::new();
    let mut chosen = runs.to_vec();
    chosen.retain(|run| {
        let is_newest = seen.insert(run.series());
        let has_own_row = run.arrived.loads.total() == 0 || run.arrived.assets.total() > 0;
        (is_newest && has_own_row) || last_loads.contains(&run.opened.run_id)
    });
    let mut rows = rows(store, &chosen).await?;
    rows.sort_by(|a, b| place(a).cmp(&place(b)));
    Ok(rows)
}

fn place(row: &Row) -> impl Ord {
    let env = env_order(row.env.as_deref());
    (env, row.kind, &row.suite, &row.label)
}

/// One run at a time, since a comparison that has to be made holds megabytes.
async fn rows(store: &Store, runs: &[Run]) -> sqlx::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for run in runs {
        rows.extend(Review::new(store, run.clone()).await?.rows());
    }
    Ok(rows)
}
