//! The facts and rules that a search draws on, and their index.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::atom::hash_of;
use super::budget::Budget;
use super::clause::{Clause, Role};
use super::error::Result;
use super::gaps::{Gaps, may_imply};
use super::keys::{EVERYTHING, INDEXED_ARGUMENTS, Key, argument_key, definition_key, partial_keys};
use super::known::Known;
use super::rules::Rules;
use super::scope::Scope;
use super::sentence::Sentence;
use super::strata::Strata;
use super::term::{Predicate, Term};

/// The predicate by which one context inherits another.
const INHERITS: &str = "genlMt";
/// Up to this many entries leave a list one by one. More leave it in one pass.
const FEW: usize = 16;

/// A sentence in a base.
#[derive(Debug)]
pub(crate) struct Entry {
    /// Its place in the order of insertion.
    pub number: u64,
    /// Its context and its ontology, as the term of a [`Scope`].
    pub context: Option<Term>,
    pub sentence: Sentence,
}

impl Entry {
    pub fn term(&self) -> &Term {
        &self.sentence.term
    }

    /// Whether adding or removing it changes how a search goes, and not only which facts it finds.
    /// Rules do, and so do the inheritance of contexts, the values of words, and facts that leave gaps.
    pub(super) fn steers_searches(&self) -> bool {
        let names_value =
            self.term().has_head("=") && self.term().arguments()[0].as_word().is_some();
        self.sentence.is_rule()
            || self.term().has_head(INHERITS)
            || names_value
            || may_imply(&self.sentence)
    }
}

/// The ontology and the contexts that a question sees, beside what has none. `None` is all of them.
#[derive(Debug)]
pub(crate) struct View {
    ontology: Option<Term>,
    contexts: Option<HashSet<Term>>,
}

impl View {
    pub(super) fn sees(&self, entry: &Entry) -> bool {
        let own = Scope::of(entry.context.as_ref());
        self.ontology.as_ref().zip(own.ontology).is_none_or(|(seen, own)| seen == own)
            && self.contexts.as_ref().zip(own.context).is_none_or(|(seen, own)| seen.contains(own))
    }

    /// The number of contexts that it names.
    pub(super) fn context_count(&self) -> usize {
        self.contexts.as_ref().map_or(0, HashSet::len)
    }
}

pub(super) fn keys(entry: &Entry) -> impl Iterator<Item = Key> {
    let partial = (!entry.sentence.is_rule()).then(|| partial_keys(entry.term()));
    let in_context = entry.context.as_ref().map(|context| hash_of((entry.term(), context)));
    partial.into_iter().flatten().chain([hash_of(entry.term())]).chain(in_context)
}

#[derive(Debug, Default)]
pub(crate) struct Base {
    /// The entries under each key, oldest first.
    index: HashMap<Key, SmallVec<[Arc<Entry>; 1]>>,
    pub(super) clauses: Rules<Arc<Entry>>,
    rules: BTreeMap<u64, Arc<Entry>>,
    pub(super) strata: Strata,
    pub(super) known: Known,
    pub gaps: Gaps,
}

impl Base {
    pub fn len(&self) -> usize {
        self.under(EVERYTHING).len() + self.rules.len()
    }

    /// All facts and rules, oldest first.
    pub fn entries(&self) -> Vec<&Arc<Entry>> {
        let mut all: Vec<_> = self.under(EVERYTHING).iter().chain(self.rules.values()).collect();
        all.sort_by_key(|entry| entry.number);
        all
    }

    fn under(&self, key: Key) -> &[Arc<Entry>] {
        self.index.get(&key).map_or(&[], |entries| entries)
    }

    /// The entries that are this sentence, in any context.
    pub fn find(&self, sentence: &Term) -> impl Iterator<Item = &Arc<Entry>> {
        self.under(hash_of(sentence)).iter().filter(move |entry| entry.term() == sentence)
    }

    /// The entry that is this sentence in just this context, or with `None`, in no context.
    pub fn find_exactly(&self, sentence: &Term, context: Option<&Term>) -> Option<&Arc<Entry>> {
        let key = context.map_or_else(|| hash_of(sentence), |context| hash_of((sentence, context)));
        self.under(key).iter().find(|own| own.context.as_ref() == context && own.term() == sentence)
    }

    /// `answer`, with the numbers of each stored fact in it spelled as they were told.
    pub(super) fn as_stored(
        &self,
        answer: &Term,
        view: &View,
        budget: &mut Budget,
    ) -> Result<Term> {
        if answer.has_head("and") || answer.has_head("or") {
            return answer.map(|part| self.as_stored(part, view, budget));
        }
        for fact in self.find(answer) {
            budget.step()?;
            if view.sees(fact) {
                return answer.with_numbers_of(fact.term());
            }
        }
        Ok(answer.clone())
    }

    /// The shortest list of facts that has every match of a goal, and its key. `items` are the
    /// goal's own, each with `None` if it holds a variable. A goal that is a variable has none.
    pub(super) fn candidates(&self, items: &[Option<&Term>], len: usize) -> (Key, &[Arc<Entry>]) {
        let Some((Some(name), arguments)) = items.split_first() else {
            return (EVERYTHING, self.under(EVERYTHING));
        };
        let predicate = hash_of((Some(name), len));
        let mut best: Option<(Key, &[Arc<Entry>])> = None;
        for (place, argument) in arguments.iter().enumerate() {
            let Some(argument) = argument else { continue };
            let key = argument_key(predicate, place, argument);
            let entries = self.under(key);
            if best.is_none_or(|(_, fewest)| entries.len() < fewest.len()) {
                best = Some((key, entries));
            }
        }
        best.unwrap_or_else(|| (predicate, self.under(predicate)))
    }

