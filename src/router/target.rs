//! A message's recipients, and how each one's copy differs.

use smallvec::SmallVec;

use super::members::AgentId;
use crate::message::{Message, Slot, Timestamp};
use crate::syntax::ExprBuf;

/// A message's recipients. One or two take no allocation, and the list is small enough to move cheaply.
pub(crate) type Targets = SmallVec<[Target; 2]>;

/// One recipient.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub agent: AgentId,
    pub amendment: Option<Box<Amendment>>,
}

/// A parameter that is set in one recipient's copy.
#[derive(Clone, Debug)]
pub(crate) struct Amendment {
    pub slot: Slot,
    pub value: ExprBuf,
    /// The number from which the copy's id is made.
    serial: u32,
}

impl Target {
    pub fn amended(agent: AgentId, slot: Slot, value: ExprBuf, serial: u32) -> Self {
        Target { agent, amendment: Some(Box::new(Amendment { slot, value, serial })) }
    }
}

impl From<AgentId> for Target {
    fn from(agent: AgentId) -> Self {
        Target { agent, amendment: None }
    }
}

impl Amendment {
    #[inline(never)]
    pub(super) fn apply(&self, message: &Message, now: Timestamp) -> Message {
        message.amended(self.slot, self.value.as_expr(), self.serial, now)
    }
}
