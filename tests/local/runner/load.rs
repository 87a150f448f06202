//! Load tests with short stages. A slow machine can only lengthen a query, so times have lower
//! bounds here, and their accuracy is tested under paused time.

use assay::api::Truth;
use assay::results::{Reason, Status};

use super::*;

const BRIEF: &str = "stages: [{users: 3, hold: 1s}], cooldown: 0s";

impl Stack {
    async fn load(&self, target: &str, version: &str, performance: &str) -> Run {
        let suite = format!(
            "name: local_performance, from: {{bundled: true}}, trapiVersion: {version}, performance: {{{performance}}}"
        );
        self.run("lab", target, &suite).await
    }
}

impl Run {
    fn summary(&self) -> Value {
        self.load.performance[0].summary.clone().into()
    }

    fn file(&self, suffix: &str) -> &str {
        let file = self
            .load
            .files
            .iter()
            .find(|file| file.name.ends_with(suffix));
        &file.unwrap_or_else(|| panic!("no {suffix}")).content
    }
}

#[tokio::test]
async fn every_layer_is_loaded_in_both_versions_and_every_query_is_counted() {
    let layers = [
        ("ars", "ars_mixed", "/submit"),
        ("bte", "aras_mixed", "/query"),
        ("retriever", "kps", "/kp/query"),
    ];
    let runs = ["1.6.0", "2.0.0"].map(|version| layers.map(|layer| (version, layer)));
    let check = async |(version, (target, run_type, path)): (&str, (&str, &str, &str))| {
        let stack = Stack::start(&format!(
            "{{latency: 50ms, results: 5, trapiVersions: [{version}]}}"
        ))
        .await;
        let run = stack
            .load(target, version, &format!("profile: mixed, {BRIEF}"))
            .await;
        let stage = &run.summary()["stages"][0];
        assert_eq!(
            (run.outcome.executed(), run.outcome.passed()),
            (true, Truth::Unknown)
        );
        assert_eq!(
            (&stage["requests"], &stage["errors"]),
            (&json!(stack.sent(path).len()), &json!(0)),
            "{target} {version}"
        );
        assert!(stage["p99_ms"].as_f64().unwrap() >= 25.0 && !run.outcome.left_unanswered);
        let stem = stack.url.replace("http://", "").replace(':', "_");
        assert_eq!(
            run.load.files[0].name,
            format!("{stem}_{run_type}_summary.json")
        );
        assert!(
            run.file("_report.html").contains("<svg")
                && !run.file("_report.html").contains("<script")
        );
        if target == "ars" {
            assert_eq!(
                run.file("_ars_queries.csv").lines().count() - 1,
                stage["requests"]
            );
            assert_eq!(run.summary()["ars_health"][0]["results_max"], 5);
        }
    };
    futures::future::join_all(runs.into_iter().flatten().map(check)).await;
}

#[tokio::test]
async fn a_load_test_is_not_filed_with_parameters_that_it_never_sent() {
    let stack = Stack::start("{latency: 50ms}").await;
    let suite = format!(
        "name: local_performance, from: {{bundled: true}}, queryParameters: {{timeout: 5}}, performance: {{{BRIEF}}}"
    );
    let run = stack.run("lab", "bte", &suite).await;
    assert_eq!(
        stack.sent("/bte/query")[0]["parameters"].get("timeout"),
        None
    );
    assert_eq!(run.filed.query_parameters, None);
}

#[tokio::test]
async fn a_useless_reply_is_an_error_of_its_own_kind() {
    let faults = [
        ("bte", "bte", "junk", "unreadable_body"),
        ("bte", "bte", "truncate", "connection_error"),
        ("bte", "bte", "{status: 503}", "http_503"),
        ("ars", "ars", "{status: 429}", "ars_submit_http_429"),
        ("ars", "ars/message", "{status: 500}", "ars_merge_http_500"),
        ("ars", "ars/message", "junk", "ars_merge_unreadable_body"),
    ];
    let check = async |(target, service, effect, kind): (&str, &str, &str, &str)| {
        let stack = Stack::start(&format!(
            "{{latency: 10ms, faults: [{{service: {service}, effect: {effect}}}]}}"
        ))
        .await;
        let run = stack
            .load(
                target,
                "2.0.0",
                &format!("{BRIEF}, checkpoints: [{{users: 3}}]"),
            )
            .await;
        let summary = run.summary();
        assert_eq!(
            (run.outcome.executed(), run.outcome.passed()),
            (true, Truth::False)
        );
        assert_eq!(summary["error_samples"]["kinds"][0]["kind"], kind);
        assert!(summary["stages"][0]["error_rate"] == 1.0 && summary["knee"].is_null());
    };
    futures::future::join_all(faults.map(check)).await;
}

