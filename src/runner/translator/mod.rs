//! Translator acceptance and pathfinder tests.
//!
//! A `suite` becomes a `check` for each asset. With the `normalizer`'s help the checks become an
//! `agenda` of distinct queries. Each goes to a `service`, which the `registry` may have to find.
//! Its `answer` gets a `verdict` for each asset, and a `record` of that is emitted.
//! A `load_case` is handed to the load tester afterwards.

mod agenda;
pub mod answer;
pub mod ars;
mod check;
pub mod lint;
mod load_case;
mod normalizer;
mod paths;
pub mod query;
#[cfg(test)]
mod real_data;
mod record;
pub mod registry;
pub mod service;
mod suite;
pub(super) mod verdict;

use std::collections::BTreeSet;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use tokio::time::Instant;
use tracing::info;

use super::http::Client;
use super::{Emitter, load, source};
use crate::api::{self, Counts, QueryType};
use crate::config::Layer;
use crate::plan::trapi::{self, Parameters};
use crate::plan::{Refusal, Step, SuiteWork};
use crate::results::{AssetKind, AssetResult, Reason, SuiteFacts};
use agenda::Agenda;
use answer::Interest;
use check::{Check, Row};
use query::Query;
use record::Recorder;
use registry::Destination;
use service::Exchange;
use verdict::Goal;

/// Each is held with all its equivalents, for every asset that names it.
const MAX_CURIES: usize = 50_000;

pub async fn run(
    step: &Step,
    work: &SuiteWork,
    document: String,
    client: &Client,
    emitter: &mut Emitter<'_>,
    load_tests: &mut load::Tests,
) -> Result<(), Refusal> {
    let suite_digest = hex::encode(Sha256::digest(&document));
    let (rows, load_cases) = select(work, document)?;
    let expected_assets = (rows.len() + load_cases.len()) as i64;
    let schedule = load::Schedule::new(step, &work.suite, load_cases)?;
    let destination = registry::locate(client, step, &work.suite).await?;
    let parameters = trapi::parameters(&work.suite, &step.environment, Some(destination.version))?;
    let written = work
        .suite
        .trapi_version
        .clone()
        .filter(|version| version != "auto");
    emitter.started(SuiteFacts {
        expected_assets,
        trapi_version: written.unwrap_or_else(|| destination.version.to_string()),
        suite_digest,
        // A load test's queries are fixed, and carry none of these.
        query_parameters: match rows.is_empty() {
            true => Parameters::new(),
            false => parameters.clone(),
        },
    });
    judge(step, work, rows, client, &destination, &parameters, emitter).await;
    load_tests
        .run(schedule, client, &destination, emitter)
        .await;
    Ok(())
}

async fn judge(
    step: &Step,
    work: &SuiteWork,
    rows: Vec<Row>,
    client: &Client,
    destination: &Destination,
    parameters: &Parameters,
    emitter: &mut Emitter<'_>,
) {
    let curies: IndexSet<&str> = curies(&rows).collect();
    let concepts = normalizer::normalize(client, &work.normalizer, &Vec::from_iter(curies)).await;
    let Agenda { queries, unasked } = Agenda::new(rows, &concepts);

    let mut recorder = Recorder::new(&step.target.name);
    let total = queries.len();
    let mut answered = stream::iter(queries)
        .map(|(query, assets)| (query, agenda::goals(assets, &concepts)))
        .map(|entry| ask(client, step.target.layer, destination, parameters, entry))
        .buffer_unordered(work.suite.concurrency())
        .enumerate();
    while let Some((index, (asked, assets))) = answered.next().await {
        let judge = |(asset, goal)| recorder.judged(asset, &goal, &asked.exchange);
        let results: Vec<AssetResult> = assets.into_iter().map(judge).collect();
        info!("[{}/{total}] {}", index + 1, asked.summary(&results));
        emitter.judged(results);
    }
    // These come last, when every agent is known.
    let unasked = unasked.into_iter();
    emitter.judged(
        unasked
            .map(|(asset, why)| recorder.unasked(asset, &why))
            .collect(),
    );
}

