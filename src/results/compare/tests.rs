use chrono::{DateTime, TimeDelta};
use uuid::Uuid;

use super::*;
use crate::results::Status::*;
use crate::results::{FlagKind, PerformanceResult, Row, Run, RunCreate, Stopped, Verdict};

fn mark(status: Status) -> Mark {
    Mark {
        agent: "ars".into(),
        status,
        ..Mark::default()
    }
}

fn assets(marks: &[Mark]) -> Vec<AssetMarks> {
    let asset = |(index, mark): (usize, &Mark)| AssetMarks {
        asset: crate::results::AssetRef {
            asset_id: index.to_string(),
            ..Default::default()
        },
        status: mark.status,
        marks: vec![mark.clone()],
        ..AssetMarks::default()
    };
    marks.iter().enumerate().map(asset).collect()
}

fn run(marks: &[Mark]) -> Run {
    let mut run = Run {
        ended_at: Some(DateTime::default()),
        ..Run::default()
    };
    run.arrived.assets = marks.iter().map(|mark| mark.status).collect();
    run
}

fn row(before: &[Mark], now: &[Mark]) -> Row {
    let (old, new) = (assets(before), assets(now));
    let findings = Comparison::new(&old, &new).findings(Uuid::nil(), |_| false);
    let previous = (&run(before), &findings);
    Row::of_assets(&run(now), Some(previous), DateTime::default())
}

fn kinds(flags: &[crate::results::Flag]) -> Vec<FlagKind> {
    flags.iter().map(|flag| flag.kind).collect()
}

fn ranked(rank: i64) -> Mark {
    Mark {
        rank: Some(rank),
        ..mark(Passed)
    }
}

#[test]
fn only_a_pass_that_turned_into_a_failure_has_regressed() {
    let before = [Passed, Passed, Passed, Passed, Failed, Skipped];
    let now = [Failed, NoResults, Error, Skipped, Error, Failed, Failed];
    assert_eq!(regressed((0..).zip(before), (0..).zip(now)), [0, 1, 2]);
}

#[test]
fn each_pair_is_one_kind_of_change() {
    for (before, now, expected) in [
        (mark(Passed), mark(Error), Some(Change::Regression)),
        (mark(NoResults), mark(Passed), Some(Change::Fixed)),
        (mark(Failed), mark(Error), Some(Change::Changed)),
        (mark(Passed), mark(Skipped), Some(Change::Skipped)),
        (mark(Skipped), mark(Passed), Some(Change::Skipped)),
        (ranked(9), ranked(4), Some(Change::Rank)),
        (ranked(9), ranked(13), None),
        (ranked(9), mark(Passed), None),
    ] {
        let pair = Difference {
            asset: &Default::default(),
            agent: "ars",
            before: &before,
            now: &now,
        };
        assert_eq!(pair.change(), expected, "{pair:?}");
    }
}

#[test]
fn the_verdict_weighs_regressions_against_fixes() {
    for (before, now, expected) in [
        ([Passed, Failed], [Failed, Failed], Verdict::Regressed),
        ([Passed, Failed], [Passed, Passed], Verdict::Improved),
        ([Passed, Failed], [Failed, Passed], Verdict::Mixed),
        ([Passed, Failed], [Passed, Skipped], Verdict::Steady),
        ([Passed, Failed], [Skipped, Skipped], Verdict::NoData),
    ] {
        assert_eq!(row(&before.map(mark), &now.map(mark)).verdict, expected);
    }
    let worse = row(&[Passed; 3].map(mark), &[Passed, Passed, Error].map(mark));
    assert_eq!(
        [worse.value_text, worse.change_text, worse.detail_text],
        ["66.7%", "▼33.3 pts", "1 regression · 0 fixed"]
    );
    assert_eq!(percent(Some(0.9999)), "99.9%");
}

