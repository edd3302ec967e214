//! The table of open questions: who was asked, who has answered, and when time runs out.
//!
//! A reply is matched to its question by three things together: the responder, the label and the
//! asker. What the reply then means is for the `conversation` module to say.

mod ask;
mod breakers;
mod newcomers;
mod pending;
mod question;
mod quotas;
mod tombstones;

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

pub(crate) use ask::{Answers, Ask, Closure, Correlation, Event, Match, Outcome};
pub(crate) use breakers::Breakers;

use super::delivery::{Delivery, Report};
use super::members::{AgentId, Location};
use super::policy::ChannelId;
use super::settings::BreakerSettings;
use super::target::Target;
use crate::conversation::{Ending, Failure, MAX_LABEL_BYTES, ReplyKind, Step};
use crate::message::{Message, Timestamp, Verb};
use crate::syntax::{Caseless, Name};
use ask::QuestionId;
use newcomers::{Invitation, Newcomers};
use pending::Pending;
use question::{Ledger, Question};
use quotas::Quotas;
use tombstones::{Tombstone, Tombstones};

/// How many questions may be forgotten to make room for one.
const MAX_FORGOTTEN_AT_ONCE: usize = 64;
/// When the table is mostly empty, it gives back its room for more questions than this.
const KEPT_ROOM: usize = 1 << 14;

/// What can be seen of an open question.
pub(crate) struct QuestionInfo<'a, T> {
    pub ask: &'a Ask<T>,
    pub label: &'a Name,
    pub due: Option<Timestamp>,
    question: &'a Question<T>,
}

impl<'a, T> QuestionInfo<'a, T> {
    fn of(question: &'a Question<T>) -> Self {
        QuestionInfo { ask: &question.ask, label: &question.label, due: question.due, question }
    }

    /// Those who have been asked and have not finished.
    pub fn waiting_for(&self) -> Vec<Name> {
        self.question.unfinished_names()
    }

    pub fn has_answers(&self) -> bool {
        self.question.has_answers()
    }
}

pub(crate) struct Questions<T> {
    /// By their serial numbers.
    open: HashMap<u64, Box<Question<T>>>,
    by_owner: HashMap<AgentId, BTreeSet<QuestionId>>,
    deadlines: BTreeSet<(Timestamp, QuestionId)>,
    ledger: Ledger,
    quotas: Quotas,
    newcomers: Newcomers,
    events: VecDeque<Event<T>>,
    /// Labels are compared by their 64-bit hashes. An agent that found a collision would gain
    /// nothing that it could not have by quoting the other label itself.
    label_hasher: RandomState,
    serial: u64,
}

impl<T: Clone> Questions<T> {
    pub(super) fn new(breaker: BreakerSettings, max_open: usize) -> Self {
        Questions {
            open: HashMap::default(),
            by_owner: HashMap::default(),
            deadlines: BTreeSet::default(),
            ledger: Ledger {
                pending: Pending::default(),
                tombstones: Tombstones::default(),
                breakers: Breakers::new(breaker),
            },
            quotas: Quotas::new(max_open),
            newcomers: Newcomers::default(),
            events: VecDeque::new(),
            label_hasher: RandomState::default(),
            serial: 0,
        }
    }

    // Opening.

