use std::assert_matches;
use std::io::{Cursor, Write};

use serde_json::{Value, json};

use super::ibocr::{self, Accuracy};
use super::*;

fn lines_of(diff: &Diff) -> Vec<String> {
    let text = diff.to_string();
    let lines = text.lines().map(|line| line.trim().to_owned());
    lines.filter(|line| !line.is_empty()).collect()
}

#[track_caller]
fn differences(name: &str, golden: impl AsRef<[u8]>, output: impl AsRef<[u8]>) -> Vec<String> {
    let (golden, output) = (golden.as_ref(), output.as_ref());
    lines_of(&files(name, Contents { golden, output }).unwrap())
}

#[test]
fn the_way_a_file_was_saved_is_no_difference() {
    for (name, golden, output) in [
        (
            "a.JSON",
            "\u{feff}{\"a\": 1, \"b\": [\"é\"]}\r\n",
            r#"{"b":["\u00e9"],"a":1.0}"#,
        ),
        (
            "a.json",
            "[1.50, 100, 0.01, -0.0]",
            "[15e-1, 1E+2, 1e-2, 0]",
        ),
        (
            "a.csv",
            "\u{feff}\"a\",b,,\r\n,,,\r\n1,\"2\r\n3\"\r\n",
            "a,b\n1,\"2\n3\"",
        ),
        ("a.tsv", "a\t\"b\"\n", "a\tb"),
        ("a.txt.text", "\u{feff}one\r\ntwo\r\n", "one\ntwo"),
    ] {
        assert_eq!(differences(name, golden, output), [""; 0], "{golden}");
    }
    assert_eq!(differences("a", b"\xff\xfeo\0k\0", "ok\n"), [""; 0]);
}

#[test]
fn json_differences_name_their_path() {
    let golden = r#"{"total": 12.5, "lines": [{"sku": "A"}, 2], "paid": true, "id": "7"}"#;
    let output = r#"{"total": 125, "lines": [{"sku": "A "}], "due": null, "id": 7}"#;
    assert_eq!(
        differences("a.json", golden, output),
        [
            "$.total: expected 12.5, got 125",
            r#"$.lines[0].sku: expected "A", got "A ""#,
            "$.lines[1]: missing 2",
            "$.paid: missing true",
            r#"$.id: expected "7", got 7"#,
            "$.due: unexpected null",
        ]
    );
}

#[test]
fn numbers_are_not_rounded_and_nesting_is_not_fatal() {
    let deep = |leaf| format!("{}{leaf}{}", "[".repeat(100_000), "]".repeat(100_000));
    for (golden, output) in [
        (
            "100000000000000000000001".to_owned(),
            "100000000000000000000002".to_owned(),
        ),
        ("-1".to_owned(), "1".to_owned()),
        (deep(1), deep(2)),
    ] {
        assert_eq!(differences("a.json", golden, output).len(), 1);
    }
}

#[test]
fn an_unreadable_file_is_blamed_on_its_side() {
    let compare = |golden, output| files("a.json", Contents { golden, output });
    assert_matches!(compare(b"{}", b"{"), Err(Unreadable::Output(_)));
    assert_matches!(compare(b"{", b"{}"), Err(Unreadable::Golden(_)));
}

#[test]
fn an_inserted_row_or_line_is_one_difference() {
    let (golden, output) = ("sku,qty\nA,1\nB,2\nC,3\n", "sku,qty\nZ,9\nA,1\nB,2\nC,4\n");
    assert_eq!(
        differences("a.csv", golden, output),
        [
            r#"row 2: unexpected ["Z","9"]"#,
            r#"row 5, column 2 (qty): expected "3", got "4""#
        ]
    );
    assert_eq!(
        differences("a.txt", "a\nb\nc\nd", "a\nc\nd\t"),
        [
            r#"line 2: missing "b""#,
            r#"line 3: expected "d", got "d\t""#
        ]
    );
}

#[test]
fn a_diff_is_short_and_shows_where_long_values_part() {
    let long = |end| format!("{}{end}{}", "é".repeat(5000), "x".repeat(5000));
    let found = differences("a.txt", long("old"), long("new"));
    assert!(
        found[0].contains("ééold") && found[0].contains("éénew"),
        "{found:?}"
    );
    let numbered = |word| String::from_iter((0..5000).map(|n| format!("{word}{n}\n")));
    let found = differences("a.txt", numbered("a"), numbered("b"));
    assert_eq!((found.len(), found[10].as_str()), (11, "and 4990 more"));
}

#[test]
fn what_is_not_utf8_is_compared_by_bytes() {
    assert_eq!(
        differences("a.bin", b"caf\xe9", b"caf\xe8!"),
        ["byte 3: the first that differs; expected 4 bytes in all, got 5"]
    );
}

