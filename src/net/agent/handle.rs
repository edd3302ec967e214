//! An agent's handle: all that its owner and its handlers can do.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::answers::Answers;
use super::mail::Mail;
use super::question::{Awaited, parsed, with_deadline, with_label};
use super::routes::{HandlerResult, Route, RouteId, Routes, possible_withdrawals, withdrawal_of};
use super::shared::{Outgoing, Phase, Shared};
use crate::bus::Deadline;
use crate::conversation::{QuestionKind, calls_off};
use crate::filter::Filter;
use crate::message::{Message, Verb};
use crate::net::{Error, lock};
use crate::syntax::{Builder, ExprBuf, Name, Performative, to_expr};

/// How long the client waits for the facilitator to answer a request of the client's own.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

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

fn addressed(verb: &str, receiver: Option<&str>) -> Builder {
    let message = Performative::builder(verb);
    match receiver {
        Some(name) => message.param("receiver", name),
        None => message,
    }
}

impl Agent {
    pub(super) fn downgrade(&self) -> WeakAgent {
        let (shared, routes) = (self.shared.clone(), self.routes.clone());
        WeakAgent { shared, routes, outgoing: self.outgoing.downgrade() }
    }

    // Sending.

    /// Queues any message, without waiting to learn whether it is delivered. If the facilitator
    /// refuses it, the `error` goes to the handlers.
    pub async fn send(&self, message: Performative) -> Result<(), Error> {
        self.queue(message.clone()).await?;
        self.note_sent(message);
        Ok(())
    }

    /// Records what a message has set up, withdrawn or called off.
    fn note_sent(&self, message: Performative) {
        lock(&self.shared.session).record(&message);
        if message.get("in-reply-to").is_some()
            && let Some(call) = Some(parsed(message)).filter(calls_off)
        {
            lock(&self.shared.session).call_off(&call);
            lock(&self.shared.replies).call_off(&call);
        }
    }

    pub(super) async fn queue(&self, message: Performative) -> Result<(), Error> {
        if *self.shared.phase.borrow() != Phase::Connected {
            return Err(Error::Offline);
        }
        self.outgoing.send(Outgoing::Message(message)).await.map_err(|_| Error::Offline)
    }

    fn await_replies(&self, labels: Vec<Name>, question: Awaited) -> Result<Answers, Error> {
        Answers::new(self.shared.clone(), labels, question)
    }

    /// Waits until the mail has come that is now waiting at the facilitator.
    async fn catch_up(&self) {
        let (label, probe) = self.shared.new_probe();
        if let Ok(mut answers) = self.await_replies(vec![label], Awaited::for_facilitator())
            && self.queue(probe).await.is_ok()
        {
            let _ = timeout(PROBE_TIMEOUT, answers.next()).await;
        }
    }

    /// Sends a message, and waits until the facilitator has accepted or refused it. If it is to be
    /// stored, accepted means on disk. Several calls at once share a commit.
    pub async fn send_confirmed(&self, message: Performative) -> Result<(), Error> {
        let receipt = ExprBuf::from(self.shared.new_label());
        // A refusal quotes the message's own label, if it has one.
        let labels = [Some(receipt.as_expr()), message.get("reply-with")];
        let labels = labels.into_iter().flatten().map(|label| Name::from(&*label.text()));
        let mut answers = self.await_replies(labels.collect(), Awaited::for_facilitator())?;
        self.queue(message.set("receipt", receipt.as_expr())).await?;
        answers.next().await?;
        self.note_sent(message);
        Ok(())
    }

    /// Tells one agent or group, or with no receiver, whoever has subscribed.
    pub async fn tell(
        &self,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        self.send(addressed("tell", receiver).param("content", content).build()?).await
    }

    // Answering.

    /// Answers a question: a `request` or a command with `reply`, and any other with `tell`. For
    /// another verb or more parameters, [`send`](Self::send) what [`Message::reply`] builds.
    pub async fn reply(
        &self,
        question: &Message,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        let is_query = question.verb().is_query() && question.verb() != Verb::Evaluate;
        let answer = question.reply(if is_query { "tell" } else { "reply" });
        self.queue(answer.param("content", content).build()?).await
    }

