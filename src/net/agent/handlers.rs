//! The task that gives mail to handlers.

use std::collections::HashSet;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::handle::{Agent, WeakAgent};
use super::inbox::Work;
use super::question::{addressed, failure_of};
use super::routes::{Handler, HandlerResult};
use super::shared::Outgoing;
use crate::conversation::{
    FACILITATOR, MAX_WRAPPERS, QuestionKind, denial, forwarded, stated_timeout,
};
use crate::message::{Message, Verb};
use crate::net::{Error, lock};
use crate::syntax::{ExprBuf, Name, Printable};

/// The pauses between the five tries that a stored message gets: 0.5, 1, 2 and 4 s.
const RETRY: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(4);
/// Mail with further verbs is not logged.
const MAX_LOGGED_VERBS: usize = 1000;
const MAX_VERB_BYTES: usize = 100;
/// For this long after a durable agent has started, a stored question that no handler takes is kept
/// and not declined. The agent's owner may still be adding its handlers.
const SET_UP_TIME: Duration = Duration::from_secs(5);

/// Runs the handlers, `concurrency` at a time, until the agent has left and its mail is done.
pub(super) async fn run(agent: WeakAgent, concurrency: usize) {
    let shared = &agent.shared;
    let (mut set_up, mut is_setting_up) = (pin!(sleep(SET_UP_TIME)), shared.is_durable);
    let mut logged_verbs = HashSet::new();
    let mut running = JoinSet::new();
    loop {
        while running.len() >= concurrency {
            running.join_next().await;
        }
        if running.is_empty() {
            lock(&shared.inbox).fetch_skipped_if_idle();
        }
        let work = tokio::select! {
            biased;
            Some(_) = running.join_next() => continue,
            () = &mut set_up, if is_setting_up => {
                is_setting_up = false;
                lock(&shared.inbox).end_set_up();
                continue;
            }
            work = poll_fn(|context| lock(&shared.inbox).poll_work(context)) => work,
        };
        shared.may_read.notify_one();
        let Some(work) = work else { break };
        let Some(agent) = agent.upgrade() else {
            lock(&shared.inbox).push(work);
            break;
        };
        // Queueing fails only if the connection is down. The facilitator has then told each asker,
        // and will deliver unconfirmed mail again.
        match work {
            Work::Handle(message) => {
                if let Some(task) = begin(agent, message, is_setting_up, &mut logged_verbs) {
                    running.spawn(task);
                }
            }
            Work::Confirm(confirmation) => _ = agent.queue(confirmation).await,
            Work::Report(done) => {
                while running.join_next().await.is_some() {}
                let _ = done.send(());
            }
            Work::FetchSkipped => {
                let mut phases = shared.phase.subscribe();
                if agent.outgoing.send(Outgoing::Reconnect).await.is_ok() {
                    drop(agent);
                    let _ = phases.changed().await;
                }
            }
        }
    }
    while running.join_next().await.is_some() {}
    lock(&shared.inbox).finish_handling();
    shared.may_read.notify_one();
}

/// Returns the task that deals with a message, or `None` if the message has been kept for later.
fn begin(
    agent: Agent,
    message: Message,
    is_setting_up: bool,
    logged_verbs: &mut HashSet<Name>,
) -> Option<impl Future<Output = ()> + Send + use<>> {
    // Both stay locked, so that a handler cannot be added between the search and the keeping.
    let (routes, mut inbox) = (lock(&agent.routes), lock(&agent.shared.inbox));
    let confirmation = inbox.confirmation(&message);
    let (mut handler, mut meant) = (routes.find(&message), message.clone());
    for _ in 0..MAX_WRAPPERS {
        if handler.is_some() {
            break;
        }
        let Some(inner) = opened(&meant) else { break };
        (handler, meant) = (routes.find(&inner), inner);
    }
    if handler.is_none() && (inbox.is_pulled || is_setting_up && confirmation.is_some()) {
        inbox.keep_unclaimed(message);
        return None;
    }
    drop((routes, inbox));
    if handler.is_none() {
        log_unhandled(&message, logged_verbs);
    }
    let is_denial = message.verb() == Verb::Deny
        && message.recipient().is_some()
        && message.reply_to().is_none();
    Some(async move {
        let is_stored = confirmation.is_some();
        match handler {
            Some(handler) => {
                let handling = handle(&agent, &handler, &meant, is_stored);
                if agent.shared.stopping.is_cancelled()
                    || agent.shared.stopping.run_until_cancelled(handling).await.is_none()
                {
                    return lock(&agent.shared.inbox).keep_unclaimed(message.clone());
                }
            }
            None if message.is_question() || is_denial => _ = agent.decline(&message).await,
            None if meant.is_question() => _ = agent.decline(&meant).await,
            // Nobody has been told, so a stored message has to come again.
            None => return,
        }
        if let Some(confirmation) = confirmation {
            let _ = agent.queue(confirmation).await;
        }
    })
}

