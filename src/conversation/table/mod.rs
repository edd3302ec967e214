//! The table of open questions: who was asked, who has finished, and when time runs out.
//!
//! The router, the timeline and the client each own one. It is given messages and the time, and it
//! reports how each question ends. It knows nothing of delivery.
//!
//! A reply is matched to its question by three things together: the responder, the label and the
//! asker. What the reply then means is said in `reply.rs`.

mod index;
mod late;
mod open;
mod tombstones;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::RandomState;

pub(crate) use open::{Closure, Opening, PartId, Question, QuestionId};

use super::failure::Failure;
use super::intent::{calls_off, subscription_terms};
use super::reply::{Ending, ReplyKind, Step};
use crate::message::{Message, Slot, Timestamp, Verb};
use crate::syntax::{Caseless, Name};
use index::{Found, Index};
use tombstones::{Tombstone, TombstoneKey, Tombstones};

/// When the table is mostly empty, it gives back its room for more questions than this.
const KEPT_ROOM: usize = 1 << 14;
/// How many stale deadlines may be kept, beside one for each open question.
const MAX_STALE_DEADLINES: usize = 256;
/// How many entries under one label are looked at, where only the first few can matter.
const MAX_CANDIDATES: usize = 64;

/// Whether a message answers a question.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Match<A> {
    /// It answers none, and is an ordinary message.
    None,
    /// It is this responder's reply to an open question.
    Open(PartId<A>),
    /// Its question has ended, so it must not be delivered.
    Late,
    /// It names no asker, and its label fits several.
    Ambiguous,
}

/// Open questions. `A` identifies an agent. `T` is what the table's owner keeps with each question,
/// and `P` what it keeps with each responder's part in one.
#[derive(Clone, Debug)]
pub(crate) struct Table<A, T = (), P = ()> {
    open: HashMap<QuestionId, Box<Question<A, T, P>>>,
    /// Each unfinished part under its responder, and under the hash of the label that replies quote.
    pending: Index<A>,
    /// Each question under its owner, and under the hash of what that owner quotes to call it off.
    by_owner: Index<A>,
    /// The earliest is on top, and is in force. Below it may be some that no question has any more.
    deadlines: BinaryHeap<Reverse<(Timestamp, QuestionId)>>,
    tombstones: Tombstones<A>,
    /// Labels are compared by their 64-bit hashes. An agent that found a collision would gain
    /// nothing that it could not have by quoting the other label itself.
    hasher: RandomState,
    last_id: QuestionId,
}

impl<A, T, P> Default for Table<A, T, P> {
    fn default() -> Self {
        Table {
            open: HashMap::default(),
            pending: Index::default(),
            by_owner: Index::default(),
            deadlines: BinaryHeap::new(),
            tombstones: Tombstones::default(),
            hasher: RandomState::default(),
            last_id: QuestionId::FIRST,
        }
    }
}

impl<A: Copy + Ord + Hash, T, P> Table<A, T, P> {
    /// A seeded hash of a label or a name, whatever its case.
    pub fn hash(&self, text: &str) -> u64 {
        self.hasher.hash_one(Caseless(text))
    }

    /// A hash of what `question` asks. Two questions with the same hash have the same answers.
    fn gist(&self, question: &Message) -> u64 {
        let text = |slot| question.indexed().spelled(slot).unwrap_or_default();
        self.hasher.hash_one((question.verb(), text(Slot::Content), text(Slot::Ontology)))
    }

    // Asking.

    /// Opens the question that `message` asks. It has no responder and no deadline yet.
    pub fn open(&mut self, opening: Opening<'_, A>, message: &Message, data: T) -> QuestionId {
        self.open_as(self.last_id.next(), opening, message, data)
    }

