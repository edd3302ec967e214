//! The reasons why a message does not arrive, or an answer does not come.

use super::declared::Violation;
use crate::syntax::Printable;

/// Why a message did not reach one agent, or why that agent's answer did not come.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// No agent has that name.
    #[error("no agent has this name")]
    UnknownAgent,
    /// The agent is known, but is not there. The text gives the cause, or is empty.
    #[error("it cannot be reached{}{}", if .0.is_empty() { "" } else { ": " }, Printable(.0))]
    Unreachable(String),
    /// A transport or a gateway's peer refused or lost the message. The text says which.
    #[error("{}", cause_or(.0, "the message could not be sent"))]
    SendFailed(String),
    /// The agent left with the question unanswered.
    #[error("it left without answering")]
    Disconnected,
    /// The deadline passed.
    #[error("it did not answer in time")]
    Timeout,
    /// The agent reported an error, with this comment.
    #[error("it failed: {}", cause_or(.0, "it gave no cause"))]
    Remote(String),
    /// Too many requests to it have failed in a row, so this one was not sent.
    #[error("it has failed too often, so calls to it are suspended for a while")]
    CircuitOpen,
    /// Its mailbox has no room.
    #[error("its mailbox is full")]
    MailboxFull,
    /// The channel refused the message, for this reason.
    #[error("{}", cause_or(.0, "the message was not authorized"))]
    NotAuthorized(String),
    /// A limit was reached; the text says which.
    #[error("{}", cause_or(.0, "a limit was reached"))]
    TooLarge(String),
    /// The message is off a declared protocol or ontology.
    #[error("{0}")]
    Violation(Box<Violation>),
}

/// A failure's comment, or what its kind alone says if it came without one.
fn cause_or<'a>(comment: &'a str, otherwise: &'a str) -> Printable<'a> {
    Printable(if comment.is_empty() { otherwise } else { comment })
}

impl Failure {
    /// `Unreachable`, with no more to say of the cause.
    pub(crate) const UNREACHABLE: Failure = Failure::Unreachable(String::new());

    /// The failure of a message that a store did not take.
    #[cfg(feature = "net")]
    pub(crate) fn not_stored(why: &str) -> Self {
        Failure::SendFailed(format!("it could not be stored: {why}"))
    }

    /// One failure of each kind but `Violation`. Those that take a comment have this one.
    pub(crate) fn kinds(comment: &str) -> impl Iterator<Item = Failure> {
        use Failure::*;
        let plain = [UnknownAgent, Disconnected, Timeout, CircuitOpen, MailboxFull];
        let explained = [Unreachable, SendFailed, Remote, NotAuthorized, TooLarge]
            .map(|kind| kind(comment.into()));
        plain.into_iter().chain(explained)
    }

    /// The failure that a `:reason` stands for.
    pub(crate) fn from_reason(reason: &str, comment: &str) -> Option<Failure> {
        Self::kinds(comment).find(|failure| failure.reason() == reason)
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn is_violation(&self) -> bool {
        matches!(self, Failure::Violation(_))
    }

    /// What it says of its cause, beyond its kind.
    pub(crate) fn comment(&self) -> &str {
        use Failure::*;
        match self {
            Unreachable(comment)
            | SendFailed(comment)
            | Remote(comment)
            | NotAuthorized(comment)
            | TooLarge(comment) => comment,
            Violation(violation) => violation.comment(),
            _ => "",
        }
    }

    /// The word for it in KQML's `:reason`.
    pub fn reason(&self) -> &'static str {
        match self {
            Failure::UnknownAgent => "unknown-agent",
            Failure::Unreachable(_) => "unreachable",
            Failure::SendFailed(_) => "send-failed",
            Failure::Disconnected => "disconnected",
            Failure::Timeout => "timeout",
            Failure::Remote(_) => "remote-error",
            Failure::CircuitOpen => "circuit-open",
            Failure::MailboxFull => "mailbox-full",
            Failure::NotAuthorized(_) => "not-authorized",
            Failure::TooLarge(_) => "too-large",
            Failure::Violation(violation) => violation.code(),
        }
    }
}
