//! Clients for the places that results go. Each makes one try; its caller decides about another.

mod prometheus;
mod pushgateway;
mod radiator;
mod routes;
pub mod slack;
mod upload;
pub mod zebrunner;

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use chrono::{DateTime, Utc};
use reqwest::{RequestBuilder, Response, StatusCode, header};
use serde::de::DeserializeOwned;

use crate::text;

pub use prometheus::Prometheus;
pub use pushgateway::{Pushgateway, RESERVED as RESERVED_LABELS};
pub use radiator::{Radiator, TOKEN_HEADER};
pub use routes::{Route, Routes};
pub use upload::Upload;
pub use zebrunner::Zebrunner;

/// How long a Slack report waits for its run to reach the dashboard, before it goes without.
pub const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    /// The answer's status, if one came.
    pub status: Option<StatusCode>,
    /// How long the destination asked to be left alone.
    pub retry_after: Option<Duration>,
    is_final: bool,
}

impl Failure {
    pub fn new(message: String) -> Self {
        Self {
            message,
            status: None,
            retry_after: None,
            is_final: false,
        }
    }

    pub fn refusal(message: String) -> Self {
        Self {
            is_final: true,
            ..Self::new(message)
        }
    }

    /// Whether the destination understood the request and would refuse it again.
    pub fn is_refusal(&self) -> bool {
        self.is_final
    }

    /// The pause before the next try, if there is to be one: the planned one, or what it asked for.
    pub fn pause(&self, planned: Option<Duration>) -> Option<Duration> {
        Some(planned?.max(self.retry_after.unwrap_or_default()))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self {
            // Such as a token with a line break in it.
            is_final: error.is_builder(),
            ..Self::new(text::request_error(error))
        }
    }
}

/// A client that follows no redirect, so a credential goes only where it was meant to.
pub fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!("assay/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5))
        .timeout(Duration::from_secs(30))
        .build()
}

/// Sends a request. Any answer but a 2xx is a failure.
pub async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    const PASSING: [StatusCode; 2] = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
    let mut response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after = response.headers().get(header::RETRY_AFTER);
    let retry_after = retry_after.and_then(|value| asked_pause(value.to_str().ok()?, Utc::now()));
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    // An error page may quote the path, and a webhook's path is its secret.
    let said = text::decode(&start);
    let is_page = said.contains('<') || said.contains(response.url().path());
    let said = if is_page { "" } else { said.trim() };
    Err(Failure {
        message: text::clip(format!("HTTP {status} {said}").trim_end(), 300),
        status: Some(status),
        retry_after,
        is_final: !status.is_server_error() && !PASSING.contains(&status),
    })
}

/// `Retry-After` is seconds or a date.
fn asked_pause(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    const LONGEST_PAUSE: Duration = Duration::from_mins(10);
    let until_date = || {
        (DateTime::parse_from_rfc2822(header).ok()?.to_utc() - now)
            .to_std()
            .ok()
    };
    let seconds = header.parse().ok().map(Duration::from_secs);
    Some(seconds.or_else(until_date)?.min(LONGEST_PAUSE))
}

/// Sends a request, and reads its answer.
pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    Ok(send(request).await?.json().await?)
}

/// Up to three more tries, within two seconds unless the destination asks for longer.
pub async fn retry<T, F>(attempt: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250));
    attempt
        .retry(backoff)
        .when(|failure| !failure.is_refusal())
        .adjust(Failure::pause)
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_asked_for_in_seconds_or_by_a_date() {
        let now = "2027-01-05T10:00:00Z".parse().unwrap();
        for (header, seconds) in [
            ("7", Some(7)),
            ("86400", Some(600)),
            ("Tue, 05 Jan 2027 10:00:30 GMT", Some(30)),
            ("Tue, 05 Jan 2027 09:00:00 GMT", None),
            ("soon", None),
        ] {
            assert_eq!(asked_pause(header, now), seconds.map(Duration::from_secs));
        }
    }
}
