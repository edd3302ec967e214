//! The tokens of KQML, as nom parsers. Each is named for its rule in `grammar/accepted.abnf`.
//!
//! `parser.rs` runs them in complete mode, and puts them together into expressions and messages.
//! `framer.rs` runs them in streaming mode, to find the end of a message that is partial or bad.
//!
//! The rules for common tokens are inlined, here and in the parser and its tape. `kqml check` shows
//! the need: it is much slower if each of them is a call.

use std::ops::Range;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::tag;
use nom::character::digit1;
use nom::combinator::{eof, fail, not, peek, value};
use nom::multi::many0_count;
use nom::sequence::{delimited, preceded, terminated};

use super::fault::Cause;
use super::leaves::{Mode, Parsed, Rule, any_byte, byte, byte_if, commit, in_mode, literal, run};
use super::lexical::{
    append_digits, characters_len, common_len, continues_word, count_while, find_line_end,
    is_line_end, starts_character, starts_word, unescaped_len,
};
use super::slots::Slot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    Open,
    Close,
    Word,
    String,
    CountedString,
    QuoteMark,
    Space,
    Comment,
}

/// Any token. Without `line_comments`, as in TRIPS, `;` begins a word.
#[inline(always)]
pub(super) fn token<'a>(line_comments: bool) -> impl Rule<'a, Token> {
    alt((
        value(Token::Word, plain_word()),
        value(Token::Open, open()),
        value(Token::Close, close()),
        value(Token::String, string()),
        in_mode(move |input, mode| rare_token(input, mode, line_comments)),
    ))
}

/// Any token of FIPA-ACL, which differs only in its strings.
pub(super) fn fipa_token<'a>(line_comments: bool) -> impl Rule<'a, Token> {
    let body = (many0_count(fipa_string_part()), byte(b'"'));
    let string = commit(byte(b'"'), body, Cause::UnclosedString);
    let counted = commit(peek(count()), count().flat_map(bytes), Cause::ShortCountedString);
    alt((value(Token::String, string), value(Token::CountedString, counted), token(line_comments)))
}

/// This is a cold function of its own, so that the common tokens above compile to a short loop.
#[cold]
#[inline(never)]
fn rare_token(input: &[u8], mode: Mode, line_comments: bool) -> Parsed<'_, Token> {
    let word = alt((lone_comma(), lone_bar(), lisp_character(), lisp_only(), in_mode(word_parts)));
    let token = alt((
        value(Token::Space, space()),
        value(Token::Comment, comment(line_comments)),
        value(Token::CountedString, counted_string()),
        value(Token::QuoteMark, quote_mark()),
        value(Token::Word, word),
    ));
    mode.parse(token, input)
}

/// The tokens of `source` with their places, up to its end or its first error.
pub(crate) fn tokens(source: &[u8]) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (rest, kind) = token(true).parse_complete(&source[start..]).ok()?;
        let span = start..source.len() - rest.len();
        start = span.end;
        Some((kind, span))
    })
}

/// Whether `text`, wherever it is put in a list, reads back as this one word.
pub(crate) fn is_word(text: &str) -> bool {
    matches!(token(true).parse_complete(text.as_bytes()), Ok(([], Token::Word)))
}

/// Whether `text` reads back as this one word or string.
pub(super) fn is_atom(text: &str) -> bool {
    matches!(token(true).parse_complete(text.as_bytes()), Ok(([], Token::Word | Token::String)))
}

#[inline(always)]
pub(super) fn open<'a>() -> impl Rule<'a> {
    byte(b'(')
}

#[inline(always)]
pub(super) fn close<'a>() -> impl Rule<'a> {
    byte(b')')
}

/// Looks ahead for what is certainly an item, and not a gap or the end of a list.
#[inline(always)]
pub(super) fn item_ahead<'a>() -> impl Rule<'a> {
    peek(byte_if(|first| starts_word(first) || matches!(first, b'(' | b'"')))
}

// Words.

/// `plain-word = word-start *word-part`. A keyword is read by this rule too.
#[inline(always)]
fn plain_word<'a>() -> impl Rule<'a> {
    let start = run(
        #[inline(always)]
        |input| match input {
            [first, rest @ ..] if starts_word(*first) => 1 + common_len(rest),
            _ => 0,
        },
    );
    let usual_end = peek(byte_if(|next| matches!(next, b' ' | b')')));
    let word = preceded(start, alt((usual_end, in_mode(word_rest))));
    #[cfg(test)]
    let word = super::spy::watched(word);
    word
}

