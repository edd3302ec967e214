//! Whole Prolog, run by SWI-Prolog as a sandboxed child process.
//!
//! [`Program::load`] makes a [`KnowledgeBase`] from a Prolog program. It is run by our own solver
//! if that is enough for it, and otherwise by `swipl`, if that is on the PATH.
//!
//! ```
//! use kqml::swipl::{Engine, Program};
//!
//! let loaded = Program::new("parent(ann, bo).").load()?;
//! assert_eq!((loaded.base.len(), loaded.engine), (1, Engine::Builtin));
//! # Ok::<(), kqml::swipl::Error>(())
//! ```

mod process;
mod session;
mod sources;

use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use crate::knowledge::engine::{EngineError, Listing};
use crate::knowledge::{KnowledgeBase, Limits};
use crate::syntax::{Diagnostic, Encoding, Printable};
use process::Log;
use session::{Remark, Session, Swipl};
use sources::Sources;

/// What answers a base's questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Our own solver of pure logic.
    Builtin,
    /// SWI-Prolog.
    Swipl,
}

impl FromStr for Engine {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "builtin" => Ok(Engine::Builtin),
            "swipl" => Ok(Engine::Swipl),
            _ => Err("an engine is builtin or swipl"),
        }
    }
}

/// Why a program could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Our own reader found a syntax error, or the base is full.
    #[error(transparent)]
    Syntax(#[from] Diagnostic),
    /// SWI-Prolog found a syntax error.
    #[error("{0}")]
    SwiplSyntax(Note),
    /// `swipl` could not be started.
    #[error("cannot run swipl: {0}; install SWI-Prolog, and put it on the PATH")]
    Start(io::Error),
    /// Loading passed a limit.
    #[error("{}", Printable(.0))]
    Load(String),
}

/// What is wrong with one line of a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Note {
    /// The file that the line is in, if that is one that the program consults.
    pub file: Option<PathBuf>,
    /// The line, counted from 1.
    pub line: u64,
    /// The cause.
    pub why: String,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}, ", Printable(&file.display().to_string()))?;
        }
        write!(f, "line {}: {}", self.line, Printable(&self.why))
    }
}

/// A program that has been loaded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The base that answers from it.
    pub base: KnowledgeBase,
    /// What runs it.
    pub engine: Engine,
    /// The clauses and directives that were not taken.
    pub skipped: Vec<Note>,
    /// Why our own solver runs it, although it needs more than that has.
    pub fallback: Option<Error>,
}

/// A Prolog program, and how to load it.
#[must_use]
pub struct Program<'a> {
    text: &'a str,
    path: Option<&'a Path>,
    encoding: Encoding,
    limits: Limits,
    engine: Option<Engine>,
    log: Log,
}

impl<'a> Program<'a> {
    /// The program with this text. It can consult no files.
    pub fn new(text: &'a str) -> Self {
        let log = Arc::new(|line: &str| tracing::info!("Prolog prints: {line}"));
        let (encoding, limits) = Default::default();
        Program { text, path: None, encoding, limits, engine: None, log }
    }

    /// Says which file the text is from. It may then consult the files in that folder and below,
    /// which are in this encoding.
    pub fn file(self, path: &'a Path, encoding: Encoding) -> Self {
        Program { path: Some(path), encoding, ..self }
    }

    /// Sets the base's limits. For SWI-Prolog, a step is 5 µs.
    pub fn limits(self, limits: Limits) -> Self {
        Program { limits, ..self }
    }

    /// Decides what runs it. With `None`, which is the default, that depends on what it needs.
    pub fn engine(self, engine: Option<Engine>) -> Self {
        Program { engine, ..self }
    }

    /// Gives each line that the program prints to `log`, in place of `tracing`.
    pub fn on_print(self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Program { log: Arc::new(log), ..self }
    }

    /// Loads it. A base that SWI-Prolog runs waits for it in [`KnowledgeBase::handle`].
    pub fn load(self) -> Result<Loaded, Error> {
        if self.engine == Some(Engine::Swipl) {
            return self.load_in_swipl();
        }
        let own = self.load_in_solver();
        if self.engine.is_some() || own.as_ref().is_ok_and(|own| !own.base.needs_whole_prolog()) {
            return Ok(own?);
        }
        match (self.load_in_swipl(), own) {
            (Ok(loaded), _) => Ok(loaded),
            (Err(error), Ok(own)) => Ok(Loaded { fallback: Some(error), ..own }),
            // Where both readers stop at one place, ours can show it.
            (Err(Error::SwiplSyntax(note)), Err(own))
                if note.file.is_none() && note.line <= own.line() =>
            {
                Err(own.into())
            }
            (Err(error @ Error::SwiplSyntax(_)), Err(_)) => Err(error),
            (Err(_), Err(own)) => Err(own.into()),
        }
    }

    fn load_in_solver(&self) -> Result<Loaded, Diagnostic> {
        let mut base = KnowledgeBase::with_limits(self.limits);
        let skipped = base.add_prolog(self.text)?.into_iter();
        let skipped = skipped.map(|(line, why)| Note { file: None, line, why: why.to_string() });
        Ok(Loaded { base, engine: Engine::Builtin, skipped: skipped.collect(), fallback: None })
    }

    fn load_in_swipl(&self) -> Result<Loaded, Error> {
        let sources = Sources::new(self.text, self.path, self.encoding, self.limits.max_fact_bytes);
        let mut session =
            Session::start(sources, self.limits, self.log.clone()).map_err(Error::Start)?;
        let outcome = session.load();
        let note = |Remark { file, line, text }| {
            let source = session.sources.get(file).filter(|_| file > 0);
            Note { file: source.and_then(|it| it.path.clone()), line, why: text }
        };
        let (clauses, warnings) = outcome.map_err(|error| match &error {
            EngineError::Syntax(text) if let Some(remark) = Remark::read(text) => {
                let text = format!("syntax error: {}", remark.text);
                Error::SwiplSyntax(note(Remark { text, ..remark }))
            }
            _ => Error::Load(error.to_string()),
        })?;
        let program = Listing { clauses, is_whole: warnings.is_empty() };
        let skipped = warnings.into_iter().map(note).collect();
        let base =
            KnowledgeBase::with_engine(self.limits, Box::new(Swipl(session.into())), &program);
        let base = base.map_err(|error| Error::Load(error.to_string()))?;
        Ok(Loaded { base, engine: Engine::Swipl, skipped, fallback: None })
    }
}
