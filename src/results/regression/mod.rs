//! Compares each scenario's newest batch, the source, with an earlier one, the target.

#[cfg(test)]
mod tests;
mod threshold;

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::{Measurement, Metric, label};
pub use threshold::Threshold;
use threshold::{Ratio, ratio};

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub metrics: Vec<Metric>,
    pub source_branch: Option<String>,
    pub target_branch: Option<String>,
    pub net_device: String,
    pub thresholds: Vec<Threshold>,
}

/// The runs that one batch made of one thing. There is at least one.
pub type Runs<'a> = Vec<&'a Measurement>;

/// Of one scenario with one combination of parameters.
#[derive(Debug)]
pub struct Comparison<'a> {
    pub source: Runs<'a>,
    pub finding: Finding<'a>,
}

#[derive(Debug)]
pub enum Finding<'a> {
    Compared {
        target: Runs<'a>,
        rows: Vec<Row>,
    },
    NoSource,
    NoTarget,
    /// A run of the source has not ended, or did not reach its end.
    Unfinished,
}

#[derive(Debug)]
pub struct Row {
    pub metric: Metric,
    /// The device, or the number of users.
    pub part: String,
    /// None if the source no longer has this metric.
    pub source: Option<Spread>,
    pub target: Spread,
    pub broken: Vec<Threshold>,
    /// Whether a threshold was crossed by too little to count.
    pub is_noisy: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub min: f64,
    pub avg: f64,
    pub max: f64,
}

/// Those of the `saved` runs that are missing from the history of something in `runs`. As they
/// have no ending, their batches are never targets, and fail as sources.
pub fn gaps(runs: &[Measurement], mut saved: Vec<Measurement>) -> Vec<Measurement> {
    let subjects: HashSet<_> = runs.iter().map(Measurement::subject).collect();
    let identity = |run: &Measurement| (run.batch.clone(), run.started_at.timestamp_millis());
    let known: HashSet<_> = runs.iter().map(identity).collect();
    saved.retain(|run| subjects.contains(&run.subject()) && !known.contains(&identity(run)));
    saved
}

pub fn compare<'a>(runs: &'a [Measurement], question: &Question) -> Vec<Comparison<'a>> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|run| run.started_at);
    let mut subjects = BTreeMap::<_, IndexMap<&str, Runs>>::new();
    for run in runs {
        let batches = subjects.entry(run.subject());
        let batch = batches.or_default().entry(&run.batch);
        batch.or_default().push(run);
    }
    let subjects = subjects.into_values();
    let subjects = subjects.map(|batches| Vec::from_iter(batches.into_values()));
    subjects
        .flat_map(|batches| question.of_subject(&batches))
        .collect()
}

impl Question {
    /// `batches` are one subject's, oldest first.
    fn of_subject<'a>(&self, batches: &[Runs<'a>]) -> Vec<Comparison<'a>> {
        let is_on = |branch: &Option<String>, batch: &Runs| {
            let own = batch[0].label(label::GIT_BRANCH);
            branch.as_ref().is_none_or(|branch| branch == own)
        };
        let newest = batches
            .iter()
            .rposition(|batch| is_on(&self.source_branch, batch));
        let Some(newest) = newest else {
            let (source, finding) = (batches[0].clone(), Finding::NoSource);
            return vec![Comparison { source, finding }];
        };
        // A branch that is named may have run since.
        let others = batches.iter().enumerate().rev().filter(|&(index, batch)| {
            let is_other = index < newest || (index > newest && self.target_branch.is_some());
            is_other && is_on(&self.target_branch, batch)
        });
        let others = Vec::from_iter(others.map(|(_, batch)| by_parameters(batch)));
        let is_whole = |runs: &Runs| runs.iter().all(|run| run.executed == Some(true));
        let compare = |(parameters, source): (_, Runs<'a>)| {
            let mut targets = others.iter().filter_map(|batch| batch.get(&parameters));
            let finding = match targets.find(|runs| is_whole(runs) && did_its_work(runs)) {
                _ if !is_whole(&source) => Finding::Unfinished,
                None => Finding::NoTarget,
                Some(target) => Finding::Compared {
                    rows: self.rows(&source, target),
                    target: target.clone(),
                },
            };
            Comparison { source, finding }
        };
        by_parameters(&batches[newest])
            .into_iter()
            .map(compare)
            .collect()
    }

    fn rows(&self, source: &Runs, target: &Runs) -> Vec<Row> {
        let row = |&metric: &Metric| {
            let part = match metric {
                Metric::Net => self.net_device.clone(),
                Metric::P99 => highest_load(source, target)?,
                _ => String::new(),
            };
            let mut row = Row {
                metric,
                source: Spread::of(source, metric, &part),
                target: Spread::of(target, metric, &part)?,
                part,
                broken: Vec::new(),
                is_noisy: false,
            };
            for threshold in Threshold::all(metric, &self.thresholds) {
                let old = row.target.get(threshold.ratio);
                match row.source.map(|source| source.get(threshold.ratio)) {
                    Some(new) if !threshold.is_crossed(new, old) => {}
                    Some(new) if threshold.is_noise(new, old) => row.is_noisy = true,
                    _ => row.broken.push(threshold),
                }
            }
            Some(row)
        };
        self.metrics.iter().filter_map(row).collect()
    }
}

