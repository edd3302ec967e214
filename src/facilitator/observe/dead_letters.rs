//! The latest messages that could not be delivered.

use std::collections::{BTreeMap, VecDeque};

use crate::facilitator::trace::DeadLetter;

const MAX_KEPT: usize = 1000;
const MAX_KEPT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(in crate::facilitator) struct DeadLetters {
    kept: VecDeque<DeadLetter>,
    bytes: usize,
    /// How many there have ever been, by reason.
    counts: BTreeMap<&'static str, u64>,
}

impl DeadLetters {
    pub(super) fn keep(&mut self, letter: DeadLetter) {
        self.bytes += letter.message.weight();
        *self.counts.entry(letter.reason).or_default() += 1;
        self.kept.push_back(letter);
        while self.kept.len() > MAX_KEPT || self.bytes > MAX_KEPT_BYTES && self.kept.len() > 1 {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.message.weight());
        }
    }

    pub fn len(&self) -> usize {
        self.kept.len()
    }

    /// Those that are kept, oldest first.
    pub fn to_vec(&self) -> Vec<DeadLetter> {
        self.kept.iter().cloned().collect()
    }

    #[cfg(feature = "web")]
    pub fn counts(&self) -> &BTreeMap<&'static str, u64> {
        &self.counts
    }
}
