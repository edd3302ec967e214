//! The questions of a timeline. A [`Table`] has those that are open and decides how each goes on.
//! What it decides is written into a history, which outlasts the question.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use hashlink::LruCache;

use super::notice::Notice;
use super::question::{Audience, Moment, RecordedQuestion};
use crate::conversation::{
    Closure, Ending, FACILITATOR, Failure, Match, Opening, PartId, Question, ReplyKind, ReplyMode,
    Step, Table,
};
use crate::message::{Message, Timestamp};
use crate::syntax::{Caseless, Name};

/// About what a question costs, and what each of its responders costs, with their index entries.
const ENTRY_BYTES: usize = 350;
/// How many questions are looked at, where several may be the one that is meant.
const MAX_CANDIDATES: usize = 64;
/// How many agents' latest replies are remembered.
const MAX_AGENTS: usize = 10_000;

/// The hash of an agent's name, so that an entry is small however long the name is.
type Agent = u64;
/// The responder that a question waits for while nobody is known to have got it.
const ANYONE: Agent = 0;

/// A reply that an open question waits for.
pub(super) type Awaited = PartId<Agent>;

/// An agent's last reply to the newest question that it has replied to. Both are positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LatestReply {
    question: usize,
    reply: usize,
}

/// Positions of questions, each under a hash.
#[derive(Clone, Debug, Default)]
struct Index(BTreeSet<(u64, usize)>);

impl Index {
    /// The positions under `hash`, oldest first.
    fn under(&self, hash: u64) -> impl DoubleEndedIterator<Item = usize> {
        self.0.range((hash, 0)..=(hash, usize::MAX)).map(|(_, position)| *position)
    }
}

/// Questions by their positions in the traffic. When it is full, it forgets the oldest.
#[derive(Clone, Debug)]
pub(super) struct History {
    /// Each open question, with its position.
    table: Table<Agent, usize>,
    questions: BTreeMap<usize, RecordedQuestion>,
    /// Every question under each responder, and under each responder with the label and asker.
    by_responder: Index,
    by_address: Index,
    /// The questions that have a conversation, under that with each responder, and with `ANYONE`.
    by_conversation: Index,
    /// The questions that are over but for the facilitator's notice, under their label and asker.
    lacking_notice: Index,
    latest_replies: LruCache<Agent, LatestReply>,
    hasher: RandomState,
    bytes: usize,
    limit: usize,
}

impl History {
    pub fn with_limit(limit: usize) -> Self {
        History {
            table: Table::default(),
            questions: BTreeMap::new(),
            by_responder: Index::default(),
            by_address: Index::default(),
            by_conversation: Index::default(),
            lacking_notice: Index::default(),
            latest_replies: LruCache::new(MAX_AGENTS),
            hasher: RandomState::default(),
            bytes: 0,
            limit,
        }
    }

    /// A seeded hash of names and labels, whatever their case.
    pub fn hash<const N: usize>(&self, texts: [&str; N]) -> u64 {
        self.hasher.hash_one(texts.map(Caseless))
    }

    fn agent(&self, name: &str) -> Agent {
        self.table.hash(name)
    }

    fn address(&self, responder: &Name, question: &RecordedQuestion) -> u64 {
        self.hash([responder, &question.label, &question.asker].map(Name::as_str))
    }

    // Looking.

    pub fn get(&self, position: usize) -> Option<&RecordedQuestion> {
        self.questions.get(&position)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &RecordedQuestion)> {
        self.questions.iter().map(|(position, question)| (*position, question))
    }

    fn in_table(&self, position: usize) -> Option<&Question<Agent, usize, ()>> {
        self.table.get(self.get(position)?.id?)
    }

    /// The position of the question that waits for a reply.
    pub fn position(&self, awaited: Awaited) -> Option<usize> {
        self.table.get(awaited.question).map(|question| question.data)
    }

    /// The oldest reply that `responder` owes `asker` under `label`.
    pub fn find(&self, responder: &str, label: &str, asker: &str) -> Option<Awaited> {
        self.table.find(self.agent(responder), Some(self.agent(asker)), label)
    }

