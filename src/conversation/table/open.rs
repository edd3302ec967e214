//! One open question, and each responder's part in it.

use smallvec::SmallVec;

use crate::conversation::question::ReplyMode;
use crate::conversation::reply::{Ending, Responder, Step};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// Names an open question. Ids sort by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct QuestionId(u64);

impl QuestionId {
    /// Sorts before every id that is given out.
    pub(super) const FIRST: Self = QuestionId(0);

    pub(super) fn next(self) -> Self {
        QuestionId(self.0 + 1)
    }

    /// The id with this number, which is above 0.
    pub fn numbered(number: u64) -> Self {
        QuestionId(number)
    }

    pub fn number(self) -> u64 {
        self.0
    }
}

/// Names one responder's part in one open question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PartId<A> {
    pub asker: A,
    pub question: QuestionId,
    /// The responder's place among those of the question.
    pub index: usize,
}

/// What a question is opened with.
pub(crate) struct Opening<'a, A> {
    /// The agent that replies are addressed to, and the label that they quote.
    pub asker: A,
    pub label: &'a str,
    /// The agent that may call the question off. It is the asker, except under a broker.
    pub owner: A,
    /// The label by which the owner knows the question, if the responders were given another.
    pub own_label: Option<&'a str>,
    pub mode: ReplyMode,
}

impl<'a, A: Copy> Opening<'a, A> {
    pub fn new(asker: A, label: &'a str, mode: ReplyMode) -> Self {
        Opening { asker, label, owner: asker, own_label: None, mode }
    }
}

/// Why a question was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closure {
    /// A responder's own reply ended a direct question.
    Settled,
    /// No responder is left to wait for, because each has finished or failed. Every round ends so.
    Exhausted,
    /// Its owner wants nothing more from anyone who was still at work on it.
    CalledOff,
    /// Its owner has left.
    Abandoned,
}

/// One agent that has been asked.
#[derive(Clone, Debug)]
pub(crate) struct Part<A, P> {
    pub agent: A,
    pub name: Name,
    pub data: P,
    replies: Responder,
    is_finished: bool,
}

impl<A, P> Part<A, P> {
    /// What it has said so far.
    pub fn replies(&self) -> Responder {
        self.replies
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hashes {
    pub label: u64,
    pub asker: u64,
    /// The label by which its owner knows it.
    pub own_label: u64,
    /// The terms of a standing question. Any other has `own_label` here again.
    pub terms: u64,
    pub gist: u64,
}

impl Hashes {
    /// What its owner may quote to call it off.
    pub fn quoted(self) -> impl Iterator<Item = u64> {
        [self.own_label, self.terms].into_iter().take(1 + usize::from(self.terms != self.own_label))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Question<A, T, P> {
    pub id: QuestionId,
    pub asker: A,
    pub owner: A,
    /// The label that replies quote.
    pub label: Name,
    pub mode: ReplyMode,
    /// How each responder has finished, in the order that it happened.
    pub endings: Vec<(Name, Ending)>,
    pub data: T,
    pub(super) due: Option<Timestamp>,
    pub(super) hashes: Hashes,
    parts: SmallVec<[Part<A, P>; 1]>,
    unfinished: u32,
    /// Why it is over, once nobody is left to wait for or a reply has settled it.
    closure: Closure,
}

impl<A: Copy, T, P> Question<A, T, P> {
    pub(super) fn new(id: QuestionId, opening: Opening<'_, A>, hashes: Hashes, data: T) -> Self {
        Question {
            id,
            asker: opening.asker,
            owner: opening.owner,
            label: opening.label.into(),
            mode: opening.mode,
            endings: Vec::new(),
            data,
            due: None,
            hashes,
            parts: SmallVec::new(),
            unfinished: 0,
            closure: Closure::Exhausted,
        }
    }

    pub fn due(&self) -> Option<Timestamp> {
        self.due
    }

    /// Why it is over, if it is.
    pub fn closure(&self) -> Option<Closure> {
        (self.closure == Closure::Settled || self.unfinished == 0).then_some(self.closure)
    }

    pub fn parts(&self) -> &[Part<A, P>] {
        &self.parts
    }

    pub fn part(&self, index: usize) -> &Part<A, P> {
        &self.parts[index]
    }

    /// The id of its first part, which stands for the whole question in its owner's index.
    pub(super) fn first_part(&self) -> PartId<A> {
        PartId { asker: self.asker, question: self.id, index: 0 }
    }

    pub fn part_data_mut(&mut self, index: usize) -> &mut P {
        &mut self.parts[index].data
    }

    /// Makes room for this many responders.
    pub fn reserve(&mut self, responders: usize) {
        self.parts.reserve_exact(responders);
    }

    /// Those who have been asked and have not finished.
    pub fn unfinished(&self) -> impl Iterator<Item = PartId<A>> {
        let waiting = (0..self.parts.len()).filter(|index| !self.parts[*index].is_finished);
        waiting.map(|index| PartId { asker: self.asker, question: self.id, index })
    }

    /// Those whom its deadline fails. A standing question has a deadline only for its first reply.
    pub fn overdue(&self) -> impl Iterator<Item = PartId<A>> {
        let is_spared =
            |id: &PartId<A>| self.mode.is_standing() && self.parts[id.index].replies.is_alive();
        self.unfinished().filter(move |id| !is_spared(id))
    }

    /// Whether `reply` from the responder at `index` would be the question's last message.
    pub fn would_be_settled_by(&self, index: usize, reply: &Message) -> bool {
        let mut replies = self.parts[index].replies;
        !self.mode.is_round && matches!(replies.handle_reply(self.mode, reply), Step::Finishes(_))
    }

    pub(super) fn add_part(&mut self, agent: A, name: Name, data: P) -> PartId<A> {
        let replies = Responder::default();
        self.parts.push(Part { agent, name, data, replies, is_finished: false });
        self.unfinished += 1;
        PartId { asker: self.asker, question: self.id, index: self.parts.len() - 1 }
    }

    pub(super) fn handle_reply(&mut self, index: usize, reply: &Message) -> Step {
        let step = self.parts[index].replies.handle_reply(self.mode, reply);
        if let Step::Finishes(ending) = &step
            && self.finish(index, Some(ending.clone()))
            && !self.mode.is_round
        {
            self.closure = Closure::Settled;
        }
        step
    }

    /// Ends a part, with no ending if it is called off. Returns false if it had ended already.
    pub(super) fn finish(&mut self, index: usize, ending: Option<Ending>) -> bool {
        let part = &mut self.parts[index];
        if std::mem::replace(&mut part.is_finished, true) {
            return false;
        }
        self.unfinished -= 1;
        match ending {
            Some(ending) => self.endings.push((part.name.clone(), ending)),
            None if self.unfinished == 0 => self.closure = Closure::CalledOff,
            None => {}
        }
        true
    }
}
