//! The agents that the router knows, and where each one's mail goes.

use indexmap::IndexMap;

use super::broadcasts::Cursor;
use super::mail::MailboxId;
use super::policy::Recipient;
use super::table::{Registry, id};
use crate::message::Level;
use crate::syntax::{Caseless, Name};

id! {
    /// An agent, for as long as it holds its name.
    AgentId
}

/// Another node, for as long as this one knows of it.
#[cfg(feature = "cluster")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub(super) u64);

/// Where an agent is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    /// It is in this process, and reads this mailbox.
    Local(MailboxId),
    /// It is durable and has no connection, so its mail waits in the store.
    Away,
    /// It is connected to another node.
    #[cfg(feature = "cluster")]
    Remote(NodeId),
}

impl Location {
    pub fn mailbox(self) -> Option<MailboxId> {
        if let Location::Local(mailbox) = self { Some(mailbox) } else { None }
    }
}

#[derive(Debug)]
pub(crate) struct Member {
    pub name: Name,
    pub location: Location,
    pub level: Option<Level>,
    /// Whether it can be asked a question. Other mail waits for it either way.
    pub is_present: bool,
    /// The broadcasts that it has read.
    pub(crate) cursor: Option<Box<Cursor>>,
}

impl Member {
    pub(super) fn as_recipient(&self) -> Recipient<'_> {
        Recipient { name: self.name.as_str(), level: self.level.unwrap_or(Level::Operational) }
    }
}

#[derive(Default)]
pub(crate) struct Members {
    by_id: Registry<AgentId, Member>,
    by_name: IndexMap<Name, AgentId, foldhash::fast::RandomState>,
}

impl Members {
    /// Callers keep the number of members, and of mailboxes, below this.
    pub const MAX: usize = (1 << 24) - 1;

    /// Adds an agent. Its name must be free.
    pub fn add(&mut self, name: Name, location: Location) -> AgentId {
        let id = self.add_unlisted(name.clone(), location);
        self.by_name.insert(name, id);
        id
    }

    /// Adds an agent that cannot be found by its name, and so may share it with another.
    pub fn add_unlisted(&mut self, name: Name, location: Location) -> AgentId {
        let member = Member { name, location, level: None, is_present: true, cursor: None };
        self.by_id.add(member)
    }

    pub(super) fn remove(&mut self, id: AgentId) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        if self.by_name.get(&member.name) == Some(&id) {
            self.by_name.swap_remove(&member.name);
        }
        Some(member)
    }

    pub fn find(&self, name: &str) -> Option<AgentId> {
        self.by_name.get(&Caseless(name)).copied()
    }

    pub fn get(&self, id: AgentId) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub fn get_mut(&mut self, id: AgentId) -> Option<&mut Member> {
        self.by_id.get_mut(id)
    }

    /// The agent's name, or an empty name if it has gone.
    pub fn name(&self, id: AgentId) -> Name {
        self.get(id).map(|member| member.name.clone()).unwrap_or_default()
    }

    pub fn location(&self, id: AgentId) -> Option<Location> {
        Some(self.get(id)?.location)
    }

    /// The agent's mailbox, if it is in this process.
    pub fn mailbox(&self, id: AgentId) -> Option<MailboxId> {
        self.location(id)?.mailbox()
    }

    pub fn set_level(&mut self, id: AgentId, level: Option<Level>) {
        if let Some(member) = self.get_mut(id) {
            member.level = level;
        }
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// Every member, in order of arrival.
    pub fn by_age(&self) -> Vec<(AgentId, &Member)> {
        self.by_id.by_age()
    }

    /// The id of the newest agent so far. It sorts before every agent to come.
    pub(super) fn watermark(&self) -> AgentId {
        self.by_id.newest()
    }
}
