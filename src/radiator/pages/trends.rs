//! `/trends` and `/performance`: pass rates and sustained concurrency, over months.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use chrono::Utc;
use serde::Deserialize;

use super::card::Figure;
use super::look::{self, Mark};
use super::paging::Span;
use super::{Frame, Page, render};
use crate::radiator::problem::parse_query;
use crate::radiator::review::{LOADS_SEARCHED, series_of};
use crate::radiator::store::{RunFilter, Store, Window};
use crate::radiator::{App, charts};
use crate::results::chart::Unit;
use crate::results::compare::{LoadPoint, LoadSeries, env_order};
use crate::results::{Line, Run, RunKind};

const SPANS: [i64; 4] = [30, 90, 180, 365];

#[derive(Deserialize)]
pub struct Query {
    pub suite: Option<String>,
    env: Option<String>,
    pub days: Option<i64>,
}

#[derive(Template)]
#[template(path = "trends.html", config = "src/radiator/askama.toml")]
struct TrendsPage {
    frame: Frame,
    suites: Vec<String>,
    envs: Vec<String>,
    filter: RunFilter,
    span: Span,
    runs: usize,
    overall: Figure,
    by_expected: Vec<Figure>,
}

/// The run whose suite and environment a page shows when none is asked for: the newest whole one
/// against the ARS, and by preference an acceptance run.
pub async fn typical_run(store: &Store, filter: &RunFilter) -> sqlx::Result<Option<Run>> {
    let runs = store.runs(filter, Window::first(50)).await?.into_iter();
    let unfit = |run: &Run| {
        (
            !run.is_plain(),
            !run.is_baseline(),
            run.kind() != RunKind::Acceptance,
        )
    };
    Ok(runs.min_by_key(unfit))
}

pub async fn pass_rates(State(app): State<App>, frame: Frame, RawQuery(query): RawQuery) -> Page {
    let query: Query = parse_query(query.as_deref())?;
    let span = Span::new(query.days, 90, SPANS);
    let mut filter = RunFilter {
        suite: query.suite,
        env: query.env,
        ..RunFilter::default()
    };
    let mut runs = Vec::new();
    if let Some(typical) = typical_run(&app.store, &filter).await? {
        filter
            .suite
            .get_or_insert_with(|| typical.suite().to_owned());
        filter.env = typical.opened.env;
        let whole_series = RunFilter {
            suite: Some(typical.opened.suite),
            since: Some(span.start()),
            ..filter.clone()
        };
        runs = app.store.runs(&whole_series, Window::ALL).await?;
    }
    runs.retain(|run| run.opened.env == filter.env && run.is_plain() && run.is_whole());
    runs.retain(|run| run.arrived.assets.total() > 0);
    runs.reverse();

    let tallies = app.store.tallies(&runs).await?;
    let chart = |title: &str, expected| {
        charts::over_time(
            title,
            Unit::Percent,
            &charts::rate_lines(&runs, &tallies, expected),
        )
    };
    let expectations = BTreeSet::from_iter(tallies.iter().flat_map(|run| run.assets.0.keys()));
    let named = expectations.into_iter().filter(|name| !name.is_empty());
    let (suites, envs) = app.store.suites_and_envs().await?;
    let page = TrendsPage {
        frame,
        suites,
        envs,
        filter,
        span,
        runs: runs.len(),
        overall: Figure::wide(chart("Pass rate", None)),
        by_expected: named
            .map(|name| Figure::half(chart(name, Some(name.as_str()))))
            .collect(),
    };
    render(StatusCode::OK, &page)
}

#[derive(Template)]
#[template(path = "performance.html", config = "src/radiator/askama.toml")]
struct PerformancePage {
    frame: Frame,
    span: Span,
    services: Vec<Service>,
}

struct Service {
    last: LoadPoint,
    verdict: Mark,
    figure: Figure,
}

pub async fn concurrency(State(app): State<App>, frame: Frame, RawQuery(query): RawQuery) -> Page {
    let query: Query = parse_query(query.as_deref())?;
    let span = Span::new(query.days, 180, SPANS);
    let mut all = LoadSeries::group(app.store.load_points(span.start(), Utc::now()).await?);
    all.sort_by_cached_key(|series| {
        let env = series.last().env.clone();
        (env_order(env.as_deref()).0, env, series.name())
    });
    let mut services = Vec::new();
    for series in &all {
        // What it is compared with may be older than the chart.
        let verdict = match series.previous() {
            Some(_) => series.verdict(),
            None => (series_of(&app.store, series.last().clone(), LOADS_SEARCHED).await?).verdict(),
        };
        let lines = [Line {
            name: series.name(),
            points: series.recent(usize::MAX),
        }];
        let env = series.last().env.iter().map(|env| format!("{env} · "));
        let title = String::from_iter(env) + &lines[0].name;
        services.push(Service {
            last: series.last().clone(),
            verdict: look::verdict(&verdict),
            figure: Figure::narrow(charts::over_time(&title, Unit::Number, &lines)),
        });
    }
    render(
        StatusCode::OK,
        &PerformancePage {
            frame,
            span,
            services,
        },
    )
}
