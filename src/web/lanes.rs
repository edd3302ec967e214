//! Which agents get lanes of their own.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::describe::printable;
use crate::logs::diagram::MAX_LANES;
use crate::syntax::Name;

/// When this many agents are counted, the less busy half is forgotten.
const MAX_COUNTED: usize = 10_000;

#[derive(Default)]
struct Uses {
    count: u64,
    /// The number of the last entry that names the agent.
    last: u64,
}

/// How often each agent is in a selection, in the order that they appear.
#[derive(Default)]
pub(super) struct Lanes(IndexMap<Name, Uses, foldhash::fast::RandomState>);

impl Lanes {
    pub fn count(&mut self, name: &str, number: u64) {
        if self.0.len() >= MAX_COUNTED {
            let mut is_kept = vec![false; self.0.len()];
            for index in self.busiest(MAX_COUNTED / 2) {
                is_kept[index] = true;
            }
            let mut is_kept = is_kept.into_iter();
            self.0.retain(|_, _| is_kept.next() == Some(true));
        }
        let uses = self.0.entry(name.into()).or_default();
        *uses = Uses { count: uses.count + 1, last: uses.last.max(number) };
    }

    /// Forgets the agents that no entry names from this number on.
    pub fn forget_before(&mut self, number: u64) {
        self.0.retain(|_, uses| uses.last >= number);
    }

    /// The busiest agents, in the order that they appear.
    pub fn names(&self) -> Vec<String> {
        let mut indexes = self.busiest(MAX_LANES);
        indexes.sort_unstable();
        let names = indexes.into_iter().filter_map(|index| self.0.get_index(index));
        names.map(|(name, _)| printable(name.as_str())).collect()
    }

    /// Whether there are more agents than lanes.
    pub fn is_crowded(&self) -> bool {
        self.0.len() > MAX_LANES
    }

    fn busiest(&self, count: usize) -> Vec<usize> {
        let mut indexes: Vec<_> = (0..self.0.len()).collect();
        indexes.sort_by_key(|index| Reverse(self.0[*index].count));
        indexes.truncate(count);
        indexes
    }
}
