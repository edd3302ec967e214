//! The lines that a file may have between its messages: comments, notes and a log's tags.

use super::fault::{Cause, Fault};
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
        matches!(tag(line), Some(b"LOG" | b"R"))
    }

    /// Updates the state for one line that is not a message. Returns whether the line belongs to
    /// the log's own markup, and so should be skipped.
    pub fn follow(&mut self, line: &[u8], wants_copies: bool) -> bool {
        let ends_error = line.trim_ascii_end().ends_with(b"</ERROR>");
        *self = match tag(line) {
            Some(b"R") => Log::Received(attribute(line, " S=\"").unwrap_or_default()),
            Some(b"S") if wants_copies => Log::Copy(attribute(line, " R=\"").unwrap_or_default()),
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

fn tag(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(b"<")?.split(|byte| matches!(byte, b' ' | b'>')).next()
}

fn attribute(line: &[u8], opening: &str) -> Option<String> {
    let (_, rest) = std::str::from_utf8(line).ok()?.split_once(opening)?;
    Some(rest.rsplit_once('"')?.0.into())
}

/// Whether `text`, at the start of a line in a file, begins a comment of another language.
pub(super) fn is_foreign_comment(text: &[u8]) -> bool {
    matches!(text, [b'/', b'/', ..] | [b'#', b' ' | b'\t' | b'\r' | b'\n', ..] | [b'#'])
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