/// What a `deny` or a `forward` comes to. Handlers trust a message's sender, so a `forward` whose
/// `:from` the facilitator has not checked stays wrapped.
fn opened(wrapper: &Message) -> Option<Message> {
    let is_vouched = |inner: &Message| inner.sender().eq_ignore_ascii_case(wrapper.sender());
    forwarded(wrapper).filter(is_vouched).or_else(|| denial(wrapper))
}

fn log_unhandled(message: &Message, logged_verbs: &mut HashSet<Name>) {
    let text = message.performative();
    // A `sorry` without a label refuses something that was told, so no call has seen it.
    let is_refusal = message.verb() == Verb::Sorry && message.reply_to().is_none();
    if message.verb() == Verb::Error || is_refusal {
        return tracing::warn!("unhandled: {}", Printable(text.as_str()));
    }
    let verb = &text.verb()[..text.verb().floor_char_boundary(MAX_VERB_BYTES)];
    if logged_verbs.len() < MAX_LOGGED_VERBS && logged_verbs.insert(verb.into()) {
        let (verb, sender) = (Printable(verb), Printable(message.sender()));
        tracing::warn!(
            "no handler takes a `{verb}` from {sender}; this is logged once for each verb"
        );
    }
}

async fn attempt(agent: &Agent, handler: &Handler<Agent>, message: &Message) -> HandlerResult {
    let running = async { handler(agent.clone(), message.clone()).await };
    let outcome = AssertUnwindSafe(running).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err("the handler panicked".into()))
}

/// Runs a handler, again after a failure if the message is stored, and reports the last failure.
async fn handle(agent: &Agent, handler: &Handler<Agent>, message: &Message, is_stored: bool) {
    // A second try at a stream would repeat its rows.
    let may_retry = is_stored && QuestionKind::of(message.verb()) == QuestionKind::Single;
    let time_allowed = stated_timeout(message.indexed()).ok().flatten().unwrap_or(Duration::MAX);
    let (began, mut pauses) = (Instant::now(), RETRY.build());
    let cause = loop {
        let Err(error) = attempt(agent, handler, message).await else { return };
        tracing::warn!("a handler failed: {}", Printable(&error.to_string()));
        if matches!(error.downcast_ref(), Some(Error::AnswerTooLarge(_))) {
            // The asker has been told.
            return;
        }
        match pauses.next() {
            Some(pause) if may_retry && began.elapsed() + pause < time_allowed => {
                sleep(pause).await
            }
            _ => break ExprBuf::string(&error.to_string()),
        }
    };
    let mut reports = Vec::new();
    if is_stored {
        let text = message.performative();
        tracing::error!("gave up on a stored message: {}", Printable(text.as_str()));
        // The facilitator keeps an `error` that is addressed to it among its dead letters.
        reports.push(addressed("error", Some(FACILITATOR)).param("content", text.clone()));
    }
    if message.is_question() || is_stored && !message.verb().is_complaint() {
        reports.push(failure_of(message).0);
    }
    for report in reports {
        if let Ok(report) = report.param("comment", &cause).build() {
            let _ = agent.queue(report).await;
        }
    }
}
