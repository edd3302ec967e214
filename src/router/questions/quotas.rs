//! The limit on open questions. Agents that share a mailbox, or a node, share one quota.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::conversation::QuestionId;
use crate::router::members::Location;

#[derive(Default)]
struct Quota {
    /// How many open questions have deadlines.
    timed: usize,
    /// Those without deadlines, oldest first.
    untimed: BTreeSet<QuestionId>,
}

pub(super) struct Quotas {
    by_location: HashMap<Location, Quota>,
    /// The limit, which holds once for questions with deadlines and once for those without.
    pub most: usize,
}

impl Quotas {
    pub fn new(most: usize) -> Self {
        Quotas { by_location: HashMap::default(), most }
    }

    /// Whether one more question with a deadline would be too many.
    pub fn is_full(&self, payer: Location) -> bool {
        self.by_location.get(&payer).map_or(0, |quota| quota.timed) >= self.most
    }

    /// Counts a new question. If that makes too many without deadlines, returns the oldest of them.
    pub fn add(&mut self, payer: Location, id: QuestionId, is_timed: bool) -> Option<QuestionId> {
        let quota = self.by_location.entry(payer).or_default();
        if is_timed {
            quota.timed += 1;
            return None;
        }
        let is_full = quota.untimed.len() >= self.most;
        let oldest = if is_full { quota.untimed.first().copied() } else { None };
        quota.untimed.insert(id);
        oldest
    }

    pub fn oldest_untimed(&self, payer: Location) -> Option<QuestionId> {
        self.by_location.get(&payer)?.untimed.first().copied()
    }

    pub fn remove(&mut self, payer: Location, id: QuestionId, is_timed: bool) {
        let Some(quota) = self.by_location.get_mut(&payer) else { return };
        if is_timed {
            quota.timed -= 1;
        } else {
            quota.untimed.remove(&id);
        }
    }

    /// Drops the entry of a payer that has no open question.
    pub fn tidy(&mut self, payer: Location) {
        if self.by_location.get(&payer).is_some_and(|own| own.timed + own.untimed.len() == 0) {
            self.by_location.remove(&payer);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_location.is_empty()
    }
}
