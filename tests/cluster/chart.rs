//! The chart's values, and its upgrade and removal.

use std::fs;

use assay::api::{Phase, RunCycle, TestRun, yaml};
use serde_json::{Value, json};

use crate::installation::{CHART, helm_upgrade, kubectl, run, try_run};
use crate::lab::{BUNDLED, Lab, eventually};

const EVERYTHING: &str = "--set existingSecret=s,networkPolicy.enabled=true,radiator.ingress.host=r.example.org \
    --set schedules.dev.enabled=true,schedules.ci.enabled=true,schedules.test.enabled=true \
    --set schedules.prod.enabled=true,schedules.ci-layers.enabled=true";

fn template(flags: &str) -> Result<String, String> {
    try_run(&format!("helm template assay {CHART} -n assay {flags}"), "")
}

/// Puts the shared installation back, also after a failure.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let restored = helm_upgrade(CHART, "");
        assert!(restored.is_ok() || std::thread::panicking(), "{restored:?}");
    }
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn every_choice_renders_the_same_twice_holds_no_secret_and_is_accepted() {
    let _lab = Lab::new("{}").await;
    for database in ["sqlite", "postgres", "external"] {
        let flags = format!("{EVERYTHING} --set radiator.database={database}");
        let rendered = template(&flags).unwrap();
        assert_eq!(Ok(&rendered), template(&flags).as_ref());
        assert!(!rendered.contains("kind: Secret") && !rendered.contains("helm.sh/hook"));
        let has_claim = rendered.contains("kind: PersistentVolumeClaim");
        assert_eq!(has_claim, database != "external");
        // The namespace is restricted, so a pod template that is not would be a warning.
        let apply = "kubectl apply --dry-run=server --server-side --field-manager helm --force-conflicts --warnings-as-errors -f -";
        assert_eq!(run(apply, &rendered).matches(".assay.run/").count(), 5);
    }
    assert!(!template("").unwrap().contains("\nkind: RunCycle"));
}

#[test]
#[ignore = "needs Helm"]
fn a_wrong_value_is_refused_by_name() {
    for (flags, expected) in [
        ("radiator.persistance.enabled=false", "persistance"),
        ("radiator.database=mysql", "database"),
        ("radiator.database=external", "RADIATOR_DATABASE_URL"),
        ("schedules.cii.enabled=true", "cii"),
        ("watchNamespace=Team_A", "watchNamespace"),
        ("config.environments.lab.blackout=x", "blackout"),
        ("config.environments.lab.sharesLoadWith={prd}", "prd"),
    ] {
        let refusal = template(&format!("--set {flags}")).unwrap_err();
        assert!(refusal.contains(expected), "{flags}: {refusal}");
    }
}

