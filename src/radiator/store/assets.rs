//! Assets' results, in full and as the marks that comparisons read.

use std::collections::{BTreeMap, HashMap};

use futures::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::packed::{Packed, unpacked};
use super::sql::{self, Upsert};
use super::{Store, Tallies};
use crate::results::compare::{AssetMarks, id_order};
use crate::results::{AssetResult, Run};

const RESULTS: Upsert = Upsert {
    table: "asset_results",
    columns: "run, asset, record",
    key: "run, asset",
};
const MARKS: Upsert = Upsert {
    table: "asset_marks",
    ..RESULTS
};

/// What the store knows an asset by, from its test case's id and its own.
pub fn asset_key(ids: (&str, &str)) -> i64 {
    sql::key(&ids)
}

impl Store {
    /// A run's assets, or only those with these keys, in the order of their ids.
    pub async fn assets(&self, run: i64, keys: Option<&[i64]>) -> sqlx::Result<Vec<AssetResult>> {
        let mut db = self.readers.acquire().await?;
        let mut assets = read(&mut db, run, keys).await?;
        assets.sort_unstable_by(|a, b| id_order(a.key()).cmp(&id_order(b.key())));
        Ok(assets)
    }

    pub async fn all_marks(&self, run: &Run) -> sqlx::Result<Vec<AssetMarks>> {
        Ok(self.marks(std::slice::from_ref(run), None).await?.remove(0))
    }

    /// For each of the runs, the marks of its assets, or only of those with these keys.
    pub async fn marks(
        &self,
        runs: &[Run],
        keys: Option<&[i64]>,
    ) -> sqlx::Result<Vec<Vec<AssetMarks>>> {
        // The driver takes longer over a row than the database does, so a run comes as one.
        let query = sql::once(format!(
            "SELECT run, '[' || string_agg(record, ',') || ']' AS record FROM asset_marks \
             WHERE run IN ({}) {} GROUP BY run",
            sql::key_list(runs.iter().map(|run| &run.number)),
            among(keys)
        ));
        let mut found = HashMap::<i64, Vec<AssetMarks>>::new();
        for row in query.fetch_all(&self.readers).await? {
            found.insert(row.try_get("run")?, unpacked(sql::record(&row)?));
        }
        let take = |run: &Run| found.remove(&run.number).unwrap_or_default();
        Ok(runs.iter().map(take).collect())
    }

    /// The environments that an asset has run in, each with how often.
    pub async fn asset_envs(&self, key: i64) -> sqlx::Result<Vec<(Option<String>, i64)>> {
        let query = sqlx::query_as(
            "SELECT env, COUNT(*) FROM asset_marks JOIN runs ON number = run \
             WHERE asset = $1 GROUP BY env",
        );
        query.bind(key).fetch_all(&self.readers).await
    }

    /// An asset's latest results in one environment, newest first.
    pub async fn asset_history(
        &self,
        key: i64,
        env: &Option<String>,
        limit: u32,
    ) -> sqlx::Result<Vec<(Run, AssetResult)>> {
        let query = sqlx::query(
            "SELECT runs.record, found.record AS result \
             FROM runs JOIN asset_results found ON found.run = number AND found.asset = $1 \
             WHERE number IN ( \
                 SELECT number FROM asset_marks JOIN runs ON number = run \
                 WHERE asset = $1 AND env IS NOT DISTINCT FROM $2 \
                 ORDER BY started_at DESC LIMIT $3) \
             ORDER BY started_at DESC, number DESC",
        );
        let query = query.bind(key).bind(sql::maybe(env)).bind(i64::from(limit));
        let rows = query.fetch_all(&self.readers).await?;
        let read = |row: &AnyRow| {
            let Packed(asset) = sql::read(row, "result")?;
            Ok((sql::record(row)?, asset))
        };
        rows.iter().map(read).collect()
    }
}

/// Stores assets in place of any with their ids, and returns the run's new tallies.
pub async fn replace(
    db: &mut AnyConnection,
    run: i64,
    results: Vec<AssetResult>,
) -> sqlx::Result<Tallies> {
    // Of two results for one asset, the later counts.
    let mut latest = BTreeMap::new();
    for mut asset in results {
        let first_version = asset.output_curie.take();
        if asset.output_curies.is_empty() {
            asset.output_curies.extend(first_version);
        }
        latest.insert(asset_key(asset.key()), asset);
    }
    let keys = Vec::from_iter(latest.keys().copied());
    let mut tallies = Tallies::read(db, run).await?;
    for replaced in read(db, run, Some(&keys)).await? {
        tallies.count(&replaced, -1);
    }
    latest.values().for_each(|asset| tallies.count(asset, 1));
    tallies.save(db, run).await?;

    let assets = Vec::from_iter(latest);
    let results = RESULTS.run(db, &assets, |query, (key, asset)| {
        query.bind(run).bind(*key).bind(sql::json(&Packed(asset)))
    });
    results.await?;
    let marks = MARKS.run(db, &assets, |query, (key, asset)| {
        let marks = sql::json(&Packed(&AssetMarks::from(asset)));
        query.bind(run).bind(*key).bind(marks)
    });
    marks.await?;
    Ok(tallies)
}

async fn read(
    db: &mut AnyConnection,
    run: i64,
    keys: Option<&[i64]>,
) -> sqlx::Result<Vec<AssetResult>> {
    let among = among(keys);
    let query = format!("SELECT record FROM asset_results WHERE run = {run} {among}");
    let mut rows = sql::once(query).fetch(db);
    let mut assets = Vec::new();
    while let Some(row) = rows.try_next().await? {
        let Packed(asset) = sql::record(&row)?;
        assets.push(asset);
    }
    Ok(assets)
}

fn among(keys: Option<&[i64]>) -> String {
    let among = |keys| format!("AND asset IN ({})", sql::key_list(keys));
    keys.map(among).unwrap_or_default()
}
