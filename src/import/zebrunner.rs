//! Zebrunner's read API, in both of its generations.

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Arses;
use super::entry::Entry;
use super::fetch::{Page, Place, all_pages, patiently};
use super::launch::{self, Tests};
use crate::report::{Failure, Zebrunner};
use crate::results::{AssetResult, ResultBatch, SavedRun, Status};

const LAUNCHES_A_PAGE: usize = 50;
const TESTS_A_PAGE: usize = 500;
const LOGS_AT_ONCE: usize = 8;
/// The harness writes two lines for a test.
const MOST_LOG_PAGES: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    V1,
    Legacy,
}

pub struct Launches {
    pub client: Zebrunner,
    pub api: Api,
    pub project_id: Option<u64>,
    /// Ranks, scores and the ARS's keys are only in the logs, which take a call for each test.
    pub with_logs: bool,
    /// The environment of every launch.
    pub env: Option<String>,
    pub arses: Arses,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    #[serde(alias = "results")]
    items: Vec<Value>,
    total_results: Option<usize>,
    total_pages: Option<u64>,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

impl From<Listing> for Page {
    fn from(listing: Listing) -> Self {
        let total = listing.meta["total"].as_u64().map(|total| total as usize);
        Self {
            items: listing.items,
            total: total.or(listing.total_results),
        }
    }
}

impl Launches {
    /// Moves to the legacy API if there is no newer one.
    pub async fn detect_api(&mut self) -> anyhow::Result<()> {
        let Err(failure) = self.check().await else {
            return Ok(());
        };
        match failure.status {
            Some(StatusCode::NOT_FOUND) => self.api = Api::Legacy,
            Some(StatusCode::BAD_REQUEST) if self.project_id.is_none() => {
                bail!("cannot read Zebrunner, which may need --project-id: {failure}")
            }
            _ => bail!("cannot read Zebrunner: {failure}"),
        }
        Ok(())
    }

    pub(super) async fn check(&self) -> Result<(), Failure> {
        patiently(|| self.launches(Place::FIRST)).await.map(drop)
    }

    pub(super) async fn list(&self) -> Result<Vec<anyhow::Result<Entry>>, Failure> {
        let read = |listed: Value| {
            let entry = launch::entry(self.client.url(), &listed);
            entry.with_context(|| format!("launch {}", listed["id"]))
        };
        all_pages("id", LAUNCHES_A_PAGE, |place| self.launches(place), read).await
    }

    /// Every asset's statuses, and the reports of the first few that were asked.
    pub(super) async fn glance(&self, entry: &Entry) -> anyhow::Result<ResultBatch> {
        let mut tests = self.tests(entry).await?;
        let assets = tests.assets.iter_mut();
        let asked = assets.filter(|(_, asset)| asset.status != Status::Skipped);
        self.add_reports(entry, asked.take(LOGS_AT_ONCE)).await?;
        Ok(tests.results())
    }

    pub(super) async fn read(&self, entry: &Entry) -> anyhow::Result<Option<SavedRun>> {
        let mut tests = self.tests(entry).await?;
        if tests.assets.is_empty() {
            return Ok(None);
        }
        self.add_reports(entry, tests.assets.iter_mut()).await?;
        let mut saved = tests.into_run(entry);
        saved.run.env = match self.env.clone().or(saved.run.env) {
            None => self.arses.place(&saved.results).await?,
            known => known,
        };
        Ok(Some(saved))
    }

    async fn launches(&self, place: Place) -> Result<Page, Failure> {
        let path = match self.api {
            Api::V1 => "v1/launches",
            Api::Legacy => "api/tests/runs/search",
        };
        let window = [("page", place.number), ("pageSize", LAUNCHES_A_PAGE)];
        let listing = self.call(Method::GET, path, |request| request.query(&window));
        listing.await.map(Page::from)
    }

    async fn tests(&self, entry: &Entry) -> anyhow::Result<Tests> {
        let launch: u64 = entry.launch().unwrap_or_default().parse()?;
        let fetch = async |place: Place| {
            let mut page = Page::from(self.tests_page(launch, place).await?);
            if self.api == Api::V1 {
                page.total.get_or_insert(page.items.len());
            }
            match page.items.is_empty() && place.offset == 0 && entry.has_results() {
                true => Err(Failure::new("it lists none, and counts some".into())),
                false => Ok(page),
            }
        };
        let tests = all_pages("id", TESTS_A_PAGE, fetch, serde_json::from_value).await;
        let tests = tests.context("cannot list its tests")?.into_iter();
        let tests = tests.collect::<Result<_, _>>();
        Ok(Tests::new(tests.context("cannot read a test")?))
    }

    async fn tests_page(&self, launch: u64, place: Place) -> Result<Listing, Failure> {
        if self.api == Api::V1 {
            let path = format!("v1/launches/{launch}/tests");
            return self.call(Method::GET, &path, |request| request).await;
        }
        let search = json!({"testRunId": launch, "page": place.number, "pageSize": TESTS_A_PAGE});
        let with_search = |request: RequestBuilder| request.json(&search);
        self.call(Method::POST, "api/tests/search", with_search)
            .await
    }

    async fn add_reports(
        &self,
        entry: &Entry,
        assets: impl Iterator<Item = &mut (u64, AssetResult)>,
    ) -> anyhow::Result<()> {
        let launch = entry.launch().unwrap_or_default();
        let add = async |(test, asset): &mut (u64, AssetResult)| {
            let path = format!("v1/test-runs/{launch}/tests/{test}");
            let report = self.report(&path).await.with_context(|| {
                format!("cannot read the log of test {test} (--no-logs does without)")
            })?;
            launch::add_report(asset, &report);
            anyhow::Ok(())
        };
        let added = stream::iter(assets.filter(|_| self.with_logs)).map(add);
        added.buffer_unordered(LOGS_AT_ONCE).try_collect().await
    }

    /// The last one in the test's log, or null.
    async fn report(&self, test: &str) -> anyhow::Result<Value> {
        let (mut report, mut token) = (Value::Null, None::<String>);
        for page in 1..=MOST_LOG_PAGES {
            let (logs, query) = match self.api {
                Api::V1 => ("logs-and-screenshots", vec![("maxPageSize", 100)]),
                Api::Legacy => ("logs", vec![("page", page), ("pageSize", 1000)]),
            };
            let (path, from) = (format!("{test}/{logs}"), [("pageToken", &token)]);
            let fill = |request: RequestBuilder| request.query(&query).query(&from);
            let fetch = || self.call(Method::GET, &path, fill);
            let lines = patiently(fetch).await?;
            let last = lines.items.iter().rev().find_map(launch::report);
            report = last.unwrap_or(report);
            let next = lines.meta["nextPageToken"].as_str();
            token = next.filter(|next| !next.is_empty()).map(str::to_owned);
            let has_more = token.is_some() || lines.total_pages.is_some_and(|all| page < all);
            if !has_more || lines.items.is_empty() {
                return Ok(report);
            }
        }
        bail!("it has more than {MOST_LOG_PAGES} pages")
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Listing, Failure> {
        let project = [("projectId", self.project_id)];
        let fill = |request| fill(request).query(&project);
        Ok(self.client.call(method, path, fill).await?.json().await?)
    }
}
