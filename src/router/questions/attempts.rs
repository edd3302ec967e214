//! Sends a question to each responder, again if it has retries, and gives up at its deadline.

use super::Questions;
use super::ask::{Copies, Correlation, Event, Question};
use crate::conversation::{Closure, Ending, Failure, QuestionId};
use crate::message::{Message, Timestamp};
use crate::router::backoff::RETRY_BACKOFF;
use crate::router::delivery::Delivery;
use crate::router::policy::ChannelId;
use crate::router::target::Target;

impl<T: Clone> Questions<T> {
    /// Puts a question to one agent for the first time.
    pub(super) fn ask(
        &mut self,
        delivery: &mut Delivery,
        id: QuestionId,
        target: &Target,
        (message, channel): (&Message, ChannelId),
        now: Timestamp,
    ) -> Result<(), Failure> {
        let Some(question) = self.table.get_mut(id) else { return Ok(()) };
        let (agent, ask) = (target.agent, &question.data.ask);
        // An agent may get several copies, one after another, but has one part in the question.
        if question.parts().last().is_some_and(|last| last.agent == agent) {
            let ticket =
                delivery.post(agent, message, target.amendment.as_deref(), channel, now)?;
            question.part_data_mut(question.parts().len() - 1).tickets.push(ticket);
            return Ok(());
        }
        let mut allowed = delivery.admit(agent, message, channel).map(drop);
        if allowed.is_ok()
            && ask.has_breakers()
            && !self.breakers.allow(ask.owner, agent, id.number(), now)
        {
            allowed = Err(Failure::CircuitOpen);
        }
        let name = delivery.members.name(agent);
        if let Err(failure) = allowed {
            question.endings.push((name, Ending::Failed(failure.clone())));
            return Err(failure);
        }
        let copies = Copies { amendment: target.amendment.clone(), ..Copies::default() };
        let Some(part) = self.table.add_responder(id, (agent, name), copies) else { return Ok(()) };
        self.send(delivery, part, (message, channel), now)
    }

    /// Sends a question to one responder. If that fails and no retry is left, it is finished.
    fn send(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        (message, channel): (&Message, ChannelId),
        now: Timestamp,
    ) -> Result<(), Failure> {
        let Some(question) = self.table.get_mut(part.question) else { return Ok(()) };
        let (agent, is_last) = (question.part(part.index).agent, !question.data.has_retries());
        let copies = question.part_data_mut(part.index);
        let sent = if delivery.members.get(agent).is_some_and(|own| own.is_present) {
            delivery.post(agent, message, copies.amendment.as_deref(), channel, now)
        } else {
            Err(Failure::UNREACHABLE)
        };
        let sent = sent.map(|ticket| copies.tickets.push(ticket));
        copies.undelivered = sent.clone().err();
        if is_last {
            copies.amendment = None;
            if let Err(failure) = &sent {
                self.fail_part(delivery, part, failure.clone(), now);
            }
        }
        sent
    }

    /// Begins an attempt's wait. If the attempt reached nobody, the wait is only the back-off before
    /// the next.
    pub(super) fn begin_wait(&mut self, id: QuestionId, now: Timestamp) {
        let Some(question) = self.table.get_mut(id) else { return };
        let Some(timeout) = question.data.ask.timeout else { return };
        let is_unreached = |part: Correlation| question.part(part.index).data.undelivered.is_some();
        let is_backing_off =
            question.closure().is_none() && question.unfinished().all(is_unreached);
        question.data.is_backing_off = is_backing_off;
        let wait = if is_backing_off { backoff(question) } else { timeout };
        self.table.set_deadline(id, Some(now + wait));
    }

    /// Deals with the deadlines up to `now`. Each ends an attempt, or begins the next one.
    pub(in crate::router) fn advance(&mut self, delivery: &mut Delivery, now: Timestamp) {
        while let Some((id, due)) = self.table.poll_due(now) {
            let was_backing_off = self.table.get(id).is_some_and(|own| own.data.is_backing_off);
            if was_backing_off {
                self.retry(delivery, id, due);
            } else {
                self.time_out(delivery, id, due);
            }
            let Some(question) = self.table.get_mut(id) else { continue };
            if question.closure().is_some() {
                self.close(delivery, id, Closure::Exhausted, due);
            } else if was_backing_off {
                self.begin_wait(id, due);
            } else if question.overdue().next().is_some() {
                question.data.is_backing_off = true;
                let next = due + backoff(question);
                self.table.set_deadline(id, Some(next));
            }
        }
    }