#[test]
fn a_table_that_excel_saved_is_compared_by_its_cells() {
    assert_eq!(differences("a.csv", b"caf\xe9,1\r\n", "café,1"), [""; 0]);
    assert_eq!(differences("a.csv", b"caf\xe9", b"caf\xe8").len(), 1);
}

#[test]
fn a_text_file_from_windows_is_compared_by_its_lines() {
    assert_eq!(differences("a.txt", b"caf\xe9\r\n", "café"), [""; 0]);
    assert_eq!(quotable("a.txt", b"\xff\xfeo\0k\0"), "ok");
}

#[test]
fn a_table_is_split_at_the_separator_that_it_uses() {
    let golden = "Orders\nitem;\"a, b, c\";Price, EUR\ntea;x;1,5;;\n;;;\n";
    assert_eq!(
        differences(
            "a.csv",
            golden,
            "Orders\nitem;\"a, b, c\";Price, EUR\n\"tea\";x;1,6"
        ),
        [r#"row 3, column 3: expected "1,5", got "1,6""#]
    );
    assert_eq!(
        differences("a.csv", "id,tags\n1,a;b;c", "id,tags\n1,a;b"),
        [r#"row 2, column 2 (tags): expected "a;b;c", got "a;b""#]
    );
    assert_eq!(
        differences("a.csv", "a;b\n1;2,5", "a,b\n1,\"2,5\""),
        [r#"separator: expected ";", got ",""#]
    );
}

#[test]
fn a_sheet_may_have_cells_in_its_far_corners() {
    let sheet = |n| {
        xlsx(
            "S",
            &format!(r#"<c r="A2"><v>1</v></c><c r="XFD1048576"><v>{n}</v></c>"#),
        )
    };
    assert_eq!(
        differences("a.xlsx", sheet(1), sheet(2)),
        ["S!XFD1048576: expected 1, got 2"]
    );
}

#[test]
fn equal_files_must_still_be_what_their_name_says() {
    for name in ["a.json", "a.xlsx"] {
        let (golden, output) = (&[][..], &[][..]);
        assert!(files(name, Contents { golden, output }).is_err(), "{name}");
    }
}

#[test]
fn a_formula_whose_value_is_a_placeholder_is_compared_as_written() {
    let sheet = |formula| xlsx("S", &format!(r#"<c r="A2"><f>{formula}</f><v>0</v></c>"#));
    assert_eq!(
        differences("a.xlsx", sheet("1+1"), sheet("9*9")),
        ["S!A2: expected =1+1, got =9*9"]
    );
    assert_eq!(quotable("a.xlsx", &sheet("1+1")), "=1+1S");
}

/// A workbook with one sheet, whose second row has these cells.
fn xlsx(sheet: &str, cells: &str) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        let link = format!(r#"<Relationship Id="r" Type="{RELATIONS}/{kind}" Target="{target}"/>"#);
        format!("<Relationships>{link}</Relationships>")
    };
    let sheets = format!(r#"<sheets><sheet name="{sheet}" sheetId="1" r:id="r"/></sheets>"#);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        (
            "xl/_rels/workbook.xml.rels",
            link("worksheet", "worksheets/1.xml"),
        ),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{RELATIONS}">{sheets}</workbook>"#),
        ),
        (
            "xl/worksheets/1.xml",
            format!(r#"<worksheet><sheetData><row r="2">{cells}</row></sheetData></worksheet>"#),
        ),
    ] {
        let options = zip::write::SimpleFileOptions::default();
        archive.start_file(name, options).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn spreadsheets_differ_by_value_type_formula_and_sheet() {
    let golden = r#"<c r="B2"><v>1</v></c><c r="C2"><v>2</v></c><c r="AB2"><f>B2+1</f></c>"#;
    let output = r#"<c r="B2" t="str"><v>1</v></c><c r="C2"><f>1+1</f><v>2.0</v></c>
        <c r="AB2"><f>B2+2</f></c>"#;
    assert_eq!(
        differences("a.xlsx", xlsx("Sums", golden), xlsx("Sums", output)),
        [
            r#"Sums!B2: expected 1, got "1""#,
            "Sums!AB2: expected =B2+1, got =B2+2"
        ]
    );
    assert_eq!(
        differences("a.xlsx", xlsx("Sums", golden), xlsx("Other", golden)),
        [r#"sheets: unexpected "Other""#, r#"sheets: missing "Sums""#]
    );
}

#[test]
fn the_old_excel_format_is_read() {
    let golden = include_bytes!("totals.xls");
    let output = xlsx(
        "Totals",
        r#"<c r="A2" t="str"><v>tea</v></c><c r="B2"><v>4</v></c>"#,
    );
    assert_eq!(
        differences("a.xls", golden, output),
        ["Totals!B2: expected 3.5, got 4"]
    );
}

fn record(document: &str, fields: Value) -> Value {
    let phrase = |(label, word)| json!({"label": label, "word": word, "confidence": document});
    let phrases = Vec::from_iter(fields.as_object().unwrap().iter().map(phrase));
    json!({"absolute_ibocr_path": document, "refined_phrases": phrases})
}

fn fields(
    golden: &Value,
    output: &Value,
    config: Value,
) -> Result<(Vec<String>, Accuracy), Unreadable> {
    let (golden, output) = (golden.to_string(), output.to_string());
    let (golden, output) = (golden.as_bytes(), output.as_bytes());
    let config = serde_json::from_value(config).unwrap();
    let (diff, accuracy) = ibocr::compare(Contents { golden, output }, &config)?;
    Ok((lines_of(&diff), accuracy))
}

#[test]
fn records_pair_by_document_and_each_field_has_its_accuracy() {
    let golden = json!([
        record(
            "old/a",
            json!({"total": "1", "items": "[1, 2]", "__file": "old/a"})
        ),
        record("old/b", json!({"total": "2"})),
        record("old/c", json!({"total": "3"})),
    ]);
    let output = json!([
        record("new/b", json!({"total": "2", "tip": "0"})),
        record(
            "new/a",
            json!({"total": "1", "items": "[1,2]", "__file": "new/a"})
        ),
    ]);
    let (found, accuracy) = fields(&golden, &output, json!({})).unwrap();
    assert_eq!(
        found,
        [
            r#"a: __file: expected "old/a", got "new/a""#,
            r#"b: tip: unexpected "0""#,
            r#"records: missing "c""#,
            r#"c: total: missing "3""#,
        ]
    );
    let each = accuracy
        .fields
        .iter()
        .map(|(name, score)| (name.as_str(), score.percent()));
    let expected = [
        ("__file", 0.0),
        ("items", 100.0),
        ("tip", 0.0),
        ("total", 66.66),
    ];
    assert_eq!(Vec::from_iter(each), expected);
    assert_eq!(accuracy.aggregate().percent(), 50.0);

    let (_, visible) = fields(&golden, &output, json!({"skip_hidden_phrases": true})).unwrap();
    assert_eq!(visible.aggregate().percent(), 60.0);
}

#[test]
fn other_parts_are_compared_only_when_asked_for() {
    let file = |n: u8| {
        json!([{
            "text": format!("page {n}"), "annotation_data": {"separators": [n]},
            "classification_payload": {"class_label": "bill", "score": n},
            "refined_phrases": [{"label": "total", "word": "1", "error_msg": (n == 2).then_some("no")}],
        }])
    };
    let found = |config| fields(&file(1), &file(2), config).unwrap().0;
    assert_eq!(
        found(json!({})),
        [r#"record: total: error: unexpected "no""#]
    );
    let parts = [
        "text",
        "annotation_data.separator",
        "classification_payload",
    ];
    assert_eq!(
        found(json!({"check_refined_phrases": false, "compare_fields": parts})),
        [
            r#"record: text: expected "page 1", got "page 2""#,
            "record: annotation_data.separators[0]: expected 1, got 2",
            "record: classification_payload.score: expected 1, got 2",
        ]
    );
}

#[test]
fn each_table_has_the_accuracy_of_its_cells() {
    let file = |cell: &str| {
        let tables = json!([[["a", "b"]], [["c", "d"], ["e", cell]]]);
        json!([{"refined_phrases": [
            {"label": "listed", "word": "", "extracted_tables": tables},
            {"label": "written", "word": tables.to_string()},
        ]}])
    };
    let config = json!({"check_extracted_tables": true, "check_refined_phrases": false});
    let (found, accuracy) = fields(&file("f"), &file("x"), config).unwrap();
    assert_eq!(
        found[0],
        r#"record: listed: table 2[1][1]: expected "f", got "x""#
    );
    for field in ["listed", "written"] {
        let each = accuracy.tables[field].iter().map(|score| score.percent());
        assert_eq!(Vec::from_iter(each), [100.0, 75.0]);
    }
}

#[test]
fn records_with_nothing_to_compare_do_not_pass() {
    let (golden, output) = (json!([{"text": "old"}]), json!([{"text": "new"}]));
    let compared = fields(&golden, &output, json!({}));
    assert_matches!(compared, Err(Unreadable::Golden(_)));
    for (file, config) in [
        (json!([]), json!({})),
        (
            json!([{"refined_phrases": [{"label": "a", "value": 1}]}]),
            json!({}),
        ),
        (
            json!([record("a", json!({"total": "1"}))]),
            json!({"compare_fields": ["text"]}),
        ),
    ] {
        assert!(fields(&file, &file, config).is_err(), "{file}");
    }
}
