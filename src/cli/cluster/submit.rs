//! `assay submit`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use backon::{ExponentialBuilder, Retryable};
use flate2::write::GzEncoder;
use futures::future::join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::handle::{Handle, Seen, token};
use super::{Connection, follow};
use crate::api::manifest::{Manifest, Resource};
use crate::api::{Duration, Gate, annotation};
use crate::cli::spec::Shelf;
use crate::cli::subject::Subject;
use crate::cli::{flags, launch};
use crate::config::Config;
use crate::local::test_env;
use crate::operator::remote::refused;
use crate::plan::Source;
use crate::runner;

const FIELD_MANAGER: &str = "assay-submit";
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(
    override_usage = "assay submit [OPTIONS] load|download <SUITE>\n       assay submit [OPTIONS] -f <FILE>",
    after_help = flags::SPELLINGS,
    args_override_self = true
)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    flags: SubmitFlags,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Submitting")]
struct SubmitFlags {
    /// Follow it, and exit with its status
    #[arg(long)]
    wait: bool,
    /// What Ready and exit status 0 mean. Default: the resource's, or else executed
    #[arg(long, ignore_case = true)]
    gate: Option<Gate>,
    /// What is under test, such as a version or a commit
    #[arg(long, value_name = "TEXT")]
    revision: Option<String>,
    /// A higher one goes first in the queue
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// For each step: minutes, or a duration such as 90s
    #[arg(long, alias = "time_limit", value_name = "TIME", value_parser = flags::time_limit)]
    time_limit: Option<Duration>,
    /// Give up after this long in the queue
    #[arg(long, alias = "queue_timeout", value_name = "TIME", value_parser = flags::time_limit)]
    queue_timeout: Option<Duration>,
    /// The folder to upload the suite from. Default: ./test_suites if it exists, else the bundled suites
    #[arg(
        long,
        alias = "tests_dir",
        value_name = "DIR",
        conflicts_with = "files"
    )]
    tests_dir: Option<PathBuf>,
    /// Print what would be sent, and send nothing
    #[arg(long, alias = "dry_run")]
    dry_run: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let manifest = match &args.subject.suite {
        Some(suite) => from_flags(&args, suite).await?,
        None => args.subject.read()?,
    };
    let manifest = args
        .flags
        .amend(manifest, args.connection.namespace.as_deref())?;
    let yaml = launch::to_yaml(&manifest)?;
    if args.flags.dry_run {
        write!(io::stdout(), "{yaml}")?;
        return Ok(ExitCode::SUCCESS);
    }

    let client = args.connection.open().await?;
    for config_map in &manifest.config_maps {
        patch(&client, config_map, Patch::Apply(json!(config_map))).await?;
    }
    let mut submitted = Vec::new();
    for resource in &manifest.resources {
        let started = start(&client, resource).await;
        if args.subject.suite.is_some() {
            for upload in &manifest.config_maps {
                tie(&client, upload, started.as_ref().ok().map(|(_, seen)| seen)).await?;
            }
        }
        let (handle, written) = started?;
        writeln!(io::stdout(), "{handle}").ok();
        submitted.push((handle, written));
    }
    if !args.flags.wait {
        return Ok(ExitCode::SUCCESS);
    }
    let ends = submitted.iter();
    let ends = join_all(ends.map(|(handle, written)| follow::to_its_end(handle, written))).await;
    let codes = ends.into_iter().collect::<anyhow::Result<Vec<u8>>>()?;
    // As in a run here: what did not happen comes before what did not pass.
    let mut by_gravity = [1, follow::OUT_OF_TIME, launch::DID_NOT_PASS].into_iter();
    Ok(by_gravity
        .find(|code| codes.contains(code))
        .unwrap_or(0)
        .into())
}

/// A TestRun with a name of its own, and its suite if that is in a folder here.
async fn from_flags(args: &Args, suite: &str) -> anyhow::Result<Manifest> {
    let shelf = args.subject.shelf(args.flags.tests_dir.as_deref())?;
    let build = args.subject.builder(&shelf, None)?;
    let config = Config::load(None)?;
    let environment = match &args.subject.spec.env {
        Some(environment) => environment.clone(),
        None => {
            let unplaced = build(launch::NO_ENVIRONMENT);
            unplaced.validate()?;
            test_env::read(&unplaced, shelf.source(&config)?, &config)
                .await?
                .0
        }
    };
    let resource = build(&environment);
    resource.validate()?;
    let name = format!("{}-{:08x}", resource.name(), fastrand::u32(..));
    let mut document = json!(resource);
    document["metadata"]["name"] = json!(name);

    let mut manifest = Manifest::default();
    if let Shelf::Folder(folder) = &shelf {
        let (file, content) = (suite.replace('/', "."), compressed(folder, suite).await?);
        document["spec"]["suite"]["name"] = json!(file);
        document["spec"]["suite"]["from"] = json!({"configMap": name});
        manifest.config_maps.push(ConfigMap {
            metadata: ObjectMeta {
                name: Some(name),
                ..ObjectMeta::default()
            },
            binary_data: Some([(format!("{file}.json.gz"), ByteString(content))].into()),
            ..ConfigMap::default()
        });
    }
    manifest.add(document, 1)?;
    Ok(manifest)
}

