//! This node's copies of the agents that are on other nodes.
//!
//! A copy is an ordinary agent with a remote location, so routing treats it as any other.

use std::collections::{HashMap, HashSet};

use super::claims::Claims;
use super::local::Local;
use super::wire::Profile;
use crate::facilitator::core::Core;
use crate::facilitator::directory::{Tenure, checked_name};
use crate::facilitator::interests::Kind;
use crate::facilitator::membership;
use crate::facilitator::refusal::Refusal;
use crate::message::{Level, Message};
use crate::router::{AgentId, Location, Members, NodeId};
use crate::syntax::Name;

#[derive(Default)]
pub(super) struct Mirror {
    /// The revision of each copy's claim to its name.
    revisions: HashMap<AgentId, u64>,
    /// The durable agents that have just left other nodes. Mail for them may still be on its way there.
    pub departed: HashSet<Name>,
}

impl Mirror {
    /// Brings the copy of an agent on `node` up to date, or makes one. Returns it, unless a later
    /// claim to its name is known.
    pub fn update(
        &mut self,
        local: &mut Local<'_>,
        claims: &mut Claims,
        node: NodeId,
        profile: &Profile,
    ) -> Option<AgentId> {
        let id = self.find_or_add(local, claims, node, profile)?;
        self.revisions.insert(id, profile.claim);
        let Local { core, interests, .. } = local;
        set_level_and_groups(core, id, profile.level, &profile.groups);
        let (channels, journal) = core.router.channels_mut();
        channels.collaboration.leave_all(&profile.name, journal);
        for conversation in &profile.conversations {
            // Its own node has applied the limits.
            let _ = channels.collaboration.join(conversation, &profile.name, journal);
        }
        let agent = core.directory.agent_mut(id)?;
        agent.tenure = profile.tenure;
        agent.skills.clone_from(&profile.skills);
        agent.status = profile.status.as_ref().and_then(|status| status.parse().ok());
        agent.is_remote_tap = profile.is_tap;
        agent.is_remote_page = profile.is_page;
        if profile.skills.is_some() {
            core.router.breakers_mut().share(id);
        }
        if profile.is_whole {
            interests.clear(core, id);
            core.router.breakers_mut().reset(id);
        }
        interests.review_generalist(core, id);
        Some(id)
    }

    fn find_or_add(
        &mut self,
        local: &mut Local<'_>,
        claims: &mut Claims,
        node: NodeId,
        profile: &Profile,
    ) -> Option<AgentId> {
        let name = checked_name(&profile.name).ok()?;
        if let Some(id) = local.core.find(name.as_str()) {
            let location = local.core.location(id)?;
            let known_claim = match location {
                Location::Remote(same) if same == node => return Some(id),
                // What is known of a node that cannot be reached may be from before NATS lost its data.
                Location::Remote(other) if !local.core.router.outboxes().is_up(other) => None,
                Location::Remote(_) => self.revisions.get(&id).copied(),
                Location::Local(_) => claims.announced(id),
                Location::Away => None,
            };
            if profile.claim <= known_claim.unwrap_or(0) {
                return None;
            }
            match location {
                Location::Local(_) => yield_name(local, claims, id),
                _ => self.remove(local, id, true),
            }
        }
        // Only a durable agent, which is now away, can still have the name.
        if let Some(away) = local.core.find(name.as_str()) {
            if profile.is_durable {
                membership::relocate(local.core, local.interests, away, Location::Remote(node));
                return Some(away);
            }
            self.remove(local, away, false);
        }
        let Local { core, interests, .. } = local;
        let has_room = core.router.members().len() < Members::MAX;
        has_room
            .then(|| membership::add(core, interests, Location::Remote(node), name, profile.tenure))
    }

    /// Drops the copy of an agent that has left its node. One that is durable, and `stays`, is away.
    pub fn remove(&mut self, local: &mut Local<'_>, id: AgentId, stays: bool) {
        self.revisions.remove(&id);
        if stays && local.core.is_durable(id) {
            self.departed.insert(local.core.name(id));
            membership::send_away(local.core, local.interests, id);
        } else {
            // Its own node deletes what is stored for it.
            local.core.router.persistence_mut().forget(id);
            membership::remove(local.core, local.interests, id);
        }
    }
}

pub(super) fn set_level_and_groups(
    core: &mut Core,
    id: AgentId,
    level: Option<Level>,
    groups: &[String],
) {
    core.router.members_mut().set_level(id, level);
    core.directory.leave_groups(id);
    core.directory.join_groups(id, groups.iter().filter_map(|group| checked_name(group).ok()));
}

/// Replaces a copy's interest with the one that the message `source` makes, or without one ends it.
pub(super) fn set_interest(
    Local { core, interests, .. }: &mut Local<'_>,
    id: AgentId,
    number: u64,
    source: Option<&Message>,
) {
    for kind in Kind::BOTH {
        interests.remove(core, id, kind, number);
    }
    // If the agent moves here, the numbers of its later interests must be new to it.
    core.names.skip_past(number);
    if let Some(source) = source
        && let Err(Refusal { comment, .. }) = interests.add(core, id, source, Some(number))
    {
        let name = core.name(id);
        core.effects
            .warn(format!("a subscription or advert of {name} is not in force here: {comment}"));
    }
}

/// Takes a name from a local agent, because another node has it now.
pub(super) fn yield_name(local: &mut Local<'_>, claims: &mut Claims, id: AgentId) {
    let Local { core, interests, .. } = local;
    let name = core.name(id);
    claims.note_loss(&name);
    let is_registered =
        core.directory.agent(id).is_some_and(|own| own.tenure == Tenure::Registered);
    match core.connection_of(id) {
        Some(connection) if is_registered => {
            let refusal = Refusal::name_taken(format!(
                "the name {name} now belongs to an agent on another node"
            ));
            membership::expel(core, interests, connection, refusal.reason, &refusal.comment);
            core.effects.warn(refusal.comment);
        }
        _ => membership::remove(core, interests, id),
    }
}