#[tokio::test]
async fn the_clock_runs_to_the_last_byte() {
    let slowly = async || {
        let end = async {
            tokio::time::sleep(std::time::Duration::from_millis(400)).await;
            "}"
        };
        use futures::stream::{StreamExt, iter, once};
        let pieces = iter([r#"{"message": {"results": []}"#]).chain(once(end));
        Body::from_stream(pieces.map(Ok::<_, std::io::Error>))
    };
    let stack = Stack::serve(axum::Router::new().fallback(slowly)).await;
    let stage = &stack.load("bte", "2.0.0", BRIEF).await.summary()["stages"][0];
    assert!(stage["p50_ms"].as_f64().unwrap() >= 400.0);
    assert_eq!(
        (&stage["empty"], &stage["errors"]),
        (&stage["requests"], &json!(0))
    );
}

#[tokio::test]
async fn an_abandoned_query_leaves_the_stack_unsettled() {
    let stack = Stack::start("faults: [{service: bte, effect: hang}]").await;
    let run = stack
        .load(
            "bte",
            "2.0.0",
            &format!("{BRIEF}, p99Slo: 100ms, timeout: 200ms"),
        )
        .await;
    let stage = &run.summary()["stages"][0];
    assert!(run.outcome.left_unanswered && stage["abandoned"] == stage["requests"]);
    assert_eq!(run.load.performance[0].status, Status::Failed);
}

#[tokio::test]
async fn a_plan_longer_than_the_time_limit_sends_nothing() {
    let stack = Stack::start("{}").await;
    let run = stack
        .load("bte", "auto", "stages: [{users: 1, hold: 5h}]")
        .await;
    assert_eq!(run.outcome.reason, Reason::PlanTooLong);
    assert!(stack.sent("").is_empty());
}

#[tokio::test]
async fn cases_choose_their_profile_and_a_blank_one_loads_nothing() {
    let case = |more| {
        changed(
            json!({"test_case_objective": "QuantitativeTest", "test_assets": [{}]}),
            more,
        )
    };
    let paths = case(json!({"test_run_time": 1, "test_runner_settings": ["Pathfinder"]}));
    let file = json!({"test_cases": {
        "a": {"test_case_objective": "AcceptanceTest", "test_assets": [treats(json!({}))]},
        "blank": case(json!({})), "first": paths, "second": paths,
        "skipped": case(json!({"test_run_time": 1, "skip": true})),
    }});
    let suite = "name: s, from: {configMap: c}, performance: {stages: [{users: 1, hold: 500ms}], cooldown: 0s}";
    let run = Stack::start("{}")
        .await
        .run_file("lab", "bte", suite, &file.to_string())
        .await;
    assert_eq!(
        (run.outcome.counts.passed, run.outcome.counts.skipped),
        (1, 2)
    );
    assert_eq!(
        (run.load.performance.len(), run.filed.expected_assets),
        (2, Some(5))
    );
    assert_ne!(
        run.file("aras_pathfinder_summary.json"),
        run.file("aras_pathfinder_2_summary.json")
    );
}

/// The reason why runs take turns. The services differ, and the KP beneath them does not.
#[tokio::test]
async fn overlapping_runs_distort_each_other_through_the_shared_kp() {
    let stack = Stack::start("{capacity: 4, latency: 400ms, results: 1}").await;
    let mean = async |target, users| {
        let stage = format!("stages: [{{users: {users}, spawnRate: 1000, hold: 1500ms}}]");
        let run = stack.load(target, "2.0.0", &stage).await;
        run.summary()["stages"][0]["mean_ms"].as_f64().unwrap()
    };
    let alone = mean("bte", 1).await;
    let once_the_other_is_on = async {
        while stack.sent("/kp/query").len() < 40 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        mean("bte", 1).await
    };
    let (overlapped, _) = tokio::join!(once_the_other_is_on, mean("retriever", 40));
    assert!(
        overlapped > alone * 2.0,
        "{overlapped} ms against {alone} ms alone"
    );
}
