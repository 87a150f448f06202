//! Finds a launch's environment, which the harness never told Zebrunner, by whose ARS has its queries.

use anyhow::Context;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use indexmap::IndexSet;
use reqwest::StatusCode;
use serde::de::IgnoredAny;
use uuid::Uuid;

use super::fetch::patiently;
use crate::config::BaseUrl;
use crate::report::{self, Failure};
use crate::results::AssetResult;

const KEYS_TRIED: usize = 3;

pub struct Arses {
    pub http: reqwest::Client,
    /// Each after its environment's name.
    pub urls: Vec<(String, BaseUrl)>,
}

impl Arses {
    /// None only if each has said that it does not know the run. An outage is not such an answer.
    pub(super) async fn place(&self, assets: &[AssetResult]) -> anyhow::Result<Option<String>> {
        let pks = assets.iter().filter_map(|asset| asset.parent_pk.as_ref());
        let mut pks = IndexSet::<Uuid>::from_iter(pks.filter_map(|pk| pk.parse().ok()));
        pks.truncate(KEYS_TRIED);
        let ask = async |(env, url): &(String, BaseUrl)| {
            let knows = self.knows_any(url, &pks).await;
            let knows = knows.with_context(|| {
                format!("cannot ask {env}'s ARS whether it ran there (see --ars and --env)")
            });
            anyhow::Ok(knows?.then(|| env.clone()))
        };
        let mut answers = FuturesUnordered::from_iter(self.urls.iter().map(ask));
        let mut found = Ok(None);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(Some(_)) => return answer,
                Ok(None) => {}
                Err(_) => found = answer,
            }
        }
        found
    }

    async fn knows_any(&self, ars: &BaseUrl, pks: &IndexSet<Uuid>) -> Result<bool, Failure> {
        for pk in pks {
            let url = ars.join(&format!("ars/api/messages/{pk}"));
            let trace = || self.http.get(url.clone()).query(&[("trace", "y")]);
            match patiently(|| report::json::<IgnoredAny>(trace())).await {
                Err(failure) if failure.status == Some(StatusCode::NOT_FOUND) => {}
                answer => return answer.map(|_| true),
            }
        }
        Ok(false)
    }
}
