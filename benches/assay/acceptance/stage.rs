//! The services and files that one row's tools run against, all on loopback.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Context;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use indexmap::IndexMap;
use serde_json::json;
use serde_json::value::RawValue;
use tempfile::TempDir;
use tokio_util::io::ReaderStream;

use super::{Row, Suite, Target};
use crate::process::{self, Simulator, Usage};

pub const RUN: &str = "run.yaml";
pub const CONFIG: &str = "config.yaml";
const ARCHIVE: &str = "suites.zip";
const ANSWER: &str = "answer.json";

pub struct Stage {
    pub suite: &'static str,
    pub suites_url: String,
    pub target: &'static str,
    pub target_url: String,
    folder: TempDir,
    simulator: Simulator,
    replays: Arc<AtomicUsize>,
    queries: usize,
}

impl Stage {
    pub async fn set(row: &Row, data: &Path) -> anyhow::Result<Self> {
        let (folder, replays) = (tempfile::tempdir()?, Arc::default());
        let simulator = Simulator::start(row.simulator)?;
        let files_url = serve(folder.path(), Arc::clone(&replays)).await?;
        let (target, target_url) = match row.target {
            Target::Ars => ("ars", simulator.url.clone()),
            Target::Ara => ("aragorn", format!("{}/ara/aragorn", simulator.url)),
            Target::Replay(file) => {
                unpack(&data.join("responses").join(file), folder.path())?;
                ("aragorn", files_url.clone())
            }
        };
        let stage = Self {
            suite: pack(row.suite, data, folder.path())?,
            suites_url: format!("{files_url}/{ARCHIVE}"),
            target,
            target_url,
            folder,
            simulator,
            replays,
            queries: 0,
        };
        stage.write_resources(row.suite)?;
        Ok(stage)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Also gives the number of queries that the target got from `command`.
    pub async fn measure(&mut self, command: &Command) -> anyhow::Result<(Usage, usize)> {
        let usage = process::measure(command, self.folder()).await?;
        let before = self.queries;
        self.queries = self.simulator.log().await?.len() + self.replays.load(Relaxed);
        Ok((usage, self.queries - before))
    }

    fn write_resources(&self, suite: Suite) -> io::Result<()> {
        let config = json!({
            "suites": {"url": self.suites_url},
            "environments": {"lab": {
                "nodeNormalizer": format!("{}/nodenorm", self.simulator.url),
                "services": {self.target: {"url": self.target_url}},
            }},
        });
        let from = matches!(suite, Suite::Bundled).then(|| json!({"bundled": true}));
        let run = json!({
            "apiVersion": "assay.run/v1alpha1", "kind": "TestRun", "metadata": {"name": "bench"},
            "spec": {
                "environment": "lab",
                "target": {"name": self.target},
                "suite": {"name": self.suite, "from": from, "trapiVersion": "1.6.0"},
            },
        });
        fs::write(self.folder().join(CONFIG), config.to_string())?;
        fs::write(self.folder().join(RUN), run.to_string())
    }
}

/// Serves the archive and the captured answer.
async fn serve(folder: &Path, replays: Arc<AtomicUsize>) -> io::Result<String> {
    async fn body(path: PathBuf) -> Body {
        let file = tokio::fs::File::open(path).await.expect("it was written");
        Body::from_stream(ReaderStream::with_capacity(file, 64 << 10))
    }
    let (archive, answer) = (folder.join(ARCHIVE), folder.join(ANSWER));
    let replay = move |_query: Bytes| {
        replays.fetch_add(1, Relaxed);
        body(answer)
    };
    let router = axum::Router::new()
        .route(&format!("/{ARCHIVE}"), get(move || body(archive)))
        .route("/query", post(replay));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

fn unpack(answer: &Path, folder: &Path) -> anyhow::Result<u64> {
    let mut file = File::open(answer).with_context(|| answer.display().to_string())?;
    let mut plain = File::create(folder.join(ANSWER))?;
    Ok(match answer.extension().is_some_and(|end| end == "gz") {
        true => io::copy(&mut flate2::read::GzDecoder::new(file), &mut plain)?,
        false => io::copy(&mut file, &mut plain)?,
    })
}

/// Puts the suite in an archive like the published one, and gives its name.
fn pack(suite: Suite, data: &Path, folder: &Path) -> anyhow::Result<&'static str> {
    let (Suite::Real(name) | Suite::Tenfold(name)) = suite else {
        return Ok("local_acceptance");
    };
    let path = data.join(format!("suites/{name}.json"));
    let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let mut archive = zip::ZipWriter::new(File::create(folder.join(ARCHIVE))?);
    let options = zip::write::SimpleFileOptions::default();
    archive.start_file(format!("Tests/test_suites/{name}.json"), options)?;
    match suite {
        Suite::Tenfold(_) => write_tenfold(&text, &mut archive)?,
        _ => archive.write_all(text.as_bytes())?,
    }
    archive.finish()?;
    Ok(name)
}

pub fn write_tenfold(suite: &str, out: &mut impl Write) -> anyhow::Result<()> {
    let fields: IndexMap<&str, &RawValue> = serde_json::from_str(suite)?;
    let cases: IndexMap<&str, &RawValue> = serde_json::from_str(fields["test_cases"].get())?;
    let mut before = r#"{"test_cases": ["#;
    for copy in 0..10 {
        for case in cases.values() {
            let mut case = case.get().to_owned();
            for start in ["TestCase_", "MONDO:", "CHEBI:", "NCBIGene:", "COMPOUND:"] {
                case = case.replace(start, &format!("{start}{}", 900 + copy));
            }
            write!(out, "{before}{case}")?;
            before = ",";
        }
    }
    Ok(write!(out, "]}}")?)
}
