//! The hierarchical channel: commands do not go up.

use std::cmp::Ordering;

use crate::message::{ChannelType, Level, Message, MessageType, Object};
use crate::router::policy::{Channel, Recipient, counts};

type Policy = Box<dyn Fn(&Message, Level) -> bool + Send>;

#[derive(Default)]
pub(crate) struct Hierarchical {
    /// The user's rule, which replaces the one that commands do not go up.
    pub policy: Option<Policy>,
    /// The counts of deliveries to a higher level, to the same one, and to a lower one.
    upward: usize,
    lateral: usize,
    downward: usize,
}

#[cold]
fn refusal(message: &Message, name: &str, level: Level) -> String {
    let (sender, own, kind) = (message.sender(), message.sender_level(), message.kind());
    format!("{sender} is {own} and may not send this {kind} to {name}, who is {level}")
}

impl Channel for Hierarchical {
    fn kind(&self) -> ChannelType {
        ChannelType::Hierarchical
    }

    fn admit(&self, message: &Message, recipient: Option<Recipient<'_>>) -> Result<(), String> {
        let Some(Recipient { name, level }) = recipient else { return Ok(()) };
        let (kind, own) = (message.kind(), message.sender_level());
        let is_allowed = match &self.policy {
            Some(policy) => policy(message, level),
            None => kind != MessageType::Command || own >= level,
        };
        if is_allowed { Ok(()) } else { Err(refusal(message, name, level)) }
    }

    fn delivered(&mut self, message: &Message, recipient: Recipient<'_>) {
        match message.sender_level().cmp(&recipient.level) {
            Ordering::Less => self.upward += 1,
            Ordering::Equal => self.lateral += 1,
            Ordering::Greater => self.downward += 1,
        }
    }

    fn details(&self) -> Object {
        counts([("upward", self.upward), ("lateral", self.lateral), ("downward", self.downward)])
    }
}
