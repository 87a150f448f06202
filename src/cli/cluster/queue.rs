//! `assay queue` and `assay release`

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::ensure;
use chrono::{DateTime, Utc};
use comfy_table::{ContentArrangement, Table, presets};
use k8s_openapi::NamespaceResourceScope;
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tracing::{info, warn};

use super::{Connection, Home};
use crate::api::ConditionType::Ready;
use crate::api::{Duration, Guarded, Phase, RunCycle, Sweep, TestRun};
use crate::operator::remote::{Cluster, refused};
use crate::plan::{Attempt, Grant, Ledger, State};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Default: all
    environment: Option<String>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    home: Home,
}

#[derive(clap::Args)]
pub struct ReleaseArgs {
    /// Make sure first that the runner has stopped: the next run starts at once
    environment: String,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    home: Home,
}

#[derive(Debug)]
struct Row {
    environment: String,
    /// How it holds the environment, or its place among those that wait.
    standing: String,
    run: String,
    since: Option<DateTime<Utc>>,
    why: String,
}

pub async fn show(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.connection.open().await?;
    let (runs, is_whole) = match unfinished(&client, None).await {
        Err(kube::Error::Api(status)) if status.is_forbidden() => (own(&client).await?, false),
        all => (all.map_err(refused)?, true),
    };
    let ledger = Cluster { client }.ledger(&args.home.assay_namespace).await;
    let unread = |error: &_| warn!("A hold that outlasts its run is not shown: {error:#}");
    let (ledger, now) = (ledger.inspect_err(unread).ok(), Utc::now());
    let mut rows = rows(ledger.as_deref(), runs, is_whole, now);
    if let Some(wanted) = &args.environment {
        rows.retain(|row| row.environment == *wanted);
    }
    if rows.is_empty() {
        info!(
            "No run holds or awaits {}",
            args.environment.as_deref().unwrap_or("an environment")
        );
    } else {
        writeln!(io::stdout(), "{}", table(&rows, now)).ok();
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn release(args: ReleaseArgs) -> anyhow::Result<ExitCode> {
    let client = args.connection.open().await?;
    let (cluster, home) = (Cluster { client }, &args.home.assay_namespace);
    let (ledger, environment) = (cluster.ledger(home).await?, &args.environment);
    // This machine's clock has no say in whether an ended run still holds.
    let grants = ledger.grants.values();
    let mut grants =
        Vec::from_iter(grants.filter(|grant| grant.step.footprint.contains(environment)));
    grants.sort_by_key(|grant| matches!(grant.state, State::Ended(_)));
    ensure!(!grants.is_empty(), "no run holds {environment}");
    for Grant {
        attempt,
        step,
        state,
        ..
    } in grants
    {
        let (namespace, name) = (&attempt.namespace, &attempt.name);
        ensure!(
            matches!(state, State::Ended(_)),
            "{attempt} has not ended: stop it with `assay cancel -n {namespace} testrun/{name}`"
        );
        cluster.release(home, attempt.id).await?;
        info!("{attempt} no longer holds {}", text::list(&step.footprint));
    }
    Ok(ExitCode::SUCCESS)
}

async fn own(client: &Client) -> anyhow::Result<Vec<TestRun>> {
    let namespace = client.default_namespace();
    let runs = unfinished(client, Some(namespace)).await.map_err(refused)?;
    warn!("You may not list every namespace, so only {namespace} is shown");
    Ok(runs)
}

/// Each step has its round's priority.
async fn unfinished(client: &Client, namespace: Option<&str>) -> kube::Result<Vec<TestRun>> {
    let fields = "status.phase!=Completed,status.phase!=Failed,status.phase!=Cancelled";
    let (mut runs, sweeps, cycles) = tokio::try_join!(
        list::<TestRun>(client, namespace, fields),
        list::<Sweep>(client, namespace, ""),
        list::<RunCycle>(client, namespace, ""),
    )?;
    let sweeps = sweeps.iter().map(|it| (it.uid(), it.spec.controls));
    let cycles = cycles.iter().map(|it| (it.uid(), it.spec.controls));
    let rounds = HashMap::<_, _>::from_iter(sweeps.chain(cycles));
    for run in &mut runs {
        let mut owners = run.owner_references().iter();
        let inherited = owners.find_map(|owner| rounds.get(&Some(owner.uid.clone())));
        run.spec.controls = inherited.copied().unwrap_or(run.spec.controls);
    }
    Ok(runs)
}

async fn list<K>(client: &Client, namespace: Option<&str>, fields: &str) -> kube::Result<Vec<K>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned,
{
    let api: Api<Guarded<K>> = match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let (mut params, mut all) = (ListParams::default().fields(fields).limit(500), Vec::new());
    loop {
        let page = api.list(&params).await?;
        all.extend(page.items.into_iter().filter_map(|item| item.0.ok()));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

/// For each environment its holder, then its waiters. Places can be counted only if `runs` is whole.
fn rows(
    ledger: Option<&Ledger>,
    mut runs: Vec<TestRun>,
    is_whole: bool,
    now: DateTime<Utc>,
) -> Vec<Row> {
    let grants = ledger.into_iter().flat_map(|ledger| ledger.grants.values());
    let grants = Vec::from_iter(grants.filter(|grant| grant.holds(now)));
    let mut rows = Vec::from_iter(grants.iter().flat_map(|grant| holds(grant)));
    runs.retain(|run| {
        let is_its = |grant: &&Grant| grant.attempt.id == Attempt::id_of(run);
        !grants.iter().any(is_its)
    });
    runs.sort_by_key(|run| {
        let (phase, ticket) = run
            .status
            .as_ref()
            .map(|status| (status.phase, status.ticket))
            .unzip();
        let order = [Phase::Running, Phase::Queued].map(|first| phase != Some(first));
        (
            order,
            Reverse(run.spec.controls.priority.unwrap_or(0)),
            ticket,
        )
    });
    let mut places = HashMap::<String, usize>::new();
    for run in runs {
        let name = format!("{}/{}", run.namespace().unwrap_or_default(), run.name_any());
        let (environment, status) = (run.spec.environment, run.status.unwrap_or_default());
        let standing = match status.phase {
            Phase::Queued if is_whole => {
                let place = places.entry(environment.clone()).or_default();
                *place += 1;
                place.to_string()
            }
            phase => phase.to_string().to_lowercase(),
        };
        let ready = status.conditions.get(Ready);
        rows.push(Row {
            environment,
            standing,
            run: name,
            since: status.started_at.or(status.queued_at),
            why: ready
                .map_or("The operator has yet to see it.", |ready| &ready.message)
                .to_owned(),
        });
    }
    rows.sort_by(|a, b| a.environment.cmp(&b.environment));
    rows
}

fn holds(grant: &Grant) -> impl Iterator<Item = Row> {
    let (standing, why) = match &grant.state {
        State::Starting { obstacle, .. } => {
            let why = obstacle.as_deref().unwrap_or("The pod is starting.");
            ("starting", why.to_owned())
        }
        State::Running { deadline, .. } => (
            "running",
            format!(
                "Running {}, until {} at most.",
                grant.run.suite,
                text::time(*deadline)
            ),
        ),
        State::Ended(end) if end.unaccounted_pod.is_some() => {
            let until = text::time(end.held_until);
            (
                "unaccounted",
                format!("Its pod may still be running. Held until {until}."),
            )
        }
        State::Ended(end) => {
            let until = text::time(end.held_until);
            (
                "settling",
                format!("It may have left queries unanswered. Held until {until}."),
            )
        }
    };
    grant.step.footprint.iter().map(move |environment| Row {
        environment: environment.clone(),
        standing: standing.to_owned(),
        run: format!("{}/{}", grant.attempt.namespace, grant.attempt.name),
        since: Some(grant.run.started_at),
        why: why.clone(),
    })
}

fn table(rows: &[Row], now: DateTime<Utc>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(["ENVIRONMENT", "PLACE", "TESTRUN", "FOR", "WHY"]);
    for row in rows {
        let age = row
            .since
            .map(|since| Duration::between(since, now).rounded().to_string());
        let cells = [
            &row.environment,
            &row.standing,
            &row.run,
            &age.unwrap_or_default(),
            &row.why,
        ];
        table.add_row(cells.map(|cell| text::line(cell, 1024)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
