//! Gives a message to a Python handler, and sends what the handler returns or yields.

use std::num::Wrapping;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use kqml::net::{Agent, Error, HandlerResult};
use kqml::{Bindings, Expr, ExprBuf, MessageType, Performative, Verb};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::{Serialize, Serializer};
use tokio::sync::{mpsc, oneshot};

use crate::errors::invalid;
use crate::events::Events;
use crate::feeds::Feeds;
use crate::message::{Message, bindings_to_python};
use crate::runtime::{Operation, lock};
use crate::values::from_python;

/// What a handler has done. After `Detach` and `Row`, it goes on.
enum Step {
    /// It is a generator that answers a standing question, so other handlers may run.
    Detach,
    /// The sender learns when the row has gone, and is dropped if no more are wanted.
    Row(ExprBuf, oneshot::Sender<()>),
    End(Outcome),
}

/// With no items, `reply_all` sends a stream its `eos`, and an `ask-if` its `untell`.
const NO_MORE: [ExprBuf; 0] = [];

enum Outcome {
    Nothing,
    Content(ExprBuf),
    Matches(Vec<ExprBuf>),
    Reply(Performative),
    Declined(String),
    /// The message does not fit the handler's hints.
    Invalid(String),
    Failure(String),
}

fn is_standing(message: &kqml::Message) -> bool {
    message.is_question() && message.is_standing()
}

fn is_stream(message: &kqml::Message) -> bool {
    matches!(message.verb(), Verb::StreamAll | Verb::StreamAbout)
}

/// One run of a handler. Python ends it with `finish`, `finish_matches`, `decline`, `reject` or
/// `fail`.
#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Call {
    message: kqml::Message,
    bindings: Option<Bindings>,
    /// Python waits for each row to go, so few steps are ever queued.
    steps: mpsc::UnboundedSender<Step>,
    /// What has been yielded for a question that takes one answer.
    matches: Mutex<Vec<ExprBuf>>,
}

impl Call {
    fn push(&self, step: Step) {
        // If nobody waits, the agent has left or the question has been called off.
        let _ = self.steps.send(step);
    }

    fn end(&self, outcome: Outcome) {
        self.push(Step::End(outcome));
    }
}

#[pymethods]
impl Call {
    #[getter]
    fn message(&self) -> Message {
        self.message.clone().into()
    }

    #[getter]
    fn bindings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.bindings.as_ref().map_or(Ok(PyDict::new(py)), |bound| bindings_to_python(py, bound))
    }

    #[getter]
    fn is_standing(&self) -> bool {
        is_standing(&self.message)
    }

    fn finish(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.end(match value.cast::<Message>() {
            Ok(reply)
                if self.message.is_question() && reply.get().0.get("in-reply-to").is_none() =>
            {
                return Err(invalid(
                    "this Message answers nothing; build it with message.reply(...)",
                ));
            }
            Ok(reply) => Outcome::Reply(reply.get().0.clone()),
            Err(_) if value.is_none() || !self.message.is_question() => Outcome::Nothing,
            Err(_) => Outcome::Content(from_python(value)?),
        });
        Ok(())
    }

    fn detach(&self) {
        self.push(Step::Detach);
    }

    /// Takes a value that was yielded. If it is a row or an update, this returns the operation that
    /// waits until it has gone, and says whether more are wanted.
    fn add(&self, value: &Bound<'_, PyAny>) -> PyResult<Option<Operation>> {
        let found = from_python(value)?;
        if !(self.is_standing() || self.message.is_question() && is_stream(&self.message)) {
            lock(&self.matches).push(found);
            return Ok(None);
        }
        let (sent, is_sent) = oneshot::channel();
        self.push(Step::Row(found, sent));
        Ok(Some(Operation::new(async { Ok(is_sent.await.is_ok()) })))
    }

    fn finish_matches(&self) {
        self.end(Outcome::Matches(std::mem::take(&mut lock(&self.matches))));
    }

    fn decline(&self, why: String) {
        self.end(Outcome::Declined(why));
    }

    fn reject(&self, why: String) {
        self.end(Outcome::Invalid(why));
    }

    fn fail(&self, why: String) {
        self.end(Outcome::Failure(why));
    }
}

/// A Python function that is given each `Call`, and must not block.
pub struct Handler {
    events: Events,
    feeds: Arc<Feeds>,
    begin: Arc<Py<PyAny>>,
}

impl Handler {
    pub fn new(events: &Events, feeds: &Arc<Feeds>, begin: Py<PyAny>) -> Self {
        Handler { events: events.clone(), feeds: feeds.clone(), begin: Arc::new(begin) }
    }

    pub fn run(
        &self,
        agent: Agent,
        message: kqml::Message,
        bindings: Option<Bindings>,
    ) -> Pin<Box<dyn Future<Output = HandlerResult> + Send>> {
        self.feeds.note(&message);
        let (sender, mut steps) = mpsc::unbounded_channel();
        let call =
            Call { message: message.clone(), bindings, steps: sender, matches: Mutex::default() };
        // The question may be called off before Python has found that the handler is a generator.
        let opened = is_standing(&message).then(|| self.feeds.open(&agent, &message));
        let begin = self.begin.clone();
        self.events.push(move |py| begin.call1(py, (call,)).map(drop));
        Box::pin(async move {
            loop {
                match steps.recv().await.ok_or("the handler was stopped")? {
                    Step::Row(row, sent) => {
                        send_row(&agent, &message, row).await?;
                        let _ = sent.send(());
                    }
                    Step::End(outcome) => return send(&agent, &message, outcome).await,
                    Step::Detach => break,
                }
            }
            let open = opened.ok_or("the question is not a standing one")??;
            tokio::spawn(async move {
                open.token().run_until_cancelled(feed(&agent, &message, steps)).await;
            });
            Ok(())
        })
    }
}

