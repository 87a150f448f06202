//! The three calls that report a run. Each may be repeated, and is on disk once it is answered.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::Answer;
use super::body::{Body, read};
use crate::radiator::App;
use crate::radiator::problem::{Problem, parse_id};
use crate::radiator::review::Review;
use crate::results::{ResultBatch, RunCreate};

#[derive(Serialize, JsonSchema)]
pub struct RunId {
    run_id: Uuid,
}

/// How many items the batch had.
#[derive(Serialize, JsonSchema)]
pub struct Received {
    results: usize,
    performance: usize,
}

pub async fn open(
    State(app): State<App>,
    body: Body,
) -> Result<(StatusCode, Json<RunId>), Problem> {
    let run: RunCreate = read(body)?;
    let run_id = run.run_id;
    if !app.store.open_run(run).await? {
        let loc = vec!["body".into(), "origin_ref".into()];
        let message = "another run has this origin and origin_ref";
        return Err(Problem::invalid("value_error", loc, message));
    }
    Ok((StatusCode::CREATED, Json(RunId { run_id })))
}

pub async fn add(State(app): State<App>, Path(id): Path<String>, body: Body) -> Answer<Received> {
    let id = parse_id("run_id", &id)?;
    let batch: ResultBatch = read(body)?;
    let received = Received {
        results: batch.results.len(),
        performance: batch.performance.len(),
    };
    if !app.store.add_results(id, batch).await? {
        return Err(Problem::no_run(id));
    }
    Ok(Json(received))
}

pub async fn finish(State(app): State<App>, Path(id): Path<String>, body: Body) -> Answer<RunId> {
    let run_id = parse_id("run_id", &id)?;
    if !app.store.finish_run(run_id, read(body)?).await? {
        return Err(Problem::no_run(run_id));
    }
    // Its findings are kept now, so that no reader waits for them. It is closed either way.
    if let Err(error) = Review::new(&app.store, app.run(run_id).await?).await {
        tracing::warn!("Cannot compare run {run_id}: {error}");
    }
    Ok(Json(RunId { run_id }))
}
