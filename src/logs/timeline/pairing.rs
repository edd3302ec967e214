//! Finds the question that a recorded reply belongs to.

use super::history::Awaited;
use super::notice::Notice;
use super::question::Audience;
use super::record::{Record, is_receipt, may_answer};
use super::{Link, Role, Timeline};
use crate::conversation::{
    Addressee, FACILITATOR, Match, ReplyKind, calls_off, is_from_facilitator, label_stem,
};
use crate::message::{Slot, Timestamp, UNKNOWN};
use crate::syntax::Name;

impl Timeline {
    /// Pairs a message that quotes no label with the oldest question that has none, and that the
    /// message's receiver put to its sender.
    pub(super) fn pair_unlabelled(&mut self, record: &Record<'_>) -> Option<Link> {
        let reply = record.message;
        if !self.has_unlabelled_questions || !may_answer(reply) {
            return None;
        }
        let asker = reply.recipient().or(record.receivers.first().map(Name::as_str));
        let (asker, responder) = (asker.unwrap_or(UNKNOWN), Name::from(reply.sender()));
        let mut awaited = self.questions.find(responder.as_str(), "", asker);
        if awaited.is_none() {
            // Anyone may answer a question that named nobody, and the facilitator may end any.
            let position = self.questions.unclosed("", asker).next_back()?;
            let audience = self.question(position).filter(|it| !it.has_replies())?.audience;
            if let Some(notice) = Notice::read(reply).filter(|_| reply.verb().is_complaint()) {
                self.questions.handle_notice(position, notice, self.moment(record));
                return Some(self.link(record, (position, Role::Reply), None));
            }
            if audience == Audience::Unknown {
                awaited = self.questions.add_responder(position, &responder);
            }
        }
        let asked_in = self.question(self.questions.position(awaited?)?)?.conversation;
        if asked_in.zip(self.conversation(reply, asker)).is_some_and(|(one, other)| one != other) {
            return None;
        }
        let counted = self.count(record, awaited?)?;
        Some(self.link(record, counted, None))
    }

    /// Finds what a message that quotes `label` belongs to, and counts it.
    pub(super) fn pair(&mut self, record: &Record<'_>, label: &str) -> Option<Link> {
        let (last_use, given_at) =
            self.last_use(record, label).map(|given| (given.position, given.time)).unzip();
        let tie = if let Some(position) = self.call_off(record) {
            (position, Role::Reference)
        } else if is_receipt(record.message) {
            (last_use?, Role::Progress)
        } else if let Some(position) = self.handle_notice(record, label) {
            (position, Role::Reply)
        } else if let (true, None, Some(stem)) = (record.is_logged, last_use, label_stem(label)) {
            // A reply that counts is recorded under the asker's own label.
            let given = self.question(self.last_use(record, stem)?.position)?;
            let mut asked =
                self.questions.asked(record.message.sender(), stem, given.asker.as_str());
            let position = asked.next_back()?;
            drop(asked);
            self.take_unawaited(record, position, &record.message.sender().into())
        } else {
            self.pair_reply(record, label, last_use)?
        };
        Some(self.link(record, tie, given_at.flatten()))
    }

    /// `given_at` is the time of the earlier message, in case that is no question.
    pub(super) fn link(
        &self,
        record: &Record<'_>,
        (to, role): (usize, Role),
        given_at: Option<Timestamp>,
    ) -> Link {
        let asked_at = self.question(to).map_or(given_at, |question| question.asked_at.time);
        let delay = record.time.zip(asked_at).map(|(now, asked_at)| now.since(asked_at));
        Link { to, role, delay }
    }

    /// Ends whatever a message calls off, and returns the position of that question.
    pub(super) fn call_off(&mut self, record: &Record<'_>) -> Option<usize> {
        let message = Some(record.message).filter(|message| calls_off(message))?;
        let responder = match record.addressee() {
            Addressee::Agent => message.recipient(),
            // With no label and no address, it can only mean a subscription that the facilitator holds.
            Addressee::Nobody if message.reply_to().is_none() => Some(FACILITATOR),
            _ => None,
        };
        // The facilitator passes a quoted label on to everyone who is at work on that question.
        let is_for_all =
            |name: &&str| message.reply_to().is_some() && name.eq_ignore_ascii_case(FACILITATOR);
        self.questions.call_off(
            message,
            responder.filter(|name| !is_for_all(name)),
            self.moment(record),
        )
    }

    /// Closes the question that the facilitator's own `eos`, `error` or `sorry` ends.
    fn handle_notice(&mut self, record: &Record<'_>, label: &str) -> Option<usize> {
        let notice = Notice::read(record.message)?;
        // A notice to a connection that has no name has no receiver.
        let asker = record.message.recipient().or(record.receivers.first().map(Name::as_str));
        let asker = asker.unwrap_or(UNKNOWN);
        let latest = self.questions.unclosed(label, asker).next_back();
        let just_refused =
            latest.filter(|at| self.last_undelivered == latest && at + 1 == self.len);
        let position = just_refused.or_else(|| self.questions.ended_by(&notice, label, asker))?;
        self.questions.handle_notice(position, notice, self.moment(record));
        Some(position)
    }

