//! Tells each destination in the background, so that none holds up a run or another.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tracing::{info, warn};
use uuid::Uuid;

use super::StepRecord;
use super::errands::{self, Arrival, News, Update};
use super::task::Task;
use crate::api::manifest::Resource;
use crate::config::{Config, Secrets};
use crate::report::slack::{Author, Ended, Round, RoundStep};
use crate::report::{self, Radiator, Route, Routes, Upload, Zebrunner};
use crate::results::{Event, ResultBatch, RunCreate};

/// How long destinations may keep the process after its last step.
const DRAIN_LIMIT: Duration = Duration::from_mins(2);
/// Short runs can end faster than they are filed. Sent all at once, they would all time out.
const UPLOADS_AT_ONCE: usize = 8;

pub struct Reporter {
    radiator: Option<Radiator>,
    uploads: Arc<Semaphore>,
    zebrunner: Option<Zebrunner>,
    config: Config,
    slack: UnboundedSender<News>,
    zebrunner_slack: UnboundedSender<News>,
    tasks: JoinSet<()>,
    /// Each run is saved as it ends, and its file is removed once the radiator has all of it.
    /// So a process that is killed while it uploads loses nothing.
    saved: Vec<PathBuf>,
}

/// One run's way to its destinations.
pub struct Report {
    run: RunCreate,
    origin: String,
    /// None if the run is to be reported nowhere.
    slack: Option<UnboundedSender<News>>,
    dashboards: Vec<UnboundedSender<Update>>,
    in_radiator: Arrival,
    in_zebrunner: Arrival,
}

impl Report {
    fn updates(&mut self) -> UnboundedReceiver<Update> {
        let (sender, updates) = mpsc::unbounded_channel();
        self.dashboards.push(sender);
        updates
    }

    pub fn add(&self, event: &Event) {
        if let (Event::Started(facts), Some(slack)) = (event, &self.slack) {
            let mut run = Box::new(self.run.clone());
            run.learn(facts.clone());
            slack.send(News::Started(run, self.origin.clone())).ok();
        }
        for dashboard in &self.dashboards {
            dashboard.send(Update::Event(event.clone())).ok();
        }
    }
}

impl Reporter {
    pub fn new(config: &Config, secrets: &Secrets) -> reqwest::Result<Self> {
        let (http, mut tasks) = (report::client()?, JoinSet::new());
        let routes = Routes::new(&http, secrets);
        let (url, token) = (
            config.radiator.url.clone(),
            secrets.get(Secrets::RADIATOR_TOKEN),
        );
        if url.is_some() && token.is_none() {
            warn!("Nothing will be sent to the radiator: RADIATOR_TOKEN is not set");
        }
        let radiator = url.zip(token.cloned());
        let radiator = radiator.map(|(url, token)| Radiator { http, url, token });
        let author = Author::new(radiator.clone(), &config.radiator, &routes);
        let mut channel = |route| {
            let (sender, news) = mpsc::unbounded_channel();
            if let Some(slack) = usable("Slack", route) {
                tasks.spawn(errands::tell_slack(slack, author.clone(), news));
            }
            sender
        };
        Ok(Self {
            slack: channel(routes.slack),
            zebrunner_slack: channel(routes.zebrunner_slack),
            zebrunner: usable("Zebrunner", routes.zebrunner),
            radiator,
            uploads: Arc::new(Semaphore::new(UPLOADS_AT_ONCE)),
            config: config.clone(),
            tasks,
            saved: Vec::new(),
        })
    }

    /// The run's page, if it is sent to a radiator.
    pub fn link(&self, run_id: Uuid, task: &Task) -> Option<String> {
        let is_sent = self.radiator.is_some() && task.spec.terms.is_reported();
        self.config.radiator.link(run_id).filter(|_| is_sent)
    }

    pub fn begin(&mut self, run: &RunCreate, task: &Task) -> Report {
        let ((filed, in_radiator), (launched, in_zebrunner)) = (Arrival::new(), Arrival::new());
        let mut report = Report {
            run: run.clone(),
            origin: task.label.clone(),
            slack: None,
            dashboards: Vec::new(),
            in_radiator,
            in_zebrunner,
        };
        if !task.spec.terms.is_reported() {
            return report;
        }
        report.slack = Some(self.slack.clone());
        if let Some((radiator, link)) = self.radiator.clone().zip(self.link(run.run_id, task)) {
            let upload = Upload::new(radiator, run.clone());
            let errand = errands::tell_radiator(upload, report.updates(), link, filed);
            let turn = self.uploads.clone().acquire_owned();
            self.tasks.spawn(async {
                let _turn = turn.await;
                errand.await;
            });
        }
        if let Some(client) = self.zebrunner.clone() {
            let errand = errands::tell_zebrunner(client, run.clone(), report.updates(), launched);
            self.tasks.spawn(errand);
        }
        report
    }

    pub fn end(
        &mut self,
        report: Report,
        record: &StepRecord,
        found: ResultBatch,
        saved: Option<PathBuf>,
    ) {
        let Some(slack) = report.slack else {
            return;
        };
        self.saved.extend(saved.clone());
        for dashboard in &report.dashboards {
            let finish = Update::Finish(record.outcome.clone(), saved.clone());
            dashboard.send(finish).ok();
        }
        let environment = record.run.env.as_ref();
        let environment = environment.and_then(|name| self.config.environments.get(name));
        let ended = Arc::new(Ended {
            run: record.run.clone(),
            outcome: record.outcome.clone(),
            origin: report.origin,
            found,
            cut: None,
            viewer: environment.and_then(|environment| environment.viewer.clone()),
        });
        let for_zebrunner = News::EndedInZebrunner(ended.clone(), report.in_zebrunner);
        self.zebrunner_slack.send(for_zebrunner).ok();
        slack.send(News::Ended(ended, report.in_radiator)).ok();
    }

    /// Posts the board of a resource's steps, unless it is a lone TestRun.
    pub fn end_round(&self, tasks: &[Task], records: &[StepRecord]) {
        let (Some(task), Some(first)) = (tasks.first(), records.first()) else {
            return;
        };
        if matches!(task.resource, Resource::TestRun(_)) || !task.spec.terms.is_reported() {
            return;
        }
        let step = |(task, record): (&Task, &StepRecord)| RoundStep {
            name: task.name.clone(),
            happened: record.outcome.executed(),
            passed: record.outcome.passed(),
            message: record.outcome.summary(),
        };
        let round = Round {
            origin: format!("{} {}", task.resource.kind(), task.resource.name()),
            cycle_id: task.cycle_id.unwrap_or_default(),
            started_at: first.run.started_at,
            ended_at: Utc::now(),
            steps: tasks.iter().zip(records).map(step).collect(),
        };
        self.slack.send(News::RoundEnded(round)).ok();
    }

    /// Returns false if there is a radiator and it lacks a run.
    pub async fn drain(self) -> bool {
        drop((self.slack, self.zebrunner_slack));
        let drained = tokio::time::timeout(DRAIN_LIMIT, self.tasks.join_all());
        if drained.await.is_err() {
            warn!("Gave up waiting for a destination: some results were not reported");
        }
        for path in self.saved.iter().filter(|path| path.exists()) {
            info!("To upload later: assay radiator push {}", path.display());
        }
        self.radiator.is_none() || !self.saved.iter().any(|path| path.exists())
    }
}

fn usable<T>(name: &str, route: Route<T>) -> Option<T> {
    let warn = |failure: &_| warn!("Nothing will be sent to {name}: {failure}");
    route.inspect_err(warn).ok().flatten()
}
