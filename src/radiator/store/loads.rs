//! The results of load tests.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};
use uuid::Uuid;

use super::Store;
use super::sql::{self, Query, Upsert};
use crate::api::Counts;
use crate::results::compare::LoadPoint;
use crate::results::{PerformanceResult, Status};

const LOAD_TESTS: Upsert = Upsert {
    table: "load_tests",
    columns: "run, test, host, ramp, record, summary",
    key: "run, test",
};
const POINTS: &str = "SELECT run_id, number, started_at, env, target, is_baseline, l.record \
    FROM load_tests l JOIN runs ON number = run";

impl Store {
    /// In the order of their ids.
    pub async fn load_tests(&self, run: i64) -> sqlx::Result<Vec<PerformanceResult>> {
        let query = sqlx::query("SELECT record, summary FROM load_tests WHERE run = $1");
        let mut tests = Vec::new();
        for row in query.bind(run).fetch_all(&self.readers).await? {
            tests.push(PerformanceResult {
                summary: sql::read(&row, "summary")?,
                ..sql::record(&row)?
            });
        }
        tests.sort_by(|a, b| ids(a).cmp(&ids(b)));
        Ok(tests)
    }

    /// The last tests before this one that may be of its series, oldest first.
    pub async fn load_points_before(
        &self,
        last: &LoadPoint,
        limit: usize,
    ) -> sqlx::Result<Vec<LoadPoint>> {
        let query = sqlx::query(AssertSqlSafe(format!(
            "{POINTS} WHERE (run, test) IN ( \
                 SELECT run, test FROM load_tests JOIN runs ON number = run \
                 WHERE host = $1 AND ($2 IS NULL OR ramp IS NULL OR ramp = $2) \
                 AND env IS NOT DISTINCT FROM $3 AND started_at < $4 \
                 ORDER BY started_at DESC LIMIT $5) \
             ORDER BY started_at, number, test"
        )))
        .bind(host_key(&last.test))
        .bind(ramp_key(&last.test))
        .bind(sql::maybe(&last.env))
        .bind(last.started_at.timestamp_micros())
        .bind(limit as i64);
        self.read_points(query).await
    }

    /// Every test of the runs that started in this time, oldest first.
    pub async fn load_points(
        &self,
        since: DateTime<Utc>,
        until: DateTime<Utc>,
    ) -> sqlx::Result<Vec<LoadPoint>> {
        let query = sqlx::query(AssertSqlSafe(format!(
            "{POINTS} WHERE started_at BETWEEN $1 AND $2 ORDER BY started_at, number, test"
        )))
        .bind(since.timestamp_micros())
        .bind(until.timestamp_micros());
        self.read_points(query).await
    }

    async fn read_points(&self, query: Query<'static>) -> sqlx::Result<Vec<LoadPoint>> {
        let read = |row: &AnyRow| {
            let started = DateTime::from_timestamp_micros(row.try_get("started_at")?);
            Ok(LoadPoint {
                run_id: Uuid::parse_str(row.try_get("run_id")?).map_err(sqlx::Error::decode)?,
                number: row.try_get("number")?,
                started_at: started.unwrap_or_default(),
                env: row.try_get("env")?,
                target: row.try_get("target")?,
                is_whole: row.try_get::<i64, _>("is_baseline")? == 1,
                test: sql::record(row)?,
            })
        };
        let rows = query.fetch_all(&self.readers).await?;
        rows.iter().map(read).collect()
    }
}

/// Stores tests in place of any with their ids and host, and returns the run's new counts.
pub async fn replace(
    db: &mut AnyConnection,
    run: i64,
    tests: Vec<PerformanceResult>,
) -> sqlx::Result<Counts> {
    let mut latest = BTreeMap::new();
    for mut test in tests {
        let summary = sql::json(&std::mem::take(&mut test.summary));
        latest.insert(sql::key(&ids(&test)), (test, summary));
    }
    let latest = Vec::from_iter(latest);
    let stored = LOAD_TESTS.run(db, &latest, |query, (key, (test, summary))| {
        let query = query.bind(run).bind(*key).bind(host_key(test));
        query
            .bind(ramp_key(test))
            .bind(sql::json(test))
            .bind(summary)
    });
    stored.await?;

    let all = sqlx::query("SELECT record FROM load_tests WHERE run = $1").bind(run);
    let rows = all.fetch_all(db).await?;
    rows.iter()
        .map(|row| sql::record(row).map(verdict))
        .collect()
}

/// A load test without checkpoints arrives as PASSED, though nothing was judged.
fn verdict(test: PerformanceResult) -> Status {
    match (test.status, test.checkpoints_passed) {
        (Status::Passed, None) => Status::Skipped,
        (status, _) => status,
    }
}

fn ids(test: &PerformanceResult) -> [&String; 3] {
    [&test.test_case_id, &test.asset_id, &test.host]
}

fn host_key(test: &PerformanceResult) -> i64 {
    sql::key(&test.place())
}

fn ramp_key(test: &PerformanceResult) -> Option<i64> {
    test.ramp().as_ref().map(sql::key)
}
