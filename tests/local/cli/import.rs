//! History on its way into a real radiator, from the simulator's Zebrunner or from another radiator.

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use tokio::sync::Notify;

use super::*;
use crate::radiator::asset;

const START: &str = "2026-03-01T06:00:00Z";

/// Sees the path and query of each call, and may answer in the server's place.
type Rule = Box<dyn FnMut(&str) -> Option<Response> + Send>;

/// Stands in front of a server, to count its calls and to spoil some.
#[derive(Clone, Default)]
struct Front {
    url: String,
    calls: Arc<Mutex<Vec<String>>>,
    rule: Arc<Mutex<Option<Rule>>>,
}

impl Front {
    async fn of(router: axum::Router) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let front = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            ..Self::default()
        };
        let own = front.clone();
        let router = router.layer(from_fn(move |request: Request, next: Next| {
            let call = request.uri().to_string();
            let spoiled = (own.rule.lock().unwrap().as_mut()).and_then(|rule| rule(&call));
            own.calls.lock().unwrap().push(call);
            async move {
                match spoiled {
                    Some(answer) => answer,
                    None => next.run(request).await,
                }
            }
        }));
        tokio::spawn(async { axum::serve(listener, router).await });
        front
    }

    async fn of_radiator(server: &Server) -> Self {
        let url = server.url.clone();
        let pass_on = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let request = reqwest::Client::new().request(head.method, format!("{url}{}", head.uri));
            let answer = request
                .headers(head.headers)
                .body(body)
                .send()
                .await
                .unwrap();
            (answer.status(), answer.bytes().await.unwrap())
        };
        Self::of(axum::Router::new().fallback(pass_on)).await
    }

    fn spoil(&self, rule: impl FnMut(&str) -> Option<Response> + Send + 'static) {
        *self.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// How many calls had `part` in them since this was last asked.
    fn count(&self, part: &str) -> usize {
        let calls = std::mem::take(&mut *self.calls.lock().unwrap());
        calls.iter().filter(|call| call.contains(part)).count()
    }
}

struct Move {
    desk: Desk,
    zebrunner: Front,
    server: Server,
}

impl Move {
    async fn new() -> Self {
        let settings = sim::Settings::parse(b"").unwrap();
        Self {
            desk: Desk::new("").await,
            zebrunner: Front::of(sim::router(settings)).await,
            server: Server::start().await,
        }
    }

    async fn add(&self, launches: impl IntoIterator<Item = Value>, tests: Vec<Value>) {
        let history = json!({"launches": Value::from_iter(launches), "tests": tests});
        let url = format!("{}/zebrunner/launches", self.zebrunner.url);
        let added = reqwest::Client::new().post(url).json(&history).send().await;
        added.unwrap().error_for_status().unwrap();
    }

    fn with_both(&self, line: &str) -> Command {
        let mut command = self.desk.command(line);
        command.env("ZE_BASE_URL", format!("{}/zebrunner", self.zebrunner.url));
        command.envs([
            ("ZE_REFRESH_TOKEN", "the-refresh-token"),
            ("RADIATOR_URL", &self.server.url),
            ("RADIATOR_TOKEN", TOKEN),
            ("RADIATOR_SOURCE_TOKEN", TOKEN),
        ]);
        command
    }

    async fn import(&self, flags: &str) -> Ended {
        let line = format!("test-harness-radiator import {flags}");
        end(&mut self.with_both(&line)).await
    }

    async fn launches(&self, flags: &str) -> Ended {
        self.import(&format!("--project-id 1 {flags}")).await
    }

    /// Oldest first.
    async fn column(&self, key: &str) -> Value {
        let runs = self.server.json("/api/runs?limit=500").await;
        let runs = runs.as_array().unwrap().iter().rev();
        runs.map(|run| run[key].clone()).collect()
    }

    async fn run(&self, index: usize) -> Value {
        let id = self.column("run_id").await[index].take();
        let path = format!("/api/runs/{}", id.as_str().unwrap());
        self.server.json(&path).await
    }
}

