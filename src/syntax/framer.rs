//! Finds where an expression ends, whether or not it is well formed.
//!
//! The parser needs its input whole. The framer runs the same tokens in streaming mode, so it can
//! stop at any byte and go on later. It needs no memory of what it has passed, so it serves for split
//! input, bad input and oversized input.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::tag;
use nom::combinator::{peek, recognize, success, value};

use super::fault::Cause;
use super::grammar::{
    Token, barred, comment_part, count, fipa_string_part, fipa_token, in_line, semicolon,
    string_part, token, word_characters,
};
use super::leaves::{Mode, Parsed, Rule, any_byte, byte, byte_if, run};
use super::lexical::{append_digits, characters_len, count_while, is_line_end};
use super::limits::Limits;

/// This many bytes show what kind a token is. One that does not end within them is skipped part by
/// part. So little is held or read twice, however the input is split.
const SHORT_TOKEN_BYTES: usize = 4;

/// The kind of long token that the scan is inside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Inside {
    #[default]
    Nothing,
    Word,
    /// Bars that opened at this offset.
    Bars(usize),
    String,
    /// The `#123` that may begin a counted string, with the count so far.
    Count(usize),
    /// A counted string, with this many characters to go.
    Counted(usize),
    LineComment,
    /// A block comment that is nested this deep.
    BlockComment(usize),
}

/// The result of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scan {
    /// The expression or comment ends at this offset.
    End(usize),
    /// The list that opens at this offset is the first past the limit. Scanning can go on.
    TooDeep(usize),
    NeedMore,
}

/// The state of a scan for the end of one expression.
#[derive(Debug, Default)]
pub(super) struct Framer {
    inside: Inside,
    at: usize,
    /// How many bytes of this expression have already been dropped from the input.
    dropped: usize,
    depth: usize,
    was_too_deep: bool,
    /// The offset up to which no `|` has a closing partner. It prevents a second search of that
    /// text.
    plain_bars_until: usize,
}

impl Framer {
    /// Gets ready for another expression.
    pub fn restart(&mut self) {
        *self = Framer { plain_bars_until: self.plain_bars_until, ..Framer::default() };
    }

    /// Adjusts the offsets after the first `len` bytes have been dropped from the input.
    pub fn shift(&mut self, len: usize) {
        self.at = self.at.saturating_sub(len);
        self.dropped = self.dropped.saturating_add(len);
        self.plain_bars_until = self.plain_bars_until.saturating_sub(len);
        if let Inside::Bars(opened) = &mut self.inside {
            *opened = opened.saturating_sub(len);
        }
    }

    /// The offset up to which the scan is final. Earlier bytes belong to the expression, and will
    /// not be looked at again.
    pub fn settled(&self) -> usize {
        if let Inside::Bars(opened) = self.inside { opened } else { self.at }
    }

    /// The shortest length that the expression can still turn out to have.
    pub fn least_len(&self) -> usize {
        let promised = if let Inside::Counted(left) = self.inside { left } else { 0 };
        self.settled().saturating_add(promised)
    }

    pub fn met_unclosed_bar(&self) -> bool {
        self.plain_bars_until > 0
    }

    /// Continues the scan. `input` must start with the same bytes as at the last call.
    pub fn scan(&mut self, input: &[u8], ended: bool, limits: Limits) -> Scan {
        loop {
            let Some(token) = self.advance(input, Mode::of_input(ended), limits) else {
                return Scan::NeedMore;
            };
            if token == Some(Token::QuoteMark) {
                continue;
            }
            if self.depth == 0 && self.inside == Inside::Nothing {
                return Scan::End(self.at);
            }
            if self.depth > limits.max_depth && !std::mem::replace(&mut self.was_too_deep, true) {
                return Scan::TooDeep(self.at - 1);
            }
        }
    }

    /// The offsets of the lists that start a line of `input` and are still open at its end, up to
    /// `most` of them.
    pub fn never_closed(input: &[u8], limits: Limits, most: usize) -> Vec<usize> {
        let (mut framer, mut open) = (Framer::default(), Vec::new());
        while framer.at < input.len() || matches!(framer.inside, Inside::Bars(_)) {
            let starts_line = framer.at > 0 && is_line_end(input[framer.at - 1]);
            match framer.advance(input, Mode::Complete, limits) {
                Some(Some(Token::Open)) if starts_line && open.len() < most => {
                    open.push((framer.at - 1, framer.depth));
                }
                Some(_) => _ = open.pop_if(|(_, depth)| *depth > framer.depth),
                None => break,
            }
        }
        open.into_iter().map(|(at, _)| at).collect()
    }