/// Sends the updates of a standing question, and then its end.
async fn feed(agent: &Agent, asked: &kqml::Message, mut steps: mpsc::UnboundedReceiver<Step>) {
    let sending = async {
        // Each update is confirmed, so the feed stops once its asker has gone.
        while let Some(step) = steps.recv().await {
            match step {
                Step::Row(update, sent) => {
                    let update = asked.reply("tell").param("content", update).build()?;
                    agent.send_confirmed(update).await?;
                    let _ = sent.send(());
                }
                Step::End(Outcome::Matches(_)) => {
                    return Ok(agent.send_confirmed(asked.reply("eos").build()?).await?);
                }
                Step::End(outcome) => return send(agent, asked, outcome).await,
                Step::Detach => {}
            }
        }
        HandlerResult::Err("the handler was stopped".into())
    };
    if let Err(error) = sending.await
        && let Ok(failure) = explained(asked.reply("error"), &error.to_string())
    {
        // If this fails too, the question is over already.
        let _ = agent.send_confirmed(failure).await;
    }
}

fn explained(reply: kqml::syntax::Builder, why: &str) -> Result<Performative, Error> {
    let reply = if why.is_empty() { reply } else { reply.param("comment", ExprBuf::string(why)) };
    Ok(reply.build()?)
}

/// An item of a stream that is not complete yet.
enum Item {
    Row(ExprBuf),
    /// It cannot be written, so `reply_all` stops here and sends no `eos`.
    More,
}

const MORE: &str = "more rows may follow";

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Item::Row(row) => row.serialize(out),
            Item::More => Err(serde::ser::Error::custom(MORE)),
        }
    }
}

/// Sends one row of a stream, if it fits the question.
async fn send_row(agent: &Agent, asked: &kqml::Message, row: ExprBuf) -> Result<(), Error> {
    match agent.reply_all(asked, [Item::Row(row), Item::More].map(Wrapping)).await {
        Err(Error::Value(stop)) if stop.to_string() == MORE => Ok(()),
        outcome => outcome,
    }
}

/// Whether `content` is a sentence with the same first word as the question's.
fn is_about(asked: &kqml::Message, content: Expr<'_>) -> bool {
    let head = asked.content_expr().and_then(|goal| goal.item(0));
    head.is_some() && head == content.item(0)
}

/// Whether `content` is a list of such sentences.
fn lists_sentences(asked: &kqml::Message, content: Expr<'_>) -> bool {
    content.is_list() && content.items().all(|item| is_about(asked, item))
}

async fn send(agent: &Agent, asked: &kqml::Message, outcome: Outcome) -> HandlerResult {
    let is_command = asked.kind() == MessageType::Command
        || asked.verb() == Verb::Request
        || asked.performative().verb().eq_ignore_ascii_case("accept-proposal");
    match outcome {
        Outcome::Failure(why) => return Err(why.into()),
        Outcome::Invalid(why) if !asked.is_question() => return Err(why.into()),
        Outcome::Reply(reply) => agent.send(reply).await?,
        _ if !asked.is_question() => {}
        Outcome::Invalid(why) => {
            agent.send(explained(asked.reply("error").param("reason", "invalid"), &why)?).await?;
        }
        Outcome::Declined(why) => agent.send(explained(asked.reply("sorry"), &why)?).await?,
        Outcome::Nothing if is_command => agent.reply(asked, ExprBuf::list(["ok"])).await?,
        Outcome::Nothing => agent.decline(asked).await?,
        Outcome::Content(no)
            if asked.verb() == Verb::AskIf && no.as_expr().as_bool() == Some(false) =>
        {
            agent.reply_all(asked, NO_MORE).await?;
        }
        Outcome::Content(fact)
            if asked.verb() == Verb::AskIf && is_about(asked, fact.as_expr()) =>
        {
            agent.reply_all(asked, [fact]).await?;
        }
        Outcome::Content(facts)
            if matches!(asked.verb(), Verb::AskIf | Verb::AskAll)
                && lists_sentences(asked, facts.as_expr()) =>
        {
            agent
                .reply_all(asked, Vec::from_iter(facts.as_expr().items().map(Expr::to_buf)))
                .await?;
        }
        // A `tell` would say yes, whatever the value is.
        Outcome::Content(other)
            if asked.verb() == Verb::AskIf && other.as_expr().as_bool().is_none() =>
        {
            return Err(
                format!("to ask-if, return True, False or a sentence, and not {other}").into()
            );
        }
        Outcome::Content(row) if is_stream(asked) => {
            agent.reply(asked, row).await?;
            agent.reply_all(asked, NO_MORE).await?;
        }
        Outcome::Content(content) => agent.reply(asked, content).await?,
        Outcome::Matches(matches) => agent.reply_all(asked, matches).await?,
    }
    Ok(())
}
