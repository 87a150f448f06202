//! Reading runs back.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Answer;
use super::params::{Named, Params, Switch, within};
use crate::radiator::App;
use crate::radiator::problem::Problem;
use crate::radiator::store::{RunFilter, Window};
use crate::results::{AssetResult, Origin, PerformanceResult, Run, RunState, Timestamp};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
pub struct RunAnswer {
    #[serde(flatten)]
    run: Run,
    state: RunState,
    zebrunner_launch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    results: Option<Vec<AssetResult>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    performance: Option<Vec<PerformanceResult>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_names: Option<Vec<String>>,
}

impl From<Run> for RunAnswer {
    fn from(run: Run) -> Self {
        let imported = run.opened.origin == Origin::ZebrunnerImport;
        Self {
            state: run.state(Utc::now()),
            zebrunner_launch: run.opened.origin_ref.clone().filter(|_| imported),
            results: None,
            performance: None,
            file_names: None,
            run,
        }
    }
}

async fn answer(app: &App, run: Run, with_results: bool) -> Answer<RunAnswer> {
    let number = run.number;
    let mut answer = RunAnswer::from(run);
    if with_results {
        answer.performance = Some(app.store.load_tests(number).await?);
        answer.file_names = Some(app.store.file_names(number).await?);
        answer.results = Some(app.store.assets(number, None).await?);
    }
    Ok(Json(answer))
}

#[derive(Deserialize, JsonSchema)]
pub struct RunsQuery {
    /// The name that was run, or the one it is filed under.
    suite: Option<String>,
    env: Option<String>,
    origin: Option<Origin>,
    zebrunner_launch: Option<String>,
    /// Inclusive.
    #[schemars(with = "Option<DateTime<Utc>>")]
    since: Option<Timestamp>,
    /// Exclusive.
    #[schemars(with = "Option<DateTime<Utc>>")]
    until: Option<Timestamp>,
    /// 1 to 500. Default: 50.
    limit: Option<i64>,
    offset: Option<i64>,
}

pub async fn runs(
    State(app): State<App>,
    Params(query): Params<RunsQuery>,
) -> Answer<Vec<RunAnswer>> {
    let imported = (query.zebrunner_launch.as_ref()).map(|_| Origin::ZebrunnerImport);
    let filter = RunFilter {
        suite: query.suite,
        env: query.env,
        origin: query.origin.or(imported),
        origin_ref: query.zebrunner_launch,
        since: query.since.map(|time| time.0),
        until: query.until.map(|time| time.0),
        closed_only: false,
    };
    let window = Window {
        limit: within(query.limit, 50, 500),
        offset: query.offset.unwrap_or(0).clamp(0, u32::MAX.into()) as u32,
    };
    let runs = app.store.runs(&filter, window).await?;
    Ok(Json(runs.into_iter().map(RunAnswer::from).collect()))
}

#[derive(Deserialize, JsonSchema)]
pub struct LatestQuery {
    suite: String,
    env: Option<String>,
    /// Only closed runs, whole or not. Default: true.
    #[schemars(with = "Option<bool>")]
    finished: Option<Switch>,
    /// Default: false.
    #[schemars(with = "Option<bool>")]
    results: Option<Switch>,
}

pub async fn latest(
    State(app): State<App>,
    Params(query): Params<LatestQuery>,
) -> Answer<RunAnswer> {
    let filter = RunFilter {
        suite: Some(query.suite),
        env: query.env,
        closed_only: query.finished != Some(Switch::Off),
        ..RunFilter::default()
    };
    let run = app.store.runs(&filter, Window::first(1)).await?.pop();
    let run = run.ok_or_else(|| Problem::not_found("such run"))?;
    answer(&app, run, query.results == Some(Switch::On)).await
}

#[derive(Deserialize, JsonSchema)]
pub struct RunQuery {
    /// Default: true.
    #[schemars(with = "Option<bool>")]
    results: Option<Switch>,
}

pub async fn run(
    State(app): State<App>,
    Params(query): Params<RunQuery>,
    Named(run): Named,
) -> Answer<RunAnswer> {
    answer(&app, run, query.results != Some(Switch::Off)).await
}

#[derive(Serialize, JsonSchema)]
pub struct Progress {
    run_id: Uuid,
    state: RunState,
    running: bool,
    /// Assets and load tests.
    done_assets: i64,
    expected_assets: Option<i64>,
    counts: BTreeMap<String, i64>,
    pass_rate: Option<f64>,
    updated_at: DateTime<Utc>,
    /// Changes whenever the rest does.
    version: String,
}

pub async fn progress(Named(run): Named) -> Json<Progress> {
    let state = run.state(Utc::now());
    Json(Progress {
        run_id: run.opened.run_id,
        state,
        running: state == RunState::Running,
        done_assets: run.stored().total(),
        expected_assets: run.opened.expected_assets,
        counts: run.arrived.assets.found(),
        pass_rate: run.arrived.assets.pass_rate(),
        updated_at: run.updated_at,
        version: format!("{}-{}", run.updated_at.timestamp_micros(), state as u8),
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Live {
    running: Vec<Uuid>,
    /// Changes whenever a run starts, gets results, ends or stalls.
    version: String,
}

pub async fn live(State(app): State<App>) -> Answer<Live> {
    let now = Utc::now();
    let mut runs = app.store.written_since(now - TimeDelta::days(1)).await?;
    let written = runs
        .first()
        .map_or(0, |run| run.updated_at.timestamp_micros());
    runs.retain(|run| run.state(now) == RunState::Running);
    Ok(Json(Live {
        version: format!("{written}-{}", runs.len()),
        running: runs.iter().map(|run| run.opened.run_id).collect(),
    }))
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    ok: bool,
}

pub async fn health(State(app): State<App>) -> (StatusCode, Json<Health>) {
    match app.store.is_reachable().await {
        true => (StatusCode::OK, Json(Health { ok: true })),
        false => (StatusCode::SERVICE_UNAVAILABLE, Json(Health { ok: false })),
    }
}
