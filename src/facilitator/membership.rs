//! Agents come, move and go. Every change to who holds a name is made here, so that the router, the
//! directory and the interests stay in step.

use super::core::Core;
use super::directory::Tenure;
use super::effects::{ConnectionId, Effect};
use super::interests::Interests;
use super::peer::Peer;
use super::refusal::Refusal;
use super::unread;
use super::updates::Update;
use crate::router::{AgentId, Location, MailboxId, Members};
use crate::syntax::Name;

/// What a name costs in memory, with one group. A connection's first is a part of the connection's own cost.
const NAME_BYTES: usize = 1024;
/// What an agent's place in each further group costs.
const MEMBERSHIP_BYTES: usize = 128;

pub(super) fn connect(core: &mut Core, peer: Peer) -> MailboxId {
    let mailbox = core.router.mail_mut().open();
    core.directory.add_connection(mailbox, peer);
    mailbox
}

/// Checks that a connection can hold `count` more names.
pub(super) fn check_room(core: &Core, on: MailboxId, count: usize) -> Result<(), Refusal> {
    let most = core.settings.max_names;
    let is_full = core.directory.connection(on).is_none_or(|own| own.names().len() + count > most);
    if is_full || core.router.members().len() >= Members::MAX {
        return Err(Refusal::too_large(format!("a connection can hold at most {most} names")));
    }
    let has_name = core.directory.connection(on).is_some_and(|own| !own.names().is_empty());
    if has_name && count > 0 && !core.router.mail().can_afford(Some(on), count * NAME_BYTES) {
        return Err(Refusal::too_large("memory is short, and there is no room for another name"));
    }
    Ok(())
}

/// Checks that a connection can afford to join this many groups.
pub(super) fn check_room_for_groups(
    core: &Core,
    on: MailboxId,
    count: usize,
) -> Result<(), Refusal> {
    if count > 1 && !core.router.mail().can_afford(Some(on), count * MEMBERSHIP_BYTES) {
        return Err(Refusal::too_large(
            "memory is short, and there is no room to join these groups",
        ));
    }
    Ok(())
}

/// Brings the charge for a connection's names and their groups up to date.
pub(super) fn charge_names(core: &mut Core, on: MailboxId) {
    let names = core.directory.connection(on).map_or(&[][..], |own| own.names());
    let agents = names.iter().filter_map(|id| core.directory.agent(*id));
    let memberships: usize = agents.map(|agent| agent.groups().len().saturating_sub(1)).sum();
    let bytes = names.len().saturating_sub(1) * NAME_BYTES + memberships * MEMBERSHIP_BYTES;
    let Some(connection) = core.directory.connection_mut(on) else { return };
    core.router.mail_mut().release(Some(on), std::mem::replace(&mut connection.name_bytes, bytes));
    core.router.mail_mut().charge(Some(on), bytes);
}

/// Gives a free name to a new agent on the connection `on`.
pub(super) fn add_local(
    core: &mut Core,
    interests: &mut Interests,
    on: MailboxId,
    name: Name,
    tenure: Tenure,
) -> Result<AgentId, Refusal> {
    check_room(core, on, 1)?;
    let id = add(core, interests, Location::Local(on), name, tenure);
    attach(core, interests, id, on);
    // An agent that registers is announced later, when it has its groups and its level too.
    if tenure != Tenure::Registered {
        core.note_update(|| Update::Arrived(id));
    }
    Ok(id)
}

/// Gives a free name to a new agent, wherever that is.
pub(super) fn add(
    core: &mut Core,
    interests: &mut Interests,
    location: Location,
    name: Name,
    tenure: Tenure,
) -> AgentId {
    let id = core.router.members_mut().add(name, location);
    core.directory.add_agent(id, tenure);
    interests.add_agent(core, id);
    id
}

