//! Carries frames between the facilitator and NATS.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subscriber};
use futures_util::{FutureExt, StreamExt};
use tokio::time::timeout;

use super::error::{NatsError, NatsResult};
use super::node::{Node, Wakeup};
use super::streams::REQUEST_TIMEOUT;
use crate::net::server::Turn;

/// How long a frame waits for NATS's client, which stops taking them while NATS is down. The frame
/// is then dropped. That is safe, because frames are numbered and a gap is noticed.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(1);

/// Subscribes to this node's frames, and checks that one gets through.
pub(super) async fn subscribe(node: &Node) -> NatsResult<Subscriber> {
    let mut frames = node.client.subscribe(node.subject(&node.id)).await?;
    node.client.publish(node.subject(&node.id), Vec::new().into()).await?;
    if timeout(REQUEST_TIMEOUT, frames.next()).await.is_err()
        && let Some(complaint) = node.complaints.recent()
    {
        return Err(NatsError::Complaint(complaint));
    }
    Ok(frames)
}

pub(super) async fn serve(node: Arc<Node>, mut frames: Subscriber, wakeup: Arc<Wakeup>) {
    loop {
        let most = node.payload_bytes();
        let (ready, wait) =
            node.hub.with(|facilitator, now| facilitator.node().poll_frames(most, now));
        for (to, frame) in ready {
            if let Ok(Err(error)) =
                timeout(PUBLISH_TIMEOUT, node.client.publish(node.subject(&to), frame.into())).await
            {
                tracing::warn!("a frame for another node was not sent: {error}");
            }
        }
        tokio::select! {
            Some(frame) = frames.next() => take_turn(&node, frame, &mut frames),
            _ = timeout(wait, wakeup.0.notified()) => {}
        }
        // The connections that just got mail write it before the next turn.
        tokio::task::yield_now().await;
    }
}

/// Handles this frame, and those behind it for as long as a connection's turn lasts. With one frame
/// a turn, a busy node would take many seconds over the small frames that an outage leaves behind.
fn take_turn(node: &Node, mut frame: Message, frames: &mut Subscriber) {
    let mut turn = Turn::begin();
    loop {
        node.hub.with(|facilitator, now| facilitator.node().handle_frame(&frame.payload, now));
        if turn.is_over() {
            return;
        }
        let Some(Some(next)) = frames.next().now_or_never() else { return };
        frame = next;
    }
}
