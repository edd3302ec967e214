//! What can be set on a server.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::facilitator::Settings;
use crate::net::Identity;
use crate::store::Retention;
use crate::syntax::{Limits, Performative};

/// How a [`Server`](crate::net::Server) runs. Each field gives its default.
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
    /// If this is set, `chdir` moves the log to the file that it finds, and leaves the process.
    pub(crate) find_log: Option<fn(&Path) -> io::Result<PathBuf>>,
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
            find_log: None,
        }
    }
}
