//! An open question, whose answers Python reads one at a time.

use std::sync::{Arc, Mutex};

use kqml::net::{self, Error};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::errors::network;
use crate::message::Message;
use crate::runtime::{Operation, lock, take};

type Next = Result<Option<kqml::Message>, Error>;

/// The library's handle stays in a task, so that it is always dropped on the tokio thread.
#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Answers {
    /// Asks the task to put the next answer in `next`, and to say when it has.
    requests: mpsc::Sender<oneshot::Sender<()>>,
    next: Arc<Mutex<Option<Next>>>,
    closed: CancellationToken,
    process: u32,
}

impl Answers {
    pub fn new(mut answers: net::Answers) -> Self {
        let (requests, mut requested) = mpsc::channel::<oneshot::Sender<()>>(1);
        let (next, closed) = (Arc::new(Mutex::new(None)), CancellationToken::new());
        let slot = next.clone();
        tokio::spawn(closed.clone().run_until_cancelled_owned(async move {
            while let Some(ready) = requested.recv().await {
                if lock(&slot).is_none() {
                    let answer = answers.next().await;
                    *lock(&slot) = Some(answer);
                }
                let _ = ready.send(());
            }
        }));
        Answers { requests, next, closed, process: std::process::id() }
    }
}

#[pymethods]
impl Answers {
    /// Waits until `take` has something to give.
    fn ready(&self) -> Operation {
        let requests = self.requests.clone();
        Operation::new(async move {
            let (ready, is_ready) = oneshot::channel();
            // Both fail only after `close`.
            let _ = requests.send(ready).await;
            let _ = is_ready.await;
            Ok(())
        })
    }

    /// The next answer, or `None` at the end.
    fn take(&self, py: Python<'_>) -> PyResult<Option<Message>> {
        match take(&self.next) {
            _ if self.closed.is_cancelled() => Ok(None),
            Some(next) => Ok(next.map_err(|error| network(py, error))?.map(Message::from)),
            None => Err(PyRuntimeError::new_err("two threads or tasks are reading these answers")),
        }
    }

    fn close(&self) {
        // In a forked child, the question is the parent's.
        if self.process == std::process::id() {
            self.closed.cancel();
        }
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        self.close();
        if self.process != std::process::id() {
            // Dropping the last sender would wake a task whose thread this process does not have.
            std::mem::forget(self.requests.clone());
        }
    }
}
