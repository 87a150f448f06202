//! Suite to checks: what each asset asks and expects, or why it is skipped.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::load_case;
use super::query::{Query, is_curie};
use super::record::{self, UniqueNames};
use super::suite::{Asset, Case, PathNode, Text};
use super::verdict::Expectation;
use crate::results::{AssetKind, AssetResult};
use crate::text;

const MAX_OUTPUTS: usize = 50;
const MAX_PATH_IDS: usize = 500;

/// One asset of the suite.
pub struct Row {
    /// How it is filed, still without a verdict.
    pub asset: AssetResult,
    pub check: Result<Check, Skip>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub query: Query,
    pub expectation: Expectation,
    pub wanted: Wanted,
}

/// In CURIEs as they are written.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// One answer, for which any of these stands.
    Answer(Vec<String>),
    /// One path through `minimum` of the nodes, each of which has several ids.
    Path {
        nodes: Vec<Vec<String>>,
        minimum: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Skip {
    pub reason: SkipReason,
    pub message: String,
}

/// The `reason` of a SKIPPED.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum SkipReason {
    SkippedInSuite,
    UnsupportedTest,
    UnreadableAsset,
    UnknownExpectation,
    UnbuildableQuery,
    NoExpectedAnswer,
    NotACurie,
    OutputIsInput,
    TooFewPathNodes,
    NotInTrace,
}

impl SkipReason {
    pub fn because(self, message: impl Into<String>) -> Skip {
        Skip {
            reason: self,
            message: message.into(),
        }
    }
}

impl Check {
    pub fn curies(&self) -> impl Iterator<Item = &String> {
        let groups = match &self.wanted {
            Wanted::Answer(outputs) => std::slice::from_ref(outputs),
            Wanted::Path { nodes, .. } => nodes,
        };
        self.query.pinned().chain(groups.iter().flatten())
    }
}

pub fn rows(cases: &[Case], include_skipped: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut asset_ids: HashMap<String, UniqueNames> = HashMap::new();
    for (index, case) in cases.iter().enumerate() {
        if load_case::is_run(case, include_skipped) {
            continue;
        }
        let case_id = id(&case.id, "case", index);
        let ids = asset_ids.entry(case_id.clone()).or_default();
        let assets = case.assets();
        for (index, (asset, query)) in assets.iter().zip(queries(&assets)).enumerate() {
            let asset_id = ids.claim(&id(&asset.id, "asset", index), record::ID_BYTES);
            rows.push(Row {
                asset: describe(asset, case_id.clone(), asset_id),
                check: match skipped_in_suite(case, asset, include_skipped) {
                    Some(skip) => Err(skip),
                    None => check(case, asset, query),
                },
            });
        }
    }
    rows
}

/// An asset without an input category takes that of another in its case with the same input.
pub fn queries(assets: &[Asset]) -> Vec<Result<Query, String>> {
    let mut categories = HashMap::new();
    for asset in assets {
        if asset.input_category.get().is_some() {
            let input = asset.input_id.get();
            categories.entry(input).or_insert(&asset.input_category);
        }
    }
    let build = |asset: &Asset| {
        let own = &asset.input_category;
        match categories.get(&asset.input_id.get()) {
            Some(borrowed) if own.get().is_none() => Query::build(asset, borrowed),
            _ => Query::build(asset, own),
        }
    };
    assets.iter().map(build).collect()
}

pub fn id(written: &Text, kind: &str, index: usize) -> String {
    match written.get() {
        Some(id) => text::line(id, record::ID_BYTES),
        None => format!("{kind}_{}", index + 1),
    }
}

