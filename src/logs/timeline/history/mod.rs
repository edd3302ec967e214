//! The questions of a timeline. A [`Table`] has those that are open and decides how each goes on.
//! What it decides is written into a history, which outlasts the question.

mod afterword;
mod ending;
mod forgetting;
mod untouched;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use hashlink::LruCache;

use super::notice::Notice;
use super::question::{Audience, Moment, RecordedQuestion};
use crate::conversation::{
    Match, Opening, PartId, Question, QuestionId, ReplyKind, ReplyMode, Step, Table,
};
use crate::message::{Message, Timestamp};
use crate::syntax::{Caseless, Name};
pub(crate) use afterword::Afterword;
pub(crate) use forgetting::Limits;
use untouched::Untouched;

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

/// An open question as the table has it.
type InTable = Question<Agent, Option<Untouched>, ()>;

/// The id of the question that the message at `position` asks.
fn id_of(position: usize) -> QuestionId {
    QuestionId::numbered(position as u64 + 1)
}

fn position_of(id: QuestionId) -> usize {
    id.number() as usize - 1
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
    table: Table<Agent, Option<Untouched>>,
    /// The history of each question that is not untouched.
    questions: BTreeMap<usize, Box<RecordedQuestion>>,
    /// Every question under each responder, and under each responder with the label and asker.
    by_responder: Index,
    by_address: Index,
    /// The questions that have a conversation, under that with each responder, and with `ANYONE`.
    by_conversation: Index,
    /// The questions that are over but for the facilitator's notice, under their label and asker.
    lacking_notice: Index,
    /// The position of the newest question that each agent has replied to.
    newest_answered: LruCache<Agent, usize>,
    hasher: RandomState,
    /// The questions that have been spent, in that order, and their share of `bytes`.
    spent: VecDeque<usize>,
    spent_bytes: usize,
    bytes: usize,
    limits: Limits,
    /// The questions that this step has closed, and those that it has dropped while they were not closed.
    just_closed: Vec<usize>,
    just_dropped: Vec<RecordedQuestion>,
    /// What this step has added to a question that was closed earlier.
    pub afterword: Option<Afterword>,
}

impl History {
    pub fn with_limits(limits: Limits) -> Self {
        History {
            table: Table::default(),
            questions: BTreeMap::new(),
            by_responder: Index::default(),
            by_address: Index::default(),
            by_conversation: Index::default(),
            lacking_notice: Index::default(),
            newest_answered: LruCache::new(MAX_AGENTS),
            hasher: RandomState::default(),
            spent: VecDeque::new(),
            spent_bytes: 0,
            bytes: 0,
            limits,
            just_closed: Vec::new(),
            just_dropped: Vec::new(),
            afterword: None,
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

    pub fn get(&self, position: usize) -> Option<Cow<'_, RecordedQuestion>> {
        if let Some(question) = self.questions.get(&position) {
            return Some(Cow::Borrowed(question));
        }
        let open = self.in_table(position)?;
        Some(Cow::Owned(open.data.as_ref()?.unpack(open)))
    }

    /// A question's history, which begins now if it was untouched.
    fn get_mut(&mut self, position: usize) -> Option<&mut RecordedQuestion> {
        if let Some(open) = self.table.get_mut(id_of(position)) {
            let bytes = untouched::bytes(open);
            if let Some(untouched) = open.data.take() {
                let mut question = untouched.unpack(open);
                question.bytes = bytes + ENTRY_BYTES;
                self.bytes += ENTRY_BYTES;
                self.questions.insert(position, question.into());
            }
        }
        self.questions.get_mut(&position).map(Box::as_mut)
    }

    /// The positions of the questions that are not closed, oldest first.
    fn unclosed_positions(&self) -> Vec<usize> {
        let mut positions = Vec::with_capacity(self.table.len());
        positions.extend(self.table.iter().map(|open| position_of(open.id)));
        positions.sort_unstable();
        positions
    }

    /// The questions that are not closed, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        self.unclosed_positions().into_iter().filter_map(|position| self.get(position))
    }

