//! `kqml serve`

use std::path::{Path, PathBuf};
use std::time::Duration;

use kqml::Performative;
use kqml::facilitator::OnViolation;
use kqml::net::{Http, Identity, Options, Server};
use kqml::syntax::Limits;

use crate::connect::{DEFAULT_ADDRESS, seconds};
use crate::define::Define;
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;
use crate::reload::Reload;
use crate::store::Storage;
use crate::telemetry::Telemetry;
use crate::{credentials, hosting};

/// Run a facilitator for agents on the network
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml serve --log traffic.kqml")]
pub struct Args {
    /// Take flags from this TOML file, as in `max-depth = 64`; those given here override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// Append every message to this file, as KQML
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Handle the messages in this file first, with the operator's rights
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    #[command(flatten)]
    define: Define,
    /// What becomes of a message that is off a declared protocol or ontology
    #[arg(long, value_name = "ACTION", value_enum, default_value = "refuse")]
    on_violation: Action,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    gateway: crate::gateway::Gateway,
    #[command(flatten)]
    nodes: crate::space::Nodes,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Tell its sender why it is not delivered
    Refuse,
    /// Deliver, log and count it
    Warn,
}

/// The flags that `trips` has too.
#[derive(clap::Args)]
#[command(next_help_heading = None::<&str>)]
pub struct Shared {
    /// Serve the live page, /metrics, /healthz and A2A here
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
    /// Accept this name too as the Host of HTTP requests; may be repeated
    #[arg(long, value_name = "NAME", requires = "http")]
    http_host: Vec<String>,
    /// The URL at which a proxy offers the HTTP port, for A2A cards to name
    #[arg(long, value_name = "URL", requires = "http")]
    public_url: Option<String>,
    /// Refuse words that pykqml cannot read
    #[arg(long)]
    portable: bool,
    /// Refuse such words only in mail for this agent; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "portable")]
    portable_for: Vec<String>,
    #[command(flatten)]
    questions: QuestionFlags,
    #[command(flatten)]
    limits: Capacities,
    #[command(flatten)]
    pub telemetry: Telemetry,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Questions")]
struct QuestionFlags {
    /// The deadline of rounds and brokered questions that set none
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    timeout: Duration,
    /// The deadline of direct questions that set none [default: none]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    direct_timeout: Option<Duration>,
    /// The failures in a row that open a breaker; 0 turns breakers off
    #[arg(long, value_name = "N", default_value_t = 3)]
    breaker_failures: u32,
    /// How long a breaker stays open
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    breaker_cooldown: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
struct Access {
    /// Admit only the agents in this TOML file, each by its token
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// Turn on TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without credentials
    #[arg(long)]
    insecure: bool,
    /// Let a connection use any agent's name as :sender
    #[arg(long, conflicts_with = "credentials")]
    any_sender: bool,
    /// Dial the agents that listen for their mail, as Companions' do
    #[arg(long, conflicts_with = "credentials")]
    dial_back: bool,
}

fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|number| *number > 0).ok_or("give a whole number above 0")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Capacities {
    /// The longest message
    #[arg(long, value_name = "BYTES", default_value_t = 16 << 20, value_parser = clap::value_parser!(u32).range(1..=1 << 30))]
    max_message_bytes: u32,
    /// The deepest nesting
    #[arg(long, value_name = "LEVELS", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=1000))]
    max_depth: u16,
    /// The memory that one connection's waiting mail may take
    #[arg(long, value_name = "BYTES", value_parser = positive, default_value_t = 64 << 20)]
    max_mailbox_bytes: usize,
    /// The memory that agents may make it hold: mail, input, open questions, subscriptions and more
    #[arg(long, value_name = "BYTES", value_parser = positive, default_value_t = 1 << 30)]
    max_total_bytes: usize,
    /// The connections at one time
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = 10_000)]
    max_connections: usize,
    /// One connection's subscriptions and adverts
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = 100_000)]
    max_subscriptions: usize,
    /// One connection's names
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = 1000)]
    max_names: usize,
    /// One connection's open questions with deadlines
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = 100_000)]
    max_questions: usize,
}

