//! Recorded traffic, read as it happened.
//!
//! A TRIPS `facilitator.log` and the log of `kqml serve` say when each message passed and who got
//! it. A [`Recording`] gives those facts and adds none. A plain transcript has only its messages.
//!
//! ```
//! use kqml::recording::{Event, Recording};
//! use kqml::transcript::Transcript;
//!
//! let log = "(tell :sender a :content (open)) ; 2026-01-01T12:00:00 to (b c)";
//! let mut recording = Recording::new(Transcript::new(log.as_bytes()));
//! let Some(Ok(Event::Message(record))) = recording.next() else { panic!() };
//! assert_eq!(record.receivers.unwrap(), ["b", "c"]);
//! ```

pub(crate) mod marks;
#[cfg(feature = "web")]
mod packed;
mod playing;
mod record;
mod threads;
mod trips;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

#[cfg(feature = "web")]
pub(crate) use packed::PackedRecord;
pub use record::{Event, Record};
pub use threads::Threads;

use crate::conversation::declared::Declarations;
use crate::logs::transcript::{Entry, Transcript};
use crate::syntax::Performative;
use trips::TripsLog;

/// The events of a log or transcript, in order.
#[derive(Debug)]
pub struct Recording<R> {
    transcript: Transcript<R>,
    trips: TripsLog,
    /// The events that the last entry has left to give.
    next: VecDeque<Event>,
    /// Whether the last message had its time and receivers in a comment.
    is_logged: bool,
    has_ended: bool,
    /// Where the log has just said that it goes on in another file.
    rotation: Option<Rotation>,
    /// The first line of the file that will be read after this one.
    start_of_next: String,
}

/// The mark that ends a rotated file. It is a gap unless the mark that begins the next file follows.
#[derive(Debug)]
struct Rotation {
    next_line: String,
    gap: [Event; 2],
}

impl<R: Read> Recording<R> {
    /// Reads a transcript that has not been read from.
    pub fn new(mut transcript: Transcript<R>) -> Self {
        transcript.read_whole_logs();
        Recording {
            transcript,
            trips: TripsLog::default(),
            next: VecDeque::new(),
            is_logged: false,
            has_ended: false,
            rotation: None,
            start_of_next: String::new(),
        }
    }

    /// Gives each message of a TRIPS log at once, so that a growing log can be followed.
    ///
    /// Such a log names a message's receivers in later entries, so a message is usually held back
    /// until 1,000 more have been read. With this, its receivers are left unknown.
    #[must_use]
    pub fn without_look_ahead(mut self) -> Self {
        self.trips.is_prompt = true;
        self
    }

    /// Looks at the start of the file that will be read next. If a log was rotated from this file
    /// to that one, this one does not end in a gap.
    pub fn precede(&mut self, next: impl Read) -> io::Result<()> {
        const MAX_MARK_BYTES: u64 = 256;
        let mut start = Vec::new();
        next.take(MAX_MARK_BYTES).read_to_end(&mut start)?;
        let start = crate::syntax::Encoding::default()
            .decode(&start)
            .unwrap_or_else(|_| String::from_utf8_lossy(&start).into());
        self.start_of_next = start.lines().next().unwrap_or_default().into();
        Ok(())
    }

    /// Whether it has ended, and goes on in the file that [`precede`](Self::precede) was shown.
    pub fn goes_on(&self) -> bool {
        self.has_ended && self.rotation.is_some()
    }

    /// Has this file, which has not been read from, go on from `earlier` with no gap if it does.
    pub fn follow(&mut self, earlier: Self) {
        if earlier.goes_on() {
            self.rotation = earlier.rotation;
        }
    }

    /// Notes what comes after a rotation's mark. Returns true if it is the mark that completes that.
    fn end_rotation(&mut self, entry: &Entry) -> bool {
        let Some(rotation) = self.rotation.take() else { return false };
        let is_whole = matches!(entry, Entry::Text(text) if text.trim_end() == rotation.next_line);
        if !is_whole {
            self.next.extend(rotation.gap);
        }
        is_whole
    }

    /// The transcript that is being read. With look-ahead, it may be past the last event.
    pub fn transcript(&mut self) -> &mut Transcript<R> {
        &mut self.transcript
    }

