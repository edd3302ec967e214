//! Finds where an expression ends, whether or not it is well formed.
//!
//! The parser needs its input whole. The framer can stop at any byte and go on later, and needs
//! no memory of what it has passed, so it serves for split input, bad input and oversized input.

use super::lexical::{
    append_digit, bar_stands_alone, ends_word, find_line_end, is_line_end, is_quote_mark,
    may_become_space, nothing_attached, skip_plain, space_len, starts_character, unescaped_len,
};
use super::limits::Limits;

/// The kind of token that the scan is inside.
#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    TokenStart,
    Word,
    /// Inside bars that opened at this offset.
    Barred(usize),
    String,
    /// Inside the `#123` that may begin a counted string, with the count so far.
    Count(usize),
    /// Inside a counted string, with this many characters to go.
    Counted(usize),
    LineComment,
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
    state: State,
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
    #[inline]
    pub fn shift(&mut self, len: usize) {
        self.at = self.at.saturating_sub(len);
        self.dropped = self.dropped.saturating_add(len);
        self.plain_bars_until = self.plain_bars_until.saturating_sub(len);
        if let State::Barred(opened) = &mut self.state {
            *opened = opened.saturating_sub(len);
        }
    }

    /// The offset up to which the scan is final. Earlier bytes belong to the expression, and will
    /// not be looked at again.
    pub fn settled(&self) -> usize {
        if let State::Barred(opened) = self.state { opened } else { self.at }
    }

    /// The shortest length that the expression can still turn out to have.
    pub fn least_len(&self) -> usize {
        let promised = if let State::Counted(left) = self.state { left } else { 0 };
        self.settled().saturating_add(promised)
    }

    #[inline]
    pub fn met_unclosed_bar(&self) -> bool {
        self.plain_bars_until > 0
    }

    /// Continues the scan. `input` must start with the same bytes as at the last call.
    pub fn scan(&mut self, input: &[u8], ended: bool, limits: Limits) -> Scan {
        loop {
            let rest = &input[self.at..];
            let Some((len, state)) = self.step(rest, ended, limits) else {
                return Scan::NeedMore;
            };
            let was = std::mem::replace(&mut self.state, state);
            self.at += len;
            let begins_quotation = matches!((was, rest), (State::TokenStart, [mark, more @ ..]) if is_quote_mark(*mark) && !nothing_attached(more));
            if self.depth == 0 && matches!(state, State::TokenStart) && !begins_quotation {
                return Scan::End(self.at);
            }
            if self.depth > limits.max_depth && !std::mem::replace(&mut self.was_too_deep, true) {
                return Scan::TooDeep(self.at - 1);
            }
        }
    }

    /// Returns how many bytes to skip and the state after them, or `None` if more input is needed.
    fn step(&mut self, rest: &[u8], ended: bool, limits: Limits) -> Option<(usize, State)> {
        use State::*;
        Some(match (self.state, rest) {
            (TokenStart, [b';', ..]) if self.depth > 0 && !limits.has_line_comments => (1, Word),
            (TokenStart, _) => return self.begin_token(rest, ended),
            (Word | Count(_), []) if ended => (0, TokenStart),
            (Counted(0), []) if ended => (0, TokenStart),
            (Barred(opened), []) if ended => self.reject_bar(opened),
            (_, []) => return None,
            (Word, _) if !ended && may_become_space(rest) => return None,
            (Word, _) if ends_word(rest) => (0, TokenStart),
            (Word, [b'|', ..]) if self.at >= self.plain_bars_until => (1, Barred(self.at)),
            (Word, [_, more @ ..]) => (rest.len() - skip_plain(more).len(), Word),
            (Barred(_), [b'\\']) if !ended => return None,
            (Barred(opened), _) if self.bar_needs_more_than(limits.max_bytes, opened) => {
                self.reject_bar(opened)
            }
            (Barred(opened), [byte, ..]) if is_line_end(*byte) => self.reject_bar(opened),
            (Barred(_), [b'|', ..]) => (1, Word),
            (Barred(_), [b'\\', escaped, ..]) if !is_line_end(*escaped) => (2, self.state),
            (Barred(_), _) => (1, self.state),
            (String, [b'"', ..]) => (1, TokenStart),
            (String, [b'\\']) => return None,
            (String, [b'\\', ..]) => (2, String),
            (String, _) => (unescaped_len(rest), String),
            (Count(count), [digit @ b'0'..=b'9', ..]) => (1, Count(append_digit(count, *digit))),
            (Count(count), [b'"', ..]) => (1, Counted(count)),
            (Count(_), _) => (0, Word),
            (Counted(_), [byte, ..]) if !starts_character(*byte) => (1, self.state),
            (Counted(0), _) => (0, TokenStart),
            (Counted(left), _) => (1, Counted(left - 1)),
            (LineComment, _) => match find_line_end(rest) {
                Some(end) => (end, TokenStart),
                None => (rest.len(), LineComment),
            },
            (BlockComment(_), [b'#' | b'|']) => return None,
            (BlockComment(1), [b'|', b'#', ..]) => (2, TokenStart),
            (BlockComment(depth), [b'|', b'#', ..]) => (2, BlockComment(depth - 1)),
            (BlockComment(depth), [b'#', b'|', ..]) => (2, BlockComment(depth + 1)),
            (BlockComment(_), _) => (1, self.state),
        })
    }

    fn begin_token(&mut self, rest: &[u8], ended: bool) -> Option<(usize, State)> {
        use State::*;
        Some(match rest {
            [] | [b'#', b'\\'] => return None,
            _ if !ended && is_undecided(rest) => return None,
            [b'(', ..] => {
                self.depth += 1;
                (1, TokenStart)
            }
            [b')', ..] => {
                self.depth = self.depth.saturating_sub(1);
                (1, TokenStart)
            }
            [b'"', ..] => (1, String),
            [b';', ..] => (1, LineComment),
            [b'#', b'|', ..] => (2, BlockComment(1)),
            [b'#', b'\\', ..] => (3, Word),
            [b'#', b'0'..=b'9', ..] => (1, Count(0)),
            [mark, ..] if is_quote_mark(*mark) => (1, TokenStart),
            [b'|', more @ ..] if bar_stands_alone(more) => (1, TokenStart),
            _ => match space_len(rest) {
                0 => (0, Word),
                len => (len, TokenStart),
            },
        })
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
    fn reject_bar(&mut self, opened: usize) -> (usize, State) {
        self.plain_bars_until = self.at;
        self.at = opened;
        (1, State::Word)
    }
}

/// Whether the kind of token that `rest` begins depends on bytes that have yet to come.
fn is_undecided(rest: &[u8]) -> bool {
    match rest {
        [b'#'] | [b'|', b')'] => true,
        [b'|', more @ ..] => more.is_empty() || may_become_space(more),
        [mark, more @ ..] if is_quote_mark(*mark) => {
            matches!(more, [] | [b'#']) || may_become_space(more)
        }
        _ => may_become_space(rest),
    }
}
