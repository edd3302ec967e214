//! The native half of the Python package `kqmlkit`. It converts values, and wraps the `kqml` crate.
//!
//! The tokio thread never calls Python. It queues events, and a Python thread takes them
//! (see `events`). So the interpreter can exit while agents are still open.

mod agent;
mod answers;
mod data;
mod declarations;
mod errors;
mod events;
mod facilitator;
mod feeds;
mod findings;
mod handlers;
mod knowledge;
mod message;
mod recording;
mod runtime;
mod values;
mod warnings;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        agent::Agent,
        answers::Answers,
        declarations::Declared,
        facilitator::Server,
        handlers::Call,
        knowledge::Facts,
        message::{Message, Pattern, parse},
        recording::Recording,
        runtime::{Operation, Runtime},
        values::{dumps, expr},
    };
}
