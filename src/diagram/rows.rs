//! The messages that a diagram shows, and the timeline that pairs them.

use std::collections::HashSet;

use super::caption::Tone;
use crate::filter::Filter;
use crate::message::Message;
use crate::syntax::Name;
use crate::timeline::{Link, Record, Timeline};

const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 1 << 30;
const MAX_THREAD_MESSAGES: usize = 1_000_000;

/// Which messages are shown.
#[derive(Debug, Default)]
pub(super) struct Selection {
    pub filter: Option<Filter>,
    /// The label or conversation whose thread is shown. A thread is the messages that have the
    /// label, and all that they caused.
    pub label: Option<Name>,
}

/// One message that is shown.
#[derive(Clone, Debug)]
pub(super) struct Row {
    /// Its position in the timeline.
    pub position: usize,
    pub message: Message,
    pub receivers: Vec<Name>,
    pub link: Option<Link>,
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
    /// Whether the last message that an agent sent is in the thread.
    is_following_thread: bool,
    bytes: usize,
}

impl Rows {
    /// Adds a message. `is_original` is false if the facilitator sent it because of the last one.
    pub fn add(&mut self, record: Record<'_>, is_original: bool, selection: &Selection) {
        let message = record.message;
        let position = self.timeline.next_position();
        let cause = self.cause_of(message);
        let link = self.timeline.add(record);
        if let Some(label) = &selection.label {
            let own_labels = [Some(message.id()), message.reply_to(), message.conversation()];
            let cause = link.map(|link| link.to).or(cause);
            let is_in_thread = own_labels.iter().flatten().any(|own| label == own)
                || cause.is_some_and(|cause| self.thread.contains(&cause))
                || self.is_following_thread && !is_original && message.reply_to().is_none();
            if is_original {
                self.is_following_thread = is_in_thread;
            }
            if !is_in_thread {
                return;
            }
            if self.thread.len() < MAX_THREAD_MESSAGES {
                self.thread.insert(position);
            }
        }
        if selection.filter.as_ref().is_some_and(|filter| !filter.matches(message)) {
            return;
        }
        if self.shown.len() >= MAX_ROWS || self.bytes >= MAX_BYTES {
            self.left_out += 1;
            return;
        }
        self.bytes += message.weight() + size_of_val(record.receivers);
        let receivers = record.receivers.to_vec();
        self.shown.push(Row { position, message: message.clone(), receivers, link });
    }

    /// The question that probably caused a message: the last that its sender has yet to answer.
    fn cause_of(&self, message: &Message) -> Option<usize> {
        if message.reply_to().is_some() || Tone::of(message) == Tone::Routine {
            return None;
        }
        self.timeline.latest_owed_by(message.sender())
    }
}
