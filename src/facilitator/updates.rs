//! Changes on this node that other nodes have to hear of.
//!
//! The parts of the facilitator only note what has changed. The cluster collects the notes, so no
//! other part knows whether there are other nodes, or how they are told.

use super::context::ReturnAddress;
use super::directory::Tenure;
use crate::conversation::Failure;
use crate::message::Message;
use crate::router::AgentId;
use crate::syntax::Name;

#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(super) enum Update {
    /// An agent has taken a name here, or has registered it again.
    Arrived(AgentId),
    /// An agent's status, skills, tap or conversations have changed.
    Changed(AgentId),
    /// An agent has left. It `stays` if it is durable and only away.
    Left { agent: AgentId, name: Name, tenure: Tenure, stays: bool },
    /// A subscription or advert has been made by the message `source`, or without one has ended.
    Interest { agent: AgentId, number: u64, source: Option<Message> },
    /// A group has been defined.
    Group { name: Name, parent: Option<Name> },
    /// A value of a conversation's shared state has been set.
    State { conversation: Name, key: Name },
    /// An agent here has failed to answer a question that another node keeps.
    Failed { responder: Name, asker: ReturnAddress, failure: Failure, is_reply_lost: bool },
    /// A subscription of an agent on another node has missed an update from here.
    Missed { agent: AgentId, number: u64, failure: Failure },
}
