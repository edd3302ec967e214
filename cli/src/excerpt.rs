//! Shows a message of any length in one short line, for `replay`.

use std::ops::Range;

use kqml::syntax::Printable;
use unicode_width::UnicodeWidthStr;

/// A message of up to this many characters is shown whole.
const WHOLE: usize = 160;
/// How much of a longer one is shown before, of and after the place that matters.
const AROUND: usize = 40;

/// The start of `text`.
pub fn start(text: &str) -> String {
    first(text, WHOLE)
}

/// The part of `text` around `place`, and a line that underlines that place.
pub fn marked(text: &str, place: Range<usize>) -> (String, String) {
    let room = if text.chars().nth(WHOLE).is_some() { AROUND } else { WHOLE };
    let (before, inside) = (last(&text[..place.start], room), first(&text[place.clone()], room));
    let marks = " ".repeat(before.width()) + &"^".repeat(inside.width().max(1));
    (before + &inside + &first(&text[place.end..], room), marks)
}

fn first(text: &str, count: usize) -> String {
    match text.char_indices().nth(count) {
        Some((end, _)) => format!("{}...", Printable(&text[..end])),
        None => Printable(text).to_string(),
    }
}

fn last(text: &str, count: usize) -> String {
    match text.char_indices().nth_back(count) {
        Some((at, cut)) => format!("...{}", Printable(&text[at + cut.len_utf8()..])),
        None => Printable(text).to_string(),
    }
}