    /// As `candidates`, for a goal whose variables have no values.
    pub(super) fn candidates_for(&self, goal: &Term) -> (Key, &[Arc<Entry>]) {
        if goal.is_ground() {
            return (hash_of(goal), self.under(hash_of(goal)));
        }
        let indexed = goal.items().iter().take(1 + INDEXED_ARGUMENTS);
        let items: SmallVec<[_; 4]> =
            indexed.map(|item| item.is_ground().then_some(item)).collect();
        self.candidates(&items, goal.items().len())
    }

    /// Whether any rule may answer `goal`.
    pub(super) fn has_rules(&self, goal: &Term) -> bool {
        let is_open = goal.head().is_none();
        !self.rules.is_empty()
            && (is_open || self.clauses.count(definition_key(Role::Goal, goal)) > 0)
    }

    /// Whether a fact in view is under this key.
    pub(super) fn has_fact(&self, key: Key, view: &View) -> bool {
        self.under(key).iter().any(|fact| view.sees(fact))
    }

    /// Whether a rule in view is under this key.
    pub(super) fn has_rule(&self, key: Key, view: &View) -> bool {
        self.clauses.under(key).any(|(rule, _)| view.sees(rule))
    }

    /// Whether a fact or rule is under this key, in any context.
    pub(super) fn has_any(&self, key: Key) -> bool {
        self.index.contains_key(&key) || self.clauses.count(key) > 0
    }

    /// Notes that a predicate has been told, or with `is_declared`, named by a directive.
    pub fn hear_of(&mut self, predicate: Predicate, is_declared: bool) {
        let mut known = std::mem::take(&mut self.known);
        known.prune(|name, arity| self.has_any(hash_of((Some(name), arity + 1))));
        known.add(predicate, is_declared);
        self.known = known;
    }

    /// What a question in `context` sees.
    pub fn view(&self, context: Option<&Term>) -> View {
        let Scope { ontology, context } = Scope::of(context);
        let mut view = View { ontology: ontology.cloned(), contexts: None };
        let Some(context) = context else { return view };
        let (inherits, mut seen) = (Term::word(INHERITS), HashSet::default());
        let mut unvisited = vec![context];
        while let Some(context) = unvisited.pop() {
            if !seen.insert(context.clone()) {
                continue;
            }
            for entry in self.candidates(&[Some(&inherits), Some(context)], 3).1 {
                if let [name, child, parent] = entry.term().items()
                    && *name == inherits
                    && child == context
                    && view.sees(entry)
                {
                    unvisited.push(parent);
                }
            }
        }
        view.contexts = Some(seen);
        view
    }

    /// Adds an entry that is not there. A rule is refused if it makes a predicate depend on its own
    /// negation.
    pub fn insert(&mut self, entry: &Arc<Entry>, budget: &mut Budget) -> Result<()> {
        for key in keys(entry) {
            let entries = self.index.entry(key).or_default();
            let is_newest = entries.last().is_none_or(|last| last.number < entry.number);
            let place = if is_newest { entries.len() } else { place_of(entries, entry) };
            entries.insert(place, entry.clone());
        }
        if entry.sentence.is_rule() {
            self.rules.insert(entry.number, entry.clone());
        }
        self.gaps.add_implied(&entry.sentence);
        let clauses = clauses_of(entry);
        self.clauses.insert(entry.number, entry, clauses);
        let mut raised = Ok(());
        for clause in clauses {
            self.strata.add(clause);
            raised = raised.and_then(|()| self.strata.raise(clause, budget));
        }
        raised.inspect_err(|_| self.remove(std::slice::from_ref(entry)))
    }

    /// Removes entries that are there, each of which is listed once.
    pub fn remove(&mut self, entries: &[Arc<Entry>]) {
        let mut leaving: HashMap<Key, SmallVec<[u64; 2]>> = HashMap::default();
        for entry in entries {
            keys(entry).for_each(|key| leaving.entry(key).or_default().push(entry.number));
            self.rules.remove(&entry.number);
            self.gaps.remove_implied(&entry.sentence);
            self.clauses.remove(entry.number, clauses_of(entry));
            for clause in clauses_of(entry) {
                self.strata.remove(clause);
                if let (false, Some(predicate)) =
                    (self.has_rules(&clause.head), clause.head.predicate())
                {
                    self.strata.forget(&predicate);
                }
            }
        }
        for (key, mut numbers) in leaving {
            let Some(list) = self.index.get_mut(&key) else { continue };
            if numbers.len() > FEW {
                numbers.sort_unstable();
                list.retain(|own| numbers.binary_search(&own.number).is_err());
            } else {
                for number in numbers {
                    if let Ok(place) = list.binary_search_by_key(&number, |own| own.number) {
                        list.remove(place);
                    }
                }
            }
            if list.is_empty() {
                self.index.remove(&key);
            }
        }
    }
}

fn place_of(entries: &[Arc<Entry>], entry: &Entry) -> usize {
    entries.partition_point(|own| own.number < entry.number)
}

fn clauses_of(entry: &Entry) -> &[Arc<Clause>] {
    entry.sentence.rule.as_ref().map_or(&[], |rule| &rule.clauses)
}
