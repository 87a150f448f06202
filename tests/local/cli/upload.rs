use super::*;

#[tokio::test]
async fn an_uploaded_run_is_linked_and_not_saved() {
    let (desk, server) = (Desk::new("").await, Server::start().await);
    let cycle_id = uuid::Uuid::new_v4();
    let mut command = desk.command(&format!("test-harness --cycle_id {cycle_id} {BUNDLED}"));
    command.envs([
        ("RADIATOR_URL", &*server.url),
        ("RADIATOR_TOKEN", TOKEN),
        ("RADIATOR_PUBLIC_URL", &desk.sim),
    ]);
    end(&mut command).await.expect(0, "Reported to");
    let runs = server.json("/api/runs").await;
    let expected = json!([{"state": "finished", "cycle_id": cycle_id, "counts": {"PASSED": 6}}]);
    assert_holds(&runs, &expected);
    let page = format!(",{}/assets/", desk.sim);
    assert!(desk.file("", ".csv").contains(&page));
    assert!(desk.names("", "radiator_").is_empty());
}

#[tokio::test]
async fn a_run_that_was_not_uploaded_can_be_pushed_any_number_of_times() {
    let check = async |flags: &str| {
        let (desk, server) = (Desk::new("").await, Server::start().await);
        let reporting = reporting_to(&server);
        let line = format!("test-harness {reporting} {flags} {BUNDLED}");
        desk.run(&line).await.expect(0, "To upload later");
        assert_eq!(server.json("/api/runs").await, json!([]));

        let file = format!("test_results/{}", desk.names("", "radiator_")[0]);
        let line = format!("test-harness-radiator {reporting} push {file} {file}");
        desk.run(&line).await.expect(0, "Pushed");
        let saved = desk.json("", "radiator_");
        let id = saved["run"]["run_id"].as_str().unwrap();
        let stored = server.json(&format!("/api/runs/{id}")).await;
        let expected = json!({"state": "finished", "counts": saved["finish"]["counts"]});
        assert_holds(&stored, &expected);
        assert_eq!(stored["results"].as_array().unwrap().len(), 6);
    };
    tokio::join!(
        check("--local"),
        check("--radiator_token wrong"),
        check("--radiator_url SIM/no-radiator"),
    );
}

#[tokio::test]
async fn push_goes_on_past_a_bad_file_and_leaves_a_crashed_run_open() {
    let (desk, server) = (Desk::new("").await, Server::start().await);
    let id = uuid::Uuid::new_v4();
    let assets = (0..120).map(|number| crate::radiator::asset(number, "PASSED", json!({})));
    let run = json!({"run_id": id, "suite": "s", "started_at": "2027-01-02T09:00:00Z"});
    let saved = json!({"run": run, "results": Vec::from_iter(assets), "finish": null});
    desk.write("crashed.json", format!("\u{feff}{saved}"));
    desk.write("stats.json", "{}");

    let files = "assay radiator push stats.json crashed.json";
    desk.run(files).await.expect(1, "set RADIATOR_URL");
    let ended = desk
        .run(&format!("{files} {}", reporting_to(&server)))
        .await;
    ended.expect(1, "stats.json: it is not a saved run");
    let stored = server.json(&format!("/api/runs/{id}")).await;
    assert_eq!(stored["ended_at"], Value::Null);
    assert_eq!(stored["results"].as_array().unwrap().len(), 120);
}

#[tokio::test]
async fn an_interrupted_run_reaches_the_radiator_as_partial() {
    let (desk, server) = (Desk::new(ONE_HANGS).await, Server::start().await);
    let line = format!("assay run --target bte {} {BUNDLED}", reporting_to(&server));
    assert_eq!(desk.interrupt(&line, "TERM").await, 1);
    let expected = json!([{"stopped": "time_limit", "counts": {"PASSED": 3}}]);
    assert_holds(&server.json("/api/runs").await, &expected);
}

#[tokio::test]
async fn a_run_whose_suite_names_no_environment_is_still_filed_and_announced() {
    let (desk, server) = (Desk::new("").await, Server::start().await);
    let unplaced = suite("TopAnswer").replace("test_env", "x");
    desk.write("test_suites/unplaced.json", unplaced);
    for (what, reason) in [
        ("load absent", "SuiteNotFound"),
        ("download mine", "SuiteUnreadable"),
        ("load unplaced", "UnknownEnvironment"),
    ] {
        desk.write("test_results/test_report.json", r#"{"PASSED": 6}"#);
        let line = format!(
            "test-harness --json_output {} {what}",
            reporting_to(&server)
        );
        let mut command = desk.command(&line);
        command.env("SLACK_WEBHOOK_URL", format!("{}/slack/webhook", desk.sim));
        end(&mut command).await.expect(1, reason);

        let report = json!({"PASSED": 0, "stopped": reason});
        assert_holds(&desk.json("", "test_report.json"), &report);
        let filed = &server.json("/api/runs").await[0];
        assert!(filed["env"].is_null() && filed["stop_reason"] == reason);
        let inbox = reqwest::get(format!("{}/slack/messages", desk.sim)).await;
        assert!(inbox.unwrap().text().await.unwrap().contains(reason));
    }
}

#[tokio::test]
async fn a_site_that_answers_200_to_anything_has_not_got_the_run() {
    let desk = Desk::new("faults: [{service: zebrunner, effect: junk}]").await;
    let reporting = "--radiator_url SIM/zebrunner --radiator_token any";
    let ended = desk.run(&format!("assay run {reporting} {BUNDLED}")).await;
    ended.expect(0, "what answered is not a radiator");
    assert_eq!(desk.names("", "radiator_").len(), 1);
}