    /// Keeps `lint` from blaming the question at `position` if no answer comes.
    pub fn excuse(&mut self, position: usize) {
        if let Some(question) = self.questions.get_mut(&position) {
            question.origin = None;
        }
    }

    /// The reply that `responder` owes to the question at `position`.
    pub fn owed(&self, position: usize, responder: &str) -> Option<Awaited> {
        let (open, agent) = (self.in_table(position)?, self.agent(responder));
        open.unfinished().find(|part| open.part(part.index).agent == agent)
    }

    /// The oldest reply that `responder` owes in a conversation.
    pub fn find_in_conversation(&mut self, conversation: u64, responder: &str) -> Option<Awaited> {
        let key = conversation ^ self.agent(responder);
        loop {
            let position = self.by_conversation.under(key).next()?;
            if let Some(awaited) = self.owed(position, responder) {
                return Some(awaited);
            }
            self.by_conversation.0.remove(&(key, position));
        }
    }

    /// Of the last questions in a conversation, the latest that is not over.
    pub fn latest_in_conversation(&self, conversation: u64) -> Option<usize> {
        let mut latest =
            self.by_conversation.under(conversation ^ ANYONE).rev().take(MAX_CANDIDATES);
        latest.find(|position| self.get(*position).is_some_and(|it| !it.is_over()))
    }

    /// As [`Table::correlate`].
    pub fn correlate(
        &mut self,
        responder: &str,
        asker: Option<&str>,
        reply: &Message,
        now: Moment,
    ) -> Match<Agent> {
        let asker = asker.map(|name| self.agent(name));
        self.table.correlate(self.agent(responder), asker, reply, now.timestamp())
    }

    /// The questions of `asker` under `label` that `responder` was asked, oldest first.
    pub fn asked(
        &self,
        responder: &str,
        label: &str,
        asker: &str,
    ) -> impl DoubleEndedIterator<Item = usize> {
        self.by_address.under(self.hash([responder, label, asker]))
    }

    /// The questions of `asker` under `label` that are not closed, oldest first.
    pub fn unclosed(&self, label: &str, asker: &str) -> impl DoubleEndedIterator<Item = usize> {
        self.table.labelled(self.agent(asker), label).map(|question| question.data)
    }

    /// Of the last questions that `responder` was asked, the latest to which it owes a reply.
    pub fn latest_owed(&self, responder: &str) -> Option<usize> {
        let is_owed = |position: &usize| {
            self.get(*position).is_some_and(|it| !it.is_standing() && it.waits_for(responder))
        };
        self.by_responder.under(self.agent(responder)).rev().take(MAX_CANDIDATES).find(is_owed)
    }

    /// Chooses the question that a notice ends, since several may share its label. In order of
    /// preference, that is one whose responders have finished, one that waits for an agent that
    /// the notice says has failed, or the oldest. Only a round gets a summary.
    pub fn ended_by(&self, notice: &Notice, label: &str, asker: &str) -> Option<usize> {
        let fits = |position: &usize| {
            self.get(*position).is_some_and(|question| {
                !question.is_closed()
                    && question.is_round() == notice.summary.is_some()
                    && (notice.summary.is_some()
                        || notice.failed().all(|agent| question.part(agent.as_str()).is_some()))
            })
        };
        let waiting_for = |agent: &Name| {
            let oldest = self.position(self.find(agent.as_str(), label, asker)?)?;
            let address = self.hash([agent.as_str(), label, asker]);
            let asked = self.by_address.0.range((address, oldest)..=(address, usize::MAX));
            asked.map(|(_, position)| *position).take(MAX_CANDIDATES).find(|position| {
                fits(position) && self.questions[position].waits_for(agent.as_str())
            })
        };
        let mut finished =
            self.lacking_notice.under(self.hash([label, asker])).take(MAX_CANDIDATES);
        finished
            .find(fits)
            .or_else(|| notice.failed().filter_map(waiting_for).min())
            .or_else(|| self.unclosed(label, asker).next())
    }

    // Asking and answering.

