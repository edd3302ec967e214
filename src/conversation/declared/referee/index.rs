//! Finds the runs that a message may belong to.
//!
//! A key is a randomly seeded hash of a label or conversation and the agents that use it. So an
//! entry is small, however long those are.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::run::RunId;
use crate::syntax::Caseless;

/// Stands in a key for an agent that is not known, such as whoever takes a third role.
pub(super) const ANYONE: &str = "";

#[derive(Debug, Default)]
pub(super) struct Index {
    hasher: RandomState,
    entries: HashMap<u64, Entry>,
}

#[derive(Debug, Default)]
struct Entry {
    /// Oldest first.
    runs: SmallVec<[RunId; 2]>,
    /// Whether a message outside these runs has since used the same label.
    is_reused: bool,
}

impl Index {
    pub fn agent_key(&self, agent: &str) -> u64 {
        self.hasher.hash_one(Caseless(agent))
    }

    pub fn label_key(&self, sender: &str, receiver: &str, label: &str) -> u64 {
        self.hasher.hash_one((Caseless(sender), Caseless(receiver), Caseless(label)))
    }

    /// It is the same whichever of the two agents speaks.
    pub fn conversation_key(&self, one: &str, other: &str, conversation: &str) -> u64 {
        let [one, other] = [one, other].map(|agent| self.agent_key(agent));
        self.hasher.hash_one((Caseless(conversation), one.min(other), one.max(other)))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn runs(&self, key: u64) -> &[RunId] {
        self.entries.get(&key).map_or(&[], |entry| &entry.runs)
    }

    /// Files a run under a key, and returns whether it is new there.
    pub fn insert(&mut self, key: u64, run: RunId) -> bool {
        let entry = self.entries.entry(key).or_default();
        let Err(place) = entry.runs.binary_search(&run) else { return false };
        entry.runs.insert(place, run);
        true
    }

    pub fn remove(&mut self, key: u64, run: RunId) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        if let Ok(place) = entry.runs.binary_search(&run) {
            entry.runs.remove(place);
        }
        if entry.runs.is_empty() {
            self.entries.remove(&key);
        }
    }

    pub fn is_reused(&self, key: u64) -> bool {
        self.entries.get(&key).is_some_and(|entry| entry.is_reused)
    }

    pub fn set_reused(&mut self, key: u64, is_reused: bool) {
        if let Some(entry) = self.entries.get_mut(&key) {
            entry.is_reused = is_reused;
        }
    }
}
