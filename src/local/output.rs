//! Where result files go, and the writing of them.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use chrono::{DateTime, Local};
use serde::Serialize;
use tracing::{info, warn};

use crate::api::manifest::Resource;
use crate::plan::NamedSpec;
use crate::results::files::{Findings, Links, portable};
use crate::results::{ResultFile, SavedRun};

#[derive(Clone)]
pub struct Output {
    pub folder: PathBuf,
    /// Whether to write `test_report.json`.
    pub test_report: bool,
}

impl Output {
    /// Makes a step's folder and proves it writable, so that no query is sent in vain.
    pub(super) fn for_step(
        &self,
        resource: &Resource,
        step: &NamedSpec,
        run: Option<usize>,
    ) -> anyhow::Result<Self> {
        let mut folder = match resource {
            Resource::TestRun(_) => self.folder.clone(),
            // Without targets, every Sweep's steps have the same names.
            Resource::Sweep(sweep) if sweep.spec.targets.is_empty() => {
                let own = portable(&resource.name());
                self.folder
                    .join(own.trim_start_matches('.'))
                    .join(&step.name)
            }
            _ => self.folder.join(subfolder(step)),
        };
        folder.extend(run.map(|run| run.to_string()));
        let probe = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        probe.with_context(|| {
            let folder = folder.display();
            format!("cannot write results to {folder} (choose another place with --output_dir)")
        })?;
        Ok(Self { folder, ..*self })
    }

    pub fn write(&self, findings: &Findings, links: &Links) -> anyhow::Result<()> {
        let started = findings.run.started_at.with_timezone(&Local).naive_local();
        let (stem, mut junit) = self.claim(&findings.stem(started))?;
        junit.write_all(findings.junit()?.as_bytes())?;
        if !findings.results.is_empty() {
            fs::write(stem.with_added_extension("csv"), findings.csv(links)?)?;
            write_json(&stem.with_added_extension("json"), &findings.stats())?;
            info!("Results are in {}.csv, .json and .xml", stem.display());
        }
        // Even for a run that never began, or an earlier run's report would stand for this one.
        if self.test_report {
            let path = self.folder.join(findings.test_report_name());
            write_json(&path, &findings.test_report())?;
        }
        Ok(())
    }

    /// Writes a load test's files after a stage, in case the process is killed.
    pub(super) fn keep(&self, files: &[ResultFile], own: &[ResultFile]) {
        if let Err(cause) = self.write_beside_earlier(files, own) {
            warn!("Cannot write to {}: {cause:#}", self.folder.display());
        }
    }

    /// These files' names have no date, so any namesake that is not among this run's `own` is moved aside.
    pub fn write_beside_earlier(
        &self,
        files: &[ResultFile],
        own: &[ResultFile],
    ) -> anyhow::Result<()> {
        let mut new = files
            .iter()
            .filter(|file| own.iter().all(|old| old.name != file.name));
        new.try_for_each(|file| self.move_aside(&file.name))?;
        self.write_files(files)
    }

    pub(super) fn write_files(&self, files: &[ResultFile]) -> anyhow::Result<()> {
        for file in files {
            fs::write(self.folder.join(&file.name), &file.content)?;
        }
        Ok(())
    }

    fn move_aside(&self, name: &str) -> anyhow::Result<()> {
        let (path, earlier) = (self.folder.join(name), self.folder.join("earlier"));
        if let Ok(found) = path.metadata() {
            let time = DateTime::<Local>::from(found.modified()?).format("%Y_%m_%d_%H_%M_%S");
            fs::create_dir_all(&earlier)?;
            fs::rename(path, earlier.join(format!("{time}_{name}")))?;
        }
        Ok(())
    }

    pub(super) fn save(&self, run: &SavedRun<impl Serialize>) -> anyhow::Result<PathBuf> {
        let path = self.folder.join(run.file_name());
        write_json(&path, run)?;
        Ok(path)
    }

    /// The first of `stem`, `stem_1`, … that no run has used, and its JUnit file. Creating that
    /// file is the claim, so two processes cannot choose the same name.
    fn claim(&self, stem: &str) -> io::Result<(PathBuf, File)> {
        let (mut path, mut number) = (self.folder.join(stem), 0);
        loop {
            let exists = |extension| path.with_added_extension(extension).exists();
            if !exists("csv") && !exists("json") {
                match File::create_new(path.with_added_extension("xml")) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    created => return Ok((path, created?)),
                }
            }
            number += 1;
            path = self.folder.join(format!("{stem}_{number}"));
        }
    }
}

/// The step's name. A step `performance-ars` whose target is `ars` gets `performance/ars`.
fn subfolder(step: &NamedSpec) -> PathBuf {
    let nested = step.spec.target.as_ref().and_then(|target| {
        let target = target.name.trim_start_matches("infores:");
        let kind = step.name.strip_suffix(target)?.strip_suffix('-')?;
        Some(Path::new(kind).join(target))
    });
    nested.unwrap_or_else(|| PathBuf::from(&step.name))
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    serde_json::to_writer_pretty(&mut file, value)?;
    writeln!(file)?;
    file.flush()
}
