//! `assay cmp`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use chrono::{Local, Utc};
use comfy_table::{ContentArrangement, Table, presets};
use strum::VariantArray;

use super::flags::{self, RadiatorFlags};
use super::{Usage, scenarios, spec};
use crate::api::Duration;
use crate::config::{self, Secrets};
use crate::plan::select::Pattern;
use crate::report::{self, Prometheus, Radiator};
use crate::results::regression::{
    self, Comparison, Finding, Question, Row, Runs, Spread, Threshold,
};
use crate::results::{Measurement, Metric, label};
use crate::text::{self, list};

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
        let http = report::client()?;
        if let Some(address) = &self.address {
            let url = scenarios::address(address)?;
            let prometheus = Prometheus { http, url };
            let runs = prometheus.measurements(self.since.std()).await;
            return runs.with_context(|| format!("cannot read Prometheus at {}", prometheus.url));
        }
        let url = self.radiator.addresses(config::Radiator::default())?.url;
        let token = self
            .radiator
            .secrets()
            .get(Secrets::RADIATOR_TOKEN)
            .cloned();
        let Some((url, token)) = url.zip(token) else {
            let how =
                "give --metrics.address for Prometheus, or set RADIATOR_URL and RADIATOR_TOKEN";
            bail!(Usage(how.to_owned()));
        };
        let radiator = Radiator { http, url, token };
        let runs = radiator.measurements(Utc::now() - self.since.std()).await;
        runs.with_context(|| format!("cannot read the radiator at {}", radiator.url))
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

fn show(comparison: &Comparison) -> String {
    let first = comparison.source[0];
    let mut title = comparison.scenario().to_owned();
    let subject = label::SUBJECT[1..]
        .iter()
        .map(|&name| (name, first.label(name)));
    for (name, value) in subject.chain(regression::parameters(first)) {
        if !value.is_empty() {
            title += &format!(" {name}={value}");
        }
    }
    let (title, source) = (text::line(&title, 1024), batch(&comparison.source));
    let rest = match &comparison.finding {
        Finding::NoSource => {
            return format!("{title}\n  Not compared: no batch on the source branch.\n");
        }
        Finding::NoTarget => "  Not compared: no whole batch to compare it with.".to_owned(),
        Finding::Unfinished => "  FAILED: a run was cut short, or is still going.".to_owned(),
        Finding::Compared { target, rows } if rows.is_empty() => {
            format!(
                "  target: {}\n  Not compared: it has no such metric.",
                batch(target)
            )
        }
        Finding::Compared { target, rows } => {
            format!("  target: {}\n{}", batch(target), table(rows))
        }
    };
    format!("{title}\n  source: {source}\n{rest}\n")
}

fn batch(runs: &Runs) -> String {
    let started = runs[0]
        .started_at
        .with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S");
    let count = text::plural(runs.len(), "run");
    match runs[0].label(label::GIT_BRANCH) {
        "" => format!("{count} from {started}"),
        branch => format!("{count} from {started} on {}", text::line(branch, 200)),
    }
}

fn table(rows: &[Row]) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_FULL_CONDENSED)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header([
            "Metric",
            "Target",
            "Source",
            "avg_ratio",
            "max_ratio",
            "Result",
        ]);
    for row in rows {
        let metric = row.metric;
        let spread = |Spread { min, avg, max }| match [min, avg, max].map(|n| metric.show(n)) {
            [min, avg, max] if min == max => avg,
            [min, avg, max] => format!("{avg} ({min} to {max})"),
        };
        let ratios = row
            .ratios()
            .map(|ratios| ratios.map(|ratio| format!("{ratio:.3}")));
        let [avg, max] = ratios.unwrap_or_default();
        let result = match (&row.broken[..], row.source) {
            ([], _) if row.is_noisy => "ok: within the noise".to_owned(),
            ([], _) => "ok".to_owned(),
            (_, None) => "FAILED: not measured".to_owned(),
            (broken, _) => format!("FAILED: {}", list(broken)),
        };
        let source = row.source.map(spread).unwrap_or_default();
        let name = text::line(&metric.title(&row.part), 100);
        table.add_row([name, spread(row.target), source, avg, max, result]);
    }
    table
}
