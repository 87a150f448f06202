//! Writes a ranking as a TRAPI response, and streams it at any size.
//!
//! The JSON is written as text, since benchmarks share their processors with the simulator.

use std::collections::BTreeSet;
use std::iter;
use std::sync::LazyLock;

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::query::Query;
use super::ranking::Ranking;
use super::{ArsScoring, paths};
use crate::plan::trapi::Version;

pub const SOURCES: &str =
    r#""sources":[{"resource_id":"infores:sim-kp","resource_role":"primary_knowledge_source"}]"#;

pub struct Answer {
    /// Up to the knowledge graph's last edge.
    head: String,
    /// How many bytes of further edges follow it.
    padding: usize,
    tail: String,
}

impl Answer {
    /// Pads to exactly `size` bytes, unless it is larger already or has no results.
    /// `scoring` makes it a merged answer, whose results come worst first.
    pub fn new(
        query: &Query,
        ranking: &Ranking,
        agent: &str,
        scoring: Option<ArsScoring>,
        size: u64,
    ) -> Self {
        let (edges, rest) = match &query.path_end {
            Some(end) => paths::write(query, end, ranking, agent),
            None => {
                let results = results(query, ranking, agent, scoring);
                (edges(query, ranking), format!(r#""results":[{results}]"#))
            }
        };
        let head = format!(
            r#"{{"message":{{"query_graph":{},"knowledge_graph":{{"nodes":{{{}}},"edges":{{{edges}"#,
            query.graph,
            nodes(query, ranking),
        );
        let tail = format!(
            r#"}}}},{rest}}},"status":"Success","schema_version":"{}","logs":[]}}"#,
            query.version,
        );
        let size = if ranking.is_empty() { 0 } else { size as usize };
        let padding = size.saturating_sub(head.len() + tail.len());
        Self {
            head,
            padding,
            tail,
        }
    }

    /// As part of a larger document.
    pub fn between(mut self, before: &str, after: &str) -> Self {
        self.head.insert_str(0, before);
        self.tail.push_str(after);
        self
    }

    /// `held` is dropped as the last chunk goes out, or when the client leaves.
    pub fn stream(self, held: impl Send + 'static) -> Response {
        let length = self.head.len() + self.padding + self.tail.len();
        let tail = iter::once_with(move || {
            drop(held);
            self.tail.into()
        });
        let chunks = iter::once(self.head.into())
            .chain(padding(self.padding))
            .chain(tail)
            .map(Ok::<Bytes, !>);
        let body = Body::from_stream(futures::stream::iter(chunks));
        let json = [(CONTENT_TYPE, "application/json")];
        (json, [(CONTENT_LENGTH, length)], body).into_response()
    }
}

pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

/// One member of a map of bindings, in the shape of the query's version.
pub fn bind(query: &Query, key: &str, ids: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (key, ids) = (quote(key), ids.into_iter().map(|id| quote(id.as_ref())));
    match query.version {
        Version::V1_6 => {
            let bound = ids.map(|id| format!(r#"{{"id":{id},"attributes":[]}}"#));
            format!("{key}:[{}]", join(bound))
        }
        Version::V2_0 => format!(r#"{key}:{{"ids":[{}]}}"#, join(ids)),
    }
}

/// Falls with `place`, from below 1 to above 0.
pub fn score(ranking: &Ranking, place: usize) -> f64 {
    (ranking.len() - place) as f64 / (ranking.len() + 1) as f64
}

fn nodes(query: &Query, ranking: &Ranking) -> String {
    let mut open: BTreeSet<&str> = ranking.iter().flatten().map(String::as_str).collect();
    open.extend([PADDING_NODE]);
    open.extend(query.path_end.as_deref());
    open.remove(query.curie.as_str());
    let open = open.into_iter().map(|curie| (curie, &query.open));
    let all = open.chain([(query.curie.as_str(), &query.pinned)]);
    join(all.map(|(curie, node)| {
        let (curie, category) = (quote(curie), quote(&node.category));
        format!(r#"{curie}:{{"name":{curie},"categories":[{category}],"attributes":[]}}"#)
    }))
}

fn edges(query: &Query, ranking: &Ranking) -> String {
    let (pinned, predicate) = (&quote(&query.curie), &quote(&query.predicate));
    let (here, there) = match query.pinned_is_subject {
        true => ("subject", "object"),
        false => ("object", "subject"),
    };
    join(ranking.iter().enumerate().flat_map(|(place, curies)| {
        curies.iter().enumerate().map(move |(n, curie)| {
            let ends = format!(r#""{here}":{pinned},"{there}":{}"#, quote(curie));
            format!(r#""e{place}-{n}":{{{ends},"predicate":{predicate},{SOURCES}}}"#)
        })
    }))
}

fn results(query: &Query, ranking: &Ranking, agent: &str, scoring: Option<ArsScoring>) -> String {
    let pinned = bind(query, &query.pinned.key, [&query.curie]);
    let results = ranking.iter().enumerate().map(|(place, curies)| {
        let rank = place + 1;
        let score = score(ranking, place);
        let nodes = bind(query, &query.open.key, curies);
        let edges = bind(
            query,
            &query.link_key,
            (0..curies.len()).map(|n| format!("e{place}-{n}")),
        );
        let analysis = format!(
            r#"{{"resource_id":"infores:{agent}","score":{score},"edge_bindings":{{{edges}}}}}"#
        );
        let order = match scoring {
            None => String::new(),
            Some(ArsScoring::Rank) => format!(r#","rank":{rank},"sugeno":{score}"#),
            Some(ArsScoring::Confidence) => {
                format!(r#","ordering_components":{{"confidence":{score}}}"#)
            }
        };
        format!(r#"{{"node_bindings":{{{pinned},{nodes}}},"analyses":[{analysis}]{order}}}"#)
    });
    match scoring {
        Some(_) => join(results.rev()),
        None => join(results),
    }
}

const PADDING_NODE: &str = "SIM:0";

/// Short strings, numbers and nesting, so that skipping it is as much work as a real graph is.
const ATTRIBUTE: &str = concat!(
    r#",{"attribute_type_id":"biolink:publications","value":["PMID:10000001","PMID:10000002"],"#,
    r#""attribute_source":"infores:sim-kp","attributes":["#,
    r#"{"attribute_type_id":"biolink:supporting_text","value":"A \"simulated\" finding."},"#,
    r#"{"attribute_type_id":"biolink:p_value","value":0.00125}]}"#,
);

/// The bulk of every padding edge of every answer.
static ATTRIBUTES: LazyLock<Bytes> = LazyLock::new(|| ATTRIBUTE.repeat(256).into());

/// Exactly `left` bytes of edges. Only their keys, which must differ, are made afresh.
fn padding(mut left: usize) -> impl Iterator<Item = Bytes> {
    const CLOSING: &str = "]}";
    let edges = (0_u64..).map_while(move |n| {
        if left == 0 {
            return None;
        }
        let ends = format!(r#""subject":"{PADDING_NODE}","object":"{PADDING_NODE}""#);
        let opening = format!(
            r#","pad{n}":{{{ends},"predicate":"biolink:related_to",{SOURCES},"attributes":[{}"#,
            &ATTRIBUTE[1..]
        );
        let Some(room) = left.checked_sub(opening.len() + CLOSING.len()) else {
            return Some(vec![" ".repeat(std::mem::take(&mut left)).into()]);
        };
        let bulk = ATTRIBUTES.len().min(room - room % ATTRIBUTE.len());
        left = room - bulk;
        let bulk = ATTRIBUTES.slice(..bulk);
        Some(vec![opening.into(), bulk, CLOSING.into()])
    });
    edges.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_of_any_size_is_exact_and_well_formed() {
        let one_edge = ATTRIBUTES.len();
        for size in (0..1200).chain((one_edge..one_edge + 1200).step_by(97)) {
            let bytes = padding(size).collect::<Vec<_>>().concat();
            assert_eq!(bytes.len(), size);
            let edges = [b"{\"e\":0", &bytes[..], b"}"].concat();
            serde_json::from_slice::<Value>(&edges).unwrap();
        }
    }
}
