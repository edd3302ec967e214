//! `register`. Everything is checked before anything changes, so a refused one takes no name.

use super::access::{
    authenticate, entry, hold_to_entry, must_sign_in, needs_tokens, require_unconfined,
};
use super::sender::check_sender;
use crate::facilitator::compat::Listeners;
use crate::facilitator::core::Core;
use crate::facilitator::directory::{Tenure, to_name};
use crate::facilitator::interests::Interests;
use crate::facilitator::membership;
use crate::facilitator::peer::{Credential, same_secret};
use crate::facilitator::receipts::confirm_marks;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::updates::Update;
use crate::facilitator::vocabulary::{
    MARK_REPLIES, has_mark_replies, is_registration, wants_durability,
};
use crate::message::{Indexed, Level, Priority, Slot};
use crate::router::{AgentId, Location, MailboxId};
use crate::syntax::{Expr, Name};

const MAX_GROUPS_JOINED: usize = 100;

fn name_taken(name: &Name, holder: &str) -> Refusal {
    Refusal::name_taken(format!("the name {name} belongs to {holder}"))
}

#[cold]
pub(super) fn register(
    core: &mut Core,
    interests: &mut Interests,
    listeners: &mut Listeners,
    from: MailboxId,
    message: &Indexed,
    token: Option<&str>,
) -> Result<(), Refusal> {
    require_unconfined(core, from)?;
    let text = message.performative();
    let mut name = message.get(Slot::Name);
    if name.is_none() && core.settings.dialect.registers_sender {
        name = message.get(Slot::Sender);
    }
    let name = to_name(name.ok_or_else(|| Refusal::invalid("register needs a :name"))?)?;
    // Whoever has signed in and leaves its token out has guessed nothing, and so is not closed.
    if token.is_none() && needs_tokens(core, from) {
        let refusal = Refusal::not_authorized(format!("register needs the :token of {name}"));
        return Err(if must_sign_in(core, from) { refusal.closing() } else { refusal });
    }
    let credential =
        needs_tokens(core, from).then(|| authenticate(core, name.as_str(), token)).transpose()?;
    let level = text.get("level").map(Level::from_expr).transpose()?;
    let groups = groups_to_join(core, &name, credential.as_ref(), text.get("group"))?;
    // A credential has proved the name already, and its token may be changed, so it is not stored.
    let digest = match (token, core.settings.token_digest) {
        (Some(token), Some(digest)) if credential.is_none() => Some(digest(name.as_str(), token)),
        _ => None,
    };
    let returning = check_durable(core, message, &name)?;
    if let Some(id) = returning {
        if credential.is_none() {
            check_token(core, id, digest.as_deref())?;
        }
        membership::check_room(core, from, 1)?;
    }
    check_signature(core, from, message, &name, &groups)?;
    membership::check_room_for_groups(core, from, groups.len())?;

    let on = listeners.connection_for(core, from, message, |core| check_free(core, None, &name))?;
    let id = match returning {
        Some(id) => {
            membership::relocate(core, interests, id, Location::Local(on));
            id
        }
        None => take_name(core, interests, on, name)?,
    };
    core.router.breakers_mut().reset(id);
    if credential.is_some() {
        hold_to_entry(core, id);
    } else if level.is_some() {
        core.router.members_mut().set_level(id, level);
    }
    let wants_matches = asks_for_marks(core, message);
    if let Some(connection) = core.directory.connection_mut(on) {
        connection.wants_matches |= wants_matches;
        connection.is_admin |= credential.is_some_and(|credential| credential.is_admin);
    }
    core.directory.join_groups(id, groups);
    membership::charge_names(core, on);
    if wants_durability(message) || core.is_durable(id) {
        make_durable(core, interests, id, digest);
    }
    core.note_update(|| Update::Arrived(id));
    Ok(())
}

/// Whether a `register` asks for marks, of a facilitator that can give them.
fn asks_for_marks(core: &Core, registration: &Indexed) -> bool {
    core.settings.dialect.keeps_questions && has_mark_replies(registration)
}

/// Acts on a `register` that takes no name and only asks for marks. That is a setting of the
/// connection and no agent's message, so it needs no sender and is not traced. Returns whether
/// `text` is one.
pub(super) fn register_for_marks(core: &mut Core, from: MailboxId, text: &Indexed) -> bool {
    let is_allowed = |key: &str| {
        key.eq_ignore_ascii_case(MARK_REPLIES)
            || matches!(Slot::of(key), Some(Slot::Receiver | Slot::ReplyWith | Slot::Receipt))
    };
    if !is_registration(text)
        || !asks_for_marks(core, text)
        || !text.performative().params().all(|(key, _)| is_allowed(key))
    {
        return false;
    }
    if let Some(connection) = core.directory.connection_mut(from) {
        let is_first = !std::mem::replace(&mut connection.wants_matches, true);
        confirm_marks(core, from, text, is_first);
    }
    true
}

/// Checks a `register` against the durable names. Returns the agent, if it is one that was away.
fn check_durable(core: &Core, message: &Indexed, name: &Name) -> Result<Option<AgentId>, Refusal> {
    let (persistence, is_wanted) = (core.router.persistence(), wants_durability(message));
    if is_wanted && !persistence.has_store() {
        return Err(Refusal::invalid(
            "durable names need a facilitator that was started with --data",
        ));
    }
    match core.find(name.as_str()).filter(|id| core.is_durable(*id)) {
        None if is_wanted => Ok(persistence.check_room().map(|()| None)?),
        Some(id) if core.is_away(id) && is_wanted => Ok(Some(id)),
        Some(id) if core.is_away(id) => {
            Err(name_taken(name, "a durable agent, which returns with :durable t"))
        }
        _ => Ok(None),
    }
}

