//! Queue to grants: who goes next, and what everyone else is waiting for.

use std::cmp::Reverse;
use std::collections::HashMap;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{Footprint, Grant, Ledger, State};
use crate::api::{Controls, Ticket};
use crate::config::Config;
use crate::text;

/// Past this place a waiter is told nothing that changes, so a long queue costs no writes.
const EXACT_PLACES: usize = 20;

/// An attempt that is allowed to run, and has no grant yet.
#[derive(Clone, Debug, Default)]
pub struct Waiter {
    pub id: Uuid,
    pub footprint: Footprint,
    pub controls: Controls,
    pub ticket: Ticket,
    /// When its queue timeout began to count.
    pub since: DateTime<Utc>,
}

impl Waiter {
    fn gives_up_at(&self) -> Option<DateTime<Utc>> {
        (!self.controls.is_suspended()).then(|| self.since + self.controls.queue_timeout())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Next,
    Waiting(Wait),
    /// With what it was waiting for.
    TimedOut(String),
}

/// The `Admitted` condition of a run that waits.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: &'static str,
    pub message: String,
}

impl Wait {
    pub const SUSPENDED: &str = "Suspended";

    pub fn outbox_full() -> Self {
        Self {
            reason: "OutboxFull",
            message: "The outbox is full of results that await the radiator. Runs start again once it has taken them.".into(),
        }
    }
}

/// The standing of each of `waiters`, which may come in any order.
///
/// The queue goes by priority and then by arrival. Nobody overtakes a waiter whose footprint meets
/// its own, so a wide one is not starved. One that could not start anyway holds up nobody.
pub fn standings(
    ledger: &Ledger,
    config: &Config,
    waiters: &[Waiter],
    is_outbox_full: bool,
    now: DateTime<Utc>,
) -> Vec<Standing> {
    let mut queue = Vec::from_iter(waiters.iter().enumerate());
    queue.sort_unstable_by_key(|(_, waiter)| {
        let priority = waiter.controls.priority.unwrap_or(0);
        (Reverse(priority), waiter.ticket, waiter.id)
    });
    let mut standings = vec![Standing::Next; waiters.len()];
    let mut waiting_for: HashMap<&str, usize> = HashMap::new();
    for (index, waiter) in queue {
        let wait = kept_out(config, waiter, now).or_else(|| {
            let places = waiter.footprint.iter().map(|environment| {
                let ahead = waiting_for.entry(environment).or_default();
                *ahead += 1;
                *ahead
            });
            in_line(ledger, &waiter.footprint, places.max().unwrap_or(1), now)
        });
        standings[index] = match wait.or_else(|| is_outbox_full.then(Wait::outbox_full)) {
            None => Standing::Next,
            Some(wait) if waiter.gives_up_at().is_some_and(|limit| limit <= now) => {
                let limit = waiter.controls.queue_timeout();
                Standing::TimedOut(format!(
                    "It waited for its queueTimeout of {limit}. {}",
                    wait.message
                ))
            }
            Some(wait) => Standing::Waiting(wait),
        };
    }
    standings
}

/// When a standing may next change though nothing is written.
pub fn next_change(
    config: &Config,
    waiters: &[Waiter],
    now: DateTime<Utc>,
) -> Option<DateTime<Utc>> {
    let environments = config.environments.values();
    let blackouts = environments.flat_map(|environment| &environment.blackouts);
    let edges = blackouts.flat_map(|blackout| [blackout.from, blackout.until]);
    let timeouts = waiters.iter().filter_map(Waiter::gives_up_at);
    edges.chain(timeouts).filter(|time| *time > now).min()
}

fn kept_out(config: &Config, waiter: &Waiter, now: DateTime<Utc>) -> Option<Wait> {
    if waiter.controls.is_suspended() {
        return Some(Wait {
            reason: Wait::SUSPENDED,
            message: "It starts once spec.suspend is no longer true.".to_owned(),
        });
    }
    let mut environments = waiter.footprint.iter();
    Some(Wait {
        reason: "Blackout",
        message: environments.find_map(|name| config.blackout(name, now))?,
    })
}

fn in_line(
    ledger: &Ledger,
    footprint: &Footprint,
    place: usize,
    now: DateTime<Utc>,
) -> Option<Wait> {
    let wait = |reason, message| Some(Wait { reason, message });
    if let Some(key) = ledger.unreadable.keys().next() {
        let message = format!(
            "The ledger's entry {key} cannot be read, so it counts as holding every environment. Once no runner pod is left, remove it from the ledger's ConfigMap."
        );
        return wait("LedgerUnreadable", message);
    }
    if place > EXACT_PLACES {
        let wanted = text::list(footprint);
        return wait(
            "Queued",
            format!("At least {EXACT_PLACES} runs are ahead in the queue for {wanted}."),
        );
    }
    let cause = match ledger.holder(footprint, now) {
        Some(grant) => hold(grant, footprint),
        None if place == 1 => return None,
        None => format!("An earlier run is waiting for {}", text::list(footprint)),
    };
    wait("Queued", format!("{cause}. Place in the queue: {place}."))
}

