//! What a launch says about its run: the labels and the logs that the Translator Test Harness wrote.

use anyhow::Context;
use chrono::TimeDelta;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use uuid::{Uuid, uuid};

use super::entry::Entry;
use crate::api::Counts;
use crate::config::BaseUrl;
use crate::report::zebrunner::{SERIES_LABELS, UNFINISHED};
use crate::results::{
    AgentResult, AssetKind, AssetResult, Origin, Outcome, Reason, ResultBatch, RunCreate, SavedRun,
    Status, Timestamp,
};
use crate::text;

/// The harness's own importer has the same, so a launch has one id in either radiator.
const RUN_IDS: Uuid = uuid!("6f1c8a52-1d7e-4a8f-9a55-0b7c3f6d2e11");

/// The two APIs spell a launch differently.
pub fn entry(zebrunner: &BaseUrl, launch: &Value) -> anyhow::Result<Entry> {
    let text = |paths: &[&str]| paths.iter().find_map(|path| words(launch.pointer(path)?));
    let time = |keys: &[&str]| {
        let at = |key: &&str| Some(Timestamp::deserialize(&launch[key]).ok()?.0);
        keys.iter().find_map(at)
    };
    let id = launch["id"].as_u64().context("it has no id")?;
    let name = text(&["/name", "/testSuite/name", "/testSuiteName"]).context("it has no name")?;
    let started_at = time(&["startedAt", "startTime", "createdAt"]).context("it has no start")?;

    let status = launch["status"].as_str().unwrap_or_default();
    let is_over = ["PASSED", "FAILED", "SKIPPED", "ABORTED"].contains(&status);
    let elapsed = launch["elapsed"]
        .as_i64()
        .filter(|_| status != "IN_PROGRESS");
    let ended_at = time(&["endedAt", "finishedAt", "finishTime"])
        .or_else(|| started_at.checked_add_signed(TimeDelta::try_seconds(elapsed?)?))
        .or(is_over.then_some(started_at));
    let (reason, message) = match status {
        "ABORTED" => (Reason::Interrupted, "Its launch was aborted."),
        _ => (Reason::Finished, ""),
    };

    let counters = ["passed", "failed", "skipped", "aborted", "inProgress"];
    let tests = counters.iter().filter_map(|key| launch[key].as_i64());
    let address = zebrunner.url().as_str().trim_end_matches('/');
    let suite = name.rsplit_once(':').map_or(&*name, |(suite, _)| suite);
    let run = RunCreate {
        run_id: Uuid::new_v5(&RUN_IDS, format!("{address}/{id}").as_bytes()),
        suite: suite.trim().to_owned(),
        started_at,
        env: text(&["/environment", "/config/environment"]),
        harness_version: text(&["/build", "/config/build"]).map(|build| text::line(&build, 64)),
        origin: Origin::ZebrunnerImport,
        origin_ref: Some(id.to_string()),
        expected_assets: tests.reduce(i64::saturating_add),
        ..RunCreate::default()
    };
    Ok(Entry {
        run,
        finish: ended_at.map(|end| Outcome::new(reason, message, end).to_finish()),
        is_incomplete: false,
    })
}

#[derive(Deserialize)]
pub struct Test {
    id: u64,
    name: Option<String>,
    status: Option<String>,
    message: Option<String>,
    labels: Option<Vec<Label>>,
}

#[derive(Deserialize)]
struct Label {
    key: String,
    value: Option<String>,
}

pub struct Tests {
    /// Each after its test's id.
    pub assets: Vec<(u64, AssetResult)>,
    /// Why the run is not whole, if it was Assay's and says so.
    unfinished: Option<String>,
    /// The values of `SERIES_LABELS`, which only Assay writes.
    series: [Option<String>; 3],
}

impl Tests {
    /// Of two tests of one asset, the later counts.
    pub fn new(mut tests: Vec<Test>) -> Self {
        tests.sort_by_key(|test| test.id);
        let mut assets = IndexMap::new();
        for test in &tests {
            if let Some(asset) = test.asset() {
                let key = (asset.test_case_id.clone(), asset.asset_id.clone());
                assets.insert(key, (test.id, asset));
            }
        }
        let series = SERIES_LABELS.map(|key| {
            let mut labels = tests.first()?.labels.iter().flatten();
            labels.find(|label| label.key == key)?.value.clone()
        });
        let last = tests.pop();
        let unfinished = last.filter(|test| test.name.as_deref() == Some(UNFINISHED));
        Self {
            assets: assets.into_values().collect(),
            unfinished: unfinished.map(|test| test.message.unwrap_or_default()),
            series,
        }
    }

    pub fn results(self) -> ResultBatch {
        ResultBatch {
            results: self.assets.into_iter().map(|(_, asset)| asset).collect(),
            ..ResultBatch::default()
        }
    }

