//! An A2A agent under a KQML name.

mod call;
mod card;
mod client;
pub(crate) mod fuzzing;
mod pieces;
mod task;

use std::fmt;
use std::sync::{Arc, Mutex};

use hashlink::{LinkedHashMap, LruCache};
use tokio::sync::Semaphore;

use crate::facilitator::Peer;
use crate::message::Message;
use crate::net::server::Link;
use crate::net::{Error, Server, lock};
use crate::syntax::Name;
use client::Client;

/// The calls to one agent that may be under way. Further messages wait in its mailbox.
const MAX_CALLS: usize = 64;
const MAX_CONTEXTS: usize = 10_000;

/// An A2A agent that KQML agents can call.
///
/// ```no_run
/// # async fn example(server: &kqml::net::Server) -> Result<(), kqml::net::Error> {
/// kqml::a2a::Remote::new("pricing", "http://127.0.0.1:9999").attach(server)
/// # }
/// ```
#[derive(Clone)]
pub struct Remote {
    name: String,
    url: String,
    token: Option<String>,
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Remote {
    /// The agent whose card is under `url`. No other origin is ever called for it.
    pub fn new(name: &str, url: &str) -> Self {
        Remote { name: name.into(), url: url.into(), token: None }
    }

    /// Sends this bearer token with each request.
    #[must_use]
    pub fn token(self, token: &str) -> Self {
        Remote { token: Some(token.into()), ..self }
    }

    /// Registers the agent's name with `server`, until that stops. The agent is not called until
    /// there is mail for it.
    pub fn attach(self, server: &Server) -> Result<(), Error> {
        let unusable = |why: String| Error::Options(format!("the A2A agent {}: {why}", self.name));
        let client = Client::new(&self.url, self.token.as_deref(), server.hub.clone())
            .map_err(|error| unusable(error.to_string()))?;
        let link = server.hub.link(Peer::InProcess);
        server.hub.with(|facilitator, _| {
            facilitator
                .transport(link.id)
                .confine(&self.name, None, true)
                .map_err(|why| unusable(why.to_string()))?;
            facilitator.gateway(link.id).describe(Vec::new());
            Ok::<_, Error>(())
        })?;
        let gateway = Gateway {
            name: self.name,
            link,
            client,
            contexts: Mutex::new(LruCache::new(MAX_CONTEXTS)),
            paused: Mutex::default(),
        };
        server.hub.spawn(Arc::new(gateway).serve());
        Ok(())
    }
}

/// The A2A context id of one KQML conversation. The remote agent chooses it in its first response,
/// so it is locked while a message is sent, and the next message waits to learn it.
type Context = Arc<tokio::sync::Mutex<Option<String>>>;

#[derive(PartialEq, Eq, Hash)]
struct ContextKey {
    conversation: Name,
    /// Set if each sender has a context of its own.
    sender: Option<Name>,
}

/// The connection that stands for one A2A agent, and what it remembers between calls.
struct Gateway {
    name: String,
    link: Link,
    client: Client,
    contexts: Mutex<LruCache<ContextKey, Context>>,
    /// Tasks that need input, each under the label of the question that asks for it.
    paused: Mutex<LinkedHashMap<Name, call::Paused>>,
}

impl Gateway {
    async fn serve(self: Arc<Self>) {
        let permits = Arc::new(Semaphore::new(MAX_CALLS));
        while let Ok(permit) = permits.clone().acquire_owned().await
            && let Some(message) = self.link.next_message().await
        {
            let gateway = self.clone();
            self.link.hub.spawn(async move {
                call::handle_message(&gateway, message).await;
                drop(permit);
            });
        }
    }

    /// The context of a message's conversation. The least recently used one makes way for a new
    /// one.
    fn context_of(&self, message: &Message) -> Context {
        let Some(conversation) = message.conversation().filter(|name| name.len() <= 1024) else {
            return Context::default();
        };
        // With credentials, guessing a conversation's name must not open what another has said in
        // it.
        let is_private = self.link.hub.options.facilitator.credentials.is_some();
        let key = ContextKey {
            conversation: conversation.into(),
            sender: is_private.then(|| message.sender().into()),
        };
        let mut contexts = lock(&self.contexts);
        let context = contexts.get(&key).cloned().unwrap_or_default();
        contexts.insert(key, context.clone());
        context
    }
}
