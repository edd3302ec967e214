//! The facts and rules that a knowledge base starts with.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use kqml::knowledge::{FactError, KnowledgeBase, Writers};
use kqml::swipl::{self, Engine, Loaded, Program};
use kqml::syntax::{Encoding, Reader};
use kqml::transcript::{Entry, Transcript};
use pyo3::prelude::*;

use crate::errors::{invalid, syntax};
use crate::runtime::{Runtime, take};
use crate::warnings;

#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Facts {
    base: Mutex<Option<KnowledgeBase>>,
    /// Why each sentence that is well formed could not be used.
    #[pyo3(get)]
    skipped: Vec<String>,
    /// What runs it: `builtin` or `swipl`.
    #[pyo3(get)]
    engine: &'static str,
    /// Why SWI-Prolog does not run it, although it needs more than our solver has.
    #[pyo3(get)]
    fallback: Option<String>,
}

impl Facts {
    pub fn take(&self) -> Option<KnowledgeBase> {
        take(&self.base)
    }
}

#[pymethods]
impl Facts {
    #[new]
    fn new(
        runtime: PyRef<'_, Runtime>,
        kif: &[u8],
        prolog: &[u8],
        path: Option<PathBuf>,
        encoding: &str,
        engine: Option<&str>,
    ) -> PyResult<Self> {
        let py = runtime.py();
        let engine = engine.map(str::parse).transpose().map_err(invalid)?;
        let encoding: Encoding = encoding.parse().map_err(invalid)?;
        let prolog = encoding.decode(prolog).map_err(|error| syntax(py, &error))?;
        let log = tracing::Dispatch::new(warnings::subscriber(runtime.events.clone()));
        let mut program = Program::new(&prolog).engine(engine).on_print(move |line| {
            tracing::dispatcher::with_default(&log, || tracing::warn!("Prolog prints: {line}"));
        });
        if let Some(path) = &path {
            program = program.file(path, encoding);
        }
        let Loaded { mut base, engine, skipped, fallback, .. } =
            py.detach(|| program.load()).map_err(|error| match error {
                swipl::Error::Syntax(found) => syntax(py, &found),
                other => invalid(other),
            })?;
        let mut skipped: Vec<_> = skipped.iter().map(ToString::to_string).collect();
        let mut sentences =
            Transcript::with_reader(kif, Reader::file().encoding(encoding).expressions(true));
        while let Some(entry) = sentences.next() {
            py.check_signals()?;
            match entry? {
                Entry::Expr(sentence) if sentence.as_expr().is_list() => match base.add(sentence) {
                    Err(FactError::Full) => return Err(invalid(FactError::Full)),
                    // SWI-Prolog would not know that a sentence is missing.
                    Err(why) if engine == Engine::Swipl => {
                        return Err(syntax(py, &sentences.diagnose(&why)));
                    }
                    Err(why) => skipped.push(format!("line {}: {why}", sentences.line())),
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
        let engine = if engine == Engine::Swipl { "swipl" } else { "builtin" };
        let fallback = fallback.map(|why| why.to_string());
        Ok(Facts { base: Mutex::new(Some(base)), skipped, engine, fallback })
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
