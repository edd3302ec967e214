//! An index of the responders that still owe an answer. A lookup costs the same however many there are.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;

use super::open::{PartId, QuestionId};

const KEPT_ROOM: usize = 7;

/// The open questions that one responder has under one label. Nearly always there is one.
#[derive(Clone, Debug)]
enum SameLabel<A> {
    One(PartId<A>),
    Many(Box<Many<A>>),
}

impl<A: Copy> SameLabel<A> {
    fn parts(&self) -> impl Iterator<Item = PartId<A>> {
        let (one, many) = match self {
            SameLabel::One(part) => (Some(*part), None),
            SameLabel::Many(many) => (None, Some(many.by_age.values().copied())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}

#[derive(Clone, Debug)]
struct Many<A> {
    by_asker: BTreeMap<(A, QuestionId), PartId<A>>,
    by_age: BTreeMap<QuestionId, PartId<A>>,
}

impl<A: Copy + Ord> Many<A> {
    fn insert(&mut self, part: PartId<A>) {
        self.by_asker.insert((part.asker, part.question), part);
        self.by_age.insert(part.question, part);
    }
}

/// What a lookup finds.
pub(super) enum Found<A> {
    None,
    /// The oldest question of the one asker that fits.
    One(PartId<A>),
    /// Questions of several askers fit.
    Several {
        oldest: PartId<A>,
    },
}

/// Open questions by responder, and then by the hash of their label.
#[derive(Clone, Debug)]
pub(super) struct Pending<A>(HashMap<A, HashMap<u64, SameLabel<A>>>);

impl<A> Default for Pending<A> {
    fn default() -> Self {
        Pending(HashMap::default())
    }
}

impl<A: Copy + Ord + Hash> Pending<A> {
    pub fn is_empty(&self) -> bool {
        self.0.values().all(HashMap::is_empty)
    }

    pub fn insert(&mut self, responder: A, label_hash: u64, part: PartId<A>) {
        match self.0.entry(responder).or_default().entry(label_hash) {
            Entry::Vacant(place) => _ = place.insert(SameLabel::One(part)),
            Entry::Occupied(mut place) => match place.get_mut() {
                SameLabel::Many(many) => many.insert(part),
                SameLabel::One(first) => {
                    let mut many = Many { by_asker: BTreeMap::new(), by_age: BTreeMap::new() };
                    many.insert(*first);
                    many.insert(part);
                    place.insert(SameLabel::Many(many.into()));
                }
            },
        }
    }

    pub fn remove(&mut self, responder: A, label_hash: u64, part: PartId<A>) {
        let Some(by_label) = self.0.get_mut(&responder) else { return };
        let Entry::Occupied(mut place) = by_label.entry(label_hash) else { return };
        let is_emptied = match place.get_mut() {
            SameLabel::One(only) => only.question == part.question,
            SameLabel::Many(many) => {
                many.by_asker.remove(&(part.asker, part.question));
                many.by_age.remove(&part.question);
                many.by_age.is_empty()
            }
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
    pub fn forget(&mut self, responder: A) {
        if self.0.get(&responder).is_some_and(HashMap::is_empty) {
            self.0.remove(&responder);
        }
    }

    /// What `responder` owes under this label to `asker`, or else to anyone.
    pub fn find(&self, responder: A, label_hash: u64, asker: Option<A>) -> Found<A> {
        let oldest = match (self.0.get(&responder).and_then(|own| own.get(&label_hash)), asker) {
            (None, _) => None,
            (Some(SameLabel::One(part)), _) => Some(part),
            (Some(SameLabel::Many(many)), Some(asker)) => {
                many.by_asker.range((asker, QuestionId::FIRST)..).next().map(|(_, part)| part)
            }
            (Some(SameLabel::Many(many)), None) => {
                let mut askers = many.by_asker.keys().map(|(asker, _)| asker);
                let (first, last) = (askers.next(), askers.next_back());
                match many.by_age.values().next() {
                    Some(&oldest) if last.is_some() && last != first => {
                        return Found::Several { oldest };
                    }
                    oldest => oldest,
                }
            }
        };
        match oldest {
            Some(part) if asker.is_none_or(|asker| asker == part.asker) => Found::One(*part),
            _ => Found::None,
        }
    }

    /// All that a responder owes under one label, oldest first.
    pub fn under(&self, responder: A, label_hash: u64) -> impl Iterator<Item = PartId<A>> {
        self.0
            .get(&responder)
            .and_then(|own| own.get(&label_hash))
            .into_iter()
            .flat_map(SameLabel::parts)
    }

    /// All that a responder owes, oldest first.
    pub fn of(&self, responder: A) -> Vec<PartId<A>> {
        let labels = self.0.get(&responder).into_iter().flat_map(HashMap::values);
        let mut parts: Vec<_> = labels.flat_map(SameLabel::parts).collect();
        parts.sort_by_key(|part| part.question);
        parts
    }
}
