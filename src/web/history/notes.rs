//! What is learnt about entries after they were added, in any order.

use std::collections::BTreeSet;
use std::sync::Arc;

use roaring::RoaringTreemap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shelf::Shelf;

/// About what a pair of numbers takes in a B-tree.
pub(super) const PAIR_BYTES: usize = 36;

pub(in crate::web) struct Notes<T> {
    /// The entry's number and the key on the shelf, for each note.
    index: BTreeSet<(u64, u64)>,
    shelf: Shelf<T>,
    added: u64,
}

impl<T> Default for Notes<T> {
    fn default() -> Self {
        Notes { index: BTreeSet::new(), shelf: Shelf::default(), added: 0 }
    }
}

impl<T: Serialize + DeserializeOwned> Notes<T> {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether the entry with this number has a note.
    pub fn has(&self, number: u64) -> bool {
        self.keys_of(number).next().is_some()
    }

    /// The notes on one entry.
    pub fn of(&self, number: u64) -> impl Iterator<Item = Arc<T>> {
        self.keys_of(number).filter_map(|key| self.shelf.get(key))
    }

    /// All notes but the first `start`, each with its entry's number, in the order of those.
    pub fn from(&self, start: usize) -> impl Iterator<Item = (u64, Arc<T>)> {
        let index = self.index.iter().skip(start);
        index.filter_map(|(number, key)| Some((*number, self.shelf.get(*key)?)))
    }

    pub(super) fn bytes(&self) -> usize {
        self.shelf.bytes() + self.index.len() * PAIR_BYTES
    }

    pub(super) fn add(&mut self, number: u64, note: T) {
        self.added += 1;
        self.index.insert((number, self.added));
        self.shelf.push(self.added, note);
    }

    /// Removes the notes on these entries.
    pub(super) fn remove(&mut self, gone: &RoaringTreemap) {
        let oldest = ..=(gone.max().unwrap_or(0), u64::MAX);
        let removed = self.index.extract_if(oldest, |(number, _)| gone.contains(*number));
        self.shelf.remove(&removed.map(|(_, key)| key).collect());
    }

    fn keys_of(&self, number: u64) -> impl Iterator<Item = u64> {
        self.index.range((number, 0)..=(number, u64::MAX)).map(|(_, key)| *key)
    }
}
