//! HTTP to one A2A agent: its card, and JSON-RPC calls.

use std::error::Error as _;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use a2a::{JsonRpcRequest, JsonRpcResponse, error_code, methods};
use futures_util::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderMap, HeaderValue, InvalidHeaderValue,
    RETRY_AFTER,
};
use reqwest::{RequestBuilder, Response, StatusCode, Url, redirect};
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};
use tokio::time::{Instant, sleep_until};

use super::card::{Interface, choose_interface};
use crate::a2a::version::Version;
use crate::a2a::{CARD_PATHS, VERSION_HEADER};
use crate::net::http::{HttpError, Reservation, run_blocking};
use crate::net::server::Hub;
use crate::net::{Trust, lock, tls};
use crate::syntax::shorten;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CARD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MIN_RETRY_AFTER: Duration = Duration::from_millis(100);
const MAX_REDIRECTS: usize = 3;
/// How often an agent is asked about a task that it does not know, in case it has replicas.
const MAX_REPLICA_TRIES: usize = 64;
const EVENT_STREAM: &str = "text/event-stream";

/// The results of a send in the form of A2A 1.0: one, or the events of a stream.
pub(super) type Events = BoxStream<'static, Result<Value, CallError>>;

/// Why a request to the agent failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// The network or a server failed. The request may have arrived, and a later one may succeed.
    #[error("{0}")]
    Transient(String),
    /// The request was not run, and the agent has said when to ask again.
    #[error("it asks not to be called for a while")]
    Throttled,
    /// The agent does not know the task.
    #[error("{0}")]
    NoTask(String),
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

pub(super) struct Client {
    http: reqwest::Client,
    card: Url,
    /// Where an older agent has its card, unless the user has named the file.
    older_card: Option<Url>,
    hub: Arc<Hub>,
    interface: tokio::sync::Mutex<Option<Interface>>,
    /// The end of the agent's last `Retry-After`.
    not_before: Mutex<Instant>,
    /// Whether the agent has lost a task of ours, so that it is no use to poll it.
    pub forgets_tasks: AtomicBool,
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
        let mut older_card = None;
        if !card.path().ends_with(".json") {
            let folder = card.path().trim_end_matches('/');
            let [path, older_path] = CARD_PATHS.map(|path| format!("{folder}/{path}"));
            card.set_path(&path);
            older_card.insert(card.clone()).set_path(&older_path);
        }
        let mut headers = HeaderMap::new();
        headers.insert(VERSION_HEADER, HeaderValue::from_static(Version::V1_0.as_str()));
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
            older_card,
            hub,
            interface: None.into(),
            not_before: Instant::now().into(),
            forgets_tasks: false.into(),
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

    /// Makes a request, and returns its response if the status is good.
    async fn fetch(&self, request: RequestBuilder) -> Result<Response, CallError> {
        let response = request.send().await.map_err(transient)?;
        let status = response.status();
        let delay = retry_after(response.headers());
        if !status.is_success()
            && let Some(delay) = delay
        {
            let mut not_before = lock(&self.not_before);
            *not_before = (Instant::now() + delay).max(*not_before);
        }
        match status {
            StatusCode::TOO_MANY_REQUESTS if delay.is_some() => Err(CallError::Throttled),
            _ if status.is_success() => Ok(response),
            _ if status.is_redirection() => {
                Err(CallError::Permanent(format!("HTTP {status}, which was not followed")))
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(CallError::Transient(format!("HTTP {status}")))
            }
            _ => Err(CallError::Permanent(format!("HTTP {status}"))),
        }
    }

    /// The agent's JSON-RPC interface, or why there is none. Its card is fetched unless the
    /// interface is cached.
    pub async fn interface(&self) -> Result<Interface, String> {
        let mut known = self.interface.lock().await;
        if let Some(interface) = &*known {
            return Ok(interface.clone());
        }
        let mut card = self.fetch_card(&self.card).await;
        if let (Err(CallError::Permanent(_)), Some(older)) = (&card, &self.older_card) {
            card = self.fetch_card(older).await.or(card);
        }
        // The host is left out, since any asker may read this.
        let path = self.card.path();
        let card = card.map_err(|why| format!("its card cannot be fetched: {why}, at {path}"))?;
        let interface = choose_interface(card, &self.card);
        Ok(known
            .insert(interface.map_err(|why| format!("its card cannot be used: {why}"))?)
            .clone())
    }

    async fn fetch_card(&self, url: &Url) -> Result<Value, CallError> {
        let request = self.http.get(url.clone()).timeout(CARD_TIMEOUT);
        read_json(&self.hub, self.fetch(request).await?).await
    }

    pub async fn forget_card(&self) {
        *self.interface.lock().await = None;
    }

    fn request(
        &self,
        interface: &Interface,
        method: &'static str,
        params: Value,
    ) -> RequestBuilder {
        let Interface { url, version, tenant, .. } = interface;
        let mut params = version.write(params);
        if let Some(tenant) = tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let call = JsonRpcRequest::new(1.into(), version.write_method(method), Some(params));
        let request = self.http.post(url.clone()).header(CONTENT_TYPE, "application/json");
        request.header(VERSION_HEADER, version.as_str()).body(json!(call).to_string())
    }

