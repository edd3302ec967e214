//! Gathers a recording, from which one agent's script is then taken.

use super::script::{self, Passed, Script};
use crate::conversation::is_from_facilitator;
use crate::facilitator::Session;
use crate::filter::Filter;
use crate::logs::recording::{Record, Threads};
use crate::message::{Timestamp, Verb};
use crate::syntax::Name;

/// A recording is held in memory, so it is bounded.
const MAX_MESSAGES: usize = 200_000;
const MAX_BYTES: usize = 64 << 20;
const MAX_NAMES_SHOWN: usize = 20;

/// Why a recording gives no script.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The recording is past a collector's limits.
    #[error(
        "this recording is too large to replay (the limits are 200,000 messages and 64 MiB); \
         keep a part of it, as with `kqml filter '(:agent NAME)'`"
    )]
    TooLarge,
    /// No agent of this name sent or got a message.
    #[error("the recording has no agent `{agent}`; it has: {known}")]
    NoSuchAgent {
        /// The name that was asked for.
        agent: String,
        /// The first few of the recording's agents, as a phrase.
        known: String,
    },
}

/// Gathers a recording's messages, with who got each and what it answers.
#[derive(Debug)]
pub struct Collector {
    passed: Vec<Passed>,
    bytes: usize,
    threads: Threads,
    /// Finds the receivers in a plain transcript, which does not give them.
    session: Session,
    skipped: Vec<Filter>,
    /// How many messages came before each gap.
    gaps: Vec<usize>,
}

impl Default for Collector {
    fn default() -> Self {
        let session = Session::new(Timestamp::UNIX_EPOCH).without_inboxes();
        Collector {
            passed: Vec::new(),
            bytes: 0,
            threads: Threads::new(),
            session,
            skipped: Vec::new(),
            gaps: Vec::new(),
        }
    }
}

impl Collector {
    /// A collector with no message yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves the messages that pass `filter` out of the script, with the replies to them. A
    /// rehearsal overlooks the live ones that pass it.
    pub fn skip(&mut self, filter: Filter) {
        self.skipped.push(filter);
    }

    /// Adds the next record. A collector holds 200,000 messages and 64 MiB.
    pub fn add(&mut self, record: &Record) -> Result<(), Error> {
        if record.receivers.is_some() {
            return self.keep(record);
        }
        let verb = record.message.verb();
        let mut traces = self.session.play_message(record.message.clone()).into_iter();
        let receivers = traces.next().map(|trace| trace.delivered_to).unwrap_or_default();
        // With no receivers yet, a question is open to whoever answers it.
        let answers = self.threads.add(record);
        self.push(record, receivers, answers)?;
        // These wrappers deliver their content in the sender's name.
        if matches!(verb, Verb::Broadcast | Verb::RecruitOne | Verb::RecruitAll) {
            for trace in traces.filter(|trace| !is_from_facilitator(&trace.message)) {
                self.keep(&Record::new(
                    trace.message,
                    Some(trace.delivered_to),
                    None,
                    record.line,
                ))?;
            }
        }
        Ok(())
    }

    /// Notes that messages are missing here, as an [`Event::Gap`](crate::recording::Event::Gap) says.
    pub fn add_gap(&mut self) {
        self.threads.handle_gap();
        if self.gaps.last() != Some(&self.passed.len()) {
            self.gaps.push(self.passed.len());
        }
    }

    /// The part that `agent` had in the recording.
    pub fn script(self, agent: &str) -> Result<Script, Error> {
        let agents = script::agents(&self.passed);
        if agents.iter().any(|name| *name == agent) {
            return Ok(Script::new(agent.into(), self.passed, &self.gaps, self.skipped));
        }
        let mut names: Vec<_> = agents.iter().take(MAX_NAMES_SHOWN).map(Name::as_str).collect();
        names.extend((agents.len() > MAX_NAMES_SHOWN).then_some("..."));
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        Err(Error::NoSuchAgent { agent: agent.into(), known })
    }

    fn keep(&mut self, record: &Record) -> Result<(), Error> {
        let answers = self.threads.add(record);
        self.push(record, record.receivers.clone().unwrap_or_default(), answers)
    }

    fn push(
        &mut self,
        record: &Record,
        receivers: Vec<Name>,
        answers: Option<usize>,
    ) -> Result<(), Error> {
        self.bytes += record.message.performative().as_str().len() + size_of_val(&receivers[..]);
        if self.passed.len() == MAX_MESSAGES || self.bytes > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let (message, line) = (record.message.clone(), record.line);
        let timeline = &self.threads.timeline;
        let is_round =
            timeline.question(timeline.next_position() - 1).is_some_and(|it| it.is_round());
        self.passed.push(Passed { message, receivers, line, answers, is_round });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::recording::{Event, Recording};
    use crate::logs::transcript::Transcript;

    #[test]
    fn a_recording_is_bounded() {
        let mut collector = Collector { bytes: MAX_BYTES, ..Collector::new() };
        let event = Recording::new(Transcript::new(&b"(tell :sender a)"[..])).next();
        let Some(Ok(Event::Message(record))) = event else { panic!("no message") };
        assert_eq!(collector.add(&record), Err(Error::TooLarge));
    }
}
