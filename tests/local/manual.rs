//! The manual agrees with the product. `make docs` rewrites its generated pages.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assay::api::manifest::Manifest;
use assay::api::{crds, yaml};
use assay::config::Config;
use assay::results::Reason;
use serde_json::{Value, json};
use strum::VariantArray;

fn pages() -> Vec<(PathBuf, String)> {
    let files = walkdir::WalkDir::new("docs").into_iter();
    let paths = files.map(|entry| entry.unwrap().into_path());
    let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    pages.chain(["README.md".into()]).map(read).collect()
}

fn between<'a>(text: &'a str, opening: &'a str, closing: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = text.split(opening).skip(1);
    rests.filter_map(move |rest| Some(rest.split_once(closing)?.0))
}

/// A block is whole resources, part of a TestRun's spec, configuration, the chart's values, or the simulator's settings.
fn readings(block: &str) -> Vec<Result<(), String>> {
    fn told<T>(read: Result<T, impl std::fmt::Display>) -> Result<(), String> {
        read.map(drop).map_err(|error| error.to_string())
    }
    let mut readings = vec![told(Manifest::default().read(block.as_bytes()))];
    if let Ok([Value::Object(fields)]) = yaml::documents(block.as_bytes()).as_deref() {
        let mut run = json!({"apiVersion": "assay.run/v1alpha1", "kind": "TestRun", "metadata": {}, "spec": fields});
        run["spec"]["environment"] = "lab".into();
        readings.extend([
            told(Manifest::default().add(run, 1)),
            told(Config::parse(block.as_bytes())),
            as_chart_values(&json!(fields)),
            told(assay::sim::Settings::parse(block.as_bytes())),
        ]);
    }
    readings
}

fn as_chart_values(values: &Value) -> Result<(), String> {
    let mut schemas = boon::Schemas::new();
    let schema = boon::Compiler::new().compile("charts/assay/values.schema.json", &mut schemas);
    let checked = schemas.validate(values, schema.unwrap());
    checked.map_err(|error| format!("{error:#}"))
}

#[test]
fn the_chart_knows_the_keys_of_the_configuration_and_no_others() {
    let environment = |settings| json!({"environments": {"lab": settings}});
    let blackout =
        json!({"from": "2027-03-01T09:00:00Z", "until": "2027-03-02T09:00:00Z", "KEY": null});
    let key = json!({"KEY": "x"});
    let sections = ["suites", "radiator", "digest", "runner", "userCode"];
    let places = sections
        .map(|section| json!({section: key}))
        .into_iter()
        .chain([
            key.clone(),
            environment(key.clone()),
            environment(json!({"services": {"ars": key}})),
            environment(json!({"blackouts": [blackout]})),
        ]);
    for place in places.map(|place| place.to_string()) {
        let is_known = |key: &str| {
            let config: Value = place.replace("KEY", key).parse().unwrap();
            let refusal = as_chart_values(&json!({"config": config})).err();
            !refusal.is_some_and(|why| why.contains("additionalProperties '"))
        };
        let refusal = assay::config::Config::parse(place.as_bytes())
            .unwrap_err()
            .to_string();
        let keys = Vec::from_iter(refusal.split('`').skip(3).step_by(2));
        assert!(keys.len() > 1 && !is_known("KEY"), "{place}: {refusal}");
        assert!(keys.iter().all(|key| is_known(key)), "{place}: {keys:?}");
    }
}

#[test]
fn every_yaml_block_is_accepted() {
    let mut count = 0;
    for (path, text) in pages() {
        for block in between(&text, "```yaml\n", "```") {
            let readings = readings(block);
            assert!(
                readings.iter().any(Result::is_ok),
                "{path:?}:\n{block}{readings:#?}"
            );
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words
            .replace(|c: char| !(c.is_alphanumeric() || " -_".contains(c)), "")
            .replace(' ', "-")
    };
    let readme = fs::read_to_string("README.md").unwrap();
    for (path, text) in pages() {
        for link in between(&text, "](", ")").filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            assert!(target.exists(), "{path:?}: {link}");
            if !section.is_empty() {
                let page = fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|it| anchor(it) == section), "{path:?}: {link}");
            }
        }
        let is_listed = readme.contains(&format!("({})", path.display()));
        assert!(is_listed || path == Path::new("README.md"), "{path:?}");
    }
}

