use super::*;

#[tokio::test]
async fn both_spellings_build_one_resource_and_a_dry_run_touches_nothing() {
    let desk = Desk::new("").await;
    let flags = "--env lab --query_type mvp2 --target bte --target_url SIM/b --trapi_version 2.0.0 \
        --include_skipped --time_limit 90 --concurrency 2 --save_to_dashboard --log_level INFO \
        --json_output --output_dir out --query_parameters {\"timeout\":5} --dry_run \
        download absent --tests_url SIM/none.zip";
    let spelled = desk
        .run(&format!("test-harness {flags}"))
        .await
        .expect(0, "");
    let hyphens = format!("assay run {}", flags.replace('_', "-"));
    assert_eq!(spelled.stdout, desk.run(&hyphens).await.stdout);
    let expected = json!({
        "apiVersion": "assay.run/v1alpha1", "kind": "TestRun", "metadata": {"name": "bte-absent"},
        "spec": {
            "environment": "lab", "timeLimit": "1h30m",
            "target": {"name": "bte", "url": format!("{}/b", desk.sim)},
            "suite": {
                "name": "absent", "from": {"url": format!("{}/none.zip", desk.sim)},
                "queryType": "MVP2", "trapiVersion": "2.0.0", "includeSkipped": true,
                "queryParameters": {"timeout": 5}, "concurrency": 2,
            },
        },
    });
    let printed = assay::api::yaml::documents(spelled.stdout.as_bytes());
    assert_eq!(printed.unwrap(), [expected]);
    assert!(!desk.path("out").exists());
}

#[tokio::test]
async fn a_mistake_is_named_before_any_query() {
    let desk = Desk::new("").await;
    desk.write("broken.json", "{\n\"timeout\": }");
    for (flags, code, cause) in [
        ("--target_url SIM", 1, "needs --target"),
        ("--target nobody", 1, "nobody"),
        ("--concurrency 0", 1, "must be from 1 to 64"),
        ("--trapi_version 1.5.0", 1, "spec.suite.trapiVersion"),
        ("--env qa", 1, "no environment qa"),
        ("--output_dir config.yaml/x", 1, "cannot write results to"),
        (r#"--query_parameters {"timeout":"9"}"#, 1, "a number of"),
        (
            r#"--query_parameters {"timeout":"9"} --dry-run"#,
            1,
            "a number of",
        ),
        (
            r#"--query_parameters {"a":1} --trapi_version 1.6.0"#,
            1,
            "cannot carry",
        ),
        ("--query_type MVP3", 2, "MVP1 or MVP2"),
        ("--time_limit 0", 2, "give minutes"),
        ("--query_parameters [1]", 2, "not a JSON object"),
        ("--query_parameters @broken.json", 2, "line 2"),
        (
            "--query_parameters @absent.json",
            2,
            "cannot use absent.json",
        ),
        ("--tests_url SIM/suites.zip", 2, "for download"),
        ("-f config.yaml", 2, "cannot be used with"),
        ("--nonsense", 2, "unexpected argument"),
    ] {
        let line = format!("test-harness {BUNDLED} {flags}");
        desk.run(&line).await.expect(code, cause);
    }
    let with_file = desk.run("assay run -f config.yaml --target bte").await;
    with_file.expect(2, "cannot be used with");
    assert!(desk.queries().await.is_empty());
}

#[tokio::test]
async fn the_parameters_flag_wins_over_the_variable() {
    let desk = Desk::new("").await;
    desk.write("p.json", "\u{feff}{\"log_level\": \"INFO\"}\r\n");
    for (flags, expected) in [
        ("", Some("bypass_cache: true")),
        ("--query_parameters @p.json", Some("log_level: INFO")),
        ("--query_parameters {}", None),
    ] {
        let mut command = desk.command(&format!("test-harness --dry-run {flags} {BUNDLED}"));
        command.env("QUERY_PARAMETERS", r#"{"bypass_cache": true}"#);
        let printed = end(&mut command).await.expect(0, "").stdout;
        let parameters = printed.split_once("queryParameters:");
        assert_eq!(parameters.map(|(_, rest)| rest.trim()), expected);
    }
}

#[tokio::test]
async fn load_prefers_the_given_folder_then_the_usual_one_and_the_suite_names_its_environment() {
    let desk = Desk::new("").await;
    let absent = desk.run("test-harness load mine").await;
    absent.expect(1, "no suite mine in the bundled suites");
    let bundled = desk
        .run("test-harness --dry-run load local_acceptance")
        .await;
    bundled.expect(0, "environment: ci");
    desk.write("test_suites/mine.json", suite("TopAnswer"));
    desk.write("other/mine.json", suite("NeverShow"));
    desk.write(
        "nowhere/mine.json",
        suite("TopAnswer").replace("test_env", "x"),
    );
    for (flags, code, words) in [
        ("--gate passed", 0, "1 passed, 0 failed"),
        ("--tests_dir other", 0, "0 passed, 1 failed"),
        ("--tests_dir other --gate passed", 3, "did not pass"),
        (
            "--tests_dir other --dry-run",
            0,
            "--from-file='other/mine.json'",
        ),
        ("--tests_dir nowhere", 1, "give --env"),
    ] {
        let line = format!("test-harness load mine {flags}");
        desk.run(&line).await.expect(code, words);
    }
}

#[tokio::test]
async fn download_reads_a_zip_archive() {
    let desk = Desk::new("").await;
    let line = "test-harness --time_limit 1s download mine --tests_url SIM/slow.zip";
    desk.run(line).await.expect(124, "time limit");
    let line = "test-harness download mine --tests_url SIM/suites.zip";
    desk.run(line).await.expect(0, "1 passed");
    desk.run("test-harness download mine")
        .await
        .expect(1, "404");
}

#[tokio::test]
async fn what_a_dry_run_prints_runs_from_standard_input_with_its_config_map() {
    let desk = Desk::new("").await;
    let line = "assay run --env lab load mine --tests_dir gone --dry-run";
    let resource = desk.run(line).await.expect(0, "kind: TestRun").stdout;
    let config_map = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "test-suites"},
        "data": {"mine.json": suite("TopAnswer")},
    });
    desk.write("all.yaml", format!("{resource}---\n{config_map}"));
    let input = fs::File::open(desk.path("all.yaml")).unwrap();
    let ended = end(desk.command("assay run -f -").stdin(input)).await;
    ended.expect(0, "1 passed");
    assert_eq!(desk.file("", ".csv").lines().count(), 2);
}

