//! Copies of the agents, groups and conversations that other nodes hold.

use serde::{Deserialize, Serialize};

use super::Tenure;
use super::receiving::{next_message, reader};
use super::wire::{Item, Profile, Stamp};
use crate::bus::{AgentId, MailboxId, Record, Router};
use crate::facilitator::interests::Kind;
use crate::facilitator::names::checked;
use crate::facilitator::notices::Refusal;
use crate::facilitator::{Chore, ConnectionId, Facilitator};
use crate::message::{Indexed, Level, Message, Timestamp};
use crate::syntax::Name;

const MAX_ENTRY_BYTES: usize = 256 << 10;

/// All that the space stores of a durable agent, beside its mail. Later releases have to read it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DurableEntry {
    name: String,
    token_digest: Option<String>,
    level: Option<Level>,
    groups: Vec<String>,
    /// Each subscription and advert, as KQML, under its number.
    interests: Vec<(u64, String)>,
}

impl Facilitator {
    #[inline]
    pub(in crate::facilitator) fn is_foreign_tap(&self, id: AgentId) -> bool {
        self.space.as_ref().is_some_and(|space| space.taps.contains(&id))
    }

    /// The copy of this agent, if it is on that node.
    pub(super) fn copy_on(&self, node: MailboxId, name: &str) -> Option<AgentId> {
        self.router
            .find(name)
            .filter(|id| self.router.member(*id).is_some_and(|member| member.mailbox == node))
    }

    /// Drops the copy of an agent that has left its node. One that is durable, and `stays`, is away.
    pub(super) fn drop_copy(&mut self, id: AgentId, stays: bool) {
        self.space.iter_mut().for_each(|space| _ = space.taps.remove(&id));
        if stays && self.router.durables.of(id).is_some() {
            self.send_away(id);
            self.agents.get_mut(id).into_iter().for_each(|agent| agent.claim = None);
        } else {
            self.router.durables.unmirror(id);
            self.remove_agent(id);
        }
    }

    /// The agent that is to be the copy, unless a later claim to its name is known.
    fn seat_copy(&mut self, node: MailboxId, profile: &Profile) -> Option<AgentId> {
        let name = checked(&profile.name).ok()?;
        if let Some(id) = self.router.find(name.as_str()) {
            let agent = self.agents.get(id)?;
            // What is known of a node that cannot be reached may be from before NATS lost its data.
            let is_stale = self
                .router
                .outboxes
                .by_node
                .get(&agent.connection)
                .is_some_and(|outbox| !outbox.is_up);
            match agent.connection {
                own if own == node => return Some(id),
                _ if profile.claim <= agent.claim.filter(|_| !is_stale).unwrap_or(0) => {
                    return None;
                }
                _ if self.is_here(id) => self.yield_name(id),
                _ => self.drop_copy(id, true),
            }
        }
        match self.router.find(name.as_str()) {
            Some(away) if profile.is_durable => {
                self.move_agent(away, node);
                return Some(away);
            }
            Some(away) => self.drop_copy(away, false),
            None => {}
        }
        (self.router.member_count() < Router::<()>::MAX_MEMBERS)
            .then(|| self.add_holder(node, name, profile.tenure))
    }

    fn mirror_standing(&mut self, id: AgentId, level: Option<Level>, groups: &[String]) {
        self.router.member_mut(id).into_iter().for_each(|member| member.level = level);
        let Some(agent) = self.agents.get_mut(id) else { return };
        agent.groups.drain(..).for_each(|group| self.groups.leave(&group, id));
        agent.groups.extend(groups.iter().filter_map(|group| checked(group).ok()));
        agent.groups.iter().for_each(|group| self.groups.join(group, id));
    }

    /// Returns the copy, if there is one now.
    pub(super) fn mirror_agent(&mut self, node: MailboxId, profile: Profile) -> Option<AgentId> {
        let id = self.seat_copy(node, &profile)?;
        self.mirror_standing(id, profile.level, &profile.groups);
        let conversations = &mut self.router.channels.collaboration;
        conversations.leave_all(&profile.name);
        // Its own node has applied the limits.
        profile
            .conversations
            .iter()
            .for_each(|conversation| _ = conversations.join(conversation, &profile.name));
        let taps = &mut self.space.as_mut()?.taps;
        let _ = if profile.is_tap { taps.insert(id) } else { taps.remove(&id) };
        let agent = self.agents.get_mut(id)?;
        (agent.claim, agent.tenure, agent.skills) =
            (Some(profile.claim), profile.tenure, profile.skills);
        agent.status = profile.status.and_then(|status| status.parse().ok());
        if agent.skills.is_some() {
            self.router.share_breaker(id);
        }
        if profile.is_whole {
            self.give_up_interests(id, None);
            self.router.reset_breakers(id);
        }
        if !profile.is_durable {
            self.router.durables.unmirror(id);
        } else if profile.is_whole || self.router.durables.of(id).is_none() {
            self.router.durables.mirror(id, profile.token_digest);
            // What this node has stored for it must come before what it sends through that node.
            let commit = self.router.next_commit();
            self.node_mut(node)?.outgoing.awaited_commit = commit;
            self.remind(node, id);
            self.tell_nodes(&[node], (Item::Stored { agent: profile.name }, None));
        }
        self.review_generalist(id);
        Some(id)
    }

    pub(super) fn mirror_interest(&mut self, id: AgentId, number: u64, source: Option<&Message>) {
        for kind in [Kind::Subscription, Kind::Advert] {
            self.release(id, kind, number);
        }
        // If the agent comes here, its next numbers must be new to it.
        self.serial = self.serial.max(number.min(u64::MAX / 2));
        if let Some(Err(refusal)) =
            source.map(|source| self.take_interest(id, source, Some(number)))
        {
            let warning = format!(
                "a subscription or advert of {} is not in force here: {}",
                self.router.name(id),
                refusal.comment
            );
            self.chores.push_back(Chore::Warn(warning));
        }
    }