    /// As `open`, for an owner that numbers its questions itself. Each id is above the last.
    pub fn open_as(
        &mut self,
        id: QuestionId,
        opening: Opening<'_, A>,
        message: &Message,
        data: T,
    ) -> QuestionId {
        debug_assert!(id > self.last_id);
        self.last_id = id;
        let label = self.hash(opening.label);
        let own_label = opening.own_label.map_or(label, |own| self.hash(own));
        let is_standing = opening.mode.is_standing();
        let terms = if is_standing { self.hash(&subscription_terms(message)) } else { own_label };
        let (asker, gist) = (self.hash(message.sender()), self.gist(message));
        let hashes = open::Hashes { label, asker, own_label, terms, gist };
        let question = Box::new(Question::new(id, opening, hashes, data));
        for hash in hashes.quoted() {
            self.by_owner.insert(question.owner, hash, question.first_part());
        }
        self.open.insert(id, question);
        id
    }

    /// Starts waiting for one more agent's reply.
    pub fn add_responder(
        &mut self,
        id: QuestionId,
        (agent, name): (A, Name),
        data: P,
    ) -> Option<PartId<A>> {
        let question = self.open.get_mut(&id)?;
        let part = question.add_part(agent, name, data);
        self.pending.insert(agent, question.hashes.label, part);
        if !self.tombstones.is_empty() {
            // A late answer to the same question serves as well as a new one. Until that has come, its
            // tombstone stays, since one of the two answers will be left over.
            let key = tombstone_key(&self.hasher, question, part.index);
            self.tombstones.erase_unless_awaited(key, question.hashes.gist);
        }
        Some(part)
    }

    // Answering.

    /// The oldest question under `label` that `responder` has yet to answer. Without an asker, it is
    /// found only if one asker alone has such a question open.
    pub fn find(&self, responder: A, asker: Option<A>, label: &str) -> Option<PartId<A>> {
        match self.pending.find(responder, self.hash(label), asker) {
            Found::One(part) => Some(part),
            _ => None,
        }
    }

    /// All the questions under `label` that `responder` has yet to answer, oldest first.
    pub fn all_under(&self, responder: A, label: &str) -> Vec<PartId<A>> {
        self.pending.under(responder, self.hash(label)).collect()
    }

    /// Finds the question that `reply` answers. `asker` is its receiver, if it names one.
    pub fn correlate(
        &mut self,
        responder: A,
        asker: Option<A>,
        reply: &Message,
        now: Timestamp,
    ) -> Match<A> {
        let Some(label) = reply.reply_to() else { return Match::None };
        let label_hash = self.hash(label);
        let ended = || {
            let asker_hash = asker.and(reply.recipient()).map(|name| self.hash(name));
            self.tombstones.under(self.hash(reply.sender()), label_hash, asker_hash, now)
        };
        let (oldest, fits_others) = match self.pending.find(responder, label_hash, asker) {
            Found::One(part) if asker.is_some() || self.tombstones.is_empty() => (part, false),
            Found::One(part) => {
                let Some(own) = self.get(part.question).map(|own| own.hashes) else {
                    return Match::None;
                };
                let is_others = |(key, tombstone): (TombstoneKey, Tombstone<A>)| {
                    key.asker_hash != own.asker && tombstone.gist().is_some_and(|it| it != own.gist)
                };
                (part, ended().any(is_others))
            }
            Found::Several { oldest } => (oldest, true),
            Found::None => {
                let is_ending = reply.stated_verb().is_some_and(Verb::ends_answers);
                let late = ended().find(|(_, tombstone)| match tombstone {
                    Tombstone::Over { .. } => true,
                    Tombstone::Spare { gist, .. } => asker.is_some_and(|asker| {
                        self.known_as(asker, label_hash).any(|open| open.hashes.gist != *gist)
                    }),
                    Tombstone::FinishedRound => is_ending,
                });
                let Some((key, _)) = late else {
                    let spent = ended().find(|(_, tombstone)| tombstone.is_spent_by(asker, reply));
                    if let Some((key, _)) = spent {
                        self.tombstones.erase(key);
                    }
                    let part = asker
                        .and_then(|asker| self.find_by_own_label(responder, asker, label_hash));
                    return part.map_or(Match::None, Match::Open);
                };
                if !ReplyKind::of(reply).is_progress() {
                    self.tombstones.note_reply(key);
                }
                return Match::Late;
            }
        };
        // A refusal or failure says nothing that could be wrong, and cannot be sent back.
        if fits_others && !ReplyKind::of(reply).is_negative() {
            return Match::Ambiguous;
        }
        Match::Open(oldest)
    }

