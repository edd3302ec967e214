//! The places where the protocol between nodes meets the rest of the facilitator.

use super::admin::NodeInfo;
use super::core::{Core, Mark};
use super::interests::Interests;
use super::refusal::Refusal;
use crate::bus::MailboxId;
use crate::message::Indexed;

/// What the nodes say about the name that a message would take.
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(super) enum Claim {
    /// The message may go on, or has to be refused.
    Decided(Result<(), Refusal>),
    /// The message has been set aside, and will be handled once the name has been claimed.
    Parked,
}

/// What the cluster can keep waiting on a connection.
#[derive(Clone, Copy)]
pub(super) enum Hold {
    /// Its messages, until a name has been claimed.
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    Input,
    /// Its mail, behind a read barrier.
    Mail,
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

    /// Called when the store has finished a batch, with each question that it handed to a reader.
    #[cfg(feature = "net")]
    fn handle_commit(
        &mut self,
        core: &mut Core,
        result: &crate::bus::CommitResult,
        questions: &[(crate::bus::AgentId, crate::message::Message)],
    );

    /// Whether this node is in touch with NATS.
    #[cfg(feature = "web")]
    fn has_joined(&self) -> bool;

    /// This node, and then the others.
    fn nodes(&self, core: &Core) -> Vec<NodeInfo>;
}
