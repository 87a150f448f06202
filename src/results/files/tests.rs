use serde_json::json;

use super::*;
use crate::api::yaml::parse;

/// The second row has an agent that the first lacks, and an expectation that nobody knows.
const RESULTS: &str = r#"
- {test_case_id: C1, asset_id: A1, kind: acceptance, status: PASSED, expected_output: TopAnswer,
   name: "say \"hi\", <b>\e[31m", parent_pk: p1,
   agents: [{agent: ars, status: PASSED, found: true, rank: 2, score: -1.0}]}
- {test_case_id: "@C2", asset_id: A2, kind: acceptance, status: NO_RESULTS, expected_output: Odd,
   name: "=1+1", agents: [{agent: ars, status: NO_RESULTS, found: false}, {agent: "+x", status: ERROR}]}
"#;

fn with_findings<T>(reason: Reason, render: impl FnOnce(&Findings) -> T) -> T {
    let results: Vec<AssetResult> = parse(RESULTS);
    let run = RunCreate {
        suite: "old/sprint 4".into(),
        target: Some("infores:bte".into()),
        query_type: Some("MVP1".into()),
        expected_assets: Some(5),
        ..RunCreate::default()
    };
    let outcome = Outcome {
        counts: results.iter().map(|asset| asset.status).collect(),
        ..Outcome::new(reason, "Stopped.", run.started_at)
    };
    render(&Findings {
        run: &run,
        results: &results,
        outcome: &outcome,
    })
}

#[test]
fn the_csv_quotes_names_and_keeps_formulas_as_text_and_numbers_as_numbers() {
    let links = Links {
        page: Some("http://r/runs/1".into()),
        viewer: "http://viewer".parse().ok(),
    };
    let csv = with_findings(Reason::Finished, |findings| findings.csv(&links).unwrap());
    assert_eq!(
        String::from_utf8(csv).unwrap(),
        "name,url,pk,TestCase,TestAsset,ars,ars_found,ars_rank,ars_score,'+x,'+x_found,'+x_rank,'+x_score\n\
         \"say \"\"hi\"\", <b>\x1b[31m\",http://r/assets/C1/A1?env=-,http://viewer/?r=p1,C1,A1,PASSED,true,2,-1.0,SKIPPED,,,\n\
         '=1+1,http://r/assets/%40C2/A2?env=-,,'@C2,A2,NO_RESULTS,false,,,ERROR,,,\n"
    );
}

#[test]
fn every_agents_counts_add_up_to_the_rows() {
    with_findings(Reason::Finished, |findings| {
        let stats = findings.stats();
        let totals = stats.values().map(|agent| {
            let counts = agent.values().flat_map(Counters::values);
            counts.sum::<i64>()
        });
        assert_eq!(Vec::from_iter(totals), [2, 2]);
        assert_eq!(stats["+x"]["TopAnswer"]["SKIPPED"], 1);
        assert_eq!(stats["ars"]["Odd"]["NO_RESULTS"], 1);
        assert_eq!(stats["ars"]["NeverShow"].len(), 5);
    });
}

#[test]
fn only_a_run_that_was_cut_short_is_marked_in_its_files() {
    let render = |findings: &Findings| {
        let stem = findings.stem(NaiveDateTime::default());
        (
            stem,
            json!(findings.test_report()),
            findings.junit().unwrap(),
        )
    };
    let (stem, report, junit) = with_findings(Reason::Finished, render);
    assert_eq!(stem, "bte_MVP1_old_sprint_4_1970_01_01_00_00");
    let counters = json!({"PASSED": 1, "FAILED": 0, "NO_RESULTS": 1, "SKIPPED": 0, "ERROR": 0});
    assert_eq!(report, counters);
    assert!(junit.contains(r#"failures="1" errors="0""#), "{junit}");
    assert!(junit.contains(" timestamp=\""), "{junit}");
    assert!(junit.contains("&lt;b&gt;\"") && !junit.contains('\x1b'));

    let (stem, report, junit) = with_findings(Reason::Interrupted, render);
    assert!(stem.ends_with("_00_00_partial"));
    assert_eq!(report["stopped"], "Interrupted");
    assert!(junit.contains(r#"errors="1""#) && junit.contains("2 of 5 assets"));
}

#[test]
fn agents_have_the_same_columns_whichever_answered_first() {
    let results: Vec<AssetResult> = parse(
        "- {test_case_id: C, asset_id: A, kind: acceptance, status: ERROR, agents:
            [{agent: ars, status: ERROR}, {agent: bte, status: ERROR}, {agent: arax, status: ERROR}]}",
    );
    with_findings(Reason::Finished, |findings| {
        let results = &results;
        let findings = Findings {
            results,
            ..*findings
        };
        assert_eq!(Vec::from_iter(findings.agents()), ["ars", "arax", "bte"]);
    });
}
