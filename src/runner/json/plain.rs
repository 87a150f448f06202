//! Short cuts for tokens that lie whole in one piece and have no escapes, as nearly all do.
//!
//! Awaiting a token costs more than reading it. Each of these also gives the bytes that follow;
//! none means only that the reader must take the long way. They are inlined by force, since the
//! binary is optimized for size.

use wide::u8x16;

use super::extent::Extent;

const LANES: usize = 16;

#[inline(always)]
pub fn after_blanks(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] = bytes {
        let indent = rest.first_chunk::<LANES>().map_or(0, |lanes| {
            let spaces = u8x16::from_array(*lanes).simd_eq(u8x16::splat(b' '));
            spaces.to_bitmask().trailing_ones()
        });
        bytes = &rest[indent as usize..];
    }
    bytes
}

#[inline(always)]
pub fn after(byte: u8, bytes: &[u8]) -> Option<&[u8]> {
    match after_blanks(bytes) {
        [first, rest @ ..] if *first == byte => Some(rest),
        _ => None,
    }
}

/// A string's bytes, which may not be UTF-8.
#[inline(always)]
fn quoted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (bytes, mut length) = (after(b'"', bytes)?, 0);
    loop {
        let lanes = u8x16::from_array(*bytes[length..].first_chunk::<LANES>()?);
        let controls = (lanes & u8x16::splat(0xe0)).simd_eq(u8x16::splat(0));
        let marks = lanes.simd_eq(u8x16::splat(b'"')) | lanes.simd_eq(u8x16::splat(b'\\'));
        match (controls | marks).to_bitmask() {
            0 => length += LANES,
            special => {
                length += special.trailing_zeros() as usize;
                return (bytes[length] == b'"').then(|| (&bytes[..length], &bytes[length + 1..]));
            }
        }
    }
}

#[inline(always)]
pub fn string(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (string, rest) = quoted(bytes)?;
    Some((str::from_utf8(string).ok()?, rest))
}

/// A member's name, with the comma before it and the colon after it.
#[inline(always)]
pub fn key(bytes: &[u8], is_first: bool) -> Option<(&[u8], &[u8])> {
    let (key, rest) = quoted(if is_first { bytes } else { after(b',', bytes)? })?;
    Some((key, after(b':', rest)?))
}

#[inline(always)]
pub fn after_value(bytes: &[u8]) -> Option<&[u8]> {
    match after_blanks(bytes) {
        [b'n', b'u', b'l', b'l', rest @ ..] => Some(rest),
        bytes @ [b'"', ..] => Some(quoted(bytes)?.1),
        bytes => Some(&bytes[Extent::default().end_in(bytes).ok()??..]),
    }
}
