//! Slack posts that belong to no one run: the boards of rounds, and the digest.
//!
//! They wait in the ConfigMap `assay-notices`, so they outlive their resource and this process.

use std::collections::VecDeque;
use std::sync::Arc;

use backon::BackoffBuilder;
use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};
use tracing::{info, warn};
use uuid::Uuid;

use super::courier;
use super::errands::Addresses;
use crate::api::{DeliveryState, Destination, Duration, Phase, RoundStatus};
use crate::operator::stored::{self, Data, Document, Stored};
use crate::operator::{Context, explain, json, labels};
use crate::plan::round;
use crate::plan::schedule::Schedule;
use crate::report::slack::{Author, Post, Progress, Round, RoundStep};
use crate::report::{Failure, PATIENCE};
use crate::{config, text};

const KEY: &str = "notices.json";
/// A ConfigMap holds 1 MiB.
const CAPACITY_BYTES: usize = 800 * 1024;
const REMEMBERED: usize = 200;
const DIGEST_DAYS: u8 = 7;
/// How long a digest waits for the radiator before its absence is announced.
const DIGEST_PATIENCE: TimeDelta = TimeDelta::hours(1);
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notices {
    waiting: Vec<Notice>,
    /// A round's end is seen again if its status could not be written.
    done: VecDeque<Uuid>,
    /// The digest's schedule, and the time up to which its slots have been taken.
    digest: Option<(config::Digest, DateTime<Utc>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Notice {
    id: Uuid,
    subject: Subject,
    progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Subject {
    Board(Round),
    Digest(DateTime<Utc>),
}

impl Notices {
    pub async fn open(api: &Api<ConfigMap>) -> kube::Result<Stored<Self>> {
        let metadata = ObjectMeta {
            name: Some("assay-notices".to_owned()),
            labels: Some(labels::of("notices", [])),
            ..ObjectMeta::default()
        };
        Stored::create(api, metadata, &Self::default()).await
    }

    /// Adds a notice once. If there is no room, the oldest make way.
    fn add(&mut self, id: Uuid, subject: Subject) {
        if self.done.contains(&id) || self.waiting.iter().any(|notice| notice.id == id) {
            return;
        }
        self.waiting.push(Notice {
            id,
            subject,
            progress: Progress::default(),
        });
        while json(self).len() > CAPACITY_BYTES && !self.waiting.is_empty() {
            let oldest = self.waiting.remove(0).subject;
            warn!("{oldest}: dropped, as Slack has not taken it and the room is needed");
        }
    }

    /// Records how far a notice has got, or that nothing is left of it.
    fn advance(&mut self, id: Uuid, progress: Option<&Progress>) {
        let Some(index) = self.waiting.iter().position(|notice| notice.id == id) else {
            return;
        };
        if let Some(progress) = progress {
            self.waiting[index].progress = progress.clone();
            return;
        }
        self.waiting.remove(index);
        self.done.push_front(id);
        self.done.truncate(REMEMBERED);
    }

    /// Takes the slot and adds its digest in one change, so no leader does so twice. A new or
    /// edited schedule owes nothing for the past, and the slots of an outage collapse into the last.
    fn take_slot(&mut self, wanted: Option<&config::Digest>, now: DateTime<Utc>) {
        match &self.digest {
            Some((digest, since)) if Some(digest) == wanted => {
                let week = Duration::from_mins(u32::from(DIGEST_DAYS) * 24 * 60);
                let schedule = Schedule::parse(&digest.schedule, digest.time_zone.as_deref());
                let Some(slot) = schedule.ok().and_then(|it| it.due(*since, now, week).start)
                else {
                    return;
                };
                let id = Uuid::from_u128(slot.timestamp().unsigned_abs().into());
                self.add(id, Subject::Digest(slot));
            }
            _ => {}
        }
        self.digest = wanted.map(|digest| (digest.clone(), now));
    }
}

/// Keeps the board of a round that has just ended. Call it before that status is written.
pub async fn announce_round<K: kube::Resource<DynamicType = ()>>(
    context: &Context,
    parent: &K,
    status: &RoundStatus,
) -> kube::Result<()> {
    let steps = status.steps.iter().map(|step| RoundStep {
        name: step.name.clone(),
        happened: step.phase == Phase::Completed,
        passed: step.passed,
        message: text::clip(&step.message, 200),
    });
    let (namespace, now) = (parent.namespace().unwrap_or_default(), Utc::now());
    let round = Round {
        origin: format!("{} {namespace}/{}", K::kind(&()), parent.name_any()),
        cycle_id: round::cycle_id(parent.meta(), status),
        started_at: status.ticket.map_or(now, |ticket| ticket.time),
        ended_at: status.finished_at.unwrap_or(now),
        steps: steps.collect(),
    };
    // A step that is run again has a new TestRun, and so its round a new board.
    let runs = String::from_iter(status.steps.iter().map(|step| step.test_run.as_str()));
    let id = Uuid::new_v5(&round.cycle_id, runs.as_bytes());
    update(context, |all| all.add(id, Subject::Board(round.clone()))).await
}

pub async fn run(context: Arc<Context>) {
    let (mut pauses, leading_since) = (courier::PAUSES.build(), Utc::now());
    loop {
        let pause = match make_the_round(&context, leading_since).await {
            Ok(()) => {
                pauses = courier::PAUSES.build();
                None
            }
            Err(failure) => pauses.next().max(failure.retry_after),
        };
        tokio::time::sleep(pause.unwrap_or(INTERVAL.std())).await;
    }
}

async fn make_the_round(context: &Context, leading_since: DateTime<Utc>) -> Result<(), Failure> {
    let (config, now) = (context.config(), Utc::now());
    if let Err(error) = update(context, |all| all.take_slot(config.digest.as_ref(), now)).await {
        warn!("cannot schedule the digest: {}", explain(&error));
    }
    let mut round = Ok(());
    for notice in &context.outbox.notices.get().waiting {
        let subject = &notice.subject;
        if let Subject::Board(board) = subject
            && now < board.ended_at.max(leading_since) + PATIENCE * 2
            && [Destination::Radiator, Destination::Slack]
                .into_iter()
                .any(|to| deliveries(context, board, to).contains(&DeliveryState::Pending))
        {
            continue;
        }
        match send(context, notice).await {
            Ok(()) => {}
            Err(failure) if failure.is_refusal() => {
                warn!("{subject}: refused by Slack: {failure}");
                context.counters.refusals(Destination::Slack).inc();
            }
            Err(failure) => {
                warn!("{subject}: not delivered to Slack yet: {failure}");
                if failure.retry_after.is_some() {
                    return Err(failure);
                }
                round = Err(failure);
                continue;
            }
        }
        record(context, notice, None).await;
    }
    round
}

async fn send(context: &Context, notice: &Notice) -> Result<(), Failure> {
    let Addresses { routes, author } = Addresses::read(context).await?;
    let Some(slack) = routes.slack? else {
        return Ok(());
    };
    let post = write(context, &notice.subject, &author).await?;
    let mut progress = notice.progress.clone();
    while let Some(further) = slack.send_next(&post, &progress).await? {
        progress = further;
        record(context, notice, Some(&progress)).await;
    }
    info!("{}: delivered to Slack", notice.subject);
    Ok(())
}

async fn write(context: &Context, subject: &Subject, author: &Author) -> Result<Post, Failure> {
    match subject {
        Subject::Board(round) => {
            let filings = deliveries(context, round, Destination::Radiator);
            let is_filed = filings.into_iter().all(DeliveryState::is_settled);
            Ok(author.knowing(is_filed).board(round).await)
        }
        Subject::Digest(slot) => match author.digest(DIGEST_DAYS, *slot).await {
            Err(failure) if Utc::now() > *slot + DIGEST_PATIENCE => {
                Ok(Author::missing_digest(&failure))
            }
            written => written,
        },
    }
}

/// Of the round's runs that the outbox still has.
fn deliveries(context: &Context, round: &Round, to: Destination) -> Vec<DeliveryState> {
    let records = context.outbox.records().into_iter();
    let own = records.filter(|record| record.run.cycle_id == Some(round.cycle_id));
    own.map(|record| record.delivery(to).state).collect()
}

/// Keeps trying, since a message that is not recorded would be sent again.
async fn record(context: &Context, notice: &Notice, progress: Option<&Progress>) {
    while let Err(error) = update(context, |all| all.advance(notice.id, progress)).await {
        warn!(
            "{}: cannot record its delivery: {}",
            notice.subject,
            explain(&error)
        );
        tokio::time::sleep(INTERVAL.std()).await;
    }
}

/// If somebody has deleted the ConfigMap, it is first made again from what this process knows.
async fn update(context: &Context, change: impl Fn(&mut Notices)) -> kube::Result<()> {
    let notices = &context.outbox.notices;
    match notices.update(&change).await {
        Err(error) if stored::is_not_found(&error) => {
            notices.refresh(|last| async { Ok(last) }).await?;
            notices.update(&change).await
        }
        updated => updated,
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Board(round) => write!(f, "the board of {}", round.origin),
            Self::Digest(slot) => write!(f, "the digest of {slot}"),
        }
    }
}

impl Document for Notices {
    fn encode(&self) -> Data {
        Data::from([(KEY.to_owned(), json(self))])
    }

    /// A damaged list of notices is no reason to run no tests.
    fn decode(data: Data) -> serde_json::Result<Self> {
        let read = serde_json::from_str(data.get(KEY).map_or("", String::as_str));
        let warn = |error: &_| warn!("assay-notices cannot be read, and starts afresh: {error}");
        Ok(read.inspect_err(warn).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The slots that wait after each of these looks at the clock, by a new leader each time.
    fn slots(looks: &[(&str, &str)]) -> Vec<String> {
        let mut notices = Notices::default();
        for (schedule, time) in looks {
            let digest = config::Digest {
                schedule: (*schedule).to_owned(),
                time_zone: Some("America/New_York".to_owned()),
            };
            notices.take_slot(Some(&digest), format!("2027-{time}:00Z").parse().unwrap());
            notices = Notices::decode(notices.encode()).unwrap();
        }
        let waiting = notices.waiting.iter();
        waiting.map(|notice| notice.subject.to_string()).collect()
    }

    #[test]
    fn a_slot_gives_one_digest_and_an_outage_only_its_last() {
        let times = ["01-04T13:51", "01-04T13:52", "01-04T13:53", "01-26T00:00"];
        assert_eq!(
            slots(&times.map(|time| ("52 8 * * 1", time))),
            ["04", "25"].map(|day| format!("the digest of 2027-01-{day} 13:52:00 UTC"))
        );
    }

    #[test]
    fn a_new_or_edited_schedule_fires_no_past_slot() {
        let looks = [
            ("52 8 * * 1", "01-04T14:00"),
            ("0 10 * * 1", "01-04T16:00"),
            ("0 10 * * 1", "01-04T16:01"),
        ];
        assert_eq!(slots(&looks), [""; 0]);
    }

    #[test]
    fn a_notice_that_has_been_sent_is_not_added_again() {
        let (mut notices, id) = (Notices::default(), Uuid::max());
        let add = |notices: &mut Notices| notices.add(id, Subject::Digest(DateTime::default()));
        add(&mut notices);
        add(&mut notices);
        assert_eq!(notices.waiting.len(), 1);
        notices.advance(id, None);
        add(&mut notices);
        assert!(notices.waiting.is_empty());
    }
}
