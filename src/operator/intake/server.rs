//! The operator's side of the intake.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use chrono::Utc;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use sha2::{Digest, Sha256};
use tracing::{info, warn};
use uuid::Uuid;

use super::{AUDIENCE, Assignment, Batch, KEY_HEADER};
use crate::operator::outbox::Record;
use crate::operator::{Context, Term, explain, pod};
use crate::plan::{CheckInRefused, Grant};

const BATCH_BYTES: usize = 16 * 1024 * 1024;

struct Intake {
    term: Term,
    /// The last token reviewed for each attempt. It is believed for as long as the grant stands,
    /// so a pod whose namespace or API object was deleted can still say that it has stopped.
    reviewed: Mutex<HashMap<Uuid, Caller>>,
}

#[derive(Clone)]
struct Caller {
    token_digest: Vec<u8>,
    pod_uid: String,
}

type Refusal = (StatusCode, String);

pub fn router(term: Term) -> Router {
    let intake = Intake {
        term,
        reviewed: Mutex::default(),
    };
    Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/v1/runs/{id}/check-in", post(check_in))
        .route("/v1/runs/{id}/batches/{number}", put(take_batch))
        .layer(DefaultBodyLimit::max(BATCH_BYTES))
        .with_state(Arc::new(intake))
}

async fn check_in(
    State(intake): State<Arc<Intake>>,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
) -> Result<Json<Assignment>, Refusal> {
    let context = intake.context()?;
    let Context { ledger, outbox, .. } = &*context;
    // Another operator may have made the grant, and this one not have heard yet.
    if !ledger.get().grants.contains_key(&id) {
        ledger.refresh().await.map_err(try_again)?;
    }
    let (grant, pod) = intake.identify(id, &headers).await?;
    let record = outbox.open(Record::of(&grant)).await.map_err(try_again)?;
    // Another operator may have turned the run away just as this one granted it.
    if record.outcome.is_some() {
        return Err(refused(CheckInRefused::Over));
    }
    // A repeat writes nothing, so no compare-and-swap would catch a stale ledger.
    if grant.pod().is_some() {
        ledger.refresh().await.map_err(try_again)?;
    }
    let admitted = ledger
        .update(|ledger| {
            let time_left = ledger.check_in(id, &pod, Utc::now());
            if let (Ok(_), Some(grant)) = (&time_left, ledger.grants.get_mut(&id)) {
                grant.key_digest = grant.key_digest.take().or(key_digest(&headers));
            }
            time_left
        })
        .await;
    let time_left = admitted.map_err(try_again)?.map_err(refused)?;
    info!("{} checked in", grant.attempt);
    Ok(Json(Assignment {
        step: grant.step,
        time_left,
    }))
}

async fn take_batch(
    State(intake): State<Arc<Intake>>,
    Path((id, number)): Path<(Uuid, u32)>,
    request: Request,
) -> Result<(), Refusal> {
    let Context { ledger, outbox, .. } = &*intake.context()?;
    // Another operator may have let the pod in, and a refusal would stop its run.
    if ledger.get().grants.get(&id).and_then(Grant::pod).is_none() {
        ledger.refresh().await.map_err(try_again)?;
    }
    let (grant, pod) = intake.identify(id, request.headers()).await?;
    if grant.pod() != Some(&pod) {
        return Err((
            StatusCode::FORBIDDEN,
            "this pod is not the one that checked in".into(),
        ));
    }
    let batch = Json::<Batch>::from_request(request, &()).await;
    let Json(batch) = batch.map_err(|bad| (bad.status(), bad.body_text()))?;
    outbox.open(Record::of(&grant)).await.map_err(try_again)?;
    let is_taken = outbox.append(id, number, &batch).await.map_err(try_again)?;
    if let Some(said) = &batch.outcome {
        let accounted = ledger.update(|ledger| ledger.account_for(id, said, Utc::now()));
        accounted.await.map_err(try_again)?;
    }
    is_taken.ok_or_else(|| refused(CheckInRefused::Over))
}

