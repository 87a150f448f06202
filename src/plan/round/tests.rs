use super::*;
use crate::api::Gate;
use crate::api::yaml::parse;
use crate::plan::fixtures::{at, config};

const HOUR: i64 = 3600;

/// A RunCycle of two steps, and an operator that does what the plan says.
struct Cycle {
    resource: RunCycle,
    status: RoundStatus,
    config: Config,
    announced: Vec<Absence>,
    now: i64,
}

impl Cycle {
    fn new(fields: &str) -> Self {
        let resource = parse(&format!(
            "{{metadata: {{name: ci, uid: u, generation: 1, creationTimestamp: '1970-01-01T00:00:00Z'}},
              spec: {{environment: lab, steps: [{{name: one, suite: {{name: s}}}}, {{name: two, suite: {{name: s}}}}], {fields}}}}}"
        ));
        let mut cycle = Self {
            resource,
            status: RoundStatus::default(),
            config: config(),
            announced: Vec::new(),
            now: 0,
        };
        cycle.at(0);
        cycle
    }

    fn see(&mut self, child: impl Fn(&StepStatus) -> Child) {
        let (status, absence) = advance(
            &self.resource,
            &self.status,
            child,
            &self.config,
            at(self.now),
        );
        self.announced.extend(absence);
        self.status = status;
    }

    /// Reconciles at that second, until nothing more changes.
    fn at(&mut self, second: i64) -> &mut Self {
        self.now = second;
        for _ in 0..3 {
            self.see(|_| Child::Unseen);
        }
        let settled = self.status.clone();
        self.see(|_| Child::Unseen);
        assert_eq!(self.status, settled);
        self
    }

    /// Creates the current step's TestRun, and sees it become `child`.
    fn step(&mut self, child: Child) -> &mut Self {
        let index = current(&self.status).unwrap();
        self.status.steps[index].uid = Some("child".into());
        let name = self.status.steps[index].test_run.clone();
        self.see(|step| {
            if step.test_run == name {
                child.clone()
            } else {
                Child::Unseen
            }
        });
        self
    }

    fn pass_round(&mut self) -> &mut Self {
        self.step(passing()).step(passing())
    }

    fn edit(&mut self, change: impl FnOnce(&mut crate::api::RunCycleSpec)) -> &mut Self {
        change(&mut self.resource.spec);
        *self.resource.metadata.generation.get_or_insert(0) += 1;
        self.at(self.now)
    }

    fn annotate(&mut self, key: &str, value: &str) -> &mut Self {
        let annotations = self.resource.metadata.annotations.get_or_insert_default();
        annotations.insert(key.into(), value.into());
        self.at(self.now)
    }

    /// The round, the phase and Ready.
    fn state(&self) -> (i32, Phase, Truth) {
        let ready = self.status.conditions.status(Ready);
        (self.status.round.unwrap_or(0), self.status.phase, ready)
    }

    fn says(&self, type_: crate::api::ConditionType) -> &str {
        &self.status.conditions.get(type_).unwrap().message
    }
}

fn child(phase: Phase, passed: Truth, reported: Truth) -> Child {
    let mut status = TestRunStatus {
        phase,
        ..TestRunStatus::default()
    };
    status.conditions.set(Passed, passed, "", "");
    status
        .conditions
        .set(Reported, reported, "", "Refused by slack.");
    Child::Found(Box::new(status))
}

fn passing() -> Child {
    child(Phase::Completed, Truth::True, Truth::True)
}

#[test]
fn every_step_runs_and_the_round_is_executed_only_if_all_were() {
    let mut cycle = Cycle::new("");
    cycle.step(Child::Gone);
    assert_eq!(cycle.status.step.as_deref(), Some("2/2 two"));
    assert_eq!(cycle.status.conditions.status(Executed), Truth::Unknown);

    cycle.step(passing()).at(9);
    assert_eq!(cycle.state(), (1, Phase::Failed, Truth::False));
    assert_eq!(cycle.status.conditions.status(Executed), Truth::False);
    assert_eq!(cycle.status.conditions.status(Passed), Truth::Unknown);
}

#[test]
fn a_step_that_cannot_be_created_keeps_its_first_cause_and_then_fails() {
    let mut step = StepStatus::default();
    let mut refused = |why, second| {
        refuse(&mut step, why, Duration::from_secs(60), at(second));
        (step.phase, step.message.ends_with(why))
    };
    assert_eq!(refused("request 1", 0), (Phase::Pending, true));
    assert_eq!(refused("request 2", 60), (Phase::Pending, false));
    assert_eq!(refused("request 3", 61), (Phase::Failed, true));
}

