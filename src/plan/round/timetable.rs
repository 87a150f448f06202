//! When a scheduled resource starts a round, and what it says in between.

use chrono::{DateTime, SubsecRound, Utc};
use kube::core::ObjectMeta;
use uuid::Uuid;

use super::{Absence, Rounds, current};
use crate::api::ConditionType::{Executed, Passed, Ready};
use crate::api::{Phase, RoundStatus, ScheduleStatus, Timetable, Truth};
use crate::config::Config;
use crate::plan::attempt::{derived_id, ticket_on_arrival};
use crate::plan::schedule::{Invalid, Missed, Schedule};
use crate::plan::{Place, resolve};
use crate::results::Reason;

pub enum Clock<'a> {
    None,
    Broken(Invalid),
    Set {
        timetable: &'a Timetable,
        schedule: Box<Schedule>,
        blackout: Option<String>,
    },
}

impl<'a> Clock<'a> {
    pub fn of(resource: &'a impl Rounds, config: &Config, now: DateTime<Utc>) -> Self {
        let timetable = resource.timetable();
        match Schedule::of(timetable) {
            None => Self::None,
            Some(Err(invalid)) => Self::Broken(invalid),
            Some(Ok(schedule)) => Self::Set {
                timetable,
                schedule: Box::new(schedule),
                blackout: blackout(resource, config, now),
            },
        }
    }

    /// Has a new schedule count from now, so that an edit never fires a past slot.
    pub fn set(
        &self,
        owner: &ObjectMeta,
        status: &mut RoundStatus,
        now: DateTime<Utc>,
    ) -> Option<Absence> {
        let Self::Set { timetable, .. } = self else {
            status.schedule = None;
            return self.breakage(owner, status);
        };
        // The operator may have been away when the resource was created.
        let is_as_created = owner.generation == Some(1) && status.schedule.is_none();
        let since = ticket_on_arrival(owner, (!is_as_created).then_some(now)).time;
        let cron = timetable.schedule.clone().unwrap_or_default();
        let state = status.schedule.get_or_insert_default();
        if (&state.cron, &state.time_zone) != (&cron, &timetable.time_zone) {
            (state.cron, state.time_zone) = (cron, timetable.time_zone.clone());
            (state.armed_at, state.handled_until) = (since, since);
        }
        None
    }

    fn breakage(&self, owner: &ObjectMeta, status: &RoundStatus) -> Option<Absence> {
        let (Self::Broken(invalid), Some(generation)) = (self, owner.generation) else {
            return None;
        };
        (status.observed_generation != generation).then(|| Absence {
            id: absence_id(owner, &format!("generation {generation}")),
            reason: Reason::InvalidSchedule,
            message: never_runs(invalid),
        })
    }

    /// The slot that is to start now. Slots are left alone while nothing may start, so that all
    /// that are missed in one stretch are announced together.
    pub fn take_slot(
        &self,
        resource: &impl Rounds,
        status: &mut RoundStatus,
        absence: &mut Option<Absence>,
        now: DateTime<Utc>,
    ) -> Option<DateTime<Utc>> {
        let Self::Set {
            timetable,
            schedule,
            blackout: None,
        } = self
        else {
            return None;
        };
        let state = status.schedule.as_mut()?;
        if resource.controls().is_suspended() {
            return None;
        }
        if status.phase == Phase::Suspended {
            state.armed_at = now.trunc_subsecs(0);
        }
        let due = schedule.due(state.handled_until, now, timetable.starting_deadline());
        if let Some(missed) = due.missed {
            let message = missed_message(schedule, missed, due.start.is_some(), timetable);
            state.missed_slots += missed.count as i64;
            state.last_missed = Some(message.clone());
            *absence = Some(Absence {
                id: absence_id(resource.meta(), &missed.first.to_rfc3339()),
                reason: Reason::MissedSlot,
                message,
            });
        }
        if due.start.is_some() || due.missed.is_some() {
            state.handled_until = now.trunc_subsecs(0);
        }
        state.last_slot = due.start.or(state.last_slot);
        due.start
    }

