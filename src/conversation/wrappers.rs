//! What `deny` and `forward` come to. Each has another message as its content.

use std::borrow::Cow;

use super::FACILITATOR;
use crate::message::{Indexed, Message, MessageType, Slot, Verb};
use crate::syntax::{Expr, ExprBuf, Performative, Writer};

/// A message in more wrappers than this is not opened further.
pub(crate) const MAX_WRAPPERS: usize = 8;

/// The verb that takes back what `verb` did.
fn opposite(verb: Verb) -> Option<Verb> {
    use Verb::*;
    Some(match verb {
        Tell => Untell,
        Untell => Tell,
        Insert => Uninsert,
        Uninsert => Insert,
        Delete | DeleteOne | DeleteAll => Undelete,
        Undelete => Delete,
        Achieve => Unachieve,
        Unachieve => Achieve,
        Register => Unregister,
        Unregister => Register,
        Subscribe | Monitor => Unsubscribe,
        Unsubscribe => Subscribe,
        Advertise => Unadvertise,
        Unadvertise => Advertise,
        Pipe => Break,
        _ => return None,
    })
}

/// The verb of content that is a message, as opposed to a sentence such as `(next a b)`.
fn reserved_verb(content: Expr<'_>) -> Option<Verb> {
    content.item(1)?.as_keyword()?;
    Some(Verb::of(content.item(0)?.as_word()?)).filter(|verb| *verb != Verb::Other)
}

/// Whether the receiver of this verb acts on the message that is its content, or has others act.
fn is_wrapper(verb: Verb) -> bool {
    use Verb::*;
    matches!(verb, Forward | Deny | Standby | Broadcast)
        || matches!(verb, BrokerOne | BrokerAll | RecruitOne | RecruitAll)
}

/// Whether a message is a command, or has one inside any number of wrappers.
pub(crate) fn carries_command(message: &Message) -> bool {
    // A `deny` that is a reply takes nothing back.
    if !message.stated_verb().is_some_and(is_wrapper) || message.kind() == MessageType::Response {
        return message.kind() == MessageType::Command;
    }
    let mut content = message.content_expr();
    // A list such as `(delete a b)` is a sentence, and no message.
    while let Some(inner) = content
        && inner.item(1).is_none_or(|first| first.as_keyword().is_some())
        && let Some(verb) = inner.item(0).and_then(Expr::as_word).map(Verb::of)
    {
        if !is_wrapper(verb) {
            return verb.message_type(false, false) == MessageType::Command;
        }
        content = inner.get("content");
    }
    false
}

/// Whether a parameter is about a message's journey, so that only the wrapper's counts.
fn is_of_journey(name: &str) -> bool {
    use Slot::*;
    Slot::of(name).is_some_and(|slot| {
        matches!(slot, Sender | Receiver | From | ReplyWith | InReplyTo | Receipt)
            || matches!(slot, Timeout | Retries | Priority | SenderLevel | Delivery | Match)
            || matches!(slot, Id | Timestamp)
    })
}

/// Begins a message that says what `inner` says, and has travelled as `outer` has.
fn merged(verb: &str, inner: &Performative, outer: &Performative) -> Writer {
    let mut message = Writer::message(verb);
    for (name, value) in inner.params().filter(|(name, _)| !is_of_journey(name)) {
        message.key(name).expr(value);
    }
    // The wrapper's other parameters are left out, since they describe the wrapper.
    for (name, value) in outer.params().filter(|(name, _)| is_of_journey(name)) {
        message.key(name).expr(value);
    }
    for name in ["language", "ontology", "context", "conversation", "conversation-id"] {
        if let (None, Some(value)) = (inner.get(name), outer.get(name))
            && !(name == "language" && value.is("kqml"))
        {
            message.key(name).expr(value);
        }
    }
    message
}

/// The message that a `deny` amounts to, such as `uninsert` for a `deny` of `insert`. Two cancel, and
/// a bare sentence counts as a `tell` of it. Returns `None` if nothing can take its content back.
#[cold]
pub(crate) fn denied(deny: &Performative) -> Option<Performative> {
    let (mut content, mut is_denied) = (deny.get("content")?, true);
    while reserved_verb(content) == Some(Verb::Deny) {
        (content, is_denied) = (content.get("content")?, !is_denied);
    }
    let inner = match reserved_verb(content).and_then(|_| Performative::from_expr(content)) {
        Some(inner) => inner,
        None => Writer::message("tell").key("content").expr(content).finish_message(),
    };
    let stated = Verb::of(inner.verb());
    let verb = if is_denied { opposite(stated)? } else { stated };
    let meant = merged(verb.as_str(), &inner, deny).finish_message();
    Some(match inner.get("reply-with") {
        // The label says which question is called off.
        Some(label) if is_denied && matches!(verb, Verb::Unsubscribe | Verb::Unachieve) => {
            meant.set("in-reply-to", label)
        }
        Some(label) if !is_denied && deny.get("reply-with").is_none() => {
            meant.set("reply-with", label)
        }
        _ => meant,
    })
}

/// As `denied`, for any message. A `deny` that is a reply takes nothing back.
pub(crate) fn denial(message: &Message) -> Option<Message> {
    if message.stated_verb() != Some(Verb::Deny) || message.reply_to().is_some() {
        return None;
    }
    Some(in_place_of(message, denied(message.performative())?))
}

/// The content of a `forward`, as if it came from the `:from`. Returns `None` if that is no message,
/// or if the `forward` has yet to reach its `:to`.
///
/// Only a `:from` that is also the `:sender` has been checked by the facilitator.
pub(crate) fn forwarded(wrapper: &Message) -> Option<Message> {
    if wrapper.stated_verb() != Some(Verb::Forward) {
        return None;
    }
    let text = wrapper.indexed();
    let receiver = wrapper.recipient().filter(|name| !name.eq_ignore_ascii_case(FACILITATOR));
    if receiver.zip(text.text(Slot::To)).is_some_and(|(here, to)| !here.eq_ignore_ascii_case(to)) {
        return None;
    }
    let inner = Performative::from_expr(wrapper.content_expr()?)?;
    let mut meant = merged(inner.verb(), &inner, wrapper.performative()).finish_message();
    meant = meant.without("from");
    let origin = ExprBuf::from(text.text(Slot::From).unwrap_or(wrapper.sender()));
    let mut set = |name, value: Option<Expr<'_>>| {
        if let Some(value) = value {
            meant = meant.set(name, value);
        }
    };
    set("sender", Some(origin.as_expr()));
    set("receiver", text.get(Slot::To));
    set("in-reply-to", inner.get("in-reply-to"));
    // The facilitator waits for an answer under the label of a wrapper that is itself a question.
    if !wrapper.is_question() {
        set("reply-with", inner.get("reply-with"));
    }
    Some(in_place_of(wrapper, meant))
}

/// What `forwarded` makes of any number of `forward` wrappers, for one who pairs replies with
/// questions. A wrapper that itself asks or replies is not opened, since its own label counts.
pub(crate) fn without_forwards(message: &Message) -> Cow<'_, Message> {
    let mut message = Cow::Borrowed(message);
    for _ in 0..MAX_WRAPPERS {
        match forwarded(&message) {
            Some(inner) if !message.is_question() && message.reply_to().is_none() => {
                message = Cow::Owned(inner);
            }
            _ => break,
        }
    }
    message
}

#[inline(never)]
fn in_place_of(wrapper: &Message, meant: Performative) -> Message {
    Message::at_level(Indexed::new(meant), Some(wrapper.sender_level()), 0, wrapper.timestamp())
}
