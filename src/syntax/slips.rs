//! Slips of typing that may parse, but not as their author meant: stray quotes, curly quotes and
//! full-width marks.

use std::ops::Range;

use super::fault::{Cause, Fault, MAX_WARNINGS};
use super::grammar::{Token, tokens};
use super::lexical::find_line_end;
use super::tape::Tape;

/// Adds the warnings about text that has parsed. `wire` is its wire form.
pub(super) fn add_warnings(source: &str, wire: &str, tape: &Tape, found: &mut Vec<Fault>) {
    // Most text has no line end and nothing beyond ASCII, which one pass without branches shows.
    let is_unusual = |text: &str| {
        text.bytes().fold(false, |found, byte| found | (byte.cast_signed() <= b'\r'.cast_signed()))
    };
    if !tape.has_touching_items()
        && !is_unusual(wire)
        && (source.len() == wire.len() || source.is_ascii())
    {
        return;
    }
    // In the wire form, only a string can hold a line end.
    if tape.has_touching_items() || find_line_end(wire.as_bytes()).is_some() {
        found.extend(stray_quote(source));
    }
    if !source.is_ascii() {
        found.extend(punctuation_as_comment(source));
        found.extend(curly_quotes(source));
        let marks = words(source).filter_map(|(at, word)| full_width_mark(at, word));
        let warnings = marks.map(|(span, mark)| Cause::FullWidthInWord(mark).at(span));
        found.extend(warnings.take(MAX_WARNINGS));
    }
}

/// A `;` after a no-break space. French puts that space before the mark, which then begins a comment.
fn punctuation_as_comment(source: &str) -> Option<Fault> {
    let mut comments = tokens(source.as_bytes()).filter(|(kind, _)| *kind == Token::Comment);
    let (_, span) = comments.find(|(_, span)| {
        let before = source[..span.start].strip_suffix('\u{a0}');
        before.is_some_and(|before| !before.ends_with(char::is_whitespace))
            && source[span.start..].starts_with(';')
    })?;
    Some(Cause::PunctuationAsComment.at(span))
}

/// The words of `source` with their offsets, but for those that bars protect.
fn words(source: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = tokens(source.as_bytes()).filter(|(kind, _)| *kind == Token::Word);
    let texts = words.map(|(_, span)| (span.start, &source[span]));
    texts.filter(|(_, word)| !word.contains('|') && !word.starts_with("#\\"))
}

// Quotes.

/// The first `"` that seems to be one too many, or to lack its partner. From there on, strings and
/// what lies between them have changed places.
pub(super) fn stray_quote(source: &str) -> Option<Fault> {
    let (mut depth, mut last_word, mut last_string) = (0_usize, 0..0, None);
    for (kind, span) in tokens(source.as_bytes()) {
        match kind {
            Token::Open => depth += 1,
            Token::Close => depth = depth.saturating_sub(1),
            Token::Word => last_word = span,
            Token::String => {
                let word =
                    if last_word.end == span.start { &source[last_word.clone()] } else { "" };
                if let Some(at) = suspect(source, span.clone(), word, last_string, depth) {
                    return Some(Cause::StrayQuote.at(at..at + 1));
                }
                last_string = Some(span.end);
            }
            _ => {}
        }
    }
    None
}

/// The offset of the quote to blame, if the string at `span` seems not to be meant as one. `word`
/// is any word that touches its opening quote, and `last_string` is where the string before ended.
fn suspect(
    source: &str,
    span: Range<usize>,
    word: &str,
    last_string: Option<usize>,
    depth: usize,
) -> Option<usize> {
    let text = &source[span.start + 1..span.end - 1];
    let opens_like_an_end = !word.is_empty() && !word.starts_with([':', '#']);
    let ends_like_an_opening = source[span.end..].starts_with(char::is_alphanumeric);
    let Some((_, later_lines)) = text.split_once(['\n', '\r']) else {
        // As in `"say "hello there" now"`, or `"<a href="x">"`.
        if ends_like_an_opening && text.ends_with([' ', '=']) {
            return Some(span.end - 1);
        }
        let is_squeezed = opens_like_an_end && last_string == Some(span.start - word.len());
        return is_squeezed.then(|| span.start - word.len() - 1);
    };
    let mut lines = later_lines.split(['\n', '\r']).map(str::trim_start);
    let holds_kqml = text.contains(')') || lines.any(|line| line.starts_with(['(', ':']));
    let touches_word = opens_like_an_end || ends_like_an_opening;
    if !(holds_kqml && touches_word || runs_into_next_message(text, depth)) {
        return None;
    }
    match last_string {
        // In `"The 12" mix"`, the last quote was meant, and the one before it was not.
        Some(end)
            if opens_like_an_end
                && !word.ends_with(|c: char| c.is_ascii_digit())
                && !source[end..span.start].contains(['\n', '\r', '(', ')']) =>
        {
            Some(end - 1)
        }
        _ => Some(span.start),
    }
}

