//! A stand-in for the TRIPS facilitator.

mod console;
mod log;

use std::io;

use crate::facilitator::{Controllers, Dialect};
use crate::net::server::log::LogSink;
use crate::net::{self, Error, Server};

/// How many ports above the one asked for are tried by [`Options::scan`].
const SCANNED_PORTS: u16 = 100;

/// The settings of the stand-in. The description of each field ends with its default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The address to listen on: 127.0.0.1.
    pub host: String,
    /// The port: 6200.
    pub port: u16,
    /// Tries up to 100 higher ports if that one is taken: no.
    pub scan: bool,
    /// Writes `facilitator.log` in the working folder: yes.
    pub log: bool,
    /// Prints the traffic on standard output: no.
    pub show_traffic: bool,
    /// Lets connections from this machine launch programs, as standard input may: no.
    pub allow_exec: bool,
    /// Allows a host other than loopback: no.
    pub insecure: bool,
    /// Only relays, as TRIPS does. It sends no `sorry`, and gives `:timeout`, `:receipt`,
    /// `:priority`, `;` and `?x` no meaning: yes.
    pub strict: bool,
    /// The limits, and the other settings of the server.
    pub server: net::Options,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            host: "127.0.0.1".into(),
            port: 6200,
            scan: false,
            log: true,
            show_traffic: false,
            allow_exec: false,
            insecure: false,
            strict: true,
            server: net::Options::default(),
        }
    }
}

/// Takes the port and begins the log, for a facilitator that behaves like TRIPS's. It serves once
/// [`Server::start`] is called. This process's standard input then becomes a client, whose mail goes
/// to standard error.
pub async fn prepare(options: Options) -> Result<Server, Error> {
    let mut own = net::Options { insecure: options.insecure, ..options.server.clone() };
    own.facilitator.any_sender = true;
    let controllers = Controllers::ThisMachine { may_launch: options.allow_exec };
    let dialect = if options.strict { Dialect::STRICT_TRIPS } else { Dialect::TRIPS };
    own.facilitator.dialect = Dialect { controllers, ..dialect };
    own.limits.has_line_comments = dialect.has_line_comments;
    own.limits.replaces_bad_bytes = dialect.replaces_bad_bytes;
    own.find_log = Some(log::find);
    let host = options.host.trim_matches(['[', ']']);
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    let last = options.port.saturating_add(if options.scan { SCANNED_PORTS } else { 0 });
    let open_log = || {
        let log =
            (options.log || options.show_traffic).then(|| log::Log::open(&options)).transpose()?;
        Ok(log.map(|log| Box::new(log) as Box<dyn LogSink>))
    };
    let mut port = options.port;
    loop {
        match Server::prepare_with(&format!("{host}:{port}"), own.clone(), open_log).await {
            Err(Error::Io(_, error)) if error.kind() == io::ErrorKind::AddrInUse && port < last => {
                port += 1
            }
            Err(error) => return Err(error),
            Ok(mut server) => {
                server.on_start = Some(|hub| _ = tokio::spawn(console::serve(hub)));
                return Ok(server);
            }
        }
    }
}
