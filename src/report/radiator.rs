//! The radiator's API. Each call may be repeated safely.

use chrono::{DateTime, Utc};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Failure;
use crate::config::{BaseUrl, Secret};
use crate::results::{Measurement, ResultBatch, RunCreate, RunFinish};

/// Carries the token through the API server's proxy, which removes `Authorization`.
pub const TOKEN_HEADER: &str = "x-radiator-token";

/// The Translator Test Harness's radiator has no room for a longer name, and answers 500.
const SHORT_ENV: usize = 32;

#[derive(Clone, Debug)]
pub struct Radiator {
    pub http: reqwest::Client,
    pub url: BaseUrl,
    pub token: Secret,
}

impl Radiator {
    pub async fn open(&self, run: &RunCreate) -> Result<(), Failure> {
        let opened = self.call(Method::POST, "", run).await;
        let short = run.env.as_deref().and_then(shortened);
        let status = opened.as_ref().err().and_then(|failure| failure.status);
        let may_be_too_long = short.is_some() && status == Some(StatusCode::INTERNAL_SERVER_ERROR);
        if may_be_too_long && self.lacks_measurements().await {
            let run = RunCreate {
                env: short,
                ..run.clone()
            };
            return self.call(Method::POST, "", &run).await;
        }
        opened
    }

    pub async fn add(&self, run_id: Uuid, batch: &ResultBatch) -> Result<(), Failure> {
        let path = format!("/{run_id}/results");
        self.call(Method::POST, &path, batch).await
    }

    pub async fn finish(&self, run_id: Uuid, finish: &RunFinish) -> Result<(), Failure> {
        let path = format!("/{run_id}");
        self.call(Method::PATCH, &path, finish).await
    }

    pub async fn read(&self, path: &str) -> Result<String, Failure> {
        Ok(super::send(self.get(path)).await?.text().await?)
    }

    pub async fn measurements(&self, since: DateTime<Utc>) -> Result<Vec<Measurement>, Failure> {
        let request = || self.get("api/measurements").query(&[("since", since)]);
        super::retry(|| super::json(request())).await
    }

    /// Which tells the harness's radiator from Assay's.
    async fn lacks_measurements(&self) -> bool {
        let read = self.measurements(Utc::now()).await;
        read.is_err_and(|failure| failure.status == Some(StatusCode::NOT_FOUND))
    }

    pub(super) fn get(&self, path: &str) -> RequestBuilder {
        let request = self.http.get(self.url.join(path));
        request.bearer_auth(self.token.expose())
    }

    async fn call(&self, method: Method, path: &str, body: &impl Serialize) -> Result<(), Failure> {
        let url = self.url.join(&format!("api/ingest/runs{path}"));
        let request = self.http.request(method, url);
        let request = request.bearer_auth(self.token.expose()).json(body);
        let answer = super::send(request).await?.bytes().await?;
        // A login page or a proxy's default site answers 200 too, and has stored nothing.
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        match answer["run_id"].is_string() || answer["results"].is_number() {
            true => Ok(()),
            false => Err(Failure::new(
                "what answered is not a radiator (check its URL)".into(),
            )),
        }
    }
}

/// None if it is short enough. The digest keeps apart names that begin alike.
fn shortened(env: &str) -> Option<String> {
    let digest = hex::encode(&Sha256::digest(env)[..3]);
    let start = String::from_iter(env.chars().take(SHORT_ENV - digest.len() - 1));
    (env.chars().count() > SHORT_ENV).then(|| format!("{start}-{digest}"))
}
