use std::path::Path;

use super::*;
use crate::plan::Sandbox;

fn workspace() -> Workspace {
    Workspace::new(&Sandbox::default(), Path::new("")).unwrap()
}

fn shell(workspace: &Workspace, script: &str) -> Process {
    Process {
        stdout: Stdout::Keep(1 << 20),
        ..workspace.process(&["sh", "-c", script].map(String::from))
    }
}

/// Three that outlive their parent: in its group, deaf to SIGTERM, and in a session of their own.
const LEAVE_THREE: &str = r#"cd "$TMPDIR"
    sleep 300 & echo $! > a
    sh -c 'trap "" TERM; echo $$ > b; exec sleep 300' &
    setsid sh -c 'echo $$ > c; exec sleep 300' &
    until [ -s b ] && [ -s c ]; do sleep 0.01; done; touch ready"#;

fn assert_none_left(workspace: &Workspace) {
    for name in ["a", "b", "c"] {
        let pid = std::fs::read_to_string(workspace.scratch.path().join(name)).unwrap();
        let command = std::fs::read(format!("/proc/{}/cmdline", pid.trim()));
        assert!(command.unwrap_or_default().is_empty(), "{name} still runs");
    }
}

#[tokio::test]
async fn input_larger_than_a_pipe_is_passed_through_or_may_be_ignored() {
    let workspace = workspace();
    for (script, length) in [("cat", 1 << 20), ("true", 0)] {
        let mut process = shell(&workspace, script);
        process.stdin = vec![b'x'; 1 << 20];
        let finished = process.run().await.unwrap();
        assert_eq!((finished.failure(), finished.stdout.len()), (None, length));
    }
}

#[tokio::test]
async fn a_failure_says_what_happened() {
    let workspace = workspace();
    for (script, expected) in [
        (
            "seq 9 >&2; echo key hunter2 >&2; exit 3",
            "exited with status 3. Its last words: 7 | 8 | 9 | key [secret]",
        ),
        (
            "printf '%65533s' '' >&2; printf hunter2 >&2; exit 3",
            "exited with status 3. Its last words: [secret]",
        ),
        ("kill -SEGV $$", "was killed by signal 11 (SIGSEGV)"),
        ("yes", "wrote more than 1.0 MiB to stdout."),
    ] {
        let mut process = shell(&workspace, script);
        process.mask = Mask::new(["hunter2\n"]);
        let failure = process.run().await.unwrap().failure().unwrap();
        assert!(failure.starts_with(expected), "{failure}");
    }
    let mut process = shell(&workspace, "sleep 300");
    process.time_limit = Some(Duration::from_millis(50));
    let failure = process.run().await.unwrap().failure().unwrap();
    assert_eq!(failure, "did not end within 50ms.");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_a_program_that_exits() {
    let workspace = workspace();
    let finished = shell(&workspace, LEAVE_THREE).run().await.unwrap();
    assert_eq!(finished.failure(), None);
    assert_none_left(&workspace);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_a_run_that_is_dropped() {
    let workspace = workspace();
    let ready = async {
        while !workspace.scratch.path().join("ready").exists() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        _ = shell(&workspace, &format!("{LEAVE_THREE}; wait")).run() => panic!("it ended"),
        () = ready => {}
    }
    assert_none_left(&workspace);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_its_children_use_is_counted() {
    let script = "(dd if=/dev/zero bs=64M count=1 | (sleep 0.5; cat) >/dev/null); true";
    let usage = shell(&workspace(), script).run().await.unwrap().usage;
    assert!(usage.seconds >= 0.5 && usage.cpu_seconds > 0.0, "{usage:?}");
    assert!(
        (64 << 20..96 << 20).contains(&usage.memory_bytes),
        "{usage:?}"
    );
}