impl Intake {
    fn context(&self) -> Result<Arc<Context>, Refusal> {
        let standing_by = "this operator is not the leader".to_owned();
        let context = self.term.borrow().clone();
        context.ok_or((StatusCode::SERVICE_UNAVAILABLE, standing_by))
    }

    /// The attempt's grant, and the UID of the calling pod, which its Job made.
    async fn identify(&self, id: Uuid, headers: &HeaderMap) -> Result<(Grant, String), Refusal> {
        let unknown = || {
            (
                StatusCode::UNAUTHORIZED,
                "the token names no pod of this attempt".to_owned(),
            )
        };
        let token = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let token = token
            .and_then(|value| value.strip_prefix("Bearer "))
            .ok_or_else(unknown)?;
        let context = self.context()?;
        let ledger = context.ledger.get();
        let grant = ledger
            .grants
            .get(&id)
            .ok_or_else(|| refused(CheckInRefused::Over))?;
        if grant.key_digest.is_some() && grant.key_digest != key_digest(headers) {
            return Err(refused(CheckInRefused::Duplicate));
        }
        context
            .last_calls
            .send_modify(|calls| _ = calls.insert(id, Utc::now()));

        let token_digest = Sha256::digest(token).to_vec();
        let known = self.reviewed().get(&id).cloned();
        if let Some(caller) = known.filter(|caller| caller.token_digest == token_digest) {
            return Ok((grant.clone(), caller.pod_uid));
        }
        let pod_uid = Self::review(&context.client, token, grant)
            .await
            .map_err(try_again)?;
        let pod_uid = pod_uid.ok_or_else(unknown)?;
        if grant.pod().is_none_or(|admitted| admitted == pod_uid) {
            let mut reviewed = self.reviewed();
            reviewed.retain(|id, _| ledger.grants.contains_key(id));
            reviewed.insert(
                id,
                Caller {
                    token_digest,
                    pod_uid: pod_uid.clone(),
                },
            );
        }
        Ok((grant.clone(), pod_uid))
    }

    async fn review(client: &Client, token: &str, grant: &Grant) -> kube::Result<Option<String>> {
        let review = TokenReview {
            spec: TokenReviewSpec {
                audiences: Some(vec![AUDIENCE.to_owned()]),
                token: Some(token.to_owned()),
            },
            ..TokenReview::default()
        };
        let review = Api::all(client.clone())
            .create(&PostParams::default(), &review)
            .await?;
        let status = review.status.filter(|status| {
            let mut audiences = status.audiences.iter().flatten();
            status.authenticated == Some(true) && audiences.any(|audience| audience == AUDIENCE)
        });
        let extra = status
            .and_then(|status| status.user?.extra)
            .unwrap_or_default();
        let claim = |name: &str| {
            extra
                .get(&format!("authentication.kubernetes.io/{name}"))?
                .first()
        };
        let (Some(name), Some(uid)) = (claim("pod-name"), claim("pod-uid")) else {
            return Ok(None);
        };
        if grant.pod() == Some(uid) {
            return Ok(Some(uid.clone()));
        }
        let attempt = &grant.attempt;
        let pod = Api::<Pod>::namespaced(client.clone(), &attempt.namespace)
            .get_opt(name)
            .await?;
        let pod = pod.filter(|pod| pod::belongs_to(pod, attempt));
        Ok(pod.and_then(|pod| pod.uid()).filter(|found| found == uid))
    }

    fn reviewed(&self) -> std::sync::MutexGuard<'_, HashMap<Uuid, Caller>> {
        self.reviewed.lock().expect("no holder of this lock panics")
    }
}

fn key_digest(headers: &HeaderMap) -> Option<String> {
    Some(hex::encode(Sha256::digest(headers.get(KEY_HEADER)?)))
}

fn refused(why: CheckInRefused) -> Refusal {
    let status = match why {
        CheckInRefused::Over => StatusCode::GONE,
        CheckInRefused::Duplicate => StatusCode::CONFLICT,
    };
    (status, why.to_string())
}

fn try_again(error: kube::Error) -> Refusal {
    warn!("the intake cannot answer: {}", explain(&error));
    (
        StatusCode::SERVICE_UNAVAILABLE,
        format!("the operator cannot store it yet: {}", explain(&error)),
    )
}
