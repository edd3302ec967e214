//! Hands a message to the router, and tells its sender of any receiver that did not get it.

use super::audience::Audience;
use crate::conversation::{
    FACILITATOR, Failure, Label, ReplyKind, ReplyMode, forwarded, stated_retries, stated_timeout,
};
use crate::facilitator::compat;
use crate::facilitator::context::{Handled, Incoming, RequestContext, ReturnAddress};
use crate::facilitator::core::Core;
use crate::facilitator::following::Need;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::trace::Via;
use crate::message::{Indexed, Message, Slot, Verb};
use crate::router::{AgentId, Ask, Correlation, Dispatch, Match, Report};
use crate::syntax::ExprBuf;

/// Sends a message to its audience. If it is a question, that opens it.
pub(in crate::facilitator) fn deliver(
    core: &mut Core,
    incoming: &Incoming,
    audience: &mut Audience,
) -> Result<Handled, Refusal> {
    let message = &incoming.message;
    if let Match::Unawaited(asker) = audience.answers {
        if audience.targets.iter().all(|target| target.agent != asker) {
            audience.targets.push(asker.into());
        }
        if audience.via == Via::Subscription {
            audience.via = Via::Reply;
        }
    }
    // Nobody answers for the page, and its `sorry` would end the question for everyone.
    if audience.via == Via::Broadcast
        && core.settings.dialect.keeps_questions
        && message.is_question()
    {
        audience.targets.retain(|target| !core.is_page(target.agent));
    }
    compat::protect_readers(core, incoming, &mut audience.targets)?;
    let mut ask = how_to_ask(core, incoming, audience)?;
    let is_question = ask.is_some();
    let is_for_everyone = matches!(audience.via, Via::Round | Via::Broadcast);
    let mut left_out_after = None;
    if is_for_everyone
        && let Some(ask) = &mut ask
        && let Some(last) = audience.targets.get(core.crowds.most() - 1)
    {
        left_out_after = Some(last.agent);
        ask.awaits_newcomers |= audience.is_round;
    }
    let answers = audience.answers.open();
    let has_no_responder = audience.targets.is_empty() && answers.is_none();
    let has_nobody_to_ask = ask.take_if(|ask| has_no_responder && !ask.awaits_newcomers).is_some();

    let opens = ask.as_ref().map(|ask| ask.context.number);
    let need = attend_to_reply(core, answers, message);
    let dispatch = Dispatch::to(&audience.targets, message, audience.channel);
    let mut report = core.router.send(Dispatch { answers, ask, ..dispatch }, core.now)?;
    report.is_answer |= matches!(audience.answers, Match::Unawaited(_));
    core.trace_sent(message, audience.via, &report);
    core.observations.following.need = need;
    if let Some(number) = opens {
        core.observations.note_opened(number);
    }

    let is_for_one_agent = matches!(audience.via, Via::Name | Via::Pipe);
    if is_question && core.settings.plays_transcript && !is_for_one_agent {
        core.router.admit_newcomers(incoming.sender, message.id(), left_out_after);
        if is_for_everyone {
            core.crowds.note_question(audience.targets.len());
        }
    }
    if answers.is_some() {
        core.crowds.note_reply();
    }
    let is_idle_denial = has_no_responder
        && message.stated_verb() == Some(Verb::Deny)
        && message.content_expr().is_some()
        && message.reply_to().is_none()
        && core.settings.dialect.makes_matches;
    if has_nobody_to_ask || is_idle_denial {
        core.no_provider(&incoming.return_address().under(Label::for_failure(message)));
        return Ok(Handled::Declined);
    }
    if report.refused.is_empty() {
        return Ok(Handled::Accepted);
    }
    if matches!(audience.via, Via::Subscription | Via::Reply | Via::Round | Via::CallOff) {
        core.note_losses(message, &report);
    }
    Ok(report_undelivered(core, incoming, audience.is_round, report))
}

