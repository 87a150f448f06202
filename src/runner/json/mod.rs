//! Reads the wanted parts of a JSON document as it arrives, and holds nothing else.
//!
//! The caller steps into objects and arrays, and then parses or skips each member.

mod extent;
mod plain;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::LazyLock;

use bytes::{Buf, Bytes};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use regex::bytes::{Captures, Regex};
use serde::de::DeserializeOwned;

use super::http::{Cause, Failure};
use extent::{Extent, MAX_DEPTH, TooDeep};

const MAX_DOCUMENT_BYTES: usize = 2 << 30;
/// Of one value that is parsed rather than skipped.
const MAX_VALUE_BYTES: usize = 16 << 20;

pub struct Reader {
    rest: BoxStream<'static, Result<Bytes, Failure>>,
    piece: Bytes,
    received: usize,
    /// No comma comes before a container's first member.
    at_first_member: bool,
    /// The last string that was read. It is lent, since a graph has millions and few are kept.
    string: String,
}

impl From<reqwest::Response> for Reader {
    fn from(response: reqwest::Response) -> Self {
        Self::new(response.bytes_stream().err_into().boxed())
    }
}

impl Reader {
    fn new(rest: BoxStream<'static, Result<Bytes, Failure>>) -> Self {
        Self {
            rest: rest.fuse().boxed(),
            piece: Bytes::new(),
            received: 0,
            at_first_member: false,
            string: String::new(),
        }
    }

