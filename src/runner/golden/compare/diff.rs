//! Differences, as a few short lines: `place: expected this, got that`.

use std::fmt::{self, Display};
use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::text;

const LINES_SHOWN: usize = 10;
const LINE_BYTES: usize = 300;
const VALUE_BYTES: usize = 80;
/// How much of two long values is shown before the place where they part.
const LEAD_BYTES: usize = 20;
/// After this the alignment gets coarser. What is equal does not depend on it.
const ALIGNMENT_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Diff {
    shown: Vec<String>,
    count: usize,
}

impl Diff {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, line: impl Display) {
        self.count += 1;
        if self.shown.len() < LINES_SHOWN {
            self.shown.push(text::line(&line.to_string(), LINE_BYTES));
        }
    }

    /// Adds two texts if they differ, quoted so that blanks can be seen.
    pub fn texts(&mut self, place: impl Display, golden: Option<&str>, output: Option<&str>) {
        if golden != output {
            self.describe(place, golden, output, |text| format!("{text:?}"));
        }
    }

    /// Adds two values that are known to differ, as they are written.
    pub fn values(&mut self, place: impl Display, golden: Option<&str>, output: Option<&str>) {
        self.describe(place, golden, output, |value| value);
    }

    fn describe(
        &mut self,
        place: impl Display,
        golden: Option<&str>,
        output: Option<&str>,
        spell: fn(String) -> String,
    ) {
        // Worded only if it is shown.
        let words = fmt::from_fn(
            |f| match excerpts(golden, output).map(|one| one.map(spell)) {
                [Some(golden), Some(output)] => write!(f, "expected {golden}, got {output}"),
                [Some(golden), None] => write!(f, "missing {golden}"),
                [None, output] => write!(f, "unexpected {}", output.unwrap_or_default()),
            },
        );
        self.add(format_args!("{place}: {words}"));
    }
}

impl Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  {}", self.shown.join("\n  "))?;
        match self.count - self.shown.len() {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

/// The part of each value in which the two first differ.
fn excerpts(golden: Option<&str>, output: Option<&str>) -> [Option<String>; 2] {
    let pairs = golden
        .unwrap_or("")
        .bytes()
        .zip(output.unwrap_or("").bytes());
    let same = pairs
        .take_while(|(golden, output)| golden == output)
        .count();
    let excerpt = |value: &str| {
        if same < VALUE_BYTES - LEAD_BYTES {
            return text::clip(value, VALUE_BYTES);
        }
        let rest = &value[value.floor_char_boundary(same - LEAD_BYTES)..];
        format!("…{}", text::clip(rest, VALUE_BYTES))
    };
    [golden.map(excerpt), output.map(excerpt)]
}

/// The items that differ once the two lists are aligned, so that one insertion is one difference.
/// Each comes with its index in the output, or in the golden list if only that has it.
pub fn unequal<'a, T: Eq + Hash>(
    golden: &'a [T],
    output: &'a [T],
) -> impl Iterator<Item = (usize, Option<&'a T>, Option<&'a T>)> {
    let deadline = Some(Instant::now() + ALIGNMENT_TIME);
    let edits = similar::capture_diff_slices_deadline(Algorithm::Myers, golden, output, deadline);
    let edits = edits
        .into_iter()
        .filter(|edit| edit.tag() != DiffTag::Equal);
    edits.flat_map(move |edit| {
        let (_, old, new) = edit.as_tag_tuple();
        (0..old.len().max(new.len())).map(move |n| {
            let start = if n < new.len() { new.start } else { old.start };
            (
                start + n,
                golden[old.clone()].get(n),
                output[new.clone()].get(n),
            )
        })
    })
}
