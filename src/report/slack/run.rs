//! What is said when a run starts, and when it ends.

use chrono::Local;
use indexmap::IndexMap;
use serde_json::Value;

use super::api::File;
use super::markup::{code, escape, joined, link};
use super::{Post, board, load};
use crate::api::{Counts, Duration, Truth};
use crate::config::{self, BaseUrl};
use crate::results::compare::{NO_CHANGE, points_change};
use crate::results::files::{Findings, Links};
use crate::results::{AssetResult, Outcome, ResultBatch, Row, RunCreate, Status, Summary, Verdict};
use crate::text::plural;

const FLAGS_IN_HEADLINE: usize = 3;
const FAILURES_NAMED: usize = 5;

/// A run that is over, whole or not.
#[derive(Clone, Debug)]
pub struct Ended {
    pub run: RunCreate,
    pub outcome: Outcome,
    /// What started it, such as `TestRun team-a/nightly`.
    pub origin: String,
    pub found: ResultBatch,
    /// Says so if `found` lacks results that were judged.
    pub cut: Option<String>,
    /// Where the CSV's keys link to.
    pub viewer: Option<BaseUrl>,
}

pub fn start_notice(run: &RunCreate, origin: &str, pages: &config::Radiator) -> Post {
    let version = run.trapi_version.as_deref().filter(|text| !text.is_empty());
    let parameters = run.query_parameters.clone().map(Value::Object);
    let facts = joined([
        run.expected_assets.map(|n| plural(n as usize, "test")),
        version.map(|version| format!("TRAPI {}", escape(version, 50))),
        run.target_url.as_deref().map(code),
        parameters.map(|sent| format!("parameters {}", code(&sent.to_string()))),
    ]);
    Post::of(vec![
        format!(":arrow_forward: {} *has started*", subject(run)),
        facts,
        footer(run, origin, link(pages.link(run.run_id), "Follow it")),
    ])
}

pub fn report(ended: &Ended, summary: Option<&Summary>, pages: &config::Radiator) -> Post {
    let run = &ended.run;
    let mut post = Post::of(headline(ended));
    let rows = summary.map_or(&[][..], |summary| &summary.rows);
    let flags = Vec::from_iter(rows.iter().flat_map(|row| &row.flags).map(board::flag));
    if let Some(summary) = summary {
        post.lines.extend(load::changes(summary));
        post.lines
            .extend(change(summary, ended.outcome.executed(), pages));
    }
    let (first_flags, other_flags) = flags.split_at(flags.len().min(FLAGS_IN_HEADLINE));
    post.lines.extend_from_slice(first_flags);
    let page = link(pages.link(run.run_id), "Open in the radiator");
    post.lines.push(footer(run, &ended.origin, page));

    post.detail("load", load::details(&ended.found.performance));
    let changes = Vec::from_iter(rows.iter().flat_map(|row| board::changes(row, pages)));
    if changes.is_empty() {
        post.detail("tests", failures(&ended.found.results));
    }
    post.detail("changes", changes);
    post.detail("flags", other_flags.to_vec());
    post.files = files(ended, pages.link(run.run_id));
    post
}

pub fn zebrunner_report(ended: &Ended, launch: Option<String>) -> Post {
    let mut post = Post::of(headline(ended));
    let launch = link(launch, "Open in Zebrunner");
    post.lines.push(footer(&ended.run, &ended.origin, launch));
    post.detail("load", load::details(&ended.found.performance));
    post.files = files(ended, None);
    post
}

fn subject(run: &RunCreate) -> String {
    let suite = code(&run.suite);
    let only = run.query_type.as_deref();
    let only = only.map_or_default(|kind| format!(" ({})", escape(kind, 50)));
    let environment = code(run.env.as_deref().unwrap_or("no environment"));
    let target = code(run.target.as_deref().unwrap_or("ars"));
    format!("{suite}{only} on {environment} against {target}")
}

fn footer(run: &RunCreate, origin: &str, page: Option<String>) -> String {
    let revision = run.revision.as_deref();
    let revision = revision.map(|revision| format!("revision {}", code(revision)));
    joined([Some(escape(origin, 400)), revision, page])
}

