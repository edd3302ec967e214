//! HTTP to one A2A agent: its card, and JSON-RPC calls.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use a2a::{AgentInterface, JsonRpcRequest, JsonRpcResponse, TRANSPORT_PROTOCOL_JSONRPC};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::a2a::{CARD_PATH, VERSION, VERSION_HEADER};
use crate::net::{Trust, lock};
use crate::syntax::shorten;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CARD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MIN_RETRY_AFTER: Duration = Duration::from_millis(100);
const MAX_REDIRECTS: usize = 3;
const MAX_SKILLS: usize = 50;

/// Why a request gave nothing.
pub(super) enum CallError {
    /// The network or a server failed, and the request may have arrived.
    Transient(String),
    /// It was not run, and the agent has said when to ask again.
    Throttled,
    Permanent(String),
}

impl CallError {
    pub fn into_text(self) -> String {
        match self {
            CallError::Transient(why) | CallError::Permanent(why) => why,
            CallError::Throttled => "it asks not to be called for a while".into(),
        }
    }
}

/// Only what is used, since real cards leave out required fields that are empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    supported_interfaces: Vec<AgentInterface>,
    #[serde(default)]
    skills: Vec<Value>,
}

#[derive(Clone)]
pub(super) struct Interface {
    url: Url,
    tenant: Option<String>,
    pub skills: Vec<String>,
}

pub(super) struct Client {
    http: reqwest::Client,
    card: Url,
    max_bytes: usize,
    interface: tokio::sync::Mutex<Option<Interface>>,
    not_before: Mutex<Instant>,
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// The innermost cause says the most, and holds no URL.
fn transient(error: reqwest::Error) -> CallError {
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    CallError::Transient(cause.map_or_else(|| error.to_string(), ToString::to_string))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    Some(
        text.parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(date)?
            .clamp(MIN_RETRY_AFTER, MAX_RETRY_AFTER),
    )
}

impl Client {
    pub fn new(url: &str, token: Option<&str>, max_bytes: usize) -> Result<Self, String> {
        let mut card = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let card = card.as_mut().ok_or("its URL must begin with http:// or https://")?;
        if !card.username().is_empty() || card.password().is_some() {
            return Err(
                "its URL must not hold a password; give a token from a file or the environment"
                    .into(),
            );
        }
        if !card.path().ends_with(".json") {
            card.set_path(&format!("{}/{CARD_PATH}", card.path().trim_end_matches('/')));
        }
        let mut headers = HeaderMap::new();
        headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        if let Some(token) = token {
            let mut value = HeaderValue::from_bytes(format!("Bearer {token}").as_bytes())
                .map_err(|_| "its token is not one line of text")?;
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
            .tls_backend_preconfigured((*trust.map_err(|error| error.to_string())?.0).clone())
            .default_headers(headers)
            .redirect(redirects)
            .retry(reqwest::retry::never())
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            // Servers close idle connections after a few seconds, and a send cannot be repeated.
            .pool_idle_timeout(Duration::from_secs(2));
        Ok(Client {
            http: http.build().map_err(|error| error.to_string())?,
            card: card.clone(),
            max_bytes,
            interface: None.into(),
            not_before: Instant::now().into(),
        })
    }

    /// Waits for as long as the agent has asked, unless that is past `deadline`.
    pub async fn wait_out_throttle(&self, deadline: Instant) -> Result<(), CallError> {
        loop {
            let turn = *lock(&self.not_before);
            match turn {
                _ if turn <= Instant::now() => return Ok(()),
                _ if turn >= deadline => return Err(CallError::Throttled),
                _ => sleep_until(turn).await,
            }
        }
    }

    async fn fetch(&self, request: RequestBuilder) -> Result<Value, CallError> {
        let mut response = request.send().await.map_err(transient)?;
        let (status, hold) = (response.status(), retry_after(response.headers()));
        if let Some(hold) = hold.filter(|_| !status.is_success()) {
            let mut not_before = lock(&self.not_before);
            *not_before = (Instant::now() + hold).max(*not_before);
        }
        match status {
            StatusCode::TOO_MANY_REQUESTS if hold.is_some() => return Err(CallError::Throttled),
            _ if status.is_success() => {}
            _ if status.is_redirection() => {
                return Err(CallError::Permanent(format!("HTTP {status}, which was not followed")));
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(CallError::Transient(format!("HTTP {status}")));
            }
            _ => return Err(CallError::Permanent(format!("HTTP {status}"))),
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(transient)? {
            if body.len() + chunk.len() > self.max_bytes {
                return Err(CallError::Permanent(format!(
                    "its response is longer than {} bytes",
                    self.max_bytes
                )));
            }
            body.extend_from_slice(&chunk);
        }
        serde_json::from_slice(&body)
            .map_err(|error| CallError::Permanent(format!("its response is not JSON: {error}")))
    }

    /// Where to call, from the card, which is fetched if it is not at hand.
    pub async fn interface(&self) -> Result<Interface, String> {
        let mut known = self.interface.lock().await;
        if let Some(interface) = &*known {
            return Ok(interface.clone());
        }
        let card = self
            .fetch(self.http.get(self.card.clone()).timeout(CARD_TIMEOUT))
            .await
            .map_err(CallError::into_text)?;
        let card: Card = serde_json::from_value(card)
            .map_err(|error| format!("its card is not one of A2A {VERSION}: {error}"))?;
        Ok(known.insert(self.choose_interface(card)?).clone())
    }

    fn choose_interface(&self, card: Card) -> Result<Interface, String> {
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
            let Some(named) = self.card.join(&offered.url).ok().filter(|_| is_spoken) else {
                continue;
            };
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
        Err(problem)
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
