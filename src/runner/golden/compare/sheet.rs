//! Spreadsheets by content: each sheet's values, and nothing of their look.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Cursor;

use anyhow::{Context, ensure};
use calamine::{Data, Range, Reader, Sheets, Xlsx, XlsxError};
use indexmap::IndexMap;

use super::Diff;

const MAX_UNPACKED_MIB: u128 = 128;

/// What each used cell holds, by row and column, written so that `1` and `"1"` differ.
type Cells = BTreeMap<(usize, usize), String>;
pub type Workbook = IndexMap<String, Cells>;

pub fn read(bytes: &[u8]) -> anyhow::Result<Workbook> {
    let archive = zip::ZipArchive::new(Cursor::new(bytes)).ok();
    let unpacked = archive.and_then(|archive| archive.decompressed_size());
    ensure!(
        unpacked.unwrap_or_default() <= MAX_UNPACKED_MIB << 20,
        "it unpacks to more than {MAX_UNPACKED_MIB} MiB"
    );
    let file = calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
    let mut file = file.ok().context("it is not a spreadsheet")?;
    let mut workbook = Workbook::new();
    for name in file.sheet_names() {
        let cells = match &mut file {
            Sheets::Xlsx(file) => streamed(file, &name)?,
            file => from_ranges(file, &name)?,
        };
        workbook.insert(name, cells);
    }
    Ok(workbook)
}

/// In one pass, and without a range, which has room for every cell between the farthest two.
fn streamed(file: &mut Xlsx<Cursor<&[u8]>>, name: &str) -> Result<Cells, XlsxError> {
    let mut reader = match file.worksheet_cells_reader(name) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(Cells::new()),
        reader => reader?,
    };
    let mut cells = Vec::new();
    while let Some(cell) = reader.next_cell_with_formula()? {
        let at = (cell.pos.0 as usize, cell.pos.1 as usize);
        let formula = cell.formula.as_deref().unwrap_or_default();
        cells.extend(content(&cell.value.into(), formula).map(|content| (at, content)));
    }
    Ok(Cells::from_iter(cells))
}

fn from_ranges(file: &mut Sheets<Cursor<&[u8]>>, name: &str) -> anyhow::Result<Cells> {
    let (formulas, values) = (file.worksheet_formula(name)?, file.worksheet_range(name)?);
    let cell = |at @ (row, column)| {
        let position = (row as u32, column as u32);
        let value = values.get_value(position).unwrap_or(&Data::Empty);
        let formula = formulas.get_value(position).map_or("", String::as_str);
        Some((at, content(value, formula)?))
    };
    let places = used(&formulas).chain(used(&values));
    Ok(places.filter_map(cell).collect())
}

/// Libraries write formulas with no value, or with 0. Any other value replaces the formula.
fn content(value: &Data, formula: &str) -> Option<String> {
    let value = written(value);
    if !formula.is_empty() && value.as_deref().is_none_or(|value| value == "0") {
        return Some(format!("={formula}"));
    }
    value
}

fn used<T: calamine::CellType>(range: &Range<T>) -> impl Iterator<Item = (usize, usize)> {
    let (top, left) = range.start().unwrap_or_default();
    let cells = range.used_cells();
    cells.map(move |(row, column, _)| (top as usize + row, left as usize + column))
}

fn written(value: &Data) -> Option<String> {
    match value {
        Data::Empty => None,
        Data::String(text) if text.is_empty() => None,
        Data::String(text) => Some(format!("{text:?}")),
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            Some(format!(
                "{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}"
            ))
        }
        other => Some(other.to_string()),
    }
}

pub fn compare(golden: &Workbook, output: &Workbook, diff: &mut Diff) {
    for name in output.keys().filter(|name| !golden.contains_key(*name)) {
        diff.texts("sheets", None, Some(name));
    }
    for (name, golden) in golden {
        let Some(output) = output.get(name) else {
            diff.texts("sheets", Some(name), None);
            continue;
        };
        if golden == output {
            continue;
        }
        let added = output.keys().filter(|at| !golden.contains_key(at));
        for at @ (row, column) in golden.keys().chain(added) {
            let [golden, output] = [golden, output].map(|all| all.get(at).map(String::as_str));
            if golden != output {
                let place = fmt::from_fn(|f| write!(f, "{name}!{}{}", letters(*column), row + 1));
                diff.values(place, golden, output);
            }
        }
    }
}

/// A column's name: A to Z, then AA.
fn letters(column: usize) -> String {
    let mut name = (column / 26)
        .checked_sub(1)
        .map(letters)
        .unwrap_or_default();
    name.push(char::from(b'A' + (column % 26) as u8));
    name
}
