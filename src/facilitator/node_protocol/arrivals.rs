//! Mail from another node.

use super::forwarded::{call_off, expect_answer};
use super::incoming::BatchAck;
use super::link::Link;
use super::local::Local;
use super::wire::{Asked, Recipient};
use crate::conversation::{Failure, calls_off};
use crate::facilitator::core::Core;
use crate::facilitator::routing::delivery::attend_to_reply;
use crate::facilitator::trace::Via;
use crate::message::{Indexed, Level, Message, Slot};
use crate::router::{AgentId, Correlation, Dispatch, Location, Match, Report, Target, Targets};
use crate::syntax::Performative;

/// What the sender's node says about a message, where the message's own text does not say it all.
pub(super) struct Routing {
    pub to: Vec<Recipient>,
    pub level: Level,
    pub asked: Option<Asked>,
    /// Set if that node has judged it, in a run of this protocol.
    pub protocol: Option<String>,
}

/// Delivers the message at `place` in a batch to the audience that its sender's node chose.
pub(super) fn deliver(
    Local { core, interests, .. }: &mut Local<'_>,
    link: &mut Link,
    (place, text): (usize, Performative),
    routing: Option<&Routing>,
    ack: &mut BatchAck,
) {
    let text = Indexed::new(text);
    let sender = text.text(Slot::Sender).and_then(|name| core.find(name));
    let level = routing.map(|own| own.level).or_else(|| core.router.members().get(sender?)?.level);
    let message = &Message::at_level(text, level, core.ids.next_serial(), core.now);

    let mut targets = Targets::new();
    let mut add = |name: &str, set| match target(core, name, set) {
        Some(target) => targets.push(target),
        None => ack.refuse(place, name, &Failure::UnknownAgent),
    };
    match (routing, message.recipient()) {
        (Some(routing), _) => {
            for to in &routing.to {
                add(&to.name, to.set.as_ref());
            }
        }
        (None, Some(name)) => add(name, None),
        (None, None) => {}
    }
    let protocol = routing.and_then(|own| own.protocol.as_deref());
    let mut has_called_off = false;
    targets.retain(|Target { agent, amendment }| {
        let label = amendment.as_ref().filter(|own| own.slot == Slot::InReplyTo);
        let label = label.map(|own| own.value.as_expr());
        if calls_off(message) {
            if let (Some(owner), None) = (sender, protocol)
                && let Err(failure) = core.router.check_call_off((owner, Some(*agent)), message)
            {
                ack.refuse(place, core.name(*agent).as_str(), &failure);
                return false;
            }
            let copy = label.map(|label| message.with_param(Slot::InReplyTo.name(), label));
            has_called_off |= call_off(core, link, copy.as_ref().unwrap_or(message), *agent);
            return true;
        }
        // An update may have been on its way when its subscription ended.
        label.is_none_or(|label| interests.has_subscription_labelled(*agent, &label.text()))
    });
    let responder = sender.filter(|_| !has_called_off);
    let mut late = Vec::new();
    let answers = responder.and_then(|it| correlate(core, it, message, &mut targets, &mut late));
    for asker in late {
        if protocol.is_none()
            && asker != core.me
            && let Err(failure) = core.router.check(message, Some(asker))
        {
            ack.refuse(place, core.name(asker).as_str(), &failure);
        }
    }
    targets.retain(|target| target.agent != core.me);
    if answers.is_none() && routing.is_some_and(|own| own.asked.is_some()) {
        refuse_doubtful_label(core, (place, message), &mut targets, ack);
    }
    if targets.is_empty() && answers.is_none() {
        return;
    }

    let need = attend_to_reply(core, answers, message);
    let first_number = core.router.persistence().next_number();
    let dispatch = Dispatch::to(&targets, message, core.router.route(message).channel);
    let dispatch = Dispatch { answers, is_judged: protocol.is_some(), ..dispatch };
    let report = core.router.send_from_node(dispatch, core.now).unwrap_or_else(|failure| {
        let mut report = Report::default();
        match answers {
            Some(question) if failure.is_violation() => {
                report.refused.push((question.asker, failure))
            }
            _ => {
                if let Some(question) = answers {
                    core.router.lose_reply(question, failure.clone(), core.now);
                }
                report.refused.extend(targets.iter().map(|target| (target.agent, failure.clone())));
            }
        }
        report
    });
    if let Some(protocol) = protocol {
        for agent in &report.delivered {
            core.router.note_foreign_run(message, *agent, protocol);
        }
    }
    core.trace_sent(message, if answers.is_some() { Via::Reply } else { Via::Name }, &report);
    core.observations.following.need = need;
    core.note_losses(message, &report);
    for (agent, failure) in &report.refused {
        ack.refuse(place, core.name(*agent).as_str(), failure);
        if failure.is_violation()
            && let Some(part) = answers
            && let Some(question) = core.router.questions().get(part)
        {
            let serial = question.outbound_serial(part.index);
            ack.leave_open(Asked { serial, ..question.ask.into() });
        }
    }
    let durable = report.delivered.iter().filter(|id| core.is_durable(**id));
    for (agent, number) in durable.zip(first_number..core.router.persistence().next_number()) {
        ack.await_storage(place, core.name(*agent), number);
    }
    follow_up(core, link, message, report, routing.and_then(|own| own.asked));
}

