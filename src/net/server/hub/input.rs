//! What a connection hands to the hub.

use crate::message::Indexed;
use crate::syntax::{Diagnostic, Event, Performative};

/// A message that is ready to be routed, or an error to report. It is made outside the hub's lock.
pub(crate) enum Input {
    Message(Indexed),
    Error(Diagnostic),
}

impl From<Performative> for Input {
    fn from(message: Performative) -> Self {
        Input::Message(Indexed::new(message))
    }
}

impl Input {
    /// The messages and errors among `events`.
    pub fn all(events: impl Iterator<Item = Event>) -> impl Iterator<Item = Input> {
        events.filter_map(|event| match event {
            Event::Message(message) => Some(message.into()),
            Event::Diagnostic(error) if !error.is_warning() => Some(Input::Error(error)),
            _ => None,
        })
    }

    /// The memory that it holds while it waits to be handled.
    pub(super) fn weight(&self) -> usize {
        let text = if let Input::Message(text) = self { text.performative().weight() } else { 0 };
        size_of::<Input>() + text
    }
}
