//! Listing, choosing, repeating and comparing scenarios, with each example of Oasis's test runner.

mod prometheus;

use super::*;

const MULTIPLE: &str = "e2e/runtime/multiple-runtimes";

/// Three scenarios. Each logs its parameters, leaves `BYTES` on disk, and passes unless `SCORE` is 0.
async fn desk() -> Desk {
    let desk = Desk::new("{}").await;
    let script = r#"echo "$1 $(grep -o '"matrix":{[^}]*}' | tr -d '"{}' | cut -c8-)" >> ran
        head -c "${BYTES:-100000}" /dev/zero > "$TMPDIR/data"
        sleep "${SLEEP:-0}"
        echo "{\"tests\": [{\"name\": \"works\", \"score\": ${SCORE:-1}, \"max_score\": 1}]}""#;
    desk.script("test.sh", script);
    let resource = |kind: &str, name: &str, filed: &str, fields: &str| {
        let program = format!("program: {{name: {filed}, command: [./test.sh, {name}]}}");
        let fields = fields.replace("PROGRAM", &program);
        format!(
            "---\n{{apiVersion: assay.run/v1alpha1, kind: {kind}, metadata: {{name: {name}}}, spec: {{environment: local, {fields}}}}}\n"
        )
    };
    let resources = [
        (
            "Sweep",
            "multiple",
            MULTIPLE,
            "matrix: {nodes: [1, 2], path: [a/b]}, run: {PROGRAM}",
        ),
        (
            "TestRun",
            "dynamic",
            "e2e/runtime/runtime-dynamic",
            "PROGRAM",
        ),
        (
            "RunCycle",
            "signer",
            "remote-signer/basic",
            "steps: [{name: basic, PROGRAM}]",
        ),
    ];
    let resources =
        resources.map(|(kind, name, filed, fields)| resource(kind, name, filed, fields));
    desk.write("assay.yaml", resources.concat());
    desk
}

impl Desk {
    /// What has run since this was last asked.
    fn ran(&self) -> String {
        let log = fs::read_to_string(self.path("ran")).unwrap();
        fs::remove_file(self.path("ran")).unwrap();
        Vec::from_iter(log.lines().map(str::trim)).join("; ")
    }

    /// `line` may start with variables, as in a shell.
    async fn with(&self, line: &str) -> Ended {
        let is_variable = |word: &&str| word.starts_with(char::is_uppercase);
        let words = || line.split_whitespace();
        let variables = words().take_while(is_variable);
        let variables = variables.filter_map(|word| word.split_once('='));
        end(self.assay(words().skip_while(is_variable)).envs(variables)).await
    }

    async fn check_out(&self, branch: &str) {
        let script = format!("git init -q && git symbolic-ref HEAD refs/heads/{branch}");
        let mut git = Command::new("sh");
        git.args(["-c", &script]).current_dir(&self.folder);
        end(&mut git).await.expect(0, "");
    }
}

#[tokio::test]
async fn list_shows_scenarios_and_their_parameters() {
    let listed = desk().await.line("list").await.expect(0, "").stdout;
    assert_eq!(
        listed,
        "SCENARIO                        STEP           PARAMETERS\n\
         e2e/runtime/multiple-runtimes   multiple       nodes=1,2 path=a/b\n\
         e2e/runtime/runtime-dynamic     dynamic\n\
         remote-signer/basic             signer/basic\n"
    );
}

#[tokio::test]
async fn flags_choose_vary_and_repeat_scenarios() {
    let desk = desk().await;
    for (flags, expected) in [
        (
            "",
            "multiple nodes:1,path:a/b; multiple nodes:2,path:a/b; dynamic; signer",
        ),
        ("--scenario e2e/runtime/runtime-dynamic", "dynamic"),
        (
            "-s .*dynamic,signer --num_runs 2",
            "dynamic; dynamic; signer; signer",
        ),
        ("--skip e2e/.*times --skip signer", "dynamic"),
        (
            "-s multiple --e2e/runtime.nodes=7 --multiple.path x,y",
            "multiple nodes:7,path:x; multiple nodes:7,path:y",
        ),
    ] {
        let line = format!("run --json-output {flags}");
        desk.line(&line).await.expect(0, "passed");
        assert_eq!(desk.ran(), expected);
    }
    assert_eq!(desk.json("basic/2", "test_report")["PASSED"], 1);

    let values = Vec::from_iter((0..101).map(|n| n.to_string())).join(",");
    for (flags, code, words) in [
        ("-s e2e", 2, "no scenario matches e2e"),
        ("-s (", 2, "unclosed group"),
        ("--e2e.node=1", 2, "--e2e.node is neither"),
        ("--num_runs 0", 2, ""),
        (
            &format!("-n 100 --e2e.nodes={values}"),
            1,
            "more than 10000 runs",
        ),
    ] {
        desk.line(&format!("run {flags}")).await.expect(code, words);
    }
    assert!(!desk.path("ran").exists());

    let printed = desk
        .line("run --dry-run -s multiple -n 3 --e2e.nodes=5")
        .await;
    let printed = printed
        .expect(0, "repeat: 3")
        .expect(0, "nodes:\n    - 5\n");
    assert!(!printed.stdout.contains("signer"));
}

