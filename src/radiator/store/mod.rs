//! The database. Queries keep to the SQL that SQLite and PostgreSQL share.

mod assets;
mod connect;
mod files;
mod findings;
mod loads;
mod packed;
mod runs;
mod sql;
mod tallies;
mod write;

use std::time::Duration;

use sqlx::AnyPool;

pub use assets::asset_key;
pub use runs::RunFilter;
pub use tallies::{ByExpected, Tallies};
pub use write::WholeRun;

#[derive(Clone, Debug)]
pub struct Store {
    /// One connection, so writers wait their turn here and never find a SQLite file locked.
    writer: AnyPool,
    readers: AnyPool,
}

/// A part of a long list.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub offset: u32,
    pub limit: u32,
}

impl Window {
    pub const ALL: Self = Self::first(u32::MAX);

    pub const fn first(limit: u32) -> Self {
        Self { offset: 0, limit }
    }
}

impl Store {
    /// Waits for work in progress. SQLite then folds its log into the main file.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    pub(super) async fn is_reachable(&self) -> bool {
        let probe = sqlx::query("SELECT number FROM runs LIMIT 1").execute(&self.readers);
        let answer = tokio::time::timeout(Duration::from_secs(5), probe).await;
        matches!(answer, Ok(Ok(_)))
    }
}