    pub(super) fn stamp(&mut self, place: (Name, Name), stamp: Stamp) {
        let Some(space) = &mut self.space else { return };
        space.clock = space.clock.max(stamp.0.min(u64::MAX / 2));
        if space.stamps.len() == space.stamps.capacity() {
            let conversations = &self.router.channels.collaboration;
            space
                .stamps
                .retain(|(conversation, key), _| conversations.value(conversation, key).is_some());
            space.stamps.reserve(space.stamps.len());
        }
        space.stamps.insert(place, stamp);
    }

    pub(super) fn mirror_state(&mut self, place: (Name, Name), value: String, stamp: Stamp) {
        if self
            .space
            .as_ref()
            .is_some_and(|space| space.stamps.get(&place).is_none_or(|own| *own < stamp))
        {
            self.stamp(place.clone(), stamp);
            self.router.channels.collaboration.mirror(place.0, place.1, value.into());
        }
    }

    /// What the space should store for this name, or `None` if it is not durable.
    pub(crate) fn durable_entry(&self, name: &str) -> Option<DurableEntry> {
        let id = self.router.find(name)?;
        let (agent, member) = (self.agents.get(id)?, self.router.member(id)?);
        let held = agent.subscriptions.by_number.iter().chain(&agent.adverts.by_number);
        Some(DurableEntry {
            name: member.name.to_string(),
            token_digest: self.router.durables.of(id)?.token.clone(),
            level: member.level,
            groups: agent.groups.iter().map(Name::to_string).collect(),
            interests: held.map(|(number, held)| (*number, held.source.to_string())).collect(),
        })
    }

    /// Takes what the space stores for a name. Of an agent that is on a node, that node knows better.
    pub(crate) fn mirror_durable(&mut self, name: &str, entry: Option<DurableEntry>) {
        let known = self.router.find(name);
        if known.is_some_and(|id| {
            self.agents.get(id).is_none_or(|agent| agent.connection != MailboxId::AWAY)
        }) {
            return;
        }
        let Some((entry, name)) =
            entry.and_then(|entry| checked(&entry.name).ok().map(|name| (entry, name)))
        else {
            known.into_iter().for_each(|id| self.drop_copy(id, false));
            return self.settle();
        };
        let id =
            known.unwrap_or_else(|| self.add_holder(MailboxId::AWAY, name, Tenure::Registered));
        self.router.durables.mirror(id, entry.token_digest);
        self.mirror_standing(id, entry.level, &entry.groups);
        self.give_up_interests(id, None);
        for (number, text) in entry.interests {
            let mut reader = reader();
            reader.feed(text.as_bytes());
            let source = next_message(&mut reader)
                .map(|text| Message::lenient(Indexed::new(text), 0, self.now));
            self.mirror_interest(id, number, source.as_ref());
        }
    }

    /// What changed here during an outage was not stored.
    pub(super) fn store_durables_again(&mut self) {
        let is_all =
            self.space.as_mut().is_some_and(|space| std::mem::take(&mut space.restores_durables));
        let durable = self
            .agents
            .by_age()
            .into_iter()
            .map(|(id, _)| id)
            .filter(|id| self.router.durables.of(*id).is_some());
        for name in durable
            .filter(|id| is_all || self.is_here(*id))
            .map(|id| self.router.name(id))
            .collect::<Vec<_>>()
        {
            // The store takes only the name from this, and asks for the whole entry.
            self.router.durables.journal.note(|| Record::Agent {
                name,
                token: None,
                level: None,
                groups: Vec::new(),
            });
        }
    }

    /// Delivery numbers will start again, so no durable agent may go on with the old ones.
    pub(crate) fn lose_stored_mail(&mut self, now: Timestamp) {
        self.isolate(now);
        self.space.iter_mut().for_each(|space| space.restores_durables = true);
        for id in self
            .named_agents()
            .filter(|id| self.router.durables.of(*id).is_some())
            .collect::<Vec<_>>()
        {
            if let Some(agent) = self.agents.get(id).filter(|_| self.is_here(id)) {
                let comment =
                    "NATS has lost its data, and any mail that was stored; register again";
                self.expel(ConnectionId(agent.connection), "send-failed", comment);
            }
        }
    }

    /// A durable agent's entry has to fit in one payload.
    pub(in crate::facilitator) fn check_entry_room(
        &self,
        id: AgentId,
        added: &Message,
    ) -> Result<(), Refusal> {
        let Some(agent) = self.agents.get(id).filter(|_| {
            self.space.is_some() && self.router.durables.of(id).is_some() && self.is_here(id)
        }) else {
            return Ok(());
        };
        let held = agent.subscriptions.by_number.values().chain(agent.adverts.by_number.values());
        let bytes: usize = held
            .map(|held| &held.source)
            .chain([added])
            .map(|source| source.performative().as_str().len())
            .sum();
        let comment = || {
            format!(
                "a durable agent's subscriptions and adverts can be at most {MAX_ENTRY_BYTES} bytes long"
            )
        };
        (bytes <= MAX_ENTRY_BYTES).then_some(()).ok_or_else(|| Refusal::too_large(comment()))
    }

    /// Whether all durable agents have to be read again. Asking clears it.
    pub(crate) fn take_doubts(&mut self) -> bool {
        self.space.as_mut().is_some_and(|space| std::mem::take(&mut space.doubts_durables))
    }
}
