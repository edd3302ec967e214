//! The settings with which a node joins the others.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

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
///
/// `replicas`, `lease` and `max_stored_bytes` belong to the space, and are kept in NATS. A node that
/// gives one changes it for all nodes, and one that gives `None` leaves it as it is.
#[derive(Clone)]
#[non_exhaustive]
pub struct Space {
    /// One or more of NATS's servers, with commas between. A URL may hold a user and password, or
    /// a token, and `tls://` requires TLS.
    pub urls: String,
    /// Facilitators join only those with the same name: `default`.
    pub name: String,
    /// A `.creds` file, or a file with an NKey's seed. It is read at each connection.
    pub credentials: Option<PathBuf>,
    /// The certificates to trust, in place of the system's.
    pub trust: Option<PathBuf>,
    /// This node's certificate chain and key, if NATS asks for one.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Whether NATS wants the TLS handshake before it says anything.
    pub tls_first: bool,
    /// The JetStream domain, for a server that reaches JetStream as a leaf node.
    pub domain: Option<String>,
    /// How many of NATS's servers keep a copy. A new space has 1.
    pub replicas: Option<usize>,
    /// How long a silent node keeps its names, from 6 s. A new space has 6 s, or 20 s with replicas.
    pub lease: Option<Duration>,
    /// The size of the stream of durable mail. A new space has 1 GiB, or up to half of the room
    /// that NATS has.
    pub max_stored_bytes: Option<u64>,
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
            tls_first: false,
            domain: None,
            replicas: None,
            lease: None,
            max_stored_bytes: None,
        }
    }
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Space").field("name", &self.name).finish_non_exhaustive()
    }
}
