//! Mail that an agent's owner pulls.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;

use super::shared::Shared;
use crate::message::Message;
use crate::net::lock;

/// The mail that no handler takes, as a `Stream`; see [`Agent::mail`](super::Agent::mail).
///
/// It ends when the agent has left. A durable agent's message is confirmed when the next one is
/// asked for, or when the agent is closed.
pub struct Mail(pub(super) Arc<Shared>);

impl std::fmt::Debug for Mail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mail").finish_non_exhaustive()
    }
}

impl Mail {
    /// The next message, or `None` when the agent has left.
    pub async fn next(&mut self) -> Option<Message> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }
}

impl Stream for Mail {
    type Item = Message;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Message>> {
        let mut inbox = lock(&self.0.inbox);
        let polled = inbox.poll_unclaimed(context);
        if polled.is_pending() {
            inbox.fetch_skipped_if_idle();
        }
        self.0.may_read.notify_one();
        polled
    }
}
