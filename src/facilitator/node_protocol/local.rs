//! The parts of the facilitator that the cluster acts on.

use crate::facilitator::core::Core;
use crate::facilitator::interests::Interests;
use crate::facilitator::receipts::Receipts;
use crate::router::{AgentId, Location, NodeId};

pub(super) struct Local<'a> {
    pub core: &'a mut Core,
    pub interests: &'a mut Interests,
    pub receipts: &'a mut Receipts,
}

/// This node's copy of the agent `name`, if that agent is on `node`.
pub(super) fn copy_on(core: &Core, node: NodeId, name: &str) -> Option<AgentId> {
    core.find(name).filter(|id| core.location(*id) == Some(Location::Remote(node)))
}

/// This node's copies of all the agents on `node`, in order of arrival.
pub(super) fn copies_on(core: &Core, node: NodeId) -> Vec<AgentId> {
    let mut agents = core.directory.agents();
    agents.retain(|id| core.location(*id) == Some(Location::Remote(node)));
    agents
}

/// The agent `name`, if it is connected to this node.
pub(super) fn holder_here(core: &Core, name: &str) -> Option<AgentId> {
    core.find(name).filter(|id| core.is_here(*id))
}