    /// Opens the question that `message` puts to `responders`.
    pub fn open(&mut self, mut question: RecordedQuestion, message: &Message, responders: &[Name]) {
        let position = question.asked_at.position;
        // One publisher's `sorry` does not end a subscription that the facilitator holds.
        let is_round = question.is_round() || question.audience == Audience::Publishers;
        let mode = ReplyMode { is_round, ..question.mode };
        let asker = self.agent(question.asker.as_str());
        let opening = Opening::new(asker, question.label.as_str(), mode);
        let id = self.table.open(opening, message, position);
        question.id = Some(id);
        self.by_conversation.0.extend(question.conversation.map(|it| (it ^ ANYONE, position)));
        let bytes = ENTRY_BYTES
            + question.asker.as_str().len()
            + 2 * question.label.as_str().len()
            + question.origin.as_ref().map_or(0, |origin| origin.text.len());
        self.questions.insert(position, question);
        self.charge(position, bytes);
        if responders.is_empty() {
            self.table.add_responder(id, (ANYONE, Name::default()), ());
        }
        for name in responders {
            self.add_responder(position, name);
        }
    }

    /// Notes that `name` was asked. Returns the reply that it now owes, if that is news.
    pub fn add_responder(&mut self, position: usize, name: &Name) -> Option<Awaited> {
        let question = self.questions.get_mut(&position)?;
        let is_first = question.parts().next().is_none();
        if !question.add_responder(name) {
            return None;
        }
        let (id, is_standing) = (question.id, question.is_standing());
        self.charge(position, ENTRY_BYTES + name.as_str().len());
        let agent = self.agent(name.as_str());
        self.by_responder.0.insert((agent, position));
        let conversation = self.questions[&position].conversation;
        self.by_conversation.0.extend(conversation.map(|it| (it ^ agent, position)));
        self.by_address.0.insert((self.address(name, &self.questions[&position]), position));

        let awaited = self.table.add_responder(id?, (agent, name.clone()), ())?;
        // Anyone else may still send updates to a standing question.
        if is_first && awaited.index > 0 && !is_standing {
            self.table.dismiss(PartId { index: 0, ..awaited }, Timestamp::UNIX_EPOCH);
        }
        self.follow_table(position);
        Some(awaited)
    }

    /// Counts a reply.
    pub fn handle_reply(&mut self, awaited: Awaited, reply: &Message, now: Moment) {
        let step = self.table.handle_reply(awaited, reply, now.timestamp());
        let Some(open) = self.table.get(awaited.question) else { return };
        let (position, responder) = (open.data, open.part(awaited.index));
        let Some(question) = self.questions.get_mut(&position) else { return };
        let delay = now.since(question.asked_at);
        let Some(part) = question.part_mut(&responder.name) else { return };
        part.last_heard = now;
        part.has_answered = responder.replies().has_answered();
        if !ReplyKind::of(reply).is_progress() {
            part.delay = part.delay.or(delay);
            let latest = LatestReply { question: position, reply: now.position };
            let earlier = self.latest_replies.peek(&responder.agent).copied();
            self.latest_replies.insert(responder.agent, latest.max(earlier.unwrap_or(latest)));
        }
        if let Step::Finishes(ending) = step {
            part.has_said_all = true;
            let name = responder.name.clone();
            self.write_ending(position, &name, ending, now);
            self.follow_table(position);
        }
    }

    /// All the replies that `responder` owes under `label`.
    pub fn all_under(&self, responder: &str, label: &str) -> Vec<Awaited> {
        self.table.all_under(self.agent(responder), label)
    }

    /// Notes that a reply went no further than the facilitator. It may have been a late one, so only
    /// the facilitator's notice shows whether the question has failed.
    pub fn handle_refused_reply(&mut self, awaited: Awaited) {
        let position = self.table.get(awaited.question).map(|open| open.data);
        if let Some(question) = position.and_then(|position| self.questions.get_mut(&position)) {
            question.has_refused_reply = true;
        }
    }

    /// Notes that a reply was off a protocol or an ontology, and so does not count.
    pub fn handle_illegal_reply(&mut self, awaited: Awaited) {
        if let Some(question) = self.position(awaited).and_then(|at| self.questions.get_mut(&at)) {
            question.has_illegal_reply = true;
        }
    }

    // Ending.