    pub fn into_run(mut self, launch: &Entry) -> SavedRun {
        let unfinished = self.unfinished.take();
        let [named, url, query_type] = std::mem::take(&mut self.series);
        let mut saved = launch.with(self.results());
        saved.run.expected_assets = Some(saved.results.len() as i64);
        saved.run.target = named.or_else(|| target(&saved.results));
        (saved.run.target_url, saved.run.query_type) = (url, query_type);
        if let Some(finish) = &mut saved.finish {
            if let Some(why) = unfinished {
                *finish = Outcome::new(Reason::Interrupted, &why, finish.ended_at).to_finish();
            }
            let statuses = saved.results.iter().map(|asset| asset.status);
            finish.counts = Counts::from_iter(statuses).by_status();
        }
        saved
    }
}

/// A run that asked one ARA directly must not be a baseline for the ARS's.
fn target(assets: &[AssetResult]) -> Option<String> {
    let results = assets.iter().flat_map(|asset| &asset.agents);
    let mut agents = results.map(|result| &result.agent);
    let first = agents.next()?;
    (first != "ars" && agents.all(|agent| agent == first)).then(|| first.clone())
}

impl Test {
    /// None for a load test, whose figures Zebrunner never had.
    fn asset(&self) -> Option<AssetResult> {
        let labels = self.labels.iter().flatten();
        let labels = labels.filter_map(|label| Some((&*label.key, label.value.as_deref()?)));
        let mut labels = IndexMap::<_, _>::from_iter(labels);
        if labels.contains_key("TestRunTime") {
            return None;
        }
        let (kind, input, output) = match labels.contains_key("SourceInputCurie") {
            true => (
                AssetKind::Pathfinder,
                "SourceInputCurie",
                "TargetInputCurie",
            ),
            false => (AssetKind::Acceptance, "InputCurie", "OutputCurie"),
        };
        let mut take = |key: &str| labels.shift_remove(key).map(str::to_owned);
        let outputs = take(output).unwrap_or_default();
        let outputs = outputs.split(',').map(|curie| curie.trim().to_owned());
        let mut asset = AssetResult {
            test_case_id: take("TestCase")?,
            asset_id: take("TestAsset")?,
            kind,
            status: match self.status.as_deref() {
                Some("ABORTED") => Status::Error,
                status => status.unwrap_or_default().parse().unwrap_or_default(),
            },
            name: self.name.clone(),
            expected_output: take("ExpectedOutput"),
            input_curie: take(input),
            output_curies: outputs.filter(|curie| !curie.is_empty()).collect(),
            ..AssetResult::default()
        };
        add_agents(&mut asset, labels);
        Some(asset)
    }
}

/// Takes the pairs that are a new agent and its status. The deciding agent's status replaces
/// Zebrunner's own, which has no word for some.
fn add_agents<'a>(asset: &mut AssetResult, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
    for (agent, status) in pairs {
        let is_new = asset.agents.iter().all(|known| known.agent != agent);
        if let (true, Ok(status)) = (is_new, status.parse()) {
            asset.agents.push(AgentResult {
                agent: agent.to_owned(),
                status,
                found: (status == Status::NoResults).then_some(false),
                ..AgentResult::default()
            });
        }
    }
    asset.agents.sort_by_key(|result| result.agent != "ars");
    match &asset.agents[..] {
        [first, rest @ ..] if first.agent == "ars" || rest.is_empty() => {
            asset.status = first.status;
        }
        _ => {}
    }
}

/// The report in a line of a test's log, if it is one.
pub fn report(line: &Value) -> Option<Value> {
    let text = line["message"].as_str().or(line["value"].as_str())?;
    let report: Value = serde_json::from_str(text).ok()?;
    report["result"].is_object().then_some(report)
}

/// A value of the wrong kind stays unknown.
pub fn add_report(asset: &mut AssetResult, report: &Value) {
    let pk = |name: &str| words(&report["pks"][name]).filter(|pk| pk != "None");
    asset.parent_pk = pk("parent_pk");
    let details = report["test_details"].as_object();
    asset.details = details.cloned().unwrap_or_default();
    // The labels were a later call than the log, which may never have been made.
    let agents = report["result"].as_object().into_iter().flatten();
    let statuses = agents.filter_map(|(agent, own)| Some((&**agent, own["status"].as_str()?)));
    add_agents(asset, statuses);
    for result in &mut asset.agents {
        let own = &report["result"][&result.agent];
        let output = &own["actual_output"];
        result.pk = pk(&result.agent);
        result.message = words(&own["message"]);
        result.expected_nodes_found = words(&own["expected_nodes_found"]);
        result.rank = output["ars_rank"].as_i64().or(output["ara_rank"].as_i64());
        result.score = (output["ars_score"].as_f64()).or(output["ara_score"].as_f64());
        // Older reports have no `found`.
        let is_placed = (result.rank.is_some() || result.score.is_some()).then_some(true);
        result.found = output["found"].as_bool().or(is_placed).or(result.found);
    }
}

