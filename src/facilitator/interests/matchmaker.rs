//! The matchmaker finds the agents that may be able to answer a question.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::filter::{Filter, FilterIndex, Groups};
use crate::knowledge::Twin;
use crate::logic::{Notation, Text, is_operator, leading_goals};
use crate::message::{Indexed, Message};
use crate::router::{AgentId, Interest};
use crate::syntax::{Expr, Writer};

/// A longer formula is not looked into, and no more of its goals are looked up.
const MAX_FORMULA_BYTES: usize = 128 << 10;
const MAX_GOALS: usize = 32;

#[derive(Default)]
pub(in crate::facilitator) struct Matchmaker {
    adverts: FilterIndex<Interest>,
    /// The adverts with `:notations`. They also match the formulas and strings that lead with their goal,
    /// and the same questions in the verbs of Jason and FIPA.
    reasoning: HashSet<Interest>,
    /// When each advert was last chosen, counted in choices. One that never was has no entry.
    last_turns: HashMap<Interest, u64>,
    choices: u64,
    /// The named agents that have no adverts. Any of them may know anything, so every round asks them.
    generalists: BTreeSet<AgentId>,
}

impl Matchmaker {
    pub(super) fn add_advert(&mut self, filter: &Filter, advert: Interest) {
        self.adverts.insert(filter, advert);
        if filter.offer().is_some_and(|offer| offer.get("notations").is_some()) {
            self.reasoning.insert(advert);
        }
    }

    pub(super) fn remove_advert(&mut self, filter: &Filter, advert: Interest) {
        self.adverts.remove(filter, advert);
        self.reasoning.remove(&advert);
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
        if !self.reasoning.is_empty() {
            let twin = Twin::of(question).map(|twin| twin.message);
            for simple in
                simple_questions(twin.as_ref().unwrap_or(question)).into_iter().chain(twin)
            {
                let mut more = Vec::new();
                self.adverts.find(&simple, &Groups::none(), &mut more);
                found
                    .extend(more.into_iter().filter(|(_, advert)| self.reasoning.contains(advert)));
            }
        }
        found.sort_by_key(|(since, (agent, _))| (*agent, *since));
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

/// For a query whose content is a formula or a string, the same query about each goal that it leads with.
fn simple_questions(question: &Message) -> Vec<Message> {
    let Some(content) = question.content_expr() else { return Vec::new() };
    let notation = Notation::of(content, question.performative().get("language"));
    let is_formula = content.item(0).and_then(Expr::as_word).is_some_and(is_operator);
    if !question.verb().is_query()
        || notation == Notation::Kif && !is_formula
        || content.as_str().len() > MAX_FORMULA_BYTES
    {
        return Vec::new();
    }
    let Ok(text) = Text::read(content, notation) else { return Vec::new() };
    let simple = |goal| {
        let goal = Notation::Kif.write(&goal, &Default::default());
        let mut simple = Writer::message(question.performative().verb());
        let simple = simple.key("content").expr(goal.as_expr()).finish_message();
        Message::lenient(Indexed::new(simple), 0, question.timestamp())
    };
    leading_goals(&text.term, notation).into_iter().take(MAX_GOALS).map(simple).collect()
}