#[test]
fn a_round_that_would_not_fit_in_its_status_fails_and_is_announced() {
    let mut cycle = Cycle::new("");
    let padding = parse(&format!("{{padding: {}}}", "x".repeat(PLAN_BYTES)));
    cycle
        .pass_round()
        .edit(|spec| spec.steps[1].suite.as_mut().unwrap().query_parameters = Some(padding));
    assert_eq!(cycle.state(), (2, Phase::Failed, Truth::False));
    assert!(cycle.says(Ready).contains("256 KiB"));
    assert!(serde_json::to_vec(&cycle.status).unwrap().len() < 4096);
    assert_eq!(cycle.announced.len(), 1);
}

#[test]
fn failing_tests_block_only_the_strict_gate_and_changing_the_gate_runs_nothing() {
    let mut cycle = Cycle::new("");
    cycle
        .step(child(Phase::Completed, Truth::False, Truth::False))
        .step(passing());
    assert_eq!(cycle.state(), (1, Phase::Completed, Truth::True));
    assert_eq!(cycle.says(Passed), "Did not pass: one.");
    assert_eq!(cycle.says(Reported), "Step one: Refused by slack.");

    cycle.edit(|spec| spec.controls.gate = Some(Gate::Passed));
    assert_eq!(cycle.state(), (1, Phase::Completed, Truth::False));
}

#[test]
fn an_edit_waits_for_the_round_whose_ready_never_answers_for_it() {
    let mut cycle = Cycle::new("");
    let first = cycle.status.steps[0].test_run.clone();
    let revision = |cycle: &Cycle| {
        cycle.status.steps[1]
            .planned
            .clone()
            .unwrap()
            .terms
            .revision
    };
    cycle
        .edit(|spec| spec.terms.revision = Some("v2".into()))
        .step(passing());
    assert_eq!((cycle.state().0, revision(&cycle)), (1, None));

    cycle.step(passing());
    assert_eq!(cycle.state(), (1, Phase::Pending, Truth::Unknown));
    cycle.at(1);
    assert_eq!((cycle.state().0, revision(&cycle)), (2, Some("v2".into())));
    assert_ne!(cycle.status.steps[0].test_run, first);
}

#[test]
fn a_suspended_resource_begins_with_the_spec_that_it_has_when_it_resumes() {
    let mut cycle = Cycle::new("suspend: true");
    cycle.edit(|spec| spec.terms.revision = Some("v2".into()));
    assert_eq!(cycle.state(), (0, Phase::Suspended, Truth::Unknown));
    cycle
        .edit(|spec| spec.controls.suspend = None)
        .pass_round()
        .at(9);
    assert_eq!(cycle.state(), (1, Phase::Completed, Truth::True));
}

#[test]
fn each_rerun_value_starts_one_round_or_repeats_one_step() {
    let mut cycle = Cycle::new("");
    cycle
        .annotate(RERUN, "a")
        .pass_round()
        .at(1)
        .pass_round()
        .at(2);
    assert_eq!(cycle.state(), (2, Phase::Completed, Truth::True));
    assert_eq!(cycle.status.last_rerun.as_deref(), Some("a"));

    let before = cycle.status.steps.clone();
    cycle.annotate(RERUN, "one@b");
    assert_eq!(cycle.state(), (2, Phase::Pending, Truth::Unknown));
    assert_ne!(cycle.status.steps[0].test_run, before[0].test_run);
    assert_eq!(cycle.status.steps[1], before[1]);

    cycle.step(passing()).annotate(RERUN, "three@c");
    assert_eq!(cycle.state(), (2, Phase::Completed, Truth::True));
    assert!(cycle.status.note.unwrap().contains("which has: one, two"));
}

#[test]
fn a_cancel_drops_the_steps_to_come_and_is_not_kept_for_the_next_round() {
    let mut cycle = Cycle::new("");
    cycle.step(child(Phase::Running, Truth::Unknown, Truth::Unknown));
    cycle.annotate(CANCEL, "a");
    assert!(cycle.status.cancelled && cycle.status.phase == Phase::Running);

    cycle.step(child(Phase::Cancelled, Truth::Unknown, Truth::True));
    assert_eq!(cycle.state(), (1, Phase::Cancelled, Truth::False));
    assert_eq!(cycle.status.conditions.status(Reported), Truth::True);

    cycle
        .annotate(CANCEL, "b")
        .annotate(RERUN, "c")
        .pass_round();
    assert_eq!(cycle.state(), (2, Phase::Completed, Truth::True));
}

