//! Closes records that lost their grant, and removes those that have done their job.

use std::sync::Arc;

use chrono::Utc;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use tracing::warn;

use super::{Record, surplus};
use crate::api::{DeliveryState, Destination, Duration, TestRun};
use crate::operator::{Context, explain};
use crate::plan::Attempt;
use crate::results::{Outcome, Reason};

const INTERVAL: Duration = Duration::from_secs(5);

pub async fn run(context: Arc<Context>) {
    loop {
        if let Err(error) = tidy(&context).await {
            warn!("cannot tidy the outbox: {}", explain(&error));
        }
        tokio::time::sleep(INTERVAL.std()).await;
    }
}

async fn tidy(context: &Context) -> kube::Result<()> {
    let outbox = &context.outbox;
    // A grant is entered before its record is opened, so the ledger is read second.
    let records = outbox.records();
    let ledger = context.ledger.get();
    let surplus = surplus(&records);
    for (age_rank, record) in records.iter().enumerate() {
        if ledger.grants.contains_key(&record.attempt.id) {
            continue;
        }
        let Attempt {
            id,
            name,
            namespace,
            ..
        } = &record.attempt;
        if record.outcome.is_none() {
            // Another operator may have made the grant.
            context.ledger.refresh().await?;
            if context.ledger.get().grants.contains_key(id) {
                continue;
            }
            let lost = Outcome::new(
                Reason::Lost,
                "Its grant was removed from the ledger.",
                Utc::now(),
            );
            let outcome = record.reported.clone().unwrap_or(lost);
            outbox
                .update(*id, |record| record.close(outcome.clone(), None))
                .await?;
        }
        let makes_way = age_rank < surplus && !record.awaits_radiator();
        if makes_way && !record.is_settled() {
            let why = "The outbox needed the room before it was delivered.";
            outbox.update(*id, |record| record.give_up(why)).await?;
        }
        // Without a radiator this is the only copy, so it stays until the room is needed.
        let is_only_copy =
            record.delivery(Destination::Radiator).state == DeliveryState::NotConfigured;
        let run = context.runs.get(&ObjectRef::new(name).within(namespace));
        let is_needed = run.is_some_and(|run| still_needs(&run, record));
        if record.is_settled() && !is_needed && (!is_only_copy || makes_way) {
            // The cache may not have heard of this attempt at all.
            let live = context.live_run(&record.attempt).await?;
            if !live.is_some_and(|run| still_needs(&run, record)) {
                outbox.remove(*id).await?;
            }
        }
    }
    Ok(())
}

/// Until the run's status has all that the record says, the record is what stops it running again.
fn still_needs(run: &TestRun, record: &Record) -> bool {
    let is_told = run.status.as_ref().is_some_and(|status| {
        let mut deliveries = status.destinations.iter();
        status.phase.is_finished() && deliveries.all(|delivery| delivery.state.is_settled())
    });
    let attempt = &record.attempt;
    run.uid().as_ref() == Some(&attempt.uid) && Attempt::id_of(run) == attempt.id && !is_told
}