/// Has the page told of `reply` if it follows the question that this `answers`. Returns the need before.
pub(in crate::facilitator) fn attend_to_reply(
    core: &mut Core,
    answers: Option<Correlation>,
    reply: &Message,
) -> Need {
    let following = &mut core.observations.following;
    if following.is_on
        && let Some(question) = answers.and_then(|part| core.router.questions().get(part))
    {
        let is_row =
            question.ask.mode.has_many_answers() && ReplyKind::of(reply) == ReplyKind::Answer;
        return following.attend(&question.ask.context, !is_row);
    }
    following.need
}

/// How to keep track of a message, if it is a question.
fn how_to_ask(
    core: &Core,
    incoming: &Incoming,
    audience: &Audience,
) -> Result<Option<Box<Ask<RequestContext>>>, Refusal> {
    let (message, text, settings) = (&incoming.message, incoming.message.indexed(), &core.settings);
    let timeout = settings.dialect.parameter(stated_timeout(text))?;
    let mut retries = settings.dialect.parameter(stated_retries(text, message))?;
    if !message.is_question() || !settings.dialect.keeps_questions {
        return Ok(None);
    }
    let Audience { targets, is_round, .. } = audience;
    let verb = forwarded(message).map_or(message.verb(), |inner| inner.verb());
    let mode = ReplyMode::of(verb, *is_round);
    let needs_deadline =
        *is_round || targets.iter().any(|own| core.directory.is_gateway(own.agent));
    let timeout =
        timeout.or(if needs_deadline { Some(settings.timeout) } else { settings.direct_timeout });
    if retries > 0 && timeout.is_none() {
        let pointless = Err(Refusal::invalid(":retries needs a :timeout"));
        retries = settings.dialect.parameter(pointless)?;
    }
    Ok(Some(Box::new(Ask {
        timeout,
        retries,
        awaits_newcomers: *is_round && settings.plays_transcript && targets.is_empty(),
        ..plain_ask(core, incoming, mode, core.observations.count + 1)
    })))
}

/// A question with no deadline, whose answers and end go to its sender. `number` is its place
/// among all messages.
pub(super) fn plain_ask(
    core: &Core,
    incoming: &Incoming,
    mode: ReplyMode,
    number: u64,
) -> Ask<RequestContext> {
    // With `any_sender`, a connection may ask under another's name. The name's holder is told the end.
    let connection = core.connection_of(incoming.sender).unwrap_or(incoming.from);
    let to = ReturnAddress::of(connection, &incoming.message);
    Ask {
        // The replies in a transcript quote the labels that it has.
        may_relabel: !core.settings.plays_transcript,
        marks_replies: core.directory.connection(connection).is_some_and(|own| own.wants_matches),
        ..Ask::new(incoming.sender, mode, RequestContext::new(to, number))
    }
}

/// Fails the stream or standing question that has lost `row`, if that is one of its answers.
pub(in crate::facilitator) fn note_refused_row(
    core: &mut Core,
    responder: AgentId,
    row: &Message,
    refusal: &Refusal,
) {
    // Its sender can put a violation right, so the question stays open.
    if refusal.violation.is_some() {
        return;
    }
    let failure = Failure::from_reason(refusal.reason, &refusal.comment);
    let failure = failure.unwrap_or_else(|| Failure::SendFailed(refusal.comment.clone()));
    match row.recipient().map(|name| core.find(name)) {
        Some(None) => {}
        asker => _ = lose_row(core, (responder, asker.flatten()), row, &failure),
    }
}

/// Fails the stream or standing question of `asker` that `row` answers. Without an asker, any that
/// its label fits may have lost it. Returns whether there was one.
pub(in crate::facilitator) fn lose_row(
    core: &mut Core,
    (responder, asker): (AgentId, Option<AgentId>),
    row: &Message,
    failure: &Failure,
) -> bool {
    let Some(label) = row.reply_to().filter(|_| ReplyKind::of(row) == ReplyKind::Answer) else {
        return false;
    };
    let questions = core.router.questions();
    let mut parts = match asker {
        // Every node's broker has the same name, and labels that no other uses.
        Some(asker) if asker != core.me => {
            Vec::from_iter(questions.find(responder, Some(asker), label))
        }
        Some(_) => Vec::from_iter(
            questions
                .find(responder, None, label)
                .filter(|part| core.name(part.asker) == FACILITATOR),
        ),
        None => questions.all_under(responder, label),
    };
    parts.retain(|part| questions.get(*part).is_some_and(|own| own.ask.mode.has_many_answers()));
    for part in &parts {
        core.router.lose_reply(*part, failure.clone(), core.now);
    }
    !parts.is_empty()
}

