//! An index of open questions, by agent and label. A lookup costs the same however many there are.
//!
//! The table has two: one of what each responder has yet to answer, and one of what each owner has asked.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::open::{PartId, QuestionId};

const KEPT_ROOM: usize = 7;

/// The open questions that one agent has under one label. Nearly always there is one.
#[derive(Clone, Debug)]
enum SameLabel<A> {
    One(PartId<A>),
    Many(Box<Many<A>>),
}

impl<A: Copy> SameLabel<A> {
    fn parts(&self) -> impl DoubleEndedIterator<Item = PartId<A>> {
        let (one, many) = match self {
            SameLabel::One(part) => (Some(*part), None),
            SameLabel::Many(many) => (None, Some(many.by_age.values().copied())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}

#[derive(Clone, Debug)]
struct Many<A> {
    by_asker: BTreeSet<(A, QuestionId)>,
    by_age: BTreeMap<QuestionId, PartId<A>>,
}

impl<A: Copy + Ord> Many<A> {
    fn insert(&mut self, part: PartId<A>) {
        self.by_asker.insert((part.asker, part.question));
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

/// One agent's entries. It gets a table of its own only when it has two at once.
#[derive(Clone, Debug)]
enum Filed<A> {
    /// The fields of a `PartId` stand here one by one, which takes less room.
    One {
        label_hash: u64,
        asker: A,
        question: QuestionId,
        index: u32,
    },
    Several(Box<ByLabel<A>>),
}

impl<A: Copy> Filed<A> {
    /// The hash of the label and the part, if it is `One`.
    fn only(&self) -> Option<(u64, PartId<A>)> {
        let Filed::One { label_hash, asker, question, index } = *self else { return None };
        Some((label_hash, PartId { asker, question, index: index as usize }))
    }

    fn by_label(&self) -> Option<&ByLabel<A>> {
        match self {
            Filed::One { .. } => None,
            Filed::Several(by_label) => Some(by_label),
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
                let mut many = Many { by_asker: BTreeSet::new(), by_age: BTreeMap::new() };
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

/// Open questions by agent, and then by the hash of their label.
#[derive(Clone, Debug)]
pub(super) struct Index<A>(IndexMap<A, Filed<A>, foldhash::fast::RandomState>);

impl<A> Default for Index<A> {
    fn default() -> Self {
        Index(IndexMap::default())
    }
}

impl<A: Copy + Ord + Hash> Index<A> {
    pub fn is_empty(&self) -> bool {
        self.0.values().all(Filed::is_empty)
    }

    pub fn insert(&mut self, agent: A, label_hash: u64, part: PartId<A>) {
        match self.0.get_mut(&agent) {
            None => {
                let PartId { asker, question, index } = part;
                let index = index as u32;
                self.0.insert(agent, Filed::One { label_hash, asker, question, index });
            }
            Some(Filed::Several(by_label)) => insert(by_label, label_hash, part),
            Some(filed) => {
                let mut by_label = ByLabel::default();
                for (label_hash, part) in filed.only().into_iter().chain([(label_hash, part)]) {
                    insert(&mut by_label, label_hash, part);
                }
                *filed = Filed::Several(by_label.into());
            }
        }
    }

    pub fn remove(&mut self, agent: A, label_hash: u64, part: PartId<A>) {
        let indexmap::map::Entry::Occupied(mut place) = self.0.entry(agent) else { return };
        let is_done = match place.get_mut() {
            Filed::One { question, .. } => *question == part.question,
            Filed::Several(by_label) => {
                remove(by_label, label_hash, part);
                // A small table is kept for the agent's next questions.
                by_label.is_empty() && by_label.capacity() > KEPT_ROOM
            }
        };
        if is_done {
            place.swap_remove();
        }
    }

    /// Drops the table of an agent that has gone, and has no entries.
    pub fn forget(&mut self, agent: A) {
        if self.0.get(&agent).is_some_and(Filed::is_empty) {
            self.0.swap_remove(&agent);
        }
    }

    /// The entry of `agent` under this label that is a question from `asker`, or else from anyone.
    pub fn find(&self, agent: A, label_hash: u64, asker: Option<A>) -> Found<A> {
        let Some(filed) = self.0.get(&agent) else { return Found::None };
        let oldest = match (filed.by_label().and_then(|own| own.get(&label_hash)), asker) {
            (None, _) => filed.only().filter(|(hash, _)| *hash == label_hash).map(|(_, part)| part),
            (Some(SameLabel::One(part)), _) => Some(*part),
            (Some(SameLabel::Many(many)), Some(asker)) => {
                let first = many.by_asker.range((asker, QuestionId::FIRST)..).next();
                first.and_then(|(_, id)| many.by_age.get(id)).copied()
            }
            (Some(SameLabel::Many(many)), None) => {
                let mut askers = many.by_asker.iter().map(|(asker, _)| asker);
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

    /// An agent's entries under one label, oldest first.
    pub fn under(&self, agent: A, label_hash: u64) -> impl DoubleEndedIterator<Item = PartId<A>> {
        let filed = self.0.get(&agent);
        let only = filed.and_then(Filed::only).filter(|(hash, _)| *hash == label_hash);
        let several = filed.and_then(|filed| filed.by_label()?.get(&label_hash));
        only.map(|(_, part)| part).into_iter().chain(several.into_iter().flat_map(SameLabel::parts))
    }

    /// All of an agent's entries, in no particular order.
    pub fn of(&self, agent: A) -> impl Iterator<Item = PartId<A>> {
        let filed = self.0.get(&agent);
        let labels = filed.and_then(Filed::by_label).into_iter().flat_map(HashMap::values);
        let only = filed.and_then(Filed::only).map(|(_, part)| part);
        only.into_iter().chain(labels.flat_map(SameLabel::parts))
    }
}
