//! The library's errors as the exceptions of `kqmlkit.errors`.

use std::fmt::Display;
use std::io;

use kqml::Diagnostic;
use kqml::bus::Failure;
use kqml::net::Error;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn exception<'py>(py: Python<'py>, maker: &str, arguments: impl PyCallArgs<'py>) -> PyErr {
    let made = py.import("kqmlkit.errors").and_then(|errors| errors.call_method1(maker, arguments));
    made.map_or_else(|error| error, PyErr::from_value)
}

pub fn invalid(why: impl Display) -> PyErr {
    PyValueError::new_err(why.to_string())
}

pub fn syntax(py: Python<'_>, found: &Diagnostic) -> PyErr {
    exception(py, "ParseError", (found.to_string(), found.line(), found.column()))
}

pub fn refused(py: Python<'_>, reason: &str, text: String) -> PyErr {
    exception(py, "_refused", (reason, text))
}

/// The failure of one agent in a round.
pub fn failed(py: Python<'_>, agent: &str, failure: &Failure) -> PyErr {
    exception(py, "_failed", (failure.reason(), format!("{agent}: {failure}")))
}

pub fn network(py: Python<'_>, error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Io(_, cause) => io::Error::new(cause.kind(), text).into(),
        Error::Offline => exception(py, "Offline", (text,)),
        Error::Undelivered(_) => exception(py, "Undelivered", (text,)),
        Error::NoProvider => exception(py, "NoProvider", (text,)),
        Error::Declined(agent) => exception(py, "Declined", (text, agent.as_str())),
        Error::Refused { reason, .. } => refused(py, &reason, text),
        Error::Failed(failure, _) => exception(py, "_failed", (failure.reason(), text)),
        Error::Options(_) | Error::Word(_) | Error::Value(_) => invalid(text),
        _ => exception(py, "KqmlError", (text,)),
    }
}
