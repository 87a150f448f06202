use super::*;

#[tokio::test]
async fn the_files_agree_with_each_other() {
    let desk = Desk::new("").await;
    let line = format!("test-harness --local --json_output {BUNDLED}");
    let ended = desk.run(&line).await.expect(0, "assay radiator push");
    ended.expect(0, "WARN Cannot tell which TRAPI version ars speaks");

    let table = desk.file("", ".csv");
    let header = "name,url,pk,TestCase,TestAsset,ars,ars_found,ars_rank,ars_score,";
    assert!(table.starts_with(header), "{table}");
    let links = format!(",,{}/view/?r=", desk.sim);
    assert_eq!(table.matches(&links).count(), 6, "{table}");

    let stats = desk.names("", ".csv")[0].replace(".csv", ".json");
    let stats = desk.json("", &stats);
    let values = |object: &Value| Vec::from_iter(object.as_object().unwrap().values().cloned());
    let totals = values(&stats).into_iter().map(|agent| {
        let counts = values(&agent).into_iter().flat_map(|row| values(&row));
        counts.map(|count| count.as_i64().unwrap()).sum::<i64>()
    });
    assert_eq!(Vec::from_iter(totals), [6; 4]);

    let counts = json!({"PASSED": 6, "FAILED": 0, "NO_RESULTS": 0, "SKIPPED": 0, "ERROR": 0});
    assert_eq!(desk.json("", "test_report.json"), counts);
    let saved = desk.json("", "radiator_");
    assert_eq!(saved["finish"]["counts"], counts);
    for asset in saved["results"].as_array().unwrap() {
        let output = asset["output_curie"].as_str().unwrap();
        assert_eq!(asset["details"]["normalized"][output], output);
    }
    assert_eq!(desk.file("", ".xml").matches("<testcase ").count(), 6);
}

#[tokio::test]
async fn runs_at_the_same_time_each_keep_their_files() {
    let desk = Desk::new("").await;
    desk.write("test_suites/mine.json", suite("TopAnswer"));
    let line = "test-harness --target infores:bte load mine";
    for ended in futures::future::join_all([line; 3].map(|line| desk.run(line))).await {
        ended.expect(0, "1 passed");
    }
    assert_eq!(desk.names("", "bte_mine_").len(), 9);
    assert_eq!(desk.names("", "bte_radiator_").len(), 3);
    let table = desk.file("", &desk.names("", ".csv")[0]);
    assert!(
        table.contains("\n\"'=SUM(1,2) \"\"quoted\"\"\","),
        "{table}"
    );
}

#[tokio::test]
async fn a_run_that_is_cut_short_keeps_what_was_judged_and_says_so_in_every_file() {
    let line = format!("test-harness --target bte --json_output --gate passed {BUNDLED}");
    let check = async |signal, code, reason| {
        let desk = Desk::new(ONE_HANGS).await;
        let ended = match signal {
            Some(signal) => desk.interrupt(&line, signal).await,
            None => desk.run(&format!("{line} --time_limit 0.1")).await.code,
        };
        assert_eq!(ended, code);
        assert_eq!(desk.file("", "_partial.csv").lines().count(), 1 + 3);
        assert!(desk.json("", "_partial.json")["bte"].is_object());
        let junit = desk.file("", "_partial.xml");
        assert!(junit.contains("errors=\"1\"") && junit.contains("3 of 6"));
        let report = json!({"PASSED": 3, "stopped": reason});
        assert_holds(&desk.json("", "bte_test_report.json"), &report);
        let finish = json!({"finish": {"stopped": "time_limit", "stop_reason": reason}});
        assert_holds(&desk.json("", "radiator_"), &finish);
    };
    tokio::join!(
        check(Some("INT"), 1, "Interrupted"),
        check(Some("TERM"), 1, "Interrupted"),
        check(None, 124, "TimeLimitExceeded"),
    );
}

#[tokio::test]
async fn a_run_that_could_not_happen_leaves_no_earlier_report_standing() {
    let desk = Desk::new("").await;
    desk.write("test_results/test_report.json", r#"{"PASSED": 6}"#);
    let line = "test-harness --env lab --json_output load absent";
    desk.run(line).await.expect(1, "no suite absent");
    let report = json!({"PASSED": 0, "stopped": "SuiteNotFound"});
    assert_holds(&desk.json("", "test_report.json"), &report);
    assert!(desk.file("", ".xml").contains("SuiteNotFound"));
}

#[tokio::test]
async fn a_file_that_cannot_be_written_fails_the_command_and_the_run_is_still_saved() {
    let desk = Desk::new("").await;
    desk.write("test_results/test_report.json/in the way", "");
    let line = format!("test-harness --json_output {BUNDLED}");
    desk.run(&line).await.expect(1, "Cannot write to");
    assert_eq!(desk.json("", "radiator_")["finish"]["counts"]["PASSED"], 6);
}

#[tokio::test]
async fn the_target_and_the_query_type_prefix_every_file() {
    let desk = Desk::new("").await;
    let flags = "--json_output --query_type mvp1 --target arax --target_url SIM/ara/arax";
    let line = format!("test-harness {flags} {BUNDLED}");
    desk.run(&line).await.expect(0, "3 passed");
    assert_eq!(desk.names("", "arax_MVP1_").len(), 5);
    assert_eq!(desk.json("", "arax_MVP1_test_report.json")["PASSED"], 3);
}

#[tokio::test]
async fn pathfinder_assets_count_as_top_answers() {
    let desk = Desk::new("").await;
    let line = "test-harness --env lab load local_pathfinder";
    desk.run(line).await.expect(0, "2 passed");
    let stats = desk.names("", ".csv")[0].replace(".csv", ".json");
    assert_eq!(desk.json("", &stats)["ars"]["TopAnswer"]["PASSED"], 2);
}

#[tokio::test]
async fn rows_follow_the_suite_however_the_answers_come() {
    let slow = "faults: [{service: bte, effect: {delay: 500ms}, curie: 'MONDO:0005148'}]";
    let desk = Desk::new(slow).await;
    let mut suite: Value = serde_json::from_str(&suite("TopAnswer")).unwrap();
    let assets = &mut suite["test_cases"]["C"]["test_assets"];
    let mut quick = assets[0].clone();
    (quick["id"], quick["input_id"]) = (json!("quick"), json!("MONDO:1"));
    *assets = json!([{"id": "unasked"}, assets[0], quick]);
    desk.write("test_suites/mine.json", suite.to_string());
    let ended = desk.run("test-harness --target bte load mine").await;
    ended.expect(0, "1 skipped");

    let in_order = |file: &str, marks: [&str; 3]| {
        let text = desk.file("", file);
        let places = marks.map(|mark| text.find(mark).unwrap());
        assert!(places.is_sorted(), "{text}");
    };
    in_order(".csv", [",unasked,", ",A,", ",quick,"]);
    in_order(".xml", ["\"unasked", "\"A: ", "\"quick: "]);
}
