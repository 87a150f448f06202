//! Pushes a run's metrics to a Prometheus Pushgateway, in a group of its own.

use std::fmt::Write;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use chrono::Utc;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::Failure;
use crate::config::BaseUrl;
use crate::results::{Labels, Measurement, Metric};

pub(super) const JOB: &str = "assay-run";
pub(super) const PREFIX: &str = "assay_scenario_";
pub(super) const UP: &str = "up";
pub(super) const EXECUTED: &str = "executed";
pub(super) const STARTED: &str = "start_time_seconds";

/// The labels that are set here, and so are no run's own.
pub const RESERVED: [&str; 6] = [
    "job",
    "instance",
    "run",
    "software_version",
    "device",
    "users",
];

/// A metric's name after the prefix, and the label of its parts.
pub(super) fn series(metric: Metric) -> (&'static str, Option<&'static str>) {
    match metric {
        Metric::Time => ("duration_seconds", None),
        Metric::Cpu => ("cpu_seconds", None),
        Metric::Mem => ("memory_bytes", None),
        Metric::Io => ("io_bytes", None),
        Metric::Du => ("disk_bytes", None),
        Metric::Net => ("network_bytes", Some("device")),
        Metric::PassRate => ("pass_ratio", None),
        Metric::P99 => ("p99_seconds", Some("users")),
        Metric::Knee => ("knee_concurrency", None),
    }
}

#[derive(Clone, Debug)]
pub struct Pushgateway {
    pub http: reqwest::Client,
    pub url: BaseUrl,
}

impl Pushgateway {
    /// `number` tells apart the runs of a batch that have the same labels.
    pub async fn push(&self, run: &Measurement, number: usize) -> Result<(), Failure> {
        let mut labels = run.labels.clone();
        labels.insert("instance".into(), run.batch.clone());
        labels.insert("run".into(), number.to_string());
        labels.insert("software_version".into(), env!("CARGO_PKG_VERSION").into());
        let request = self.http.put(self.group(&labels)).body(exposition(run));
        super::send(request).await.map(drop)
    }

    /// A gateway keeps a group for ever, and Prometheus stores it anew with every scrape.
    pub async fn forget_older_than(&self, age: Duration) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Listing {
            data: Vec<Group>,
        }
        #[derive(Deserialize)]
        struct Group {
            labels: Labels,
            push_time_seconds: Value,
        }
        let listing: Listing = super::json(self.http.get(self.url.join("api/v1/metrics"))).await?;
        let oldest = (Utc::now() - age).timestamp_millis() as f64 / 1e3;
        for mut group in listing.data {
            let pushed = group.push_time_seconds["metrics"][0]["value"].as_str();
            let pushed = pushed.and_then(|seconds| seconds.parse::<f64>().ok());
            let is_own = group.labels.remove("job").is_some_and(|job| job == JOB);
            if is_own && pushed.is_some_and(|pushed| pushed < oldest) {
                super::send(self.http.delete(self.group(&group.labels))).await?;
            }
        }
        Ok(())
    }

    /// Base64 is the only way to have a slash in a value.
    fn group(&self, labels: &Labels) -> Url {
        let labels = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels =
            labels.map(|(name, value)| format!("/{name}@base64/{}", URL_SAFE.encode(value)));
        self.url
            .join(&format!("metrics/job/{JOB}{}", String::from_iter(labels)))
    }
}

/// Prometheus's text format. The gateway does not take OpenMetrics.
fn exposition(run: &Measurement) -> String {
    let flag = |is_set: bool| f64::from(u8::from(is_set));
    let started = run.started_at.timestamp_millis() as f64 / 1e3;
    let mut samples = vec![
        (UP, String::new(), flag(run.executed.is_none())),
        (EXECUTED, String::new(), flag(run.executed == Some(true))),
        (STARTED, String::new(), started),
    ];
    for (metric, part, value) in run.metrics.all() {
        let (name, label) = series(metric);
        let label = label.map(|label| format!("{{{label}={part:?}}}"));
        samples.push((name, label.unwrap_or_default(), value));
    }
    let mut text = String::new();
    for family in samples.chunk_by(|a, b| a.0 == b.0) {
        writeln!(text, "# TYPE {PREFIX}{} gauge", family[0].0).ok();
        for (name, label, value) in family {
            writeln!(text, "{PREFIX}{name}{label} {value}").ok();
        }
    }
    text
}