impl Shared {
    pub fn options(&self) -> Options {
        let Shared { questions, limits, .. } = self;
        let mut options = Options::default();
        options.limits = Limits::default()
            .max_bytes(limits.max_message_bytes as usize)
            .max_depth(limits.max_depth.into());
        options.max_connections = limits.max_connections;
        let settings = &mut options.facilitator;
        settings.portable = self.portable;
        settings.portable_for = self.portable_for.clone();
        settings.timeout = questions.timeout;
        settings.direct_timeout = questions.direct_timeout;
        settings.breaker.failures = questions.breaker_failures;
        settings.breaker.cooldown = questions.breaker_cooldown;
        settings.max_mailbox_bytes = limits.max_mailbox_bytes;
        settings.max_total_bytes = limits.max_total_bytes;
        settings.max_subscriptions = limits.max_subscriptions;
        settings.max_names = limits.max_names;
        settings.max_questions = limits.max_questions;
        options
    }

    /// Binds the HTTP port with all that it serves, if there is to be one.
    pub async fn bind_http(&self, server: &Server) -> Outcome<Option<Http>> {
        let Some(address) = &self.http else { return Ok(None) };
        let mut http = Http::bind(server, address).await?;
        for name in &self.http_host {
            http.allow_host(name);
        }
        kqml::web::attach(&mut http);
        match &self.public_url {
            Some(url) => kqml::a2a::expose_at(&mut http, url)?,
            None => kqml::a2a::expose(&mut http),
        }
        Ok(Some(http))
    }
}

impl Args {
    fn options(&self, out: &Output) -> Outcome<Options> {
        let access = &self.access;
        let mut options = self.shared.options();
        options.log = self.log.clone();
        options.data = self.storage.data.clone();
        options.retention = self.storage.retention();
        options.init =
            self.init.as_deref().map(|path| read_init(path, out)).transpose()?.unwrap_or_default();
        options.insecure = access.insecure;
        options.dial_back = access.dial_back;
        let pem_files = access.tls_cert.as_ref().zip(access.tls_key.as_ref());
        options.tls =
            pem_files.map(|(chain, key)| Identity::from_pem_files(chain, key)).transpose()?;
        let settings = &mut options.facilitator;
        settings.credentials = access.credentials.as_deref().map(credentials::read).transpose()?;
        settings.any_sender = access.any_sender;
        settings.declarations = self.define.load(out)?;
        settings.on_violation = match self.on_violation {
            Action::Refuse => OnViolation::Refuse,
            Action::Warn => OnViolation::Warn,
        };
        Ok(options)
    }
}

fn read_init(path: &Path, out: &Output) -> Outcome<Vec<Performative>> {
    let mut messages = Vec::new();
    let tally = Inputs::of(path).each(out, std::convert::identity, |source| {
        messages.extend(std::iter::from_fn(|| source.next_performative()));
        Ok(())
    })?;
    match tally.status() {
        Status::Success => Ok(messages),
        _ => Err(Stop::about("not started", "the --init file could not be read whole")),
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let options = args.options(out)?;
    let reload = Reload::new(args.access.credentials.as_deref(), options.tls.clone())?;
    hosting::host(start(args, options), Some(reload), args.shared.telemetry, out)
}

async fn start(args: &Args, options: Options) -> Outcome<(Server, Option<String>)> {
    let mut server = Server::prepare(&args.listen, options).await?;
    let http = args.shared.bind_http(&server).await?;
    for remote in args.gateway.remotes()? {
        remote.attach(&server)?;
    }
    if let Some(space) = args.nodes.space(args.storage.max_stored_bytes) {
        space.join(&server).await?;
    }
    server.start().await;
    Ok((server, http.map(Http::start)))
}