    /// A test's document, in pieces that split its tokens.
    #[cfg(test)]
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self::in_pieces(text.as_ref(), 251)
    }

    #[cfg(test)]
    fn in_pieces(text: &[u8], size: usize) -> Self {
        let pieces = text.chunks(size).map(Bytes::copy_from_slice);
        Self::new(futures::stream::iter(pieces.map(Ok).collect::<Vec<_>>()).boxed())
    }

    /// Steps into an object, or over a null.
    pub async fn enter_object(&mut self) -> Result<bool, Failure> {
        self.enter(b'{', "a JSON object").await
    }

    /// Steps into an array, or over a null.
    pub async fn enter_array(&mut self) -> Result<bool, Failure> {
        self.enter(b'[', "a JSON array").await
    }

    /// The name of the object's next member, whose value must then be read.
    pub async fn next_key(&mut self) -> Result<Option<&str>, Failure> {
        if let Some((key, rest)) = plain::key(&self.piece, self.at_first_member)
            && let Ok(key) = str::from_utf8(key)
        {
            key.clone_into(&mut self.string);
            self.leave(rest.len());
            self.at_first_member = false;
        } else if self.next_member(b'}').await? {
            self.string = self.parse().await?;
            self.expect(b':', "a colon").await?;
        } else {
            return Ok(None);
        }
        Ok(Some(&self.string))
    }

    /// Skips to the object's next member of this name, whose value must then be read, or to its end.
    pub async fn skip_to(&mut self, name: &str) -> Result<bool, Failure> {
        while let Some(key) = self.next_key().await? {
            if key == name {
                return Ok(true);
            }
            self.skip().await?;
        }
        Ok(false)
    }

    /// Reads an object or a null, and shows the strings that are its members of these names.
    pub async fn strings_named(
        &mut self,
        names: &[&str],
        mut show: impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if !self.enter_object().await? {
            return Ok(());
        }
        loop {
            self.plain_members(names, &mut show)?;
            let Some(key) = self.next_key().await? else {
                return Ok(());
            };
            if !names.contains(&key) {
                self.skip().await?;
            } else if !self.skip_null().await? {
                show(self.string().await?)?;
            }
        }
    }

    /// Does the same for as many members as need no waiting.
    fn plain_members(
        &mut self,
        names: &[&str],
        show: &mut impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut bytes = &self.piece[..];
        while let Some((key, value)) = plain::key(bytes, self.at_first_member) {
            let is_wanted = names.iter().any(|name| name.as_bytes() == key);
            if !is_wanted && let Some(rest) = plain::after_value(value) {
                bytes = rest;
            } else if is_wanted && let Some((string, rest)) = plain::string(value) {
                show(string)?;
                bytes = rest;
            } else {
                break;
            }
            self.at_first_member = false;
        }
        self.leave(bytes.len());
        Ok(())
    }

    /// Reads an array of strings or a null, and shows each.
    pub async fn strings(
        &mut self,
        mut show: impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let is_array = self.enter_array().await?;
        while is_array && self.next_item().await? {
            show(self.string().await?)?;
            let mut bytes = &self.piece[..];
            while let Some(item) = plain::after(b',', bytes)
                && let Some((string, rest)) = plain::string(item)
            {
                show(string)?;
                bytes = rest;
            }
            self.leave(bytes.len());
        }
        Ok(())
    }

    /// Whether the array has another item, which must then be read.
    pub async fn next_item(&mut self) -> Result<bool, Failure> {
        self.next_member(b']').await
    }

    async fn string(&mut self) -> Result<&str, Failure> {
        if let Some((string, rest)) = plain::string(&self.piece) {
            string.clone_into(&mut self.string);
            self.leave(rest.len());
        } else {
            self.string = self.parse().await?;
        }
        Ok(&self.string)
    }

    /// Steps over the next value if it is null.
    async fn skip_null(&mut self) -> Result<bool, Failure> {
        if self.peek().await? != Some(b'n') {
            return Ok(false);
        }
        self.parse().await.map(|()| true)
    }

    pub async fn parse<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let (start, mut text) = (self.position(), Vec::new());
        self.pass_value(Some(&mut text)).await?;
        let parsed = serde_json::from_slice(&text);
        let parsed = parsed.or_else(|_| serde_json::from_slice(&without_non_numbers(&text)));
        parsed.map_err(|error| {
            let message = format!("The body's value at byte {start} is unreadable: {error}");
            Failure::new(Cause::UnreadableBody, message)
        })
    }

    pub async fn skip(&mut self) -> Result<(), Failure> {
        self.pass_value(None).await
    }

    /// Reads to the last byte, and checks that only blanks follow the document.
    pub async fn finish(mut self) -> Result<(), Failure> {
        match self.peek().await? {
            None => Ok(()),
            Some(_) => Err(self.expected("nothing more")),
        }
    }

    async fn enter(&mut self, bracket: u8, what: &str) -> Result<bool, Failure> {
        if let Some(rest) = plain::after(bracket, &self.piece) {
            self.leave(rest.len());
        } else if self.skip_null().await? {
            return Ok(false);
        } else {
            self.expect(bracket, what).await?;
        }
        self.at_first_member = true;
        Ok(true)
    }

    async fn next_member(&mut self, closing: u8) -> Result<bool, Failure> {
        let is_first = std::mem::take(&mut self.at_first_member);
        if !is_first && let Some(rest) = plain::after(b',', &self.piece) {
            self.leave(rest.len());
            return Ok(true);
        }
        if self.peek().await? == Some(closing) {
            self.piece.advance(1);
            return Ok(false);
        }
        if !is_first {
            self.expect(b',', "a comma").await?;
        }
        Ok(true)
    }

    async fn pass_value(&mut self, mut kept: Option<&mut Vec<u8>>) -> Result<(), Failure> {
        let mut extent = Extent::default();
        self.leave(plain::after_blanks(&self.piece).len());
        while !self.piece.is_empty() || self.next_piece().await? {
            let end = extent.end_in(&self.piece);
            let end = end.map_err(|TooDeep| too_large(format!("{MAX_DEPTH} levels of nesting")))?;
            let length = end.unwrap_or(self.piece.len());
            if let Some(text) = &mut kept {
                if text.len() + length > MAX_VALUE_BYTES {
                    let limit = MAX_VALUE_BYTES >> 20;
                    return Err(too_large(format!("{limit} MiB in one value")));
                }
                text.extend_from_slice(&self.piece[..length]);
            }
            self.piece.advance(length);
            if end.is_some() {
                return Ok(());
            }
        }
        Err(self.expected("the end of a value"))
    }

    async fn expect(&mut self, byte: u8, what: &str) -> Result<(), Failure> {
        if self.peek().await? != Some(byte) {
            return Err(self.expected(what));
        }
        self.piece.advance(1);
        Ok(())
    }

    /// The next byte that is not a blank.
    async fn peek(&mut self) -> Result<Option<u8>, Failure> {
        while !self.piece.is_empty() || self.next_piece().await? {
            self.leave(plain::after_blanks(&self.piece).len());
            if let Some(&byte) = self.piece.first() {
                return Ok(Some(byte));
            }
        }
        Ok(None)
    }

    /// Steps over all but the piece's last `rest` bytes.
    fn leave(&mut self, rest: usize) {
        self.piece.advance(self.piece.len() - rest);
    }

    /// Waits for another piece. False at the document's end.
    async fn next_piece(&mut self) -> Result<bool, Failure> {
        // Even a spent piece keeps its connection's whole buffer from being freed.
        self.piece = Bytes::new();
        let Some(piece) = self.rest.try_next().await? else {
            return Ok(false);
        };
        self.received += piece.len();
        self.piece = piece;
        if self.received > MAX_DOCUMENT_BYTES {
            return Err(too_large(format!("{} GiB", MAX_DOCUMENT_BYTES >> 30)));
        }
        Ok(true)
    }

    pub fn position(&self) -> usize {
        self.received - self.piece.len()
    }

    fn expected(&self, what: &str) -> Failure {
        let at = self.position();
        let message = if self.piece.is_empty() {
            format!("The body breaks off after {at} bytes")
        } else {
            format!("The body is unreadable: expected {what} at byte {at}")
        };
        Failure::new(Cause::UnreadableBody, message)
    }
}

/// Python, in which the ARS and most ARAs are written, puts `NaN` and `Infinity` in its JSON.
/// Each becomes null.
fn without_non_numbers(text: &[u8]) -> Cow<'_, [u8]> {
    static STRING_OR_NON_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)"(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("the pattern is valid")
    });
    STRING_OR_NON_NUMBER.replace_all(text, |found: &Captures| match &found[0] {
        string @ [b'"', ..] => string.to_vec(),
        _ => b"null".to_vec(),
    })
}

pub fn too_large(limit: String) -> Failure {
    Failure::new(Cause::TooLarge, format!("The body has more than {limit}"))
}
