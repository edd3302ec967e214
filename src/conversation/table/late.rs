//! Replies that may still come after their question has ended, and the labels that they put in doubt.

use std::hash::Hash;

use super::index::Found;
use super::tombstones::{Tombstone, TombstoneKey};
use super::{PartId, QuestionId, Table, tombstone_key};
use crate::conversation::question::QuestionKind;
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

impl<A: Copy + Ord + Hash, T, P> Table<A, T, P> {
    /// Whether an answer that `responder` still owes under the label of `question` could be taken for
    /// the answer to `question`, although it is about something else. If so, `question` needs another
    /// label, and that answer will count as late.
    pub fn is_label_in_doubt(
        &mut self,
        (responder, name): (A, &Name),
        asker: A,
        question: &Message,
        now: Timestamp,
    ) -> bool {
        let label_hash = self.hash(question.id());
        // The rest of an earlier stream would be a wrong answer even to the same question.
        let is_single = QuestionKind::of(question.verb()) == QuestionKind::Single;
        let is_other = |gist| !is_single || gist != self.gist(question);
        // One that is still open may yet be answered late, if it has a deadline.
        let open = match self.pending.find(responder, label_hash, Some(asker)) {
            Found::One(part) => self.get(part.question),
            _ => None,
        };
        let is_pending = open.is_some_and(|open| open.due.is_some() && is_other(open.hashes.gist));
        if self.tombstones.is_empty() {
            return is_pending;
        }
        let (responder_hash, asker_hash) = (self.hash(name.as_str()), self.hash(question.sender()));
        // An answer that names no receiver may be for another asker.
        let has_ended = [Some(asker_hash), None].into_iter().any(|asker| {
            let mut ended = self.tombstones.under(responder_hash, label_hash, asker, now);
            ended.any(|(_, tombstone)| tombstone.gist().is_some_and(is_other))
        });
        if has_ended {
            self.tombstones.make_over(TombstoneKey { responder_hash, label_hash, asker_hash });
        }
        is_pending || has_ended
    }

    /// Has whatever a responder still says to a question count as late.
    pub fn refuse_late_replies(&mut self, part: PartId<A>, now: Timestamp) {
        let Some(question) = self.open.get(&part.question) else { return };
        let key = tombstone_key(&self.hasher, question, part.index);
        let tombstone = Tombstone::Over { gist: question.hashes.gist };
        self.tombstones.write(question.owner, key, tombstone, now);
    }

    /// Whether what `responder` still says to `asker` under `label` counts as late.
    #[cfg(feature = "cluster")]
    pub fn is_late(&self, responder: &str, asker: &str, label: &str, now: Timestamp) -> bool {
        let [responder, asker, label] = [responder, asker, label].map(|text| self.hash(text));
        let mut ended = self.tombstones.under(responder, label, Some(asker), now);
        ended.any(|(_, tombstone)| matches!(tombstone, Tombstone::Over { .. }))
    }

    /// Whether `responder` may still answer something else that the sender of `question` asked under its label.
    #[cfg(feature = "cluster")]
    pub fn owes_other_answer(&self, responder: &str, question: &Message, now: Timestamp) -> bool {
        if self.tombstones.is_empty() {
            return false;
        }
        let [responder, asker, label] =
            [responder, question.sender(), question.id()].map(|text| self.hash(text));
        self.tombstones.under(responder, label, Some(asker), now).any(|(key, tombstone)| {
            tombstone.gist().is_some_and(|gist| gist != self.gist(question))
                && self.tombstones.is_awaited(key)
        })
    }

    /// Remembers that the unfinished responders of a question that is about to close may still answer.
    pub fn expect_spare_replies(&mut self, id: QuestionId, now: Timestamp) {
        let Some(question) = self.open.get(&id) else { return };
        for part in question.unfinished() {
            let key = tombstone_key(&self.hasher, question, part.index);
            let tombstone = Tombstone::Spare {
                gist: question.hashes.gist,
                asker: Some(question.asker),
                has_many_answers: question.mode.has_many_answers(),
            };
            self.tombstones.write(question.owner, key, tombstone, now);
        }
    }

    /// The same for a stored question that is given to `responder`, and is no longer open.
    #[cfg(feature = "store")]
    pub fn expect_reply_to_stored(
        &mut self,
        (responder, name): (A, &str),
        asker: Option<A>,
        question: &Message,
        now: Timestamp,
    ) {
        let key = self.key([name, question.id(), question.sender()]);
        let has_many_answers = QuestionKind::of(question.verb()) != QuestionKind::Single;
        let tombstone = Tombstone::Spare { gist: self.gist(question), asker, has_many_answers };
        self.tombstones.write(responder, key, tombstone, now);
    }

    /// Has a spare reply from `responder` to `asker` under `label` count as late.
    #[cfg(feature = "cluster")]
    pub fn refuse_spare_replies(&mut self, responder: &str, label: &str, asker: &str) {
        self.tombstones.make_over(self.key([responder, label, asker]));
    }

    /// The key of the tombstone for a responder, a label and an asker.
    #[cfg(feature = "store")]
    fn key(&self, texts: [&str; 3]) -> TombstoneKey {
        let [responder_hash, label_hash, asker_hash] = texts.map(|text| self.hash(text));
        TombstoneKey { responder_hash, label_hash, asker_hash }
    }

    /// The askers whose questions under `label` have ended while `responder` had yet to answer.
    pub fn spare_askers(&self, responder: &str, label: &str, now: Timestamp) -> Vec<A> {
        let mut askers = Vec::new();
        for (_, ended) in self.tombstones.under(self.hash(responder), self.hash(label), None, now) {
            if let Tombstone::Spare { asker: Some(asker), .. } = ended {
                askers.push(asker);
            }
        }
        askers
    }

    /// Keeps only as many tombstones of `owner` as it could leave behind.
    #[cfg(feature = "net")]
    pub fn trim_tombstones(&mut self, owner: A) {
        self.tombstones.forget(owner);
    }
}
