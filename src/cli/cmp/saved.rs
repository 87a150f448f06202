//! The runs that `assay run` saved for a radiator that did not get them.

use std::fs;
use std::path::Path;

use anyhow::Context;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use uuid::Uuid;
use walkdir::WalkDir;

use crate::results::{Measurement, RunCreate};
use crate::text;

/// What is needed of a `SavedRun`.
#[derive(Deserialize)]
struct Opening {
    run: RunCreate,
}

/// Each as it began, with no ending.
pub fn runs(folder: &Path, since: DateTime<Utc>) -> anyhow::Result<Vec<Measurement>> {
    let mut runs = Vec::new();
    for file in WalkDir::new(folder).into_iter().flatten() {
        if run_id(&file.file_name().to_string_lossy()).is_some() {
            let path = file.path();
            runs.push(read(path).with_context(|| format!("cannot read {}", path.display()))?);
        }
    }
    runs.retain(|run| run.started_at >= since);
    Ok(runs)
}

fn run_id(file_name: &str) -> Option<Uuid> {
    let (_, id) = file_name.strip_suffix(".json")?.rsplit_once("radiator_")?;
    id.parse().ok()
}

fn read(path: &Path) -> anyhow::Result<Measurement> {
    let Opening { run } = serde_json::from_str(&text::decode(&fs::read(path)?))?;
    Ok(Measurement {
        saved_in: Some(path.to_owned()),
        ..Measurement::begun(&run)
    })
}