/// `keyword = ":" 1*word-part`
#[inline(always)]
pub(super) fn keyword<'a>() -> impl Rule<'a> {
    preceded(byte(b':'), alt((plain_word(), in_mode(word_parts))))
}

/// The commonest cases of `keyword " "`. Reading one also tells its slot.
#[inline(always)]
pub(super) fn usual_keyword<'a>() -> impl Rule<'a, Slot> {
    let keyword = alt((
        value(Slot::Sender, literal(b":sender ")),
        value(Slot::Receiver, literal(b":receiver ")),
        value(Slot::Content, literal(b":content ")),
        value(Slot::ReplyWith, literal(b":reply-with ")),
        value(Slot::InReplyTo, literal(b":in-reply-to ")),
        value(Slot::Ontology, literal(b":ontology ")),
        value(Slot::Language, literal(b":language ")),
        value(Slot::Timeout, literal(b":timeout ")),
    ));
    #[cfg(test)]
    let keyword = super::spy::watched(keyword);
    keyword
}

/// `1*word-part`
#[cold]
#[inline(never)]
fn word_parts(input: &[u8], mode: Mode) -> Parsed<'_> {
    mode.parse(preceded(word_part(), in_mode(word_rest)), input)
}

/// `*word-part`
#[cold]
#[inline(never)]
fn word_rest(input: &[u8], mode: Mode) -> Parsed<'_> {
    mode.parse(value((), many0_count(word_part())), input)
}

/// `word-part = word-character / "|" *barred "|"`. Bars have to close on their line.
fn word_part<'a>() -> impl Rule<'a> {
    let bars = commit(byte(b'|'), (many0_count(barred()), byte(b'|')), Cause::UnclosedBar);
    alt((word_characters(), bars))
}

/// `1*word-character`, which is anything but white space and `( ) " |`.
pub(super) fn word_characters<'a>() -> impl Rule<'a> {
    alt((
        run(|input| count_while(input, continues_word)),
        preceded(not(wide_space()), byte_if(|first| !first.is_ascii())),
    ))
}

/// `barred`: one character between bars, or a backslash and the character that it protects.
pub(super) fn barred<'a>() -> impl Rule<'a> {
    let escape = preceded(byte(b'\\'), byte_if(|next| !is_line_end(next)));
    alt((escape, byte_if(|next| !matches!(next, b'|' | b'\\') && !is_line_end(next))))
}

/// The `short-word` that is only a bar. `|)|` is how Lisp writes a closing parenthesis as a symbol.
fn lone_bar<'a>() -> impl Rule<'a> {
    let end = alt((space(), preceded(close(), not(byte(b'|'))), value((), eof)));
    preceded(byte(b'|'), peek(end))
}

/// The `short-word` that is only a comma.
fn lone_comma<'a>() -> impl Rule<'a> {
    preceded(byte(b','), nothing_attached())
}

/// The `hash-word` that is a Lisp character, such as `#\(`.
fn lisp_character<'a>() -> impl Rule<'a> {
    commit(tag("#\\"), (any_byte(), in_mode(word_rest)), Cause::UnclosedList)
}

/// Refuses what would be a `hash-word`, but has a meaning that only Lisp can give it.
fn lisp_only<'a>() -> impl Rule<'a> {
    let opening = alt((tag("#("), tag("#S("), tag("#s("), tag("#<")));
    commit(opening, fail::<_, (), _>(), Cause::LispOnly)
}

// Strings and quotations.

/// `string = DQUOTE *(unescaped / "\" character) DQUOTE`
#[inline(always)]
fn string<'a>() -> impl Rule<'a> {
    commit(byte(b'"'), (many0_count(string_part()), byte(b'"')), Cause::UnclosedString)
}

/// `1*unescaped / "\" character`
#[inline(always)]
pub(super) fn string_part<'a>() -> impl Rule<'a> {
    alt((run(unescaped_len), preceded(byte(b'\\'), any_byte())))
}

/// `1*unescaped / "\" [DQUOTE]`. In FIPA-ACL, a backslash escapes only a quote.
pub(super) fn fipa_string_part<'a>() -> impl Rule<'a> {
    alt((run(unescaped_len), preceded(byte(b'\\'), alt((byte(b'"'), peek(any_byte()))))))
}

