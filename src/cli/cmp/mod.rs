//! `assay cmp`

mod saved;
mod show;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use chrono::Utc;
use strum::VariantArray;

use super::flags::{self, RadiatorFlags};
use super::{Usage, scenarios, spec};
use crate::api::Duration;
use crate::config;
use crate::plan::select::Pattern;
use crate::report::{self, Prometheus};
use crate::results::regression::{self, Comparison, Question, Threshold};
use crate::results::{Measurement, Metric, label};
use crate::text::{self, list};
use show::show;

const USUAL_DEVICE: &str = "lo";

#[derive(clap::Args)]
#[command(after_help = flags::SPELLINGS, args_override_self = true)]
pub struct Args {
    /// A Prometheus server to read from. Default: the radiator
    #[arg(long = "metrics.address", value_name = "URL")]
    address: Option<String>,
    /// time, cpu, mem, io, du, net, pass_rate, p99 or knee. Default: all that were recorded
    #[arg(short, long, value_name = "METRIC", value_delimiter = ',', value_parser = spec::one_of::<Metric>)]
    metrics: Vec<Metric>,
    /// Only the scenarios whose whole name matches this regular expression. May be repeated
    #[arg(short, long, value_name = "PATTERN", value_delimiter = ',')]
    scenario: Vec<Pattern>,
    /// Judge the newest batch of this branch. Default: the newest batch
    #[arg(
        long = "metrics.source.git_branch",
        alias = "metrics.source.git-branch",
        value_name = "BRANCH"
    )]
    source_branch: Option<String>,
    /// Against the newest other batch of this branch. Default: the batch before
    #[arg(
        long = "metrics.target.git_branch",
        alias = "metrics.target.git-branch",
        value_name = "BRANCH"
    )]
    target_branch: Option<String>,
    /// Only the runs that have these labels, such as environment=ci
    #[arg(long = "metrics.labels", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = scenarios::any_label)]
    labels: Vec<(String, String)>,
    /// The network device that `net` is about
    #[arg(long = "metrics.net.device", value_name = "NAME", default_value = USUAL_DEVICE)]
    net_device: String,
    /// Also written --{min|max}_threshold.METRIC.{avg|max}_ratio RATIO. 0 turns a check off
    #[arg(long, value_name = "NAME=RATIO")]
    threshold: Vec<Threshold>,
    /// How far back to look
    #[arg(long, value_name = "TIME", default_value = "720h")]
    since: Duration,
    /// Where `assay run` saved any run that the radiator did not get
    #[arg(
        long,
        alias = "output_dir",
        value_name = "DIR",
        default_value = "test_results"
    )]
    output_dir: PathBuf,
    #[command(flatten)]
    radiator: RadiatorFlags,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runs = args.narrow(args.fetch().await?)?;
    let question = Question {
        metrics: Vec::from_iter(
            Metric::VARIANTS
                .iter()
                .copied()
                .filter(|metric| args.metrics.is_empty() || args.metrics.contains(metric)),
        ),
        source_branch: args.source_branch.clone(),
        target_branch: args.target_branch.clone(),
        net_device: args.net_device.clone(),
        thresholds: args.threshold.clone(),
    };
    let comparisons = regression::compare(&runs, &question);
    for comparison in &comparisons {
        // A closed pipe does not change the verdict.
        writeln!(io::stdout(), "{}", show(comparison)).ok();
    }
    let failed = comparisons.iter().filter(|one| one.has_failed());
    let failed = BTreeSet::from_iter(failed.map(|one| text::line(one.scenario(), 200)));
    ensure!(failed.is_empty(), "did not pass: {}", list(failed));
    args.check_coverage(&comparisons)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn fetch(&self) -> anyhow::Result<Vec<Measurement>> {
        if let Some(address) = &self.address {
            let (http, url) = (report::client()?, scenarios::address(address)?);
            let prometheus = Prometheus { http, url };
            let runs = prometheus.measurements(self.since.std()).await;
            return runs.with_context(|| format!("cannot read Prometheus at {}", prometheus.url));
        }
        let addresses = self.radiator.addresses(config::Radiator::default())?;
        let radiator = self.radiator.client(&addresses).map_err(|error| {
            if error.is::<reqwest::Error>() {
                return error;
            }
            Usage(format!("{error}; or for Prometheus, --metrics.address")).into()
        })?;
        let since = Utc::now() - self.since.std();
        let runs = radiator.measurements(since).await;
        let mut runs =
            runs.with_context(|| format!("cannot read the radiator at {}", radiator.url))?;
        // Or the batch before would be taken for the newest, and pass.
        runs.extend(regression::gaps(
            &runs,
            saved::runs(&self.output_dir, since)?,
        ));
        Ok(runs)
    }

    fn narrow(&self, mut runs: Vec<Measurement>) -> anyhow::Result<Vec<Measurement>> {
        runs.retain(|run| {
            self.labels
                .iter()
                .all(|(name, value)| run.label(name) == value)
        });
        let since = self.since;
        ensure!(
            !runs.is_empty(),
            "nothing to compare: no such run was recorded in the last {since}"
        );
        let known = BTreeSet::from_iter(runs.iter().map(|run| run.label(label::SCENARIO)));
        for pattern in &self.scenario {
            ensure!(
                known.iter().any(|name| pattern.matches(name)),
                "nothing to compare: no scenario of the last {since} matches {pattern} (there are: {})",
                text::line(&list(known), 1024)
            );
        }
        runs.retain(|run| {
            let matches = |pattern: &Pattern| pattern.matches(run.label(label::SCENARIO));
            self.scenario.is_empty() || self.scenario.iter().any(matches)
        });
        Ok(runs)
    }

    /// A gate that compared nothing, or not what it was told to, has not passed.
    fn check_coverage(&self, comparisons: &[Comparison]) -> anyhow::Result<()> {
        let compared = Vec::from_iter(comparisons.iter().filter(|one| !one.rows().is_empty()));
        ensure!(!compared.is_empty(), "nothing to compare");
        for pattern in &self.scenario {
            let is_met = compared.iter().any(|one| pattern.matches(one.scenario()));
            ensure!(is_met, "nothing to compare for {pattern}");
        }
        let limited = self.threshold.iter().filter(|one| !one.is_off());
        let device = (self.net_device != USUAL_DEVICE).then_some(Metric::Net);
        let implied = Vec::from_iter(limited.map(|one| one.metric).chain(device));
        let named = if self.metrics.is_empty() {
            &implied
        } else {
            &self.metrics
        };
        for metric in named {
            let mut rows = compared.iter().flat_map(|one| one.rows());
            ensure!(
                rows.any(|row| row.metric == *metric),
                "nothing to compare for {metric}"
            );
        }
        Ok(())
    }
}
