//! `assay submit`, `queue`, `rerun`, `cancel` and `release`.

use std::fs;
use std::process::Stdio;

use assay::api::{Phase, RunCycle, Sweep, TestRun};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::lab::{BUNDLED, Lab, WRONG_ANSWERS, eventually, set_sim};

/// Runs `kubectl assay` in the lab's namespace, and gives its exit status and all that it said.
async fn assay(lab: &Lab, arguments: &str, input: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-assay");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_assay"), plugin).unwrap();
    let path = format!(
        "{}:{}",
        folder.path().display(),
        std::env::var("PATH").unwrap()
    );
    let mut child = Command::new("kubectl")
        .args(format!("assay {arguments} -n {}", lab.name).split_whitespace())
        .env("PATH", path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(input.as_bytes()).await.unwrap();
    drop(stdin);
    let output = tokio::time::timeout(std::time::Duration::from_mins(5), child.wait_with_output());
    let output = output.await.expect(arguments).unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), said)
}

async fn expect(lab: &Lab, arguments: &str, input: &str, status: i32, words: &str) -> String {
    let (code, said) = assay(lab, arguments, input).await;
    assert!(
        code == status && said.contains(words),
        "{arguments} gave {code}: {said}"
    );
    said
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn submitting_again_is_answered_by_a_new_attempt() {
    let lab = Lab::new("{}").await;
    let file = lab.resource(
        "TestRun",
        "gate",
        &lab.name,
        &format!("gate: Passed, {BUNDLED}"),
    );
    expect(&lab, "submit -f - --wait", &file, 0, "testrun/gate passed").await;

    set_sim(&format!("/stacks/{}", lab.name), WRONG_ANSWERS).await;
    expect(&lab, "submit -f - --wait", &file, 3, "did not pass").await;
    let lenient = "submit -f - --wait --gate executed --revision v2";
    expect(&lab, lenient, &file, 0, "did not pass").await;
    let run = lab.finished("gate").await;
    assert_eq!(run.attempt, Some(3));
    assert_eq!(
        lab.kubectl("get trun gate -o jsonpath={.spec.revision}"),
        "v2"
    );
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn flags_upload_a_suite_that_lasts_as_long_as_its_run() {
    let lab = Lab::new("{}").await;
    let folder = tempfile::tempdir().unwrap();
    let suite = fs::read("src/runner/suites/local_acceptance.json").unwrap();
    fs::write(folder.path().join("mine.json"), suite).unwrap();
    let submit = format!(
        "submit --env {} --tests_dir {}",
        lab.name,
        folder.path().display()
    );

    expect(&lab, &format!("{submit} load mien"), "", 1, "it has: mine").await;
    let said = expect(
        &lab,
        &format!("{submit} --wait load mine"),
        "",
        0,
        "6 passed",
    )
    .await;
    let run = said.lines().next().unwrap();
    let owner = "get configmaps -o jsonpath={..ownerReferences[0].name}";
    assert_eq!(format!("testrun/{}", lab.kubectl(owner)), run);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_run_that_does_not_happen_gives_its_status_and_a_wrong_file_sends_nothing() {
    let lab = Lab::new("latency: 10m").await;
    let submit = format!("submit --env {} --wait", lab.name);
    expect(&lab, &format!("{submit} load none"), "", 1, "no suite none").await;
    let steps = format!("steps: [{{name: a, {BUNDLED}}}]");
    let cycle = |name, fields: &str| lab.resource("RunCycle", name, &lab.name, fields);
    let hurried = "submit -f - --wait --time-limit 2s";
    expect(&lab, hurried, &cycle("slow", &steps), 124, "did not happen").await;

    let yearly = format!("schedule: '0 0 1 1 *', {steps}");
    let both = cycle("first", &steps) + &cycle("yearly", &yearly);
    expect(&lab, "submit -f -", &both, 1, "has a schedule").await;
    lab.apply("RunCycle", "yearly", &yearly);
    expect(
        &lab,
        "submit -f -",
        &cycle("yearly", &steps),
        1,
        "would remove",
    )
    .await;
    let elsewhere =
        cycle("first", &steps).replace(&format!("namespace: {}", lab.name), "namespace: x");
    expect(&lab, "submit -f -", &elsewhere, 1, "names the namespace x").await;
    assert!(!lab.kubectl("get runcycles").contains("first"));
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_schedule_is_run_now_and_one_step_of_it_again() {
    let lab = Lab::new(WRONG_ANSWERS).await;
    let steps = format!("steps: [{{name: a, {BUNDLED}}}, {{name: b, {BUNDLED}}}]");
    lab.apply(
        "RunCycle",
        "ci",
        &format!("schedule: '0 0 1 1 *', gate: Passed, {steps}"),
    );
    expect(&lab, "rerun ci --wait", "", 3, "Did not pass: a, b").await;

    set_sim(&format!("/stacks/{}", lab.name), "{}").await;
    expect(&lab, "rerun ci --step c", "", 1, "a, b").await;
    expect(
        &lab,
        "rerun cycle/ci --step b --wait",
        "",
        3,
        "Did not pass: a.",
    )
    .await;
    assert_eq!(lab.status::<RunCycle>("ci").await.round, Some(1));
    expect(&lab, "cancel ci --wait", "", 0, "nothing to stop").await;
    expect(&lab, "cancel sweep/ci", "", 1, "has no").await;
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_queue_shows_the_holder_and_the_order_and_only_an_ended_run_is_released() {
    let lab = Lab::slow_to_settle("latency: 10m").await;
    lab.apply("TestRun", "holder", BUNDLED);
    lab.querying("holder").await;
    for (name, priority) in [("early", 0), ("urgent", 5)] {
        lab.apply("TestRun", name, &format!("priority: {priority}, {BUNDLED}"));
        lab.run_until(name, |run| run.phase == Phase::Queued).await;
    }
    lab.apply(
        "Sweep",
        "round",
        &format!("priority: 3, run: {{{BUNDLED}}}"),
    );
    let is_queued = async || lab.status::<Sweep>("round").await;
    let round = eventually("the step", is_queued, |it| it.phase == Phase::Queued).await;
    let (queue, release) = (
        format!("queue {}", lab.name),
        format!("release {}", lab.name),
    );
    let said = expect(&lab, &queue, "", 0, "holder holds").await;
    let rows = said
        .lines()
        .skip(1)
        .map(|row| Vec::from_iter(row.split_whitespace()));
    let rows = Vec::from_iter(rows.map(|cells| cells[1..3].join(" ").replace(&lab.name, "")));
    let step = format!("2 /{}", round.steps[0].test_run);
    assert_eq!(rows, ["running /holder", "1 /urgent", &step, "3 /early"]);
    let folder = tempfile::tempdir().unwrap();
    let results = format!("results holder --output-dir {}", folder.path().display());
    expect(&lab, &results, "", 1, "cannot fetch run").await;
    lab.kubectl("delete sweep round --cascade=foreground");
    expect(&lab, &release, "", 1, "assay cancel").await;

    for name in ["early", "urgent", "holder"] {
        expect(&lab, &format!("cancel {name} --wait"), "", 0, "will stop").await;
        assert_eq!(lab.status::<TestRun>(name).await.phase, Phase::Cancelled);
    }
    let look = async || assay(&lab, &queue, "").await.1;
    eventually("the queue", look, |said| said.contains("settling")).await;
    set_sim(&format!("/stacks/{}", lab.name), "{}").await;
    lab.apply("TestRun", "next", BUNDLED);
    lab.run_until("next", |run| run.phase == Phase::Queued)
        .await;
    expect(&lab, &release, "", 0, "holder").await;
    assert_eq!(lab.finished("next").await.phase, Phase::Completed);
}
