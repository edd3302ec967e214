//! The question that a recorded message opens, and the labels that it gives.

use std::sync::Arc;

use super::Timeline;
use super::labels::LabelUse;
use super::question::{Audience, RecordedQuestion};
use super::record::{Origin, Record, label, wrapped, wraps_labels};
use crate::conversation::{
    Addressee, FACILITATOR, Intent, MAX_WRAPPERS, ReplyMode, brokered_question, is_from_facilitator,
};
use crate::message::{Message, Slot, Verb};
use crate::syntax::Name;

/// A `recruit-` wrapper. The next message should be its question, as the providers got it.
#[derive(Clone, Debug)]
pub(super) struct Recruitment {
    position: usize,
    question: Message,
    mode: ReplyMode,
}

impl Timeline {
    /// Opens the question that a message asks, if it asks one.
    pub(super) fn ask(&mut self, record: &Record<'_>, origin: Option<Arc<Origin>>) {
        let (message, verb) = (record.message, record.message.verb());
        let mut intent = Intent::of_recorded(message, record.addressee());
        if let Some(recruitment) = self.recruitment.take()
            && recruitment.question.sender().eq_ignore_ascii_case(message.sender())
            && recruitment.question.verb() == verb
            && recruitment.question.content_expr() == message.content_expr()
        {
            // The facilitator has done its part, and the recruits now owe the replies.
            self.questions.close_as_handed_on(recruitment.position);
            intent = Intent::Asks(recruitment.mode);
        }
        let Intent::Asks(mode) = intent else { return };

        let responders = record.addressees();
        let is_at_facilitator = responders == [FACILITATOR];
        // A question inside is recorded next, and its replies are the only ones.
        if is_at_facilitator
            && verb == Verb::Broadcast
            && wrapped(message).is_some_and(|it| it.is_question())
        {
            return;
        }
        let brokered = brokered_question(message);
        let audience = match record.addressee() {
            _ if is_at_facilitator && brokered.is_some() => Audience::Providers,
            _ if is_at_facilitator && mode.is_standing() => Audience::Publishers,
            Addressee::Agent => Audience::Named,
            _ if responders.is_empty() => Audience::Unknown,
            _ => Audience::Unaddressed,
        };
        let label =
            Name::from(label(message).or(brokered.as_ref().and_then(label)).unwrap_or_default());
        self.has_unlabelled_questions |= label.as_str().is_empty();

        let mut question = RecordedQuestion::new(message.sender().into(), label, mode, audience);
        // A facilitator ties a reply to a labelled question only by the label.
        if question.label.as_str().is_empty() || !(record.is_logged && record.time.is_some()) {
            question.conversation = self.conversation(message, message.sender());
        }
        question.asked_at = self.moment(record);
        question.origin = origin.or_else(|| origin_of(record));
        question.reached_nobody = record.is_logged && record.receivers.is_empty();
        question.is_facilitators = record.is_logged && is_from_facilitator(message);
        question.is_recruitment = matches!(verb, Verb::RecruitOne | Verb::RecruitAll);
        question.may_repeat = message.indexed().has(Slot::Retries);
        if question.is_recruitment && audience == Audience::Providers {
            let position = self.len;
            self.recruitment =
                wrapped(message).map(|question| Recruitment { position, question, mode });
        }
        if responders.is_empty() || record.stopped_at_facilitator() {
            self.last_undelivered = Some(self.len);
        }
        // What the asker left open when it went away takes no reply that is meant for this.
        let (asker, label) = (&question.asker, question.label.as_str());
        for responder in responders.iter() {
            while let Some(old) = self.questions.find(responder.as_str(), label, asker.as_str())
                && self.questions.position(old).is_some_and(|at| self.has_left_since(asker, at))
            {
                self.questions.stop_awaiting(old);
            }
        }
        self.questions.open(question, message, &responders);
    }

    /// Notes the labels that a message gives, its own and those of any message inside it.
    /// Returns its origin, if that had to be kept.
    pub(super) fn remember_labels(
        &mut self,
        record: &Record<'_>,
        is_reply: bool,
    ) -> Option<Arc<Origin>> {
        let mut origin = None;
        let mut remember = |label: &str, giver: &str| {
            origin = origin.take().or_else(|| origin_of(record));
            let (position, time, origin) = (self.len, record.time, origin.clone());
            let label_use = LabelUse { position, time, origin, giver: giver.into(), is_reply };
            for giver in [giver, ""] {
                self.labels.insert(self.questions.hash([label, giver]), label_use.clone());
            }
        };
        let message = record.message;
        if let Some(label) = label(message) {
            remember(label, message.sender());
        }
        if let Some(label) = message.indexed().get(Slot::Receipt) {
            remember(&label.text(), message.sender());
        }
        let open = |wrapper: &Message| wraps_labels(wrapper.verb()).then(|| wrapped(wrapper))?;
        for inner in std::iter::successors(open(message), open).take(MAX_WRAPPERS) {
            if let Some(label) = label(&inner) {
                remember(label, inner.sender());
                remember(label, message.sender());
            }
        }
        origin
    }
}

fn origin_of(record: &Record<'_>) -> Option<Arc<Origin>> {
    record.line.map(|line| Arc::new(Origin::of(record.message, line)))
}
