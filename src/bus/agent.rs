//! An agent's handle on the bus.

use std::time::Duration;

use serde_json::Value;

use super::Bus;
use crate::filter::Filter;
use crate::message::{Level, Message};
use crate::router::Selection;
use crate::router::{AgentId, BusError};
use crate::syntax::Name;

const MAX_INTERESTS: usize = 100_000;

/// An agent on a [`Bus`]. It signs what it sends with its name and level.
///
/// Dropping it ends its subscriptions and conversations, and fails the questions that it has
/// not answered. Its mail goes on waiting for the next holder of the name.
#[derive(Debug)]
pub struct AgentHandle {
    pub(super) bus: Bus,
    pub(super) id: AgentId,
    name: Name,
    level: Level,
}

impl AgentHandle {
    pub(super) fn new(bus: Bus, id: AgentId, name: Name, level: Level) -> Self {
        AgentHandle { bus, id, name, level }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Its level.
    pub fn level(&self) -> Level {
        self.level
    }

    pub(super) fn sign(&self, message: impl Into<Message>) -> Message {
        message.into().signed(self.name(), self.level)
    }

    /// Routes a message and delivers it.
    pub fn send(&self, message: impl Into<Message>) -> Result<(), BusError> {
        self.bus.send_on(None, &self.sign(message))
    }

    /// The most urgent message from any channel, without waiting.
    pub fn receive(&self) -> Option<Message> {
        self.receive_within(Duration::ZERO)
    }

    /// The most urgent message from any channel, waiting up to `wait` for one.
    pub fn receive_within(&self, wait: Duration) -> Option<Message> {
        self.bus.receive(|_| Some(self.id), Selection::default(), wait)
    }

    /// The most urgent message that passes `filter`. The others stay in their order.
    pub fn receive_matching(&self, filter: &Filter, wait: Duration) -> Option<Message> {
        self.bus.receive(|_| Some(self.id), Selection { channel: None, filter: Some(filter) }, wait)
    }

    /// What it would receive, in order. Nothing is consumed.
    pub fn pending(&self) -> Vec<Message> {
        let mut state = self.bus.lock();
        state.keep_time(&self.bus.0.clock);
        state.router.pending(self.id, Selection::default())
    }

    /// Asks for the publications and unaddressed KQML messages that pass `filter`.
    pub fn subscribe(&self, filter: Filter) -> Result<(), BusError> {
        let state = &mut *self.bus.lock();
        let own = state.interests.entry(self.id).or_default();
        if own.len() >= MAX_INTERESTS {
            return Err(BusError::Limit(format!(
                "an agent can have at most {MAX_INTERESTS} subscriptions"
            )));
        }
        state.router.subscribe(&filter, (self.id, 0));
        own.insert(filter.to_string(), filter);
        Ok(())
    }

    /// Ends the subscription with an equal filter. Returns whether there was one.
    pub fn unsubscribe(&self, filter: &Filter) -> bool {
        let state = &mut *self.bus.lock();
        state.router.unsubscribe(filter, (self.id, 0));
        state.interests.get_mut(&self.id).is_some_and(|own| own.remove(filter.as_str()).is_some())
    }

    /// Becomes a participant of a conversation, which is made if it is new.
    pub fn join_conversation(&self, conversation: &str) -> Result<(), BusError> {
        self.bus.change(|state| {
            let (channels, journal) = state.router.channels_mut();
            channels.collaboration.join(conversation, self.name(), journal)
        })
    }

    /// Stops being a participant.
    pub fn leave_conversation(&self, conversation: &str) {
        let mut state = self.bus.lock();
        let (channels, journal) = state.router.channels_mut();
        channels.collaboration.leave(conversation, self.name(), journal);
    }

    /// The participants of a conversation that it has joined.
    pub fn participants(&self, conversation: &str) -> Result<Vec<Name>, BusError> {
        let state = self.bus.lock();
        Ok(state
            .router
            .channels()
            .collaboration
            .participants(conversation, self.name())?
            .iter()
            .cloned()
            .collect())
    }

    /// The last 1,000 messages of a conversation that it has joined, oldest first.
    pub fn conversation_history(&self, conversation: &str) -> Result<Vec<Message>, BusError> {
        self.bus.lock().router.channels().collaboration.history(conversation, self.name())
    }

    /// One value of the shared state of a conversation that it has joined.
    pub fn state(&self, conversation: &str, key: &str) -> Result<Option<Value>, BusError> {
        Ok(self
            .bus
            .lock()
            .router
            .channels()
            .collaboration
            .state(conversation, self.name(), key)?
            .cloned())
    }

    /// Sets one value of that state.
    pub fn set_state(
        &self,
        conversation: &str,
        key: &str,
        value: impl Into<Value>,
    ) -> Result<(), BusError> {
        let value = value.into();
        self.bus.change(|state| {
            let (channels, journal) = state.router.channels_mut();
            channels.collaboration.set_state(conversation, self.name(), key, value, journal)
        })
    }

    /// Of the data channel's last 1,000 messages, those that were for everyone and those that
    /// it sent or received, oldest first.
    pub fn data_history(&self) -> Vec<Message> {
        self.bus.lock().router.channels().data.history(self.name())
    }
}

impl Drop for AgentHandle {
    fn drop(&mut self) {
        self.bus.lock().leave(self.id, self.bus.0.clock.now());
    }
}
