//! Matches a reply to its question, and passes it on to the asker.

use super::Questions;
use super::ask::{Answers, Copies, Correlation, Event, Match};
use crate::conversation::{self, Ending, FACILITATOR, Failure, ReplyKind, Step};
use crate::message::{Message, Slot, Timestamp};
use crate::router::delivery::{Delivery, Report};
use crate::router::members::{AgentId, Members};
use crate::router::policy::ChannelId;
use crate::syntax::Name;

/// A round's own `eos` stands for those of its responders, so they are not counted as late.
pub(in crate::router) fn counts_as_late(reply: &Message) -> bool {
    ReplyKind::of(reply) != ReplyKind::EndOfStream
}

impl<T: Clone> Questions<T> {
    pub(in crate::router) fn correlate(
        &mut self,
        delivery: &mut Delivery,
        responder: AgentId,
        asker: Option<AgentId>,
        message: &Message,
        now: Timestamp,
    ) -> Match {
        match self.table.correlate(responder, asker, message, now) {
            conversation::Match::Open(part) => return Match::Open(part),
            conversation::Match::Ambiguous => {
                // Any stream that it fits may have lost a row.
                for part in self.table.all_under(responder, message.reply_to().unwrap_or_default())
                {
                    let has_many =
                        self.table.get(part.question).is_some_and(|it| it.mode.has_many_answers());
                    if has_many && ReplyKind::of(message) == ReplyKind::Answer {
                        let why =
                            "it named no receiver, and several agents had asked under its label";
                        self.lose_reply(delivery, part, Failure::SendFailed(why.into()), now);
                    }
                }
                return Match::Ambiguous;
            }
            conversation::Match::Late => {
                delivery.stats.late_replies += u64::from(counts_as_late(message));
                return Match::Late;
            }
            conversation::Match::None => {}
        }
        let Some(label) = message.reply_to() else { return Match::None };
        if asker.is_none() {
            let mut askers = self.table.spare_askers(message.sender(), label, now);
            // A broker has no use for a second reply.
            askers.retain(|id| delivery.members.get(*id).is_some_and(|it| it.name != FACILITATOR));
            match askers[..] {
                [asker] => {
                    return match self.correlate(delivery, responder, Some(asker), message, now) {
                        Match::None => Match::Unawaited(asker),
                        found => found,
                    };
                }
                [_, _, ..] if !ReplyKind::of(message).is_negative() => return Match::Ambiguous,
                _ => {}
            }
        }
        let Some(invitation) = self.newcomers.find(responder, asker, label) else {
            return Match::None;
        };
        if let Some(id) = invitation.question
            && self.table.get_mut(id).is_some_and(|own| own.data.newcomers.insert(responder))
        {
            let name = delivery.members.name(responder);
            self.table.add_responder(id, (responder, name), Copies::default());
        }
        let joined = self.table.find(responder, Some(invitation.asker), label);
        joined.map_or(Match::Unawaited(invitation.asker), Match::Open)
    }

    /// `reply` under the label that its asker gave, if the responder was given another. `part` is
    /// what it answers, if that is still open.
    pub fn restore_label(
        &self,
        members: &Members,
        part: Option<Correlation>,
        reply: &Message,
    ) -> Option<Message> {
        let quoted = reply.reply_to().filter(|label| label.contains('~'))?;
        let label = match part {
            Some(part) => {
                let ask = &self.table.get(part.question)?.data.ask;
                // A broker writes the reply anew.
                ask.own_label.as_ref().filter(|_| ask.owner == ask.asker)?
            }
            None => {
                let (asker, label) = self.own_labels.peek(&Name::from(quoted))?;
                // Under a label that is in use again, it would pass for the new question's answer.
                let asker = members.find(asker.as_str());
                if asker.is_some_and(|asker| self.is_label_in_use(asker, &label.text())) {
                    return None;
                }
                label
            }
        };
        Some(reply.with_param(Slot::InReplyTo.name(), label.to_expr().as_expr()))
    }

