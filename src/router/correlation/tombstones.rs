//! Tombstones. A tombstone records that a responder's part in a question has ended, so that a reply
//! which comes after that is recognised and dropped.
//!
//! A tombstone holds a hash of its responder's name and not its id, since a responder that was reported as
//! disconnected may connect again and then answer. Each asker's tombstones are queued apart from
//! the others', so that one busy asker cannot push out those of a quiet one.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::HashMap;

use crate::message::Timestamp;
use crate::router::members::AgentId;
use crate::router::table::Id;

const LIFETIME: Duration = Duration::from_secs(600);
/// When there are this many, the longest queues are shortened until a quarter of them have gone.
const MAX_TOMBSTONES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Tombstone {
    /// The asker was told that no answer came, so no reply may reach it now.
    Failed,
    /// The responder has finished its part in a round. The round's `eos` reports that, so the
    /// responder's own `eos`, `sorry` or `error` would look like a second end.
    FinishedRound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TombstoneKey {
    pub responder_hash: u64,
    pub label_hash: u64,
    pub asker: AgentId,
}

#[derive(Debug)]
struct Entry {
    kind: Tombstone,
    written: Timestamp,
    /// Tells this tombstone from an earlier one with the same key.
    serial: u64,
}

/// Keys and serial numbers, oldest first. Some may have been erased or written again since.
type Queue = VecDeque<(TombstoneKey, u64)>;

#[derive(Debug, Default)]
pub(super) struct Tombstones {
    by_key: BTreeMap<TombstoneKey, Entry>,
    queues: HashMap<(AgentId, Tombstone), Queue>,
    /// The length of all queues together.
    queued: usize,
    /// How many were left by the last eviction.
    survivors: usize,
    serial: u64,
}

impl Tombstones {
    /// Adds a tombstone for a question of `owner`'s.
    pub fn write(&mut self, owner: AgentId, key: TombstoneKey, kind: Tombstone, now: Timestamp) {
        self.serial += 1;
        self.by_key.insert(key, Entry { kind, written: now, serial: self.serial });
        let queue = self.queues.entry((owner, kind)).or_default();
        queue.push_back((key, self.serial));
        self.queued += 1;
        if self.queued >= MAX_TOMBSTONES.max(self.survivors + MAX_TOMBSTONES / 4) {
            self.evict();
        }
    }

    /// Cuts every queue down to one length, the greatest that frees a quarter of the room.
    /// Each keeps at least its newest tombstone.
    fn evict(&mut self) {
        let mut lengths: Vec<usize> = self.queues.values().map(Queue::len).collect();
        lengths.sort_unstable();
        let mut room = MAX_TOMBSTONES / 4 * 3;
        let mut longest = usize::MAX;
        for (done, length) in lengths.iter().enumerate() {
            let share = room / (lengths.len() - done);
            if *length > share {
                longest = share.max(1);
                break;
            }
            room -= length;
        }
        for queue in self.queues.values_mut() {
            let excess = queue.len().saturating_sub(longest);
            self.queued -= excess;
            remove_all(&mut self.by_key, queue.drain(..excess));
            queue.shrink_to(2 * queue.len());
        }
        self.survivors = self.queued;
    }

    /// Removes a tombstone, because its label is being used for a new question.
    pub fn erase(&mut self, key: TombstoneKey) {
        self.by_key.remove(&key);
    }

    /// The tombstone for this responder and label: that of `asker`, or else that of any asker.
    pub fn find(
        &self,
        responder_hash: u64,
        label_hash: u64,
        asker: Option<AgentId>,
        now: Timestamp,
    ) -> Option<Tombstone> {
        let key = |asker| TombstoneKey { responder_hash, label_hash, asker };
        let first = key(asker.unwrap_or(AgentId::lowest()));
        let last = key(asker.unwrap_or(AgentId::highest()));
        let mut entries = self.by_key.range(first..=last).map(|(_, entry)| entry);
        entries.find(|entry| now.since(entry.written) < LIFETIME).map(|entry| entry.kind)
    }

    /// Removes the tombstones of an asker that has gone for good.
    pub fn forget(&mut self, owner: AgentId) {
        for kind in [Tombstone::Failed, Tombstone::FinishedRound] {
            let queue = self.queues.remove(&(owner, kind)).unwrap_or_default();
            self.queued -= queue.len();
            remove_all(&mut self.by_key, queue);
        }
        self.survivors = self.survivors.min(self.queued);
    }

    pub fn is_empty(&self) -> bool {
        self.queued == 0 && self.by_key.is_empty()
    }
}

fn remove_all(
    by_key: &mut BTreeMap<TombstoneKey, Entry>,
    queued: impl IntoIterator<Item = (TombstoneKey, u64)>,
) {
    for (key, serial) in queued {
        if by_key.get(&key).is_some_and(|entry| entry.serial == serial) {
            by_key.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::router::table::Registry;

    #[test]
    fn twenty_busy_askers_push_out_only_their_own_tombstones() {
        let (mut tombstones, now) = (Tombstones::default(), Timestamp::UNIX_EPOCH);
        let mut agents = Registry::<AgentId, ()>::default();
        let askers = [(); 21].map(|()| agents.add(()));
        let mut write = |asker: u64, label_hash| {
            let asker = askers[asker as usize];
            let key = TombstoneKey { responder_hash: 0, label_hash, asker };
            tombstones.write(asker, key, Tombstone::Failed, now);
        };
        for label in 0..1000 {
            write(0, label);
        }
        for label in 0..300_000 {
            write(1 + label % 20, label);
        }
        let find = |asker: usize, label| tombstones.find(0, label, Some(askers[asker]), now);
        assert!((0..1000).all(|label| find(0, label).is_some()));
        assert_eq!((find(1, 0), find(20, 299_999)), (None, Some(Tombstone::Failed)));
        assert!(tombstones.by_key.len() < MAX_TOMBSTONES);
        for asker in askers {
            tombstones.forget(asker);
        }
        assert!(tombstones.is_empty());
    }
}