#[test]
#[ignore = "needs Helm"]
fn the_chart_has_the_same_week_as_the_examples_and_the_same_rules_as_config() {
    let specs = |text: &str, group: &str| {
        let mut documents = yaml::documents(text.as_bytes()).unwrap();
        documents.retain(|document| document["apiVersion"].as_str().unwrap().starts_with(group));
        documents.sort_by_key(|document| {
            format!("{}{}", document["kind"], document["metadata"]["name"])
        });
        Vec::from_iter(documents.iter().map(|document| document["spec"].clone()))
    };
    let chart = template(&format!("{EVERYTHING} --set monitoring.enabled=true")).unwrap();
    let week = kubectl("kustomize examples/week");
    assert_eq!(specs(&chart, "assay.run"), specs(&week, "assay.run"));
    let rules = yaml::documents(&fs::read("config/alerts/rules.yaml").unwrap()).unwrap();
    assert_eq!(specs(&chart, "monitoring.coreos.com")[1], rules[0]);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn those_who_view_or_edit_a_namespace_do_so_for_runs_but_write_no_status() {
    let lab = Lab::new("{}").await;
    for role in ["view", "edit", "admin"] {
        lab.kubectl(&format!(
            "create rolebinding {role} --clusterrole {role} --user {role}"
        ));
        let may = |action| {
            try_run(
                &format!("kubectl auth can-i -n {} --as {role} {action}", lab.name),
                "",
            )
            .is_ok()
        };
        eventually("the binding", async || may("list sweeps"), |may| *may).await;
        assert_eq!(may("create testruns"), role != "view");
        assert_eq!(may("patch runcycles"), role != "view");
        assert!(!may("update testruns --subresource status"));
    }
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_namespaced_install_runs_its_own_namespace_and_has_no_rights_in_another() {
    let lab = Lab::alone("{}").await;
    let other = lab.another("{}").await;
    let _restore = Restore;
    let values = format!(
        "watchNamespace={},networkPolicy.enabled=true,operator.replicas=2",
        lab.name
    );
    helm_upgrade(CHART, &format!("--set {values}")).unwrap();
    other.apply("TestRun", "unseen", BUNDLED);
    lab.apply("TestRun", "seen", BUNDLED);
    assert_eq!(lab.finished("seen").await.phase, Phase::Completed);
    assert_eq!(
        other.status::<TestRun>("unseen").await.observed_generation,
        -1
    );
    other.kubectl("delete testrun unseen");
    for action in ["create jobs", "list pods", "list testruns"] {
        let ask = format!(
            "kubectl auth can-i --as system:serviceaccount:assay:assay -n {} {action}",
            other.name
        );
        assert!(try_run(&ask, "").is_err(), "{action}");
    }

    // This cluster enforces no NetworkPolicy, but its selectors can be held against real pods.
    let policy: Value =
        serde_json::from_str(&kubectl("-n assay get networkpolicy assay -o json")).unwrap();
    let count = |namespace: &str, kind: &str, selector: &Value| {
        let labels = selector["matchLabels"].as_object().unwrap().iter();
        let labels =
            Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap())));
        kubectl(&format!(
            "-n {namespace} get {kind} -l {} -o name",
            labels.join(",")
        ))
        .lines()
        .count()
    };
    let runners = &policy["spec"]["ingress"][0]["from"][0];
    assert_eq!(count("assay", "pods", &policy["spec"]["podSelector"]), 2);
    assert_eq!(count(&lab.name, "pods", &runners["podSelector"]), 1);
    assert_eq!(
        count("assay", "namespaces", &runners["namespaceSelector"]),
        1
    );
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn definitions_upgrade_with_the_chart_and_a_run_outlives_its_removal() {
    let lab = Lab::alone("latency: 10s").await;
    let _restore = Restore;
    let kept = || {
        let objects = "secret/assay-credentials pvc/assay-radiator configmap/assay-ledger";
        let credentials = kubectl("-n assay get secret assay-credentials -o jsonpath={.data}");
        credentials + &kubectl(&format!("-n assay get {objects} -o jsonpath={{..uid}}"))
    };
    let before = kept();
    lab.apply(
        "RunCycle",
        "cycle",
        &format!("steps: [{{name: a, {BUNDLED}}}, {{name: b, {BUNDLED}}}]"),
    );
    lab.kubectl("wait runcycle/cycle --for jsonpath={.status.phase}=Running --timeout 4m");

    let next = tempfile::tempdir().unwrap();
    let path = next.path().display().to_string();
    run(&format!("cp -r {CHART}/. {path}"), "");
    let file = next.path().join("files/testruns.yaml");
    let mut definition = yaml::documents(&fs::read(&file).unwrap())
        .unwrap()
        .remove(0);
    let schema = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"]["novel"] = json!({"type": "boolean"});
    fs::write(file, definition.to_string()).unwrap();
    let novel = lab.resource(
        "TestRun",
        "novel",
        &lab.name,
        &format!("novel: true, {BUNDLED}"),
    );
    let accept = async || try_run("kubectl apply --dry-run=server -f -", &novel);
    assert!(accept().await.is_err());
    helm_upgrade(&path, "").unwrap();
    eventually("the new field", accept, Result::is_ok)
        .await
        .unwrap();

    run("helm uninstall assay -n assay --wait --timeout 5m", "");
    assert!(!kubectl("-n assay get deployments -o name").contains("assay"));
    assert_eq!(kubectl("-n assay get runcycles -o name"), "");
    helm_upgrade(CHART, "").unwrap();
    let round = lab.round_finished::<RunCycle>("cycle").await;
    assert_eq!((round.phase, round.round), (Phase::Completed, Some(1)));
    assert_eq!(lab.kubectl("get pods -o name").lines().count(), 2);
    assert_eq!(kept(), before);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_schedule_comes_with_the_first_install_and_none_is_left_running_unnoticed() {
    let lab = Lab::new("{}").await;
    kubectl("-n assay wait runcycle/standing --for condition=Ready --timeout 4m");

    lab.apply(
        "RunCycle",
        "left",
        &format!("suspend: true, steps: [{{name: a, {BUNDLED}}}]"),
    );
    lab.kubectl("label runcycle/left app.kubernetes.io/component=schedule");
    lab.kubectl("annotate runcycle/left helm.sh/hook=post-install");
    let flags = format!("--dry-run=server --set watchNamespace={}", lab.name);
    let refusal = helm_upgrade(CHART, &flags).unwrap_err();
    assert!(refusal.contains("delete runcycle/left"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_port_that_is_monitored_has_the_metrics_that_the_alerts_read() {
    let lab = Lab::new("{}").await;
    lab.apply("TestRun", "counted", BUNDLED);
    lab.finished("counted").await;
    let address = "{.items[0].status.podIP}:{..ports[?(@.name=='metrics')].containerPort}";
    let address = kubectl(&format!(
        "-n assay get pods -l assay.run/leader -o jsonpath={address}"
    ));
    let metrics = reqwest::get(format!("http://{address}/metrics"))
        .await
        .unwrap();
    let metrics = metrics.text().await.unwrap();
    let rules = fs::read_to_string("config/alerts/rules.yaml").unwrap();
    let words = rules.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let served = Vec::from_iter(
        metrics
            .lines()
            .filter_map(|line| line.split(['{', ' ']).next()),
    );
    // Errors have no series until there is one.
    for name in words.filter(|word| word.starts_with("assay_") && !word.contains("errors")) {
        assert!(served.contains(&name), "{name}");
    }
}
