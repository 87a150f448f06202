//! Finding runs.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};
use uuid::Uuid;

use super::sql::{self, Query};
use super::{Store, Window};
use crate::results::compare::env_order;
use crate::results::{Cycle, Origin, Run};

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// The name that was run, or the one it is filed under.
    pub suite: Option<String>,
    pub env: Option<String>,
    pub origin: Option<Origin>,
    pub origin_ref: Option<String>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    pub closed_only: bool,
}

impl RunFilter {
    const MATCHING: &str = "FROM runs WHERE ($1 IS NULL OR suite = $1 OR source_suite = $1) \
        AND ($2 IS NULL OR env = $2) AND ($3 IS NULL OR origin = $3) \
        AND ($4 IS NULL OR origin_ref = $4) AND started_at >= $5 AND started_at < $6 \
        AND is_closed >= $7";

    fn select(&self, columns: &str, tail: &str) -> Query<'static> {
        let sql = format!("SELECT {columns} {} {tail}", Self::MATCHING);
        sqlx::query(AssertSqlSafe(sql))
            .bind(sql::maybe(&self.suite))
            .bind(sql::maybe(&self.env))
            .bind(self.origin.map(<&str>::from))
            .bind(sql::maybe(&self.origin_ref))
            .bind(self.since.map_or(i64::MIN, |time| time.timestamp_micros()))
            .bind(self.until.map_or(i64::MAX, |time| time.timestamp_micros()))
            .bind(i64::from(self.closed_only))
    }
}

impl Store {
    pub async fn run(&self, id: Uuid) -> sqlx::Result<Option<Run>> {
        let query = sqlx::query("SELECT record FROM runs WHERE run_id = $1").bind(id.to_string());
        Ok(self.read_runs(query).await?.pop())
    }

    /// Newest first.
    pub async fn runs(&self, filter: &RunFilter, window: Window) -> sqlx::Result<Vec<Run>> {
        let tail = "ORDER BY started_at DESC, number DESC LIMIT $8 OFFSET $9";
        let query = filter
            .select("record", tail)
            .bind(i64::from(window.limit))
            .bind(i64::from(window.offset));
        self.read_runs(query).await
    }

    /// Those of the newest runs, as a JSON list. No run is parsed, since there are thousands.
    pub async fn measurements(
        &self,
        since: Option<DateTime<Utc>>,
        runs: u32,
    ) -> sqlx::Result<String> {
        let query = sqlx::query_scalar(
            "SELECT '[' || COALESCE(string_agg(measurement, ',' \
                 ORDER BY started_at DESC, number DESC), '') || ']' \
             FROM (SELECT measurement, started_at, number FROM runs WHERE started_at >= $1 \
                 ORDER BY started_at DESC, number DESC LIMIT $2) newest",
        )
        .bind(since.map_or(i64::MIN, |time| time.timestamp_micros()))
        .bind(i64::from(runs));
        query.fetch_one(&self.readers).await
    }

    pub async fn count_runs(&self, filter: &RunFilter) -> sqlx::Result<i64> {
        let query = filter.select("COUNT(*)", "");
        query.fetch_one(&self.readers).await?.try_get(0)
    }

    /// What a run can be compared with, newest first.
    pub async fn baselines_before(&self, run: &Run, limit: usize) -> sqlx::Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT record FROM runs WHERE series = $1 AND started_at < $2 AND is_baseline = 1 \
             ORDER BY started_at DESC, number DESC LIMIT $3",
        )
        .bind(sql::key(&run.series()))
        .bind(run.opened.started_at.timestamp_micros())
        .bind(limit as i64);
        self.read_runs(query).await
    }

    /// The run that arrived next after the one with this number.
    pub async fn run_after(&self, number: i64) -> sqlx::Result<Option<Run>> {
        let query = "SELECT record FROM runs WHERE number > $1 ORDER BY number LIMIT 1";
        Ok(self.read_runs(sqlx::query(query).bind(number)).await?.pop())
    }

    /// The run that was last written to comes first, however long ago that was.
    pub async fn written_since(&self, time: DateTime<Utc>) -> sqlx::Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT record FROM runs WHERE (is_closed = 0 AND updated_at >= $1) \
             OR updated_at = (SELECT MAX(updated_at) FROM runs) ORDER BY updated_at DESC",
        );
        self.read_runs(query.bind(time.timestamp_micros())).await
    }

    /// Oldest first.
    pub async fn cycle_runs(&self, cycle: Uuid) -> sqlx::Result<Vec<Run>> {
        let query = "SELECT record FROM runs WHERE cycle_id = $1 ORDER BY started_at, number";
        let query = sqlx::query(query).bind(cycle.to_string());
        self.read_runs(query).await
    }

    /// Newest first.
    pub async fn cycles(&self, limit: u32) -> sqlx::Result<Vec<Cycle>> {
        let query = sqlx::query(
            "SELECT cycle_id, MIN(started_at), \
             CASE WHEN MIN(env) = MAX(env) AND COUNT(env) = COUNT(*) THEN MIN(env) END \
             FROM runs WHERE cycle_id IS NOT NULL GROUP BY cycle_id ORDER BY 2 DESC LIMIT $1",
        );
        let rows = query
            .bind(i64::from(limit))
            .fetch_all(&self.readers)
            .await?;
        let read = |row: &AnyRow| {
            Ok(Cycle {
                cycle_id: Uuid::parse_str(row.try_get(0)?).map_err(sqlx::Error::decode)?,
                started_at: DateTime::from_timestamp_micros(row.try_get(1)?).unwrap_or_default(),
                env: row.try_get(2)?,
            })
        };
        rows.iter().map(read).collect()
    }

    /// Every suite, by the name that was run, and every environment.
    pub async fn suites_and_envs(&self) -> sqlx::Result<(Vec<String>, Vec<String>)> {
        let query = sqlx::query_as("SELECT DISTINCT suite, source_suite, env FROM runs");
        let rows: Vec<(String, Option<String>, Option<String>)> =
            query.fetch_all(&self.readers).await?;
        let (mut suites, mut envs) = (BTreeSet::new(), BTreeSet::new());
        for (filed, source, env) in rows {
            suites.insert(source.unwrap_or(filed));
            envs.extend(env);
        }
        let mut envs = Vec::from_iter(envs);
        envs.sort_by_key(|env| env_order(Some(env)).0);
        Ok((Vec::from_iter(suites), envs))
    }

    async fn read_runs(&self, query: Query<'static>) -> sqlx::Result<Vec<Run>> {
        let rows = query.fetch_all(&self.readers).await?;
        rows.iter().map(sql::record).collect()
    }
}
