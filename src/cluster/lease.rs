//! A node's lease, under which it holds all its names, and its watch on NATS and the other nodes.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::ErrorCode;
use futures_util::future::try_join4;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::error::{NatsError, NatsResult};
use super::fencing::Fences;
use super::layout::Layout;
use super::node::{Node, Permit};
use crate::net::lock;

/// How long a node waits to be in step with the others, before it serves and before it stops.
pub(super) const SYNC_TIMEOUT: Duration = Duration::from_secs(2);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// How long the client may take to reach another of NATS's servers before the node is cut off.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Lease {
    node: Arc<Node>,
    /// How to make the streams again, if NATS comes back without them.
    layout: Layout,
    permit: Permit,
}

impl Lease {
    /// Takes a first lease.
    pub async fn take(node: Arc<Node>, layout: Layout) -> NatsResult<Self> {
        let generation = Fences::read(&node.buckets.names).await?.generation;
        // The first renewal reads these from NATS.
        let layout = Layout { lease: None, replicas: None, ..layout };
        let mut lease = Lease { node, layout, permit: Permit { generation, ..Permit::default() } };
        lease.renew().await?;
        Ok(lease)
    }

    /// Checks that NATS still has its data, and renews the lease.
    async fn renew(&mut self) -> NatsResult<()> {
        let node = self.node.clone();
        self.permit.connection = node.connection();
        let has_lease = node.spell().is_some();
        if !has_lease || *lock(&node.permit) != Some(self.permit) {
            node.streams.mail.doubt();
        }
        let has_lost_data = self.check_data().await?;
        if has_lost_data {
            node.hub.with(|facilitator, now| facilitator.node().lose_stored_mail(now));
        }
        // This bucket's age is the lease time of every node.
        let leases = node.streams.nodes.info().await?.config;
        let (lease, replicas) = (Some(leases.max_age), Some(leases.num_replicas));
        if (lease, replicas) != (self.layout.lease, self.layout.replicas) {
            let (seconds, replicas) = (leases.max_age.as_secs_f64(), leases.num_replicas);
            tracing::info!(
                "the space {}: a lease of {seconds} s, replicas: {replicas}",
                node.space
            );
        }
        self.layout = Layout { lease, replicas, ..self.layout };
        if node.streams.nodes.has_lost_data() {
            // The others' leases are missing too, and they need time to renew them.
            node.hub.with(|facilitator, now| facilitator.node().isolate(now));
            node.streams.nodes.accept_loss();
        }

        let asked = node.hub.with(|_, now| now);
        node.buckets.nodes.put(&node.id, node.hub.address.to_string().into()).await?;
        let lease = (asked, leases.max_age);
        if !node.hub.with(|facilitator, now| facilitator.node().extend_lease(lease, now)) {
            self.begin_term(has_lost_data).await?;
            *lock(&node.permit) = Some(self.permit);
            node.hub.with(|facilitator, now| facilitator.node().begin_lease(lease, now));
        }
        *lock(&node.permit) = Some(self.permit);
        Ok(())
    }

    /// Returns whether NATS has lost data, as this node or another has noticed.
    async fn check_data(&self) -> NatsResult<bool> {
        let Node { streams, buckets, .. } = &*self.node;
        let watched = [&streams.names, &streams.durables, &streams.mail];
        let [names, durables, mail] = watched.map(|stream| stream.info());
        let (.., fences) = try_join4(names, durables, mail, Fences::read(&buckets.names)).await?;
        streams.mail.check_writes().await?;
        Ok(fences.generation != self.permit.generation
            || watched.iter().any(|stream| stream.has_lost_data()))
    }

