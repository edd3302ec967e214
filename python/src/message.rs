//! Messages and patterns.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use kqml::syntax::{Builder, Printable};
use kqml::{Bindings, Expr, ExprBuf, Performative};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{invalid, syntax};
use crate::values::{from_python, name_from_python, to_python};

/// A KQML message. It cannot be changed, and `str` of it is its wire form.
///
/// `Message("tell", content=[Word("open")], in_reply_to="q1")` builds one.
#[pyclass(frozen, eq, hash, mapping, module = "kqmlkit")]
#[derive(PartialEq)]
pub struct Message(pub Performative);

impl Hash for Message {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_expr().hash(state);
    }
}

impl From<kqml::Message> for Message {
    fn from(message: kqml::Message) -> Self {
        Message(message.performative().clone())
    }
}

/// Reads one message. Raises `ParseError` if the text is anything else.
#[pyfunction]
#[pyo3(signature = (text, /))]
pub fn parse(py: Python<'_>, text: &str) -> PyResult<Message> {
    text.parse().map(Message).map_err(|error| syntax(py, &error))
}

/// Adds Python's keyword arguments as parameters. `from_` is `:from`, and `None` is left out.
fn with_params(message: Builder, params: Option<&Bound<'_, PyDict>>) -> PyResult<Message> {
    let mut message = message.build().map_err(invalid)?;
    for (key, value) in params.into_iter().flatten() {
        if value.is_none() {
            continue;
        }
        let name = key.extract::<&str>()?.trim_end_matches('_').replace('_', "-");
        let is_data = ["content", "comment"].contains(&name.as_str());
        let value = if is_data { from_python(&value) } else { name_from_python(&value) };
        message = message.with(&name, value?).map_err(invalid)?;
    }
    Ok(Message(message))
}

impl Message {
    fn find(&self, name: &str) -> Option<Expr<'_>> {
        let name = name.strip_prefix(':').unwrap_or(name);
        self.0.get(name).or_else(|| self.0.get(&name.replace('_', "-")))
    }
}

#[pymethods]
impl Message {
    #[new]
    #[pyo3(signature = (verb, /, **params))]
    fn new(verb: &str, params: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        with_params(Performative::builder(verb), params)
    }

    /// The performative, such as `tell`, in lower case.
    #[getter]
    fn verb(&self) -> String {
        self.0.verb().to_ascii_lowercase()
    }

    /// The name in `:sender`, or None.
    #[getter]
    fn sender(&self) -> Option<Cow<'_, str>> {
        self.0.get("sender").map(Expr::text)
    }

    /// The name in `:receiver`, or None.
    #[getter]
    fn receiver(&self) -> Option<Cow<'_, str>> {
        self.0.get("receiver").map(Expr::text)
    }

    /// The `:content` as a Python value, or None.
    #[getter]
    fn content<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.get(py, "content", None)
    }

    /// The `:content` as a type, such as a dataclass. Raises `ValueError` if it is not one.
    #[pyo3(signature = (kind, /))]
    fn content_as<'py>(&self, kind: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = kind.py();
        let content = self.content(py)?.ok_or_else(|| invalid("the message has no :content"))?;
        py.import("kqmlkit._hints")?.call_method1("read_as", (kind, content))
    }

    /// All parameters, by their names in lower case and without the colon.
    #[getter]
    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let params = PyDict::new(py);
        for (name, value) in self.0.params() {
            let name = name.to_ascii_lowercase();
            if !params.contains(&name)? {
                params.set_item(name, to_python(py, value)?)?;
            }
        }
        Ok(params)
    }

    /// The value of a parameter, or `default`.
    #[pyo3(signature = (name, default = None))]
    fn get<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.find(name).map(|value| to_python(py, value)).transpose()?.or(default))
    }

    /// Builds a reply, with its receiver, label and conversation filled in.
    #[pyo3(signature = (verb, /, **params))]
    fn reply(&self, verb: &str, params: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let message = kqml::Message::try_from(self.0.clone()).map_err(invalid)?;
        with_params(message.reply(verb), params)
    }

    /// The message laid out on several lines.
    fn pretty(&self) -> String {
        format!("{:#}", self.0)
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.get(py, name, None)?.ok_or_else(|| PyKeyError::new_err(name.to_string()))
    }

    fn __contains__(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn __str__(&self) -> &str {
        self.0.as_str()
    }

    fn __repr__(&self) -> String {
        format!("<Message {}>", Printable(self.0.as_str()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (&str,))> {
        Ok((py.import("kqmlkit")?.getattr("parse")?, (self.0.as_str(),)))
    }
}

/// The values of a pattern's variables, by their names in lower case. `?unit-price` is `unit_price`.
pub fn bindings_to_python<'py>(
    py: Python<'py>,
    bindings: &Bindings,
) -> PyResult<Bound<'py, PyDict>> {
    let (all, values): (ExprBuf, _) = (bindings.to().map_err(invalid)?, PyDict::new(py));
    for (name, value) in all.as_expr().keywords() {
        values.set_item(name.to_ascii_lowercase().replace('-', "_"), to_python(py, value)?)?;
    }
    Ok(values)
}

/// A pattern for content, such as `(PRIX ?model ?prix)`.
#[pyclass(frozen, module = "kqmlkit")]
pub struct Pattern(kqml::Pattern);

#[pymethods]
impl Pattern {
    #[new]
    #[pyo3(signature = (text, /))]
    fn new(py: Python<'_>, text: &str) -> PyResult<Self> {
        text.parse::<ExprBuf>().map_err(|error| syntax(py, &error))?;
        text.parse().map(Pattern).map_err(invalid)
    }

    /// The values of the variables as a dict, or None if `value` does not match.
    #[pyo3(name = "match", signature = (value, /))]
    fn bind<'py>(&self, value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let bound = self.0.bind(from_python(value)?.as_expr());
        bound.map(|bindings| bindings_to_python(value.py(), &bindings)).transpose()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<Pattern {}>", Printable(&self.0.to_string()))
    }
}
