//! What a node's tasks share.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::Wake;
use std::time::Duration;

use async_nats::Client;
use async_nats::connection::State;
use backon::{ConstantBuilder, Retryable};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::connect::Complaints;
use super::error::{NatsError, NatsResult};
use super::streams::{Buckets, Streams};
use crate::facilitator::node_protocol::Spell;
use crate::net::lock;
use crate::net::server::Hub;

/// Room in a payload for a frame's or a stored message's own header.
const HEADER_BYTES: usize = 1024;
const PERMIT_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Lets the facilitator, which knows only `Waker`, wake a tokio task.
#[derive(Default)]
pub(super) struct Wakeup(pub Notify);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// The lease task's word that JetStream answers, and still has its data.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Permit {
    pub generation: u64,
    /// The term in which this node writes. See `fencing`.
    pub term: u64,
    /// Which connection it was checked on. The next may reach a server that has been restored.
    pub connection: u64,
}

pub(super) struct Node {
    pub id: String,
    pub space: String,
    pub hub: Arc<Hub>,
    pub client: Client,
    pub streams: Streams,
    pub buckets: Buckets,
    pub complaints: Complaints,
    pub permit: Mutex<Option<Permit>>,
}

impl Node {
    pub fn subject(&self, node: &str) -> String {
        format!("kqml.{}.node.{node}", self.space)
    }

    pub fn payload_bytes(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADER_BYTES).max(HEADER_BYTES)
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// How many times the client has connected.
    pub fn connection(&self) -> u64 {
        self.client.statistics().connects.load(SeqCst)
    }

    /// The spell for which the node has held its lease, if it holds it now.
    pub fn spell(&self) -> Option<Spell> {
        self.hub.with(|facilitator, now| facilitator.node().spell(now))
    }

    /// Fails unless the node has held its lease ever since `spell` began.
    pub fn require(&self, spell: Spell) -> NatsResult<()> {
        if self.spell() == Some(spell) { Ok(()) } else { Err(NatsError::NoLease) }
    }

    /// Waits until JetStream may be used, for as long as the lease lasts. This is how an election
    /// is ridden out. Without a lease, a node could overwrite what a name's next holder has stored.
    pub async fn permit(&self, spell: Spell) -> NatsResult<Permit> {
        loop {
            self.require(spell)?;
            let permit = *lock(&self.permit);
            match permit {
                _ if self.streams.mail.has_lost_data() => return Err(NatsError::DataLost),
                Some(permit) if permit.connection == self.connection() => return Ok(permit),
                _ => sleep(PERMIT_POLL_INTERVAL).await,
            }
        }
    }

    /// Has `permit` wait until the lease task has checked JetStream again.
    pub fn withdraw_permit(&self) {
        *lock(&self.permit) = None;
    }

    /// Runs a request that is safe to repeat. If NATS does not answer, it is sent again once NATS does.
    pub async fn retrying<T, F: Future<Output = NatsResult<T>>>(
        &self,
        spell: Spell,
        request: impl Fn() -> F,
    ) -> NatsResult<T> {
        // There is no delay, since each attempt waits for the permit.
        let retries = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(2);
        let attempt = || async {
            self.permit(spell).await?;
            request().await
        };
        let retrying = attempt.retry(retries).when(NatsError::is_transient);
        retrying.notify(|_, _| self.withdraw_permit()).await
    }

    pub async fn wait_until_in_step(&self) {
        while !self.hub.with(|facilitator, _| facilitator.node().is_in_step()) {
            sleep(Duration::from_millis(5)).await;
        }
    }
}
