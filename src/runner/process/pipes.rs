//! Reads a program's output in bounded memory.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Mutex;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tracing::{info, warn};

use super::Ending;
use crate::text;

const LINE_BYTES: u64 = 64 << 10;
const LOGGED_BYTES: usize = 4 << 20;
const LOGGED_LINES: usize = 20_000;
const LAST_LINES: usize = 4;
const LAST_LINE_BYTES: usize = 200;

/// Hides secrets in what a program says.
#[derive(Clone, Default)]
pub struct Mask(Vec<String>);

impl Mask {
    /// Hiding a shorter value would give it away, and garble the rest.
    const SHORTEST: usize = 4;

    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut mask = Self::default();
        secrets.into_iter().for_each(|secret| mask.add(secret));
        mask
    }

    /// Output is read by the line, so each line of a secret is hidden by itself.
    pub fn add(&mut self, secret: &str) {
        let lines = secret.lines().map(str::trim);
        let lines = lines.filter(|line| line.len() >= Self::SHORTEST);
        self.0.extend(lines.map(str::to_owned));
        self.0.sort_by_key(|line| Reverse(line.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Hides what it can, and splits off the end, where a secret may have begun.
    fn hide_start(&self, text: &str) -> (String, String) {
        let (mut start, longest) = (self.hide(text), self.0.first().map_or(0, String::len));
        let end = start.split_off(start.floor_char_boundary(start.len().saturating_sub(longest)));
        (start, end)
    }

    pub fn hide(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, "[secret]");
        self.0.iter().fold(text.to_owned(), hide)
    }
}

#[derive(Default)]
pub struct Head(pub Vec<u8>);

impl Head {
    pub async fn read(&mut self, pipe: impl AsyncRead + Unpin, most: usize) -> Result<(), Ending> {
        let mut pipe = pipe.take(most as u64 + 1);
        while let Ok(1..) = pipe.read_buf(&mut self.0).await {}
        if self.0.len() > most {
            return Err(Ending::TooMuchOutput(most));
        }
        Ok(())
    }
}

/// Logs the first lines, and keeps the last.
pub struct Tail<'a> {
    mask: &'a Mask,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    bytes: usize,
    lines: usize,
    /// As they were written.
    last: VecDeque<Vec<u8>>,
}

impl Seen {
    fn is_too_much(&self) -> bool {
        self.bytes > LOGGED_BYTES || self.lines > LOGGED_LINES
    }
}

impl<'a> Tail<'a> {
    pub fn new(mask: &'a Mask) -> Self {
        let seen = Mutex::default();
        Self { mask, seen }
    }

    pub async fn read(&self, pipe: impl AsyncRead + Unpin) -> Result<(), Ending> {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while let Ok(length @ 1..) = (&mut pipe)
            .take(LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await
        {
            if line.ends_with(b"\n") {
                self.add(&line);
                line.clear();
            } else if length as u64 == LINE_BYTES {
                let (start, end) = self.mask.hide_start(&String::from_utf8_lossy(&line));
                self.add(start.as_bytes());
                line = end.into();
            }
        }
        if !line.is_empty() {
            self.add(&line);
        }
        Ok(())
    }

    /// A program waits while this runs, so a line that is not logged costs only a copy.
    fn add(&self, line: &[u8]) {
        let mut seen = self.seen.lock().expect("nothing panics with it");
        if !seen.is_too_much() {
            let said = self.masked(line);
            info!("| {}", said.trim_end().replace(char::is_control, " "));
            seen.bytes += line.len();
            seen.lines += 1;
            if seen.is_too_much() {
                warn!("The program says too much: no more of it is logged");
            }
        }
        if !line.trim_ascii().is_empty() {
            let oldest = (seen.last.len() == LAST_LINES).then(|| seen.last.pop_front());
            let mut copy = oldest.flatten().unwrap_or_default();
            line.clone_into(&mut copy);
            seen.last.push_back(copy);
        }
    }

    fn masked(&self, line: &[u8]) -> String {
        self.mask.hide(&String::from_utf8_lossy(line))
    }

    pub fn last_words(&self) -> String {
        let seen = self.seen.lock().expect("nothing panics with it");
        let words = |line: &Vec<u8>| text::line(&self.masked(line), LAST_LINE_BYTES);
        Vec::from_iter(seen.last.iter().map(words)).join(" | ")
    }
}