/// Every `test_env` in a suite.
pub fn environments(document: &str) -> anyhow::Result<BTreeSet<String>> {
    let cases = suite::parse(document)?;
    let named = cases.iter().filter_map(|case| case.test_env.get());
    Ok(named
        .map(|name| crate::text::line(name, record::WORD_BYTES).to_lowercase())
        .collect())
}

/// The assets and the load tests that the step asks for.
fn select(work: &SuiteWork, mut document: String) -> Result<(Vec<Row>, Vec<load::Case>), Refusal> {
    let suite = &work.suite;
    let mut cases = suite::parse_compacted(&mut document)
        .map_err(|error| source::unreadable(&work.source, &suite.name, &error))?;
    if work.has_default_target {
        cases.iter_mut().for_each(suite::Case::skip_unless_for_ars);
    }
    let include_skipped = suite.include_skipped == Some(true);
    let mut rows = check::rows(&cases, include_skipped);
    if curies(&rows).count() > MAX_CURIES {
        let error = anyhow::anyhow!("its assets name more than {MAX_CURIES} CURIEs");
        return Err(source::unreadable(&work.source, &suite.name, &error));
    }
    let Some(query_type) = suite.query_type else {
        return Ok((rows, load_case::select(&cases, include_skipped, None)));
    };
    let predicate = match query_type {
        QueryType::MVP1 => query::TREATS,
        QueryType::MVP2 => query::AFFECTS,
    };
    rows.retain(|Row { asset, .. }| {
        let own = asset.predicate.as_deref().unwrap_or_default();
        asset.kind == AssetKind::Acceptance && own.eq_ignore_ascii_case(predicate)
    });
    let load_cases = load_case::select(&cases, include_skipped, Some(predicate));
    if rows.is_empty() && load_cases.is_empty() {
        return Err(Refusal {
            reason: Reason::NothingSelected,
            message: format!(
                "Suite {} has no {query_type} assets: none has the predicate {predicate}.",
                suite.name
            ),
        });
    }
    Ok((rows, load_cases))
}

fn curies(rows: &[Row]) -> impl Iterator<Item = &str> {
    let checks = rows.iter().filter_map(|row| row.check.as_ref().ok());
    checks.flat_map(Check::curies).map(String::as_str)
}

struct Asked {
    query: Query,
    exchange: Exchange,
    took: Duration,
}

async fn ask(
    client: &Client,
    layer: Layer,
    destination: &Destination,
    parameters: &Parameters,
    (query, assets): (Query, Vec<(AssetResult, Goal)>),
) -> (Asked, Vec<(AssetResult, Goal)>) {
    let curies = assets.iter().flat_map(|(_, goal)| goal.identifiers());
    let interest = Interest {
        input: &query.input,
        curies: curies.map(String::as_str).collect(),
        on_paths: query.is_for_paths(),
    };
    let body = query.to_trapi(destination.version, parameters);
    let started = Instant::now();
    let exchange = service::ask(client, layer, &destination.url, &body, &interest).await;
    let asked = Asked {
        query,
        exchange,
        took: started.elapsed(),
    };
    (asked, assets)
}

impl Asked {
    fn summary(&self, results: &[AssetResult]) -> String {
        let counts: Counts = results.iter().map(|asset| asset.status).collect();
        let (query, took) = (&self.query, api::Duration::from(self.took));
        match &self.exchange.target.ranking {
            Ok(ranking) => {
                let results = ranking.result_count();
                format!("{query}: {results} results in {took}; {counts}")
            }
            Err(failure) => {
                let why = crate::text::line(&failure.message, 160);
                format!("{query}: {} after {took}: {why}", failure.cause)
            }
        }
    }
}
