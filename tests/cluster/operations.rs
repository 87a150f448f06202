//! The operator itself: its leader, its configuration, its upgrades and its metrics.

use assay::api::ConditionType::{Admitted, Passed};
use assay::api::Phase;
use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::installation::{kubectl, run, scale, signal};
use crate::lab::{BUNDLED, Lab, answer, condition, eventually, set_sim};

fn upgrade(values: serde_json::Value) {
    let command =
        "helm upgrade assay charts/assay -n assay --reuse-values -f - --wait --timeout 5m";
    run(command, &values.to_string());
}

/// A field of the pod that has the leader's label, or of each if there are several.
fn leader(field: &str) -> String {
    kubectl(&format!(
        "-n assay get pods -l assay.run/leader -o jsonpath={{.items[*].{field}}}"
    ))
}

pub async fn metrics() -> String {
    let url = format!("http://{}:9090/metrics", leader("status.podIP"));
    reqwest::get(url).await.unwrap().text().await.unwrap()
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn an_upgrade_in_the_middle_of_a_load_test_does_not_disturb_it() {
    let lab = Lab::alone("latency: 300ms").await;
    let ramp =
        "{cooldown: 0s, stages: [{users: 2, hold: 25s}], checkpoints: [{users: 2, goal: peak}]}";
    let suite =
        format!("suite: {{name: local_performance, from: {{bundled: true}}, performance: {ramp}}}");
    lab.apply(
        "TestRun",
        "steady",
        &format!("target: {{name: arax}}, {suite}"),
    );
    lab.querying("steady").await;

    let old = leader("metadata.name");
    upgrade(json!({"operator": {"resources": {"requests": {"memory": "33Mi"}}}}));
    let is_new = |name: &String| !name.is_empty() && !name.contains(&old);
    eventually("a new leader", async || leader("metadata.name"), is_new).await;
    // Without this label no runner reaches the intake, so the leader must put it back.
    kubectl("-n assay label pods -l assay.run/leader assay.run/leader-");

    let steady = lab.finished("steady").await;
    assert_eq!(
        (steady.attempt, steady.exit_code),
        (Some(1), Some(0)),
        "{steady:#?}"
    );
    let queries = lab.queries(&steady).await;
    let mut starts = Vec::from_iter(
        queries
            .iter()
            .map(|query| query["startedMs"].as_u64().unwrap()),
    );
    starts.sort();
    let summary = &crate::lab::filed(&steady).await["performance"][0]["summary"];
    assert_eq!(summary["stages"][0]["requests"], starts.len());
    assert!(starts[starts.len() - 1] - starts[0] > 20_000);
    assert_eq!(lab.kubectl("get pods -o name").lines().count(), 1);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_resource_that_cannot_be_read_holds_up_no_other() {
    let lab = Lab::alone("{}").await;
    lab.apply("TestRun", "damaged", &format!("suspend: true, {BUNDLED}"));
    lab.run_until("damaged", |run| run.phase == Phase::Suspended)
        .await;
    lab.kubectl(r#"patch testrun damaged --subresource status --type merge -p {"status":{"attempt":3000000000}}"#);
    let events = async || lab.kubectl("get events --field-selector reason=Unreadable");
    eventually("the event", events, |events| events.contains("3000000000")).await;

    scale("assay", "operator", 0);
    scale("assay", "operator", 1);
    lab.apply("TestRun", "sound", &format!("report: false, {BUNDLED}"));
    let sound = lab.finished("sound").await;
    assert_eq!(answer(&sound, Passed), "True/AllPassed");
    lab.kubectl("delete testrun damaged");

    // Nobody is to get its results, so they are not kept either.
    let own = format!(
        "-n assay get configmaps -o name -l assay.run/run-id={}",
        sound.run_id.unwrap()
    );
    eventually("the outbox", async || kubectl(&own), String::is_empty).await;
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_blackout_takes_effect_without_a_restart_and_spares_the_run_under_way() {
    let lab = Lab::alone("latency: 10s").await;
    lab.apply("TestRun", "under-way", BUNDLED);
    lab.querying("under-way").await;
    let before = leader("status.containerStatuses[0].containerID");
    let set = |blackouts| {
        upgrade(json!({"config": {"environments": {&lab.name: {"blackouts": blackouts}}}}));
        // Any change to a pod has the kubelet refresh its volumes at once.
        let now = Utc::now().timestamp_micros();
        kubectl(&format!(
            "-n assay annotate pods -l assay.run/leader --overwrite poked={now}"
        ));
    };
    let (from, until) = (Utc::now(), Utc::now() + TimeDelta::hours(1));
    set(json!([{"from": from, "until": until, "reason": "a release"}]));
    let is_reloaded = |log: &String| log.contains("the configuration has changed");
    let log = async || kubectl(&format!("-n assay logs {}", leader("metadata.name")));
    eventually("the reload", log, is_reloaded).await;

    lab.apply("TestRun", "kept-out", BUNDLED);
    assert_eq!(
        answer(&lab.finished("under-way").await, Passed),
        "True/AllPassed"
    );
    let waiting = lab
        .run_until("kept-out", |run| answer(run, Admitted) == "False/Blackout")
        .await;
    assert!(condition(&waiting, Admitted).message.ends_with("a release"));
    let metrics = metrics().await;
    for line in [
        "assay_leader 1.0".to_owned(),
        format!("assay_runs_waiting{{environment=\"{}\"}} 1.0", lab.name),
        format!(
            "assay_runs_finished_total{{environment=\"{}\",reason=\"Finished\",passed=\"True\"}} 1",
            lab.name
        ),
    ] {
        assert!(metrics.contains(&line), "{line} is not in {metrics}");
    }

    set_sim(&format!("/stacks/{}", lab.name), "{}").await;
    set(json!([]));
    lab.finished("kept-out").await;
    assert_eq!(leader("status.containerStatuses[0].containerID"), before);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_standby_takes_over_from_a_frozen_leader_which_then_does_nothing_twice() {
    let lab = Lab::alone("latency: 4s").await;
    let frozen = leader("metadata.name");
    scale("assay", "operator", 2);
    lab.apply("TestRun", "first", BUNDLED);
    lab.apply("TestRun", "second", BUNDLED);
    lab.querying("first").await;

    signal(&frozen, "STOP");
    let is_new = |name: &String| !name.is_empty() && !name.contains(&frozen);
    eventually("a new leader", async || leader("metadata.name"), is_new).await;
    lab.querying("second").await;
    signal(&frozen, "CONT");

    let (first, second) = (lab.finished("first").await, lab.finished("second").await);
    assert_eq!(
        [&first, &second].map(|run| answer(run, Passed)),
        ["True/AllPassed"; 2]
    );
    assert!(lab.busy(&first).await.until <= lab.busy(&second).await.from);
    assert_eq!(lab.log().await.len(), 4);
    assert_eq!(
        lab.slack_about("TestRun", "first", "*passed*").await.len(),
        1
    );
    assert!(kubectl(&format!("-n assay logs {frozen}")).contains("the Lease was lost"));

    kubectl("-n assay scale deployment/assay --replicas 1");
    let pods =
        async || kubectl("-n assay get pods -l app.kubernetes.io/component=operator -o name");
    eventually("one operator", pods, |pods| pods.lines().count() == 1).await;
}