    /// Checks that a question to this many agents is within the limits. To make room for one without
    /// a deadline, the oldest such questions of its owner are forgotten.
    pub(super) fn check_room(
        &mut self,
        delivery: &mut Delivery,
        ask: &Ask<T>,
        (message, responders): (&Message, usize),
        now: Timestamp,
    ) -> Result<(), Failure> {
        let (payer, label) = (payer(delivery, ask.owner), message.id());
        let weight = Question::weigh(ask, (message, label), responders);
        for _ in 0..MAX_FORGOTTEN_AT_ONCE {
            if ask.timeout.is_some() || delivery.mail.can_afford(payer.mailbox(), weight) {
                break;
            }
            self.forget_question(delivery, self.quotas.oldest_untimed(payer), now);
        }
        let problem = if label.len() > MAX_LABEL_BYTES {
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
        ask: Box<Ask<T>>,
        sent: (&Message, ChannelId),
        targets: impl Iterator<Item = &'a Target>,
        now: Timestamp,
        report: &mut Report,
    ) {
        self.serial += 1;
        let id =
            QuestionId { owner: ask.owner, is_timed: ask.timeout.is_some(), serial: self.serial };
        let payer = payer(delivery, ask.owner);
        self.by_owner.entry(id.owner).or_default().insert(id);
        let oldest = self.quotas.add(payer, id);
        self.forget_question(delivery, oldest, now);
        let (label, size) = (sent.0.id(), targets.size_hint().1.unwrap_or(1));
        let mut question =
            Box::new(Question::new(id, ask, payer, sent, (label, self.hash(label)), size));
        delivery.mail.charge(payer.mailbox(), question.weight);
        if !report.is_relayed {
            for agent in &report.delivered {
                question.add_responder(&mut self.ledger, &delivery.members, *agent);
            }
        }
        for (agent, failure) in &report.refused {
            question.endings.push((delivery.members.name(*agent), Ending::Failed(failure.clone())));
        }
        for target in targets {
            report.note(target.agent, question.ask(&mut self.ledger, delivery, target, sent, now));
        }
        let due = question.begin_wait(now);
        self.set_deadline(&mut question, due);
        self.keep_or_close(delivery, question, now);
    }

    /// Opens this node's record of a question that another node keeps, and `agent` has been given.
    #[cfg(feature = "cluster")]
    pub(super) fn open_forwarded(
        &mut self,
        delivery: &mut Delivery,
        mut ask: Ask<T>,
        message: &Message,
        agent: AgentId,
        now: Timestamp,
    ) {
        // The question has been delivered, so it cannot be refused. Without a deadline it always fits.
        if self.check_room(delivery, &ask, (message, 1), now).is_err() {
            ask.timeout = None;
        }
        let mut report = Report::default();
        report.delivered.push(agent);
        self.open(delivery, ask.into(), (message, ChannelId::LOCAL), [].iter(), now, &mut report);
    }

    /// Lets agents that appear later answer the question that `asker` has just asked under `label`.
    /// `watermark` is the newest agent so far.
    pub(super) fn admit_newcomers(&mut self, asker: AgentId, label: &str, watermark: AgentId) {
        let newest = |is_timed| QuestionId { owner: asker, is_timed, serial: self.serial };
        let is_it = |id: &QuestionId| {
            self.open.get(&id.serial).is_some_and(|own| own.id == *id && own.label == label)
        };
        let question = [newest(true), newest(false)].into_iter().find(is_it);
        self.newcomers.invite(label, Invitation { asker, watermark, question });
    }

    // Answering.

    /// The oldest question under `label` that `responder` has yet to answer. Without an asker,
    /// it is found only if one asker alone has such a question open.
    pub fn find(
        &self,
        responder: AgentId,
        asker: Option<AgentId>,
        label: &str,
    ) -> Option<Correlation> {
        self.ledger.pending.oldest(responder, self.hash(label), asker)
    }

    pub(super) fn correlate(
        &mut self,
        delivery: &mut Delivery,
        responder: AgentId,
        asker: Option<AgentId>,
        message: &Message,
        now: Timestamp,
    ) -> Match {
        let Some(label) = message.reply_to() else { return Match::None };
        let label_hash = self.hash(label);
        if let Some(question) = self.ledger.pending.oldest(responder, label_hash, asker) {
            return Match::Open(question);
        }
        let Some(member) = delivery.members.get(responder) else { return Match::None };
        match self.ledger.tombstones.find(member.name_hash, label_hash, asker, now) {
            Some(Tombstone::Failed) => {
                delivery.stats.late_replies += 1;
                return Match::Late;
            }
            Some(Tombstone::FinishedRound)
                if message.stated_verb().is_some_and(Verb::ends_answers) =>
            {
                return Match::Late;
            }
            _ => {}
        }
        let Some(invitation) = self.newcomers.find(responder, asker, label) else {
            return Match::None;
        };
        if let Some(question) = invitation.question.and_then(|id| self.open.get_mut(&id.serial)) {
            question.add_newcomer(&mut self.ledger, &delivery.members, responder);
        }
        let joined = self.ledger.pending.oldest(responder, label_hash, Some(invitation.asker));
        joined.map_or(Match::Newcomer(invitation.asker), Match::Open)
    }

    /// Passes a reply on to its asker, and ends whatever that reply ends.
    pub(super) fn handle_reply(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        reply: &Message,
        channel: ChannelId,
        now: Timestamp,
        report: &mut Report,
    ) {
        let Some(mut question) = self.open.remove(&part.question.serial) else { return };
        // A reply that cannot be passed on counts for nothing, and its sender may try again.
        if let Err(failure) = self.pass_on(delivery, &question.ask, reply, channel, now, report) {
            report.refused.push((question.ask.owner, failure));
            return self.keep_or_close(delivery, question, now);
        }
        report.is_answer = true;
        match question.handle_reply(&mut self.ledger, part.responder, reply, now) {
            Step::Finishes(_) if !question.ask.mode.is_round => {
                return self.close(delivery, question, Closure::Settled, now);
            }
            Step::RestartsDeadline => {
                let due = question.begin_wait(now);
                self.set_deadline(&mut question, due);
            }
            // A round keeps each failure's comment for its summary.
            Step::Finishes(Ending::Failed(Failure::Remote(comment))) => {
                question.weight += comment.len();
                delivery.mail.charge(question.payer.mailbox(), comment.len());
            }
            Step::Finishes(_) | Step::Continues => {}
        }
        self.keep_or_close(delivery, question, now);
    }

    fn pass_on(
        &mut self,
        delivery: &mut Delivery,
        ask: &Ask<T>,
        reply: &Message,
        channel: ChannelId,
        now: Timestamp,
        report: &mut Report,
    ) -> Result<(), Failure> {
        if ask.answers != Answers::Forwarded && ask.mode.folds(reply) {
            return Ok(());
        }
        let is_event = match ask.answers {
            Answers::Mailbox | Answers::Forwarded => false,
            // A caller waits for answers alone, so it gets news of progress as ordinary mail.
            Answers::Collected => !ReplyKind::of(reply).is_progress(),
            // A broker passes on only what could have gone to the question's owner directly.
            Answers::Relayed => match delivery.admit(ask.owner, reply, channel)?.mailbox() {
                Some(mailbox) if delivery.mail.has_room(mailbox, reply, true, now) => true,
                _ => return Err(Failure::MailboxFull),
            },
        };
        if is_event {
            delivery.stats.count(reply, channel, |counts| &mut counts.received);
            self.events
                .push_back(Event::Answer { ask: ask.clone().into(), message: reply.clone() });
        } else {
            delivery.post(ask.asker, reply, None, channel, now)?;
        }
        report.delivered.push(ask.asker);
        report.is_relayed = ask.answers == Answers::Relayed;
        Ok(())
    }

    // Deadlines and failures.

    /// When `advance` will next have something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(due, _)| *due)
    }

