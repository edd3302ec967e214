//! The places for connections. When all are taken, one that has not signed in makes way.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::hub::{Hub, Link};
use crate::facilitator::{ConnectionId, Peer};

/// How long a new connection waits for the place that another has been told to give up.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(100);

/// One connection's place. It is free again when this is dropped.
pub(super) struct Seat {
    _permit: OwnedSemaphorePermit,
    /// Set once any TLS handshake is over.
    connection: OnceLock<ConnectionId>,
    /// Cancelled when it has to make way.
    pub displaced: CancellationToken,
}

impl Seat {
    /// Opens the connection that has this place.
    pub fn link(&self, hub: &Arc<Hub>, peer: SocketAddr) -> Link {
        let link = hub.link(Peer::Remote(peer.ip()));
        self.connection.get_or_init(|| link.id);
        link
    }
}

pub(super) struct Seats {
    permits: Arc<Semaphore>,
    pub most: usize,
    /// With credentials, those whose connections may not have signed in, oldest first.
    unproven: VecDeque<Weak<Seat>>,
}

impl Seats {
    pub fn new(most: usize) -> Self {
        let most = most.min(Semaphore::MAX_PERMITS);
        Seats { permits: Arc::new(Semaphore::new(most)), most, unproven: VecDeque::new() }
    }

    pub async fn take(&mut self, hub: &Hub) -> Option<Arc<Seat>> {
        let permit = match self.permits.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => {
                self.oldest_unsigned(hub)?.displaced.cancel();
                timeout(HANDOVER_TIMEOUT, self.permits.clone().acquire_owned()).await.ok()?.ok()?
            }
        };
        let (connection, displaced) = (OnceLock::new(), CancellationToken::new());
        let seat = Arc::new(Seat { _permit: permit, connection, displaced });
        if hub.options.facilitator.credentials.is_some() {
            if self.unproven.len() / 2 >= self.most {
                self.unproven.retain(|seat| seat.strong_count() > 0);
            }
            self.unproven.push_back(Arc::downgrade(&seat));
        }
        Some(seat)
    }

    fn oldest_unsigned(&mut self, hub: &Hub) -> Option<Arc<Seat>> {
        let must_sign_in = |id| hub.with(|facilitator, _| facilitator.transport(id).must_sign_in());
        let mut seats =
            std::iter::from_fn(|| self.unproven.pop_front()).filter_map(|it| it.upgrade());
        seats.find(|seat| seat.connection.get().copied().is_none_or(must_sign_in))
    }
}
