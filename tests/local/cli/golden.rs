//! `assay run golden`, with real commands, and flows on the simulator.

use super::*;

const RUN: &str = "assay run golden . --env lab --gate passed";
const FLOWS: &str =
    "assay run golden . --env lab --gate passed --target instabase --target_url SIM/instabase";
const DRIVE: &str = "instabase/api/v2/files/acme/billing/fs/Instabase Drive";
const TOKEN_VALUE: &str = "token-for-instabase";
const DETAILS: &str = "Field Level Details for all Tests";

impl Desk {
    pub async fn with_example(name: &str, settings: &str) -> Self {
        let desk = Self::new(settings).await;
        for file in fs::read_dir(format!("examples/{name}")).unwrap().flatten() {
            desk.write(
                file.file_name().to_str().unwrap(),
                fs::read(file.path()).unwrap(),
            );
        }
        desk
    }

    /// With the Instabase example's flows and one receipt on the drive.
    async fn with_flows(settings: &str) -> Self {
        let desk = Self::with_example("instabase", settings).await;
        for kind in ["ibflow", "ibflowbin", "ibmetaflow", "ibsolution"] {
            desk.upload(&format!("receipts.{kind}"), "").await;
        }
        desk.upload("flows/cafe.ibflow", "").await;
        desk.upload("flows/taxi.ibflow", "").await;
        desk.upload("input/lunch.txt", "shop: Corner Cafe\ntotal: 12.75\n")
            .await;
        desk
    }

    fn drive(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}/{DRIVE}/{path}", self.sim);
        reqwest::Client::new()
            .request(method, url)
            .bearer_auth("any")
    }

    async fn upload(&self, path: &str, content: &str) {
        let request = self
            .drive(reqwest::Method::PUT, path)
            .body(content.to_owned());
        request.send().await.unwrap().error_for_status().unwrap();
    }

    /// Each run has the results folder to itself.
    async fn golden(&self, line: &str) -> Ended {
        fs::remove_dir_all(self.path("test_results")).ok();
        let mut command = self.command(line);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        end(command.env("INSTABASE_TOKEN", TOKEN_VALUE)).await
    }

    fn suite(&self, tests: impl IntoIterator<Item = Value>) {
        let suite = json!({"version": "1", "tests": Vec::from_iter(tests)});
        self.write("suite.ibtest", suite.to_string());
    }

    fn ibtestresult(&self) -> Value {
        serde_json::from_str(&self.file("", ".ibtestresult")).unwrap()
    }
}

/// A test whose work is a shell script, with the members of `more`.
fn script(name: &str, script: &str, more: Value) -> Value {
    let mut test =
        json!({"name": name, "api": "command", "payload": {"command": ["sh", "-c", script]}});
    test.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    test
}

fn compared(output: &str, golden: &str) -> Value {
    let params = json!({"test_output": [output], "golden_output": [golden]});
    json!({"comparison_list": [{"comparator": "file_comparator", "params": params}]})
}

#[track_caller]
fn assert_verdicts(ended: &Ended, expected: &[(&str, &str, &str)]) {
    for (name, status, message) in expected {
        let line = format!("::{name}: {status}\n");
        let after = ended.said.split_once(&line).map(|(_, after)| after);
        let own =
            after.map(|after| Vec::from_iter(after.lines().take_while(|l| l.starts_with("    "))));
        assert!(
            own.is_some_and(|own| own.concat().contains(message)),
            "{name}: {}",
            ended.said
        );
    }
}

