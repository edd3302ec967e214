//! HTTP to one A2A agent: its card, and JSON-RPC calls.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use a2a::{AgentInterface, JsonRpcRequest, JsonRpcResponse, TRANSPORT_PROTOCOL_JSONRPC};
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, InvalidHeaderValue, RETRY_AFTER,
};
use reqwest::{RequestBuilder, StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::a2a::{CARD_PATH, VERSION, VERSION_HEADER};
use crate::net::http::{HttpError, Reservation, run_blocking};
use crate::net::server::Hub;
use crate::net::{Trust, lock, tls};
use crate::syntax::shorten;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CARD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MIN_RETRY_AFTER: Duration = Duration::from_millis(100);
const MAX_REDIRECTS: usize = 3;
const MAX_SKILLS: usize = 50;

/// Why a request to the agent failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// The network or a server failed. The request may have arrived, and a later one may succeed.
    #[error("{0}")]
    Transient(String),
    /// The request was not run, and the agent has said when to ask again.
    #[error("it asks not to be called for a while")]
    Throttled,
    /// The same request would fail again.
    #[error("{0}")]
    Permanent(String),
}

/// Why no client can be made for an agent.
#[derive(Debug, thiserror::Error)]
pub(super) enum SetupError {
    #[error("its URL must begin with http:// or https://")]
    Scheme,
    #[error("its URL must not hold a password; give a token from a file or the environment")]
    Password,
    #[error("its token is not one line of text")]
    Token(#[from] InvalidHeaderValue),
    #[error(transparent)]
    Tls(#[from] crate::net::Error),
    #[error(transparent)]
    Http(#[from] reqwest::Error),
}

/// The parts of an agent card that the gateway uses. The crate's full type would refuse real
/// cards, which leave out required fields that are empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    supported_interfaces: Vec<AgentInterface>,
    #[serde(default)]
    skills: Vec<Value>,
}

/// Where the agent takes JSON-RPC calls, according to its card.
#[derive(Clone)]
pub(super) struct Interface {
    url: Url,
    tenant: Option<String>,
    pub skills: Vec<String>,
}

pub(super) struct Client {
    http: reqwest::Client,
    card: Url,
    hub: Arc<Hub>,
    interface: tokio::sync::Mutex<Option<Interface>>,
    /// The end of the agent's last `Retry-After`.
    not_before: Mutex<Instant>,
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// A network failure, described by its innermost cause. That is the most specific, and has no URL.
fn transient(error: reqwest::Error) -> CallError {
    if let Some(explanation) = tls::explain(&error) {
        return CallError::Transient(explanation);
    }
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    CallError::Transient(cause.map_or_else(|| error.to_string(), ToString::to_string))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = httpdate::parse_http_date(text).ok()?;
            date.duration_since(SystemTime::now()).unwrap_or_default()
        }
    };
    Some(wait.clamp(MIN_RETRY_AFTER, MAX_RETRY_AFTER))
}

impl Client {
    pub fn new(url: &str, token: Option<&str>, hub: Arc<Hub>) -> Result<Self, SetupError> {
        let mut card = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let card = card.as_mut().ok_or(SetupError::Scheme)?;
        if !card.username().is_empty() || card.password().is_some() {
            return Err(SetupError::Password);
        }
        if !card.path().ends_with(".json") {
            card.set_path(&format!("{}/{CARD_PATH}", card.path().trim_end_matches('/')));
        }
        let mut headers = HeaderMap::new();
        headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        if let Some(token) = token {
            let mut value = HeaderValue::from_bytes(format!("Bearer {token}").as_bytes())?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let origin = card.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            let is_near =
                attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS;
            if is_near { attempt.follow() } else { attempt.stop() }
        });
        let trust = if card.scheme() == "https" { Trust::system() } else { Trust::nobody() };
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured((*trust?.0).clone())
            .default_headers(headers)
            .redirect(redirects)
            .retry(reqwest::retry::never())
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            // Idle connections are dropped before a server would close them, since a send that
            // fails on a closed connection cannot safely be repeated.
            .pool_idle_timeout(Duration::from_secs(2));
        Ok(Client {
            http: http.build()?,
            card: card.clone(),
            hub,
            interface: None.into(),
            not_before: Instant::now().into(),
        })
    }

    /// Waits until the agent's `Retry-After` has passed. It fails at once if that is after
    /// `deadline`.
    pub async fn wait_out_throttle(&self, deadline: Instant) -> Result<(), CallError> {
        loop {
            let not_before = *lock(&self.not_before);
            match not_before {
                _ if not_before <= Instant::now() => return Ok(()),
                _ if not_before >= deadline => return Err(CallError::Throttled),
                _ => sleep_until(not_before).await,
            }
        }
    }