    /// Answers a question with all of its matches, in the form that its verb asks for.
    ///
    /// A `stream-all` gets each as a row, and then `eos`. An `ask-all` gets them as one list. Any
    /// other question gets the first, or `sorry` if there is none.
    pub async fn reply_all<T: Serialize>(
        &self,
        question: &Message,
        matches: impl IntoIterator<Item = T>,
    ) -> Result<(), Error> {
        let mut matches = matches.into_iter().map(|found| to_expr(&found));
        if QuestionKind::of(question.verb()) == QuestionKind::Stream {
            for row in matches {
                self.reply(question, row?).await?;
            }
            self.queue(question.reply("eos").build()?).await
        } else if matches!(question.verb(), Verb::AskAll | Verb::AskAbout) {
            self.reply(question, ExprBuf::list(matches.collect::<Result<Vec<_>, _>>()?)).await
        } else if let Some(first) = matches.next() {
            self.reply(question, first?).await
        } else {
            self.decline(question).await
        }
    }

    /// Answers a question with `sorry`.
    pub async fn decline(&self, question: &Message) -> Result<(), Error> {
        self.queue(question.reply("sorry").build()?).await
    }

    // Asking.

    /// Sends any question, with a label of its own if it has none, and returns its answers.
    ///
    /// A question for a group waits for every member if it has a `:timeout`, or is an `ask-all` or a
    /// `stream-all`.
    pub async fn ask(&self, question: Performative) -> Result<Answers, Error> {
        let (question, label) = with_label(question, || self.shared.new_label());
        let (awaited, timer) = Awaited::new(&question);
        let mut answers = self.await_replies(vec![label], awaited)?;
        self.queue(question).await?;
        answers.start_timer(timer);
        Ok(answers)
    }

    /// As [`ask`](Self::ask), with this deadline in place of any `:timeout` and `:retries`.
    pub async fn ask_within(
        &self,
        question: Performative,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        self.ask(with_deadline(&question, deadline.into())).await
    }

    /// Asks for one match, of one agent or with no receiver, of any that offers it. For other
    /// parameters, use [`ask_within`](Self::ask_within) and [`Answers::first`].
    pub async fn ask_one(
        &self,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, Error> {
        let question = addressed("ask-one", receiver).param("content", content).build()?;
        self.ask_within(question, deadline).await?.first().await
    }

    /// Asks a group, or with no receiver, everyone who may know.
    pub async fn ask_all(
        &self,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        let question = addressed("ask-all", receiver).param("content", content).build()?;
        self.ask_within(question, deadline).await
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

    /// Asks for the unaddressed messages that pass `filter`, which is in any of the three
    /// spellings, and has `handler` take them.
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

    // Leaving.

    /// Takes no new questions, lets the handlers finish the mail that has come, sends their replies,
    /// and leaves. A handler must not wait for this, since it would be waiting for itself.
    pub async fn close(&self) {
        let drain_and_leave = async {
            self.drain().await;
            // If this fails, the connection's task has ended already.
            let _ = self.outgoing.send(Outgoing::Leave).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = self.closed() => {}
            () = drain_and_leave => {}
        }
    }

    /// As [`close`](Self::close), but after `limit` it stops the handlers and leaves at once. Those
    /// who still wait for an answer are then told that it has left. Returns whether all was done.
    pub async fn close_within(&self, limit: Duration) -> bool {
        let is_done = timeout(limit, self.close()).await.is_ok();
        if !is_done {
            self.shared.aborted.cancel();
            self.closed().await;
        }
        is_done
    }

    async fn drain(&self) {
        // Unaddressed questions go to other providers from now on. A durable agent's wait for it.
        if !self.shared.is_durable {
            let adverts = lock(&self.shared.session).adverts();
            for advert in adverts {
                let _ = self.send(withdrawal_of(&advert)).await;
            }
        }
        // What the facilitator has already accepted for this agent counts as having come.
        if self.shared.has_name && !lock(&self.routes).is_empty() {
            self.catch_up().await;
        }
        let done = lock(&self.shared.inbox).begin_closing();
        self.shared.may_read.notify_one();
        let _ = done.await;
    }

    /// Waits until the agent has left for good.
    pub async fn closed(&self) {
        let mut phases = self.shared.phase.subscribe();
        _ = phases.wait_for(|phase| *phase == Phase::Closed).await;
    }

    /// Waits until the agent has left, and every handle on it, its answers or its mail is dropped.
    pub(in crate::net) fn into_unused(self) -> impl Future<Output = ()> + use<> {
        let mut phases = self.shared.phase.subscribe();
        async move { while phases.changed().await.is_ok() {} }
    }
}
