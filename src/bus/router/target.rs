//! A message's recipients, and how each one's copy differs.

use super::AgentId;
use crate::message::{Indexed, Message, Slot, Timestamp};
use crate::syntax::ExprBuf;

/// One recipient.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub agent: AgentId,
    pub amendment: Option<Box<Amendment>>,
}

/// A parameter that is set in one recipient's copy. The copy is made only once there is room
/// for it, since a large message times a large audience could exhaust memory.
#[derive(Clone, Debug)]
pub(crate) struct Amendment {
    pub slot: Slot,
    pub value: ExprBuf,
    /// For the copy's id.
    serial: u32,
}

impl Target {
    pub fn amended(agent: AgentId, slot: Slot, value: ExprBuf, serial: u32) -> Self {
        Target { agent, amendment: Some(Box::new(Amendment { slot, value, serial })) }
    }
}

impl From<AgentId> for Target {
    #[inline]
    fn from(agent: AgentId) -> Self {
        Target { agent, amendment: None }
    }
}

impl Amendment {
    pub(super) fn apply(&self, message: &Message, now: Timestamp) -> Message {
        let text = Indexed::new(message.performative().set(self.slot.name(), self.value.as_expr()));
        Message::from_indexed(text, Some(message.sender_level()), self.serial, now)
            .unwrap_or_else(|refused| Message::lenient(refused.0, self.serial, now))
    }
}
