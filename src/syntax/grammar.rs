//! The tokens of KQML, as nom parsers. Each is named for its rule in `grammar/accepted.abnf`, and
//! `parser.rs` puts them together into expressions and messages.

use std::ops::Range;

use nom::branch::alt;
use nom::bytes::complete::{tag, take, take_till};
use nom::character::complete::{char, digit1, satisfy};
use nom::combinator::{recognize, value, verify};
use nom::error::{ErrorKind, ParseError};
use nom::multi::{many0_count, many1_count};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::fault::Cause;
use super::lexical::{
    all_but_space_and, append_digit, bar_stands_alone, ends_word, is_line_end, is_quote_mark,
    nothing_attached, skip_plain, space_len, starts_character, unescaped_len,
};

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

/// A parser's error. It points at the `len` bytes that begin `left` bytes before the input's end.
#[derive(Debug)]
pub(super) struct Stop {
    pub cause: Cause,
    pub left: usize,
    pub len: usize,
}

impl ParseError<&[u8]> for Stop {
    /// Every rule that can go wrong names its own cause. So if nothing fits, the input has run out.
    #[inline]
    fn from_error_kind(input: &[u8], _: ErrorKind) -> Self {
        Stop { cause: Cause::UnclosedList, left: input.len(), len: 1 }
    }

    #[inline]
    fn append(_: &[u8], _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

pub(super) type Parsed<'a, T = &'a [u8]> = IResult<&'a [u8], T, Stop>;

/// Says that a rule does not apply here, so that another may be tried.
#[inline(always)]
fn no_match<T>(input: &[u8]) -> Parsed<'_, T> {
    Err(nom::Err::Error(Stop::from_error_kind(input, ErrorKind::Verify)))
}

/// Ends the parse with an error at the first byte of `input`.
pub(super) fn fail<T>(input: &[u8], cause: Cause) -> Parsed<'_, T> {
    Err(nom::Err::Failure(Stop { cause, left: input.len(), len: 1 }))
}

/// Like nom's `cut`, but the error has this cause, and points at `opening`.
#[inline(always)]
fn or_fail<'a, T>(
    opening: &'a [u8],
    cause: Cause,
    mut parser: impl Parser<&'a [u8], Output = T, Error = Stop>,
) -> impl Parser<&'a [u8], Output = T, Error = Stop> {
    move |input| parser.parse(input).or_else(|_| fail(opening, cause))
}

/// Like nom's `char`, for the rules that every message meets. It is inlined, and that one is not.
#[inline(always)]
pub(super) fn byte<const BYTE: u8>(input: &[u8]) -> Parsed<'_, ()> {
    match input {
        [first, rest @ ..] if *first == BYTE => Ok((rest, ())),
        _ => no_match(input),
    }
}

/// Takes the first `len` bytes, which a scan has counted.
#[inline(always)]
fn scanned(input: &[u8], len: usize) -> Parsed<'_> {
    let (taken, rest) = input.split_at(len);
    Ok((rest, taken))
}

static STARTS_PLAIN_WORD: [bool; 256] = all_but_space_and(b"()\";#'`,|");
pub(super) static STARTS_ITEM: [bool; 256] = all_but_space_and(b");#");

/// Any token. The first byte selects the parser, so that no alternative is tried and undone.
#[inline(always)]
pub(super) fn token(input: &[u8]) -> Parsed<'_, Token> {
    match input {
        [first, ..] if STARTS_PLAIN_WORD[usize::from(*first)] => Ok((word(input)?.0, Token::Word)),
        [b'(', rest @ ..] => Ok((rest, Token::Open)),
        [b')', rest @ ..] => Ok((rest, Token::Close)),
        [b'"', ..] => value(Token::String, string).parse(input),
        [] => no_match(input),
        _ => other_token(input),
    }
}

