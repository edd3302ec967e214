//! Gives a message to a Python handler, and sends what the handler returns.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use kqml::net::{Agent, HandlerResult};
use kqml::{Bindings, ExprBuf, Performative, Verb};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokio::sync::oneshot;

use crate::errors::invalid;
use crate::events::Events;
use crate::message::{Message, bindings_to_python};
use crate::runtime::take;
use crate::values::from_python;

enum Outcome {
    Nothing,
    Content(ExprBuf),
    Matches(Vec<ExprBuf>),
    Reply(Performative),
    Failure(String),
}

/// One run of a handler. Python ends it with `finish`, `finish_with_all` or `fail`.
#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Call {
    message: kqml::Message,
    bindings: Option<Bindings>,
    outcome: Mutex<Option<oneshot::Sender<Outcome>>>,
}

impl Call {
    fn end(&self, outcome: Outcome) {
        if let Some(waiting) = take(&self.outcome) {
            // If nobody waits, the agent has left.
            let _ = waiting.send(outcome);
        }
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

    fn finish_with_all(&self, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        self.end(Outcome::Matches(values.iter().map(from_python).collect::<PyResult<_>>()?));
        Ok(())
    }

    fn fail(&self, why: String) {
        self.end(Outcome::Failure(why));
    }
}

/// A Python function that is given each `Call`, and must not block.
pub struct Handler {
    events: Events,
    begin: Arc<Py<PyAny>>,
}

impl Handler {
    pub fn new(events: &Events, begin: Py<PyAny>) -> Self {
        Handler { events: events.clone(), begin: Arc::new(begin) }
    }

    pub fn run(
        &self,
        agent: Agent,
        message: kqml::Message,
        bindings: Option<Bindings>,
    ) -> Pin<Box<dyn Future<Output = HandlerResult> + Send>> {
        let (sender, outcome) = oneshot::channel();
        let call = Call { message: message.clone(), bindings, outcome: Mutex::new(Some(sender)) };
        let begin = self.begin.clone();
        self.events.push(move |py| begin.call1(py, (call,)).map(drop));
        Box::pin(async move {
            let outcome = outcome.await.map_err(|_| "the handler was stopped")?;
            send(&agent, &message, outcome).await
        })
    }
}

async fn send(agent: &Agent, asked: &kqml::Message, outcome: Outcome) -> HandlerResult {
    let is_stream = matches!(asked.verb(), Verb::StreamAll | Verb::StreamAbout);
    match outcome {
        Outcome::Failure(why) => return Err(why.into()),
        Outcome::Reply(reply) => agent.send(reply).await?,
        _ if !asked.is_question() => {}
        Outcome::Nothing => agent.decline(asked).await?,
        // A stream needs its `eos`, even after one row.
        Outcome::Content(row) if is_stream => agent.reply_all(asked, [row]).await?,
        Outcome::Content(content) => agent.reply(asked, content).await?,
        Outcome::Matches(matches) => agent.reply_all(asked, matches).await?,
    }
    Ok(())
}
