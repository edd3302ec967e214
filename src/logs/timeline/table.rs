//! The questions of a timeline, with the indexes by which a reply finds its question.
//!
//! The indexes hold seeded hashes of names and labels, so an entry is small however long those
//! are. Every look-up is one range query.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::question::{Audience, Question};
use crate::conversation::{Ending, FACILITATOR};
use crate::message::{Message, Timestamp};
use crate::syntax::{Caseless, Name};

/// About what a question costs, and what each of its responders costs, with their index entries.
const ENTRY_BYTES: usize = 300;

/// The hash of a responder and a label, the hash of an asker, and a question's position.
type Key = (u64, u64, usize);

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

    fn key(&self, responder: &str, label: &str, asker: &str, position: usize) -> Key {
        (self.hash(responder, label), self.hash(asker, ""), position)
    }

    fn key_of(&self, responder: &str, question: &Question, position: usize) -> Key {
        self.key(responder, question.label.as_str(), question.asker.as_str(), position)
    }

    /// The positions in `set` with this responder, label and asker, oldest first.
    fn find<'a>(
        &self,
        set: &'a BTreeSet<Key>,
        [responder, label, asker]: [&str; 3],
    ) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let (first, second, _) = self.key(responder, label, asker, 0);
        set.range((first, second, 0)..=(first, second, usize::MAX)).map(|key| key.2)
    }

    fn stop_awaiting(&mut self, responder: &str, question: &Question, position: usize) {
        self.awaited.remove(&self.key_of(responder, question, position));
        self.owed.remove(&(self.hash(responder, ""), position));
    }

    fn close(&mut self, question: &Question, position: usize) {
        for name in question.silent() {
            self.stop_awaiting(name.as_str(), question, position);
        }
        let key = self.key_of("", question, position);
        self.unclosed.remove(&key);
        self.finished.remove(&key);
        if let Some(hash) = question.subscription {
            self.subscriptions.remove(&(hash, position));
        }
    }

    /// Notes that a responder has finished.
    fn finish(&mut self, responder: &str, question: &Question, position: usize) {
        self.stop_awaiting(responder, question, position);
        if question.is_over() {
            self.finished.insert(self.key_of("", question, position));
        }
    }
}

/// Questions by their positions in the traffic. When it is full, it forgets the oldest.
#[derive(Clone, Debug)]
pub(super) struct Table {
    /// Each question, and the bytes that it is charged.
    questions: BTreeMap<usize, (Question, usize)>,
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

    pub fn get(&self, position: usize) -> Option<&Question> {
        self.questions.get(&position).map(|(question, _)| question)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Question)> {
        self.questions.iter().map(|(position, (question, _))| (*position, question))
    }

    /// The questions of `asker` under `label` that wait for `responder`, oldest first.
    pub fn awaiting(
        &self,
        responder: &str,
        label: &str,
        asker: &str,
    ) -> impl Iterator<Item = usize> {
        self.index.find(&self.index.awaited, [responder, label, asker])
    }

    /// The questions of `asker` under `label` that lack only the facilitator's notice, oldest first.
    pub fn finished(&self, label: &str, asker: &str) -> impl Iterator<Item = usize> {
        self.index.find(&self.index.finished, ["", label, asker])
    }

    /// The oldest question of `asker` under `label` that waits for `responder`.
    pub fn oldest_awaiting(&self, responder: &str, label: &str, asker: &str) -> Option<usize> {
        self.awaiting(responder, label, asker).next()
    }

    /// As `oldest_awaiting`, if only one asker waits for `responder` under `label`.
    pub fn only_awaiting(&self, responder: &str, label: &str) -> Option<usize> {
        let hash = self.hash(responder, label);
        let mut keys = self.index.awaited.range((hash, 0, 0)..=(hash, u64::MAX, usize::MAX));
        let (_, asker, position) = keys.next()?;
        keys.next_back().is_none_or(|last| last.1 == *asker).then_some(*position)
    }

    /// The latest question of `asker` under `label` that `responder` was asked.
    pub fn latest_asked(&self, responder: &str, label: &str, asker: &str) -> Option<usize> {
        self.index.find(&self.index.asked, [responder, label, asker]).next_back()
    }

    /// The questions of `asker` under `label` that are not closed, oldest first.
    pub fn unclosed(&self, label: &str, asker: &str) -> impl DoubleEndedIterator<Item = usize> {
        self.index.find(&self.index.unclosed, ["", label, asker])
    }

    /// The latest question to which `responder` owes a reply.
    pub fn latest_owed(&self, responder: &str) -> Option<usize> {
        let hash = self.hash(responder, "");
        self.index.owed.range((hash, 0)..=(hash, usize::MAX)).next_back().map(|key| key.1)
    }

    /// The oldest open standing question whose `subscription` is `hash`.
    pub fn subscription(&self, hash: u64) -> Option<usize> {
        self.index.subscriptions.range((hash, 0)..=(hash, usize::MAX)).next().map(|key| key.1)
    }

    pub fn insert(&mut self, position: usize, question: Question) {
        self.index.unclosed.insert(self.index.key_of("", &question, position));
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
        self.index.finished.remove(&self.index.key_of("", question, position));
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
    pub fn trim(&mut self, mut forget: impl FnMut(Question)) {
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
