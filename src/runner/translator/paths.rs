//! Reads the paths of a pathfinder answer as it arrives.
//!
//! A result binds auxiliary graphs, which list edges, whose ends are in the knowledge graph, and
//! the three come in any order. So ids are kept as 64-bit hashes, and an edge's ends only if they
//! are of interest.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::answer::{Binding, number};
use crate::runner::http::Failure;
use crate::runner::json::{Reader, too_large};

/// Of edge ends of interest, and of auxiliary graphs' edges.
const MAX_EDGES: usize = 2_000_000;
const MAX_PATHS: usize = 500_000;

/// The best-ranked path through one set of CURIEs of interest.
#[derive(Debug)]
pub struct Path {
    /// From 1.
    pub rank: usize,
    pub visited: Vec<String>,
}

#[derive(Deserialize)]
struct Analysis {
    #[serde(default, deserialize_with = "number")]
    score: Option<f64>,
    path_bindings: Option<IndexMap<String, Binding>>,
}

pub struct Paths<'a> {
    curies: &'a IndexSet<&'a str>,
    hasher: RandomState,
    /// An edge, and one of its ends as an index into `curies`. Sorted.
    ends: Vec<(u64, usize)>,
    has_read_edges: bool,
    /// Each auxiliary graph's part of `graph_edges`.
    graphs: HashMap<u64, Range<usize>>,
    graph_edges: Vec<u64>,
    /// A score, and the auxiliary graph that is bound with it.
    bound: Vec<(f64, u64)>,
}

impl<'a> Paths<'a> {
    pub fn through(curies: &'a IndexSet<&'a str>) -> Self {
        Self {
            curies,
            hasher: RandomState::new(),
            ends: Vec::new(),
            has_read_edges: false,
            graphs: HashMap::new(),
            graph_edges: Vec::new(),
            bound: Vec::new(),
        }
    }

    pub async fn read_knowledge_graph(&mut self, json: &mut Reader) -> Result<(), Failure> {
        let is_object = json.enter_object().await?;
        while is_object && json.skip_to("edges").await? {
            let is_object = json.enter_object().await?;
            while is_object && let Some(id) = json.next_key().await? {
                let edge = self.hasher.hash_one(id);
                let note = |node: &str| self.note_end(edge, node);
                json.strings_named(&["subject", "object"], note).await?;
            }
        }
        self.ends.sort_unstable();
        self.has_read_edges = true;
        Ok(())
    }

    fn note_end(&mut self, edge: u64, node: &str) -> Result<(), Failure> {
        if let Some(end) = self.curies.get_index_of(node) {
            self.ends.push((edge, end));
        }
        at_most(MAX_EDGES, self.ends.len(), "edges at expected nodes")
    }

    pub async fn read_auxiliary_graphs(&mut self, json: &mut Reader) -> Result<(), Failure> {
        let is_object = json.enter_object().await?;
        while is_object && let Some(id) = json.next_key().await? {
            let (graph, start) = (self.hasher.hash_one(id), self.graph_edges.len());
            let is_object = json.enter_object().await?;
            while is_object && json.skip_to("edges").await? {
                json.strings(|id| self.note_graph_edge(id)).await?;
            }
            if start < self.graph_edges.len() {
                self.graphs.insert(graph, start..self.graph_edges.len());
                at_most(MAX_PATHS, self.graphs.len(), "auxiliary graphs")?;
            }
        }
        Ok(())
    }

    fn note_graph_edge(&mut self, id: &str) -> Result<(), Failure> {
        let edge = self.hasher.hash_one(id);
        if !self.has_read_edges || self.ends_of(edge).next().is_some() {
            self.graph_edges.push(edge);
        }
        let count = self.graph_edges.len();
        at_most(MAX_EDGES, count, "edges in auxiliary graphs")
    }

    /// Analysis by analysis, since one result can hold every path.
    pub async fn read_result(&mut self, json: &mut Reader) -> Result<(), Failure> {
        let is_object = json.enter_object().await?;
        while is_object && json.skip_to("analyses").await? {
            let is_array = json.enter_array().await?;
            while is_array && json.next_item().await? {
                let analysis: Analysis = json.parse().await?;
                let score = analysis.score.unwrap_or(f64::NEG_INFINITY);
                let bindings = analysis.path_bindings.into_iter().flatten();
                let ids = bindings.flat_map(|(_, binding)| binding.into_ids());
                self.bound
                    .extend(ids.map(|id| (score, self.hasher.hash_one(id))));
                at_most(MAX_PATHS, self.bound.len(), "paths")?;
            }
        }
        Ok(())
    }

    /// Best first. A path whose graph or edges are missing takes its rank and visits nothing.
    pub fn ranked(mut self) -> Vec<Path> {
        self.bound.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let (mut paths, mut seen) = (Vec::new(), HashSet::new());
        for (index, (_, graph)) in self.bound.iter().enumerate() {
            let edges = &self.graph_edges[self.graphs.remove(graph).unwrap_or_default()];
            let ends = BTreeSet::from_iter(edges.iter().flat_map(|&edge| self.ends_of(edge)));
            if !ends.is_empty() && seen.insert(ends.clone()) {
                let visited = ends
                    .iter()
                    .map(|&end| self.curies[end].to_owned())
                    .collect();
                paths.push(Path {
                    rank: index + 1,
                    visited,
                });
            }
        }
        paths
    }

    fn ends_of(&self, edge: u64) -> impl Iterator<Item = usize> {
        let start = self.ends.partition_point(|(other, _)| *other < edge);
        let own = self.ends[start..]
            .iter()
            .take_while(move |(other, _)| *other == edge);
        own.map(|(_, end)| *end)
    }
}

fn at_most(limit: usize, count: usize, what: &str) -> Result<(), Failure> {
    if count > limit {
        return Err(too_large(format!("{limit} {what}")));
    }
    Ok(())
}