async fn compressed(folder: &Path, suite: &str) -> anyhow::Result<Vec<u8>> {
    let text = runner::suite_text(&Source::Folder(folder.to_owned()), suite).await?;
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(text.as_bytes())?;
    let content = encoder.finish()?;
    ensure!(
        content.len() <= MAX_CONFIG_MAP_BYTES,
        "suite {suite} is over 1 MiB when compressed, which no ConfigMap holds: use `download`"
    );
    Ok(content)
}

impl SubmitFlags {
    /// The manifest with these flags in each spec. All of it is checked before any is sent.
    fn amend(&self, manifest: Manifest, namespace: Option<&str>) -> anyhow::Result<Manifest> {
        let fields = [
            ("gate", json!(self.gate)),
            ("revision", json!(self.revision)),
            ("priority", json!(self.priority)),
            ("timeLimit", json!(self.time_limit)),
            ("queueTimeout", json!(self.queue_timeout)),
        ];
        let mut amended = Manifest {
            config_maps: manifest.config_maps,
            ..Manifest::default()
        };
        for (number, resource) in (1..).zip(&manifest.resources) {
            let (mut document, kind, name) = (json!(resource), resource.kind(), resource.name());
            ensure!(
                document["spec"]["schedule"].is_null(),
                "{kind} {name} has a schedule: use `kubectl apply`, and `assay rerun` for a round now"
            );
            ensure!(!name.is_empty(), "a {kind} needs a name or a generateName");
            for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                document["spec"][field] = value.clone();
            }
            amended.add(document, number)?;
        }
        let of_config_maps = amended.config_maps.iter();
        let of_config_maps = of_config_maps.map(|map| map.metadata.namespace.as_deref());
        let mut named = (amended.resources.iter().map(Resource::namespace)).chain(of_config_maps);
        if let Some(Some(other)) =
            named.find(|own| own.and(namespace).is_some() && *own != namespace)
        {
            bail!("the file names the namespace {other}, and --namespace another");
        }
        Ok(amended)
    }
}

/// Creates the resource, or gives the one of its name this spec and asks it to run again.
async fn start(client: &Client, resource: &Resource) -> anyhow::Result<(Handle, Seen)> {
    let wanted: Seen = serde_json::from_value(json!(resource))?;
    let namespace = resource.namespace().unwrap_or(client.default_namespace());
    let mut handle = Handle::of_kind(client, namespace, resource.kind(), &resource.name());
    let params = PostParams {
        field_manager: Some(FIELD_MANAGER.to_owned()),
        ..PostParams::default()
    };
    let write = async || {
        let existing = match &wanted.metadata.name {
            Some(name) => handle.api.get_opt(name).await?,
            None => None,
        };
        let Some(mut existing) = existing else {
            return handle.api.create(&params, &wanted).await.map(Some);
        };
        if existing.spec.get("schedule").is_some() {
            return Ok(None);
        }
        existing.spec = wanted.spec.clone();
        existing.labels_mut().extend(wanted.labels().clone());
        let annotations = existing.annotations_mut();
        annotations.extend(wanted.annotations().clone());
        annotations.insert(annotation::RERUN.to_owned(), token());
        let replaced = handle.api.replace(&handle.name, &params, &existing).await;
        replaced.map(Some)
    };
    let is_race =
        |error: &kube::Error| matches!(error, kube::Error::Api(status) if status.code == 409);
    let written = write.retry(ExponentialBuilder::new()).when(is_race).await;
    let written = written
        .map_err(refused)
        .with_context(|| format!("cannot submit {handle}"))?;
    let written = written.with_context(|| {
        format!("{handle} has a schedule, which this would remove: submit under another name")
    })?;
    handle.name = written.name_any();
    Ok((handle, written))
}

fn config_maps(client: &Client, beside: &ConfigMap) -> Api<ConfigMap> {
    let namespace = beside.metadata.namespace.as_deref();
    Api::namespaced(
        client.clone(),
        namespace.unwrap_or(client.default_namespace()),
    )
}

async fn patch(client: &Client, config_map: &ConfigMap, patch: Patch<Value>) -> anyhow::Result<()> {
    let (api, name) = (config_maps(client, config_map), config_map.name_any());
    let mut params = PatchParams::apply(FIELD_MANAGER);
    params.force = matches!(patch, Patch::Apply(_));
    let patched = api.patch(&name, &params, &patch).await.map_err(refused);
    patched.with_context(|| format!("cannot write ConfigMap {name}"))?;
    Ok(())
}

/// An uploaded suite lasts as long as its run, so it goes at once if that was refused.
async fn tie(client: &Client, upload: &ConfigMap, run: Option<&Seen>) -> anyhow::Result<()> {
    let Some(run) = run else {
        let (api, name) = (config_maps(client, upload), upload.name_any());
        // The refusal is the error to tell.
        api.delete(&name, &DeleteParams::default()).await.ok();
        return Ok(());
    };
    let mut owner = json!(run.types);
    (owner["name"], owner["uid"]) = (json!(run.name_any()), json!(run.uid()));
    let owned = json!({"metadata": {"ownerReferences": [owner]}});
    patch(client, upload, Patch::Merge(owned)).await
}
