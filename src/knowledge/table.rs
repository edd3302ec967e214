//! A bounded table that evicts its oldest entries to make room.
//!
//! An agent can leave without notice, so a table that refused new entries would stay full for ever.

use std::collections::BTreeMap;

use super::limits::{MAX_TABLE_ENTRIES, MAX_TABLE_MEMORY};

/// Gives out rising numbers for entries, so that a table's lowest number is its oldest entry.
#[derive(Debug, Default)]
pub(super) struct Counter(u64);

impl Counter {
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

/// Numbered entries, limited in count and in memory.
#[derive(Debug)]
pub(super) struct BoundedTable<T> {
    /// The entries by number, each with the bytes of memory that it holds.
    entries: BTreeMap<u64, (T, usize)>,
    memory: usize,
}

impl<T> Default for BoundedTable<T> {
    fn default() -> Self {
        BoundedTable { entries: BTreeMap::new(), memory: 0 }
    }
}

impl<T> BoundedTable<T> {
    /// Adds an entry under a number that is not in use, and returns the entries evicted for it.
    /// Returns `None` if it would not fit even in an empty table.
    pub fn insert(&mut self, number: u64, entry: T, weight: usize) -> Option<Vec<T>> {
        if weight > MAX_TABLE_MEMORY {
            return None;
        }
        let mut evicted = Vec::new();
        while (self.entries.len() >= MAX_TABLE_ENTRIES || self.memory + weight > MAX_TABLE_MEMORY)
            && let Some((_, (oldest, weight))) = self.entries.pop_first()
        {
            self.memory -= weight;
            evicted.push(oldest);
        }
        self.entries.insert(number, (entry, weight));
        self.memory += weight;
        Some(evicted)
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

    /// The numbers of the entries that pass `test`, oldest first.
    pub fn find(&self, test: impl Fn(&T) -> bool) -> Vec<u64> {
        let passing = self.entries.iter().filter(|(_, (entry, _))| test(entry));
        passing.map(|(number, _)| *number).collect()
    }

    pub fn remove_where(&mut self, test: impl Fn(&T) -> bool) {
        for number in self.find(test) {
            self.take(number);
        }
    }
}
