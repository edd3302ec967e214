//! One open question: its responders, its attempts and its deadline.

use std::collections::BTreeSet;
use std::time::Duration;

use smallvec::SmallVec;

use super::ask::{Answers, Ask, Correlation, QuestionId};
use super::breakers::Breakers;
use super::pending::Pending;
use super::tombstones::{Tombstone, TombstoneKey, Tombstones};
use crate::conversation::{Ending, Failure, MAX_LABEL_BYTES, Responder, Step};
use crate::message::{Message, Timestamp};
use crate::router::backoff::RETRY_BACKOFF;
use crate::router::delivery::Delivery;
use crate::router::members::{AgentId, Location, Members};
use crate::router::policy::ChannelId;
use crate::router::target::{Amendment, Target};
use crate::syntax::Name;

/// The tables that all questions share, and that each keeps up to date for its own responders.
pub(super) struct Ledger {
    pub pending: Pending,
    pub tombstones: Tombstones,
    pub breakers: Breakers,
}

/// One agent that has been asked.
#[derive(Debug)]
struct PendingResponder {
    agent: AgentId,
    name: Name,
    name_hash: u64,
    replies: Responder,
    is_finished: bool,
    /// Why the last attempt did not reach it.
    undelivered: Option<Failure>,
    /// How its copy of the question differs. This is kept only while there may be a retry.
    amendment: Option<Box<Amendment>>,
}

#[derive(Debug)]
pub(super) struct Question<T> {
    pub id: QuestionId,
    pub ask: Box<Ask<T>>,
    pub label: Name,
    /// Whose quota it counts against.
    pub payer: Location,
    /// When the present attempt runs out, or the next one begins.
    pub due: Option<Timestamp>,
    /// How each responder has finished, in the order that it happened.
    pub endings: Vec<(Name, Ending)>,
    /// The message and its channel, if there may be retries.
    pub message: Option<(Message, ChannelId)>,
    /// What it counts for in the memory budget.
    pub weight: usize,
    label_hash: u64,
    responders: SmallVec<[PendingResponder; 1]>,
    /// The responders that were unknown when the question was asked.
    newcomers: BTreeSet<AgentId>,
    unfinished: usize,
    attempt: u32,
    /// Whether it is waiting to begin the next attempt, and not for answers.
    is_backing_off: bool,
}

impl<T> Question<T> {
    /// The memory that a question to this many agents takes, with its entries in the shared tables.
    pub fn weigh(ask: &Ask<T>, (message, label): (&Message, &str), responders: usize) -> usize {
        // Its entries by serial number, by owner and by deadline, in tables that may be half empty,
        // and what the allocator adds to its two boxes.
        const TABLE_BYTES: usize =
            2 * size_of::<((u64, usize), QuestionId, (Timestamp, QuestionId))>() + 32;
        const RESPONDER_BYTES: usize =
            size_of::<PendingResponder>() + size_of::<(Name, Ending)>() + 128;
        // Its label, and the conversation that its end will quote, are kept in a few forms.
        let labels = 4
            * (label.len()
                + message.conversation().map_or(0, |name| name.len().min(MAX_LABEL_BYTES)));
        let kept = if ask.retries > 0 { message.weight() } else { 0 };
        size_of::<(Self, Ask<T>)>() + TABLE_BYTES + labels + kept + responders * RESPONDER_BYTES
    }

    pub fn new(
        id: QuestionId,
        ask: Box<Ask<T>>,
        payer: Location,
        (message, channel): (&Message, ChannelId),
        (label, label_hash): (&str, u64),
        responders: usize,
    ) -> Self {
        Question {
            id,
            weight: Self::weigh(&ask, (message, label), responders),
            label: label.into(),
            payer,
            due: None,
            endings: Vec::new(),
            message: (ask.retries > 0).then(|| (message.clone(), channel)),
            ask,
            label_hash,
            responders: SmallVec::with_capacity(responders),
            newcomers: BTreeSet::new(),
            unfinished: 0,
            attempt: 0,
            is_backing_off: false,
        }
    }

    pub fn has_unfinished_responders(&self) -> bool {
        self.unfinished > 0
    }

    pub fn unfinished_names(&self) -> Vec<Name> {
        let unfinished = self.responders.iter().filter(|responder| !responder.is_finished);
        unfinished.map(|responder| responder.name.clone()).collect()
    }

    pub fn has_answers(&self) -> bool {
        self.responders.iter().any(|responder| responder.replies.has_answered())
    }

    fn correlation(&self, index: usize) -> Correlation {
        Correlation { asker: self.ask.asker, question: self.id, responder: index }
    }

