//! Who answered, who was slow and who was silent, in recorded traffic.
//!
//! ```
//! use kqml::{recording::Recording, report::Reporter, transcript::Transcript};
//!
//! let log = "(ask-one :sender a :receiver b :reply-with q) ; 2026-01-01T12:00:00 to (b)
//!            (tell :sender b :receiver a :in-reply-to q) ; 2026-01-01T12:00:00.25 to (a)";
//! let mut reporter = Reporter::new();
//! for event in Recording::new(Transcript::new(log.as_bytes())) {
//!     reporter.add(&event?);
//! }
//! assert_eq!(reporter.finish().agents[1].max_ms, Some(250.0));
//! # Ok::<(), std::io::Error>(())
//! ```

mod delays;
mod failures;
mod strays;
mod tally;

use std::fmt;

use serde::Serialize;

use crate::logs::recording::{Event, Threads};
use crate::logs::timeline::RecordedQuestion;
use crate::syntax::{Printable, shorten};
use failures::Failures;

pub use failures::Failed;
pub(crate) use {failures::failures, strays::Stray, tally::Tally};

/// The most requests without labels that are listed as having reached nobody.
const MAX_STRAYS: usize = 1_000_000;

/// What recorded traffic came to. It serializes as `kqml report --json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Each agent, in the order that they appeared.
    pub agents: Vec<AgentRow>,
    /// The ten slowest replies, slowest first.
    pub slowest: Vec<SlowReply>,
    /// The questions that had no reply, and the requests that reached nobody, oldest first.
    pub unanswered: Vec<Unanswered>,
    /// The questions whose askers were told of a failure, oldest first.
    pub failed: Vec<Failed>,
    /// How many more of those there were, beyond the 10,000 that are listed.
    pub more_failed: u64,
    /// How many questions were still open when there was no more room for them. They are not in
    /// the counts.
    pub forgotten: u64,
}

/// What one agent did.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AgentRow {
    /// Its name.
    pub name: String,
    /// The messages that it sent.
    pub sent: u64,
    /// The messages that it got.
    pub received: u64,
    /// The messages that were stored for it while it was away. A log does not show their delivery.
    pub stored_while_away: u64,
    /// The questions that it answered.
    pub answered: u64,
    /// The questions that it refused.
    pub declined: u64,
    /// The questions whose askers were told of its failure, such as an error or a time-out.
    pub failed: u64,
    /// The questions whose askers heard nothing of it.
    pub unanswered: u64,
    /// The median time to its first reply, even a late one, to three significant digits.
    pub median_ms: Option<f64>,
    /// The longest such time.
    pub max_ms: Option<f64>,
}

/// A reply that took long.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SlowReply {
    /// The question's line.
    pub line: u64,
    /// The question's label.
    pub label: Option<String>,
    /// Who asked.
    pub asker: String,
    /// Who replied.
    pub responder: String,
    /// The time to its first reply.
    pub ms: f64,
    /// The start of the question.
    pub question: String,
}

/// A question that had no reply.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unanswered {
    /// Its line.
    pub line: u64,
    /// Its label.
    pub label: Option<String>,
    /// Who asked.
    pub asker: String,
    /// Who was asked.
    pub responders: Vec<String>,
    /// Why no reply came.
    pub cause: Cause,
    /// Its start.
    pub question: String,
}

/// Who asked whom, and why no reply came.
impl fmt::Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let responders = who_was_asked(&self.responders);
        let cause = match self.cause {
            Cause::Disconnected => "who left",
            Cause::NoProvider => "but nobody got it",
            Cause::Syntax => "who then sent something that was refused",
            Cause::Silent => "and heard nothing",
        };
        write!(f, "{} asked {}, {cause}", Printable(&self.asker), Printable(&responders))
    }
}

/// Why a question had no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// Its responder left while it could still have been at work on it.
    Disconnected,
    /// Nobody got it.
    NoProvider,
    /// Its responder then sent bad text, or anything else that a TRIPS log has an error for.
    Syntax,
    /// Nothing explains it.
    Silent,
}

/// Makes a [`Report`] from events as they come, in bounded memory.
#[derive(Debug, Default)]
pub struct Reporter {
    threads: Threads,
    tally: Tally,
    failures: Failures,
    /// The requests that reached nobody, and how many more there was no room for.
    strays: Vec<Unanswered>,
    more_strays: u64,
}

impl Reporter {
    /// A reporter that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next event.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Message(record) => _ = self.threads.add(record),
            Event::Exit { agent, time, .. } => self.threads.timeline.handle_departure(agent, *time),
            Event::Gap { .. } => self.threads.handle_gap(),
            Event::BadText { .. } | Event::Diagnostic(_) => self.threads.timeline.pass(),
        }
        if let Some((_, stray)) = self.tally.add(event, &self.threads) {
            self.add_stray(stray);
        }
        for failed in self.threads.timeline.ended().flat_map(|question| failures(&question)) {
            self.failures.add(failed);
        }
    }

    /// The report on all that was added.
    pub fn finish(mut self) -> Report {
        if let Some((_, stray)) = self.tally.finish(&self.threads.timeline) {
            self.add_stray(stray);
        }
        let mut unanswered = self.strays;
        for question in self.threads.timeline.questions() {
            unanswered.extend(self.tally.unanswered(&question));
            for failed in failures(&question) {
                self.failures.add(failed);
            }
        }
        unanswered.sort_by_key(|open| open.line);
        let (failed, more_failed) = self.failures.finish();
        Report {
            agents: self.tally.agents(),
            slowest: self.tally.slowest().map(|(_, slow)| slow.clone()).collect(),
            unanswered,
            failed,
            more_failed,
            forgotten: self.tally.forgotten + self.more_strays,
        }
    }

    fn add_stray(&mut self, stray: Stray) {
        match stray {
            Stray::Failed(failed) => self.failures.add(failed),
            Stray::Unanswered(open) if self.strays.len() < MAX_STRAYS => self.strays.push(open),
            Stray::Unanswered(_) => self.more_strays += 1,
        }
    }
}

/// The start of a name or label.
pub(crate) fn short(name: &str) -> String {
    const MAX_NAME_CHARACTERS: usize = 200;
    shorten(name, MAX_NAME_CHARACTERS).into()
}

/// The label of a question, if it has one.
fn label_of(question: &RecordedQuestion) -> Option<String> {
    Some(short(question.label.as_str())).filter(|label| !label.is_empty())
}

fn who_was_asked(responders: &[String]) -> String {
    if responders.is_empty() { "anyone".into() } else { responders.join(", ") }
}
