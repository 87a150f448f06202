//! Runs steps as Jobs.
//!
//! ```text
//! round -> TestRun -> admission -> ledger -> supervisor -> Job -> intake -> outbox -> courier
//! ```
//!
//! The ledger and the outbox are the truth about an attempt, and outlive its TestRun, so no
//! resource needs a finalizer.

mod admission;
mod baseline;
mod controllers;
mod credentials;
pub mod guest;
pub mod intake;
mod job;
mod labels;
mod leader;
mod ledger;
mod metrics;
mod orders;
mod outbox;
mod packed;
mod pod;
mod reload;
pub mod remote;
mod round;
mod statuses;
mod stored;
mod supervisor;
mod test_run;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use chrono::{DateTime, Utc};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::runtime::reflector::Store;
use kube::{Api, Client, Resource, ResourceExt};
use strum::VariantArray;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use uuid::Uuid;

use crate::api::{Destination, Guarded, RunCycle, Sweep, TestRun};
use crate::config::{BaseUrl, Config};
use crate::plan::Attempt;
use crate::plan::queue::Wait;
use controllers::Outdated;
use credentials::Credentials;
use leader::Election;
use ledger::LedgerStore;
use outbox::Outbox;
use statuses::Statuses;

pub use reload::ConfigFile;

pub struct Settings {
    pub config: ConfigFile,
    /// The one namespace whose resources are run. Default: all.
    pub watch_namespace: Option<String>,
    /// Where runner pods reach this operator.
    pub intake_url: BaseUrl,
    /// The administrator's Secret of credentials.
    pub existing_secret: Option<String>,
    /// The Secret in which to make up the radiator's credentials.
    pub generated_secret: Option<String>,
}

/// The context of this process's term as the leader, while that lasts.
type Term = watch::Receiver<Option<Arc<Context>>>;

/// What the leader's tasks share.
struct Context {
    client: Client,
    http: reqwest::Client,
    settings: Arc<Settings>,
    credentials: Credentials,
    ledger: LedgerStore,
    outbox: Outbox,
    statuses: Statuses,
    runs: Store<TestRun>,
    sweeps: Store<Sweep>,
    cycles: Store<RunCycle>,
    /// Some resource has changed, of any kind.
    runs_changed: Notify,
    counters: metrics::Counters,
    /// Why each waiting attempt waits.
    waits: watch::Sender<HashMap<Uuid, Wait>>,
    /// When each granted attempt's runner last called the intake.
    last_calls: watch::Sender<HashMap<Uuid, DateTime<Utc>>>,
    outdated: Outdated,
}

impl Context {
    fn config(&self) -> Arc<Config> {
        self.settings.config.current.borrow().clone()
    }

    fn watched<K: Namespaced>(&self) -> Api<K> {
        watched(&self.client, &self.settings)
    }

    /// The attempt's TestRun as the API server has it now.
    async fn live_run(&self, attempt: &Attempt) -> kube::Result<Option<TestRun>> {
        let runs = Api::<Guarded<TestRun>>::namespaced(self.client.clone(), &attempt.namespace);
        let run = runs
            .get_opt(&attempt.name)
            .await?
            .and_then(|run| run.0.ok());
        Ok(run.filter(|run| run.uid().as_ref() == Some(&attempt.uid)))
    }
}

/// Serves until `stop`. Stopping at any moment is safe: runner pods wait for the next leader.
pub async fn run(
    client: Client,
    settings: Settings,
    listener: TcpListener,
    metrics_listener: TcpListener,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let settings = Arc::new(settings);
    watched::<TestRun>(&client, &settings)
        .list_metadata(&ListParams::default().limit(1))
        .await
        .context(
            "cannot list TestRuns (`assay crds | kubectl apply -f -` installs their definition)",
        )?;
    let election = Election::new(&client);
    let (terms, term) = watch::channel(None);
    let stand_and_lead = async {
        loop {
            let elected_at = election.win().await;
            info!("leading");
            tokio::select! {
                biased;
                () = election.keep(elected_at) => warn!("the Lease was lost, so standing by"),
                ended = lead(&client, &settings, &election, &terms) => return ended,
            }
            terms.send_replace(None);
        }
    };
    info!("standing by, with the intake on {}", listener.local_addr()?);
    let metrics = axum::serve(
        metrics_listener,
        metrics::router(term.clone(), settings.clone()),
    );
    let intake = axum::serve(listener, intake::server::router(term));
    let ended = tokio::select! {
        served = intake.with_graceful_shutdown(stop.cancelled_owned()) => Ok(served?),
        served = metrics => Ok(served?),
        ended = stand_and_lead => ended,
        () = settings.config.follow() => Ok(()),
    };
    // If this fails, the Lease only takes longer to pass on.
    let _ = tokio::time::timeout(Duration::from_secs(5), election.resign()).await;
    ended
}

