//! The client for programs that are not async. It runs the async one on a thread of its own,
//! so it must not be called from within an async runtime.
//!
//! ```no_run
//! use std::time::Duration;
//! use kqml::{expr, net::blocking::Agent};
//!
//! let buyer = Agent::connect("127.0.0.1:6200", "buyer")?;
//! let wanted = expr!("(PRIX JET ?prix)")?;
//! let round = buyer.ask_all(None, wanted, Duration::from_secs(5))?.finish()?;
//! println!("{} answered; these failed: {:?}", round.answers.len(), round.failed);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{self, Handle};

use super::agent::Task;
use super::{AgentBuilder, Error, HandlerResult, Server};
use crate::bus::{Deadline, Round};
use crate::filter::Filter;
use crate::message::Message;
use crate::syntax::Performative;

/// The blocking form of [`net::Agent`](super::Agent), which describes each method.
#[derive(Clone, Debug)]
pub struct Agent {
    inner: super::Agent,
    runtime: Handle,
}

/// The blocking form of [`net::Answers`](super::Answers). As an iterator, it gives each answer.
#[derive(Debug)]
pub struct Answers {
    inner: super::Answers,
    runtime: Handle,
}

/// The blocking form of [`net::Mail`](super::Mail): an iterator over the mail that no handler takes.
#[derive(Debug)]
pub struct Mail {
    inner: super::Mail,
    runtime: Handle,
}

/// Turns a blocking handler into one that an [`AgentBuilder`] takes. It runs on a thread of its own,
/// so it cannot stall the connection.
pub fn handler(
    handler: impl Fn(&Agent, Message) -> HandlerResult + Send + Sync + 'static,
) -> impl Fn(super::Agent, Message) -> Task + Send + Sync + 'static {
    let handler = pattern_handler(move |agent, message, ()| handler(agent, message));
    move |agent, message| handler(agent, message, ())
}

/// As [`handler`], for [`AgentBuilder::on_content`], [`AgentBuilder::answer`] and [`AgentBuilder::listen`].
pub fn pattern_handler<T: Send + 'static>(
    handler: impl Fn(&Agent, Message, T) -> HandlerResult + Send + Sync + 'static,
) -> impl Fn(super::Agent, Message, T) -> Task + Send + Sync + 'static {
    let handler = Arc::new(handler);
    move |inner, message, value| {
        let handler = handler.clone();
        let agent = Agent { inner, runtime: Handle::current() };
        let running = tokio::task::spawn_blocking(move || handler(&agent, message, value));
        Box::pin(async { running.await.map_err(|_| "the handler panicked")? })
    }
}

impl Agent {
    /// Connects and registers `name`.
    pub fn connect(address: &str, name: &str) -> Result<Self, Error> {
        Self::connect_with(super::Agent::builder().name(name), address)
    }

    /// Connects an agent that has a token, TLS, groups or handlers.
    pub fn connect_with(builder: AgentBuilder, address: &str) -> Result<Self, Error> {
        Self::start(builder.connect(address))
    }

    /// Attaches to a facilitator in this process, whose runtime must be running on another thread.
    pub fn attach(builder: AgentBuilder, server: &Server) -> Result<Self, Error> {
        Self::start(builder.attach(server))
    }

