//! The tokio thread, and the operations that Python has it run.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use kqml::net::Error;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::errors::{invalid, network};
use crate::events::{Event, Events};
use crate::warnings;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes what is in a slot that may be used only once.
pub fn take<T>(slot: &Mutex<Option<T>>) -> Option<T> {
    lock(slot).take()
}

type Conversion = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// Work for the tokio thread, which `Runtime.start` begins.
#[pyclass(frozen, generic, module = "kqmlkit._native")]
pub struct Operation {
    work: Mutex<Option<Pin<Box<dyn Future<Output = Conversion> + Send>>>>,
    cancelled: CancellationToken,
}

impl Operation {
    pub fn new<T>(work: impl Future<Output = Result<T, Error>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let work = async {
            let outcome = work.await;
            Box::new(|py: Python<'_>| outcome.map_err(|error| network(py, error))?.into_py_any(py))
                as Conversion
        };
        Operation { work: Mutex::new(Some(Box::pin(work))), cancelled: CancellationToken::new() }
    }
}

#[pymethods]
impl Operation {
    fn cancel(&self) {
        self.cancelled.cancel();
    }
}

#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Runtime {
    tokio: tokio::runtime::Handle,
    pub events: Events,
    queued: Mutex<Option<mpsc::Receiver<Event>>>,
}

#[pymethods]
impl Runtime {
    #[new]
    fn new() -> PyResult<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let tokio = runtime.handle().clone();
        let (events, queued) = mpsc::channel();
        let warnings = warnings::subscriber(Events(events.clone()));
        std::thread::Builder::new().name("kqmlkit".into()).spawn(move || {
            let _listening = tracing::subscriber::set_default(warnings);
            runtime.block_on(std::future::pending::<()>());
        })?;
        Ok(Runtime { tokio, events: Events(events), queued: Mutex::new(Some(queued)) })
    }

    /// Begins an operation. Unless it is cancelled, `done(value, error)` is called at its end.
    fn start(&self, operation: &Operation, done: Py<PyAny>) -> PyResult<()> {
        let work = take(&operation.work).ok_or_else(|| invalid("it has been started already"))?;
        let (events, cancelled) = (self.events.clone(), operation.cancelled.clone());
        self.tokio.spawn(cancelled.run_until_cancelled_owned(async move {
            let convert = work.await;
            events.push(move |py| {
                let arguments = match convert(py) {
                    Ok(value) => (Some(value), None),
                    Err(error) => (None, Some(error.into_value(py))),
                };
                done.call1(py, arguments).map(drop)
            });
        }));
        Ok(())
    }

    /// Runs the events on this thread until `stop`. It waits for each without the GIL.
    fn dispatch(&self, py: Python<'_>) {
        let Some(mut queued) = take(&self.queued) else { return };
        loop {
            let waiting = &mut queued;
            let Ok(Some(event)) = py.detach(move || waiting.recv()) else { return };
            if let Err(error) = event(py) {
                error.write_unraisable(py, None);
            }
        }
    }

    fn stop(&self) {
        let _ = self.events.0.send(None);
    }
}
