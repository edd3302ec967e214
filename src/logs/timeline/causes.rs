//! What led to a message that quotes no label.

use super::Timeline;
use super::record::{Record, label, wrapped};
use crate::conversation::{FACILITATOR, Intent, is_from_facilitator, is_matchmaking};
use crate::message::{Message, Verb};

/// The earlier message that led to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cause {
    pub position: usize,
    /// Whether it is only a question that the sender had yet to answer when it asked its own.
    pub is_guess: bool,
}

/// Finds causes. It is shown each message just before the timeline takes it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Causes {
    /// The last message and its position, if it reached no agent. The facilitator acts on it next.
    held: Option<(usize, Message)>,
}

impl Causes {
    pub fn add(&mut self, record: &Record<'_>, timeline: &Timeline) -> Option<Cause> {
        let message = record.message;
        let certain = |position| Cause { position, is_guess: false };
        let held = self.held.take();
        if let Some((position, refused)) = &held
            && is_complaint_about(message, refused)
        {
            // A message to a group may draw several.
            let cause = certain(*position);
            self.held = held;
            return Some(cause);
        }
        if record.receivers.is_empty() || record.stopped_at_facilitator() {
            self.held = Some((timeline.next_position(), message.clone()));
        }
        if let Some((position, wrapper)) = held
            && passed_on(&wrapper).is_some_and(|inner| {
                inner.verb() == message.verb() && inner.content_expr() == message.content_expr()
            })
        {
            return Some(certain(position));
        }
        if is_from_facilitator(message) {
            // A broker keeps its label when it turns to another provider.
            return Some(certain(timeline.label_use(label(message)?, Some(FACILITATOR))?.position));
        }
        let position = timeline.latest_owed_by(message.sender()).filter(|_| asks(record))?;
        Some(Cause { position, is_guess: true })
    }

    /// Notes that the next message does not follow straight from the last.
    pub fn interrupt(&mut self) {
        self.held = None;
    }
}

/// The message that a wrapper has the facilitator pass on.
pub(crate) fn passed_on(wrapper: &Message) -> Option<Message> {
    (wrapper.verb() == Verb::Broadcast || is_matchmaking(wrapper.verb()))
        .then(|| wrapped(wrapper))?
}

/// Whether `notice` tells the sender of `refused`, which came just before, what was wrong.
fn is_complaint_about(notice: &Message, refused: &Message) -> bool {
    if !is_from_facilitator(notice) || !notice.verb().is_complaint() || notice.reply_to().is_some()
    {
        return false;
    }
    // Bad text may follow a message that the facilitator has simply taken.
    let is_about_other_text = notice.performative().get("reason").is_some_and(|it| it.is("syntax"))
        && refused.recipient().is_none_or(|name| name.eq_ignore_ascii_case(FACILITATOR));
    !is_about_other_text
        && notice.recipient().is_none_or(|name| name.eq_ignore_ascii_case(refused.sender()))
}

/// Whether a message asks something new, by itself or through the facilitator.
fn asks(record: &Record<'_>) -> bool {
    let message = record.message;
    let is_question = |it: &Message| Intent::of_recorded(it, record.addressee()).asks();
    message.reply_to().is_none()
        && !message.verb().sets_up()
        && (is_question(message) || passed_on(message).is_some_and(|inner| is_question(&inner)))
}