    /// A schedule that is valid is Ready, so that a sync never waits for next week's round.
    pub fn describe(&self, status: &mut RoundStatus, is_suspended: bool, now: DateTime<Utc>) {
        let is_idle = current(status).is_none();
        status.next_run = None;
        let (schedule, blackout) = match self {
            Self::None => return,
            Self::Broken(invalid) => {
                if is_idle {
                    status.phase = Phase::Failed;
                }
                let reason = Reason::InvalidSchedule.into();
                return status
                    .conditions
                    .set_ready(Truth::False, reason, &never_runs(invalid));
            }
            Self::Set {
                schedule, blackout, ..
            } => (schedule, blackout),
        };
        let handled = status.schedule.as_ref().map(|state| state.handled_until);
        let next = schedule.next_after(now.max(handled.unwrap_or(now)));
        status.next_run = next.filter(|_| !is_suspended);
        let said = |type_| Some(status.conditions.get(type_)?.message.clone());
        let sentences = if is_idle {
            status.phase = if is_suspended {
                Phase::Suspended
            } else {
                Phase::Scheduled
            };
            let next = match status.next_run {
                Some(next) => format!("The next round is at {}.", schedule.show(next)),
                None => "No round starts while spec.suspend is true.".to_owned(),
            };
            let happened = status.conditions.status(Executed) == Truth::True;
            let last = said(if happened { Passed } else { Executed });
            let last = last.map(|last| format!("The last one: {last}"));
            vec![Some(next), last, blackout.clone()]
        } else {
            vec![said(Ready)]
        };
        let message = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
        status
            .conditions
            .set_ready(Truth::True, &status.phase.to_string(), &message);
    }
}

/// A blackout of any environment that a step would load. The step could only wait for its end.
fn blackout(resource: &impl Rounds, config: &Config, now: DateTime<Utc>) -> Option<String> {
    let place = Place::Namespace(resource.meta().namespace.as_deref().unwrap_or_default());
    let steps = resource.steps().into_iter();
    let steps = steps.filter_map(|step| resolve(&step.spec, config, place).ok());
    let own = resource.environment().to_owned();
    let mut loaded = std::iter::once(own).chain(steps.flat_map(|step| step.footprint));
    loaded.find_map(|environment| config.blackout(&environment, now))
}

/// The first slot since a round last happened in full. A schedule is silent once that is long past.
pub fn first_slot_owed(status: &RoundStatus) -> Option<DateTime<Utc>> {
    let ScheduleStatus {
        cron,
        time_zone,
        armed_at,
        ..
    } = status.schedule.as_ref()?;
    let schedule = Schedule::parse(cron, time_zone.as_deref()).ok()?;
    schedule.next_after(status.last_executed.unwrap_or_default().max(*armed_at))
}

fn missed_message(
    schedule: &Schedule,
    missed: Missed,
    catches_up: bool,
    timetable: &Timetable,
) -> String {
    let first = schedule.show(missed.first);
    let slots = match missed.count {
        1 => format!("The slot at {first} was missed"),
        count => format!("{count} slots from {first} on were missed"),
    };
    let sequel = match catches_up {
        true => "One round starts now for the latest slot.".to_owned(),
        false => format!(
            "No round makes up for that, as the startingDeadline of {} has passed.",
            timetable.starting_deadline()
        ),
    };
    format!(
        "{slots}, during an earlier round, a suspension, a blackout or an outage of the operator. {sequel}"
    )
}

fn never_runs(invalid: &Invalid) -> String {
    format!("No round will start, because {invalid}.")
}

fn absence_id(owner: &ObjectMeta, key: &str) -> Uuid {
    Uuid::new_v5(&derived_id(owner, 0), key.as_bytes())
}