    /// Notes that `responder` is given a stored question. If that was asked before a restart, its
    /// answer must not be taken for that of a new question with the same label.
    #[cfg(feature = "store")]
    pub(in crate::router) fn note_stored(
        &mut self,
        members: &Members,
        responder: AgentId,
        question: &Message,
        now: Timestamp,
    ) {
        let asker = members.find(question.sender());
        if asker.is_none() || self.table.find(responder, asker, question.id()).is_none() {
            let name = members.name(responder);
            self.table.expect_reply_to_stored((responder, name.as_str()), asker, question, now);
        }
    }

    /// Whether `asker` knows an open question by `label`.
    pub(in crate::router) fn is_label_in_use(&self, asker: AgentId, label: &str) -> bool {
        self.table.known_as(asker, self.table.hash(label)).next().is_some()
    }

    /// Passes a reply on to its asker, and ends whatever that reply ends.
    pub(in crate::router) fn handle_reply(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        (reply, channel): (&Message, ChannelId),
        now: Timestamp,
        report: &mut Report,
    ) {
        if let Err(failure) = self.pass_on(delivery, part, (reply, channel), now, report) {
            let Some(question) = self.table.get(part.question) else { return };
            report.refused.push((question.owner, failure.clone()));
            // A single answer that its channel has refused can be sent again in another way.
            let may_try_again =
                matches!(failure, Failure::NotAuthorized(_)) && !question.mode.has_many_answers();
            if !may_try_again && !ReplyKind::of(reply).is_progress() {
                self.lose_reply(delivery, part, failure, now);
            }
            return;
        }
        report.is_answer = true;
        let step = self.table.handle_reply(part, reply, now);
        let Some(question) = self.table.get_mut(part.question) else { return };
        match step {
            Step::Continues => return,
            Step::RestartsDeadline => {
                question.part_data_mut(part.index).undelivered = None;
                self.record_health(part, Some(false), now);
                return self.begin_wait(part.question, now);
            }
            // In a round, only silence counts against an agent. The round keeps each failure's
            // comment for its summary.
            Step::Finishes(Ending::Failed(failure)) if question.mode.is_round => {
                question.data.weight += failure.comment().len();
                delivery.mail.charge(question.data.payer.mailbox(), failure.comment().len());
                self.record_health(part, Some(false), now);
            }
            Step::Finishes(Ending::Failed(_)) => {
                self.record_health(part, (!reply.blames_question()).then_some(true), now);
            }
            Step::Finishes(_) => self.record_health(part, Some(false), now),
        }
        #[cfg(feature = "cluster")]
        self.note_last_reply(delivery, part);
        self.close_if_over(delivery, part.question, now);
    }

    /// Fails a responder's part because a reply of its own has not reached the asker, so that the
    /// replies after it cannot pass for the whole. That is not held against the responder.
    pub(in crate::router) fn lose_reply(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        failure: Failure,
        now: Timestamp,
    ) {
        if !self.table.fail(part, failure) {
            return;
        }
        self.fail_run(part);
        self.table.refuse_late_replies(part, now);
        self.record_health(part, None, now);
        if let Some(question) = self.table.get_mut(part.question) {
            question.data.has_lost_reply = true;
        }
        self.report_dropout(part);
        self.close_if_over(delivery, part.question, now);
    }

    fn pass_on(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        (reply, channel): (&Message, ChannelId),
        now: Timestamp,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let Some(question) = self.table.get(part.question) else { return Ok(()) };
        let ask = &question.data.ask;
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
        let marked = ask
            .marks_replies
            .then(|| reply.marked_as_matched(question.would_be_settled_by(part.index, reply)));
        let reply = marked.as_ref().unwrap_or(reply);
        if is_event {
            delivery.stats.count(reply, channel, |counts| &mut counts.received);
            self.events.push_back(Event::Answer { ask: ask.clone(), message: reply.clone() });
        } else {
            delivery.post(ask.asker, reply, None, channel, now)?;
        }
        report.delivered.push(ask.asker);
        report.is_relayed = ask.answers == Answers::Relayed;
        Ok(())
    }
}
