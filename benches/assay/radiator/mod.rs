//! The radiator with five years of history: how fast it takes them in, and then answers.

mod history;

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use bytesize::ByteSize;
use comfy_table::{Table, presets};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{Bench, process, variable};
use history::{AGENTS, Cycle, DISTINCT_WEEKS, ENVS, SUITES};

pub const TOKEN: &str = "bench";
const SAMPLES: usize = 40;
/// Each sample puts another cycle's values in place of the capitals.
const READS: [&str; 34] = [
    "/",
    "/?page=60",
    "/runs/RUN",
    "/runs/RUN?q=disease+7",
    "/runs/RUN?per_page=all",
    "/runs/LOAD",
    "/runs/RUN/diff",
    "/assets/acceptance_0/Asset_ASSET",
    "/trends?env=ENV&days=365",
    "/grid?days=90",
    "/performance?days=365",
    "/weekly?week_of=DAY",
    "/cycles/CYCLE",
    "/api/runs?limit=500",
    "/api/runs/latest?suite=mvp_tests&env=ENV",
    "/api/runs/RUN",
    "/api/runs/RUN/results",
    "/api/runs/RUN/results?format=csv",
    "/api/runs/RUN/pks",
    "/api/runs/RUN/export/results.csv",
    "/api/runs/RUN/export/junit.xml",
    "/api/runs/RUN/export/run.json",
    "/api/runs/RUN/summary",
    "/api/runs/RUN/progress",
    "/api/runs/RUN/history",
    "/api/live",
    "/api/measurements",
    "/api/cycles",
    "/api/cycles/CYCLE",
    "/api/digest?until=DAY",
    "/api/runs/RUN/history.png",
    "/api/runs/LOAD/performance.png",
    "/api/cycles/CYCLE/board.png",
    "/api/digest.png?until=DAY",
];

/// Returns how many rows it ran.
pub async fn run(bench: &Bench) -> anyhow::Result<usize> {
    let weeks = variable("WEEKS").map_or(Ok(250), |weeks| weeks.parse())?;
    let mut columns = Vec::new();
    for (name, url) in [
        ("radiator/sqlite", Some("sqlite://radiator.db".to_owned())),
        ("radiator/postgres", variable("ASSAY_TEST_POSTGRES")),
    ] {
        if bench.selects(name) {
            let url = url.context("there is no PostgreSQL: run `make bench`")?;
            columns.push([vec![name.to_owned()], measure(&url, weeks).await?].concat());
        }
    }
    if !columns.is_empty() {
        let mut labels = vec![format!("{} runs", weeks * ENVS.len() * SUITES.len())];
        labels.push("Agent results stored a second".to_owned());
        labels.extend(READS.map(|path| format!("{path}, median and p95")));
        labels.push("Peak resident memory".to_owned());
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        for (row, label) in labels.iter().enumerate() {
            table.add_row(
                [label]
                    .into_iter()
                    .chain(columns.iter().map(|cells| &cells[row])),
            );
        }
        println!("{table}\n");
    }
    Ok(columns.len())
}

async fn measure(database: &str, weeks: usize) -> anyhow::Result<Vec<String>> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let server = Server::start(database, folder.path()).await?;
    let mut cells = vec![format!("{:.0}", server.fill(weeks).await?)];
    let mut luck = fastrand::Rng::with_seed(1);
    for pattern in READS {
        let mut times = Vec::new();
        for _ in 0..SAMPLES {
            let cycle = Cycle {
                weeks_ago: luck.usize(..weeks),
                env: luck.usize(..ENVS.len()),
            };
            let path = pattern
                .replace("RUN", &cycle.id(SUITES[0].0).to_string())
                .replace("LOAD", &cycle.id(SUITES[2].0).to_string())
                .replace("CYCLE", &cycle.id("cycle").to_string())
                .replace("ENV", ENVS[cycle.env])
                .replace("ASSET", &luck.usize(..8).to_string())
                .replace("DAY", &cycle.start().date_naive().to_string());
            times.push(server.call(Method::GET, &path, Bytes::new()).await?);
        }
        times.sort();
        let at = |percent: usize| times[SAMPLES * percent / 100 - 1].as_secs_f64() * 1e3;
        cells.push(format!("{:.1}, {:.1} ms", at(50), at(95)));
    }
    cells.push(
        server
            .peak_memory()
            .map_or("unknown".to_owned(), |peak| peak.to_string()),
    );
    Ok(cells)
}

pub struct Server {
    process: Child,
    pub url: String,
    http: reqwest::Client,
}

impl Server {
    pub async fn start(database: &str, folder: &std::path::Path) -> anyhow::Result<Self> {
        let credentials = ["TOKEN", "USERNAME", "PASSWORD", "SESSION_SECRET"];
        let mut process = Command::new(process::assay())
            .args(["radiator", "serve", "--listen", "127.0.0.1:0"])
            .env_clear()
            .envs(credentials.map(|name| (format!("RADIATOR_{name}"), TOKEN)))
            .env("RADIATOR_DATABASE_URL", database)
            .current_dir(folder)
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("there is no release build: run `make bench`")?;
        let mut lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        let line = lines.next_line().await?.unwrap_or_default();
        let url = line.strip_prefix("listening on ");
        Ok(Self {
            process,
            url: url.context("the radiator did not start")?.to_owned(),
            http: reqwest::Client::builder().no_proxy().build()?,
        })
    }

    /// The time until the last byte of the answer.
    async fn call(&self, method: Method, path: &str, body: Bytes) -> anyhow::Result<Duration> {
        let request = self.http.request(method, format!("{}{path}", self.url));
        let started = Instant::now();
        let answer = request.bearer_auth(TOKEN).body(body).send().await?;
        answer.error_for_status()?.bytes().await?;
        Ok(started.elapsed())
    }

    /// Uploads one call at a time, and returns the agent results stored a second.
    async fn fill(&self, weeks: usize) -> anyhow::Result<f64> {
        let week = |week| SUITES.map(|suite| history::batches(week, suite));
        let distinct = Vec::from_iter((0..DISTINCT_WEEKS).map(week));
        let (started, mut stored) = (Instant::now(), 0);
        for weeks_ago in (0..weeks).rev() {
            for env in 0..ENVS.len() {
                let cycle = Cycle { weeks_ago, env };
                let batches = &distinct[(weeks_ago + env) % DISTINCT_WEEKS];
                for ((suite, assets), batches) in SUITES.into_iter().zip(batches) {
                    self.report(cycle, suite, batches).await?;
                    stored += assets * AGENTS.len();
                }
            }
        }
        Ok(stored as f64 / started.elapsed().as_secs_f64())
    }

    async fn report(&self, cycle: Cycle, suite: &str, batches: &[Bytes]) -> anyhow::Result<()> {
        let run = format!("/api/ingest/runs/{}", cycle.id(suite));
        let opening = cycle.opening(suite).to_string();
        self.call(Method::POST, "/api/ingest/runs", opening.into())
            .await?;
        for batch in batches {
            self.call(Method::POST, &format!("{run}/results"), batch.clone())
                .await?;
        }
        let closing = json!({"ended_at": cycle.start()}).to_string();
        self.call(Method::PATCH, &run, closing.into())
            .await
            .map(drop)
    }

    /// Only Linux says.
    fn peak_memory(&self) -> Option<ByteSize> {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.id()?)).ok()?;
        let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        kibibytes.parse().ok().map(ByteSize::kib)
    }
}
