//! Says how an output differs from its golden file. Everything here is a pure function of the two.

mod diff;
pub mod ibocr;
mod json;
mod sheet;
mod table;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use anyhow::Context;

pub use diff::Diff;

const SPREADSHEETS: [&str; 5] = ["xls", "xlsx", "xlsm", "xlsb", "ods"];

/// Which of the two files is not what its name says, and why.
#[derive(Debug)]
pub enum Unreadable {
    Golden(anyhow::Error),
    Output(anyhow::Error),
}

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub golden: &'a [u8],
    pub output: &'a [u8],
}

impl<'a> Contents<'a> {
    /// The output is read first, so that `--update` never accepts one that is unreadable.
    fn read<T>(self, read: impl Fn(&'a [u8]) -> anyhow::Result<T>) -> Result<(T, T), Unreadable> {
        let output = read(self.output).map_err(Unreadable::Output)?;
        Ok((read(self.golden).map_err(Unreadable::Golden)?, output))
    }
}

/// Compares two files of the kind that the golden file's `name` says.
pub fn files(name: &str, contents: Contents) -> Result<Diff, Unreadable> {
    let (mut diff, is_same) = (Diff::default(), contents.golden == contents.output);
    match extension(name).as_str() {
        "json" | "ibocr" => {
            let (golden, output) = contents.read(json::read)?;
            json::compare(&"$", Some(&golden), Some(&output), &mut diff);
        }
        kind if SPREADSHEETS.contains(&kind) && is_same => {
            sheet::read(contents.output).map_err(Unreadable::Output)?;
        }
        kind if SPREADSHEETS.contains(&kind) => {
            let (golden, output) = contents.read(sheet::read)?;
            sheet::compare(&golden, &output, &mut diff);
        }
        _ if is_same => {}
        kind @ ("csv" | "tsv" | "txt") => {
            let [golden, output] = [contents.golden, contents.output].map(decode_any);
            match kind {
                "csv" => table::compare(&golden, &output, b"\t,;", &mut diff),
                "tsv" => table::compare(&golden, &output, b"\t", &mut diff),
                _ => lines(&golden, &output, &mut diff),
            }
        }
        _ => match contents.read(decode) {
            Ok((golden, output)) => lines(&golden, &output, &mut diff),
            Err(_) => bytes(contents, &mut diff),
        },
    }
    Ok(diff)
}

/// All the text that a diff of this file could quote.
pub fn quotable<'a>(name: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    let is_spreadsheet = SPREADSHEETS.contains(&extension(name).as_str());
    let Some(Ok(workbook)) = is_spreadsheet.then(|| sheet::read(bytes)) else {
        return decode_any(bytes);
    };
    let sheets = workbook.into_iter();
    sheets
        .flat_map(|(name, cells)| cells.into_values().chain([name]))
        .collect()
}

fn extension(name: &str) -> String {
    name.rsplit_once('.').unwrap_or_default().1.to_lowercase()
}

/// Excel's plain CSV is in Windows-1252, which has a character of its own for every byte.
fn decode_any(bytes: &[u8]) -> Cow<'_, str> {
    decode(bytes).unwrap_or_else(|_| {
        encoding_rs::WINDOWS_1252
            .decode_without_bom_handling(bytes)
            .0
    })
}

/// Unlike `text::decode` it replaces nothing, since two replacements would look the same.
fn decode(bytes: &[u8]) -> anyhow::Result<Cow<'_, str>> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (!is_damaged).then_some(text).context("it is not UTF-8")
}

fn lines(golden: &str, output: &str, diff: &mut Diff) {
    let (golden, output) = (
        Vec::from_iter(golden.lines()),
        Vec::from_iter(output.lines()),
    );
    for (index, golden, output) in diff::unequal(&golden, &output) {
        diff.texts(
            format_args!("line {}", index + 1),
            golden.copied(),
            output.copied(),
        );
    }
}

fn bytes(Contents { golden, output }: Contents, diff: &mut Diff) {
    let same = golden
        .iter()
        .zip(output)
        .take_while(|(a, b)| a == b)
        .count();
    diff.add(format_args!(
        "byte {same}: the first that differs; expected {} bytes in all, got {}",
        golden.len(),
        output.len()
    ));
}
