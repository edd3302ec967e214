//! An index of the responders that still owe an answer. A lookup costs the same however many there are.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;
use indexmap::IndexMap;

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

type ByLabel<A> = HashMap<u64, SameLabel<A>>;

/// What one responder owes. It gets a table of its own only when it owes two answers at once.
#[derive(Clone, Debug)]
enum Owed<A> {
    /// The fields of a `PartId` stand here one by one, which takes less room.
    One {
        label_hash: u64,
        asker: A,
        question: QuestionId,
        index: u32,
    },
    Several(Box<ByLabel<A>>),
}

impl<A: Copy> Owed<A> {
    /// The hash of the label and the part, if it is `One`.
    fn only(&self) -> Option<(u64, PartId<A>)> {
        let Owed::One { label_hash, asker, question, index } = *self else { return None };
        Some((label_hash, PartId { asker, question, index: index as usize }))
    }

    fn by_label(&self) -> Option<&ByLabel<A>> {
        match self {
            Owed::One { .. } => None,
            Owed::Several(by_label) => Some(by_label),
        }
    }

    fn is_empty(&self) -> bool {
        self.by_label().is_some_and(HashMap::is_empty)
    }
}

fn insert<A: Copy + Ord>(by_label: &mut ByLabel<A>, label_hash: u64, part: PartId<A>) {
    match by_label.entry(label_hash) {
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

fn remove<A: Copy + Ord>(by_label: &mut ByLabel<A>, label_hash: u64, part: PartId<A>) {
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
}

/// Open questions by responder, and then by the hash of their label.
#[derive(Clone, Debug)]
pub(super) struct Pending<A>(IndexMap<A, Owed<A>, foldhash::fast::RandomState>);

impl<A> Default for Pending<A> {
    fn default() -> Self {
        Pending(IndexMap::default())
    }
}

impl<A: Copy + Ord + Hash> Pending<A> {
    pub fn is_empty(&self) -> bool {
        self.0.values().all(Owed::is_empty)
    }

    pub fn insert(&mut self, responder: A, label_hash: u64, part: PartId<A>) {
        match self.0.get_mut(&responder) {
            None => {
                let PartId { asker, question, index } = part;
                let index = index as u32;
                self.0.insert(responder, Owed::One { label_hash, asker, question, index });
            }
            Some(Owed::Several(by_label)) => insert(by_label, label_hash, part),
            Some(owed) => {
                let mut by_label = ByLabel::default();
                for (label_hash, part) in owed.only().into_iter().chain([(label_hash, part)]) {
                    insert(&mut by_label, label_hash, part);
                }
                *owed = Owed::Several(by_label.into());
            }
        }
    }

    pub fn remove(&mut self, responder: A, label_hash: u64, part: PartId<A>) {
        let indexmap::map::Entry::Occupied(mut place) = self.0.entry(responder) else { return };
        let is_done = match place.get_mut() {
            Owed::One { question, .. } => *question == part.question,
            Owed::Several(by_label) => {
                remove(by_label, label_hash, part);
                // A small table is kept for the responder's next questions.
                by_label.is_empty() && by_label.capacity() > KEPT_ROOM
            }
        };
        if is_done {
            place.swap_remove();
        }
    }

    /// Drops the table of a responder that has gone, and owes nothing.
    pub fn forget(&mut self, responder: A) {
        if self.0.get(&responder).is_some_and(Owed::is_empty) {
            self.0.swap_remove(&responder);
        }
    }

    /// What `responder` owes under this label to `asker`, or else to anyone.
    pub fn find(&self, responder: A, label_hash: u64, asker: Option<A>) -> Found<A> {
        let Some(owed) = self.0.get(&responder) else { return Found::None };
        let oldest = match (owed.by_label().and_then(|own| own.get(&label_hash)), asker) {
            (None, _) => owed.only().filter(|(hash, _)| *hash == label_hash).map(|(_, part)| part),
            (Some(SameLabel::One(part)), _) => Some(*part),
            (Some(SameLabel::Many(many)), Some(asker)) => {
                many.by_asker.range((asker, QuestionId::FIRST)..).next().map(|(_, part)| *part)
            }
            (Some(SameLabel::Many(many)), None) => {
                let mut askers = many.by_asker.keys().map(|(asker, _)| asker);
                let (first, last) = (askers.next(), askers.next_back());
                match many.by_age.values().next().copied() {
                    Some(oldest) if last.is_some() && last != first => {
                        return Found::Several { oldest };
                    }
                    oldest => oldest,
                }
            }
        };
        match oldest {
            Some(part) if asker.is_none_or(|asker| asker == part.asker) => Found::One(part),
            _ => Found::None,
        }
    }

    /// All that a responder owes under one label, oldest first.
    pub fn under(&self, responder: A, label_hash: u64) -> impl Iterator<Item = PartId<A>> {
        let owed = self.0.get(&responder);
        let only = owed.and_then(Owed::only).filter(|(hash, _)| *hash == label_hash);
        let several = owed.and_then(|owed| owed.by_label()?.get(&label_hash));
        only.map(|(_, part)| part).into_iter().chain(several.into_iter().flat_map(SameLabel::parts))
    }

    /// All that a responder owes, oldest first.
    pub fn of(&self, responder: A) -> Vec<PartId<A>> {
        let owed = self.0.get(&responder);
        let labels = owed.and_then(Owed::by_label).into_iter().flat_map(HashMap::values);
        let mut parts: Vec<_> = labels.flat_map(SameLabel::parts).collect();
        parts.extend(owed.and_then(Owed::only).map(|(_, part)| part));
        parts.sort_by_key(|part| part.question);
        parts
    }
}
