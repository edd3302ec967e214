//! The questions of a timeline, with the indexes by which a reply finds its question.
//!
//! The indexes hold seeded hashes of names and labels, so an entry is small however long those
//! are. Every look-up is one range query.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::question::{Audience, RecordedQuestion};
use crate::conversation::{Ending, FACILITATOR};
use crate::message::{Message, Timestamp};
use crate::syntax::{Caseless, Name};

/// About what a question costs, and what each of its responders costs, with their index entries.
const ENTRY_BYTES: usize = 300;

/// The responder under which a question is found by its label and asker alone.
const ANYONE: &str = "";

/// What a question is looked up by.
#[derive(Clone, Copy)]
struct Address<'a> {
    responder: &'a str,
    label: &'a str,
    asker: &'a str,
}

/// An entry of an index: the hashes of an [`Address`], and the question's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    responder_and_label: u64,
    asker: u64,
    position: usize,
}

#[derive(Clone, Debug, Default)]
struct Index {
    hasher: RandomState,
    /// The replies that questions still wait for.
    awaited: BTreeSet<Key>,
    /// Everyone who was asked, whether or not they have finished.
    asked: BTreeSet<Key>,
    /// The questions that are not closed, under their label alone.
    unclosed: BTreeSet<Key>,
    /// Those of them whose responders have all finished, so that only a notice is still to come.
    finished: BTreeSet<Key>,
    /// The questions that each responder still owes a reply, under its name alone.
    owed: BTreeSet<(u64, usize)>,
    /// The standing questions that are not closed, under their askers and terms.
    subscriptions: BTreeSet<(u64, usize)>,
}

impl Index {
    fn hash(&self, first: &str, second: &str) -> u64 {
        self.hasher.hash_one((Caseless(first), Caseless(second)))
    }

    fn key(&self, address: Address<'_>, position: usize) -> Key {
        Key {
            responder_and_label: self.hash(address.responder, address.label),
            asker: self.hash(address.asker, ""),
            position,
        }
    }

    fn key_of(&self, responder: &str, question: &RecordedQuestion, position: usize) -> Key {
        let (label, asker) = (question.label.as_str(), question.asker.as_str());
        self.key(Address { responder, label, asker }, position)
    }

    /// The positions in `set` with this address, oldest first.
    fn find<'a>(
        &self,
        set: &'a BTreeSet<Key>,
        address: Address<'_>,
    ) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let first = self.key(address, 0);
        set.range(first..=Key { position: usize::MAX, ..first }).map(|key| key.position)
    }

    fn stop_awaiting(&mut self, responder: &str, question: &RecordedQuestion, position: usize) {
        self.awaited.remove(&self.key_of(responder, question, position));
        self.owed.remove(&(self.hash(responder, ""), position));
    }

    fn close(&mut self, question: &RecordedQuestion, position: usize) {
        for name in question.silent() {
            self.stop_awaiting(name.as_str(), question, position);
        }
        let key = self.key_of(ANYONE, question, position);
        self.unclosed.remove(&key);
        self.finished.remove(&key);
        if let Some(hash) = question.subscription {
            self.subscriptions.remove(&(hash, position));
        }
    }

    /// Notes that a responder has finished.
    fn finish(&mut self, responder: &str, question: &RecordedQuestion, position: usize) {
        self.stop_awaiting(responder, question, position);
        if question.is_over() {
            self.finished.insert(self.key_of(ANYONE, question, position));
        }
    }
}

/// Questions by their positions in the traffic. When it is full, it forgets the oldest.
#[derive(Clone, Debug)]
pub(super) struct Table {
    /// Each question, and the bytes that it is charged.
    questions: BTreeMap<usize, (RecordedQuestion, usize)>,
    index: Index,
    bytes: usize,
    limit: usize,
}

impl Table {
    pub fn with_limit(limit: usize) -> Self {
        Table { questions: BTreeMap::new(), index: Index::default(), bytes: 0, limit }
    }

    /// A seeded hash of two texts, whatever their case.
    pub fn hash(&self, first: &str, second: &str) -> u64 {
        self.index.hash(first, second)
    }

    pub fn get(&self, position: usize) -> Option<&RecordedQuestion> {
        self.questions.get(&position).map(|(question, _)| question)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &RecordedQuestion)> {
        self.questions.iter().map(|(position, (question, _))| (*position, question))
    }

    /// The questions of `asker` under `label` that wait for `responder`, oldest first.
    pub fn awaiting(
        &self,
        responder: &str,
        label: &str,
        asker: &str,
    ) -> impl Iterator<Item = usize> {
        self.index.find(&self.index.awaited, Address { responder, label, asker })
    }

    /// The questions of `asker` under `label` that lack only the facilitator's notice, oldest first.
    pub fn finished(&self, label: &str, asker: &str) -> impl Iterator<Item = usize> {
        self.index.find(&self.index.finished, Address { responder: ANYONE, label, asker })
    }

    /// The oldest question of `asker` under `label` that waits for `responder`.
    pub fn oldest_awaiting(&self, responder: &str, label: &str, asker: &str) -> Option<usize> {
        self.awaiting(responder, label, asker).next()
    }

    /// As `oldest_awaiting`, if only one asker waits for `responder` under `label`.
    pub fn only_awaiting(&self, responder: &str, label: &str) -> Option<usize> {
        let responder_and_label = self.hash(responder, label);
        let lowest = Key { responder_and_label, asker: 0, position: 0 };
        let highest = Key { responder_and_label, asker: u64::MAX, position: usize::MAX };
        let mut keys = self.index.awaited.range(lowest..=highest);
        let first = keys.next()?;
        keys.next_back().is_none_or(|last| last.asker == first.asker).then_some(first.position)
    }

