//! The stored mail of agents that have unregistered, in bounded memory.

use indexmap::IndexMap;

use crate::conversation::named_receiver;
use crate::message::Message;
use crate::syntax::Name;

/// How much of one batch's mail is kept whole. The rest is only counted.
const MAX_MESSAGES: usize = 1000;
const MAX_BYTES: usize = 8 << 20;
/// The most pairs of a sender and a receiver that are counted.
const MAX_COUNTS: usize = 100_000;

#[derive(Debug, Default)]
pub(crate) struct Unconfirmed {
    /// The first messages.
    pub messages: Vec<Message>,
    /// How many more each sender had sent, by the receiver that they name. Questions and complaints
    /// are not counted, since no sender is told of those.
    pub counts: IndexMap<(Name, Option<Name>), u64>,
    bytes: usize,
}

impl Unconfirmed {
    pub(super) fn add(&mut self, message: Message) {
        if self.messages.len() < MAX_MESSAGES && self.bytes < MAX_BYTES {
            self.bytes += message.weight();
            self.messages.push(message);
        } else if !message.is_question() && !message.verb().is_complaint() {
            let key = (message.sender().into(), named_receiver(&message).map(Name::from));
            if self.counts.len() < MAX_COUNTS || self.counts.contains_key(&key) {
                *self.counts.entry(key).or_default() += 1;
            }
        }
    }
}
