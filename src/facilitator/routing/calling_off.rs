//! `cancel`, `discard`, `unachieve` and `unsubscribe`, by which an asker ends its own question.

use std::collections::HashSet;

use crate::conversation::{FACILITATOR, calls_off, denial};
use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::interests::{Interests, Kind};
use crate::facilitator::refusal::Refusal;
use crate::facilitator::trace::Via;
use crate::message::Slot;
use crate::router::{AgentId, CalledOff, Dispatch, Target, Targets};
use crate::syntax::{ExprBuf, Name, Writer};

/// Ends the open questions that a message calls off, if it does.
pub(super) fn call_off(
    core: &mut Core,
    Incoming { sender, message, .. }: &Incoming,
) -> Result<Vec<CalledOff>, Refusal> {
    let meant = denial(message).filter(calls_off);
    let message = meant.as_ref().unwrap_or(message);
    if !calls_off(message) {
        return Ok(Vec::new());
    }
    let responder = match message.recipient().map(|name| (name, core.find(name))) {
        Some((_, Some(agent))) if agent != core.me => Some(agent),
        Some((name, None)) if !core.directory.groups().exists(name) => return Ok(Vec::new()),
        _ => None,
    };
    core.router.check_call_off((*sender, responder), message)?;
    Ok(core.router.call_off(*sender, responder, message, core.now))
}

/// Who gets a message that has called a question off: those who were at work on that question, under
/// the label that they know, and any subscribers.
#[cold]
pub(super) fn targets(
    core: &mut Core,
    interests: &mut Interests,
    incoming: &Incoming,
    called_off: &[CalledOff],
) -> Targets {
    let message = &incoming.message;
    let mut targets = Targets::new();
    let mut told = HashSet::new();
    for CalledOff { responder, label, is_brokered } in called_off {
        match label {
            _ if !told.insert((*responder, label)) => {}
            Some(label) if *is_brokered => {
                let meant = denial(message);
                let verb = meant.as_ref().unwrap_or(message).performative().verb();
                call_off_provider(core, verb, *responder, label);
            }
            Some(label) => {
                let label = ExprBuf::from(label.as_str());
                targets.push(Target::amended(
                    *responder,
                    Slot::InReplyTo,
                    label,
                    core.ids.next_serial(),
                ));
            }
            None => targets.push((*responder).into()),
        }
    }
    let is_addressed =
        message.recipient().is_some_and(|name| !name.eq_ignore_ascii_case(FACILITATOR));
    if !is_addressed && ends_subscription(interests, incoming) {
        // That subscription exists, so this cannot fail.
        let _ = interests.withdraw(core, incoming.sender, Kind::Subscription, message);
    }
    if message.recipient().is_none() {
        let responders: HashSet<_> = called_off.iter().map(|own| own.responder).collect();
        let subscribers = interests.subscribers(core, message).into_iter();
        targets.extend(subscribers.filter(|target| !responders.contains(&target.agent)));
    }
    targets
}

/// Tells a provider that the facilitator wants no more replies to the question under `label`.
pub(super) fn call_off_provider(core: &mut Core, verb: &str, provider: AgentId, label: &Name) {
    let mut notice = Writer::message(verb);
    notice.key("sender").atom(FACILITATOR).key("receiver").atom(core.name(provider).as_str());
    let notice = core.own_message(notice.key("in-reply-to").atom(label.as_str()).finish_message());
    // It goes the way that the question went, so that it comes after that. If it cannot, the
    // provider's later replies are dropped all the same.
    let (targets, channel) = ([provider.into()], core.router.route(&notice).channel);
    if let Ok(report) = core.router.send(Dispatch::to(&targets, &notice, channel), core.now) {
        core.trace_sent(&notice, Via::Name, &report);
    }
}

/// Whether a message quotes the label of a subscription that the facilitator holds for its sender.
pub(super) fn ends_subscription(interests: &Interests, incoming: &Incoming) -> bool {
    let label = incoming.message.reply_to();
    label.is_some_and(|label| interests.has_subscription_labelled(incoming.sender, label))
}
