//! Leader election on a Lease. It keeps reports from being sent twice; non-overlap does not rest on it.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::warn;

use super::{explain, labels, stored};

const NAME: &str = "assay";
/// A Lease that has not changed for this long, by the observer's own clock, is free.
const TERM: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops well before anyone else may start.
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const ATTRACT_EVERY: Duration = Duration::from_secs(10);

pub struct Election {
    leases: Api<Lease>,
    pods: Api<Pod>,
    pod: Option<String>,
    identity: String,
}

impl Election {
    /// A pod keeps its identity when its container restarts, and so takes its own Lease back at once.
    pub fn new(client: &Client) -> Self {
        let pod = super::own_pod();
        let unique = std::env::var("POD_UID").unwrap_or_else(|_| uuid::Uuid::new_v4().to_string());
        Self {
            leases: Api::default_namespaced(client.clone()),
            pods: Api::default_namespaced(client.clone()),
            identity: format!("{}_{unique}", pod.as_deref().unwrap_or(NAME)),
            pod,
        }
    }

    /// Waits until this process leads, and returns a moment no later than its claim.
    pub async fn win(&self) -> Instant {
        let mut seen = (None, Instant::now());
        loop {
            let asked_at = Instant::now();
            let has_expired = |lease: &Lease| {
                if seen.0 != lease.resource_version() {
                    seen = (lease.resource_version(), Instant::now());
                }
                seen.1.elapsed() > TERM
            };
            match timeout(RENEW_EVERY, self.claim(has_expired)).await {
                Ok(Ok(true)) => return asked_at,
                Ok(Err(error)) => warn!("cannot claim the Lease: {}", explain(&error)),
                Ok(Ok(false)) | Err(_) => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews the claim, and returns when it can no longer be relied on.
    pub async fn keep(&self, mut renewed_at: Instant) {
        let mut pause = RENEW_EVERY;
        loop {
            let asked_at = Instant::now() + pause;
            let renew = async {
                sleep(pause).await;
                self.claim(|_| false).await
            };
            match timeout_at(renewed_at + RENEW_WITHIN, renew).await {
                Ok(Ok(true)) => (renewed_at, pause) = (asked_at, RENEW_EVERY),
                Ok(Err(_)) => pause = LOOK_EVERY,
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Lets a standby take over without waiting for the term to end.
    pub async fn resign(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(NAME).await?;
        let holder = &mut lease.spec.get_or_insert_default().holder_identity;
        if holder.take_if(|holder| *holder == self.identity).is_some() {
            let params = PostParams::default();
            self.leases.replace(NAME, &params, &lease).await?;
        }
        Ok(())
    }

    /// Points the intake's Service at this pod and away from every other.
    pub async fn attract_runners(&self) -> kube::Result<()> {
        let Some(own) = &self.pod else {
            return Ok(());
        };
        let mark = async |name: &str, value: Option<&str>| {
            let patch = Patch::Merge(json!({"metadata": {"labels": {labels::LEADER: value}}}));
            match self.pods.patch(name, &PatchParams::default(), &patch).await {
                Err(error) if !stored::is_not_found(&error) => Err(error),
                _ => Ok(()),
            }
        };
        let marked = ListParams::default().labels(&format!("{}=true", labels::LEADER));
        let marked = self.pods.list_metadata(&marked).await?;
        let marked = Vec::from_iter(marked.iter().map(ResourceExt::name_any));
        if !marked.contains(own) {
            mark(own, Some("true")).await?;
        }
        for other in marked.iter().filter(|name| *name != own) {
            mark(other, None).await?;
        }
        Ok(())
    }

    /// A deposed leader's last write, or somebody's edit, must not cut the runners off for good.
    pub async fn keep_attracting_runners(&self) -> ! {
        loop {
            sleep(ATTRACT_EVERY).await;
            if let Err(error) = self.attract_runners().await {
                warn!("cannot label this pod as the leader: {}", explain(&error));
            }
        }
    }

    /// Takes or renews the Lease. The write fails if anyone else has written since the read.
    async fn claim(&self, has_expired: impl FnOnce(&Lease) -> bool) -> kube::Result<bool> {
        let fresh = Lease {
            metadata: ObjectMeta {
                name: Some(NAME.to_owned()),
                labels: Some(labels::of("operator", [])),
                ..ObjectMeta::default()
            },
            spec: None,
        };
        let mut lease = match self.leases.get_opt(NAME).await? {
            Some(lease) => lease,
            None => stored::create_or_get(&self.leases, &fresh).await?,
        };
        let before = lease.spec.take().unwrap_or_default();
        let holder = before.holder_identity.as_deref().unwrap_or_default();
        let is_ours = holder == self.identity;
        if !is_ours && !holder.is_empty() && !has_expired(&lease) {
            return Ok(false);
        }
        let now = Some(MicroTime(Timestamp::now()));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(TERM.as_secs() as i32),
            acquire_time: before.acquire_time.filter(|_| is_ours).or(now.clone()),
            renew_time: now,
            lease_transitions: Some(before.lease_transitions.unwrap_or(0) + i32::from(!is_ours)),
            ..LeaseSpec::default()
        });
        let params = PostParams::default();
        self.leases.replace(NAME, &params, &lease).await?;
        Ok(true)
    }
}
