//! Zebrunner beside the radiator, and which channel hears of which.

use super::slack::{CHANNEL, text};
use super::*;

/// Runs the bundled suite with both dashboards. Gives the texts in the old channel and the new one.
async fn run(desk: &Desk, flags: &str, own_channel: &str) -> (Ended, [String; 2]) {
    let server = Server::start().await;
    let line = format!("assay run {} {flags} {BUNDLED}", reporting_to(&server));
    let mut command = desk.with_bot(&line);
    command.env("ZE_BASE_URL", format!("{}/zebrunner", desk.sim));
    command.env("ZE_REFRESH_TOKEN", "secret");
    let ended = end(command.env("RADIATOR_SLACK_CHANNEL", own_channel)).await;
    assert_eq!(server.json("/api/runs").await.as_array().unwrap().len(), 1);
    let messages = desk.messages().await;
    let said_in = |channel| {
        let own = messages
            .iter()
            .filter(|message| message["channel"] == channel);
        own.map(text).collect()
    };
    (ended, [CHANNEL, "C0RADIATOR"].map(said_in))
}

async fn launches(desk: &Desk) -> Value {
    desk.fetch("zebrunner/launches").await.json().await.unwrap()
}

#[tokio::test]
async fn each_dashboard_gets_the_run_and_each_channel_its_own_report() {
    let faults = "faults: [{service: zebrunner, effect: {status: 503}, rate: 0.1}]";
    let desk = Desk::new(faults).await;
    let (ended, [old, new]) = run(&desk, "", "C0RADIATOR").await;
    ended.expect(0, "/zebrunner/test-runs/");
    assert!(
        old.contains("|Open in Zebrunner>") && old.contains("`ars`: 6 passed"),
        "{old}"
    );
    assert!(
        !old.contains("radiator") && !old.contains("has started"),
        "{old}"
    );
    assert!(
        new.contains("|Open in the radiator>") && !new.contains("Zebrunner"),
        "{new}"
    );

    let launches = launches(&desk).await;
    let tests = vec![json!({"result": "PASSED"}); 6];
    assert_holds(&launches, &json!([{"tests": tests}]));
    assert!(launches[0]["endedAt"].is_string());
    let test = &launches[0]["tests"][0];
    let labels = test["labels"].as_array().unwrap();
    assert!(labels.contains(&json!({"key": "ars", "value": "PASSED"})));
    let log: Value = serde_json::from_str(test["logs"][0].as_str().unwrap()).unwrap();
    assert!(log["pks"]["parent_pk"].is_string() && log["result"]["bte"]["status"] == "PASSED");
}

#[tokio::test]
async fn neither_an_outage_nor_a_refusal_costs_the_old_channel_its_report() {
    let desk = Desk::new("faults: [{service: zebrunner, effect: {status: 403}}]").await;
    let (ended, [old, new]) = run(&desk, "", "C0ELSEWHERE").await;
    ended
        .expect(0, "did not reach Zebrunner")
        .expect(0, "not_in_channel");
    assert!(
        old.contains("*passed*") && !old.contains("Open in"),
        "{old}"
    );
    assert_eq!(new, "");
}

#[tokio::test]
async fn errors_and_a_run_cut_short_are_failures_there() {
    let faults =
        "faults: [{service: bte, effect: {status: 400}, first: 1}, {service: bte, effect: hang}]";
    let desk = Desk::new(faults).await;
    let (ended, _) = run(&desk, "--target bte --time_limit 3s", "").await;
    ended.expect(124, "");
    let mut tests = vec![json!({"result": "FAILED"}); 3];
    tests.push(json!({"result": "FAILED", "methodName": "TimeLimitExceeded"}));
    assert_holds(&launches(&desk).await, &json!([{"tests": tests}]));
}
