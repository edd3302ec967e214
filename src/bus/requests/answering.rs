//! Tying replies to their questions.

use super::epitaphs::Tombstone;
use super::{Answers, Closure, Correlation, CorrelationKey, Event};
use crate::bus::{AgentId, ChannelId, Failure, Report, Router};
use crate::conversation::{ReplyKind, Step};
use crate::message::{Message, Timestamp, Verb};

impl<T: Clone> Router<T> {
    /// The oldest question under `label` that `responder` has yet to answer. Without an asker,
    /// there must be only one who has such a question open.
    pub fn tie(
        &self,
        responder: AgentId,
        asker: Option<AgentId>,
        label: &str,
    ) -> Option<Correlation> {
        self.requests.legs.oldest(responder, self.requests.hash(label), asker)
    }

    /// Whether `reply`, which is tied to no open question, belongs to one that has ended and
    /// must not be delivered. If it came after a deadline, it is counted.
    pub fn absorb_late(
        &mut self,
        responder: AgentId,
        asker: Option<AgentId>,
        reply: &Message,
        now: Timestamp,
    ) -> bool {
        let Some(label) = reply.reply_to() else { return false };
        let triples = CorrelationKey::bounds(responder, self.requests.hash(label), asker);
        match self.requests.epitaphs.find(triples, now) {
            Some(Tombstone::TimedOut) => {
                self.stats.late_replies += 1;
                true
            }
            Some(Tombstone::FinishedRound) => reply.stated_verb().is_some_and(Verb::ends_answers),
            None => false,
        }
    }

    pub(in crate::bus) fn take_answer(
        &mut self,
        tie: Correlation,
        reply: &Message,
        channel: ChannelId,
        now: Timestamp,
        report: &mut Report,
    ) {
        let Some(mut request) = self.requests.open.remove(&tie.request) else { return };
        let (ask, mode) = (&request.ask, request.ask.mode);
        // A relayed answer must be one that could have gone to the owner directly.
        let obstacle = match ask.answers {
            Answers::Relayed => {
                self.admit(ask.owner, reply, channel).map_or_else(Some, |mailbox| {
                    (!self.mail.has_room(mailbox, now)).then_some(Failure::MailboxFull)
                })
            }
            Answers::Mailbox | Answers::Collected | Answers::Forwarded => None,
        };
        let passed_on = match ask.answers {
            // A round's own closing message tells of these.
            Answers::Mailbox | Answers::Collected | Answers::Relayed if mode.folds(reply) => Ok(()),
            Answers::Mailbox | Answers::Forwarded => self
                .post(tie.asker, reply, None, channel, now)
                .map(|()| report.delivered.push(tie.asker)),
            // A caller waits for answers alone, so it gets news of progress as ordinary mail.
            Answers::Collected if ReplyKind::of(reply).is_progress() => self
                .post(tie.asker, reply, None, channel, now)
                .map(|()| report.delivered.push(tie.asker)),
            Answers::Relayed if let Some(failure) = obstacle => Err(failure),
            Answers::Relayed | Answers::Collected => {
                self.stats.count(reply, channel, |counts| &mut counts.received);
                self.requests
                    .events
                    .push_back(Event::Answer { ask: ask.clone(), message: reply.clone() });
                report.delivered.push(tie.asker);
                report.is_relayed = ask.answers == Answers::Relayed;
                Ok(())
            }
        };
        if let Err(failure) = passed_on {
            report.refused.push((request.ask.owner, failure));
            return self.keep_or_close(tie.request, request, now);
        }
        report.answered = true;
        let leg = &mut request.legs[tie.leg];
        let ending = match leg.replies.handle_reply(mode, reply) {
            Step::Finishes(ending) => ending,
            Step::Continues => return self.keep_or_close(tie.request, request, now),
            Step::RestartsDeadline => {
                leg.undelivered = None;
                let id = tie.request;
                if id.is_timed {
                    self.requests.breakers.record(id.owner, leg.agent, id.serial, Some(false), now);
                }
                self.start_clock(id, &mut request, now);
                return self.keep_or_close(id, request, now);
            }
        };
        self.requests.end_leg(tie.request, &mut request, tie.leg, Some(ending), now);
        if !mode.is_round {
            return self.close(tie.request, *request, Closure::Settled, now);
        }
        self.requests.epitaphs.write(request.triple(tie.leg), Tombstone::FinishedRound, now);
        self.keep_or_close(tie.request, request, now);
    }
}
