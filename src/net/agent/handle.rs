//! An agent's handle, and how its handlers are added. Sending, asking and leaving have their own files.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use super::mail::Mail;
use super::routes::{HandlerResult, Route, RouteId, Routes, possible_withdrawals};
use super::shared::{Outgoing, Phase, Shared};
use crate::filter::Filter;
use crate::message::Message;
use crate::net::{Error, lock};
use crate::syntax::Performative;

/// An agent connected to a facilitator. A clone is another handle on the same agent, which
/// leaves when the last is dropped.
///
/// Its handlers run in the order that mail arrives, one at a time unless the builder says
/// otherwise. A question that no handler takes is declined with `sorry`. If the connection breaks,
/// calls fail with [`Error::Offline`] until the agent is back with its names, subscriptions and adverts.
#[derive(Clone)]
pub struct Agent {
    pub(super) shared: Arc<Shared>,
    pub(super) routes: Arc<Mutex<Routes<Agent>>>,
    /// The queue to the connection's task.
    pub(super) outgoing: mpsc::Sender<Outgoing>,
}

/// A handle that does not keep the agent from leaving.
#[derive(Clone)]
pub(super) struct WeakAgent {
    pub shared: Arc<Shared>,
    routes: Arc<Mutex<Routes<Agent>>>,
    pub outgoing: mpsc::WeakSender<Outgoing>,
}

impl WeakAgent {
    pub fn upgrade(&self) -> Option<Agent> {
        let (shared, routes) = (self.shared.clone(), self.routes.clone());
        Some(Agent { shared, routes, outgoing: self.outgoing.upgrade()? })
    }
}

/// Removes a route when it is dropped, unless the facilitator has accepted the route's interest.
struct PendingRoute<'a>(&'a Agent, Option<RouteId>);

impl Drop for PendingRoute<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1 {
            lock(&self.0.routes).remove(id);
        }
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("phase", &*self.shared.phase.borrow()).finish_non_exhaustive()
    }
}

impl Agent {
    pub(super) fn downgrade(&self) -> WeakAgent {
        let (shared, routes) = (self.shared.clone(), self.routes.clone());
        WeakAgent { shared, routes, outgoing: self.outgoing.downgrade() }
    }

    /// The value of this type that was given to [`AgentBuilder::state`](super::AgentBuilder::state).
    pub fn state<T: Any>(&self) -> Result<&T, Error> {
        self.shared.states.iter().rev().find_map(|state| state.downcast_ref()).ok_or_else(|| {
            let name = type_name::<T>();
            Error::Options(format!("this agent has no {name}; give one to the builder's `state`"))
        })
    }

    // Taking mail.

    /// Has `handler` take the mail that passes `filter`. The first handler that fits is the one
    /// that runs. If it fails or panics on a question, the asker gets an `error`.
    pub fn on<F>(
        &self,
        filter: Filter,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.add_route(Route::on(filter, handler));
    }

    /// Has `handler` take the messages with this verb whose content is a `T`. Like [`on`](Self::on),
    /// it is for mail that is addressed to the agent.
    ///
    /// If no handler takes a question with this verb, the asker is told why its content is no `T`.
    pub fn on_content<T: DeserializeOwned, F>(
        &self,
        verb: &str,
        handler: impl Fn(Agent, Message, T) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.add_route(Route::typed(verb, handler)?);
        Ok(())
    }

    fn add_route(&self, route: Route<Agent>) -> RouteId {
        let mut routes = lock(&self.routes);
        lock(&self.shared.inbox).retry_unclaimed();
        routes.add(route)
    }

    /// Adds a route, and then asks for its mail. If that is refused, the route is removed again.
    async fn establish(&self, route: Route<Agent>) -> Result<(), Error> {
        let interest = route.interest.clone();
        let mut pending = PendingRoute(self, Some(self.add_route(route)));
        if let Some(interest) = interest {
            self.send_confirmed(interest.request).await?;
        }
        pending.1 = None;
        Ok(())
    }

    /// Asks for the unaddressed messages that pass `filter`, which is criteria or a
    /// pattern, and has `handler` take them.
    pub async fn subscribe<F>(
        &self,
        filter: &str,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.establish(Route::on(Filter::any(), handler).subscribed(filter)?).await
    }

    /// Offers to handle messages like `offer`, and has `handler` take them.
    pub async fn advertise<F>(
        &self,
        offer: Performative,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.establish(Route::on(Filter::any(), handler).advertised(offer)).await
    }

    /// Offers to answer queries about `pattern`, such as `(PRIX ?model ?prix)`, and has `handler`
    /// take them.
    ///
    /// The handler also gets the values of the pattern's variables, as [`Bindings`](crate::Bindings)
    /// or in a struct. If they do not fit that struct, the asker gets an `error` that says why.
    pub async fn answer<T: DeserializeOwned, F>(
        &self,
        pattern: &str,
        handler: impl Fn(Agent, Message, T) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.establish(Route::answering(pattern, handler)?).await
    }

    /// Subscribes to the messages with this verb whose content matches a [`Pattern`](crate::Pattern),
    /// and has `handler` take them, addressed or not. It gets values as with [`answer`](Self::answer).
    ///
    /// A verb that looks like a misspelling of a known one is refused. To insist, put `!` after it.
    pub async fn listen<T: DeserializeOwned, F>(
        &self,
        verb: &str,
        pattern: &str,
        handler: impl Fn(Agent, Message, T) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        self.establish(Route::listening(verb, pattern, handler)?).await
    }

    /// Takes back every subscription and advert that was made with this filter, offer or pattern,
    /// and removes their handlers.
    ///
    /// A durable agent can also take back what an earlier run of it made. For an earlier `listen`,
    /// give the whole filter: `(VERB &key :content PATTERN)`.
    pub async fn withdraw(&self, subject: &str) -> Result<(), Error> {
        let next = || lock(&self.routes).interest_in(subject);
        if next().is_none() {
            // A durable agent may have made it in an earlier run.
            for withdrawal in possible_withdrawals(subject) {
                match self.send_confirmed(withdrawal).await {
                    Err(Error::Refused { .. }) => {}
                    outcome => return outcome,
                }
            }
            return Err(Error::Options(format!(
                "no subscription or advert was made with {subject}"
            )));
        }
        while let Some(interest) = next() {
            self.send_confirmed(interest.withdrawal()).await?;
            lock(&self.routes).remove_all(&interest);
        }
        Ok(())
    }

    /// The mail that no handler takes. From this call on, such mail waits to be pulled, and is no
    /// longer declined. [`AgentBuilder::keep_mail`](super::AgentBuilder::keep_mail) has it wait from
    /// the start.
    pub fn mail(&self) -> Mail {
        lock(&self.shared.inbox).is_pulled = true;
        Mail(self.shared.clone())
    }

    /// Waits until the agent is connected, as after [`Error::Offline`]. Returns false if it has left
    /// for good.
    pub async fn connected(&self) -> bool {
        let mut phases = self.shared.phase.subscribe();
        let phase = phases.wait_for(|phase| *phase != Phase::Reconnecting).await;
        phase.is_ok_and(|phase| *phase == Phase::Connected)
    }
}
