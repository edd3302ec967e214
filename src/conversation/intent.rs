//! What a message is meant to do: to ask, to call a question off, or neither.

use super::FACILITATOR;
use super::fipa::is_act;
use super::question::{QuestionKind, ReplyMode, asks_everyone};
use crate::message::{Indexed, Message, Slot, Verb};
use crate::syntax::Performative;

/// Whom a message's `:receiver` names. Only the facilitator, or a log of it, knows groups from agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addressee {
    Agent,
    Group,
    /// A list of agents, each of which is to reply, as in FIPA or from a broker.
    Several,
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// Its sender waits for an ending, and replies are counted in this way.
    Asks(ReplyMode),
    /// It ends the open question of its sender's that it quotes.
    CallsOff,
    /// It tells or replies.
    Other,
}

impl Intent {
    pub fn of(message: &Message, addressee: Addressee) -> Self {
        let verb = message.verb();
        if let Some(question) = brokered_question(message)
            && [message, &question].iter().any(|it| it.indexed().has_value(Slot::ReplyWith))
        {
            return Intent::Asks(ReplyMode::of_wrapped(verb, &question));
        }
        if message.is_question() {
            return Intent::Asks(reply_mode(message, addressee));
        }
        if calls_off(message) { Intent::CallsOff } else { Intent::Other }
    }

    /// As `of`, for a reader of recorded traffic. A query with no label cannot be kept open, but its
    /// sender still expects an answer.
    pub fn of_recorded(message: &Message, addressee: Addressee) -> Self {
        match Intent::of(message, addressee) {
            Intent::Other if message.verb().is_query() || asks_in_conversation(message) => {
                Intent::Asks(reply_mode(message, addressee))
            }
            intent => intent,
        }
    }

    pub fn asks(self) -> bool {
        matches!(self, Intent::Asks(_))
    }
}

/// Whether it is a FIPA question that its `:conversation-id` ties to its replies.
fn asks_in_conversation(message: &Message) -> bool {
    const ACTS: [&str; 4] = ["query-if", "query-ref", "cfp", "request-when"];
    message.indexed().has(Slot::ConversationId)
        && (message.verb() == Verb::Request || ACTS.iter().any(|act| is_act(message, act)))
}

fn reply_mode(question: &Message, addressee: Addressee) -> ReplyMode {
    match addressee {
        Addressee::Several => ReplyMode { is_round: true, kind: QuestionKind::of(question.verb()) },
        _ => ReplyMode::of(question.verb(), is_round(question, addressee)),
    }
}

pub(crate) fn is_from_facilitator(message: &Message) -> bool {
    message.sender().eq_ignore_ascii_case(FACILITATOR)
}

/// Whether a message with this verb and no receiver is the facilitator's to act on.
pub(crate) fn is_facilitator_verb(verb: Verb) -> bool {
    use Verb::*;
    verb.sets_up()
        || is_matchmaking(verb)
        || matches!(verb, TransportAddress | Monitor | Broadcast | Forward | Pipe | Break)
}

/// Whether the facilitator finds the agents for a message with this verb.
pub(crate) fn is_matchmaking(verb: Verb) -> bool {
    use Verb::*;
    matches!(verb, BrokerOne | BrokerAll | RecruitOne | RecruitAll | RecommendOne | RecommendAll)
}

impl Message {
    /// Whether it asks for replies that go on until it is called off: a `monitor` or `subscribe`, bare
    /// or brokered, or a request to the facilitator for a tap.
    pub fn is_standing(&self) -> bool {
        let asked = brokered_question(self).map_or(self.verb(), |question| question.verb());
        let head = self.content_expr().and_then(|content| content.item(0));
        QuestionKind::of(asked) == QuestionKind::Standing
            || self.verb() == Verb::Request
                && self.recipient().is_some_and(|name| name.eq_ignore_ascii_case(FACILITATOR))
                && head.is_some_and(|head| head.is("tap"))
    }
}

/// Whether a question waits for everyone who gets it. Otherwise the first to finish ends it.
pub(crate) fn is_round(message: &Message, addressee: Addressee) -> bool {
    let text = message.indexed();
    match addressee {
        Addressee::Agent => false,
        Addressee::Several => true,
        Addressee::Group => {
            asks_everyone(message) || text.has(Slot::Timeout) && text.has_value(Slot::ReplyWith)
        }
        Addressee::Nobody => asks_everyone(message),
    }
}

/// Whether the verb is one by which an asker says that it wants no more replies.
pub(crate) fn calls_off(message: &Message) -> bool {
    match message.stated_verb() {
        Some(Verb::Unsubscribe) => true,
        Some(Verb::Discard | Verb::Unachieve) => message.reply_to().is_some(),
        Some(Verb::Other) => {
            message.reply_to().is_some()
                && Verb::bare(message.performative().verb()).eq_ignore_ascii_case("cancel")
        }
        _ => false,
    }
}

/// The parameters that a subscription shares with the `unsubscribe` that ends it.
pub(crate) fn subscription_terms(message: &Message) -> String {
    let text = message.performative();
    let value = |name| text.get(name).map_or("", |value| value.as_str());
    ["content", "filter", "topic"].map(value).join("\n")
}

/// The question that a `broker-` or `recruit-` verb has the facilitator put to providers.
pub(crate) fn brokered_question(wrapper: &Message) -> Option<Message> {
    use Verb::*;
    let is_for_facilitator =
        wrapper.recipient().is_none_or(|name| name.eq_ignore_ascii_case(FACILITATOR));
    if !matches!(wrapper.verb(), BrokerOne | BrokerAll | RecruitOne | RecruitAll)
        || !is_for_facilitator
    {
        return None;
    }
    let question = Indexed::new(Performative::from_expr(wrapper.content_expr()?)?);
    Some(Message::lenient(question, 0, wrapper.timestamp()))
}
