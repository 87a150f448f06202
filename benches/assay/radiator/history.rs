//! Years of weekly cycles in four environments, as the calls that would have reported them.

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

pub const ENVS: [&str; 4] = ["dev", "ci", "test", "prod"];
/// Each with its number of assets. With four agents, a cycle has 5,000 agent results.
pub const SUITES: [(&str, usize); 3] = [
    ("mvp_tests", 1150),
    ("pathfinder_tests", 100),
    ("performance_tests", 0),
];
pub const AGENTS: [&str; 4] = ["ars", "shepherd-aragorn", "shepherd-arax", "shepherd-bte"];
/// Weeks repeat after this many, which keeps the cost of making them out of the upload.
pub const DISTINCT_WEEKS: usize = 11;
/// As both Assay and the Translator Test Harness send them.
const BATCH: usize = 50;

#[derive(Clone, Copy)]
pub struct Cycle {
    pub weeks_ago: usize,
    pub env: usize,
}

impl Cycle {
    pub fn id(self, what: &str) -> Uuid {
        let name = format!("{}/{}/{what}", self.weeks_ago, self.env);
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes())
    }

    pub fn start(self) -> DateTime<Utc> {
        Utc::now() - TimeDelta::days((7 * self.weeks_ago + ENVS.len() - self.env) as i64)
    }

    pub fn opening(self, suite: &str) -> Value {
        json!({
            "run_id": self.id(suite), "cycle_id": self.id("cycle"), "suite": suite, "env": ENVS[self.env],
            "started_at": self.start(), "trapi_version": "1.6.0", "harness_version": "bench",
            "labels": {"scenario": suite, "environment": ENVS[self.env]},
        })
    }
}

pub fn batches(week: usize, (suite, assets): (&str, usize)) -> Vec<Bytes> {
    let mut luck = fastrand::Rng::with_seed(week as u64);
    if assets == 0 {
        return vec![
            json!({"performance": [load_test(&mut luck)]})
                .to_string()
                .into(),
        ];
    }
    let kind = if suite == SUITES[0].0 {
        "acceptance"
    } else {
        "pathfinder"
    };
    let assets = Vec::from_iter((0..assets).map(|number| asset(kind, number, &mut luck)));
    let batch = |assets: &[Value]| json!({"results": assets}).to_string().into();
    assets.chunks(BATCH).map(batch).collect()
}

/// A fifth of the results always fail, and one in a hundred of the rest does by chance.
fn asset(kind: &str, number: usize, luck: &mut fastrand::Rng) -> Value {
    let output = format!("CHEBI:{number:07}");
    let agents = Vec::from_iter(AGENTS.iter().enumerate().map(|(index, agent)| {
        let fails = (number + index).is_multiple_of(5) || luck.u8(..100) == 0;
        let rank = if fails { 200 } else { 1 + number % 20 } + luck.usize(..6);
        let why = format!("At position {rank} of 500; TopAnswer needs the first 30");
        json!({
            "agent": agent, "status": if fails { "FAILED" } else { "PASSED" },
            "message": fails.then_some(why), "http_status": 200, "found": true, "found_curies": [output],
            "rank": rank, "score": luck.f64(), "n_results": 500, "pk": Uuid::new_v4(),
        })
    }));
    let expected = ["TopAnswer", "Acceptable", "BadButForgivable", "NeverShow"][number % 4];
    json!({
        "test_case_id": format!("{kind}_{}", number / 8), "asset_id": format!("Asset_{number}"),
        "kind": kind, "status": agents[0]["status"], "expected_output": expected,
        "name": format!("{expected}: chemical {number} treats disease {}", number / 8),
        "predicate": "biolink:treats", "input_curie": "MONDO:0005148", "output_curies": [output],
        "parent_pk": Uuid::new_v4(), "details": {"normalized": {&output: output}}, "agents": agents,
    })
}

fn load_test(luck: &mut fastrand::Rng) -> Value {
    let stages = Vec::from_iter((0..8).map(|stage| {
        let p99 = 30_000 * (stage + 1);
        json!({
            "stage": stage, "users": 10 * (stage + 1), "requests": 300, "errors": 0, "error_rate": 0.0,
            "rps": 0.5, "p50_ms": p99 / 2, "p95_ms": p99, "p99_ms": p99, "concurrency": 9.5,
        })
    }));
    json!({
        "test_case_id": "load", "asset_id": "Asset_1", "host": "http://ars.test", "status": "PASSED",
        "helmsdeep_target": "ars_mixed", "profile": "mixed", "checkpoints_passed": true,
        "max_sustainable_concurrency": 40.0 + 8.0 * luck.f64(),
        "summary": {"config": {"p99_slo_ms": 200_000}, "knee": stages[4], "stages": stages},
    })
}
