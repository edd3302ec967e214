//! An agent. Whatever would wait is returned as an `Operation`.

use std::path::PathBuf;
use std::time::Duration;

use kqml::bus::{Failure, Round};
use kqml::net::{self, Error, Trust};
use kqml::{Bindings, Filter, Name};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{failed, invalid};
use crate::events::Events;
use crate::handlers::Handler;
use crate::knowledge::Facts;
use crate::message::Message;
use crate::runtime::{Operation, Runtime};

/// How long the facilitator may take to accept a message, an advert or a subscription.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(10);

#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Agent {
    agent: net::Agent,
    events: Events,
}

fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| invalid(format!("a timeout is a number of seconds, not {seconds}")))
}

fn until_accepted(sending: impl Future<Output = Result<(), Error>> + Send + 'static) -> Operation {
    Operation::new(async {
        let why = "the facilitator sent no receipt; one that is not `kqml` never does";
        let outcome = tokio::time::timeout(RECEIPT_TIMEOUT, sending).await;
        outcome.unwrap_or_else(|_| Err(Error::Failed(Failure::Timeout, why.into())))
    })
}

#[pymethods]
impl Agent {
    #[staticmethod]
    #[expect(clippy::too_many_arguments, reason = "they are keyword arguments in Python")]
    fn connect(
        runtime: &Runtime,
        address: String,
        name: Option<&str>,
        token: Option<&str>,
        groups: Vec<String>,
        tls: bool,
        tls_ca: Option<PathBuf>,
        concurrency: usize,
        facts: Option<&Facts>,
    ) -> Operation {
        let mut builder = net::Agent::builder().concurrency(concurrency);
        if let Some(name) = name {
            builder = builder.name(name);
        }
        if let Some(token) = token {
            builder = builder.token(token);
        }
        for group in &groups {
            builder = builder.group(group);
        }
        if let Some(facts) = facts.and_then(Facts::take) {
            builder = builder.knowledge(facts);
        }
        let events = runtime.events.clone();
        Operation::new(async move {
            if let Some(path) = tls_ca {
                builder = builder.tls(Trust::from_pem_file(&path)?);
            } else if tls {
                builder = builder.tls(Trust::system()?);
            }
            Ok(Agent { agent: builder.connect(&address).await?, events })
        })
    }

    fn send(&self, message: &Message, confirm: bool) -> Operation {
        let (agent, message) = (self.agent.clone(), message.0.clone());
        if confirm {
            until_accepted(async move { agent.send_confirmed(message).await })
        } else {
            Operation::new(async move { agent.send(message).await })
        }
    }

    fn ask_one(&self, question: &Message, timeout: f64) -> PyResult<Operation> {
        let (agent, question, limit) = (self.agent.clone(), question.0.clone(), duration(timeout)?);
        Ok(Operation::new(async move {
            agent.ask_within(question, limit).await?.first().await.map(Message::from)
        }))
    }

    fn ask(&self, question: &Message, timeout: f64) -> PyResult<Operation> {
        let (agent, question, limit) = (self.agent.clone(), question.0.clone(), duration(timeout)?);
        Ok(Operation::new(async move {
            let receiver = question.get("receiver").map(|name| Name::from(&*name.text()));
            let mut round = Round::default();
            // A question to one agent ends as a round of one does.
            match (agent.ask_within(question, limit).await?.finish().await, receiver) {
                (Err(Error::Declined(name)), _) => round.declined.push(name),
                (Err(Error::Failed(failure, _)), Some(name)) => round.failed.push((name, failure)),
                (outcome, _) => round = outcome?,
            }
            Ok(Finished(round))
        }))
    }

    fn answer(&self, pattern: String, begin: Py<PyAny>) -> Operation {
        let (agent, handler) = (self.agent.clone(), Handler::new(&self.events, begin));
        let run = move |agent, asked, bound: Bindings| handler.run(agent, asked, Some(bound));
        until_accepted(async move { agent.answer(&pattern, run).await })
    }

    fn listen(&self, verb: String, pattern: String, begin: Py<PyAny>) -> Operation {
        let (agent, handler) = (self.agent.clone(), Handler::new(&self.events, begin));
        let run = move |agent, heard, bound: Bindings| handler.run(agent, heard, Some(bound));
        until_accepted(async move { agent.listen(&verb, &pattern, run).await })
    }

    fn on(&self, filter: Option<&str>, begin: Py<PyAny>) -> PyResult<()> {
        let filter = filter.map_or(Ok(Filter::any()), str::parse).map_err(invalid)?;
        let handler = Handler::new(&self.events, begin);
        self.agent.on(filter, move |agent, message| handler.run(agent, message, None));
        Ok(())
    }

    fn withdraw(&self, pattern: String) -> Operation {
        let agent = self.agent.clone();
        until_accepted(async move { agent.withdraw(&pattern).await })
    }

    fn close(&self, timeout: f64) -> PyResult<Operation> {
        let (agent, limit) = (self.agent.clone(), duration(timeout)?);
        Ok(Operation::new(async move { Ok(agent.close_within(limit).await.is_ok()) }))
    }

    fn closed(&self) -> Operation {
        let agent = self.agent.clone();
        Operation::new(async move {
            agent.closed().await;
            Ok(())
        })
    }
}

/// Becomes a `kqmlkit.Round`.
struct Finished(Round);

impl<'py> IntoPyObject<'py> for Finished {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let answers: Vec<_> = self.0.answers.into_iter().map(Message::from).collect();
        let declined: Vec<_> = self.0.declined.iter().map(|name| name.as_str()).collect();
        let failures = PyDict::new(py);
        for (name, failure) in &self.0.failed {
            failures.set_item(name.as_str(), failed(py, name.as_str(), failure).into_value(py))?;
        }
        py.import("kqmlkit")?.call_method1("Round", (answers, declined, failures))
    }
}
