//! `assay results`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use chrono::Utc;
use tokio::time::timeout;
use tracing::{info, warn};
use uuid::Uuid;

use super::handle::{Handle, Seen, State};
use super::{Connection, Home, follow};
use crate::api::ConditionType::Reported;
use crate::api::Truth;
use crate::cli::flags::RadiatorFlags;
use crate::config::{Config, Secret, Secrets};
use crate::local::Output;
use crate::operator::remote::Cluster;
use crate::report::{self, Radiator};
use crate::results::files::{Findings, Links};
use crate::results::{FiledRun, ResultFile};

#[derive(clap::Args)]
pub struct Args {
    /// A TestRun, Sweep or RunCycle, as NAME or KIND/NAME; or a run's id
    run: String,
    /// Where the files go. Each step of a round gets a folder in it
    #[arg(
        long,
        alias = "output_dir",
        value_name = "DIR",
        default_value = "test_results"
    )]
    output_dir: PathBuf,
    #[command(flatten)]
    radiator: RadiatorFlags,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    home: Home,
}

enum Source {
    Direct(Radiator),
    ThroughCluster {
        cluster: Cluster,
        home: String,
        token: Secret,
    },
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runs = match args.run.parse::<Uuid>() {
        Ok(id) => vec![(None, id)],
        Err(_) => started(&args).await?,
    };
    let source = Source::find(&args).await?;
    let mut status = ExitCode::SUCCESS;
    for (step, id) in runs {
        let folder = args
            .output_dir
            .join(step.unwrap_or_default().trim_start_matches("infores:"));
        if let Err(error) = fetch(&source, id, folder).await {
            eprintln!("assay: cannot fetch run {id}: {error:#}");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// The runs of the current attempt or round, with their steps' names if they are a round's.
async fn started(args: &Args) -> anyhow::Result<Vec<(Option<String>, Uuid)>> {
    let (handle, seen) = Handle::find(&args.connection.open().await?, &args.run).await?;
    if State::of(&seen).has_ended() {
        // A pipeline asks as soon as the run has ended, which is before the radiator has all of it.
        let is_told =
            |seen: &Seen| Ok(State::of(seen).conditions.status(Reported) != Truth::Unknown);
        let _ = timeout(
            Duration::from_mins(1),
            follow::until(&handle, &seen, is_told),
        )
        .await;
    }
    let State { run_id, steps, .. } = State::of(&seen);
    let steps = steps
        .into_iter()
        .filter_map(|step| Some((Some(step.name), step.run_id?)));
    let runs = Vec::from_iter(steps.chain(run_id.map(|id| (None, id))));
    ensure!(!runs.is_empty(), "{handle} has not started");
    Ok(runs)
}

async fn fetch(source: &Source, id: Uuid, folder: PathBuf) -> anyhow::Result<()> {
    let filed: FiledRun = serde_json::from_str(&source.read(&format!("api/runs/{id}")).await?)?;
    let (run, outcome) = (filed.run(), filed.outcome(Utc::now()));
    let has_ended = filed.has_ended();
    if has_ended && !outcome.executed() {
        warn!("Run {id} is not whole: {}", outcome.message);
    }
    std::fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
    let mut files = Vec::new();
    for name in filed.file_names {
        ensure!(
            ResultFile::is_plain_name(&name),
            "the radiator names a file {name:?}"
        );
        let content = source.read(&format!("api/runs/{id}/files/{name}")).await?;
        files.push(ResultFile { name, content });
    }
    let output = Output {
        folder,
        test_report: true,
    };
    output.write_beside_earlier(&files, &[])?;
    let findings = Findings {
        run: &run,
        results: &filed.results,
        outcome: &outcome,
    };
    output.write(&findings, &Links::default())?;
    let folder = output.folder.display();
    ensure!(
        has_ended,
        "the radiator has not seen it end, so {folder} has only a part of it"
    );
    info!("Run {id} is in {folder}");
    Ok(())
}

impl Source {
    async fn find(args: &Args) -> anyhow::Result<Self> {
        let token = args
            .radiator
            .secrets()
            .get(Secrets::RADIATOR_TOKEN)
            .cloned();
        if let Some(url) = args.radiator.addresses(Config::load(None)?.radiator)?.url {
            let token = token.context("set RADIATOR_TOKEN, or give --radiator_token")?;
            return Ok(Self::Direct(Radiator {
                http: report::client()?,
                url,
                token,
            }));
        }
        let client = args.connection.open().await?;
        let (cluster, home) = (Cluster { client }, args.home.assay_namespace.clone());
        let token = match token {
            Some(token) => token,
            None => cluster
                .generated_token(&home)
                .await
                .context("set RADIATOR_TOKEN, as the cluster's cannot be read")?,
        };
        Ok(Self::ThroughCluster {
            cluster,
            home,
            token,
        })
    }

    async fn read(&self, path: &str) -> anyhow::Result<String> {
        match self {
            Self::Direct(radiator) => Ok(radiator.read(path).await?),
            Self::ThroughCluster {
                cluster,
                home,
                token,
            } => cluster.read_radiator(home, token, path).await,
        }
    }
}
