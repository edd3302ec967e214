//! The contract that every channel keeps.

use std::time::Duration;

use serde::Serialize;

use super::{Bus, SubscriptionId};
use crate::filter::Filter;
use crate::message::{ChannelType, Message, Object};
use crate::router::Selection;
use crate::router::{BusError, ChannelId};

/// One channel of a [`Bus`], for sending past the routing table and reading its mail alone.
#[derive(Clone, Debug)]
pub struct ChannelHandle {
    bus: Bus,
    id: ChannelId,
}

/// The state of a channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChannelInfo {
    /// Its name.
    pub id: String,
    /// Its kind.
    #[serde(rename = "type")]
    pub kind: ChannelType,
    /// The callbacks on it.
    pub subscribers: usize,
    /// The messages that it holds. A broadcast counts once.
    pub pending: usize,
    /// What this kind of channel adds.
    #[serde(flatten)]
    pub details: Object,
}

impl ChannelHandle {
    pub(super) fn new(bus: Bus, id: ChannelId) -> Self {
        ChannelHandle { bus, id }
    }

    /// Sends a message on this channel, whatever the routing table would say.
    pub fn send(&self, message: impl Into<Message>) -> Result<(), BusError> {
        self.bus.send_on(Some(self.id), &message.into())
    }

    /// The next message for `agent`, without waiting.
    pub fn receive(&self, agent: &str) -> Option<Message> {
        self.take(agent, None, Duration::ZERO)
    }

    /// The next message for `agent`, waiting up to `wait` for one.
    pub fn receive_within(&self, agent: &str, wait: Duration) -> Option<Message> {
        self.take(agent, None, wait)
    }

    /// The next message for `agent` that passes `filter`. The others stay in their order.
    pub fn receive_matching(
        &self,
        agent: &str,
        filter: &Filter,
        wait: Duration,
    ) -> Option<Message> {
        self.take(agent, Some(filter), wait)
    }

    fn take(&self, agent: &str, filter: Option<&Filter>, wait: Duration) -> Option<Message> {
        self.bus.receive(
            |state| state.mention(agent).ok(),
            Selection { channel: Some(self.id), filter },
            wait,
        )
    }

    /// What `agent` would receive, in order. Nothing is consumed.
    pub fn pending(&self, agent: &str) -> Vec<Message> {
        let mut state = self.bus.lock();
        state.keep_time(&self.bus.0.clock);
        let selection = Selection { channel: Some(self.id), filter: None };
        state.mention(agent).map(|agent| state.router.pending(agent, selection)).unwrap_or_default()
    }

    /// Calls `callback` during each send of a message that passes `filter`, whoever it is for.
    /// It consumes nothing and may use the bus. If it panics, that harms nothing else.
    pub fn subscribe(
        &self,
        filter: Filter,
        callback: impl Fn(&Message) + Send + Sync + 'static,
    ) -> Result<SubscriptionId, BusError> {
        self.bus.observe(Some(self.id), filter, Box::new(callback))
    }

    /// Ends a subscription. Returns whether it existed.
    pub fn unsubscribe(&self, id: SubscriptionId) -> bool {
        self.bus.unsubscribe(id)
    }

    /// Its state now.
    pub fn info(&self) -> ChannelInfo {
        let state = self.bus.lock();
        let router = &state.router;
        ChannelInfo {
            id: router.channels().name(self.id).into(),
            kind: router.channels().get(self.id).kind(),
            subscribers: state.observers.count_on(self.id),
            pending: router.mail().count_on(self.id) + router.broadcasts().count_on(self.id),
            details: router.channels().get(self.id).details(),
        }
    }
}
