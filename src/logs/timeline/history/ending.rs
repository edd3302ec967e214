//! The ways in which a recorded question ends, beside its replies.

use super::{ANYONE, Awaited, History, position_of};
use crate::conversation::{Closure, Ending, FACILITATOR, Failure, Question};
use crate::logs::timeline::notice::Notice;
use crate::logs::timeline::question::{Audience, Moment, RecordedQuestion};
use crate::message::Message;
use crate::syntax::Name;

impl History {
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
            if let Some(part) = self.get_mut(position).and_then(|it| it.part_mut(name)) {
                part.has_left = true;
            }
            self.follow_table(position);
        }
    }

    /// Pairs no more replies with this part of a question, which stays as unanswered as it is.
    pub fn stop_awaiting(&mut self, awaited: Awaited) {
        self.get_mut(position_of(awaited.question));
        self.table.fail(awaited, Failure::Disconnected);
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
                        && self
                            .get(position_of(open.id))
                            .is_some_and(|it| it.audience == Audience::Providers)
                })
            };
            parts.extend(of(Some(facilitator)).into_iter().filter(is_direct));
        }
        let oldest = parts.iter().filter_map(|part| self.position(*part)).min();
        for part in parts {
            let Some(open) = self.table.get(part.question) else { continue };
            let position = position_of(open.id);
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
            let name = open.part(awaited.index).name.clone();
            if let Some(part) = self.get_mut(position).and_then(|it| it.part_mut(&name)) {
                part.is_called_off = true;
            }
            self.table.dismiss(awaited, now.timestamp());
        }
        self.follow_table(position);
    }

    /// Closes a question as the facilitator's notice says.
    pub fn handle_notice(&mut self, position: usize, notice: Notice, now: Moment) {
        let Some(question) = self.get_mut(position) else { return };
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

    /// Closes every question, and says nothing of how they ended.
    pub fn close_all(&mut self) {
        for position in self.unclosed_positions() {
            self.close(position);
        }
    }

    /// Closes a question that the facilitator has handed on to others.
    pub fn close_as_handed_on(&mut self, position: usize) {
        self.close(position);
        self.drop_unasked(position);
    }

    pub(super) fn write_ending(
        &mut self,
        position: usize,
        name: &Name,
        ending: Ending,
        now: Moment,
    ) {
        if let Ending::Failed(failure) = &ending {
            self.charge(position, failure.comment().len());
        }
        let agent = self.agent(name.as_str());
        let newest = self.newest_answered.peek(&agent).copied();
        let question = self.get_mut(position);
        let Some(part) = question.and_then(|question| question.part_mut(name)) else { return };
        if ending == Ending::Failed(Failure::Disconnected) && part.ending.is_none() {
            // Rows of several streams may come in turn, so only a question that came later counts.
            let went_on = newest.is_some_and(|newest| newest > part.last_heard.position);
            part.fell_silent_first = went_on || now.is_long_after(part.last_heard);
        }
        part.ending = Some(ending);
        part.has_left = false;
    }

    /// Writes down whether the table holds a question to be over.
    pub(super) fn follow_table(&mut self, position: usize) {
        let Some(closure) = self.in_table(position).map(Question::closure) else { return };
        let Some(key) = self.notice_key(position) else { return };
        let Some(question) = self.get_mut(position) else { return };
        let was_over = std::mem::replace(&mut question.is_over, closure.is_some());
        question.is_withdrawn = closure == Some(Closure::CalledOff);
        match closure {
            None if was_over => _ = self.lacking_notice.0.remove(&key),
            None => {}
            // It stays in the table for the notice, and for responders that nobody knew of.
            Some(Closure::Exhausted) => {
                self.lacking_notice.0.insert(key);
                self.queue_if_spent(position);
            }
            Some(Closure::Settled) if question.audience == Audience::Providers => {
                self.close_as_handed_on(position);
            }
            Some(_) => self.close(position),
        }
    }

    pub(super) fn notice_key(&self, position: usize) -> Option<(u64, usize)> {
        let RecordedQuestion { label, asker, .. } = &*self.get(position)?;
        Some((self.hash([label.as_str(), asker.as_str()]), position))
    }

    /// Takes a question out of the table, and leaves its history as it is.
    fn close(&mut self, position: usize) {
        let Some(question) = self.get_mut(position) else { return };
        let Some(id) = question.id.take() else { return };
        question.is_over = true;
        self.table.close(id);
        if let Some(key) = self.notice_key(position) {
            self.lacking_notice.0.remove(&key);
        }
        self.just_closed.push(position);
        self.queue_if_spent(position);
    }

    /// Drops the responders of a closed question that have no ending, and so were not asked after all.
    fn drop_unasked(&mut self, position: usize) {
        let Some(question) = self.get_mut(position) else { return };
        for name in question.drop_unasked() {
            let question = &self.questions[&position];
            self.unindex(position, &name, self.address(&name, question), question.conversation);
        }
    }
}
