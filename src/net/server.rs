//! The facilitator as a server.

pub(crate) mod connection;
mod control;
mod dial_back;
#[cfg(feature = "a2a")]
mod fuzzing;
mod hub;
pub(super) mod listener;
pub(crate) mod log;
mod modules;
mod options;
mod seats;
mod task_group;
mod writing;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tokio::io::DuplexStream;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{Error, wire};
use crate::facilitator::{Credential, Facilitator};
use crate::router::{BusError, CommitBatch, CommitResult, Stored};
use crate::store::{self, BatchSource, StoreWorker};
use hub::Callbacks;
#[cfg(feature = "cluster")]
pub(crate) use hub::Turn;
pub(crate) use hub::{Hub, Input, Link};
pub use options::Options;

/// How long connections get to take their last mail when the server stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// A running facilitator. Dropping it closes its connections; [`shutdown`](Self::shutdown) does
/// that gracefully.
pub struct Server {
    pub(crate) hub: Arc<Hub>,
    /// The bound socket, until `start` hands it to the task that accepts connections.
    listener: Option<TcpListener>,
    /// What else `start` sets going.
    pub(crate) on_start: Option<fn(Arc<Hub>)>,
    tasks: JoinSet<()>,
    log: Option<log::Writer>,
    store_worker: Option<StoreWorker>,
    memory_store: Option<AbortOnDropHandle<()>>,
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

    /// A facilitator with no port, which agents join with [`attach`](super::AgentBuilder::attach).
    /// It keeps time by tokio's clock, so a test can pause that. Without [`Options::data`], it holds
    /// durable agents and their mail in memory.
    pub async fn in_process(options: Options) -> Result<Self, Error> {
        let log = options.log.as_deref().map(log::open).transpose()?;
        let mut server = Self::new((Ipv4Addr::LOCALHOST, 0).into(), options, log)?;
        if server.store_worker.is_none() {
            let hub = &server.hub;
            let store = store::in_memory(hub.clone(), restore(hub.clone()))?;
            server.memory_store = Some(AbortOnDropHandle::new(tokio::spawn(store)));
        }
        server.handle_init().await;
        Ok(server)
    }

    /// As `bind`, but it takes no message until [`start`](Self::start), so that gateways and
    /// other nodes can be attached first.
    pub async fn prepare(address: &str, options: Options) -> Result<Self, Error> {
        let path = options.log.clone();
        Self::prepare_with(address, options, || path.as_deref().map(log::open).transpose()).await
    }

    /// As `prepare`, with any kind of log. `open_log` runs only after the port is bound, so a
    /// server that cannot start leaves the log alone.
    pub(crate) async fn prepare_with(
        address: &str,
        options: Options,
        open_log: impl FnOnce() -> Result<Option<Box<dyn log::LogSink>>, Error>,
    ) -> Result<Self, Error> {
        let has_credentials = options.facilitator.credentials.is_some();
        let lax =
            [("any_sender", options.facilitator.any_sender), ("dial_back", options.dial_back)];
        if let Some((option, _)) = lax.iter().find(|(_, is_on)| has_credentials && *is_on) {
            return Err(Error::Options(format!(
                "{option} would defeat credentials; choose one of them"
            )));
        }
        let listener = listener::bind(address, has_credentials || options.insecure).await?;
        let address = listener.local_addr().map_err(Error::io("cannot listen"))?;
        let mut server = Self::new(address, options, open_log()?)?;
        server.listener = Some(listener);
        Ok(server)
    }

    fn new(
        address: SocketAddr,
        mut options: Options,
        log: Option<Box<dyn log::LogSink>>,
    ) -> Result<Self, Error> {
        // The log is opened again by this path, perhaps after a `chdir` request.
        let path = options.log.as_deref().map(std::path::absolute).transpose();
        options.log = path.map_err(Error::io("cannot find the log"))?;
        let (log, log_writer) = log.map(log::start).transpose()?.unzip();
        options.facilitator.trace = log.is_some() || tracing::enabled!(tracing::Level::DEBUG);
        options.facilitator.dial_back = options.dial_back;
        let callbacks = Callbacks { dial: dial_back::spawn, control: control::execute };
        let hub = Hub::new(address, options, log, callbacks);
        let store_worker = hub
            .options
            .data
            .as_deref()
            .map(|folder| StoreWorker::start(folder, hub.clone(), restore(hub.clone())))
            .transpose()?;
        let mut tasks = JoinSet::new();
        tasks.spawn(hub.clone().run_timers());
        Ok(Server {
            hub,
            listener: None,
            on_start: None,
            tasks,
            log: log_writer,
            store_worker,
            memory_store: None,
        })
    }

