//! Connects and signs in to NATS, and says why when that fails.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{RequestError, RequestErrorKind};
use async_nats::{Auth, AuthError, Client, ConnectError, ConnectErrorKind, ConnectOptions};
use async_nats::{Event, ServerAddr};
use backon::{BackoffBuilder, ConstantBuilder, ExponentialBuilder, Retryable};
use tokio::sync::watch;

use super::error::{NatsError, NatsResult};
use super::space::Space;
use crate::net::{Trust, lock, tls};
use crate::syntax::Printable;

/// The jitter makes each delay up to twice as long.
const RECONNECT: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();
const ELECTION_POLLING: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(100)).without_max_times();
/// A server that misses a few pings counts as dead, and the client moves to another.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const ELECTION_TIMEOUT: Duration = Duration::from_secs(15);
/// For how long a complaint is taken for the cause of a failure.
const COMPLAINT_LIFETIME: Duration = Duration::from_secs(5);

/// The latest error that NATS has sent outside any reply. That is how it reports a missing
/// permission, while the request that lacked it only times out.
#[derive(Clone, Default)]
pub(super) struct Complaints(Arc<Mutex<Option<(String, Instant)>>>);

impl Complaints {
    pub fn note(&self, complaint: String) {
        if self.recent().as_ref() != Some(&complaint) {
            tracing::warn!("NATS: {}", Printable(&complaint));
            *lock(&self.0) = Some((complaint, Instant::now()));
        }
    }

    pub fn recent(&self) -> Option<String> {
        let (complaint, at) = lock(&self.0).clone()?;
        (at.elapsed() < COMPLAINT_LIFETIME).then_some(complaint)
    }

    /// Repeats a step of starting while NATS elects leaders, as it does when it has just started or
    /// the replicas have changed.
    pub async fn outwait_election<T, F: Future<Output = NatsResult<T>>>(
        &self,
        step: impl Fn() -> F,
    ) -> NatsResult<T> {
        let give_up = Instant::now() + ELECTION_TIMEOUT;
        let may_pass = |error: &NatsError| {
            error.is_transient()
                && !is_jetstream_off(error)
                && self.recent().is_none()
                && Instant::now() < give_up
        };
        step.retry(ELECTION_POLLING).when(may_pass).await
    }

    /// The cause of `error`, with what to do about it where that is known.
    pub fn explain(&self, error: &NatsError) -> String {
        if let Some(complaint) = self.recent()
            && error.is_transient()
        {
            return complaint;
        }
        if is_jetstream_off(error) {
            return "JetStream does not answer; start nats-server with -js, or if it is a leaf \
                    node, check that the JetStream domain given is its hub's"
                .into();
        }
        let advice = match error.cause::<ConnectError>().map(ConnectError::kind) {
            Some(ConnectErrorKind::TimedOut) => {
                "the server does not greet its clients; check its address, and whether it wants the \
                 TLS handshake first"
            }
            Some(ConnectErrorKind::AuthorizationViolation) => {
                "authorization failed: the password, token or credentials are missing or wrong"
            }
            _ if error.cause::<RequestError>().map(RequestError::kind)
                == Some(RequestErrorKind::TimedOut) =>
            {
                "JetStream does not answer in time; a cluster may have no leader yet"
            }
            _ => "",
        };
        if !advice.is_empty() {
            return advice.into();
        }
        tls::explain(error).unwrap_or_else(|| error.to_string())
    }
}

fn is_jetstream_off(error: &NatsError) -> bool {
    error.has_code(&[ErrorCode::JETSTREAM_NOT_ENABLED])
        || error.cause::<RequestError>().map(RequestError::kind)
            == Some(RequestErrorKind::NoResponders)
}