    /// Fails an agent that has left, in every question to which it owes a reply.
    pub fn handle_departure(&mut self, name: &Name, now: Moment) {
        for awaited in self.table.asked_of(self.agent(name.as_str())) {
            let Some(position) = self.position(awaited) else { continue };
            // A subscription that the facilitator holds does not depend on any one publisher.
            if self.get(position).is_some_and(|it| it.audience == Audience::Publishers) {
                continue;
            }
            self.table.fail(awaited, Failure::Disconnected);
            self.write_ending(position, name, Ending::Failed(Failure::Disconnected), now);
            if let Some(part) = self.questions.get_mut(&position).and_then(|it| it.part_mut(name)) {
                part.has_left = true;
            }
            self.follow_table(position);
        }
    }

    /// Ends what `message` calls off: the part of `responder`, or else everyone's. Returns the
    /// position of the oldest question that this touches.
    pub fn call_off(
        &mut self,
        message: &Message,
        responder: Option<&str>,
        now: Moment,
    ) -> Option<usize> {
        let (owner, facilitator) = (self.agent(message.sender()), self.agent(FACILITATOR));
        let of = |responder| self.table.called_off(owner, responder, message);
        let mut parts = of(responder.map(|name| self.agent(name)));
        if parts.is_empty() {
            // The record may not show that the responder was asked.
            parts = of(Some(ANYONE));
            let is_direct = |part: &Awaited| {
                self.table.get(part.question).is_some_and(|open| {
                    !open.mode.is_round
                        && self.questions[&open.data].audience == Audience::Providers
                })
            };
            parts.extend(of(Some(facilitator)).into_iter().filter(is_direct));
        }
        let oldest = parts.iter().filter_map(|part| self.position(*part)).min();
        for part in parts {
            let Some(open) = self.table.get(part.question) else { continue };
            let position = open.data;
            let stands_for_all = [ANYONE, facilitator].contains(&open.part(part.index).agent);
            let dismissed = if stands_for_all { open.unfinished().collect() } else { vec![part] };
            self.dismiss(position, dismissed, now);
        }
        oldest
    }

    /// Notes that the asker of the question at `position` no longer wants these replies.
    pub fn dismiss(&mut self, position: usize, parts: Vec<Awaited>, now: Moment) {
        for awaited in parts {
            let Some(open) = self.table.get(awaited.question) else { continue };
            let name = &open.part(awaited.index).name;
            if let Some(part) = self.questions.get_mut(&position).and_then(|it| it.part_mut(name)) {
                part.is_called_off = true;
            }
            self.table.dismiss(awaited, now.timestamp());
        }
        self.follow_table(position);
    }

    /// Closes a question as the facilitator's notice says.
    pub fn handle_notice(&mut self, position: usize, notice: Notice, now: Moment) {
        let Some(question) = self.questions.get_mut(&position) else { return };
        let endings = match (notice.summary, notice.agent) {
            (Some(endings), _) => endings,
            (None, Some(provider)) if question.audience == Audience::Providers => {
                vec![(provider, notice.ending)]
            }
            (None, _) => {
                let untold =
                    question.parts().filter(|(_, part)| !part.has_said_all && !part.is_called_off);
                untold.map(|(name, _)| (name.clone(), notice.ending.clone())).collect()
            }
        };
        let bytes = notice.complaint.as_ref().map_or(0, |it| it.reason.len() + it.comment.len());
        question.complaint = notice.complaint;
        self.charge(position, bytes);
        self.close(position);
        for (name, ending) in endings {
            self.add_responder(position, &name);
            self.write_ending(position, &name, ending, now);
        }
        self.drop_unasked(position);
    }

    /// Closes the questions from `position` on, and says nothing of how they ended.
    pub fn close_from(&mut self, position: usize) {
        for position in Vec::from_iter(self.questions.range(position..).map(|(at, _)| *at)) {
            self.close(position);
        }
    }

    /// Closes a question that the facilitator has handed on to others.
    pub fn close_as_handed_on(&mut self, position: usize) {
        self.close(position);
        self.drop_unasked(position);
    }

