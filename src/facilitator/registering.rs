//! `register`.

use super::Facilitator;
use super::durable::wants_durability;
use super::names::{Agent, Tenure, to_name};
use super::notices::Refusal;
use crate::bus::{AgentId, MailboxId};
use crate::message::{Indexed, Level, Priority, Slot};
use crate::syntax::{Expr, Name};

const MAX_GROUPS_JOINED: usize = 100;

fn name_taken(name: &Name, holder: &str) -> Refusal {
    Refusal::new("name-taken", format!("the name {name} belongs to {holder}"))
}

impl Facilitator {
    pub(super) fn register(
        &mut self,
        from: MailboxId,
        message: &Indexed,
        token: Option<&str>,
    ) -> Result<(), Refusal> {
        self.check_unconfined(from)?;
        let text = message.performative();
        let name = message.get(Slot::Name).or(message.get(Slot::Sender));
        let name = to_name(name.ok_or_else(|| Refusal::invalid("register needs a :name"))?)?;
        let credential =
            self.needs_tokens(from).then(|| self.authenticate(name.as_str(), token)).transpose()?;
        let level = text.get("level").map(Level::from_expr).transpose()?;
        let groups = self.groups_to_join(&name, text.get("group"))?;
        // Credentials have proved the name already, and their tokens may be changed.
        let own_token = token.filter(|_| credential.is_none());
        let returning =
            self.check_durable(from, message, &name, own_token, credential.is_some())?;
        self.check_signature(from, message, &name, &groups)?;
        let from = self.holder_to_be(from, message, &name)?;
        let id = match returning {
            Some(id) => {
                self.bring_back(id, from);
                id
            }
            None => self.take_name(from, name)?,
        };
        self.router.reset_breakers(id);
        if let Some(member) = self.router.member_mut(id) {
            member.level =
                credential.as_ref().map(|credential| credential.level).or(level).or(member.level);
        }
        if let Some(connection) = self.connections.get_mut(from) {
            connection.is_admin |= credential.is_some_and(|credential| credential.is_admin);
        }
        groups.iter().for_each(|group| self.groups.join(group, id));
        if let Some(agent) = self.agents.get_mut(id) {
            agent.groups.extend(groups);
        }
        if wants_durability(message) || self.router.durables.of(id).is_some() {
            self.make_durable(id, own_token);
        }
        self.note_arrival(id);
        Ok(())
    }

    /// What would refuse any message is checked first here, so that a refused `register` takes no name.
    fn check_signature(
        &self,
        from: MailboxId,
        message: &Indexed,
        name: &Name,
        groups: &[Name],
    ) -> Result<(), Refusal> {
        if self.settings.trips.is_none() {
            message.get(Slot::Priority).map(Priority::from_expr).transpose()?;
            message.get(Slot::SenderLevel).map(Level::from_expr).transpose()?;
        }
        let Some(sender) = message.text(Slot::Sender).filter(|sender| *name != *sender) else {
            return Ok(());
        };
        if let Some(group) = groups.iter().find(|group| **group == sender) {
            return Err(name_taken(group, "the sender, so it cannot be a group's too"));
        }
        let is_held = |id| self.agents.get(id).is_some_and(|agent| agent.connection == from);
        let needed = usize::from(!self.router.find(name.as_str()).is_some_and(is_held));
        match self.check_sender(from, sender)? {
            Some(_) => Ok(()),
            None => self.check_room_for_names(from, needed + 1),
        }
    }

    /// Whether `from` could register `name`.
    pub(super) fn check_claim(&self, from: Option<MailboxId>, name: &Name) -> Result<(), Refusal> {
        let is_confined = |agent: &Agent| {
            self.connections.get(agent.connection).is_some_and(|own| own.is_confined)
        };
        let is_kept = |agent: &Agent| agent.tenure == Tenure::Registered || is_confined(agent);
        match self.router.find(name.as_str()).map(|id| self.agents.get(id)) {
            _ if self.groups.exists(name.as_str()) => Err(name_taken(name, "a group")),
            Some(None) => Err(name_taken(name, "the facilitator")),
            Some(Some(agent)) if is_kept(agent) && Some(agent.connection) != from => {
                Err(name_taken(name, "another connection"))
            }
            _ => Ok(()),
        }
    }

    fn take_name(&mut self, from: MailboxId, name: Name) -> Result<AgentId, Refusal> {
        self.check_claim(Some(from), &name)?;
        if let Some(id) = self.router.find(name.as_str()) {
            match self.agents.get_mut(id) {
                Some(agent) if agent.connection == from && agent.tenure != Tenure::Generated => {
                    agent.tenure = Tenure::Registered;
                    return Ok(id);
                }
                _ => {
                    self.check_room_for_names(from, 1)?;
                    self.remove_agent(id);
                }
            }
        }
        self.add_agent(from, name, Tenure::Registered)
    }

    fn groups_to_join(&self, agent: &Name, given: Option<Expr<'_>>) -> Result<Vec<Name>, Refusal> {
        let groups = match given {
            Some(list) if list.is_list() => list.items().map(to_name).collect::<Result<_, _>>()?,
            Some(one) if !one.is("nil") => vec![to_name(one)?],
            _ => Vec::new(),
        };
        let joined = self.router.find(agent.as_str()).and_then(|id| self.agents.get(id));
        let is_new = |group: &&Name| joined.is_none_or(|agent| !agent.groups.contains(*group));
        if joined.map_or(0, |agent| agent.groups.len()) + groups.iter().filter(is_new).count()
            > MAX_GROUPS_JOINED
        {
            return Err(Refusal::too_large(format!(
                "an agent can be in at most {MAX_GROUPS_JOINED} groups"
            )));
        }
        if groups.contains(agent) {
            return Err(name_taken(agent, "the agent, so it cannot be its group's too"));
        }
        self.check_group_names(&groups)?;
        Ok(groups)
    }

    pub(super) fn check_group_names(&self, groups: &[Name]) -> Result<(), Refusal> {
        // A group under the name of an agent that is away would get its mail, and lock it out.
        let is_reserved =
            |name: &Name| self.settings.credentials.iter().flatten().any(|each| each.name == *name);
        let is_taken =
            |name: &&Name| self.router.find(name.as_str()).is_some() || is_reserved(name);
        match groups.iter().find(is_taken) {
            Some(taken) => Err(name_taken(taken, "an agent")),
            None => self.groups.check_room(groups),
        }
    }
}
