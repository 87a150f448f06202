//! CSV and TSV files by their cells.

use std::fmt;

use super::{Diff, diff};

// Neither byte occurs in UTF-8.
const CELL_END: u8 = 0xff;
const ROW_END: u8 = 0xfe;

/// Each file is split at one of `separators`. If not at the same, that is one difference.
pub fn compare(golden: &str, output: &str, separators: &[u8], diff: &mut Diff) {
    let found = [golden, output].map(|text| separator(text, separators));
    if let [Some(golden), Some(output)] = found.map(|one| one.map(|s| char::from(s).to_string())) {
        diff.texts("separator", Some(&golden), Some(&output));
    }
    let packed = [(golden, found[0]), (output, found[1])]
        .map(|(text, separator)| pack(text, separator.unwrap_or(separators[0])));
    let [golden, output] = packed
        .each_ref()
        .map(|table| Vec::from_iter(table.split_inclusive(|&byte| byte == ROW_END)));
    let header = golden.first().copied().map(cells).unwrap_or_default();
    for (index, golden, output) in diff::unequal(&golden, &output) {
        let place = format_args!("row {}", index + 1);
        let rows = [golden, output].map(|row| row.copied().map(cells));
        let [Some(golden), Some(output)] = &rows else {
            let [golden, output] = rows.map(|row| serde_json::to_string(&row?).ok());
            diff.values(place, golden.as_deref(), output.as_deref());
            continue;
        };
        for column in 0..golden.len().max(output.len()) {
            let [golden, output] = [golden, output].map(|row| row.get(column).map_or("", |c| c));
            let title = fmt::from_fn(|f| match header.get(column) {
                Some(title) if index > 0 => write!(f, " ({title})"),
                _ => Ok(()),
            });
            let place = format_args!("{place}, column {}{title}", column + 1);
            diff.texts(place, Some(golden), Some(output));
        }
    }
}

/// The most frequent outside quotes, in the first line that has any. The later wins a tie.
fn separator(text: &str, separators: &[u8]) -> Option<u8> {
    let unquoted = text.split('"').step_by(2).flat_map(str::bytes);
    let rest = unquoted.skip_while(|byte| !separators.contains(byte));
    let line = Vec::from_iter(rest.take_while(|byte| !b"\r\n".contains(byte)));
    let count = |separator: &u8| line.iter().filter(|byte| *byte == separator).count();
    let used = separators.iter().copied().filter(|one| count(one) > 0);
    used.max_by_key(count)
}

/// All cells in one buffer, but for the empty cells and rows that a spreadsheet pads a table with.
fn pack(text: &str, separator: u8) -> Vec<u8> {
    let text = text.replace("\r\n", "\n");
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let (mut packed, mut record) = (Vec::with_capacity(text.len()), csv::ByteRecord::new());
    // With rows of any length, no text is an error.
    while let Ok(true) = reader.read_byte_record(&mut record) {
        let start = packed.len();
        for cell in &record {
            packed.extend_from_slice(cell);
            packed.push(CELL_END);
        }
        while packed.pop_if(|byte| *byte == CELL_END).is_some() {}
        packed.extend((packed.len() > start).then_some(ROW_END));
    }
    packed
}

fn cells(row: &[u8]) -> Vec<&str> {
    let cells = row[..row.len() - 1].split(|&byte| byte == CELL_END);
    let text = |cell| str::from_utf8(cell).expect("it was split at ASCII");
    cells.map(text).collect()
}
