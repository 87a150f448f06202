//! What is wrong with an asset on its own.

use super::super::check::{Check, Row, Skip, SkipReason};
use super::super::query::{CHEMICAL, DISEASE, GENE};
use super::super::record::NoVerdict;
use super::super::suite::{Asset, Case, PathNode};
use super::super::{agenda, normalizer};
use super::curie::{self, Kind};
use crate::runner::lint::Finding;

pub fn findings(case: &Case, asset: &Asset, row: &Row) -> Vec<Finding> {
    use SkipReason::*;
    let mut found = Vec::new();
    match &row.check {
        Ok(check) => found.extend(of_check(asset, check)),
        Err(skip) if skip.reason == SkippedInSuite => return found,
        Err(skip) if skip.reason == UnsupportedTest => return vec![unsupported(case, skip)],
        // Each of its CURIEs gets a finding below.
        Err(skip) if skip.reason == NotACurie => {}
        Err(skip) => found.push(skipped(skip)),
    }
    if let Some(nodes) = &asset.path_nodes {
        let ids = nodes.iter().flat_map(PathNode::ids);
        found.extend(ids.filter_map(|id| curie::check("The path node", id, None)));
    } else {
        let categories = row.check.iter().find_map(|check| check.query.categories());
        let wanted = categories.and_then(|(_, asked_for)| kind(asked_for));
        let outputs = asset.outputs().into_iter();
        found.extend(outputs.filter_map(|id| curie::check("The output", &id, wanted)));
    }
    if asset.id.get().is_none() {
        let problem = "It has no id, so its history breaks when assets are added before it";
        found.push(Finding::warning("missing_id", problem, "Give it an id"));
    }
    found
}

fn of_check(asset: &Asset, check: &Check) -> Vec<Finding> {
    let category = check.query.categories().map(|(pinned, _)| pinned);
    let of_input = |id: &String| curie::check("The input", id, category.and_then(kind));
    let mut found = Vec::from_iter(check.query.pinned().filter_map(of_input));
    let concepts = normalizer::as_written(check.curies().map(String::as_str));
    if let Err(NoVerdict::Skipped(skip)) = agenda::normalize(check, &concepts) {
        found.push(skipped(&skip));
    }
    if let Some(category) = category
        && asset.input_category.get().is_none()
    {
        let problem = "It has no input_category, and runs only by borrowing another asset's";
        let fix = format!("Set input_category to {category}");
        found.push(Finding::warning("missing_category", problem, fix));
    }
    found
}

fn kind(category: &str) -> Option<Kind> {
    match category {
        CHEMICAL => Some(Kind::Chemical),
        GENE => Some(Kind::Gene),
        DISEASE => Some(Kind::Disease),
        _ => None,
    }
}

/// A test that is meant for another tool is only a warning.
fn unsupported(case: &Case, skip: &Skip) -> Finding {
    const OTHER_OBJECTIVES: [&str; 4] = [
        "QuantitativeTest",
        "BenchmarkTest",
        "StandardsValidationTest",
        "OneHopTest",
    ];
    let objective = &case.test_case_objective;
    if objective.is("AcceptanceTest") {
        let fix = "Set expected_output to TopAnswer, or remove the asset";
        Finding::error(skip.reason, &skip.message, fix)
    } else if OTHER_OBJECTIVES.iter().any(|known| objective.is(known)) {
        let fix = "Move the case to another suite, or set skip: true on it";
        Finding::warning(skip.reason, &skip.message, fix)
    } else {
        let fix = "Set the case's test_case_objective to AcceptanceTest";
        Finding::error(skip.reason, &skip.message, fix)
    }
}

fn skipped(skip: &Skip) -> Finding {
    let fix = match skip.reason {
        SkipReason::UnknownExpectation => "Set expected_output to one of those",
        SkipReason::NoExpectedAnswer => "Add the expected answer's CURIE, or set skip: true",
        SkipReason::OutputIsInput => "Expect something other than what the query pins",
        SkipReason::TooFewPathNodes => "Lower minimum_required_path_nodes, or add to path_nodes",
        _ => "Correct that field, or set skip: true",
    };
    Finding::error(skip.reason, &skip.message, fix)
}
