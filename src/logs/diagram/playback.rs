//! Turns a log's events and a session's traces into rows, without showing anything twice.
//!
//! A plain transcript may already hold what its facilitator said. The session that plays
//! it then says the same things again, and only the log's own notices must be shown.

use std::collections::HashMap;

use super::remarks::Incident;
use super::rows::{Marks, Rows, Selection};
use crate::conversation::{FACILITATOR, is_from_facilitator};
use crate::facilitator::{Trace, Via};
use crate::logs::lint::{Code, Finding, Linter};
use crate::logs::recording::Event;
use crate::logs::timeline::Record;
use crate::message::{Message, Verb};
use crate::syntax::Name;

#[derive(Debug, Default)]
pub(super) struct Playback {
    /// The rows without the session's own notices.
    logged: Rows,
    /// The rows with the session's notices. They begin at the first of those, and are dropped if
    /// the transcript turns out to have notices of its own.
    simulated: Option<Rows>,
    has_logged_notices: bool,
    pub linter: Linter,
    /// The message that the session has just taken out of a `broadcast` or `recruit-` wrapper.
    unwrapped: Option<Message>,
    /// The receivers of the session's notice, if that was the last trace.
    last_notice_receivers: Vec<Name>,
}

impl Playback {
    pub fn rows(&self) -> &Rows {
        self.simulated.as_ref().unwrap_or(&self.logged)
    }

    /// What the linter finds if nothing more comes, by its own positions. A row says in its own
    /// words what a question lacks.
    pub fn last_marks(&self) -> HashMap<usize, Code> {
        let found = self
            .linter
            .unfinished()
            .filter(|it| !matches!(it.code, Code::Unanswered | Code::UnfinishedStream));
        found.map(|finding| (finding.position, finding.code)).collect()
    }

    fn lint(&mut self, add: impl FnOnce(&mut Linter) -> Vec<Finding>) -> Marks {
        if self.rows().is_full() {
            // The linter is now needed only for the runs that the rows have begun.
            self.linter.threads.timeline.stop_growing();
        }
        let position = self.linter.next_position();
        let mut codes: Vec<_> = add(&mut self.linter).iter().map(|finding| finding.code).collect();
        codes.dedup();
        Marks { codes, position, ..Marks::default() }
    }

    /// Adds the traces of one step of a session.
    pub fn add_step(&mut self, traces: &[Trace], selection: &Selection) {
        // A log holds both a wrapper and the message in it, and playing the wrapper gave both.
        if let (Some(unwrapped), Some(first)) = (self.unwrapped.take(), traces.first())
            && first.is_original
            && first.message.performative() == unwrapped.performative()
        {
            return;
        }
        if let [wrapper, inner, ..] = traces
            && matches!(
                wrapper.message.verb(),
                Verb::Broadcast | Verb::RecruitOne | Verb::RecruitAll
            )
        {
            self.unwrapped = Some(inner.message.clone());
        }
        for trace in traces {
            if trace.via == Via::Recorded {
                self.add_event(&Event::Message(trace.as_written()), selection);
                continue;
            }
            let marks = self.lint(|linter| linter.add_played(trace));
            let receivers = self.receivers(trace);
            let was_accepted = Some(trace.answers.is_some());
            let record = Record { was_accepted, ..Record::new(&trace.message, &receivers) };
            self.add(record, trace.is_original, &marks, selection);
        }
    }

    pub fn add_event(&mut self, event: &Event, selection: &Selection) {
        let mut marks = self.lint(|linter| linter.add(event));
        let (incident, time) = match event {
            Event::Message(record) => {
                let (message, receivers) =
                    (&record.message, record.receivers.as_deref().unwrap_or_default());
                marks.note_delivery(record, self.linter.last_link);
                let (time, is_logged) = (record.time, record.receivers.is_some());
                let entry = Record { time, is_logged, ..Record::new(message, receivers) };
                return self.add(entry, true, &marks, selection);
            }
            Event::Exit { agent, time, .. } if *agent != FACILITATOR => {
                (Incident::Left(agent), *time)
            }
            Event::BadText { agent, time, text, .. } => (Incident::BadText(agent, text), *time),
            Event::Gap { .. } => (Incident::Gap, None),
            Event::Exit { .. } | Event::Diagnostic(_) => return,
        };
        for rows in [Some(&mut self.logged), self.simulated.as_mut()].into_iter().flatten() {
            rows.add_incident(incident, time, selection);
        }
    }

    /// Adds one message. `is_original` is false if the session sent it, and not the transcript.
    fn add(&mut self, record: Record<'_>, is_original: bool, marks: &Marks, selection: &Selection) {
        let is_notice = is_from_facilitator(record.message);
        self.last_notice_receivers.clear();
        if is_notice && !is_original {
            self.last_notice_receivers.extend_from_slice(record.receivers);
            if !self.has_logged_notices {
                let rows = self.simulated.get_or_insert_with(|| self.logged.clone());
                rows.add(record, marks, selection);
            }
            return;
        }
        if is_notice {
            self.has_logged_notices = true;
            self.simulated = None;
        }
        self.logged.add(record, marks, selection);
        if let Some(rows) = &mut self.simulated {
            rows.add(record, marks, selection);
        }
    }

    /// The agents that a trace's arrow points at.
    fn receivers(&self, trace: &Trace) -> Vec<Name> {
        let message = &trace.message;
        if trace.via == Via::Refused {
            vec![FACILITATOR.into()]
        } else if !trace.delivered_to.is_empty() {
            trace.delivered_to.clone()
        } else if let Some(name) = message.recipient() {
            vec![name.into()]
        } else if trace.is_original && is_from_facilitator(message) && message.is_question() {
            // A log does not say whom a broker asked, but the session has just asked the same.
            self.last_notice_receivers.clone()
        } else {
            Vec::new()
        }
    }
}
