//! Bounded histories of messages, each under a name.

use std::collections::VecDeque;

use hashlink::LinkedHashMap;

use crate::message::{Message, Timestamp};
use crate::router::persistence::{Change, HistoryKind, Journal, Key, Record};
use crate::syntax::Name;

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
    /// The history that has been quiet for longest comes first.
    by_name: LinkedHashMap<Name, VecDeque<HistoryEntry>>,
    serial: u64,
    bytes: usize,
    kind: HistoryKind,
}

impl Histories {
    pub fn new(kind: HistoryKind, length: usize) -> Self {
        Histories { length, by_name: LinkedHashMap::new(), serial: 0, bytes: 0, kind }
    }

    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// The history with this name, oldest first.
    pub fn of(&self, name: &str) -> impl DoubleEndedIterator<Item = &HistoryEntry> + use<'_> {
        self.by_name.get(&Name::from(name)).into_iter().flatten()
    }

    pub fn keep(
        &mut self,
        name: &str,
        message: &Message,
        readers: Vec<Name>,
        at: Timestamp,
        journal: &mut Journal,
    ) {
        let (kind, number) = (self.kind, self.serial + 1);
        journal.note_channel(|| Record::History {
            kind,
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
        let name = Name::from(name);
        self.by_name.to_back(&name);
        let history = self.by_name.entry(name.clone()).or_insert_with(VecDeque::new);
        history.push_back(entry);
        if history.len() > self.length {
            self.forget_oldest(&name, journal);
        }
        while self.bytes > MAX_BYTES || self.by_name.len() > MAX_NAMES {
            let Some(quietest) = self.by_name.keys().next().cloned() else { break };
            self.forget_oldest(&quietest, journal);
        }
    }

    fn forget_oldest(&mut self, name: &Name, journal: &mut Journal) {
        let Some(history) = self.by_name.get_mut(name) else { return };
        let Some(oldest) = history.pop_front() else { return };
        self.bytes -= oldest.weight();
        journal.note_channel(|| Change::Remove(Key::history(self.kind, oldest.serial)));
        if history.is_empty() {
            self.by_name.remove(name);
        }
    }

    pub fn forget(&mut self, name: &Name, journal: &mut Journal) {
        while self.by_name.contains_key(name) {
            self.forget_oldest(name, journal);
        }
    }
}
