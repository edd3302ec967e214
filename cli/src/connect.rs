//! How commands reach a running facilitator.

use std::path::PathBuf;
use std::time::Duration;

use kqml::net::{self, AgentBuilder, Trust, blocking::Agent};
use kqml::syntax::InvalidWord;
use kqml::{ExprBuf, Filter, Performative};

use crate::outcome::{Outcome, Stop};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:6200";
/// A shorter `--timeout` leaves this long to connect and register.
pub const SHORTEST_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a command that has done its work waits for the facilitator to hang up.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone, Default)]
pub struct Connect {
    /// The facilitator [default: KQML_CONNECT, or else 127.0.0.1:6200]
    #[arg(long, value_name = "HOST:PORT")]
    pub connect: Option<String>,
    /// Connect by TLS, trusting the system's certificates
    #[arg(long)]
    tls: bool,
    /// Connect by TLS, trusting only the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

/// A connection, and the name to use on it.
#[derive(clap::Args, Clone, Default)]
pub struct Client {
    #[command(flatten)]
    pub to: Connect,
    /// Register this name; a token for it comes from KQML_TOKEN
    #[arg(long)]
    pub name: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Connect {
    pub fn address(&self) -> String {
        self.connect.clone().or_else(|| variable("KQML_CONNECT")).unwrap_or(DEFAULT_ADDRESS.into())
    }

    pub fn open(&self, mut builder: AgentBuilder, name: Option<&str>) -> Outcome<Agent> {
        builder = match (name, variable("KQML_TOKEN")) {
            (Some(name), Some(token)) => builder.name(name).token(&token),
            (Some(name), None) => builder.name(name),
            (None, Some(_)) => {
                return Err(Stop::about("KQML_TOKEN is set", "give the --name that it is for"));
            }
            (None, None) => builder,
        };
        builder = match &self.tls_ca {
            Some(path) => builder.tls(Trust::from_pem_file(path)?),
            None if self.tls => builder.tls(Trust::system()?),
            None => builder,
        };
        Agent::connect_with(builder, &self.address()).map_err(|error| match &error {
            net::Error::Io(_, cause) if cause.kind() == std::io::ErrorKind::ConnectionRefused => {
                Stop::Trouble(format!("{error}; start one with `kqml serve`"))
            }
            _ => error.into(),
        })
    }
}

impl Client {
    /// Connects for one command. A token needs a name, which `first`'s sender can supply.
    pub fn open(&self, builder: AgentBuilder, first: Option<&Performative>) -> Outcome<Agent> {
        let mut name = self.name.clone();
        if name.is_none() && variable("KQML_TOKEN").is_some() {
            name = first.and_then(|message| Some(message.get("sender")?.text().into()));
        }
        self.to.open(builder.reconnect(false), name.as_deref())
    }
}

/// `(request :receiver facilitator :content CONTENT)`
pub fn request(content: ExprBuf) -> Result<Performative, InvalidWord> {
    Performative::builder("request")
        .param("receiver", "facilitator")
        .param("content", content)
        .build()
}

/// A filter in any spelling, as it is sent to a facilitator.
pub fn filter_expr(text: &str) -> Outcome<ExprBuf> {
    let filter: Filter = text.parse()?;
    if filter.is_search() {
        return Ok(filter.to_string().parse()?);
    }
    Ok(if text.trim_start().starts_with('{') { ExprBuf::string(text) } else { text.parse()? })
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}
