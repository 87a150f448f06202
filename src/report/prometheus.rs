//! Reads back, from a Prometheus server, what was pushed to its Pushgateway.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use chrono::DateTime;
use serde::Deserialize;
use strum::VariantArray;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::pushgateway::{EXECUTED, JOB, PREFIX, STARTED, UP, series};
use crate::config::BaseUrl;
use crate::results::{Labels, Measurement, Metric};
use crate::text;

/// Longer than any scrape interval that keeps a series from going stale.
const SCRAPE_PATIENCE: Duration = Duration::from_mins(5);

pub struct Prometheus {
    pub http: reqwest::Client,
    pub url: BaseUrl,
}

#[derive(Deserialize)]
struct Sample {
    metric: Labels,
    /// When the query was evaluated, and the value.
    value: (f64, String),
}

impl Sample {
    fn number(&self) -> f64 {
        self.value.1.parse().unwrap_or(f64::NAN)
    }
}

impl Prometheus {
    /// Every run that it has seen within `window`, as it was last seen.
    pub async fn measurements(&self, window: Duration) -> anyhow::Result<Vec<Measurement>> {
        self.await_scrape().await?;
        let seconds = window.as_secs().max(1);
        let all = format!(r#"last_over_time({{job="{JOB}",__name__=~"{PREFIX}.+"}}[{seconds}s])"#);
        let mut runs = BTreeMap::<Labels, Measurement>::new();
        for sample in self.query(&all).await? {
            let (value, mut labels) = (sample.number(), sample.metric);
            let name = labels.remove("__name__").unwrap_or_default();
            let name = name.strip_prefix(PREFIX).unwrap_or_default();
            let metric = Metric::VARIANTS.iter().find(|&&one| series(one).0 == name);
            let part = metric.and_then(|&metric| labels.remove(series(metric).1?));
            let run = runs.entry(labels).or_default();
            match (name, metric) {
                (_, Some(&metric)) => run.metrics.set(metric, &part.unwrap_or_default(), value),
                (STARTED, _) => {
                    let started = DateTime::from_timestamp_millis((value * 1e3).round() as i64);
                    run.started_at = started.unwrap_or_default();
                }
                (EXECUTED, _) if value == 1.0 => run.executed = Some(true),
                (UP, _) if value == 0.0 => run.executed = run.executed.or(Some(false)),
                _ => {}
            }
        }
        let named = |(mut labels, run): (Labels, Measurement)| Measurement {
            batch: labels.remove("instance").unwrap_or_default(),
            labels,
            ..run
        };
        Ok(runs.into_iter().map(named).collect())
    }

    /// Right after a batch, Prometheus does not have it yet, and two older ones would be compared.
    async fn await_scrape(&self) -> anyhow::Result<()> {
        // A gateway that has just restarted had no run in its last scrape.
        let last_scrape = format!(
            r#"max(timestamp({PREFIX}{UP}{{job="{JOB}"}})) or max(timestamp(pushgateway_build_info))"#
        );
        let (give_up, mut asked_at) = (Instant::now() + SCRAPE_PATIENCE, None);
        // Without a sample there is no gateway to wait for.
        while let Some(scraped) = self.query(&last_scrape).await?.pop() {
            if asked_at.is_none() {
                info!("Waiting for Prometheus to scrape the Pushgateway once more");
            }
            if scraped.number() > *asked_at.get_or_insert(scraped.value.0) {
                break;
            }
            ensure!(
                Instant::now() < give_up,
                "it no longer scrapes the Pushgateway"
            );
            sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    async fn query(&self, query: &str) -> anyhow::Result<Vec<Sample>> {
        #[derive(Deserialize)]
        struct Answer {
            data: Data,
            #[serde(default)]
            warnings: Vec<String>,
        }
        #[derive(Deserialize)]
        struct Data {
            result: Vec<Sample>,
        }
        let url = self.url.join("api/v1/query");
        let request = || self.http.get(url.clone()).query(&[("query", query)]);
        let answer: Answer = super::retry(|| super::json(request())).await?;
        // A store that did not answer is only a warning, and the wrong batches would be compared.
        let warnings = text::line(&answer.warnings.join("; "), 300);
        ensure!(warnings.is_empty(), "its answer may lack runs: {warnings}");
        Ok(answer.data.result)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use axum::http::StatusCode;

    use super::*;

    #[tokio::test]
    async fn a_timeout_is_tried_again_and_a_partial_answer_is_refused() {
        let has_timed_out = Arc::new(AtomicBool::new(false));
        let answer = async move || match has_timed_out.swap(true, Ordering::Relaxed) {
            false => Err(StatusCode::SERVICE_UNAVAILABLE),
            true => Ok(r#"{"data": {"result": []}, "warnings": ["remote read failed"]}"#),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let prometheus = Prometheus {
            http: crate::report::client().unwrap(),
            url: url.parse().unwrap(),
        };
        let error = prometheus.measurements(Duration::ZERO).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            "its answer may lack runs: remote read failed"
        );
    }
}
