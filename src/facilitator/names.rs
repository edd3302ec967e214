//! Connections, and the names that they hold.

use std::collections::VecDeque;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::interests::Interests;
use super::listeners::Listener;
use super::notices::{Refusal, ReturnAddress};
use super::{ConnectionId, Effect, Facilitator, Peer};
use crate::bus::{AgentId, MailboxId, Router};
use crate::syntax::{Expr, ExprBuf, ExprKind, Name, Performative};

const MAX_NAME_BYTES: usize = 255;

pub(super) struct Connection {
    pub peer: Peer,
    /// In the order taken.
    pub names: Vec<AgentId>,
    /// The generated name that it goes by until it has one of its own.
    anonymous: Option<AgentId>,
    pub is_admin: bool,
    /// It speaks for a stranger, and so only under the one name that it was given.
    pub is_confined: bool,
    /// Its input has ended, or is no longer listened to.
    pub is_retired: bool,
    /// Its subscriptions and adverts.
    pub interests: usize,
    /// The bytes of the message that it is in the middle of.
    pub unfinished: usize,
    /// How much it has yet to hear of, from the store or other nodes.
    pub unsynced: usize,
    /// The last of what it has caused to be sent to other nodes.
    pub last_parcel: u64,
    /// Set if it is no socket, but stands for an agent that listens.
    pub listener: Option<Listener>,
}

impl Connection {
    pub fn new(peer: Peer) -> Self {
        Connection {
            peer,
            names: Vec::new(),
            anonymous: None,
            is_admin: false,
            is_confined: false,
            is_retired: false,
            interests: 0,
            unfinished: 0,
            unsynced: 0,
            last_parcel: 0,
            listener: None,
        }
    }

    #[inline]
    pub fn default_agent(&self) -> Option<AgentId> {
        self.names.first().copied().or(self.anonymous)
    }
}

/// How an agent came by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tenure {
    Generated,
    /// It used the name as `:sender`. Another connection's `register` displaces it.
    Used,
    Registered,
}

pub(super) struct Agent {
    pub connection: MailboxId,
    pub tenure: Tenure,
    pub groups: IndexSet<Name>,
    pub subscriptions: Interests,
    pub adverts: Interests,
    pub pipe: Option<Name>,
    /// What it last announced with `module-status`.
    pub status: Option<ExprBuf>,
    /// Among several nodes, the revision at which its name was claimed. The later claim wins.
    pub claim: Option<u64>,
    /// Set if it stands for an agent of another protocol, with the skills known of that.
    pub skills: Option<Vec<String>>,
    /// The ends of its rounds, each waiting behind the stored mail up to this number.
    pub closers: VecDeque<(u64, ReturnAddress, Performative)>,
}

/// An agent, group, topic or conversation as a name that can be kept.
pub(super) fn to_name(expr: Expr<'_>) -> Result<Name, Refusal> {
    if !matches!(expr.kind(), ExprKind::Word | ExprKind::String) {
        return Err(Refusal::invalid("a name is a word or a string"));
    }
    checked(&expr.text())
}

pub(super) fn checked(name: &str) -> Result<Name, Refusal> {
    match name.len() {
        0 => Err(Refusal::invalid("a name cannot be empty")),
        1..=MAX_NAME_BYTES => Ok(name.into()),
        _ => Err(Refusal::too_large(format!("a name can be at most {MAX_NAME_BYTES} bytes long"))),
    }
}

impl Facilitator {
    /// The agent that a connection speaks as when it gives this `:sender`, or none.
    #[inline]
    pub(super) fn identify(
        &mut self,
        from: MailboxId,
        sender: Option<&str>,
    ) -> Result<AgentId, Refusal> {
        let default = self.connections.get(from).and_then(Connection::default_agent);
        let is_meant = |agent: &AgentId| {
            sender.is_none_or(|name| {
                self.router.member(*agent).is_some_and(|member| member.name == name)
            })
        };
        match (default.filter(is_meant), sender) {
            (Some(agent), _) => Ok(agent),
            (None, Some(name)) => match self.check_sender(from, name)? {
                Some(agent) => Ok(agent),
                None => self.add_agent(from, name.into(), Tenure::Used),
            },
            (None, None) => self.generate_name(from),
        }
    }