fn describe(asset: &Asset, test_case_id: String, asset_id: String) -> AssetResult {
    let fit = |field: &Text, max| field.get().map(|written| text::line(written, max));
    let expectation = Expectation::read(&asset.expected_output).map(|known| known.to_string());
    let (kind, input, outputs) = match asset.path_nodes {
        Some(_) => {
            let target = asset.target_input_id.get().map(str::to_owned);
            (
                AssetKind::Pathfinder,
                &asset.source_input_id,
                Vec::from_iter(target),
            )
        }
        None => (AssetKind::Acceptance, &asset.input_id, asset.outputs()),
    };
    let outputs = outputs.iter().take(MAX_OUTPUTS);
    let outputs = Vec::from_iter(outputs.map(|id| text::line(id, record::ID_BYTES)));
    AssetResult {
        test_case_id,
        asset_id,
        kind,
        name: fit(&asset.name, record::MESSAGE_BYTES),
        expected_output: expectation.or_else(|| fit(&asset.expected_output, record::WORD_BYTES)),
        predicate: fit(&asset.predicate_id, record::ID_BYTES),
        input_curie: fit(input, record::ID_BYTES),
        output_curie: outputs.first().cloned(),
        output_curies: outputs,
        details: path_details(asset).unwrap_or_default(),
        ..AssetResult::default()
    }
}

fn path_details(asset: &Asset) -> Option<Map<String, Value>> {
    let nodes = asset.path_nodes.as_ref()?.iter();
    let nodes = Vec::from_iter(nodes.map(|node| Vec::from_iter(node.ids()).join(",")));
    let nodes = text::line(&nodes.join("; "), record::LIST_BYTES);
    Some(Map::from_iter([
        (
            "minimum_required_path_nodes".into(),
            asset.minimum_required_path_nodes.into(),
        ),
        ("expected_path_nodes".into(), nodes.into()),
    ]))
}

fn check(case: &Case, asset: &Asset, query: Result<Query, String>) -> Result<Check, Skip> {
    is_to_be_run(case, asset)?;
    let expectation = Expectation::read(&asset.expected_output).ok_or_else(|| {
        SkipReason::UnknownExpectation.because(format!(
            "expected_output is {}, not TopAnswer, Acceptable, BadButForgivable or NeverShow",
            asset.expected_output
        ))
    })?;
    Ok(Check {
        query: query.map_err(|why| SkipReason::UnbuildableQuery.because(why))?,
        expectation,
        wanted: match &asset.path_nodes {
            Some(nodes) => path(nodes, asset.minimum_required_path_nodes, expectation)?,
            None => Wanted::Answer(outputs(asset)?),
        },
    })
}

pub fn skipped_in_suite(case: &Case, asset: &Asset, include_skipped: bool) -> Option<Skip> {
    if include_skipped && !case.is_for_others {
        return None;
    }
    let flags = [
        (asset.skip, &asset.skip_reason),
        (case.skip, &case.skip_reason),
    ];
    let (_, why) = flags.iter().find(|(skip, _)| *skip == Some(true))?;
    let why = why.get().map(|why| format!(": {why}")).unwrap_or_default();
    Some(SkipReason::SkippedInSuite.because(format!("Skipped in the suite{why}")))
}

fn is_to_be_run(case: &Case, asset: &Asset) -> Result<(), Skip> {
    use SkipReason::*;
    let objective = &case.test_case_objective;
    Err(if let Some(fault) = &asset.fault {
        UnreadableAsset.because(format!("The asset is unreadable: {fault}"))
    } else if objective.is("QuantitativeTest") {
        UnsupportedTest.because(
            "Beside other kinds of case, a QuantitativeTest runs only if it has a test_run_time",
        )
    } else if !objective.is("AcceptanceTest") {
        UnsupportedTest.because(format!(
            "test_case_objective is {objective}, not AcceptanceTest"
        ))
    } else {
        return Ok(());
    })
}

