//! The facilitator as a server.

mod connection;
mod control;
mod hub;
mod listener;
mod log;

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::DuplexStream;
use tokio::task::JoinSet;

use super::{Error, Identity, wire};
use crate::facilitator::{Facilitator, Peer, Settings};
use crate::syntax::{Limits, Performative};
pub(super) use hub::Hub;

/// How long connections get to take their last mail when the server stops.
const FAREWELL: Duration = Duration::from_secs(2);

/// How a [`Server`] runs. Each field gives its default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The facilitator's own settings.
    pub facilitator: Settings,
    /// The size and depth of a message.
    pub limits: Limits,
    /// The sockets that may be open at once: 10,000.
    pub max_connections: usize,
    /// How long a connection may fall silent in the middle of a message: 30 s.
    pub max_silence: Duration,
    /// Turns on TLS.
    pub tls: Option<Identity>,
    /// Allows listening beyond loopback without credentials.
    pub insecure: bool,
    /// A file to which every message that passes is appended, as KQML.
    pub log: Option<PathBuf>,
    /// Messages that are handled before any connection's, with the operator's rights.
    pub init: Vec<Performative>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            facilitator: Settings::default(),
            limits: Limits::default(),
            max_connections: 10_000,
            max_silence: Duration::from_secs(30),
            tls: None,
            insecure: false,
            log: None,
            init: Vec::new(),
        }
    }
}

/// A running facilitator. Dropping it closes its connections; [`shutdown`](Self::shutdown) does
/// that gracefully.
pub struct Server {
    pub(super) hub: Arc<Hub>,
    address: SocketAddr,
    tasks: JoinSet<()>,
    log: Option<log::Writer>,
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

impl Server {
    /// Listens at `address`, which is `HOST:PORT`, and serves on the current tokio runtime.
    /// Port 0 picks a free one.
    pub async fn bind(address: &str, mut options: Options) -> Result<Self, Error> {
        let has_credentials = options.facilitator.credentials.is_some();
        if has_credentials && options.facilitator.any_sender {
            return Err(Error::Options(
                "--any-sender would defeat credentials; choose one of them".into(),
            ));
        }
        let listener = listener::bind(address, has_credentials || options.insecure).await?;
        let address = listener.local_addr().map_err(Error::io("cannot listen"))?;
        let (log, log_writer) = options.log.as_deref().map(log::open).transpose()?.unzip();
        options.facilitator.trace = log.is_some();
        let init = std::mem::take(&mut options.init);
        let hub = Hub::new(Facilitator::new(options.facilitator.clone()), options, log);
        let mut tasks = JoinSet::new();
        if !init.is_empty() {
            tasks.spawn(control::start(&hub, init).await);
        }
        tasks.spawn(hub.clone().keep_time());
        tasks.spawn(listener::accept_all(listener, hub.clone()));
        Ok(Server { hub, address, tasks, log: log_writer })
    }

    /// Where it listens.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Looks at the facilitator's state. Traffic waits meanwhile.
    pub fn inspect<T>(&self, look: impl FnOnce(&Facilitator) -> T) -> T {
        self.hub.with(|facilitator, _| look(facilitator))
    }

    /// Waits until the operator's input asks for `exit`, and returns the status that it gave.
    pub async fn exit_requested(&self) -> u8 {
        let mut requests = self.hub.exit.subscribe();
        let status = requests.wait_for(Option::is_some).await;
        status.ok().and_then(|status| *status).unwrap_or_default()
    }

    /// Stops accepting, fails the open questions, flushes mail and the log, and closes.
    pub async fn shutdown(mut self) {
        self.tasks.shutdown().await;
        self.hub.close_all();
        // A connection that will not take its mail in time goes without it.
        let _ = tokio::time::timeout(FAREWELL, self.hub.emptied()).await;
        self.hub.close_log();
        if let Some(log) = self.log.take() {
            log.finish().await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.hub.close_all();
    }
}

/// The client's end of a connection from within this process.
pub(super) fn pipe_to(hub: &Arc<Hub>) -> DuplexStream {
    let (near, far) = tokio::io::duplex(wire::CHUNK_BYTES);
    let (input, output) = tokio::io::split(far);
    tokio::spawn(connection::serve(hub.link(Peer::InProcess), input, output));
    near
}
