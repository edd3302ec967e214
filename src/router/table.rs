//! A table with small, cheap keys that are never used twice.

use std::marker::PhantomData;

const SLOT_BITS: u32 = 24;

/// A key has a serial number in its high bits and an index into the table in its low bits. So keys
/// sort by age, and the key of an entry that has gone finds nothing.
pub(crate) trait Key: Copy {
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;

    #[inline]
    fn slot(self) -> usize {
        (self.bits() & ((1 << SLOT_BITS) - 1)) as usize
    }
}

macro_rules! key {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub u64);

        impl $crate::router::table::Key for $name {
            fn from_bits(bits: u64) -> Self {
                $name(bits)
            }

            #[inline]
            fn bits(self) -> u64 {
                self.0
            }
        }
    };
}
pub(super) use key;

/// Hands out keys.
#[derive(Debug, Default)]
pub(super) struct Keys {
    serial: u64,
    slots: u64,
    free: Vec<u32>,
}

impl Keys {
    /// Callers keep the number of live keys below this.
    pub const MAX_LIVE: usize = 1 << SLOT_BITS;

    pub fn take<K: Key>(&mut self) -> K {
        let slot = self.free.pop().map_or(self.slots, u64::from);
        self.slots = self.slots.max(slot + 1);
        self.serial += 1;
        K::from_bits(self.serial << SLOT_BITS | slot)
    }

    pub fn give_back(&mut self, key: impl Key) {
        self.free.push(key.slot() as u32);
    }

    /// A key that sorts after all that have been taken and before all that will be.
    pub fn watermark<K: Key>(&self) -> K {
        K::from_bits(((self.serial + 1) << SLOT_BITS) - 1)
    }
}

#[derive(Debug)]
pub(crate) struct Table<K, V> {
    slots: Vec<Option<(u64, V)>>,
    len: usize,
    key: PhantomData<K>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Table { slots: Vec::new(), len: 0, key: PhantomData }
    }
}

impl<K: Key, V> Table<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.slots.len() <= key.slot() {
            self.slots.resize_with(key.slot() + 1, || None);
        }
        self.len += usize::from(self.slots[key.slot()].replace((key.bits(), value)).is_none());
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        let (bits, value) = self.slots.get(key.slot())?.as_ref()?;
        (*bits == key.bits()).then_some(value)
    }

    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let (bits, value) = self.slots.get_mut(key.slot())?.as_mut()?;
        (*bits == key.bits()).then_some(value)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let (_, value) =
            self.slots.get_mut(key.slot())?.take_if(|(bits, _)| *bits == key.bits())?;
        self.len -= 1;
        Some(value)
    }

    /// Every entry, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.slots.iter().flatten().map(|(bits, value)| (K::from_bits(*bits), value))
    }

    /// Every entry, oldest first.
    pub fn by_age(&self) -> Vec<(K, &V)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_key(|(key, _)| key.bits());
        entries
    }
}
