//! Copies history into the radiator, one run at a time, from Zebrunner or from another radiator.
//!
//! A run is closed only after all its results, so the radiator itself says what is left to do.

mod ars;
mod entry;
mod fetch;
mod launch;
mod radiator;
mod zebrunner;

use std::collections::BTreeMap;

use anyhow::Context;
use chrono::{DateTime, Utc};
use tracing::{debug, error, info};

use crate::report::{self, Failure, Upload};
use crate::results::{ResultBatch, RunCreate, SavedRun};
use crate::text::{self, plural};
use entry::{Entry, have_same_answers, leave_out};

pub use ars::Arses;
pub use radiator::Runs;
pub use zebrunner::{Api, Launches};

pub enum Source {
    Radiator(Runs),
    Zebrunner(Launches),
}

pub struct Import {
    pub source: Source,
    /// None only in a dry run.
    pub target: Option<report::Radiator>,
    pub selection: Selection,
    /// Whether to read runs again that the target has whole.
    pub force: bool,
    pub dry_run: bool,
}

pub struct Selection {
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    /// All, if it is empty.
    pub suites: Vec<String>,
    /// How many to import. Those that are there already do not count.
    pub limit: Option<usize>,
}

/// What became of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Fate {
    #[strum(to_string = "imported")]
    Imported,
    #[strum(to_string = "imported without an environment")]
    Unplaced,
    #[strum(to_string = "already there")]
    Present,
    #[strum(to_string = "already there from the other dashboard")]
    Twin,
    #[strum(to_string = "not ended yet")]
    Running,
    #[strum(to_string = "without assets")]
    Empty,
    #[strum(to_string = "failed")]
    Failed,
}

pub type Tally = BTreeMap<Fate, usize>;

impl Source {
    /// An item that cannot be read is an error of its own.
    async fn list(&self) -> Result<Vec<anyhow::Result<Entry>>, Failure> {
        match self {
            Self::Radiator(runs) => runs.list(&[]).await,
            Self::Zebrunner(launches) => launches.list().await,
        }
    }

    async fn check(&self) -> Result<(), Failure> {
        match self {
            Self::Radiator(runs) => runs.check().await,
            Self::Zebrunner(launches) => launches.check().await,
        }
    }

    /// The environment that was given for all its runs.
    fn env(&self) -> Option<&String> {
        match self {
            Self::Radiator(_) => None,
            Self::Zebrunner(launches) => launches.env.as_ref(),
        }
    }

    fn omits_ranks(&self) -> bool {
        matches!(self, Self::Zebrunner(launches) if !launches.with_logs)
    }

    /// Enough of a run's results to recognize it by.
    async fn glance(&self, entry: &Entry) -> anyhow::Result<ResultBatch> {
        match self {
            Self::Radiator(runs) => Ok(runs.results(entry).await?),
            Self::Zebrunner(launches) => launches.glance(entry).await,
        }
    }

    /// None if it has nothing that the radiator keeps.
    async fn read(&self, entry: &Entry) -> anyhow::Result<Option<SavedRun>> {
        match self {
            Self::Radiator(runs) => Ok(Some(entry.with(runs.results(entry).await?))),
            Self::Zebrunner(launches) => launches.read(entry).await,
        }
    }
}

impl Selection {
    fn has(&self, run: &RunCreate) -> bool {
        self.since.is_none_or(|since| since <= run.started_at)
            && self.until.is_none_or(|until| run.started_at < until)
            && (self.suites.is_empty() || self.suites.contains(&run.suite))
    }
}

impl Import {
    /// Goes on past a run that fails, for as long as both ends answer.
    pub async fn run(&self, tally: &mut Tally) -> anyhow::Result<()> {
        self.check().await?;
        let entries = self.select(tally).await?;
        info!("Looking at {}, oldest first", plural(entries.len(), "run"));
        let mut room = self.selection.limit.unwrap_or(usize::MAX);
        for (number, entry) in (1..).zip(&entries) {
            if room == 0 {
                break;
            }
            let place = format!("[{number}/{}] {entry}", entries.len());
            let fate = self.import(entry).await;
            let counted = fate.as_ref().map_or(Fate::Failed, |fate| *fate);
            *tally.entry(counted).or_default() += 1;
            room -= usize::from(matches!(counted, Fate::Imported | Fate::Unplaced));
            match fate {
                Ok(Fate::Present) => debug!("{place}: {counted}"),
                Ok(_) => info!("{place}: {counted}"),
                Err(error) => {
                    error!("{place}: {}", text::line(&format!("{error:#}"), 600));
                    // A radiator whose reads are open passes the check with any token.
                    anyhow::ensure!(!is_unauthorized(&error), "a token was refused");
                    self.check().await?;
                }
            }
        }
        Ok(())
    }

