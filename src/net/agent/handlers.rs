//! Giving mail to handlers.

use std::pin::Pin;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Agent, Shared};
use crate::conversation::ReplyAddress;
use crate::filter::{Filter, Groups};
use crate::message::{Message, Verb};
use crate::net::lock;
use crate::syntax::{Performative, Printable};

/// What a handler returns. The text of an error goes to whoever asked.
pub type HandlerResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

type Handler = Arc<
    dyn Fn(Agent, Message) -> Pin<Box<dyn Future<Output = HandlerResult> + Send>> + Send + Sync,
>;

#[derive(Clone, Default)]
pub(super) struct Handlers(Vec<(Filter, Handler)>);

impl Handlers {
    pub fn add<F>(
        &mut self,
        filter: Filter,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.0.push((filter, Arc::new(move |agent, message| Box::pin(handler(agent, message)))));
    }

    /// The first handler whose filter fits the message.
    ///
    /// A filter's `:sender` may name a group, and only the facilitator knows the members. So if no
    /// filter fits an unaddressed message, a second search assumes that its sender is a member.
    fn find(&self, message: &Message) -> Option<Handler> {
        let fitting = |in_group: bool| {
            self.0
                .iter()
                .find(|(filter, _)| filter.matches_among(message, &Groups::assumed(in_group)))
        };
        let found = fitting(false).or_else(|| fitting(message.recipient().is_none()));
        found.map(|(_, handler)| handler.clone())
    }
}

/// Work for the task that runs the handlers.
pub(super) enum Mail {
    Unhandled(Message),
    /// The `ack` for a stored message that went to an open question instead of a handler.
    Answered(Performative),
}

/// Runs the handlers, one message at a time. `outgoing` is weak, so that the agent leaves when its
/// last handle is dropped.
pub(super) async fn run(
    shared: Arc<Shared>,
    outgoing: mpsc::WeakSender<Option<Performative>>,
    mut mail: mpsc::Receiver<Mail>,
) {
    while let Some(next) = mail.recv().await {
        let Some(outgoing) = outgoing.upgrade() else { return };
        let agent = Agent { shared: shared.clone(), outgoing };
        let message = match next {
            Mail::Unhandled(message) => message,
            Mail::Answered(confirmation) => {
                let _ = agent.queue(confirmation).await;
                continue;
            }
        };
        let outcome = handle(&agent, &message).await;
        let is_finished = outcome.is_ok() || message.is_question();
        // Queueing fails only if the connection is down. The facilitator has then told the asker,
        // and will deliver an unconfirmed message again.
        if message.is_question()
            && let Err(reply) = outcome
        {
            let _ = agent.queue(reply).await;
        }
        if is_finished && let Some(confirmation) = shared.confirmation(&message) {
            let _ = agent.queue(confirmation).await;
        }
    }
}

/// Runs the handler for one message. The error is the `sorry` or `error` to send if the message
/// is a question.
async fn handle(agent: &Agent, message: &Message) -> Result<(), Performative> {
    let Some(handler) = lock(&agent.shared.handlers).find(message) else {
        if message.verb() == Verb::Error {
            tracing::warn!("unhandled: {}", Printable(message.performative().as_str()));
        }
        return Err(ReplyAddress::of(message).begin("sorry", None).finish_message());
    };
    let own = agent.clone();
    let taken = message.clone();
    let done = tokio::spawn(async move { handler(own, taken).await }).await;
    done.unwrap_or_else(|_| Err("the handler panicked".into())).map_err(|error| {
        tracing::warn!("a handler failed: {}", Printable(&error.to_string()));
        let mut reply = ReplyAddress::of(message).begin("error", None);
        reply.key("comment").string(&error.to_string()).finish_message()
    })
}
