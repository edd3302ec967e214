//! Setting an agent up.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::DuplexStream;
use tokio::sync::mpsc;

use super::driver::{Driver, Endpoint};
use super::handle::Agent;
use super::handlers;
use super::hosting::Host;
use super::inbox::Inbox;
use super::routes::{HandlerResult, Route, Routes};
use super::shared::{Shared, States};
use crate::facilitator::Peer;
use crate::filter::Filter;
use crate::knowledge::KnowledgeBase;
use crate::message::{Level, Message};
use crate::net::server::{self, Link};
use crate::net::{Error, Server, Trust};
use crate::syntax::{ExprBuf, Limits, Performative};

const MAX_QUEUED: usize = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an agent that could not be set up gets to leave.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Sets up an [`Agent`]; see [`Agent::builder`].
#[derive(Clone, Default)]
#[must_use]
pub struct AgentBuilder {
    name: Option<String>,
    token: Option<String>,
    groups: Vec<String>,
    level: Option<Level>,
    trust: Option<Trust>,
    routes: Routes<Agent>,
    states: States,
    /// Why a filter or pattern cannot be used. It is reported on connecting.
    mistake: Option<String>,
    concurrency: usize,
    keeps_mail: bool,
    adverts: Vec<Performative>,
    host: Option<Arc<Host>>,
    connects_once: bool,
    connect_timeout: Option<Duration>,
    is_durable: bool,
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Agent {
    /// Connects to the facilitator at `address`, which is `HOST:PORT`, and registers `name`.
    pub async fn connect(address: &str, name: &str) -> Result<Self, Error> {
        Self::builder().name(name).connect(address).await
    }

    /// Begins an agent with a token, TLS, groups or handlers, or one that has no name.
    pub fn builder() -> AgentBuilder {
        AgentBuilder::default()
    }
}

impl AgentBuilder {
    /// Registers this name. An agent without one can ask, but is not asked in rounds.
    pub fn name(self, name: &str) -> Self {
        AgentBuilder { name: Some(name.into()), ..self }
    }

    /// Proves the name with this token.
    pub fn token(self, token: &str) -> Self {
        AgentBuilder { token: Some(token.into()), ..self }
    }

    /// Joins a group. This may be called for several.
    pub fn group(mut self, group: &str) -> Self {
        self.groups.push(group.into());
        self
    }

    /// Declares the agent's level.
    pub fn level(self, level: Level) -> Self {
        AgentBuilder { level: Some(level), ..self }
    }

    /// Has the facilitator keep the agent's name, subscriptions and mail while it is away.
    ///
    /// A message is confirmed once its handler has succeeded. A handler that fails gets five tries,
    /// with pauses. After that the message is a dead letter, and its sender is told.
    ///
    /// Waiting mail arrives at once, so give the handlers here. What arrives in the first 5 s and
    /// has no handler is kept until one is added, but a question gets `sorry` when that time is up.
    pub fn durable(self) -> Self {
        AgentBuilder { is_durable: true, ..self }
    }

    /// Connects by TLS.
    pub fn tls(self, trust: Trust) -> Self {
        AgentBuilder { trust: Some(trust), ..self }
    }

    /// Whether to come back after the connection breaks, which is the default.
    pub fn reconnect(self, reconnects: bool) -> Self {
        AgentBuilder { connects_once: !reconnects, ..self }
    }

    /// How long connecting and registering may take, where the default is 10 s.
    pub fn connect_timeout(self, limit: Duration) -> Self {
        AgentBuilder { connect_timeout: Some(limit), ..self }
    }

    /// As [`Agent::on`], but in place before the first message can arrive.
    pub fn on<F>(
        mut self,
        filter: Filter,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.routes.add(Route::on(filter, handler));
        self
    }

    /// As [`Agent::on_content`], but in place before the first message can arrive.
    pub fn on_content<T: DeserializeOwned, F>(
        self,
        verb: &str,
        handler: impl Fn(Agent, Message, T) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.route(Route::typed(verb, handler))
    }

    /// Gives the agent a value that its handlers share, which [`Agent::state`] finds by its type.
    /// This may be called for several types.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.push(Arc::new(value));
        self
    }

    /// As [`Agent::subscribe`]. If it is refused, connecting fails.
    pub fn subscribe<F>(
        self,
        filter: &str,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.route(Route::on(Filter::any(), handler).subscribed(filter))
    }

    /// As [`Agent::advertise`]. If it is refused, connecting fails.
    pub fn advertise<F>(
        self,
        offer: Performative,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.route(Ok(Route::on(Filter::any(), handler).advertised(offer)))
    }

    /// As [`Agent::answer`]. If it is refused, connecting fails.
    pub fn answer<T: DeserializeOwned, F>(
        self,
        pattern: &str,
        handler: impl Fn(Agent, Message, T) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.route(Route::answering(pattern, handler))
    }

