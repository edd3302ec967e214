//! The matchmaker finds the agents that may be able to answer a question.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::bus::{AgentId, Interest};
use crate::filter::{Filter, FilterIndex, Groups};
use crate::message::Message;

#[derive(Default)]
pub(in crate::facilitator) struct Matchmaker {
    adverts: FilterIndex<Interest>,
    /// When each advert was last chosen, counted in choices. One that never was has no entry.
    last_turns: HashMap<Interest, u64>,
    choices: u64,
    /// The named agents that have no adverts. Any of them may know anything, so every round asks them.
    generalists: BTreeSet<AgentId>,
}

impl Matchmaker {
    pub(super) fn add_advert(&mut self, filter: &Filter, advert: Interest) {
        self.adverts.insert(filter, advert);
    }

    pub(super) fn remove_advert(&mut self, filter: &Filter, advert: Interest) {
        self.adverts.remove(filter, advert);
        self.last_turns.remove(&advert);
    }

    pub(super) fn set_generalist(&mut self, agent: AgentId, is_generalist: bool) {
        if is_generalist {
            self.generalists.insert(agent);
        } else {
            self.generalists.remove(&agent);
        }
    }

    pub fn generalists(&self) -> impl Iterator<Item = AgentId> {
        self.generalists.iter().copied()
    }

    /// The first matching advert of each agent that has one, in the order that they were made.
    pub fn providers(&mut self, question: &Message) -> Vec<Interest> {
        let mut found = Vec::new();
        self.adverts.find(question, &Groups::none(), &mut found);
        found.sort_by_key(|(_, (agent, _))| *agent);
        found.dedup_by_key(|(_, (agent, _))| *agent);
        found.sort_by_key(|(since, _)| *since);
        found.into_iter().map(|(_, advert)| advert).collect()
    }

    /// The same, with the provider that has waited longest first. That provider's turn is used up.
    pub fn providers_in_turn(&mut self, question: &Message) -> Vec<Interest> {
        let mut providers = self.providers(question);
        providers.sort_by_cached_key(|advert| self.last_turns.get(advert).copied());
        if let Some(first) = providers.first() {
            self.choices += 1;
            self.last_turns.insert(*first, self.choices);
        }
        providers
    }

    pub(super) fn is_empty(&self) -> bool {
        self.adverts.is_empty() && self.last_turns.is_empty() && self.generalists.is_empty()
    }
}
