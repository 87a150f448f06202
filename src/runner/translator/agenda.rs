//! Checks to queries: which distinct queries a run sends, and which assets each one decides.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, json};

use super::check::{Check, Row, Skip, SkipReason, Wanted, too_few_nodes};
use super::normalizer::{Concept, Concepts};
use super::query::Query;
use super::record::NoVerdict;
use super::verdict::{Expectation, Expected, ExpectedPath, Goal, Output};
use crate::results::AssetResult;
use crate::runner::http::{Cause, Failure};

/// An asset's goal and details are large, so they are made only when its query's turn comes.
#[derive(Default)]
pub struct Agenda {
    /// In the order in which the suite first asks them.
    pub queries: IndexMap<Query, Vec<(AssetResult, Check)>>,
    /// The assets that no query can decide.
    pub unasked: Vec<(AssetResult, NoVerdict)>,
}

impl Agenda {
    pub fn new(rows: Vec<Row>, concepts: &Concepts) -> Self {
        let mut agenda = Self::default();
        for (position, Row { mut asset, check }) in rows.into_iter().enumerate() {
            asset.position = position;
            match check.map(|check| (normalize(&check, concepts), check)) {
                Ok((Ok((query, _)), check)) => {
                    let assets = agenda.queries.entry(query).or_default();
                    assets.push((asset, check));
                }
                Ok((Err(why), check)) => {
                    let asset = with_meanings(asset, Some(&check), concepts);
                    agenda.unasked.push((asset, why));
                }
                Err(skip) => {
                    let asset = with_meanings(asset, None, concepts);
                    agenda.unasked.push((asset, NoVerdict::Skipped(skip)));
                }
            }
        }
        agenda
    }
}

/// One query's assets, ready to be judged.
pub fn goals(assets: Vec<(AssetResult, Check)>, concepts: &Concepts) -> Vec<(AssetResult, Goal)> {
    let with_goal = |(asset, check): (AssetResult, Check)| {
        let (_, goal) = normalize(&check, concepts).expect("or it would be unasked");
        (with_meanings(asset, Some(&check), concepts), goal)
    };
    assets.into_iter().map(with_goal).collect()
}

/// What each CURIE was taken to mean, since a well-formed one can still be the wrong one.
fn with_meanings(
    mut asset: AssetResult,
    check: Option<&Check>,
    concepts: &Concepts,
) -> AssetResult {
    let (mut normalized, mut labels) = (Map::new(), Map::new());
    for id in check.into_iter().flat_map(Check::curies) {
        if let Ok(concept) = &concepts[id] {
            normalized.insert(id.clone(), json!(concept.preferred));
            labels.extend(concept.label.iter().map(|label| (id.clone(), json!(label))));
        }
    }
    asset.details.insert("normalized".into(), normalized.into());
    asset.details.insert("labels".into(), labels.into());
    asset
}

pub fn normalize(check: &Check, concepts: &Concepts) -> Result<(Query, Goal), NoVerdict> {
    for written in check.curies() {
        if let Err(failure) = &concepts[written] {
            let message = format!("{written} could not be normalized: {failure}");
            return Err(NoVerdict::Error(Failure::new(
                Cause::NormalizerFailed,
                message,
            )));
        }
    }
    let identifiers = |written: &String| {
        let concept = concepts[written].iter();
        let ids = concept.flat_map(|concept| concept.equivalents.iter().chain(&concept.preferred));
        ids.chain([written]).cloned().collect::<HashSet<String>>()
    };
    let mut query = check.query.clone();
    for id in query.pinned_mut() {
        if let Ok(Concept {
            preferred: Some(preferred),
            ..
        }) = &concepts[&*id]
        {
            id.clone_from(preferred);
        }
    }
    let goal = match &check.wanted {
        Wanted::Answer(outputs) => {
            let output = |written: &String| Output {
                ids: identifiers(written),
                written: written.clone(),
            };
            answer(&query, check.expectation, outputs.iter().map(output))
        }
        Wanted::Path { nodes, minimum } => {
            let node = |ids: &Vec<String>| ids.iter().flat_map(identifiers).collect();
            path(&query, ExpectedPath::new(nodes.iter().map(node), *minimum))
        }
    };
    Ok((query, goal.map_err(NoVerdict::Skipped)?))
}

fn answer(
    query: &Query,
    expectation: Expectation,
    outputs: impl Iterator<Item = Output>,
) -> Result<Goal, Skip> {
    let outputs = Vec::from_iter(outputs.filter(|output| !output.ids.contains(&query.input)));
    if outputs.is_empty() {
        let message = format!("The output is the query's own input, {}", query.input);
        return Err(SkipReason::OutputIsInput.because(message));
    }
    Ok(Goal::Answer(Expected {
        expectation,
        outputs,
    }))
}

fn path(query: &Query, expected: ExpectedPath) -> Result<Goal, Skip> {
    if expected.nodes.len() < expected.minimum {
        return Err(too_few_nodes(expected.minimum, expected.nodes.len()));
    }
    let ends = Vec::from_iter(query.pinned().cloned());
    if expected.among(&ends).len() >= expected.minimum {
        return Err(SkipReason::OutputIsInput.because("The path's own ends are enough to pass"));
    }
    Ok(Goal::Path(expected))
}
