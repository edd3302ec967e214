//! Bounded histories of messages, each under a name.

use std::collections::{BTreeMap, VecDeque};

use indexmap::IndexMap;

use crate::message::{Message, Timestamp};
use crate::router::persistence::{Change, Journal, Key, Record, Shelf};
use crate::syntax::{Caseless, Name};

/// When either of these limits is passed, the history that has been quiet for longest loses its oldest messages.
const MAX_NAMES: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub(crate) struct HistoryEntry {
    pub message: Message,
    pub at: Timestamp,
    /// Who received it, where that decides who may see it.
    pub readers: Vec<Name>,
    pub(super) serial: u64,
}

impl HistoryEntry {
    fn weight(&self) -> usize {
        self.message.weight() + size_of_val(self.readers.as_slice())
    }
}

#[derive(Debug)]
pub(crate) struct Histories {
    /// How many messages each history keeps.
    pub length: usize,
    by_name: IndexMap<Name, VecDeque<HistoryEntry>>,
    /// Each name, under the serial number of its newest message.
    by_activity: BTreeMap<u64, Name>,
    serial: u64,
    bytes: usize,
    shelf: Shelf,
}

impl Histories {
    pub fn new(shelf: Shelf, length: usize) -> Self {
        Histories {
            length,
            by_name: IndexMap::new(),
            by_activity: BTreeMap::new(),
            serial: 0,
            bytes: 0,
            shelf,
        }
    }

    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// The history with this name, oldest first.
    pub fn of(&self, name: &str) -> impl DoubleEndedIterator<Item = &HistoryEntry> + use<'_> {
        self.by_name.get(&Caseless(name)).into_iter().flatten()
    }

    pub fn keep(
        &mut self,
        name: &str,
        message: &Message,
        readers: Vec<Name>,
        at: Timestamp,
        journal: &mut Journal,
    ) {
        let (shelf, number) = (self.shelf, self.serial + 1);
        journal.note_channel(|| Record::Past {
            shelf,
            name: name.into(),
            number,
            at,
            readers: readers.clone(),
            message: message.clone(),
        });
        self.insert(
            name,
            HistoryEntry { message: message.clone(), at, readers, serial: number },
            journal,
        );
    }

    /// Adds an entry, whose serial number must be greater than any so far.
    pub(super) fn insert(&mut self, name: &str, entry: HistoryEntry, journal: &mut Journal) {
        self.serial = entry.serial;
        self.bytes += entry.weight();
        let history = self.by_name.entry(name.into()).or_default();
        if let Some(newest) = history.back() {
            self.by_activity.remove(&newest.serial);
        }
        history.push_back(entry);
        let is_too_long = history.len() > self.length;
        self.by_activity.insert(self.serial, name.into());
        if is_too_long {
            self.forget_oldest(&name.into(), journal);
        }
        while self.bytes > MAX_BYTES || self.by_name.len() > MAX_NAMES {
            let Some(quietest) = self.by_activity.values().next().cloned() else { break };
            self.forget_oldest(&quietest, journal);
        }
    }

    fn forget_oldest(&mut self, name: &Name, journal: &mut Journal) {
        let Some(history) = self.by_name.get_mut(name) else { return };
        let Some(oldest) = history.pop_front() else { return };
        self.bytes -= oldest.weight();
        journal.note_channel(|| Change::Remove(Key::past(self.shelf, oldest.serial)));
        if history.is_empty() {
            self.by_name.swap_remove(name);
            self.by_activity.remove(&oldest.serial);
        }
    }

    pub fn forget(&mut self, name: &Name, journal: &mut Journal) {
        while self.by_name.contains_key(name) {
            self.forget_oldest(name, journal);
        }
    }
}
