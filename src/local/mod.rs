//! Runs steps one after another in this process.

mod baseline;
mod config_map;
mod errands;
mod found;
mod output;
mod pusher;
mod reporter;
mod task;
pub mod test_env;

use std::path::PathBuf;

use chrono::Utc;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};
use uuid::Uuid;

use crate::api::manifest::{Manifest, Resource};
use crate::api::{Duration, TestRunSpec};
use crate::config::{BaseUrl, Config, Secrets};
use crate::plan::{self, Footprint, Place, Refusal, Source, Step, Work};
use crate::results::files::{Findings, Links};
use crate::results::{Event, Labels, Outcome, Reason, ResultBatch, RunCreate, label};
use crate::runner;
use found::Found;
use pusher::Pusher;
use reporter::{Report, Reporter};
use task::Task;

pub use output::Output;

pub const USUAL_TESTS_DIR: &str = "./test_suites";

pub struct Settings {
    pub config: Config,
    /// A destination without its credential is told nothing.
    pub secrets: Secrets,
    pub tests_dir: Option<PathBuf>,
    /// Without it, no file is written.
    pub output: Option<Output>,
    /// Files every run under this cycle. Otherwise each Sweep or RunCycle gets a new one.
    pub cycle_id: Option<Uuid>,
    /// For all steps together, beside the time limit that each has.
    pub deadline: Option<Instant>,
    /// Set if the suites had to name the environment: where they are, or why they named none.
    pub looked_up: Option<Result<Source, Refusal>>,
    /// Whether a golden step's output replaces its golden files.
    pub updates: bool,
    pub benchmark: Benchmark,
}

/// How runs are repeated, and their metrics recorded.
#[derive(Default)]
pub struct Benchmark {
    /// In place of a Sweep's `repeat`.
    pub runs: Option<u16>,
    pub labels: Labels,
    /// For a run that has no `revision`.
    pub git_branch: Option<String>,
    pub pushgateway: Option<BaseUrl>,
    pub interval: std::time::Duration,
}

impl Benchmark {
    fn label(&self, labels: &mut Labels) {
        if let Some(branch) = self.git_branch.clone() {
            labels.entry(label::GIT_BRANCH.to_owned()).or_insert(branch);
        }
        labels.extend(self.labels.clone());
    }
}

/// Shows a run as it goes.
pub trait Observer {
    fn step_began(&mut self, label: &str);
    fn event(&mut self, event: &Event);
    fn step_ended(&mut self);
}

pub struct StepRecord {
    /// Such as `RunCycle ci, step acceptance`.
    pub label: String,
    pub run: RunCreate,
    pub outcome: Outcome,
    /// Whether a result file or the last push is missing.
    is_unrecorded: bool,
}

impl StepRecord {
    pub fn exit_code(&self) -> u8 {
        if self.is_unrecorded {
            return 1;
        }
        self.outcome.exit_code()
    }

    /// A file that cannot be written fails the command, but the destinations are still told.
    fn written<T>(&mut self, output: &Output, result: anyhow::Result<T>) -> Option<T> {
        let failed = |cause: &anyhow::Error| {
            error!("Cannot write to {}: {cause:#}", output.folder.display());
            self.is_unrecorded = true;
        };
        result.inspect_err(failed).ok()
    }
}

/// Runs every step of every resource, and returns when the destinations have been told.
pub async fn run(
    manifest: &Manifest,
    settings: &Settings,
    observer: &mut impl Observer,
    stop: &CancellationToken,
) -> anyhow::Result<Vec<StepRecord>> {
    let tasks = task::list(manifest, settings)?;
    let benchmark = &settings.benchmark;
    let pusher = match benchmark.pushgateway.clone() {
        Some(url) => Some(Pusher::connect(url, benchmark.interval).await?),
        None => None,
    };
    let mut sequence = Sequence {
        manifest,
        settings,
        observer,
        stop,
        reporter: Reporter::new(&settings.config, &settings.secrets)?,
        pusher,
        unsettled: Vec::new(),
    };
    let mut records = Vec::new();
    for steps in tasks.chunk_by(|a, b| std::ptr::eq(a.resource, b.resource)) {
        let earlier = records.len();
        for task in steps {
            records.push(sequence.step(task).await);
        }
        sequence.reporter.end_round(steps, &records[earlier..]);
    }
    // Or an `assay cmp` on another machine would take the batch before for this one, and pass.
    // A plain run of a Translator suite keeps the harness's exit status.
    if !sequence.reporter.drain().await {
        for record in &mut records {
            let is_suite = !record.run.labels.contains_key(label::KIND);
            record.is_unrecorded |= !is_suite || benchmark.runs.is_some();
        }
    }
    Ok(records)
}

