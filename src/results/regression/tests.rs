use chrono::DateTime;
use serde_json::json;
use strum::VariantArray;

use super::*;
use crate::text::list;

/// Each run is its batch, then `label:value` and `metric=value` words, and `!` if it was cut short.
fn runs(lines: &[&str]) -> Vec<Measurement> {
    let run = |(second, line): (usize, &&str)| {
        let words = || line.split(' ');
        let labels = words().filter_map(|word| word.split_once(':'));
        let metrics = words().filter_map(|word| word.split_once('='));
        let metrics = metrics.map(|(key, value)| (key, json!(value.parse::<f64>().unwrap())));
        Measurement {
            batch: words().next().unwrap().to_owned(),
            labels: labels
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            started_at: DateTime::from_timestamp(second as i64, 0).unwrap(),
            executed: Some(!line.ends_with('!')),
            metrics: serde_json::from_value(metrics.collect()).unwrap(),
            saved_in: None,
        }
    };
    lines.iter().enumerate().map(run).collect()
}

fn ask(lines: &[&str], question: Question) -> String {
    let question = Question {
        metrics: Metric::VARIANTS.to_vec(),
        net_device: "lo".into(),
        ..question
    };
    let tell = |comparison: &Comparison| match &comparison.finding {
        Finding::Compared { target, rows } => {
            let broken = rows.iter().flat_map(|row| &row.broken);
            let broken = list(broken.map(|broken| format!("{} {broken}", broken.metric)));
            format!(
                "{}/{}: {broken}",
                comparison.source[0].batch, target[0].batch
            )
        }
        other => format!("{other:?}"),
    };
    Vec::from_iter(compare(&runs(lines), &question).iter().map(tell)).join("; ")
}

#[test]
fn a_batch_in_which_nothing_passed_is_no_target() {
    let lines = [
        "a time=10 pass_rate=1",
        "b time=1 pass_rate=0",
        "c time=10 pass_rate=1",
    ];
    assert_eq!(ask(&lines, Question::default()), "c/a: none");
}

#[test]
fn the_default_thresholds_hold_past_the_noise() {
    for (lines, expected) in [
        (&["a time=10", "b time=11"][..], "none"),
        (
            &["a time=10", "b time=9", "b time=12"],
            "time max_ratio above 1.1",
        ),
        (&["a du=1e6", "b du=1.1e6"], "du avg_ratio above 1.06"),
        (&["a time=0.01 io=0", "b time=0.03 io=4096"], "none"),
        (&["a io=0", "b io=0"], "none"),
        (
            &["a net.lo=0 net.eth0=0", "b net.lo=2e6 net.eth0=0"],
            "net avg_ratio above 1.3, net max_ratio above 1.3",
        ),
        (
            &["a pass_rate=1", "b pass_rate=0.99"],
            "pass_rate avg_ratio below 1",
        ),
        (&["a knee=10", "b knee=8"], "knee avg_ratio below 0.9"),
        (&["a knee=10", "b time=1"], "knee avg_ratio below 0.9"),
        (
            &["a p99.4=1 p99.16=2", "b p99.4=1 p99.16=2 p99.32=9"],
            "none",
        ),
        (
            &["a p99.4=1 p99.16=2 p99.32=9", "b p99.4=1 p99.16=3"],
            "p99 avg_ratio above 1.2, p99 max_ratio above 1.2",
        ),
    ] {
        let found = ask(lines, Question::default());
        assert_eq!(found, format!("b/a: {expected}"), "{lines:?}");
    }
}

#[test]
fn a_given_threshold_is_exact_and_checks_its_own_side() {
    for (given, source, expected) in [
        (
            "max_threshold.time.avg_ratio=2",
            "b time=0.03",
            "time avg_ratio above 2",
        ),
        ("min_threshold.time.max_ratio=0.5", "b time=0.005", "none"),
        (
            "min-threshold.time.max-ratio=0.5",
            "b time=0.004",
            "time max_ratio below 0.5",
        ),
        (
            "max_threshold.time.avg_ratio=0",
            "b time=9",
            "time max_ratio above 1.1",
        ),
    ] {
        let question = Question {
            thresholds: vec![given.parse().unwrap()],
            ..Question::default()
        };
        assert_eq!(
            ask(&["a time=0.01", source], question),
            format!("b/a: {expected}")
        );
    }
    for wrong in [
        "max_threshold.tim.avg_ratio=1",
        "max_threshold.time.avg_ratio=NaN",
    ] {
        assert!(wrong.parse::<Threshold>().is_err(), "{wrong}");
    }
}

#[test]
fn scenarios_and_parameters_are_compared_apart() {
    let lines = [
        "a scenario:x param_n:1 time=1",
        "a scenario:x param_n:2 time=100",
        "a scenario:y time=5",
        "b scenario:x param_n:2 time=100",
        "c scenario:x param_n:1 time=1",
        "c scenario:x param_n:2 time=100",
        "c scenario:x param_n:3 time=900",
    ];
    assert_eq!(
        ask(&lines, Question::default()),
        "c/a: none; c/b: none; NoTarget; NoTarget"
    );
}

#[test]
fn a_batch_that_was_cut_short_fails_and_is_no_baseline() {
    let lines = ["a time=9", "b time=1", "b time=1 !", "c time=9"];
    assert_eq!(ask(&lines, Question::default()), "c/a: none");
    assert_eq!(ask(&lines[..3], Question::default()), "Unfinished");
}

#[test]
fn a_saved_run_is_a_gap_only_in_a_history_that_lacks_it() {
    let saved = runs(&["a scenario:x", "b scenario:x", "c scenario:y"]);
    let found = gaps(&saved[..1], saved.clone());
    assert_eq!(list(found.iter().map(|run| &run.batch)), "b");
}

#[test]
fn each_side_is_the_newest_of_its_branch() {
    let lines = ["a git_branch:main", "b git_branch:new", "c git_branch:main"];
    for (source, target, expected) in [
        (None, None, "c/b: none"),
        (Some("new"), Some("main"), "b/c: none"),
        (Some("new"), None, "b/a: none"),
        (None, Some("main"), "c/a: none"),
        (Some("new"), Some("new"), "NoTarget"),
        (Some("other"), None, "NoSource"),
    ] {
        let question = Question {
            source_branch: source.map(str::to_owned),
            target_branch: target.map(str::to_owned),
            ..Question::default()
        };
        assert_eq!(ask(&lines, question), expected);
    }
}
