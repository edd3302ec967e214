//! Durable agents in the store that all nodes share.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::local::Local;
use super::mirror::{Mirror, set_interest, set_level_and_groups};
use super::sharing::remind;
use super::wire::{Item, Messages};
use crate::facilitator::admission::access::hold_to_entry;
use crate::facilitator::core::Core;
use crate::facilitator::directory::{Tenure, checked_name};
use crate::facilitator::interests::Interests;
use crate::facilitator::membership;
use crate::message::Level;
use crate::router::{Change, Location, Record};
use crate::syntax::Name;

/// All that is stored of a durable agent, apart from its mail. Later releases have to read it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DurableEntry {
    name: String,
    token_digest: Option<String>,
    level: Option<Level>,
    groups: Vec<String>,
    /// Each subscription and advert, as KQML, under its number.
    pub interests: Vec<(u64, String)>,
}

/// What should be stored for this name, or `None` if it is not durable.
pub(super) fn entry(core: &Core, interests: &Interests, name: &str) -> Option<DurableEntry> {
    let id = core.find(name)?;
    let (agent, member) = (core.directory.agent(id)?, core.router.members().get(id)?);
    Some(DurableEntry {
        name: member.name.to_string(),
        token_digest: core.router.persistence().durable(id)?.token.clone(),
        level: member.level,
        groups: agent.groups().iter().map(Name::to_string).collect(),
        interests: interests.of(id).map(|(number, own)| (number, own.source.to_string())).collect(),
    })
}

/// Takes what is stored for a name, so that mail is kept for the agent while it is away. If the
/// agent is connected to some node, that node knows better, and the entry is ignored.
pub(super) fn load(
    local: &mut Local<'_>,
    mirror: &mut Mirror,
    name: &str,
    entry: Option<DurableEntry>,
) {
    let known = local.core.find(name);
    let is_misfiled = entry.as_ref().is_some_and(|entry| !entry.name.eq_ignore_ascii_case(name));
    if is_misfiled || known.is_some_and(|id| !local.core.is_away(id)) {
        return;
    }
    let Some((Ok(name), entry)) = entry.map(|entry| (checked_name(&entry.name), entry)) else {
        if let Some(id) = known {
            mirror.remove(local, id, false);
        }
        return;
    };
    let Local { core, interests, .. } = local;
    let id = known.unwrap_or_else(|| {
        membership::add(core, interests, Location::Away, name, Tenure::Registered)
    });
    core.router.persistence_mut().mirror(id, entry.token_digest);
    set_level_and_groups(core, id, entry.level, &entry.groups);
    hold_to_entry(core, id);
    interests.clear(core, id);
    for (number, text) in entry.interests {
        let source = Messages::new(text.as_bytes()).next().map(|text| local.core.own_message(text));
        set_interest(local, id, number, source.as_ref());
    }
}

/// Has the entries of the durable agents on this node written again, or those of all that it knows.
pub(super) fn store_again(core: &mut Core, is_for_all: bool) {
    for id in core.directory.agents() {
        if core.is_durable(id) && (is_for_all || core.is_here(id)) {
            // The store takes only the name from this record, and then asks for the whole entry.
            let (name, groups) = (core.name(id), Vec::new());
            let record = Record::Agent { name, token: None, level: None, groups };
            core.router.persistence_mut().journal_mut().note(|| record);
        }
    }
}

/// Has other nodes read the mail that this one has just stored for agents who have moved to them.
pub(super) fn announce_stored(core: &mut Core, changes: &[Change]) {
    let mut seen = HashSet::new();
    for change in changes {
        if let Change::Mail { agent, .. } = change
            && seen.insert(agent)
            && let Some(id) = core.find(agent.as_str())
            && let Some(Location::Remote(node)) = core.location(id)
        {
            remind(core, node, &Item::Stored { agent: agent.to_string() });
        }
    }
}

/// Closes the connections of durable agents. Delivery numbers will start again, so none of them may
/// go on with the old ones.
pub(super) fn expel_all(Local { core, interests, .. }: &mut Local<'_>) {
    for id in core.directory.agents() {
        if core.is_durable(id)
            && let Some(connection) = core.connection_of(id)
        {
            let comment = "NATS has lost data, and any mail that was stored in it; register again";
            membership::expel(core, interests, connection, "send-failed", comment);
        }
    }
}