    async fn check(&self) -> anyhow::Result<()> {
        if let Some(target) = &self.target {
            let checked = Runs::of(target).check().await;
            checked.with_context(|| format!("cannot use the radiator at {}", target.url))?;
        }
        let checked = self.source.check().await.map_err(anyhow::Error::new);
        let is_refused = checked.as_ref().is_err_and(is_unauthorized);
        checked.context(match self.source {
            Source::Radiator(_) if is_refused => {
                "cannot read the source with RADIATOR_SOURCE_TOKEN"
            }
            _ => "cannot read the source",
        })
    }

    async fn select(&self, tally: &mut Tally) -> anyhow::Result<Vec<Entry>> {
        let listed = self.source.list().await.context("cannot list the runs")?;
        anyhow::ensure!(!listed.is_empty(), "the source lists no runs");
        let unreadable = |error: &anyhow::Error| {
            error!("{}", text::line(&format!("{error:#}"), 600));
            *tally.entry(Fate::Failed).or_default() += 1;
        };
        let errors = listed.iter().filter_map(|item| item.as_ref().err());
        errors.for_each(unreadable);
        let mut entries = Vec::from_iter(listed.into_iter().flatten());
        entries.retain(|entry| self.selection.has(&entry.run));
        entries.sort_by_key(Entry::turn);
        Ok(entries)
    }

    async fn import(&self, entry: &Entry) -> anyhow::Result<Fate> {
        let near = match &self.target {
            Some(target) => Runs::of(target).near(entry).await?,
            None => Vec::new(),
        };
        let copy = near.iter().find(|held| held.is_copy_of(entry));
        let can_place = |copy: &Entry| copy.run.env.is_none() && self.source.env().is_some();
        let is_done = |copy: &Entry| copy.covers(entry) && !can_place(copy);
        if !self.force && copy.is_some_and(is_done) {
            return Ok(Fate::Present);
        }
        if entry.may_be_running(Utc::now()) {
            return Ok(Fate::Running);
        }
        let twin = self.twin(entry, &near).await?;
        if twin.as_ref().is_some_and(|(twin, _)| twin.covers(entry)) {
            return Ok(Fate::Twin);
        }
        let Some(mut saved) = self.source.read(entry).await? else {
            return Ok(Fate::Empty);
        };
        if let Some((twin, held)) = twin {
            saved = twin.absorb(&held.results, saved);
        } else if let Some(copy) = copy {
            if !self.force && self.has_all_of(copy, &saved).await? {
                return Ok(Fate::Present);
            }
            // An earlier import may have read the logs.
            if let Some(target) = self.target.as_ref().filter(|_| self.source.omits_ranks()) {
                leave_out(&mut saved, &Runs::of(target).results(copy).await?.results);
            }
            saved.run.run_id = copy.run.run_id;
            saved.run.env = saved.run.env.or(copy.run.env.clone());
        }
        let fate = saved.run.env.as_ref().map(|_| Fate::Imported);
        if let Some(target) = self.target.clone().filter(|_| !self.dry_run) {
            let uploaded = Upload::replay(target, saved).await;
            uploaded.context("the radiator did not take it")?;
        }
        Ok(fate.unwrap_or(Fate::Unplaced))
    }

    /// Whether a copy that lacks results lacks only those that the source does.
    async fn has_all_of(&self, copy: &Entry, saved: &SavedRun) -> Result<bool, Failure> {
        let is_alike = copy.is_incomplete && copy.finish == saved.finish;
        let Some(target) = self.target.as_ref().filter(|_| is_alike) else {
            return Ok(false);
        };
        let held = Runs::of(target).results(copy).await?;
        Ok(held.results.len() >= saved.results.len()
            && held.performance.len() >= saved.performance.len())
    }

    /// The same run as the other dashboard had it, with the results that the target holds.
    async fn twin<'a>(
        &self,
        entry: &Entry,
        near: &'a [Entry],
    ) -> anyhow::Result<Option<(&'a Entry, ResultBatch)>> {
        let alike = Vec::from_iter(near.iter().filter(|held| held.may_be_twin_of(entry)));
        let Some(target) = self.target.as_ref().filter(|_| !alike.is_empty()) else {
            return Ok(None);
        };
        let own = self.source.glance(entry).await?;
        for other in alike {
            let held = Runs::of(target).results(other).await?;
            let envs = self.source.env().zip(other.run.env.as_ref());
            let are_apart = envs.is_some_and(|(given, its)| given != its);
            if have_same_answers(&own.results, &held.results, are_apart) {
                return Ok(Some((other, held)));
            }
        }
        Ok(None)
    }
}

fn is_unauthorized(error: &anyhow::Error) -> bool {
    let status = error.downcast_ref::<Failure>().and_then(|it| it.status);
    status == Some(reqwest::StatusCode::UNAUTHORIZED)
}
