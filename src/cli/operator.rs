//! `assay operator`, and `assay job`, which is what its Jobs run.

use std::path::PathBuf;
use std::process::ExitCode;

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::listen;
use crate::config::BaseUrl;
use crate::operator::{self, intake};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// Environments, destinations and runner pods. It is read again when it changes
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where to serve the intake and /healthz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Where to serve /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9090")]
    metrics_listen: String,
    /// Run only the resources in this namespace
    #[arg(long, value_name = "NAME")]
    watch_namespace: Option<String>,
    /// Where runner pods reach the intake
    #[arg(long, value_name = "URL")]
    intake_url: BaseUrl,
    /// A Secret in the operator's namespace with SLACK_WEBHOOK_URL, RADIATOR_TOKEN and the like
    #[arg(long, value_name = "NAME")]
    existing_secret: Option<String>,
    /// A Secret in which to make up the radiator's credentials that the other lacks
    #[arg(long, value_name = "NAME")]
    generated_secret: Option<String>,
}

pub async fn run(args: Args, stop: CancellationToken) -> anyhow::Result<ExitCode> {
    let client = operator::connect().await?;
    let own_image = operator::own_image(&client).await?;
    let settings = operator::Settings {
        config: operator::ConfigFile::open(args.config, own_image)?,
        watch_namespace: args.watch_namespace,
        intake_url: args.intake_url,
        existing_secret: args.existing_secret,
        generated_secret: args.generated_secret,
    };
    let listener = listen::bind(&args.listen).await?;
    let metrics_listener = listen::bind(&args.metrics_listen).await?;
    operator::run(client, settings, listener, metrics_listener, stop).await?;
    Ok(ExitCode::SUCCESS)
}

pub fn copy_self(folder: &std::path::Path) -> anyhow::Result<ExitCode> {
    operator::guest::copy_self(folder).map(|()| ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct JobArgs {
    #[arg(long)]
    intake_url: BaseUrl,
    #[arg(long)]
    run_id: Uuid,
}

pub async fn job(args: JobArgs, stop: CancellationToken) -> anyhow::Result<ExitCode> {
    crate::runner::process::shield()?;
    let client = intake::client::Client {
        http: report::client()?,
        url: args.intake_url,
        run_id: args.run_id,
        key: Uuid::new_v4(),
    };
    Ok(client.run(stop).await.exit_code().into())
}