fn attach(core: &mut Core, interests: &mut Interests, id: AgentId, on: MailboxId) {
    core.directory.attach(id, on);
    charge_names(core, on);
    // A connection answers under its first name, so what it asked for before it had one passes to that.
    if let Some(connection) = core.directory.connection(on)
        && let Some(anonymous) = connection.anonymous()
        && connection.names() == [id]
    {
        interests.transfer(core, anonymous, id);
    }
}

/// Moves a durable agent. It keeps its name, groups and interests.
pub(super) fn relocate(core: &mut Core, interests: &mut Interests, id: AgentId, to: Location) {
    interests.move_agent(core, id, to.mailbox());
    if let Some(member) = core.router.members_mut().get_mut(id) {
        member.location = to;
    }
    if let Some(agent) = core.directory.agent_mut(id) {
        agent.pipe = None;
        agent.status = None;
        agent.is_remote_tap = false;
        agent.is_remote_page = false;
    }
    if let Location::Local(connection) = to {
        attach(core, interests, id, connection);
    }
}

/// Takes a durable agent off its connection or node. What it has been asked stays open, since it
/// may return in time to answer.
pub(super) fn send_away(core: &mut Core, interests: &mut Interests, id: AgentId) {
    note_departure(core, id, true);
    core.router.abandon_questions(id, core.now);
    core.router.persistence_mut().readers_mut().close(id);
    relocate(core, interests, id, Location::Away);
}

/// Removes an agent for good, with its interests, its questions and anything stored for it.
pub(super) fn remove(core: &mut Core, interests: &mut Interests, id: AgentId) {
    if core.directory.agent(id).is_none() {
        return;
    }
    let (connection, name) = (core.connection_of(id), core.name(id));
    note_departure(core, id, false);
    interests.remove_agent(core, id);
    core.directory.remove_agent(id, connection);
    core.router.remove_member(id, core.now);
    let Some(on) = connection else { return };
    charge_names(core, on);
    // A connection that is closing may still take its last mail.
    if core.directory.is_open(on) {
        unread::return_for_name(core, on, &name);
    }
    if let Some(connection) = core.directory.connection(on)
        && connection.ends_with_its_names
        && connection.names().is_empty()
        && core.directory.is_open(on)
    {
        close(core, interests, on);
    }
}

fn note_departure(core: &mut Core, agent: AgentId, stays: bool) {
    if core.is_here(agent)
        && let Some(tenure) = core.directory.agent(agent).map(|own| own.tenure)
    {
        let name = core.name(agent);
        core.note_update(|| Update::Left { agent, name, tenure, stays });
    }
}

/// Takes everything from a connection but the mail that waits for it.
pub(super) fn retire(core: &mut Core, interests: &mut Interests, connection: MailboxId) {
    core.hold_input(connection, 0);
    let agents = core.directory.retire(connection);
    charge_names(core, connection);
    for id in agents {
        // A durable agent is only away, and may yet answer what it was asked.
        if !core.is_durable(id) && core.directory.is_named(id) {
            let name = core.name(id);
            core.observations.note_exit(&name);
        }
        let is_traced = core.settings.trace && !core.is_durable(id);
        if (is_traced || core.settings.dialect.reports_departures) && core.directory.is_named(id) {
            let name = core.name(id);
            core.observations.departures.push((core.observations.count, name));
        }
        if core.is_durable(id) {
            send_away(core, interests, id);
        } else {
            remove(core, interests, id);
        }
    }
}

/// Retires a connection, and has its socket closed once its mail has been written.
pub(super) fn close(core: &mut Core, interests: &mut Interests, connection: MailboxId) {
    retire(core, interests, connection);
    core.effects.push(Effect::Close(ConnectionId(connection)));
}

/// Sends a connection an `error`, and closes it.
pub(super) fn expel(
    core: &mut Core,
    interests: &mut Interests,
    connection: MailboxId,
    reason: &str,
    comment: &str,
) {
    let to = core.address_of(connection, None);
    core.complain(&to, to.error(reason, comment));
    close(core, interests, connection);
}
