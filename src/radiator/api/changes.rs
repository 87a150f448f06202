//! What changed: summaries, histories, boards and the digest, as data and as pictures.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::params::{Named, Params, within};
use super::{Answer, PNG};
use crate::radiator::problem::{Problem, parse_id};
use crate::radiator::review::{self, Review};
use crate::radiator::{App, boards, charts};
use crate::results::chart::Unit;
use crate::results::{Board, Cycle, Digest, History, Run, Summary, Timestamp};

type Picture = Result<Response, Problem>;

pub async fn summary(State(app): State<App>, Named(run): Named) -> Answer<Summary> {
    Ok(Json(Review::new(&app.store, run).await?.summary()))
}

#[derive(Deserialize, JsonSchema)]
pub struct HistoryQuery {
    /// 1 to 120. Default: 30.
    runs: Option<i64>,
}

pub async fn history(
    State(app): State<App>,
    Params(query): Params<HistoryQuery>,
    Named(run): Named,
) -> Answer<History> {
    let length = within(query.runs, 30, 120) as usize;
    Ok(Json(review::history(&app.store, run, length).await?))
}

pub async fn history_png(app: State<App>, query: Params<HistoryQuery>, run: Named) -> Picture {
    let title = chart_title("Pass rate", &run.0);
    let lines = history(app, query, run).await?.0.agents;
    picture(charts::over_time(&title, Unit::Percent, &lines).png()?)
}

pub async fn performance_png(app: State<App>, query: Params<HistoryQuery>, run: Named) -> Picture {
    let title = chart_title("Sustained concurrency", &run.0);
    let lines = history(app, query, run).await?.0.loads;
    if lines.is_empty() {
        return Err(Problem::not_found("load test in this run"));
    }
    picture(charts::over_time(&title, Unit::Number, &lines).png()?)
}

fn chart_title(what: &str, run: &Run) -> String {
    let parts = [Some(what), Some(run.suite()), run.opened.env.as_deref()];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

#[derive(Deserialize, JsonSchema)]
pub struct CyclesQuery {
    /// 1 to 200. Default: 20.
    limit: Option<i64>,
}

pub async fn cycles(
    State(app): State<App>,
    Params(query): Params<CyclesQuery>,
) -> Answer<Vec<Cycle>> {
    Ok(Json(app.store.cycles(within(query.limit, 20, 200)).await?))
}

pub async fn board(State(app): State<App>, Path(id): Path<String>) -> Answer<Board> {
    let board = boards::cycle(&app.store, parse_id("cycle_id", &id)?).await?;
    let missing = || Problem::not_found(format_args!("cycle {id}"));
    board.map(Json).ok_or_else(missing)
}

pub async fn board_png(app: State<App>, id: Path<String>) -> Picture {
    let Json(board) = board(app, id).await?;
    let title = format!("Run cycle of {}", board.started_at.format("%-d %B %Y"));
    picture(charts::board_png(&title, &board.rows)?)
}

#[derive(Deserialize, JsonSchema)]
pub struct DigestQuery {
    /// 1 to 31. Default: 7.
    days: Option<i64>,
    /// Inclusive. Default: now.
    #[schemars(with = "Option<DateTime<Utc>>")]
    until: Option<Timestamp>,
}

pub async fn digest(State(app): State<App>, Params(query): Params<DigestQuery>) -> Answer<Digest> {
    let until = query.until.map_or_else(Utc::now, |time| time.0);
    let days = within(query.days, 7, 31).into();
    Ok(Json(boards::digest(&app.store, until, days).await?))
}

pub async fn digest_png(app: State<App>, query: Params<DigestQuery>) -> Picture {
    let Json(Digest { since, until, envs }) = digest(app, query).await?;
    let (since, until) = (since.format("%-d %B"), until.format("%-d %B %Y"));
    let title = format!("Latest runs, {since} to {until}");
    let rows = Vec::from_iter(envs.into_iter().flat_map(|env| env.rows));
    picture(charts::board_png(&title, &rows)?)
}

/// Drawn on the thread that answers, since the allocator would keep megabytes more for another.
fn picture(png: Vec<u8>) -> Picture {
    let headers = [
        (header::CONTENT_TYPE, PNG),
        (header::CACHE_CONTROL, "private, max-age=300"),
    ];
    Ok((headers, png).into_response())
}
