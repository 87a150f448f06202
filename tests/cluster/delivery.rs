//! Results outlive an outage, a restart and their namespace.

use assay::api::ConditionType::{Executed, Passed, Ready, Reported};
use assay::api::Phase;
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::installation::{INSTALLATION, kubectl, run, scale};
use crate::lab::{BUNDLED, Lab, answer, condition, eventually, filed, get, inbox, set_sim};

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_run_is_reported_though_the_radiator_was_down_and_the_operator_restarted() {
    let lab = Lab::alone("latency: 5s").await;
    lab.apply("TestRun", "before", BUNDLED);
    let before = lab.finished("before").await;
    scale("assay-radiator", "radiator", 0);
    lab.apply("TestRun", "through", BUNDLED);
    let started = lab.querying("through").await;

    // The tests end while there is no operator to take their results.
    scale("assay", "operator", 0);
    let log = format!("logs job/{}", started.job.unwrap());
    eventually(
        "the runner to wait",
        async || lab.kubectl(&log),
        |log| log.contains("Waiting for the operator"),
    )
    .await;
    scale("assay", "operator", 1);

    let undelivered = lab
        .run_until("through", |run| answer(run, Reported) == "False/Retrying")
        .await;
    assert_eq!(answer(&undelivered, Passed), "True/AllPassed");
    assert!(
        condition(&undelivered, Reported)
            .message
            .contains("radiator")
    );
    eventually(
        "Slack",
        async || lab.slack("through").await,
        |messages| !messages.is_empty(),
    )
    .await;

    // Now only the outbox has them.
    lab.kubectl("delete jobs --all");
    scale("assay", "operator", 0);
    scale("assay", "operator", 1);
    scale("assay-radiator", "radiator", 1);
    let delivered = lab.finished("through").await;
    for run in [&before, &delivered] {
        let filed = filed(run).await;
        assert_eq!(
            (
                filed["results"].as_array().unwrap().len(),
                &filed["counts"]["PASSED"]
            ),
            (6, &6.into())
        );
    }
    assert_eq!(lab.slack("through").await.len(), 1);
    assert_eq!(lab.queries(&delivered).await.len(), 2);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn slack_is_retried_when_it_is_busy_and_parked_when_it_refuses() {
    let lab = Lab::alone("{}").await;
    set_sim("", "faults: [{service: slack, effect: {status: 410}}]").await;
    lab.apply("TestRun", "refused", BUNDLED);
    let refused = lab
        .run_until("refused", |run| answer(run, Reported) == "False/Refused")
        .await;
    assert_eq!(answer(&refused, Ready), "True/Finished");

    // A board has no status to say so, and is counted for the alert beside its step.
    let refusals = async || -> u32 {
        let name = "assay_deliveries_refused_total{destination=\"slack\"} ";
        let metrics = crate::operations::metrics().await;
        let count = metrics.lines().find_map(|line| line.strip_prefix(name));
        count.unwrap().parse().unwrap()
    };
    let before = refusals().await;
    lab.apply(
        "RunCycle",
        "board",
        &format!("steps: [{{name: a, {BUNDLED}}}]"),
    );
    eventually("two refusals", refusals, |count| *count == before + 2).await;

    set_sim(
        "",
        "faults: [{service: slack, effect: {status: 429}, first: 2}]",
    )
    .await;
    lab.apply("TestRun", "retried", BUNDLED);
    lab.finished("retried").await;
    assert_eq!(
        (
            lab.slack("refused").await.len(),
            lab.slack("retried").await.len()
        ),
        (0, 1)
    );

    let told =
        lab.kubectl("get testruns,events -o yaml") + &kubectl("-n assay logs deployment/assay");
    assert!(told.contains("410") && !told.contains("xoxb"));
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_run_whose_namespace_is_deleted_is_announced_and_frees_its_environment() {
    let lab = Lab::new("{}").await;
    let doomed = lab.another("latency: 60s").await;
    doomed.apply("TestRun", "doomed", BUNDLED);
    let started = doomed.querying("doomed").await;
    kubectl(&format!("delete namespace {} --timeout 3m", doomed.name));

    let messages = eventually(
        "Slack",
        async || doomed.slack("doomed").await,
        |m| !m.is_empty(),
    )
    .await;
    assert!(messages[0].contains("Interrupted"), "{messages:?}");
    eventually(
        "the radiator",
        async || filed(&started).await,
        |run| run["stop_reason"] == "Interrupted",
    )
    .await;

    run(
        "kubectl apply -f -",
        &lab.resource("TestRun", "heir", &doomed.name, BUNDLED),
    );
    let heir = lab
        .run_until("heir", |run| run.phase == Phase::Running)
        .await;
    assert_eq!(answer(&heir, Executed), "Unknown/InProgress");
    lab.kubectl("delete testrun heir");
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn zebrunner_is_one_more_destination_with_a_channel_of_its_own() {
    let lab = Lab::alone("{}").await;
    let set = |values: [Value; 3]| {
        let names = ["ZE_BASE_URL", "ZE_REFRESH_TOKEN", "RADIATOR_SLACK_CHANNEL"];
        let patch = json!({"stringData": Value::from_iter(names.into_iter().zip(values))});
        run(
            "kubectl -n assay patch secret slack --patch-file /dev/stdin",
            &patch.to_string(),
        );
    };
    set(["http://sim.assay.svc/zebrunner", "token", "C0RADIATOR"].map(Value::from));
    set_sim(
        "",
        "faults: [{service: zebrunner, effect: {status: 503}, rate: 0.1}]",
    )
    .await;
    lab.apply("TestRun", "both", BUNDLED);
    let both = lab.finished("both").await;
    set(["", "", ""].map(Value::from));

    let told = &condition(&both, Reported).message;
    assert_eq!(
        told,
        "Delivered to radiator and slack and zebrunner and zebrunner-slack."
    );
    let launches: Vec<Value> = get(&format!("{}/zebrunner/launches", INSTALLATION.sim_url)).await;
    let tests = launches[0]["tests"].as_array().unwrap();
    assert_eq!((launches.len(), tests.len()), (1, 6));
    assert!(tests.iter().all(|test| test["result"] == "PASSED"));
    for post in posts(&format!("TestRun {}/both", lab.name)).await {
        let is_the_radiators = post["text"].as_str().unwrap().contains("/runs/");
        assert_eq!(post["channel"] == "C0RADIATOR", is_the_radiators, "{post}");
    }
}

async fn posts(words: &str) -> Vec<Value> {
    let mut all = inbox().await;
    all.retain(|message| message["text"].as_str().unwrap().contains(words));
    all
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_thread_a_board_and_a_digest_each_go_once_across_restarts() {
    let lab = Lab::alone("latency: 3s").await;
    set_sim(
        "",
        "faults: [{service: slack/upload, effect: {status: 500}}]",
    )
    .await;
    lab.apply(
        "RunCycle",
        "weekly",
        &format!("steps: [{{name: a, {BUNDLED}}}]"),
    );
    let step = eventually(
        "the step",
        async || lab.kubectl("get testruns -o name"),
        |names| !names.is_empty(),
    )
    .await;
    let step = step.trim().rsplit('/').next().unwrap();
    lab.run_until(step, |run| {
        answer(run, Reported) == "False/Retrying" && run.phase.is_finished()
    })
    .await;
    let board = format!("RunCycle {}/weekly *has ended*", lab.name);
    eventually(
        "the board",
        async || posts(&board).await,
        |posts| posts.len() == 1,
    )
    .await;

    // The second board is due while Slack is down, and then its resource goes.
    set_sim("", "faults: [{service: slack, effect: {status: 503}}]").await;
    lab.apply(
        "Sweep",
        "gone",
        &format!("targets: [{{name: nobody}}], run: {{{BUNDLED}}}"),
    );
    lab.kubectl("wait --for condition=Stalled sweep/gone --timeout 2m");
    lab.kubectl("delete sweep gone");

    // The operator is away, as far as its notices can tell, over two of the digest's slots.
    scale("assay", "operator", 0);
    let notices =
        kubectl(r"-n assay get configmap assay-notices -o jsonpath={.data.notices\.json}");
    let mut notices: Value = serde_json::from_str(&notices).unwrap();
    notices["digest"][1] = json!(Utc::now() - TimeDelta::days(2));
    let patch = json!({"data": {"notices.json": notices.to_string()}});
    run(
        "kubectl -n assay patch configmap assay-notices --patch-file /dev/stdin",
        &patch.to_string(),
    );
    set_sim("", "{}").await;
    scale("assay", "operator", 1);

    lab.finished(step).await;
    eventually(
        "the digest",
        async || posts("*Digest*").await,
        |posts| !posts.is_empty(),
    )
    .await;
    let waiting = async || kubectl("-n assay get configmap assay-notices -o jsonpath={.data}");
    eventually("the notices", waiting, |data| {
        data.contains(r#"\"waiting\":[]"#)
    })
    .await;
    scale("assay", "operator", 0);
    scale("assay", "operator", 1);
    lab.apply("TestRun", "later", BUNDLED);
    lab.finished("later").await;

    let (started, ended): (Vec<_>, Vec<_>) = posts(&format!("TestRun {}/{step} ", lab.name))
        .await
        .into_iter()
        .partition(|post| post["text"].as_str().unwrap().contains("*has started*"));
    assert_eq!((started.len(), ended.len()), (1, 1));
    let thread = inbox()
        .await
        .into_iter()
        .filter(|reply| reply["thread_ts"] == ended[0]["ts"]);
    assert_eq!(thread.filter(|reply| reply["files"].is_array()).count(), 2);
    let gone = format!("Sweep {}/gone *has ended*: 0 of 1 step", lab.name);
    for words in [&board, &gone, "*Digest*"] {
        assert_eq!(posts(words).await.len(), 1, "{words}");
    }
    let later = &lab.slack("later").await[0];
    assert!(later.contains("*Steady* since the previous run"), "{later}");
}
