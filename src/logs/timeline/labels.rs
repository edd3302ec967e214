//! The labels that have been given, and where.

use std::sync::Arc;

use indexmap::IndexMap;

use super::record::Origin;
use crate::message::Timestamp;

/// The size of the Bloom filter of forgotten labels: 4 MiB.
const FILTER_WORDS: usize = 1 << 19;

/// The last message that gave a label.
#[derive(Clone, Debug)]
pub(crate) struct LabelUse {
    pub position: usize,
    pub time: Option<Timestamp>,
    pub origin: Option<Arc<Origin>>,
}

/// Uses of labels, each under a hash. When it is full, it forgets the oldest half.
#[derive(Clone, Debug)]
pub(super) struct Labels {
    uses: IndexMap<u64, LabelUse, foldhash::fast::RandomState>,
    limit: usize,
    /// A Bloom filter, so that a forgotten label is never said not to have been given.
    forgotten: Vec<u64>,
}

/// The word of the filter that stands for a hash, and the three bits in it.
fn filter_bits(hash: u64) -> (usize, u64) {
    let bit = |shift: u32| 1 << ((hash >> shift) % 64);
    (hash as usize % FILTER_WORDS, bit(32) | bit(40) | bit(48))
}

impl Labels {
    pub fn with_limit(limit: usize) -> Self {
        Labels { uses: IndexMap::default(), limit, forgotten: Vec::new() }
    }

    pub fn insert(&mut self, hash: u64, label_use: LabelUse) {
        if self.uses.len() >= self.limit {
            self.forgotten.resize(FILTER_WORDS, 0);
            for (old, _) in self.uses.drain(..self.limit / 2) {
                let (word, bits) = filter_bits(old);
                self.forgotten[word] |= bits;
            }
        }
        self.uses.insert(hash, label_use);
    }

    pub fn get(&self, hash: u64) -> Option<&LabelUse> {
        self.uses.get(&hash)
    }

    pub fn may_have_had(&self, hash: u64) -> bool {
        let (word, bits) = filter_bits(hash);
        self.uses.contains_key(&hash)
            || self.forgotten.get(word).is_some_and(|word| word & bits == bits)
    }
}
