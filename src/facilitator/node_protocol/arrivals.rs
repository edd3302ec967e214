//! Mail from another node, and the questions in it that agents here may answer.
//!
//! A question is kept by its asker's node. The responder's node keeps only a *forwarded* record of
//! it, so that an answer which names no receiver can find its way back.

use std::time::Duration;

use super::incoming::BatchAck;
use super::link::Link;
use super::local::copy_on;
use super::wire::{Asked, Recipient};
use crate::conversation::{
    FACILITATOR, Failure, MAX_LABEL_BYTES, QuestionKind, ReplyAddress, ReplyMode, stated_timeout,
};
use crate::facilitator::context::ReturnAddress;
use crate::facilitator::core::Core;
use crate::facilitator::naming::BrokerLabel;
use crate::facilitator::trace::Via;
use crate::message::{Indexed, Level, Message, Slot};
use crate::router::{
    AgentId, Answers, Ask, Correlation, Dispatch, Location, Match, Report, Target, Targets,
};
use crate::syntax::{Performative, Writer};

/// What the sender's node says about a message, where the message's own text does not say it all.
pub(super) struct Routing {
    pub to: Vec<Recipient>,
    pub level: Level,
    pub asked: Option<Asked>,
}

/// Delivers the message at `place` in a batch to the audience that its sender's node chose.
pub(super) fn deliver(
    core: &mut Core,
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
    let answers = sender.and_then(|sender| correlate(core, sender, message, &mut targets));
    targets.retain(|target| target.agent != core.me);
    if targets.is_empty() && answers.is_none() {
        return;
    }

    let first_number = core.router.persistence().next_number();
    let dispatch = Dispatch::to(&targets, message, core.router.route(message).channel);
    let report =
        core.router.send(Dispatch { answers, ..dispatch }, core.now).unwrap_or_else(|failure| {
            let mut report = Report::default();
            report.refused.extend(targets.iter().map(|target| (target.agent, failure.clone())));
            report
        });
    core.trace_sent(message, if answers.is_some() { Via::Reply } else { Via::Name }, &report);
    for (agent, failure) in &report.refused {
        ack.refuse(place, core.name(*agent).as_str(), failure);
    }
    let durable = report.delivered.iter().filter(|id| core.is_durable(**id));
    for (agent, number) in durable.zip(first_number..core.router.persistence().next_number()) {
        ack.await_storage(place, core.name(*agent), number);
    }
    follow_up(core, link, message, report, routing.and_then(|own| own.asked));
}

fn target(core: &mut Core, name: &str, set: Option<&(String, String)>) -> Option<Target> {
    // An agent that has moved to a third node is not followed, since that could break the order.
    let id =
        core.find(name).filter(|id| !matches!(core.location(*id), Some(Location::Remote(_))))?;
    let Some((slot, value)) = set else { return Some(id.into()) };
    Some(Target::amended(id, Slot::of(slot)?, value.parse().ok()?, core.ids.next_serial()))
}

/// The question here that a message answers. Askers for whom it comes too late leave `targets`.
fn correlate(
    core: &mut Core,
    sender: AgentId,
    message: &Message,
    targets: &mut Targets,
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
        !matches!(found, Match::Late)
    });
    answers
}

/// Slows the other node down if it has filled a mailbox, and expects answers if it has asked.
fn follow_up(
    core: &mut Core,
    link: &mut Link,
    message: &Message,
    mut report: Report,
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
    report.delivered.dedup();
    for agent in report.delivered {
        // A durable agent is expected to answer once the store has handed it the question.
        if !core.is_durable(agent) {
            expect_answer(core, link, message, agent, asked);
        }
    }
}

/// Opens the forwarded record of a question that `agent` has been given.
fn expect_answer(core: &mut Core, link: &Link, question: &Message, agent: AgentId, asked: Asked) {
    let asker = match question.sender() {
        FACILITATOR => Some(link.broker),
        name => copy_on(core, link.node, name),
    };
    let Some(asker) = asker else { return };
    // A durable agent may be handed one question many times.
    let is_repeat = core.is_durable(agent)
        && core.router.questions().find(agent, Some(asker), question.id()).is_some();
    if is_repeat || question.id().len() > MAX_LABEL_BYTES {
        return;
    }
    let Asked { kind, is_direct, seconds } = asked;
    let mode = ReplyMode { is_round: kind != QuestionKind::Single && !is_direct, kind };
    let to =
        ReturnAddress { location: Location::Remote(link.node), reply: ReplyAddress::of(question) };
    let ask = Ask {
        answers: Answers::Forwarded,
        timeout: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        ..Ask::new(asker, mode, to.into())
    };
    core.router.expect_answer(ask, question, agent, core.now);
}

/// Expects an answer to a question that has come out of the shared store, if `link` leads to its asker.
pub(super) fn expect_stored_answer(core: &mut Core, link: &Link, question: &Message, to: AgentId) {
    if question.sender() == FACILITATOR && BrokerLabel(question.id()).node() != Some(&link.id) {
        return;
    }
    let timeout = stated_timeout(question.indexed()).unwrap_or_default();
    let asked = Asked {
        kind: QuestionKind::of(question.verb()),
        is_direct: true,
        seconds: timeout.map(|timeout| timeout.as_secs_f64()),
    };
    expect_answer(core, link, question, to, asked);
}

/// Expects an answer that a durable agent owed an asker on another node when it returned here.
pub(super) fn expect_owed_answer(
    core: &mut Core,
    link: &Link,
    agent: AgentId,
    (asker, label): (&str, &str),
    asked: Asked,
) {
    let mut question = Writer::message("request");
    question.key("sender").atom(asker).key("reply-with").atom(label);
    let question = core.own_message(question.finish_message());
    expect_answer(core, link, &question, agent, asked);
}
