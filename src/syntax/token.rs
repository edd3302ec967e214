//! The tokens of the accepted grammar, as nom parsers. The grammar is also written out in
//! `grammar/accepted.abnf`.

use nom::branch::alt;
use nom::bytes::complete::{tag, take, take_till};
use nom::character::complete::{char, digit1};
use nom::combinator::{recognize, value};
use nom::error::{ErrorKind, ParseError};
use nom::sequence::delimited;
use nom::{IResult, Parser};

use super::fault::Cause;

pub(super) const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Open,
    Close,
    Word,
    String,
    CountedString,
    QuoteMark,
    Space,
    Comment,
}

/// The error of a token parser: its cause, and how many bytes of input were left at that point.
#[derive(Debug)]
pub(super) struct Stop {
    pub left: usize,
    pub cause: Cause,
}

impl ParseError<&[u8]> for Stop {
    fn from_error_kind(input: &[u8], _: ErrorKind) -> Self {
        Stop { left: input.len(), cause: Cause::UnclosedList }
    }

    fn append(_: &[u8], _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

type Lexed<'a, T = Token> = IResult<&'a [u8], T, Stop>;

fn fail<T>(at: &[u8], cause: Cause) -> Lexed<'_, T> {
    Err(nom::Err::Failure(Stop { left: at.len(), cause }))
}

/// Parses the next token. The first byte selects the parser, so that no alternative is tried and
/// undone.
#[inline(always)]
pub(super) fn token(input: &[u8]) -> Lexed<'_> {
    match input {
        [first, ..] if STARTS_PLAIN_WORD[usize::from(*first)] => word(input),
        [b'(', rest @ ..] => Ok((rest, Token::Open)),
        [b')', rest @ ..] => Ok((rest, Token::Close)),
        [b'"', ..] => string(input),
        _ => rare_token(input),
    }
}

/// If `input` starts with a plain word and one space, returns what follows them.
#[inline(always)]
pub(super) fn spaced_word(input: &[u8]) -> Option<&[u8]> {
    let rest = plain_run(input).strip_prefix(b" ")?;
    STARTS_PLAIN_WORD[usize::from(*input.first()?)].then_some(rest)
}

const STARTS_PLAIN_WORD: [bool; 256] = {
    let mut table = [true; 256];
    let others = b" \t\r\n\x0c\xc2()\";#'`,|";
    let mut index = 0;
    while index < others.len() {
        table[others[index] as usize] = false;
        index += 1;
    }
    table
};

fn rare_token(input: &[u8]) -> Lexed<'_> {
    match input {
        [] => fail(input, Cause::UnclosedList),
        _ if space_len(input) > 0 => Ok((skip_space(input), Token::Space)),
        [b';', ..] => value(Token::Comment, take_till(is_line_end)).parse(input),
        [b'#', ..] => alt((block_comment, counted_string, character, lisp_only, word)).parse(input),
        [b'\'' | b'`' | b',', ..] => quote_mark(input),
        [b'|', rest @ ..] if bar_stands_alone(rest) => Ok((rest, Token::Word)),
        _ => word(input),
    }
}

#[inline]
pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The length of the white-space character that `input` starts with, or 0.
#[inline]
pub(super) fn space_len(input: &[u8]) -> usize {
    match input {
        [b' ' | b'\t' | b'\r' | b'\n' | b'\x0c', ..] => 1,
        _ if input.starts_with(NO_BREAK_SPACE) => 2,
        _ => 0,
    }
}

fn skip_space(mut input: &[u8]) -> &[u8] {
    while let len @ 1.. = space_len(input) {
        input = &input[len..];
    }
    input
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

/// Whether a quote mark followed by `rest` has nothing to quote.
pub(super) fn nothing_attached(rest: &[u8]) -> bool {
    matches!(rest, [] | [b')' | b';', ..] | [b'#', b'|', ..]) || space_len(rest) > 0
}

fn quote_mark(input: &[u8]) -> Lexed<'_> {
    let (rest, mark) = take(1_usize).parse(input)?;
    match (nothing_attached(rest), mark) {
        (false, _) => Ok((rest, Token::QuoteMark)),
        (true, b",") => Ok((rest, Token::Word)),
        (true, _) => fail(input, Cause::LoneQuoteMark),
    }
}

