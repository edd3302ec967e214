//! What a channel adds to plain delivery.

mod collaboration;
mod data;
mod hierarchical;
mod history;
mod pubsub;

pub use data::DataRef;

use super::failure::BusError;
use super::persistence::Journal;
#[cfg(feature = "store")]
use super::persistence::{Change, Record, Retention, Shelf};
use crate::message::{ChannelType, Level, Message, MessageType, Object, Slot, Timestamp};
use collaboration::Collaboration;
use data::Data;
use hierarchical::Hierarchical;
#[cfg(feature = "store")]
use history::HistoryEntry;
use pubsub::PubSub;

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

    /// Further entries for its [`ChannelInfo`](super::ChannelInfo).
    fn details(&self) -> Object {
        Object::new()
    }
}

struct Local;

impl Channel for Local {
    fn kind(&self) -> ChannelType {
        ChannelType::Local
    }

    fn order(&self) -> Order {
        Order::Arrival
    }
}

/// A channel's place in the list of all channels, where the built-in ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChannelId(u8);

const BUILT_IN: [&str; 5] = ["hierarchical", "collaboration", "data", "pubsub", "local"];

impl ChannelId {
    pub const HIERARCHICAL: Self = ChannelId(0);
    pub const COLLABORATION: Self = ChannelId(1);
    pub const DATA: Self = ChannelId(2);
    pub const PUBSUB: Self = ChannelId(3);
    pub const LOCAL: Self = ChannelId(4);

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The channel that queues `message` when it is routed here: the data channel keeps a
    /// publication, and pub/sub fans it out.
    #[inline]
    pub fn carrier(self, message: &Message) -> ChannelId {
        let is_published = || {
            message.kind() == MessageType::Publication
                && message.topic().is_some()
                && message.recipient().is_none()
        };
        if self == Self::DATA && is_published() { Self::PUBSUB } else { self }
    }
}

#[derive(Default)]
pub(crate) struct Channels {
    pub hierarchical: Hierarchical,
    pub collaboration: Collaboration,
    pub data: Data,
    pub pubsub: PubSub,
    users: Vec<(String, Box<dyn Channel>)>,
}

impl Channels {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.into_iter().chain(self.users.iter().map(|(name, _)| name.as_str()))
    }

    #[cfg(feature = "store")]
    pub(super) fn set_history_lengths(&mut self, retention: &Retention) {
        self.pubsub.histories.length = retention.topic_history;
        self.data.histories.length = retention.data_history;
        self.collaboration.histories.length = retention.conversation_history;
    }

    /// Puts back a record that was stored. What no longer fits is journalled as removed.
    #[cfg(feature = "store")]
    pub(super) fn restore(
        &mut self,
        record: Record,
        is_known_agent: impl Fn(&str) -> bool,
        journal: &mut Journal,
    ) {
        match record {
            Record::Past { shelf, name, number, at, readers, message } => {
                let histories = match shelf {
                    Shelf::Data => &mut self.data.histories,
                    Shelf::Topic => &mut self.pubsub.histories,
                    Shelf::Conversation => &mut self.collaboration.histories,
                };
                let entry = HistoryEntry { message, at, readers, serial: number };
                histories.insert(name.as_str(), entry, journal);
            }
            Record::Value { id, version, value } => self.data.insert(&id, version, value, journal),
            // Only a durable agent is still in its conversations after a restart.
            Record::Participant { ref agent, .. } if !is_known_agent(agent.as_str()) => {
                journal.note_channel(|| Change::Remove(record.key()));
            }
            record => self.collaboration.apply(record),
        }
    }

    pub fn name(&self, id: ChannelId) -> &str {
        self.names().nth(id.index()).unwrap_or_default()
    }

    pub fn find(&self, name: &str) -> Option<ChannelId> {
        self.position(|own| own == name)
    }

    fn position(&self, is_wanted: impl Fn(&str) -> bool) -> Option<ChannelId> {
        self.names().position(is_wanted).map(|index| ChannelId(index as u8))
    }

    /// The channel with this name, unless that is pub/sub. Pub/sub is reached only through the data
    /// channel, so messages and rules cannot name it.
    pub(super) fn routable(&self, name: &str) -> Option<ChannelId> {
        self.find(name).filter(|id| *id != ChannelId::PUBSUB)
    }

    #[inline]
    pub(super) fn named_by(&self, message: &Message) -> Option<ChannelId> {
        let name = message.channel()?;
        let word = message.born_as_kqml().and_then(|kqml| kqml.get(Slot::Channel)?.as_word());
        let in_any_case =
            || self.position(|own| word.is_some_and(|word| own.eq_ignore_ascii_case(word)));
        self.find(name).or_else(in_any_case).filter(|id| *id != ChannelId::PUBSUB)
    }

    pub(super) fn add(&mut self, name: &str, channel: Box<dyn Channel>) -> Result<(), BusError> {
        if self.find(name).is_some() {
            return Err(BusError::NameTaken(name.into()));
        }
        if self.names().count() > u8::MAX.into() {
            return Err(BusError::Limit("a bus can have at most 256 channels".into()));
        }
        self.users.push((name.into(), channel));
        Ok(())
    }

    #[inline]
    pub fn get(&self, id: ChannelId) -> &dyn Channel {
        match id {
            ChannelId::HIERARCHICAL => &self.hierarchical,
            ChannelId::COLLABORATION => &self.collaboration,
            ChannelId::DATA => &self.data,
            ChannelId::PUBSUB => &self.pubsub,
            ChannelId::LOCAL => &Local,
            user => &*self.users[user.index() - BUILT_IN.len()].1,
        }
    }

    /// Tells a channel that `message` has been given to one recipient.
    #[inline]
    pub(super) fn note_delivery(&mut self, id: ChannelId, message: &Message, to: Recipient<'_>) {
        match id {
            ChannelId::HIERARCHICAL => self.hierarchical.delivered(message, to),
            ChannelId::DATA => self.data.delivered(message, to),
            ChannelId::COLLABORATION | ChannelId::PUBSUB | ChannelId::LOCAL => {}
            user => self.users[user.index() - BUILT_IN.len()].1.delivered(message, to),
        }
    }

    /// Tells a channel that `message` has been accepted, so that it can go into a history.
    #[inline]
    pub(super) fn record(
        &mut self,
        id: ChannelId,
        message: &Message,
        now: Timestamp,
        journal: &mut Journal,
    ) {
        match id {
            ChannelId::HIERARCHICAL | ChannelId::LOCAL => {}
            ChannelId::COLLABORATION => self.collaboration.keep(message, now, journal),
            ChannelId::DATA => self.data.keep(message, now, journal),
            ChannelId::PUBSUB => self.pubsub.keep(message, now, journal),
            user => self.users[user.index() - BUILT_IN.len()].1.record(message, now),
        }
    }
}

fn counts<const N: usize>(entries: [(&str, usize); N]) -> Object {
    entries.into_iter().map(|(key, count)| (key.into(), count.into())).collect()
}