    /// Takes one step, and returns its token if that was short. Returns `None` if the input has run out.
    #[inline]
    fn advance(&mut self, input: &[u8], mode: Mode, limits: Limits) -> Option<Option<Token>> {
        let rest = &input[self.at..];
        let (after, (token, inside)) = self.step(rest, mode, limits).ok()?;
        self.at += rest.len() - after.len();
        self.inside = inside;
        match token {
            Some(Token::Open) => self.depth += 1,
            Some(Token::Close) => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        Some(token)
    }

    /// Reads a short token, or the next part of a long one. Returns the token if it was short, and
    /// where the scan then is.
    fn step<'a>(
        &mut self,
        input: &'a [u8],
        mode: Mode,
        limits: Limits,
    ) -> Parsed<'a, (Option<Token>, Inside)> {
        use Inside::*;
        let (rest, inside) = match self.inside {
            Nothing => return token_or_opening(input, mode, limits),
            Word => {
                let may_close = self.at >= self.plain_bars_until;
                let bar = value(if may_close { Bars(self.at) } else { Word }, byte(b'|'));
                mode.parse(alt((value(Word, word_characters()), bar, success(Nothing))), input)?
            }
            Bars(opened) => {
                let part = alt((value(Bars(opened), barred()), value(Word, byte(b'|'))));
                match mode.parse(part, input) {
                    Err(more @ nom::Err::Incomplete(_)) => return Err(more),
                    Ok(part) if !self.bar_needs_more_than(limits.max_bytes, opened) => part,
                    _ => (input, self.reject_bar(opened)),
                }
            }
            String if limits.is_fipa => {
                let part = value(String, fipa_string_part());
                mode.parse(alt((part, value(Nothing, byte(b'"')))), input)?
            }
            String => {
                mode.parse(alt((value(String, string_part()), value(Nothing, byte(b'"')))), input)?
            }
            Count(so_far) => {
                let digits = recognize(run(|text| count_while(text, |byte| byte.is_ascii_digit())));
                let more = digits.map(|digits| Count(append_digits(so_far, digits)));
                mode.parse(alt((more, value(Counted(so_far), byte(b'"')), success(Word))), input)?
            }
            Counted(left) if limits.is_fipa => match input.get(left..) {
                Some(rest) => (rest, Nothing),
                None if input.is_empty() => return mode.ran_out(input),
                None => (&input[input.len()..], Counted(left - input.len())),
            },
            Counted(left) => match characters_len(input, left) {
                (len, 0) if len < input.len() || mode == Mode::Complete => (&input[len..], Nothing),
                (0, _) => return mode.ran_out(input),
                (len, left) => (&input[len..], Counted(left)),
            },
            LineComment => {
                let end = value(Nothing, peek(any_byte()));
                mode.parse(alt((value(LineComment, in_line()), end)), input)?
            }
            BlockComment(depth) => match mode.parse(comment_part(depth), input)? {
                (rest, 0) => (rest, Nothing),
                (rest, depth) => (rest, BlockComment(depth)),
            },
        };
        Ok((rest, (None, inside)))
    }

    /// Whether waiting for the bar at `opened` to close would buffer `limit` bytes or more. The
    /// text after the bar is always buffered. The text before it counts too, unless the expression
    /// is already too long and is being dropped.
    fn bar_needs_more_than(&self, limit: usize, opened: usize) -> bool {
        let is_within = self.dropped.saturating_add(opened) < limit;
        (if is_within { self.dropped + self.at } else { self.at - opened }) >= limit
    }

    /// Goes back to a bar that did not close, and treats it as an ordinary character. The
    /// parentheses after it then count.
    fn reject_bar(&mut self, opened: usize) -> Inside {
        self.plain_bars_until = self.at;
        self.at = opened + 1;
        Inside::Word
    }
}

/// A whole token if it is short and good, and otherwise only its opening.
fn token_or_opening(
    input: &[u8],
    mode: Mode,
    limits: Limits,
) -> Parsed<'_, (Option<Token>, Inside)> {
    let line_comments = limits.has_line_comments;
    let window = &input[..input.len().min(SHORT_TOKEN_BYTES)];
    let is_full = window.len() == SHORT_TOKEN_BYTES;
    let mode = if is_full { Mode::Streaming } else { mode };
    let parsed = if limits.is_fipa {
        mode.parse(fipa_token(line_comments), window)
    } else {
        mode.parse(token(line_comments), window)
    };
    let (rest, found) = match parsed {
        Ok((rest, token)) => (rest, (Some(token), Inside::Nothing)),
        Err(nom::Err::Failure(stop)) if stop.cause == Cause::LoneQuoteMark => {
            (&window[1..], (None, Inside::Nothing))
        }
        Err(error) => match opening(line_comments).parse_complete(window)? {
            // The next bytes may make something else of it.
            (_, Inside::Word | Inside::Count(_)) if error.is_incomplete() && !is_full => {
                return Err(error);
            }
            (rest, inside) => (rest, (None, inside)),
        },
    };
    Ok((&input[window.len() - rest.len()..], found))
}

/// The opening of a token that may be long.
fn opening<'a>(line_comments: bool) -> impl Rule<'a, Inside> {
    alt((
        value(Inside::String, byte(b'"')),
        count().map(Inside::Counted),
        value(Inside::Count(0), (byte(b'#'), peek(byte_if(|digit| digit.is_ascii_digit())))),
        value(Inside::LineComment, semicolon(line_comments)),
        value(Inside::BlockComment(1), tag("#|")),
        value(Inside::Word, (tag("#\\"), any_byte())),
        value(Inside::Word, peek(any_byte())),
    ))
}