/// `run` and `cmp` start the commands, with the flags that say where the figures go.
async fn batches_are_compared(desk: &Desk, run: &str, cmp: &str) {
    let run = async |variables: &str, flags: &str| {
        let ended = desk.with(&format!("{variables} {run} {flags}")).await;
        ended.expect(0, "");
    };
    let cmp = async |flags: &str| desk.with(&format!("{cmp} {flags}")).await;
    // The machine may be busy, so these must not depend on how long anything took.
    let steady = "--metrics du,pass_rate";
    cmp("").await.expect(1, "nothing to compare");

    desk.check_out("master").await;
    run("", "--num_runs 2").await;
    cmp("").await.expect(1, "no whole batch to compare it with");
    run("", "-s e2e/.*").await;
    let same = cmp(steady).await.expect(0, "target: 2 runs from");
    let same = same.expect(0, "multiple-runtimes environment=local nodes=2 path=a/b");
    assert_eq!(same.stdout.matches("97.7 KiB").count(), 6, "{}", same.said);
    let unmet = "--max_threshold.p99.avg_ratio 1.1";
    let relaxed = ["time", "cpu", "mem", "io", "net"].map(|metric| {
        format!("--max_threshold.{metric}.avg_ratio 0 --max_threshold.{metric}.max_ratio 0")
    });
    let unmet = cmp(&format!("{unmet} {}", relaxed.join(" "))).await;
    unmet.expect(1, "nothing to compare for p99");
    let lone = cmp("-m du -s remote-signer/basic").await;
    lone.expect(1, "nothing to compare");
    cmp("-m du,knee")
        .await
        .expect(1, "nothing to compare for knee");

    desk.check_out("feature_branch").await;
    run("BYTES=200000 SCORE=0", "-s multiple").await;
    let worse = cmp("").await.expect(1, "FAILED: avg_ratio above 1.06");
    let worse = worse.expect(1, "FAILED: avg_ratio below 1 ");
    for metric in ["Time", "CPU", "Memory", "I/O", "Disk", "Network (lo)"] {
        assert!(worse.stdout.contains(metric), "{metric}: {}", worse.said);
    }
    let allowed = "-m du --max_threshold.du.avg_ratio 2 --max_threshold.du.max_ratio=0";
    cmp(allowed).await.expect(0, "2.000");

    run("SLEEP=0.2", "-s multiple").await;
    let branches = "--metrics.source.git_branch=feature_branch --metrics.target.git_branch=master";
    let fixed = cmp(&format!("{steady} {branches}")).await;
    fixed.expect(0, "on feature_branch").expect(0, "on master");
    let time = format!("--metrics time --scenario {MULTIPLE} --max_threshold.time");
    let slower = cmp(&format!("{time}.avg_ratio 0.0001")).await;
    slower.expect(1, "avg_ratio above 0.0001");
    let lenient = format!("{time}.avg_ratio 1e6 --max_threshold.time.max_ratio 1e6");
    cmp(&lenient).await.expect(0, "Time");
}

#[tokio::test]
async fn cmp_compares_the_batches_in_the_radiator() {
    let (desk, radiator) = (desk().await, Server::start().await);
    let flags = reporting_to(&radiator);
    batches_are_compared(&desk, &format!("run {flags}"), &format!("cmp {flags}")).await;

    let broken = format!("SLEEP=no SCORE=x run -s dynamic {flags}");
    desk.with(&broken).await.expect(1, "ScoresUnreadable");
    let unfinished = desk.line(&format!("cmp -m du {flags}")).await;
    unfinished.expect(1, "a run was cut short");
    let refused = format!("run -n 1 -s dynamic {flags} --radiator_token wrong");
    desk.with(&refused).await.expect(1, "To upload later");
    desk.line("cmp").await.expect(2, "--metrics.address");
    desk.line("cmp --help").await.expect(0, "_threshold.METRIC");
    let wrong = desk.line("cmp --max_threshold.tim.avg_ratio 1").await;
    wrong.expect(2, "is no flag");
}

#[tokio::test]
async fn a_run_that_the_radiator_lacks_is_never_passed_over() {
    let (desk, radiator) = (desk().await, Server::start().await);
    let flags = reporting_to(&radiator);
    let cmp = async || desk.line(&format!("cmp -m pass_rate {flags}")).await;
    for (what, code) in [
        (format!("--config config.yaml {BUNDLED}"), 0),
        ("-s dynamic".to_owned(), 1),
    ] {
        let run = format!("run {flags} {what}");
        desk.line(&run).await.expect(0, "Reported to");
        desk.line(&run).await.expect(0, "Reported to");
        cmp().await.expect(0, "");
        let lost = desk.line(&format!("{run} --radiator_token wrong")).await;
        let said = lost.expect(code, "To upload later").said;
        let file = said.split_once("assay radiator push ").unwrap().1;
        let file = file.lines().next().unwrap();
        cmp().await.expect(1, "never got this run").expect(1, file);
        let push = desk.line(&format!("radiator push {file} {flags}")).await;
        push.expect(0, "Pushed");
        cmp().await.expect(0, "");
    }
}
