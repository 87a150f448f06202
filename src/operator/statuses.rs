//! Writes a status if it has changed, and an event if the change is news.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::PostParams;
use kube::core::object::HasStatus;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tracing::warn;

use crate::api::ConditionType::{Executed, Ready, Reported};
use crate::api::{Condition, Conditions, Guarded, RoundStatus, TestRunStatus, Truth};
use crate::text;

pub trait Status: Clone + Default + PartialEq + Send {
    fn conditions(&self) -> &Conditions;
    /// What the resource is working on, beyond what `Ready`'s reason says.
    fn stage(&self) -> Option<&str>;
    /// What did not happen though it was due or asked for, by its event's reason.
    fn omissions(&self) -> [(&'static str, Option<&String>); 2] {
        Default::default()
    }
}

impl Status for TestRunStatus {
    fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    fn stage(&self) -> Option<&str> {
        None
    }
}

impl Status for RoundStatus {
    fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    fn stage(&self) -> Option<&str> {
        self.step.as_deref()
    }

    fn omissions(&self) -> [(&'static str, Option<&String>); 2] {
        let missed = self
            .schedule
            .as_ref()
            .and_then(|state| state.last_missed.as_ref());
        [("MissedSlot", missed), ("NothingRerun", self.note.as_ref())]
    }
}

/// One of Assay's kinds.
pub trait Reconciled:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + HasStatus<Status: Status>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl Reconciled for crate::api::TestRun {}
impl Reconciled for crate::api::Sweep {}
impl Reconciled for crate::api::RunCycle {}

pub struct Statuses {
    client: Client,
    events: mpsc::Sender<(Event, ObjectReference)>,
}

impl Statuses {
    /// Events are published one by one on the side, and dropped in a flood: status has the facts.
    pub fn new(client: &Client) -> Self {
        let (events, mut queued) = mpsc::channel::<(Event, ObjectReference)>(256);
        let recorder = Recorder::new(client.clone(), "assay".into());
        tokio::spawn(async move {
            while let Some((event, about)) = queued.recv().await {
                if let Err(error) = recorder.publish(&event, &about).await {
                    warn!("cannot publish an event: {}", super::explain(&error));
                }
            }
        });
        Self {
            client: client.clone(),
            events,
        }
    }

    /// Returns the object as written, if it was. The write fails if `object` is not the latest.
    pub async fn write<K: Reconciled>(
        &self,
        object: &K,
        status: K::Status,
    ) -> kube::Result<Option<K>> {
        let before = object.status().cloned().unwrap_or_default();
        if before == status {
            return Ok(None);
        }
        let news = news(&before, &status);
        let mut changed = object.clone();
        *changed.status_mut() = Some(status);
        let (api, name) = (self.api(object), object.name_any());
        let written = api
            .replace_status(&name, &PostParams::default(), &changed)
            .await?;
        for event in news {
            let _ = self.events.try_send((event, written.object_ref(&())));
        }
        Ok(Some(written))
    }

    /// An event is all that a resource can get, if it cannot be read.
    pub fn cannot_read<K: Reconciled>(&self, object: &Guarded<K>) {
        let Err(unreadable) = &object.0 else { return };
        let why = text::clip(&unreadable.why, 512);
        warn!("{} cannot be read: {why}", ObjectRef::from_obj(object));
        let event = Event {
            type_: EventType::Warning,
            reason: "Unreadable".to_owned(),
            note: Some(format!(
                "The operator cannot read it, so nothing runs: {why}"
            )),
            action: "Read".to_owned(),
            secondary: None,
        };
        let _ = self.events.try_send((event, object.object_ref(&())));
    }

    pub async fn is_latest<K: Reconciled>(&self, object: &K) -> kube::Result<bool> {
        let live = self.api(object).get_metadata(&object.name_any()).await?;
        Ok(live.resource_version() == object.resource_version())
    }

    fn api<K: Reconciled>(&self, object: &K) -> Api<K> {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }
}

/// An event for each transition. Only an operational fault is a warning; a failed test is not.
fn news<S: Status>(before: &S, after: &S) -> Vec<Event> {
    let changed = |type_| {
        let old = before.conditions().get(type_).map(|old| &old.reason);
        after
            .conditions()
            .get(type_)
            .filter(|new| Some(&new.reason) != old)
    };
    let next_stage = after
        .conditions()
        .get(Ready)
        .filter(|_| before.stage() != after.stage());
    let undelivered = changed(Reported).filter(|reported| reported.status == Truth::False);
    let event = |condition: &Condition, action: &str| Event {
        type_: match is_fault(condition) {
            true => EventType::Warning,
            false => EventType::Normal,
        },
        reason: condition.reason.clone(),
        note: Some(text::clip(&condition.message, 1000)),
        // The recorder folds events that differ only in their note.
        action: format!("{action} {}", after.stage().unwrap_or_default())
            .trim_end()
            .to_owned(),
        secondary: None,
    };
    let progress = changed(Ready)
        .or(next_stage)
        .map(|ready| event(ready, "Run"));
    // A schedule stays Ready whatever becomes of its rounds.
    let is_ready = after.conditions().status(Ready) == Truth::True;
    let unexecuted =
        changed(Executed).filter(|executed| is_ready && executed.status == Truth::False);
    let omissions = after.omissions().into_iter().zip(before.omissions());
    let omissions = omissions.filter_map(|((reason, new), (_, old))| {
        Some(Event {
            type_: EventType::Warning,
            reason: reason.to_owned(),
            note: Some(new.filter(|_| new != old)?.clone()),
            action: "Start".to_owned(),
            secondary: None,
        })
    });
    progress
        .into_iter()
        .chain(unexecuted.map(|executed| event(executed, "Run")))
        .chain(undelivered.map(|reported| event(reported, "Report")))
        .chain(omissions)
        .collect()
}

fn is_fault(condition: &Condition) -> bool {
    match condition.reason.as_str() {
        "CannotStart" => true,
        "TestsFailed" | "NothingJudged" | "Cancelled" => false,
        _ => condition.status == Truth::False,
    }
}
