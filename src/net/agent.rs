//! The client.

mod answers;
mod builder;
mod driver;
mod handlers;
mod question;
mod session;
mod timer;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, watch};

pub use answers::Answers;
pub use builder::AgentBuilder;
pub use handlers::HandlerResult;

use super::{Error, lock};
use crate::bus::Deadline;
use crate::conversation::ReplyAddress;
use crate::filter::{Filter, FilterError};
use crate::message::{Message, Slot, Verb};
use crate::syntax::{Builder, Expr, ExprBuf, Name, Performative, Writer};
use answers::Awaited;
use handlers::Handlers;
use question::Question;
use session::SessionState;

const PROBE_PREFIX: &str = "probe-";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Connected,
    Reconnecting,
    Closed,
}

/// The state that the connection's task shares with every `Agent` handle.
struct Shared {
    phase: watch::Sender<Phase>,
    awaited: Mutex<Awaited>,
    handlers: Mutex<Handlers>,
    session: Mutex<SessionState>,
    /// A random part of every label, so that an answer to an earlier holder of this name is not
    /// taken for an answer to this agent.
    label_prefix: u32,
    labels: AtomicU64,
    is_durable: bool,
}

impl Shared {
    fn new_label(&self) -> String {
        format!("k{:x}-{}", self.label_prefix, self.labels.fetch_add(1, Relaxed))
    }

    /// A label for the request with which a question's timer probes the facilitator.
    fn new_probe_label(&self) -> Name {
        format!("{PROBE_PREFIX}{}", self.new_label()).as_str().into()
    }

    fn answers_probe(&self, message: &Message) -> bool {
        let rest = message.reply_to().and_then(|label| label.strip_prefix(PROBE_PREFIX));
        rest.is_some_and(|rest| rest.starts_with(&format!("k{:x}-", self.label_prefix)))
    }

    /// The `ack` of a message, if it needs one.
    fn confirmation(&self, message: &Message) -> Option<Performative> {
        if !self.is_durable {
            return None;
        }
        let number = message.indexed().get(Slot::Delivery)?;
        Some(Writer::message("ack").key("delivery").expr(number).finish_message())
    }
}

