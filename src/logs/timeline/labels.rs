//! The labels that have been given, and where.

use std::sync::Arc;

use fastbloom::BloomFilter;
use hashlink::LruCache;

use super::record::Origin;
use crate::message::Timestamp;
use crate::syntax::Name;

/// The size of the Bloom filter of forgotten labels: 4 MiB.
const FILTER_BITS: usize = 8 * (4 << 20);
/// The bits that stand for one label. Three suit a filter of about eight million labels.
const FILTER_HASHES: u32 = 3;

/// The last message that gave a label.
#[derive(Clone, Debug)]
pub(crate) struct LabelUse {
    pub position: usize,
    pub time: Option<Timestamp>,
    pub origin: Option<Arc<Origin>>,
    pub giver: Name,
    /// Whether that message replied to another.
    pub is_reply: bool,
}

/// Uses of labels, each under a hash. When it is full, it forgets the oldest.
#[derive(Clone, Debug)]
pub(super) struct Labels {
    uses: LruCache<u64, LabelUse>,
    /// The labels that were dropped, so that none is ever said not to have been given.
    forgotten: Option<BloomFilter>,
}

impl Labels {
    pub fn with_limit(limit: usize) -> Self {
        Labels { uses: LruCache::new(limit), forgotten: None }
    }

    pub fn insert(&mut self, hash: u64, label_use: LabelUse) {
        if self.uses.len() == self.uses.capacity()
            && !self.uses.contains_key(&hash)
            && let Some((oldest, _)) = self.uses.remove_lru()
        {
            let empty = || BloomFilter::with_num_bits(FILTER_BITS).hashes(FILTER_HASHES);
            self.forgotten.get_or_insert_with(empty).insert_hash(oldest);
        }
        self.uses.insert(hash, label_use);
    }

    pub fn clear(&mut self) {
        *self = Labels::with_limit(self.uses.capacity());
    }

    pub fn get(&self, hash: u64) -> Option<&LabelUse> {
        self.uses.peek(&hash)
    }

    pub fn may_have_had(&self, hash: u64) -> bool {
        self.uses.contains_key(&hash)
            || self.forgotten.as_ref().is_some_and(|filter| filter.contains_hash(hash))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_label_given_longest_ago_is_dropped_but_still_known() {
        let mut random = fastrand::Rng::with_seed(1);
        let [a, b, c, never_given] = [(); 4].map(|()| random.u64(..));
        let mut labels = Labels::with_limit(2);
        for (position, hash) in [a, b, a, c].into_iter().enumerate() {
            labels.insert(
                hash,
                LabelUse { position, time: None, origin: None, giver: "a".into(), is_reply: false },
            );
        }
        let positions = [a, b, c].map(|hash| labels.get(hash).map(|it| it.position));
        assert_eq!(positions, [Some(2), None, Some(3)]);
        assert!(labels.may_have_had(b) && !labels.may_have_had(never_given));
    }
}
