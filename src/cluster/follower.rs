//! Reads what other nodes store of durable agents, so that mail for one that is away is kept.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::message::StreamMessage;
use tokio::time::sleep;

use super::error::NatsResult;
use super::node::Node;
use super::streams::{Cursor, name_of};
use crate::facilitator::node_protocol::DurableEntry;
use crate::store::codec;
use crate::syntax::Printable;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// About how much is read at a time.
const RUN_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Follower {
    /// The sequence number of the last entry that has been read.
    seen: u64,
}

impl Follower {
    pub async fn open(node: &Node) -> NatsResult<Self> {
        let mut follower = Follower::default();
        follower.catch_up(node).await?;
        Ok(follower)
    }

    async fn catch_up(&mut self, node: &Node) -> NatsResult<()> {
        if node.hub.with(|facilitator, _| facilitator.node().take_doubts()) {
            self.seen = 0;
        }
        let mut entries = Cursor::new(&node.streams.durables, ">".into(), self.seen);
        while let Some(stored) = entries.next(RUN_BYTES).await? {
            mirror(node, &stored);
            self.seen = stored.sequence;
        }
        Ok(())
    }

    pub async fn serve(mut self, node: Arc<Node>) {
        loop {
            sleep(POLL_INTERVAL).await;
            // The lease's task reports an outage.
            let _ = self.catch_up(&node).await;
        }
    }
}

/// Reads an agent's subscriptions and adverts as stored text is read, and reports any that is damaged.
fn check_interests(name: &str, mut entry: DurableEntry) -> DurableEntry {
    let mut reader = codec::reader();
    for (_, text) in &mut entry.interests {
        match codec::parse(&mut reader, text.as_bytes()) {
            Ok(message) => *text = message.as_str().into(),
            Err(why) => tracing::error!(
                "a subscription or advert of {} cannot be read: {why}",
                Printable(name)
            ),
        }
    }
    entry
}

fn mirror(node: &Node, stored: &StreamMessage) {
    let name = name_of(node.streams.durables.key(&stored.subject));
    // An empty payload marks a name that has been given up.
    let entry =
        if stored.payload.is_empty() { Ok(None) } else { serde_json::from_slice(&stored.payload) };
    match entry {
        Ok(entry) => {
            let entry = entry.map(|entry| check_interests(&name, entry));
            node.hub.with(|facilitator, _| facilitator.node().mirror_durable(&name, entry));
        }
        Err(why) => tracing::error!("what is stored of {} cannot be read: {why}", Printable(&name)),
    }
}
