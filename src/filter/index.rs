//! Finds the filters that a message passes without trying them all.
//!
//! Each filter is filed under one *anchor*: a value that a message must have in some place in
//! order to pass. A lookup visits only the places that anchors use, and tries only the filters
//! filed under the values that it finds there.

mod anchor;
mod tree;

use std::collections::HashMap;
use std::hash::Hash;

use indexmap::IndexMap;
use slotmap::SlotMap;

use super::memo::Memo;
use super::{Filter, Groups};
use crate::message::Message;
use anchor::Anchor;
use tree::{FilterId, Tree};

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
    entries: SlotMap<FilterId, Entry<T>>,
    by_text: HashMap<FilterText, FilterId>,
    tree: Tree,
    insertions: u64,
    candidates: Vec<FilterId>,
}

/// What makes two filters the same. An advert accepts more than a pattern that is spelled alike.
#[derive(PartialEq, Eq, Hash)]
struct FilterText {
    text: Box<str>,
    is_advert: bool,
}

impl FilterText {
    fn of(filter: &Filter) -> Self {
        FilterText { text: filter.as_str().into(), is_advert: filter.offer().is_some() }
    }
}

impl<T> Default for FilterIndex<T> {
    fn default() -> Self {
        FilterIndex {
            entries: SlotMap::with_key(),
            by_text: HashMap::new(),
            tree: Tree::default(),
            insertions: 0,
            candidates: Vec::new(),
        }
    }
}

impl<T: Copy + Eq + Hash> FilterIndex<T> {
    pub fn is_empty(&self) -> bool {
        self.by_text.is_empty()
    }

    pub fn insert(&mut self, filter: &Filter, holder: T) {
        let known = self.by_text.get(&FilterText::of(filter)).copied();
        let id = known.unwrap_or_else(|| self.add_filter(filter));
        self.insertions += 1;
        self.entries[id].holders.entry(holder).or_insert(self.insertions);
    }

    /// Adds a new filter under whichever of its anchors has the fewest filters, and returns its id.
    fn add_filter(&mut self, filter: &Filter) -> FilterId {
        let anchors = anchor::of(filter).into_iter();
        let anchor = anchors.min_by_key(|anchor| self.tree.count_at(anchor)).unwrap_or_default();
        self.file(Entry { filter: filter.clone(), anchor, holders: IndexMap::new() })
    }

    fn file(&mut self, entry: Entry<T>) -> FilterId {
        let text = FilterText::of(&entry.filter);
        let id = self.entries.insert(entry);
        self.tree.insert(&self.entries[id].anchor, id);
        self.by_text.insert(text, id);
        id
    }

    pub fn remove(&mut self, filter: &Filter, holder: T) {
        let text = FilterText::of(filter);
        let Some(&id) = self.by_text.get(&text) else { return };
        let entry = &mut self.entries[id];
        entry.holders.swap_remove(&holder);
        if entry.holders.is_empty() {
            self.tree.remove(&entry.anchor, id);
            self.by_text.remove(&text);
            self.entries.remove(id);
            self.give_back_room();
        }
    }

    /// Shrinks the tables, once most of the filters that they grew for have gone.
    fn give_back_room(&mut self) {
        const KEPT_ROOM: usize = 1024;
        if self.entries.capacity() <= KEPT_ROOM.max(8 * self.entries.len()) {
            return;
        }
        let old = std::mem::take(self);
        self.insertions = old.insertions;
        for (_, entry) in old.entries {
            self.file(entry);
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
        let memo = Memo::default();
        let entries = self.candidates.iter().filter_map(|&id| self.entries.get(id));
        for entry in entries.filter(|entry| entry.filter.matches_with(message, groups, &memo)) {
            found.extend(entry.holders.iter().map(|(&holder, &since)| (since, holder)));
        }
    }
}

#[cfg(test)]
mod tests;