    /// Sends a message, and asks for a stream if `wants_stream`.
    pub async fn send(
        &self,
        interface: &Interface,
        params: Value,
        wants_stream: bool,
    ) -> Result<Events, CallError> {
        let request = if wants_stream {
            let request = self.request(interface, methods::SEND_STREAMING_MESSAGE, params);
            request.header(ACCEPT, format!("{EVENT_STREAM}, application/json"))
        } else {
            self.request(interface, methods::SEND_MESSAGE, params)
        };
        let response = self.fetch(request).await?;
        let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        let media_type = media_type.map(<[u8]>::to_ascii_lowercase);
        let responses = if media_type.is_some_and(|own| own.starts_with(EVENT_STREAM.as_bytes())) {
            read_events(self.hub.clone(), response).boxed()
        } else {
            stream::iter([read_json(&self.hub, response).await]).boxed()
        };
        let version = interface.version;
        Ok(responses.map(move |response| Ok(version.read_event(result_of(response?)?))).boxed())
    }

    /// Fetches or cancels a task, and returns it in the form of A2A 1.0.
    ///
    /// Replicas often share no store of tasks. So an agent that does not know the task is asked
    /// again, each time on a new connection, until the replica that has it is reached.
    pub async fn call_about(
        &self,
        interface: &Interface,
        method: &'static str,
        task: &str,
        timeout: Duration,
    ) -> Result<Value, CallError> {
        let mut tries = 0;
        loop {
            let mut request = self.request(interface, method, json!({"id": task})).timeout(timeout);
            if tries > 0 {
                request = request.header(CONNECTION, "close");
            }
            tries += 1;
            match result_of(read_json(&self.hub, self.fetch(request).await?).await?) {
                Err(CallError::NoTask(_)) if tries < MAX_REPLICA_TRIES => {}
                result => return result.map(|task| interface.version.read(task)),
            }
        }
    }
}

pub(super) fn result_of(response: Value) -> Result<Value, CallError> {
    match serde_json::from_value(response) {
        Ok(JsonRpcResponse { error: Some(error), .. }) => {
            let why = format!("JSON-RPC error {}: {}", error.code, shorten(&error.message, 500));
            Err(match error.code {
                error_code::TASK_NOT_FOUND => CallError::NoTask(why),
                _ => CallError::Permanent(why),
            })
        }
        Ok(JsonRpcResponse { result: Some(result), .. }) => Ok(result),
        _ => Err(CallError::Permanent("its response is not JSON-RPC".into())),
    }
}

fn no_room(error: HttpError) -> CallError {
    CallError::Permanent(format!("its response is too large: {}", error.1))
}

/// A response's body as it comes. The memory budget counts it until it ends.
fn read_chunks(
    hub: &Arc<Hub>,
    response: Response,
) -> impl Stream<Item = Result<axum::body::Bytes, CallError>> + use<> {
    let most = hub.options.limits.max_bytes;
    let start = (response, Reservation::new(hub), 0);
    stream::try_unfold(start, move |(mut response, mut held, bytes)| async move {
        let Some(chunk) = response.chunk().await.map_err(transient)? else { return Ok(None) };
        let bytes = bytes + chunk.len();
        if bytes > most {
            return Err(CallError::Permanent(format!("its response is longer than {most} bytes")));
        }
        held.grow(chunk.len()).map_err(no_room)?;
        Ok(Some((chunk, (response, held, bytes))))
    })
}

async fn parse(hub: Arc<Hub>, json: Vec<u8>) -> Result<Value, CallError> {
    let mut held = Reservation::new(&hub);
    let parse = move || held.grow_for_json(&json).map(|()| serde_json::from_slice(&json));
    let parsed = run_blocking(parse).await.flatten().map_err(no_room)?;
    parsed.map_err(|error| CallError::Permanent(format!("its response is not JSON: {error}")))
}

async fn read_json(hub: &Arc<Hub>, response: Response) -> Result<Value, CallError> {
    let body = read_chunks(hub, response).map_ok(Vec::from).try_concat().await?;
    parse(hub.clone(), body).await
}

/// The data of an event, unless the event only keeps the stream alive or marks its end.
fn response_in(event: Sse) -> Option<String> {
    let data = event.data?;
    let is_response = match event.event.unwrap_or_default().to_ascii_lowercase().as_str() {
        "ping" => false,
        "" | "message" | "error" => !matches!(data.trim(), "" | "ping" | "[DONE]"),
        // Some servers name an event for the kind of its result.
        _ => data.contains("\"jsonrpc\""),
    };
    is_response.then_some(data)
}

/// The JSON of each response in a stream of server-sent events.
fn read_events(hub: Arc<Hub>, response: Response) -> impl Stream<Item = Result<Value, CallError>> {
    let events = SseByteStream::new(read_chunks(&hub, response)).map_err(|error| match error {
        sse_stream::Error::Body(cause) => cause
            .downcast()
            .map_or_else(|other| CallError::Transient(other.to_string()), |own| *own),
        error => CallError::Permanent(format!("its stream cannot be read: {error}")),
    });
    let texts = events.try_filter_map(async |event| Ok(response_in(event)));
    texts.and_then(move |text| parse(hub.clone(), text.into_bytes()))
}
