//! Giving mail to handlers.

use std::pin::Pin;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Agent, Shared, answering};
use crate::filter::Filter;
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

    /// Only the facilitator knows who is in a group. So if no filter fits outright, one that
    /// would fit if its `:sender` were a group is taken, for mail that a subscription brought.
    fn find(&self, message: &Message) -> Option<Handler> {
        let fitting = |in_group: bool| {
            self.0.iter().find(|(filter, _)| filter.matches_among(message, &|_, _| in_group))
        };
        let found = fitting(false).or_else(|| fitting(message.recipient().is_none()));
        found.map(|(_, handler)| handler.clone())
    }
}

/// The sender is weak, so that the agent leaves when its last handle is dropped.
pub(super) async fn run(
    shared: Arc<Shared>,
    outgoing: mpsc::WeakSender<Option<Performative>>,
    mut mail: mpsc::Receiver<Message>,
) {
    while let Some(message) = mail.recv().await {
        let Some(outgoing) = outgoing.upgrade() else { return };
        let agent = Agent { shared: shared.clone(), outgoing };
        let handler = lock(&shared.handlers).find(&message);
        let answer = match handler {
            Some(handler) => {
                let (own, taken) = (agent.clone(), message.clone());
                let done = tokio::spawn(async move { handler(own, taken).await }).await;
                let Err(error) = done.unwrap_or_else(|_| Err("the handler panicked".into())) else {
                    continue;
                };
                tracing::warn!("a handler failed: {}", Printable(&error.to_string()));
                answering("error", &message)
                    .key("comment")
                    .string(&error.to_string())
                    .finish_message()
            }
            None if message.verb() == Verb::Error => {
                tracing::warn!("unhandled: {}", Printable(message.performative().as_str()));
                continue;
            }
            None => answering("sorry", &message).finish_message(),
        };
        if message.is_question() {
            // If the connection is down, the facilitator has told the asker so.
            let _ = agent.queue(answer).await;
        }
    }
}