/// One that started so many days after `START`, and took an hour.
fn launch(day: i64) -> Value {
    let start = START.parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let start = start + chrono::TimeDelta::days(day);
    json!({
        "name": format!("sprint_6_tests: {}", start.format("%Y_%m_%d_%H_%M")), "config": {"build": "v1"},
        "startedAt": start, "endedAt": start + chrono::TimeDelta::hours(1),
    })
}

/// As the harness leaves them: the query in the log and then the report.
fn tests(count: usize, parent_pk: &str) -> Vec<Value> {
    let test = |number| {
        let labels = [
            ("TestCase", "TestCase_1"),
            ("TestAsset", &format!("Asset_{number}")),
            ("ExpectedOutput", "TopAnswer"),
            ("InputCurie", "MONDO:1"),
            ("OutputCurie", "CHEBI:1, CHEBI:2"),
            ("arax", "NO_RESULTS"),
            ("ars", "PASSED"),
        ];
        let report = json!({
            "pks": {"parent_pk": parent_pk, "ars": "merged", "arax": "None"},
            "result": {
                "ars": {"actual_output": {"found": true, "ars_rank": 3, "ars_score": 0.5, "ara_rank": 9}},
                "arax": {"message": "No results", "actual_output": {"ara_rank": "n/a"}},
            },
        });
        json!({
            "name": "An asset", "result": "PASSED", "logs": [r#"{"message": {}}"#, report.to_string()],
            "labels": labels.map(|(key, value)| json!({"key": key, "value": value})),
        })
    };
    (0..count).map(test).collect()
}

/// A run of `launch(day)` as a radiator had it, with its first `count` assets.
async fn file(server: &Server, day: i64, count: usize, parent_pk: &str) -> String {
    let started_at = launch(day)["startedAt"]
        .as_str()
        .unwrap()
        .replace(":00Z", ":07Z");
    let run = json!({"suite": "sprint_6_tests", "env": "ci", "started_at": started_at});
    let id = server.open(run).await;
    let fields = json!({"parent_pk": parent_pk, "predicate": "biolink:treats"});
    let results = (0..count).map(|number| asset(number, "PASSED", fields.clone()));
    let batch = json!({"results": Value::from_iter(results)});
    server.add(&id, batch).await;
    id
}

fn status(code: StatusCode) -> Option<Response> {
    Some(code.into_response())
}

#[tokio::test]
async fn either_api_gives_whole_runs_and_a_repeat_reads_none_again() {
    let check = async |is_legacy: bool| {
        let it = Move::new().await;
        let mut many = tests(501, "pk");
        let logs = many[0]["logs"].as_array_mut().unwrap();
        logs.splice(0..0, vec![json!("A line"); 1000]);
        it.add([launch(60)], many).await;
        it.add((0..51).map(launch), tests(1, "pk")).await;
        let mut calls = 0;
        it.zebrunner.spoil(move |call| {
            calls += 1;
            match calls % 200 {
                _ if is_legacy && call.contains("/v1/launches") => status(StatusCode::NOT_FOUND),
                50 => status(StatusCode::TOO_MANY_REQUESTS),
                100 => status(StatusCode::OK),
                150 => Some("{}".into_response()),
                _ => None,
            }
        });
        let ended = it
            .launches("--env ci")
            .await
            .expect(0, "Runs: 52 imported\n");
        ended.expect(
            0,
            "[52/52] sprint_6_tests of 2026-04-30T06:00:00Z (launch 1)",
        );
        assert!(it.zebrunner.count("auth/refresh") > 3);
        assert_eq!(it.column("number").await, Value::from_iter(1..=52));

        let run = it.run(51).await;
        let expected = json!({
            "suite": "mvp_tests", "env": "ci", "target": null, "state": "finished",
            "origin": "zebrunner_import", "zebrunner_launch": "1", "harness_version": "v1",
            "ended_at": "2026-04-30T07:00:00Z", "counts": {"PASSED": 501},
        });
        assert_holds(&run, &expected);
        let expected = json!({
            "asset_id": "Asset_0", "status": "PASSED", "expected_output": "TopAnswer",
            "input_curie": "MONDO:1", "output_curies": ["CHEBI:1", "CHEBI:2"], "parent_pk": "pk",
            "agents": [
                {"agent": "ars", "found": true, "rank": 3, "score": 0.5, "pk": "merged"},
                {"status": "NO_RESULTS", "message": "No results", "found": false, "rank": null, "pk": null},
            ],
        });
        assert_holds(&run["results"][0], &expected);

        // At another address, a launch would get another id.
        let elsewhere = it.zebrunner.url.replace("127.0.0.1", "localhost");
        let flags = format!("--env ci --zebrunner-url {elsewhere}/zebrunner");
        it.launches(&flags)
            .await
            .expect(0, "Runs: 52 already there\n");
        assert_eq!(it.zebrunner.count("/logs"), 0);
        let flags = format!("{flags} --env test --force --limit 1").replace("--env ci", "");
        it.launches(&flags).await.expect(0, "Runs: 1 imported\n");
        assert_holds(&it.run(0).await, &json!({"env": "test", "number": 1}));
    };
    tokio::join!(check(false), check(true));
}

#[tokio::test]
async fn a_kill_leaves_no_baseline_and_the_next_import_goes_on() {
    let it = Move::new().await;
    it.add((0..3).map(launch), tests(120, "pk")).await;
    let (front, stuck) = (
        Front::of_radiator(&it.server).await,
        Arc::new(Notify::new()),
    );
    let (mut batches, notice) = (0, stuck.clone());
    front.spoil(move |call| {
        batches += usize::from(call.ends_with("/results"));
        (batches == 5).then(|| notice.notify_one())?;
        let never = futures::stream::pending::<Result<String, std::io::Error>>();
        Some(Body::from_stream(never).into_response())
    });
    let line = "assay radiator import --project-id 1 --env ci --radiator-url";
    let mut command = it.with_both(&format!("{line} {}", front.url));
    let mut process = command.stderr(Stdio::null()).spawn().unwrap();
    stuck.notified().await;
    process.kill().await.unwrap();
    assert_eq!(it.column("state").await, json!(["finished", "running"]));
    assert_eq!(it.run(1).await["results"].as_array().unwrap().len(), 50);
    let later = file(&it.server, 9, 1, "later").await;
    let summary = it.server.json(&format!("/api/runs/{later}/summary")).await;
    assert_eq!(summary["previous_run_id"], it.column("run_id").await[0]);

    it.zebrunner.count("");
    let ended = it.launches("--env ci").await;
    ended.expect(0, "Runs: 2 imported, 1 already there\n");
    assert_eq!(it.zebrunner.count("/1/tests/"), 0);
    let expected = json!({"state": "finished", "arrived": {"assets": {"passed": 120}}});
    assert_holds(&it.run(1).await, &expected);
}

#[tokio::test]
async fn a_bad_launch_costs_no_other_and_fails_the_command() {
    let it = Move::new().await;
    it.add((0..4).map(launch), tests(2, "pk")).await;
    it.add([launch(4)], tests(2, &"long".repeat(99))).await;
    it.add([json!({"name": "undated"})], vec![]).await;
    it.zebrunner.spoil(|call| match call {
        _ if call.contains("/1/tests/2/logs") => status(StatusCode::NOT_FOUND),
        _ if call.contains("/launches/2/tests") => Some(r#"{"items": []}"#.into_response()),
        _ => None,
    });
    let ended = it.launches("--env ci").await;
    let ended = (ended.expect(1, "Runs: 2 imported, 4 failed\n"))
        .expect(1, "(launch 1): cannot read the log of test 2")
        .expect(1, "(launch 2): cannot list its tests: it lists none")
        .expect(1, "(launch 5): the radiator did not take it: HTTP 422")
        .expect(1, "launch 6: it has no start");
    assert!(!ended.said.contains("the-refresh-token"));
    let states = json!(["finished", "finished", "running"]);
    assert_eq!(it.column("state").await, states);

    // An outage ends it, without a try for each launch that is left.
    let mut is_down = false;
    it.zebrunner.spoil(move |call| {
        is_down |= call.contains("/tests");
        is_down.then(|| StatusCode::FORBIDDEN.into_response())
    });
    it.zebrunner.count("");
    it.launches("--env ci")
        .await
        .expect(1, "cannot read the source");
    assert_eq!(it.zebrunner.count("/tests"), 1);
}

#[tokio::test]
async fn a_launch_that_did_not_end_by_itself_is_never_whole() {
    let it = Move::new().await;
    let (mut aborted, mut crashed, mut running) = (launch(0), launch(1), launch(2));
    (aborted["status"], crashed["endedAt"]) = (json!("ABORTED"), Value::Null);
    (running["startedAt"], running["endedAt"]) = (json!(chrono::Utc::now()), Value::Null);
    it.add([aborted, crashed, running], tests(1, "pk")).await;
    it.add([launch(3)], vec![]).await;
    let rest = ", 1 not ended yet, 1 without assets\n";
    let ended = it.launches("--env ci").await;
    ended.expect(0, &format!("2 imported{rest}"));
    assert_eq!(it.column("state").await, json!(["cut_short", "cut_short"]));
    let ended = it.launches("--env ci").await;
    ended.expect(0, &format!("2 already there{rest}"));
}

#[tokio::test]
async fn the_ars_that_knows_a_query_gives_the_environment() {
    let (it, known) = (Move::new().await, uuid::Uuid::new_v4().to_string());
    it.add([launch(0)], tests(1, &known)).await;
    it.add([launch(1)], tests(1, &uuid::Uuid::max().to_string()))
        .await;
    it.zebrunner.spoil(move |call| match call {
        _ if call.starts_with("/down/") => status(StatusCode::FORBIDDEN),
        _ if call == format!("/ars/api/messages/{known}?trace=y") => Some("{}".into_response()),
        _ => None,
    });
    let arses = format!("--ars ci=SIM --ars prod={}", it.zebrunner.url);
    let flags = format!("{arses} --ars dev={}/down", it.zebrunner.url);
    it.launches(&flags).await.expect(1, "cannot ask dev's ARS");
    assert_eq!(it.column("env").await, json!(["prod"]));
    let ended = it.launches(&arses).await;
    ended.expect(0, "1 imported without an environment");
    assert_eq!(it.column("env").await, json!(["prod", null]));
    let ended = it.launches("--env ci --no-logs").await;
    ended.expect(0, "Runs: 1 imported, 1 already there\n");
    assert_eq!(it.column("env").await, json!(["prod", "ci"]));
    let results = json!([{"parent_pk": uuid::Uuid::max(), "agents": [{"rank": 3}, {}]}]);
    assert_holds(
        &it.run(1).await,
        &json!({"state": "finished", "results": results}),
    );
}

#[tokio::test]
async fn a_run_that_both_dashboards_have_is_there_once() {
    let it = Move::new().await;
    for (day, pk) in [(0, "whole"), (1, "broken-off"), (2, "on-dev")] {
        it.add([launch(day)], tests(3, pk)).await;
    }
    let whole = file(&it.server, 0, 3, "whole").await;
    file(&it.server, 1, 1, "broken-off").await;
    let at_the_same_time = file(&it.server, 2, 3, "on-ci").await;
    for id in [whole, at_the_same_time] {
        it.server.finish(&id, json!({})).await;
    }
    let ended = it.launches("--env dev").await;
    ended.expect(
        0,
        "Runs: 2 imported, 1 already there from the other dashboard\n",
    );
    assert_eq!(it.column("env").await, json!(["ci", "ci", "dev", "ci"]));
    let results = json!([{"predicate": "biolink:treats"}, {"predicate": null}, {}]);
    let expected = json!({"origin": "harness", "state": "finished", "results": results});
    assert_holds(&it.run(1).await, &expected);
}

#[tokio::test]
async fn a_radiators_record_of_a_run_wins_over_its_launch_in_either_order() {
    let (it, source) = (Move::new().await, Server::start().await);
    it.add([launch(0)], tests(3, "first")).await;
    it.launches("--no-env-lookup").await.expect(0, "1 imported");
    // The harness's own importer has left the second run in its radiator twice.
    it.add([launch(1)], tests(3, "second")).await;
    let flags = format!("--env ci --since 2026-03-02 {}", reporting_to(&source));
    it.launches(&flags).await.expect(0, "1 imported");
    let first = file(&source, 0, 3, "first").await;
    let second = file(&source, 1, 3, "second").await;
    for id in [&first, &second] {
        source.finish(id, json!({})).await;
    }

    let from = format!("--from-radiator {}", source.url);
    let ended = it.import(&from).await;
    ended.expect(0, "Runs: 2 imported, 1 already there from the other");
    let ended = it.import(&from).await;
    ended.expect(0, "Runs: 1 already there, 2 already there from the other");
    let ended = it.launches("--env dev").await;
    ended.expect(0, "Runs: 1 already there, 1 already there from the other");
    assert_eq!(it.column("env").await, json!(["ci", "ci"]));
    assert_eq!(it.run(1).await["run_id"], second);
    let results = vec![json!({"predicate": "biolink:treats"}); 3];
    let expected = json!({"zebrunner_launch": "1", "state": "finished", "results": results});
    assert_holds(&it.run(0).await, &expected);
}

#[tokio::test]
async fn assays_own_launch_comes_back_as_its_run() {
    let (it, other) = (Move::new().await, Server::start().await);
    let ran = end(&mut it.with_both(&format!("assay run {BUNDLED}"))).await;
    ran.expect(0, "Reported to");
    it.launches("").await.expect(0, "from the other dashboard");
    let ended = it.launches(&reporting_to(&other)).await;
    ended.expect(0, "Runs: 1 imported\n");

    let rows = async |server: &Server| {
        let run = server.json("/api/runs").await[0].take();
        let path = format!("/api/runs/{}/results", run["run_id"].as_str().unwrap());
        let rows = server.json(&path).await;
        let keys = [
            "asset_id",
            "agent",
            "status",
            "rank",
            "score",
            "pk",
            "output_curies",
        ];
        let row = |row: &Value| json!([run["env"], keys.map(|key| &row[key])]);
        Vec::from_iter(rows.as_array().unwrap().iter().map(row))
    };
    assert_eq!(rows(&other).await.len(), 24);
    assert_eq!(rows(&other).await, rows(&it.server).await);
}

#[tokio::test]
async fn assays_own_experiment_comes_back_in_its_own_series() {
    let (it, other) = (Move::new().await, Server::start().await);
    let line = format!("assay run --target ars --target-url SIM --query-type MVP1 {BUNDLED}");
    end(&mut it.with_both(&line)).await.expect(0, "Reported to");
    let ended = it.launches(&reporting_to(&other)).await;
    ended.expect(0, "Runs: 1 imported\n");
    let (own, imported) = (it.run(0).await, other.json("/api/runs").await);
    for key in ["target", "target_url", "query_type"] {
        assert!(own[key].is_string(), "{key}");
        assert_eq!(imported[0][key], own[key]);
    }
}

#[tokio::test]
async fn a_radiators_runs_keep_their_ids_and_their_endings() {
    let (it, source) = (Move::new().await, Server::start().await);
    let mut ids = Vec::new();
    for day in 0..3 {
        ids.push(file(&source, day, 60, "pk").await);
    }
    let load = json!({"test_case_id": "T", "asset_id": "A", "host": "h", "status": "PASSED", "summary": {"a": 1}});
    source.add(&ids[0], json!({"performance": [load]})).await;
    source.finish(&ids[0], json!({})).await;
    let stopped = json!({"stopped": "time_limit"});
    source.finish(&ids[1], stopped).await;
    let front = Front::of_radiator(&source).await;
    let from = format!("--from-radiator {}", front.url);

    let ended = it
        .import(&format!("{from} --dry-run --until 2026-03-03"))
        .await;
    ended.expect(0, "In a dry run: 2 imported\n");
    let ended = it.import(&format!("{from} --suite other")).await;
    ended.expect(0, "Runs: none\n");
    assert_eq!(it.column("run_id").await, json!([]));

    it.import(&from).await.expect(0, "Runs: 3 imported\n");
    let states = json!(["finished", "out_of_time", "cut_short"]);
    assert_eq!(it.column("state").await, states);
    let mut original = source.json(&format!("/api/runs/{}", ids[0])).await;
    let mut copy = it.run(0).await;
    (original["updated_at"], copy["updated_at"]) = (Value::Null, Value::Null);
    assert_eq!(copy, original);

    source.finish(&ids[2], json!({})).await;
    front.count("");
    it.import(&from).await.expect(0, "1 imported, 2 already");
    assert_eq!(front.count("/api/runs/"), 1);
    assert_eq!(it.column("state").await[2], "finished");
}

#[tokio::test]
async fn a_run_that_the_source_has_in_part_is_copied_once_and_is_not_whole() {
    let (it, source) = (Move::new().await, Server::start().await);
    let id = file(&source, 0, 2, "pk").await;
    source.finish(&id, json!({"counts": {"PASSED": 3}})).await;
    let from = format!("--from-radiator {}", source.url);
    it.import(&from).await.expect(0, "Runs: 1 imported\n");
    it.import(&from).await.expect(0, "Runs: 1 already there\n");
    assert_eq!(it.column("state").await, json!(["incomplete"]));

    let late = json!({"results": [asset(2, "PASSED", json!({}))]});
    source.add(&id, late).await;
    it.import(&from).await.expect(0, "Runs: 1 imported\n");
    assert_eq!(it.column("state").await, json!(["finished"]));
}

#[tokio::test]
async fn a_token_that_may_only_read_stops_it_at_the_first_run() {
    let it = Move::new().await;
    it.add((0..3).map(launch), tests(1, "pk")).await;
    let front = Front::of_radiator(&it.server).await;
    front.spoil(|call| status(StatusCode::UNAUTHORIZED).filter(|_| call.contains("/ingest/")));
    let flags = format!("--env ci --radiator-url {}", front.url);
    it.launches(&flags).await.expect(1, "a token was refused");
    assert_eq!(front.count("/ingest/"), 1);
}

#[tokio::test]
async fn what_keeps_it_from_starting_is_named() {
    let it = Move::new().await;
    let own = format!("--from-radiator {}", it.server.url);
    for (flags, code, words) in [
        ("--env ci", 1, "may need --project-id"),
        ("--env ci --api legacy", 1, "the source lists no runs"),
        (
            "--env ci --api legacy --radiator-token wrong",
            1,
            "HTTP 401",
        ),
        ("--no-logs", 2, "needs --env"),
        ("--ars ci", 2, "takes ENV=URL"),
        ("--since yesterday", 2, "expected a time"),
        ("--from-radiator SIM --env ci", 2, "cannot be used with"),
        ("--from-radiator SIM", 1, "cannot read the source: HTTP 404"),
        (&own, 2, "the radiator to import into"),
    ] {
        it.import(flags).await.expect(code, words);
    }
    let line = format!("assay radiator import {}", reporting_to(&it.server));
    it.desk.run(&line).await.expect(2, "set ZE_BASE_URL");
    it.desk.write("config.yaml", "{}");
    it.import("").await.expect(2, "give --ars ENV=URL");
}