/// A batch in which every test failed may have been quick only for that reason.
fn did_its_work(runs: &Runs) -> bool {
    let mut rates = runs.iter().map(|run| run.metrics.get(Metric::PassRate, ""));
    rates.any(|rate| rate != Some(0.0))
}

fn by_parameters<'a>(batch: &Runs<'a>) -> IndexMap<Vec<(&'a str, &'a str)>, Runs<'a>> {
    let mut sets = IndexMap::<_, Runs>::new();
    for &run in batch {
        sets.entry(parameters(run)).or_default().push(run);
    }
    sets
}

pub fn parameters(run: &Measurement) -> Vec<(&str, &str)> {
    let labels = run.labels.iter();
    labels
        .filter_map(|(name, value)| Some((name.strip_prefix(label::PARAMETER)?, value.as_str())))
        .collect()
}

/// Two p99s compare only under the same load: the most users that every run has one for. If there
/// is none, it is the target's, which the source then lacks.
fn highest_load(source: &Runs, target: &Runs) -> Option<String> {
    let all = target[0].metrics.all().into_iter().rev();
    let loads = Vec::from_iter(all.filter(|(metric, ..)| *metric == Metric::P99));
    let is_shared = |users: &str| {
        let mut runs = source.iter().chain(target);
        runs.all(|run| run.metrics.get(Metric::P99, users).is_some())
    };
    let shared = loads.iter().find(|(_, users, _)| is_shared(users));
    shared
        .or(loads.last())
        .map(|(_, users, _)| (*users).to_owned())
}

impl Spread {
    fn of(runs: &Runs, metric: Metric, part: &str) -> Option<Self> {
        let values = || runs.iter().filter_map(|run| run.metrics.get(metric, part));
        Some(Self {
            min: values().reduce(f64::min)?,
            avg: values().sum::<f64>() / values().count() as f64,
            max: values().reduce(f64::max)?,
        })
    }

    fn get(self, ratio: Ratio) -> f64 {
        match ratio {
            Ratio::Avg => self.avg,
            Ratio::Max => self.max,
        }
    }
}

impl Row {
    /// Of the means, and of the highest values.
    pub fn ratios(&self) -> Option<[f64; 2]> {
        let (source, target) = (self.source?, self.target);
        Some([ratio(source.avg, target.avg), ratio(source.max, target.max)])
    }
}

impl<'a> Comparison<'a> {
    pub fn scenario(&self) -> &'a str {
        self.source[0].label(label::SCENARIO)
    }

    pub fn rows(&self) -> &[Row] {
        match &self.finding {
            Finding::Compared { rows, .. } => rows,
            _ => &[],
        }
    }

    pub fn has_failed(&self) -> bool {
        let is_broken = |row: &Row| !row.broken.is_empty();
        matches!(self.finding, Finding::Unfinished) || self.rows().iter().any(is_broken)
    }
}