#[test]
fn flags_start_at_their_thresholds() {
    let timed = |seconds| Mark {
        response_time_s: Some(seconds),
        ..mark(Passed)
    };
    let timed_out = Mark {
        http_status: Some(598),
        ..mark(Failed)
    };
    for (before, now, count, expected) in [
        (mark(Failed), mark(NoResults), 3, Some(FlagKind::NoResults)),
        (mark(Failed), mark(NoResults), 2, None),
        (mark(Passed), timed_out.clone(), 3, Some(FlagKind::Errors)),
        (timed_out, mark(Error), 3, None),
        (mark(Passed), mark(Skipped), 3, Some(FlagKind::Skipped)),
        (mark(Passed), mark(Skipped), 2, None),
        (ranked(1), ranked(31), 1, Some(FlagKind::RankDrop)),
        (ranked(1), ranked(30), 1, None),
        (timed(5.0), timed(10.0), 1, Some(FlagKind::Slower)),
        (timed(1.0), timed(5.9), 1, None),
        (timed(10.0), timed(19.0), 1, None),
    ] {
        let beside_a_pass =
            |other: &Mark| [vec![other.clone(); count], vec![mark(Passed)]].concat();
        let flags = row(&beside_a_pass(&before), &beside_a_pass(&now)).flags;
        assert_eq!(kinds(&flags), Vec::from_iter(expected), "{now:?}");
    }
}

#[test]
fn an_agent_that_vanishes_is_flagged() {
    let other = Mark {
        agent: "arax".into(),
        ..mark(Passed)
    };
    let flags = row(&[other], &[mark(Passed)]).flags;
    assert_eq!(
        flags[0].text,
        "arax: was skipped on 1 asset it was judged on before"
    );
}

#[test]
fn a_run_says_how_it_ended_and_how_its_setup_changed() {
    let with = |version: &str, concurrency| Run {
        opened: RunCreate {
            trapi_version: Some(version.into()),
            concurrency: Some(concurrency),
            ..RunCreate::default()
        },
        ..run(&[mark(Passed)])
    };
    let flags = |run: Run| kinds(&run_flags(&run, Some(&with("1.6.0", 4)), run.updated_at));
    assert_eq!(flags(with("1.6.1", 4)), []);
    let evicted = Run {
        stopped: Some(Stopped::TimeLimit),
        stop_reason: Some("Evicted".into()),
        ..with("2.0.0", 8)
    };
    assert!(!evicted.is_baseline() && !run(&[mark(Skipped)]).is_baseline());
    assert_eq!(
        flags(evicted),
        [
            FlagKind::CutShort,
            FlagKind::TrapiChange,
            FlagKind::ConcurrencyChange
        ]
    );
}

#[test]
fn a_series_ignores_the_spelling_of_its_target_but_not_its_url() {
    let series = |target: &str, url: Option<&str>| {
        let mut run = Run::default();
        run.opened.target = Some(target.into());
        run.opened.target_url = url.map(Into::into);
        run.series()
    };
    assert_eq!(series("infores:arax", None), series("arax", None));
    assert_ne!(series("arax", Some("http://laptop")), series("arax", None));
}

#[test]
fn one_outage_does_not_make_an_asset_flaky() {
    assert!(!is_flaky([Passed, Error, Error, Passed, Skipped, Passed]));
    assert!(is_flaky([Failed, Passed, Failed, Skipped, Passed]));
}

#[test]
fn outages_do_not_excuse_a_wrong_answer() {
    let then = |now| is_flaky([Passed, Error, Passed, Passed, Error, Passed, now]);
    assert!(then(Error) && !then(Failed));
}

#[test]
fn a_fall_is_remembered_until_the_value_comes_back() {
    let fall = |values: &[f64]| {
        let point = |(number, value): (i64, &f64)| {
            Run {
                number,
                ..Run::default()
            }
            .point(Some(*value))
        };
        let row = Row {
            value: values.last().copied(),
            recent: (0..).zip(values).map(point).collect(),
            ..Row::default()
        };
        row.fall().map(|(since, level)| (since.number, level))
    };
    assert_eq!(fall(&[0.9, 0.91, 0.8, 0.81, 0.8]), Some((2, 0.91)));
    assert_eq!(fall(&[0.9, 0.8, 0.9]), None);
    assert_eq!(fall(&[0.8, 0.8, 0.9, 0.8]), None);
}