/// Keeps a question from each responder whose answer to an earlier one would pass for its own. The
/// asker's node would have given it another label, but does not know what was asked through other nodes.
fn refuse_doubtful_label(
    core: &Core,
    (place, question): (usize, &Message),
    targets: &mut Targets,
    ack: &mut BatchAck,
) {
    targets.retain(|target| {
        let name = core.name(target.agent);
        let is_in_doubt =
            core.router.questions().owes_other_answer(name.as_str(), question, core.now);
        if is_in_doubt {
            let why = "it may still answer an earlier question under this label; use another label";
            ack.refuse(place, name.as_str(), &Failure::SendFailed(why.into()));
        }
        !is_in_doubt
    });
}

fn target(core: &mut Core, name: &str, set: Option<&(String, String)>) -> Option<Target> {
    // Mail does not follow an agent to another node. That of a durable agent is stored from here.
    let id = core.find(name)?;
    if matches!(core.location(id), Some(Location::Remote(_))) && !core.is_durable(id) {
        return None;
    }
    let Some((slot, value)) = set else { return Some(id.into()) };
    Some(Target::amended(id, Slot::of(slot)?, value.parse().ok()?, core.ids.next_serial()))
}

/// The question here that a message answers. Askers for whom it comes too late move from `targets`
/// to `late`.
fn correlate(
    core: &mut Core,
    sender: AgentId,
    message: &Message,
    targets: &mut Targets,
    late: &mut Vec<AgentId>,
) -> Option<Correlation> {
    message.reply_to()?;
    let mut answers = None;
    targets.retain(|target| {
        // An amended copy quotes a label of its own.
        if target.amendment.is_some() {
            return true;
        }
        let found = core.router.correlate(sender, Some(target.agent), message, core.now);
        answers = answers.or(found.open());
        let is_late = matches!(found, Match::Late);
        late.extend(is_late.then_some(target.agent));
        !is_late
    });
    answers
}

/// Slows the other node down if it has filled a mailbox, and expects answers if it has asked.
fn follow_up(
    core: &mut Core,
    link: &mut Link,
    message: &Message,
    report: Report,
    asked: Option<Asked>,
) {
    if let Some(congestion) = core.router.take_congestion()
        && congestion.until > core.now
        && let Some(slow) =
            report.delivered.iter().find(|id| core.location(**id) == Some(congestion.receiver))
    {
        link.incoming.note_congestion(*slow, congestion.until);
    }
    let Some(asked) = asked else { return };
    for tickets in report.tickets.chunk_by(|(left, _), (right, _)| left == right) {
        expect_answer(core, link, message, (tickets[0].0, tickets), asked, true);
    }
    // A message may answer one question and ask another.
    if let Some(&asker) = report.delivered.first().filter(|_| report.is_answer) {
        expect_answer(core, link, message, (asker, &[]), asked, true);
    }
}