    /// Fails each overdue responder that will not be asked again.
    fn time_out(&mut self, delivery: &mut Delivery, id: QuestionId, now: Timestamp) {
        let Some(question) = self.table.get(id) else { return };
        let is_repeatable = question.data.message.as_ref().is_some_and(|own| own.0.is_repeatable());
        let mut failed = Vec::new();
        for id in question.overdue() {
            let part = question.part(id.index);
            let is_safe_to_repeat = is_repeatable || part.data.undelivered.is_some();
            if !(question.data.has_retries() && is_safe_to_repeat && !part.replies().has_answered())
            {
                failed.push((id, part.data.undelivered.clone().unwrap_or(Failure::Timeout)));
            }
        }
        for (part, failure) in failed {
            self.fail_part(delivery, part, failure, now);
        }
    }

    fn retry(&mut self, delivery: &mut Delivery, id: QuestionId, now: Timestamp) {
        let Some(question) = self.table.get_mut(id) else { return };
        question.data.attempt += 1;
        let Some((message, channel)) = question.data.message.clone() else { return };
        let is_silent = |part: &Correlation| !question.part(part.index).replies().has_answered();
        for part in question.unfinished().filter(is_silent).collect::<Vec<_>>() {
            // A failure stays with the responder, and is reported if no later attempt succeeds.
            let _ = self.send(delivery, part, (&message, channel), now);
        }
        delivery.channels.data.forget_readers();
    }

    /// Ends one responder's part with a failure that it has not reported itself.
    pub(super) fn fail_part(
        &mut self,
        delivery: &mut Delivery,
        id: Correlation,
        failure: Failure,
        now: Timestamp,
    ) {
        use Failure::*;
        if !self.table.fail(id, failure.clone()) {
            return;
        }
        self.fail_run(id);
        let Some(question) = self.table.get(id.question) else { return };
        let part = question.part(id.index);
        // What its asker has been told will not be answered is not to be carried out later.
        // Stored mail outlasts the end of a connection, or of the facilitator itself.
        for &ticket in &part.data.tickets {
            if failure != Disconnected || !delivery.persistence.is_durable(part.agent) {
                delivery.withdraw(part.agent, ticket, (question.asker, &question.label));
            }
        }
        let has_failed = if part.replies().is_alive() {
            Some(false)
        } else if delivery.is_at_fault(part.agent, &part.data.tickets, &failure) {
            None
        } else {
            Some(true)
        };
        let may_still_answer = !part.data.tickets.is_empty()
            || matches!(
                failure,
                Timeout | Disconnected | Unreachable(_) | SendFailed(_) | TooLarge(_)
            );
        if may_still_answer {
            self.table.refuse_late_replies(id, now);
        }
        self.record_health(id, has_failed, now);
        self.report_dropout(id);
    }

    /// Reports the part that has just failed, if its question stands and so may never end.
    pub(super) fn report_dropout(&mut self, part: Correlation) {
        if let Some(question) = self.table.get(part.question)
            && question.mode.is_standing()
            && question.closure().is_none()
            && question.part(part.index).data.undelivered.is_none()
            && let Some((responder, Ending::Failed(failure))) = question.endings.last().cloned()
        {
            self.events.push_back(Event::Dropout {
                ask: question.data.ask.clone(),
                responder,
                failure,
            });
        }
    }

    /// Tells the breaker how a responder has done. `None` is no verdict.
    pub(super) fn record_health(
        &mut self,
        part: Correlation,
        has_failed: Option<bool>,
        now: Timestamp,
    ) {
        if let Some(question) = self.table.get(part.question)
            && question.data.ask.has_breakers()
        {
            let (agent, call) = (question.part(part.index).agent, question.id.number());
            self.breakers.record(question.owner, agent, call, has_failed, now);
        }
    }
}

fn backoff<T>(question: &Question<T>) -> std::time::Duration {
    RETRY_BACKOFF.delay(question.data.attempt, question.id.number())
}
