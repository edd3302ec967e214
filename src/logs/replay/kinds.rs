//! Recognises the messages that are not simply played or compared.

use super::shape::bare;
use crate::conversation::{
    Addressee, FACILITATOR, Intent, is_facilitator_verb, is_from_facilitator,
};
use crate::facilitator::vocabulary::is_ack;
use crate::message::{Indexed, Message, Verb};
use crate::syntax::{Expr, Name, Performative};

/// The agent that `message` is addressed to, by a plain name or by a FIPA identifier.
pub fn receiver(message: &Performative) -> Option<Name> {
    name(message, "receiver")
}

/// The agent that `message` names under `key`.
pub fn name(message: &Performative, key: &str) -> Option<Name> {
    let value = message.get(key)?;
    // FIPA writes `(set (agent-identifier :name a))`.
    let named = value.descendants().find_map(|item| item.get("name"));
    Some(Name::from(&*named.unwrap_or(value).text()))
}

/// Whether the facilitator itself acts on `message`.
pub fn is_for_facilitator(message: &Performative) -> bool {
    match (receiver(message), Verb::of(message.verb())) {
        // The facilitator only passes on what these hold.
        (_, Verb::Broadcast | Verb::Forward) => false,
        (Some(receiver), _) => receiver == FACILITATOR,
        (None, verb) => is_facilitator_verb(verb) || is_ack(&Indexed::new(message.clone())),
    }
}

/// Whether `message` is the facilitator's own word, and no question that it brokers.
pub fn is_notice(message: &Message) -> bool {
    is_from_facilitator(message) && !asks(message)
}

/// Whether the sender of `message` waits for an answer.
pub fn asks(message: &Message) -> bool {
    Intent::of_recorded(message, Addressee::Agent).asks()
}

/// Whether `message`, or one wrapped in it, orders an `exit`, a `chdir` or a `start-module`.
pub fn is_order(message: &Performative) -> bool {
    let starts_with_order = |text: &str| {
        let is_gap = |c: char| c.is_whitespace() || "()'`,\"|".contains(c);
        let head = text.split(is_gap).find(|word| !word.is_empty()).map_or("", bare);
        ["exit", "chdir", "start-module"].iter().any(|order| order.eq_ignore_ascii_case(head))
    };
    let orders = |list: Expr<'_>| {
        let verb = Verb::of(list.item(0).and_then(Expr::as_word).unwrap_or_default());
        // `(tell :content (exit hall north))` is only a fact.
        let is_about_facts = matches!(verb, Verb::Tell | Verb::Untell | Verb::Deny | Verb::Reply)
            || verb.is_query() && verb != Verb::Evaluate;
        let mut contents = list.keywords().filter(|(key, _)| key.eq_ignore_ascii_case("content"));
        !is_about_facts && contents.any(|(_, content)| starts_with_order(content.as_str()))
    };
    starts_with_order(message.verb()) || message.as_expr().descendants().any(orders)
}

/// Tells a `broadcast` from the copies that the facilitator then makes in its sender's name.
#[derive(Debug, Default)]
pub struct Broadcasts(Option<Performative>);

impl Broadcasts {
    /// Takes each message in turn.
    pub fn is_copy(&mut self, message: &Performative) -> bool {
        let core = |message: &Performative| message.without("sender").without("receiver");
        if self.0.as_ref().is_some_and(|wrapped| *wrapped == core(message)) {
            return true;
        }
        let content =
            message.get("content").filter(|_| Verb::of(message.verb()) == Verb::Broadcast);
        self.0 = content.and_then(Performative::from_expr).map(|wrapped| core(&wrapped));
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_is_found_in_any_wrapper() {
        for (text, verdict) in [
            ("(request :content (exit 0))", true),
            ("(request :content (p::CHDIR \"x\"))", true),
            ("(request :content (a) :content \"(exit)\")", true),
            ("(forward :content (broadcast :content (request :content (start-module))))", true),
            ("(exit)", true),
            ("(request :content (find exit))", false),
            ("(ask-one :content (exit hall ?way))", false),
        ] {
            assert_eq!(is_order(&text.parse().unwrap()), verdict, "{text}");
        }
    }
}
