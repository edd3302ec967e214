//! The lines of a log that are no messages: gaps and exits. To any other reader they are comments.

use std::fmt;

use super::record::{Event, name_list, read_note};
use crate::message::Timestamp;
use crate::syntax::{Diagnostic, Name, Printable, shorten};

/// A place where a log lacks messages. It prints as the sentence that says so.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "net"), expect(dead_code))]
pub(crate) struct Gap {
    /// How many are known to be missing.
    pub count: u64,
    pub cause: &'static str,
}

const MISSING: &str = " messages are missing here, because ";
const MAYBE_MISSING: &str = "messages may be missing here, because ";

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            0 => write!(f, "{MAYBE_MISSING}{}", self.cause),
            count => write!(f, "{count}{MISSING}{}", self.cause),
        }
    }
}

/// Whether a [`Gap`] prints as `sentence`.
pub(super) fn is_gap(sentence: &str) -> bool {
    sentence.starts_with(MAYBE_MISSING)
        || sentence.split_once(MISSING).is_some_and(|(count, _)| count.parse::<u64>().is_ok())
}

const GOES_ON: &str = "the log goes on in another file, since ";
const BEGAN: &str = "the log began in another file, until ";

/// The sentences that end the old file and begin the new one, when a log is rotated at `time`.
#[cfg(feature = "net")]
pub(crate) fn rotation(time: Timestamp) -> [String; 2] {
    [GOES_ON, BEGAN].map(|cause| format!("{MAYBE_MISSING}{cause}{time}"))
}

/// If `sentence` ends a rotated file, the line with which the next file begins.
pub(super) fn line_after_rotation(sentence: &str) -> Option<String> {
    let time = sentence.strip_prefix(MAYBE_MISSING)?.strip_prefix(GOES_ON)?;
    Some(format!("; {MAYBE_MISSING}{BEGAN}{time}"))
}

/// The warning about a gap at `place`, and then the gap.
pub(super) fn gap_events(place: Diagnostic, sentence: &str) -> [Event; 2] {
    const MAX_CHARACTERS: usize = 200;
    let gap = Event::Gap { line: place.line() };
    let problem = Printable(&shorten(sentence, MAX_CHARACTERS)).to_string();
    let cure = "no agent is blamed for what the missing messages could explain";
    [Event::Diagnostic(place.with_problem(&problem).with_cure(Some(cure)).into_warning()), gap]
}

/// The line that says that an agent has left. The facilitator's own exit ends a log.
#[cfg_attr(not(feature = "net"), expect(dead_code))]
pub(crate) fn exit_line(agent: &Name, time: Timestamp) -> String {
    format!("; {time} left {}", name_list(std::slice::from_ref(agent)))
}

pub(crate) fn read_exit(line: &str) -> Option<(Name, Timestamp)> {
    let mut note = read_note(line, " left ")?;
    Some((note.names.pop()?, note.time))
}

/// Whether a line is a mark, or the last line of a message.
#[cfg(feature = "net")]
pub(crate) fn ends_entry(line: &str) -> bool {
    let has_note = |(at, _)| read_note(&line[at + 2..], " to ").is_some();
    line.strip_prefix("; ").is_some_and(is_gap)
        || read_exit(line).is_some()
        || line.rmatch_indices(") ; ").next().is_some_and(has_note)
}
