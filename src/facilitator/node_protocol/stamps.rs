//! The shared state of conversations, across nodes. Each value has a logical time, and of two
//! values for one key the later wins on every node.

use std::collections::HashMap;

use super::wire::{Item, Stamp};
use crate::facilitator::core::Core;
use crate::syntax::Name;

/// A conversation, and a key of its state.
type Place = (Name, Name);

#[derive(Default)]
pub(super) struct Stamps {
    by_place: HashMap<Place, Stamp>,
    /// The greatest count that has been seen.
    clock: u64,
}

impl Stamps {
    /// Stamps a value that has just been set on this node. Returns the news of it.
    pub fn note_local(&mut self, core: &Core, node: &str, place: Place) -> Option<Item> {
        self.insert(core, place.clone(), Stamp { count: self.clock + 1, node: node.into() });
        self.describe(core, &place)
    }

    /// Takes a value that was set on another node, unless a later one is known.
    pub fn note_remote(&mut self, core: &mut Core, place: Place, value: String, stamp: Stamp) {
        if self.by_place.get(&place).is_none_or(|own| *own < stamp) {
            self.insert(core, place.clone(), stamp);
            let (channels, journal) = core.router.channels_mut();
            channels.collaboration.mirror(place.0, place.1, value.into(), journal);
        }
    }

    fn insert(&mut self, core: &Core, place: Place, stamp: Stamp) {
        self.clock = self.clock.max(stamp.count.min(u64::MAX / 2));
        // Before the table grows, it drops the stamps of values that have gone.
        if self.by_place.len() == self.by_place.capacity() {
            let conversations = &core.router.channels().collaboration;
            self.by_place.retain(|(name, key), _| conversations.value(name, key).is_some());
            self.by_place.reserve(self.by_place.len());
        }
        self.by_place.insert(place, stamp);
    }

    fn describe(&self, core: &Core, place @ (conversation, key): &Place) -> Option<Item> {
        Some(Item::State {
            conversation: conversation.to_string(),
            key: key.to_string(),
            value: core.router.channels().collaboration.value(conversation, key)?.as_str()?.into(),
            stamp: self.by_place.get(place)?.clone(),
        })
    }

    pub fn describe_all(&self, core: &Core) -> impl Iterator<Item = Item> {
        self.by_place.keys().filter_map(|place| self.describe(core, place))
    }
}
