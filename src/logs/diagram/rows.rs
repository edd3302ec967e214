//! The messages that a diagram shows, and the timeline that pairs them.

use std::borrow::Cow;
use std::collections::HashSet;

use super::caption::Tone;
use super::remarks::{Incident, Stopped, delivery, is_routine};
use crate::filter::Filter;
use crate::logs::lint::Code;
use crate::logs::recording;
use crate::logs::timeline::{Causes, Link, Record, RecordedQuestion, Timeline, label, passed_on};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 1 << 30;
const MAX_THREAD_MESSAGES: usize = 1_000_000;

/// Whether a diagram with this many rows, of this weight, takes another.
pub(crate) fn has_room(rows: usize, bytes: usize) -> bool {
    rows < MAX_ROWS && bytes < MAX_BYTES
}

/// Which messages are shown.
#[derive(Debug, Default)]
pub(super) struct Selection {
    pub filter: Option<Filter>,
    /// The label or conversation whose thread is shown. A thread is the messages that have the
    /// label, and all that they caused.
    pub label: Option<Name>,
    /// Whether routine messages and statuses are left out.
    pub is_brief: bool,
}

/// What the linter finds wrong with a message when it comes.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks {
    pub codes: Vec<Code>,
    /// What the log adds about its delivery.
    pub delivery: Vec<String>,
    pub is_stopped: bool,
    pub stored_for: Vec<Name>,
    /// The message's position for the linter, which sees notices that the rows may lack.
    pub position: usize,
}

impl Marks {
    /// Adds what a log says of the delivery of a message that has this link.
    pub fn note_delivery(&mut self, record: &recording::Record, link: Option<Link>) {
        let stopped = Stopped::in_log(record, link.map(|link| link.role));
        (self.delivery, self.is_stopped) = (delivery(record, stopped), stopped.is_some());
        self.stored_for.clone_from(&record.stored_for);
    }
}

/// One message that is shown.
#[derive(Clone, Debug)]
pub(super) struct Row {
    /// Its position in the timeline.
    pub position: usize,
    pub message: Message,
    pub receivers: Vec<Name>,
    pub link: Option<Link>,
    pub time: Option<Timestamp>,
    pub marks: Marks,
    /// It is set if the row is no message, but a log's word that an agent left or sent bad text.
    /// Such a row has the position of the next message.
    pub incident: Option<Tone>,
}

/// The rows of a diagram. Hidden messages go through the timeline too, so a question whose
/// answer is hidden still counts as answered.
#[derive(Clone, Debug, Default)]
pub(super) struct Rows {
    pub timeline: Timeline,
    pub shown: Vec<Row>,
    /// How many selected messages there was no room for.
    pub left_out: usize,
    /// The positions of the messages in the selected thread.
    thread: HashSet<usize>,
    causes: Causes,
    bytes: usize,
}

impl Rows {
    pub fn add(&mut self, record: Record<'_>, marks: &Marks, selection: &Selection) {
        let message = record.message;
        let position = self.timeline.next_position();
        let cause = selection.label.as_ref().and_then(|_| self.causes.add(&record, &self.timeline));
        let link = self.timeline.add(record);
        if let Some(wanted) = &selection.label {
            let inner = passed_on(message);
            let own_labels = [
                Some(message.id()),
                message.reply_to(),
                message.conversation(),
                inner.as_ref().and_then(label),
            ];
            let earlier = link.map(|link| link.to).or(cause.map(|cause| cause.position));
            let is_in_thread = own_labels.iter().flatten().any(|own| wanted == own)
                || earlier.is_some_and(|earlier| self.thread.contains(&earlier));
            if !is_in_thread {
                return;
            }
            if self.thread.len() < MAX_THREAD_MESSAGES {
                self.thread.insert(position);
            }
        }
        if selection.is_brief && marks.codes.is_empty() && is_routine(message) {
            return;
        }
        let (message, receivers) = (message.clone(), record.receivers.to_vec());
        let (time, marks) = (record.time, marks.clone());
        self.show(
            Row { position, message, receivers, link, time, marks, incident: None },
            selection,
        );
    }

    pub fn add_incident(
        &mut self,
        incident: Incident<'_>,
        time: Option<Timestamp>,
        selection: &Selection,
    ) {
        let is_in_thread = match incident {
            Incident::Gap => !self.thread.is_empty(),
            _ => incident.owed(&self.timeline).is_some_and(|owed| self.thread.contains(&owed)),
        };
        self.causes.interrupt();
        let (message, tone) = incident.apply(&mut self.timeline, time);
        if selection.label.is_some() && !is_in_thread || selection.is_brief && tone == Tone::Routine
        {
            return;
        }
        let row = Row {
            position: self.timeline.next_position(),
            message,
            receivers: Vec::new(),
            link: None,
            time,
            marks: Marks::default(),
            incident: Some(tone),
        };
        self.show(row, selection);
    }

    pub fn is_full(&self) -> bool {
        !has_room(self.shown.len(), self.bytes)
    }

    /// The index of the row that shows the message at `position`.
    pub fn index_of(&self, position: usize) -> Option<usize> {
        let key = |row: &Row| (row.position, row.incident.is_none());
        self.shown.binary_search_by_key(&(position, true), key).ok()
    }

    /// The question that a row asks.
    pub fn question(&self, row: &Row) -> Option<Cow<'_, RecordedQuestion>> {
        self.timeline.question(row.position).filter(|_| row.incident.is_none())
    }

    fn show(&mut self, row: Row, selection: &Selection) {
        let passes = |filter: &Filter| match row.time {
            // Only a log has times, and only there are the receivers facts.
            Some(_) => filter.matches_delivered(&row.message, &row.receivers),
            None => filter.matches(&row.message),
        };
        if !selection.filter.as_ref().is_none_or(passes) {
            return;
        }
        if self.is_full() {
            // Only the pairing tells which of the later messages are in a thread.
            if selection.label.is_none() {
                self.timeline.stop_growing();
            }
            self.left_out += 1;
            return;
        }
        self.bytes += row.message.weight() + size_of_val(row.receivers.as_slice());
        self.shown.push(row);
    }
}
