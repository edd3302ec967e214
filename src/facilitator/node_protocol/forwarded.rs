//! Questions from another node that agents here may answer.
//!
//! A question is kept by its asker's node. The responder's node keeps only a *forwarded* record of
//! it, so that an answer which names no receiver can find its way back, and so that the question can
//! be withdrawn while it waits here.
//!
//! The asker's node says when a question is over to every node that has a record of it. It knows
//! where it has sent the question. A node that opens a record for any other reason tells it so.

use std::time::Duration;

use super::link::Link;
use super::local::holder_here;
use super::sharing::tell;
use super::wire::{Asked, Item};
use crate::conversation::{
    FACILITATOR, Failure, MAX_LABEL_BYTES, QuestionKind, ReplyAddress, ReplyMode, calls_off,
    stated_timeout,
};
use crate::facilitator::context::{RequestContext, ReturnAddress};
use crate::facilitator::core::Core;
use crate::facilitator::naming::BrokerLabel;
use crate::message::Message;
use crate::router::{
    AgentId, Answers, Ask, Correlation, Location, NodeId, Recall, RecordKey, Ticket,
};
use crate::syntax::Writer;

/// Opens the record of a question that `agent` has been given. `tickets` say where its copies wait.
/// It `is_new` if it has only just been delivered.
pub(super) fn expect_answer(
    core: &mut Core,
    link: &Link,
    question: &Message,
    (agent, tickets): (AgentId, &[(AgentId, Ticket)]),
    asked: Asked,
    is_new: bool,
) {
    let Some(asker) = link.asker(core, question.sender()) else { return };
    // The store may hand a durable agent one question many times.
    let is_repeat = asked.serial.is_none()
        && core.router.questions().find(agent, Some(asker), question.id()).is_some();
    if is_repeat || question.id().len() > MAX_LABEL_BYTES {
        return;
    }
    let Asked { kind, is_direct, seconds, serial } = asked;
    let mode = ReplyMode { is_round: kind != QuestionKind::Single && !is_direct, kind };
    let to =
        ReturnAddress { location: Location::Remote(link.node), reply: ReplyAddress::of(question) };
    // What comes back from the store has passed long before.
    let number = if is_new { core.observations.count } else { 0 };
    let ask = Ask {
        answers: Answers::Forwarded,
        timeout: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        serial,
        ..Ask::new(asker, mode, RequestContext::new(to, number))
    };
    core.router.expect_answer(ask, question, (agent, tickets), is_new, core.now);
    core.observations.note_opened(number);
    if tickets.is_empty() {
        let key = RecordKey {
            agent: core.name(agent).to_string(),
            asker: question.sender().into(),
            label: question.id().into(),
        };
        tell(core, &[link.node], [Item::Recorded(key).into()]);
    }
}

/// Tells other nodes of the questions that have ended here since the last call.
pub(super) fn announce_endings(core: &mut Core) {
    for (node, key) in core.router.take_stale_records() {
        review_record(core, node, key);
    }
}

/// Has `node` close its records under `key`: now, or when no question here fits that key any more.
pub(super) fn review_record(core: &mut Core, node: NodeId, key: RecordKey) {
    // The news that either agent has left closes them too.
    let (Some(agent), Some(asker)) = (core.find(&key.agent), core.find(&key.asker)) else { return };
    match core.router.questions().find(agent, Some(asker), &key.label) {
        Some(part) => core.router.note_record(part, node),
        None => {
            let is_late = core.router.questions().is_late(&key, core.now);
            tell(core, &[node], [Item::Over { key, is_late }.into()]);
        }
    }
}

/// Closes the records of questions that are over on the node at the other end of `link`.
pub(super) fn close_records(
    core: &mut Core,
    link: &Link,
    key: &RecordKey,
    is_late: bool,
) -> Option<()> {
    let (agent, asker) = (core.find(&key.agent)?, link.asker(core, &key.asker)?);
    while let Some(part) = core.router.questions().find(agent, Some(asker), &key.label) {
        core.router.close_record(part, is_late, core.now);
    }
    Some(())
}

/// Takes a message from the shared store that asks `to` a question or calls one off, if `link` leads
/// to its sender.
pub(super) fn handle_stored(core: &mut Core, link: &Link, message: &Message, to: AgentId) {
    if calls_off(message) {
        call_off(core, link, message, to);
    }
    if !message.is_question()
        || message.sender() == FACILITATOR && BrokerLabel(message.id()).node() != Some(&link.id)
    {
        return;
    }
    let timeout = stated_timeout(message.indexed()).unwrap_or_default();
    let asked = Asked {
        kind: QuestionKind::of(message.verb()),
        is_direct: true,
        seconds: timeout.map(|timeout| timeout.as_secs_f64()),
        serial: None,
    };
    expect_answer(core, link, message, (to, &[]), asked, false);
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
    expect_answer(core, link, &question, (agent, &[]), asked, false);
}

/// Expects another answer in place of `reply`, which the node of `asker` has refused.
pub(super) fn expect_again(
    core: &mut Core,
    link: &Link,
    reply: &Message,
    asker: &str,
    asked: Asked,
) {
    if let Some(agent) = holder_here(core, reply.sender())
        && let Some(label) = reply.reply_to()
        // The record of a stream is still open.
        && core.router.questions().find(agent, link.asker(core, asker), label).is_none()
    {
        expect_owed_answer(core, link, agent, (asker, label), asked);
    }
}

/// Closes the records of the questions to `agent` that `message` calls off. Returns whether there were any.
pub(super) fn call_off(core: &mut Core, link: &Link, message: &Message, agent: AgentId) -> bool {
    let Some(asker) = link.asker(core, message.sender()) else { return false };
    !core.router.call_off(asker, Some(agent), message, core.now).is_empty()
}

/// Withdraws a question whose asker has been told that no answer will come.
pub(super) fn handle_recall(core: &mut Core, link: &Link, recall: Recall) -> Option<()> {
    match recall {
        Recall::Stored { agent, delivery } => {
            let agent = holder_here(core, &agent)?;
            core.router.hold_back(agent, delivery);
        }
        Recall::Sent { agent, asker, label, serial } => {
            let (agent, asker) = (core.find(&agent)?, link.asker(core, &asker)?);
            let questions = core.router.questions();
            let is_it = |part: &Correlation| {
                part.asker == asker
                    && questions.get(*part).is_some_and(|own| own.ask.serial == Some(serial))
            };
            let oldest = questions.find(agent, Some(asker), &label)?;
            let any = || questions.all_under(agent, &label).into_iter().find(is_it);
            let part = Some(oldest).filter(is_it).or_else(any)?;
            // A time-out is not reported back to the asker's node.
            core.router.fail(part, &Failure::Timeout, core.now);
        }
    }
    Some(())
}
