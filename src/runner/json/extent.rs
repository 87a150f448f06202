//! Finds where a JSON value ends, without reading it.
//!
//! Nearly all of an answer is a knowledge graph that no verdict needs, so this is where a run's
//! CPU time goes. Only strings and the depth of brackets are followed, 64 bytes at a time.
//! The binary is optimized for size, which unrolls no loop, so the short ones are written out.

use wide::u8x16;

const BLOCK: usize = 64;
pub const MAX_DEPTH: u32 = 512;

#[derive(Debug, PartialEq)]
pub struct TooDeep;

/// Progress through one value, which may arrive in any number of pieces.
#[derive(Default)]
pub struct Extent {
    depth: u32,
    in_string: bool,
    escaped: bool,
}

impl Extent {
    /// How many of `bytes` complete the value, or none if it goes on beyond them.
    pub fn end_in(&mut self, bytes: &[u8]) -> Result<Option<usize>, TooDeep> {
        for (index, piece) in bytes.chunks(BLOCK).enumerate() {
            let opens = !self.in_string && matches!(piece[0], b'{' | b'[');
            let end = match piece.try_into() {
                Ok(block) if self.depth > 0 || opens => self.leap(block)?,
                _ => self.walk(piece)?,
            };
            if let Some(end) = end {
                return Ok(Some(index * BLOCK + end));
            }
        }
        Ok(None)
    }

    /// Crosses a block of an object or an array, with a bit for each of its bytes.
    #[inline(always)]
    fn leap(&mut self, block: &[u8; BLOCK]) -> Result<Option<usize>, TooDeep> {
        let quotes = positions(block, 0, b'"') & !self.escaped_by(positions(block, 0, b'\\'));
        // Each bit becomes the parity of the quotes up to it: set inside strings.
        let mut quoted = quotes ^ u64::from(self.in_string);
        quoted ^= quoted << 1;
        quoted ^= quoted << 2;
        quoted ^= quoted << 4;
        quoted ^= quoted << 8;
        quoted ^= quoted << 16;
        quoted ^= quoted << 32;
        self.in_string = quoted >> 63 == 1;
        // A square bracket is a curly one without this bit.
        let opening = positions(block, 0x20, b'{') & !quoted;
        let closing = positions(block, 0x20, b'}') & !quoted;
        let (deepest, closed) = (self.depth + opening.count_ones(), closing.count_ones());
        if closed < self.depth && deepest <= MAX_DEPTH {
            self.depth = deepest - closed;
            return Ok(None);
        }
        self.follow(opening, closing)
    }

    /// The bytes of a block that a backslash escapes.
    #[inline(always)]
    fn escaped_by(&mut self, mut backslashes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.escaped));
        backslashes &= !escaped;
        while backslashes != 0 {
            let first = 1 << backslashes.trailing_zeros();
            escaped |= first << 1;
            self.escaped = first >> 63 == 1;
            backslashes &= !(first | escaped);
        }
        escaped
    }

    /// Takes a block's brackets in order, since it might hold the end or go too deep.
    fn follow(&mut self, opening: u64, closing: u64) -> Result<Option<usize>, TooDeep> {
        let mut brackets = opening | closing;
        while brackets != 0 {
            let at = brackets.trailing_zeros() as usize;
            self.depth = self.depth + 2 * (opening >> at & 1) as u32 - 1;
            match self.depth {
                0 => return Ok(Some(at + 1)),
                1..=MAX_DEPTH => brackets &= brackets - 1,
                _ => return Err(TooDeep),
            }
        }
        Ok(None)
    }

    fn walk(&mut self, bytes: &[u8]) -> Result<Option<usize>, TooDeep> {
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' if self.in_string && self.depth == 0 => return Ok(Some(at + 1)),
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = byte == b'\\',
                b'{' | b'[' if self.depth == MAX_DEPTH => return Err(TooDeep),
                b'{' | b'[' => self.depth += 1,
                // A number or a word ends where its container goes on.
                b'}' | b']' | b',' if self.depth == 0 => return Ok(Some(at)),
                b'}' | b']' if self.depth == 1 => return Ok(Some(at + 1)),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        Ok(None)
    }
}

/// A bit for each byte that equals `wanted` once the bits of `ignored` are set in it.
#[inline(always)]
fn positions(block: &[u8; BLOCK], ignored: u8, wanted: u8) -> u64 {
    let quarters = block.as_chunks::<16>().0;
    let equal = |index: usize| {
        let lanes = u8x16::from_array(quarters[index]) | u8x16::splat(ignored);
        u64::from(lanes.simd_eq(u8x16::splat(wanted)).to_bitmask()) << (index * 16)
    };
    equal(0) | equal(1) | equal(2) | equal(3)
}