    /// The first few open questions that `owner` knows by the label with this hash.
    pub fn known_as(&self, owner: A, label_hash: u64) -> impl Iterator<Item = &Question<A, T, P>> {
        self.under(owner, label_hash).take(MAX_CANDIDATES)
    }

    /// The open questions that `owner` may call off by quoting what has this hash, oldest first.
    fn under(&self, owner: A, hash: u64) -> impl DoubleEndedIterator<Item = &Question<A, T, P>> {
        self.by_owner.under(owner, hash).filter_map(|part| self.get(part.question))
    }

    /// The part of `responder` in a question that `asker` knows by this label, though it was given another.
    fn find_by_own_label(&self, responder: A, asker: A, label_hash: u64) -> Option<PartId<A>> {
        let questions = self.known_as(asker, label_hash);
        questions.filter(|it| it.asker == asker && it.hashes.label != label_hash).find_map(
            |question| match self.pending.find(responder, question.hashes.label, Some(asker)) {
                Found::One(part) => Some(part),
                _ => None,
            },
        )
    }

    /// Counts a reply that has reached its asker.
    pub fn handle_reply(&mut self, part: PartId<A>, reply: &Message, now: Timestamp) -> Step {
        let Some(question) = self.open.get_mut(&part.question) else { return Step::Continues };
        let step = question.handle_reply(part.index, reply);
        if let Step::Finishes(_) = step {
            self.pending.remove(question.part(part.index).agent, question.hashes.label, part);
            if question.mode.is_round {
                let key = tombstone_key(&self.hasher, question, part.index);
                self.tombstones.write(question.owner, key, Tombstone::FinishedRound, now);
            }
        }
        step
    }

    // Ending.

    /// Ends a responder's part with `failure`. Returns false if it had ended already.
    pub fn fail(&mut self, part: PartId<A>, failure: Failure) -> bool {
        self.finish(part, Some(Ending::Failed(failure)))
    }

    /// Ends a responder's part with no verdict, because the asker wants no more from it.
    pub fn dismiss(&mut self, part: PartId<A>, now: Timestamp) {
        if self.finish(part, None) {
            self.refuse_late_replies(part, now);
        }
    }

    fn finish(&mut self, part: PartId<A>, ending: Option<Ending>) -> bool {
        let Some(question) = self.open.get_mut(&part.question) else { return false };
        let was_waiting = question.finish(part.index, ending);
        if was_waiting {
            self.pending.remove(question.part(part.index).agent, question.hashes.label, part);
        }
        was_waiting
    }

    /// The parts that `message` from `owner` calls off: those of `responder`, or else everyone's.
    pub fn called_off(&self, owner: A, responder: Option<A>, message: &Message) -> Vec<PartId<A>> {
        if !calls_off(message) {
            return Vec::new();
        }
        let quoted = match message.reply_to() {
            Some(label) => self.hash(label),
            // An `unsubscribe` may repeat the terms of what it ends, if it says whom that was put to.
            None if message.recipient().is_some() || responder.is_some() => {
                self.hash(&subscription_terms(message))
            }
            None => return Vec::new(),
        };
        let most = if responder.is_some() { MAX_CANDIDATES } else { usize::MAX };
        let mut parts = Vec::new();
        for question in self.under(owner, quoted).take(most) {
            let is_meant =
                |id: &PartId<A>| responder.is_none_or(|it| it == question.part(id.index).agent);
            if question.mode.is_standing() || message.verb() != Verb::Unsubscribe {
                parts.extend(question.unfinished().filter(is_meant));
            }
        }
        // An owner may have put one label to very many agents.
        if let (true, Some(responder)) = (parts.is_empty(), responder)
            && message.verb() != Verb::Unsubscribe
            && let Found::One(part) = self.pending.find(responder, quoted, Some(owner))
        {
            parts.push(part);
        }
        parts
    }

