//! The lexical rules that the parser and the framer share: which bytes end, continue or begin a token.

/// A one in each of eight bytes, for tests on all eight at once.
pub(super) const ONES: u64 = u64::from_ne_bytes([1; 8]);

#[inline]
pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The offset of the first line end.
pub(super) fn find_line_end(input: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', input)
}

/// The length of the white-space character that `input` starts with, or 0.
#[inline]
pub(super) fn space_len(input: &[u8]) -> usize {
    match input {
        [b' ' | b'\t' | b'\r' | b'\n' | b'\x0c', ..] => 1,
        // U+00A0, the no-break space.
        [0xc2, 0xa0, ..] => 2,
        // Unicode's other spaces: U+1680, U+2000 to U+200A, U+205F and U+3000. U+2007 and U+202F are
        // left out, since they are made to stand inside a number.
        [0xe1, 0x9a, 0x80, ..]
        | [0xe2, 0x80, 0x80..=0x86 | 0x88..=0x8a, ..]
        | [0xe2, 0x81, 0x9f, ..]
        | [0xe3, 0x80, 0x80, ..] => 3,
        _ => 0,
    }
}

/// Whether `input` is the first bytes of a character that may turn out to be white space.
#[inline]
pub(super) fn may_become_space(input: &[u8]) -> bool {
    matches!(input, [0xc2 | 0xe1..=0xe3] | [0xe1..=0xe3, 0x80 | 0x81 | 0x9a])
}

/// A table that is true for every byte but those of white space, and but `others`.
pub(super) const fn all_but_space_and(others: &[u8]) -> [bool; 256] {
    let (mut table, first_bytes) = ([true; 256], b" \t\r\n\x0c\xc2\xe1\xe2\xe3");
    let mut index = 0;
    while index < first_bytes.len() {
        table[first_bytes[index] as usize] = false;
        index += 1;
    }
    index = 0;
    while index < others.len() {
        table[others[index] as usize] = false;
        index += 1;
    }
    table
}

/// Whether a word ends before `rest`.
#[inline(always)]
pub(super) fn ends_word(rest: &[u8]) -> bool {
    matches!(rest, [b' ' | b')' | b'(' | b'"', ..] | []) || space_len(rest) > 0
}

/// The top bit of each of these bytes that may not be part of a word: any up to `)`, and any from
/// `|` on. A `*` may be marked too, if it follows a byte that is.
#[inline(always)]
pub(super) fn word_stops(chunk: &[u8; 8]) -> u64 {
    let bytes = u64::from_le_bytes(*chunk);
    let low = bytes.wrapping_sub(ONES * u64::from(b')' + 1));
    let high = bytes.wrapping_add(ONES * u64::from(0x80 - b'|'));
    (low | high) & (ONES << 7)
}

/// Skips the bytes at the start of `input` that are certainly part of a word, eight at a time.
#[inline(always)]
pub(super) fn skip_plain(input: &[u8]) -> &[u8] {
    let mut rest = input;
    while let Some((chunk, after)) = rest.split_first_chunk() {
        if let stops @ 1.. = word_stops(chunk) {
            return &rest[stops.trailing_zeros() as usize / 8..];
        }
        rest = after;
    }
    &rest[rest.iter().take_while(|byte| (b'*'..b'|').contains(byte)).count()..]
}

/// How many bytes of a string come before its next quote or backslash.
#[inline(always)]
pub(super) fn unescaped_len(input: &[u8]) -> usize {
    // Most runs are short, and end before a call to memchr would have paid for itself.
    for (index, chunk) in input.as_chunks::<8>().0.iter().take(3).enumerate() {
        let bytes = u64::from_le_bytes(*chunk);
        let equal = |byte: u8| (bytes ^ (ONES * u64::from(byte))).wrapping_sub(ONES) & !bytes;
        let stops = (equal(b'"') | equal(b'\\')) & (ONES << 7);
        if stops != 0 {
            return index * 8 + stops.trailing_zeros() as usize / 8;
        }
    }
    memchr::memchr2(b'"', b'\\', input).unwrap_or(input.len())
}

/// Whether a bar that begins a token and is followed by `rest` is a word by itself.
/// `|)|` is how Lisp writes a closing parenthesis as a symbol.
pub(super) fn bar_stands_alone(rest: &[u8]) -> bool {
    match rest {
        [b')', b'|', ..] => false,
        [] | [b')', ..] => true,
        _ => space_len(rest) > 0,
    }
}

#[inline]
pub(super) fn is_quote_mark(byte: u8) -> bool {
    matches!(byte, b'\'' | b'`' | b',')
}

/// Whether a quote mark followed by `rest` has nothing to quote.
pub(super) fn nothing_attached(rest: &[u8]) -> bool {
    matches!(rest, [] | [b')' | b';', ..] | [b'#', b'|', ..]) || space_len(rest) > 0
}

/// The count of a counted string, with one more digit.
pub(super) fn append_digit(count: usize, digit: u8) -> usize {
    count.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
}

/// Whether a byte of UTF-8 is the first of its character.
pub(super) fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}
