//! A bounded table that makes room by evicting from the agent that holds the most.
//!
//! An agent can leave without notice, so a table that refused new entries would stay full for ever.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::limits::{MAX_TABLE_ENTRIES, MAX_TABLE_MEMORY};
use crate::syntax::Name;

/// Gives out rising numbers for entries, so that a table's lowest number is its oldest entry.
#[derive(Debug, Default)]
pub(super) struct Counter(u64);

impl Counter {
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

#[derive(Debug)]
struct Row<T> {
    entry: T,
    owner: Name,
    /// The bytes of memory that it holds.
    weight: usize,
}

/// What one agent has in a table.
#[derive(Default)]
struct Holding {
    /// The number and weight of each entry, oldest first.
    entries: VecDeque<(u64, usize)>,
    weight: usize,
}

/// Numbered entries, limited in count and in memory.
#[derive(Debug)]
pub(super) struct BoundedTable<T> {
    rows: BTreeMap<u64, Row<T>>,
    memory: usize,
}

impl<T> Default for BoundedTable<T> {
    fn default() -> Self {
        BoundedTable { rows: BTreeMap::new(), memory: 0 }
    }
}

impl<T> BoundedTable<T> {
    /// Adds an entry under a number that is not in use, and returns the entries evicted for it.
    /// Returns `None`, and evicts nothing, if the new entry would have to go itself.
    pub fn insert(&mut self, number: u64, owner: &Name, entry: T, weight: usize) -> Option<Vec<T>> {
        if weight > MAX_TABLE_MEMORY {
            return None;
        }
        self.rows.insert(number, Row { entry, owner: owner.clone(), weight });
        self.memory += weight;
        let excess = self.excess();
        if excess.contains(&number) {
            self.take(number);
            return None;
        }
        Some(excess.into_iter().filter_map(|number| self.take(number)).collect())
    }

    /// The entries that have to go. Each is the oldest of the agent that then has the most.
    fn excess(&self) -> Vec<u64> {
        let (mut count, mut memory, mut excess) = (self.rows.len(), self.memory, Vec::new());
        if count <= MAX_TABLE_ENTRIES && memory <= MAX_TABLE_MEMORY {
            return excess;
        }
        let mut holdings = HashMap::<&Name, Holding>::default();
        for (number, row) in &self.rows {
            let holding = holdings.entry(&row.owner).or_default();
            holding.entries.push_back((*number, row.weight));
            holding.weight += row.weight;
        }
        while count > MAX_TABLE_ENTRIES || memory > MAX_TABLE_MEMORY {
            let largest = holdings.values_mut().max_by_key(|own| {
                let size = if memory > MAX_TABLE_MEMORY { own.weight } else { own.entries.len() };
                (size, Reverse(own.entries.front().copied()))
            });
            let Some(largest) = largest else { break };
            let Some((number, weight)) = largest.entries.pop_front() else { break };
            largest.weight -= weight;
            (count, memory) = (count - 1, memory - weight);
            excess.push(number);
        }
        excess
    }

    pub fn get(&self, number: u64) -> Option<&T> {
        self.rows.get(&number).map(|row| &row.entry)
    }

    pub fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        self.rows.get_mut(&number).map(|row| &mut row.entry)
    }

    pub fn take(&mut self, number: u64) -> Option<T> {
        let row = self.rows.remove(&number)?;
        self.memory -= row.weight;
        Some(row.entry)
    }

    /// The numbers of the entries that pass `test`, oldest first.
    pub fn find(&self, test: impl Fn(&T) -> bool) -> Vec<u64> {
        let passing = self.rows.iter().filter(|(_, row)| test(&row.entry));
        passing.map(|(number, _)| *number).collect()
    }

    pub fn remove_where(&mut self, test: impl Fn(&T) -> bool) {
        for number in self.find(test) {
            self.take(number);
        }
    }
}
