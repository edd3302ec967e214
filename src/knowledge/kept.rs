//! A bounded table that makes room by giving up its oldest entries.
//!
//! An agent can leave without a word, so a table that refused newcomers would fill up for good.

use std::collections::BTreeMap;

use super::limits::{MAX_KEPT, MAX_KEPT_MEMORY};

#[derive(Debug)]
pub(super) struct Kept<T> {
    /// Each with the memory that it holds.
    entries: BTreeMap<u64, (T, usize)>,
    memory: usize,
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Kept { entries: BTreeMap::new(), memory: 0 }
    }
}

impl<T> Kept<T> {
    /// Adds an entry under a number that is not in use, and returns those given up for it.
    /// `None` means that it would not fit even alone.
    pub fn keep(&mut self, number: u64, entry: T, weight: usize) -> Option<Vec<T>> {
        if weight > MAX_KEPT_MEMORY {
            return None;
        }
        let mut given_up = Vec::new();
        while (self.entries.len() >= MAX_KEPT || self.memory + weight > MAX_KEPT_MEMORY)
            && let Some((_, (oldest, weight))) = self.entries.pop_first()
        {
            self.memory -= weight;
            given_up.push(oldest);
        }
        self.entries.insert(number, (entry, weight));
        self.memory += weight;
        Some(given_up)
    }

    pub fn get(&self, number: u64) -> Option<&T> {
        self.entries.get(&number).map(|(entry, _)| entry)
    }

    pub fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        self.entries.get_mut(&number).map(|(entry, _)| entry)
    }

    pub fn take(&mut self, number: u64) -> Option<T> {
        let (entry, weight) = self.entries.remove(&number)?;
        self.memory -= weight;
        Some(entry)
    }

    /// The numbers of the entries that pass, oldest first.
    pub fn find(&self, test: impl Fn(&T) -> bool) -> Vec<u64> {
        let passing = self.entries.iter().filter(|(_, (entry, _))| test(entry));
        passing.map(|(number, _)| *number).collect()
    }

    pub fn forget(&mut self, test: impl Fn(&T) -> bool) {
        self.find(test).into_iter().for_each(|number| drop(self.take(number)));
    }
}
