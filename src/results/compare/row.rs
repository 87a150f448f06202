//! A board's row: one run's assets, or one load test, against the time before.

use chrono::{DateTime, Utc};

use super::load::{NOTABLE, host_of};
use super::{Findings, LoadPoint, LoadSeries, run_flags};
use crate::results::{Point, Row, Run, RunKind, Verdict};
use crate::text::plural;

const NOTHING: &str = "–";
pub const NO_CHANGE: &str = "no change";
const FIRST_RUN: &str = "first run";

/// A pass rate, never rounded up to 100%.
pub fn percent(rate: Option<f64>) -> String {
    match rate {
        None => NOTHING.to_owned(),
        Some(1.0) => "100%".to_owned(),
        Some(rate) => format!("{:.1}%", (100.0 * rate).min(99.9)),
    }
}

/// From one pass rate to another, as in `▼8.3 pts`.
pub fn points_change(before: f64, now: f64) -> String {
    match 100.0 * (now - before) {
        points if points.abs() < 0.1 => NO_CHANGE.to_owned(),
        points => format!("{} pts", arrowed(points)),
    }
}

fn arrowed(change: f64) -> String {
    let arrow = if change < 0.0 { '▼' } else { '▲' };
    format!("{arrow}{:.1}", change.abs())
}

impl Row {
    /// A run's assets, given the previous run and how the two compare.
    pub fn of_assets(run: &Run, previous: Option<(&Run, &Findings)>, now: DateTime<Utc>) -> Self {
        let kind = match run.kind() {
            // Beside its load tests, which have rows of their own.
            RunKind::Performance if run.arrived.assets.total() > 0 => RunKind::Acceptance,
            kind => kind,
        };
        let value = run.arrived.assets.pass_rate();
        let mut row = Self {
            value,
            value_text: percent(value),
            flags: run_flags(run, previous.map(|(run, _)| run), now),
            ..Self::blank(run, kind, run.target(), now)
        };
        if let Some((previous, findings)) = previous {
            row.previous = previous.arrived.assets.pass_rate();
            row.previous_run_id = Some(previous.opened.run_id);
            row.flags.extend(findings.flags.iter().cloned());
            row.changes = findings.changes.clone();
            row.regressions = Some(row.changes.iter().map(|c| c.regressions.len()).sum());
            row.fixed = Some(row.changes.iter().map(|c| c.fixed.len()).sum());
            row.flaky = Some(row.changes.iter().map(|c| c.flaky.len()).sum());
        }
        let Some(value) = value else {
            return row;
        };
        let is_whole = run.is_whole();
        let (Some(regressions), Some(fixed)) = (row.regressions, row.fixed) else {
            if is_whole {
                row.change_text = FIRST_RUN.to_owned();
            }
            row.detail_text = run.arrived.assets.to_string();
            return row.judged(Verdict::First.given(is_whole));
        };
        let flaky = row.flaky.filter(|count| *count > 0);
        let flaky = flaky.map_or_default(|count| format!(" ({count} flaky)"));
        let regressed = plural(regressions, "regression");
        row.detail_text = format!("{regressed}{flaky} · {fixed} fixed");
        match row.previous {
            Some(before) if is_whole => row.change_text = points_change(before, value),
            // A rate of some assets says little about a rate of all.
            Some(_) => {
                row.detail_text += &format!(" · the last whole run had {}", percent(row.previous));
            }
            None => {}
        }
        let verdict = match (regressions, fixed) {
            (0, 0) => Verdict::Steady,
            _ if regressions > fixed => Verdict::Regressed,
            _ if regressions < fixed => Verdict::Improved,
            _ => Verdict::Mixed,
        };
        row.judged(verdict.given(is_whole))
    }

