//! What `assay cmp` reads.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use super::params::Params;
use crate::radiator::App;
use crate::radiator::store::{RunFilter, Window};
use crate::results::{Measurement, Run, Timestamp};

const MOST_RUNS: u32 = 50_000;

#[derive(Deserialize, JsonSchema)]
pub struct MeasurementsQuery {
    /// Inclusive.
    #[schemars(with = "Option<DateTime<Utc>>")]
    since: Option<Timestamp>,
}

pub async fn measurements(
    State(app): State<App>,
    Params(query): Params<MeasurementsQuery>,
) -> Answer<Vec<Measurement>> {
    let filter = RunFilter {
        since: query.since.map(|time| time.0),
        ..RunFilter::default()
    };
    // Other senders give no labels, and no metrics.
    let measure = |run: Run| {
        (!run.opened.labels.is_empty()).then(|| Measurement {
            executed: run.ended_at.map(|_| run.is_whole()),
            metrics: run.metrics,
            ..Measurement::begun(&run.opened)
        })
    };
    let newest = Window::first(MOST_RUNS);
    Ok(Json(app.store.map_runs(&filter, newest, measure).await?))
}
