//! An HTTP port beside a server, and the checks that every request to it passes.

mod body;

use std::collections::VecDeque;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Version, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

#[cfg(feature = "a2a")]
pub(crate) use body::Reservation;
pub(crate) use body::body;

use super::server::{Hub, listener};
use super::wire::{self, Stream};
use super::{Error, Server};
use crate::facilitator::Credential;

const MAX_CONNECTIONS: usize = 1000;
/// Connections past the limit get one answer each: to `/healthz`, or else a 503. If this many are
/// waiting, the oldest is closed, so that idle ones cannot keep a health check out.
const MAX_EXCESS_CONNECTIONS: usize = 256;
const HEALTH_PATH: &str = "/healthz";
/// Headers that proxies add, beside those that begin with `x-forwarded`.
const PROXY_HEADERS: [&str; 7] = [
    "forwarded",
    "via",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "cf-connecting-ip",
    "x-envoy-external-address",
];
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// What is known of where a request comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ends {
    #[cfg_attr(not(any(feature = "web", feature = "a2a")), expect(dead_code))]
    pub peer: IpAddr,
    /// Whether the port has a public name, and the request came by that or through a proxy.
    #[cfg_attr(not(feature = "web"), allow(dead_code))]
    pub is_public: bool,
    own: IpAddr,
    /// Whether the connection is past the limit.
    is_excess: bool,
}

#[cfg(feature = "a2a")]
impl Ends {
    /// Both ends are on this machine.
    pub const LOOPBACK: Ends = {
        let own = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);
        Ends { peer: own, is_public: false, own, is_excess: false }
    };
}

/// An HTTP port for a [`Server`]. It serves nothing until a module such as `web` is attached to it.
///
/// It uses the server's TLS identity if there is one. It refuses a request whose `Host` is not
/// its own, or whose `Origin` is another site, so that a page elsewhere cannot use it.
pub struct Http {
    pub(crate) hub: Arc<Hub>,
    pub(crate) routes: Router,
    port: Port,
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").field("address", &self.port.address).finish_non_exhaustive()
    }
}

impl Http {
    /// Takes the port at `address`, which is `HOST:PORT`, under the server's rule for listening
    /// beyond loopback.
    pub async fn bind(server: &Server, address: &str) -> Result<Self, Error> {
        let options = &server.hub.options;
        let may_be_public = options.facilitator.credentials.is_some() || options.insecure;
        let port = Port::bind(address, may_be_public).await?;
        Ok(Http { hub: server.hub.clone(), routes: Router::new(), port })
    }

    /// Accepts another name as its `Host`, beside its address and `localhost`.
    pub fn allow_host(&mut self, name: &str) {
        self.port.hosts.own.push(name.into());
    }

    /// Accepts the name under which a proxy offers this port to the world.
    #[cfg(feature = "a2a")]
    pub(crate) fn set_public_host(&mut self, name: &str) {
        self.allow_host(name);
        self.port.hosts.public = Some(name.into());
    }

    /// Serves until the server stops. Returns its URL, which ends with a slash.
    pub fn start(self) -> String {
        let Http { hub, routes, port } = self;
        let url = format!("{}://{}/", scheme(&hub), port.address);
        let tls = hub.options.tls.as_ref().map(|identity| identity.acceptor());
        hub.spawn(port.serve(routes, tls));
        url
    }
}

pub(crate) fn scheme(hub: &Hub) -> &'static str {
    if hub.options.tls.is_some() { "https" } else { "http" }
}

/// A port that has been taken, and the names that it accepts as its `Host`.
pub(crate) struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
    hosts: Hosts,
}

struct Hosts {
    own: Vec<String>,
    /// The one of them that leads to a proxy.
    public: Option<String>,
}

impl Hosts {
    /// Whether there is a public name, and `request` came by it or through a proxy.
    fn is_public(&self, request: &Request) -> bool {
        let Some(public) = &self.public else { return false };
        let headers = request.headers();
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let host = host.and_then(|host| host.parse::<Authority>().ok());
        let is_of_proxy =
            |name: &str| name.starts_with("x-forwarded") || PROXY_HEADERS.contains(&name);
        host.is_some_and(|host| host.host().eq_ignore_ascii_case(public))
            || headers.keys().any(|name| is_of_proxy(name.as_str()))
            // A bare `proxy_pass` in nginx adds no header, but speaks HTTP/1.0, as no browser does.
            || request.version() == Version::HTTP_10
    }
}

impl Port {
    pub async fn bind(address: &str, may_be_public: bool) -> Result<Self, Error> {
        let listener = listener::bind(address, may_be_public).await?;
        let hosts = address.rsplit_once(':').map(|(host, _)| host).into_iter().chain(["localhost"]);
        Ok(Port {
            address: listener.local_addr().map_err(Error::io("cannot listen"))?,
            listener,
            hosts: Hosts { own: hosts.map(String::from).collect(), public: None },
        })
    }

