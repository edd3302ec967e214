//! Puts questions to agents, and passes on their replies.
//!
//! The [`Table`] knows which questions are open and when each is over. This adds what has to do with
//! delivery: quotas, memory, retries and breakers.

mod ask;
mod attempts;
mod breakers;
mod in_runs;
mod newcomers;
mod quotas;
#[cfg(feature = "cluster")]
mod records;
mod replies;

use std::collections::VecDeque;

use hashlink::LruCache;

pub(crate) use ask::{Answers, Ask, CalledOff, Correlation, Event, Match, Outcome};
pub(crate) use breakers::Breakers;
#[cfg(feature = "cluster")]
pub(crate) use records::RecordKey;
pub(super) use replies::counts_as_late;

use super::delivery::{Delivery, Report};
use super::members::{AgentId, Location};
use super::policy::ChannelId;
use super::settings::BreakerSettings;
use super::target::Target;
use crate::conversation::declared::RunId;
use crate::conversation::{
    Closure, Ending, Failure, Label, MAX_LABEL_BYTES, Opening, QuestionId, Table, substitute_label,
};
use crate::message::{Message, Slot, Timestamp};
use crate::syntax::{ExprBuf, Name};
use ask::{Copies, Kept, Question};
use newcomers::{Invitation, Newcomers};
use quotas::Quotas;

/// How many questions may be dropped to make room for one.
const MAX_DROPPED_AT_ONCE: usize = 64;
const MAX_OWN_LABELS: usize = 10_000;

/// What can be seen of an open question.
pub(crate) struct QuestionInfo<'a, T> {
    pub ask: &'a Ask<T>,
    /// The label that its responders were given.
    pub label: &'a Name,
    pub due: Option<Timestamp>,
    question: &'a Question<T>,
}

impl<'a, T> QuestionInfo<'a, T> {
    fn of(question: &'a Question<T>) -> Self {
        QuestionInfo {
            ask: &question.data.ask,
            label: &question.label,
            due: question.due(),
            question,
        }
    }

    /// Those who have been asked and have not finished.
    pub fn waiting_for(&self) -> Vec<Name> {
        self.question.unfinished().map(|id| self.question.part(id.index).name.clone()).collect()
    }

    pub fn has_one_responder_left(&self) -> bool {
        self.question.unfinished().nth(1).is_none()
    }

    #[cfg(feature = "cluster")]
    pub fn is_retried(&self) -> bool {
        self.question.data.attempt > 0
    }

    /// The number of the item in which it last went to the node of the responder at `index`.
    #[cfg(feature = "cluster")]
    pub fn outbound_serial(&self, index: usize) -> Option<u64> {
        self.question.part(index).data.tickets.iter().rev().find_map(|ticket| match ticket {
            super::Ticket::Outbox(_, serial) => Some(*serial),
            _ => None,
        })
    }

    pub fn has_answers(&self) -> bool {
        self.question.parts().iter().any(|part| part.replies().has_answered())
    }
}

pub(crate) struct Questions<T> {
    table: Table<AgentId, Kept<T>, Copies>,
    breakers: Breakers,
    quotas: Quotas,
    newcomers: Newcomers,
    events: VecDeque<Event<T>>,
    /// The runs that have to end, because one of their questions has failed.
    failed_runs: Vec<RunId>,
    /// The question that was opened last.
    newest: Option<QuestionId>,
    /// The number in the last label that a question was given in place of its own.
    relabelled: u64,
    /// The askers' labels for the last of those, for replies that come after their question's end.
    /// Each asker is known by its name, since it may have left and come back by then.
    own_labels: LruCache<Name, (Name, Label)>,
    /// The records that other nodes may still keep of questions that have closed.
    #[cfg(feature = "cluster")]
    stale_records: Vec<(super::NodeId, RecordKey)>,
}

impl<T: Clone> Questions<T> {
    pub(super) fn new(breaker: BreakerSettings, max_open: usize) -> Self {
        Questions {
            table: Table::default(),
            breakers: Breakers::new(breaker),
            quotas: Quotas::new(max_open),
            newcomers: Newcomers::default(),
            events: VecDeque::new(),
            failed_runs: Vec::new(),
            newest: None,
            relabelled: 0,
            own_labels: LruCache::new(MAX_OWN_LABELS),
            #[cfg(feature = "cluster")]
            stale_records: Vec::new(),
        }
    }

