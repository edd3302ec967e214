//! A node's lease, under which it holds all its names, and its watch on the others'.

use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::connection::State;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::buckets::LEASE;
use super::error::{NatsError, NatsResult};
use super::{Node, SYNC_TIMEOUT, wait_until_in_step};

const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// How much sooner than NATS a node treats its own lease as over. The node also counts the lease
/// from before it sent the renewal.
const LEASE_MARGIN: Duration = Duration::from_secs(2);

pub(super) async fn renew(node: &Node) -> NatsResult<()> {
    let asked = node.hub.with(|_, now| now);
    node.buckets
        .nodes
        .put(&node.id, node.hub.address.to_string().into(), HeaderMap::new(), None)
        .await
        .await?;
    node.hub.with(|facilitator, now| {
        facilitator.node().renew_lease(asked + (LEASE - LEASE_MARGIN), now)
    });
    Ok(())
}

/// Tells the facilitator which nodes hold leases.
pub(super) async fn list(node: &Node) -> NatsResult<()> {
    let asked = node.hub.with(|_, now| now);
    let ids = node.buckets.nodes.keys().await?;
    node.hub.with(|facilitator, now| facilitator.node().note_leases(&ids, asked, now));
    Ok(())
}

async fn maintain(node: &Node, mut created_at: Value) {
    let mut was_failing = false;
    loop {
        sleep(if was_failing { RETRY_DELAY } else { RENEWAL_INTERVAL }).await;
        let round = async {
            if node.client.connection_state() != State::Connected {
                return Err(NatsError::Disconnected);
            }
            // NATS may have come back without its data.
            if was_failing {
                node.buckets.create().await?;
            }
            let created = node.buckets.mail.created_at().await?;
            if std::mem::replace(&mut created_at, created) != created_at {
                tracing::error!("NATS has lost its data, and with it any durable mail");
                node.hub.with(|facilitator, now| facilitator.node().lose_stored_mail(now));
            }
            renew(node).await?;
            list(node).await
        };
        let outcome = timeout(LEASE - LEASE_MARGIN, round).await.unwrap_or(Err(NatsError::Timeout));
        match (&outcome, was_failing) {
            (Err(why), false) => tracing::warn!("cannot renew this node's lease in NATS: {why}"),
            (Ok(()), true) => tracing::info!("NATS is back"),
            _ => {}
        }
        was_failing = outcome.is_err();
    }
}

/// Keeps the lease until the server stops, and then gives it up, which frees every name at once.
pub(super) async fn keep(node: Arc<Node>, created_at: Value, stopping: CancellationToken) {
    stopping.run_until_cancelled(maintain(&node, created_at)).await;
    if node.client.connection_state() == State::Connected {
        let _ = timeout(SYNC_TIMEOUT, wait_until_in_step(&node.hub)).await;
        node.hub.with(|facilitator, now| facilitator.node().isolate(now));
        // If this fails, the lease lapses by itself.
        let _ = timeout(SYNC_TIMEOUT, node.buckets.nodes.purge(&node.id, None)).await;
    }
}