/// Skips bytes that are certainly part of a word, eight at a time. It stops at any byte up to `)`,
/// at `|`, and at any byte that is not ASCII.
#[inline(always)]
fn plain_run(mut input: &[u8]) -> &[u8] {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    while let Some((chunk, rest)) = input.split_first_chunk::<8>() {
        let bytes = u64::from_le_bytes(*chunk);
        let low = bytes.wrapping_sub(ONES * u64::from(b')' + 1));
        let bar = (bytes ^ (ONES * u64::from(b'|'))).wrapping_sub(ONES);
        let stops = (low | bar | bytes) & (ONES << 7);
        if stops != 0 {
            return &input[stops.trailing_zeros() as usize / 8..];
        }
        input = rest;
    }
    input
}

#[inline(always)]
fn word(mut input: &[u8]) -> Lexed<'_> {
    loop {
        input = plain_run(input);
        input = match input {
            [b' ' | b')' | b'(' | b'"', ..] | [] => return Ok((input, Token::Word)),
            [b'|', ..] => barred(input)?.0,
            _ if space_len(input) > 0 => return Ok((input, Token::Word)),
            [_, rest @ ..] => rest,
        };
    }
}

fn barred(input: &[u8]) -> Lexed<'_, ()> {
    let mut rest = &input[1..];
    loop {
        rest = match rest {
            [b'|', rest @ ..] => return Ok((rest, ())),
            [b'\\', escaped, rest @ ..] if !is_line_end(*escaped) => rest,
            [byte, rest @ ..] if !is_line_end(*byte) => rest,
            _ => return fail(input, Cause::UnclosedBar),
        };
    }
}

#[inline]
fn string(input: &[u8]) -> Lexed<'_> {
    let mut rest = &input[1..];
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return Ok((&rest[at + 1..], Token::String));
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    fail(input, Cause::UnclosedString)
}

/// Parses a Lisp character such as `#\(`. The character after the backslash has no special meaning.
fn character(input: &[u8]) -> Lexed<'_> {
    let (rest, _) = tag("#\\").parse(input)?;
    match rest {
        [_, rest @ ..] => word(rest),
        [] => fail(input, Cause::UnclosedList),
    }
}

fn lisp_only(input: &[u8]) -> Lexed<'_> {
    recognize(alt((tag("#("), tag("#S("), tag("#s("), tag("#<")))).parse(input)?;
    fail(input, Cause::LispOnly)
}

fn block_comment(input: &[u8]) -> Lexed<'_> {
    let (mut rest, _) = tag("#|").parse(input)?;
    let mut depth = 1_usize;
    while depth > 0 {
        (rest, depth) = match rest {
            [b'#', b'|', rest @ ..] => (rest, depth + 1),
            [b'|', b'#', rest @ ..] => (rest, depth - 1),
            [_, rest @ ..] => (rest, depth),
            [] => return fail(input, Cause::UnclosedComment),
        };
    }
    Ok((rest, Token::Comment))
}

pub(super) fn append_digit(count: usize, digit: u8) -> usize {
    count.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
}

pub(super) fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

fn counted_string(input: &[u8]) -> Lexed<'_> {
    let (rest, digits) = delimited(char('#'), digit1, char('"')).parse(input)?;
    let count = digits.iter().copied().fold(0, append_digit);
    let starts = (0..rest.len()).filter(|&at| starts_character(rest[at]));
    match starts.chain([rest.len()]).nth(count) {
        Some(end) => Ok((&rest[end..], Token::CountedString)),
        None => fail(input, Cause::ShortCountedString),
    }
}

/// Whether `text`, wherever it is put in a list, reads back as this one word.
pub(crate) fn is_word(text: &str) -> bool {
    matches!(token(text.as_bytes()), Ok(([], Token::Word)))
}
