//! Declared ontologies and protocols.

use kqml::protocol::Declarations;
use kqml::syntax::{Encoding, Printable};
use pyo3::prelude::*;

use crate::errors::{invalid, refused, syntax};
use crate::findings::{self, Finding};
use crate::message::Message;

#[pyclass(module = "kqmlkit._native")]
pub struct Declared(pub Declarations);

#[pymethods]
impl Declared {
    #[new]
    fn new() -> Self {
        Declared(Declarations::new())
    }

    /// Takes the sound declarations in `source`, and returns its errors and warnings.
    fn read(&mut self, py: Python<'_>, source: &[u8], encoding: &str) -> PyResult<Vec<Finding>> {
        let encoding: Encoding = encoding.parse().map_err(invalid)?;
        let text = encoding.decode(source).map_err(|error| syntax(py, &error))?;
        Ok(py.detach(|| self.0.read(&text)).iter().map(findings::of_diagnostic).collect())
    }

    fn add_stock(&mut self, name: &str) -> bool {
        self.0.add_stock(name)
    }

    fn check(&self, py: Python<'_>, message: &Message, ontology: Option<&str>) -> PyResult<()> {
        let mut message = message.0.clone();
        if let Some(name) = ontology {
            if self.0.ontology(name).is_none() {
                return Err(invalid(format!("no ontology is declared as `{}`", Printable(name))));
            }
            if message.get("ontology").is_none() {
                message = message.with("ontology", name).map_err(invalid)?;
            }
        }
        let checked = self.0.check(&message.try_into().map_err(invalid)?);
        checked.map_err(|flaw| refused(py, flaw.code(), flaw.to_string()))
    }

    #[getter]
    fn protocols(&self) -> Vec<&str> {
        self.0.protocols().map(|protocol| protocol.name()).collect()
    }

    #[getter]
    fn ontologies(&self) -> Vec<&str> {
        self.0.ontologies().map(|ontology| ontology.name()).collect()
    }
}