fn other_token(input: &[u8]) -> Parsed<'_, Token> {
    alt((
        value(Token::Space, spaces),
        value(Token::Comment, comment),
        value(Token::CountedString, counted_string),
        quote_mark,
        value(Token::Word, alt((lone_bar, lisp_character, lisp_only, word))),
    ))
    .parse(input)
}

/// The tokens of `source` with their places, up to its end or its first error.
pub(super) fn tokens(source: &[u8]) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (rest, kind) = token(&source[start..]).ok()?;
        let span = start..source.len() - rest.len();
        start = span.end;
        Some((kind, span))
    })
}

// Words.

/// `*word-part`. `token` has seen to it that the first byte can begin a word.
#[inline(always)]
pub(super) fn word(input: &[u8]) -> Parsed<'_> {
    let (rest, run) = plain_run(input)?;
    if ends_word(rest) { Ok((rest, run)) } else { mixed_word(input) }
}

/// Whether `input` certainly starts with an item, and not with a gap or a list's end.
#[inline(always)]
pub(super) fn starts_item(input: &[u8]) -> bool {
    input.first().is_some_and(|first| STARTS_ITEM[usize::from(*first)])
}

/// A word that is more than one plain run.
fn mixed_word(input: &[u8]) -> Parsed<'_> {
    recognize((plain_run, many0_count((word_part, plain_run)))).parse(input)
}

/// A run of the commonest word characters, found eight bytes at a time. It may be empty.
#[inline(always)]
fn plain_run(input: &[u8]) -> Parsed<'_> {
    let rest = skip_plain(input);
    Ok((rest, &input[..input.len() - rest.len()]))
}

/// `word-part = word-character / "|" *barred "|"`
#[inline(always)]
fn word_part(input: &[u8]) -> Parsed<'_> {
    match input {
        _ if ends_word(input) => no_match(input),
        [b'|', ..] => bars(input),
        _ => take(1_usize).parse(input),
    }
}

/// `"|" *barred "|"`, which has to close on its line.
fn bars(input: &[u8]) -> Parsed<'_> {
    let plain = || take_till(|byte| matches!(byte, b'|' | b'\\') || is_line_end(byte));
    let escape = (char('\\'), verify(take(1_usize), |escaped: &[u8]| !is_line_end(escaped[0])));
    let closing = or_fail(input, Cause::UnclosedBar, char('|'));
    recognize((char('|'), plain(), many0_count((escape, plain())), closing)).parse(input)
}

/// `keyword = ":" 1*word-part`. Returns the name after the colon.
#[inline(always)]
pub(super) fn keyword(input: &[u8]) -> Parsed<'_> {
    let (rest, ()) = byte::<b':'>(input)?;
    if ends_word(rest) { no_match(input) } else { word(rest) }
}

/// The `short-word` that is only a bar.
fn lone_bar(input: &[u8]) -> Parsed<'_> {
    let (rest, bar) = tag("|").parse(input)?;
    if bar_stands_alone(rest) { Ok((rest, bar)) } else { no_match(input) }
}

/// The `hash-word` that is a Lisp character, such as `#\(`.
fn lisp_character(input: &[u8]) -> Parsed<'_> {
    let character = or_fail(input, Cause::UnclosedList, take(1_usize));
    recognize((tag("#\\"), character, word)).parse(input)
}

/// Refuses what would be a `hash-word`, but has a meaning that only Lisp can give it.
fn lisp_only(input: &[u8]) -> Parsed<'_> {
    alt((tag("#("), tag("#S("), tag("#s("), tag("#<"))).parse(input)?;
    fail(input, Cause::LispOnly)
}

// Strings and quotations.

/// `string = DQUOTE *(unescaped / "\" character) DQUOTE`
#[inline]
fn string(input: &[u8]) -> Parsed<'_, ()> {
    let (mut rest, _) = preceded(byte::<b'"'>, unescaped).parse(input)?;
    // This is `many0_count(escaped)`, written out so that `escaped` is inlined.
    while let Ok((after, _)) = escaped(rest) {
        rest = after;
    }
    or_fail(input, Cause::UnclosedString, byte::<b'"'>).parse(rest)
}