    fn tombstone_key(&self, index: usize) -> TombstoneKey {
        TombstoneKey {
            responder_hash: self.responders[index].name_hash,
            label_hash: self.label_hash,
            asker: self.ask.asker,
        }
    }

    /// Starts waiting for an agent's answer. Returns its place among the responders.
    pub fn add_responder(
        &mut self,
        ledger: &mut Ledger,
        members: &Members,
        agent: AgentId,
    ) -> usize {
        let index = self.responders.len();
        self.responders.push(PendingResponder {
            agent,
            name: members.name(agent),
            name_hash: members.get(agent).map_or(0, |member| member.name_hash),
            replies: Responder::default(),
            is_finished: false,
            undelivered: None,
            amendment: None,
        });
        self.unfinished += 1;
        ledger.pending.insert(agent, self.label_hash, self.correlation(index));
        ledger.tombstones.erase(self.tombstone_key(index));
        index
    }

    /// Makes an agent a responder although it was not asked, unless it has been made one before.
    pub fn add_newcomer(&mut self, ledger: &mut Ledger, members: &Members, agent: AgentId) {
        if self.newcomers.insert(agent) {
            self.add_responder(ledger, members, agent);
        }
    }

    /// Puts the question to one agent for the first time.
    pub fn ask(
        &mut self,
        ledger: &mut Ledger,
        delivery: &mut Delivery,
        target: &Target,
        (message, channel): (&Message, ChannelId),
        now: Timestamp,
    ) -> Result<(), Failure> {
        let (agent, id) = (target.agent, self.id);
        // An agent may get several copies, one after another, but has one part in the question.
        if self.responders.last().is_some_and(|last| last.agent == agent) {
            return delivery.post(agent, message, target.amendment.as_deref(), channel, now);
        }
        let mut allowed = delivery.admit(agent, message, channel).map(drop);
        if allowed.is_ok() && id.is_timed && !ledger.breakers.allow(id.owner, agent, id.serial, now)
        {
            allowed = Err(Failure::CircuitOpen);
        }
        if let Err(failure) = allowed {
            self.endings.push((delivery.members.name(agent), Ending::Failed(failure.clone())));
            return Err(failure);
        }
        let index = self.add_responder(ledger, &delivery.members, agent);
        self.responders[index].amendment.clone_from(&target.amendment);
        self.send(ledger, delivery, index, (message, channel), now)
    }

    /// Sends the question to one responder. If that fails and no retry is left, it is finished.
    fn send(
        &mut self,
        ledger: &mut Ledger,
        delivery: &mut Delivery,
        index: usize,
        (message, channel): (&Message, ChannelId),
        now: Timestamp,
    ) -> Result<(), Failure> {
        let responder = &mut self.responders[index];
        let sent = if delivery.members.get(responder.agent).is_some_and(|own| own.is_present) {
            delivery.post(responder.agent, message, responder.amendment.as_deref(), channel, now)
        } else {
            Err(Failure::UNREACHABLE)
        };
        responder.undelivered = sent.clone().err();
        if self.attempt >= self.ask.retries {
            responder.amendment = None;
            if let Err(failure) = &sent {
                self.finish(ledger, index, Ending::Failed(failure.clone()), now);
            }
        }
        sent
    }

    /// Begins an attempt's wait, and returns when it ends. If the attempt reached nobody, the wait
    /// is only the back-off before the next.
    pub fn begin_wait(&mut self, now: Timestamp) -> Option<Timestamp> {
        let timeout = self.ask.timeout?;
        let is_awaited = |own: &PendingResponder| !own.is_finished && own.undelivered.is_none();
        self.is_backing_off = self.unfinished > 0 && !self.responders.iter().any(is_awaited);
        Some(now + if self.is_backing_off { self.backoff() } else { timeout })
    }

    fn backoff(&self) -> Duration {
        RETRY_BACKOFF.delay(self.attempt, self.id.serial)
    }

    /// Applies the rules of conversation to a reply that has been passed on.
    pub fn handle_reply(
        &mut self,
        ledger: &mut Ledger,
        index: usize,
        reply: &Message,
        now: Timestamp,
    ) -> Step {
        let responder = &mut self.responders[index];
        let step = responder.replies.handle_reply(self.ask.mode, reply);
        match &step {
            Step::Continues => {}
            Step::RestartsDeadline => {
                responder.undelivered = None;
                self.record_health(ledger, index, Some(false), now);
            }
            Step::Finishes(ending) => {
                self.finish(ledger, index, ending.clone(), now);
                if self.ask.mode.is_round {
                    let key = self.tombstone_key(index);
                    ledger.tombstones.write(self.id.owner, key, Tombstone::FinishedRound, now);
                }
            }
        }
        step
    }

