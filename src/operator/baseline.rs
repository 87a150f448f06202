//! Holds a run to its `expect`. Baselines are ConfigMaps of the operator's, so that a gate needs no radiator.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use super::outbox::Record;
use super::{Context, labels, packed};
use crate::api::Expect;
use crate::results::Outcome;
use crate::results::expectation::{self, Baseline, History, Verdicts};

/// Fails only if trying again may help. What is damaged for good leaves the run without a verdict.
pub async fn judge(
    context: &Context,
    record: &Record,
    expect: &Expect,
    outcome: Outcome,
) -> kube::Result<Outcome> {
    if !outcome.needs_history(expect) {
        return Ok(outcome.held_to(expect, &History::default()));
    }
    let judged = compare_and_keep(context, record, expect, outcome.clone()).await;
    judged.or_else(|error| match error.downcast::<kube::Error>() {
        Ok(error) if !is_for_good(&error) => Err(error),
        Ok(error) => Ok(outcome.uncountable(&super::explain(&error))),
        Err(damage) => Ok(outcome.uncountable(&damage.to_string())),
    })
}

/// A chunk is missing, or the baseline is too large for a ConfigMap.
fn is_for_good(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 404 | 413 | 422))
}

/// A run that passes becomes the baseline, against which it would pass again after a crash here.
async fn compare_and_keep(
    context: &Context,
    record: &Record,
    expect: &Expect,
    outcome: Outcome,
) -> anyhow::Result<Outcome> {
    let api = Api::<ConfigMap>::default_namespaced(context.client.clone());
    let key = Baseline::key(&record.attempt.namespace, &record.run);
    let name = format!("assay-baseline-{key}");
    let stored = api.get_opt(&name).await?;
    let mut verdicts = Verdicts::new();
    for index in 0..record.kept.chunks {
        let chunk = context.outbox.chunk(record.attempt.id, index).await?;
        verdicts.extend(expectation::verdicts(&chunk.results));
    }
    let baseline = stored.as_ref().map(packed::unpack).transpose()?;
    let history = History { baseline, verdicts };
    let outcome = outcome.held_to(expect, &history);
    let Some(next) = history.next_baseline(&record.run, &outcome) else {
        return Ok(outcome);
    };
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        labels: Some(labels::of(
            "baseline",
            [(labels::RUN_ID, record.attempt.id.to_string())],
        )),
        resource_version: stored
            .as_ref()
            .and_then(|old| old.metadata.resource_version.clone()),
        ..ObjectMeta::default()
    };
    let (map, params) = (
        packed::config_map(metadata, packed::pack(&next)),
        PostParams::default(),
    );
    match stored {
        Some(_) => api.replace(&name, &params, &map).await?,
        None => api.create(&params, &map).await?,
    };
    Ok(outcome)
}
