//! An ordered set for keys that mostly come in rising order, as deadlines and serial numbers do.

use std::collections::{BTreeSet, VecDeque};

/// A set that is mostly empty keeps room for this many keys.
const KEPT_ROOM: usize = 64;

/// Keys that come in order wait in a queue, which costs a few instructions each. The others go to
/// a tree.
#[derive(Debug)]
pub(super) struct OrderedSet<K> {
    /// Sorted keys, each with whether it is still in the set. The first always is.
    queue: VecDeque<(K, bool)>,
    /// How many keys in the queue have been removed.
    removed: usize,
    tree: BTreeSet<K>,
}

impl<K> Default for OrderedSet<K> {
    fn default() -> Self {
        OrderedSet { queue: VecDeque::new(), removed: 0, tree: BTreeSet::new() }
    }
}

impl<K: Copy + Ord> OrderedSet<K> {
    pub fn len(&self) -> usize {
        self.queue.len() - self.removed + self.tree.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.tree.is_empty()
    }

    #[inline]
    pub fn first(&self) -> Option<K> {
        let queued = self.queue.front().map(|(key, _)| *key);
        if self.tree.is_empty() {
            queued
        } else {
            self.tree.first().copied().into_iter().chain(queued).min()
        }
    }

    /// Adds a key, which must not be in the set.
    #[inline]
    pub fn insert(&mut self, key: K) {
        if self.queue.back().is_none_or(|(last, _)| *last < key) {
            self.queue.push_back((key, true));
        } else {
            self.tree.insert(key);
        }
    }

    #[inline]
    pub fn remove(&mut self, key: K) {
        if self.queue.pop_front_if(|(first, _)| *first == key).is_none() {
            self.remove_later(key);
        }
        while self.queue.pop_front_if(|(_, is_live)| !*is_live).is_some() {
            self.removed -= 1;
        }
        if self.queue.capacity() > KEPT_ROOM.max(4 * self.queue.len()) {
            self.queue.shrink_to(KEPT_ROOM.max(2 * self.queue.len()));
        }
    }

    /// Removes a key that is not the first in the queue.
    fn remove_later(&mut self, key: K) {
        match self.queue.binary_search_by_key(&key, |(own, _)| *own) {
            Ok(at) if self.queue[at].1 => {
                self.queue[at].1 = false;
                self.removed += 1;
            }
            _ => _ = self.tree.remove(&key),
        }
        if self.removed > self.queue.len() / 2 {
            self.queue.retain(|(_, is_live)| *is_live);
            self.removed = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_a_tree_does_and_stays_small() {
        let (mut set, mut model, mut dice) = (OrderedSet::default(), BTreeSet::new(), 1_u64);
        for step in 0..200_000 {
            dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let near = step / 2 + (dice >> 58);
            let key = match (dice >> 40) % 4 {
                0 => model.iter().nth(step as usize % 3).copied().unwrap_or(near),
                _ => near,
            };
            if model.remove(&key) || dice >> 30 & 7 == 0 {
                set.remove(key);
            } else {
                model.insert(key);
                set.insert(key);
            }
            assert_eq!((set.first(), set.len()), (model.first().copied(), model.len()));
            assert!(set.queue.len() <= 2 * model.len() + 64);
        }
    }
}
