//! What changed between two runs, by the Translator Test Harness's rules.
//!
//! Results are boiled down to `marks`, and two runs' marks give `differences`. Those and the
//! `flags` make a board's `row`. A `load` test is compared with the last one of its series.

mod differences;
mod flags;
mod load;
mod marks;
mod row;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::hash::Hash;

pub use differences::{Change, Comparison, Difference, Findings};
pub use flags::run_flags;
pub use load::{LoadPoint, LoadSeries};
pub use marks::{AssetMarks, Mark, NO_AGENT};
pub use row::{NO_CHANGE, percent, points_change};

use super::Status;

/// How many earlier runs are searched for signs that an asset is flaky.
pub const FLAKY_RUNS: usize = 10;

/// The assets that passed before and are failed, empty or in error now, in the order of `now`.
/// One that is skipped or missing on either side has not regressed.
pub fn regressed<K: Eq + Hash>(
    before: impl IntoIterator<Item = (K, Status)>,
    now: impl IntoIterator<Item = (K, Status)>,
) -> Vec<K> {
    let passed = before.into_iter().filter(|(_, was)| *was == Status::Passed);
    let passed: HashSet<K> = passed.map(|(key, _)| key).collect();
    now.into_iter()
        .filter(|(key, status)| status.is_failing() && passed.contains(key))
        .map(|(key, _)| key)
        .collect()
}

/// Whether it has recovered twice from its latest way of not passing, among these statuses, oldest
/// first. Once is only an outage, and outages do not excuse a wrong answer.
pub fn is_flaky(statuses: impl IntoIterator<Item = Status>) -> bool {
    let judged = statuses.into_iter().filter(|&s| s != Status::Skipped);
    let judged = Vec::from_iter(judged);
    let latest = judged.iter().copied().rfind(|status| status.is_failing());
    let recovered = |pair: &&[Status]| Some(pair[0]) == latest && pair[1] == Status::Passed;
    judged.windows(2).filter(recovered).count() >= 2
}

/// A sort key: the ARS, the ARAs in the order that people know, then the rest by name.
pub fn agent_order(agent: &str) -> (usize, &str) {
    const KNOWN: [&str; 10] = [
        "ars",
        "aragorn",
        "arax",
        "biothings-explorer",
        "improving-agent",
        "unsecret-agent",
        "cqs",
        "shepherd-aragorn",
        "shepherd-arax",
        "shepherd-bte",
    ];
    (place(&KNOWN, agent), agent)
}

/// A sort key: the order of promotion, then the rest by name, then none.
pub fn env_order(env: Option<&str>) -> (usize, Option<&str>) {
    let known = |env| place(&["dev", "ci", "test", "prod"], env);
    (env.map_or(usize::MAX, known), env)
}

/// A sort key. Shorter ids come first, which puts `Asset_9` before `Asset_10`.
pub fn id_order<'a>((case, asset): (&'a str, &'a str)) -> (usize, &'a str, usize, &'a str) {
    (case.len(), case, asset.len(), asset)
}

fn place(known: &[&str], name: &str) -> usize {
    let place = known.iter().position(|known| *known == name);
    place.unwrap_or(known.len())
}
