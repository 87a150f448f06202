//! A board's row as a card, and a chart as a figure.

use std::cmp::Reverse;

use askama::Template;

use super::look::{self, Mark};
use crate::results::chart::{self, Chart, Series, Unit};
use crate::results::compare::{env_order, percent};
use crate::results::{AssetRef, FlagKind, Point, Row, RunKind, RunState, Verdict, asset_path};

#[derive(Template)]
#[template(path = "card.html", config = "src/radiator/askama.toml")]
pub struct Card {
    pub row: Row,
}

impl askama::filters::HtmlSafe for Card {}

impl Card {
    pub fn new(row: Row) -> Self {
        Self { row }
    }

    /// Flaky assets come and go, so they alone are no cause for worry.
    fn has_regressed(&self) -> bool {
        let row = &self.row;
        let new = row
            .regressions
            .zip(row.flaky)
            .map(|(all, flaky)| all - flaky);
        row.verdict == Verdict::Regressed && new.is_none_or(|new| Some(new) > row.fixed)
    }

    fn has_oddity(&self) -> bool {
        use FlagKind::{ConcurrencyChange, SuiteChange, TrapiChange};
        let is_setup = |kind| matches!(kind, TrapiChange | SuiteChange | ConcurrencyChange);
        self.row.flags.iter().any(|flag| !is_setup(flag.kind))
    }

    pub fn is_worry(&self) -> bool {
        let has_nothing = self.row.verdict == Verdict::NoData;
        self.has_regressed() || has_nothing || self.has_oddity() || !self.falls().is_empty()
    }

    /// A sort key: what is new comes first, and what is nearest to production.
    pub fn urgency(&self) -> (bool, Reverse<usize>) {
        let is_new = self.has_regressed() || self.has_oddity();
        (!is_new, Reverse(env_order(self.row.env.as_deref()).0))
    }

    pub fn mark(&self) -> Mark {
        let (tone, words) = match self.row.state {
            RunState::Running => ("running", "Running"),
            RunState::DidNotHappen => ("error", "Did not happen"),
            _ => return look::verdict(&self.row.verdict),
        };
        Mark {
            tone,
            words: words.to_owned(),
        }
    }

    /// To what changed, if anything can have.
    fn link(&self) -> String {
        let has_diff = self.row.regressions.is_some() && self.row.value.is_some();
        let page = if has_diff { "/diff" } else { "" };
        format!("/runs/{}{page}", self.row.run_id)
    }

    fn unit(&self) -> Unit {
        match self.row.kind {
            RunKind::Performance => Unit::Number,
            _ => Unit::Percent,
        }
    }

    pub fn sparkline(&self) -> String {
        let points = self.row.recent.iter();
        let series = Series {
            name: self.row.unit.clone(),
            look: 0,
            points: points
                .map(|point| chart::Point::at(point.started_at, point.value))
                .collect(),
        };
        if series.points.len() < 2 {
            return String::new();
        }
        Chart::new("The last runs", self.unit(), vec![series]).sparkline()
    }

    /// The row's own fall, or else its agents', and the outages, which may be older than any fall.
    pub fn falls(&self) -> Vec<String> {
        let of_agent = |(agent, fall)| format!("{agent} is down {}", self.fall_text(fall));
        let mut falls = match self.row.fall() {
            Some(fall) => vec![format!("Down {}", self.fall_text(fall))],
            None => self.row.agent_falls().map(of_agent).collect(),
        };
        let outages = self.row.out_of_order.iter();
        falls.extend(outages.map(|agent| format!("{agent} gave nothing but errors")));
        falls
    }

    fn fall_text(&self, (since, level): (&Point, f64)) -> String {
        let level = match self.unit() {
            Unit::Percent => percent(Some(level)),
            _ => format!("{level:.1}"),
        };
        let day = look::day(&since.started_at);
        match since.run_id == self.row.run_id {
            true => format!("from {level} in this run"),
            false => format!("from {level} since #{}, {day}", since.number),
        }
    }

    /// The agents with regressions that are not flaky, as in `3 in ars, 1 in arax`.
    fn culprits(&self) -> String {
        let changes = self.row.changes.iter();
        let counts = changes.map(|own| (&own.agent, own.regressions.len() - own.flaky.len()));
        let named = counts
            .filter(|(_, new)| *new > 0)
            .map(|(agent, new)| format!("{new} in {agent}"));
        Vec::from_iter(named).join(", ")
    }

    pub fn history(&self, asset: &AssetRef) -> String {
        format!("/{}", asset_path(asset.key(), self.row.env.as_deref()))
    }
}

/// Text in a drawing shrinks with it, so a wide one has a narrow twin for phones.
#[derive(Template)]
#[template(path = "figure.html", config = "src/radiator/askama.toml")]
pub struct Figure {
    title: String,
    narrow: String,
    wide: Option<String>,
}

impl askama::filters::HtmlSafe for Figure {}

impl Figure {
    pub fn narrow(chart: Chart) -> Self {
        let chart = Chart {
            size: (410, 210),
            ..chart
        };
        Self {
            narrow: chart.svg(),
            title: chart.title,
            wide: None,
        }
    }

    /// Half as wide as the page.
    pub fn half(chart: Chart) -> Self {
        Self::twins(chart, (630, 250))
    }

    pub fn wide(chart: Chart) -> Self {
        Self::twins(chart, (1300, 320))
    }

    fn twins(mut chart: Chart, size: (u32, u32)) -> Self {
        chart.size = size;
        Self {
            wide: Some(chart.svg()),
            ..Self::narrow(chart)
        }
    }
}
