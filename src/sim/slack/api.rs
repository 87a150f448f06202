//! `chat.postMessage` and the three steps of an upload. A failure is `ok: false` under HTTP 200.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, OriginalUri, Path};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{MAX_PAYLOAD_BYTES, rules, too_many};
use crate::sim::Routes;
use crate::sim::fault::{disturb, service};
use crate::sim::stack::{Addressed, Stack};

const MAX_FILE_BYTES: usize = 8 << 20;
const RATE_LIMITED: &str = "ratelimited";

/// Makes each file's id and each message's `ts` unique.
static SERIAL: AtomicU64 = AtomicU64::new(0);

type Answer = Result<Value, &'static str>;

pub struct File {
    id: String,
    name: String,
    length: usize,
    content: OnceLock<Bytes>,
    completed_at: OnceLock<Instant>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

pub fn routes() -> Routes {
    let methods = post(call).layer(DefaultBodyLimit::max(MAX_PAYLOAD_BYTES));
    let files = post(upload).get(download);
    let files = files.layer(DefaultBodyLimit::max(MAX_FILE_BYTES));
    Routes::new()
        .route("/slack/api/{name}", methods)
        .route("/slack/files/{name}", files)
}

async fn call(
    Addressed(stack): Addressed,
    Path(Named { name: method }): Path<Named>,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let setup = stack.setup();
    let answer = || {
        let token = header(AUTHORIZATION).ok_or("not_authed")?;
        require(token.starts_with("Bearer xoxb-"), "invalid_auth")?;
        let is_json = header(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json"));
        let arguments = arguments(&body, is_json)?;
        let may = |scope: &str| {
            let scopes = &setup.settings.slack.scopes;
            require(scopes.iter().any(|has| has == scope), "missing_scope")
        };
        match method.as_str() {
            "chat.postMessage" => may("chat:write").and_then(|()| post_message(&stack, arguments)),
            "files.getUploadURLExternal" => {
                may("files:write")?;
                let id = begin_upload(&stack, &arguments)?;
                let host = header(HOST).unwrap_or_default();
                let base = uri.path().rsplit_once("/api/").unwrap_or_default().0;
                Ok(json!({"upload_url": format!("http://{host}{base}/files/{id}"), "file_id": id}))
            }
            "files.completeUploadExternal" => {
                may("files:write").and_then(|()| complete_upload(&stack, &arguments))
            }
            _ => Err("unknown_method"),
        }
    };
    let usual = async {
        match answer() {
            Ok(mut answer) => {
                answer["ok"] = true.into();
                Json(answer).into_response()
            }
            Err(RATE_LIMITED) => too_many(Json(json!({"ok": false, "error": RATE_LIMITED}))),
            Err(code) => Json(json!({"ok": false, "error": code})).into_response(),
        }
    };
    disturb(setup.faults.strike(service::SLACK, &[]), usual).await
}

/// A form carries its lists as JSON text.
fn arguments(body: &[u8], is_json: bool) -> Answer {
    if is_json {
        let object = serde_json::from_slice(body).ok().filter(Value::is_object);
        return object.ok_or("invalid_json");
    }
    let form = serde_urlencoded::from_bytes::<HashMap<String, String>>(body);
    let typed = |(key, text): (String, String)| {
        let value = match key.as_str() {
            "blocks" | "files" | "length" => serde_json::from_str(&text).unwrap_or_default(),
            _ => Value::String(text),
        };
        (key, value)
    };
    let form = form.map_err(|_| "invalid_form_data")?;
    Ok(Value::Object(form.into_iter().map(typed).collect()))
}

fn post_message(stack: &Stack, mut message: Value) -> Answer {
    let settings = &stack.setup().settings.slack;
    let channel = channel(stack, &message["channel"])?;
    rules::check(&message, |id| {
        file(stack, id).is_some_and(|file| file.is_image_after(settings.image_delay.std()))
    })?;
    require(stack.slack.has_room(&channel, settings.burst), RATE_LIMITED)?;
    let ts = format!("{}.{:06}", Utc::now().timestamp(), serial() % 1_000_000);
    message["ts"] = json!(ts);
    stack.slack.keep(message);
    Ok(json!({"channel": channel, "ts": ts}))
}

fn begin_upload(stack: &Stack, arguments: &Value) -> Result<String, &'static str> {
    let name = arguments["filename"].as_str().ok_or("invalid_arguments")?;
    let length = arguments["length"].as_u64().ok_or("invalid_arguments")?;
    require(length > 0, "missing_argument")?;
    let file = stack.slack.files.push(|| File {
        id: format!("F{:010}", serial()),
        name: name.to_owned(),
        length: length as usize,
        content: OnceLock::new(),
        completed_at: OnceLock::new(),
    });
    Ok(file.id.clone())
}

async fn upload(Addressed(stack): Addressed, Path(id): Path<Named>, body: Bytes) -> Response {
    let usual = async {
        match file(&stack, &id.name) {
            None => StatusCode::NOT_FOUND,
            Some(file) if file.length == body.len() && file.content.set(body).is_ok() => {
                StatusCode::OK
            }
            Some(_) => StatusCode::BAD_REQUEST,
        }
    };
    let effect = stack.setup().faults.strike(service::SLACK_UPLOAD, &[]);
    disturb(effect, usual).await
}

fn complete_upload(stack: &Stack, arguments: &Value) -> Answer {
    let shared_in = Some(&arguments["channel_id"]).filter(|id| !id.is_null());
    let shared_in = shared_in.map(|id| channel(stack, id)).transpose()?;
    let mut files = Vec::new();
    for named in arguments["files"].as_array().ok_or("invalid_arguments")? {
        let file = file(stack, named["id"].as_str().unwrap_or_default());
        let file = file.filter(|file| file.content.get().is_some());
        // A second completion finds nothing either.
        let file = file.filter(|file| file.completed_at.set(Instant::now()).is_ok());
        let file = file.ok_or("file_not_found")?;
        files.push(json!({"id": file.id, "name": file.name, "size": file.length}));
    }
    if let Some(channel) = shared_in {
        stack.slack.keep(json!({
            "channel": channel, "thread_ts": arguments["thread_ts"], "files": files,
            "text": arguments["initial_comment"].as_str().unwrap_or_default(),
        }));
    }
    Ok(json!({"files": files}))
}

async fn download(Addressed(stack): Addressed, Path(id): Path<Named>) -> Result<Bytes, StatusCode> {
    let content = file(&stack, &id.name).and_then(|file| file.content.get().cloned());
    content.ok_or(StatusCode::NOT_FOUND)
}

impl File {
    fn is_image_after(&self, delay: std::time::Duration) -> bool {
        let signatures: [&[u8]; 3] = [b"\x89PNG", b"\xff\xd8\xff", b"GIF8"];
        let is_image = |content: &Bytes| signatures.iter().any(|start| content.starts_with(start));
        self.content.get().is_some_and(is_image)
            && (self.completed_at.get()).is_some_and(|at| at.elapsed() >= delay)
    }
}

fn file(stack: &Stack, id: &str) -> Option<Arc<File>> {
    let mut files = stack.slack.files.all().into_iter();
    files.find(|file| file.id == id)
}

fn channel(stack: &Stack, id: &Value) -> Result<String, &'static str> {
    let id = id.as_str().unwrap_or_default().to_owned();
    require(id.starts_with('C'), "channel_not_found")?;
    let is_member = stack.setup().settings.slack.channels.contains(&id);
    require(is_member, "not_in_channel").map(|()| id)
}

fn require(holds: bool, code: &'static str) -> Result<(), &'static str> {
    holds.ok_or(code)
}

fn serial() -> u64 {
    SERIAL.fetch_add(1, Ordering::Relaxed)
}
