//! Prometheus metrics. Gauges are read off the leader's state at each scrape, so none can go stale.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use chrono::{DateTime, Utc};
use kube::ResourceExt;
use kube::runtime::reflector::Store;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use strum::VariantArray;

use super::outbox::Record;
use super::statuses::Reconciled;
use super::{Context, Settings, Term};
use crate::api::{DeliveryState, Destination, Phase, RoundStatus};
use crate::plan::State;
use crate::plan::round::{self, Rounds};
use crate::results::Reason;

type Labels = Vec<(&'static str, String)>;

/// What has happened in this term.
#[derive(Clone, Default)]
pub struct Counters {
    finished: Family<Labels, Counter>,
    refused: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
}

impl Counters {
    pub fn record_changed(&self, before: Option<&Record>, after: &Record) {
        let had_ended = before.is_some_and(|before| before.outcome.is_some());
        if let Some(outcome) = after.outcome.as_ref().filter(|_| !had_ended) {
            // Anyone can make up a name, and each would be a series for ever.
            let environment = after.run.env.clone();
            let environment = environment.filter(|_| outcome.reason != Reason::UnknownEnvironment);
            let labels = vec![
                ("environment", environment.unwrap_or_default()),
                ("reason", outcome.reason.to_string()),
                ("passed", outcome.passed().to_string()),
            ];
            self.finished.get_or_create(&labels).inc();
        }
        for to in Destination::VARIANTS {
            let is_refused = |record: &Record| record.delivery(*to).state == DeliveryState::Refused;
            let is_news = is_refused(after) && !before.is_some_and(is_refused);
            self.refusals(*to).inc_by(is_news.into());
        }
    }

    pub fn refusals(&self, by: Destination) -> Counter {
        let labels = vec![("destination", by.to_string())];
        self.refused.get_or_create(&labels).clone()
    }

    pub fn reconcile_failed(&self, kind: &str) {
        self.errors
            .get_or_create(&vec![("kind", kind.to_owned())])
            .inc();
    }
}

pub fn router(term: Term, settings: Arc<Settings>) -> Router {
    const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let scrape = move || {
        let context = term.borrow().clone();
        let text = report(context.as_deref(), &settings, Utc::now());
        std::future::ready(([(header::CONTENT_TYPE, FORMAT)], text))
    };
    Router::new().route("/metrics", get(scrape))
}

fn report(context: Option<&Context>, settings: &Settings, now: DateTime<Utc>) -> String {
    let mut gauges = Gauges::default();
    let mut registry = Registry::with_prefix("assay");
    gauges.set(
        "leader",
        "Whether this replica leads",
        &[],
        context.is_some(),
    );
    let is_valid = *settings.config.is_valid.borrow();
    gauges.set(
        "config_valid",
        "Whether the configuration file can be used",
        &[],
        is_valid,
    );
    if let Some(context) = context {
        queues(context, &mut gauges, now);
        outbox(context, &mut gauges, now);
        schedules(&context.sweeps, &mut gauges);
        schedules(&context.cycles, &mut gauges);
        let Counters {
            finished,
            refused,
            errors,
        } = context.counters.clone();
        registry.register("runs_finished", "Attempts that have ended", finished);
        registry.register(
            "deliveries_refused",
            "Reports that were given up on",
            refused,
        );
        registry.register("reconcile_errors", "Status updates that failed", errors);
    }
    for (name, (help, family)) in gauges.0 {
        registry.register(name, help, family);
    }
    let mut text = String::new();
    let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
    encoded.expect("a String takes any text");
    text
}

fn queues(context: &Context, gauges: &mut Gauges, now: DateTime<Utc>) {
    let (ledger, runs) = (context.ledger.get(), context.runs.state());
    for name in context.config().environments.keys() {
        let queued = runs.iter().filter(|run| run.spec.environment == *name);
        let queued =
            queued.filter_map(|run| run.status.as_ref().filter(|s| s.phase == Phase::Queued));
        let arrivals = Vec::from_iter(queued.filter_map(|status| status.queued_at));
        let labels = [("environment", name.as_str())];
        gauges.set(
            "runs_waiting",
            "Runs in the queue",
            &labels,
            arrivals.len() as f64,
        );
        let oldest = age(arrivals.into_iter().min(), now);
        gauges.set(
            "oldest_wait_seconds",
            "The longest wait in the queue",
            &labels,
            oldest,
        );

        let held = ledger
            .holder(&[name.clone()].into(), now)
            .map(|grant| match &grant.state {
                State::Ended(end) if end.unaccounted_pod.is_some() => "unaccounted",
                State::Ended(_) => "settling",
                _ => "running",
            });
        for state in ["running", "settling", "unaccounted"] {
            let labels = [labels[0], ("state", state)];
            gauges.set(
                "environment_held",
                "Whether a grant holds it",
                &labels,
                held == Some(state),
            );
        }
    }
}

fn outbox(context: &Context, gauges: &mut Gauges, now: DateTime<Utc>) {
    let records = context.outbox.records();
    let bytes: usize = records.iter().map(|record| record.weight()).sum();
    gauges.set(
        "outbox_bytes",
        "What the outbox takes in etcd",
        &[],
        bytes as f64,
    );
    gauges.set(
        "outbox_full",
        "Whether new runs wait for room",
        &[],
        context.outbox.is_full(),
    );
    for to in Destination::VARIANTS {
        let pending = records
            .iter()
            .filter(|record| !record.delivery(*to).state.is_settled());
        let ends =
            Vec::from_iter(pending.filter_map(|record| Some(record.outcome.as_ref()?.ended_at)));
        let labels = [("destination", &*to.to_string())];
        gauges.set(
            "deliveries_pending",
            "Ended runs that await it",
            &labels,
            ends.len() as f64,
        );
        let oldest = age(ends.into_iter().min(), now);
        gauges.set(
            "oldest_delivery_seconds",
            "The longest wait for it",
            &labels,
            oldest,
        );
    }
}

fn schedules<K: Reconciled<Status = RoundStatus> + Rounds>(store: &Store<K>, gauges: &mut Gauges) {
    for resource in store.state_filter(|resource| resource.timetable().schedule.is_some()) {
        let (Some(status), Some(namespace)) = (resource.status(), resource.namespace()) else {
            continue;
        };
        let (kind, name) = (K::kind(&()), resource.name_any());
        let labels = [
            ("kind", &*kind),
            ("resource_namespace", &namespace),
            ("name", &name),
        ];
        let is_suspended = resource.controls().is_suspended();
        gauges.set(
            "schedule_suspended",
            "Whether it is suspended",
            &labels,
            is_suspended,
        );
        gauges.set(
            "schedule_valid",
            "Whether it can be read",
            &labels,
            status.schedule.is_some(),
        );
        let missed = status
            .schedule
            .as_ref()
            .map_or(0, |state| state.missed_slots);
        gauges.set(
            "schedule_missed_slots",
            "Slots that started no round",
            &labels,
            missed as f64,
        );
        for (name, help, time) in [
            (
                "schedule_next_run_timestamp_seconds",
                "The next slot",
                status.next_run,
            ),
            (
                "schedule_last_executed_timestamp_seconds",
                "When a round last happened in full",
                status.last_executed,
            ),
            (
                "schedule_due_timestamp_seconds",
                "The first slot since then",
                round::first_slot_owed(status),
            ),
        ] {
            if let Some(time) = time {
                gauges.set(name, help, &labels, time.timestamp() as f64);
            }
        }
    }
}

fn age(since: Option<DateTime<Utc>>, now: DateTime<Utc>) -> f64 {
    since.map_or(0, |since| (now - since).num_seconds().max(0)) as f64
}

type Values = Family<Labels, Gauge<f64, AtomicU64>>;

#[derive(Default)]
struct Gauges(BTreeMap<&'static str, (&'static str, Values)>);

impl Gauges {
    fn set(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &[(&'static str, &str)],
        value: impl Into<f64>,
    ) {
        let (_, family) = self.0.entry(name).or_insert((help, Values::default()));
        let labels = labels
            .iter()
            .map(|(key, value)| (*key, (*value).to_owned()));
        family.get_or_create(&labels.collect()).set(value.into());
    }
}
