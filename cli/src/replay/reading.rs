//! Reads a file into one agent's script.

use std::path::Path;

use kqml::facilitator::Session;
use kqml::recording::{Record, Threads};
use kqml::{Name, Timestamp, Verb};

use super::kinds::FACILITATOR;
use super::script::{self, Passed, Script};
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// A recording is held in memory, so it is bounded.
const MAX_MESSAGES: usize = 200_000;
const MAX_BYTES: usize = 64 << 20;
const TOO_LARGE: &str = "this recording is too large to replay (the limits are 200,000 messages \
                         and 64 MiB); keep a part of it, as with `kqml filter '(:agent NAME)'`";
const MAX_NAMES_SHOWN: usize = 20;

/// Gathers a recording's messages, with who got each and what it answers.
pub struct Collector {
    pub passed: Vec<Passed>,
    bytes: usize,
    threads: Threads,
    /// Finds the receivers in a plain transcript, which does not give them.
    session: Session,
}

impl Collector {
    pub fn new() -> Self {
        let session = Session::new(Timestamp::UNIX_EPOCH).without_inboxes();
        Collector { passed: Vec::new(), bytes: 0, threads: Threads::new(), session }
    }

    pub fn add(&mut self, record: Record) -> Result<(), &'static str> {
        if record.receivers.is_some() {
            return self.keep(&record);
        }
        let verb = record.message.verb();
        let mut traces = self.session.play_message(record.message.clone()).into_iter();
        let receivers = traces.next().map(|trace| trace.delivered_to).unwrap_or_default();
        // With no receivers yet, a question is open to whoever answers it.
        let answers = self.threads.add(&record);
        self.push(&record, receivers, answers)?;
        // These wrappers deliver their content in the sender's name.
        if matches!(verb, Verb::Broadcast | Verb::RecruitOne | Verb::RecruitAll) {
            for trace in traces.filter(|trace| trace.message.sender() != FACILITATOR) {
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

    fn keep(&mut self, record: &Record) -> Result<(), &'static str> {
        let answers = self.threads.add(record);
        self.push(record, record.receivers.clone().unwrap_or_default(), answers)
    }

    fn push(
        &mut self,
        record: &Record,
        receivers: Vec<Name>,
        answers: Option<usize>,
    ) -> Result<(), &'static str> {
        self.bytes += record.message.performative().as_str().len() + size_of_val(&receivers[..]);
        if self.passed.len() == MAX_MESSAGES || self.bytes > MAX_BYTES {
            return Err(TOO_LARGE);
        }
        let (message, line) = (record.message.clone(), record.line);
        self.passed.push(Passed { message, receivers, line, answers });
        Ok(())
    }
}

/// The part of `agent` in a file, and whether all of the file could be understood.
pub fn read(path: &Path, agent: &str, out: &Output) -> Outcome<(Script, Status)> {
    let (mut collector, mut file) = (Collector::new(), String::new());
    let tally = Inputs::of(path).each_recording(out, |source| {
        file.clone_from(&source.name);
        while let Some(record) = source.next_record() {
            collector.add(record).map_err(|problem| Stop::about(&file, problem))?;
        }
        Ok(())
    })?;
    if tally.status() == Status::Trouble {
        return Err(Stop::about(file, "nothing is replayed"));
    }
    let agents = script::agents(&collector.passed);
    if !agents.iter().any(|name| *name == agent) {
        let mut names: Vec<_> = agents.iter().take(MAX_NAMES_SHOWN).map(Name::as_str).collect();
        names.extend((agents.len() > MAX_NAMES_SHOWN).then_some("..."));
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(Stop::Trouble(format!("{file} has no agent `{agent}`; it has: {names}")));
    }
    Ok((Script::new(file, agent.into(), collector.passed), tally.status()))
}

#[cfg(test)]
mod tests {
    use kqml::recording::{Event, Recording};
    use kqml::transcript::Transcript;

    use super::*;

    #[test]
    fn a_recording_is_bounded() {
        let mut collector = Collector { bytes: MAX_BYTES, ..Collector::new() };
        let event = Recording::new(Transcript::new(&b"(tell :sender a)"[..])).next();
        let Some(Ok(Event::Message(record))) = event else { panic!("no message") };
        assert_eq!(collector.add(record), Err(TOO_LARGE));
    }
}
