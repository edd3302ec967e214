//! The facilitator as a server.

pub(crate) mod connection;
mod control;
mod dial_back;
mod hub;
pub(super) mod listener;
pub(crate) mod log;
mod modules;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::DuplexStream;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{Error, Identity, wire};
use crate::bus::{BusError, CommitBatch, CommitResult};
use crate::facilitator::{Facilitator, Settings};
use crate::store::{self, BatchSource, Retention, StoreWorker};
use crate::syntax::{Limits, Performative};
pub(crate) use hub::{Hub, Link};

/// How long connections get to take their last mail when the server stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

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
    /// Lets agents register a port at which they listen for their mail, as Companions' do.
    pub dial_back: bool,
    /// The folder of a store, which is made if need be. Without one, nothing is durable.
    pub data: Option<PathBuf>,
    /// How much the store keeps.
    pub retention: Retention,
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
            dial_back: false,
            data: None,
            retention: Retention::default(),
            log: None,
            init: Vec::new(),
        }
    }
}

/// A running facilitator. Dropping it closes its connections; [`shutdown`](Self::shutdown) does
/// that gracefully.
pub struct Server {
    pub(crate) hub: Arc<Hub>,
    /// Until it starts.
    listener: Option<TcpListener>,
    tasks: JoinSet<()>,
    log: Option<log::Writer>,
    keeper: Option<StoreWorker>,
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.hub.address).finish_non_exhaustive()
    }
}

impl Server {
    /// Listens at `address`, which is `HOST:PORT`, and serves on the current tokio runtime.
    /// Port 0 picks a free one.
    pub async fn bind(address: &str, options: Options) -> Result<Self, Error> {
        let mut server = Self::prepare(address, options).await?;
        server.start().await;
        Ok(server)
    }

    /// As `bind`, but it takes no message until [`start`](Self::start), so that gateways and
    /// other nodes can be attached first.
    pub async fn prepare(address: &str, options: Options) -> Result<Self, Error> {
        let path = options.log.clone();
        Self::prepare_with(address, options, || path.as_deref().map(log::open).transpose()).await
    }

    /// The log is opened only once the port has been had.
    pub(crate) async fn prepare_with(
        address: &str,
        mut options: Options,
        open_log: impl FnOnce() -> Result<Option<Box<dyn log::LogSink>>, Error>,
    ) -> Result<Self, Error> {
        let has_credentials = options.facilitator.credentials.is_some();
        let lax =
            [("--any-sender", options.facilitator.any_sender), ("--dial-back", options.dial_back)];
        if let Some((flag, _)) = lax.iter().find(|(_, is_on)| has_credentials && *is_on) {
            return Err(Error::Options(format!(
                "{flag} would defeat credentials; choose one of them"
            )));
        }
        let listener = listener::bind(address, has_credentials || options.insecure).await?;
        let address = listener.local_addr().map_err(Error::io("cannot listen"))?;
        let (log, log_writer) = open_log()?.map(log::start).transpose()?.unzip();
        options.facilitator.trace = log.is_some() || tracing::enabled!(tracing::Level::DEBUG);
        options.facilitator.dial_back = options.dial_back;
        let hub = Hub::new(address, options, log);
        let keeper =
            hub.options.data.as_deref().map(|folder| open_store(&hub, folder)).transpose()?;
        let mut tasks = JoinSet::new();
        tasks.spawn(hub.clone().run_timers());
        Ok(Server { hub, listener: Some(listener), tasks, log: log_writer, keeper })
    }

    /// Handles the start-up messages, and begins to accept connections. A second call does nothing.
    pub async fn start(&mut self) {
        let Some(listener) = self.listener.take() else { return };
        if !self.hub.options.init.is_empty() {
            self.tasks.spawn(control::start(&self.hub, self.hub.options.init.clone()).await);
        }
        self.tasks.spawn(listener::accept_all(listener, self.hub.clone()));
    }

    /// Where it listens.
    pub fn local_addr(&self) -> SocketAddr {
        self.hub.address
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

    /// Stops accepting, fails the open questions, flushes mail and the log, and closes. Modules
    /// that it launched are ended.
    pub async fn shutdown(mut self) {
        self.tasks.shutdown().await;
        self.hub.close_all();
        // A connection that will not take its mail in time goes without it.
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.hub.wait_until_empty()).await;
        self.hub.modules.stop().await;
        let keeper = self.keeper.take();
        let _ = tokio::task::spawn_blocking(|| drop(keeper)).await;
        self.hub.close_log();
        if let Some(log) = self.log.take() {
            log.finish().await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.hub.close_all();
        self.hub.modules.abandon();
        self.hub.stop_tasks();
    }
}

/// The client's end of a connection from within this process.
pub(super) fn pipe_to(link: Link) -> DuplexStream {
    let (near, far) = tokio::io::duplex(wire::CHUNK_BYTES);
    let (input, output) = tokio::io::split(far);
    tokio::spawn(connection::serve(link, input, output));
    near
}

fn open_store(hub: &Arc<Hub>, folder: &Path) -> Result<StoreWorker, store::Error> {
    StoreWorker::start(folder, hub.clone(), |stored, waker| {
        let restored = hub.with(|facilitator, _| {
            facilitator.keep_in_store(stored, hub.options.retention, waker, store::digest)
        });
        restored
            .map_err(|why| BusError::Limit(format!("cannot restore what is stored: {why}")).into())
    })
}

impl BatchSource for Arc<Hub> {
    fn poll_batch(&self) -> Option<CommitBatch> {
        self.with(|facilitator, _| facilitator.poll_batch())
    }

    fn handle_commit(&self, done: CommitResult) {
        self.with(|facilitator, now| facilitator.handle_commit(done, now));
    }
}
