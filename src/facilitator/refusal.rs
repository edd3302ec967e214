//! The reasons for which the facilitator refuses a message.

use crate::conversation::declared::Violation;
use crate::conversation::{DeadlineError, Failure};
use crate::filter::FilterError;
use crate::message::UnknownWord;
use crate::router::BusError;

/// Why a message was not accepted.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    /// The word for `:reason`.
    pub reason: &'static str,
    pub comment: String,
    pub closes_connection: bool,
    /// Set if the message is off a declared protocol or ontology.
    pub violation: Option<Box<Violation>>,
}

impl Refusal {
    #[cold]
    pub fn new(reason: &'static str, comment: impl Into<String>) -> Self {
        Refusal { reason, comment: comment.into(), closes_connection: false, violation: None }
    }

    pub fn invalid(comment: impl Into<String>) -> Self {
        Self::new("invalid", comment)
    }

    pub fn too_large(comment: impl Into<String>) -> Self {
        Self::new("too-large", comment)
    }

    pub fn not_authorized(comment: impl Into<String>) -> Self {
        Self::new("not-authorized", comment)
    }

    pub fn name_taken(comment: impl Into<String>) -> Self {
        Self::new("name-taken", comment)
    }

    /// The same refusal, after which the connection is closed.
    pub fn closing(self) -> Self {
        Refusal { closes_connection: true, ..self }
    }

    /// The refusal of a message that did not get through to `agent`.
    pub fn of(agent: &str, failure: &Failure) -> Self {
        Refusal { comment: format!("{agent}: {failure}"), ..failure.clone().into() }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let refusal = Self::new(failure.reason(), failure.to_string());
        match failure {
            Failure::Violation(violation) => Refusal { violation: Some(violation), ..refusal },
            _ => refusal,
        }
    }
}

impl From<BusError> for Refusal {
    fn from(error: BusError) -> Self {
        let reason = if matches!(error, BusError::NotAuthorized(_)) {
            "not-authorized"
        } else {
            "too-large"
        };
        Self::new(reason, error.to_string())
    }
}

impl From<FilterError> for Refusal {
    fn from(error: FilterError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<DeadlineError> for Refusal {
    fn from(error: DeadlineError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<UnknownWord> for Refusal {
    fn from(error: UnknownWord) -> Self {
        Self::invalid(error.to_string())
    }
}
