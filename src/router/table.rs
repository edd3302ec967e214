//! Tables whose ids are never used twice, and sort by age.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use slotmap::{DefaultKey, SecondaryMap, SlotMap};

/// What every kind of id holds. Its serial number comes first, so that ids sort by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RawId {
    pub(super) serial: u64,
    slot: DefaultKey,
}

impl Hash for RawId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.serial.hash(state);
    }
}

/// The id of one kind of thing. The id of an entry that has gone finds nothing.
pub(crate) trait Id: Copy + Ord {
    fn from_raw(raw: RawId) -> Self;
    fn raw(self) -> RawId;

    /// Sorts before every id that is given out, and finds nothing.
    fn lowest() -> Self {
        Self::from_raw(RawId { serial: 0, slot: DefaultKey::default() })
    }

    /// Sorts after every id that is given out, and finds nothing.
    fn highest() -> Self {
        Self::from_raw(RawId { serial: u64::MAX, slot: DefaultKey::default() })
    }
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name($crate::router::table::RawId);

        impl $crate::router::table::Id for $name {
            fn from_raw(raw: $crate::router::table::RawId) -> Self {
                $name(raw)
            }

            fn raw(self) -> $crate::router::table::RawId {
                self.0
            }
        }
    };
}
pub(super) use id;

/// The table that gives out one kind of id.
#[derive(Debug)]
pub(super) struct Registry<K, V> {
    slots: SlotMap<DefaultKey, (u64, V)>,
    newest: K,
}

impl<K: Id, V> Default for Registry<K, V> {
    fn default() -> Self {
        Registry { slots: SlotMap::new(), newest: K::lowest() }
    }
}

impl<K: Id, V> Registry<K, V> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn add(&mut self, value: V) -> K {
        let serial = self.newest.raw().serial + 1;
        self.newest = K::from_raw(RawId { serial, slot: self.slots.insert((serial, value)) });
        self.newest
    }

    /// The last id that was given out. Its entry may have gone.
    pub fn newest(&self) -> K {
        self.newest
    }

    #[inline]
    pub fn get(&self, id: K) -> Option<&V> {
        self.slots.get(id.raw().slot).map(|(_, value)| value)
    }

    #[inline]
    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        self.slots.get_mut(id.raw().slot).map(|(_, value)| value)
    }

    pub fn remove(&mut self, id: K) -> Option<V> {
        self.slots.remove(id.raw().slot).map(|(_, value)| value)
    }

    /// Every entry, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.slots.iter().map(with_id)
    }

    /// Every entry, oldest first.
    pub fn by_age(&self) -> Vec<(K, &V)> {
        oldest_first(self.iter())
    }
}

/// More data under the ids that a [`Registry`] gives out.
#[derive(Debug)]
pub(crate) struct Table<K, V> {
    slots: SecondaryMap<DefaultKey, (u64, V)>,
    id: PhantomData<K>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Table { slots: SecondaryMap::new(), id: PhantomData }
    }
}

impl<K: Id, V> Table<K, V> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn insert(&mut self, id: K, value: V) {
        let RawId { serial, slot } = id.raw();
        self.slots.insert(slot, (serial, value));
    }

    #[inline]
    pub fn get(&self, id: K) -> Option<&V> {
        self.slots.get(id.raw().slot).map(|(_, value)| value)
    }

    #[inline]
    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        self.slots.get_mut(id.raw().slot).map(|(_, value)| value)
    }

    pub fn remove(&mut self, id: K) -> Option<V> {
        self.slots.remove(id.raw().slot).map(|(_, value)| value)
    }

    /// Every entry, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.slots.iter().map(with_id)
    }

    /// Every entry, oldest first.
    pub fn by_age(&self) -> Vec<(K, &V)> {
        oldest_first(self.iter())
    }
}

fn with_id<K: Id, V>((slot, (serial, value)): (DefaultKey, &(u64, V))) -> (K, &V) {
    (K::from_raw(RawId { serial: *serial, slot }), value)
}

fn oldest_first<K: Id, V>(entries: impl Iterator<Item = (K, V)>) -> Vec<(K, V)> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|(id, _)| *id);
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    id!(TestId);

    #[test]
    fn an_id_in_a_reused_slot_is_the_newest_and_the_old_one_finds_nothing() {
        let (mut names, mut ages) = (Registry::<TestId, _>::default(), Table::default());
        let (ann, bob) = (names.add("ann"), names.add("bob"));
        ages.insert(ann, 30);
        names.remove(ann);
        let eve = names.add("eve");
        assert_eq!(eve.raw().serial, 3);
        assert_eq!((names.get(ann), ages.get(eve)), (None, None));
        assert_eq!(names.by_age(), [(bob, &"bob"), (eve, &"eve")]);
        assert!(TestId::lowest() < ann && eve < TestId::highest());
        assert_eq!((names.get(TestId::lowest()), names.get(TestId::highest())), (None, None));
    }
}
