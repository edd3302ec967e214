//! Finds broken conversations in recorded traffic.
//!
//! ```
//! use kqml::lint::{Code, Linter};
//! use kqml::{recording::Recording, transcript::Transcript};
//!
//! let text = "(ask-one :sender a :receiver b :reply-with q1 :content (price jet ?p))
//!             (tell :sender b :receiver a :in-reply-to q2 :content (price jet 120))";
//! let (mut linter, mut findings) = (Linter::new(), Vec::new());
//! for event in Recording::new(Transcript::new(text.as_bytes())) {
//!     findings.extend(linter.add(&event?));
//! }
//! findings.extend(linter.unfinished());
//! let found: Vec<_> = findings.iter().map(|finding| (finding.line, finding.code)).collect();
//! assert_eq!(found, [(2, Code::UnknownLabel), (1, Code::Unanswered)]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod endings;
mod finding;
mod order;
mod promises;
mod replies;
mod spelling;

pub use finding::{Code, Finding, Place};
pub use spelling::misspellings;

use crate::conversation::is_from_facilitator;
use crate::facilitator::Trace;
use crate::logs::recording::{Event, Record, Threads};
use crate::logs::timeline;
use finding::Draft;
use order::Openings;
use promises::Promises;

/// Checks conversations as their messages come, in bounded memory.
#[derive(Debug, Default)]
pub struct Linter {
    threads: Threads,
    openings: Openings,
    promises: Promises,
    forgotten: u64,
}

impl Linter {
    /// A linter that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next event, and returns what is wrong with it: any warnings, and at most one error.
    pub fn add(&mut self, event: &Event) -> Vec<Finding> {
        match event {
            Event::Message(record) => return self.add_message(record),
            Event::Exit { agent, time, .. } => self.threads.timeline.handle_departure(agent, *time),
            Event::BadText { .. } | Event::Diagnostic(_) => {}
        }
        Vec::new()
    }

    /// As `add`, for a message that a [`Session`](crate::facilitator::Session) has played.
    pub fn add_played(&mut self, trace: &Trace) -> Vec<Finding> {
        self.add_message(&trace.as_written())
    }

    /// The questions and streams that are broken if nothing more comes, oldest first.
    pub fn unfinished(&self) -> impl Iterator<Item = Finding> {
        self.threads
            .questions()
            .filter_map(|(position, question)| endings::check(question, position))
    }

    /// How many questions were still open when there was no more room for them. Nothing is found
    /// about those.
    pub fn forgotten(&self) -> u64 {
        self.forgotten
    }

    pub(crate) fn add_message(&mut self, record: &Record) -> Vec<Finding> {
        let Linter { threads, openings, promises, .. } = self;
        let position = threads.timeline.next_position();
        let mut drafts = spelling::check(&record.message);
        threads.add_checked(record, |timeline, entry: &timeline::Record<'_>, link| {
            // What a facilitator has logged of its own is in order.
            if entry.is_logged && is_from_facilitator(entry.message) {
                return true;
            }
            let broken_promise = promises.check(entry.message, record.line);
            let error: Option<Draft> = openings
                .check(timeline, entry)
                .or_else(|| replies::check(timeline, entry, link))
                .or(broken_promise);
            let may_ask = error.is_none();
            drafts.extend(error.or_else(|| replies::label_in_use(timeline, entry)));
            may_ask
        });
        let forgotten = self.threads.timeline.take_forgotten();
        self.forgotten += forgotten.iter().filter(|it| endings::is_broken(it)).count() as u64;
        let place = || timeline::Origin::of(&record.message, record.line);
        drafts.into_iter().map(|draft| draft.at(&place(), position)).collect()
    }
}
