//! The Job that carries out an attempt. Of the run's spec, only a ConfigMap's name gets into it, and an
//! image and Secrets that the administrator has listed.

use k8s_openapi::api::batch::v1::Job;
use kube::Resource;
use serde_json::{Value, json};

use super::intake::{AUDIENCE, PATIENCE, SUITES_DIR, TOKEN_DIR, TOKEN_FILE};
use super::{guest, labels};
use crate::api::{Duration, TestRun};
use crate::config::{BaseUrl, Runner};
use crate::plan::{Grant, SuiteWork};

pub const CONTAINER: &str = "runner";
/// The image's user, which has no name and owns no file.
const USER: i64 = 65532;

pub fn build(grant: &Grant, settings: &Runner, intake: &BaseUrl) -> Job {
    let attempt = &grant.attempt;
    let own_labels = labels::of(CONTAINER, [(labels::RUN_ID, attempt.id.to_string())]);
    let mut pod_labels = settings.labels.clone();
    pod_labels.extend(own_labels.clone());
    let mut annotations = settings.annotations.clone();
    annotations.insert(labels::GRANT.to_owned(), super::json(grant));
    let job = json!({
        "metadata": {
            "name": attempt.job_name(),
            "namespace": attempt.namespace,
            "labels": own_labels,
            "ownerReferences": [{
                "apiVersion": TestRun::api_version(&()),
                "kind": TestRun::kind(&()),
                "name": attempt.name,
                "uid": attempt.uid,
                "controller": true,
            }],
        },
        "spec": {
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "template": {
                "metadata": {"labels": pod_labels, "annotations": annotations},
                "spec": pod(grant, settings, intake),
            },
        },
    });
    serde_json::from_value(job).expect("the template is a Job")
}

fn pod(grant: &Grant, settings: &Runner, intake: &BaseUrl) -> Value {
    let mut volumes = vec![json!({
        "name": "intake-token",
        "projected": {"sources": [{"serviceAccountToken": {"audience": AUDIENCE, "path": TOKEN_FILE}}]},
    })];
    let mut mounts =
        vec![json!({"name": "intake-token", "mountPath": TOKEN_DIR, "readOnly": true})];
    if let Some(name) = grant.step.config_map() {
        // Optional, so that the runner names a missing ConfigMap at once instead of never starting.
        let files = json!({"name": name, "optional": true, "defaultMode": 0o555});
        volumes.push(json!({"name": "suites", "configMap": files}));
        mounts.push(json!({"name": "suites", "mountPath": SUITES_DIR, "readOnly": true}));
    }
    // A backstop. It is on the pod because a Job's deadline would delete the pod and its log.
    let last_moment = grant.start_by + grant.step.time_limit + PATIENCE;
    let mut pod = json!({
        "restartPolicy": "Never",
        "activeDeadlineSeconds": Duration::between(grant.run.started_at, last_moment).std().as_secs(),
        "terminationGracePeriodSeconds": 60,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER,
            "runAsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "imagePullSecrets": settings.image_pull_secrets,
        "nodeSelector": settings.node_selector,
        "tolerations": settings.tolerations,
        "affinity": settings.affinity,
        "priorityClassName": settings.priority_class_name,
        "volumes": volumes,
        "containers": [{
            "name": CONTAINER,
            "image": settings.image,
            "imagePullPolicy": settings.image_pull_policy,
            "args": ["job", "--intake-url", intake, "--run-id", grant.attempt.id],
            "resources": if grant.step.suite().is_some_and(is_load_test) { &settings.load_resources } else { &settings.resources },
            "volumeMounts": mounts,
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        }],
    });
    if let Some(sandbox) = &grant.step.sandbox {
        guest::move_in(&mut pod, sandbox);
    }
    pod
}

/// As far as can be told: only the runner reads the suite.
fn is_load_test(SuiteWork { suite, .. }: &SuiteWork) -> bool {
    suite.performance.is_some() || suite.name.to_lowercase().contains("performance")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{config, grant};

    #[test]
    fn a_job_is_never_retried_and_its_pod_has_no_api_token() {
        let intake = "http://assay.assay.svc".parse().unwrap();
        let job = build(&grant("a", &["x"]), &config().runner, &intake)
            .spec
            .unwrap();
        let annotations = job.template.metadata.unwrap().annotations.unwrap();
        assert_eq!(annotations["karpenter.sh/do-not-disrupt"], "true");
        let pod = job.template.spec.unwrap();
        assert_eq!(job.backoff_limit, Some(0));
        assert_eq!(job.active_deadline_seconds, None);
        assert_eq!(pod.active_deadline_seconds, Some(600 + 3600 + 900));
        assert_eq!(pod.automount_service_account_token, Some(false));
        let volumes = pod.volumes.unwrap();
        assert_eq!(volumes[1].config_map.as_ref().unwrap().name, "suites");
    }
}
