//! Facilitators that act as one, joined through NATS.
//!
//! NATS carries their frames, and JetStream holds their leases, their names and durable mail.

mod buckets;
mod claims;
mod error;
mod frames;
mod lease;
mod mail;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::bus::Backoff;
use crate::net::server::Hub;
use crate::net::{Error, Server, Trust};
use crate::store::digest;
use buckets::Buckets;
use error::{NatsError, NatsResult};

/// How long a node waits to be in step with the others, before it serves and before it stops.
const SYNC_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };
/// Room in a payload for a frame's or a stored message's own header.
const HEADER_BYTES: usize = 1024;

/// A set of facilitators with one namespace, and how to reach its NATS.
///
/// ```no_run
/// use kqml::cluster::Space;
/// use kqml::net::{Options, Server};
///
/// # async fn example() -> Result<(), kqml::net::Error> {
/// let mut server = Server::prepare("127.0.0.1:6200", Options::default()).await?;
/// Space::new("nats://127.0.0.1:4222").join(&server).await?;
/// server.start().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Space {
    /// One or more of NATS's servers, with commas between. A URL may hold a user and password, or
    /// a token, and `tls://` requires TLS.
    pub urls: String,
    /// Facilitators join only those with the same name: `default`.
    pub name: String,
    /// A `.creds` file, or a file with an NKey's seed.
    pub credentials: Option<PathBuf>,
    /// The certificates to trust, in place of the system's.
    pub trust: Option<PathBuf>,
    /// This node's certificate chain and key, if NATS asks for one.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Space").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Lets the facilitator, which knows only `Waker`, wake a tokio task.
#[derive(Default)]
struct Wakeup(Notify);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// What a node's tasks share.
struct Node {
    id: String,
    hub: Arc<Hub>,
    client: Client,
    buckets: Buckets,
}

impl Node {
    fn subject(&self, node: &str) -> String {
        format!("kqml.{}.node.{node}", self.buckets.space)
    }

    fn payload_bytes(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADER_BYTES).max(HEADER_BYTES)
    }
}

impl Space {
    /// The space called `default` at these servers.
    pub fn new(urls: &str) -> Self {
        Space {
            urls: urls.into(),
            name: "default".into(),
            credentials: None,
            trust: None,
            identity: None,
        }
    }

    /// Makes `server` a node until it stops. It fails if NATS cannot be used now; after a later
    /// outage the node reconnects by itself.
    pub async fn join(self, server: &Server) -> Result<(), Error> {
        let unusable =
            |why: &dyn fmt::Display| Error::Options(format!("cannot join through NATS: {why}"));
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=32).contains(&self.name.len()) || !self.name.bytes().all(is_plain) {
            return Err(unusable(&"a space's name has 1 to 32 letters, digits, - or _"));
        }
        let hub = server.hub.clone();
        let id = uuid::Uuid::new_v4().simple().to_string()[..12].to_string();
        let client = self.connect(&hub, &id).await.map_err(|why| unusable(&why))?;
        let node = Arc::new(Node {
            id,
            buckets: Buckets::new(&client, &self.name),
            client,
            hub: hub.clone(),
        });
        node.buckets
            .create()
            .await
            .map_err(|why| unusable(&format_args!("{why}; was nats-server started with -js?")))?;
        let inbox =
            node.client.subscribe(node.subject(&node.id)).await.map_err(|why| unusable(&why))?;

