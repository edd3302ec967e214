//! The queue that leads from the tokio thread back to Python.

use std::sync::mpsc;

use pyo3::prelude::*;

/// Something for Python to do. `None` ends the dispatching.
///
/// Each event is the end of an operation that Python began, the start of a handler, or a warning.
/// The last two have limits of their own, which bounds the queue.
pub type Event = Option<Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>>;

#[derive(Clone)]
pub struct Events(pub mpsc::Sender<Event>);

impl Events {
    /// Has `event` run in Python. Once the interpreter is exiting, it is dropped instead.
    pub fn push(&self, event: impl FnOnce(Python<'_>) -> PyResult<()> + Send + 'static) {
        let _ = self.0.send(Some(Box::new(event)));
    }
}