#[cold]
fn report_undelivered(
    core: &mut Core,
    incoming: &Incoming,
    is_round: bool,
    report: Report,
) -> Handled {
    let message = &incoming.message;
    let reached_nobody = report.delivered.is_empty();
    // Only the first error quotes this label, since an error under it may end a question.
    let mut outer_label = incoming.outer_label.clone();
    for (agent, failure) in report.refused {
        let refusal = Refusal::of(core.name(agent).as_str(), &failure);
        let mut to = incoming.return_address();
        if !message.is_question() || !core.settings.dialect.keeps_questions {
            to.reply.label = outer_label.take().or(to.reply.label);
            core.refuse(to, message, &refusal);
            continue;
        }
        core.keep_dead_letter(message, refusal.reason);
        // The end of a question reports its failures, unless another responder's answer ends it.
        // For that case the error is sent now, without the label that would make it look like the end.
        if !is_round && !reached_nobody {
            let to = to.under(None);
            let comment = format!("{} did not reach {}", message.id(), refusal.comment);
            core.notify(&to, to.refusal(&Refusal { comment, ..refusal }));
        }
    }
    if message.is_question() && !reached_nobody { Handled::Accepted } else { Handled::Declined }
}

/// Drops a reply whose question has ended. Its sender is told only if it waits to hear something.
pub(in crate::facilitator) fn drop_late(
    core: &mut Core,
    message: &Message,
) -> Result<Handled, Refusal> {
    let asker = message.recipient().and_then(|name| core.find(name)).filter(|id| *id != core.me);
    core.router.check(message, asker.or_else(|| core.router.addressee_in_run(message)))?;
    core.trace(message, Via::Late);
    match (message.is_question(), message.indexed().get(Slot::Receipt)) {
        (false, None) => Ok(Handled::Declined),
        // The asker has been told that the question is over, which is all that an `eos` says.
        (false, Some(_)) if message.verb() == Verb::Eos => Ok(Handled::Accepted),
        _ => {
            Err(Refusal::new(Failure::Timeout.reason(), "the question that this answers has ended"))
        }
    }
}

/// A copy of `message` with these parameters replaced. It keeps the sender's level, so that a
/// command gains no authority by passing through the facilitator.
pub(super) fn amended(core: &mut Core, message: &Message, changes: &[(&str, &ExprBuf)]) -> Message {
    let is_changed = |name: &str| changes.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
    let mut writer = message.performative().keeping(|name| !is_changed(name));
    for (name, value) in changes {
        writer.key(name).expr(value.as_expr());
    }
    let text = Indexed::new(writer.finish_message());
    Message::at_level(text, Some(message.sender_level()), core.ids.next_serial(), core.now)
}

/// Tells the sender of a message that it left for `receiver` and did not arrive. If it is a
/// question, that ends the receiver's part in it.
#[cfg(feature = "net")]
pub(in crate::facilitator) fn return_to_sender(
    core: &mut Core,
    receiver: AgentId,
    message: &Message,
    failure: &Failure,
) {
    if !message.is_question() {
        return refuse_undelivered(core, &core.name(receiver), message, failure);
    }
    if let Some(question) = core.question_in(message, receiver) {
        core.router.fail(question, failure, core.now);
    }
    core.keep_dead_letter(message, failure.reason());
}

/// Sends the `error` for a message that did not reach `receiver`, wherever its sender is now.
#[cfg(feature = "net")]
pub(in crate::facilitator) fn refuse_undelivered(
    core: &mut Core,
    receiver: &crate::syntax::Name,
    message: &Message,
    failure: &Failure,
) {
    let Some(location) = core.find(message.sender()).and_then(|id| core.location(id)) else {
        return core.keep_dead_letter(message, failure.reason());
    };
    let to = ReturnAddress { location, reply: crate::conversation::ReplyAddress::of(message) };
    core.refuse(to, message, &Refusal::of(receiver.as_str(), failure));
}
