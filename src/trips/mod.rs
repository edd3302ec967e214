//! A stand-in for the TRIPS facilitator.

mod console;
mod log;

use std::io;

use crate::facilitator::TripsMode;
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
    /// Tries up to 100 higher ports if that one is taken: yes.
    pub scan: bool,
    /// Writes `facilitator.log` in the working folder: yes.
    pub log: bool,
    /// Prints the traffic on standard output: no.
    pub show_traffic: bool,
    /// Lets connections from this machine launch programs, as standard input may: no.
    pub allow_exec: bool,
    /// Allows a host other than loopback: no.
    pub insecure: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            host: "127.0.0.1".into(),
            port: 6200,
            scan: true,
            log: true,
            show_traffic: false,
            allow_exec: false,
            insecure: false,
        }
    }
}

/// Starts a facilitator that behaves like TRIPS's, on the current tokio runtime. This process's
/// standard input becomes a client, whose mail goes to standard error.
pub async fn start(options: Options) -> Result<Server, Error> {
    let mut server = bind(&options).await?;
    server.start().await;
    tokio::spawn(console::serve(server.hub.clone()));
    Ok(server)
}

async fn bind(options: &Options) -> Result<Server, Error> {
    let mut own = net::Options { insecure: options.insecure, ..net::Options::default() };
    own.facilitator.any_sender = true;
    own.facilitator.trips = Some(TripsMode { allow_exec: options.allow_exec });
    let host = options.host.trim_matches(['[', ']']);
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    let last = options.port.saturating_add(if options.scan { SCANNED_PORTS } else { 0 });
    let open_log = || {
        let log =
            (options.log || options.show_traffic).then(|| log::Log::open(options)).transpose()?;
        Ok(log.map(|log| Box::new(log) as Box<dyn LogSink>))
    };
    let mut port = options.port;
    loop {
        match Server::prepare_with(&format!("{host}:{port}"), own.clone(), open_log).await {
            Err(Error::Io(_, error)) if error.kind() == io::ErrorKind::AddrInUse && port < last => {
                port += 1
            }
            outcome => return outcome,
        }
    }
}
