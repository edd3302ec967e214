//! An agent. Whatever would wait is returned as an `Operation`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kqml::bus::{Deadline, Failure, Round};
use kqml::net::{self, Error, Trust};
use kqml::{Bindings, Filter, Name};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::answers::Answers;
use crate::errors::{failed, invalid};
use crate::events::Events;
use crate::feeds::Feeds;
use crate::handlers::Handler;
use crate::knowledge::Facts;
use crate::message::Message;
use crate::runtime::{Operation, Runtime};

#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Agent {
    agent: net::Agent,
    events: Events,
    feeds: Arc<Feeds>,
}

fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| invalid(format!("a timeout is a number of seconds, not {seconds}")))
}

impl Agent {
    fn handler(&self, begin: Py<PyAny>) -> Handler {
        Handler::new(&self.events, &self.feeds, begin)
    }

    /// `timeout` is a number of seconds, `None` for no deadline, or `...` for the library's choice.
    fn open(
        &self,
        question: &Message,
        timeout: &Bound<'_, PyAny>,
    ) -> PyResult<impl Future<Output = Result<net::Answers, Error>> + Send + use<>> {
        let (agent, question) = (self.agent.clone(), question.0.clone());
        let deadline = if timeout.is(timeout.py().Ellipsis()) {
            None
        } else {
            Some(timeout.extract::<Option<f64>>()?.map(duration).transpose()?)
        };
        Ok(async move {
            match deadline {
                None => agent.ask(question).await,
                Some(None) => agent.ask_within(question, Deadline::NONE).await,
                Some(Some(limit)) => agent.ask_within(question, limit).await,
            }
        })
    }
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
        durable: bool,
        facts: Option<&Facts>,
    ) -> Operation {
        let mut builder = net::Agent::builder().concurrency(concurrency);
        if let Some(name) = name {
            builder = builder.name(name);
        }
        if let Some(token) = token {
            builder = builder.token(token);
        }
        if durable {
            builder = builder.durable();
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
            Ok(Agent { agent: builder.connect(&address).await?, events, feeds: Feeds::new() })
        })
    }

    fn send(&self, message: &Message, confirm: bool) -> Operation {
        let (agent, message) = (self.agent.clone(), message.0.clone());
        if confirm {
            Operation::new(async move { agent.send_confirmed(message).await })
        } else {
            Operation::new(async move { agent.send(message).await })
        }
    }

    fn flush(&self) -> Operation {
        let agent = self.agent.clone();
        Operation::new(async move { agent.flush().await })
    }

    fn ask_one(&self, question: &Message, timeout: &Bound<'_, PyAny>) -> PyResult<Operation> {
        let asking = self.open(question, timeout)?;
        Ok(Operation::new(async { asking.await?.first().await.map(Message::from) }))
    }

    fn ask(&self, question: &Message, timeout: &Bound<'_, PyAny>) -> PyResult<Operation> {
        let asking = self.open(question, timeout)?;
        let receiver = question.0.get("receiver").map(|name| Name::from(&*name.text()));
        let is_standing =
            kqml::Message::try_from(question.0.clone()).is_ok_and(|it| it.is_standing());
        Ok(Operation::new(async move {
            let (mut answers, mut round) = (asking.await?, Round::default());
            // A standing question has no end to wait for. It is called off after its first update.
            let outcome = if is_standing {
                answers.next().await.map(|first| round.answers.extend(first))
            } else {
                answers.finish().await.map(|whole| round = whole)
            };
            // A question to one agent ends as a round of one does.
            match (outcome, receiver) {
                (Err(Error::Declined(name)), _) => round.declined.push(name),
                (Err(Error::Failed(failure, _)), Some(name)) => round.failed.push((name, failure)),
                (outcome, _) => outcome?,
            }
            Ok(Finished(round))
        }))
    }

    fn stream(&self, question: &Message, timeout: &Bound<'_, PyAny>) -> PyResult<Operation> {
        let asking = self.open(question, timeout)?;
        Ok(Operation::new(async { asking.await.map(Answers::new) }))
    }

    fn answer(&self, pattern: String, begin: Py<PyAny>) -> Operation {
        let (agent, handler) = (self.agent.clone(), self.handler(begin));
        let run = move |agent, asked, bound: Bindings| handler.run(agent, asked, Some(bound));
        Operation::new(async move { agent.answer(&pattern, run).await })
    }

    fn listen(&self, verb: String, pattern: String, begin: Py<PyAny>) -> Operation {
        let (agent, handler) = (self.agent.clone(), self.handler(begin));
        let run = move |agent, heard, bound: Bindings| handler.run(agent, heard, Some(bound));
        Operation::new(async move { agent.listen(&verb, &pattern, run).await })
    }

    fn on(&self, filter: Option<&str>, begin: Py<PyAny>) -> PyResult<()> {
        let filter = filter.map_or(Ok(Filter::any()), str::parse).map_err(invalid)?;
        let handler = self.handler(begin);
        self.agent.on(filter, move |agent, message| handler.run(agent, message, None));
        Ok(())
    }

    fn withdraw(&self, pattern: String) -> Operation {
        let agent = self.agent.clone();
        Operation::new(async move { agent.withdraw(&pattern).await })
    }

    fn close(&self, timeout: f64) -> PyResult<Operation> {
        let (agent, limit) = (self.agent.clone(), duration(timeout)?);
        Ok(Operation::new(async move {
            match agent.close_within(limit).await {
                // The caller chose the limit, and the senders of the mail that is left have been told.
                Err(Error::Failed(Failure::Timeout, _)) => Ok(()),
                outcome => outcome,
            }
        }))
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
