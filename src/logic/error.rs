//! Why a sentence cannot be used, or a question cannot be answered.

use crate::syntax::{Buffer, Diagnostic};

/// The cure for whatever Prolog has and the solver lacks.
pub(super) const INSTALL_SWIPL: &str = "install SWI-Prolog and use the engine swipl";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("a fact or goal is a list that starts with a word, such as (PRIX JET ?prix)")]
    NoPredicate,
    #[error("a fact cannot have a variable")]
    Variable,
    #[error("a fact cannot start with the operator `{0}`")]
    Operator(&'static str),
    /// It is well formed, and outside what the solver does.
    #[error("{0}")]
    Unsupported(String),
    /// It can have no answer, as with a division by zero.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    /// The text inside a string or a file cannot be read.
    #[error("{0}")]
    Syntax(#[from] Diagnostic),
}

/// An error about the place `offset` in `text`.
pub(crate) fn diagnose(text: &str, offset: usize, problem: &str) -> Diagnostic {
    let mut buffer = Buffer::default();
    buffer.extend(text.as_bytes());
    buffer.consume(text.len());
    buffer.diagnose(offset..offset + 1, problem)
}

pub(super) type Result<T> = std::result::Result<T, Error>;