fn path(
    nodes: &[PathNode],
    minimum: Option<i64>,
    expectation: Expectation,
) -> Result<Wanted, Skip> {
    use SkipReason::*;
    let ids = || nodes.iter().flat_map(PathNode::ids);
    if !expectation.wants_it_shown() {
        return Err(UnsupportedTest.because(format!("A path cannot be expected as {expectation}")));
    }
    if ids().count() > MAX_PATH_IDS {
        return Err(UnreadableAsset.because(format!("path_nodes has more than {MAX_PATH_IDS} ids")));
    }
    let curies = |node: &PathNode| {
        node.ids()
            .filter(|id| is_curie(id))
            .map(str::to_owned)
            .collect()
    };
    let nodes: Vec<Vec<String>> = nodes
        .iter()
        .map(curies)
        .filter(|ids: &Vec<_>| !ids.is_empty())
        .collect();
    let minimum = minimum.unwrap_or_default().max(1) as usize;
    match ids().find(|id| !is_curie(id)) {
        _ if nodes.len() >= minimum => Ok(Wanted::Path { nodes, minimum }),
        Some(id) => Err(NotACurie.because(format!("The path node {id:?} is not a CURIE"))),
        None => Err(too_few_nodes(minimum, nodes.len())),
    }
}

pub fn too_few_nodes(minimum: usize, distinct: usize) -> Skip {
    let message = format!("The asset requires {minimum} path nodes and lists {distinct}");
    SkipReason::TooFewPathNodes.because(message)
}

/// What no answer can hold would pass or fail for ever, so it is left out.
fn outputs(asset: &Asset) -> Result<Vec<String>, Skip> {
    use SkipReason::*;
    let (curies, broken): (Vec<_>, Vec<_>) =
        asset.outputs().into_iter().partition(|id| is_curie(id));
    match (curies.len(), broken.first()) {
        (0, None) => Err(NoExpectedAnswer.because("The asset has no output_id or output_ids")),
        (0, Some(id)) => Err(NotACurie.because(format!("The output {id:?} is not a CURIE"))),
        (1..=MAX_OUTPUTS, _) => Ok(curies),
        _ => Err(UnreadableAsset.because(format!("The asset has more than {MAX_OUTPUTS} outputs"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::runner::translator::suite;

    /// The rows of a case whose assets are one sound asset with each of `changes`.
    fn rows_with(changes: Value) -> Vec<Row> {
        let changed = |change: &Value| {
            let mut asset = json!({
                "id": "a", "input_id": "G:1", "input_category": "biolink:Gene",
                "predicate_id": "biolink:affects", "output_id": "C:1", "expected_output": "NeverShow",
            });
            let fields = asset.as_object_mut().unwrap();
            fields.extend(change.as_object().unwrap().clone());
            asset
        };
        let assets: Value = changes.as_array().unwrap().iter().map(changed).collect();
        let case = json!({"test_case_objective": "AcceptanceTest", "test_assets": assets});
        let text = json!({"test_cases": {"c": case}}).to_string();
        rows(&suite::parse(&text).unwrap(), false)
    }

    #[test]
    fn an_asset_that_cannot_be_judged_is_skipped_with_its_reason() {
        use SkipReason::*;
        for (change, expected) in [
            (json!({"expected_output": " nevershow "}), None),
            (
                json!({"output_id": null, "output_ids": ["C:1", "C:"]}),
                None,
            ),
            (json!({"skip": true}), Some(SkippedInSuite)),
            (json!({"qualifiers": 3}), Some(UnreadableAsset)),
            (json!({"path_nodes": []}), Some(UnbuildableQuery)),
            (json!({"expected_output": "Good"}), Some(UnknownExpectation)),
            (json!({"input_category": null}), Some(UnbuildableQuery)),
            (json!({"output_id": null}), Some(NoExpectedAnswer)),
            (json!({"output_id": "SID: 1"}), Some(NotACurie)),
        ] {
            let skip = rows_with(json!([change])).remove(0).check.err();
            assert_eq!(skip.map(|skip| skip.reason), expected, "{change}");
        }
    }

    #[test]
    fn repeated_and_overlong_ids_stay_distinct_and_fit() {
        let long = json!({"id": "x".repeat(300)});
        let rows = rows_with(json!([{}, {}, {"id": "a#2"}, long, long]));
        let ids: Vec<&str> = rows.iter().map(|row| &*row.asset.asset_id).collect();
        assert_eq!(ids[..3], ["a", "a#2", "a#2#2"]);
        assert!(ids[3] != ids[4] && ids.iter().all(|id| id.len() <= 255));
    }
}
