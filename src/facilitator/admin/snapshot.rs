//! A read-only view of the facilitator's state.

use super::info::{AgentInfo, OpenBreaker, OpenQuestion};
use crate::facilitator::Progress;
use crate::facilitator::core::Core;
use crate::facilitator::hooks::{ClusterHooks, NodeInfo};
use crate::facilitator::interests::{Interests, Kind};
use crate::facilitator::observe::Observers;
use crate::router::{AgentId, Location};
use crate::syntax::shorten;

/// How many of an agent's subscriptions, and of its adverts, are spelled out.
const MAX_LISTED: usize = 20;

pub(crate) struct Snapshot<'a> {
    pub(in crate::facilitator) core: &'a Core,
    pub(in crate::facilitator) interests: &'a Interests,
    pub(in crate::facilitator) observers: &'a Observers,
    pub(in crate::facilitator) cluster: Option<&'a dyn ClusterHooks>,
}

impl Snapshot<'_> {
    /// This node and then the others. It is empty if there are no others.
    pub fn nodes(&self) -> Vec<NodeInfo> {
        self.cluster.map_or(Vec::new(), |cluster| cluster.nodes(self.core))
    }

    /// Why `/healthz` should fail, if it should. This takes the same time however much is held.
    #[cfg(feature = "web")]
    pub fn ailment(&self) -> Option<&'static str> {
        if self.cluster.is_some_and(|cluster| !cluster.has_joined()) {
            return Some("this node is cut off from NATS\n");
        }
        let is_failing = self.core.router.persistence().commits().is_failing;
        is_failing.then_some("the last write to the store failed\n")
    }

    /// The first `most` agents that have names of their own, in order of arrival.
    pub fn agents(&self, most: usize) -> Vec<AgentInfo> {
        let named = self.core.directory.first_named_agents(most).into_iter();
        let nodes = self.nodes();
        named.filter_map(|id| self.agent(id, &nodes)).collect()
    }

    fn agent(&self, id: AgentId, nodes: &[NodeInfo]) -> Option<AgentInfo> {
        let router = &self.core.router;
        let (agent, member) = (self.core.directory.agent(id)?, router.members().get(id)?);
        Some(AgentInfo {
            name: member.name.clone(),
            level: member.level,
            groups: agent.groups().iter().cloned().collect(),
            queued: member.location.mailbox().map_or(0, |own| router.mail().messages_in(own)),
            node: nodes
                .iter()
                .find(|node| node.hosts(Some(member.location)))
                .map(|node| node.id.clone()),
            stored: router.persistence().durable(id).map(|durable| durable.stored.count),
            is_away: member.location == Location::Away,
            skills: agent.skills.clone().unwrap_or_default(),
            subscriptions: self.listed(id, Kind::Subscription),
            adverts: self.listed(id, Kind::Advert),
        })
    }

    fn listed(&self, id: AgentId, kind: Kind) -> (Vec<String>, usize) {
        let first = self.interests.of_kind(id, kind).take(MAX_LISTED);
        let texts = first.map(|(_, held)| shorten(held.spelling(), 200).into()).collect();
        (texts, self.interests.count(id, kind))
    }

    /// The oldest `most` questions that are open.
    pub fn open_questions(&self, most: usize) -> Vec<OpenQuestion> {
        self.open_questions_from(0, most)
    }

    /// As `open_questions`, past the oldest `start`.
    pub fn open_questions_from(&self, start: usize, most: usize) -> Vec<OpenQuestion> {
        let oldest = self.core.router.questions().oldest(start.saturating_add(most));
        let open = oldest.into_iter().skip(start);
        let described = open.map(|question| OpenQuestion {
            asker: self.core.name(question.ask.asker),
            label: match &question.ask.own_label {
                Some(own) if question.ask.owner == question.ask.asker => own.text().as_str().into(),
                _ => question.label.clone(),
            },
            waiting_for: question.waiting_for(),
            has_answers: question.has_answers(),
            is_standing: question.ask.mode.is_standing(),
            time_left: question.due.map(|due| due.since(self.core.now)),
            number: question.ask.context.number,
        });
        described.collect()
    }

    pub fn run_count(&self) -> usize {
        self.core.router.runs().map_or(0, |runs| runs.referee().runs().len())
    }

    /// The oldest `most` runs that are open.
    pub fn runs(&self, most: usize) -> Vec<Progress> {
        let runs = self.core.router.runs().into_iter().flat_map(|runs| runs.referee().runs());
        runs.take(most).map(Progress::of_open).collect()
    }

    /// The `most` open runs past the oldest `start`, each with the page's row of its latest move.
    #[cfg(feature = "web")]
    pub fn runs_with_rows(&self, start: usize, most: usize) -> Vec<(Progress, Option<u64>)> {
        let runs = self.core.router.runs().into_iter().flat_map(|runs| runs.referee().runs());
        let described = runs.skip(start).take(most).map(|run| {
            let row = self.observers.feed.as_ref().and_then(|feed| feed.rows.of_run(run.id.0));
            (Progress::of_open(run), row)
        });
        described.collect()
    }

    #[cfg(feature = "web")]
    pub fn dead_letter_count(&self) -> usize {
        self.observers.dead_letters().len()
    }

    pub fn open_breakers(&self) -> Vec<OpenBreaker> {
        let core = self.core;
        let described =
            core.router.questions().breakers().open().map(|(asker, receiver, until)| {
                let is_shared = asker == receiver && core.directory.is_gateway(receiver);
                OpenBreaker {
                    asker: if is_shared { "*".into() } else { core.name(asker) },
                    receiver: core.name(receiver),
                    time_left: until.since(core.now),
                }
            });
        described.collect()
    }

    /// An agent's first `most` adverts, or `None` if there is no such agent.
    #[cfg(feature = "a2a")]
    pub fn offers_of(&self, name: &str, most: usize) -> Option<Vec<crate::syntax::Performative>> {
        let id = self.core.find(name).filter(|id| *id != self.core.me)?;
        let adverts = self.interests.of_kind(id, Kind::Advert).take(most);
        let offers = adverts.filter_map(|(_, held)| held.source.content_expr());
        Some(offers.filter_map(crate::syntax::Performative::from_expr).collect())
    }

    #[cfg(feature = "web")]
    pub fn gauges(&self) -> super::info::Gauges {
        let (router, directory) = (&self.core.router, &self.core.directory);
        super::info::Gauges {
            connections: directory.connection_count(),
            agents: directory.unsorted_named_agents().count(),
            open_questions: router.questions().len(),
            open_runs: self.run_count(),
            open_breakers: router.questions().breakers().open().count(),
            held_bytes: router.mail().bytes(),
            stored: router.persistence().total(),
            failed_commits: router.persistence().commits().failed,
            nodes: self.nodes(),
            dead_letters: self.observers.dead_letters().counts().clone(),
            failed_answers: self.observers.failed_answers().clone(),
        }
    }
}