    /// Records that this node has a lease again. The record is written even if it has not changed,
    /// so that a node which has just found the lease missing cannot go on to fence the new term.
    async fn begin_term(&mut self, has_lost_data: bool) -> NatsResult<()> {
        let Node { id, streams, buckets, .. } = &*self.node;
        loop {
            let mut fences = Fences::read(&buckets.names).await?;
            if has_lost_data {
                fences.note_loss(self.permit.generation);
            }
            self.permit.term = fences.begin_term(id);
            match fences.write(&buckets.names).await {
                Err(error) if error.is_conflict() => continue,
                outcome => outcome?,
            }
            if has_lost_data {
                tracing::error!("NATS has lost data, so some durable mail may be gone");
                self.permit.generation = fences.generation;
                for stream in [&streams.names, &streams.durables, &streams.mail] {
                    stream.accept_loss();
                }
            }
            return Ok(());
        }
    }

    async fn run_round(&mut self) -> NatsResult<()> {
        if !self.node.is_connected() {
            return Err(NatsError::Disconnected);
        }
        match self.renew().await {
            Err(error) if error.has_code(&[ErrorCode::STREAM_NOT_FOUND]) => {
                self.layout.create_missing(&self.node.streams).await?;
                Err(NatsError::DataLost)
            }
            Err(error) => Err(error),
            Ok(()) => list(&self.node).await,
        }
    }

    async fn maintain(&mut self) {
        let mut was_failing = false;
        loop {
            sleep(if was_failing { RETRY_DELAY } else { RENEWAL_INTERVAL }).await;
            let outcome = self.run_round().await;
            if outcome.is_err() {
                self.node.withdraw_permit();
            }
            match (&outcome, was_failing) {
                (Err(error), false) => {
                    let why = self.node.complaints.explain(error);
                    tracing::warn!("cannot renew this node's lease in NATS: {why}");
                }
                (Ok(()), true) => tracing::info!("NATS is back"),
                _ => {}
            }
            was_failing = outcome.is_err();
        }
    }

    /// Keeps the lease until the server stops, and then gives it up, which frees every name at once.
    pub async fn keep(mut self, stopping: CancellationToken) {
        stopping.run_until_cancelled(self.maintain()).await;
        let node = self.node;
        if node.is_connected() {
            let _ = timeout(SYNC_TIMEOUT, node.wait_until_in_step()).await;
            node.hub.with(|facilitator, now| facilitator.node().isolate(now));
            // If this fails, the lease lapses by itself.
            let _ = timeout(SYNC_TIMEOUT, node.streams.nodes.purge(&node.id, None)).await;
        }
    }
}

/// Tells the facilitator which nodes hold leases, after fencing those that have lost theirs.
pub(super) async fn list(node: &Node) -> NatsResult<()> {
    // A fence rests on a record that was read before the lease was found missing.
    let mut fences: Option<Fences> = None;
    loop {
        let listed = node.hub.with(|_, now| now);
        let ids: Vec<_> = node.streams.nodes.keys().await?.0.into_iter().map(|key| key.0).collect();
        let mut lapsed = node.hub.with(|facilitator, _| facilitator.node().lapsed(&ids, listed));
        if let Some(fences) = &fences {
            lapsed.retain(|id| !fences.is_fenced(id));
        }
        if lapsed.is_empty() {
            node.hub.with(|facilitator, now| facilitator.node().note_leases(&ids, listed, now));
            return Ok(());
        }
        if let Some(fences) = &mut fences {
            let sequence = node.streams.mail.info().await?.state.last_sequence;
            for id in &lapsed {
                fences.end_term(id, sequence);
            }
            match fences.write(&node.buckets.names).await {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        }
        fences = Some(Fences::read(&node.buckets.names).await?);
    }
}

/// Cuts the node off when its connection is down, without waiting for the lease to run out.
pub(super) async fn watch_connection(node: Arc<Node>, mut is_connected: watch::Receiver<bool>) {
    while is_connected.wait_for(|is_up| !is_up).await.is_ok() {
        if timeout(RECONNECT_TIMEOUT, is_connected.wait_for(|is_up| *is_up)).await.is_err() {
            node.hub.with(|facilitator, now| facilitator.node().isolate(now));
        }
    }
}
