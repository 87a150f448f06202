//! The commands, as processes in a folder of their own, against the simulator and the radiator.

mod files;
mod flags;
mod golden;
mod import;
mod load;
mod program;
mod real_data;
mod rounds;
mod scenarios;
mod slack;
mod submit;
mod upload;
mod upstream;
mod zebrunner;

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use assay::sim;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::radiator::{Server, TOKEN, assert_holds};

const BUNDLED: &str = "--env lab load local_acceptance";
/// Of the bundled suite's two queries to bte, one is never answered.
const ONE_HANGS: &str = "faults: [{service: bte, effect: hang, first: 1}]";

/// A working directory, with a configuration whose only environment is a simulator.
struct Desk {
    folder: TempDir,
    sim: String,
}

struct Ended {
    code: i32,
    stdout: String,
    /// Standard error, then standard output.
    said: String,
}

impl Desk {
    /// The simulator also serves `/suites.zip`, which holds the suite `mine`; `/once.zip`, the
    /// same for one download; and `/slow.zip`, which never comes.
    async fn new(settings: &str) -> Self {
        let once = Arc::new(Mutex::new(archive()));
        let once = async move || std::mem::take(&mut *once.lock().unwrap());
        let router = axum::Router::new()
            .route("/once.zip", axum::routing::get(once))
            .route("/suites.zip", axum::routing::get(async || archive()))
            .route("/slow.zip", axum::routing::get(std::future::pending::<()>))
            .fallback_service(sim::router(
                sim::Settings::parse(settings.as_bytes()).unwrap(),
            ));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sim = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, router).await });
        let off = json!({"enabled": false});
        let lab = json!({
            "settle": "1s", "nodeNormalizer": format!("{sim}/nodenorm"), "viewer": format!("{sim}/view"),
            "services": {"ars": {"url": sim}, "bte": {"url": format!("{sim}/ara/bte")}},
        });
        let config = json!({
            "suites": {"url": format!("{sim}/none.zip")},
            "environments": {"lab": lab, "dev": off, "ci": off, "test": off, "prod": off},
        });
        let folder = TempDir::new().unwrap();
        let desk = Self { folder, sim };
        desk.write("config.yaml", config.to_string());
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// `line` starts with the name to call the binary by. `SIM` stands for the simulator's address.
    fn command(&self, line: &str) -> Command {
        let line = line.replace("SIM", &self.sim);
        let mut words = line.split_whitespace();
        let link = self.path(words.next().unwrap());
        if !link.exists() {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_assay"), &link).unwrap();
        }
        let mut command = Command::new(link);
        command.args(words).args(["--config", "config.yaml"]);
        command.current_dir(&self.folder).env_clear();
        command.kill_on_drop(true);
        command
    }

    async fn run(&self, line: &str) -> Ended {
        end(&mut self.command(line)).await
    }

    /// Sends `signal` once the first query has been judged, and gives the exit status.
    async fn interrupt(&self, line: &str, signal: &str) -> i32 {
        let mut command = self.command(line);
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        while !log.next_line().await.unwrap().unwrap().contains("[1/") {}
        let kill = format!("kill -{signal} {}", process.id().unwrap());
        end(Command::new("sh").args(["-c", &kill]))
            .await
            .expect(0, "");
        process.wait().await.unwrap().code().unwrap()
    }

    /// The names in a folder of `test_results` that have `part` in them, in order.
    fn names(&self, folder: &str, part: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path("test_results").join(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names.filter(|name| name.contains(part)));
        names.sort();
        names
    }

    /// The text of the only such file.
    #[track_caller]
    fn file(&self, folder: &str, part: &str) -> String {
        let names = self.names(folder, part);
        assert_eq!(names.len(), 1, "{part}: {names:?}");
        fs::read_to_string(self.path("test_results").join(folder).join(&names[0])).unwrap()
    }

    #[track_caller]
    fn json(&self, folder: &str, part: &str) -> Value {
        serde_json::from_str(&self.file(folder, part)).unwrap()
    }

    async fn queries(&self) -> Vec<Value> {
        let log = reqwest::get(format!("{}/sim/log", self.sim)).await.unwrap();
        log.json().await.unwrap()
    }
}

async fn end(command: &mut Command) -> Ended {
    let output = command.output().await.unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    Ended {
        code: output.status.code().unwrap(),
        said: String::from_utf8(output.stderr).unwrap() + &stdout,
        stdout,
    }
}

impl Ended {
    #[track_caller]
    fn expect(self, code: i32, words: &str) -> Self {
        let (got, said) = (self.code, &self.said);
        assert!(
            got == code && said.contains(words),
            "expected {code} and {words:?}, got {got}:\n{said}"
        );
        self
    }
}

/// One asset, in a case that names its environment. The simulator ranks CHEBI:6801 first.
fn suite(expected_output: &str) -> String {
    let asset = json!({
        "id": "A", "name": "=SUM(1,2) \"quoted\"", "input_id": "MONDO:0005148",
        "input_category": "biolink:Disease", "predicate_id": "biolink:treats",
        "output_id": "CHEBI:6801", "expected_output": expected_output,
    });
    let case = json!({
        "id": "C", "test_env": "lab", "test_case_objective": "AcceptanceTest", "test_assets": [asset],
    });
    json!({"id": "mine", "test_cases": {"C": case}}).to_string()
}

fn archive() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    zip.start_file("Tests-main/test_suites/mine.json", options)
        .unwrap();
    zip.write_all(suite("TopAnswer").as_bytes()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn reporting_to(server: &Server) -> String {
    format!("--radiator_url {} --radiator_token {TOKEN}", server.url)
}
