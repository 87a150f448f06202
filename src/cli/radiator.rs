//! `assay radiator`

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use super::flags::RadiatorFlags;
use super::{Usage, digest, import, library, listen, push};
use crate::config::Secrets;
use crate::radiator::{self, Credentials, Settings, Store, backup, demo};
use crate::text::plural;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    radiator: RadiatorFlags,
}

impl Args {
    pub fn serves(&self) -> bool {
        matches!(self.command, Command::Serve(_))
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve the dashboard and its API
    ///
    /// Needs RADIATOR_TOKEN, RADIATOR_USERNAME, RADIATOR_PASSWORD and RADIATOR_SESSION_SECRET,
    /// in the environment or in a --secrets-dir.
    Serve(Serve),
    /// Upload runs that were saved as radiator_<run id>.json. Safe to repeat
    Push(push::Args),
    /// Bring history from Zebrunner or another radiator. Safe to repeat, and goes on where it stopped
    Import(Box<import::Args>),
    /// Post each environment's latest runs to Slack, against the runs before them
    Digest(digest::Args),
    /// Write every run in the database to one file. The server may be running
    Backup(Archive),
    /// Add a backup's runs to a database of either kind. Safe to repeat
    Restore(Archive),
    /// Fill a database that has no real runs with made-up history, to look around in
    Demo(Demo),
}

#[derive(clap::Args)]
struct Database {
    /// sqlite://PATH, created if it is missing, or postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(
        long,
        value_name = "URL",
        env = "RADIATOR_DATABASE_URL",
        hide_env_values = true,
        default_value = "sqlite://radiator.db"
    )]
    database_url: String,
}

#[derive(clap::Args)]
struct Archive {
    /// The backup, or - for standard output or input
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

#[derive(clap::Args)]
struct Demo {
    /// How far back the history goes
    #[arg(long, default_value = "75", value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
    #[command(flatten)]
    database: Database,
}

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8000")]
    listen: String,
    #[command(flatten)]
    database: Database,
    /// A folder of credentials, each in a file named like its variable. May be repeated: the
    /// environment wins, then the first folder that has the name
    #[arg(long, value_name = "DIR")]
    secrets_dir: Vec<PathBuf>,
    /// Whether a login needs HTTPS. On localhost it never does
    #[arg(
        long,
        value_name = "BOOL",
        env = "RADIATOR_SECURE_COOKIES",
        default_value = "true",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new()
    )]
    secure_cookies: bool,
    /// Whether anyone who can reach it may read it, without a login or the token
    #[arg(
        long,
        value_name = "BOOL",
        env = "RADIATOR_OPEN_READS",
        default_value = "false",
        action = ArgAction::Set,
        value_parser = BoolishValueParser::new()
    )]
    open_reads: bool,
    /// The environments that the run grid greys out, separated by commas
    #[arg(
        long,
        value_name = "NAMES",
        env = "RADIATOR_EXCLUDED_ENVS",
        default_value = "dev",
        value_delimiter = ','
    )]
    excluded_envs: Vec<String>,
    #[command(flatten)]
    library: library::LibraryFlags,
}

pub async fn run(args: Args, stop: CancellationToken) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Serve(server) => {
            let misplaced = "--radiator_url and --radiator_token are for uploading, not for serve";
            ensure!(args.radiator.is_empty(), Usage(misplaced.into()));
            serve(server, stop).await
        }
        Command::Digest(digest) => digest::run(digest, &args.radiator, stop).await,
        Command::Push(files) => push::run(files, &args.radiator, stop).await,
        Command::Import(import) => import::run(*import, &args.radiator, stop).await,
        Command::Backup(archive) => {
            chore(&archive.database, stop, async |store| {
                back_up(store, &archive.file).await
            })
            .await
        }
        Command::Restore(archive) => {
            chore(&archive.database, stop, async |store| {
                restore(store, &archive.file).await
            })
            .await
        }
        Command::Demo(Demo { days, database }) => {
            chore(&database, stop, async |store| {
                let added = demo::fill(store, days).await?;
                Ok(format!(
                    "Added {added} made-up runs. `assay radiator serve` shows them."
                ))
            })
            .await
        }
    }
}

async fn serve(args: Serve, stop: CancellationToken) -> anyhow::Result<ExitCode> {
    let credentials = Credentials::new(Secrets::from_env(), args.secrets_dir)?;
    let store = Store::open(&args.database.database_url).await?;
    let library = args.library.connect().await?;
    let listener = listen::bind_and_say(&args.listen).await?;

    let settings = Settings {
        secure_cookies: args.secure_cookies,
        open_reads: args.open_reads,
        excluded_envs: args.excluded_envs,
        library,
    };
    let router = radiator::router(store.clone(), credentials, settings);
    radiator::serve(listener, router, stop).await?;
    store.close().await;
    Ok(ExitCode::SUCCESS)
}

/// Does some work on the database. What it says goes to standard error, clear of a piped backup.
async fn chore(
    database: &Database,
    stop: CancellationToken,
    work: impl AsyncFnOnce(&Store) -> anyhow::Result<String>,
) -> anyhow::Result<ExitCode> {
    let done = stop.run_until_cancelled(async {
        let store = Store::open(&database.database_url).await?;
        let said = work(&store).await;
        store.close().await;
        said
    });
    eprintln!("{}", done.await.context("stopped before the end")??);
    Ok(ExitCode::SUCCESS)
}

async fn back_up(store: &Store, path: &Path) -> anyhow::Result<String> {
    let write = async {
        if path == "-" {
            return backup::write(store, std::io::stdout()).await;
        }
        // An earlier backup is replaced only by a whole one.
        let file = NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
        let count = backup::write(store, &file).await?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(count)
    };
    let failure = || format!("cannot back up to {}", path.display());
    Ok(format!(
        "Backed up {}.",
        plural(write.await.with_context(failure)?, "run")
    ))
}

async fn restore(store: &Store, path: &Path) -> anyhow::Result<String> {
    let read = async {
        if path == "-" {
            return backup::restore(store, std::io::stdin()).await;
        }
        backup::restore(store, File::open(path)?).await
    };
    let failure = || format!("cannot restore {}", path.display());
    let (added, kept) = read.await.with_context(failure)?;
    Ok(format!(
        "Restored {}, and left {kept} that were there.",
        plural(added, "run")
    ))
}
