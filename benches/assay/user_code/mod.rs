//! What Assay adds to golden suites and test programs, at a usual size and at ten times that.

mod orders;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::Bench;
use crate::process::{self, Usage};
use crate::radiator::{Server, TOKEN};
use orders::{Format, Output};

#[derive(Clone, Copy)]
enum Job {
    Tests,
    Lint,
    Comparison(Format, Output),
    Scores,
    Log,
    Matrix,
    Cmp,
}

/// Each with its usual size, and what that counts.
fn rows() -> Vec<(String, Job, usize, &'static str)> {
    let mut rows = vec![
        ("golden/tests".into(), Job::Tests, 200, "tests"),
        ("golden/lint".into(), Job::Lint, 1000, "tests"),
    ];
    for &format in Format::VARIANTS {
        for &output in Output::VARIANTS {
            let name = format!("golden/{format}-{output}");
            rows.push((name, Job::Comparison(format, output), 10_000, "records"));
        }
    }
    rows.extend([
        ("program/scores".into(), Job::Scores, 2000, "scores"),
        ("program/log".into(), Job::Log, 1_000_000, "lines"),
        ("program/matrix".into(), Job::Matrix, 100, "runs"),
        ("program/cmp".into(), Job::Cmp, 200, "batches"),
    ]);
    rows
}

/// Gives the number of rows that were run.
pub async fn run(bench: &Bench) -> anyhow::Result<usize> {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(["Row", "Size", "Wall, CPU, peak memory", "At ten times"]);
    for (name, job, size, unit) in rows().into_iter().filter(|row| bench.selects(&row.0)) {
        eprintln!("Running {name}");
        let mut cells = vec![name, format!("{size} {unit}")];
        for size in [size, size * 10] {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
            let usage = measure(job, size, folder.path()).await?;
            let [wall, cpu] = [usage.wall, usage.cpu].map(|time| time.as_secs_f64());
            cells.push(format!("{wall:.3} s, {cpu:.3} s, {}", usage.peak_memory()));
        }
        table.add_row(cells);
    }
    if !table.is_empty() {
        println!("{table}\n");
    }
    Ok(table.row_count())
}

async fn measure(job: Job, size: usize, folder: &Path) -> anyhow::Result<Usage> {
    let write = |name: &str, content: String| fs::write(folder.join(name), content);
    let assay = async |line: &str, expected: &str| {
        let mut command = Command::new(process::assay());
        let usage = process::measure(command.args(line.split(' ')), folder).await?;
        let said = &usage.output;
        ensure!(said.contains(expected), "{expected:?} is not in:\n{said}");
        Ok(usage)
    };
    let program = json!({"name": "bench", "command": ["cat", "scores.json"]});
    write("scores.json", scores(1))?;
    match job {
        Job::Tests | Job::Lint => {
            write("golden.txt", "same".into())?;
            write("output.txt", "same".into())?;
            write("bench.ibtest", suite(size, "txt"))?;
            match job {
                Job::Lint => assay("lint bench.ibtest", "Errors: 0").await,
                _ => assay("run golden", &format!("{size} passed")).await,
            }
        }
        Job::Comparison(format, output) => {
            for (name, output) in [("golden", None), ("output", Some(output))] {
                let path = folder.join(format!("{name}.{format}"));
                fs::write(path, format.file(size, output)?)?;
            }
            write("bench.ibtest", suite(1, &format.to_string()))?;
            let passes = matches!(
                (format, output),
                (_, Output::Same) | (Format::Ibocr, Output::Shuffled)
            );
            assay("run golden", if passes { "PASSED" } else { "differs" }).await
        }
        Job::Scores => {
            write("scores.json", scores(size))?;
            let line = "run program -m test -- cat scores.json";
            assay(line, &format!("{size} passed")).await
        }
        Job::Log => {
            write("talk.sh", format!("seq {size} >&2; cat scores.json"))?;
            assay("run program -m test -- sh talk.sh", "1 passed").await
        }
        Job::Matrix => {
            let spec =
                json!({"environment": "local", "matrix": {"n": [0]}, "run": {"program": program}});
            write("assay.yaml", resource("Sweep", 0, &spec))?;
            let values = Vec::from_iter((0..size).map(|n| n.to_string())).join(",");
            let line = format!("run --bench.n={values}");
            assay(&line, &format!("{size} of {size} steps")).await
        }
        Job::Cmp => {
            let server = Server::start("sqlite://radiator.db", folder).await?;
            let radiator = format!("--radiator-url {} --radiator-token {TOKEN}", server.url);
            let spec = json!({"environment": "local", "program": program});
            let runs = (0..size).map(|number| resource("TestRun", number, &spec));
            write("assay.yaml", runs.collect())?;
            assay(&format!("run {radiator}"), "Reported to").await?;
            assay(&format!("cmp -m pass_rate {radiator}"), "100.0%").await
        }
    }
}

/// Each test's work is to link `output.<extension>` into its folder.
fn suite(tests: usize, extension: &str) -> String {
    let [golden, output] = ["golden", "output"].map(|name| format!("{name}.{extension}"));
    let kind = if extension == "ibocr" {
        "ibocr"
    } else {
        "file"
    };
    let work = format!(r#"exec ln -s "$PWD/{output}" "$ASSAY_OUTPUT_DIR""#);
    let test = |number: usize| {
        let params = json!({"test_output": [output], "golden_output": [golden]});
        json!({
            "name": number.to_string(), "api": "command", "payload": {"command": ["sh", "-c", work]},
            "comparison_list": [{"comparator": format!("{kind}_comparator"), "params": params}],
        })
    };
    json!({"tests": Value::from_iter((0..tests).map(test))}).to_string()
}

fn scores(tests: usize) -> String {
    let message = "As expected. ".repeat(20);
    let test = |n| json!({"name": format!("t{n}"), "score": 1, "max_score": 1, "message": message});
    json!({"tests": Value::from_iter((0..tests).map(test))}).to_string()
}

fn resource(kind: &str, number: usize, spec: &Value) -> String {
    let metadata = json!({"name": format!("bench-{number}")});
    let resource = json!({"apiVersion": "assay.run/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
    format!("---\n{resource}\n")
}
