//! How a command ends.

use std::fmt::Display;
use std::process::ExitCode;

/// A command's exit status. The variants rise in severity, so `max` picks the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Success,
    /// A message was bad, nothing matched, or a question failed.
    Unsatisfied,
    /// The call was wrong, or input or output failed.
    Trouble,
    /// A server stopped, with the code that it was asked to give.
    Requested(u8),
}

impl Status {
    pub fn unsatisfied_if(condition: bool) -> Self {
        if condition { Status::Unsatisfied } else { Status::Success }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        ExitCode::from(match status {
            Status::Success => 0,
            Status::Unsatisfied => 1,
            Status::Trouble => 2,
            Status::Requested(code) => code,
        })
    }
}

/// Why a command cannot go on.
#[derive(Debug)]
pub enum Stop {
    /// Nobody reads the output any more.
    PipeClosed,
    Trouble(String),
    /// The cause has been shown already.
    Reported,
}

pub type Outcome<T = Status> = Result<T, Stop>;

impl Stop {
    pub fn about(subject: impl Display, error: impl Display) -> Self {
        Stop::Trouble(format!("{subject}: {error}"))
    }
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Stop::Trouble(error.to_string())
    }
}
