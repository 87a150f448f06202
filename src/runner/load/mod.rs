//! Load tests.
//!
//! A `plan` is a `ramp` of stages, or a `search` for the knee. The `engine` holds each stage,
//! sending the `corpus` to the `target`. Its samples become `figures`, and those `findings`, which
//! go out as a `summary`, a `report` and other `files`.

mod answers;
mod corpus;
mod engine;
mod figures;
mod files;
mod findings;
mod generator;
mod pace;
mod plan;
mod ramp;
mod report;
mod search;
mod stats;
mod stopwatch;
mod summary;
mod target;
#[cfg(test)]
mod tests;

use std::time::Duration;

use tracing::info;

use super::Emitter;
use super::http::Client;
use super::translator::registry::Destination;
use crate::api::{self, Profile, Truth};
use crate::plan::{Refusal, Step};
use crate::results::{Event, Judgement, Reason};
use crate::text;
use plan::Plan;
use ramp::{Listener, State, Test};
use target::Target;

/// A test case that asks for load. Its assets and timings are not used.
pub struct Case {
    pub id: String,
    pub asset_id: String,
    pub profile: Profile,
}

/// Cases with a plan each, which together fit the time limit.
pub struct Schedule(Vec<(Case, Plan)>);

impl Schedule {
    pub fn new(step: &Step, suite: &api::Suite, cases: Vec<Case>) -> Result<Self, Refusal> {
        let spec = suite.performance.clone().unwrap_or_default();
        let planned =
            |case: Case| Plan::new(&spec, step.target.layer, case.profile).map(|plan| (case, plan));
        let all: Vec<_> = cases.into_iter().map(planned).collect::<Result<_, _>>()?;
        let rests = all.iter().skip(1).map(|(_, plan)| plan.cooldown);
        let length: Duration = all.iter().map(|(_, plan)| plan.length()).chain(rests).sum();
        if length >= step.time_limit.std() {
            return Err(Refusal {
                reason: Reason::PlanTooLong,
                message: format!(
                    "The load test needs {}, and then time for its last queries to end, but the time limit is {}. Raise timeLimit, or shorten performance.stages.",
                    api::Duration::from(length),
                    step.time_limit
                ),
            });
        }
        Ok(Self(all))
    }
}

/// The load tests that a run has begun. They are kept outside its future, to outlive a stop.
#[derive(Default)]
pub struct Tests(Vec<Test>);

impl Tests {
    pub(super) async fn run(
        &mut self,
        schedule: Schedule,
        client: &Client,
        destination: &Destination,
        emitter: &Emitter<'_>,
    ) {
        for (case, plan) in schedule.0 {
            if !self.0.is_empty() {
                tokio::time::sleep(plan.cooldown).await;
            }
            info!(
                "Load test {} ({}): {}, about {}",
                case.id,
                plan.series(),
                plan.loads(),
                api::Duration::from(plan.length())
            );
            let target = Target {
                client,
                layer: plan.layer,
                destination,
                pace: pace::Pace::starting_now(),
            };
            let test = Test {
                case_id: case.id,
                asset_id: case.asset_id,
                host: destination.url.to_string(),
                version: destination.version,
                stem: self.stem(destination, &plan),
                plan,
                stages: Vec::new(),
                answers: Default::default(),
                state: State::Running,
                current: None,
            };
            self.0.push_mut(test).run(&target, emitter).await;
        }
    }

    /// `<host>_<run type>`, numbered if an earlier case has taken that.
    fn stem(&self, destination: &Destination, plan: &Plan) -> String {
        let host = destination.url.url().authority();
        let mut host = crate::results::files::portable(host.trim_start_matches('.'));
        host.truncate(150);
        let run_type = plan.run_type();
        match self
            .0
            .iter()
            .filter(|test| test.plan.run_type() == run_type)
            .count()
        {
            0 => format!("{host}_{run_type}"),
            earlier => format!("{host}_{run_type}_{}", earlier + 1),
        }
    }

    /// Accounts for a test that was cut short, and sums up. None if there was no test.
    pub(super) fn close(&mut self, emitter: &Emitter<'_>) -> Option<Judgement> {
        self.0.last_mut()?.stop(emitter);
        let headlines = Vec::from_iter(self.0.iter().map(Test::headline));
        Some(Judgement {
            passed: Truth::all(self.0.iter().map(Test::passed)),
            summary: text::line(&headlines.join(". Then: "), 512),
        })
    }

    pub fn abandoned_any(&self) -> bool {
        self.0
            .iter()
            .flat_map(|test| &test.stages)
            .any(|stage| stage.all.abandoned > 0)
    }
}

impl Listener for Emitter<'_> {
    fn progress(&self, words: String) {
        self.send(Event::Progress(words));
    }

    fn measured(&self, test: &Test) {
        if let Some(stage) = test.stages.last() {
            info!("{stage}");
        }
        self.send(Event::Measured(Box::new(test.result()), test.files()));
    }
}
