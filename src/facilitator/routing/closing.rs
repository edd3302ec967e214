//! Tells each asker how its question has ended: with the `eos` that closes a round, or with the
//! `error` for a direct question that got no reply.

use super::brokering::{pass_back, try_next_provider};
use super::calling_off::call_off_provider;
use crate::conversation::{Closure, Ending, Failure, Label, ReplyAddress, ReplyKind};
use crate::facilitator::context::{RequestContext, ReturnAddress};
use crate::facilitator::core::Core;
use crate::facilitator::observe::Observers;
use crate::facilitator::updates::Update;
use crate::message::{Message, Verb};
use crate::router::{Answers, Ask, Event, Outcome};
use crate::syntax::Performative;

/// Whether the facilitator goes on after these questions have been closed.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::facilitator) enum Phase {
    Running,
    /// It is about to stop, so a broker tries nobody else and nothing waits for the store.
    Stopping,
}

/// Acts on the answers and endings that the router has reported.
pub(in crate::facilitator) fn close_questions(
    core: &mut Core,
    observers: &mut Observers,
    phase: Phase,
) {
    // A provider's refusal or failure comes just before its question closes. It is held back until
    // then, because the broker may have another provider to try.
    let mut held_back = None;
    while let Some(event) = core.router.poll_event() {
        let following = &mut core.observations.following;
        let need = match &event {
            Event::Answer { ask, .. } => {
                following.attend(&ask.context, !ask.mode.has_many_answers())
            }
            Event::Dropout { ask, .. } => following.attend(&ask.context, true),
            Event::Closed(outcome) => following.attend(&outcome.ask.context, true),
            Event::Notice { .. } => following.need,
        };
        match event {
            Event::Answer { ask, message } => {
                if !ask.mode.is_round && ReplyKind::of(&message).is_negative() {
                    held_back = Some(message);
                } else {
                    pass_back(core, &ask.context.to, &message);
                }
            }
            Event::Dropout { ask, responder, failure } => {
                // With the question's label, it would look like the question's end.
                let to = ask.context.to.clone().under(None);
                let label =
                    ask.context.to.reply.label.as_ref().map(Label::text).unwrap_or_default();
                let comment = format!("{label} gets no more answers from {responder}: {failure}");
                notify_asker(core, &ask, to.error(failure.reason(), &comment), phase);
            }
            Event::Notice { to, notice } => {
                let Some(location) = core.location(to) else { continue };
                let address =
                    ReturnAddress { location, reply: ReplyAddress::unprompted(core.name(to)) };
                let notice = core.issue(&address, notice);
                core.router.notify_of_run(to, notice, core.now);
            }
            Event::Closed(outcome) if outcome.ask.answers == Answers::Forwarded => {
                close_forwarded(core, outcome);
            }
            Event::Closed(outcome) => {
                observers.count_failures(&outcome.endings);
                close(core, &outcome, held_back.take(), phase);
            }
        }
        core.observations.following.need = need;
    }
}

fn close(
    core: &mut Core,
    outcome: &Outcome<RequestContext>,
    held_back: Option<Message>,
    phase: Phase,
) {
    let Outcome { ask, closure, .. } = outcome;
    let RequestContext { to, brokerage, passed_on_as, .. } = &ask.context;
    if let Some(number) = passed_on_as {
        core.observations.following.note_closed(*number);
    }
    if let Some((brokerage, _)) = brokerage {
        let has_failed = match closure {
            Closure::Settled => held_back.is_some(),
            Closure::Exhausted => !outcome.has_lost_reply,
            Closure::CalledOff | Closure::Abandoned => false,
        };
        if has_failed && phase == Phase::Running && try_next_provider(core, ask) {
            return;
        }
        core.router.mail_mut().release(to.location.mailbox(), brokerage.weight());
    }
    core.observations.following.note_closed(ask.context.number);
    if ask.answers == Answers::Relayed && ask.mode.is_standing() {
        for provider in &outcome.unfinished {
            call_off_provider(core, Verb::Discard.as_str(), *provider, &outcome.label);
        }
    }
    if let Some(reply) = held_back {
        return pass_back(core, to, &reply);
    }
    let notice = match (closure, outcome.endings.last()) {
        (Closure::Abandoned, _) => {
            let is_open = to.location.mailbox().is_some_and(|own| core.directory.is_open(own));
            let comment = format!("the asker {} no longer has its name", to.reply.asker);
            is_open.then(|| to.error(Failure::Disconnected.reason(), &comment))
        }
        (Closure::Exhausted, Some((name, Ending::Failed(failure))))
            if phase == Phase::Stopping && !ask.mode.is_round =>
        {
            let mut comment = format!("{name}: the facilitator stopped before it answered");
            if core.find(name.as_str()).is_some_and(|responder| core.is_durable(responder)) {
                comment += "; it is durable, so it may still get the question and carry it out";
            }
            Some(to.error(failure.reason(), &comment))
        }
        _ => outcome.notice(&to.reply),
    };
    if let Some(notice) = notice {
        notify_asker(core, ask, notice, phase);
    }
}

/// Sends a notice about a question, after the answers that have come so far.
fn notify_asker(core: &mut Core, ask: &Ask<RequestContext>, notice: Performative, phase: Phase) {
    let to = &ask.context.to;
    // A durable asker gets its answers through the store.
    if phase == Phase::Running && ask.answers == Answers::Mailbox && core.is_durable(ask.asker) {
        let notice = core.issue(to, notice);
        core.router.notify_after_stored_mail(ask.asker, notice, core.now);
    } else {
        core.notify(to, notice);
    }
}

/// Closes this node's record of another node's question. That node keeps the deadline and has had
/// every reply, so it needs to hear only of the other ways to fail.
fn close_forwarded(core: &mut Core, mut outcome: Outcome<RequestContext>) {
    core.observations.following.note_closed(outcome.ask.context.number);
    if outcome.closure == Closure::Exhausted
        && let Some((responder, Ending::Failed(failure))) = outcome.endings.pop()
        && (outcome.ask.has_expired || !matches!(failure, Failure::Timeout | Failure::Remote(_)))
    {
        let (asker, is_reply_lost) = (outcome.ask.context.to, outcome.has_lost_reply);
        core.note_update(|| Update::Failed { responder, asker, failure, is_reply_lost });
    }
}