    fn write_ending(&mut self, position: usize, name: &Name, ending: Ending, now: Moment) {
        if let Ending::Failed(failure) = &ending {
            self.charge(position, failure.comment().len());
        }
        let agent = self.agent(name.as_str());
        let question = self.questions.get_mut(&position);
        let Some(part) = question.and_then(|question| question.part_mut(name)) else { return };
        if ending == Ending::Failed(Failure::Disconnected) && part.ending.is_none() {
            let went_on = self.latest_replies.peek(&agent).is_some_and(|latest| {
                latest.question > position && latest.reply > part.last_heard.position
            });
            part.fell_silent_first = went_on || now.is_long_after(part.last_heard);
        }
        part.ending = Some(ending);
        part.has_left = false;
    }

    /// Writes down whether the table holds a question to be over.
    fn follow_table(&mut self, position: usize) {
        let Some(closure) = self.in_table(position).map(Question::closure) else { return };
        let key = self.notice_key(position);
        let Some(question) = self.questions.get_mut(&position) else { return };
        let was_over = std::mem::replace(&mut question.is_over, closure.is_some());
        question.is_withdrawn = closure == Some(Closure::CalledOff);
        match closure {
            None if was_over => _ = self.lacking_notice.0.remove(&key),
            None => {}
            // It stays in the table for the notice, and for responders that nobody knew of.
            Some(Closure::Exhausted) => _ = self.lacking_notice.0.insert(key),
            Some(Closure::Settled) if question.audience == Audience::Providers => {
                self.close_as_handed_on(position);
            }
            Some(_) => self.close(position),
        }
    }

    fn notice_key(&self, position: usize) -> (u64, usize) {
        let RecordedQuestion { label, asker, .. } = &self.questions[&position];
        (self.hash([label.as_str(), asker.as_str()]), position)
    }

    /// Takes a question out of the table, and leaves its history as it is.
    fn close(&mut self, position: usize) {
        let Some(question) = self.questions.get_mut(&position) else { return };
        let Some(id) = question.id.take() else { return };
        question.is_over = true;
        self.table.close(id);
        self.lacking_notice.0.remove(&self.notice_key(position));
    }

    /// Drops the responders of a closed question that have no ending, and so were not asked after all.
    fn drop_unasked(&mut self, position: usize) {
        let Some(question) = self.questions.get_mut(&position) else { return };
        for name in question.drop_unasked() {
            let question = &self.questions[&position];
            self.unindex(position, &name, self.address(&name, question), question.conversation);
        }
    }

    // Forgetting.

    fn charge(&mut self, position: usize, bytes: usize) {
        if let Some(question) = self.questions.get_mut(&position) {
            question.bytes += bytes;
            self.bytes += bytes;
        }
    }

    fn unindex(
        &mut self,
        position: usize,
        responder: &Name,
        address: u64,
        conversation: Option<u64>,
    ) {
        let agent = self.agent(responder.as_str());
        if let Some(conversation) = conversation {
            self.by_conversation.0.remove(&(conversation ^ agent, position));
        }
        self.by_responder.0.remove(&(agent, position));
        self.by_address.0.remove(&(address, position));
        if self.by_responder.under(agent).next().is_none() {
            self.table.forget(agent);
        }
    }

    /// If the history is over its limit, frees a quarter of it, and hands each question that goes to
    /// `forget`. Questions that are over go first.
    pub fn trim(&mut self, mut forget: impl FnMut(RecordedQuestion)) {
        if self.bytes <= self.limit {
            return;
        }
        let mut candidates: Vec<_> =
            self.iter().map(|(at, question)| (!question.is_over(), at)).collect();
        candidates.sort_unstable();
        for (_, position) in candidates {
            if self.bytes <= self.limit / 4 * 3 {
                break;
            }
            self.lacking_notice.0.remove(&self.notice_key(position));
            let Some(question) = self.questions.remove(&position) else { continue };
            if let Some(id) = question.id {
                self.table.close(id);
            }
            for (name, _) in question.parts() {
                self.unindex(position, name, self.address(name, &question), question.conversation);
            }
            if let Some(conversation) = question.conversation {
                self.by_conversation.0.remove(&(conversation ^ ANYONE, position));
            }
            self.table.forget(self.agent(question.asker.as_str()));
            self.bytes -= question.bytes;
            forget(question);
        }
    }
}
