//! New credentials for a running facilitator, and what they do to the agents that are there.

use std::collections::HashMap;

use super::access::{hold_to_entry, needs_tokens};
use crate::facilitator::core::Core;
use crate::facilitator::interests::Interests;
use crate::facilitator::peer::Credential;
use crate::facilitator::updates::Update;
use crate::facilitator::{membership, unread};
use crate::router::{AgentId, MailboxId};
use crate::syntax::Name;

type ByName<'a> = HashMap<&'a Name, &'a Credential>;

fn by_name(credentials: &[Credential]) -> ByName<'_> {
    // The first entry of a name is the one that counts.
    credentials.iter().rev().map(|credential| (&credential.name, credential)).collect()
}

/// Puts `credentials` in force. A connection whose token no longer holds is closed, and every other
/// agent gets the rights of its new entry.
pub(in crate::facilitator) fn replace_credentials(
    core: &mut Core,
    interests: &mut Interests,
    credentials: Vec<Credential>,
) {
    let old = core.settings.credentials.replace(credentials.clone()).unwrap_or_default();
    let new = by_name(&credentials);
    for before in &old {
        let Some(id) = core.find(before.name.as_str()) else { continue };
        let after = new.get(&before.name).copied();
        match core.connection_of(id) {
            Some(on) if needs_tokens(core, on) && !core.directory.is_confined(on) => {
                if after.is_some_and(|after| after.has_token_of(before)) {
                    review_admin(core, interests, on, &new);
                } else {
                    let why = format!("the token of {} is no longer valid", before.name);
                    sign_out(core, interests, on, &why);
                }
            }
            None if core.is_away(id) => {}
            _ => continue,
        }
        if !after.is_some_and(|after| after.has_rights_of(before)) {
            set_rights(core, id);
        }
        // A durable agent stays in its conversations when it is signed out.
        if before.is_admin && !after.is_some_and(|after| after.is_admin) {
            let (channels, journal) = core.router.channels_mut();
            channels.collaboration.leave_uninvited(before.name.as_str(), journal);
        }
    }
}

/// Applies an entry that has changed or gone, and tells the store and the other nodes.
fn set_rights(core: &mut Core, id: AgentId) {
    hold_to_entry(core, id);
    let Some(agent) = core.directory.agent(id) else { return };
    if core.is_durable(id) {
        let groups = agent.groups().iter().cloned().collect();
        core.router.open_durable(id, None, Some(groups));
    }
    if let Some(on) = core.connection_of(id) {
        membership::charge_names(core, on);
        core.note_update(|| Update::Arrived(id));
    }
}

/// A connection is an admin's while any of its names is. One that stops being that is closed,
/// which ends the taps and conversations that it had by that right.
fn review_admin(core: &mut Core, interests: &mut Interests, on: MailboxId, entries: &ByName<'_>) {
    let names = core.directory.connection(on).map_or(&[][..], |own| own.names());
    let is_admin =
        names.iter().any(|id| entries.get(&core.name(*id)).is_some_and(|entry| entry.is_admin));
    let Some(connection) = core.directory.connection_mut(on) else { return };
    if std::mem::replace(&mut connection.is_admin, is_admin) && !is_admin {
        sign_out(core, interests, on, "it is no longer an admin's, and has to sign in again");
    }
}

/// Closes a connection, which does not get the mail that waits for it.
fn sign_out(core: &mut Core, interests: &mut Interests, on: MailboxId, why: &str) {
    let name = core.address_of(on, None).reply.asker;
    core.effects.warn(format!("closed the connection of `{name}`: {why}"));
    unread::return_all(core, on, Vec::new());
    membership::expel(core, interests, on, "not-authorized", why);
}