/// 1 if any step could not happen, else 124 if any ran out of time, else 0.
pub fn exit_code(records: &[StepRecord]) -> u8 {
    let codes = records.iter().map(StepRecord::exit_code);
    codes.filter(|&code| code != 0).min().unwrap_or(0)
}

struct Sequence<'a, O> {
    manifest: &'a Manifest,
    settings: &'a Settings,
    observer: &'a mut O,
    stop: &'a CancellationToken,
    reporter: Reporter,
    pusher: Option<Pusher>,
    /// Stacks that may be working on abandoned queries, and until when.
    unsettled: Vec<(Footprint, Instant)>,
}

impl<O: Observer> Sequence<'_, O> {
    async fn step(&mut self, task: &Task<'_>) -> StepRecord {
        let prepared = self.prepare(task.resource, &task.spec);
        let step = prepared.as_ref().ok().map(|(step, _)| step);
        if let Some(step) = step {
            self.stop
                .run_until_cancelled(self.settle(&step.footprint))
                .await;
        }
        let mut run = plan::describe(&task.spec, step, Uuid::new_v4(), task.cycle_id, Utc::now());
        if let Some(Err(_)) = self.settings.looked_up {
            run.env = None;
        }
        self.settings.benchmark.label(&mut run.labels);
        let mut found = Found::default();
        if self.stop.is_cancelled() {
            let outcome = Outcome::new(Reason::Interrupted, "It was not started.", Utc::now());
            return self.record(task, run, outcome, &found.batch);
        }
        let report = self.reporter.begin(&run, task);
        if let Some(pusher) = &mut self.pusher {
            pusher.begin(&run).await;
        }
        let limited = prepared.and_then(|(step, mounted)| Ok((self.limit(step)?, mounted)));
        let outcome = match limited {
            Ok((step, mounted)) => {
                let folder = mounted.as_ref().map(|folder| folder.path().to_owned());
                // User code whose ConfigMap is not in the manifest finds its files here.
                let folder = folder.or(self.settings.tests_dir.clone());
                let folder = folder.unwrap_or(".".into());
                self.observer.step_began(&task.label);
                let outcome = self.carry_out(
                    &step,
                    folder,
                    task.output.as_ref(),
                    &mut run,
                    &mut found,
                    &report,
                );
                let outcome = outcome.await;
                self.observer.step_ended();
                outcome
            }
            Err(refusal) => {
                warn!("{}: {refusal}", task.label);
                refusal.outcome(Utc::now())
            }
        };
        let outcome = match &task.spec.terms.expect {
            Some(expect) => {
                let output = self.settings.output.as_ref().map(|output| &*output.folder);
                baseline::judge(outcome, expect, &run, &found.batch.results, output)
            }
            None => outcome,
        };
        let mut record = self.record(task, run, outcome, &found.batch);
        let for_history = task.output.as_ref().filter(|_| !self.settings.updates);
        let saved = for_history.and_then(|output| {
            let run = found.to_saved(record.run.clone(), record.outcome.to_finish());
            record.written(output, output.save(&run))
        });
        if let Some(pusher) = &mut self.pusher {
            record.is_unrecorded |= !pusher.end(&record.outcome).await;
        }
        self.reporter.end(report, &record, found.batch, saved);
        record
    }

    /// Writes the result files of a step that has ended.
    fn record(
        &self,
        task: &Task,
        run: RunCreate,
        outcome: Outcome,
        found: &ResultBatch,
    ) -> StepRecord {
        let mut record = StepRecord {
            label: task.label.clone(),
            run,
            outcome,
            is_unrecorded: false,
        };
        if let Some(output) = &task.output {
            let environment = self
                .settings
                .config
                .environments
                .get(&task.spec.environment);
            let links = Links {
                page: self.reporter.link(record.run.run_id, task),
                viewer: environment.and_then(|environment| environment.viewer.clone()),
            };
            let findings = Findings {
                run: &record.run,
                results: &found.results,
                outcome: &record.outcome,
            };
            record.written(output, output.write(&findings, &links));
            record.written(output, output.write_files(&found.files));
        }
        record
    }

    /// Gives a step no more time than is left for them all.
    fn limit(&self, mut step: Step) -> Result<Step, Refusal> {
        if let Some(deadline) = self.settings.deadline {
            let left = Duration::from(deadline - Instant::now()).rounded();
            step.time_limit = step.time_limit.min(left);
        }
        if step.time_limit == Duration::default() {
            return Err(Refusal {
                reason: Reason::TimeLimitExceeded,
                message: "It was not started: the time limit had been reached.".to_owned(),
            });
        }
        Ok(step)
    }

    /// The step with the source that it has here, and the folder of its ConfigMap.
    fn prepare(
        &self,
        resource: &Resource,
        spec: &TestRunSpec,
    ) -> Result<(Step, Option<tempfile::TempDir>), Refusal> {
        let looked_up = self.settings.looked_up.clone().transpose()?;
        let mut step = plan::resolve(spec, &self.settings.config, Place::Local)?;
        if let Work::Golden(work) = &mut step.work {
            work.updates = self.settings.updates;
        }
        let tests_dir = self.settings.tests_dir.clone();
        let name = step.config_map().filter(|_| looked_up.is_none());
        let mounted = name.map(|name| config_map::mount(self.manifest, resource, name));
        let mounted = mounted.transpose()?.flatten();
        if let Work::Suite(work) = &mut step.work {
            let folder = match (&work.source, &work.suite.from) {
                (Source::ConfigMap(_), _) if mounted.is_none() => {
                    tests_dir.or(Some(USUAL_TESTS_DIR.into()))
                }
                (_, None) => tests_dir,
                _ => None,
            };
            if let Some(source) = looked_up.or(folder.map(Source::Folder)) {
                work.source = source;
            }
        }
        Ok((step, mounted))
    }

    async fn settle(&self, footprint: &Footprint) {
        let met = self
            .unsettled
            .iter()
            .filter(|(other, _)| !other.is_disjoint(footprint));
        let until = met.map(|(_, until)| *until).max();
        let until = until.map(|until| until.min(self.settings.deadline.unwrap_or(until)));
        if let Some(until) = until.filter(|until| *until > Instant::now()) {
            let left = Duration::from(until - Instant::now()).rounded();
            info!("Waiting {left} for the stack to settle: a step left queries unanswered");
            sleep_until(until).await;
        }
    }

    async fn carry_out(
        &mut self,
        step: &Step,
        config_map_dir: PathBuf,
        output: Option<&Output>,
        run: &mut RunCreate,
        found: &mut Found,
        report: &Report,
    ) -> Outcome {
        let (events, mut emitted) = mpsc::unbounded_channel();
        let context = runner::Context {
            run_id: run.run_id,
            deadline: Instant::now() + step.time_limit.std(),
            stop: self.stop.clone(),
            config_map_dir,
            events,
        };
        let pass_on = async {
            while let Some(event) = emitted.recv().await {
                match (&event, output) {
                    (Event::Started(facts), _) => run.learn(facts.clone()),
                    (Event::Measured(_, files), Some(output)) => {
                        output.keep(files, &found.batch.files)
                    }
                    _ => {}
                }
                self.observer.event(&event);
                match (&event, &mut self.pusher) {
                    (Event::Used(usage), Some(pusher)) => pusher.update(usage).await,
                    (Event::Used(_) | Event::Scored(_), _) => {}
                    _ => report.add(&event),
                }
                found.add(event);
            }
        };
        let (outcome, ()) = tokio::join!(runner::run(step, context), pass_on);
        if outcome.left_unanswered {
            let until = Instant::now() + step.settle.std();
            self.unsettled.push((step.footprint.clone(), until));
        }
        outcome
    }
}
