//! What an acceptance run costs.

mod stage;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use comfy_table::{Table, presets};

use crate::Bench;
use crate::process::{self, Usage};
use stage::Stage;

const SPRINT_6: &str = "sprint_6_tests";
const LINT: &str = "acceptance/lint";

struct Row {
    name: &'static str,
    suite: Suite,
    target: Target,
    /// Flags for `assay sim`.
    simulator: &'static str,
    is_compared: bool,
}

#[derive(Clone, Copy)]
enum Suite {
    Bundled,
    Real(&'static str),
    /// Ten copies of a real suite, each asking about other CURIEs.
    Tenfold(&'static str),
}

#[derive(Clone, Copy)]
enum Target {
    Ars,
    Ara,
    /// An ARA that gives this captured answer to every query.
    Replay(&'static str),
}

fn rows() -> [Row; 11] {
    use {Suite::*, Target::*};
    const ARAGORN: &str = "ara-aragorn-inferred-1x.json";
    const ARAX: &str = "ara-arax-null-scores-1x.json";
    let pathfinder = Real("pathfinder_tests");
    let (sprint_4, sprint_6) = (Real("sprint_4_tests"), Real(SPRINT_6));
    let at_once = "--results 500 --latency 0s";
    let alone = |name, suite, target, simulator| Row {
        name,
        suite,
        target,
        simulator,
        is_compared: false,
    };
    let compared = |name, suite, target, simulator| Row {
        is_compared: true,
        ..alone(name, suite, target, simulator)
    };
    let replay = |name, file| compared(name, sprint_6, Replay(file), at_once);
    let ara = "--results 500 --latency 0s --answer-size 20MB";
    let ars = "--results 500 --latency 2s --answer-size 20MB";
    let huge = "--results 500 --latency 2s --answer-size 200MB";
    [
        compared("ara", sprint_6, Ara, ara),
        compared("ars", sprint_4, Ars, ars),
        alone("huge", sprint_4, Ars, huge),
        replay("real-aragorn", ARAGORN),
        replay("real-arax", ARAX),
        replay("real-ars", "ars-before-scoring-1x.json.gz"),
        compared("paths", pathfinder, Ara, ara),
        alone("paths-huge", pathfinder, Ars, huge),
        compared("paths-real", pathfinder, Replay(ARAX), at_once),
        // The simulator's answers would grow with the suite.
        alone("tenfold", Tenfold(SPRINT_6), Replay(ARAGORN), at_once),
        alone("start-up", Bundled, Ara, "--latency 0s"),
    ]
}

/// Gives the number of rows that were run.
pub async fn run(bench: &Bench) -> anyhow::Result<usize> {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(["Row", "Tool", "Queries", "Wall", "CPU", "Peak memory"]);
    let mut count = 0;
    for row in rows() {
        let name = format!("acceptance/{}", row.name);
        if !bench.selects(&name) {
            continue;
        }
        if bench.data.is_none() && !matches!(row.suite, Suite::Bundled) {
            eprintln!("NOT RUN: {name}: ASSAY_TEST_DATA is not set");
            continue;
        }
        eprintln!("Running {name}");
        for [tool, queries, wall, cpu, peak] in measure(&row, bench).await? {
            table.add_row([name.clone(), tool, queries, wall, cpu, peak]);
        }
        count += 1;
    }
    if let Some(data) = bench.data.as_ref().filter(|_| bench.selects(LINT)) {
        let line = figures("Assay", 0, &lint(data).await?);
        table.add_row([LINT.to_owned()].into_iter().chain(line));
        count += 1;
    }
    if count > 0 {
        println!("{table}");
    }
    Ok(count)
}

async fn measure(row: &Row, bench: &Bench) -> anyhow::Result<Vec<[String; 5]>> {
    let mut stage = Stage::set(row, &bench.data.clone().unwrap_or_default()).await?;
    let mut assay = Command::new(process::assay());
    assay.args([
        "run",
        "--local",
        "-f",
        stage::RUN,
        "--config",
        stage::CONFIG,
    ]);
    let (ours, queries) = stage.measure(&assay).await?;
    // Giving up on an answer is cheaper than reading it.
    let is_sound = ours.output.contains(" passed, ") && !ours.output.contains(" in error");
    ensure!(is_sound, "not every answer was judged:\n{}", ours.output);
    let mut lines = vec![figures("Assay", queries, &ours)];
    if let Some(peer) = bench.peer.as_ref().filter(|_| row.is_compared) {
        let mut command = peer.command(stage.folder())?;
        command.args(["--local", "--log_level", "INFO"]);
        command.args(["--target", stage.target, "--target_url", &stage.target_url]);
        command.args(["download", stage.suite, "--tests_url", &stage.suites_url]);
        let (theirs, queries) = stage.measure(&command).await?;
        lines.extend([figures("Peer", queries, &theirs), ratios(&theirs, &ours)]);
    }
    Ok(lines)
}

/// Lints the tenfold suite, whose faults give the exit status 1.
async fn lint(data: &Path) -> anyhow::Result<Usage> {
    let folder = tempfile::tempdir()?;
    let suite = fs::read_to_string(data.join(format!("suites/{SPRINT_6}.json")))?;
    stage::write_tenfold(&suite, &mut File::create(folder.path().join("s.json"))?)?;
    let mut command = Command::new("sh");
    command.args(["-c", r#""$0" lint s.json; [ $? = 1 ]"#]);
    let usage = process::measure(command.arg(process::assay()), folder.path()).await?;
    let is_read = usage.output.contains("[contradiction]");
    ensure!(is_read, "the suite was not read:\n{}", usage.output);
    Ok(usage)
}

fn figures(tool: &str, queries: usize, usage: &Usage) -> [String; 5] {
    [
        tool.to_owned(),
        queries.to_string(),
        format!("{:.3} s", usage.wall.as_secs_f64()),
        format!("{:.3} s", usage.cpu.as_secs_f64()),
        usage.peak_memory(),
    ]
}

fn ratios(theirs: &Usage, ours: &Usage) -> [String; 5] {
    [
        "Ratio".to_owned(),
        String::new(),
        format!("{:.1}x", theirs.wall.div_duration_f64(ours.wall)),
        format!("{:.1}x", theirs.cpu.div_duration_f64(ours.cpu)),
        format!("{:.1}x", theirs.peak_bytes as f64 / ours.peak_bytes as f64),
    ]
}