    /// As [`Agent::listen`]. If it is refused, connecting fails.
    pub fn listen<T: DeserializeOwned, F>(
        self,
        verb: &str,
        pattern: &str,
        handler: impl Fn(Agent, Message, T) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.route(Route::listening(verb, pattern, handler))
    }

    fn route(mut self, route: Result<Route<Agent>, Error>) -> Self {
        match route {
            Ok(route) => _ = self.routes.add(route),
            Err(error) => _ = self.mistake.get_or_insert(error.to_string()),
        }
        self
    }

    /// Lets up to `limit` handlers run side by side, where the default is one. They start in the
    /// order that mail arrives, and may finish in any order.
    pub fn concurrency(self, limit: usize) -> Self {
        AgentBuilder { concurrency: limit, ..self }
    }

    /// Keeps the mail that no handler takes for [`Agent::mail`], from the first message on.
    pub fn keep_mail(self) -> Self {
        AgentBuilder { keeps_mail: true, ..self }
    }

    /// Answers from `facts` whatever earlier handlers do not take, and advertises what it knows.
    ///
    /// Senders then take turns, so the mail of one may overtake that of a costly other. If the agent
    /// has a [`token`](Self::token), only the base's [writers](KnowledgeBase::set_writers) may change it.
    pub fn knowledge(mut self, facts: KnowledgeBase) -> Self {
        self.adverts.extend(facts.adverts());
        let host = self.host.get_or_insert_with(|| Arc::new(Host::new(facts))).clone();
        self.on(Filter::any(), move |agent, message| host.clone().serve(agent, message))
    }

    /// Connects to the facilitator at `address`, which is `HOST:PORT`.
    pub async fn connect(self, address: &str) -> Result<Agent, Error> {
        let endpoint = Endpoint::Socket(address.into(), self.trust.clone());
        self.start(endpoint).await
    }

    /// Attaches to a facilitator in this process. That needs no token.
    pub async fn attach(self, server: &Server) -> Result<Agent, Error> {
        self.attach_by(server.hub.link(Peer::InProcess)).await
    }

    pub(crate) async fn attach_by(self, link: Link) -> Result<Agent, Error> {
        self.attach_to(server::pipe_to(link)).await
    }

    pub(super) async fn attach_to(self, stream: DuplexStream) -> Result<Agent, Error> {
        self.reconnect(false).start(Endpoint::Embedded(Mutex::new(Some(stream)))).await
    }

    fn registration(&self) -> Result<Option<Performative>, Error> {
        let Some(name) = &self.name else {
            let needs_name = self.is_durable
                || self.token.is_some()
                || self.level.is_some()
                || !self.groups.is_empty();
            return if needs_name {
                Err(Error::Options("a token, level, group or durable mailbox needs a name".into()))
            } else {
                Ok(None)
            };
        };
        let mut message = Performative::builder("register").param("name", name.as_str());
        if let Some(token) = &self.token {
            message = message.param("token", ExprBuf::string(token));
        }
        if self.is_durable {
            message = message.param("durable", "t");
        }
        if let Some(level) = self.level {
            message = message.param("level", level.as_str());
        }
        if !self.groups.is_empty() {
            message = message.param("group", ExprBuf::list(self.groups.iter().map(String::as_str)));
        }
        Ok(Some(message.build()?))
    }

    async fn start(self, endpoint: Endpoint) -> Result<Agent, Error> {
        let registration = self.registration()?;
        if let Some(mistake) = self.mistake {
            return Err(Error::Options(mistake));
        }
        let mut requests = self.adverts;
        requests.extend(self.routes.interests().map(|interest| interest.request.clone()));
        let mut inbox = Inbox::new(self.is_durable, !self.connects_once, self.keeps_mail);
        if let Some(host) = &self.host {
            inbox.take_turns();
            if self.token.is_some() {
                host.close_by_default().await;
            }
        }
        let (outgoing, queued) = mpsc::channel(MAX_QUEUED);
        let (has_name, weak) = (self.name.is_some(), outgoing.downgrade());
        let shared = Arc::new(Shared::new(has_name, self.is_durable, inbox, self.states, weak));
        // The client sets no limits. The facilitator has applied its own, and may then have made
        // the message longer or deeper by wrapping it.
        let limits = Limits::default().max_bytes(usize::MAX).max_depth(usize::MAX);
        let driver = Driver {
            shared: shared.clone(),
            endpoint,
            registration,
            limits,
            reconnects: !self.connects_once,
            connect_timeout: self.connect_timeout.unwrap_or(CONNECT_TIMEOUT),
        };
        let connection = driver.open().await?;
        let agent = Agent { shared, routes: Arc::new(self.routes.into()), outgoing };
        let handlers = handlers::run(agent.downgrade(), self.concurrency.max(1));
        tokio::spawn(driver.run(connection, queued, handlers));
        for request in requests {
            if let Err(error) = agent.send_confirmed(request).await {
                // Its name is free again by the time that this returns.
                let _ = agent.close_within(CLOSE_TIMEOUT).await;
                return Err(error);
            }
        }
        Ok(agent)
    }
}