fn hold(grant: &Grant, wanted: &Footprint) -> String {
    let held = text::list(grant.step.footprint.intersection(wanted));
    let holder = &grant.attempt;
    let State::Ended(end) = &grant.state else {
        return format!("{holder} holds {held}");
    };
    let until = text::time(end.held_until);
    match end.unaccounted_pod {
        Some(_) => format!("{holder} holds {held} until {until}, as its pod may still be running"),
        None => {
            format!("{holder} may have left queries unanswered, so {held} settles until {until}")
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::api::yaml::parse;
    use crate::plan::fixtures::{at, ended, grant, ledger};

    fn config() -> Config {
        let blackout = "{from: 1970-01-01T01:00:00Z, until: 1970-01-01T02:00:00Z, reason: A demo}";
        Config::parse(format!("environments: {{y: {{blackouts: [{blackout}]}}}}").as_bytes())
            .unwrap()
    }

    /// Each is a footprint, and after a comma its controls. They arrive in order.
    fn waiters(queue: &[&str]) -> Vec<Waiter> {
        let waiter = |(sequence, text): (i64, &&str)| {
            let (names, controls) = text.split_once(',').unwrap_or((text, ""));
            Waiter {
                footprint: names.split(' ').map(str::to_owned).collect(),
                controls: parse(&format!("{{{controls}}}")),
                ticket: Ticket {
                    time: at(0),
                    sequence,
                },
                ..Waiter::default()
            }
        };
        (0..).zip(queue).map(waiter).collect()
    }

    fn told(ledger: &Ledger, queue: &[&str], now: i64) -> Vec<String> {
        let message = |standing| match standing {
            Standing::Next => "next".to_owned(),
            Standing::Waiting(wait) => wait.message,
            Standing::TimedOut(message) => message,
        };
        let standings = standings(ledger, &config(), &waiters(queue), false, at(now));
        standings.into_iter().map(message).collect()
    }

    #[test]
    fn a_wide_footprint_is_not_overtaken_and_a_disjoint_one_goes_at_once() {
        assert_eq!(
            told(&ledger([grant("a", &["x"])]), &["x y", "y", "z"], 0),
            [
                "TestRun team/a holds x. Place in the queue: 1.",
                "An earlier run is waiting for y. Place in the queue: 2.",
                "next",
            ]
        );
    }

    #[test]
    fn priority_comes_before_arrival() {
        let told = told(&ledger([]), &["x, priority: -1", "x", "x, priority: 5"], 0);
        assert!(told[0].ends_with("queue: 3.") && told[1].ends_with("queue: 2."));
        assert_eq!(told[2], "next");
    }

    #[test]
    fn a_run_that_is_suspended_or_blacked_out_holds_up_nobody() {
        let queue = ["x, suspend: true", "x y", "x"];
        assert_eq!(
            told(&ledger([]), &queue, 3600),
            [
                "It starts once spec.suspend is no longer true.",
                "Environment y is in a blackout until 1970-01-01T02:00:00Z: A demo",
                "next"
            ]
        );
        assert_eq!(told(&ledger([]), &queue, 7200)[1], "next");
        let wake = next_change(&config(), &waiters(&queue), at(3600));
        assert_eq!(wake, Some(at(7200)));
    }

    #[test]
    fn every_wait_but_a_suspension_has_a_limit() {
        let (held, day) = (ledger([grant("a", &["x"])]), 24 * 3600);
        let queue = ["x, queueTimeout: 1m", "x", "x, suspend: true", "z"];
        let gave_up = |now| {
            let told = told(&held, &queue, now);
            Vec::from_iter(told.iter().map(|told| told.contains("queueTimeout")))
        };
        assert_eq!(gave_up(59), [false; 4]);
        assert_eq!(gave_up(60), [true, false, false, false]);
        assert_eq!(gave_up(day), [true, true, false, false]);
        assert_eq!(
            next_change(&config(), &waiters(&queue), at(0)),
            Some(at(60))
        );
    }

    #[test]
    fn the_wait_for_room_in_the_outbox_has_a_limit_too() {
        let waiters = waiters(&["x, queueTimeout: 1m"]);
        let standing = |now| standings(&ledger([]), &config(), &waiters, true, at(now)).remove(0);
        assert_eq!(standing(59), Standing::Waiting(Wait::outbox_full()));
        assert_matches!(standing(60), Standing::TimedOut(why) if why.contains("outbox is full"));
    }

    #[test]
    fn an_environment_is_free_once_it_has_settled() {
        let ledger = ledger([Grant {
            state: ended(100, None),
            ..grant("a", &["x"])
        }]);
        assert!(told(&ledger, &["x"], 99)[0].contains("x settles until 1970-01-01T00:01:40Z"));
        assert_eq!(told(&ledger, &["x"], 100), ["next"]);
    }

    #[test]
    fn the_back_of_a_long_queue_hears_nothing_new_when_it_moves() {
        let before = told(&ledger([grant("a", &["x"])]), &["x"; 30], 0);
        let after = told(&ledger([grant("b", &["x"])]), &["x"; 29], 0);
        assert!(before[19].ends_with("queue: 20."));
        assert_eq!(before[21..], after[20..]);
    }
}