/// Exactly `count` bytes, which must not end inside a character.
fn bytes<'a>(count: usize) -> impl Rule<'a> {
    let end = alt((value((), eof), peek(byte_if(starts_character))));
    let all = in_mode(move |input: &'a [u8], mode| match input.get(count..) {
        Some(rest) => Ok((rest, ())),
        None => mode.ran_out(input),
    });
    preceded(all, end)
}

/// The second word of `fipa-request protocol`, which is how PADE prints a protocol's name.
pub(super) fn protocol_suffix<'a>() -> impl Rule<'a> {
    preceded(tag(" protocol"), peek(alt((space(), close()))))
}

/// `"#" counted`, where `counted = 1*DIGIT DQUOTE *character`
fn counted_string<'a>() -> impl Rule<'a> {
    commit(peek(count()), count().flat_map(characters), Cause::ShortCountedString)
}

/// `"#" 1*DIGIT DQUOTE`
pub(super) fn count<'a>() -> impl Rule<'a, usize> {
    delimited(byte(b'#'), digit1(), byte(b'"')).map(|digits| append_digits(0, digits))
}

/// Exactly `count` characters. Only the next byte shows that the last of them is whole.
fn characters<'a>(count: usize) -> impl Rule<'a> {
    in_mode(move |input, mode| match characters_len(input, count) {
        (len, 0) if len < input.len() || mode == Mode::Complete => Ok((&input[len..], ())),
        _ => mode.ran_out(input),
    })
}

/// ``quote-mark = "'" / "`" / ","``, which has to touch the item that it quotes.
fn quote_mark<'a>() -> impl Rule<'a> {
    alt((
        commit(alt((byte(b'\''), byte(b'`'))), not(nothing_attached()), Cause::LoneQuoteMark),
        preceded(byte(b','), not(nothing_attached())),
    ))
}

/// Looks ahead for a gap, or for the end of a list or of the input.
fn nothing_attached<'a>() -> impl Rule<'a> {
    peek(alt((space(), close(), byte(b';'), value((), tag("#|")), value((), eof))))
}

// White space and comments.

/// `1*space`, or a part of that.
#[inline(always)]
pub(super) fn space<'a>() -> impl Rule<'a> {
    alt((run(|input| count_while(input, |byte| byte.is_ascii_whitespace())), wide_space()))
}

/// The no-break space and Unicode's other spaces. U+2007 and U+202F are left out, since they are
/// made to stand inside a number.
fn wide_space<'a>() -> impl Rule<'a> {
    let last = byte_if(|last| matches!(last, 0x80..=0x86 | 0x88..=0x8a));
    let from_u2000 = terminated(tag(&b"\xe2\x80"[..]), last);
    let any = alt((tag("\u{a0}"), tag("\u{1680}"), from_u2000, tag("\u{205f}"), tag("\u{3000}")));
    value((), (peek(byte_if(|first| !first.is_ascii())), any))
}

/// `comment = ";" *in-line / "#|" comment-rest`
pub(super) fn comment<'a>(line_comments: bool) -> impl Rule<'a> {
    alt((
        value((), (semicolon(line_comments), many0_count(in_line()))),
        commit(tag("#|"), in_mode(comment_rest), Cause::UnclosedComment),
    ))
}

/// The `;` that begins a comment, if there are `line_comments`.
pub(super) fn semicolon<'a>(line_comments: bool) -> impl Rule<'a> {
    byte_if(move |first| line_comments && first == b';')
}

/// `1*in-line`
pub(super) fn in_line<'a>() -> impl Rule<'a> {
    run(|input| find_line_end(input).unwrap_or(input.len()))
}

/// `comment-rest`: up to the `|#` that matches. Nested comments are counted, so that no input can
/// overflow the call stack.
fn comment_rest(mut input: &[u8], mode: Mode) -> Parsed<'_> {
    let mut depth = 1;
    while depth > 0 {
        (input, depth) = mode.parse(comment_part(depth), input)?;
    }
    Ok((input, ()))
}

/// Some of a block comment that is nested `depth` deep. Returns the depth after it.
pub(super) fn comment_part<'a>(depth: usize) -> impl Rule<'a, usize> {
    alt((
        value(depth, run(|input| count_while(input, |byte| !matches!(byte, b'#' | b'|')))),
        value(depth + 1, tag("#|")),
        value(depth - 1, tag("|#")),
        value(depth, any_byte()),
    ))
}
