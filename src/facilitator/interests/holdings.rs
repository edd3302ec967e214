//! One agent's subscriptions, or its adverts.

use std::collections::{BTreeMap, BTreeSet};

use crate::conversation::Label;
use crate::filter::Filter;
use crate::message::{Message, Verb};
use crate::syntax::Expr;

/// What an interest costs in memory beside its text.
const OVERHEAD_BYTES: usize = 512;
/// Its text is held in about this many forms: as keys, as a pattern, and in the index.
const COPIES: usize = 10;
/// What the searcher for one word or phrase takes.
const PHRASE_BYTES: usize = 512;

/// A subscription or an advert.
pub(in crate::facilitator) struct Held {
    pub filter: Filter,
    /// The message that made it.
    pub source: Message,
    /// That message's `:reply-with` in lower case. It is empty if there was none.
    pub(super) label: String,
    /// The label that its deliveries quote, if it is a standing query.
    pub(super) answers: Option<Label>,
}

impl Held {
    /// An advert as its agent wrote it, or a subscription as the filter that it comes to.
    pub fn spelling(&self) -> &str {
        let is_advert = self.source.verb() == Verb::Advertise;
        let offer = if is_advert { self.source.content_expr() } else { None };
        offer.map_or(self.filter.as_str(), Expr::as_str)
    }

    pub(super) fn weight(&self) -> usize {
        OVERHEAD_BYTES
            + self.source.weight()
            + COPIES * (self.filter.as_str().len() + self.label.len())
            + PHRASE_BYTES * self.filter.phrase_count()
    }

    fn key(&self) -> (String, String) {
        (self.filter.to_string(), self.label.clone())
    }
}

/// Interests under their numbers, which rise in the order that they were made.
#[derive(Default)]
pub(super) struct Holdings {
    by_number: BTreeMap<u64, Held>,
    by_filter_and_label: BTreeMap<(String, String), u64>,
    by_label: BTreeSet<(String, u64)>,
    /// The length of the messages that made them.
    text_bytes: usize,
    standing_queries: usize,
    phrases: usize,
}

impl Holdings {
    pub fn len(&self) -> usize {
        self.by_number.len()
    }

    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    /// How many words and phrases they search for.
    pub fn phrases(&self) -> usize {
        self.phrases
    }

    pub fn has_labels(&self) -> bool {
        !self.by_label.is_empty()
    }

    pub fn has_standing_queries(&self) -> bool {
        self.standing_queries > 0
    }

    pub fn get(&self, number: u64) -> Option<&Held> {
        self.by_number.get(&number)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Held)> {
        self.by_number.iter().map(|(number, held)| (*number, held))
    }

    pub fn insert(&mut self, number: u64, held: Held) {
        self.by_filter_and_label.insert(held.key(), number);
        if !held.label.is_empty() {
            self.by_label.insert((held.label.clone(), number));
        }
        self.text_bytes += held.source.performative().as_str().len();
        self.standing_queries += usize::from(held.answers.is_some());
        self.phrases += held.filter.phrase_count();
        self.by_number.insert(number, held);
    }

    pub fn remove(&mut self, number: u64) -> Option<Held> {
        let held = self.by_number.remove(&number)?;
        self.by_filter_and_label.remove(&held.key());
        self.by_label.remove(&(held.label.clone(), number));
        self.text_bytes -= held.source.performative().as_str().len();
        self.standing_queries -= usize::from(held.answers.is_some());
        self.phrases -= held.filter.phrase_count();
        Some(held)
    }

    /// The one that has the same filter and label as `held`.
    pub fn twin_of(&self, held: &Held) -> Option<u64> {
        self.by_filter_and_label.get(&held.key()).copied()
    }

    /// The one with this filter and label, or failing that, all with this filter.
    pub fn like(&self, filter: &Filter, label: &str) -> Vec<u64> {
        if !label.is_empty()
            && let Some(number) = self.by_filter_and_label.get(&(filter.to_string(), label.into()))
        {
            return vec![*number];
        }
        let from_filter = self.by_filter_and_label.range((filter.to_string(), String::new())..);
        let alike = from_filter.take_while(|((own, _), _)| own == filter.as_str());
        alike.map(|(_, number)| *number).collect()
    }

    pub fn labelled(&self, label: &str) -> Vec<u64> {
        let label = label.to_ascii_lowercase();
        let labelled = self.by_label.range((label.clone(), 0)..=(label, u64::MAX));
        labelled.map(|(_, number)| *number).collect()
    }
}
