//! `/runs/{id}`: one run.

use std::collections::HashMap;

use askama::Template;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::card::Card;
use super::load::LoadTest;
use super::look::{self, Standing};
use super::paging::{Pager, Paging, link};
use super::{Frame, Page, matrix, named_run, render};
use crate::radiator::App;
use crate::radiator::api::EXPORTS;
use crate::radiator::problem::parse_query;
use crate::radiator::review::Review;
use crate::radiator::store::{ByExpected, asset_key};
use crate::results::compare::{AssetMarks, Findings};
use crate::results::{AssetRef, AssetResult, Flag, FlagKind, Run, RunKind, Status};

#[derive(Clone, Default, Deserialize, Serialize)]
struct Query {
    /// A part of the name, an id or a CURIE, in any letter case.
    q: Option<String>,
    agent: Option<String>,
    /// The agent's, if one is named, and otherwise the asset's.
    status: Option<Status>,
    expected: Option<String>,
    per_page: Option<String>,
    page: Option<u32>,
}

#[derive(Template)]
#[template(path = "run.html", config = "src/radiator/askama.toml")]
struct RunPage<'a> {
    frame: Frame,
    standing: Standing,
    previous: Option<Run>,
    card: Option<Card>,
    agents: IndexMap<String, ByExpected>,
    expectations: Vec<String>,
    assets: Vec<AssetResult>,
    /// A word for each asset and agent that has regressed or been fixed.
    news: HashMap<[&'a str; 3], &'static str>,
    loads: Vec<LoadTest>,
    /// The previous run's load tests, while this one has none yet.
    last_time: Vec<Card>,
    file_names: Vec<String>,
    filter: Query,
    paging: Paging,
    pager: Pager,
    /// A reload would get in the way of someone who is looking through the results.
    reloads: bool,
}

pub async fn page(
    State(app): State<App>,
    frame: Frame,
    Path(id): Path<String>,
    RawQuery(raw): RawQuery,
) -> Page {
    let query: Query = parse_query(raw.as_deref())?;
    let (store, run) = (&app.store, named_run(&app, &id).await?);
    let tallies = store.tallies(std::slice::from_ref(&run)).await?.remove(0);
    let review = Review::new(store, run).await?;

    let sizes = &["50", "100", "250", "all"];
    let paging = Paging::new(query.page, query.per_page.as_deref(), sizes);
    let (all, window) = (review.run.arrived.assets.total(), paging.window());
    let shows_all = !query.filters() && window.offset == 0 && all <= window.limit.into();
    let keys = match shows_all {
        true => None,
        false => Some(query.matching(store.all_marks(&review.run).await?)),
    };

    let standing = Standing::now(review.run.clone());
    let mut last_time = Vec::new();
    if let Some(previous) = review.previous()
        && standing.is_running()
        && (review.run.kind(), review.loads.len()) == (RunKind::Performance, 0)
    {
        let rows = Review::new(store, previous.clone()).await?.rows();
        last_time.extend(rows.into_iter().map(Card::new));
    }
    let file_names = store.file_names(review.run.number).await?;
    // Last, so that a request never waits while it holds them.
    let shown = keys.as_deref().map(|keys| paging.of(keys));
    let assets = store.assets(review.run.number, shown).await?;
    let matched = keys.map_or(assets.len(), |keys| keys.len());
    let page = RunPage {
        frame,
        reloads: standing.is_running() && raw.is_none(),
        standing,
        previous: review.previous().cloned(),
        card: review.asset_row().map(Card::new),
        agents: tallies.agents(),
        expectations: tallies
            .assets
            .0
            .into_keys()
            .filter(|name| !name.is_empty())
            .collect(),
        assets,
        news: news(&review.findings),
        loads: LoadTest::all(&review),
        last_time,
        file_names,
        paging,
        pager: paging.pager(matched as i64, |page| {
            assets_link(&Query {
                page: Some(page),
                ..query.clone()
            })
        }),
        filter: query,
    };
    render(StatusCode::OK, &page)
}

impl Query {
    fn filters(&self) -> bool {
        let texts = [&self.q, &self.agent, &self.expected];
        self.status.is_some() || texts.iter().any(|text| text.is_some())
    }

    /// The keys of the assets that it asks for, in the order of their ids.
    fn matching(&self, mut assets: Vec<AssetMarks>) -> Vec<i64> {
        assets.retain(|marks| self.has_status(marks) && self.describes(marks));
        assets.sort_by(|a, b| a.asset.order().cmp(&b.asset.order()));
        Vec::from_iter(assets.iter().map(|marks| asset_key(marks.asset.key())))
    }

