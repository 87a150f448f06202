//! Assay as a client of the Translator Test Harness's own radiator, imitated from its API: closed
//! enums, short columns, none of Assay's additions, and 404 for all that it does not have.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, patch, post};

use super::*;

const STATUSES: &[&str] = &["PASSED", "FAILED", "NO_RESULTS", "SKIPPED", "ERROR"];

/// Each run's closing call, or null while it is open.
type Runs = Arc<Mutex<serde_json::Map<String, Value>>>;
type Answer = Result<Json<Value>, StatusCode>;

enum Rule {
    OneOf(&'static [&'static str]),
    Required(usize),
    Optional(usize),
    NotNull,
}
use Rule::{NotNull, OneOf, Optional, Required};

fn check(object: &Value, rules: &[(&str, Rule)]) -> Result<(), StatusCode> {
    for (key, rule) in rules {
        match (rule, object.get(key)) {
            (Required(most) | Optional(most), Some(Value::String(text))) => {
                // Only the database knows the lengths.
                if text.chars().count() > *most {
                    return Err(StatusCode::INTERNAL_SERVER_ERROR);
                }
            }
            (OneOf(words), Some(Value::String(word))) if words.contains(&&**word) => {}
            (Optional(_), None | Some(Value::Null)) => {}
            (NotNull, value) if value != Some(&Value::Null) => {}
            _ => return Err(StatusCode::UNPROCESSABLE_ENTITY),
        }
    }
    Ok(())
}

async fn open(State(runs): State<Runs>, Json(run): Json<Value>) -> Answer {
    let rules = [
        ("suite", Required(255)),
        ("origin", OneOf(&["harness", "zebrunner_import"])),
        ("env", Optional(32)),
        ("target", Optional(255)),
        ("query_type", Optional(32)),
        ("harness_version", Optional(64)),
        ("trapi_version", Optional(32)),
    ];
    check(&run, &rules)?;
    let id = run["run_id"].as_str().unwrap();
    runs.lock().unwrap().entry(id).or_insert(Value::Null);
    Ok(Json(json!({"run_id": id})))
}

async fn add(State(runs): State<Runs>, Path(id): Path<String>, Json(batch): Json<Value>) -> Answer {
    runs.lock().unwrap().get(&id).ok_or(StatusCode::NOT_FOUND)?;
    let each = |list: &Value| list.as_array().unwrap().clone();
    let item = [
        ("test_case_id", Required(255)),
        ("asset_id", Required(255)),
        ("status", OneOf(STATUSES)),
    ];
    for asset in each(&batch["results"]) {
        let rules = [
            ("kind", OneOf(&["acceptance", "pathfinder"])),
            ("expected_output", Optional(64)),
            ("input_curie", Optional(255)),
            ("output_curies", NotNull),
            ("details", NotNull),
        ];
        check(&asset, &item).and(check(&asset, &rules))?;
        // Its first version reads only the single output.
        assert_eq!(asset["output_curie"], asset["output_curies"][0]);
        for result in each(&asset["agents"]) {
            check(
                &result,
                &[("agent", Required(64)), ("status", OneOf(STATUSES))],
            )?;
        }
    }
    for test in each(&batch["performance"]) {
        let rules = [
            ("host", Required(512)),
            ("helmsdeep_target", Optional(64)),
            ("profile", Optional(64)),
            ("summary", NotNull),
        ];
        check(&test, &item).and(check(&test, &rules))?;
    }
    Ok(Json(json!({"results": each(&batch["results"]).len()})))
}

async fn finish(
    State(runs): State<Runs>,
    Path(id): Path<String>,
    Json(end): Json<Value>,
) -> Answer {
    if !end["stopped"].is_null() {
        check(&end, &[("stopped", OneOf(&["time_limit"]))])?;
    }
    *runs
        .lock()
        .unwrap()
        .get_mut(&id)
        .ok_or(StatusCode::NOT_FOUND)? = end;
    Ok(Json(json!({"run_id": id})))
}

async fn summary(Path(id): Path<String>) -> Json<Value> {
    Json(json!({
        "run_id": id, "performance": [], "pass_rate": 1.0, "counts": {"PASSED": 6},
        "previous_run_id": uuid::Uuid::max(), "previous_pass_rate": 0.5, "regressions": 1, "fixed": 9,
        "trapi_version": "2.0.0", "previous_trapi_version": "1.6.0",
    }))
}

async fn start() -> (String, Runs) {
    let runs = Runs::default();
    let router = axum::Router::new()
        .route("/api/ingest/runs", post(open))
        .route("/api/ingest/runs/{id}", patch(finish))
        .route("/api/ingest/runs/{id}/results", post(add))
        .route("/api/runs/{id}/summary", get(summary))
        .with_state(runs.clone());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    (
        format!("--radiator_url {url} --radiator_token {TOKEN}"),
        runs,
    )
}

#[tokio::test]
async fn every_kind_of_run_and_ending_fits_its_schema() {
    let (desk, (reporting, runs)) = (Desk::new("latency: 20ms").await, start().await);
    desk.write(
        "load.yaml",
        load::resource("stages: [{users: 1, hold: 200ms}]"),
    );
    desk.write(
        "own/wordy.json",
        suite(&"An expectation that goes on ".repeat(5)),
    );
    for (what, code) in [
        (BUNDLED, 0),
        ("--env lab load local_pathfinder", 0),
        ("-f load.yaml", 0),
        ("--tests_dir own load wordy", 0),
        ("--env lab load absent", 1),
    ] {
        let ended = desk.run(&format!("assay run {reporting} {what}")).await;
        ended.expect(code, "Reported to");
    }
    let runs = runs.lock().unwrap();
    let stopped = runs.values().filter(|end| end["stopped"] == "time_limit");
    assert_eq!((runs.len(), stopped.count()), (5, 1));
}

#[tokio::test]
async fn its_summary_makes_the_headline_and_what_it_lacks_is_left_out() {
    let (desk, (reporting, _)) = (Desk::new("").await, start().await);
    let line = format!("assay sweep --env lab --suite local_acceptance {reporting} ars");
    end(&mut desk.with_bot(&line))
        .await
        .expect(0, "Reported to");
    let report = desk.post("*passed*").await;
    report.says("▲50.0 pts · 1 regression · 9 fixed · TRAPI went from 1.6.0 to 2.0.0");
    assert_eq!(
        (report.has_image(), report.files()),
        (false, vec!["csv", "json"])
    );
    desk.post("*has ended*").await.says("`ars`: 6 passed");
}

#[tokio::test]
async fn an_environment_with_a_long_name_is_shortened_only_for_it() {
    let (desk, (reporting, runs)) = (Desk::new("").await, start().await);
    let long = "an-environment-with-a-name-of-42-characters";
    let config = fs::read_to_string(desk.path("config.yaml")).unwrap();
    desk.write(
        "config.yaml",
        config.replace("\"lab\"", &format!("{long:?}")),
    );
    let server = Server::start().await;
    for reporting in [reporting, reporting_to(&server)] {
        let line = format!("assay run {reporting} --env {long} load local_acceptance");
        desk.run(&line).await.expect(0, "Reported to");
    }
    assert_eq!(runs.lock().unwrap().len(), 1);
    assert_eq!(server.json("/api/runs").await[0]["env"], long);
}
