//! The hierarchical channel, and the rule for all channels that commands do not go up.

use std::cmp::Ordering;

use crate::conversation::carries_command;
use crate::message::{ChannelType, Level, Message, Object};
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
    let (sender, own) = (message.sender(), message.sender_level());
    let kind = if carries_command(message) { "command" } else { message.kind().as_str() };
    format!("{sender} is {own} and may not send this {kind} to {name}, who is {level}")
}

impl Hierarchical {
    /// Checks that a message's sender has the authority to send it to this recipient.
    #[inline(always)]
    pub(super) fn check_authority(
        &self,
        message: &Message,
        to: Recipient<'_>,
    ) -> Result<(), String> {
        let is_allowed = match &self.policy {
            Some(policy) => policy(message, to.level),
            None => message.sender_level() >= to.level || !carries_command(message),
        };
        if is_allowed { Ok(()) } else { Err(refusal(message, to.name, to.level)) }
    }
}

impl Channel for Hierarchical {
    fn kind(&self) -> ChannelType {
        ChannelType::Hierarchical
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
