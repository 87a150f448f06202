//! Sees one grant through: creates its Job, watches its pod, closes its record and releases it.
//!
//! Everything here starts from the ledger, so it carries on after a restart or the TestRun's deletion.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ListParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use tracing::{info, warn};

use super::outbox::Record;
use super::stored::{create_or_get, delete};
use super::{Context, baseline, explain, job, labels, pod};
use crate::api::Duration;
use crate::plan::fate::{self, Container, Evidence};
use crate::plan::{Attempt, End, Grant, Ledger, State};
use crate::results::{Outcome, Reason};

/// How often deadlines are looked at, and a failed step is tried again.
const TICK: Duration = Duration::from_secs(2);
/// How many of a TestRun's attempts keep their Jobs, and with them their logs.
const JOBS_KEPT: i32 = 3;
/// How long a Job that cannot be deleted may hold up its run's result.
const TIDY_WITHIN: Duration = Duration::from_secs(20);

struct Supervisor {
    context: Arc<Context>,
    jobs: Api<Job>,
    pods: Api<Pod>,
    /// The runner of each pod seen so far, by the pod's UID.
    containers: BTreeMap<String, Container>,
    since: DateTime<Utc>,
}

/// Returns when the grant has left the ledger.
pub async fn supervise(context: Arc<Context>, attempt: Attempt) {
    let client = &context.client;
    let mut supervisor = Supervisor {
        jobs: Api::namespaced(client.clone(), &attempt.namespace),
        pods: Api::namespaced(client.clone(), &attempt.namespace),
        containers: BTreeMap::new(),
        since: Utc::now(),
        context: context.clone(),
    };
    let own_pods = watcher::Config::default().labels(&format!("{}={}", labels::RUN_ID, attempt.id));
    let mut pod_events = watcher(supervisor.pods.clone(), own_pods)
        .default_backoff()
        .boxed();
    let mut ledger = context.ledger.subscribe();
    let grant_in = |ledger: &Ledger| ledger.grants.get(&attempt.id).cloned();
    while let Some(grant) = grant_in(&context.ledger.get()) {
        if let Err(error) = supervisor.act(&grant).await {
            warn!("{attempt}: {}", explain(&error));
        }
        // Only a new stage is acted on at once: an obstacle may be worded anew on every try.
        let acted = grant_in(&context.ledger.get());
        if acted.as_ref().map(|acted| discriminant(&acted.state))
            != Some(discriminant(&grant.state))
        {
            continue;
        }
        tokio::select! {
            Some(Ok(event)) = pod_events.next() => supervisor.note(event, &attempt),
            _ = ledger.wait_for(|ledger| grant_in(ledger) != acted) => {}
            () = tokio::time::sleep(TICK.std()) => {}
        }
    }
    context
        .last_calls
        .send_modify(|calls| _ = calls.remove(&attempt.id));
}

impl Supervisor {
    async fn act(&mut self, grant: &Grant) -> kube::Result<()> {
        let id = grant.attempt.id;
        let mut seen = grant.clone();
        let (container, abandoned) = match &mut seen.state {
            State::Ended(end) => return self.wind_up(grant, end).await,
            State::Starting { .. } if grant.is_cancelled => (Container::Waiting(None), false),
            // Whatever is in the way, the start deadline must still come.
            State::Starting { job_created, .. } => match self.start(grant, job_created).await {
                Ok(Some(container)) => (container, false),
                Ok(None) => (Container::Waiting(None), true),
                Err(error) => (Container::Waiting(Some(explain(&error))), false),
            },
            State::Running { pod, .. } => {
                // Its pod is asked to stop and given its grace period. Nothing is ever forced.
                let attempt = &grant.attempt;
                if grant.is_cancelled
                    && let Err(error) = self.remove_job(attempt, &attempt.job_name()).await
                {
                    warn!("{attempt} cannot be stopped: {}", explain(&error));
                }
                (self.admitted_container(attempt, pod).await?, false)
            }
        };
        let context = &self.context;
        let last_call = context.last_calls.borrow().get(&id).copied();
        let evidence = Evidence {
            container,
            abandoned,
            // Read after the container, so that the last word of one that has exited is in it.
            reported: context
                .outbox
                .get(id)
                .and_then(|record| record.reported.clone()),
            silent_since: last_call.unwrap_or(self.since),
        };
        let next = fate::next(&seen, &evidence, Utc::now());
        context
            .ledger
            .update(|ledger| ledger.advance(id, &grant.state, &next))
            .await
    }

