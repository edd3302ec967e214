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
mod tally;

use std::fmt;

use serde::Serialize;

use crate::conversation::{
    FACILITATOR, calls_off, is_facilitator_verb, is_from_facilitator, seeks_provider,
};
use crate::logs::recording::{Event, Record, Threads};
use crate::logs::timeline::{Notice, Origin, RecordedQuestion};
use crate::message::{Message, Verb};
use crate::syntax::{Name, Printable, shorten};
use failures::Failures;
use tally::Tally;

pub use failures::Failed;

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
    /// The questions that it answered.
    pub answered: u64,
    /// The questions that it refused.
    pub declined: u64,
    /// The questions whose askers were told of its failure, such as an error or a time-out.
    pub failed: u64,
    /// The questions whose askers heard nothing of it.
    pub unanswered: u64,
    /// The median time to its first reply, to three significant digits.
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
    /// The last message, if it is a request that has no label and reached no agent.
    stray: Option<Unanswered>,
}

impl Reporter {
    /// A reporter that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next event.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Message(record) => self.add_message(record),
            Event::Exit { agent, time, .. } => self.threads.timeline.handle_departure(agent, *time),
            Event::BadText { agent, line, .. } => self.tally.note_bad_text(agent.as_str(), *line),
            Event::Gap { .. } => {
                self.threads.handle_gap();
                // The facilitator's word on it may be in the gap.
                self.stray = None;
            }
            Event::Diagnostic(_) => {}
        }
    }

    /// The report on all that was added.
    pub fn finish(mut self) -> Report {
        for (_, question) in self.threads.questions() {
            self.tally.count_question(question);
            self.failures.add_question(question);
        }
        self.settle_stray(None);
        let (failed, more_failed) = self.failures.finish();
        Report { failed, more_failed, ..self.tally.finish() }
    }

    /// Lists the stray request as failed if the `next` message says why, and else as unanswered.
    fn settle_stray(&mut self, next: Option<&Message>) {
        let Some(stray) = self.stray.take() else { return };
        let is_for_sender = |next: &&Message| {
            next.recipient().is_some_and(|to| to.eq_ignore_ascii_case(&stray.asker))
        };
        match next.filter(is_for_sender).and_then(Notice::read).and_then(|it| it.complaint) {
            Some(complaint) => {
                let Unanswered { line, label, asker, responders, question, .. } = stray;
                let (cause, comment) = (complaint.reason, complaint.comment);
                self.failures.add(Failed {
                    line,
                    label,
                    asker,
                    responders,
                    cause,
                    comment,
                    question,
                });
            }
            None => self.tally.add_stray(stray),
        }
    }

    fn add_message(&mut self, record: &Record) {
        self.settle_stray(Some(&record.message));
        let Reporter { threads, tally, failures, stray } = self;
        let position = threads.timeline.next_position();
        let message = &record.message;
        threads.add_checked(record, |_, entry, _| {
            let named =
                message.recipient().filter(|_| !entry.is_logged && entry.receivers.is_empty());
            let receivers = entry.receivers.iter().map(Name::as_str).chain(named);
            tally.count_message(message.sender(), receivers);
            true
        });
        if threads.timeline.question(position).is_none() {
            *stray = as_stray(record);
        }
        if let Some(agent) = syntax_error_for(message) {
            tally.note_bad_text(agent, record.line);
        }
        for question in threads.timeline.take_forgotten() {
            if question.is_unanswered() {
                tally.forgotten += 1;
            } else {
                tally.count_question(&question);
                failures.add_question(&question);
            }
        }
    }
}

/// A logged message that opened no question, if it is a request or command that no agent got.
fn as_stray(record: &Record) -> Option<Unanswered> {
    let message = &record.message;
    let reached_nobody = match (record.receivers.as_deref()?, message.recipient()) {
        (_, Some(name)) if name.eq_ignore_ascii_case(FACILITATOR) => false,
        ([], _) => true,
        (receivers, Some(_)) => receivers == [FACILITATOR],
        (_, None) => false,
    };
    let is_request =
        seeks_provider(message) && !calls_off(message) && !is_facilitator_verb(message.verb());
    (reached_nobody && is_request && message.reply_to().is_none()).then(|| Unanswered {
        line: record.line,
        label: None,
        asker: short(message.sender()),
        responders: message.recipient().map(short).into_iter().collect(),
        cause: Cause::NoProvider,
        question: Origin::of(message, record.line).text.into(),
    })
}

/// The start of a name or label.
fn short(name: &str) -> String {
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

/// The agent that the facilitator tells, in `message`, that it could not read its text.
fn syntax_error_for(message: &Message) -> Option<&str> {
    let is_error = message.verb() == Verb::Error && is_from_facilitator(message);
    (is_error && message.performative().get("reason")?.is("syntax")).then(|| message.recipient())?
}