    /// Handles the start-up messages, and begins to accept connections. A second call does nothing.
    pub async fn start(&mut self) {
        let Some(listener) = self.listener.take() else { return };
        self.handle_init().await;
        self.tasks.spawn(listener::accept_all(listener, self.hub.clone()));
        if let Some(on_start) = self.on_start {
            on_start(self.hub.clone());
        }
    }

    async fn handle_init(&mut self) {
        if !self.hub.options.init.is_empty() {
            self.tasks.spawn(control::start(&self.hub, self.hub.options.init.clone()).await);
        }
    }

    /// Where it listens. A server that has no port gives port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.hub.address
    }

    /// Looks at the facilitator's state. No message is routed until `look` returns.
    pub fn inspect<T>(&self, look: impl FnOnce(&Facilitator) -> T) -> T {
        self.hub.with(|facilitator, _| look(facilitator))
    }

    /// Opens [`Options::log`] again, as is needed when the file has been rotated. If that fails, the
    /// failure is logged and the old file stays in use.
    pub fn reopen_log(&self) {
        if let Some(path) = &self.hub.options.log {
            self.hub.move_log(path.clone());
        }
    }

    /// Replaces the credentials of a server that was started with some. An agent whose entry is gone
    /// or has another token is signed out, and the others have their new rights at once.
    pub fn set_credentials(&self, credentials: Vec<Credential>) -> Result<(), Error> {
        if self.hub.options.facilitator.credentials.is_none() {
            return Err(Error::Options("the server was started without credentials".into()));
        }
        self.hub.with(|facilitator, now| facilitator.set_credentials(credentials, now));
        Ok(())
    }

    /// Waits until the operator's input asks for `exit`, and returns the status that it gave.
    pub async fn exit_requested(&self) -> u8 {
        let mut requests = self.hub.exit.subscribe();
        let status = requests.wait_for(Option::is_some).await;
        status.ok().and_then(|status| *status).unwrap_or_default()
    }

    /// Stops accepting, fails the open questions, flushes mail and the log, and closes. Modules
    /// that it launched are ended. Each connection gets 2 s to take its mail and close its own end, and
    /// a log that is stuck gets 2 s too.
    pub async fn shutdown(mut self) {
        self.tasks.shutdown().await;
        self.hub.close_all();
        // Mail that a connection has not read by the timeout is dropped.
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        let _ = timeout_at(deadline, self.hub.wait_until_empty()).await;
        self.hub.modules.stop();
        self.hub.services.stop();
        tokio::join!(self.hub.modules.wait(), self.hub.services.wait());
        let store_worker = self.store_worker.take();
        let _ = tokio::task::spawn_blocking(|| drop(store_worker)).await;
        self.hub.close_log();
        if let Some(log) = self.log.take() {
            log.finish().await;
        }
        // Mail that has been written is not safe until it has been read.
        self.hub.sockets.close();
        let _ = timeout_at(deadline, self.hub.sockets.wait()).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.hub.close_all();
        self.hub.modules.stop();
        self.hub.services.stop();
        self.hub.stop_tasks();
    }
}

/// Serves `link` over an in-memory stream, and returns the client's end of that stream.
pub(super) fn pipe_to(link: Link) -> DuplexStream {
    let (near, far) = tokio::io::duplex(wire::CHUNK_BYTES);
    let (input, output) = tokio::io::split(far);
    tokio::spawn(connection::serve(link, input, output));
    near
}

fn restore(hub: Arc<Hub>) -> impl FnOnce(Stored, &Waker) -> Result<(), store::Error> {
    move |stored, waker| {
        let restored = hub.with(|facilitator, _| {
            facilitator.storage().restore(stored, hub.options.retention, waker, store::digest)
        });
        restored
            .map_err(|why| BusError::Limit(format!("cannot restore what is stored: {why}")).into())
    }
}

impl BatchSource for Arc<Hub> {
    fn poll_batch(&self) -> Option<CommitBatch> {
        self.with(|facilitator, _| facilitator.storage().poll_batch())
    }

    fn handle_commit(&self, done: CommitResult) {
        self.with(|facilitator, now| facilitator.storage().handle_commit(done, now));
    }
}
