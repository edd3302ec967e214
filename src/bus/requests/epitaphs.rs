//! What is remembered of questions that have ended, so that stragglers are recognised.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Triple;
use crate::message::Timestamp;

const LIFETIME: Duration = Duration::from_secs(600);
const MAX_EPITAPHS: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Epitaph {
    /// The asker was told that no answer came, so none may come now.
    TimedOut,
    /// The agent's part in a round is over, so its own `eos` would only confuse the asker.
    FinishedRound,
}

#[derive(Debug, Default)]
pub(super) struct Epitaphs {
    /// Each with its place in the whole sequence of those written, and its time.
    by_triple: BTreeMap<Triple, (Epitaph, u64, Timestamp)>,
    oldest_first: VecDeque<Triple>,
    forgotten: u64,
}

impl Epitaphs {
    pub fn write(&mut self, triple: Triple, epitaph: Epitaph, now: Timestamp) {
        let place = self.forgotten + self.oldest_first.len() as u64;
        self.by_triple.insert(triple, (epitaph, place, now));
        self.oldest_first.push_back(triple);
        if self.oldest_first.len() >= MAX_EPITAPHS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            if self.by_triple.get(&oldest).is_some_and(|(_, place, _)| *place == self.forgotten) {
                self.by_triple.remove(&oldest);
            }
            self.forgotten += 1;
        }
    }

    pub fn erase(&mut self, triple: Triple) {
        self.by_triple.remove(&triple);
    }

    pub fn find(&self, (first, last): (Triple, Triple), now: Timestamp) -> Option<Epitaph> {
        let (_, (epitaph, _, written)) = self.by_triple.range(first..=last).next()?;
        (now.since(*written) < LIFETIME).then_some(*epitaph)
    }
}