    /// The agent that a connection would speak as under `name`, or `None` if it can take the name.
    pub(super) fn check_sender(
        &self,
        from: MailboxId,
        name: &str,
    ) -> Result<Option<AgentId>, Refusal> {
        let may_borrow = self.settings.any_sender && self.settings.credentials.is_none();
        let refusal = |why: &str| {
            Err(Refusal::not_authorized(format!("this connection cannot send as {name}: {why}")))
        };
        if self.connections.get(from).is_some_and(|connection| connection.is_confined) {
            return refusal("it has one name, which is given to it");
        }
        // An agent behind a gateway cannot advertise, so the operator does that for it.
        let is_operator = self.connections.get(from).is_some_and(|own| own.peer == Peer::Init);
        let found = self.router.find(name);
        match found.and_then(|id| self.agents.get(id).map(|agent| (id, agent.connection))) {
            Some((id, holder))
                if holder == from || may_borrow && self.connections.get(holder).is_some() =>
            {
                Ok(Some(id))
            }
            Some((id, _)) if is_operator && self.is_gateway(id) && self.is_here(id) => Ok(Some(id)),
            Some((_, MailboxId::AWAY)) => refusal("it is durable, so register it with :durable t"),
            Some(_) => refusal("another connection holds that name"),
            None if found.is_some() => refusal("that is the facilitator"),
            None if self.groups.exists(name) => refusal("that is a group"),
            None if self.needs_tokens(from) => refusal("register it with its token first"),
            None => checked(name).map(|_| None),
        }
    }

    #[inline]
    pub(super) fn is_gateway(&self, id: AgentId) -> bool {
        self.agents.get(id).is_some_and(|agent| agent.skills.is_some())
    }

    /// Whether an agent is on a connection of this facilitator's.
    pub(super) fn is_here(&self, id: AgentId) -> bool {
        self.agents.get(id).is_some_and(|agent| self.connections.get(agent.connection).is_some())
    }

    /// A name or label that no node, and no earlier run, has made.
    pub(super) fn unique(&mut self, stem: &str) -> String {
        let serial = self.next_serial();
        let run = self.run.map(|run| format!("{run}-")).unwrap_or_default();
        format!("{}-{run}{serial}", self.own_name(stem))
    }

    fn generate_name(&mut self, from: MailboxId) -> Result<AgentId, Refusal> {
        let mut name = if self.calls.is_some() { "anonymous".into() } else { String::new() };
        while name.is_empty() || self.router.find(&name).is_some() || self.groups.exists(&name) {
            name = self.unique("anonymous");
        }
        self.add_agent(from, name.as_str().into(), Tenure::Generated)
    }

    pub(super) fn check_room_for_names(
        &self,
        from: MailboxId,
        count: usize,
    ) -> Result<(), Refusal> {
        let most = self.settings.max_names;
        let is_full = self
            .connections
            .get(from)
            .is_none_or(|connection| connection.names.len() + count > most);
        if is_full || self.router.member_count() >= Router::<()>::MAX_MEMBERS {
            return Err(Refusal::too_large(format!("a connection can hold at most {most} names")));
        }
        Ok(())
    }

    pub(super) fn add_agent(
        &mut self,
        from: MailboxId,
        name: Name,
        tenure: Tenure,
    ) -> Result<AgentId, Refusal> {
        self.check_room_for_names(from, 1)?;
        let id = self.add_holder(from, name, tenure);
        self.seat(id, from, tenure);
        // One that registers is announced when it has its groups and level too.
        if tenure != Tenure::Registered {
            self.note_arrival(id);
        }
        Ok(id)
    }

