//! `assay radiator import`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use tokio_util::sync::CancellationToken;

use super::Usage;
use super::flags::{self, RadiatorFlags};
use crate::config::{BaseUrl, Config, Secrets};
use crate::import::{Api, Arses, Fate, Import, Launches, Runs, Selection, Source, Tally};
use crate::report::{self, Routes};
use crate::results::Timestamp;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Read this radiator, and not Zebrunner. RADIATOR_SOURCE_TOKEN is its token, if it needs one
    #[arg(
        long,
        alias = "from_radiator",
        value_name = "URL",
        conflicts_with = "ZebrunnerFlags"
    )]
    from_radiator: Option<String>,
    /// Only runs that started at or after this date or time (UTC, unless it has an offset)
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only runs that started before this one
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Only this suite, by the name that was run. May be repeated
    #[arg(long, value_name = "NAME")]
    suite: Vec<String>,
    /// Stop after importing this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Read runs again that the radiator has whole
    #[arg(long)]
    force: bool,
    /// Read everything, and write nothing
    #[arg(long, alias = "dry_run")]
    dry_run: bool,
    /// Settings to merge into the built-in configuration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    zebrunner: ZebrunnerFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From Zebrunner")]
struct ZebrunnerFlags {
    /// Default: ZE_BASE_URL
    #[arg(long, alias = "zebrunner_url", value_name = "URL")]
    zebrunner_url: Option<String>,
    /// Default: ZE_REFRESH_TOKEN, which other users of the machine cannot see
    #[arg(
        long,
        alias = "refresh_token",
        value_name = "TOKEN",
        allow_hyphen_values = true
    )]
    refresh_token: Option<String>,
    /// The project's number, which the v1 API needs
    #[arg(long, alias = "project_id", value_name = "N")]
    project_id: Option<u64>,
    /// Which read API it has. With auto: v1, or legacy if that is not found
    #[arg(long, ignore_case = true, default_value = "auto")]
    api: ApiChoice,
    /// File every launch under this environment
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    env: Option<String>,
    /// An ARS to ask whether a launch ran in its environment. May be repeated. Default: each
    /// environment's services.ars in the configuration
    #[arg(long, value_name = "ENV=URL")]
    ars: Vec<String>,
    /// Ask no ARS, and leave the environment unknown
    #[arg(long, alias = "no_env_lookup")]
    no_env_lookup: bool,
    /// Read only statuses: no ranks, scores or keys, and so no environment from an ARS
    #[arg(long, alias = "no_logs")]
    no_logs: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ApiChoice {
    Auto,
    V1,
    Legacy,
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    Timestamp::try_from(serde_json::Value::from(text.trim()))
}

/// Fails if any run did, or if it did not get to the end.
pub async fn run(
    args: Args,
    flags: &RadiatorFlags,
    stop: CancellationToken,
) -> anyhow::Result<ExitCode> {
    let (mut tally, is_dry) = (Tally::new(), args.dry_run);
    let import = async { args.prepare(flags).await?.run(&mut tally).await };
    let ended = stop.run_until_cancelled(import).await;
    if matches!(ended, Some(Ok(()))) || !tally.is_empty() {
        let counts = tally.iter().map(|(fate, count)| format!("{count} {fate}"));
        let lead = if is_dry { "In a dry run" } else { "Runs" };
        writeln!(io::stdout(), "{lead}: {}", text::list(counts)).ok();
    }
    ended.context("stopped; the same command goes on from here")??;
    let failure = "not every run was imported; the same command tries those again";
    ensure!(!tally.contains_key(&Fate::Failed), failure);
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn prepare(self, flags: &RadiatorFlags) -> anyhow::Result<Import> {
        let config = Config::load(self.config.as_deref())?;
        let pages = flags.addresses(config.radiator.clone())?;
        let is_needed = pages.url.is_some() || !self.dry_run;
        let target = is_needed.then(|| flags.client(&pages)).transpose()?;
        let http = report::client()?;
        let source = match self.from_radiator {
            Some(url) => {
                let url: BaseUrl = url.parse().context("--from-radiator")?;
                let same = Usage("--from-radiator is the radiator to import into".into());
                ensure!(pages.url.as_ref() != Some(&url), same);
                let token = flags::variable("RADIATOR_SOURCE_TOKEN");
                let token = token.map(|token| token.trim().to_owned());
                Source::Radiator(Runs { http, url, token })
            }
            None => Source::Zebrunner(self.zebrunner.connect(http, &config).await?),
        };
        let selection = Selection {
            since: self.since.map(|time| time.0),
            until: self.until.map(|time| time.0),
            suites: self.suite,
            limit: self.limit,
        };
        Ok(Import {
            source,
            target,
            selection,
            force: self.force,
            dry_run: self.dry_run,
        })
    }
}

impl ZebrunnerFlags {
    async fn connect(self, http: reqwest::Client, config: &Config) -> anyhow::Result<Launches> {
        let given = Secrets::read(|name| match name {
            Secrets::ZE_BASE_URL => self.zebrunner_url.clone(),
            Secrets::ZE_REFRESH_TOKEN => self.refresh_token.clone(),
            _ => None,
        });
        let client = Routes::new(&http, &given.or(Secrets::from_env())).zebrunner?;
        let how = "set ZE_BASE_URL and ZE_REFRESH_TOKEN, or give --from-radiator";
        let mut launches = Launches {
            client: client.ok_or(Usage(how.into()))?,
            api: match self.api {
                ApiChoice::Legacy => Api::Legacy,
                _ => Api::V1,
            },
            arses: Arses {
                http,
                urls: self.arses(config)?,
            },
            project_id: self.project_id,
            with_logs: !self.no_logs,
            env: self.env,
        };
        if self.api == ApiChoice::Auto {
            launches.detect_api().await?;
        }
        Ok(launches)
    }

    fn arses(&self, config: &Config) -> Result<Vec<(String, BaseUrl)>, Usage> {
        if self.no_env_lookup || self.env.is_some() {
            return Ok(Vec::new());
        }
        let given = self.ars.iter().map(|pair| {
            let (env, url) = pair.split_once('=').filter(|(env, _)| !env.is_empty())?;
            Some((env.to_owned(), url.parse().ok()?))
        });
        let given = given.collect::<Option<Vec<_>>>();
        let mut urls = given.ok_or(Usage(
            "--ars takes ENV=URL, with an http or https URL".into(),
        ))?;
        if urls.is_empty() {
            let enabled = config.environments.iter().filter(|(_, env)| env.enabled);
            let known = enabled.filter_map(|(name, env)| Some((name, env.services.get("ars")?)));
            urls.extend(known.map(|(name, ars)| (name.clone(), ars.url.clone())));
        }
        // A run without its environment is no baseline for the runs to come.
        let how = "Zebrunner does not know where a launch ran: give --ars ENV=URL for each environment, or --env NAME, or --no-env-lookup";
        match (self.no_logs, urls.is_empty()) {
            (true, _) => Err(Usage("--no-logs needs --env or --no-env-lookup".into())),
            (_, true) => Err(Usage(how.into())),
            _ => Ok(urls),
        }
    }
}
