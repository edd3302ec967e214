//! Describes what this node holds, as news for the others.

use std::sync::Arc;

use super::claims::{Announcement, Claims};
use super::wire::{Item, Profile};
use crate::facilitator::core::Core;
use crate::facilitator::interests::Interests;
use crate::message::Message;
use crate::router::{AgentId, Answers, Load, NodeId};
use crate::syntax::Name;

/// An item, and the message that goes with it.
pub(super) struct News(pub Item, pub Option<Message>);

impl From<Item> for News {
    fn from(item: Item) -> Self {
        News(item, None)
    }
}

/// Queues news for each of `nodes`.
pub(super) fn tell(core: &mut Core, nodes: &[NodeId], news: impl IntoIterator<Item = News>) {
    for News(item, message) in news {
        let json: Arc<str> = serde_json::to_string(&item).unwrap_or_default().into();
        for node in nodes {
            core.router.outboxes_mut().push(*node, Load::Note(json.clone(), message.clone()));
        }
    }
}

/// Queues news that has to reach `node` even if the link breaks first.
pub(super) fn remind(core: &mut Core, node: NodeId, item: &Item) {
    let json = serde_json::to_string(item).unwrap_or_default();
    core.router.outboxes_mut().push(node, Load::Reminder(json.into()));
}

/// The news of a local agent. There is none until its name has been claimed.
pub(super) fn describe_agent(
    core: &Core,
    interests: &Interests,
    claims: &Claims,
    id: AgentId,
    announcement: Announcement,
) -> Vec<News> {
    let (Some(claim), Some(agent)) = (claims.announced(id), core.directory.agent(id)) else {
        return Vec::new();
    };
    let (name, durable) = (core.name(id), core.router.persistence().durable(id));
    let conversations = core.router.channels().collaboration.joined_by(name.as_str());
    let profile = Profile {
        name: name.to_string(),
        claim,
        tenure: agent.tenure,
        level: core.router.members().get(id).and_then(|member| member.level),
        groups: agent.groups().iter().map(Name::to_string).collect(),
        conversations: conversations.map(Name::to_string).collect(),
        status: agent.status.as_ref().map(ToString::to_string),
        skills: agent.skills.clone(),
        is_tap: core.is_tap(id),
        is_page: core.is_page(id),
        is_durable: durable.is_some(),
        token_digest: durable.and_then(|durable| durable.token.clone()),
        is_whole: announcement == Announcement::Whole,
    };
    let mut news = vec![Item::Agent(Box::new(profile)).into()];
    if announcement == Announcement::Whole {
        for (number, held) in interests.of(id) {
            news.push(describe_interest(&name, number, Some(held.source.clone())));
        }
    }
    news
}

/// The news that an interest has been made by the message `source`, or without one, has ended.
pub(super) fn describe_interest(agent: &Name, number: u64, source: Option<Message>) -> News {
    let agent = agent.to_string();
    match source {
        Some(source) => News(Item::Interest { agent, number }, Some(source)),
        None => Item::Withdrawn { agent, number }.into(),
    }
}

pub(super) fn describe_group(name: &Name, parent: Option<&Name>) -> News {
    Item::Group { name: name.to_string(), parent: parent.map(Name::to_string) }.into()
}

/// The questions of this node's askers that a durable agent has yet to answer. The node that it has
/// returned on needs them in order to tell whom its answers are for.
pub(super) fn describe_owed(core: &Core, agent: AgentId) -> Vec<News> {
    let questions = core.router.questions();
    let mut news = Vec::new();
    for question in questions.asked_of(agent).into_iter().filter_map(|part| questions.get(part)) {
        if question.ask.answers != Answers::Forwarded {
            let owed = Item::Owed {
                agent: core.name(agent).to_string(),
                asker: core.name(question.ask.asker).to_string(),
                label: question.label.to_string(),
                asked: question.ask.into(),
            };
            news.push(owed.into());
        }
    }
    news
}
