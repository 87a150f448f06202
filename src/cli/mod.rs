//! Flags and terminal output.

mod cluster;
mod cmp;
mod crds;
mod demo;
mod digest;
mod flags;
mod golden;
mod import;
mod invocation;
mod launch;
mod library;
mod lint;
mod listen;
mod operator;
mod program;
mod progress;
mod push;
mod radiator;
mod round;
mod run;
mod scenarios;
mod sim;
mod spec;
mod subject;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Runs tests against shared environments, one at a time, and reports what happened.
#[derive(Parser)]
#[command(name = "assay", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How much to log, on standard error
    #[arg(
        long,
        alias = "log_level",
        env = "RADIATOR_LOG_LEVEL",
        hide_env = true,
        global = true,
        ignore_case = true,
        default_value = "info"
    )]
    log_level: LogLevel,
    /// How to write log lines
    #[arg(long, global = true, ignore_case = true, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Run a suite, or the resources in a file, here, with no cluster
    Run(run::Args),
    /// Run one suite against several services, one after another
    Sweep(round::SweepArgs),
    /// Run acceptance, pathfinder and performance suites, one after another
    Cycle(round::CycleArgs),
    #[command(flatten)]
    Cluster(cluster::Command),
    /// List the scenarios in a file, and their parameters
    List(scenarios::ListArgs),
    /// Compare each scenario's newest batch with an earlier one, and fail on a regression
    Cmp(cmp::Args),
    /// Check suites and resources, offline
    Lint(lint::Args),
    /// The dashboard
    Radiator(radiator::Args),
    /// Run resources as Jobs in a cluster
    Operator(operator::Args),
    /// Carry out one attempt, in the pod that the operator made for it
    #[command(hide = true)]
    Job(operator::JobArgs),
    /// Copy this binary to a folder, from where it runs in any image
    #[command(hide = true)]
    CopySelf { folder: std::path::PathBuf },
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print a script that completes Assay's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Try Assay in one process, against the simulator
    Demo(demo::Args),
    /// Serve a simulated Translator stack and Slack inbox
    Sim(sim::Args),
}

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Error,
    #[value(alias = "warn")]
    Warning,
    Info,
    Debug,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse_from(invocation::arguments(std::env::args_os(), Cli::command()));
    start_logging(cli.log_level, cli.log_format);
    let run = || {
        let mut runtime = match &cli.command {
            // The allocator keeps, for each thread, as much as its largest page once took.
            Command::Radiator(args) if args.serves() => {
                tokio::runtime::Builder::new_current_thread()
            }
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = runtime.enable_all().build()?;
        let status = runtime.block_on(dispatch(cli.command));
        // A stopped run may have left a thread reading a suite or resolving a name.
        runtime.shutdown_background();
        status
    };
    run().unwrap_or_else(|error| {
        eprintln!("assay: {error:#}");
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}

/// A mistake in the arguments that the parser cannot see. It exits as the parser's own do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

async fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    let stop = stop_on_signal()?;
    match command {
        Command::Run(args) => run::run(args, stop).await,
        Command::Sweep(args) => round::sweep(args, stop).await,
        Command::Cycle(args) => round::cycle(args, stop).await,
        Command::Radiator(args) => radiator::run(args, stop).await,
        Command::Cluster(command) => cluster::run(command, stop).await,
        Command::List(args) => scenarios::list(args),
        Command::Cmp(args) => stop
            .run_until_cancelled(cmp::run(args))
            .await
            .unwrap_or(Ok(ExitCode::FAILURE)),
        Command::Lint(args) => lint::run(args),
        Command::Operator(args) => operator::run(args, stop).await,
        Command::Job(args) => operator::job(args, stop).await,
        Command::CopySelf { folder } => operator::copy_self(&folder),
        Command::Demo(args) => demo::run(args, stop).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "assay", &mut script);
            std::io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Crds(args) => crds::run(args),
        Command::Sim(args) => sim::run(args, stop).await,
    }
}

fn start_logging(level: LogLevel, format: LogFormat) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warning => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Libraries log URLs and headers at their lower levels.
    let filter = Targets::new()
        .with_target("assay", level)
        .with_default(level.min(Level::WARN));
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(|| progress::LogWriter);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .init();
}

/// Cancelled by the first Ctrl-C or SIGTERM. A second Ctrl-C ends the process without reporting.
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    const PROGRAMS_END_WITHIN: std::time::Duration = std::time::Duration::from_millis(1500);
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = CancellationToken::new();
    let cancel = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => if cancel.is_cancelled() {
                    tokio::time::sleep(PROGRAMS_END_WITHIN).await;
                    std::process::exit(1);
                },
                _ = terminate.recv() => {}
            }
            cancel.cancel();
        }
    });
    Ok(stop)
}