fn load(value: Option<f64>, met: Option<bool>) -> PerformanceResult {
    PerformanceResult {
        host: "https://arax.example.org".into(),
        status: Passed,
        helmsdeep_target: Some("aras_mixed".into()),
        max_sustainable_concurrency: value,
        checkpoints_passed: met,
        ..PerformanceResult::default()
    }
}

fn series<const N: usize>(tests: [PerformanceResult; N]) -> Vec<LoadSeries> {
    LoadSeries::group((0..).zip(tests).map(|(day, test)| LoadPoint {
        run_id: Uuid::new_v4(),
        started_at: DateTime::default() + TimeDelta::days(day),
        is_whole: true,
        test,
        ..LoadPoint::default()
    }))
}

#[test]
fn a_load_test_is_judged_by_its_concurrency_and_checkpoints() {
    use FlagKind::*;
    for (before, now, met, verdict, flags) in [
        (Some(7.0), Some(6.3), true, Verdict::Regressed, &[][..]),
        (Some(7.0), Some(6.4), true, Verdict::Steady, &[]),
        (Some(7.0), Some(7.7), true, Verdict::Improved, &[]),
        (
            Some(8.0),
            Some(6.0),
            true,
            Verdict::Regressed,
            &[ConcurrencyDrop],
        ),
        (
            Some(7.0),
            Some(9.0),
            false,
            Verdict::Regressed,
            &[Checkpoints],
        ),
        (Some(7.0), None, true, Verdict::NoData, &[PerfFailed]),
        (None, Some(1.0), true, Verdict::Improved, &[]),
        (Some(0.0), Some(0.0), true, Verdict::Steady, &[]),
    ] {
        let found = &series([load(before, Some(true)), load(now, Some(met))])[0];
        assert_eq!(found.verdict(), verdict, "{before:?} to {now:?}");
        assert_eq!(kinds(&found.flags()), flags, "{before:?} to {now:?}");
    }
}

#[test]
fn a_crash_stays_in_its_series_and_is_no_baseline() {
    let crash = || PerformanceResult {
        status: Failed,
        helmsdeep_target: None,
        error: Some("no summary".into()),
        ..load(None, None)
    };
    let crashed = &series([load(Some(30.0), None), crash()])[0];
    assert_eq!(kinds(&crashed.flags()), [FlagKind::PerfFailed]);
    assert_eq!(crashed.name(), "aras_mixed · arax.example.org");

    let unreliable = PerformanceResult {
        status: Skipped,
        ..load(Some(5.0), None)
    };
    let adaptive = PerformanceResult {
        helmsdeep_target: Some("aras_mixed_adaptive".into()),
        ..load(Some(9.0), None)
    };
    let (good, worse) = (load(Some(30.0), None), load(Some(20.0), None));
    let found = series([good, crash(), unreliable, adaptive, worse]);
    assert_eq!(found.len(), 2);
    let row = Row::of_load(&run(&[]), &found[0], None, DateTime::default());
    assert_eq!(row.change_text, "▼10.0 (-33%)");
}

#[test]
fn a_series_that_began_with_a_crash_goes_on() {
    let crash = PerformanceResult {
        helmsdeep_target: None,
        error: Some("no summary".into()),
        ..load(None, None)
    };
    let found = series([crash, load(Some(30.0), None), load(Some(30.0), None)]);
    assert_eq!((found.len(), found[0].verdict()), (1, Verdict::Steady));
    assert_eq!(found[0].name(), "aras_mixed · arax.example.org");
}

#[test]
fn a_load_test_in_a_partial_run_gets_no_good_verdict() {
    let before = series([load(Some(30.0), None)])[0].last().clone();
    for (value, verdict) in [(40.0, Verdict::NoData), (20.0, Verdict::Regressed)] {
        let partial = LoadPoint {
            started_at: before.started_at + TimeDelta::days(1),
            test: load(Some(value), None),
            ..LoadPoint::default()
        };
        let found = LoadSeries::ending_in(partial, vec![before.clone()]);
        assert_eq!(found.verdict(), verdict);
    }
}