    /// Creates the Job if that is still to do. None if the TestRun or the Job has been deleted.
    async fn start(
        &self,
        grant: &Grant,
        job_created: &mut bool,
    ) -> kube::Result<Option<Container>> {
        let record = self.context.outbox.open(Record::of(grant)).await?;
        if record.outcome.is_some() || self.is_abandoned(&grant.attempt, *job_created).await? {
            return Ok(None);
        }
        if *job_created {
            return self.starting_container(&grant.attempt).await.map(Some);
        }
        let intake = &self.context.settings.intake_url;
        let job = job::build(grant, &self.context.config().runner, intake);
        let job = create_or_get(&self.jobs, &job).await?;
        *job_created = is_owned(&job, &grant.attempt);
        let clash =
            (!*job_created).then(|| format!("An unrelated Job is named {}.", job.name_any()));
        Ok(Some(Container::Waiting(clash)))
    }

    async fn is_abandoned(&self, attempt: &Attempt, job_created: bool) -> kube::Result<bool> {
        if !job_created {
            return Ok(self.context.live_run(attempt).await?.is_none());
        }
        Ok(self
            .jobs
            .get_metadata_opt(&attempt.job_name())
            .await?
            .is_none())
    }

    async fn starting_container(&self, attempt: &Attempt) -> kube::Result<Container> {
        if let Some(container) = self.containers.values().next() {
            return Ok(container.clone());
        }
        if Utc::now() < self.since + TICK {
            return Ok(Container::Waiting(None));
        }
        // A pod that a quota or a policy refuses leaves no trace but an event on its Job.
        let events = Api::<Event>::namespaced(self.context.client.clone(), &attempt.namespace);
        let refusals = format!(
            "involvedObject.name={},reason=FailedCreate",
            attempt.job_name()
        );
        let refusals = events
            .list(&ListParams::default().fields(&refusals))
            .await?;
        let latest = refusals
            .into_iter()
            .max_by_key(|event| event.last_timestamp.clone());
        let said = latest.and_then(|event| event.message);
        Ok(Container::Waiting(
            said.map(|said| crate::text::clip(&said, 512)),
        ))
    }

    async fn admitted_container(
        &mut self,
        attempt: &Attempt,
        uid: &str,
    ) -> kube::Result<Container> {
        // The watch may lag the check-in, or the pod may have gone while nobody watched.
        if !self.containers.contains_key(uid) {
            let pods = self.live_pods(attempt).await?;
            let pod = pods.iter().find(|pod| pod.uid().as_deref() == Some(uid));
            let container = pod.map_or_else(vanished, |pod| pod::container(pod, Utc::now()));
            self.containers.insert(uid.to_owned(), container);
        }
        Ok(self.containers[uid].clone())
    }

    async fn live_pods(&self, attempt: &Attempt) -> kube::Result<Vec<Pod>> {
        let own = ListParams::default().labels(&format!("{}={}", labels::RUN_ID, attempt.id));
        Ok(self.pods.list(&own).await?.items)
    }