        let wakeups: [Arc<Wakeup>; 3] = Default::default();
        let wakers = wakeups.clone().map(Waker::from);
        let entered = hub.with(|facilitator, _| {
            facilitator.node().enter_space(&node.id, &hub.address.to_string(), wakers, digest)
        });
        entered.map_err(|why| Error::Options(why.to_string()))?;
        let mut follower = mail::Follower::default();
        follower.catch_up(&node).await.map_err(|why| unusable(&why))?;
        let [for_frames, for_claims, for_store] = wakeups;
        hub.spawn(frames::serve(node.clone(), inbox, for_frames));
        hub.spawn(claims::serve(node.clone(), for_claims));
        hub.spawn(mail::serve(node.clone(), for_store));
        hub.spawn(follower.serve(node.clone()));
        lease::renew(&node).await.map_err(|why| unusable(&why))?;
        let created_at = node.buckets.mail.created_at().await.map_err(|why| unusable(&why))?;
        hub.services.spawn(|stopping| lease::keep(node.clone(), created_at, stopping));
        // The others are listed only once this node's own names are settled.
        let _ = timeout(SYNC_TIMEOUT, wait_until_in_step(&hub)).await;
        lease::list(&node).await.map_err(|why| unusable(&why))?;
        let _ = timeout(SYNC_TIMEOUT, wait_until_in_step(&hub)).await;
        Ok(())
    }

    async fn connect(&self, hub: &Arc<Hub>, id: &str) -> NatsResult<Client> {
        let servers: Result<Vec<ServerAddr>, _> =
            self.urls.split(',').map(|url| url.trim().parse()).collect();
        let servers = servers.map_err(|_| NatsError::Address)?;
        let mut options = ConnectOptions::new();
        if let Some(path) = &self.credentials {
            let unreadable = |error| NatsError::Credentials(path.clone(), error);
            let bytes = std::fs::read(path).map_err(unreadable)?;
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            options = match text.trim() {
                seed if seed.starts_with("SU") => options.nkey(seed.into()),
                whole => options.credentials(whole).map_err(unreadable)?,
            };
        }
        if let Some(user) = servers.first().and_then(ServerAddr::username) {
            let decoded =
                |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
            options = match servers.first().and_then(ServerAddr::password) {
                Some(password) => options.user_and_password(decoded(user), decoded(password)),
                None => options.token(decoded(user)),
            };
        }
        let mut trust = match &self.trust {
            Some(path) => Trust::from_pem_file(path)?,
            None => Trust::system().or_else(|_| Trust::nobody())?,
        };
        if let Some((chain, key)) = &self.identity {
            trust = trust.presenting(chain, key)?;
        }
        let options = options.tls_client_config((*trust.0).clone());
        let requires_tls = self.trust.is_some()
            || self.identity.is_some()
            || servers.iter().any(ServerAddr::tls_required);
        let options = if requires_tls { options.require_tls(true) } else { options.tls_optional() };
        let hub = Arc::downgrade(hub);
        let seed = uuid::Uuid::new_v4().as_u64_pair().1;
        let on_event = move |event| {
            if let (Event::Disconnected, Some(hub)) = (&event, hub.upgrade()) {
                hub.with(|facilitator, now| facilitator.node().isolate(now));
            } else if let Event::ServerError(_) | Event::SlowConsumer(_) = event {
                tracing::warn!("NATS: {event}");
            }
            async {}
        };
        let options = options
            .name(format!("kqml {} {id}", self.name))
            .max_reconnects(None)
            .reconnect_delay_callback(move |attempts| match attempts.checked_sub(2) {
                Some(retries) => RECONNECT.delay(retries.try_into().unwrap_or(u32::MAX), seed),
                None => Duration::ZERO,
            })
            .ping_interval(Duration::from_secs(5))
            .event_callback(on_event);
        let without_secrets = |server: ServerAddr| {
            let mut url = server.into_inner();
            let _ = url.set_username("");
            let _ = url.set_password(None);
            ServerAddr::from_url(url).ok()
        };
        let servers: Vec<_> = servers.into_iter().filter_map(without_secrets).collect();
        Ok(options.connect(servers).await?)
    }
}

async fn wait_until_in_step(hub: &Hub) {
    while !hub.with(|facilitator, _| facilitator.node().is_in_step()) {
        sleep(Duration::from_millis(5)).await;
    }
}