    // Opening.

    /// Checks that a question to this many agents is within the limits. To make room for one without
    /// a deadline, the oldest such questions of its owner are ended.
    pub(super) fn check_room(
        &mut self,
        delivery: &mut Delivery,
        ask: &Ask<T>,
        (message, responders): (&Message, usize),
        now: Timestamp,
    ) -> Result<(), Failure> {
        let (payer, weight) = (payer(delivery, ask.owner), ask.weigh(message, responders));
        for _ in 0..MAX_DROPPED_AT_ONCE {
            if ask.timeout.is_some() || delivery.mail.can_afford(payer.mailbox(), weight) {
                break;
            }
            let Some(oldest) = self.quotas.oldest_untimed(payer) else { break };
            let why =
                "memory is short, and this was its asker's oldest question without a deadline";
            self.fail_question(delivery, oldest, &Failure::TooLarge(why.into()), now);
        }
        let problem = if message.id().len() > MAX_LABEL_BYTES {
            format!("a question's label can be at most {MAX_LABEL_BYTES} bytes long")
        } else if ask.timeout.is_some() && self.quotas.is_full(payer) {
            format!("at most {} questions with deadlines can be open at once", self.quotas.most)
        } else if !delivery.mail.can_afford(payer.mailbox(), weight) {
            "memory is short, and there is no room to keep this question; let some others end first"
                .into()
        } else {
            return Ok(());
        };
        Err(Failure::TooLarge(problem))
    }

