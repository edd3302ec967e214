//! What a channel is: a policy that the bus applies on top of plain delivery.

use crate::message::{ChannelType, Level, Message, MessageType, Object, Timestamp};

/// The order in which a channel hands out one agent's mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Highest priority first, then as sent.
    Priority,
    /// As sent, whatever the priority.
    Arrival,
}

/// An agent that a message is on its way to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recipient<'a> {
    /// Its name.
    pub name: &'a str,
    /// The level that it declared, or operational.
    pub level: Level,
}

/// The policy of a channel: what it lets through, in which order, and what it remembers.
///
/// The bus does the queueing, waiting, filtering and subscribing for every channel, so one of
/// your own keeps the same contract as those built in. These methods run while the bus is
/// locked, and must not call it.
pub trait Channel: Send {
    /// Its kind.
    fn kind(&self) -> ChannelType;

    /// Its order.
    fn order(&self) -> Order {
        Order::Priority
    }

    /// Refuses a message, with a reason. This is asked once without a recipient, and then for
    /// each recipient, which for a broadcast is when that agent reads.
    fn admit(&self, _message: &Message, _recipient: Option<Recipient<'_>>) -> Result<(), String> {
        Ok(())
    }

    /// Notes that a message has been put in one recipient's mailbox.
    fn delivered(&mut self, _message: &Message, _recipient: Recipient<'_>) {}

    /// Notes that a message has been accepted, after any deliveries.
    fn record(&mut self, _message: &Message, _now: Timestamp) {}

    /// Further entries for its [`ChannelInfo`](crate::bus::ChannelInfo).
    fn details(&self) -> Object {
        Object::new()
    }
}

/// A channel's place in the list of all channels, where the built-in ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChannelId(pub(super) u8);

impl ChannelId {
    pub const HIERARCHICAL: Self = ChannelId(0);
    pub const COLLABORATION: Self = ChannelId(1);
    pub const DATA: Self = ChannelId(2);
    pub const PUBSUB: Self = ChannelId(3);
    pub const LOCAL: Self = ChannelId(4);

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The channel that queues `message` when it is routed here: the data channel keeps a
    /// publication, and pub/sub fans it out.
    pub fn carrier(self, message: &Message) -> ChannelId {
        let is_published = || {
            message.kind() == MessageType::Publication
                && message.topic().is_some()
                && message.recipient().is_none()
        };
        if self == Self::DATA && is_published() { Self::PUBSUB } else { self }
    }
}

/// A channel's details, if they are all counts.
pub(super) fn counts<const N: usize>(entries: [(&str, usize); N]) -> Object {
    entries.into_iter().map(|(key, count)| (key.into(), count.into())).collect()
}
