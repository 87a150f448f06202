//! Which of a suite's cases are load tests.

use super::check::{self, skipped_in_suite};
use super::record::{ID_BYTES, UniqueNames};
use super::suite::{Asset, Case};
use crate::api::Profile;
use crate::runner::load;

/// The load tests to run. With a `predicate`, only those that have an asset with it.
pub fn select(cases: &[Case], include_skipped: bool, predicate: Option<&str>) -> Vec<load::Case> {
    let mut ids = UniqueNames::default();
    let mut selected = Vec::new();
    for (index, case) in cases
        .iter()
        .enumerate()
        .filter(|(_, case)| is_run(case, include_skipped))
    {
        let assets = case.assets();
        let mut wanted = assets
            .iter()
            .filter(|asset| predicate.is_none_or(|one| asset.predicate_id.is(one)));
        let Some(asset) = wanted.next() else {
            continue;
        };
        let mut profiles = [Profile::Mixed, Profile::Pathfinder].into_iter();
        selected.push(load::Case {
            id: ids.claim(&check::id(&case.id, "case", index), ID_BYTES),
            asset_id: check::id(&asset.id, "asset", 0),
            profile: profiles
                .find(|profile| case.has_setting(&profile.to_string()))
                .unwrap_or_default(),
        });
    }
    selected
}

/// A load test that the suite skips is listed with the skipped assets instead.
pub fn is_run(case: &Case, include_skipped: bool) -> bool {
    let is_wanted = |asset: &Asset| skipped_in_suite(case, asset, include_skipped).is_none();
    case.is_load_test && case.assets().iter().any(is_wanted)
}
