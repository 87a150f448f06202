//! Flags that several commands share. Each has the Translator Test Harness's spelling as an alias.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use uuid::Uuid;

use crate::api::{Duration, Gate};
use crate::config::{self, BaseUrl, Secrets};
use crate::report;

pub const SPELLINGS: &str = "Flags may be written with underscores too, as in --output_dir.";

/// How to run, as opposed to what.
#[derive(clap::Args)]
#[command(next_help_heading = "Running and reporting")]
pub struct RunFlags {
    /// Settings to merge into the built-in configuration
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder of suites. Default: ./test_suites if it exists, else the bundled suites
    #[arg(long, alias = "tests_dir", value_name = "DIR")]
    pub tests_dir: Option<PathBuf>,
    /// Stop after this long in all, and keep what was judged: minutes, or a duration such as 90s
    #[arg(long, alias = "time_limit", value_name = "TIME", value_parser = time_limit)]
    pub time_limit: Option<Duration>,
    /// What exit status 0 means. With `passed`, a run that happened and did not pass gives 3
    #[arg(long, ignore_case = true, default_value = "executed")]
    pub gate: Gate,
    /// Print the resource that would run, ready for kubectl apply, and run nothing
    #[arg(long, alias = "dry_run")]
    pub dry_run: bool,
    /// Where result files go. Each step of a sweep or cycle gets a folder in it
    #[arg(
        long,
        alias = "output_dir",
        value_name = "DIR",
        default_value = "test_results"
    )]
    pub output_dir: PathBuf,
    /// Also write the overall counts to test_report.json
    #[arg(long, alias = "json_output")]
    pub json_output: bool,
    /// Report to no dashboard, and not to Slack
    #[arg(long)]
    pub local: bool,
    /// File the runs under this cycle in the radiator
    #[arg(long, alias = "cycle_id", value_name = "UUID")]
    pub cycle_id: Option<Uuid>,
    #[command(flatten)]
    pub radiator: RadiatorFlags,
    /// Does nothing, as in the Translator Test Harness
    #[arg(long = "save-to-dashboard", alias = "save_to_dashboard", hide = true)]
    _save_to_dashboard: bool,
    #[command(flatten)]
    pub benchmark: super::scenarios::BenchmarkFlags,
}

// These are plain text to the parser, which would quote a wrong value or a variable's.
#[derive(clap::Args)]
pub struct RadiatorFlags {
    /// The radiator to upload to. Default: RADIATOR_URL
    #[arg(long, alias = "radiator_url", value_name = "URL", global = true)]
    radiator_url: Option<String>,
    /// Its API token. Default: RADIATOR_TOKEN, which other users of the machine cannot see
    #[arg(
        long,
        alias = "radiator_token",
        value_name = "TOKEN",
        global = true,
        allow_hyphen_values = true
    )]
    radiator_token: Option<String>,
}

impl RadiatorFlags {
    pub fn is_empty(&self) -> bool {
        self.radiator_url.is_none() && self.radiator_token.is_none()
    }

    /// A flag wins over a variable, and a variable over the configuration.
    pub fn addresses(&self, configured: config::Radiator) -> anyhow::Result<config::Radiator> {
        let flag = address("--radiator_url", self.radiator_url.clone())?;
        let url = match flag {
            None => address("RADIATOR_URL", variable("RADIATOR_URL"))?,
            given => given,
        };
        let public_url = address("RADIATOR_PUBLIC_URL", variable("RADIATOR_PUBLIC_URL"))?;
        Ok(config::Radiator {
            url: url.or(configured.url),
            public_url: public_url.or(configured.public_url),
        })
    }

    pub fn client(&self, addresses: &config::Radiator) -> anyhow::Result<report::Radiator> {
        let token = self.secrets().get(Secrets::RADIATOR_TOKEN).cloned();
        Ok(report::Radiator {
            http: report::client()?,
            url: (addresses.url.clone()).context("set RADIATOR_URL, or give --radiator_url")?,
            token: token.context("set RADIATOR_TOKEN, or give --radiator_token")?,
        })
    }

    pub fn secrets(&self) -> Secrets {
        let token = self.radiator_token.as_ref();
        let flag = Secrets::read(|name| token.filter(|_| name == Secrets::RADIATOR_TOKEN).cloned());
        flag.or(Secrets::from_env())
    }
}

fn address(origin: &'static str, text: Option<String>) -> anyhow::Result<Option<BaseUrl>> {
    let text = text.filter(|text| !text.trim().is_empty());
    text.map(|text| text.parse()).transpose().context(origin)
}

/// None if it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    let text = std::env::var(name).ok();
    text.filter(|text| !text.trim().is_empty())
}

/// A file that an argument names. `-` is standard input.
pub fn read(path: &Path, max_mib: usize) -> anyhow::Result<Vec<u8>> {
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let (mut bytes, most) = (Vec::new(), max_mib << 20);
    file.take(most as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= most, "it is larger than {max_mib} MiB");
    Ok(bytes)
}

pub fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_mins(168 * 60);
    let text = text.trim();
    let in_minutes = text.parse::<f64>().map(|minutes| format!("{minutes}m"));
    let limit = in_minutes.as_deref().unwrap_or(text).parse().ok();
    limit
        .filter(|limit| allowed.contains(limit))
        .ok_or("give minutes, such as 45, or a duration from 1s to 168h, such as 1h30m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_time_limit_is_in_minutes() {
        for (written, meant) in [("90", "1h30m"), ("0.5", "30s"), ("45s", "45s")] {
            assert_eq!(time_limit(written).unwrap().to_string(), meant);
        }
        for written in ["0", "-1", "NaN", "inf", "1e9", "2d", ""] {
            assert!(time_limit(written).is_err(), "{written}");
        }
    }
}