/// `"\" character *unescaped`
#[inline(always)]
fn escaped(input: &[u8]) -> Parsed<'_> {
    match input {
        [b'\\', _, rest @ ..] => unescaped(rest),
        _ => no_match(input),
    }
}

/// `*unescaped`
#[inline(always)]
fn unescaped(input: &[u8]) -> Parsed<'_> {
    scanned(input, unescaped_len(input))
}

/// `"#" counted`, where `counted = 1*DIGIT DQUOTE *character`. Returns the characters.
pub(super) fn counted_string(input: &[u8]) -> Parsed<'_> {
    let (rest, digits) = delimited(char('#'), digit1, char('"')).parse(input)?;
    let count = digits.iter().copied().fold(0, append_digit);
    or_fail(input, Cause::ShortCountedString, move |rest| characters(rest, count)).parse(rest)
}

/// Exactly `count` characters.
fn characters(input: &[u8], count: usize) -> Parsed<'_> {
    let starts = (0..input.len()).filter(|&at| starts_character(input[at]));
    match starts.chain([input.len()]).nth(count) {
        Some(len) => scanned(input, len),
        None => no_match(input),
    }
}

/// ``quote-mark = "'" / "`" / ","``, which begins a quotation. A comma by itself is a `short-word`.
fn quote_mark(input: &[u8]) -> Parsed<'_, Token> {
    let (rest, mark) = satisfy(|mark| is_quote_mark(mark as u8)).parse(input)?;
    match (nothing_attached(rest), mark) {
        (false, _) => Ok((rest, Token::QuoteMark)),
        (true, ',') => Ok((rest, Token::Word)),
        (true, _) => fail(input, Cause::LoneQuoteMark),
    }
}

// White space and comments.

/// `1*space`
#[inline]
pub(super) fn spaces(input: &[u8]) -> Parsed<'_> {
    recognize(many1_count(space)).parse(input)
}

/// A line feed and the indentation after it, which is the usual gap in a message that is laid out.
#[inline(always)]
pub(super) fn line_break(input: &[u8]) -> Parsed<'_> {
    let (mut rest, ()) = byte::<b'\n'>(input)?;
    while let Some(chunk) = rest.first_chunk::<8>() {
        let others = u64::from_le_bytes(*chunk) ^ u64::from_le_bytes([b' '; 8]);
        rest = &rest[others.trailing_zeros() as usize / 8..];
        if others != 0 {
            break;
        }
    }
    scanned(input, input.len() - rest.len())
}

#[inline]
fn space(input: &[u8]) -> Parsed<'_> {
    match space_len(input) {
        0 => no_match(input),
        len => scanned(input, len),
    }
}

/// `comment = ";" *in-line / "#|" comment-rest`
#[inline]
pub(super) fn comment(input: &[u8]) -> Parsed<'_> {
    let line = preceded(char(';'), take_till(is_line_end));
    let block = preceded(tag("#|"), or_fail(input, Cause::UnclosedComment, comment_rest));
    recognize(alt((line, block))).parse(input)
}

/// `comment-rest`: up to the `|#` that matches. Nested comments are counted, so that no input can
/// overflow the call stack.
fn comment_rest(input: &[u8]) -> Parsed<'_> {
    let mut step = alt((value(1, tag("#|")), value(-1, tag("|#")), value(0, take(1_usize))));
    let (mut rest, mut depth) = (input, 1_isize);
    while depth > 0 {
        let (after, change) = step.parse(rest)?;
        rest = after;
        depth += change;
    }
    scanned(input, input.len() - rest.len())
}

/// Whether `text`, wherever it is put in a list, reads back as this one word.
pub(crate) fn is_word(text: &str) -> bool {
    matches!(token(text.as_bytes()), Ok(([], Token::Word)))
}
