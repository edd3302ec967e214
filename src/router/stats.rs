//! Counts of what has passed.

use super::policy::ChannelId;
use crate::message::{Message, MessageType, Priority};

/// How many messages were sent, received and refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Accepted, whoever they reached.
    pub sent: u64,
    /// Taken from a mailbox, or handed to a waiting asker; one for each reader.
    pub received: u64,
    /// Refused for every recipient.
    pub refused: u64,
}

/// The counts of a bus or facilitator.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    by_channel: Vec<(String, Counts)>,
    by_type: [Counts; MessageType::ALL.len()],
    by_priority: [Counts; Priority::ALL.len()],
    pub(super) late_replies: u64,
    pub(super) unwanted: u64,
    pub(super) failed_callbacks: u64,
    pub(super) off_protocol: u64,
    pub(super) off_ontology: u64,
}

impl Stats {
    /// The counts of all messages.
    pub fn total(&self) -> Counts {
        self.by_priority.iter().fold(Counts::default(), |sum, counts| Counts {
            sent: sum.sent + counts.sent,
            received: sum.received + counts.received,
            refused: sum.refused + counts.refused,
        })
    }

    /// The counts of each channel, by its name.
    pub fn by_channel(&self) -> impl Iterator<Item = (&str, Counts)> {
        self.by_channel.iter().map(|(name, counts)| (name.as_str(), *counts))
    }

    /// The counts of one type.
    pub fn by_type(&self, kind: MessageType) -> Counts {
        self.by_type[kind as usize]
    }

    /// The counts of one priority.
    pub fn by_priority(&self, priority: Priority) -> Counts {
        self.by_priority[priority as usize]
    }

    /// Replies that came after their question had failed, and were not delivered.
    pub fn late_replies(&self) -> u64 {
        self.late_replies
    }

    /// Unaddressed messages that nobody had asked for.
    pub fn unwanted(&self) -> u64 {
        self.unwanted
    }

    /// Calls of a subscriber or handler that panicked.
    pub fn failed_callbacks(&self) -> u64 {
        self.failed_callbacks
    }

    /// Messages that no move of their protocol allowed.
    pub fn off_protocol(&self) -> u64 {
        self.off_protocol
    }

    /// Messages whose content did not fit their ontology.
    pub fn off_ontology(&self) -> u64 {
        self.off_ontology
    }

    pub(crate) fn add_channel(&mut self, name: &str) {
        self.by_channel.push((name.into(), Counts::default()));
    }

    pub(super) fn count(
        &mut self,
        message: &Message,
        channel: ChannelId,
        which: impl Fn(&mut Counts) -> &mut u64,
    ) {
        *which(&mut self.by_channel[channel.index()].1) += 1;
        *which(&mut self.by_type[message.kind() as usize]) += 1;
        *which(&mut self.by_priority[message.priority() as usize]) += 1;
    }
}