    /// Takes a question out of the table, however far it has come.
    pub fn close(&mut self, id: QuestionId) -> Option<Box<Question<A, T, P>>> {
        let question = self.open.remove(&id)?;
        for part in question.unfinished() {
            self.pending.remove(question.part(part.index).agent, question.hashes.label, part);
        }
        for hash in question.hashes.quoted() {
            self.by_owner.remove(question.owner, hash, question.first_part());
        }
        if question.due.is_some() {
            self.drop_stale_deadlines();
        }
        if self.open.capacity() > KEPT_ROOM.max(8 * self.open.len()) {
            self.open.shrink_to(2 * self.open.len());
            self.deadlines.shrink_to_fit();
        }
        Some(question)
    }

    /// Drops what is remembered about an agent that has gone for good.
    pub fn forget(&mut self, agent: A) {
        self.pending.forget(agent);
        self.by_owner.forget(agent);
        self.tombstones.forget(agent);
    }

    // Time.

    pub fn set_deadline(&mut self, id: QuestionId, due: Option<Timestamp>) {
        let Some(question) = self.open.get_mut(&id) else { return };
        let old = std::mem::replace(&mut question.due, due);
        if let Some(due) = due {
            self.deadlines.push(Reverse((due, id)));
        }
        if old.is_some() {
            self.drop_stale_deadlines();
        }
    }

    /// Drops the deadlines that no question has from the top, and from everywhere once they are many.
    fn drop_stale_deadlines(&mut self) {
        if self.deadlines.len() > 2 * self.open.len() + MAX_STALE_DEADLINES {
            let in_force = self.iter().filter_map(|open| Some(Reverse((open.due?, open.id))));
            self.deadlines = in_force.collect();
        }
        while let Some(&Reverse((due, id))) = self.deadlines.peek()
            && self.get(id).is_none_or(|question| question.due != Some(due))
        {
            self.deadlines.pop();
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.peek().map(|Reverse((due, _))| *due)
    }

    /// A question whose deadline has come by `now`, with that deadline, which it no longer has.
    pub fn poll_due(&mut self, now: Timestamp) -> Option<(QuestionId, Timestamp)> {
        let &Reverse((due, id)) = self.deadlines.peek().filter(|Reverse((due, _))| *due <= now)?;
        self.set_deadline(id, None);
        Some((id, due))
    }

    // Looking.

    pub fn get(&self, id: QuestionId) -> Option<&Question<A, T, P>> {
        self.open.get(&id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: QuestionId) -> Option<&mut Question<A, T, P>> {
        self.open.get_mut(&id).map(Box::as_mut)
    }

    /// Every open question, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Question<A, T, P>> {
        self.open.values().map(Box::as_ref)
    }

    /// What `responder` has yet to answer, oldest first.
    pub fn asked_of(&self, responder: A) -> Vec<PartId<A>> {
        let mut parts: Vec<_> = self.pending.of(responder).collect();
        parts.sort_by_key(|part| part.question);
        parts
    }

    /// The open questions of `owner`, in no particular order. A standing one comes twice.
    pub fn owned_by(&self, owner: A) -> impl Iterator<Item = QuestionId> {
        self.by_owner.of(owner).map(|part| part.question)
    }

    /// The open questions that `owner` knows by `label`, oldest first.
    pub fn labelled(
        &self,
        owner: A,
        label: &str,
    ) -> impl DoubleEndedIterator<Item = &Question<A, T, P>> + use<'_, A, T, P> {
        self.under(owner, self.hash(label))
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// Whether there is no question, and no trace of any.
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
            && self.by_owner.is_empty()
            && self.deadlines.is_empty()
            && self.pending.is_empty()
            && self.tombstones.has_no_owners()
    }
}

fn tombstone_key<A: Copy, T, P>(
    hasher: &RandomState,
    question: &Question<A, T, P>,
    index: usize,
) -> TombstoneKey {
    TombstoneKey {
        responder_hash: hasher.hash_one(Caseless(question.part(index).name.as_str())),
        label_hash: question.hashes.label,
        asker_hash: question.hashes.asker,
    }
}

#[cfg(test)]
mod tests;