/// What the run itself knows.
fn headline(ended: &Ended) -> Vec<String> {
    let (run, outcome, counts) = (&ended.run, &ended.outcome, &ended.outcome.counts);
    let (icon, verdict) = match outcome.passed() {
        Truth::True => (":white_check_mark:", "passed"),
        Truth::False => (":x:", "did not pass"),
        Truth::Unknown if outcome.executed() && outcome.load.is_some() => {
            (":bar_chart:", "was measured")
        }
        Truth::Unknown if outcome.executed() => (":grey_question:", "judged nothing"),
        Truth::Unknown if counts.total() > 0 || outcome.load.is_some() => {
            (":hourglass:", "was cut short")
        }
        Truth::Unknown => (":warning:", "could not happen"),
    };
    let mut lines = vec![format!("{icon} {} *{verdict}*", subject(run))];
    if !outcome.executed() {
        let message = escape(&outcome.message, 1200);
        lines.push(format!("{}: {message}", outcome.reason));
    }
    lines.extend(load::checkpoints(&ended.found.performance));
    lines.extend(outcome.load.as_ref().map(|load| escape(&load.summary, 800)));
    if counts.total() > 0 {
        let took = Duration::between(run.started_at, outcome.ended_at).rounded();
        let share = match (counts.pass_rate(), run.expected_assets) {
            // Rounded down, so that 100% means all.
            (Some(_), _) if outcome.executed() => {
                format!(" ({}% passed)", counts.passed * 100 / counts.judged())
            }
            (_, Some(all)) if !outcome.executed() => {
                format!(" ({} of {all} assets)", counts.total())
            }
            _ => String::new(),
        };
        lines.push(format!("{counts}{share} in {took}"));
    }
    lines.extend(
        outcome
            .expected
            .as_ref()
            .map(|expected| escape(&expected.summary, 800)),
    );
    lines.extend(ended.cut.clone());
    lines
}

/// The assets against the previous run's. Only Assay's radiator sends rows, with their verdicts.
fn change(summary: &Summary, is_whole: bool, pages: &config::Radiator) -> Option<String> {
    let now = summary.pass_rate?;
    let (Some(regressions), Some(fixed)) = (summary.regressions, summary.fixed) else {
        return Some("This is the first run of its kind.".to_owned());
    };
    let row = summary.rows.iter().find(|row| row.host.is_none());
    let judged = row.filter(|row| row.verdict != Verdict::NoData);
    let lead = judged.map_or("Since".to_owned(), |row| format!("*{}* since", row.verdict));
    // An ARA can regress while the rate holds, so a bare "no change" would mislead.
    let points = |before| points_change(before, now).replace(NO_CHANGE, "pass rate unchanged");
    let tally = || format!("{} · {fixed} fixed", plural(regressions, "regression"));
    let is_unflagged =
        |_: &_| row.is_none() && summary.trapi_version != summary.previous_trapi_version;
    let versions = (summary.previous_trapi_version.as_ref()).zip(summary.trapi_version.as_ref());
    let versions = versions.filter(is_unflagged);
    let diff = pages.page(&["runs", &summary.run_id.to_string(), "diff"]);
    let facts = joined([
        summary.previous_pass_rate.filter(|_| is_whole).map(points),
        Some(row.map_or_else(tally, |row: &Row| escape(&row.detail_text, 200))),
        versions.map(|(was, is)| escape(&format!("TRAPI went from {was} to {is}"), 200)),
        link(diff, "What changed"),
    ]);
    Some(format!("{lead} the previous run: {facts}"))
}

fn failures(assets: &[AssetResult]) -> Vec<String> {
    let is_failing =
        |asset: &&AssetResult| ![Status::Passed, Status::Skipped].contains(&asset.status);
    let failing = Vec::from_iter(assets.iter().filter(is_failing));
    let line = |asset: &&AssetResult| {
        let name = escape(asset.name.as_deref().unwrap_or(&asset.asset_id), 150);
        let why = asset.agents.first().and_then(|own| own.message.clone());
        let why = why.unwrap_or_else(|| asset.status.to_string());
        format!("• {name}: {}", escape(&why, 200))
    };
    let mut lines = Vec::from_iter(failing.iter().take(FAILURES_NAMED).map(line));
    if failing.len() > FAILURES_NAMED {
        lines.push(format!("and {} more", failing.len() - FAILURES_NAMED));
    }
    lines
}

