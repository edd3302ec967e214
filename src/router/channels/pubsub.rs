//! The pub/sub channel: topics and their histories. Subscribers are the router's interests.

use std::time::Duration;

use indexmap::IndexMap;

use super::history::Histories;
use crate::message::{ChannelType, Message, Object, Timestamp};
use crate::router::failure::BusError;
use crate::router::persistence::{HistoryKind, Journal};
use crate::router::policy::{Channel, counts};
use crate::syntax::{Caseless, Name};

const MAX_LIFETIMES: usize = 10_000;

pub(crate) struct PubSub {
    pub histories: Histories,
    lifetimes: IndexMap<Name, Duration>,
}

impl Default for PubSub {
    fn default() -> Self {
        PubSub { histories: Histories::new(HistoryKind::Topic, 100), lifetimes: IndexMap::new() }
    }
}

impl PubSub {
    pub fn set_time_to_live(&mut self, topic: &str, lifetime: Duration) -> Result<(), BusError> {
        if self.lifetimes.len() >= MAX_LIFETIMES && !self.lifetimes.contains_key(&Caseless(topic)) {
            return Err(BusError::Limit(format!(
                "at most {MAX_LIFETIMES} topics can have a time to live"
            )));
        }
        self.lifetimes.insert(topic.into(), lifetime);
        Ok(())
    }

    /// A topic's publications that are still alive, oldest first.
    pub fn history(&self, topic: &str, now: Timestamp) -> Vec<Message> {
        let lifetime = self.lifetimes.get(&Caseless(topic)).copied().unwrap_or(Duration::MAX);
        let alive = self.histories.of(topic).filter(|kept| now.since(kept.at) < lifetime);
        alive.map(|kept| kept.message.clone()).collect()
    }

    /// Adds an accepted message to the history.
    pub(super) fn keep(&mut self, message: &Message, now: Timestamp, journal: &mut Journal) {
        if let (Some(topic), None) = (message.topic(), message.recipient())
            && message.group().is_none()
        {
            self.histories.keep(topic, message, Vec::new(), now, journal);
        }
    }
}

impl Channel for PubSub {
    fn kind(&self) -> ChannelType {
        ChannelType::Data
    }

    fn details(&self) -> Object {
        counts([("topics", self.histories.len())])
    }
}
