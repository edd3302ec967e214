//! Who may do what. That depends on the connection that a message came from, never on its text.

use crate::facilitator::core::Core;
use crate::facilitator::dialect::Controllers;
use crate::facilitator::peer::{Credential, Peer};
use crate::facilitator::refusal::Refusal;
use crate::router::{AgentId, MailboxId};
use crate::syntax::Name;

/// Whether a connection can use only the names whose tokens it gives.
pub(in crate::facilitator) fn needs_tokens(core: &Core, from: MailboxId) -> bool {
    core.settings.credentials.is_some()
        && matches!(core.directory.peer(from), Some(Peer::Remote(_)))
}

/// Whether a connection needs a token, and has not yet given one.
pub(in crate::facilitator) fn must_sign_in(core: &Core, from: MailboxId) -> bool {
    needs_tokens(core, from)
        && core.directory.connection(from).is_some_and(|own| own.names().is_empty())
}

/// The entry that the credentials have for this name.
pub(in crate::facilitator) fn entry<'a>(core: &'a Core, name: &str) -> Option<&'a Credential> {
    core.settings.credentials.iter().flatten().find(|each| each.name == name)
}

/// The credential that `token` proves. An unknown name and a wrong token get the same refusal.
pub(in crate::facilitator) fn authenticate(
    core: &Core,
    name: &str,
    token: Option<&str>,
) -> Result<Credential, Refusal> {
    match entry(core, name) {
        Some(credential) if credential.accepts(token.unwrap_or_default()) => Ok(credential.clone()),
        _ => Err(Refusal::not_authorized("the name or the token is wrong").closing()),
    }
}

/// Gives an agent the level of its entry, and takes it out of the groups that the entry does not
/// allow. It may have got them under other credentials, or under none.
pub(in crate::facilitator) fn hold_to_entry(core: &mut Core, id: AgentId) {
    let Some(agent) = core.directory.agent(id) else { return };
    if core.settings.credentials.is_none() {
        return;
    }
    let entry = entry(core, core.name(id).as_str());
    let is_allowed = |group: &&Name| entry.is_some_and(|entry| entry.may_join(group));
    let groups: Vec<Name> = agent.groups().iter().filter(is_allowed).cloned().collect();
    if let Some(level) = entry.map(|entry| entry.level) {
        core.router.members_mut().set_level(id, Some(level));
    }
    core.directory.leave_groups(id);
    core.directory.join_groups(id, groups);
}

/// Whether a connection is the operator's, or has given an admin's token.
pub(in crate::facilitator) fn is_admin(core: &Core, from: MailboxId) -> bool {
    core.directory.connection(from).is_some_and(|connection| match connection.peer {
        _ if connection.is_confined => connection.is_admin,
        Peer::Remote(_) if core.settings.credentials.is_some() => connection.is_admin,
        Peer::Remote(address) => address.to_canonical().is_loopback(),
        Peer::InProcess | Peer::Init => true,
    })
}

/// Checks that a connection is an admin's. `what` names what it has asked for.
pub(in crate::facilitator) fn require_admin(
    core: &Core,
    from: MailboxId,
    what: &str,
) -> Result<(), Refusal> {
    if is_admin(core, from) {
        return Ok(());
    }
    let has_credentials = core.settings.credentials.is_some();
    let who = if has_credentials { "an admin" } else { "a connection from this machine" };
    Err(Refusal::not_authorized(format!("only {who} may ask for {what}")))
}

/// Checks that a connection may take names and give them up.
pub(in crate::facilitator) fn require_unconfined(
    core: &Core,
    from: MailboxId,
) -> Result<(), Refusal> {
    if core.directory.is_confined(from) {
        return Err(Refusal::not_authorized("this connection can neither take nor give up names"));
    }
    Ok(())
}

/// Checks that a connection may make this `exit`, `chdir` or `start-module` request.
pub(in crate::facilitator) fn require_control(
    core: &Core,
    from: MailboxId,
    request: &str,
) -> Result<(), Refusal> {
    let peer = core.directory.peer(from);
    let is_local = matches!(peer, Some(Peer::Remote(ip)) if ip.to_canonical().is_loopback());
    let source = match core.settings.dialect.controllers {
        _ if peer == Some(Peer::Init) => return Ok(()),
        Controllers::Operator => "the --init file",
        Controllers::ThisMachine { may_launch: false } if request == "start-module" => {
            "standard input, unless the facilitator is started with --allow-exec"
        }
        Controllers::ThisMachine { .. } if is_local || peer == Some(Peer::InProcess) => {
            return Ok(());
        }
        Controllers::ThisMachine { .. } => "this machine",
    };
    Err(Refusal::not_authorized(format!("{request} is obeyed only from {source}")))
}