/// The files that `assay run` writes, under the same names.
fn files(ended: &Ended, page: Option<String>) -> Vec<File> {
    let findings = Findings {
        run: &ended.run,
        results: &ended.found.results,
        outcome: &ended.outcome,
    };
    let mut files = load::files(&ended.found, &ended.outcome);
    if !findings.results.is_empty() {
        let stem = findings.stem(ended.run.started_at.with_timezone(&Local).naive_local());
        let viewer = ended.viewer.clone();
        let csv = findings.csv(&Links { page, viewer }).unwrap_or_default();
        let stats = serde_json::to_vec_pretty(&findings.stats()).unwrap_or_default();
        let made = [
            ("csv", csv, by_agent(findings.results)),
            ("json", stats, String::new()),
        ];
        files.extend(made.map(|(extension, content, comment)| File {
            name: format!("{stem}.{extension}"),
            content: content.into(),
            comment,
        }));
    }
    files
}

fn by_agent(assets: &[AssetResult]) -> String {
    const AGENTS_NAMED: usize = 15;
    let mut agents = IndexMap::<&str, Counts>::new();
    for result in assets.iter().flat_map(|asset| &asset.agents) {
        let counts = agents.entry(&result.agent).or_default();
        counts.add(result.status, 1);
    }
    let line = |(agent, counts): (&&str, &Counts)| format!("{}: {counts}", code(agent));
    Vec::from_iter(agents.iter().take(AGENTS_NAMED).map(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Reason;

    fn text(
        reason: Reason,
        message: &str,
        statuses: &[Status],
        summary: Option<Summary>,
    ) -> String {
        let run = RunCreate {
            suite: "sprint_6_tests".into(),
            env: Some("ci".into()),
            expected_assets: Some(9),
            ..RunCreate::default()
        };
        let outcome = Outcome {
            counts: statuses.iter().copied().collect(),
            ..Outcome::new(reason, message, run.started_at + Duration::from_secs(90))
        };
        let ended = Ended {
            run,
            outcome,
            origin: "TestRun a/b".into(),
            found: ResultBatch::default(),
            cut: None,
            viewer: None,
        };
        let post = report(&ended, summary.as_ref(), &config::Radiator::default());
        post.lines.join("\n")
    }

    #[test]
    fn a_finished_run_gives_its_counts_and_its_change() {
        let summary = Summary {
            pass_rate: Some(2.0 / 3.0),
            previous_pass_rate: Some(0.75),
            regressions: Some(1),
            fixed: Some(0),
            trapi_version: Some("2.0.0".into()),
            previous_trapi_version: Some("1.6.0".into()),
            ..Summary::default()
        };
        let statuses = [Status::Passed, Status::Passed, Status::Failed];
        assert_eq!(
            text(Reason::Finished, "", &statuses, Some(summary)),
            ":x: `sprint_6_tests` on `ci` against `ars` *did not pass*\n\
             2 passed, 1 failed (66% passed) in 1m30s\n\
             Since the previous run: ▼8.3 pts · 1 regression · 0 fixed · TRAPI went from 1.6.0 to 2.0.0\n\
             TestRun a/b"
        );
    }

    #[test]
    fn only_a_whole_run_says_that_its_pass_rate_held() {
        let said = |reason| {
            let summary = Summary {
                pass_rate: Some(1.0),
                previous_pass_rate: Some(1.0),
                regressions: Some(2),
                fixed: Some(0),
                ..Summary::default()
            };
            text(reason, "", &[Status::Passed], Some(summary))
        };
        assert!(said(Reason::Finished).contains("run: pass rate unchanged · 2 regressions"));
        assert!(said(Reason::TimeLimitExceeded).contains("run: 2 regressions"));
    }

    #[test]
    fn a_partial_run_is_not_given_a_pass_rate() {
        let text = text(
            Reason::TimeLimitExceeded,
            "Out of time.",
            &[Status::Passed],
            None,
        );
        assert!(
            text.contains("*was cut short*\nTimeLimitExceeded: Out of time."),
            "{text}"
        );
        assert!(text.contains("(1 of 9 assets)"), "{text}");
    }

    #[test]
    fn a_cause_cannot_mention_anyone_or_overflow_the_section() {
        let text = text(
            Reason::SuiteUnreadable,
            &"<!channel>&".repeat(90),
            &[],
            None,
        );
        assert!(
            text.contains("*could not happen*") && !text.contains("<!"),
            "{text}"
        );
        assert!(text.len() < 3000);
    }
}
