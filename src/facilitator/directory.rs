//! The directory: connections, the agents on them, and groups.
//!
//! An agent's name, level and location are the router's to keep. The directory has the rest.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::groups::Groups;
use super::peer::Peer;
use super::refusal::Refusal;
use crate::message::Timestamp;
use crate::router::{AgentId, MailboxId, Table};
use crate::syntax::{Expr, ExprBuf, ExprKind, Name};

const MAX_NAME_BYTES: usize = 255;

pub(super) struct Connection {
    pub peer: Peer,
    /// Whether it has given an admin's token.
    pub is_admin: bool,
    /// Whether it speaks for an outsider, and so may use only the one name that it was given.
    pub is_confined: bool,
    /// Whether it has a tap, which keeps its agents out of rounds.
    pub has_tap: bool,
    /// Whether it has asked to be told which replies are matched to its questions.
    pub wants_matches: bool,
    /// Whether it is closed when its last name goes, since there is no socket whose end would do that.
    pub ends_with_its_names: bool,
    /// What the memory budget counts for its input that has yet to be handled.
    pub unfinished_bytes: usize,
    /// If it is in the middle of a large message: since when, and how much is counted for that.
    pub large_input: Option<(Timestamp, usize)>,
    /// What the budget counts for its output that is being written.
    pub output_bytes: usize,
    /// What the budget counts for its names and their groups.
    pub name_bytes: usize,
    /// Whether it has been closed to free memory.
    pub is_evicted: bool,
    /// Its agents, in the order that their names were taken.
    names: Vec<AgentId>,
    /// The agent with a generated name that it speaks as until it has a name of its own.
    anonymous: Option<AgentId>,
    is_retired: bool,
}

impl Connection {
    pub fn names(&self) -> &[AgentId] {
        &self.names
    }

    pub fn anonymous(&self) -> Option<AgentId> {
        self.anonymous
    }

    /// The agent that it speaks as when a message has no `:sender`.
    pub fn default_agent(&self) -> Option<AgentId> {
        self.names.first().copied().or(self.anonymous)
    }
}

/// How an agent came by its name. A later variant is a stronger hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tenure {
    /// The facilitator made the name up. Such an agent is left out of rounds and broadcasts.
    Generated,
    /// The agent used the name as `:sender`. Another connection's `register` displaces it.
    Used,
    Registered,
}

pub(super) struct Agent {
    pub tenure: Tenure,
    /// The agent that its unaddressed messages go to, while it has a pipe open.
    pub pipe: Option<Name>,
    /// What it last announced with `module-status`.
    pub status: Option<ExprBuf>,
    /// Set if it is a gateway to an agent of another protocol, with the skills known of that agent.
    pub skills: Option<Vec<String>>,
    /// Whether it is on another node, on a connection that has a tap.
    pub is_remote_tap: bool,
    /// Whether it is a name of another node's page.
    pub is_remote_page: bool,
    groups: IndexSet<Name>,
}

impl Agent {
    pub fn groups(&self) -> &IndexSet<Name> {
        &self.groups
    }
}

#[derive(Default)]
pub(super) struct Directory {
    connections: Table<MailboxId, Connection>,
    agents: Table<AgentId, Agent>,
    groups: Groups,
}

impl Directory {
    // Connections.

    pub fn add_connection(&mut self, id: MailboxId, peer: Peer) {
        let connection = Connection {
            peer,
            is_admin: false,
            is_confined: false,
            has_tap: false,
            wants_matches: false,
            ends_with_its_names: false,
            unfinished_bytes: 0,
            large_input: None,
            output_bytes: 0,
            name_bytes: 0,
            is_evicted: false,
            names: Vec::new(),
            anonymous: None,
            is_retired: false,
        };
        self.connections.insert(id, connection);
    }

    /// Stops listening to a connection, and leaves its agents on it for now.
    #[cfg(feature = "net")]
    pub fn stop_listening(&mut self, id: MailboxId) {
        if let Some(connection) = self.connections.get_mut(id) {
            connection.is_retired = true;
        }
    }

    /// Stops listening to a connection. Returns its agents, which are no longer on it.
    pub fn retire(&mut self, id: MailboxId) -> Vec<AgentId> {
        let Some(connection) = self.connections.get_mut(id) else { return Vec::new() };
        connection.is_retired = true;
        let mut agents = std::mem::take(&mut connection.names);
        agents.extend(connection.anonymous.take());
        agents
    }

    pub fn remove_connection(&mut self, id: MailboxId) {
        self.connections.remove(id);
    }

    pub fn connection(&self, id: MailboxId) -> Option<&Connection> {
        self.connections.get(id)
    }

    pub fn connection_mut(&mut self, id: MailboxId) -> Option<&mut Connection> {
        self.connections.get_mut(id)
    }

    /// Whether the connection exists, and its input is still listened to.
    pub fn is_open(&self, id: MailboxId) -> bool {
        self.connection(id).is_some_and(|connection| !connection.is_retired)
    }