#[tokio::test]
async fn no_secret_is_shown() {
    const SECRET: &str = "hunter2";
    let (desk, server) = (Desk::new("").await, Server::start().await);
    let with_password = desk.sim.replace("://", &format!("://me:{SECRET}@"));
    let wrong_token = format!("--radiator_url {} --radiator_token -{SECRET}", server.url);
    for (flags, code, words) in [
        ("--help".to_owned(), 0, "RADIATOR_TOKEN"),
        (format!("--radiator_url {with_password}"), 1, "password"),
        (
            format!("--target a --target_url {with_password}"),
            1,
            "password",
        ),
        (format!("{wrong_token} --dry-run"), 0, "TestRun"),
        (format!("{wrong_token} --log_level DEBUG"), 0, "401"),
    ] {
        let mut command = desk.command(&format!("test-harness {flags} {BUNDLED}"));
        command.env("RADIATOR_TOKEN", SECRET);
        command.env("SLACK_WEBHOOK_URL", format!("{}/{SECRET}", desk.sim));
        let said = end(&mut command).await.expect(code, words).said;
        assert!(!said.contains(SECRET), "{said}");
    }
}

#[tokio::test]
async fn a_case_for_another_component_runs_only_against_a_named_target() {
    let desk = Desk::new("latency: 0s").await;
    let mine: Value = serde_json::from_str(&suite("TopAnswer")).unwrap();
    let case = |objective, components| {
        let assets = &mine["test_cases"]["C"]["test_assets"];
        json!({"test_case_objective": objective, "components": components, "test_run_time": 1, "test_assets": assets})
    };
    let run = async |target: &str, cases: &[Value], words| {
        let cases = json!({"test_cases": cases});
        desk.write("test_suites/s.json", cases.to_string());
        let line = format!("test-harness --local --env lab {target} load s");
        desk.run(&line).await.expect(0, words);
    };
    let mut cases = vec![
        case("AcceptanceTest", json!(["ara"])),
        case("AcceptanceTest", json!(["ara", "ARS"])),
    ];
    run("--target bte", &cases, "2 passed").await;
    run("--target ars --target_url SIM", &cases, "2 passed").await;
    cases.push(case("QuantitativeTest", json!(["aragorn"])));
    run("", &cases, "1 passed, 0 failed, 2 skipped").await;
    cases.push(case("AcceptanceTest", json!([null])));
    run("--include-skipped", &cases, "2 passed, 0 failed, 2 skipped").await;
}
