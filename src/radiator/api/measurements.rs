//! What `assay cmp` reads.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::params::Params;
use crate::radiator::App;
use crate::radiator::problem::Problem;
use crate::results::Timestamp;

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
) -> Result<impl IntoResponse, Problem> {
    let since = query.since.map(|time| time.0);
    let list = app.store.measurements(since, MOST_RUNS).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], list))
}