    pub(super) fn advance(&mut self, delivery: &mut Delivery, now: Timestamp) {
        while let Some(&(due, id)) = self.deadlines.first()
            && due <= now
        {
            self.deadlines.remove(&(due, id));
            let Some(mut question) = self.open.remove(&id.serial) else { continue };
            match question.handle_deadline(&mut self.ledger, delivery, due) {
                Some(next) => {
                    self.set_deadline(&mut question, Some(next));
                    self.open.insert(id.serial, question);
                }
                None => self.close(delivery, question, Closure::Exhausted, due),
            }
        }
    }

    fn set_deadline(&mut self, question: &mut Question<T>, due: Option<Timestamp>) {
        if let Some(old) = std::mem::replace(&mut question.due, due) {
            self.deadlines.remove(&(old, question.id));
        }
        if let Some(due) = due {
            self.deadlines.insert((due, question.id));
        }
    }

    pub(super) fn fail(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        failure: &Failure,
        now: Timestamp,
    ) {
        let Some(mut question) = self.open.remove(&part.question.serial) else { return };
        question.finish(&mut self.ledger, part.responder, Ending::Failed(failure.clone()), now);
        self.keep_or_close(delivery, question, now);
    }

    pub(super) fn fail_all(&mut self, delivery: &mut Delivery, failure: &Failure, now: Timestamp) {
        let mut all: Vec<_> = std::mem::take(&mut self.open).into_values().collect();
        all.sort_by_key(|question| question.id.serial);
        for mut question in all {
            question.finish_all(&mut self.ledger, failure, now);
            self.close(delivery, question, Closure::Exhausted, now);
        }
    }

    /// Closes `owner`'s questions until those closed weigh `most` bytes. Returns whether it had any.
    pub(super) fn abandon(
        &mut self,
        delivery: &mut Delivery,
        owner: AgentId,
        most: usize,
        now: Timestamp,
    ) -> bool {
        let mut closed = 0;
        while closed < most
            && let Some(id) = self.first_of(owner)
            && let Some(question) = self.open.remove(&id.serial)
        {
            closed += question.weight;
            self.close(delivery, question, Closure::Abandoned, now);
        }
        self.quotas.tidy(payer(delivery, owner));
        closed > 0
    }