    fn in_table(&self, position: usize) -> Option<&InTable> {
        self.table.get(id_of(position))
    }

    /// The position of the question that waits for a reply.
    pub fn position(&self, awaited: Awaited) -> Option<usize> {
        self.table.get(awaited.question).map(|open| position_of(open.id))
    }

    /// The oldest reply that `responder` owes `asker` under `label`.
    pub fn find(&self, responder: &str, label: &str, asker: &str) -> Option<Awaited> {
        self.table.find(self.agent(responder), Some(self.agent(asker)), label)
    }

    /// Keeps `lint` from blaming the question at `position` if no answer comes.
    pub fn excuse(&mut self, position: usize) {
        if let Some(question) = self.get_mut(position) {
            question.is_excused = true;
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
        self.table.labelled(self.agent(asker), label).map(|open| position_of(open.id))
    }

    /// A few of the questions of `asker` that are not closed.
    #[cfg(feature = "web")]
    pub fn asked_by(&self, asker: &str) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        let own = self.table.owned_by(self.agent(asker)).take(MAX_CANDIDATES);
        own.filter_map(|id| self.get(position_of(id)))
    }

    /// Of the last questions that `responder` was asked, the latest to which it owes a reply.
    /// Its own broadcast comes back to it, and does not count.
    pub fn latest_owed(&self, responder: &str) -> Option<usize> {
        let is_owed = |position: &usize| {
            self.get(*position).is_some_and(|it| {
                !it.is_standing() && it.asker != responder && it.waits_for(responder)
            })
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
                fits(position) && self.get(*position).is_some_and(|it| it.waits_for(agent.as_str()))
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
        if let [name] = responders
            && let Some(untouched) = Untouched::of(&question, self.limits.keeps_text)
        {
            let (agent, address) = (self.agent(name.as_str()), self.address(name, &question));
            let id = self.table.open_as(id_of(position), opening, message, Some(untouched));
            self.table.add_responder(id, (agent, name.clone()), ());
            self.by_responder.0.insert((agent, position));
            self.by_address.0.insert((address, position));
            self.bytes += self.table.get(id).map_or(0, untouched::bytes);
            return;
        }
        let id = self.table.open_as(id_of(position), opening, message, None);
        question.id = Some(id);
        self.by_conversation.0.extend(question.conversation.map(|it| (it ^ ANYONE, position)));
        let bytes = ENTRY_BYTES
            + question.asker.as_str().len()
            + 2 * question.label.as_str().len()
            + question.origin.as_ref().map_or(0, |origin| origin.text.len());
        self.questions.insert(position, question.into());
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
        let question = self.get_mut(position)?;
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
        let position = position_of(awaited.question);
        self.get_mut(position);
        let step = self.table.handle_reply(awaited, reply, now.timestamp());
        let Some(open) = self.table.get(awaited.question) else { return };
        let responder = open.part(awaited.index);
        let Some(question) = self.questions.get_mut(&position) else { return };
        let delay = now.since(question.asked_at);
        let Some(part) = question.part_mut(&responder.name) else { return };
        part.last_heard = now;
        part.has_answered = responder.replies().has_answered();
        if !ReplyKind::of(reply).is_progress() {
            part.delay = part.delay.or(delay);
            let earlier = self.newest_answered.peek(&responder.agent).copied();
            self.newest_answered.insert(responder.agent, position.max(earlier.unwrap_or(0)));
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
        if let Some(question) = self.get_mut(position_of(awaited.question)) {
            question.has_refused_reply = true;
        }
    }

    /// Notes that a reply was off a protocol or an ontology, and so does not count.
    pub fn handle_illegal_reply(&mut self, awaited: Awaited) {
        if let Some(question) = self.get_mut(position_of(awaited.question)) {
            question.has_illegal_reply = true;
        }
    }
}
