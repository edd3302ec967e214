//! Finds the filters that a message passes without trying them all.
//!
//! Each filter is filed under one *anchor*: a value that a message must have in some place in
//! order to pass. A lookup visits only the places that anchors use, and tries only the filters
//! filed under the values that it finds there.

mod anchor;
mod tree;

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

use super::{Filter, Groups};
use crate::message::Message;
use anchor::Anchor;

use tree::Tree;

/// One distinct filter in the index.
struct Entry<T> {
    filter: Filter,
    anchor: Anchor,
    /// The holders of this filter, each with the sequence number of its insertion.
    holders: IndexMap<T, u64>,
}

/// An index of filters and their holders, such as subscribers. Equal filters are stored once, and
/// tested once.
pub(crate) struct FilterIndex<T> {
    entries: Vec<Option<Entry<T>>>,
    free: Vec<u32>,
    by_text: [IndexMap<Box<str>, u32>; 2],
    tree: Tree,
    insertions: u64,
    candidates: Vec<u32>,
}

/// The ids of the filters that have one anchor value.
type Bucket = IndexSet<u32>;

/// Which of the two maps by text holds a filter. An advert accepts more than a pattern that is
/// spelled the same, so the two are kept apart.
fn shelf(filter: &Filter) -> usize {
    usize::from(filter.offer().is_some())
}

impl<T> Default for FilterIndex<T> {
    fn default() -> Self {
        FilterIndex {
            entries: Vec::new(),
            free: Vec::new(),
            by_text: Default::default(),
            tree: Tree::default(),
            insertions: 0,
            candidates: Vec::new(),
        }
    }
}

impl<T: Copy + Eq + Hash> FilterIndex<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_text.iter().all(IndexMap::is_empty)
    }

    pub fn insert(&mut self, filter: &Filter, holder: T) {
        let id = self.by_text[shelf(filter)]
            .get(filter.as_str())
            .copied()
            .unwrap_or_else(|| self.add_filter(filter));
        if let Some(entry) = &mut self.entries[id as usize] {
            self.insertions += 1;
            entry.holders.entry(holder).or_insert(self.insertions);
        }
    }

    /// Adds a new filter under whichever of its anchors has the fewest filters, and returns its id.
    fn add_filter(&mut self, filter: &Filter) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        let anchors = anchor::of(filter).into_iter();
        let anchor = anchors.min_by_key(|anchor| self.tree.count_at(anchor)).unwrap_or_default();
        self.tree.insert(&anchor, id);
        self.by_text[shelf(filter)].insert(filter.as_str().into(), id);
        self.entries[id as usize] =
            Some(Entry { filter: filter.clone(), anchor, holders: IndexMap::new() });
        id
    }

    pub fn remove(&mut self, filter: &Filter, holder: T) {
        let Some(&id) = self.by_text[shelf(filter)].get(filter.as_str()) else { return };
        let emptied = self.entries[id as usize].take_if(|entry| {
            entry.holders.swap_remove(&holder);
            entry.holders.is_empty()
        });
        if let Some(entry) = emptied {
            self.tree.remove(&entry.anchor, id);
            self.by_text[shelf(filter)].swap_remove(filter.as_str());
            self.free.push(id);
        }
    }

    /// Fills `found` with the holders of the filters that `message` passes, oldest first.
    pub fn find(&mut self, message: &Message, groups: &Groups<'_>, found: &mut Vec<(u64, T)>) {
        self.find_unsorted(message, groups, found);
        found.sort_unstable_by_key(|&(since, _)| since);
    }

    /// As `find`, in any order. Each holder comes with a number that tells its age.
    pub fn find_unsorted(
        &mut self,
        message: &Message,
        groups: &Groups<'_>,
        found: &mut Vec<(u64, T)>,
    ) {
        found.clear();
        if self.is_empty() {
            return;
        }
        self.candidates.clear();
        self.tree.collect(message, groups, &mut self.candidates);
        self.candidates.sort_unstable();
        self.candidates.dedup();
        let entries = self.candidates.iter().filter_map(|&id| self.entries[id as usize].as_ref());
        for entry in entries.filter(|entry| entry.filter.matches_among(message, groups)) {
            found.extend(entry.holders.iter().map(|(&holder, &since)| (since, holder)));
        }
    }
}

#[cfg(test)]
mod tests;
