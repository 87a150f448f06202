//! Waits for the work that a write asked for, and for no earlier work.

use std::io::{self, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;
use tracing::{info, warn};

use super::handle::{Handle, Seen, State, typed};
use crate::api::ConditionType::{Executed, Passed, Ready};
use crate::api::{Phase, Truth, annotation};
use crate::cli::launch::DID_NOT_PASS;
use crate::operator::remote::refused;
use crate::plan::Steps;
use crate::results::Reason;
use crate::text;

pub const OUT_OF_TIME: u8 = 124;

/// Follows the attempt or round that `written` asks for, says how it ended, and gives its exit status.
pub async fn to_its_end(handle: &Handle, written: &Seen) -> anyhow::Result<u8> {
    let mut told = String::new();
    let last = until(handle, written, |seen| {
        let state = answer(written, seen)?;
        let news = state.as_ref().map_or(
            "Waiting for the operator, or for the attempt that is under way.".into(),
            news,
        );
        let has_ended = state.is_some_and(|state| state.has_ended());
        if !has_ended && news != told {
            info!("{handle}: {news}");
            told = news;
        }
        Ok(has_ended)
    });
    let state = State::of(&last.await?);
    // A closed pipe does not change what happened.
    write!(io::stdout(), "{}", summary(handle, &state)).ok();
    Ok(match state.conditions.status(Executed) {
        Truth::True if must_pass(written) && state.conditions.status(Passed) != Truth::True => {
            DID_NOT_PASS
        }
        Truth::True => 0,
        _ if only_ran_out_of_time(handle, written, &state).await => OUT_OF_TIME,
        _ => 1,
    })
}

/// Watches the resource that was `written` until it is as wanted. Outages of the API server pass.
pub async fn until(
    handle: &Handle,
    written: &Seen,
    mut is_wanted: impl FnMut(&Seen) -> anyhow::Result<bool>,
) -> anyhow::Result<Seen> {
    let versions = watcher::watch_object(handle.api.clone(), &handle.name);
    let mut versions = pin!(versions.default_backoff());
    // An API server that has just restarted refuses everyone for a moment.
    let (mut patience, mut refused_since) = (Duration::ZERO, None);
    while let Some(version) = versions.next().await {
        match version {
            Ok(Some(seen)) if seen.uid() == written.uid() => {
                (patience, refused_since) = (Duration::from_mins(1), None);
                if is_wanted(&seen).with_context(|| handle.to_string())? {
                    return Ok(seen);
                }
            }
            Ok(_) => bail!("{handle} was deleted"),
            Err(
                watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error),
            ) if matches!(&error, kube::Error::Api(status) if [401, 403, 404].contains(&status.code))
                && refused_since.get_or_insert(Instant::now()).elapsed() >= patience =>
            {
                return Err(refused(error).context(format!("cannot follow {handle}")));
            }
            Err(error) => warn!("Lost sight of {handle}, and trying again: {error}"),
        }
    }
    bail!("the watch on {handle} ended")
}

/// The status of `seen`, once it is about the work that `written` asked for.
fn answer(written: &Seen, seen: &Seen) -> anyhow::Result<Option<State>> {
    let work = |seen| typed(seen).map(|resource| resource.digest());
    // An edit of a schedule leaves the round that is under way alone.
    ensure!(
        seen.spec.get("schedule").is_some() || work(written) == work(seen),
        "it has been edited since, so its result would be about another spec"
    );
    let (before, state) = (State::of(written), State::of(seen));
    let asked = |seen: &Seen| seen.annotations().get(annotation::RERUN).cloned();
    let is_pending = asked(seen).is_some_and(|token| Some(token) != state.last_rerun);
    // Whoever asks after us gets an attempt that also began after our write.
    let is_overtaken = state.last_rerun != before.last_rerun && !is_pending;
    let is_taken_up =
        asked(written).is_none() || state.last_rerun == asked(written) || is_overtaken;
    ensure!(
        is_taken_up || is_pending,
        "the request to run it again was taken back"
    );
    let is_current = is_taken_up && Some(state.observed_generation) >= written.metadata.generation;
    Ok(is_current.then_some(state))
}

fn must_pass(seen: &Seen) -> bool {
    seen.spec.get("gate").and_then(Value::as_str) == Some("Passed")
}