fn words(value: &Value) -> Option<String> {
    let text = value.as_str().filter(|text| !text.trim().is_empty());
    text.map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn launch(fields: Value) -> Entry {
        let mut launch =
            json!({"id": 7, "name": "a:b: 2026_01_02", "startedAt": 1_767_312_000_000_i64});
        let all = launch.as_object_mut().unwrap();
        all.extend(fields.as_object().unwrap().clone());
        entry(&"https://zebrunner.example/".parse().unwrap(), &launch).unwrap()
    }

    fn test(id: u64, status: &str, labels: &str) -> Test {
        let pairs = labels.split(' ').filter_map(|pair| pair.split_once('='));
        let labels = pairs.map(|(key, value)| json!({"key": key, "value": value}));
        let test = json!({"id": id, "status": status, "labels": Value::from_iter(labels)});
        Test::deserialize(test).unwrap()
    }

    #[test]
    fn a_launch_has_the_id_that_the_harness_gives_it() {
        let run = launch(json!({"config": {"build": "v1"}})).run;
        assert_eq!(run.run_id, uuid!("20705a0c-9e9f-547e-b3d8-8424fbb29baa"));
        assert_eq!(
            (&*run.suite, run.harness_version),
            ("a:b", Some("v1".into()))
        );
    }

    #[test]
    fn only_a_launch_that_ended_by_itself_is_whole() {
        let end = |fields| {
            let finish = launch(fields).finish?;
            Some((text::time(finish.ended_at), finish.stopped.is_none()))
        };
        let after_a_minute = |is_whole| Some(("2026-01-02T00:01:00Z".to_owned(), is_whole));
        assert_eq!(end(json!({"status": "IN_PROGRESS", "elapsed": 60})), None);
        assert_eq!(
            end(json!({"status": "FAILED", "elapsed": 60})),
            after_a_minute(true)
        );
        let aborted = json!({"status": "ABORTED", "endedAt": "2026-01-02T00:01:00Z"});
        assert_eq!(end(aborted), after_a_minute(false));
    }

    #[test]
    fn the_labels_decide_an_assets_status_before_zebrunner_does() {
        for (status, agents, expected) in [
            ("SKIPPED", "bte=PASSED ars=NO_RESULTS", Status::NoResults),
            ("IN_PROGRESS", "bte=ERROR Owner=someone", Status::Error),
            ("FAILED", "bte=PASSED arax=PASSED", Status::Failed),
            ("ABORTED", "", Status::Error),
            ("IN_PROGRESS", "", Status::Skipped),
        ] {
            let test = test(1, status, &format!("TestCase=C TestAsset=A {agents}"));
            assert_eq!(test.asset().unwrap().status, expected, "{agents}");
        }
    }

    #[test]
    fn a_report_adds_the_agents_that_the_labels_lack() {
        let test = test(1, "IN_PROGRESS", "TestCase=C TestAsset=A bte=FAILED");
        let mut asset = test.asset().unwrap();
        let ars = json!({"status": "PASSED", "actual_output": {"ars_rank": 2}});
        let result = json!({"bte": {"status": "ERROR"}, "ars": ars, "odd": {"status": "?"}});
        add_report(&mut asset, &json!({"result": result}));
        let agents = asset
            .agents
            .iter()
            .map(|it| (&*it.agent, it.status, it.found));
        let expected = [
            ("ars", Status::Passed, Some(true)),
            ("bte", Status::Failed, None),
        ];
        assert_eq!(Vec::from_iter(agents), expected);
        assert_eq!(asset.status, Status::Passed);
    }

    #[test]
    fn a_run_keeps_each_assets_last_test_and_names_its_only_agent() {
        let path = "TestCase=C TestAsset=A SourceInputCurie=X:1 TargetInputCurie=X:2";
        let mut cause = test(4, "FAILED", "");
        (cause.name, cause.message) = (Some(UNFINISHED.into()), Some("Out of time.".into()));
        let tests = Tests::new(vec![
            cause,
            test(2, "PASSED", &format!("{path} bte=PASSED")),
            test(1, "FAILED", &format!("{path} bte=FAILED")),
            test(3, "PASSED", "TestCase=L TestAsset=A TestRunTime=60"),
        ]);
        let saved = tests.into_run(&launch(json!({"status": "FAILED"})));
        let [asset] = &saved.results[..] else {
            panic!("{saved:?}");
        };
        assert_eq!(
            (asset.kind, asset.status),
            (AssetKind::Pathfinder, Status::Passed)
        );
        assert_eq!(asset.output_curies, ["X:2"]);
        assert_eq!(saved.run.target.unwrap(), "bte");
        assert_eq!(saved.finish.unwrap().stop_message.unwrap(), "Out of time.");
    }
}
