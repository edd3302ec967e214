//! The journal: the list of changes that the store has yet to collect.

use std::task::Waker;

use serde_json::Value;

use super::records::Change;
use crate::router::failure::BusError;

/// A journal that weighs this much is full. Whoever adds to it then waits for the store.
const MAX_BYTES: usize = 4 << 20;
/// serde_json reads 128 levels, and a stored value may be wrapped in a few more.
const MAX_JSON_DEPTH: usize = 120;

#[derive(Debug, Default)]
pub(crate) struct Journal {
    /// Wakes the store. Without a store, nothing is written down.
    store: Option<Waker>,
    /// Whether the store keeps histories, conversations and values, beside durable agents.
    keeps_channels: bool,
    changes: Vec<Change>,
    /// What the changes weigh, with whatever else is held until they are stored.
    bytes: usize,
}

impl Journal {
    #[cfg(feature = "store")]
    pub(super) fn new(store: Waker, keeps_channels: bool) -> Self {
        Journal { store: Some(store), keeps_channels, ..Journal::default() }
    }

    pub fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// Writes down a change to a durable agent or its mail.
    pub fn note<C: Into<Change>>(&mut self, change: impl FnOnce() -> C) {
        let Some(store) = &self.store else { return };
        if self.changes.is_empty() {
            store.wake_by_ref();
        }
        let change = change().into();
        self.bytes += change.weight();
        self.changes.push(change);
    }

    /// Writes down a change to what a channel remembers, if the store keeps that.
    pub(in crate::router) fn note_channel<C: Into<Change>>(&mut self, change: impl FnOnce() -> C) {
        if self.keeps_channels {
            self.note(change);
        }
    }

    /// Refuses a value that could be stored, and then not loaded.
    pub(in crate::router) fn check(&self, value: &Value) -> Result<(), BusError> {
        if self.keeps_channels && !is_shallow(value) {
            return Err(BusError::Limit(format!(
                "a stored value can be at most {MAX_JSON_DEPTH} levels deep"
            )));
        }
        Ok(())
    }

    /// The journal's weight. It grows with each change, until the store collects them.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts memory that the router's owner holds until the present changes are stored.
    pub fn charge(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    #[cfg(feature = "store")]
    pub(super) fn take_changes(&mut self) -> Vec<Change> {
        self.bytes = 0;
        std::mem::take(&mut self.changes)
    }
}

/// Whether serde_json would read this value back, inside a message or not.
pub(crate) fn is_shallow(value: &Value) -> bool {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(items) => levels > 0 && items.values().all(|item| fits(item, levels - 1)),
            _ => true,
        }
    }
    fits(value, MAX_JSON_DEPTH)
}
