//! The task that gives mail to handlers.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::handle::{Agent, WeakAgent};
use super::inbox::Work;
use super::shared::Outgoing;
use crate::message::{Message, Verb};
use crate::net::lock;
use crate::syntax::{ExprBuf, Printable};

/// For this long after a durable agent has started, a stored question that no handler takes is kept
/// and not declined. The agent's owner may still be adding its handlers.
const SET_UP_TIME: Duration = Duration::from_secs(5);

/// Runs the handlers, `concurrency` at a time, until the agent has left and its mail is done.
pub(super) async fn run(agent: WeakAgent, concurrency: usize) {
    let shared = &agent.shared;
    let set_up = Instant::now() + SET_UP_TIME;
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
            work = poll_fn(|context| lock(&shared.inbox).poll_work(context)) => work,
        };
        shared.may_read.notify_one();
        let (Some(work), Some(agent)) = (work, agent.upgrade()) else { break };
        // Queueing fails only if the connection is down. The facilitator has then told each asker,
        // and will deliver unconfirmed mail again.
        match work {
            Work::Handle(message) => {
                if let Some(task) = begin(agent, message, Instant::now() < set_up) {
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
    lock(&shared.inbox).abandon();
    shared.may_read.notify_one();
}

/// Returns the task that deals with a message, or `None` if the message has been kept for later.
fn begin(
    agent: Agent,
    message: Message,
    is_setting_up: bool,
) -> Option<impl Future<Output = ()> + Send + use<>> {
    // Both stay locked, so that a handler cannot be added between the search and the keeping.
    let (routes, mut inbox) = (lock(&agent.routes), lock(&agent.shared.inbox));
    let (handler, confirmation) = (routes.find(&message), inbox.confirmation(&message));
    if handler.is_none() && (inbox.is_pulled || is_setting_up && confirmation.is_some()) {
        inbox.keep_unclaimed(message);
        return None;
    }
    drop((routes, inbox));
    Some(async move {
        let failure = match handler {
            Some(handler) => {
                let running = async { handler(agent.clone(), message.clone()).await };
                let outcome = AssertUnwindSafe(running).catch_unwind().await;
                let error = outcome.unwrap_or_else(|_| Err("the handler panicked".into())).err();
                error.map(|error| {
                    tracing::warn!("a handler failed: {}", Printable(&error.to_string()));
                    message.reply("error").param("comment", ExprBuf::string(&error.to_string()))
                })
            }
            None => {
                // A `sorry` without a label refuses something that was told, so no call has seen it.
                let is_refusal = message.verb() == Verb::Sorry && message.reply_to().is_none();
                if message.verb() == Verb::Error || is_refusal {
                    tracing::warn!("unhandled: {}", Printable(message.performative().as_str()));
                }
                Some(message.reply("sorry"))
            }
        };
        match failure.map(|reply| reply.build()) {
            Some(Ok(reply)) if message.is_question() => _ = agent.queue(reply).await,
            // Nobody has been told of the failure, so a stored message has to come again.
            Some(_) => return,
            None => {}
        }
        if let Some(confirmation) = confirmation {
            let _ = agent.queue(confirmation).await;
        }
    })
}
