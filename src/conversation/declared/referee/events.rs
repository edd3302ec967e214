//! What the referee reports to its owner.

use std::sync::Arc;

use super::run::{Run, RunId, Sent};
use crate::conversation::ReplyAddress;
use crate::conversation::declared::protocol::Protocol;
use crate::syntax::Name;

/// A move that has been made.
#[derive(Clone, Debug)]
pub(crate) struct Played {
    pub run: RunId,
    pub protocol: Arc<Protocol>,
    pub from: usize,
    /// The move. There is none if an `error`, `not-understood` or `cancel` has ended the run.
    pub step: Option<usize>,
    pub is_first: bool,
    pub is_over: bool,
}

/// What has happened to a run without a message of its own, and has to be told to its agents.
#[derive(Clone, Debug)]
pub(crate) enum RunEvent {
    /// An `after` has led it from its state to `next`. If that is an end, it is over.
    Expired { run: RunView, next: usize },
    /// It is over, because this agent has left.
    Left { run: RunView, agent: Name },
    /// It is over, because a limit was reached.
    Limited { run: RunView, why: String },
}

/// A copy of what there is to know about a run.
#[derive(Clone, Debug)]
pub(crate) struct RunView {
    pub id: RunId,
    pub protocol: Arc<Protocol>,
    pub state: usize,
    /// The agent in each role, once that role has been used.
    pub agents: Vec<Option<Name>>,
    /// Its conversation, with no receiver and no label.
    pub address: ReplyAddress,
    /// Its messages that have a label, oldest first.
    pub labels: Vec<Sent>,
}

impl RunView {
    pub(super) fn of(id: RunId, run: &Run) -> Self {
        RunView {
            id,
            protocol: run.protocol.clone(),
            state: run.state,
            agents: run.agents.to_vec(),
            address: run.address.clone(),
            labels: run.labels.clone(),
        }
    }
}