    pub(super) fn add_holder(
        &mut self,
        connection: MailboxId,
        name: Name,
        tenure: Tenure,
    ) -> AgentId {
        let id = self.router.add_member(name, connection);
        let agent = Agent {
            connection,
            tenure,
            groups: IndexSet::new(),
            subscriptions: Interests::default(),
            adverts: Interests::default(),
            pipe: None,
            status: None,
            claim: None,
            skills: None,
            closers: VecDeque::new(),
        };
        self.agents.insert(id, agent);
        self.review_generalist(id);
        id
    }

    /// Makes an agent one of a connection's.
    pub(super) fn seat(&mut self, id: AgentId, on: MailboxId, tenure: Tenure) {
        let Some(connection) = self.connections.get_mut(on) else { return };
        match tenure {
            Tenure::Generated => connection.anonymous = Some(id),
            Tenure::Used | Tenure::Registered => connection.names.push(id),
        }
        // From now on the connection answers under its first name, so that is who must be asked.
        if let Some(former) = connection.anonymous.filter(|_| connection.names == [id]) {
            self.give_up_interests(former, Some(id));
        }
    }

    /// Keeps track of who is asked in every round.
    pub(super) fn review_generalist(&mut self, id: AgentId) {
        let agent = self.agents.get(id);
        if agent.is_some_and(|agent| agent.tenure != Tenure::Generated && agent.adverts.is_empty())
        {
            self.generalists.insert(id);
        } else {
            self.generalists.remove(&id);
        }
    }

    /// The agent that an `unregister` from this connection names.
    pub(super) fn own_agent(&self, from: MailboxId, name: &str) -> Result<AgentId, Refusal> {
        self.check_unconfined(from)?;
        let found = self
            .router
            .find(name)
            .filter(|id| self.agents.get(*id).is_some_and(|agent| agent.connection == from));
        found.ok_or_else(|| {
            Refusal::not_authorized(format!("this connection does not hold the name {name}"))
        })
    }

    pub(super) fn remove_agent(&mut self, id: AgentId) {
        self.note_departure(id, false);
        self.give_up_interests(id, None);
        let Some(agent) = self.agents.remove(id) else { return };
        self.generalists.remove(&id);
        agent.groups.iter().for_each(|group| self.groups.leave(group, id));
        if let Some(connection) = self.connections.get_mut(agent.connection) {
            connection.names.retain(|name| *name != id);
            connection.anonymous.take_if(|name| *name == id);
            if connection.listener.is_some()
                && connection.names.is_empty()
                && !connection.is_retired
            {
                connection.is_retired = true;
                self.effects.push_back(Effect::Close(ConnectionId(agent.connection)));
            }
        }
        self.router.remove_member(id, self.now);
    }

    /// Takes everything from a connection but its mail.
    pub(super) fn retire(&mut self, mailbox: MailboxId) {
        let Some(connection) = self.connections.get_mut(mailbox) else { return };
        connection.is_retired = true;
        self.router.mail.recharge(std::mem::take(&mut connection.unfinished), 0);
        for id in
            std::mem::take(&mut connection.names).into_iter().chain(connection.anonymous.take())
        {
            if self.router.durables.of(id).is_some() {
                self.send_away(id)
            } else {
                self.remove_agent(id)
            }
        }
        self.taps.retain(|tap| tap.to.mailbox != mailbox);
    }

    pub(super) fn is_in_group(&self, group: &str, name: &str) -> bool {
        is_in_group(&self.groups, self.router.find(name).and_then(|id| self.agents.get(id)), group)
    }
}

pub(super) fn is_in_group(groups: &super::Groups, agent: Option<&Agent>, group: &str) -> bool {
    agent
        .into_iter()
        .flat_map(|agent| &agent.groups)
        .flat_map(|own| groups.lineage(own))
        .any(|own| *own == group)
}
