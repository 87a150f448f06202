//! Connects the watches to the three reconcilers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use chrono::Utc;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Resource, ResourceExt};
use tracing::warn;

use super::statuses::Reconciled;
use super::{Context, explain, orders, round, test_run};
use crate::api::{Guarded, RoundStatus, RunCycle, Sweep, TestRun};
use crate::plan::Attempt;
use crate::plan::round::Rounds;
use crate::text;

/// Enough to keep the API server busy, and few enough not to crowd out a check-in.
const WRITERS: u16 = 8;

/// Asks for a TestRun's status to be worked out again.
#[derive(Clone)]
pub struct Outdated(UnboundedSender<ObjectRef<TestRun>>);

impl Outdated {
    pub fn channel() -> (Self, UnboundedReceiver<ObjectRef<TestRun>>) {
        let (sender, receiver) = mpsc::unbounded();
        (Self(sender), receiver)
    }

    pub fn attempt(&self, attempt: &Attempt) {
        let _ = self
            .0
            .unbounded_send(ObjectRef::new(&attempt.name).within(&attempt.namespace));
    }

    pub fn run(&self, run: &TestRun) {
        let _ = self.0.unbounded_send(ObjectRef::from_obj(run));
    }
}

#[derive(Default)]
pub struct Caches {
    pub runs: Writer<TestRun>,
    pub sweeps: Writer<Sweep>,
    pub cycles: Writer<RunCycle>,
}

pub async fn run(
    context: Arc<Context>,
    caches: Caches,
    outdated: UnboundedReceiver<ObjectRef<TestRun>>,
) {
    let (sweeps, outdated_sweeps) = mpsc::unbounded();
    let (cycles, outdated_cycles) = mpsc::unbounded();
    let run_changed = |run: &TestRun| {
        context.outdated.run(run);
        ask_for(orders::owner(run), &sweeps);
        ask_for(orders::owner(run), &cycles);
    };
    tokio::join!(
        watch(&context, caches.runs, run_changed),
        watch(&context, caches.sweeps, |sweep| ask_for(
            Some(ObjectRef::from_obj(sweep)),
            &sweeps
        )),
        watch(&context, caches.cycles, |cycle| ask_for(
            Some(ObjectRef::from_obj(cycle)),
            &cycles
        )),
        drive(&context, &context.runs, outdated, |run, context| {
            test_run::reconcile(run, context)
                .map(|done| done.map(|()| Action::await_change()))
                .boxed()
        }),
        drive(&context, &context.sweeps, outdated_sweeps, advance),
        drive(&context, &context.cycles, outdated_cycles, advance),
    );
}

/// The one watch on a kind. It reports a change only once the cache shows it.
/// A resource that cannot be read is passed over, as if it had been deleted.
async fn watch<K: Reconciled>(context: &Context, mut cache: Writer<K>, changed: impl Fn(&K)) {
    use watcher::Event::{Apply, Delete, Init, InitApply, InitDone};
    let cached = cache.as_reader();
    let mut events = watcher(context.watched::<Guarded<K>>(), watcher::Config::default())
        .default_backoff()
        .modify(|object| {
            object.meta_mut().managed_fields = None;
            let annotations = object.annotations_mut();
            annotations.retain(|key, _| key.starts_with("assay.run/"));
        })
        .boxed();
    while let Some(event) = events.next().await {
        let event = match event {
            Ok(Init) => Init,
            Ok(InitDone) => InitDone,
            Ok(InitApply(Guarded(Ok(object)))) => InitApply(object),
            Ok(Apply(Guarded(Ok(object)))) => Apply(object),
            Ok(Delete(Guarded(Ok(object)))) => Delete(object),
            Ok(Delete(Guarded(Err(_)))) => continue,
            Ok(InitApply(object @ Guarded(Err(_))) | Apply(object @ Guarded(Err(_)))) => {
                context.statuses.cannot_read(&object);
                let namespace = object.namespace().unwrap_or_default();
                match cached.get(&ObjectRef::new(&object.name_any()).within(&namespace)) {
                    Some(earlier) => Delete(K::clone(&earlier)),
                    None => continue,
                }
            }
            Err(error) => {
                let error = text::clip(&error.to_string(), 512);
                warn!("cannot watch {}: {error}", K::plural(&()));
                context.counters.reconcile_failed(&K::kind(&()));
                continue;
            }
        };
        cache.apply_watcher_event(&event);
        match event {
            Apply(object) | Delete(object) => changed(&object),
            InitDone => cached.state().iter().for_each(|object| changed(object)),
            Init | InitApply(_) => continue,
        }
        context.runs_changed.notify_one();
    }
}

fn ask_for<K: Reconciled>(object: Option<ObjectRef<K>>, outdated: &UnboundedSender<ObjectRef<K>>) {
    if let Some(object) = object {
        let _ = outdated.unbounded_send(object);
    }
}

fn advance<K>(parent: Arc<K>, context: &Context) -> BoxFuture<'_, kube::Result<Action>>
where
    K: Reconciled<Status = RoundStatus> + Rounds,
{
    // A blackout's end causes no event, nor does a step that is deleted while the watch is broken.
    const LOOK_AGAIN: Duration = Duration::from_secs(30);
    let status = parent.status();
    let next = match status.and_then(|status| status.next_run) {
        Some(slot) => {
            Action::requeue(LOOK_AGAIN.min((slot - Utc::now()).to_std().unwrap_or(LOOK_AGAIN)))
        }
        None if status.is_some_and(|status| status.phase.is_finished()) => Action::await_change(),
        None => Action::requeue(LOOK_AGAIN),
    };
    round::reconcile(parent, context)
        .map(move |done| done.map(|()| next))
        .boxed()
}

type Reconciler<K> = for<'a> fn(Arc<K>, &'a Context) -> BoxFuture<'a, kube::Result<Action>>;

/// Runs a controller, backing off separately for each object that fails.
async fn drive<K: Reconciled>(
    context: &Arc<Context>,
    cache: &Store<K>,
    outdated: UnboundedReceiver<ObjectRef<K>>,
    reconcile: Reconciler<K>,
) {
    let backoffs = Arc::new(Mutex::new(
        HashMap::<ObjectRef<K>, ExponentialBackoff>::new(),
    ));
    let attempt = move |object: Arc<K>, context: Arc<Context>| {
        let backoffs = backoffs.clone();
        async move {
            let key = ObjectRef::from_obj(&*object);
            let result = reconcile(object, &context).await;
            let mut backoffs = backoffs.lock().expect("no holder of this lock panics");
            let mut backoff = backoffs.remove(&key).unwrap_or_else(fresh_backoff);
            Ok::<_, !>(match result {
                Ok(action) => action,
                // The object has moved on or gone, and the watch is about to say so.
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                    Action::await_change()
                }
                Err(error) => {
                    warn!("{key}: {}", explain(&error));
                    context.counters.reconcile_failed(&K::kind(&()));
                    let pause = backoff.next().unwrap_or_default();
                    backoffs.insert(key, backoff);
                    Action::requeue(pause)
                }
            })
        }
    };
    Controller::for_stream(futures::stream::pending(), cache.clone())
        .reconcile_on(outdated)
        .with_config(controller::Config::default().concurrency(WRITERS))
        .run(attempt, |_, never, _| match *never {}, context.clone())
        .count()
        .await;
}

fn fresh_backoff() -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_jitter()
        .without_max_times()
        .build()
}