    fn has_status(&self, marks: &AssetMarks) -> bool {
        match (
            self.agent.as_ref().map(|agent| marks.of(agent)),
            self.status,
        ) {
            (None, wanted) => wanted.is_none_or(|status| status == marks.status),
            (Some(Some(mark)), wanted) => wanted.is_none_or(|status| status == mark.status),
            (Some(None), wanted) => wanted == Some(Status::Skipped),
        }
    }

    fn describes(&self, marks: &AssetMarks) -> bool {
        let asset = &marks.asset;
        let mentions = |part: &String| {
            let part = part.to_lowercase();
            [&asset.test_case_id, &asset.asset_id]
                .into_iter()
                .chain(&asset.name)
                .chain(&marks.curies)
                .any(|text| text.to_lowercase().contains(&part))
        };
        (self.expected.is_none() || self.expected == marks.expected_output)
            && self.q.as_ref().is_none_or(mentions)
    }
}

fn news(findings: &Findings) -> HashMap<[&str; 3], &'static str> {
    let mut news = HashMap::new();
    for own in &findings.changes {
        // The flaky ones are among the regressions, so they come after them.
        for (assets, word) in [
            (&own.fixed, "fixed"),
            (&own.regressions, "new"),
            (&own.flaky, "flaky"),
        ] {
            for (case, asset) in assets.iter().map(AssetRef::key) {
                news.insert([case, asset, &own.agent], word);
            }
        }
    }
    news
}

impl RunPage<'_> {
    fn has_assets(&self) -> bool {
        self.standing.run.arrived.assets.total() > 0
    }

    fn news_of(&self, asset: &AssetResult, agent: &str) -> Option<&'static str> {
        let (case, asset) = asset.key();
        self.news.get(&[case, asset, agent]).copied()
    }

    /// How the run ended has a notice of its own.
    fn flags(&self) -> Vec<&Flag> {
        use FlagKind::{CutShort, DidNotHappen, OutOfTime};
        let cards = self
            .card
            .iter()
            .chain(self.loads.iter().map(|load| &load.card));
        let mut flags = Vec::from_iter(cards.flat_map(|card| &card.row.flags));
        flags.retain(|flag| !matches!(flag.kind, OutOfTime | CutShort | DidNotHappen));
        flags.dedup();
        flags
    }

    /// Each with its address, its name and what it is.
    fn downloads(&self) -> Vec<(String, &str, &str)> {
        let mut all = Vec::new();
        let mut offer = |path: String, name, about| {
            let id = self.standing.run.opened.run_id;
            all.push((format!("/api/runs/{id}/{path}"), name, about));
        };
        for name in &self.file_names {
            offer(format!("files/{name}"), name.as_str(), "");
        }
        for (name, about) in EXPORTS {
            if self.has_assets() || matches!(name, "junit.xml" | "run.json") {
                offer(format!("export/{name}"), name, about);
            }
        }
        if self.has_assets() {
            offer(
                "results?format=csv".to_owned(),
                "agents.csv",
                "a row for each asset and agent",
            );
            offer(
                "pks?format=csv".to_owned(),
                "pks.csv",
                "the pk of each answer",
            );
        }
        all
    }

    /// What the run was, for those of its fields that are known.
    fn facts(&self) -> Vec<(&'static str, String)> {
        let (stored, run) = (&self.standing.run, &self.standing.run.opened);
        let parameters = run.query_parameters.clone().filter(|map| !map.is_empty());
        let parameters = parameters.map(|map| serde_json::Value::from(map).to_string());
        let branch = run.labels.get(crate::results::label::GIT_BRANCH).cloned();
        look::known([
            ("Run id", Some(run.run_id.to_string())),
            ("Revision", run.revision.clone()),
            ("Git branch", branch.filter(|_| run.revision.is_none())),
            (
                "Filed under",
                stored.source_suite.as_ref().map(|_| run.suite.clone()),
            ),
            ("Target URL", run.target_url.clone()),
            ("Tests from", run.tests_source.clone()),
            ("Suite digest", run.suite_digest.clone()),
            ("Query parameters", parameters),
            (
                "Concurrency",
                run.concurrency.map(|queries| queries.to_string()),
            ),
            ("Runner version", run.harness_version.clone()),
        ])
    }
}

/// A link to the assets behind a count. An empty name stands for any.
fn counted(agent: &str, expected: &str, status: &Status) -> String {
    let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
    assets_link(&Query {
        agent: named(agent),
        expected: named(expected),
        status: Some(*status),
        ..Query::default()
    })
}

fn assets_link(query: &Query) -> String {
    link(query) + "#assets"
}