/// Checks that a durable agent returns with the token that it first gave, if it gave one.
fn check_token(core: &Core, id: AgentId, digest: Option<&str>) -> Result<(), Refusal> {
    let stored = core.router.persistence().durable(id).and_then(|own| own.token.as_deref());
    if stored.is_some_and(|stored| !same_secret(stored, digest.unwrap_or_default())) {
        let name = core.name(id);
        let comment = format!("{name} must return with the token that it first gave");
        return Err(Refusal::not_authorized(comment));
    }
    Ok(())
}

fn make_durable(core: &mut Core, interests: &Interests, id: AgentId, digest: Option<String>) {
    let was_durable = core.is_durable(id);
    let groups = core.directory.agent(id).map(|agent| agent.groups().iter().cloned().collect());
    core.router.open_durable(id, digest, groups);
    if !was_durable {
        interests.journal_all(core, id);
    }
}

/// Makes the checks that every message gets after `register` has acted, while nothing has changed yet.
fn check_signature(
    core: &Core,
    from: MailboxId,
    message: &Indexed,
    name: &Name,
    groups: &[Name],
) -> Result<(), Refusal> {
    if !core.settings.dialect.ignores_bad_parameters {
        message.get(Slot::Priority).map(Priority::from_expr).transpose()?;
        message.get(Slot::SenderLevel).map(Level::from_expr).transpose()?;
    }
    let Some(sender) = message.text(Slot::Sender).filter(|sender| *name != *sender) else {
        return Ok(());
    };
    if let Some(group) = groups.iter().find(|group| **group == sender) {
        return Err(name_taken(group, "the sender, so it cannot be a group's too"));
    }
    if check_sender(core, from, sender)?.is_some() {
        return Ok(());
    }
    let is_held = core.find(name.as_str()).and_then(|id| core.connection_of(id)) == Some(from);
    membership::check_room(core, from, if is_held { 1 } else { 2 })
}

/// Checks that nobody but the connection `from` has a hold on `name` that a `register` cannot break.
pub(in crate::facilitator) fn check_free(
    core: &Core,
    from: Option<MailboxId>,
    name: &Name,
) -> Result<(), Refusal> {
    if core.directory.groups().exists(name.as_str()) {
        return Err(name_taken(name, "a group"));
    }
    let Some(id) = core.find(name.as_str()) else { return Ok(()) };
    let Some(agent) = core.directory.agent(id) else {
        return Err(name_taken(name, "the facilitator"));
    };
    let holder = core.connection_of(id);
    let is_firm = agent.tenure == Tenure::Registered
        || holder.is_some_and(|holder| core.directory.is_confined(holder));
    if is_firm && (holder.is_none() || holder != from) {
        return Err(name_taken(name, "another connection"));
    }
    Ok(())
}

fn take_name(
    core: &mut Core,
    interests: &mut Interests,
    on: MailboxId,
    name: Name,
) -> Result<AgentId, Refusal> {
    check_free(core, Some(on), &name)?;
    if let Some(id) = core.find(name.as_str()) {
        if core.connection_of(id) == Some(on)
            && let Some(agent) = core.directory.agent_mut(id)
            && agent.tenure != Tenure::Generated
        {
            agent.tenure = Tenure::Registered;
            return Ok(id);
        }
        membership::check_room(core, on, 1)?;
        membership::remove(core, interests, id);
    }
    membership::add_local(core, interests, on, name, Tenure::Registered)
}

fn groups_to_join(
    core: &Core,
    name: &Name,
    credential: Option<&Credential>,
    given: Option<Expr<'_>>,
) -> Result<Vec<Name>, Refusal> {
    let groups = match given {
        Some(list) if list.is_list() => list.items().map(to_name).collect::<Result<_, _>>()?,
        Some(one) if !one.is("nil") => vec![to_name(one)?],
        _ => Vec::new(),
    };
    if let Some(credential) = credential
        && let Some(group) = groups.iter().find(|group| !credential.may_join(group))
    {
        return Err(Refusal::not_authorized(format!(
            "{name} may not join {group}: its entry in the credentials does not list that in groups"
        )));
    }
    let joined = core.find(name.as_str()).and_then(|id| Some(core.directory.agent(id)?.groups()));
    let new = groups.iter().filter(|group| joined.is_none_or(|own| !own.contains(*group))).count();
    if joined.map_or(0, |own| own.len()) + new > MAX_GROUPS_JOINED {
        return Err(Refusal::too_large(format!(
            "an agent can be in at most {MAX_GROUPS_JOINED} groups"
        )));
    }
    if groups.contains(name) {
        return Err(name_taken(name, "the agent, so it cannot be its group's too"));
    }
    check_group_names(core, &groups)?;
    Ok(groups)
}

/// Checks that these names can be those of groups.
pub(in crate::facilitator) fn check_group_names(
    core: &Core,
    groups: &[Name],
) -> Result<(), Refusal> {
    for name in groups {
        // A group under the name of an agent that has yet to sign in would get its mail, and lock it out.
        if entry(core, name.as_str()).is_some() || core.find(name.as_str()).is_some() {
            return Err(name_taken(name, "an agent"));
        }
    }
    core.directory.groups().check_room(groups)
}