#[test]
fn a_schedule_is_ready_throughout_and_runs_once_a_slot() {
    let mut cycle = Cycle::new("schedule: '@hourly'");
    assert_eq!(
        cycle.at(HOUR - 1).state(),
        (0, Phase::Scheduled, Truth::True)
    );
    assert_eq!(cycle.at(HOUR).state(), (1, Phase::Pending, Truth::True));

    cycle.step(Child::Gone).step(passing()).at(2 * HOUR - 1);
    assert_eq!(cycle.state(), (1, Phase::Scheduled, Truth::True));
    assert_eq!(cycle.status.conditions.status(Executed), Truth::False);
    assert_eq!(
        cycle.says(Ready),
        format!("The next round is at 1970-01-01T02:00:00Z. The last one: Step one: {DELETED}")
    );
    assert_eq!(first_slot_owed(&cycle.status), Some(at(HOUR)));

    cycle.at(2 * HOUR).pass_round();
    assert_eq!(first_slot_owed(&cycle.status), Some(at(3 * HOUR)));
    assert_eq!(cycle.announced, []);
}

#[test]
fn an_edit_to_a_scheduled_resource_fires_nothing() {
    let mut cycle = Cycle::new("schedule: '0 9 * * *'");
    cycle
        .at(2 * HOUR)
        .edit(|spec| spec.terms.revision = Some("v2".into()));
    cycle.edit(|spec| spec.timetable.schedule = Some("0 1 * * *".into()));
    assert_eq!(cycle.state(), (0, Phase::Scheduled, Truth::True));
    assert_eq!(cycle.status.next_run, Some(at(25 * HOUR)));
    assert_eq!(cycle.announced, []);
}

#[test]
fn slots_that_pass_while_nothing_may_start_are_announced_once() {
    let suspend =
        |value| move |spec: &mut crate::api::RunCycleSpec| spec.controls.suspend = Some(value);
    for cause in [
        "outage",
        "round",
        "suspension",
        "blackout",
        "shared blackout",
    ] {
        let mut cycle = Cycle::new("schedule: '@hourly', startingDeadline: 30m");
        cycle.at(HOUR);
        if cause != "round" {
            cycle.pass_round();
        }
        match cause {
            "suspension" => _ = cycle.edit(suspend(true)),
            "blackout" | "shared blackout" => {
                let blackout =
                    "{from: 1970-01-01T00:00:00Z, until: 1970-01-09T09:01:00Z, reason: r}";
                let name = if cause == "blackout" { "lab" } else { "prod" };
                let closed = cycle.config.environments.get_mut(name).unwrap();
                closed.blackouts.push(parse(blackout));
                closed.shares_load_with.push("lab".into());
            }
            _ => {}
        }
        for hour in (2..=201).filter(|_| cause != "outage") {
            cycle.at(hour * HOUR);
        }
        cycle.now = 201 * HOUR + 60;
        if cause == "round" {
            cycle.pass_round();
        }
        cycle.edit(suspend(false));
        assert_eq!(cycle.state().0, 2, "{cause}");
        assert_eq!(cycle.status.schedule.unwrap().missed_slots, 199, "{cause}");
        let [absence] = &cycle.announced[..] else {
            panic!("{cause}: {:?}", cycle.announced);
        };
        assert!(
            absence
                .message
                .starts_with("199 slots from 1970-01-01T02:00:00Z on")
        );
    }
}

#[test]
fn a_slot_past_its_starting_deadline_starts_nothing() {
    let mut cycle = Cycle::new("schedule: '@daily'");
    assert_eq!(
        cycle.at(31 * HOUR).state(),
        (0, Phase::Scheduled, Truth::True)
    );
    assert_eq!(cycle.announced.len(), 1);
    assert!(
        cycle.announced[0]
            .message
            .ends_with("startingDeadline of 6h has passed.")
    );
}

#[test]
fn an_unknown_zone_stalls_the_schedule_and_is_announced() {
    let mut cycle = Cycle::new("schedule: '@hourly', timeZone: America/NewYork");
    assert_eq!(cycle.at(9 * HOUR).state(), (0, Phase::Failed, Truth::False));
    assert!(
        cycle
            .says(Ready)
            .contains("\"America/NewYork\" is not a time zone")
    );
    assert_eq!(cycle.announced.len(), 1);

    cycle.edit(|spec| spec.timetable.time_zone = None);
    assert_eq!(cycle.state(), (0, Phase::Scheduled, Truth::True));
}
