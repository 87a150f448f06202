//! Whether a run met its `expect`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{AssetResult, Judgement, Outcome, RunCreate, Status, compare};
use crate::api::{Expect, Truth};
use crate::text;

/// The tests that passed in the last run that passed. A retry is held to it, and not to its own failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub run_id: uuid::Uuid,
    pub passed: BTreeSet<String>,
}

/// Each test of a run, by name, with its verdict.
pub type Verdicts = Vec<(String, Status)>;

pub fn verdicts(results: &[AssetResult]) -> Verdicts {
    let named = |asset: &AssetResult| format!("{}/{}", asset.test_case_id, asset.asset_id);
    Vec::from_iter(results.iter().map(|asset| (named(asset), asset.status)))
}

impl Baseline {
    /// The same for every run of one owner that asks the same questions of the same service.
    pub fn key(owner: &str, run: &RunCreate) -> String {
        let asked = (&run.suite, &run.query_type, &run.query_parameters);
        let target = (run.plain_target(), run.plain_target_url());
        let series = (owner, &run.env, target, asked);
        let json = serde_json::to_vec(&series).expect("these have only string keys");
        hex::encode(&Sha256::digest(json)[..12])
    }
}

/// What `maxRegressions` is counted from.
#[derive(Default)]
pub struct History {
    pub baseline: Option<Baseline>,
    pub verdicts: Verdicts,
}

impl History {
    /// What later runs are held to, if this one has passed. A test that was skipped, absent or in
    /// error keeps its standing, or one run without its answer would hide its failure.
    pub fn next_baseline(self, run: &RunCreate, judged: &Outcome) -> Option<Baseline> {
        let mut passed = self.baseline.unwrap_or_default().passed;
        for (name, status) in self.verdicts {
            match status {
                Status::Passed => _ = passed.insert(name),
                Status::Skipped | Status::Error => {}
                _ => _ = passed.remove(&name),
            }
        }
        let run_id = run.run_id;
        (judged.passed() == Truth::True).then_some(Baseline { run_id, passed })
    }
}

impl Outcome {
    pub fn needs_history(&self, expect: &Expect) -> bool {
        expect.max_regressions.is_some() && self.executed()
    }

    /// The same ending, judged by `expect` in place of the rule that no test may fail.
    pub fn held_to(mut self, expect: &Expect, history: &History) -> Self {
        let Some(rate) = self.counts.pass_rate().filter(|_| self.executed()) else {
            return self;
        };
        let by_rate = expect.min_pass_rate.map(|least| {
            let words = if rate >= least { "meets" } else { "is below" };
            let shown = (rate * 1000.0).floor() / 1000.0;
            (
                (rate >= least).into(),
                format!("a pass rate of {shown} {words} minPassRate {least}"),
            )
        });
        let by_history = expect
            .max_regressions
            .map(|most| self.regressions(most, history));
        let (truths, words): (Vec<Truth>, Vec<String>) =
            by_rate.into_iter().chain(by_history).unzip();
        self.expected = Some(Judgement {
            passed: Truth::all(truths),
            summary: text::clip(&words.join("; "), 512),
        });
        self
    }

    /// The same ending with no verdict, because the history that it needs cannot be read.
    pub fn uncountable(self, why: &str) -> Self {
        let expected = Some(Judgement {
            passed: Truth::Unknown,
            summary: text::clip(&format!("regressions cannot be counted: {why}"), 512),
        });
        Self { expected, ..self }
    }

