//! Calls to one Slack channel, through an incoming webhook or the Web API.

use bytes::Bytes;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{BaseUrl, Secret};
use crate::report::{self, Failure};
use crate::text;

/// Any other error would come again.
const PASSING_ERRORS: [&str; 8] = [
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "team_added_to_org",
    "org_login_required",
];

/// A channel, with at least one way to it.
#[derive(Clone, Debug)]
pub struct Slack {
    pub http: reqwest::Client,
    pub webhook_url: Option<Secret>,
    pub bot: Option<Bot>,
}

#[derive(Clone, Debug)]
pub struct Bot {
    pub http: reqwest::Client,
    pub api_url: BaseUrl,
    pub token: Secret,
    pub channel: String,
}

/// A message that others can be put under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    channel: String,
    ts: String,
}

#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    pub content: Bytes,
    /// In mrkdwn. Of an image, also what a screen reader says.
    pub comment: String,
}

impl Slack {
    pub(super) async fn post_to_webhook(&self, message: &Value) -> Result<(), Failure> {
        let url = self.webhook_url.as_ref();
        let url = url.ok_or_else(|| Failure::refusal("There is no webhook.".into()))?;
        let request = self.http.post(url.expose()).json(message);
        let answer = report::send(request).await?.bytes().await?;
        match answer.trim_ascii() {
            b"ok" | b"" => Ok(()),
            // The answer is not quoted: a page may hold the path, which is the secret.
            _ => Err(Failure::refusal(
                "The webhook did not answer \"ok\" (check its URL)".into(),
            )),
        }
    }
}

impl Bot {
    pub(super) async fn post(
        &self,
        mut message: Value,
        under: Option<&Thread>,
    ) -> Result<Thread, Failure> {
        message["channel"] = json!(under.map_or(&self.channel, |thread| &thread.channel));
        if let Some(thread) = under {
            message["thread_ts"] = json!(thread.ts);
        }
        self.call("chat.postMessage", |request| {
            let request = request.header(CONTENT_TYPE, "application/json; charset=utf-8");
            request.body(message.to_string())
        })
        .await
    }

    /// Gives the file's id. Outside a thread, nobody sees it until a message shows it.
    pub(super) async fn upload(
        &self,
        file: &File,
        under: Option<&Thread>,
    ) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Place {
            upload_url: String,
            file_id: String,
        }
        let length = file.content.len().to_string();
        let form = [("filename", &file.name), ("length", &length)];
        let place = self.call("files.getUploadURLExternal", |request| request.form(&form));
        let place: Place = place.await?;

        let request = self.http.post(&place.upload_url).body(file.content.clone());
        report::send(request.header(CONTENT_TYPE, "application/octet-stream")).await?;

        let files = json!([{"id": place.file_id, "title": file.name}]).to_string();
        let mut form = vec![("files", &files)];
        if let Some(Thread { channel, ts }) = under {
            form.extend([("channel_id", channel), ("thread_ts", ts)]);
            form.extend((!file.comment.is_empty()).then_some(("initial_comment", &file.comment)));
        }
        self.call::<IgnoredAny>("files.completeUploadExternal", |request| {
            request.form(&form)
        })
        .await?;
        Ok(place.file_id)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Failure> {
        let request = self.http.post(self.api_url.join(method));
        let answer = report::json(with_body(request.bearer_auth(self.token.expose()))).await?;
        read(method, answer)
    }
}

/// The Web API reports most failures under HTTP 200.
fn read<T: DeserializeOwned>(method: &str, answer: Value) -> Result<T, Failure> {
    if answer["ok"] == true {
        let unreadable = |error| Failure::refusal(format!("{method}: unreadable answer: {error}"));
        return T::deserialize(answer).map_err(unreadable);
    }
    let code = text::line(answer["error"].as_str().unwrap_or("no reason given"), 100);
    let advice = match (code.as_str(), method) {
        ("not_in_channel", _) => " (invite the bot to the channel)",
        ("channel_not_found", _) => " (give the channel's ID, and invite the bot to it)",
        ("missing_scope", "chat.postMessage") => " (the bot needs chat:write)",
        ("missing_scope", _) => " (the bot needs files:write)",
        _ => "",
    };
    Err(Failure {
        is_final: !PASSING_ERRORS.contains(&code.as_str()),
        ..Failure::refusal(format!("{method}: {code}{advice}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slacks_own_troubles_are_worth_another_try() {
        let failure = |answer| read::<Thread>("chat.postMessage", answer).unwrap_err();
        assert!(!failure(json!({"ok": false, "error": "internal_error"})).is_refusal());
        assert!(!failure(json!({"ok": false, "error": "org_login_required"})).is_refusal());
        assert!(failure(json!({"ok": false, "error": "is_archived"})).is_refusal());
        // It was posted, so another try would post it again.
        assert!(failure(json!({"ok": true})).is_refusal());
    }
}
