//! Holds each output against its golden file, or with `--update` puts it in that file's place.

use std::collections::HashSet;

use super::compare::ibocr::{self, Accuracy};
use super::compare::{self, Contents, Diff, Unreadable};
use super::format::Pair;
use super::user_code::UserCode;
use super::verdict::{Compared, Problem, Statistics, Verdict};
use crate::runner::process::Mask;

pub struct Judge {
    updates: bool,
    /// Golden files that a test has agreed with. Updating one again would break that test.
    settled: HashSet<String>,
}

impl Judge {
    pub fn new(updates: bool) -> Self {
        let settled = HashSet::new();
        Self { updates, settled }
    }

    /// With a `config`, the files are `.ibocr` files.
    pub async fn compare(
        &mut self,
        pairs: &[Pair],
        config: Option<&ibocr::Config>,
        code: &UserCode<'_>,
        verdict: &mut Verdict,
    ) {
        let (mut compared, mut accuracy) = (Vec::new(), Accuracy::default());
        let is_sound = verdict.problems.is_empty();
        for pair in pairs {
            let problem = match self.pair(pair, config, code, is_sound, &mut accuracy).await {
                Ok(was_updated) => {
                    verdict
                        .updated
                        .extend(was_updated.then(|| pair.golden.clone()));
                    None
                }
                Err(problem) => Some(problem),
            };
            compared.push(Compared {
                golden: pair.golden.clone(),
                output: pair.output.clone(),
                mismatch: problem.as_ref().map(|problem| problem.message.clone()),
            });
            verdict.problems.extend(problem);
        }
        verdict.statistics.push(Statistics {
            pairs: compared,
            accuracy: config.map(|_| accuracy),
        });
    }

    /// Whether the golden file was updated.
    async fn pair(
        &mut self,
        pair: &Pair,
        config: Option<&ibocr::Config>,
        code: &UserCode<'_>,
        is_sound: bool,
        accuracy: &mut Accuracy,
    ) -> Result<bool, Problem> {
        let Some(output) = code.output.join(&pair.output).read().await? else {
            return Err(Problem::failed(format!("{} was not written.", pair.output)));
        };
        let place = code.locate(&pair.golden);
        let may_update = self.updates && is_sound && !self.settled.contains(&place.to_string());
        let comparison = Comparison {
            name: pair.golden.clone(),
            config: config.cloned(),
            mask: code.workspace.mask.clone(),
        };
        let golden = place.read().await?;
        let is_missing = golden.is_none();
        let (found, output) = comparison.clone().in_background(golden, output).await?;
        let problem = match found {
            Err(Unreadable::Output(cause)) => {
                return Err(Problem::failed(format!(
                    "Cannot read {}: {cause:#}.",
                    pair.output
                )));
            }
            Ok(_) if is_missing => {
                let message = "does not exist. Run with --update to create it.";
                Problem::error("no_golden_file", message).of(&pair.golden)
            }
            Err(Unreadable::Golden(cause)) => Problem::error(
                "unreadable_file",
                format!("Cannot use {}: {cause:#}.", pair.golden),
            ),
            Ok((diff, found)) => {
                accuracy.absorb(&found);
                if diff.is_empty() {
                    self.settled.insert(place.to_string());
                    return Ok(false);
                }
                Problem::failed(format!(
                    "{} differs from {}:\n{diff}",
                    pair.output, pair.golden
                ))
            }
        };
        if !may_update {
            return Err(problem);
        }
        // Output that could not pass against itself is no golden file.
        let (Ok(_), output) = comparison.in_background(None, output).await? else {
            return Err(problem);
        };
        place.write(&output).await?;
        self.settled.insert(place.to_string());
        Ok(true)
    }
}

type Found = Result<(Diff, Accuracy), Unreadable>;

#[derive(Clone)]
struct Comparison {
    name: String,
    config: Option<ibocr::Config>,
    mask: Mask,
}

impl Comparison {
    /// So that the time limit holds meanwhile. Without a golden file, the output stands in for it.
    async fn in_background(
        self,
        golden: Option<Vec<u8>>,
        output: Vec<u8>,
    ) -> Result<(Found, Vec<u8>), Problem> {
        let work = tokio::task::spawn_blocking(move || {
            let contents = Contents {
                golden: golden.as_deref().unwrap_or(&output),
                output: &output,
            };
            let found = self.of(contents).map(|(diff, accuracy)| {
                let masked = (!diff.is_empty()).then(|| self.masked(contents));
                (masked.flatten().unwrap_or(diff), accuracy)
            });
            (found, output)
        });
        work.await
            .map_err(|error| Problem::error("unreadable_file", error))
    }

    fn of(&self, contents: Contents) -> Found {
        match &self.config {
            Some(config) => ibocr::compare(contents, config),
            None => Ok((compare::files(&self.name, contents)?, Accuracy::default())),
        }
    }

    /// The diff of files that hold a secret. An excerpt could cut one where no mask would find it.
    fn masked(&self, contents: Contents) -> Option<Diff> {
        if self.mask.is_empty() {
            return None;
        }
        let texts =
            [contents.golden, contents.output].map(|bytes| compare::quotable(&self.name, bytes));
        let hidden = texts.each_ref().map(|text| self.mask.hide(text));
        if hidden == texts {
            return None;
        }
        let [golden, output] = hidden.each_ref().map(String::as_bytes);
        let mut diff = self.of(Contents { golden, output }).unwrap_or_default().0;
        if diff.is_empty() {
            diff.add("the difference is not shown, as it involves a secret");
        }
        Some(diff)
    }
}