/// Connects, and reconnects for as long as the client lives. `is_connected` follows that.
pub(super) async fn connect(
    space: &Space,
    node: &str,
    complaints: Complaints,
    is_connected: watch::Sender<bool>,
) -> NatsResult<Client> {
    let servers: Result<Vec<ServerAddr>, _> =
        space.urls.split(',').map(|url| url.trim().parse()).collect();
    let servers = servers.map_err(|_| NatsError::Address)?;
    let on_event = move |event| {
        match event {
            Event::Connected => _ = is_connected.send_replace(true),
            Event::Disconnected => _ = is_connected.send_replace(false),
            Event::ServerError(error) => complaints.note(error.to_string()),
            Event::ClientError(error) => complaints.note(error.to_string()),
            Event::SlowConsumer(_) => tracing::warn!("NATS: {event}"),
            _ => {}
        }
        async {}
    };
    let options = with_tls(sign_in(space, &servers)?, space, &servers)?
        .name(format!("kqml {} {node}", space.name))
        .max_reconnects(None)
        .reconnect_delay_callback(reconnect_delay)
        .ping_interval(PING_INTERVAL)
        .event_callback(on_event);
    let servers: Vec<_> = servers.into_iter().filter_map(without_secrets).collect();
    Ok(options.connect(servers).await?)
}

/// The wait before an attempt to connect. They count from 1, and the first is made at once.
fn reconnect_delay(attempt: usize) -> Duration {
    /// The delay has stopped growing by this attempt.
    const LAST_INCREASE: usize = 10;
    let retry = attempt.min(LAST_INCREASE).checked_sub(2);
    retry.and_then(|retry| RECONNECT.build().nth(retry)).unwrap_or_default()
}

fn without_secrets(server: ServerAddr) -> Option<ServerAddr> {
    let mut url = server.into_inner();
    let _ = url.set_username("");
    let _ = url.set_password(None);
    ServerAddr::from_url(url).ok()
}

fn sign_in(space: &Space, servers: &[ServerAddr]) -> NatsResult<ConnectOptions> {
    let mut from_url = Auth::new();
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
    if let Some(server) = servers.first() {
        match (server.username().map(decoded), server.password().map(decoded)) {
            (token, None) => from_url.token = token,
            (user, password) => {
                from_url.username = user;
                from_url.password = password;
            }
        }
    }
    let credentials = space.credentials.clone();
    let answer = move |nonce: &[u8]| {
        let mut auth = from_url.clone();
        if let Some(path) = &credentials {
            sign(path, nonce, &mut auth)
                .map_err(|why| NatsError::Credentials(path.clone(), why))?;
        }
        Ok::<_, NatsError>(auth)
    };
    // A bad file is reported before any server is tried.
    answer(&[])?;
    Ok(ConnectOptions::with_auth_callback(move |nonce| {
        std::future::ready(answer(&nonce).map_err(AuthError::new))
    }))
}

/// Signs the server's challenge with the seed in a file. A `.creds` file holds a JWT as well.
fn sign(path: &Path, nonce: &[u8], auth: &mut Auth) -> io::Result<()> {
    let bytes = std::fs::read(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let line = |start| text.lines().map(str::trim).find(|line| line.starts_with(start));
    let missing = || io::Error::other("it holds no user's seed, which begins with SU");
    let key = nkeys::KeyPair::from_seed(line("SU").ok_or_else(missing)?)
        .map_err(|_| io::Error::other("the seed in it is damaged"))?;
    auth.signature = Some(key.sign(nonce).map_err(io::Error::other)?);
    match line("eyJ") {
        Some(jwt) => auth.jwt = Some(jwt.into()),
        None => auth.nkey = Some(key.public_key()),
    }
    Ok(())
}

fn with_tls(
    options: ConnectOptions,
    space: &Space,
    servers: &[ServerAddr],
) -> NatsResult<ConnectOptions> {
    let mut trust = match &space.trust {
        Some(path) => Trust::from_pem_file(path)?,
        None => Trust::system().or_else(|_| Trust::nobody())?,
    };
    if let Some((chain, key)) = &space.identity {
        trust = trust.presenting(chain, key)?;
    }
    let options = options.tls_client_config((*trust.0).clone());
    let requires_tls = space.trust.is_some()
        || space.identity.is_some()
        || servers.iter().any(ServerAddr::tls_required);
    Ok(if space.tls_first {
        options.tls_first()
    } else if requires_tls {
        options.require_tls(true)
    } else {
        options.tls_optional()
    })
}
