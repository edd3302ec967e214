//! Tombstones. A tombstone records that a responder's part in a question has ended, so that a reply
//! which comes after that is recognised and dropped.
//!
//! A tombstone holds hashes of names and not ids, since a responder or an asker that has left may connect
//! again before the answer comes. Each asker's tombstones are queued apart from
//! the others', so that one busy asker cannot push out those of a quiet one.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;

use crate::conversation::reply::ReplyKind;
use crate::message::{Message, Timestamp};

const LIFETIME: Duration = Duration::from_secs(600);
/// When there are this many, the longest queues are shortened until a quarter of them have gone.
const MAX_TOMBSTONES: usize = 200_000;
/// How many are kept for all the owners that have left.
const MAX_OF_DEPARTED: usize = 4096;
/// How many askers of one label are looked at, for a reply that names none.
const MAX_ASKERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Tombstone<A> {
    /// The asker was told that no answer came, or has called the question off, so no reply may reach
    /// it now. `gist` is the hash of what was asked.
    Over { gist: u64 },
    /// The question ended without this responder, because another settled it, the asker left, or
    /// the facilitator was restarted. Its replies pass to `asker` as ordinary messages, until it
    /// has finished or the label is used for something else.
    Spare { gist: u64, asker: Option<A>, has_many_answers: bool },
    /// The responder has finished its part in a round. The round's `eos` reports that, so the
    /// responder's own `eos`, `sorry` or `error` would look like a second end.
    FinishedRound,
}

impl<A: PartialEq> Tombstone<A> {
    /// Whether `reply` to `to` is the last that a spare responder had to give.
    pub fn is_spent_by(&self, to: Option<A>, reply: &Message) -> bool {
        let Tombstone::Spare { asker, has_many_answers, .. } = self else { return false };
        to.is_some() && *asker == to && ReplyKind::of(reply).finishes(*has_many_answers)
    }

