//! Zebrunner, the dashboard before the radiator. A run is a launch there, and an asset a test.

use std::sync::Arc;

use chrono::{Local, Utc};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::RwLock;

use super::Failure;
use crate::config::{BaseUrl, Secret};
use crate::results::{
    AssetKind, AssetResult, Outcome, PerformanceResult, ResultBatch, RunCreate, Status,
};
use crate::text;

/// The name of the test that ends the launch of a run that is not whole.
pub const UNFINISHED: &str = "The run did not finish";

/// The labels that keep an experiment, or a part of a suite, in a series of its own once imported.
pub const SERIES_LABELS: [&str; 3] = ["Target", "TargetUrl", "QueryType"];

#[derive(Clone, Debug)]
pub struct Zebrunner {
    http: reqwest::Client,
    url: BaseUrl,
    refresh_token: Secret,
    session: Arc<RwLock<Option<Session>>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    auth_token: Secret,
}

/// How far a run has got. No call can be repeated without leaving a twin, so each is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    launch: Option<u64>,
    /// How many tests are finished.
    pub done: usize,
    /// The next one, if it has been started.
    test: Option<u64>,
    is_logged: bool,
}

#[derive(Deserialize)]
struct Created {
    id: u64,
}

struct Test {
    name: String,
    case: String,
    id: String,
    status: Status,
    reason: Option<String>,
    labels: Vec<(String, String)>,
    log: Value,
}

impl Zebrunner {
    pub fn new(http: reqwest::Client, url: BaseUrl, refresh_token: Secret) -> Self {
        Self {
            http,
            url,
            refresh_token,
            session: Arc::default(),
        }
    }

    pub fn url(&self) -> &BaseUrl {
        &self.url
    }

    pub fn link(&self, progress: &Progress) -> Option<String> {
        let path = format!("test-runs/{}", progress.launch?);
        Some(self.url.join(&path).into())
    }

    /// Makes one call, and gives the progress to go on from if there may be more to send.
    /// `found` may grow between calls. The launch is finished once there is an `outcome`.
    pub async fn send_next(
        &self,
        run: &RunCreate,
        found: &ResultBatch,
        outcome: Option<&Outcome>,
        mut progress: Progress,
    ) -> Result<Option<Progress>, Failure> {
        let Some(launch) = progress.launch else {
            let time = run
                .started_at
                .with_timezone(&Local)
                .format("%Y_%m_%d_%H_%M");
            let body = json!({
                "uuid": run.run_id, "name": format!("{}: {time}", text::line(&run.suite, 200)),
                "startedAt": run.started_at, "framework": "Translator Automated Testing",
                "config": {"build": run.harness_version, "environment": run.env},
            });
            progress.launch = Some(self.create("", &body).await?);
            return Ok(Some(progress));
        };
        let Some(test) = Test::number(progress.done, found, outcome) else {
            if let Some(outcome) = outcome {
                // Its tests are dated by their arrival, and it may not end before them.
                let body = json!({"endedAt": Utc::now().max(outcome.ended_at)});
                self.write(Method::PUT, &format!("/{launch}"), &body)
                    .await?;
            }
            return Ok(None);
        };
        match progress.test {
            None => {
                let path = format!("/{launch}/tests");
                progress.test = Some(self.create(&path, &test.start(run)).await?);
            }
            Some(id) if !progress.is_logged => {
                let log = json!([{
                    "testId": id.to_string(), "level": "INFO", "message": test.log.to_string(),
                    "timestamp": Utc::now().timestamp_millis().to_string(),
                }]);
                self.write(Method::POST, &format!("/{launch}/logs"), &log)
                    .await?;
                progress.is_logged = true;
            }
            Some(id) => {
                let path = format!("/{launch}/tests/{id}");
                self.write(Method::PUT, &path, &test.finish()).await?;
                (progress.done, progress.test, progress.is_logged) =
                    (progress.done + 1, None, false);
            }
        }
        Ok(Some(progress))
    }

    async fn create(&self, path: &str, body: &Value) -> Result<u64, Failure> {
        let created: Created = self.write(Method::POST, path, body).await?.json().await?;
        Ok(created.id)
    }

    async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Response, Failure> {
        let path = format!("v1/test-runs{path}");
        self.call(method, &path, |request| request.json(body)).await
    }

