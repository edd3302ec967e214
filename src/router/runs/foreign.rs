//! The labels and conversations of runs that other nodes keep.
//!
//! A later message of a run may look like a protocol's first. This tells the two apart.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use hashlink::LruCache;

use crate::message::{Message, Slot};
use crate::syntax::{Caseless, Name};

const MAX_ENTRIES: usize = 200_000;

pub(super) struct ForeignRuns {
    hasher: RandomState,
    protocols: LruCache<u64, Name>,
}

impl ForeignRuns {
    pub fn new() -> Self {
        ForeignRuns { hasher: RandomState::default(), protocols: LruCache::new(MAX_ENTRIES) }
    }

    pub fn is_empty(&self) -> bool {
        self.protocols.is_empty()
    }

    /// The keys of a message between an agent here and one there: its conversations, and the label
    /// that it has in `slot`.
    fn keys(&self, message: &Message, slot: Slot, here: &str, there: &str) -> [Option<u64>; 3] {
        [slot, Slot::Conversation, Slot::ConversationId].map(|own| {
            let texts = [here, there, message.indexed().text(own)?].map(Caseless);
            Some(self.hasher.hash_one((own == slot, texts)))
        })
    }

    #[cfg(feature = "cluster")]
    pub fn note(&mut self, arrival: &Message, receiver: &str, protocol: &str) {
        let keys = self.keys(arrival, Slot::ReplyWith, receiver, arrival.sender());
        for key in keys.into_iter().flatten() {
            self.protocols.insert(key, protocol.into());
        }
    }

    /// The protocol of the run that a message to an agent on another node goes on with.
    pub fn protocol_of(&self, message: &Message, receiver: &str) -> Option<Name> {
        let keys = self.keys(message, Slot::InReplyTo, message.sender(), receiver);
        keys.iter().flatten().find_map(|key| self.protocols.peek(key)).cloned()
    }
}