    /// The latest question of `asker` under `label` that `responder` was asked.
    pub fn latest_asked(&self, responder: &str, label: &str, asker: &str) -> Option<usize> {
        self.index.find(&self.index.asked, Address { responder, label, asker }).next_back()
    }

    /// The questions of `asker` under `label` that are not closed, oldest first.
    pub fn unclosed(&self, label: &str, asker: &str) -> impl DoubleEndedIterator<Item = usize> {
        self.index.find(&self.index.unclosed, Address { responder: ANYONE, label, asker })
    }

    /// The latest question to which `responder` owes a reply.
    pub fn latest_owed(&self, responder: &str) -> Option<usize> {
        let hash = self.hash(responder, "");
        self.index
            .owed
            .range((hash, 0)..=(hash, usize::MAX))
            .next_back()
            .map(|&(_, position)| position)
    }

    /// The oldest open standing question whose `subscription` is `hash`.
    pub fn subscription(&self, hash: u64) -> Option<usize> {
        self.index
            .subscriptions
            .range((hash, 0)..=(hash, usize::MAX))
            .next()
            .map(|&(_, position)| position)
    }

    pub fn insert(&mut self, position: usize, question: RecordedQuestion) {
        self.index.unclosed.insert(self.index.key_of(ANYONE, &question, position));
        if let Some(hash) = question.subscription {
            self.index.subscriptions.insert((hash, position));
        }
        let bytes = ENTRY_BYTES
            + question.asker.as_str().len()
            + question.label.as_str().len()
            + question.origin.as_ref().map_or(0, |origin| origin.text.len());
        self.bytes += bytes;
        self.questions.insert(position, (question, bytes));
    }

    pub fn add_responder(&mut self, position: usize, name: &Name) {
        let Some((question, bytes)) = self.questions.get_mut(&position) else { return };
        if !question.add_responder(name) {
            return;
        }
        *bytes += ENTRY_BYTES + name.as_str().len();
        self.bytes += ENTRY_BYTES + name.as_str().len();
        let key = self.index.key_of(name.as_str(), question, position);
        self.index.asked.insert(key);
        if question.is_closed() {
            return;
        }
        self.index.awaited.insert(key);
        self.index.finished.remove(&self.index.key_of(ANYONE, question, position));
        if !question.is_standing() {
            self.index.owed.insert((self.index.hash(name.as_str(), ""), position));
        }
    }

    /// Counts a reply from a responder that the question waits for.
    pub fn handle_reply(
        &mut self,
        position: usize,
        responder: &Name,
        reply: &Message,
        time: Option<Timestamp>,
    ) {
        let Some((question, _)) = self.questions.get_mut(&position) else { return };
        if !question.handle_reply(responder, reply, time) {
            return;
        }
        self.index.finish(responder.as_str(), question, position);
        match question.audience {
            _ if question.mode.is_round => {}
            // One publisher's `sorry` does not end a subscription that the facilitator holds.
            Audience::Publishers if *responder != FACILITATOR => {}
            Audience::Providers => self.close_with_endings(position, Vec::new()),
            _ => self.close(position),
        }
    }

    /// Fails an agent that has left, in every question to which it owes a reply.
    pub fn handle_departure(&mut self, agent: &Name) {
        let hash = self.hash(agent.as_str(), "");
        let owed: Vec<_> = self.index.owed.range((hash, 0)..=(hash, usize::MAX)).copied().collect();
        for (_, position) in owed {
            if let Some((question, _)) = self.questions.get_mut(&position) {
                question.handle_departure(agent);
                self.index.finish(agent.as_str(), question, position);
            }
        }
    }

    pub fn note_refused_reply(&mut self, position: usize) {
        if let Some((question, _)) = self.questions.get_mut(&position) {
            question.has_refused_reply = true;
        }
    }

    /// Closes a question at its asker's wish.
    pub fn withdraw(&mut self, position: usize) {
        if let Some((question, _)) = self.questions.get_mut(&position) {
            question.is_withdrawn = true;
        }
        self.close(position);
    }

    /// Closes a question, and leaves its responders as they are.
    pub fn close(&mut self, position: usize) {
        let Some((question, _)) = self.questions.get_mut(&position) else { return };
        question.close();
        self.index.close(question, position);
    }

    /// Closes a question, and gives these endings to its responders. Any responder
    /// that is left without an ending was not asked after all, and is dropped.
    pub fn close_with_endings(&mut self, position: usize, endings: Vec<(Name, Ending)>) {
        self.close(position);
        for (name, _) in &endings {
            self.add_responder(position, name);
        }
        let Some((question, _)) = self.questions.get_mut(&position) else { return };
        for (name, ending) in endings {
            question.finish(&name, ending);
        }
        for name in question.silent() {
            self.index.asked.remove(&self.index.key_of(name.as_str(), question, position));
        }
        question.drop_silent();
    }

    /// If the table is over its limit, frees half of it, and hands each question that goes to
    /// `forget`. Questions that are over go first.
    pub fn trim(&mut self, mut forget: impl FnMut(RecordedQuestion)) {
        if self.bytes <= self.limit {
            return;
        }
        let mut candidates: Vec<_> =
            self.iter().map(|(at, question)| (!question.is_over(), at)).collect();
        candidates.sort_unstable();
        for (_, position) in candidates {
            if self.bytes <= self.limit / 2 {
                break;
            }
            let Some((question, bytes)) = self.questions.remove(&position) else { continue };
            if !question.is_closed() {
                self.index.close(&question, position);
            }
            for (name, _) in question.responders() {
                self.index.asked.remove(&self.index.key_of(name.as_str(), &question, position));
            }
            self.bytes -= bytes;
            forget(question);
        }
    }
}
