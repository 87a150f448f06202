//! Holds a run to its `expect`. Baselines are files in the output folder.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Context;

use crate::api::Expect;
use crate::results::expectation::{self, Baseline, History};
use crate::results::{AssetResult, Outcome, RunCreate};

pub fn judge(
    outcome: Outcome,
    expect: &Expect,
    run: &RunCreate,
    results: &[AssetResult],
    output: Option<&Path>,
) -> Outcome {
    if !outcome.needs_history(expect) {
        return outcome.held_to(expect, &History::default());
    }
    let compare_and_keep = || {
        let folder = output
            .context("there is no output folder")?
            .join("baselines");
        let path = folder.join(Baseline::key("", run)).with_extension("json");
        let named = || path.display().to_string();
        let baseline = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(serde_json::from_slice(&read.with_context(named)?).with_context(named)?),
        };
        let verdicts = expectation::verdicts(results);
        let history = History { baseline, verdicts };
        let judged = outcome.clone().held_to(expect, &history);
        if let Some(next) = history.next_baseline(run, &judged) {
            fs::create_dir_all(&folder)?;
            let file = tempfile::NamedTempFile::new_in(&folder)?;
            fs::write(&file, serde_json::to_vec(&next)?)?;
            file.persist(&path)?;
        }
        anyhow::Ok(judged)
    };
    compare_and_keep().unwrap_or_else(|cause| outcome.uncountable(&format!("{cause:#}")))
}