    pub fn is_confined(&self, id: MailboxId) -> bool {
        self.connection(id).is_some_and(|connection| connection.is_confined)
    }

    pub fn peer(&self, id: MailboxId) -> Option<Peer> {
        Some(self.connection(id)?.peer)
    }

    pub fn connection_count(&self) -> usize {
        self.connections.len()
    }

    // Agents.

    pub fn add_agent(&mut self, id: AgentId, tenure: Tenure) {
        let agent = Agent {
            tenure,
            pipe: None,
            status: None,
            skills: None,
            is_remote_tap: false,
            is_remote_page: false,
            groups: IndexSet::new(),
        };
        self.agents.insert(id, agent);
    }

    /// Makes an agent one of a connection's.
    pub fn attach(&mut self, id: AgentId, to: MailboxId) {
        let Some((agent, connection)) = self.agents.get(id).zip(self.connections.get_mut(to))
        else {
            return;
        };
        match agent.tenure {
            Tenure::Generated => connection.anonymous = Some(id),
            Tenure::Used | Tenure::Registered => connection.names.push(id),
        }
    }

    /// Removes an agent from its groups, from the connection `on`, and from the directory.
    pub fn remove_agent(&mut self, id: AgentId, on: Option<MailboxId>) {
        self.leave_groups(id);
        self.agents.remove(id);
        if let Some(connection) = on.and_then(|on| self.connections.get_mut(on)) {
            connection.names.retain(|name| *name != id);
            connection.anonymous.take_if(|name| *name == id);
        }
    }

    pub fn agent(&self, id: AgentId) -> Option<&Agent> {
        self.agents.get(id)
    }

    pub fn agent_mut(&mut self, id: AgentId) -> Option<&mut Agent> {
        self.agents.get_mut(id)
    }

    /// Whether the agent has a name of its own, and not a generated one.
    pub fn is_named(&self, id: AgentId) -> bool {
        self.agent(id).is_some_and(|agent| agent.tenure != Tenure::Generated)
    }

    pub fn is_gateway(&self, id: AgentId) -> bool {
        self.agent(id).is_some_and(|agent| agent.skills.is_some())
    }

    /// Every agent, in order of arrival.
    pub fn agents(&self) -> Vec<AgentId> {
        self.agents.by_age().into_iter().map(|(id, _)| id).collect()
    }

    /// The agents that have names of their own, in order of arrival.
    pub fn named_agents(&self) -> Vec<AgentId> {
        self.first_named_agents(usize::MAX)
    }

    /// The first `most` of them. Only those are sorted.
    pub fn first_named_agents(&self, most: usize) -> Vec<AgentId> {
        let mut named: Vec<_> = self.unsorted_named_agents().collect();
        if named.len() > most {
            named.select_nth_unstable(most);
            named.truncate(most);
        }
        named.sort_unstable();
        named
    }

    pub fn unsorted_named_agents(&self) -> impl Iterator<Item = AgentId> {
        self.agents.iter().filter(|(_, agent)| agent.tenure != Tenure::Generated).map(|(id, _)| id)
    }

    pub fn agent_count(&self) -> usize {
        self.agents.len()
    }

    // Groups.

    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    pub fn define_group(&mut self, name: &Name, parent: Option<&Name>) -> Result<(), Refusal> {
        self.groups.define(name, parent)
    }

    pub fn join_groups(&mut self, id: AgentId, groups: impl IntoIterator<Item = Name>) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        for group in groups {
            self.groups.join(&group, id);
            agent.groups.insert(group);
        }
    }

    pub fn leave_groups(&mut self, id: AgentId) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        for group in agent.groups.drain(..) {
            self.groups.leave(&group, id);
        }
    }

    /// An agent's groups, and all groups above them.
    pub fn groups_of(&self, id: Option<AgentId>) -> IndexSet<Name> {
        let mut all = IndexSet::new();
        for own in id.and_then(|id| self.agent(id)).into_iter().flat_map(|agent| &agent.groups) {
            for group in self.groups.lineage(own) {
                if !all.insert(group.clone()) {
                    break;
                }
            }
        }
        all
    }

    /// Whether all that is left is what `define-group` made.
    pub fn has_no_agents(&self) -> bool {
        self.agents.len() == 0 && self.groups.are_only_defined()
    }
}

/// The name of an agent, group, topic or conversation, as a message gives it.
pub(super) fn to_name(expr: Expr<'_>) -> Result<Name, Refusal> {
    if !matches!(expr.kind(), ExprKind::Word | ExprKind::String) {
        return Err(Refusal::invalid("a name is a word or a string"));
    }
    checked_name(&expr.text())
}

pub(super) fn checked_name(name: &str) -> Result<Name, Refusal> {
    match name.len() {
        0 => Err(Refusal::invalid("a name cannot be empty")),
        1..=MAX_NAME_BYTES => Ok(name.into()),
        _ => Err(Refusal::too_large(format!("a name can be at most {MAX_NAME_BYTES} bytes long"))),
    }
}
