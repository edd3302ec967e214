//! What a channel adds to plain delivery.

mod collaboration;
mod data;
mod hierarchical;
mod history;
mod pubsub;

pub use data::DataRef;

use super::{BusError, Record, Shelf};
use crate::message::{ChannelType, Level, Message, MessageType, Object, Slot, Timestamp};
use collaboration::Collaboration;
use data::Data;
use hierarchical::Hierarchical;
use history::Kept;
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

    /// Puts back something that was stored. What no longer fits is noted as removed.
    #[cfg_attr(not(feature = "store"), allow(dead_code))]
    pub(super) fn restore(&mut self, record: Record) {
        match record {
            Record::Past { shelf, name, number, at, readers, message } => {
                let histories = match shelf {
                    Shelf::Data => &mut self.data.histories,
                    Shelf::Topic => &mut self.pubsub.histories,
                    Shelf::Conversation => &mut self.collaboration.histories,
                };
                histories.insert(name.as_str(), Kept { message, at, readers, serial: number });
            }
            Record::Value { id, version, value } => self.data.insert(&id, version, value),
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

    /// Pub/sub is reached through the data channel, so messages and rules cannot name it.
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

    #[inline]
    pub(super) fn update(&mut self, id: ChannelId, change: impl FnOnce(&mut dyn Channel)) {
        match id {
            ChannelId::HIERARCHICAL => change(&mut self.hierarchical),
            ChannelId::COLLABORATION => change(&mut self.collaboration),
            ChannelId::DATA => change(&mut self.data),
            ChannelId::PUBSUB => change(&mut self.pubsub),
            ChannelId::LOCAL => change(&mut Local),
            user => change(&mut *self.users[user.index() - BUILT_IN.len()].1),
        }
    }
}

fn counts<const N: usize>(entries: [(&str, usize); N]) -> Object {
    entries.into_iter().map(|(key, count)| (key.into(), count.into())).collect()
}
