//! The legs that wait for an answer. Finding one costs the same however many there are.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::{Correlation, CorrelationKey, RequestId};
use crate::bus::AgentId;
use crate::filter::Spreading;

/// The legs under one responder and label. Nearly always there is one.
enum Alike {
    One(Correlation),
    /// By asker, and then oldest first.
    Many(BTreeMap<(AgentId, u64), Correlation>),
}

fn order(tie: &Correlation) -> (AgentId, u64) {
    (tie.asker, tie.request.serial)
}

/// The keys are ids that we chose and keyed hashes, so no sender can make them collide.
#[derive(Default)]
pub(super) struct Waiting(HashMap<AgentId, HashMap<u64, Alike, Spreading>, Spreading>);

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, triple: CorrelationKey, request: RequestId, leg: usize) {
        let tie = Correlation { asker: triple.asker, request, leg };
        match self.0.entry(triple.responder).or_default().entry(triple.label_hash) {
            Entry::Vacant(place) => _ = place.insert(Alike::One(tie)),
            Entry::Occupied(mut place) => match place.get_mut() {
                Alike::Many(all) => _ = all.insert(order(&tie), tie),
                Alike::One(first) => {
                    let both = [*first, tie].map(|tie| (order(&tie), tie));
                    place.insert(Alike::Many(both.into()));
                }
            },
        }
    }

    pub fn remove(&mut self, triple: CorrelationKey, request: RequestId) {
        let Some(by_label) = self.0.get_mut(&triple.responder) else { return };
        let Entry::Occupied(mut place) = by_label.entry(triple.label_hash) else { return };
        let is_emptied = match place.get_mut() {
            Alike::One(tie) => tie.request == request,
            Alike::Many(all) => {
                all.remove(&(triple.asker, request.serial)).is_some() && all.is_empty()
            }
        };
        if is_emptied {
            place.remove();
        }
        if by_label.is_empty() {
            self.0.remove(&triple.responder);
        }
    }

    /// The oldest of one asker's, or with no asker, of the only one who has any.
    pub fn oldest(
        &self,
        responder: AgentId,
        label_hash: u64,
        asker: Option<AgentId>,
    ) -> Option<Correlation> {
        let (tie, asker) = match self.0.get(&responder)?.get(&label_hash)? {
            Alike::One(tie) => (tie, asker.unwrap_or(tie.asker)),
            Alike::Many(all) => {
                let (_, tie) = all.range((asker.unwrap_or(AgentId(0)), 0)..).next()?;
                (tie, asker.unwrap_or(all.last_key_value()?.1.asker))
            }
        };
        (tie.asker == asker).then_some(*tie)
    }

    /// In no particular order.
    pub fn of(&self, responder: AgentId) -> Vec<Correlation> {
        let mut ties = Vec::new();
        for alike in self.0.get(&responder).into_iter().flat_map(HashMap::values) {
            match alike {
                Alike::One(tie) => ties.push(*tie),
                Alike::Many(all) => ties.extend(all.values()),
            }
        }
        ties
    }
}
