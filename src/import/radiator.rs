//! Reads runs from a radiator, Assay's or the Translator Test Harness's.

use anyhow::Context;
use chrono::TimeDelta;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::Value;

use super::entry::{Entry, TOGETHER};
use super::fetch::{Page, Place, all_pages, patiently};
use crate::config::BaseUrl;
use crate::report::{self, Failure};
use crate::results::{AssetResult, PerformanceResult, ResultBatch, RunCreate, RunFinish};

const PAGE: usize = 500;

pub struct Runs {
    pub http: reqwest::Client,
    pub url: BaseUrl,
    /// A radiator's reads may be open.
    pub token: Option<String>,
}

impl Runs {
    pub(super) fn of(radiator: &report::Radiator) -> Self {
        Self {
            http: radiator.http.clone(),
            url: radiator.url.clone(),
            token: Some(radiator.token.expose().to_owned()),
        }
    }

    pub(super) async fn check(&self) -> Result<(), Failure> {
        let newest = || report::json::<Vec<Value>>(self.get("api/runs").query(&[("limit", 1)]));
        patiently(newest).await.map(drop)
    }

    pub(super) async fn list(
        &self,
        filter: &[(&str, String)],
    ) -> Result<Vec<anyhow::Result<Entry>>, Failure> {
        let fetch = async |place: Place| {
            let window = [("limit", PAGE), ("offset", place.offset)];
            let items = report::json(self.get("api/runs").query(filter).query(&window)).await?;
            Ok(Page { items, total: None })
        };
        let read = |run: Value| entry(&run).with_context(|| format!("run {}", run["run_id"]));
        all_pages("run_id", PAGE, fetch, read).await
    }

    /// The runs that started together with `entry`.
    pub(super) async fn near(&self, entry: &Entry) -> anyhow::Result<Vec<Entry>> {
        let time = |offset: TimeDelta| (entry.run.started_at + offset).to_rfc3339();
        let window = [("since", time(-TOGETHER)), ("until", time(TOGETHER))];
        let listed = self.list(&window).await;
        let listed = listed.context("cannot tell whether the radiator has it")?;
        let mut near = listed.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
        // The harness's earlier radiators ignore the window.
        near.retain(|held| (held.run.started_at - entry.run.started_at).abs() <= TOGETHER);
        Ok(near)
    }

    pub(super) async fn results(&self, entry: &Entry) -> Result<ResultBatch, Failure> {
        #[derive(Deserialize)]
        struct Found {
            results: Vec<AssetResult>,
            performance: Vec<PerformanceResult>,
        }
        let path = format!("api/runs/{}", entry.run.run_id);
        let found = patiently(|| report::json::<Found>(self.get(&path))).await?;
        Ok(ResultBatch {
            results: found.results,
            performance: found.performance,
            files: Vec::new(),
        })
    }

    fn get(&self, path: &str) -> RequestBuilder {
        let request = self.http.get(self.url.join(path));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

/// A listed run has the fields that opened and closed it, two of them under other names.
fn entry(listed: &Value) -> anyhow::Result<Entry> {
    let text = |key: &str| listed[key].as_str().map(str::to_owned);
    let mut run = RunCreate::deserialize(listed)?;
    run.suite = text("source_suite").unwrap_or(run.suite);
    run.origin_ref = text("zebrunner_launch").or(run.origin_ref);
    let is_closed = !listed["ended_at"].is_null();
    let finish = is_closed.then(|| RunFinish::deserialize(listed));
    Ok(Entry {
        run,
        finish: finish.transpose()?,
        is_incomplete: listed["state"] == "incomplete",
    })
}
