//! Facilitators that act as one, joined through NATS.
//!
//! NATS carries their frames, and JetStream holds their leases, their names and durable mail.

mod claims;
mod connect;
mod continuity;
mod error;
mod fencing;
mod follower;
mod frames;
mod layout;
mod lease;
mod mail;
mod node;
mod space;
mod streams;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use async_nats::jetstream;
use tokio::sync::watch;
use tokio::time::timeout;

pub use space::Space;

use crate::net::server::Hub;
use crate::net::{Error, Server};
use crate::store::digest;
use connect::Complaints;
use error::NatsResult;
use follower::Follower;
use layout::{Layout, MIN_LEASE};
use lease::{Lease, SYNC_TIMEOUT};
use node::{Node, Wakeup};
use streams::{Buckets, REQUEST_TIMEOUT, Streams};

const MAX_LEASE: Duration = Duration::from_secs(3600);

impl Space {
    /// Makes `server` a node until it stops. It fails if NATS cannot be used now; after a later
    /// outage the node reconnects by itself.
    pub async fn join(self, server: &Server) -> Result<(), Error> {
        let unusable = |why: &str| Error::Options(format!("cannot join through NATS: {why}"));
        self.check().map_err(unusable)?;
        let complaints = Complaints::default();
        let failed = |error| unusable(&complaints.explain(&error));
        let layout = Layout {
            replicas: self.replicas,
            lease: self.lease,
            mail_bytes: self.max_stored_bytes,
        };
        let (connection, is_connected) = watch::channel(true);
        let opening = self.open(server.hub.clone(), layout, complaints.clone(), connection);
        let node = Arc::new(opening.await.map_err(failed)?);

        let wakeups: [Arc<Wakeup>; 3] = Default::default();
        let (hub, wakers) = (&node.hub, wakeups.clone().map(Waker::from));
        let entered = hub.with(|facilitator, _| {
            facilitator.node().enter_space(&node.id, &hub.address.to_string(), wakers, digest)
        });
        entered.map_err(|why| Error::Options(why.to_string()))?;
        hub.spawn(lease::watch_connection(node.clone(), is_connected));
        start(&node, layout, wakeups).await.map_err(failed)
    }

    fn check(&self) -> Result<(), &'static str> {
        let is_plain = |word: &str, most| {
            (1..=most).contains(&word.len())
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if !is_plain(&self.name, 32) {
            Err("a space's name has 1 to 32 letters, digits, - or _")
        } else if self.domain.as_ref().is_some_and(|domain| !is_plain(domain, 255)) {
            Err("a JetStream domain has only letters, digits, - or _")
        } else if self.replicas.is_some_and(|replicas| !(1..=5).contains(&replicas)) {
            Err("NATS keeps from 1 to 5 replicas")
        } else if self.lease.is_some_and(|lease| !(MIN_LEASE..=MAX_LEASE).contains(&lease)) {
            Err("a lease lasts from 6 to 3600 seconds")
        } else if self.max_stored_bytes.is_some_and(|bytes| !(1..1 << 62).contains(&bytes)) {
            Err("the size of stored mail is from 1 byte to 2^62")
        } else {
            Ok(())
        }
    }

    /// Connects to NATS, and sets up the space's streams.
    async fn open(
        &self,
        hub: Arc<Hub>,
        layout: Layout,
        complaints: Complaints,
        is_connected: watch::Sender<bool>,
    ) -> NatsResult<Node> {
        let id = uuid::Uuid::new_v4().simple().to_string()[..12].to_string();
        let client = connect::connect(self, &id, complaints.clone(), is_connected).await?;
        let mut context = match &self.domain {
            Some(domain) => jetstream::with_domain(client.clone(), domain),
            None => jetstream::new(client.clone()),
        };
        context.set_timeout(REQUEST_TIMEOUT);
        let streams = Streams::new(&context, &self.name).await?;
        complaints.outwait_election(|| layout.apply(&streams)).await?;
        let buckets = complaints.outwait_election(|| Buckets::open(&streams)).await?;
        let (space, permit) = (self.name.clone(), None.into());
        Ok(Node { id, space, hub, client, streams, buckets, complaints, permit })
    }
}

/// Starts a node's tasks, and waits until it is in step with the others.
async fn start(node: &Arc<Node>, layout: Layout, wakeups: [Arc<Wakeup>; 3]) -> NatsResult<()> {
    let inbox = frames::subscribe(node).await?;
    let follower = node.complaints.outwait_election(|| Follower::open(node)).await?;
    let store = node.complaints.outwait_election(|| mail::Store::open(node.clone())).await?;
    let lease = node.complaints.outwait_election(|| Lease::take(node.clone(), layout)).await?;
    let [for_frames, for_claims, for_store] = wakeups;
    node.hub.spawn(frames::serve(node.clone(), inbox, for_frames));
    node.hub.spawn(claims::serve(node.clone(), for_claims));
    node.hub.spawn(store.serve(for_store));
    node.hub.spawn(follower.serve(node.clone()));
    node.hub.services.spawn(|stopping| lease.keep(stopping));
    // The others are listed only once this node's own names are settled.
    let _ = timeout(SYNC_TIMEOUT, node.wait_until_in_step()).await;
    node.complaints.outwait_election(|| lease::list(node)).await?;
    let _ = timeout(SYNC_TIMEOUT, node.wait_until_in_step()).await;
    Ok(node.hub.with(|facilitator, _| facilitator.node().check_versions())?)
}
