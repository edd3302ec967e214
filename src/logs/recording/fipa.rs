//! FIPA's ways to name agents: `(agent-identifier :name a)`, and a `(set …)` of those.

use crate::logs::timeline::SEVERAL_RECEIVERS;
use crate::message::{Indexed, Slot};
use crate::syntax::{Expr, Name, Performative, Writer};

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
    let head = value.items().next().filter(|_| value.is_list())?;
    let agents = if head.is("set") { value.items().skip(1).collect() } else { vec![value] };
    agents.iter().all(|agent| name_of(*agent).is_some()).then_some(agents)
}

/// If `message` names agents in FIPA's way: the message with plain names, and its receivers.
///
/// Several receivers become `:receivers (a b)`. An identifier that has more than a name is kept
/// whole as `:sender-identifier` or `:receiver-identifier`.
pub(super) fn with_plain_names(message: &Indexed) -> Option<(Performative, Vec<Name>)> {
    let is_list = |slot| message.get(slot).is_some_and(Expr::is_list);
    if !is_list(Slot::Sender) && !is_list(Slot::Receiver) {
        return None;
    }
    let text = message.performative();
    let mut plain = Writer::message(text.verb());
    let (mut receivers, mut is_fipa) = (Vec::new(), false);
    for (key, value) in text.params() {
        let slot = Slot::of(key).filter(|slot| matches!(slot, Slot::Sender | Slot::Receiver));
        let (Some(slot), Some(agents)) = (slot, agents(value)) else {
            if slot == Some(Slot::Receiver) {
                receivers.extend(name_of(value));
            }
            plain.key(key).expr(value);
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