    /// Serves for ever. Dropping the future closes every connection.
    pub async fn serve(self, routes: Router, tls: Option<TlsAcceptor>) {
        let routes = routes.layer(middleware::from_fn_with_state(Arc::new(self.hosts), guard));
        let stopped = CancellationToken::new();
        let _stop_on_drop = stopped.clone().drop_guard();
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let mut excess = VecDeque::new();
        loop {
            let Ok((socket, peer)) = self.listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let permit = permits.clone().try_acquire_owned().ok();
            let closed = stopped.child_token();
            if permit.is_none() {
                // Dropping the guard closes the connection.
                excess.push_front(closed.clone().drop_guard());
                excess.truncate(MAX_EXCESS_CONNECTIONS);
            }
            let serving = serve(socket, peer, tls.clone(), routes.clone(), permit.is_none());
            tokio::spawn(async move {
                if let Some(Err(error)) = closed.run_until_cancelled(serving).await {
                    tracing::debug!(%peer, %error, "an HTTP connection failed");
                }
                drop(permit);
            });
        }
    }
}

async fn serve(
    socket: TcpStream,
    peer: SocketAddr,
    acceptor: Option<TlsAcceptor>,
    routes: Router,
    is_excess: bool,
) -> std::io::Result<()> {
    wire::tune(&socket);
    let ends = Ends {
        peer: peer.ip().to_canonical(),
        is_public: false,
        own: socket.local_addr()?.ip().to_canonical(),
        is_excess,
    };
    let stream: Box<dyn Stream> = match acceptor {
        Some(acceptor) => Box::new(timeout(HEADER_TIMEOUT, acceptor.accept(socket)).await??),
        None => Box::new(socket),
    };
    let service = TowerToHyperService::new(routes.layer(Extension(ends)));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    builder.keep_alive(!is_excess).max_buf_size(wire::CHUNK_BYTES);
    builder.serve_connection(TokioIo::new(stream), service).await.map_err(std::io::Error::other)
}

/// Refuses cross-site requests and DNS rebinding. Another site can point a name of its own at this
/// address, but the browser then sends that name as `Host`.
fn check_site(headers: &HeaderMap, ends: Ends, hosts: &[String]) -> Result<(), &'static str> {
    let said = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_own = said.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| address == ends.own || address.is_loopback())
            || hosts.iter().any(|host| host.eq_ignore_ascii_case(authority.host()))
    });
    if !is_own || said.contains('@') {
        return Err("this Host is not the facilitator's; if it is, name it with --http-host\n");
    }
    let is_same = |origin: &HeaderValue| {
        origin
            .to_str()
            .ok()
            .and_then(|origin| origin.split_once("://"))
            .is_some_and(|(_, site)| site.eq_ignore_ascii_case(said))
    };
    if !headers.get_all(header::ORIGIN).iter().all(is_same) {
        return Err("requests from other sites are refused\n");
    }
    Ok(())
}

async fn guard(
    State(hosts): State<Arc<Hosts>>,
    Extension(mut ends): Extension<Ends>,
    mut request: Request,
    next: Next,
) -> Response {
    ends.is_public = hosts.is_public(&request);
    request.extensions_mut().insert(ends);
    let is_health_check = request.uri().path() == HEALTH_PATH;
    let mut response = match check_site(request.headers(), ends, &hosts.own) {
        // A load balancer's probe may name no host. A browser always names one.
        _ if is_health_check && !request.headers().contains_key(header::HOST) => {
            next.run(request).await
        }
        _ if ends.is_excess && !is_health_check => {
            let why = format!("all {MAX_CONNECTIONS} HTTP connections are in use\n");
            (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")], why).into_response()
        }
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The status and the plain text with which a request is refused.
pub(crate) struct HttpError(pub StatusCode, pub String);

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, self.1 + "\n").into_response()
    }
}

/// The credential that matches a request's bearer token, or `None` if the server has no
/// credentials.
pub(crate) fn bearer(hub: &Hub, headers: &HeaderMap) -> Result<Option<Credential>, HttpError> {
    if hub.options.facilitator.credentials.is_none() {
        return Ok(None);
    }
    let given = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| std::str::from_utf8(value.as_bytes()).ok()?.split_once(' '));
    let token = given
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim());
    let found = hub.with(|facilitator, _| {
        facilitator.credentials()?.iter().find(|credential| credential.accepts(token)).cloned()
    });
    found.map(Some).ok_or_else(|| {
        let why = match token {
            "" => "give a token from the credentials file",
            _ => "the token is wrong: it is not in the credentials file",
        };
        HttpError(StatusCode::UNAUTHORIZED, why.into())
    })
}

/// Runs slow work on another thread, so that routing does not wait for it.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, HttpError> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| {
        HttpError(StatusCode::SERVICE_UNAVAILABLE, "the facilitator is stopping".into())
    })
}