#[test]
fn every_reason_is_explained() {
    let page = fs::read_to_string("docs/conditions.md").unwrap();
    for reason in Reason::VARIANTS {
        assert!(page.contains(&format!("`{reason}`")), "{reason}");
    }
}

fn assert_generated(path: &str, title: &str, body: &str) {
    let text = format!("# {title}\n\n`make docs` generates this page.\n{body}");
    if std::env::var_os("WRITE_DOCS").is_some() {
        fs::write(path, &text).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|found| found == text);
    assert!(is_current, "{path} is stale: run `make docs`");
}

#[test]
fn the_generated_command_reference_is_current() {
    fn describe(words: &[&str], page: &mut String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_assay"));
        let help = command
            .env_clear()
            .args(&words[1..])
            .arg("-h")
            .output()
            .unwrap();
        let help = String::from_utf8(help.stdout).unwrap();
        let lines = Vec::from_iter(help.lines().map(str::trim_end)).join("\n");
        write!(page, "\n## {}\n\n```text\n{lines}\n```\n", words.join(" ")).unwrap();
        let listed = between(&help, "\nCommands:\n", "\n\n").flat_map(str::lines);
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for name in names.filter(|name| !["", "help"].contains(name)) {
            describe(&[words, &[name]].concat(), page);
        }
    }
    let mut page = String::new();
    describe(&["assay"], &mut page);
    assert_generated("docs/reference/commands.md", "Commands", &page);
}

#[test]
fn the_generated_field_reference_is_current() {
    /// A group of fields that has been listed once is only pointed to after that.
    fn describe(path: &str, schema: &Value, listed: &mut Vec<(Value, String)>, page: &mut String) {
        let text = |value: &Value| {
            value
                .as_str()
                .unwrap_or_default()
                .replace('|', "\\|")
                .replace('\n', " ")
        };
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let is_list = field["type"] == "array";
            let (inner, brackets) = if is_list {
                (&field["items"], "[]")
            } else {
                (field, "")
            };
            let path = format!("{path}.{name}{brackets}");
            let (_, within) = path.split_once('.').unwrap();
            let fields = &inner["properties"];
            let twin = listed
                .iter()
                .find(|(seen, _)| seen == fields)
                .map(|(_, place)| place.clone());
            let see = twin
                .as_ref()
                .map(|place| format!(" Its fields are those of `{place}`."));
            let is_required = schema["required"]
                .as_array()
                .is_some_and(|all| all.contains(&json!(name)));
            let kind = text(&inner["type"]) + if is_required { ", required" } else { "" };
            let meaning = text(&field["description"]) + &see.unwrap_or_default();
            writeln!(page, "| `{within}` | {kind} | {meaning} |").unwrap();
            if fields.is_object() && twin.is_none() {
                listed.push((fields.clone(), path.clone()));
                describe(&path, inner, listed, page);
            }
        }
    }
    let (mut page, mut listed) = (String::new(), Vec::new());
    for crd in crds() {
        let schema = json!(
            crd.spec.versions[0]
                .schema
                .as_ref()
                .unwrap()
                .open_api_v3_schema
        );
        let (kind, about) = (crd.spec.names.kind, schema["description"].as_str().unwrap());
        write!(
            page,
            "\n## {kind}\n\n{about}\n\n| Field | Type | Meaning |\n|---|---|---|\n"
        )
        .unwrap();
        describe(&kind, &schema, &mut listed, &mut page);
    }
    assert_generated("docs/reference/fields.md", "Fields", &page);
}