/// Whether a string's `text` closes the `depth` lists around it, and goes on with another message.
fn runs_into_next_message(text: &str, mut depth: usize) -> bool {
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' if depth > 1 => depth -= 1,
            b')' => return text[at + 1..].split(['\n', '\r']).skip(1).any(starts_message),
            _ => {}
        }
    }
    false
}

fn starts_message(line: &str) -> bool {
    let Some(inside) = line.trim_start().strip_prefix('(') else { return false };
    match inside.split_whitespace().nth(1) {
        Some(second) => second.starts_with(':'),
        // The pretty form has the verb on a line of its own.
        None => !inside.is_empty() && !inside.contains(')'),
    }
}

/// Each curly quote that opens a quotation. An apostrophe inside a word opens none.
fn curly_quotes(source: &str) -> Vec<Fault> {
    let (mut found, mut is_open) = (Vec::new(), false);
    for (start, word) in words(source) {
        for (at, mark) in word.char_indices() {
            let is_last = at + mark.len_utf8() == word.len();
            if is_open {
                is_open = !(matches!(mark, '”' | '“') || is_last && matches!(mark, '’' | '‘'));
            } else if matches!(mark, '“' | '„') || at == 0 && matches!(mark, '”' | '‘' | '‚')
            {
                is_open = true;
                if found.len() < MAX_WARNINGS {
                    found.push(Cause::CurlyQuote.at(start + at..start + at + mark.len_utf8()));
                }
            }
        }
    }
    found
}

// Full-width marks.

/// A full-width mark in `word` that stands where its ASCII twin would have a meaning: at the
/// word's start, or as a parenthesis without a partner. `start` is the word's offset.
fn full_width_mark(start: usize, word: &str) -> Option<(Range<usize>, char)> {
    let (first_open, last_close) = (word.find('（'), word.rfind('）'));
    let (at, mark) = word.char_indices().find(|&(at, mark)| match mark {
        '（' | '）' | '：' | '；' | '？' | '＂' if at == 0 => true,
        '（' => last_close.is_none_or(|close| close < at),
        '）' => first_open.is_none_or(|open| open > at),
        _ => false,
    })?;
    Some((start + at..start + at + mark.len_utf8(), mark))
}

/// The error that names a full-width mark, if one is the likely cause of `error`.
pub(super) fn full_width_cause(source: &str, error: &Fault) -> Option<Fault> {
    if source.is_ascii() {
        return None;
    }
    let mut marks = words(source).filter_map(|(at, word)| full_width_mark(at, word));
    let (span, mark) = match error.cause {
        Cause::UnclosedList => marks.find(|(_, mark)| *mark == '）'),
        cause if cause.is_about_shape() => {
            marks.find(|(span, _)| span.start < error.span.end).or_else(|| {
                // In `(tell：sender a)`, the colon is inside the word before the stray item. A name
                // that seems to have no value may hold one itself.
                let end =
                    if error.cause == Cause::NoValue { error.span.end } else { error.span.start };
                let earlier = words(source).take_while(|(at, _)| *at < end);
                let (start, word) = earlier.last()?;
                let at = start + word.find('：')?;
                Some((at..at + '：'.len_utf8(), '：'))
            })
        }
        _ => None,
    }?;
    Some(Cause::FullWidth(mark).at(span))
}

/// The error for a line outside any message, if a full-width parenthesis seems to begin one there.
pub(super) fn full_width_opening(line: &[u8]) -> Option<Fault> {
    const OPENING: &str = "（";
    let mut places = memchr::memmem::find_iter(line, OPENING);
    let precedes_verb =
        |at: usize| line.get(at + OPENING.len()).is_some_and(u8::is_ascii_lowercase);
    let at = places.find(|&at| at == 0 || precedes_verb(at))?;
    Some(Cause::FullWidth('（').at(at..at + OPENING.len()))
}