    /// The last test of `series`, which was in `run`.
    pub fn of_load(
        run: &Run,
        series: &LoadSeries,
        previous: Option<&Run>,
        now: DateTime<Utc>,
    ) -> Self {
        let (test, value) = (&series.last().test, series.last().value());
        let before = series.previous().and_then(LoadPoint::value);
        let change_text = match (value, series.previous()) {
            _ if !series.last().is_whole => String::new(),
            (None, _) => String::new(),
            (_, None) => FIRST_RUN.to_owned(),
            (Some(value), _) => match (value - before.unwrap_or(0.0), series.growth()) {
                (change, _) if change.abs() < 0.05 => NO_CHANGE.to_owned(),
                (change, Some(growth)) if growth.abs() >= 0.005 => {
                    format!("{} ({:+.0}%)", arrowed(change), 100.0 * growth)
                }
                (change, _) => arrowed(change),
            },
        };
        let detail = match (&test.error, test.checkpoints_passed) {
            (Some(error), _) => error,
            (_, Some(true)) => "checkpoints met",
            (_, Some(false)) => "checkpoints missed",
            _ if value.is_none() => test.message.as_deref().unwrap_or("no stage passed"),
            _ => "no checkpoints",
        };
        let mut flags = run_flags(run, previous, now);
        flags.extend(series.flags());
        let row = Self {
            value,
            previous: before,
            previous_run_id: series.previous().map(|point| point.run_id),
            value_text: value.map_or(NOTHING.to_owned(), |value| format!("{value:.1}")),
            change_text,
            detail_text: detail.to_owned(),
            host: Some(test.host.clone()),
            flags,
            ..Self::blank(run, RunKind::Performance, Some(&series.name()), now)
        };
        row.judged(series.verdict())
    }

    /// The recent run since which the value has stayed clearly lower, and its level before that.
    /// A verdict looks back one run, so it calls a lasting fall steady from the second run on.
    pub fn fall(&self) -> Option<(&Point, f64)> {
        self.fall_in(&self.recent)
    }

    /// The same for each agent, since the ARS can pass without one of its ARAs.
    pub fn agent_falls(&self) -> impl Iterator<Item = (&str, (&Point, f64))> {
        let lines = self.recent_by_agent.iter();
        lines.filter_map(|line| Some((line.name.as_str(), self.fall_in(&line.points)?)))
    }

    fn fall_in<'a>(&self, points: &'a [Point]) -> Option<(&'a Point, f64)> {
        const CLEAR_POINTS: f64 = 0.03;
        let known = points
            .iter()
            .filter_map(|point| Some((point, point.value?)));
        let known = Vec::from_iter(known.filter(|_| self.value.is_some()));
        (1..known.len()).rev().find_map(|start| {
            // Three runs make the level, so that one lucky run makes no fall.
            let before = known[start.saturating_sub(3)..start].iter();
            let level = before.map(|(_, value)| *value).reduce(f64::min)?;
            let since = known[start..]
                .iter()
                .map(|(_, value)| *value)
                .reduce(f64::max)?;
            let is_clear = match self.kind {
                RunKind::Performance => since < level * (1.0 - NOTABLE),
                _ => since <= level - CLEAR_POINTS,
            };
            is_clear.then_some((known[start].0, known[start - 1].1))
        })
    }

    fn blank(run: &Run, kind: RunKind, of: Option<&str>, now: DateTime<Utc>) -> Self {
        let unit = match kind {
            RunKind::Performance => "max concurrency",
            _ => "pass rate",
        };
        let mut label = of.map_or(kind.to_string(), |of| format!("{kind} · {of}"));
        // An experiment against another deployment must not pass for the real one.
        if let Some(host) = run.opened.target_url.as_deref().map(host_of)
            && !label.ends_with(&host)
        {
            label = format!("{label} · {host}");
        }
        let row = Self {
            run_id: run.opened.run_id,
            number: run.number,
            suite: run.opened.suite.clone(),
            env: run.opened.env.clone(),
            state: run.state(now),
            kind,
            label,
            unit: unit.to_owned(),
            detail_text: match &run.stop_reason {
                Some(reason) => format!("nothing was judged: {reason}"),
                None => "nothing was judged".to_owned(),
            },
            trapi_version: run.opened.trapi_version.clone(),
            revision: run.opened.revision.clone(),
            started_at: run.opened.started_at,
            ..Self::default()
        };
        row.judged(Verdict::NoData)
    }

    fn judged(self, verdict: Verdict) -> Self {
        Self {
            verdict,
            verdict_label: verdict.to_string(),
            ..self
        }
    }
}