#[tokio::test]
async fn the_example_passes_then_shows_a_change_then_accepts_it() {
    let desk = Desk::with_example("golden", "").await;
    desk.golden("assay run golden --json_output")
        .await
        .expect(0, "2 passed");
    assert!(desk.file("", "test_report").contains("\"PASSED\": 2"));
    assert!(desk.file("", ".csv").contains(",golden,golden_found,"));
    let resource = fs::read_to_string(desk.path("testrun.yaml")).unwrap();
    desk.write(
        "testrun.yaml",
        resource.replace("environment: ci", "environment: lab"),
    );
    desk.golden("assay run -f testrun.yaml --tests-dir .")
        .await
        .expect(0, "2 passed");
    fs::remove_file(desk.path("testrun.yaml")).unwrap();
    desk.golden("assay lint .")
        .await
        .expect(0, "Files: 1. Errors: 0. Warnings: 0.");

    desk.write(
        "orders.csv",
        "item,quantity,price\ntea,3,3.50\nbread,2,2.25\n",
    );
    let changed = desk.golden(RUN).await;
    assert_verdicts(
        &changed,
        &[("totals", "FAILED", "$.total: expected 12.75, got 15.00")],
    );
    changed.expect(3, r#"row 2, column 2 (spent): expected "2.25", got "4.50""#);
    assert!(desk.file("", ".xml").contains("expected 12.75, got 15.00"));
    let result = desk.ibtestresult();
    assert_eq!(
        result["Summary"],
        json!({"Total Tests": 2, "Successful Tests": 1, "Failed Tests": 1})
    );
    let details = &result["Detailed_Information"];
    assert_eq!(details["Failed Tests"], json!(["totals"]));
    assert_eq!(
        details[DETAILS][0]["Statistics"][0]["Failed File Comparisons"][1],
        json!({"Base File": "items.golden.csv", "Comparison File": "items.csv"})
    );
    let errors = &details[DETAILS][0]["Errors"][0]["Comparison Errors"];
    assert_eq!(errors.as_array().unwrap().len(), 2);

    desk.golden(&format!("{RUN} --select missing-input"))
        .await
        .expect(0, "1 passed");
    desk.golden(&format!("{RUN} --select total"))
        .await
        .expect(1, "No test matches total");
    desk.golden(&format!("{RUN} --update"))
        .await
        .expect(0, "Updated items.golden.csv");
    desk.golden(RUN).await.expect(0, "2 passed");
}

#[tokio::test]
async fn each_way_to_go_wrong_has_its_verdict_and_the_rest_still_run() {
    let desk = Desk::new("").await;
    let expects_failure = || json!({"on_done_config": {"failure_expected": true}});
    let shell = |script| json!({"type": "command", "params": {"command": ["sh", "-c", script]}});
    let writes = r#"echo "{$INSTABASE_TOKEN" > "$ASSAY_OUTPUT_DIR/a""#;
    let mut absent = script("absent", "", expects_failure());
    absent["payload"]["command"] = json!(["./no-such-program"]);
    let custom =
        json!({"comparator": "custom_comparator", "params": {"command": ["sh", "-c", "exit 4"]}});
    desk.write("a.json", "{}");
    desk.write("a.txt", "{");
    desk.suite([
        script(
            "exits",
            "echo oops >&2; exit 3",
            json!({"post_run_hook": shell("touch cleaned")}),
        ),
        script("succeeds", "true", expects_failure()),
        script("crashes", "kill -SEGV $$", expects_failure()),
        absent,
        script("hangs", "sleep 300", json!({"timeout": "100ms"})),
        script(
            "unready",
            "touch worked",
            json!({"pre_run_hook": shell("exit 1")}),
        ),
        script("silent", "true", compared("a", "a.json")),
        script("garbled", writes, compared("a", "a.json")),
        script("leaks", writes, compared("a", "a.txt")),
        script("new", writes, compared("a", "b.txt")),
        script("custom", "true", json!({"comparison_list": [custom]})),
        script("misspelt", "true", json!({"comparision_list": []})),
        script("fine", r#"test "$ASSAY_ENVIRONMENT" = lab"#, Value::Null),
    ]);
    let ended = desk.golden(RUN).await;
    assert_verdicts(
        &ended,
        &[
            (
                "exits",
                "FAILED",
                "exited with status 3. Its last words: oops",
            ),
            ("succeeds", "FAILED", "failure_expected is true"),
            ("crashes", "FAILED", "signal 11"),
            ("absent", "ERROR", "cannot be started: ./no-such-program"),
            ("hangs", "ERROR", "did not end within 100ms"),
            ("unready", "ERROR", "The pre-run hook exited"),
            ("silent", "FAILED", "a was not written"),
            ("garbled", "FAILED", "it is not JSON"),
            ("leaks", "FAILED", r#"got "{[secret]""#),
            ("new", "ERROR", "b.txt does not exist. Run with --update"),
            ("custom", "FAILED", "The comparator exited with status 4"),
            ("misspelt", "ERROR", "did you mean comparison_list?"),
            ("fine", "PASSED", ""),
        ],
    );
    assert!(desk.path("cleaned").exists() && !desk.path("worked").exists());
    assert!(!(desk.file("", ".ibtestresult") + &ended.said).contains(TOKEN_VALUE));
    desk.golden("assay lint suite.ibtest")
        .await
        .expect(1, "misspelt: error[invalid_test]");
}

#[tokio::test]
async fn an_update_takes_only_sound_output_and_tells_nobody() {
    let desk = Desk::new("").await;
    let writes = |text| format!(r#"echo {text} > "$ASSAY_OUTPUT_DIR/a""#);
    let mut rejected = compared("a", "rejected.json");
    let refuses = json!({"comparator": "custom_comparator", "params": {"command": ["false"]}});
    rejected["comparison_list"]
        .as_array_mut()
        .unwrap()
        .push(refuses);
    desk.suite([
        script("first", &writes("1"), compared("a", "new/shared.json")),
        script("second", &writes("2"), compared("a", "new/shared.json")),
        script("garbled", &writes("{"), compared("a", "garbled.json")),
        script("rejected", &writes("1"), rejected),
        script(
            "failed",
            &(writes("1") + "; false"),
            compared("a", "failed.json"),
        ),
    ]);
    let mut command = desk.command(&format!("{RUN} --update"));
    command.env("SLACK_WEBHOOK_URL", format!("{}/slack/webhook", desk.sim));
    end(&mut command).await.expect(3, "1 passed, 4 failed");
    assert!(desk.names("", "radiator_").is_empty());
    assert!(!desk.path("rejected.json").exists());
    assert_eq!(fs::read(desk.path("new/shared.json")).unwrap(), b"1\n");
    assert!(!desk.path("garbled.json").exists() && !desk.path("failed.json").exists());
    let slack = reqwest::get(format!("{}/slack/messages", desk.sim))
        .await
        .unwrap();
    assert_eq!(slack.text().await.unwrap(), "[]");
}

#[tokio::test]
async fn a_sweep_hands_down_its_matrix_and_reports_like_any_other() {
    let (desk, server) = (Desk::new("").await, Server::start().await);
    let writes = r#"echo "$ASSAY_PARAMETER_SIZE" > "$ASSAY_OUTPUT_DIR/a""#;
    desk.write("a.txt", "1");
    desk.suite([script("sized", writes, compared("a", "a.txt"))]);
    let sweep = "{apiVersion: assay.run/v1alpha1, kind: Sweep, metadata: {name: sizes},
        spec: {environment: lab, matrix: {size: [1, 2]}, run: {golden: {path: suite.ibtest}}}}";
    desk.write("sweep.yaml", sweep);
    let mut command = desk.command(&format!(
        "assay run -f sweep.yaml {}",
        reporting_to(&server)
    ));
    command.env("SLACK_WEBHOOK_URL", format!("{}/slack/webhook", desk.sim));
    end(&mut command).await.expect(0, "1 passed, 0 failed");

    let runs = server.json("/api/runs").await;
    let mut runs = runs.as_array().unwrap().iter();
    let failed = runs.find(|run| run["counts"]["FAILED"] == 1).unwrap();
    let page = server
        .page(&format!("/runs/{}", failed["run_id"].as_str().unwrap()))
        .await;
    assert!(
        page.contains("line 1: expected") && page.contains(".ibtestresult"),
        "{page}"
    );
    let slack = reqwest::get(format!("{}/slack/messages", desk.sim))
        .await
        .unwrap();
    assert!(slack.text().await.unwrap().contains("sizes"));
}

#[tokio::test]
async fn a_run_that_is_cut_short_still_has_its_result_file() {
    let desk = Desk::new("").await;
    desk.suite([
        script("quick", "true", Value::Null),
        script("slow", "sleep 300", Value::Null),
    ]);
    desk.interrupt(RUN, "TERM").await;
    assert_eq!(
        desk.ibtestresult()["Summary"],
        json!({"Total Tests": 2, "Successful Tests": 1, "Failed Tests": 0, "Unfinished Tests": 1})
    );
}

#[tokio::test]
async fn the_five_flow_apis_run_and_their_fields_are_scored() {
    let desk = Desk::with_flows("latency: 60ms").await;
    let run = format!("{FLOWS} --select flows.ibtest");
    desk.golden(&run)
        .await
        .expect(3, "1 passed, 0 failed, 4 in error");
    desk.golden(&format!("{run} --update"))
        .await
        .expect(0, "Updated /acme/billing");
    desk.golden(&run).await.expect(0, "5 passed");
    let fields = json!({"__FILENAME": 100.0, "annotation_data.separators": 100.0, "shop": 100.0, "total": 100.0});
    assert_eq!(
        desk.ibtestresult()["Detailed_Information"][DETAILS][0]["Fields Accuracy"],
        json!({"Individual Field Accuracy": fields, "Aggregate Field Accuracy": 100.0})
    );

    desk.upload("input/lunch.txt", "shop: Corner Cafe\ntotal: 1275\n")
        .await;
    let ended = desk.golden(&run).await;
    let wrong = r#"lunch.txt.ibocr: total: expected "12.75", got "1275""#;
    assert_verdicts(
        &ended,
        &["flow", "binary", "flows", "metaflow"].map(|name| (name, "FAILED", wrong)),
    );
    ended.expect(3, r#"line 2: expected "total: 12.75", got "total: 1275""#);
    let statistics = &desk.ibtestresult()["Detailed_Information"][DETAILS][0]["Statistics"][0];
    assert_eq!(statistics["Aggregate Field Accuracy"], 75.0);
    assert!(
        statistics["Field Mismatch Information"][0]
            .as_str()
            .unwrap()
            .contains(wrong)
    );
}

#[tokio::test]
async fn only_a_flow_that_ran_can_be_the_expected_failure() {
    let faults = "faults: [{service: instabase/flow, effect: {status: 500}, first: 1},
        {service: instabase/job, effect: {status: 503}, first: 1}]";
    let desk = Desk::with_flows(faults).await;
    desk.upload("input/torn.txt", "error: unreadable page")
        .await;
    let test = |name, flow: &str, is_expected: bool| {
        let path = format!("acme/billing/fs/Instabase Drive/{flow}.ibflow");
        json!({
            "name": name, "api": "run_flow_async", "on_done_config": {"failure_expected": is_expected},
            "payload": {"ibflow_path": path, "input_folder": "input"},
        })
    };
    desk.suite([
        test("outage", "receipts", true),
        test("expected", "receipts", true),
        test("unexpected", "receipts", false),
        test("refused", "nowhere", true),
    ]);
    assert_verdicts(
        &desk.golden(&format!("{FLOWS} --select suite")).await,
        &[
            ("outage", "ERROR", "Cannot start the flow: HTTP 500"),
            ("expected", "PASSED", ""),
            (
                "unexpected",
                "FAILED",
                "The flow failed: torn.txt: unreadable page",
            ),
            ("refused", "ERROR", "nowhere.ibflow does not exist"),
        ],
    );
    // The environment's ARS is not Instabase, and never gets the token.
    desk.golden(&format!("{RUN} --select suite"))
        .await
        .expect(3, "needs Instabase's address");
    desk.run(&format!("{FLOWS} --select suite"))
        .await
        .expect(3, "needs INSTABASE_TOKEN");
}

mod python {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Python"]
    async fn hooks_and_comparators_use_the_drive_and_may_live_on_it() {
        let desk = Desk::with_flows("latency: 0s").await;
        let run = format!("{FLOWS} --select hooks");
        desk.golden(&run).await.expect(0, "1 passed");
        let get = async |path| desk.drive(reqwest::Method::GET, path).send().await.unwrap();
        let output = get("out/s1_apply_udf/staged.txt.text")
            .await
            .text()
            .await
            .unwrap();
        assert_eq!(output, "buyer: billing@example.org\n");
        assert_eq!(get("staged/staged.txt").await.status(), 404);

        desk.upload(
            "moved.py",
            &fs::read_to_string(desk.path("checks.py")).unwrap(),
        )
        .await;
        let suite = fs::read_to_string(desk.path("hooks.ibtest")).unwrap();
        let suite = suite.replace("checks.py", "acme/billing/fs/Instabase Drive/moved.py");
        desk.write("hooks.ibtest", suite.replace("staged.txt.text", "other"));
        let ended = desk.golden(&run).await;
        ended.expect(
            3,
            "has_file says: the flow did not write s1_apply_udf/other",
        );
    }

    #[tokio::test]
    #[ignore = "needs Python"]
    async fn a_script_that_misbehaves_never_passes() {
        let desk = Desk::new("").await;
        desk.write("broken.py", "def f(*_)\n");
        desk.write("beside.py", "NAME = 'made'");
        let code = "import beside, sys
from instabase.test_runner_utils.common import PreHookParams
def chatty(files, user, params):
    print('hello')
    return [files.exists(params.root_output_folder + '/' + beside.NAME), None]
def raises(*_): return 1 / 0
def forgets(*_): pass
def leaves(*_): sys.exit(0)
";
        desk.write("checks.py", code);
        let test = |(file, name): (&str, &str)| {
            let params = json!({"script_path": file, "test_method": name});
            let list = json!([{"comparator": "custom_comparator", "params": params}]);
            script(
                name,
                r#"touch "$ASSAY_OUTPUT_DIR/made""#,
                json!({"comparison_list": list}),
            )
        };
        let functions =
            ["chatty", "raises", "forgets", "leaves", "absent"].map(|name| ("checks.py", name));
        desk.suite(
            functions
                .into_iter()
                .chain([("broken.py", "f"), ("gone.py", "g")])
                .map(test),
        );
        assert_verdicts(
            &desk.golden(RUN).await,
            &[
                ("chatty", "PASSED", ""),
                ("raises", "ERROR", "ZeroDivisionError"),
                ("forgets", "ERROR", "returned None, not (True, None)"),
                ("leaves", "ERROR", "ended without returning"),
                ("absent", "ERROR", "checks.py has no function absent"),
                ("f", "ERROR", "SyntaxError"),
                ("g", "ERROR", "gone.py, which does not exist"),
            ],
        );
        assert!(!desk.path("__pycache__").exists());
    }
}
