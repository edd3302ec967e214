//! One pass over a transcript or log: to iterate it, lint it or draw it.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use kqml::Timestamp;
use kqml::diagram::{Diagram, Format};
use kqml::facilitator::Session;
use kqml::lint::Linter;
use kqml::recording::{self, Event};
use kqml::syntax::{Encoding, Reader};
use kqml::transcript::Transcript;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::declarations::Declared;
use crate::errors::{invalid, syntax};
use crate::findings::{self, Finding};
use crate::message::Message;

/// How many events are read between two looks for Ctrl-C.
const BATCH: usize = 4096;

#[pyclass(module = "kqmlkit._native")]
pub struct Recording(recording::Recording<Box<dyn Read + Send + Sync>>);

impl Recording {
    fn new(input: impl Read + Send + Sync + 'static, encoding: Encoding) -> Self {
        let reader = Reader::file().encoding(encoding);
        Recording(recording::Recording::new(Transcript::with_reader(Box::new(input), reader)))
    }

    /// Reads to the end without the GIL.
    fn each(&mut self, py: Python<'_>, mut visit: impl FnMut(Event) + Send) -> PyResult<()> {
        let mut read_batch = || -> io::Result<bool> {
            for _ in 0..BATCH {
                let Some(event) = self.0.next() else { return Ok(false) };
                visit(event?);
            }
            Ok(true)
        };
        while py.detach(&mut read_batch)? {
            py.check_signals()?;
        }
        Ok(())
    }
}

#[pymethods]
impl Recording {
    #[staticmethod]
    fn of_text(text: String) -> Self {
        Self::new(Cursor::new(text), Encoding::default())
    }

    #[staticmethod]
    fn of_file(path: PathBuf, encoding: &str) -> PyResult<Self> {
        Ok(Self::new(File::open(path)?, encoding.parse().map_err(invalid)?))
    }

    /// The next message with its line, time and receivers, or a `ParseError` with whether it is
    /// only a warning.
    fn read<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        for event in &mut self.0 {
            let found = match event? {
                Event::Message(record) => {
                    let time = record.time.map(|time| time.to_string());
                    let receivers = record.receivers.as_ref();
                    let receivers: Option<Vec<_>> =
                        receivers.map(|names| names.iter().map(|name| name.as_str()).collect());
                    let message = Message(record.written().clone());
                    (message, record.line, time, receivers).into_bound_py_any(py)
                }
                Event::Diagnostic(found) => {
                    (syntax(py, &found).into_value(py), found.is_warning()).into_bound_py_any(py)
                }
                _ => continue,
            };
            return found.map(Some);
        }
        Ok(None)
    }

    /// The findings, and how many open questions were dropped because there were too many.
    fn lint(
        &mut self,
        py: Python<'_>,
        declared: &Declared,
        protocol: Option<&str>,
        ontology: Option<&str>,
    ) -> PyResult<(Vec<Finding>, u64)> {
        let (mut linter, mut findings) = (Linter::new().declarations(&declared.0), Vec::new());
        if let Some(name) = protocol {
            linter = linter.assume_protocol(name);
        }
        if let Some(name) = ontology {
            linter = linter.assume_ontology(name);
        }
        self.each(py, |event| {
            if let Event::Diagnostic(found) = &event {
                findings.push(findings::of_diagnostic(found));
            }
            findings.extend(linter.add(&event).into_iter().map(findings::of_lint));
        })?;
        findings.extend(linter.unfinished().map(findings::of_lint));
        Ok((findings, linter.forgotten()))
    }

    /// The sequence diagram, or `None` if there is no message.
    fn svg(&mut self, py: Python<'_>) -> PyResult<Option<String>> {
        let (mut diagram, mut session) =
            (Diagram::new(), Session::new(Timestamp::now()).without_inboxes());
        self.each(py, |event| match &event {
            Event::Message(record) if record.receivers.is_none() && !diagram.is_full() => {
                diagram.add(&session.play_record(record));
            }
            event => diagram.add_event(event),
        })?;
        Ok((!diagram.is_empty()).then(|| py.detach(|| diagram.draw(Format::Svg))))
    }
}