    /// One call to the reporting service. Calls share a session, and the first to find it expired
    /// signs in again.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Failure> {
        let url = self.url.join(&format!("api/reporting/{path}"));
        let send = |session: &Session| {
            let request = self.http.request(method.clone(), url.clone());
            super::send(fill(request.bearer_auth(session.auth_token.expose())))
        };
        loop {
            let tried = self.session.read().await.clone();
            if let Some(session) = &tried {
                match send(session).await {
                    Err(failure) if failure.status == Some(StatusCode::UNAUTHORIZED) => {}
                    answer => return answer,
                }
            }
            let mut session = self.session.write().await;
            if *session == tried {
                return send(session.insert(self.sign_in().await?)).await;
            }
        }
    }

    async fn sign_in(&self) -> Result<Session, Failure> {
        let request = self.http.post(self.url.join("api/iam/v1/auth/refresh"));
        let request = request.json(&json!({"refreshToken": self.refresh_token.expose()}));
        // An answer to this call might quote the token.
        let signed_in = super::send(request)
            .await
            .map_err(|failure| match failure.status {
                Some(status) => Failure {
                    message: format!("cannot sign in: HTTP {status}"),
                    ..failure
                },
                None => failure,
            });
        Ok(signed_in?.json().await?)
    }
}

impl Test {
    /// The assets, then the load tests, which change until the end, then why the run is not whole.
    fn number(index: usize, found: &ResultBatch, outcome: Option<&Outcome>) -> Option<Self> {
        if let Some(asset) = found.results.get(index) {
            return Some(Self::of_asset(asset));
        }
        let (outcome, index) = (outcome?, index - found.results.len());
        match found.performance.get(index) {
            Some(test) => Some(Self::of_load(test)),
            None if index == found.performance.len() && !outcome.executed() => Some(Self {
                name: UNFINISHED.to_owned(),
                case: "Assay".to_owned(),
                id: outcome.reason.to_string(),
                status: Status::Error,
                reason: Some(outcome.message.clone()),
                labels: Vec::new(),
                log: json!(outcome.message),
            }),
            None => None,
        }
    }

    /// With the labels and the log that the Translator Test Harness writes, and its importer reads.
    fn of_asset(asset: &AssetResult) -> Self {
        let (input, output) = match asset.kind {
            AssetKind::Pathfinder => ("SourceInputCurie", "TargetInputCurie"),
            _ => ("InputCurie", "OutputCurie"),
        };
        let facts = [
            ("TestCase", Some(asset.test_case_id.clone())),
            ("TestAsset", Some(asset.asset_id.clone())),
            ("ExpectedOutput", asset.expected_output.clone()),
            (input, asset.input_curie.clone()),
            (output, Some(asset.output_curies.join(","))),
        ];
        let facts = facts
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let mut labels = Vec::from_iter(facts.filter(|(_, value)| !value.is_empty()));
        let (mut pks, mut results) = (json!({"parent_pk": asset.parent_pk}), Map::new());
        for result in &asset.agents {
            let agent = &result.agent;
            let layer = if agent == "ars" { "ars" } else { "ara" };
            labels.push((agent.clone(), result.status.to_string()));
            pks[agent] = json!(result.pk);
            let answer = json!({
                "status": result.status, "message": result.message,
                "expected_nodes_found": result.expected_nodes_found,
                "actual_output": {
                    "found": result.found,
                    format!("{layer}_rank"): result.rank,
                    format!("{layer}_score"): result.score,
                },
            });
            results.insert(agent.clone(), answer);
        }
        Self {
            name: asset.name.as_ref().unwrap_or(&asset.asset_id).clone(),
            case: asset.test_case_id.clone(),
            id: asset.asset_id.clone(),
            status: asset.status,
            reason: asset.agents.first().and_then(|own| own.message.clone()),
            labels,
            log: json!({"pks": pks, "result": results, "test_details": asset.details}),
        }
    }

    fn of_load(test: &PerformanceResult) -> Self {
        Self {
            name: format!("Load test of {}", test.host),
            case: test.test_case_id.clone(),
            id: test.asset_id.clone(),
            status: test.status,
            reason: test.error.clone().or(test.message.clone()),
            labels: Vec::new(),
            log: json!(test.message),
        }
    }

    fn start(&self, run: &RunCreate) -> Value {
        let short = |text: &str| text::line(text, 255);
        let series = SERIES_LABELS
            .iter()
            .zip([&run.target, &run.target_url, &run.query_type]);
        let series = series.filter_map(|(key, value)| Some((*key, value.as_ref()?)));
        let own = self.labels.iter().map(|(key, value)| (key.as_str(), value));
        let label =
            |(key, value): (&str, &String)| json!({"key": short(key), "value": short(value)});
        let name = Some(short(&self.name)).filter(|name| !name.is_empty());
        json!({
            "name": name.unwrap_or_else(|| short(&self.id)),
            "className": short(&self.case), "methodName": short(&self.id), "startedAt": Utc::now(),
            "labels": Value::from_iter(own.chain(series).map(label)),
        })
    }

    /// Zebrunner has no word for the other failures. The agents' labels keep them apart.
    fn finish(&self) -> Value {
        let result = match self.status {
            Status::NoResults | Status::Error => Status::Failed,
            status => status,
        };
        let reason = self.reason.as_ref().filter(|_| result != Status::Passed);
        json!({"result": result, "reason": reason, "endedAt": Utc::now()})
    }
}