    // Closing.

    fn keep_or_close(
        &mut self,
        delivery: &mut Delivery,
        question: Box<Question<T>>,
        now: Timestamp,
    ) {
        if question.has_unfinished_responders() || question.ask.awaits_newcomers {
            self.open.insert(question.id.serial, question);
        } else {
            self.close(delivery, question, Closure::Exhausted, now);
        }
    }

    /// Ends a question that has been taken out of the table. Every ending passes through here.
    fn close(
        &mut self,
        delivery: &mut Delivery,
        mut question: Box<Question<T>>,
        closure: Closure,
        now: Timestamp,
    ) {
        self.release(delivery, &mut question, now);
        let Question { ask, endings, .. } = *question;
        self.events.push_back(Event::Closed(Outcome { ask, endings, closure }));
    }

    /// Frees all that a question holds, without telling anyone.
    fn release(&mut self, delivery: &mut Delivery, question: &mut Question<T>, now: Timestamp) {
        question.dismiss_responders(&mut self.ledger, now);
        self.set_deadline(question, None);
        self.quotas.remove(question.payer, question.id);
        if let Some(owned) = self.by_owner.get_mut(&question.id.owner) {
            owned.remove(&question.id);
        }
        if self.open.capacity() > KEPT_ROOM.max(8 * self.open.len()) {
            self.open.shrink_to(2 * self.open.len());
        }
        delivery.mail.release(question.payer.mailbox(), question.weight);
    }

    fn forget_question(&mut self, delivery: &mut Delivery, id: Option<QuestionId>, now: Timestamp) {
        if let Some(mut question) = id.and_then(|id| self.open.remove(&id.serial)) {
            self.release(delivery, &mut question, now);
        }
    }

    pub(super) fn poll_event(&mut self) -> Option<Event<T>> {
        self.events.pop_front()
    }

    /// Drops what is remembered about an agent that has gone for good.
    pub(super) fn forget(&mut self, agent: AgentId) {
        self.by_owner.remove(&agent);
        self.ledger.pending.forget(agent);
        self.ledger.breakers.forget(agent);
        self.ledger.tombstones.forget(agent);
    }

    // Looking.

    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// Whether there is no question, and no trace of any.
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
            && self.by_owner.values().all(BTreeSet::is_empty)
            && self.deadlines.is_empty()
            && self.quotas.is_empty()
            && self.events.is_empty()
            && self.ledger.pending.is_empty()
            && self.ledger.tombstones.is_empty()
            && self.ledger.breakers.is_empty()
    }

    #[cfg(any(feature = "a2a", feature = "cluster"))]
    pub fn get(&self, part: Correlation) -> Option<QuestionInfo<'_, T>> {
        self.open.get(&part.question.serial).map(|question| QuestionInfo::of(question))
    }

    /// The oldest `most` open questions.
    pub fn oldest(&self, most: usize) -> Vec<QuestionInfo<'_, T>> {
        let mut all: Vec<&Question<T>> = self.open.values().map(Box::as_ref).collect();
        if all.len() > most {
            all.select_nth_unstable_by_key(most, |question| question.id.serial);
            all.truncate(most);
        }
        all.sort_by_key(|question| question.id.serial);
        all.into_iter().map(QuestionInfo::of).collect()
    }

    /// What `responder` has yet to answer, oldest first.
    pub fn asked_of(&self, responder: AgentId) -> Vec<Correlation> {
        self.ledger.pending.of(responder)
    }

    pub fn has_any_of(&self, owner: AgentId) -> bool {
        self.first_of(owner).is_some()
    }

    fn first_of(&self, owner: AgentId) -> Option<QuestionId> {
        self.by_owner.get(&owner)?.first().copied()
    }

    pub fn breakers(&self) -> &Breakers {
        &self.ledger.breakers
    }

    pub(super) fn breakers_mut(&mut self) -> &mut Breakers {
        &mut self.ledger.breakers
    }

    fn hash(&self, label: &str) -> u64 {
        self.label_hasher.hash_one(Caseless(label))
    }
}

/// Whose quota the questions of `owner` count against.
fn payer(delivery: &Delivery, owner: AgentId) -> Location {
    delivery.members.location(owner).unwrap_or(Location::Away)
}
