//! The resources that users apply, and the status that Assay writes on them.
//!
//! These types are the source of `crds/`. Their doc comments are what `kubectl explain` shows.

pub mod annotation;
mod condition;
mod duration;
pub mod free_form;
mod golden;
mod guarded;
pub mod manifest;
mod matrix;
mod performance;
mod policy;
mod program;
mod round;
mod rules;
mod schema;
mod status;
mod test_run;
mod work;
pub mod yaml;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use condition::{Condition, ConditionType, Conditions, Truth};
pub use duration::Duration;
pub use golden::Golden;
pub use guarded::Guarded;
pub use matrix::{Matrix, Parameter, Parameters};
pub use performance::{Checkpoint, Performance, Profile, Ramp, Stage};
pub use policy::{Controls, Expect, Gate, Terms, Timetable};
pub use program::{Files, Program};
pub use round::{CycleStep, RunCycle, RunCycleSpec, Sweep, SweepRun, SweepSpec};
pub use status::{
    Counts, DeliveryState, DeliveryStatus, Destination, Phase, RoundStatus, ScheduleStatus,
    StepStatus, TestRunStatus, Ticket,
};
pub use test_run::{QueryType, Suite, SuiteSource, Target, TestRun, TestRunSpec};
pub use work::Work;

pub fn crds() -> [CustomResourceDefinition; 3] {
    [TestRun::crd(), Sweep::crd(), RunCycle::crd()]
}
