//! Comparisons as the API gives them.

use super::*;

const DAY: i64 = 86_400;
const CYCLE: &str = "cccccccc-cccc-4ccc-8ccc-cccccccccccc";

impl Server {
    /// A whole run in `ci`, so many days ago, with these statuses from the ARS.
    pub async fn report(&self, days_ago: i64, statuses: &[&str], fields: Value) -> String {
        let numbered = statuses.iter().enumerate();
        let results = Vec::from_iter(numbered.map(|(n, status)| asset(n, status, json!({}))));
        self.whole(days_ago, json!({"results": results}), fields)
            .await
    }

    pub async fn whole(&self, days_ago: i64, batch: Value, fields: Value) -> String {
        let start = chrono::Utc::now().timestamp() - days_ago * DAY - 60;
        let id = self
            .open(with(json!({"env": "ci", "started_at": start}), fields))
            .await;
        self.add(&id, batch).await;
        self.finish(&id, json!({})).await;
        id
    }

    /// Daily runs of three assets that the ARS passes, with this status from ARAX or without it.
    async fn report_arax(&self, statuses: &[Option<&str>]) -> Value {
        self.report_arax_every(1, statuses).await
    }

    async fn report_arax_every(&self, days: i64, statuses: &[Option<&str>]) -> Value {
        let (mut id, now) = (String::new(), chrono::Utc::now().timestamp());
        for (ago, status) in (0..statuses.len() as i64).rev().zip(statuses) {
            let mut agents = vec![json!({"agent": "ars", "status": "PASSED"})];
            agents.extend(status.map(|status| json!({"agent": "arax", "status": status})));
            let results = [0, 1, 2].map(|n| asset(n, "PASSED", json!({"agents": agents})));
            let start = json!({"started_at": now - ago * (days * DAY + 1) - 60});
            id = self.whole(0, json!({"results": results}), start).await;
        }
        self.summary(&id).await["rows"][0].take()
    }

    async fn summary(&self, id: &str) -> Value {
        self.json(&format!("/api/runs/{id}/summary")).await
    }
}

pub fn load(host: &str, value: f64, fields: Value) -> Value {
    let test = json!({
        "test_case_id": "T", "asset_id": "A", "host": format!("http://{host}.test"), "status": "PASSED",
        "helmsdeep_target": "aras", "profile": "default", "max_sustainable_concurrency": value,
    });
    json!({"performance": [with(test, fields)]})
}

#[tokio::test]
async fn the_baseline_is_the_last_whole_run_of_the_same_series() {
    let server = Server::start().await;
    let arax = |fields| with(json!({"target": "arax"}), fields);
    let latest = server
        .report(0, &["FAILED", "PASSED"], arax(json!({})))
        .await;
    let first =
        json!({"previous_run_id": null, "regressions": null, "rows": [{"verdict": "first"}]});
    assert_holds(&server.summary(&latest).await, &first);

    let baseline = server
        .report(9, &["PASSED"; 2], json!({"target": "infores:arax"}))
        .await;
    for other in [
        json!({"target_url": "http://laptop.test"}),
        json!({"env": "test"}),
        json!({"query_type": "MVP1"}),
        json!({"target": null}),
        json!({"expected_assets": 3}),
    ] {
        server.report(3, &["FAILED"; 2], arax(other)).await;
    }
    server.report(2, &["SKIPPED"; 2], arax(json!({}))).await;
    let stopped = server.report(1, &["FAILED"; 2], arax(json!({}))).await;
    server
        .finish(&stopped, json!({"stopped": "time_limit"}))
        .await;

    let expected = json!({
        "previous_run_id": baseline, "pass_rate": 0.5, "previous_pass_rate": 1.0,
        "regressions": 1, "fixed": 0, "counts": {"PASSED": 1, "FAILED": 1},
        "rows": [{"label": "Acceptance · arax", "verdict": "regressed", "change_text": "▼50.0 pts"}],
    });
    assert_holds(&server.summary(&latest).await, &expected);
    let history = server.json(&format!("/api/runs/{latest}/history")).await;
    let line = json!({"name": "ars", "points": [{"value": 1.0}, {"value": 0.5}]});
    assert_holds(&history, &json!({"agents": [line], "loads": []}));
}

