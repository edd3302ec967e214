//! Counts the bytes of one kind at the start of some text, for the leaves of the grammar.
//!
//! Words and strings are searched sixteen bytes at a time, since most of KQML is made of them.

use wide::u8x16;

pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The offset of the first line end.
pub(super) fn find_line_end(input: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', input)
}

/// Whether a byte of UTF-8 is the first of its character.
pub(super) fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// How many bytes at the start of `input` pass `test`.
#[inline(always)]
pub(super) fn count_while(input: &[u8], test: impl Fn(u8) -> bool) -> usize {
    input.iter().position(|byte| !test(*byte)).unwrap_or(input.len())
}

/// Whether `byte` is certainly part of a word that has begun. The others are white space, the marks
/// that end a word, the bar, and the first bytes of Unicode's spaces.
#[inline(always)]
pub(super) const fn continues_word(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && !matches!(byte, b'(' | b')' | b'"' | b'|' | 0xc2 | 0xe1..=0xe3)
}

/// Whether `byte` certainly begins a word.
#[inline(always)]
pub(super) fn starts_word(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = continues_word(byte as u8)
                && !matches!(byte as u8, b';' | b'#' | b'\'' | b'`' | b',');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// The place of the first byte that a comparison has picked.
#[inline(always)]
fn first_of(picked: u8x16) -> Option<usize> {
    let bits = picked.to_bitmask();
    (bits != 0).then(|| bits.trailing_zeros() as usize)
}

/// How many bytes are among the commonest word characters, which are those from `*` to `{`.
#[inline(always)]
pub(super) fn common_len(input: &[u8]) -> usize {
    match input.first_chunk().and_then(first_uncommon) {
        Some(len) => len,
        None => long_common_len(input),
    }
}

#[cold]
fn long_common_len(input: &[u8]) -> usize {
    let (chunks, tail) = input.as_chunks();
    for (index, chunk) in chunks.iter().enumerate() {
        if let Some(at) = first_uncommon(chunk) {
            return index * chunk.len() + at;
        }
    }
    input.len() - tail.len() + count_while(tail, |byte| (b'*'..b'|').contains(&byte))
}

#[inline(always)]
fn first_uncommon(chunk: &[u8; 16]) -> Option<usize> {
    let above_star = u8x16::from_array(*chunk) - u8x16::splat(b'*');
    first_of(above_star.simd_ge(u8x16::splat(b'|' - b'*')))
}

/// How many bytes of a string come before its next quote or backslash.
#[inline(always)]
pub(super) fn unescaped_len(input: &[u8]) -> usize {
    // Most runs are short, and end before a call to memchr would have paid for itself.
    for (index, chunk) in input.as_chunks().0.iter().take(2).enumerate() {
        let is = |byte: u8| u8x16::from_array(*chunk).simd_eq(u8x16::splat(byte));
        if let Some(at) = first_of(is(b'"') | is(b'\\')) {
            return index * chunk.len() + at;
        }
    }
    memchr::memchr2(b'"', b'\\', input).unwrap_or(input.len())
}

/// How many bytes hold the first `count` characters, and how many of those characters are missing.
pub(super) fn characters_len(input: &[u8], mut count: usize) -> (usize, usize) {
    for (at, byte) in input.iter().enumerate() {
        if starts_character(*byte) {
            if count == 0 {
                return (at, 0);
            }
            count -= 1;
        }
    }
    (input.len(), count)
}

/// `count` with these digits after it.
pub(super) fn append_digits(count: usize, digits: &[u8]) -> usize {
    let values = digits.iter().map(|digit| usize::from(digit - b'0'));
    values.fold(count, |count, digit| count.saturating_mul(10).saturating_add(digit))
}
