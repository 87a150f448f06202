//! Zebrunner's sign-in and reporting API, and the launches that it has been told of.

mod read;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Routes;
use super::fault::{disturb, service};
use super::log::Recent;
use super::stack::Addressed;
use read::Parameters;

/// A real token lasts minutes. Counting calls instead lets a quick test see one expire.
/// Each lasts longer than the one before.
const CALLS_OF_FIRST_TOKEN: u64 = 16;
const MAX_HISTORY_BYTES: usize = 32 << 20;
const MAX_TESTS: usize = 20_000;

pub struct Zebrunner {
    launches: Recent<Launch, 1000>,
    last_id: AtomicU64,
    /// Those with a good token.
    calls: AtomicU64,
}

#[derive(Serialize)]
struct Launch {
    id: u64,
    #[serde(flatten)]
    fields: Mutex<Value>,
    tests: Tests,
}

type Tests = Arc<Mutex<Vec<Value>>>;

/// Past launches, which all have the same tests.
#[derive(Deserialize)]
struct History {
    launches: Vec<Map<String, Value>>,
    tests: Vec<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Rest {
    rest: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .route("/zebrunner/api/{*rest}", get(call).post(call).put(call))
        .route("/zebrunner/launches", get(launches).post(add_history))
        .layer(DefaultBodyLimit::max(MAX_HISTORY_BYTES))
}

async fn launches(Addressed(stack): Addressed) -> impl IntoResponse {
    Json(stack.zebrunner.launches.all())
}

async fn add_history(Addressed(stack): Addressed, Json(history): Json<History>) {
    let tests = history.tests.into_iter().take(MAX_TESTS).map(Value::Object);
    let tests = Tests::new(Mutex::new(tests.collect()));
    for fields in history.launches {
        stack.zebrunner.add(fields.into(), tests.clone());
    }
}

async fn call(
    Addressed(stack): Addressed,
    Path(Rest { rest }): Path<Rest>,
    method: Method,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let usual = async {
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let answer = (stack.zebrunner).answer(&method, &rest, &parameters, &headers, body);
        answer.map(Json)
    };
    disturb(stack.setup().faults.strike(service::ZEBRUNNER, &[]), usual).await
}

impl Zebrunner {
    pub fn new() -> Self {
        Self {
            launches: Recent::new(),
            last_id: AtomicU64::new(0),
            calls: AtomicU64::new(0),
        }
    }

    fn answer(
        &self,
        method: &Method,
        path: &str,
        parameters: &Parameters,
        headers: &HeaderMap,
        body: Value,
    ) -> Result<Value, StatusCode> {
        let calls = self.calls.load(Ordering::Relaxed);
        let token = format!("token-{}", (calls / CALLS_OF_FIRST_TOKEN).isqrt());
        if path == "iam/v1/auth/refresh" {
            require(&body, &["refreshToken"])?;
            return Ok(json!({"authToken": token}));
        }
        let sent = headers.get(AUTHORIZATION);
        if sent.is_none_or(|sent| *sent != format!("Bearer {token}")) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        self.calls.fetch_add(1, Ordering::Relaxed);
        let path = path.strip_prefix("reporting/");
        let path = Vec::from_iter(path.ok_or(StatusCode::NOT_FOUND)?.split('/'));
        match (method.as_str(), path.as_slice()) {
            ("GET", path) => self.read(path, parameters),
            ("POST", path @ ["api", "tests", "search"]) => {
                let search = serde_json::from_value(body).or(Err(StatusCode::BAD_REQUEST))?;
                self.read(path, &search)
            }
            ("POST", ["v1", "test-runs"]) => {
                require(&body, &["name", "startedAt", "framework"])?;
                Ok(json!({"id": self.add(body, Tests::default())}))
            }
            (method, ["v1", "test-runs", id, path @ ..]) => {
                self.launch(id)?.answer(method, path, body)
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    fn add(&self, fields: Value, tests: Tests) -> u64 {
        let launch = self.launches.push(|| Launch {
            id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1,
            fields: Mutex::new(fields),
            tests,
        });
        launch.id
    }

    fn launch(&self, id: &str) -> Result<Arc<Launch>, StatusCode> {
        let (id, mut launches) = (id.parse().ok(), self.launches.all().into_iter());
        let found = launches.find(|launch| Some(launch.id) == id);
        found.ok_or(StatusCode::NOT_FOUND)
    }
}

impl Launch {
    fn answer(&self, method: &str, path: &[&str], mut body: Value) -> Result<Value, StatusCode> {
        let mut tests = self.tests.lock().unwrap();
        match (method, path) {
            ("PUT", []) => {
                require(&body, &["endedAt"])?;
                self.fields.lock().unwrap()["endedAt"] = body["endedAt"].take();
            }
            ("POST", ["tests"]) if tests.len() < MAX_TESTS => {
                require(&body, &["name", "className", "methodName", "startedAt"])?;
                (body["result"], body["logs"]) = (json!("IN_PROGRESS"), json!([]));
                tests.push(body);
                return Ok(json!({"id": tests.len()}));
            }
            ("PUT", ["tests", id]) => {
                require(&body, &["result", "endedAt"])?;
                let results = ["PASSED", "FAILED", "SKIPPED", "ABORTED"];
                if !results.iter().any(|result| body["result"] == *result) {
                    return Err(StatusCode::BAD_REQUEST);
                }
                let test = test(&mut tests, id)?;
                for key in ["result", "reason", "endedAt"] {
                    test[key] = body[key].take();
                }
            }
            ("POST", ["logs"]) => {
                for log in body.as_array().ok_or(StatusCode::BAD_REQUEST)? {
                    let id = log["testId"].as_str().ok_or(StatusCode::BAD_REQUEST)?;
                    let logs = test(&mut tests, id)?["logs"].as_array_mut();
                    logs.ok_or(StatusCode::BAD_REQUEST)?
                        .push(log["message"].clone());
                }
            }
            _ => return Err(StatusCode::NOT_FOUND),
        }
        Ok(json!({}))
    }
}

/// A test's id is its place in the launch, from 1.
fn test<'a>(tests: &'a mut [Value], id: &str) -> Result<&'a mut Value, StatusCode> {
    let index = id.parse::<usize>().ok().and_then(|id| id.checked_sub(1));
    let test = index.and_then(|index| tests.get_mut(index));
    test.ok_or(StatusCode::NOT_FOUND)
}

/// Each key must hold text, and a time where its name says so.
fn require(body: &Value, keys: &[&str]) -> Result<(), StatusCode> {
    let is_valid = |key: &&str| match body[*key].as_str() {
        Some(time) if key.ends_with("At") => DateTime::parse_from_rfc3339(time).is_ok(),
        text => text.is_some_and(|text| !text.is_empty()),
    };
    keys.iter().all(is_valid).ok_or(StatusCode::BAD_REQUEST)
}