    /// Pairs a reply from an agent, or one that the facilitator passes back for a provider.
    fn pair_reply(
        &mut self,
        record: &Record<'_>,
        label: &str,
        last_use: Option<usize>,
    ) -> Option<(usize, Role)> {
        let reply = record.message;
        let provider = reply.indexed().text(Slot::From).filter(|_| is_from_facilitator(reply));
        let responder = Name::from(provider.unwrap_or(reply.sender()));
        let asker =
            reply.recipient().or_else(|| self.asker_among_receivers(record, label, &responder));
        let awaited =
            match self.questions.correlate(responder.as_str(), asker, reply, self.moment(record)) {
                Match::Open(awaited) => Some(awaited),
                Match::Ambiguous => {
                    // Any of the askers that its label fits may have lost it.
                    if record.stopped_at_facilitator() {
                        for awaited in self.questions.all_under(responder.as_str(), label) {
                            self.questions.handle_refused_reply(awaited);
                        }
                    }
                    return None;
                }
                Match::None | Match::Late => {
                    let position = self.admitting(record, label, last_use);
                    position.and_then(|position| self.questions.add_responder(position, &responder))
                }
            };
        let Some(awaited) = awaited else {
            return self.explain_unawaited(record, label, &responder, last_use?);
        };
        let position = self.questions.position(awaited)?;
        if !record.stopped_at_facilitator() {
            return self.count(record, awaited);
        }
        let asker = self.question(position)?.asker.clone();
        if asker == FACILITATOR {
            return self.count(record, awaited);
        }
        // If the label's last use ended without this reply, the facilitator has dropped it as late.
        let earlier = self
            .questions
            .asked(responder.as_str(), label, asker.as_str())
            .rfind(|at| *at < position);
        let is_unfinished = |at: &usize| {
            self.question(*at)
                .is_some_and(|it| it.part(responder.as_str()).is_some_and(|it| !it.has_said_all))
        };
        if let Some(earlier) = earlier.filter(is_unfinished) {
            return Some(self.take_unawaited(record, earlier, &responder));
        }
        self.questions.handle_refused_reply(awaited);
        Some((position, Role::Undelivered))
    }

    /// Counts a reply that a question waits for.
    pub(super) fn count(&mut self, record: &Record<'_>, awaited: Awaited) -> Option<(usize, Role)> {
        let position = self.questions.position(awaited)?;
        self.questions.handle_reply(awaited, record.message, self.moment(record));
        let is_progress = ReplyKind::of(record.message).is_progress();
        Some((position, if is_progress { Role::Progress } else { Role::Reply }))
    }

    /// Takes a reply from an agent that was asked the question at `position`, and is awaited no more.
    fn take_unawaited(
        &mut self,
        record: &Record<'_>,
        position: usize,
        responder: &Name,
    ) -> (usize, Role) {
        // A log may show that it reached only a subscriber.
        let has_asker =
            || self.question(position).is_some_and(|it| record.receivers.contains(&it.asker));
        let is_delivered = !record.stopped_at_facilitator() && (!record.is_logged || has_asker());
        let (reply, now) = (record.message, self.moment(record));
        (position, self.questions.handle_unawaited(position, responder, reply, is_delivered, now))
    }

    /// The one agent that got a reply and waits for it, if there is just one.
    fn asker_among_receivers<'a>(
        &self,
        record: &Record<'a>,
        label: &str,
        responder: &Name,
    ) -> Option<&'a str> {
        let waits = |asker: &&str| self.questions.find(responder.as_str(), label, asker).is_some();
        let mut askers = record.receivers.iter().map(Name::as_str).filter(waits);
        askers.next().filter(|_| askers.next().is_none())
    }

    /// The question that takes this reply although its sender is not known to have been asked.
    fn admitting(
        &self,
        record: &Record<'_>,
        label: &str,
        last_use: Option<usize>,
    ) -> Option<usize> {
        let reply = Some(record.message).filter(|reply| !calls_off(reply))?;
        let position =
            last_use.or_else(|| self.questions.unclosed(label, reply.recipient()?).next());
        if is_from_facilitator(reply) {
            let awaiting =
                |asker| self.questions.position(self.questions.find(FACILITATOR, label, asker)?);
            let position = reply.recipient().and_then(awaiting).or(position)?;
            let question = self.question(position)?;
            // A TRIPS log shows no receiver for a request that the facilitator answers itself.
            let is_admitted = question.audience == Audience::Providers || question.reached_nobody;
            return (is_admitted && question.label == label).then_some(position);
        }
        let position = position?;
        let question = self.question(position).filter(|question| question.label == label)?;
        let is_admitted = match question.audience {
            Audience::Named | Audience::Providers => false,
            Audience::Unaddressed => record.was_accepted == Some(true),
            Audience::Unknown => record.was_accepted != Some(false),
            Audience::Publishers => true,
        };
        is_admitted.then_some(position)
    }

    /// Says what a reply is, given that no question waits for it. `last_use` is the position of
    /// the last message with its label.
    fn explain_unawaited(
        &mut self,
        record: &Record<'_>,
        label: &str,
        responder: &Name,
        last_use: usize,
    ) -> Option<(usize, Role)> {
        let Some(question) = self.question(last_use) else {
            return Some((last_use, Role::Reference));
        };
        let asker = question.asker.as_str();
        let asked = self.questions.asked(responder.as_str(), label, asker).next_back();
        Some(match asked.filter(|position| !self.has_gap_after(*position)) {
            Some(position) => self.take_unawaited(record, position, responder),
            // It may have been asked under the same label in a gap.
            None if self.has_gap() => return None,
            // The label may be that of a message inside the question, as with `standby`.
            None if *responder == FACILITATOR || question.label != label => {
                (last_use, Role::Reference)
            }
            None => (last_use, Role::Bystander),
        })
    }
}
