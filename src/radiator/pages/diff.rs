//! `/runs/{id}/diff`: what changed since the previous run, or since any other.

use std::collections::HashMap;

use askama::Template;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use serde::Deserialize;

use super::card::Card;
use super::{Frame, Page, look, matrix, named_run, render};
use crate::radiator::App;
use crate::radiator::problem::parse_query;
use crate::radiator::review::Review;
use crate::radiator::sides::Sides;
use crate::radiator::store::asset_key;
use crate::results::compare::{AssetMarks, Change, Difference, FLAKY_RUNS, Mark};
use crate::results::{AssetRef, AssetResult, Run, Status};

/// How many lines of a section are shown until all are asked for.
const SHOWN: usize = 100;

#[derive(Deserialize)]
struct Query {
    base: Option<String>,
    all: Option<String>,
}

#[derive(Template)]
#[template(path = "diff.html", config = "src/radiator/askama.toml")]
struct DiffPage {
    frame: Frame,
    run: Run,
    base: Option<Run>,
    other_bases: Vec<Run>,
    card: Option<Card>,
    sections: Vec<Section>,
}

struct Section {
    id: &'static str,
    tone: &'static str,
    title: &'static str,
    about: &'static str,
    total: usize,
    lines: Vec<Line>,
}

#[derive(Default)]
struct Line {
    asset: AssetRef,
    agent: String,
    before: Option<Mark>,
    now: Option<Mark>,
    why: Option<String>,
    past: Vec<Status>,
}

pub async fn page(
    State(app): State<App>,
    frame: Frame,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Page {
    let query: Query = parse_query(query.as_deref())?;
    let (store, run) = (&app.store, named_run(&app, &id).await?);
    let mut other_bases = store.baselines_before(&run, FLAKY_RUNS).await?;
    let base = match &query.base {
        Some(base) => Some(named_run(&app, base).await?),
        None => None,
    };
    let (review, sides) = Review::in_detail(store, run, base).await?;
    let base = review.previous().cloned();
    other_bases.retain(|other| Some(other.number) != base.as_ref().map(|base| base.number));

    let shown = query.all.map_or(SHOWN, |_| usize::MAX);
    let mut sections = sections(&review.run, &sides, shown);
    let lines = sections.iter().flat_map(|section| &section.lines);
    let keys = Vec::from_iter(lines.map(|line| asset_key(line.asset.key())));
    explain(
        &mut sections,
        &store.assets(review.run.number, Some(&keys)).await?,
    );
    let page = DiffPage {
        frame,
        card: review.asset_row().map(Card::new),
        run: review.run,
        base,
        other_bases,
        sections,
    };
    render(StatusCode::OK, &page)
}

/// Those that have lines, the worst first.
fn sections(run: &Run, sides: &Sides, shown: usize) -> Vec<Section> {
    let comparison = sides.comparison();
    let paired = |pairs: Vec<Difference>| {
        Vec::from_iter(pairs.iter().map(|pair| Line {
            asset: pair.asset.clone(),
            agent: pair.agent.to_owned(),
            before: Some(pair.before.clone()),
            now: Some(pair.now.clone()),
            why: None,
            past: sides.past(pair),
        }))
    };
    let of = |change| paired(comparison.differences(change));
    let alone = |marks: &AssetMarks, is_new: bool| {
        let mark = Mark {
            status: marks.status,
            ..Mark::default()
        };
        Line {
            asset: marks.asset.clone(),
            before: (!is_new).then(|| mark.clone()),
            now: is_new.then_some(mark),
            ..Line::default()
        }
    };
    let added = Vec::from_iter(comparison.added.iter().map(|marks| alone(marks, true)));
    // Until the run has ended, they may be still to come.
    let removed = comparison.removed.iter().filter(|_| run.ended_at.is_some());
    let removed = Vec::from_iter(removed.map(|marks| alone(marks, false)));
    let regressions = comparison.differences(Change::Regression).into_iter();
    let (flaky, new) = regressions.partition(|pair| sides.is_flaky(pair));
    #[rustfmt::skip]
    let all = [
        ("new", "worse", "New regressions", "Passed when last judged, and do not now.", paired(new)),
        ("flaky", "mixed", "Flaky", "Regressed too, but each has recovered from the same status twice or more in the ten runs before.", paired(flaky)),
        ("fixed", "better", "Fixed", "Did not pass when last judged, and do now.", of(Change::Fixed)),
        ("changed", "steady", "Failing differently", "Did not pass either time.", of(Change::Changed)),
        ("skipped", "skipped", "Skipped in one run", "Neither a regression nor a fix.", of(Change::Skipped)),
        ("rank", "steady", "Moved in rank", "The same verdict, five or more places away.", of(Change::Rank)),
        ("added", "first", "Added", "Only in this run.", added),
        ("removed", "skipped", "Removed", "Only in the earlier run.", removed),
    ];
    let sections = all.into_iter().map(|(id, tone, title, about, mut lines)| {
        let total = lines.len();
        lines.truncate(shown);
        Section {
            id,
            tone,
            title,
            about,
            total,
            lines,
        }
    });
    sections.filter(|section| section.total > 0).collect()
}

fn explain(sections: &mut [Section], assets: &[AssetResult]) {
    let assets =
        HashMap::<_, _>::from_iter(assets.iter().map(|asset| (asset_key(asset.key()), asset)));
    for line in sections.iter_mut().flat_map(|section| &mut section.lines) {
        let asset = assets.get(&asset_key(line.asset.key()));
        let result = asset.and_then(|asset| matrix::cell(asset, &line.agent));
        line.why = result.and_then(matrix::reason);
    }
}
