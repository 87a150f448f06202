//! Changing a run. Each change is one transaction, whose work depends on its size and not the run's.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;
use uuid::Uuid;

use super::sql::{self, Query, Upsert};
use super::{Store, assets, files, loads};
use crate::results::{ResultBatch, Run, RunCreate, RunFinish};

const RUNS: Upsert = Upsert {
    table: "runs",
    columns: "run_id, number, suite, source_suite, env, target, origin, origin_ref, cycle_id, \
        series, started_at, updated_at, is_closed, is_baseline, measurement, record",
    key: "run_id",
};

/// A run with all that belongs to it.
#[derive(Serialize, Deserialize)]
pub struct WholeRun {
    pub run: Run,
    pub found: ResultBatch,
}

impl Store {
    /// Adds the run, or overwrites what an earlier call said. False if another has its `origin_ref`.
    pub async fn open_run(&self, opened: RunCreate) -> sqlx::Result<bool> {
        let mut tx = self.writer.begin().await?;
        lock_numbering(&mut tx).await?;
        let mut run = lock(&mut tx, opened.run_id).await?.unwrap_or_default();
        let rival = "SELECT 1 FROM runs WHERE origin = $1 AND origin_ref = $2 AND run_id <> $3";
        let rival = sqlx::query(rival)
            .bind(<&str>::from(opened.origin))
            .bind(sql::maybe(&opened.origin_ref))
            .bind(opened.run_id.to_string());
        if rival.fetch_optional(&mut *tx).await?.is_some() {
            return Ok(false);
        }
        if run.number == 0 {
            run.number = free_number(&mut tx, 1).await?;
        }
        run.open(opened);
        run.updated_at = Utc::now();
        save(&mut tx, run).await?;
        tx.commit().await.map(|()| true)
    }

    /// False if the run was never opened.
    pub async fn add_results(&self, id: Uuid, batch: ResultBatch) -> sqlx::Result<bool> {
        let mut tx = self.writer.begin().await?;
        let Some(run) = lock(&mut tx, id).await? else {
            return Ok(false);
        };
        add(&mut tx, run, batch).await?;
        tx.commit().await.map(|()| true)
    }

    /// False if the run was never opened.
    pub async fn finish_run(&self, id: Uuid, finish: RunFinish) -> sqlx::Result<bool> {
        let mut tx = self.writer.begin().await?;
        let Some(mut run) = lock(&mut tx, id).await? else {
            return Ok(false);
        };
        run.close(finish);
        save(&mut tx, run).await?;
        tx.commit().await.map(|()| true)
    }

    /// Adds a run in one go, under its own number if that is free. False if it is there already.
    pub async fn add_whole(&self, WholeRun { mut run, found }: WholeRun) -> sqlx::Result<bool> {
        let mut tx = self.writer.begin().await?;
        lock_numbering(&mut tx).await?;
        if lock(&mut tx, run.opened.run_id).await?.is_some() {
            return Ok(false);
        }
        run.number = free_number(&mut tx, run.number.max(1)).await?;
        run.arrived = Default::default();
        save(&mut tx, run.clone()).await?;
        add(&mut tx, run, found).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn whole(&self, run: Run) -> sqlx::Result<WholeRun> {
        let found = ResultBatch {
            performance: self.load_tests(run.number).await?,
            files: self.files(run.number).await?,
            results: self.assets(run.number, None).await?,
        };
        Ok(WholeRun { run, found })
    }
}

/// The run, touched, and held against other writers until the transaction ends.
async fn lock(db: &mut AnyConnection, id: Uuid) -> sqlx::Result<Option<Run>> {
    let now = Utc::now();
    let touch = sqlx::query("UPDATE runs SET updated_at = $1 WHERE run_id = $2 RETURNING record")
        .bind(now.timestamp_micros())
        .bind(id.to_string());
    let Some(row) = touch.fetch_all(db).await?.pop() else {
        return Ok(None);
    };
    Ok(Some(Run {
        updated_at: now,
        ..sql::record(&row)?
    }))
}

/// Holds off others who would add a run, until the transaction ends.
async fn lock_numbering(db: &mut AnyConnection) -> sqlx::Result<()> {
    let touch = sqlx::query("UPDATE numbering SET last_given = last_given");
    touch.execute(db).await.map(drop)
}

/// `wanted` if no run has had that or a later number, or else the next.
async fn free_number(db: &mut AnyConnection, wanted: i64) -> sqlx::Result<i64> {
    let take = "UPDATE numbering SET last_given = \
        CASE WHEN last_given < $1 THEN $1 ELSE last_given + 1 END RETURNING last_given";
    let given = sqlx::query_scalar(take).bind(wanted).fetch_all(db).await?;
    given.into_iter().next().ok_or(sqlx::Error::RowNotFound)
}

async fn add(db: &mut AnyConnection, mut run: Run, batch: ResultBatch) -> sqlx::Result<()> {
    if !batch.results.is_empty() {
        let tallies = assets::replace(db, run.number, batch.results).await?;
        run.arrived.assets = tallies.assets.all();
        run.arrived.pathfinder = tallies.pathfinder;
    }
    if !batch.performance.is_empty() {
        run.arrived.loads = loads::replace(db, run.number, batch.performance).await?;
    }
    files::replace(db, run.number, &batch.files).await?;
    save(db, run).await
}

async fn save(db: &mut AnyConnection, run: Run) -> sqlx::Result<()> {
    RUNS.run(db, &[run], bind).await
}

fn bind(query: Query<'static>, run: &Run) -> Query<'static> {
    let opened = &run.opened;
    query
        .bind(opened.run_id.to_string())
        .bind(run.number)
        .bind(sql::text(&opened.suite))
        .bind(sql::maybe(&run.source_suite))
        .bind(sql::maybe(&opened.env))
        .bind(run.target().map(sql::text))
        .bind(<&str>::from(opened.origin))
        .bind(sql::maybe(&opened.origin_ref))
        .bind(opened.cycle_id.map(|id| id.to_string()))
        .bind(sql::key(&run.series()))
        .bind(opened.started_at.timestamp_micros())
        .bind(run.updated_at.timestamp_micros())
        .bind(i64::from(run.ended_at.is_some()))
        .bind(i64::from(run.is_baseline()))
        .bind(run.measurement().as_ref().map(sql::json))
        .bind(sql::json(run))
}