    async fn fetch(&self, request: RequestBuilder) -> Result<Value, CallError> {
        let mut response = request.send().await.map_err(transient)?;
        let status = response.status();
        let delay = retry_after(response.headers());
        if !status.is_success()
            && let Some(delay) = delay
        {
            let mut not_before = lock(&self.not_before);
            *not_before = (Instant::now() + delay).max(*not_before);
        }
        match status {
            StatusCode::TOO_MANY_REQUESTS if delay.is_some() => return Err(CallError::Throttled),
            _ if status.is_success() => {}
            _ if status.is_redirection() => {
                return Err(CallError::Permanent(format!("HTTP {status}, which was not followed")));
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(CallError::Transient(format!("HTTP {status}")));
            }
            _ => return Err(CallError::Permanent(format!("HTTP {status}"))),
        }
        let most = self.hub.options.limits.max_bytes;
        let no_room = |error: HttpError| {
            CallError::Permanent(format!("its response is too large: {}", error.1))
        };
        let (mut body, mut held) = (Vec::new(), Reservation::new(&self.hub));
        while let Some(chunk) = response.chunk().await.map_err(transient)? {
            if body.len() + chunk.len() > most {
                return Err(CallError::Permanent(format!(
                    "its response is longer than {most} bytes"
                )));
            }
            held.grow(chunk.len()).map_err(no_room)?;
            body.extend_from_slice(&chunk);
        }
        let parse = move || held.grow_for_json(&body).map(|()| serde_json::from_slice(&body));
        run_blocking(parse)
            .await
            .flatten()
            .map_err(no_room)?
            .map_err(|error| CallError::Permanent(format!("its response is not JSON: {error}")))
    }

    /// The agent's JSON-RPC interface. Its card is fetched unless the interface is cached.
    pub async fn interface(&self) -> Result<Interface, CallError> {
        let mut known = self.interface.lock().await;
        if let Some(interface) = &*known {
            return Ok(interface.clone());
        }
        let card = self.fetch(self.http.get(self.card.clone()).timeout(CARD_TIMEOUT)).await?;
        let card: Card = serde_json::from_value(card).map_err(|error| {
            CallError::Permanent(format!("its card is not one of A2A {VERSION}: {error}"))
        })?;
        Ok(known.insert(self.choose_interface(card)?).clone())
    }

    fn choose_interface(&self, card: Card) -> Result<Interface, CallError> {
        let skills: Vec<_> = card
            .skills
            .iter()
            .take(MAX_SKILLS)
            .filter_map(|skill| Some(shorten(skill.get("id")?.as_str()?, 60).into()))
            .collect();
        let mut problem = format!("its card has no JSON-RPC interface of version {VERSION}");
        for offered in card.supported_interfaces {
            let is_spoken = offered.protocol_binding == TRANSPORT_PROTOCOL_JSONRPC
                && offered.protocol_version.split('.').take(2).eq(VERSION.split('.'));
            if !is_spoken {
                continue;
            }
            let Ok(named) = self.card.join(&offered.url) else { continue };
            let is_alias = is_loopback(&named)
                && is_loopback(&self.card)
                && named.port_or_known_default() == self.card.port_or_known_default();
            if named.origin() == self.card.origin() || is_alias {
                let mut url = self.card.clone();
                url.set_path(named.path());
                url.set_query(named.query());
                return Ok(Interface { url, tenant: offered.tenant, skills });
            }
            problem = format!(
                "its card names another origin, {}, which is not called",
                named.origin().ascii_serialization()
            );
        }
        Err(CallError::Permanent(problem))
    }

    pub async fn forget_card(&self) {
        *self.interface.lock().await = None;
    }

    pub async fn call(
        &self,
        interface: &Interface,
        method: &str,
        mut params: Value,
        timeout: Duration,
    ) -> Result<Value, CallError> {
        if let Some(tenant) = &interface.tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let body = serde_json::to_vec(&JsonRpcRequest::new(1.into(), method, Some(params)))
            .unwrap_or_default();
        let request =
            self.http.post(interface.url.clone()).header(CONTENT_TYPE, "application/json");
        let response = self.fetch(request.body(body).timeout(timeout)).await?;
        match serde_json::from_value(response) {
            Ok(JsonRpcResponse { error: Some(error), .. }) => Err(CallError::Permanent(format!(
                "JSON-RPC error {}: {}",
                error.code,
                shorten(&error.message, 500)
            ))),
            Ok(JsonRpcResponse { result: Some(result), .. }) => Ok(result),
            _ => Err(CallError::Permanent("its response is not JSON-RPC".into())),
        }
    }
}
