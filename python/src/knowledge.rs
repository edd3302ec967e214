//! The facts and rules that a knowledge base starts with.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use kqml::knowledge::{FactError, KnowledgeBase, Writers};
use kqml::syntax::{Encoding, Reader};
use kqml::transcript::{Entry, Transcript};
use pyo3::prelude::*;

use crate::errors::{invalid, syntax};
use crate::runtime::take;

#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Facts {
    base: Mutex<Option<KnowledgeBase>>,
    /// Why each sentence that is well formed could not be used.
    #[pyo3(get)]
    skipped: Vec<String>,
}

impl Facts {
    pub fn take(&self) -> Option<KnowledgeBase> {
        take(&self.base)
    }
}

#[pymethods]
impl Facts {
    #[new]
    fn new(py: Python<'_>, kif: &[u8], prolog: &[u8], encoding: &str) -> PyResult<Self> {
        let encoding: Encoding = encoding.parse().map_err(invalid)?;
        let prolog = encoding.decode(prolog).map_err(|error| syntax(py, &error))?;
        let mut base = KnowledgeBase::new();
        let mut unusable = base.add_prolog(&prolog).map_err(|error| syntax(py, &error))?;
        let mut sentences =
            Transcript::with_reader(kif, Reader::file().encoding(encoding).expressions(true));
        while let Some(entry) = sentences.next() {
            py.check_signals()?;
            match entry? {
                Entry::Expr(sentence) if sentence.as_expr().is_list() => match base.add(sentence) {
                    Err(FactError::Full) => return Err(invalid(FactError::Full)),
                    Err(why) => unusable.push((sentences.line(), why)),
                    Ok(()) => {}
                },
                Entry::Diagnostic(found) if !found.is_warning() => return Err(syntax(py, &found)),
                Entry::Diagnostic(_) | Entry::Text(_) => {}
                _ => {
                    let why = "a fact is a list such as (PRIX JET 120); give a file as a Path";
                    return Err(syntax(py, &sentences.diagnose(&why)));
                }
            }
        }
        let skipped = unusable.iter().map(|(line, why)| format!("line {line}: {why}")).collect();
        Ok(Facts { base: Mutex::new(Some(base)), skipped })
    }

    /// Says who may change the base, and where its changes are kept.
    fn share(&self, writers: Option<Vec<String>>, data: Option<PathBuf>) -> PyResult<()> {
        let mut base = self.base.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(base) = base.as_mut() else { return Ok(()) };
        if let Some(names) = writers {
            base.set_writers(Writers::named(names));
        }
        data.map_or(Ok(()), |folder| base.keep_in(folder).map_err(invalid))
    }
}