/// Does the leader's work, starting from what is stored. Dropping the future stops all of it.
async fn lead(
    client: &Client,
    settings: &Arc<Settings>,
    election: &Election,
    terms: &watch::Sender<Option<Arc<Context>>>,
) -> anyhow::Result<()> {
    let credentials = Credentials::new(client, settings);
    credentials
        .generate()
        .await
        .context("cannot generate the radiator's credentials")?;
    let caches = controllers::Caches::default();
    let counters = metrics::Counters::default();
    let (outdated, outdated_runs) = Outdated::channel();
    let context = Arc::new(Context {
        http: crate::report::client()?,
        ledger: LedgerStore::open(client, watched(client, settings))
            .await
            .context("cannot open the ledger")?,
        outbox: Outbox::load(client, outdated.clone(), counters.clone())
            .await
            .context("cannot open the outbox")?,
        statuses: Statuses::new(client),
        runs_changed: Notify::new(),
        waits: watch::Sender::default(),
        last_calls: watch::Sender::default(),
        client: client.clone(),
        settings: settings.clone(),
        credentials,
        runs: caches.runs.as_reader(),
        sweeps: caches.sweeps.as_reader(),
        cycles: caches.cycles.as_reader(),
        counters,
        outdated,
    });
    terms.send_replace(Some(context.clone()));
    election
        .attract_runners()
        .await
        .context("cannot label this pod as the leader")?;

    let mut tasks = JoinSet::new();
    tasks.spawn(controllers::run(context.clone(), caches, outdated_runs));
    context.runs.wait_until_ready().await?;
    context.sweeps.wait_until_ready().await?;
    context.cycles.wait_until_ready().await?;
    tasks.spawn(admission::run(context.clone()));
    tasks.spawn(outbox::janitor::run(context.clone()));
    tasks.spawn(outbox::notices::run(context.clone()));
    for to in Destination::VARIANTS {
        tasks.spawn(outbox::courier::run(context.clone(), *to));
    }
    tokio::select! {
        never = election.keep_attracting_runners() => match never {},
        () = context.ledger.follow() => bail!("the watch on the ledger ended"),
        ended = tasks.join_next() => bail!("a task of the operator ended: {ended:?}"),
    }
}

pub async fn connect() -> anyhow::Result<Client> {
    let mut config = kube::Config::infer()
        .await
        .context("cannot find a cluster")?;
    // Longer than a watch lasts. Without it, a dead connection would hold the ledger for ever.
    config.read_timeout = Some(Duration::from_secs(300));
    Ok(Client::try_from(config)?)
}

/// The image that this pod runs. Whatever changes it, such as kustomize, so changes the runners' too.
pub async fn own_image(client: &Client) -> anyhow::Result<Option<String>> {
    let Some(name) = own_pod() else {
        return Ok(None);
    };
    let pod = Api::<Pod>::default_namespaced(client.clone())
        .get(&name)
        .await;
    let spec = pod.context("cannot read the operator's own pod")?.spec;
    let mut containers = spec.into_iter().flat_map(|spec| spec.containers);
    Ok(containers
        .find(|it| it.name == "operator")
        .and_then(|it| it.image))
}

fn own_pod() -> Option<String> {
    std::env::var("POD_NAME").ok()
}

trait Namespaced: Resource<DynamicType = (), Scope = NamespaceResourceScope> {}
impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>> Namespaced for K {}

fn watched<K: Namespaced>(client: &Client, settings: &Settings) -> Api<K> {
    match &settings.watch_namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

/// An error from the API server, without its debugging dump.
fn explain(error: &kube::Error) -> String {
    let message = match error {
        kube::Error::Api(status) => &status.message,
        other => &other.to_string(),
    };
    crate::text::clip(message, 512)
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("Assay's own types have only string keys")
}
