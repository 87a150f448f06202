//! `assay run program`, with each example of a Galah harness's command line.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::*;

/// Keeps its input, and scores as in a recorded exchange with Galah Interact.
const HARNESS: &str = r#"cat > input.json
    printf %s '{"tests": [{"message": "Looks for answer.txt.\n\nFound it.", "score": 1, "max_score": 1, "name": "File exists"}, {"message": "Checks the greeting.\n\n * Expected hello world.", "score": 3.5, "max_score": 5, "name": "Content"}], "score": 4.5, "max_score": 6}'"#;

impl Desk {
    pub(super) fn script(&self, name: &str, text: &str) {
        self.write(name, format!("#!/bin/sh\n{text}"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The binary with exactly these arguments, and a PATH.
    pub(super) fn assay<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_assay"));
        command.args(arguments).current_dir(&self.folder);
        command.env_clear().env("PATH", env!("PATH"));
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub(super) async fn line(&self, line: &str) -> Ended {
        end(&mut self.assay(line.replace("SIM", &self.sim).split_whitespace())).await
    }

    fn input(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path("input.json")).unwrap()).unwrap()
    }
}

async fn desk() -> Desk {
    let desk = Desk::new("{}").await;
    desk.script("h/my_harness.sh", HARNESS);
    desk
}

#[tokio::test]
async fn test_mode_guesses_the_input_and_prints_for_a_person() {
    let desk = desk().await;
    let ended = desk.line("run program --mode test --json_output -- h/my_harness.sh");
    let ended = ended.await.expect(0, "");
    assert!(ended.stdout.starts_with(
        "File exists\nScore: 1 out of 1\n\nLooks for answer.txt.\n\nFound it.\n-------\n\
         Content\nScore: 3.5 out of 5\n\nChecks the greeting.\n\n * Expected hello world.\n-------\n\
         Final result: 4.5 out of 6\n"
    ));
    let here = desk.path("").canonicalize().unwrap();
    let guessed = json!({
        "testables_directory": here, "harness_directory": here.join("h"),
        "raw_submission": null, "raw_assignment": null, "raw_harness": null, "actions": [],
        "environment": "local", "target": null, "matrix": {},
    });
    assert_eq!(desk.input(), guessed);
    let report = desk.json("", "test_report");
    assert_holds(&report, &json!({"PASSED": 1, "FAILED": 1}));
    assert!(desk.file("", ".xml").contains("Expected hello world."));

    let gated = "run program -m test --gate passed -- sh h/my_harness.sh";
    desk.line(gated).await.expect(3, "did not pass");
    assert_eq!(desk.input(), guessed);
}

#[tokio::test]
async fn set_value_takes_text_or_json_with_either_kind_of_quotes() {
    let desk = desk().await;
    let run = async |submission: &str| {
        let start = "run program --mode test --config config.yaml --env lab --target bte \
            --set-value testables_directory ./student1/ -s offset -1 --set-value raw_submission";
        let rest = [submission, "--", "h/my_harness.sh"];
        end(&mut desk.assay(start.split_whitespace().chain(rest))).await
    };
    for submission in [
        "{'id': 'junk', 'user': 'john'}",
        r#"{"id": "junk", "user": "john"}"#,
    ] {
        run(submission).await.expect(0, "Final result");
        let expected = json!({
            "testables_directory": "./student1/", "offset": "-1",
            "raw_submission": {"id": "junk", "user": "john"},
            "environment": "lab", "target": {"name": "bte", "url": format!("{}/ara/bte", desk.sim)},
        });
        assert_holds(&desk.input(), &expected);
    }
    run("john").await.expect(2, "takes a JSON object or list");
}

#[tokio::test]
async fn galah_mode_is_json_in_and_json_out() {
    let desk = desk().await;
    let input = json!({
        "testables_directory": "sub", "harness_directory": "h", "actions": ["compile"],
        "raw_submission": {"id": "s1", "assignment": "a1", "user": "ann", "timestamp": "2024-01-01T10:00:00"},
        "raw_assignment": {"name": "one", "due": "2024-01-02T00:00:00", "due_cutoff": null, "hide_until": null},
        "raw_harness": {"id": "h1", "config": {}},
    });
    desk.write("given.json", format!("\u{feff}{input}\r\n"));
    let mut command = desk.assay(["run", "program", "--", "h/my_harness.sh"]);
    end(&mut command)
        .await
        .expect(1, "unless you give --mode test");

    command.stdin(fs::File::open(desk.path("given.json")).unwrap());
    let answer = end(&mut command).await.expect(0, "").stdout;
    let scores = HARNESS.split('\'').nth(1).unwrap();
    let [answer, scores] = [&answer, scores].map(|text| text.parse::<Value>().unwrap());
    assert_eq!(answer, scores);
    assert_holds(&desk.input(), &input);
}

#[tokio::test]
async fn a_program_that_goes_wrong_says_how() {
    let desk = desk().await;
    for (script, code, words) in [
        ("echo oops >&2; exit 4", 1, "status 4. Its last words: oops"),
        (
            "echo hi; h/my_harness.sh",
            1,
            "print anything else to stderr",
        ),
        ("yes", 1, "wrote more than 16.0 MiB"),
        ("true", 1, "wrote nothing"),
    ] {
        desk.script("bad", script);
        let ended = desk.line("run program -m test -- ./bad").await;
        ended.expect(code, words);
    }
    let missing = desk.line("run program -m test -- ./none").await;
    missing.expect(1, "./none cannot be started: No such file");
    std::fs::write(desk.path("bad"), "#!/bin/sh\r\ntrue\r\n").unwrap();
    let from_windows = desk.line("run program -m test -- ./bad").await;
    from_windows.expect(1, "ends in CRLF");
    let hung = desk.line("run program -m test --time-limit 1s -- sleep 300");
    hung.await.expect(124, "time limit");
    desk.line("run program -m other -- true")
        .await
        .expect(2, "");
}

#[tokio::test]
async fn ctrl_c_ends_all_that_a_program_started() {
    let desk = desk().await;
    desk.script("wait", "sleep 300 & echo $! > pid; kill -INT $PPID; wait");
    let ended = desk.line("run program -m test -- ./wait").await;
    ended.expect(1, "Interrupted");
    let pid = fs::read_to_string(desk.path("pid")).unwrap();
    let command = fs::read(format!("/proc/{}/cmdline", pid.trim()));
    assert!(command.unwrap_or_default().is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_an_assay_that_is_killed() {
    let desk = desk().await;
    let script = r#"echo "$TMPDIR" > scratch
            env -i sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 300' &
            setsid sh -c 'echo $$ > apart; exec sleep 300' &
            cat > /dev/null
            until [ -s deaf ] && [ -s apart ]; do sleep 0.01; done
            echo $$ > leader; kill -KILL $PPID; wait"#;
    desk.script("wait", script);
    let mut assay = desk.assay("run program -m test -- ./wait".split(' '));
    assert_eq!(assay.output().await.unwrap().status.code(), None);
    let written = |name| {
        fs::read_to_string(desk.path(name))
            .unwrap()
            .trim()
            .to_owned()
    };
    let is_running = |name| {
        let command = fs::read(format!("/proc/{}/cmdline", written(name)));
        !command.unwrap_or_default().is_empty()
    };
    let tidied = async {
        while ["deaf", "apart", "leader"].into_iter().any(is_running)
            || fs::exists(written("scratch")).unwrap()
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let tidied = tokio::time::timeout(Duration::from_mins(1), tidied).await;
    tidied.expect("something is left");
}

#[tokio::test]
async fn a_program_is_filed_in_the_radiator_whose_token_it_never_sees() {
    let (desk, radiator) = (desk().await, Server::start().await);
    desk.script("spy.sh", "env > env.txt; h/my_harness.sh");
    let mut command = desk.assay("run program -m test -- ./spy.sh".split(' '));
    command.env("RADIATOR_URL", &radiator.url);
    command.env("RADIATOR_TOKEN", TOKEN).env("MINE", "kept");
    end(&mut command).await.expect(0, "Reported to");
    let variables = fs::read_to_string(desk.path("env.txt")).unwrap();
    assert!(variables.contains("MINE=kept") && !variables.contains(TOKEN));

    let runs: Value = radiator.page("/api/runs").await.parse().unwrap();
    assert_holds(&runs[0], &json!({"suite": "spy", "env": "local"}));
    let id = runs[0]["run_id"].as_str().unwrap();
    let page = radiator.page(&format!("/runs/{id}")).await;
    assert!(
        page.contains("File exists") && page.contains("Memory"),
        "{page}"
    );
}

mod python {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Python"]
    async fn the_example_judges_a_trapi_answer() {
        let filler = Vec::from_iter((1..=9).map(|n| format!("CHEBI:{n}"))).join(", ");
        let answers = format!("answers: {{MONDO:0005148: [{filler}, CHEBI:6801]}}");
        let desk = Desk::new(&answers).await;
        let aragorn = json!({"url": format!("{}/ara/aragorn", desk.sim)});
        let config = json!({"environments": {"ci": {"services": {"aragorn": aragorn}}}});
        desk.write("config.yaml", config.to_string());
        for file in ["assay.yaml", "judge.py"] {
            fs::copy(format!("examples/program/{file}"), desk.path(file)).unwrap();
        }
        let ended = desk.line("run --config config.yaml --json-output").await;
        ended.expect(0, "| Asking aragorn");
        for (step, passed) in [("aragorn.1", 2), ("aragorn.2", 3)] {
            let counts = json!({"PASSED": passed, "FAILED": 3 - passed});
            assert_holds(&desk.json(step, "test_report"), &counts);
        }
        assert!(desk.file("aragorn.1", ".xml").contains("Rank 10."));
    }
}
