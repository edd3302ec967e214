//! What FIPA-ACL says in its own way: agents as `(agent-identifier :name a)` or a `(set …)` of those,
//! `:reply-to`, `:reply-by`, and the platform's word that a receiver does not exist.

use std::time::Duration;

use crate::message::{Indexed, Message, Slot, Timestamp, Verb};
use crate::syntax::{Expr, Name, Performative, Writer};

/// The parameter that lists the agents of a `(set …)`. Each of them is asked.
pub(crate) const SEVERAL_RECEIVERS: &str = "receivers";
/// How many words of a platform's failure are searched for the agent that it is about.
const MAX_FAILURE_WORDS: usize = 200;

/// The name in an identifier. A word or string is its own name.
fn name_of(agent: Expr<'_>) -> Option<Name> {
    if !agent.is_list() {
        return Some(Name::from(&*agent.text()));
    }
    let mut items = agent.items();
    items.next().filter(|head| head.is("agent-identifier"))?;
    items.find(|item| item.is(":name"))?;
    items.next().filter(|name| !name.is_list()).map(|name| Name::from(&*name.text()))
}

/// The agents that a `:sender` or `:receiver` names in FIPA's way.
fn agents(value: Expr<'_>) -> Option<Vec<Expr<'_>>> {
    if !value.is_list() {
        return None;
    }
    let head = value.item(0)?;
    let agents = if head.is("set") { value.items().skip(1).collect() } else { vec![value] };
    agents.iter().all(|agent| name_of(*agent).is_some()).then_some(agents)
}

/// If `message` names agents in FIPA's way: the message with plain names, and its receivers.
///
/// Several receivers become `:receivers (a b)`. An identifier that has more than a name is kept
/// whole as `:sender-identifier` or `:receiver-identifier`.
#[inline]
pub(crate) fn with_plain_names(message: &Indexed) -> Option<(Performative, Vec<Name>)> {
    for slot in [Slot::Sender, Slot::Receiver] {
        if message.spelled(slot).is_some_and(|agent| agent.starts_with('(')) {
            return replace_identifiers(message.performative());
        }
    }
    None
}

#[cold]
fn replace_identifiers(text: &Performative) -> Option<(Performative, Vec<Name>)> {
    let mut plain = Writer::message(text.verb());
    let (mut receivers, mut is_fipa) = (Vec::new(), false);
    for (key, value) in text.params() {
        let slot = Slot::of(key).filter(|slot| matches!(slot, Slot::Sender | Slot::Receiver));
        let (Some(slot), Some(agents)) = (slot, agents(value)) else {
            if slot == Some(Slot::Receiver) {
                receivers.extend(name_of(value));
            }
            // PADE has its own names for the conversation, and for one protocol.
            if key.eq_ignore_ascii_case("conversationID") {
                plain.key(Slot::ConversationId.name()).expr(value);
            } else if Slot::of(key) == Some(Slot::Protocol) && value.is("fipa-subscribe-protocol") {
                plain.key(key).word("fipa-subscribe");
            } else {
                plain.key(key).expr(value);
            }
            continue;
        };
        is_fipa = true;
        let names: Vec<Name> = agents.iter().filter_map(|agent| name_of(*agent)).collect();
        match &names[..] {
            [name] => plain.key(key).atom(name.as_str()),
            _ if slot == Slot::Sender => return None,
            _ => plain.key(SEVERAL_RECEIVERS).list(&names, |list, name| list.atom(name.as_str())),
        };
        if agents.iter().any(|agent| agent.is_list() && agent.items().count() > 3) {
            plain.key(&format!("{}-identifier", slot.name())).expr(value);
        }
        if slot == Slot::Receiver {
            receivers = names;
        }
    }
    is_fipa.then(|| (plain.finish_message(), receivers))
}

/// Whether a message has this verb, which KQML does not reserve.
pub(crate) fn is_act(message: &Message, act: &str) -> bool {
    message.verb() == Verb::Other
        && Verb::bare(message.performative().verb()).eq_ignore_ascii_case(act)
}

/// The agents that are to get the replies to a message, in place of its sender.
pub(crate) fn reply_to_agents(message: &Message) -> Vec<Name> {
    let Some(value) = message.performative().get("reply-to") else { return Vec::new() };
    agents(value).unwrap_or_else(|| vec![value]).into_iter().filter_map(name_of).collect()
}

/// If `message` is a `failure` from a platform's `ams`: the words of its content. JADE names the
/// receiver that does not exist among them.
pub(crate) fn platform_failure(message: &Message) -> Option<Vec<Name>> {
    if !is_act(message, "failure")
        || !message.sender().split('@').next()?.eq_ignore_ascii_case("ams")
    {
        return None;
    }
    let content = message.comment().unwrap_or_default();
    let words = content.split(|c: char| c.is_whitespace() || "()\"".contains(c));
    Some(words.filter(|word| !word.is_empty()).take(MAX_FAILURE_WORDS).map(Name::from).collect())
}

/// The time from `now` until a `:reply-by`, such as `20260101T120000000Z`. After a `+`, the same
/// digits are a length of time. The milliseconds may be left out, and ISO 8601's long form is read too.
pub(crate) fn time_until(reply_by: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(time) = reply_by.parse::<Timestamp>() {
        return Some(time.since(now));
    }
    let (date, clock) = reply_by.trim_start_matches('+').trim_end_matches('Z').split_once('T')?;
    let digits = format!("{date}{clock:0<9}");
    if date.len() != 8
        || !matches!(clock.len(), 6 | 9)
        || !digits.bytes().all(|it| it.is_ascii_digit())
    {
        return None;
    }
    let [year, month, day, hour, minute, second, milli] =
        [0..4, 4..6, 6..8, 8..10, 10..12, 12..14, 14..17].map(|span| &digits[span]);
    if !reply_by.starts_with('+') {
        let time = format!("{year}-{month}-{day}T{hour}:{minute}:{second}.{milli}Z");
        return Some(time.parse::<Timestamp>().ok()?.since(now));
    }
    let number = |digits: &str| digits.parse::<u64>().unwrap_or_default();
    let days = number(year) * 365 + number(month) * 30 + number(day);
    let seconds = ((days * 24 + number(hour)) * 60 + number(minute)) * 60 + number(second);
    Some(Duration::from_millis(seconds * 1000 + number(milli)))
}
