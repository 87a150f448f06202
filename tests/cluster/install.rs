//! What the chart installs, and what the API server then accepts.

use serde_json::json;

use crate::installation::{kubectl, try_run};
use crate::lab::{BUNDLED, Lab, eventually};

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_wrong_spec_is_refused_at_apply_time_in_plain_words() {
    let lab = Lab::new("{}").await;
    let step = format!("{{name: a, {BUNDLED}}}");
    for (kind, fields, expected) in [
        (
            "TestRun",
            "timeLimit: 1h".to_owned(),
            "set exactly one of suite, golden, program",
        ),
        (
            "TestRun",
            format!("timeLimit: 2d, {BUNDLED}"),
            "must be a duration from 1s to 168h",
        ),
        (
            "TestRun",
            format!("timelimit: 1h, {BUNDLED}"),
            "unknown field \"spec.timelimit\"",
        ),
        (
            "TestRun",
            "suite: {name: ../token}".to_owned(),
            "must be the suite's file name",
        ),
        (
            "TestRun",
            "suite: {name: s, concurrency: 0}".to_owned(),
            "must be from 1 to 64",
        ),
        (
            "TestRun",
            "suite: {name: s, trapiVersion: 1.4.0}".to_owned(),
            "must be a TRAPI 1.6 or 2.0",
        ),
        (
            "TestRun",
            "suite: {name: s, from: {configMap: c, bundled: true}}".to_owned(),
            "exactly one of",
        ),
        (
            "TestRun",
            format!("target: {{name: a, url: 'a.example'}}, {BUNDLED}"),
            "must be an http:// or https://",
        ),
        (
            "TestRun",
            format!("expect: {{maxRegressions: 3000000000}}, {BUNDLED}"),
            "maxRegressions",
        ),
        (
            "TestRun",
            format!("parameters: {{t: 1700000000.5}}, {BUNDLED}"),
            "parameters",
        ),
        (
            "Sweep",
            format!("matrix: {{t: [1700000000.5]}}, run: {{{BUNDLED}}}"),
            "matrix",
        ),
        (
            "TestRun",
            "suite: {name: s, performance: {seed: 1700000000.5}}".to_owned(),
            "seed",
        ),
        (
            "Sweep",
            format!("targets: [], run: {{{BUNDLED}}}"),
            "must have 1 to 64 entries",
        ),
        (
            "RunCycle",
            format!("steps: [{step}, {step}]"),
            "each entry needs a name of its own",
        ),
    ] {
        let refusal = try_run(
            "kubectl apply -f -",
            &lab.resource(kind, "wrong", &lab.name, &fields),
        );
        assert!(
            refusal
                .as_ref()
                .is_err_and(|words| words.contains(expected)),
            "{fields}: {refusal:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_examples_are_accepted_and_the_fields_explained() {
    let lab = Lab::new("{}").await;
    let accepted = lab.kubectl("apply --dry-run=server -f examples -f examples/demo/runs.yaml");
    for kind in ["testrun", "sweep", "runcycle"] {
        assert!(
            accepted.contains(&format!("{kind}.assay.run/")),
            "{accepted}"
        );
    }
    assert!(kubectl("explain runcycle.spec.steps.suite.from.configMap").contains("<name>.json.gz"));
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_operator_cannot_read_other_secrets_or_touch_a_spec() {
    let lab = Lab::new("{}").await;
    let may = |action: &str| {
        try_run(
            &format!("kubectl auth can-i --as system:serviceaccount:assay:assay {action}"),
            "",
        )
        .is_ok()
    };
    assert!(may(&format!("-n {} create jobs", lab.name)) && may("-n assay get secret/slack"));
    for action in [
        "get secrets",
        "get configmaps",
        "create pods",
        "update testruns",
        "delete runcycles",
    ] {
        assert!(!may(&format!("-n {} {action}", lab.name)), "{action}");
    }
    assert!(!may("-n assay get secret/other") && !may("-n assay list secrets"));
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_image_answers_to_the_harnesss_command_and_has_a_folder_for_its_files() {
    let lab = Lab::new("{}").await;
    let stack = format!("http://sim.assay.svc/stacks/{}", lab.name);
    let config = json!({"environments": {"lab": {"nodeNormalizer": "none"}}});
    lab.kubectl(&format!(
        "create configmap config --from-literal config.yaml={config}"
    ));
    let command = format!(
        "test-harness --local --config /config/config.yaml --env lab --target ars --target_url {stack} load local_acceptance"
    );
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "harness", "namespace": lab.name},
        "spec": {
            "restartPolicy": "Never",
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": [{"name": "config", "configMap": {"name": "config"}}],
            "containers": [{
                "name": "harness",
                "image": "localhost/assay:dev",
                "imagePullPolicy": "Never",
                "command": Vec::from_iter(command.split(' ')),
                "volumeMounts": [{"name": "config", "mountPath": "/config"}],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    });
    let create = async || try_run("kubectl create -f -", &pod.to_string()).err();
    eventually("the namespace's service account", create, Option::is_none).await;
    let phase = async || lab.kubectl("get pod harness -o jsonpath={.status.phase}");
    let phase = eventually("the pod", phase, |phase| {
        phase == "Succeeded" || phase == "Failed"
    })
    .await;
    let log = lab.kubectl("logs harness");
    assert!(
        phase == "Succeeded" && log.contains("6 passed, 0 failed"),
        "{log}"
    );
}
