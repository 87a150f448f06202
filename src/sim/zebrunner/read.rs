//! The calls that read launches back, in the v1 API and the legacy one.

use std::collections::HashMap;

use axum::http::StatusCode;
use chrono::DateTime;
use serde_json::{Value, json};

use super::{Launch, Zebrunner, test};

pub type Parameters = HashMap<String, usize>;

impl Zebrunner {
    pub(super) fn read(&self, path: &[&str], given: &Parameters) -> Result<Value, StatusCode> {
        let number = |name| given.get(name).copied().ok_or(StatusCode::BAD_REQUEST);
        let page = || {
            let size = number("pageSize")?;
            Ok::<_, StatusCode>((number("page")?.saturating_sub(1).saturating_mul(size), size))
        };
        let launches = |(skipped, size), spell: fn(&Launch) -> Value| {
            let all = self.launches.all();
            let newest = all.iter().rev().skip(skipped).take(size);
            let items = Value::from_iter(newest.map(|launch| spell(launch)));
            (items, all.len())
        };
        match path {
            ["v1", "launches"] => {
                number("projectId")?;
                let (items, total) = launches(page()?, Launch::in_v1);
                Ok(json!({"items": items, "_meta": {"total": total}}))
            }
            ["api", "tests", "runs", "search"] => {
                let (results, total) = launches(page()?, Launch::in_legacy);
                Ok(json!({"results": results, "totalResults": total}))
            }
            ["v1", "launches", id, "tests"] => {
                Ok(json!({"items": self.launch(id)?.listed_tests((0, usize::MAX)).0}))
            }
            ["api", "tests", "search"] => {
                let launch = self.launch(&number("testRunId")?.to_string())?;
                let (results, total) = launch.listed_tests(page()?);
                Ok(json!({"results": results, "totalResults": total}))
            }
            ["v1", "test-runs", id, "tests", test, "logs-and-screenshots"] => {
                let (skipped, size) = (number("pageToken").unwrap_or(0), number("maxPageSize")?);
                let (items, total) = self.launch(id)?.logs(test, (skipped, size))?;
                let next = Some(skipped.saturating_add(size)).filter(|next| *next < total);
                let next = next.map(|next| next.to_string());
                Ok(json!({"items": items, "_meta": {"nextPageToken": next}}))
            }
            ["v1", "test-runs", id, "tests", test, "logs"] => {
                let (results, total) = self.launch(id)?.logs(test, page()?)?;
                let pages = total.div_ceil(number("pageSize")?.max(1));
                Ok(json!({"results": results, "totalPages": pages}))
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }
}

impl Launch {
    fn in_v1(&self) -> Value {
        let tests = self.tests.lock().unwrap();
        let count = |result: &str| tests.iter().filter(|test| test["result"] == result).count();
        let fields = self.fields.lock().unwrap();
        let status = match fields["status"].as_str() {
            Some(given) => given,
            None if fields["endedAt"].is_null() => "IN_PROGRESS",
            None if count("FAILED") > 0 => "FAILED",
            None => "PASSED",
        };
        json!({
            "id": self.id, "name": fields["name"], "status": status,
            "startedAt": fields["startedAt"], "endedAt": fields["endedAt"],
            "build": fields["config"]["build"], "environment": fields["config"]["environment"],
            "passed": count("PASSED"), "failed": count("FAILED"), "skipped": count("SKIPPED"),
        })
    }

    fn in_legacy(&self) -> Value {
        let launch = self.in_v1();
        let time = |key: &str| DateTime::parse_from_rfc3339(launch[key].as_str()?).ok();
        let (start, end) = (time("startedAt"), time("endedAt"));
        json!({
            "id": self.id, "testSuite": {"name": launch["name"]}, "status": launch["status"],
            "startedAt": start.map(|start| start.timestamp_millis()),
            "elapsed": start.zip(end).map(|(start, end)| (end - start).num_seconds()),
            "config": {"build": launch["build"], "environment": launch["environment"]},
            "passed": launch["passed"], "failed": launch["failed"], "skipped": launch["skipped"],
        })
    }

    /// A page of them, and how many there are.
    fn listed_tests(&self, (skipped, size): (usize, usize)) -> (Value, usize) {
        let tests = self.tests.lock().unwrap();
        let listed = |(id, test): (usize, &Value)| {
            json!({
                "id": id, "name": test["name"], "status": test["result"],
                "message": test["reason"], "labels": test["labels"],
            })
        };
        let page = (1..).zip(tests.iter()).skip(skipped).take(size);
        (page.map(listed).collect(), tests.len())
    }

    fn logs(&self, id: &str, page: (usize, usize)) -> Result<(Value, usize), StatusCode> {
        let mut tests = self.tests.lock().unwrap();
        let logs = test(&mut tests, id)?["logs"].as_array();
        let logs = logs.map_or(&[][..], Vec::as_slice);
        let lines = logs.iter().skip(page.0).take(page.1);
        let lines = lines.map(|message| json!({"level": "INFO", "message": message}));
        Ok((lines.collect(), logs.len()))
    }
}