    /// The record of a message that is not in a TRIPS log.
    fn record(&mut self, message: Performative) -> io::Result<Record> {
        let line = self.transcript.line();
        let mut source = None;
        if Declarations::has_declaring_verb(&message) {
            source = self.transcript.reader().map(|reader| Arc::new(reader.source()));
        }
        let note = self.transcript.comment_after()?.and_then(|it| record::read_note(it, " to "));
        let mut record = match note {
            Some(note) => {
                let mut record = Record::of_text(message, Some(note.names), Some(note.time), line);
                (record.stored_for, record.claimed) = (note.stored_for, note.claimed);
                record
            }
            None => Record::of_text(message, None, None, line),
        };
        record.has_fipa_strings = self.transcript.reader().is_some_and(|reader| reader.is_fipa());
        // With FIPA's identifiers made plain, its parts would no longer be where they were written.
        if std::ptr::eq(record.written(), record.message.performative()) {
            record.source = source;
        }
        Ok(record)
    }

    /// Reads one entry. Returns its event, unless that is held back or there is none.
    fn read(&mut self, entry: Entry) -> io::Result<Option<Event>> {
        if let Some(reader) = self.transcript.reader().filter(|reader| reader.is_log()) {
            self.trips.add(entry, reader);
            return Ok(None);
        }
        // A log that ends in the middle of an entry was still being written.
        let was_logged = self.is_logged;
        Ok(match entry {
            Entry::Kqml(message) => {
                let record = self.record(message)?;
                self.is_logged = record.time.is_some();
                if was_logged && !self.is_logged && self.transcript.has_ended() {
                    self.note_gap("messages may be missing here, because the log is cut short");
                }
                Some(Event::Message(record))
            }
            Entry::Json(message) => {
                let time = Some(message.timestamp());
                Some(Event::Message(Record::new(message, None, time, self.transcript.line())))
            }
            Entry::Text(text) => self.read_mark(text.trim_end()),
            Entry::Diagnostic(diagnostic) => {
                if was_logged && !diagnostic.is_warning() && self.transcript.has_ended() {
                    self.next.push_back(Event::Gap { line: diagnostic.line() });
                }
                Some(Event::Diagnostic(diagnostic))
            }
            Entry::Expr(_) => None,
        })
    }

    fn read_mark(&mut self, comment: &str) -> Option<Event> {
        let sentence = comment.strip_prefix("; ")?;
        if let Some(next_line) = marks::line_after_rotation(sentence) {
            let gap = marks::gap_events(self.transcript.diagnose(&""), sentence);
            self.rotation = Some(Rotation { next_line, gap });
            return None;
        }
        if marks::is_gap(sentence) {
            self.note_gap(sentence);
            return None;
        }
        let (agent, time) = marks::read_exit(comment)?;
        Some(Event::Exit { agent, time: Some(time), line: self.transcript.line() })
    }

    fn note_gap(&mut self, sentence: &str) {
        self.next.extend(marks::gap_events(self.transcript.diagnose(&""), sentence));
    }
}

impl<R: Read> Iterator for Recording<R> {
    type Item = io::Result<Event>;

    fn next(&mut self) -> Option<io::Result<Event>> {
        loop {
            if let Some(event) = self.next.pop_front().or_else(|| self.trips.take(self.has_ended)) {
                return Some(Ok(event));
            }
            if self.has_ended {
                return None;
            }
            let Some(entry) = self.transcript.next() else {
                self.trips.end_error();
                self.has_ended = true;
                if let Some(rotation) =
                    self.rotation.take_if(|it| it.next_line != self.start_of_next)
                {
                    self.next.extend(rotation.gap);
                }
                continue;
            };
            if entry.as_ref().is_ok_and(|entry| self.end_rotation(entry)) {
                continue;
            }
            let waiting = self.next.len();
            match entry.and_then(|entry| self.read(entry)).transpose() {
                // The gap of a rotation comes before the entry that showed it to be one.
                Some(Ok(event)) if waiting > 0 => self.next.insert(waiting, event),
                Some(event) => return Some(event),
                None => {}
            }
        }
    }
}