    async fn wind_up(&mut self, grant: &Grant, end: &End) -> kube::Result<()> {
        let Context { ledger, outbox, .. } = &*self.context.clone();
        let attempt = &grant.attempt;
        let record = outbox.open(Record::of(grant)).await?;
        // The runner's last word may have come just as it was given up for lost.
        let last_word = record
            .reported
            .as_ref()
            .filter(|_| end.outcome.reason == Reason::Lost);
        if record.outcome.is_none() {
            let outcome = self
                .judge(grant, &record, last_word.unwrap_or(&end.outcome))
                .await?;
            match self.tidy(attempt, end).await {
                Err(error) if Utc::now() > end.outcome.ended_at + TIDY_WITHIN => {
                    warn!("{attempt} leaves a Job behind: {}", explain(&error));
                }
                tidied => tidied?,
            }
            outbox
                .update(attempt.id, |record| {
                    record.close(outcome.clone(), end.exit_code)
                })
                .await?;
            info!("{attempt} ended: {}: {}", outcome.reason, outcome.summary());
        }
        // A node that was given up for lost may come back.
        let unaccounted = end.unaccounted_pod.as_ref();
        let seen_to_stop = match unaccounted.and_then(|pod| self.containers.get(pod)) {
            Some(Container::Exited(exit)) => exit.said.as_ref().or(Some(&end.outcome)),
            _ => None,
        };
        let release = |ledger: &mut Ledger| {
            if let Some(said) = last_word.or(seen_to_stop) {
                ledger.account_for(attempt.id, said, Utc::now());
            }
            ledger.release(attempt.id, Utc::now());
        };
        ledger.update(release).await
    }

    async fn judge(
        &self,
        grant: &Grant,
        record: &Record,
        outcome: &Outcome,
    ) -> kube::Result<Outcome> {
        match &grant.step.expect {
            Some(expect) => baseline::judge(&self.context, record, expect, outcome.clone()).await,
            None => Ok(outcome.clone()),
        }
    }

    async fn tidy(&mut self, attempt: &Attempt, end: &End) -> kube::Result<()> {
        // After a restart, the watch has yet to say anything.
        if self.containers.is_empty() {
            for pod in self.live_pods(attempt).await? {
                self.note(watcher::Event::Apply(pod), attempt);
            }
        }
        if self.has_no_use_for_job(end) {
            self.remove_job(attempt, &attempt.job_name()).await?;
        }
        match attempt.earlier_job_name(JOBS_KEPT) {
            Some(old) => self.remove_job(attempt, &old).await,
            None => Ok(()),
        }
    }

    /// A pod with no log would only start late, and a sidecar would keep a finished one running.
    fn has_no_use_for_job(&self, end: &End) -> bool {
        let mut containers = self.containers.values();
        match end.outcome.reason {
            Reason::Cancelled => true,
            Reason::NeverStarted => containers.all(|it| matches!(it, Container::Waiting(_))),
            Reason::Finished => {
                containers.any(|it| matches!(it, Container::Exited(exit) if exit.has_company))
            }
            _ => false,
        }
    }

    async fn remove_job(&self, attempt: &Attempt, name: &str) -> kube::Result<()> {
        match self.jobs.get_opt(name).await? {
            Some(job) if is_owned(&job, attempt) => delete(&self.jobs, name).await,
            _ => Ok(()),
        }
    }

    fn note(&mut self, event: watcher::Event<Pod>, attempt: &Attempt) {
        use watcher::Event::{Apply, Delete, Init, InitApply, InitDone};
        let (pod, is_deleted) = match event {
            Apply(pod) | InitApply(pod) => (pod, false),
            Delete(pod) => (pod, true),
            // The watch was broken, and may have missed a deletion.
            Init => return self.containers.retain(|_, container| is_final(container)),
            InitDone => return,
        };
        // A pod that was let in stays the attempt's, even if its Job is deleted from above it.
        let is_ours =
            |uid: &String| self.containers.contains_key(uid) || pod::belongs_to(&pod, attempt);
        let Some(uid) = pod.uid().filter(is_ours) else {
            return;
        };
        let container = match pod::container(&pod, Utc::now()) {
            container if is_deleted && !is_final(&container) => vanished(),
            container => container,
        };
        if !self.containers.get(&uid).is_some_and(is_final) {
            self.containers.insert(uid, container);
        }
    }
}

fn is_owned(job: &Job, attempt: &Attempt) -> bool {
    job.owner_references()
        .iter()
        .any(|owner| owner.uid == attempt.uid)
}

fn is_final(container: &Container) -> bool {
    matches!(
        container,
        Container::Exited(_) | Container::Unaccounted { .. }
    )
}

fn vanished() -> Container {
    Container::Unaccounted {
        why: "its pod was deleted.".to_owned(),
        since: Utc::now(),
    }
}
