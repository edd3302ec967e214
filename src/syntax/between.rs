//! The lines that a file may have between its messages: comments, notes and a log's tags.

use super::fault::{Cause, Fault};
use super::lexical::count_while;
use super::slips::full_width_opening;

/// Where the reader stands in a TRIPS `facilitator.log`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Log {
    #[default]
    Absent,
    Outside,
    /// In an `<R>` entry: a message that the facilitator received from this sender.
    Received(String),
    /// In an `<S>` entry, which only repeats a message that was received.
    Sent,
    /// In an `<S>` entry for this receiver, when the caller has asked for copies.
    Copy(String),
    /// In an `<ERROR>` entry, whose text is not KQML.
    Error,
}

impl Log {
    pub fn starts(line: &[u8]) -> bool {
        matches!(Tag::of(line).map(Tag::name), Some(b"LOG" | b"R"))
    }

    /// Updates the state for one line that is not a message. Returns whether the line belongs to
    /// the log's own markup, and so should be skipped.
    pub fn follow(&mut self, line: &[u8], wants_copies: bool) -> bool {
        let ends_error = line.trim_ascii_end().ends_with(b"</ERROR>");
        let tag = Tag::of(line);
        let agent = |key| tag.and_then(|tag| tag.agent(key)).unwrap_or_default().into();
        *self = match tag.map(Tag::name) {
            Some(b"R") => Log::Received(agent("S")),
            Some(b"S") if wants_copies => Log::Copy(agent("R")),
            Some(b"S") => Log::Sent,
            Some(b"ERROR") if !ends_error => Log::Error,
            _ if *self == Log::Error && !ends_error => Log::Error,
            Some(b"LOG" | b"/LOG" | b"/R" | b"/S" | b"EXIT" | b"ERROR") => Log::Outside,
            _ if ends_error => Log::Outside,
            _ => return matches!(self, Log::Sent | Log::Copy(_)),
        };
        true
    }
}

/// A line of a TRIPS log that begins with a tag, such as `<R T="00:00:01.00" S="PARSER">`.
#[derive(Clone, Copy)]
pub(crate) struct Tag<'a>(&'a [u8]);

impl<'a> Tag<'a> {
    pub fn of(line: &'a [u8]) -> Option<Self> {
        line.strip_prefix(b"<").map(Tag)
    }

    pub fn name(self) -> &'a [u8] {
        self.0.split(|byte| matches!(byte, b' ' | b'>')).next().unwrap_or_default()
    }

    /// The value of an attribute.
    pub fn value(self, key: &str) -> Option<&'a str> {
        Some(self.after(key)?.split_once('"')?.0)
    }

    /// The value of the last attribute, which is an agent's name and may hold a quote.
    pub fn agent(self, key: &str) -> Option<&'a str> {
        let rest = self.after(key)?;
        Some(rest.split_once("\">").or_else(|| rest.rsplit_once('"'))?.0)
    }

    fn after(self, key: &str) -> Option<&'a str> {
        Some(std::str::from_utf8(self.0).ok()?.split_once(&format!(" {key}=\""))?.1)
    }
}

/// Whether `text`, at the start of a line in a file, begins a comment of another language.
pub(super) fn is_foreign_comment(text: &[u8]) -> bool {
    matches!(text, [b'/', b'/', ..] | [b'#', b' ' | b'\t' | b'\r' | b'\n', ..] | [b'#'])
}

/// The length of the text before a message that starts within `line`, as in `got: (REQUEST`.
///
/// Text with a parameter's name, an open string or an unpaired parenthesis may be a piece of a
/// damaged message. What follows that is only a part, so it is not taken.
pub(super) fn text_before_message(line: &[u8]) -> Option<usize> {
    if line.starts_with(b";") || is_foreign_comment(line) || Log::starts(line) {
        return None;
    }
    let (mut depth, mut is_quoted, mut previous) = (0_usize, false, b' ');
    for (at, &byte) in line.iter().enumerate() {
        let is_attached = previous.is_ascii_alphanumeric() || previous == b'#';
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b':' if previous.is_ascii_whitespace() && starts_name(&line[at..]) => return None,
            b'(' if depth == 0 && !is_attached && starts_message(&line[at + 1..]) => {
                return Some(line[..at].trim_ascii_end().len());
            }
            b'(' => depth += 1,
            b')' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        previous = byte;
    }
    None
}

fn starts_name(text: &[u8]) -> bool {
    matches!(text, [b':', first, ..] if first.is_ascii_alphabetic())
}

/// Whether the text after a `(` is a verb, and then a parameter's name or the line's end.
fn starts_message(inside: &[u8]) -> bool {
    let inside = inside.trim_ascii_start();
    let verb = count_while(inside, |byte| byte.is_ascii_alphabetic() || b"-_".contains(&byte));
    let rest = inside[verb..].trim_ascii_start();
    verb > 0 && (rest.is_empty() || inside[verb].is_ascii_whitespace() && starts_name(rest))
}

/// What is wrong with a line that is no message and no comment. If `allows_notes`, a line that
/// cannot be a damaged message gets only a warning.
pub(super) fn line_fault(line: &[u8], allows_notes: bool) -> Fault {
    let whole = 0..line.len();
    if line.starts_with(b")") {
        Cause::ExtraClose.at(0..1)
    } else if let Some(error) = full_width_opening(line) {
        error
    } else if allows_notes && memchr::memchr2(b'(', b')', line).is_none() {
        Cause::SkippedText.at(whole)
    } else {
        Cause::TextOutside.at(whole)
    }
}
