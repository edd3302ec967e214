//! An index of the responders that still owe an answer. A lookup costs the same however many there are.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::ask::Correlation;
use crate::router::members::AgentId;
use crate::router::table::Id;

const KEPT_ROOM: usize = 7;

/// The open questions that one responder has under one label. Nearly always there is one.
enum SameLabel {
    One(Correlation),
    /// Sorted by asker, and then oldest first.
    Many(BTreeMap<(AgentId, u64), Correlation>),
}

fn order(part: &Correlation) -> (AgentId, u64) {
    (part.asker, part.question.serial)
}

/// Open questions by responder, and then by the hash of their label.
#[derive(Default)]
pub(super) struct Pending(HashMap<AgentId, HashMap<u64, SameLabel>>);

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.0.values().all(HashMap::is_empty)
    }

    pub fn insert(&mut self, responder: AgentId, label_hash: u64, part: Correlation) {
        match self.0.entry(responder).or_default().entry(label_hash) {
            Entry::Vacant(place) => _ = place.insert(SameLabel::One(part)),
            Entry::Occupied(mut place) => match place.get_mut() {
                SameLabel::Many(all) => _ = all.insert(order(&part), part),
                SameLabel::One(first) => {
                    let both = [*first, part].map(|part| (order(&part), part));
                    place.insert(SameLabel::Many(both.into()));
                }
            },
        }
    }

    pub fn remove(&mut self, responder: AgentId, label_hash: u64, part: Correlation) {
        let Some(by_label) = self.0.get_mut(&responder) else { return };
        let Entry::Occupied(mut place) = by_label.entry(label_hash) else { return };
        let is_emptied = match place.get_mut() {
            SameLabel::One(only) => only.question == part.question,
            SameLabel::Many(all) => all.remove(&order(&part)).is_some() && all.is_empty(),
        };
        if is_emptied {
            place.remove();
        }
        // A small table is kept for the responder's next question.
        if by_label.is_empty() && by_label.capacity() > KEPT_ROOM {
            self.0.remove(&responder);
        }
    }

    /// Drops the table of a responder that has gone, and owes nothing.
    pub fn forget(&mut self, responder: AgentId) {
        if self.0.get(&responder).is_some_and(HashMap::is_empty) {
            self.0.remove(&responder);
        }
    }

    /// The oldest question of `asker`'s under this label. Without an asker, it is found only if
    /// all questions under the label have the same asker.
    pub fn oldest(
        &self,
        responder: AgentId,
        label_hash: u64,
        asker: Option<AgentId>,
    ) -> Option<Correlation> {
        let (part, asker) = match self.0.get(&responder)?.get(&label_hash)? {
            SameLabel::One(part) => (part, asker.unwrap_or(part.asker)),
            SameLabel::Many(all) => {
                let (_, part) = all.range((asker.unwrap_or(AgentId::lowest()), 0)..).next()?;
                (part, asker.unwrap_or(all.last_key_value()?.1.asker))
            }
        };
        (part.asker == asker).then_some(*part)
    }

    /// All that a responder owes, oldest first.
    pub fn of(&self, responder: AgentId) -> Vec<Correlation> {
        let mut parts = Vec::new();
        for same_label in self.0.get(&responder).into_iter().flat_map(HashMap::values) {
            match same_label {
                SameLabel::One(part) => parts.push(*part),
                SameLabel::Many(all) => parts.extend(all.values()),
            }
        }
        parts.sort_by_key(|part| part.question.serial);
        parts
    }
}