/// An agent connected to a facilitator. A clone is another handle on the same agent, which
/// leaves when the last is dropped.
///
/// Its handlers run one at a time, in the order that mail arrives. A question that no handler
/// takes is declined with `sorry`. If the connection breaks, calls fail with
/// [`Error::Offline`] until the agent is back with its names, subscriptions and adverts.
#[derive(Clone)]
pub struct Agent {
    shared: Arc<Shared>,
    /// The queue to the connection's task. `None` asks it to close the connection.
    outgoing: mpsc::Sender<Option<Performative>>,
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

fn question(
    verb: &str,
    receiver: Option<&str>,
    content: ExprBuf,
    deadline: Deadline,
) -> Result<Performative, Error> {
    let question =
        addressed(verb, receiver).param("timeout", deadline.timeout.as_secs_f64().max(1e-6));
    let question =
        if deadline.retries > 0 { question.param("retries", deadline.retries) } else { question };
    Ok(question.param("content", content).build()?)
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

    /// Queues any message, without waiting to learn whether it is delivered. If the facilitator
    /// refuses it, the `error` goes to the handlers.
    pub async fn send(&self, message: Performative) -> Result<(), Error> {
        self.queue(message.clone()).await?;
        lock(&self.shared.session).record(&message);
        Ok(())
    }

    async fn queue(&self, message: Performative) -> Result<(), Error> {
        if *self.shared.phase.borrow() != Phase::Connected {
            return Err(Error::Offline);
        }
        self.outgoing.send(Some(message)).await.map_err(|_| Error::Offline)
    }

    fn new_label(&self) -> ExprBuf {
        self.shared.new_label().as_str().into()
    }

    /// Sends a message, and waits until the facilitator has accepted or refused it. If it is to be
    /// stored, accepted means on disk. Several calls at once share a commit.
    pub async fn send_confirmed(&self, message: Performative) -> Result<(), Error> {
        let receipt = self.new_label();
        // A refusal quotes the message's own label, if it has one.
        let labels = [Some(receipt.as_expr()), message.get("reply-with")];
        let labels = labels.into_iter().flatten().map(|label| Name::from(&*label.text()));
        let mut answers = Answers::new(self, labels.collect(), Question::default())?;
        self.queue(message.set("receipt", receipt.as_expr())).await?;
        answers.next().await?;
        lock(&self.shared.session).record(&message);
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

    /// Answers a question: a `request` or a command with `reply`, and any other with `tell`.
    pub async fn reply(
        &self,
        question: &Message,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        let is_query = question.verb().is_query() && question.verb() != Verb::Evaluate;
        let mut answer =
            ReplyAddress::of(question).begin(if is_query { "tell" } else { "reply" }, None);
        self.queue(answer.key("content").expr(content.into().as_expr()).finish_message()).await
    }

    /// Answers a question with `sorry`.
    pub async fn decline(&self, question: &Message) -> Result<(), Error> {
        self.queue(ReplyAddress::of(question).begin("sorry", None).finish_message()).await
    }

    /// Sends any question, with a label of its own if it has none, and returns its answers.
    pub async fn ask(&self, question: Performative) -> Result<Answers, Error> {
        let label_of = |message: Expr<'_>| {
            message.get("reply-with").filter(|it| !it.is("nil")).map(ExprBuf::from)
        };
        let (outer, inner) =
            (label_of(question.as_expr()), question.get("content").and_then(label_of));
        let (label, is_labelled) = match (Verb::of(question.verb()), outer, inner) {
            // Recruits answer under the inner label, so the outer message gets the same.
            (Verb::RecruitOne | Verb::RecruitAll, _, Some(inner)) => (inner, false),
            // These wrappers only carry the question that is inside them.
            (Verb::Broadcast | Verb::Forward, None, Some(inner)) => (inner, true),
            (_, Some(outer), _) => (outer, true),
            _ => (self.new_label(), false),
        };
        let question =
            if is_labelled { question } else { question.set("reply-with", label.as_expr()) };
        let labels = vec![Name::from(&*label.as_expr().text())];
        let mut answers = Answers::new(self, labels, Question::new(&question))?;
        self.queue(question).await?;
        answers.start_timer();
        Ok(answers)
    }

    /// Asks for one match, of one agent or with no receiver, of any that offers it.
    pub async fn ask_one(
        &self,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, Error> {
        let mut answers =
            self.ask(question("ask-one", receiver, content.into(), deadline.into())?).await?;
        answers.next().await?.ok_or(Error::NoProvider)
    }

    /// Asks a group, or with no receiver, everyone who may know.
    pub async fn ask_all(
        &self,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        self.ask(question("ask-all", receiver, content.into(), deadline.into())?).await
    }

    /// Has `handler` take the mail that passes `filter`. The first handler that fits is the one
    /// that runs. If it fails or panics on a question, the asker gets an `error`.
    pub fn on<F>(
        &self,
        filter: Filter,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        lock(&self.shared.handlers).add(filter, handler);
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
        let invalid = |error: FilterError| Error::Options(error.to_string());
        self.on(filter.parse().map_err(invalid)?, handler);
        // A filter in JSON is sent as a string.
        let spelled = match filter.parse::<ExprBuf>() {
            Ok(expr) if !filter.trim_start().starts_with('{') => expr,
            _ => ExprBuf::string(filter),
        };
        self.send_confirmed(Performative::builder("subscribe").param("filter", spelled).build()?)
            .await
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
        self.on(Filter::advert(&offer), handler);
        self.send_confirmed(Performative::builder("advertise").param("content", offer).build()?)
            .await
    }

    /// Sends what is queued, leaves, and waits until the handlers have had the last mail.
    /// A handler must not wait for this, since it would be waiting for itself.
    pub async fn close(&self) {
        // If this fails, the connection's task has ended already.
        let _ = self.outgoing.send(None).await;
        self.closed().await;
    }

    /// Waits until the agent has left for good.
    pub async fn closed(&self) {
        self.clone().into_closed().await;
    }

    /// As `closed`, but without keeping the agent from leaving.
    pub(super) fn into_closed(self) -> impl Future<Output = ()> + use<> {
        let mut phases = self.shared.phase.subscribe();
        async move { _ = phases.wait_for(|phase| *phase == Phase::Closed).await }
    }
}