#[tokio::test]
async fn a_flaky_asset_is_told_apart_from_a_new_regression() {
    let server = Server::start().await;
    for (ago, status) in [(5, "FAILED"), (4, "PASSED"), (3, "FAILED"), (2, "PASSED")] {
        server.report(ago, &[status, "PASSED"], json!({})).await;
    }
    let id = server.report(1, &["FAILED"; 2], json!({})).await;
    let changes = json!([{"regressions": [{}, {}], "flaky": [{"asset_id": "Asset_0"}]}]);
    let row = json!({"detail_text": "2 regressions (1 flaky) · 0 fixed", "changes": changes});
    assert_holds(&server.summary(&id).await["rows"][0], &row);

    let page = server.page(&format!("/runs/{id}/diff")).await;
    let (new, flaky) = page.split_once(r#"id="flaky""#).unwrap();
    assert!(new.contains("Asset_1") && !new.contains("Asset_0") && flaky.contains("Asset_0"));
    let history = server.page("/assets/TestCase_1/Asset_1").await;
    assert!(history.contains("Not passing since #5") && !history.contains("flaky"));
}

#[tokio::test]
async fn a_sweeps_board_tells_its_aras_apart_and_keeps_a_crash_in_its_series() {
    let server = Server::start().await;
    for name in ["aragorn", "arax"] {
        server
            .whole(9, load(name, 40.0, json!({})), json!({"target": name}))
            .await;
    }
    for aside in [
        json!({"helmsdeep_target": "aras_adaptive"}),
        json!({"status": "SKIPPED"}),
    ] {
        server
            .whole(5, load("aragorn", 9.0, aside), json!({"target": "aragorn"}))
            .await;
    }
    let crash = json!({
        "status": "FAILED", "error": "no summary", "max_sustainable_concurrency": null,
        "helmsdeep_target": null, "profile": null,
    });
    for (ago, name, fields) in [(2, "aragorn", json!({})), (1, "arax", crash)] {
        let run = json!({"target": name, "cycle_id": CYCLE});
        server.whole(ago, load(name, 28.0, fields), run).await;
    }
    let rows = json!([
        {
            "label": "Performance · aras · aragorn", "verdict": "regressed", "previous": 40.0,
            "change_text": "▼12.0 (-30%)", "flags": [{"kind": "concurrency_drop"}],
        },
        {"label": "Performance · aras · arax", "verdict": "nodata", "flags": [{"kind": "perf_failed"}]},
    ]);
    let board = server.json(&format!("/api/cycles/{CYCLE}")).await;
    assert_holds(&board, &json!({"env": "ci", "rows": rows}));
    let cycles = json!([{"cycle_id": CYCLE, "env": "ci"}]);
    assert_holds(&server.json("/api/cycles").await, &cycles);
    let digest = json!([{"cycle_ids": [CYCLE], "rows": rows}]);
    assert_holds(&server.json("/api/digest?days=4").await["envs"], &digest);
}

#[tokio::test]
async fn the_digest_has_the_newest_of_each_series_and_the_runs_that_did_not_happen() {
    let server = Server::start().await;
    server
        .report(20, &["PASSED"; 4], json!({"env": "prod"}))
        .await;
    server
        .report(
            1,
            &["SKIPPED", "SKIPPED", "SKIPPED", "PASSED"],
            json!({"env": "prod"}),
        )
        .await;
    server.report(20, &["PASSED"], json!({"env": "test"})).await;
    server.report(3, &["PASSED"], json!({})).await;
    let missed = server.report(2, &[], json!({})).await;
    let why = json!({"stopped": "time_limit", "stop_reason": "Lost", "stop_message": "no node"});
    server.finish(&missed, why).await;
    server
        .report(1, &["PASSED"], json!({"target": "arax"}))
        .await;
    server
        .open(json!({"env": "ci", "started_at": chrono::Utc::now()}))
        .await;

    let flag = json!({"kind": "did_not_happen", "text": "Harness: the run did not happen (Lost: no node)"});
    let expected = json!([
        {"env": "ci", "rows": [{"run_id": missed, "verdict": "nodata", "flags": [flag]}]},
        {"env": "prod", "rows": [{"verdict": "steady", "flags": [{"kind": "skipped"}]}]},
    ]);
    assert_holds(&server.json("/api/digest").await["envs"], &expected);
    let first_screen = server.page("/").await;
    assert!(
        first_screen.contains("2 of the 3 series") && first_screen.contains("was skipped on 3")
    );
}

#[tokio::test]
async fn progress_and_live_change_with_every_write() {
    let server = Server::start().await;
    let id = server.open(json!({"expected_assets": 2})).await;
    let progress = format!("/api/runs/{id}/progress");
    let (before, live) = (server.json(&progress).await, server.json("/api/live").await);
    assert_eq!(live["running"], json!([id]));
    assert_eq!(
        server.get("/api/runs/latest?suite=smoke").await.status(),
        404
    );
    server
        .json("/api/runs/latest?suite=smoke&finished=false")
        .await;

    server
        .add(&id, json!({"results": [asset(1, "PASSED", json!({}))]}))
        .await;
    let after = server.json(&progress).await;
    assert_holds(
        &after,
        &json!({"running": true, "done_assets": 1, "pass_rate": 1.0}),
    );
    assert_ne!(after["version"], before["version"]);
    assert_ne!(server.json("/api/live").await["version"], live["version"]);
    server.finish(&id, json!({})).await;
    assert_eq!(server.json("/api/live").await["running"], json!([]));
    assert_eq!(
        server.json("/api/runs/latest?suite=smoke").await["run_id"],
        id
    );
}

#[tokio::test]
async fn what_was_skipped_is_compared_with_its_last_judged_mark() {
    let (passed, failed) = (Some("PASSED"), Some("FAILED"));
    let regressed = json!({"verdict": "regressed", "regressions": 3});
    for gap in [Some("SKIPPED"), None] {
        for (statuses, expected) in [
            ([failed, passed, gap, failed], &regressed),
            ([passed, gap, gap, failed], &regressed),
            ([passed, failed, gap, failed], &json!({"verdict": "steady"})),
            (
                [passed, gap, gap, gap],
                &json!({"flags": [{"kind": "skipped"}]}),
            ),
            ([gap; 4], &json!({"flags": []})),
        ] {
            let server = Server::start().await;
            assert_holds(&server.report_arax(&statuses).await, expected);
        }
    }
}

#[tokio::test]
async fn an_ara_that_stays_broken_stays_on_the_first_screen() {
    let server = Server::start().await;
    let statuses = ["PASSED", "PASSED", "FAILED", "FAILED"].map(Some);
    assert_eq!(server.report_arax(&statuses).await["verdict"], "steady");
    let page = server.page("/").await;
    assert!(page.contains("arax is down from 100% since #3"), "{page}");
}

#[tokio::test]
async fn a_partial_run_gets_no_good_verdict_and_no_change_in_points() {
    let server = Server::start().await;
    server.report(4, &["PASSED"; 2], json!({})).await;
    server.report(3, &["PASSED", "FAILED"], json!({})).await;
    for (ago, status, verdict) in [(2, "FAILED", "regressed"), (1, "PASSED", "nodata")] {
        let id = server.report(ago, &[status], json!({})).await;
        server.finish(&id, json!({"stopped": "time_limit"})).await;
        let row = &server.json("/api/digest").await["envs"][0]["rows"][0];
        assert_holds(row, &json!({"verdict": verdict, "change_text": ""}));
        let detail = row["detail_text"].as_str().unwrap();
        assert!(detail.ends_with("the last whole run had 50.0%"), "{detail}");
    }
    assert_eq!(server.page("/grid").await.matches(" pts").count(), 1);
    assert!(server.page("/").await.contains("Down from 100% since #2"));
}

#[tokio::test]
async fn an_experiment_does_not_pass_for_the_real_deployment() {
    let server = Server::start().await;
    let experiment = || json!({"target": "ars", "target_url": "http://laptop.test"});
    server.report(4, &["PASSED"], json!({})).await;
    server.report(3, &["FAILED"], experiment()).await;
    let page = server.page("/assets/TestCase_1/Asset_0").await;
    assert!(page.contains("Passing in every run shown"), "{page}");

    for (host, run) in [("real", json!({})), ("laptop", experiment())] {
        let test = load(host, 9.0, json!({"helmsdeep_target": "ars"}));
        server
            .whole(1, test, with(run, json!({"env": "prod"})))
            .await;
    }
    let rows =
        json!([{"label": "Performance · ars"}, {"label": "Performance · ars · laptop.test"}]);
    assert_holds(&server.json("/api/digest").await["envs"][1]["rows"], &rows);
}

#[tokio::test]
async fn an_outage_never_becomes_the_baseline() {
    let regressed = json!({"verdict": "regressed", "regressions": 3});
    let flagged = json!({"flags": [{"kind": "skipped"}]});
    let retired = json!({"verdict": "steady", "flags": []});
    for (days, gap, length, last, expected) in [
        (7, None, 65, Some("FAILED"), &regressed),
        (1, Some("SKIPPED"), 12, Some("FAILED"), &regressed),
        (1, None, 65, None, &flagged),
        (0, None, 115, None, &retired),
        (0, None, 115, Some("FAILED"), &regressed),
        (30, None, 9, None, &flagged),
        (30, None, 10, None, &retired),
    ] {
        let before = vec![Some("FAILED"), Some("PASSED")];
        let statuses = [before, vec![gap; length], vec![last]].concat();
        let server = Server::start().await;
        assert_holds(&server.report_arax_every(days, &statuses).await, expected);
    }
}

#[tokio::test]
async fn an_agent_that_answers_again_is_compared_with_its_last_answers() {
    let changes = |regressions, fixed| json!({"regressions": regressions, "fixed": fixed});
    for (first, length, last, expected) in [
        ("PASSED", 1, "FAILED", changes(3, 0)),
        ("PASSED", 65, "NO_RESULTS", changes(3, 0)),
        ("PASSED", 12, "PASSED", changes(0, 0)),
        ("PASSED", 12, "ERROR", changes(0, 0)),
        ("FAILED", 12, "PASSED", changes(0, 3)),
        ("ERROR", 12, "PASSED", changes(0, 3)),
    ] {
        let statuses = [vec![first], vec!["ERROR"; length], vec![last]].concat();
        let statuses = Vec::from_iter(statuses.into_iter().map(Some));
        let server = Server::start().await;
        assert_holds(&server.report_arax(&statuses).await, &expected);
    }
}

#[tokio::test]
async fn what_did_not_come_back_from_an_outage_is_a_regression() {
    let with_one = |first, rest| [vec![first], vec![rest; 9]].concat();
    for (outage, last) in [
        (vec!["ERROR"; 10], "ERROR"),
        (vec!["NO_RESULTS"; 10], "FAILED"),
        (vec!["NO_RESULTS"; 10], "NO_RESULTS"),
        ([vec!["NO_RESULTS"; 9], vec!["PASSED"]].concat(), "FAILED"),
        ([vec!["ERROR"; 6], vec!["PASSED"; 4]].concat(), "FAILED"),
    ] {
        let server = Server::start().await;
        server.report(4, &["PASSED"; 10], json!({})).await;
        server.report(3, &outage, json!({})).await;
        let going_on = server.report(2, &outage, json!({})).await;
        assert_eq!(server.summary(&going_on).await["regressions"], 0);
        let id = server.report(1, &with_one(last, "PASSED"), json!({})).await;
        let expected = json!({"regressions": 1, "fixed": 0});
        assert_holds(&server.summary(&id).await, &expected);
    }
}

#[tokio::test]
async fn a_run_in_an_outage_does_not_differ_from_itself() {
    let server = Server::start().await;
    server.report(2, &["PASSED"], json!({})).await;
    let id = server.report(1, &["ERROR"], json!({})).await;
    let diff = format!("/runs/{id}/diff");
    assert!(server.page(&diff).await.contains("Asset_0"));
    let page = server.page(&format!("{diff}?base={id}")).await;
    assert!(!page.contains("Asset_0"), "{page}");
}

#[tokio::test]
async fn an_asset_that_the_previous_run_lacks_keeps_its_standing() {
    let server = Server::start().await;
    server.report(3, &["PASSED"; 2], json!({})).await;
    server.report(2, &["PASSED"], json!({})).await;
    let statuses = ["PASSED", "FAILED", "FAILED"];
    let id = server.report(1, &statuses, json!({})).await;
    assert_eq!(server.summary(&id).await["regressions"], 1);
    let page = server.page(&format!("/runs/{id}/diff")).await;
    let (changed, added) = page.split_once(r#"id="added""#).unwrap();
    assert!(changed.contains("Asset_1") && added.contains("Asset_2") && !added.contains("Asset_1"));
}

#[tokio::test]
async fn an_error_among_answers_is_no_outage() {
    let server = Server::start().await;
    server.report(3, &["PASSED"; 2], json!({})).await;
    server.report(2, &["PASSED", "ERROR"], json!({})).await;
    let id = server.report(1, &["PASSED"; 2], json!({})).await;
    assert_eq!(server.summary(&id).await["fixed"], 1);
}

#[tokio::test]
async fn an_asset_without_agents_is_compared_across_a_long_skip() {
    let server = Server::start().await;
    let statuses = [vec!["PASSED"], vec!["SKIPPED"; 12], vec!["FAILED"]].concat();
    let mut id = String::new();
    for (ago, status) in (0..14).rev().zip(statuses) {
        let results = [(0, "PASSED"), (1, status)];
        let results = results.map(|(n, status)| asset(n, status, json!({"agents": []})));
        id = (server.whole(ago, json!({"results": results}), json!({}))).await;
    }
    assert_eq!(server.summary(&id).await["regressions"], 1);
}

#[tokio::test]
async fn an_ara_that_only_errs_stays_on_the_first_screen() {
    let server = Server::start().await;
    let statuses = [vec![Some("PASSED")], vec![Some("ERROR"); 12]].concat();
    server.report_arax(&statuses).await;
    let page = server.page("/").await;
    assert!(page.contains("arax gave nothing but errors"), "{page}");
}

#[tokio::test]
async fn a_load_test_is_compared_across_any_number_of_crashes() {
    let server = Server::start().await;
    let test = async |ago, value, fields| {
        let batch = load("arax", value, fields);
        server.whole(ago, batch, json!({})).await
    };
    test(300, 40.0, json!({})).await;
    for ago in 1..36 {
        let crash =
            json!({"status": "FAILED", "error": "down", "max_sustainable_concurrency": null});
        test(ago, 0.0, crash).await;
    }
    let row = json!([{"verdict": "regressed", "previous": 40.0}]);
    let id = test(0, 20.0, json!({})).await;
    assert_holds(&server.summary(&id).await["rows"], &row);
    assert!(server.page("/performance").await.contains("Regressed"));
}

#[tokio::test]
async fn a_comparison_follows_every_later_change_to_what_it_read() {
    let server = Server::start().await;
    let oldest = server.report(9, &["PASSED"; 3], json!({})).await;
    let id = server.report(1, &["FAILED"; 3], json!({})).await;
    let regressions = async || {
        let first = server.summary(&id).await;
        assert_eq!(server.summary(&id).await, first);
        first["regressions"].as_i64().unwrap()
    };
    let resend = async |run: &str, number, status| {
        let results = [asset(number, status, json!({}))];
        server.add(run, json!({"results": results})).await;
    };
    assert_eq!(regressions().await, 3);

    let statuses = ["PASSED", "FAILED", "SKIPPED"];
    let late = server.report(5, &statuses, json!({})).await;
    assert_eq!(regressions().await, 2);
    resend(&oldest, 2, "FAILED").await;
    assert_eq!(regressions().await, 1);
    resend(&id, 0, "PASSED").await;
    assert_eq!(regressions().await, 0);
    server.finish(&late, json!({"stopped": "time_limit"})).await;
    assert_eq!(regressions().await, 1);

    let other = json!({"env": "prod"});
    server.report(4, &["PASSED"; 3], other).await;
    let moved = json!({"run_id": id, "env": "prod", "started_at": chrono::Utc::now()});
    server.open(moved).await;
    assert_eq!(regressions().await, 2);
}

#[tokio::test]
async fn measurements_are_those_of_labelled_runs_newest_first() {
    let server = Server::start().await;
    assert_eq!(server.json("/api/measurements").await, json!([]));
    let labelled = |name| json!({"labels": {"scenario": name}});
    let stopped = server.report(1, &["PASSED"], labelled("new")).await;
    server.report(2, &["PASSED"], json!({})).await;
    server.report(5, &["PASSED"], labelled("old")).await;
    server
        .finish(&stopped, json!({"stopped": "time_limit"}))
        .await;

    let new = with(
        labelled("new"),
        json!({"batch": stopped, "executed": false}),
    );
    let old = with(labelled("old"), json!({"executed": true}));
    assert_holds(&server.json("/api/measurements").await, &json!([new, old]));
    let since = chrono::Utc::now().timestamp() - 3 * DAY;
    let recent = server
        .json(&format!("/api/measurements?since={since}"))
        .await;
    assert_holds(&recent, &json!([new]));
}
