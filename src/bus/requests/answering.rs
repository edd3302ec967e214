//! Tying replies to their questions.

use super::epitaphs::Epitaph;
use super::{Answers, Closure, Ending, Event, Shape, Tie, Triple};
use crate::bus::{AgentId, ChannelId, Failure, Report, Router};
use crate::message::{Message, Timestamp, Verb};
use crate::syntax::shorten;

/// A comment is repeated in the message that closes a round, so it is kept short.
const MAX_COMMENT_CHARACTERS: usize = 1000;

fn is_closer(reply: &Message) -> bool {
    reply.stated_verb().is_some_and(Verb::ends_answers)
}

fn comment(error: &Message) -> String {
    let said = error.performative().get("comment").or(error.content_expr());
    said.map(|said| shorten(&said.text(), MAX_COMMENT_CHARACTERS).into()).unwrap_or_default()
}

impl<T: Clone> Router<T> {
    /// The oldest question under `label` that `responder` has yet to answer. Without an asker,
    /// there must be only one who has such a question open.
    pub fn tie(&self, responder: AgentId, asker: Option<AgentId>, label: &str) -> Option<Tie> {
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
        let triples = Triple::bounds(responder, self.requests.hash(label), asker);
        match self.requests.epitaphs.find(triples, now) {
            Some(Epitaph::TimedOut) => {
                self.stats.late_replies += 1;
                true
            }
            Some(Epitaph::FinishedRound) => is_closer(reply),
            None => false,
        }
    }

    pub(in crate::bus) fn take_answer(
        &mut self,
        tie: Tie,
        reply: &Message,
        channel: ChannelId,
        now: Timestamp,
        report: &mut Report,
    ) {
        let Some(mut request) = self.requests.open.remove(&tie.request) else { return };
        let (ask, shape) = (&request.ask, request.ask.shape);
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
            Answers::Mailbox | Answers::Collected | Answers::Relayed
                if shape != Shape::Single && is_closer(reply) =>
            {
                Ok(())
            }
            Answers::Mailbox | Answers::Forwarded => self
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
        let had_spoken = std::mem::replace(&mut request.legs[tie.leg].has_spoken, true);
        let ending = match reply.stated_verb() {
            Some(Verb::Error) => Ending::Failed(Failure::Remote(comment(reply))),
            Some(Verb::Sorry) if !had_spoken => Ending::Declined,
            _ if shape == Shape::Stream && !is_closer(reply) => {
                return self.keep_or_close(tie.request, request, now);
            }
            _ => Ending::Answered,
        };
        self.requests.end_leg(tie.request, &mut request, tie.leg, Some(ending), now);
        if shape == Shape::Single {
            return self.close(tie.request, *request, Closure::Settled, now);
        }
        self.requests.epitaphs.write(request.triple(tie.leg), Epitaph::FinishedRound, now);
        self.keep_or_close(tie.request, request, now);
    }
}
