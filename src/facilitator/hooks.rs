//! The places where the protocol between nodes meets the rest of the facilitator.

use super::core::{Core, Mark};
use super::interests::Interests;
use super::refusal::Refusal;
use crate::message::Indexed;
use crate::router::{Location, MailboxId};

/// What the nodes say about the name that a message would take.
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(super) enum Claim {
    /// The message may go on, or has to be refused.
    Decided(Result<(), Refusal>),
    /// The message has been set aside, and will be handled when its connection's input is let go.
    Parked,
}

/// What the cluster can keep waiting on a connection.
#[derive(Clone, Copy)]
pub(super) enum Hold {
    /// Its messages, until a name has been claimed, or a durable agent's old node has its earlier mail.
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    Input,
    /// Its mail, behind a read barrier.
    Mail,
}

/// A node, as this one sees it.
#[derive(Clone, Debug)]
pub(crate) struct NodeInfo {
    pub id: String,
    pub address: String,
    /// The location of its agents, unless it is this node.
    pub location: Option<Location>,
    pub is_up: bool,
    pub agents: usize,
}

impl NodeInfo {
    pub fn is_own(&self) -> bool {
        self.location.is_none()
    }

    /// Whether an agent at this location is on this node.
    pub(super) fn hosts(&self, location: Option<Location>) -> bool {
        match location {
            Some(Location::Local(_)) => self.is_own(),
            _ => location.is_some() && location == self.location,
        }
    }

    pub fn state(&self) -> &'static str {
        match (self.is_own(), self.is_up) {
            (true, true) => "here",
            (true, false) => "isolated",
            (false, true) => "up",
            (false, false) => "unreachable",
        }
    }
}

pub(super) trait ClusterHooks {
    /// Called before a message is admitted.
    fn check_claim(&mut self, core: &Core, from: MailboxId, text: &Indexed) -> Claim;

    /// Called whenever the core may have noted updates, to pass them on to the other nodes.
    fn replicate(&mut self, core: &mut Core, interests: &Interests);

    /// Called when a message from a connection, or the end of its input, has been handled.
    fn after_input(&mut self, core: &mut Core, from: MailboxId, mark: Mark);

    /// Whether the cluster is keeping a connection's input or mail waiting.
    fn holds(&self, connection: MailboxId, what: Hold) -> bool;

    /// Called when the store has finished a batch, with each question that it handed to a reader,
    /// and each message that calls one off.
    #[cfg(feature = "net")]
    fn handle_commit(
        &mut self,
        core: &mut Core,
        result: &crate::router::CommitResult,
        questions: &[(crate::router::AgentId, crate::message::Message)],
    );

    /// Whether this node is in touch with NATS.
    #[cfg(feature = "web")]
    fn has_joined(&self) -> bool;

    /// This node, and then the others.
    fn nodes(&self, core: &Core) -> Vec<NodeInfo>;
}
