//! One recorded message, and what can be read from it alone: whom it asks, and what it wraps.

use crate::conversation::fipa::SEVERAL_RECEIVERS;
use crate::conversation::{Addressee, FACILITATOR, ReplyKind, is_from_facilitator, is_matchmaking};
use crate::message::{Indexed, Message, Slot, Timestamp, Verb};
use crate::syntax::{Name, Performative, shorten};

const MAX_ORIGIN_CHARACTERS: usize = 140;

/// A message, and what is known of its delivery.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub message: &'a Message,
    /// Who got it. A message that the facilitator refused has the facilitator alone. If the list
    /// is empty, the message's own `:receiver` is taken.
    pub receivers: &'a [Name],
    pub time: Option<Timestamp>,
    /// Whether the facilitator accepted it as a reply, if that is known. In a played transcript
    /// an agent exists from its first mention, so the facilitator lets a newcomer answer an
    /// earlier unaddressed question. This field is how the timeline learns of that.
    pub was_accepted: Option<bool>,
    /// The line on which it starts. With one, its [`Origin`] is kept for as long as it matters.
    pub line: Option<u64>,
    /// Whether `receivers` is the word of a log, so that an empty list means that nobody got it.
    pub is_logged: bool,
}

/// What is kept of an earlier message, to show it to a person.
#[derive(Debug)]
pub(crate) struct Origin {
    pub line: u64,
    pub verb: Verb,
    /// The start of its wire form.
    pub text: Box<str>,
}

impl Origin {
    pub fn of(message: &Message, line: u64) -> Self {
        let text = shorten(message.performative().as_str(), MAX_ORIGIN_CHARACTERS).into();
        Origin { line, verb: message.verb(), text }
    }

    /// Its verb as it was written, without any package.
    pub fn verb_text(&self) -> &str {
        Verb::bare(self.text[1..].split([' ', ')']).next().unwrap_or_default())
    }
}

impl<'a> Record<'a> {
    pub fn new(message: &'a Message, receivers: &'a [Name]) -> Self {
        Record { message, receivers, time: None, was_accepted: None, line: None, is_logged: false }
    }

    /// Whether the message got no further than the facilitator.
    pub fn stopped_at_facilitator(&self) -> bool {
        self.receivers == [FACILITATOR]
    }

    /// The agents that the message asks, if it is a question.
    pub fn addressees(&self) -> Vec<Name> {
        match self.message.recipient() {
            Some(name) if self.receivers.is_empty() || self.stopped_at_facilitator() => {
                vec![name.into()]
            }
            _ => self.receivers.to_vec(),
        }
    }

    /// Whether the message's `:receiver` is one agent, as opposed to a group or nobody.
    fn names_one_agent(&self) -> bool {
        self.message.recipient().is_some_and(|name| {
            self.receivers.is_empty()
                || self.stopped_at_facilitator()
                || self.receivers.contains(&name.into())
        })
    }

    /// Whom the message is put to.
    pub fn addressee(&self) -> Addressee {
        let message = self.message;
        match message.recipient() {
            Some(_) if self.names_one_agent() => Addressee::Agent,
            Some(_) => Addressee::Group,
            // A broker puts one question to all providers.
            None if self.receivers.len() > 1 && is_from_facilitator(message) => Addressee::Several,
            None if message.performative().get(SEVERAL_RECEIVERS).is_some() => Addressee::Several,
            None => Addressee::Nobody,
        }
    }
}

/// Whether the message is the facilitator's confirmation of a `:receipt`.
pub(crate) fn is_receipt(message: &Message) -> bool {
    is_from_facilitator(message)
        && message.verb() == Verb::Reply
        && !message.indexed().has(Slot::From)
        && message.content_expr().is_some_and(|content| content.as_str() == "(accepted)")
}

/// Whether the content of a message with this verb may be a message with a label of its own.
pub(super) fn wraps_labels(verb: Verb) -> bool {
    use Verb::*;
    is_matchmaking(verb) || matches!(verb, Standby | Subscribe | Advertise | Forward | Broadcast)
}

/// Whether a message that quotes no label may answer a question that has none.
pub(super) fn may_answer(message: &Message) -> bool {
    use Verb::*;
    match message.verb() {
        Tell | Untell | Deny | Reply | Eos | Sorry | Error => true,
        Other => {
            ReplyKind::of(message) != ReplyKind::Answer
                || message.performative().verb().eq_ignore_ascii_case("inform")
        }
        _ => false,
    }
}

/// The message's `:reply-with`.
pub(crate) fn label(message: &Message) -> Option<&str> {
    message.indexed().get(Slot::ReplyWith).map(|_| message.id())
}

/// The message in a wrapper's content. If it names no sender, it gets the wrapper's.
pub(crate) fn wrapped(wrapper: &Message) -> Option<Message> {
    let mut inner = Indexed::new(Performative::from_expr(wrapper.content_expr()?)?);
    if !inner.has(Slot::Sender) {
        inner = inner.with_sender(wrapper.sender());
    }
    Some(Message::lenient(inner, 0, wrapper.timestamp()))
}
