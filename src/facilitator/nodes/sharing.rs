//! Telling other nodes what this one holds.

use std::sync::Arc;

use super::Standing;
use super::wire::{Item, Profile};
use crate::bus::{AgentId, Load, MailboxId};
use crate::facilitator::Facilitator;
use crate::message::Message;
use crate::syntax::Name;

/// An item, and the message that goes with it.
type News = (Item, Option<Message>);

fn spelled<'a>(names: impl Iterator<Item = &'a Name>) -> Vec<String> {
    names.map(Name::to_string).collect()
}

impl Facilitator {
    pub(super) fn tell_nodes(&mut self, nodes: &[MailboxId], (item, message): News) {
        let text: Arc<str> = serde_json::to_string(&item).unwrap_or_default().into();
        nodes.iter().for_each(|node| {
            self.router.outboxes.push(*node, Load::Note(text.clone(), message.clone()))
        });
    }

    /// A node that is isolated says nothing, since it will tell all when it rejoins.
    #[inline]
    fn share(&mut self, news: impl FnOnce(&Self) -> Vec<News>) {
        let Some(space) = self.space.as_ref().filter(|space| space.standing == Standing::Joined)
        else {
            return;
        };
        let nodes: Vec<_> = space.nodes.keys().copied().collect();
        news(self).into_iter().for_each(|news| self.tell_nodes(&nodes, news));
    }

    /// The name of an agent that other nodes have been told of, as being here.
    fn shared_name(&self, id: AgentId) -> Option<String> {
        self.agents
            .get(id)?
            .claim
            .filter(|_| self.is_here(id))
            .map(|_| self.router.name(id).to_string())
    }

    fn describe(&self, id: AgentId, is_whole: bool) -> Vec<News> {
        let (Some(name), Some(agent)) = (self.shared_name(id), self.agents.get(id)) else {
            return Vec::new();
        };
        let durable = self.router.durables.of(id);
        let profile = Profile {
            name: name.clone(),
            claim: agent.claim.unwrap_or(0),
            tenure: agent.tenure,
            level: self.router.member(id).and_then(|member| member.level),
            groups: spelled(agent.groups.iter()),
            conversations: spelled(self.router.channels.collaboration.joined_by(&name)),
            status: agent.status.as_ref().map(ToString::to_string),
            skills: agent.skills.clone(),
            is_tap: self.has_tap(agent.connection),
            is_durable: durable.is_some(),
            token_digest: durable.and_then(|durable| durable.token.clone()),
            is_whole,
        };
        let held = agent
            .subscriptions
            .by_number
            .iter()
            .chain(&agent.adverts.by_number)
            .filter(|_| is_whole);
        let interests = held.map(|(number, held)| {
            (Item::Interest { agent: name.clone(), number: *number }, Some(held.source.clone()))
        });
        [(Item::Agent(Box::new(profile)), None)].into_iter().chain(interests).collect()
    }

    pub(in crate::facilitator) fn share_agent(&mut self, id: AgentId) {
        self.share(|own| own.describe(id, false));
    }

    pub(super) fn share_whole_agent(&mut self, id: AgentId) {
        self.share(|own| own.describe(id, true));
    }

    pub(super) fn share_departure(&mut self, id: AgentId, stays: bool) {
        self.share(|own| {
            own.shared_name(id)
                .map(|agent| (Item::Left { agent, stays }, None))
                .into_iter()
                .collect()
        });
    }

    pub(in crate::facilitator) fn share_interest(
        &mut self,
        id: AgentId,
        number: u64,
        source: Option<&Message>,
    ) {
        let news = |agent| match source {
            Some(source) => (Item::Interest { agent, number }, Some(source.clone())),
            None => (Item::Withdrawn { agent, number }, None),
        };
        self.share(|own| own.shared_name(id).map(news).into_iter().collect());
    }

    pub(in crate::facilitator) fn share_group(&mut self, name: &Name, parent: Option<&Name>) {
        self.share(|_| vec![group(name, parent)]);
    }

    pub(in crate::facilitator) fn share_state(&mut self, conversation: Name, key: Name) {
        let Some(space) = &mut self.space else { return };
        let (place, stamp) = ((conversation, key), (space.clock + 1, space.id.clone()));
        self.stamp(place.clone(), stamp);
        self.share(|own| own.describe_state(&place).into_iter().collect());
    }

    fn describe_state(&self, place @ (conversation, key): &(Name, Name)) -> Option<News> {
        let value = self.router.channels.collaboration.value(conversation, key)?.as_str()?.into();
        let stamp = self.space.as_ref()?.stamps.get(place)?.clone();
        Some((
            Item::State {
                conversation: conversation.to_string(),
                key: key.to_string(),
                value,
                stamp,
            },
            None,
        ))
    }

    /// Queues all that this node holds, as the start of a session.
    pub(super) fn introduce(&mut self, node: MailboxId) {
        let Some(space) = &self.space else { return };
        let groups = self.groups.defined().map(|(name, parent)| group(name, parent));
        let agents = self.agents.by_age().into_iter().flat_map(|(id, _)| self.describe(id, true));
        let states = space.stamps.keys().filter_map(|place| self.describe_state(place));
        let all: Vec<_> = groups
            .chain(agents)
            .chain(states)
            .chain([(Item::Whole { address: space.address.clone() }, None)])
            .collect();
        all.into_iter().for_each(|news| self.tell_nodes(&[node], news));
    }
}

fn group(name: &Name, parent: Option<&Name>) -> News {
    (Item::Group { name: name.to_string(), parent: parent.map(Name::to_string) }, None)
}
