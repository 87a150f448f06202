//! What the `Any` driver lacks: records, keys, and statements of many rows.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, AnyConnection, AssertSqlSafe, Row};

pub type Query<'q> = sqlx::query::Query<'q, Any, AnyArguments>;

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("lists and maps with string keys are valid JSON")
}

pub fn read<T: DeserializeOwned>(row: &AnyRow, column: &str) -> sqlx::Result<T> {
    serde_json::from_str(row.try_get(column)?).map_err(sqlx::Error::decode)
}

pub fn record<T: DeserializeOwned>(row: &AnyRow) -> sqlx::Result<T> {
    read(row, "record")
}

/// PostgreSQL's text cannot hold a NUL. JSON escapes them, so records need none of this.
pub fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub fn maybe(value: &Option<String>) -> Option<String> {
    value.as_deref().map(text)
}

/// Names as one integer. Among a million of them, the odds that any two collide are 1 in 37 million.
pub fn key(names: &impl Serialize) -> i64 {
    let digest = Sha256::digest(json(names));
    i64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

/// The inside of an `IN (...)`. Being integers, keys are safe to write into a statement.
pub fn key_list<'a>(keys: impl IntoIterator<Item = &'a i64>) -> String {
    let keys: Vec<String> = keys.into_iter().map(i64::to_string).collect();
    if keys.is_empty() {
        return "NULL".to_owned();
    }
    keys.join(",")
}

/// A statement with a [`key_list`] in it, which is not worth keeping prepared.
pub fn once<'q>(sql: String) -> Query<'q> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false)
}

/// An `INSERT` of any number of rows, each of which replaces any earlier one with its key.
pub struct Upsert {
    pub table: &'static str,
    /// Separated by commas, in the order in which they are bound.
    pub columns: &'static str,
    pub key: &'static str,
}

impl Upsert {
    /// No two of `rows` may have the same key.
    pub async fn run<T: Sync>(
        &self,
        db: &mut AnyConnection,
        rows: &[T],
        bind: impl Fn(Query<'static>, &T) -> Query<'static> + Sync,
    ) -> sqlx::Result<()> {
        // Saves round trips, while SQLite's search among a statement's parameters stays short.
        const ROWS: usize = 50;
        for rows in rows.chunks(ROWS) {
            let query = sqlx::query(AssertSqlSafe(self.sql(rows.len())));
            let query = rows.iter().fold(query, &bind);
            query.execute(&mut *db).await?;
        }
        Ok(())
    }

    fn sql(&self, rows: usize) -> String {
        let Self {
            table,
            columns,
            key,
        } = self;
        let names: Vec<&str> = columns.split(',').map(str::trim).collect();
        let marks: Vec<String> = (1..=rows * names.len()).map(|n| format!("${n}")).collect();
        let values: Vec<String> = marks.chunks(names.len()).map(|row| row.join(",")).collect();
        // The key's columns come first.
        let others = names.iter().skip(key.split(',').count());
        let update = Vec::from_iter(others.map(|name| format!("{name} = excluded.{name}")));
        format!(
            "INSERT INTO {table} ({columns}) VALUES ({}) ON CONFLICT ({key}) DO UPDATE SET {}",
            values.join("),("),
            update.join(", ")
        )
    }
}