    fn start(joining: impl Future<Output = Result<super::Agent, Error>>) -> Result<Self, Error> {
        let cannot_start = || Error::io("cannot start the agent's thread");
        let runtime =
            runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start())?;
        let inner = runtime.block_on(joining)?;
        let agent = Agent { runtime: runtime.handle().clone(), inner: inner.clone() };
        // The runtime must outlive every call, since a timer panics once its runtime has stopped.
        let unused = inner.into_unused();
        std::thread::Builder::new()
            .name("kqml-agent".into())
            .spawn(move || runtime.block_on(unused))
            .map_err(cannot_start())?;
        Ok(agent)
    }

    fn wait<T>(&self, call: impl Future<Output = T>) -> T {
        self.runtime.block_on(call)
    }

    fn answers(
        &self,
        asking: impl Future<Output = Result<super::Answers, Error>>,
    ) -> Result<Answers, Error> {
        Ok(Answers { inner: self.wait(asking)?, runtime: self.runtime.clone() })
    }

    /// Sends any message, and waits until it is written.
    pub fn send(&self, message: Performative) -> Result<(), Error> {
        self.wait(self.inner.send(message))
    }

    /// As `send`, for many messages, which share writes.
    pub fn send_all(&self, messages: impl IntoIterator<Item = Performative>) -> Result<(), Error> {
        self.wait(self.inner.send_all(messages))
    }

    /// Fails if a message that `send` has written was refused or lost.
    pub fn flush(&self) -> Result<(), Error> {
        self.wait(self.inner.flush())
    }

    /// The value of this type that was given to the builder.
    pub fn state<T: 'static>(&self) -> Result<&T, Error> {
        self.inner.state()
    }

    /// Sends a message, and waits until the facilitator has accepted or refused it.
    pub fn send_confirmed(&self, message: Performative) -> Result<(), Error> {
        self.wait(self.inner.send_confirmed(message))
    }

    /// Tells one agent or group, or whoever has subscribed.
    pub fn tell(&self, receiver: Option<&str>, content: impl Serialize) -> Result<(), Error> {
        self.wait(self.inner.tell(receiver, content))
    }

    /// Answers a question.
    pub fn reply(&self, question: &Message, content: impl Serialize) -> Result<(), Error> {
        self.wait(self.inner.reply(question, content))
    }

    /// Answers a question with the items that fit it.
    pub fn reply_all<T: Serialize>(
        &self,
        question: &Message,
        items: impl IntoIterator<Item = T>,
    ) -> Result<(), Error> {
        self.wait(self.inner.reply_all(question, items))
    }

    /// Answers a question with `sorry`.
    pub fn decline(&self, question: &Message) -> Result<(), Error> {
        self.wait(self.inner.decline(question))
    }

    /// Sends any question.
    pub fn ask(&self, question: Performative) -> Result<Answers, Error> {
        self.answers(self.inner.ask(question))
    }

    /// Sends any question, with this deadline.
    pub fn ask_within(
        &self,
        question: Performative,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        self.answers(self.inner.ask_within(question, deadline))
    }

    /// Asks for one match.
    pub fn ask_one(
        &self,
        receiver: Option<&str>,
        content: impl Serialize,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, Error> {
        self.wait(self.inner.ask_one(receiver, content, deadline))
    }

    /// Asks a group, or everyone who may know.
    pub fn ask_all(
        &self,
        receiver: Option<&str>,
        content: impl Serialize,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        self.answers(self.inner.ask_all(receiver, content, deadline))
    }

    /// Has `handler` take the mail that passes `filter`.
    pub fn on(
        &self,
        filter: Filter,
        handler: impl Fn(&Agent, Message) -> HandlerResult + Send + Sync + 'static,
    ) {
        self.inner.on(filter, self::handler(handler));
    }

    /// Has `handler` take the messages with this verb whose content is a `T`.
    pub fn on_content<T: DeserializeOwned + Send + 'static>(
        &self,
        verb: &str,
        handler: impl Fn(&Agent, Message, T) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.inner.on_content(verb, pattern_handler(handler))
    }

    /// Asks for the unaddressed messages that pass `filter`.
    pub fn subscribe(
        &self,
        filter: &str,
        handler: impl Fn(&Agent, Message) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.wait(self.inner.subscribe(filter, self::handler(handler)))
    }

    /// Offers to handle messages like `offer`.
    pub fn advertise(
        &self,
        offer: Performative,
        handler: impl Fn(&Agent, Message) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.wait(self.inner.advertise(offer, self::handler(handler)))
    }

    /// Offers to answer queries about `pattern`.
    pub fn answer<T: DeserializeOwned + Send + 'static>(
        &self,
        pattern: &str,
        handler: impl Fn(&Agent, Message, T) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.wait(self.inner.answer(pattern, pattern_handler(handler)))
    }

    /// Subscribes to the messages with this verb whose content items `pattern`.
    pub fn listen<T: DeserializeOwned + Send + 'static>(
        &self,
        verb: &str,
        pattern: &str,
        handler: impl Fn(&Agent, Message, T) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.wait(self.inner.listen(verb, pattern, pattern_handler(handler)))
    }

    /// Takes back what was made with this filter, offer or pattern.
    pub fn withdraw(&self, subject: &str) -> Result<(), Error> {
        self.wait(self.inner.withdraw(subject))
    }

    /// The mail that no handler takes.
    pub fn mail(&self) -> Mail {
        Mail { inner: self.inner.mail(), runtime: self.runtime.clone() }
    }

    /// Finishes the mail that has come, sends what is queued, and leaves. Call this before the
    /// program ends.
    pub fn close(&self) -> Result<(), Error> {
        self.wait(self.inner.close())
    }

    /// As `close`, but it leaves after `limit` at the latest, and then fails. A
    /// blocking handler cannot be stopped, so one that is running goes on, and its calls fail.
    pub fn close_within(&self, limit: Duration) -> Result<(), Error> {
        self.wait(self.inner.close_within(limit))
    }

    /// Waits until the agent is connected. Returns false if it has left for good.
    pub fn connected(&self) -> bool {
        self.wait(self.inner.connected())
    }

    /// Waits until the agent has left for good.
    pub fn closed(&self) {
        self.wait(self.inner.closed());
    }
}

impl Answers {
    /// The first answer. If there is none, that is an error.
    pub fn first(&mut self) -> Result<Message, Error> {
        self.runtime.block_on(self.inner.first())
    }

    /// Waits for the end. Returns the answers not yet taken, and who was missing.
    pub fn finish(&mut self) -> Result<Round, Error> {
        self.runtime.block_on(self.inner.finish())
    }

    /// As the iterator's `next`, but it also gives progress such as `agree`.
    pub fn next_reply(&mut self) -> Result<Option<Message>, Error> {
        self.runtime.block_on(self.inner.next_reply())
    }

    /// The message that came last, such as the closing `eos`.
    pub fn last_message(&self) -> Option<&Message> {
        self.inner.last_message()
    }
}

impl Iterator for Answers {
    type Item = Result<Message, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.runtime.block_on(self.inner.next()).transpose()
    }
}

impl Iterator for Mail {
    type Item = Message;

    fn next(&mut self) -> Option<Message> {
        self.runtime.block_on(self.inner.next())
    }
}
