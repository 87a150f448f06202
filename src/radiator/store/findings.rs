//! What comparisons found, kept for as long as nothing that they read has changed.

use sqlx::Row;

use super::Store;
use super::sql::{self, Upsert};
use crate::results::Run;
use crate::results::compare::Findings;

const FINDINGS: Upsert = Upsert {
    table: "findings",
    columns: "run, basis, record",
    key: "run",
};

/// Stands for all that a run's comparison can read: the run, each earlier baseline of its series,
/// and this release's rules. Every write changes its run's `updated_at` in the same transaction, so
/// no writer has to know which findings it outdates.
#[derive(Clone, Copy, PartialEq)]
pub struct Basis(i64);

impl Store {
    pub async fn basis(&self, run: &Run) -> sqlx::Result<Basis> {
        let query = sqlx::query(
            "SELECT COALESCE(string_agg(number || ':' || updated_at, ',' ORDER BY number), '') \
             FROM runs WHERE series = $1 AND started_at < $2 AND is_baseline = 1",
        )
        .bind(sql::key(&run.series()))
        .bind(run.opened.started_at.timestamp_micros());
        let earlier: String = query.fetch_one(&self.readers).await?.try_get(0)?;
        let release = env!("CARGO_PKG_VERSION");
        Ok(Basis(sql::key(&(release, run.updated_at, earlier))))
    }

    /// None unless they were found on this basis.
    pub async fn findings(&self, run: &Run, basis: Basis) -> sqlx::Result<Option<Findings>> {
        let query = sqlx::query("SELECT record FROM findings WHERE run = $1 AND basis = $2");
        let query = query.bind(run.number).bind(basis.0);
        let row = query.fetch_optional(&self.readers).await?;
        row.as_ref().map(sql::record).transpose()
    }

    /// `basis` must have been taken before anything else was read.
    pub async fn keep(&self, run: &Run, basis: Basis, findings: &Findings) -> sqlx::Result<()> {
        if self.basis(run).await? != basis {
            return Ok(());
        }
        let (mut db, records) = (self.writer.acquire().await?, [sql::json(findings)]);
        let kept = FINDINGS.run(&mut db, &records, |query, record| {
            query.bind(run.number).bind(basis.0).bind(record)
        });
        kept.await
    }
}