    /// The hash of the question that may still be answered, if one may.
    pub fn gist(self) -> Option<u64> {
        match self {
            Tombstone::Over { gist } | Tombstone::Spare { gist, .. } => Some(gist),
            Tombstone::FinishedRound => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TombstoneKey {
    pub responder_hash: u64,
    pub label_hash: u64,
    pub asker_hash: u64,
}

#[derive(Clone, Debug)]
struct Entry<A> {
    kind: Tombstone<A>,
    written: Timestamp,
    has_had_reply: bool,
    /// Tells this tombstone from an earlier one with the same key.
    serial: u32,
}

impl<A> Entry<A> {
    fn is_live(&self, now: Timestamp) -> bool {
        now.since(self.written) < LIFETIME
    }
}

/// Keys and serial numbers, oldest first. Some may have been erased or written again since.
type Queue = VecDeque<(TombstoneKey, u32)>;

#[derive(Clone, Debug)]
pub(super) struct Tombstones<A> {
    by_key: BTreeMap<TombstoneKey, Entry<A>>,
    /// For each owner, a queue for the ends of rounds and one for the rest. Owners that have left
    /// share the queue of `None`.
    queues: HashMap<(Option<A>, bool), Queue>,
    /// The length of all queues together.
    queued: usize,
    /// How many were left by the last eviction.
    survivors: usize,
    serial: u32,
}

impl<A> Default for Tombstones<A> {
    fn default() -> Self {
        let (by_key, queues) = (BTreeMap::new(), HashMap::default());
        Tombstones { by_key, queues, queued: 0, survivors: 0, serial: 0 }
    }
}

impl<A: Copy + Ord + Hash> Tombstones<A> {
    /// Adds a tombstone for a question of `owner`'s.
    pub fn write(&mut self, owner: A, key: TombstoneKey, kind: Tombstone<A>, now: Timestamp) {
        let is_end_of_round = kind == Tombstone::FinishedRound;
        // An earlier question's answer may still come.
        let is_over =
            |old: &Entry<A>| matches!(old.kind, Tombstone::Over { .. }) && old.is_live(now);
        if !matches!(kind, Tombstone::Over { .. }) && self.by_key.get(&key).is_some_and(is_over) {
            return;
        }
        self.serial = self.serial.wrapping_add(1);
        self.by_key
            .insert(key, Entry { kind, written: now, has_had_reply: false, serial: self.serial });
        let queue = self.queues.entry((Some(owner), is_end_of_round)).or_default();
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

    /// Notes that a late reply has come.
    pub fn note_reply(&mut self, key: TombstoneKey) {
        if let Some(entry) = self.by_key.get_mut(&key) {
            entry.has_had_reply = true;
        }
    }

    /// Whether the reply that a tombstone is for has yet to come.
    #[cfg(feature = "cluster")]
    pub fn is_awaited(&self, key: TombstoneKey) -> bool {
        self.by_key.get(&key).is_some_and(|entry| !entry.has_had_reply)
    }

    pub fn erase(&mut self, key: TombstoneKey) {
        self.by_key.remove(&key);
    }

    /// Has the replies of a spare responder count as late from now on.
    pub fn make_over(&mut self, key: TombstoneKey) {
        if let Some(entry) = self.by_key.get_mut(&key)
            && let Tombstone::Spare { gist, .. } = entry.kind
        {
            entry.kind = Tombstone::Over { gist };
        }
    }

    /// Removes a tombstone because its label is being used for a new question, unless it is for the
    /// same `gist` and its late reply is still to come.
    pub fn erase_unless_awaited(&mut self, key: TombstoneKey, gist: u64) {
        let is_spent = |entry: &Entry<A>| entry.kind.gist() != Some(gist) || entry.has_had_reply;
        if self.by_key.get(&key).is_some_and(is_spent) {
            self.erase(key);
        }
    }

    /// The tombstones for this responder and label: that of one asker, or else those of the first few.
    pub fn under(
        &self,
        responder_hash: u64,
        label_hash: u64,
        asker_hash: Option<u64>,
        now: Timestamp,
    ) -> impl Iterator<Item = (TombstoneKey, Tombstone<A>)> {
        let key = |asker_hash| TombstoneKey { responder_hash, label_hash, asker_hash };
        let fitting =
            self.by_key.range(key(asker_hash.unwrap_or(0))..=key(asker_hash.unwrap_or(u64::MAX)));
        let live = fitting.take(MAX_ASKERS).filter(move |(_, entry)| entry.is_live(now));
        live.map(|(key, entry)| (*key, entry.kind))
    }

    /// Takes over the tombstones of an owner that has gone, for whoever takes its name next.
    pub fn forget(&mut self, owner: A) {
        let ends = self.queues.remove(&(Some(owner), true)).unwrap_or_default();
        self.queued -= ends.len();
        remove_all(&mut self.by_key, ends);
        if let Some(rest) = self.queues.remove(&(Some(owner), false)) {
            let departed = self.queues.entry((None, false)).or_default();
            departed.extend(rest);
            let excess = departed.len().saturating_sub(MAX_OF_DEPARTED);
            self.queued -= excess;
            remove_all(&mut self.by_key, departed.drain(..excess));
            departed.shrink_to(2 * MAX_OF_DEPARTED);
        }
        self.survivors = self.survivors.min(self.queued);
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn has_no_owners(&self) -> bool {
        self.queues.keys().all(|(owner, _)| owner.is_none())
    }
}

fn remove_all<A>(
    by_key: &mut BTreeMap<TombstoneKey, Entry<A>>,
    queued: impl IntoIterator<Item = (TombstoneKey, u32)>,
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

    #[test]
    fn twenty_busy_askers_push_out_only_their_own_tombstones() {
        let (mut tombstones, now) = (Tombstones::default(), Timestamp::UNIX_EPOCH);
        let over = Tombstone::Over { gist: 0 };
        let mut write = |asker: u64, label_hash| {
            let key = TombstoneKey { responder_hash: 0, label_hash, asker_hash: asker };
            tombstones.write(asker, key, over, now);
        };
        for label in 0..1000 {
            write(0, label);
        }
        for label in 0..300_000 {
            write(1 + label % 20, label);
        }
        let find = |asker, label| {
            tombstones.under(0, label, Some(asker), now).next().map(|(_, kind)| kind)
        };
        assert!((0..1000).all(|label| find(0, label).is_some()));
        assert_eq!((find(1, 0), find(20, 299_999)), (None, Some(over)));
        assert!(tombstones.by_key.len() < MAX_TOMBSTONES);
        for asker in 0..=20 {
            tombstones.forget(asker);
        }
        assert!(tombstones.has_no_owners() && tombstones.by_key.len() == MAX_OF_DEPARTED);
    }
}
