//! A run with all that it is compared against.

use chrono::Utc;

use super::charts::rate_lines;
use super::sides::Sides;
use super::store::{Store, Tallies};
use crate::results::compare::{FLAKY_RUNS, Findings, LoadPoint, LoadSeries};
use crate::results::{History, Line, LoadSummary, PerformanceResult, Row, Run, RunState, Summary};

/// How many values a row's sparkline has.
const RECENT: usize = 8;
/// How many load tests are searched first for one that can be a baseline.
pub const LOADS_SEARCHED: usize = 30;

pub struct Review {
    pub run: Run,
    /// Newest first. The first is the one that the run is compared with.
    pub earlier: Vec<Run>,
    pub findings: Findings,
    /// Each agent's pass rate in the recent whole runs.
    rates: Vec<Line>,
    out_of_order: Vec<String>,
    /// Each load test, and its series up to it.
    pub loads: Vec<(PerformanceResult, LoadSeries)>,
}

impl Review {
    /// Against the previous run of its series. Marks are read only if no kept findings still hold.
    pub async fn new(store: &Store, run: Run) -> sqlx::Result<Self> {
        if run.arrived.assets.total() == 0 {
            let earlier = store.baselines_before(&run, 1).await?;
            return Self::with(store, run, earlier, Findings::default()).await;
        }
        let basis = store.basis(&run).await?;
        let earlier = store.baselines_before(&run, FLAKY_RUNS).await?;
        if let Some(findings) = store.findings(&run, basis).await? {
            return Self::with(store, run, earlier, findings).await;
        }
        let findings = (Sides::read(store, &run, &earlier).await?).findings(run.opened.run_id);
        // A full disk must not stop reads.
        if run.state(Utc::now()) != RunState::Running
            && let Err(error) = store.keep(&run, basis, &findings).await
        {
            tracing::warn!("Cannot keep the comparison of run #{}: {error}", run.number);
        }
        Self::with(store, run, earlier, findings).await
    }

    /// Against `base`, or else the previous run, with the marks of both.
    pub async fn in_detail(
        store: &Store,
        run: Run,
        base: Option<Run>,
    ) -> sqlx::Result<(Self, Sides)> {
        let latest = base.as_ref().unwrap_or(&run);
        let earlier = store.baselines_before(latest, FLAKY_RUNS).await?;
        let earlier = Vec::from_iter(base.into_iter().chain(earlier).take(FLAKY_RUNS));
        let sides = Sides::read(store, &run, &earlier).await?;
        let findings = sides.findings(run.opened.run_id);
        Ok((Self::with(store, run, earlier, findings).await?, sides))
    }

    async fn with(
        store: &Store,
        run: Run,
        earlier: Vec<Run>,
        findings: Findings,
    ) -> sqlx::Result<Self> {
        let (mut rates, mut out_of_order) = (Vec::new(), Vec::new());
        if run.arrived.assets.total() > 0 {
            let whole = run.is_whole().then_some(&run).into_iter().chain(&earlier);
            let mut runs = Vec::from_iter(whole.take(RECENT).cloned());
            runs.reverse();
            let tallies = store.tallies(&runs).await?;
            rates = rate_lines(&runs, &tallies, None);
            let own = tallies.last().filter(|_| run.is_whole());
            out_of_order = own.map(Tallies::out_of_order).unwrap_or_default();
        }
        Ok(Self {
            loads: load_series(store, &run, LOADS_SEARCHED).await?,
            run,
            earlier,
            findings,
            rates,
            out_of_order,
        })
    }

    pub fn previous(&self) -> Option<&Run> {
        self.earlier.first()
    }

