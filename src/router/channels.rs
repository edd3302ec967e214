//! The five channels that are built in, and the list of all channels.

mod collaboration;
mod data;
mod hierarchical;
mod history;
mod pubsub;

pub use data::DataRef;

use super::failure::BusError;
use super::persistence::Journal;
#[cfg(feature = "store")]
use super::persistence::{Change, HistoryKind, Record, Retention};
use super::policy::{Channel, ChannelId, Order, Recipient};
use crate::message::{ChannelType, Message, Slot, Timestamp};
use collaboration::Collaboration;
use data::Data;
use hierarchical::Hierarchical;
#[cfg(feature = "store")]
use history::HistoryEntry;
use pubsub::PubSub;

struct Local;

impl Channel for Local {
    fn kind(&self) -> ChannelType {
        ChannelType::Local
    }

    fn order(&self) -> Order {
        Order::Arrival
    }
}

const BUILT_IN: [&str; 5] = ["hierarchical", "collaboration", "data", "pubsub", "local"];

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
            Record::History { kind, name, number, at, readers, message } => {
                let histories = match kind {
                    HistoryKind::Data => &mut self.data.histories,
                    HistoryKind::Topic => &mut self.pubsub.histories,
                    HistoryKind::Conversation => &mut self.collaboration.histories,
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

    /// Asks a channel whether it carries `message`, or carries it to one recipient. No channel
    /// carries what its sender has no authority for, or an outsider's mail in a private conversation.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        id: ChannelId,
        message: &Message,
        to: Option<Recipient<'_>>,
    ) -> Result<(), String> {
        if let Some(to) = to {
            self.hierarchical.check_authority(message, to)?;
            self.collaboration.check_sender(message, to.name)?;
        }
        match id {
            // Most messages take this channel, which has no further rule.
            ChannelId::HIERARCHICAL => Ok(()),
            other => self.get(other).admit(message, to),
        }
    }

    /// Tells a channel that `message` has been given to one recipient.
    pub(super) fn note_delivery(&mut self, id: ChannelId, message: &Message, to: Recipient<'_>) {
        match id {
            ChannelId::HIERARCHICAL => self.hierarchical.delivered(message, to),
            ChannelId::DATA => self.data.delivered(message, to),
            ChannelId::COLLABORATION | ChannelId::PUBSUB | ChannelId::LOCAL => {}
            user => self.users[user.index() - BUILT_IN.len()].1.delivered(message, to),
        }
    }

    /// Tells a channel that `message` has been accepted, so that it can go into a history.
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
