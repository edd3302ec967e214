//! What the router is told of a question, and what it reports back.

use std::time::Duration;

use crate::conversation::{Ending, ReplyMode};
use crate::message::Message;
use crate::router::members::AgentId;
use crate::syntax::Name;

/// Where a question's answers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answers {
    /// To the asker's mailbox.
    Mailbox,
    /// To the router's owner, as events.
    Collected,
    /// To a broker, as events, but only while the agent that it asks for has room for them.
    Relayed,
    /// To the asker's node, which keeps the question itself. This node only finds whom they are for.
    Forwarded,
}

/// How to keep track of one question.
#[derive(Clone, Debug)]
pub(crate) struct Ask<T> {
    /// The agent that answers are addressed to.
    pub asker: AgentId,
    /// The agent whose breakers and quota the question uses. It is the asker, except under a broker.
    pub owner: AgentId,
    pub mode: ReplyMode,
    pub answers: Answers,
    /// The time that each attempt may take.
    pub timeout: Option<Duration>,
    pub retries: u32,
    /// Whether it stays open until its deadline even if nobody is left to answer.
    pub awaits_newcomers: bool,
    /// What the router's owner needs in order to act on the question's answers and its end.
    pub context: T,
}

impl<T> Ask<T> {
    /// A question with no deadline, whose answers go to the asker's mailbox.
    pub fn new(asker: AgentId, mode: ReplyMode, context: T) -> Self {
        Ask {
            asker,
            owner: asker,
            mode,
            answers: Answers::Mailbox,
            timeout: None,
            retries: 0,
            awaits_newcomers: false,
            context,
        }
    }
}

/// Names an open question. Ids sort by owner, then by whether there is a deadline, then by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QuestionId {
    pub owner: AgentId,
    pub is_timed: bool,
    pub serial: u64,
}

/// One responder's part in one open question.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Correlation {
    pub asker: AgentId,
    pub(super) question: QuestionId,
    /// The responder's place among those of the question.
    pub(super) responder: usize,
}

/// Whether a message answers a question.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Match {
    /// It answers none, and is an ordinary message.
    None,
    /// It answers this open question.
    Open(Correlation),
    /// Its question has ended, so it must not be delivered.
    Late,
    /// It answers a question of this asker's that ended before its sender was known. That happens
    /// only to questions which admit newcomers.
    Newcomer(AgentId),
}

impl Match {
    pub fn open(self) -> Option<Correlation> {
        if let Match::Open(question) = self { Some(question) } else { None }
    }
}

/// How a question ended.
#[derive(Debug)]
pub(crate) struct Outcome<T> {
    pub ask: Box<Ask<T>>,
    /// How each responder finished, in the order that it happened.
    pub endings: Vec<(Name, Ending)>,
    pub closure: Closure,
}

/// Why a question was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closure {
    /// A responder's own reply ended a direct question.
    Settled,
    /// No responder is left to wait for, because each has finished or failed. Every round ends so.
    Exhausted,
    /// The question's owner has left.
    Abandoned,
}

/// Something that the router's owner has to act on.
#[derive(Debug)]
pub(crate) enum Event<T> {
    /// An answer that goes to no mailbox.
    Answer { ask: Box<Ask<T>>, message: Message },
    /// The end of a question. Each question has exactly one.
    Closed(Outcome<T>),
}
