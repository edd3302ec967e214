//! What is remembered of questions that have ended, so that stragglers are recognised.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::CorrelationKey;
use crate::bus::AgentId;
use crate::message::Timestamp;

const LIFETIME: Duration = Duration::from_secs(600);
const MAX_EPITAPHS: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Tombstone {
    /// The asker was told that no answer came, so none may come now.
    TimedOut,
    /// The agent's part in a round is over, so its own `eos` would only confuse the asker.
    FinishedRound,
}

#[derive(Debug, Default)]
pub(super) struct Tombstones {
    /// Each with its place in the whole sequence of those written.
    by_triple: BTreeMap<CorrelationKey, (Tombstone, u64)>,
    oldest_first: VecDeque<(CorrelationKey, Timestamp)>,
    forgotten: u64,
}

impl Tombstones {
    pub fn write(&mut self, triple: CorrelationKey, epitaph: Tombstone, now: Timestamp) {
        let place = self.forgotten + self.oldest_first.len() as u64;
        self.by_triple.insert(triple, (epitaph, place));
        self.oldest_first.push_back((triple, now));
        self.expire(now);
    }

    fn expire(&mut self, now: Timestamp) {
        while let Some(&(oldest, written)) = self.oldest_first.front()
            && (self.oldest_first.len() >= MAX_EPITAPHS || now.since(written) >= LIFETIME)
        {
            self.oldest_first.pop_front();
            if self.by_triple.get(&oldest).is_some_and(|(_, place)| *place == self.forgotten) {
                self.by_triple.remove(&oldest);
            }
            self.forgotten += 1;
        }
    }

    pub fn erase(&mut self, triple: CorrelationKey) {
        self.by_triple.remove(&triple);
    }

    pub fn find(
        &mut self,
        (first, last): (CorrelationKey, CorrelationKey),
        now: Timestamp,
    ) -> Option<Tombstone> {
        self.expire(now);
        self.by_triple.range(first..=last).next().map(|(_, (epitaph, _))| *epitaph)
    }

    pub fn forget(&mut self, responder: AgentId) {
        let (first, last) = (
            CorrelationKey::bounds(responder, 0, None).0,
            CorrelationKey::bounds(responder, u64::MAX, None).1,
        );
        self.by_triple.extract_if(first..=last, |_, _| true).for_each(drop);
        if self.by_triple.is_empty() {
            *self = Self::default();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.oldest_first.is_empty()
    }
}