    /// None for a run that has only load tests.
    pub fn asset_row(&self) -> Option<Row> {
        if self.run.arrived.assets.total() == 0 && !self.loads.is_empty() {
            return None;
        }
        let previous = self.previous().map(|previous| (previous, &self.findings));
        let runs = self
            .earlier
            .iter()
            .take(RECENT - 1)
            .rev()
            .chain([&self.run]);
        let rate = |run: &Run| run.point(run.arrived.assets.pass_rate().filter(|_| run.is_whole()));
        Some(Row {
            recent: runs.map(rate).collect(),
            recent_by_agent: self.rates.clone(),
            out_of_order: self.out_of_order.clone(),
            ..Row::of_assets(&self.run, previous, Utc::now())
        })
    }

    pub fn load_row(&self, series: &LoadSeries) -> Row {
        Row {
            recent: series.recent(RECENT),
            ..Row::of_load(&self.run, series, self.previous(), Utc::now())
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        let loads = self.loads.iter().map(|(_, series)| self.load_row(series));
        self.asset_row().into_iter().chain(loads).collect()
    }

    pub fn summary(&self) -> Summary {
        let (assets, previous) = (self.run.arrived.assets, self.previous());
        let rows = self.rows();
        let total =
            |of: fn(&Row) -> Option<usize>| previous.map(|_| rows.iter().filter_map(of).sum());
        Summary {
            run_id: self.run.opened.run_id,
            pass_rate: assets.pass_rate(),
            counts: assets.found(),
            previous_run_id: previous.map(|run| run.opened.run_id),
            previous_pass_rate: previous.and_then(|run| run.arrived.assets.pass_rate()),
            regressions: total(|row| row.regressions),
            fixed: total(|row| row.fixed),
            trapi_version: self.run.opened.trapi_version.clone(),
            previous_trapi_version: previous.and_then(|run| run.opened.trapi_version.clone()),
            performance: self
                .loads
                .iter()
                .map(|(_, series)| load_summary(series))
                .collect(),
            rows,
        }
    }
}

async fn load_series(
    store: &Store,
    run: &Run,
    length: usize,
) -> sqlx::Result<Vec<(PerformanceResult, LoadSeries)>> {
    let mut loads = Vec::new();
    if run.arrived.loads.total() > 0 {
        for test in store.load_tests(run.number).await? {
            let series = series_of(store, LoadPoint::new(run, &test), length).await?;
            loads.push((test, series));
        }
    }
    Ok(loads)
}

/// The series up to `last`, from `length` earlier tests or as many more as hold a baseline.
pub async fn series_of(
    store: &Store,
    last: LoadPoint,
    mut length: usize,
) -> sqlx::Result<LoadSeries> {
    loop {
        let earlier = store.load_points_before(&last, length).await?;
        let is_all = earlier.len() < length;
        let series = LoadSeries::ending_in(last.clone(), earlier);
        if is_all || series.previous().is_some() {
            return Ok(series);
        }
        length *= 4;
    }
}

fn load_summary(series: &LoadSeries) -> LoadSummary {
    let test = series.last().test.clone();
    LoadSummary {
        host: test.host,
        helmsdeep_target: test.helmsdeep_target,
        profile: test.profile,
        status: test.status,
        error: test.error,
        message: test.message,
        max_sustainable_concurrency: test.max_sustainable_concurrency,
        knee_unsupported: test.knee_unsupported,
        checkpoints_passed: test.checkpoints_passed,
        previous_max_sustainable_concurrency: series.previous().and_then(LoadPoint::value),
    }
}

/// The last `length` runs of a series, ending in this one.
pub async fn history(store: &Store, run: Run, length: usize) -> sqlx::Result<History> {
    let line = |(_, series): (_, LoadSeries)| Line {
        name: series.name(),
        points: series.recent(length),
    };
    let loads = load_series(store, &run, length + LOADS_SEARCHED).await?;
    let mut runs = store.baselines_before(&run, length - 1).await?;
    runs.reverse();
    runs.push(run);
    let tallies = store.tallies(&runs).await?;
    Ok(History {
        agents: rate_lines(&runs, &tallies, None),
        loads: loads.into_iter().map(line).collect(),
    })
}
