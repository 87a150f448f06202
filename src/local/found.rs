//! What a step has found, in little memory.

use serde::{Serialize, Serializer};

use crate::results::{AssetResult, Event, ResultBatch, RunCreate, RunFinish, SavedRun};

#[derive(Default)]
pub struct Found {
    /// Its assets lack their details, which only the saved run needs.
    pub batch: ResultBatch,
    /// Each asset's, as JSON text, which takes a tenth of the memory.
    details: Vec<Box<str>>,
}

impl Found {
    pub fn add(&mut self, mut event: Event) {
        if let Event::Judged(assets) = &mut event {
            for asset in assets {
                let details = serde_json::Value::from(std::mem::take(&mut asset.details));
                self.details.push(details.to_string().as_str().into());
            }
        }
        self.batch.add(event);
    }

    pub fn to_saved(&self, run: RunCreate, finish: RunFinish) -> SavedRun<impl Serialize> {
        let rest = ResultBatch {
            results: Vec::new(),
            performance: self.batch.performance.clone(),
            files: self.batch.files.clone(),
        };
        SavedRun::new(run, rest, finish).with_results(WholeAssets(self))
    }
}

/// Puts each asset together only as it is written.
struct WholeAssets<'a>(&'a Found);

impl Serialize for WholeAssets<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let assets = self.0.batch.results.iter().zip(&self.0.details);
        serializer.collect_seq(assets.map(|(asset, details)| AssetResult {
            details: serde_json::from_str(details).expect("it was written from a map"),
            ..asset.clone()
        }))
    }
}
