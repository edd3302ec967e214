//! Reads a stretch of plain text: words and lists of them, spaced as the wire form spaces them.
//!
//! Most KQML is such text. One pass finds its spaces and parentheses, eight bytes at a time, and
//! leaves anything else to the parser's rules.

use super::grammar::STARTS_ITEM;
use super::lexical::{all_but_space_and, word_stops};
use super::tape::Tape;

/// The bytes that begin a plain word or a list.
static STARTS_PLAIN_ITEM: [bool; 256] = all_but_space_and(b")\";#'`,|");

#[inline(always)]
pub(super) fn starts(first: u8) -> bool {
    STARTS_PLAIN_ITEM[usize::from(first)]
}

/// Adds to `tape` the items from `start` on, where a plain item [`starts`] inside a list.
///
/// Returns where it stopped, which is at an item or a `)`. It may leave lists open, and closes only
/// those that it has opened.
#[inline(never)]
pub(super) fn read(source: &[u8], mut start: usize, tape: &mut Tape, max_depth: usize) -> usize {
    let (floor, mut offset) = (tape.depth(), start);
    // A window is eight bytes to search, and two more to look ahead.
    while let Some(window) = source.get(offset..).and_then(<[u8]>::first_chunk::<10>)
        && let Some(chunk) = window.first_chunk()
    {
        let mut stops = word_stops(chunk);
        while stops != 0 {
            let index = stops.trailing_zeros() as usize / 8;
            stops &= stops - 1;
            let (at, stop, next) = (offset + index, window[index], window[index + 1]);
            if stop == b' ' && starts(next) {
                tape.push_unless_empty(start..at);
            } else if stop == b' ' && STARTS_ITEM[usize::from(next)] {
                tape.push_unless_empty(start..at);
                return at + 1;
            } else if stop == b')' {
                tape.push_unless_empty(start..at);
                let is_spaced =
                    next == b')' || next == b' ' && STARTS_ITEM[usize::from(window[index + 2])];
                if tape.depth() == floor || !is_spaced {
                    return at;
                }
                tape.close(at + 1);
            } else if stop == b'(' && start == at && starts(next) && tape.depth() < max_depth {
                tape.open(at, false);
            } else if matches!(stop, b'*' | b'&' | b'%' | b'$' | b'!') {
                // It is part of a word, as in `&key`.
                continue;
            } else {
                return start;
            }
            start = at + 1;
        }
        offset += 8;
    }
    // The last few bytes are left to the rules, which begin after any space that follows a list.
    start + usize::from(source.get(start) == Some(&b' '))
}