    /// Opens a question and sends it to `targets`.
    ///
    /// One message can both answer a question and ask another. The first question's asker is then
    /// in `report`, since it has been given the message already, and it becomes a responder too.
    pub(super) fn open<'a>(
        &mut self,
        delivery: &mut Delivery,
        mut ask: Box<Ask<T>>,
        (message, channel): (&Message, ChannelId),
        targets: impl Iterator<Item = &'a Target> + Clone,
        now: Timestamp,
        report: &mut Report,
    ) {
        let mut is_in_doubt = false;
        if ask.may_relabel && report.delivered.is_empty() {
            for Target { agent, .. } in targets.clone() {
                let Some(member) = delivery.members.get(*agent) else { continue };
                is_in_doubt |=
                    self.table.is_label_in_doubt((*agent, &member.name), ask.asker, message, now);
            }
        }
        let relabelled = if is_in_doubt {
            ask.own_label = Label::of(message.indexed(), Slot::ReplyWith);
            Some(self.relabel(delivery.members.name(ask.asker), message))
        } else {
            None
        };
        let message = relabelled.as_ref().unwrap_or(message);

        let (payer, size) = (payer(delivery, ask.owner), targets.size_hint().1.unwrap_or(1));
        let (is_timed, own_label) =
            (ask.timeout.is_some(), ask.own_label.as_ref().map(Label::text));
        let opening = Opening {
            owner: ask.owner,
            own_label: own_label.as_deref(),
            ..Opening::new(ask.asker, message.id(), ask.mode)
        };
        let kept = Kept::new(ask, payer, (message, channel), size);
        delivery.mail.charge(payer.mailbox(), kept.weight);
        let id = self.table.open(opening, message, kept);
        self.newest = Some(id);
        if let Some(oldest) = self.quotas.add(payer, id, is_timed) {
            let most = self.quotas.most;
            let why = format!("at most {most} questions without deadlines can be open at once");
            self.fail_question(delivery, oldest, &Failure::TooLarge(why), now);
        }

        if let Some(question) = self.table.get_mut(id) {
            question.reserve(size);
            for (agent, failure) in &report.refused {
                question
                    .endings
                    .push((delivery.members.name(*agent), Ending::Failed(failure.clone())));
            }
        }
        if !report.is_relayed {
            for agent in &report.delivered {
                let own = report.tickets.iter().filter(|(holder, _)| holder == agent);
                let copies = Copies {
                    tickets: own.map(|(_, ticket)| *ticket).collect(),
                    ..Copies::default()
                };
                self.table.add_responder(id, (*agent, delivery.members.name(*agent)), copies);
            }
        }
        for target in targets {
            report.note(target.agent, self.ask(delivery, id, target, (message, channel), now));
        }
        self.begin_wait(id, now);
        self.close_if_over(delivery, id, now);
    }

    /// Numbers the substitute labels from a point that `seed` chooses, so that another node or run has others.
    #[cfg(feature = "net")]
    pub(super) fn seed_labels(&mut self, seed: impl std::hash::Hash) {
        use std::hash::BuildHasher;
        self.relabelled = foldhash::quality::FixedState::default().hash_one(seed) >> 24;
    }

    /// A copy of `question` under a label that has never been used.
    #[cold]
    fn relabel(&mut self, asker: Name, question: &Message) -> Message {
        self.relabelled += 1;
        let label = ExprBuf::from(substitute_label(question.id(), self.relabelled));
        if let Some(own) = Label::of(question.indexed(), Slot::ReplyWith) {
            self.own_labels.insert(label.as_expr().as_str().into(), (asker, own));
        }
        question.with_param(Slot::ReplyWith.name(), label.as_expr())
    }

    /// Lets agents that appear later answer the question that `asker` has just asked under `label`.
    /// `watermark` is the newest agent so far.
    pub(super) fn admit_newcomers(&mut self, asker: AgentId, label: &str, watermark: AgentId) {
        let is_it = |own: &&Question<T>| own.owner == asker && own.label == label;
        let question =
            self.newest.and_then(|id| self.table.get(id)).filter(is_it).map(|own| own.id);
        self.newcomers.invite(label, Invitation { asker, watermark, question });
    }

    // Ending.

    /// Ends one responder's part in one question.
    pub(super) fn fail(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        failure: &Failure,
        now: Timestamp,
    ) {
        self.fail_part(delivery, part, failure.clone(), now);
        self.close_if_over(delivery, part.question, now);
    }

    fn fail_question(
        &mut self,
        delivery: &mut Delivery,
        id: QuestionId,
        failure: &Failure,
        now: Timestamp,
    ) {
        let parts: Vec<_> = self.table.get(id).into_iter().flat_map(Question::unfinished).collect();
        for part in parts {
            self.fail_part(delivery, part, failure.clone(), now);
        }
        self.close(delivery, id, Closure::Exhausted, now);
    }

    pub(super) fn fail_all(&mut self, delivery: &mut Delivery, failure: &Failure, now: Timestamp) {
        let mut all: Vec<_> = self.table.iter().map(|question| question.id).collect();
        all.sort_unstable();
        for id in all {
            self.fail_question(delivery, id, failure, now);
        }
    }

    /// Ends the parts that `message` from `owner` calls off: those of `responder`, or else everyone's.
    pub(super) fn call_off(
        &mut self,
        delivery: &mut Delivery,
        (owner, responder): (AgentId, Option<AgentId>),
        message: &Message,
        now: Timestamp,
    ) -> Vec<CalledOff> {
        let mut called_off = Vec::new();
        for part in self.table.called_off(owner, responder, message) {
            let Some(question) = self.table.get(part.question) else { continue };
            called_off.push(CalledOff {
                responder: question.part(part.index).agent,
                label: question.data.ask.own_label.is_some().then(|| question.label.clone()),
                is_brokered: question.owner != question.asker,
            });
            // A provider hears of this from the broker, whose word is no move.
            if question.owner != question.asker {
                self.fail_run(part);
            }
            self.table.dismiss(part, now);
            self.record_health(part, None, now);
            if let Some(closure) = self.table.get(part.question).and_then(Question::closure) {
                self.close(delivery, part.question, closure, now);
            }
        }
        called_off
    }

    /// The responders whose parts `call_off` would end.
    pub(super) fn would_call_off(
        &self,
        (owner, responder): (AgentId, Option<AgentId>),
        message: &Message,
    ) -> Vec<AgentId> {
        let parts = self.table.called_off(owner, responder, message).into_iter();
        parts.filter_map(|it| Some(self.table.get(it.question)?.part(it.index).agent)).collect()
    }

    /// Closes `owner`'s questions until those closed weigh `most` bytes. Returns whether it had any.
    pub(super) fn abandon(
        &mut self,
        delivery: &mut Delivery,
        owner: AgentId,
        most: usize,
        now: Timestamp,
    ) -> bool {
        let (mut owned, mut weight) = (Vec::new(), 0);
        for question in self.table.owned_by(owner).filter_map(|id| self.table.get(id)) {
            if weight >= most {
                break;
            }
            weight += question.data.weight;
            owned.push(question.id);
        }
        owned.sort_unstable();
        for id in &owned {
            self.close(delivery, *id, Closure::Abandoned, now);
        }
        self.quotas.tidy(payer(delivery, owner));
        !owned.is_empty()
    }

    fn close_if_over(&mut self, delivery: &mut Delivery, id: QuestionId, now: Timestamp) {
        if let Some(question) = self.table.get(id)
            && let Some(closure) = question.closure()
            && !question.data.ask.awaits_newcomers
        {
            self.close(delivery, id, closure, now);
        }
    }

    /// Ends a question, and frees all that it holds. Every ending passes through here.
    fn close(&mut self, delivery: &mut Delivery, id: QuestionId, closure: Closure, now: Timestamp) {
        self.table.expect_spare_replies(id, now);
        let Some(question) = self.table.close(id) else { return };
        #[cfg(feature = "cluster")]
        self.note_stale_records(delivery, &question);
        let Kept { ask, payer, weight, .. } = &question.data;
        let unfinished = question.unfinished().map(|part| question.part(part.index).agent);
        let unfinished: Vec<AgentId> = unfinished.collect();
        if ask.has_breakers() {
            for agent in &unfinished {
                self.breakers.record(ask.owner, *agent, id.number(), None, now);
            }
        }
        self.quotas.remove(*payer, id, ask.timeout.is_some());
        delivery.mail.release(payer.mailbox(), *weight);
        let Question { data, label, endings, .. } = *question;
        let Kept { ask, has_lost_reply, .. } = data;
        let outcome = Outcome { ask, label, endings, unfinished, has_lost_reply, closure };
        self.events.push_back(Event::Closed(outcome));
    }

    pub(super) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub(super) fn poll_event(&mut self) -> Option<Event<T>> {
        self.events.pop_front()
    }

    #[cfg(feature = "net")]
    pub(super) fn trim_tombstones(&mut self, owner: AgentId) {
        self.table.trim_tombstones(owner);
    }

    /// Drops what is remembered about an agent that has gone for good.
    pub(super) fn forget(&mut self, agent: AgentId) {
        self.table.forget(agent);
        self.breakers.forget(agent);
    }

    // Looking.

    /// The oldest question under `label` that `responder` has yet to answer. Without an asker,
    /// it is found only if one asker alone has such a question open.
    pub fn find(
        &self,
        responder: AgentId,
        asker: Option<AgentId>,
        label: &str,
    ) -> Option<Correlation> {
        self.table.find(responder, asker, label)
    }

    /// All the questions under `label` that `responder` has yet to answer, oldest first.
    pub fn all_under(&self, responder: AgentId, label: &str) -> Vec<Correlation> {
        self.table.all_under(responder, label)
    }

    /// When `advance` will next have something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.table.next_deadline()
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there is no question, and no trace of any.
    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty()
            && self.quotas.is_empty()
            && self.events.is_empty()
            && self.breakers.is_empty()
    }

    pub fn get(&self, part: Correlation) -> Option<QuestionInfo<'_, T>> {
        self.table.get(part.question).map(QuestionInfo::of)
    }

    /// The oldest `most` open questions.
    pub fn oldest(&self, most: usize) -> Vec<QuestionInfo<'_, T>> {
        let mut all: Vec<&Question<T>> = self.table.iter().collect();
        if all.len() > most {
            all.select_nth_unstable_by_key(most, |question| question.id);
            all.truncate(most);
        }
        all.sort_by_key(|question| question.id);
        all.into_iter().map(QuestionInfo::of).collect()
    }

    /// What `responder` has yet to answer, oldest first.
    pub fn asked_of(&self, responder: AgentId) -> Vec<Correlation> {
        self.table.asked_of(responder)
    }

    pub fn has_any_of(&self, owner: AgentId) -> bool {
        self.table.owned_by(owner).next().is_some()
    }

    pub fn breakers(&self) -> &Breakers {
        &self.breakers
    }

    pub(super) fn breakers_mut(&mut self) -> &mut Breakers {
        &mut self.breakers
    }
}

/// Whose quota the questions of `owner` count against.
fn payer(delivery: &Delivery, owner: AgentId) -> Location {
    delivery.members.location(owner).unwrap_or(Location::Away)
}