async fn only_ran_out_of_time(handle: &Handle, seen: &Seen, state: &State) -> bool {
    let ran_out = |state: &State| {
        let reason: &str = Reason::TimeLimitExceeded.into();
        let executed = state.conditions.get(Executed);
        executed.is_some_and(|executed| executed.reason == reason)
    };
    if state.steps.is_empty() {
        return ran_out(state);
    }
    let (client, namespace) = (handle.api.clone().into_client(), seen.namespace());
    let namespace = namespace.unwrap_or_default();
    for step in (state.steps.iter()).filter(|step| step.phase != Phase::Completed) {
        let child = Handle::of_kind(&client, &namespace, "TestRun", &step.test_run);
        let child = child.api.get(&step.test_run).await;
        if !child.is_ok_and(|child| ran_out(&State::of(&child))) {
            return false;
        }
    }
    true
}

fn news(state: &State) -> String {
    let progress = state.progress.as_deref().unwrap_or_default();
    text::line(&format!("{} {progress}", state.message(Ready)), 1024)
}

fn summary(handle: &Handle, state: &State) -> String {
    let [executed, passed] = [Executed, Passed].map(|type_| state.conditions.status(type_));
    let verdict = match (executed, passed) {
        (Truth::True, Truth::True) => "passed",
        (Truth::True, Truth::False) => "did not pass",
        (Truth::True, Truth::Unknown) => "has no verdict",
        _ => "did not happen",
    };
    let line = |label: &str, message: &str, link: &Option<String>| {
        let link = link.as_deref().unwrap_or_default();
        text::line(&format!("{label}: {message} {link}"), 2048) + "\n"
    };
    let why = state.message(if executed == Truth::True {
        Passed
    } else {
        Executed
    });
    // The message of a round that happened is its verdict.
    let label = match executed == Truth::True && !state.steps.is_empty() {
        true => handle.to_string(),
        false => format!("{handle} {verdict}"),
    };
    let whole = line(&label, why, &state.radiator_url);
    let steps = state.steps.iter();
    let steps =
        steps.map(|step| format!("  {}", line(&step.name, &step.message, &step.radiator_url)));
    whole + &steps.collect::<String>()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A TestRun of `suite` whose rerun annotation is `asked`, and whose status has taken up `taken`.
    fn seen(suite: &str, generations: [i64; 2], asked: Option<&str>, taken: Option<&str>) -> Seen {
        let annotations = asked.map(|token| json!({annotation::RERUN: token}));
        let run = json!({
            "apiVersion": "assay.run/v1alpha1",
            "kind": "TestRun",
            "metadata": {"name": "a", "generation": generations[0], "annotations": annotations},
            "spec": {"environment": "lab", "suite": {"name": suite}},
            "status": {"observedGeneration": generations[1], "lastRerun": taken},
        });
        serde_json::from_value(run).unwrap()
    }

    fn answers(written: &Seen, seen: &Seen) -> Result<bool, String> {
        let state = answer(written, seen).map_err(|error| error.to_string())?;
        Ok(state.is_some())
    }

    #[test]
    fn a_status_answers_once_it_has_taken_up_both_the_spec_and_the_request() {
        let (old, ours) = (Some("old"), Some("ours"));
        let written = seen("s", [2, 1], ours, old);
        for (generations, asked, taken, expected) in [
            ([2, 1], ours, old, false),
            ([2, 2], ours, old, false),
            ([2, 1], ours, ours, false),
            ([2, 2], ours, Some("earlier"), false),
            ([2, 2], ours, ours, true),
            ([2, 2], Some("later"), old, false),
            ([2, 2], Some("later"), Some("later"), true),
        ] {
            let now = seen("s", generations, asked, taken);
            assert_eq!(answers(&written, &now), Ok(expected), "{now:?}");
        }
    }

    #[test]
    fn a_new_resource_answers_once_the_operator_has_seen_it() {
        let written = seen("s", [1, -1], None, None);
        assert_eq!(answers(&written, &written), Ok(false));
        assert_eq!(answers(&written, &seen("s", [1, 1], None, None)), Ok(true));
    }

    #[test]
    fn work_that_will_never_be_answered_for_is_an_error() {
        let (old, ours) = (Some("old"), Some("ours"));
        let written = seen("s", [1, 1], ours, old);
        for (now, expected) in [
            (seen("other", [2, 2], ours, ours), "edited"),
            (seen("s", [1, 1], None, old), "taken back"),
            (seen("s", [1, 1], old, old), "taken back"),
        ] {
            assert!(answers(&written, &now).unwrap_err().contains(expected));
        }
    }
}
