//! Tells each asker how its question has ended: with the `eos` that closes a round, or with the
//! `error` for a direct question that got no reply.

use super::brokering::{pass_back, try_next_provider};
use crate::conversation::{Ending, Failure, ReplyKind, write_summary};
use crate::facilitator::context::RequestContext;
use crate::facilitator::core::Core;
use crate::facilitator::observe::Observers;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::updates::Update;
use crate::message::Message;
use crate::router::{Answers, Closure, Event, Outcome};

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
        match event {
            Event::Answer { ask, message } => {
                if !ask.mode.is_round && ReplyKind::of(&message).is_negative() {
                    held_back = Some(message);
                } else {
                    pass_back(core, &ask.context.to, &message);
                }
            }
            Event::Closed(outcome) if outcome.ask.answers == Answers::Forwarded => {
                close_forwarded(core, outcome);
            }
            Event::Closed(outcome) => {
                observers.count_failures(&outcome.endings);
                close(core, &outcome, held_back.take(), phase);
            }
        }
    }
}

fn close(
    core: &mut Core,
    Outcome { ask, endings, closure }: &Outcome<RequestContext>,
    held_back: Option<Message>,
    phase: Phase,
) {
    let RequestContext { to, brokerage } = &ask.context;
    let is_settled = *closure == Closure::Settled && held_back.is_none();
    if let Some((brokerage, _)) = brokerage {
        if !is_settled && phase == Phase::Running && try_next_provider(core, ask) {
            return;
        }
        core.router.mail_mut().release(to.location.mailbox(), brokerage.weight());
    }
    if *closure == Closure::Abandoned {
        if to.location.mailbox().is_some_and(|connection| core.directory.is_open(connection)) {
            let comment = format!("the asker {} no longer has its name", to.reply.asker);
            core.notify(to, to.error(Failure::Disconnected.reason(), &comment));
        }
    } else if ask.mode.is_round {
        let eos = write_summary(&to.reply, endings);
        // A durable asker gets its answers through the store, and the `eos` must not overtake them.
        if phase == Phase::Running && ask.answers == Answers::Mailbox && core.is_durable(ask.asker)
        {
            let eos = core.issue(to, eos);
            core.router.notify_after_stored_mail(ask.asker, eos, core.now);
        } else {
            core.notify(to, eos);
        }
    } else if let Some(reply) = held_back {
        pass_back(core, to, &reply);
    } else if !is_settled {
        match endings.last() {
            Some((name, Ending::Failed(failure))) if phase == Phase::Stopping => {
                let comment = format!("{name}: the facilitator stopped before it answered");
                core.notify(to, to.error(failure.reason(), &comment));
            }
            Some((name, Ending::Failed(failure))) => {
                let refusal = Refusal::of(name.as_str(), failure);
                core.notify(to, to.error(refusal.reason, &refusal.comment));
            }
            _ => core.no_provider(to),
        }
    }
}

/// Closes this node's record of another node's question. That node keeps the deadline and has had
/// every reply, so it needs to hear only of the other ways to fail.
fn close_forwarded(core: &mut Core, mut outcome: Outcome<RequestContext>) {
    if outcome.closure == Closure::Exhausted
        && let Some((responder, Ending::Failed(failure))) = outcome.endings.pop()
        && !matches!(failure, Failure::Timeout | Failure::Remote(_))
    {
        core.note_update(|| Update::Failed { responder, asker: outcome.ask.context.to, failure });
    }
}
