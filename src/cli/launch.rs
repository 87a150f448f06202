//! What `run`, `sweep` and `cycle` do with their resources: print them, or run them.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::bail;
use indexmap::IndexSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::flags::RunFlags;
use super::program;
use super::progress::{self, Progress};
use super::spec::{FOLDER_CONFIG_MAP, LOCAL_ENVIRONMENT, Shelf};
use crate::api::Gate;
use crate::api::manifest::{Manifest, Resource};
use crate::api::{Duration, Truth, yaml};
use crate::config::{Config, Environment, Secrets};
use crate::local::{self, Output, StepRecord, test_env};
use crate::plan::{NamedSpec, Steps, trapi};
use crate::text;

pub const DID_NOT_PASS: u8 = 3;
/// Stands in a spec until the suites have named an environment.
pub const NO_ENVIRONMENT: &str = "unknown";

pub struct Launch<'a> {
    flags: &'a RunFlags,
    settings: local::Settings,
    stop: CancellationToken,
    closing: Closing,
}

/// What goes to standard output at the end.
#[derive(Clone, Copy, PartialEq)]
pub enum Closing {
    Table,
    /// A program's scores, then the table.
    Scores,
    /// Its scores as JSON, and nothing else.
    Json,
}

impl<'a> Launch<'a> {
    /// The time limit runs from here.
    pub fn new(flags: &'a RunFlags, stop: CancellationToken) -> anyhow::Result<Self> {
        let mut config = Config::load(flags.config.as_deref())?;
        let configured = std::mem::take(&mut config.radiator);
        let mut secrets = Secrets::default();
        if !flags.local {
            secrets = flags.radiator.secrets();
            config.radiator = flags.radiator.addresses(configured)?;
        }
        let settings = local::Settings {
            config,
            secrets,
            tests_dir: flags.tests_dir.clone(),
            output: Some(Output {
                folder: flags.output_dir.clone(),
                test_report: flags.json_output,
            }),
            cycle_id: flags.cycle_id,
            deadline: flags.time_limit.map(|limit| Instant::now() + limit.std()),
            looked_up: None,
            updates: false,
            benchmark: flags.benchmark.settings()?,
        };
        Ok(Self {
            flags,
            settings,
            stop,
            closing: Closing::Table,
        })
    }

    pub fn updating(mut self, updates: bool) -> Self {
        self.settings.updates = updates;
        self
    }

    pub fn closing(self, closing: Closing) -> Self {
        Self { closing, ..self }
    }

    /// Runs the resource that `build` makes for an environment: `env`, or else the suites' own.
    pub async fn built(
        mut self,
        shelf: &Shelf,
        env: Option<&str>,
        build: impl Fn(&str) -> Resource,
    ) -> anyhow::Result<ExitCode> {
        let mut resource = build(env.unwrap_or(NO_ENVIRONMENT));
        if env.is_none() {
            // A wrong flag is named before anything is downloaded.
            resource.validate()?;
            let source = shelf.source(&self.settings.config)?;
            let found = test_env::find(&resource, source, &self.settings, &self.stop).await;
            match &found {
                Ok((name, _)) => resource = build(name),
                Err(refusal) if self.flags.dry_run => bail!("{refusal}"),
                // The steps end with it, and so are filed and announced like any other.
                Err(_) => {}
            }
            self.settings.looked_up = Some(found.map(|(_, source)| source));
        }
        let mut notes = String::new();
        if let Shelf::Folder(folder) = shelf {
            notes += &config_map_note(&resource, folder);
        }
        if self.flags.time_limit.is_some() && resource.steps().len() > 1 {
            notes += "# timeLimit applies to each step, where --time_limit covers them all.\n";
        }
        self.one(resource, &notes).await
    }

    pub async fn one(self, resource: Resource, notes: &str) -> anyhow::Result<ExitCode> {
        resource.validate()?;
        let manifest = Manifest {
            resources: vec![resource],
            ..Manifest::default()
        };
        self.manifest(&manifest, notes).await
    }

    /// `notes` are YAML comments for a dry run.
    pub async fn manifest(mut self, manifest: &Manifest, notes: &str) -> anyhow::Result<ExitCode> {
        if self.flags.dry_run {
            let (manifest, note) = repeated(manifest, self.settings.benchmark.runs)?;
            write!(io::stdout(), "{notes}{note}{}", to_yaml(&manifest)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let environments = &mut self.settings.config.environments;
        environments
            .entry(LOCAL_ENVIRONMENT.to_owned())
            .or_insert(Environment {
                settle: Duration::default(),
                ..Environment::default()
            });
        let mut progress = Progress::default();
        progress.scores = (self.closing != Closing::Table).then(Vec::new);
        let records = local::run(manifest, &self.settings, &mut progress, &self.stop).await?;
        let mut closing = String::new();
        for scores in progress.scores.iter().flatten() {
            closing += &match self.closing {
                Closing::Json => serde_json::to_string(scores)? + "\n",
                _ => program::for_a_person(scores),
            };
        }
        if self.closing != Closing::Json {
            closing += &progress::summary(&records);
        }
        // A closed pipe does not change what happened.
        write!(io::stdout(), "{closing}").ok();
        Ok(exit_code(&records, self.flags.gate).into())
    }
}

/// The manifest as a cluster can take `--num_runs`, and a note if it cannot.
fn repeated(manifest: &Manifest, runs: Option<u16>) -> anyhow::Result<(Manifest, &'static str)> {
    let (mut manifest, mut note) = (manifest.clone(), "");
    for resource in &mut manifest.resources {
        match (&mut *resource, runs) {
            (Resource::Sweep(sweep), Some(runs)) => {
                sweep.spec.repeat = Some(runs.into());
                resource.validate()?;
            }
            (_, Some(2..)) => note = "# Only a Sweep has repeat, so anything else runs once.\n",
            _ => {}
        }
    }
    Ok((manifest, note))
}

/// Query parameters have rules that the schema cannot state, so they are checked here too.
pub fn to_yaml(manifest: &Manifest) -> anyhow::Result<String> {
    for NamedSpec { spec, .. } in manifest.resources.iter().flat_map(Steps::steps) {
        if let Some(suite) = &spec.suite {
            trapi::parameters(suite, &spec.environment, trapi::Version::chosen_by(suite))?;
        }
    }
    let config_maps = manifest.config_maps.iter().map(yaml::to_string);
    let documents = config_maps.chain(manifest.resources.iter().map(yaml::to_string));
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

fn exit_code(records: &[StepRecord], gate: Gate) -> u8 {
    let passed = |record: &StepRecord| record.outcome.passed() == Truth::True;
    match local::exit_code(records) {
        0 if gate == Gate::Passed && !records.iter().all(passed) => DID_NOT_PASS,
        code => code,
    }
}

fn config_map_note(resource: &Resource, folder: &Path) -> String {
    let option = |suite: String| {
        let path = folder.join(format!("{suite}.json"));
        let path = text::line(&path.to_string_lossy(), 4096);
        format!(" --from-file='{}'", path.replace('\'', r"'\''"))
    };
    let steps = resource.steps().into_iter();
    let suites: IndexSet<String> = steps
        .filter_map(|step| Some(step.spec.suite?.name))
        .collect();
    let options: String = suites.into_iter().map(option).collect();
    format!(
        "# A cluster reads the suites from a ConfigMap. Make it first (past 1 MiB, of .json.gz files):\n\
         #   kubectl create configmap {FOLDER_CONFIG_MAP}{options}\n"
    )
}
