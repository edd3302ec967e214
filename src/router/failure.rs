//! The ways in which sending and asking go wrong. None of them carries a value.

use crate::conversation::Failure;
use crate::conversation::declared::Violation;
use crate::syntax::{Name, Printable};

/// Why a question to one agent has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The agent understood, and has no answer.
    #[error("{} declined", Printable(.0.as_str()))]
    Declined(Name),
    /// The agent could not be asked, or did not answer.
    #[error("no answer from {}: {}", Printable(.0.as_str()), .1)]
    Failed(Name, Failure),
}

/// Why the bus refused something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BusError {
    /// The message did not reach these recipients. Any others have it.
    #[error("not delivered to {}", list(.0))]
    Undelivered(Vec<(Name, Failure)>),
    /// The channel does not allow it, for this reason.
    #[error("{}", Printable(.0))]
    NotAuthorized(String),
    /// Another handle or channel has the name.
    #[error("the name `{}` is taken; choose another", Printable(.0))]
    NameTaken(String),
    /// No channel has the name. The second field lists those that exist.
    #[error("there is no channel `{}`; the channels are: {}", Printable(.0), Printable(.1))]
    NoSuchChannel(String, String),
    /// The message cannot be used as it is, for this reason.
    #[error("{}", Printable(.0))]
    Invalid(String),
    /// A table is full; the text says which.
    #[error("{0}")]
    Limit(String),
    /// The message is off a declared protocol or ontology, so nobody has it.
    #[error("{0}")]
    Violation(Box<Violation>),
}

fn list(failures: &[(Name, Failure)]) -> String {
    let each =
        failures.iter().map(|(name, failure)| format!("{}: {failure}", Printable(name.as_str())));
    each.collect::<Vec<_>>().join("; ")
}