    /// Acts on the question's deadline: it ends an attempt, or begins the next one. Returns the
    /// next deadline, or `None` if the question is over.
    pub fn handle_deadline(
        &mut self,
        ledger: &mut Ledger,
        delivery: &mut Delivery,
        now: Timestamp,
    ) -> Option<Timestamp> {
        if self.is_backing_off {
            self.retry(ledger, delivery, now);
        } else {
            self.time_out(ledger, now);
        }
        match (self.unfinished, self.is_backing_off) {
            (0, _) => None,
            (_, true) => self.begin_wait(now),
            (_, false) => {
                self.is_backing_off = true;
                Some(now + self.backoff())
            }
        }
    }

    /// Fails each unfinished responder that will not be asked again.
    fn time_out(&mut self, ledger: &mut Ledger, now: Timestamp) {
        let has_retries = self.attempt < self.ask.retries;
        let is_repeatable = self.message.as_ref().is_some_and(|(own, _)| own.is_repeatable());
        for index in 0..self.responders.len() {
            let PendingResponder { replies, undelivered, .. } = &self.responders[index];
            let is_safe_to_repeat = is_repeatable || undelivered.is_some();
            if !(has_retries && is_safe_to_repeat && !replies.has_answered()) {
                let failure = undelivered.clone().unwrap_or(Failure::Timeout);
                self.finish(ledger, index, Ending::Failed(failure), now);
            }
        }
    }

    fn retry(&mut self, ledger: &mut Ledger, delivery: &mut Delivery, now: Timestamp) {
        self.attempt += 1;
        let Some((message, channel)) = self.message.clone() else { return };
        for index in 0..self.responders.len() {
            let responder = &self.responders[index];
            if !responder.is_finished && !responder.replies.has_answered() {
                // A failure stays with the responder, and is reported if no later attempt succeeds.
                let _ = self.send(ledger, delivery, index, (&message, channel), now);
            }
        }
        delivery.channels.data.forget_readers();
    }

    /// Ends one responder's part, unless it has ended already.
    pub fn finish(&mut self, ledger: &mut Ledger, index: usize, ending: Ending, now: Timestamp) {
        if !self.stop_waiting(ledger, index) {
            return;
        }
        let responder = &self.responders[index];
        let has_failed = match &ending {
            // In a round, only silence counts against an agent.
            Ending::Failed(Failure::Remote(_)) => !self.ask.mode.is_round,
            Ending::Failed(_) => !responder.replies.is_alive(),
            Ending::Answered | Ending::Declined => false,
        };
        self.record_health(ledger, index, Some(has_failed), now);
        if let Ending::Failed(failure) = &ending
            && self.may_still_answer(failure)
        {
            let key = self.tombstone_key(index);
            ledger.tombstones.write(self.id.owner, key, Tombstone::Failed, now);
        }
        self.endings.push((responder.name.clone(), ending));
    }

    /// Whether a responder that is reported with this failure may have the question all the same.
    fn may_still_answer(&self, failure: &Failure) -> bool {
        use Failure::*;
        match failure {
            Timeout | Disconnected | Unreachable(_) | SendFailed(_) => true,
            Remote(_) => false,
            // This attempt was refused, but an earlier one may have arrived.
            _ => self.attempt > 0,
        }
    }

    pub fn finish_all(&mut self, ledger: &mut Ledger, failure: &Failure, now: Timestamp) {
        for index in 0..self.responders.len() {
            self.finish(ledger, index, Ending::Failed(failure.clone()), now);
        }
    }

    /// Stops waiting for the unfinished responders, with no verdict on any of them.
    pub fn dismiss_responders(&mut self, ledger: &mut Ledger, now: Timestamp) {
        for index in 0..self.responders.len() {
            if self.stop_waiting(ledger, index) {
                self.record_health(ledger, index, None, now);
            }
        }
    }

    /// Returns whether the responder was still unfinished.
    fn stop_waiting(&mut self, ledger: &mut Ledger, index: usize) -> bool {
        let responder = &mut self.responders[index];
        if std::mem::replace(&mut responder.is_finished, true) {
            return false;
        }
        self.unfinished -= 1;
        ledger.pending.remove(responder.agent, self.label_hash, self.correlation(index));
        true
    }

    /// Tells the breaker how a responder has done. Only the asker's own node keeps breakers.
    fn record_health(
        &self,
        ledger: &mut Ledger,
        index: usize,
        has_failed: Option<bool>,
        now: Timestamp,
    ) {
        if self.id.is_timed && self.ask.answers != Answers::Forwarded {
            let agent = self.responders[index].agent;
            ledger.breakers.record(self.id.owner, agent, self.id.serial, has_failed, now);
        }
    }
}
