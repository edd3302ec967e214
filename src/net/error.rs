//! What goes wrong on the network.

use std::io;

use crate::conversation::{FACILITATOR, Failure, ReplyKind};
use crate::message::Message;
use crate::syntax::{Expr, InvalidWord, Name, Printable, ValueError};

/// Why a server cannot start, or why an agent's call failed. No variant carries an answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Input or output failed while doing what the text says.
    #[error("{}: {}", Printable(.0), .1)]
    Io(String, #[source] io::Error),
    /// The options cannot be used; the text says why.
    #[error("{}", Printable(.0))]
    Options(String),
    /// The connection to the facilitator is down. Whatever was under way may or may not have
    /// arrived.
    #[error("the connection to the facilitator is down")]
    Offline,
    /// The facilitator refused the message itself.
    #[error("the facilitator refused it ({}): {}", Printable(.reason), Printable(.comment))]
    #[non_exhaustive]
    Refused {
        /// Such as `invalid`, `name-taken`, `off-protocol` or `off-ontology`.
        reason: String,
        /// The facilitator's explanation.
        comment: String,
    },
    /// This agent understood, and has no answer.
    #[error("{} has no answer", Printable(.0.as_str()))]
    Declined(Name),
    /// No agent has subscribed to the question or advertised it.
    #[error("no agent offers to answer this")]
    NoProvider,
    /// The message did not get through, or its answer did not. The text says more.
    #[error("{} ({})", Printable(.1), .0.reason())]
    Failed(Failure, String),
    /// A message that `send` had written was refused, or may not have arrived. The text names it.
    #[error("{}", Printable(.0))]
    Undelivered(String),
    /// An answer was past the facilitator's limit. Its asker has been sent an `error`.
    #[error("the answer is too large: {}", Printable(.0))]
    AnswerTooLarge(String),
    /// The store cannot be used.
    #[error(transparent)]
    Store(#[from] crate::store::Error),
    /// A message could not be built.
    #[error(transparent)]
    Word(#[from] InvalidWord),
    /// A value could not be written as KQML, or read from it.
    #[error(transparent)]
    Value(#[from] ValueError),
}

impl Error {
    pub(crate) fn io(doing: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |error| Error::Io(doing.into(), error)
    }

    /// The error that a refusal or failure stands for: `sorry` and `error`, or FIPA's `refuse`,
    /// `failure` and `not-understood`. Any other message gives `None`.
    pub fn from_reply(reply: &Message) -> Option<Self> {
        let kind = ReplyKind::of(reply);
        if !kind.is_negative() {
            return None;
        }
        let text = |name| reply.performative().get(name).map(Expr::text);
        let comment = reply.comment().unwrap_or_default().into_owned();
        // The facilitator's own notice has a :reason. A reply that it brokers has :from instead.
        let (author, reason) = match text("from") {
            _ if !reply.sender().eq_ignore_ascii_case(FACILITATOR) => (reply.sender().into(), None),
            Some(provider) => (provider, None),
            None => (FACILITATOR.into(), text("reason")),
        };
        Some(match (kind, reason) {
            (ReplyKind::Refusal, Some(_)) => Error::NoProvider,
            (ReplyKind::Refusal, None) => Error::Declined(Name::from(&*author)),
            (_, Some(reason)) => match Failure::from_reason(&reason, &comment) {
                Some(failure) if comment.is_empty() => {
                    let said = failure.to_string();
                    Error::Failed(failure, said)
                }
                Some(failure) => Error::Failed(failure, comment),
                None => Error::Refused { reason: reason.into(), comment },
            },
            (_, None) => {
                let cause = if comment.is_empty() { "it gave no cause" } else { &comment };
                let said = format!("{author} failed: {cause}");
                Error::Failed(Failure::Remote(comment), said)
            }
        })
    }
}