    fn regressions(&self, most: i32, History { baseline, verdicts }: &History) -> (Truth, String) {
        if (verdicts.len() as i64) < self.counts.total() {
            return (
                Truth::Unknown,
                "regressions cannot be counted: some results were not kept".into(),
            );
        }
        let knows_a_test = |baseline: &&Baseline| {
            let mut judged = verdicts.iter().filter(|(_, now)| *now != Status::Skipped);
            judged.any(|(name, _)| baseline.passed.contains(name))
        };
        let Some(baseline) = baseline.as_ref().filter(knows_a_test) else {
            // An outage must not become the standard that later runs are held to.
            return match self.counts.passed > self.counts.error + self.counts.no_results {
                true => (Truth::True, "no earlier run has passed these tests, so this one is the baseline".into()),
                false => (Truth::False, "no earlier run has passed these tests, and this one has too few answers to be the baseline".into()),
            };
        };
        let before = baseline.passed.iter().map(|name| (name, Status::Passed));
        let regressed = compare::regressed(before, verdicts.iter().map(|(name, now)| (name, *now)));
        let mut words = format!(
            "{} regressed since run {} (maxRegressions {most})",
            regressed.len(),
            baseline.run_id
        );
        if !regressed.is_empty() {
            words += &format!(": {}", text::line(&text::list(&regressed), 300));
        }
        ((regressed.len() <= most as usize).into(), words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::yaml::parse;
    use crate::results::Reason;
    use crate::results::Status::*;

    fn named(statuses: &[Status]) -> Verdicts {
        (0..)
            .map(|n: u32| format!("t{n}"))
            .zip(statuses.iter().copied())
            .collect()
    }

    fn finished(statuses: &[Status]) -> Outcome {
        Outcome {
            counts: statuses.iter().copied().collect(),
            ..Outcome::new(Reason::Finished, "", Default::default())
        }
    }

    fn baseline_after(
        last: Option<Baseline>,
        now: &[Status],
        judged: &[Status],
    ) -> Option<Baseline> {
        let history = History {
            baseline: last,
            verdicts: named(now),
        };
        history.next_baseline(&RunCreate::default(), &finished(judged))
    }

    fn held(expect: &str, before: Option<&[Status]>, now: &[Status], kept: usize) -> Outcome {
        let history = History {
            baseline: before.and_then(|before| baseline_after(None, before, &[Passed])),
            verdicts: named(&now[..kept.min(now.len())]),
        };
        finished(now).held_to(&parse(expect), &history)
    }

    #[test]
    fn every_part_of_an_expectation_must_hold() {
        use Truth::*;
        let good: &[Status] = &[Passed, Passed, Failed];
        for (expect, before, now, expected) in [
            (
                "minPassRate: 0.8",
                None,
                &[Passed, Passed, Passed, Passed, Error, Skipped][..],
                True,
            ),
            ("minPassRate: 0.8", None, good, False),
            ("minPassRate: 0", None, &[Skipped], Unknown),
            ("maxRegressions: 0", Some(good), good, True),
            (
                "maxRegressions: 0",
                Some(good),
                &[Passed, Error, Passed],
                False,
            ),
            (
                "maxRegressions: 1",
                Some(good),
                &[Passed, Error, Passed],
                True,
            ),
            (
                "{maxRegressions: 1, minPassRate: 0.7}",
                Some(good),
                good,
                False,
            ),
            ("maxRegressions: 0", None, good, True),
            (
                "maxRegressions: 0",
                Some(&[Passed]),
                &[Skipped, Error],
                False,
            ),
            (
                "maxRegressions: 0",
                None,
                &[Passed, Error, NoResults],
                False,
            ),
        ] {
            assert_eq!(
                held(expect, before, now, 9).passed(),
                expected,
                "{expect} {now:?}"
            );
        }
    }

    #[test]
    fn a_test_without_an_answer_stays_in_the_baseline_and_a_failed_one_leaves_it() {
        let first = baseline_after(None, &[Passed, Passed, Skipped, Passed, Passed], &[Passed]);
        let second = baseline_after(first, &[Skipped, Failed, Skipped, Error], &[Passed]);
        assert_eq!(Vec::from_iter(second.unwrap().passed), ["t0", "t3", "t4"]);
    }

    #[test]
    fn a_target_has_one_baseline_however_it_is_spelt() {
        let key = |name: &str, url: &str| {
            let run = RunCreate {
                target: Some(name.into()),
                target_url: Some(url.into()),
                ..RunCreate::default()
            };
            Baseline::key("team", &run)
        };
        assert_eq!(key("bte", "http://a"), key("infores:bte", "http://a/"));
        assert_ne!(key("bte", "http://a"), key("bte", "http://b"));
    }

    #[test]
    fn a_run_that_did_not_pass_is_no_baseline() {
        assert_eq!(baseline_after(None, &[Passed, Failed], &[Failed]), None);
    }

    #[test]
    fn regressions_are_named_and_never_counted_from_part_of_a_run() {
        let outcome = |kept| {
            held(
                "maxRegressions: 0",
                Some(&[Passed; 2]),
                &[Passed, Failed],
                kept,
            )
        };
        assert!(outcome(2).summary().ends_with("(maxRegressions 0): t1"));
        assert_eq!(outcome(1).passed(), Truth::Unknown);
    }
}
