//! A comparison, for a person.

use chrono::Local;
use comfy_table::{ContentArrangement, Table, presets};

use crate::results::label;
use crate::results::regression::{self, Comparison, Finding, Row, Runs, Spread};
use crate::text::{self, list};

pub fn show(comparison: &Comparison) -> String {
    let first = comparison.source[0];
    let mut title = comparison.scenario().to_owned();
    let subject = label::SUBJECT[1..]
        .iter()
        .map(|&name| (name, first.label(name)));
    for (name, value) in subject.chain(regression::parameters(first)) {
        if !value.is_empty() {
            title += &format!(" {name}={value}");
        }
    }
    let (title, source) = (text::line(&title, 1024), batch(&comparison.source));
    let rest = match &comparison.finding {
        Finding::NoSource => {
            return format!("{title}\n  Not compared: no batch on the source branch.\n");
        }
        Finding::NoTarget => "  Not compared: no whole batch to compare it with.".to_owned(),
        Finding::Unfinished => unfinished(&comparison.source),
        Finding::Compared { target, rows } if rows.is_empty() => {
            format!(
                "  target: {}\n  Not compared: it has no such metric.",
                batch(target)
            )
        }
        Finding::Compared { target, rows } => {
            format!("  target: {}\n{}", batch(target), table(rows))
        }
    };
    format!("{title}\n  source: {source}\n{rest}\n")
}

fn unfinished(source: &Runs) -> String {
    match source.iter().find_map(|run| run.saved_in.as_ref()) {
        Some(file) => format!(
            "  FAILED: the radiator never got this run. Upload it with `assay radiator push`, or delete it: {}",
            text::line(&file.to_string_lossy(), 4096)
        ),
        None => "  FAILED: a run was cut short, or is still going.".to_owned(),
    }
}

fn batch(runs: &Runs) -> String {
    let started = runs[0]
        .started_at
        .with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S");
    let count = text::plural(runs.len(), "run");
    match runs[0].label(label::GIT_BRANCH) {
        "" => format!("{count} from {started}"),
        branch => format!("{count} from {started} on {}", text::line(branch, 200)),
    }
}

fn table(rows: &[Row]) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_FULL_CONDENSED)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header([
            "Metric",
            "Target",
            "Source",
            "avg_ratio",
            "max_ratio",
            "Result",
        ]);
    for row in rows {
        let metric = row.metric;
        let spread = |Spread { min, avg, max }| match [min, avg, max].map(|n| metric.show(n)) {
            [min, avg, max] if min == max => avg,
            [min, avg, max] => format!("{avg} ({min} to {max})"),
        };
        let ratios = row
            .ratios()
            .map(|ratios| ratios.map(|ratio| format!("{ratio:.3}")));
        let [avg, max] = ratios.unwrap_or_default();
        let result = match (&row.broken[..], row.source) {
            ([], _) if row.is_noisy => "ok: within the noise".to_owned(),
            ([], _) => "ok".to_owned(),
            (_, None) => "FAILED: not measured".to_owned(),
            (broken, _) => format!("FAILED: {}", list(broken)),
        };
        let source = row.source.map(spread).unwrap_or_default();
        let name = text::line(&metric.title(&row.part), 100);
        table.add_row([name, spread(row.target), source, avg, max, result]);
    }
    table
}
