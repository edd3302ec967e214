//! The facts and rules that a search draws on, and their index.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::clause::{Clause, Role};
use super::error::Result;
use super::operators::is_missing_function;
use super::sentence::Sentence;
use super::strata::Strata;
use super::term::{Predicate, Term, hash_of};

/// The predicate by which one context inherits another.
const INHERITS: &str = "genlMt";
/// Facts are indexed by this many of their first arguments.
const INDEXED_ARGUMENTS: usize = 3;

/// A sentence in a base.
#[derive(Debug)]
pub(crate) struct Entry {
    /// Its place in the order of insertion.
    pub number: u64,
    pub context: Option<Term>,
    pub sentence: Sentence,
}

impl Entry {
    pub fn term(&self) -> &Term {
        &self.sentence.term
    }

    /// Whether adding or removing it changes how a search goes, and not only which facts it finds.
    /// Rules do, and so do the inheritance of contexts and the values of words.
    pub(super) fn steers_searches(&self) -> bool {
        let names_value =
            self.term().has_head("=") && self.term().arguments()[0].as_word().is_some();
        self.sentence.is_rule() || self.term().has_head(INHERITS) || names_value
    }
}

/// The contexts that a question sees, beside what has no context. `None` is all of them.
#[derive(Debug)]
pub(crate) struct View(Option<HashSet<Term>>);

impl View {
    pub(super) fn sees(&self, entry: &Entry) -> bool {
        match (&self.0, &entry.context) {
            (Some(seen), Some(context)) => seen.contains(context),
            _ => true,
        }
    }
}

/// A key of the index. It is a hash, so each fact that it finds is then tested in full.
pub(super) type Key = u64;
const EVERY_FACT: Key = 0;

fn argument_key(predicate: Key, place: usize, argument: &Term) -> Key {
    hash_of((predicate, place, argument.fingerprint()))
}

/// The key of the facts that define `term`, or any with its name and number of arguments.
pub(super) fn definition_key(role: Role, term: &Term) -> Key {
    let name = term.items().first().unwrap_or(term);
    match role {
        Role::Goal => hash_of((Some(name), term.items().len())),
        _ => hash_of((role, name, term.items().len())),
    }
}

/// The keys of what an equation defines.
fn equation_keys(sentence: &Term) -> SmallVec<[Key; 2]> {
    let mut keys = SmallVec::new();
    if let (true, [term, _]) = (sentence.has_head("="), sentence.arguments()) {
        keys.push(definition_key(Role::Function, term));
        term.any(&mut |part| {
            let key = is_missing_function(part).then(|| definition_key(Role::Argument, part));
            keys.extend(key.filter(|key| !keys.contains(key)));
            false
        });
    }
    keys
}

/// The keys under which a fact is found, apart from its whole term.
fn partial_keys(fact: &Term) -> impl Iterator<Item = Key> {
    let predicate = hash_of((fact.items().first(), fact.items().len()));
    let arguments = fact.arguments().iter().take(INDEXED_ARGUMENTS).enumerate();
    let by_argument = arguments.map(move |(place, own)| argument_key(predicate, place, own));
    [EVERY_FACT, predicate].into_iter().chain(by_argument).chain(equation_keys(fact))
}

pub(super) fn keys(entry: &Entry) -> impl Iterator<Item = Key> {
    let partial = (!entry.sentence.is_rule()).then(|| partial_keys(entry.term()));
    partial.into_iter().flatten().chain([hash_of(entry.term())])
}

/// A clause, and the rule that it comes from.
pub(super) type RuleClause = (Arc<Entry>, Arc<Clause>);

#[derive(Debug, Default)]
pub(crate) struct Base {
    /// The entries under each key, oldest first.
    index: HashMap<Key, SmallVec<[Arc<Entry>; 1]>>,
    clauses: HashMap<Predicate, Vec<RuleClause>>,
    rules: BTreeMap<u64, Arc<Entry>>,
    pub(super) strata: Strata,
}

impl Base {
    pub fn len(&self) -> usize {
        self.under(EVERY_FACT).len() + self.rules.len()
    }

    /// All facts and rules, oldest first.
    pub fn entries(&self) -> Vec<&Arc<Entry>> {
        let mut all: Vec<_> = self.under(EVERY_FACT).iter().chain(self.rules.values()).collect();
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

    /// The shortest list of facts that has every match of a goal, and its key. `items` are the
    /// goal's own, each with `None` if it holds a variable. A goal that is a variable has none.
    pub(super) fn candidates(&self, items: &[Option<&Term>], len: usize) -> (Key, &[Arc<Entry>]) {
        let Some((Some(name), arguments)) = items.split_first() else {
            return (EVERY_FACT, self.under(EVERY_FACT));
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

    /// Whether any rule may answer a goal with this predicate, or with `None`, any goal.
    pub(super) fn has_rules(&self, predicate: Option<&Predicate>) -> bool {
        !self.rules.is_empty() && predicate.is_none_or(|own| self.clauses.contains_key(own))
    }

    /// Whether a fact in view is under this key.
    pub(super) fn has_fact(&self, key: Key, view: &View) -> bool {
        self.under(key).iter().any(|fact| view.sees(fact))
    }

    /// Whether a rule in view defines `term`.
    pub(super) fn has_rule(&self, role: Role, term: &Term, view: &View) -> bool {
        let key = definition_key(role, term);
        let predicate = match role {
            Role::Goal => term.predicate(),
            _ => Some(Predicate { name: Term::word("="), arity: 2 }),
        };
        let clauses = predicate.and_then(|predicate| self.clauses.get(&predicate));
        clauses.into_iter().flatten().any(|(rule, clause)| {
            view.sees(rule) && (role == Role::Goal || equation_keys(&clause.head).contains(&key))
        })
    }

    /// The clauses that may answer `goal`, oldest first.
    pub(super) fn clauses_for(&self, goal: &Term) -> Vec<RuleClause> {
        if let Some(predicate) = goal.predicate() {
            return self.clauses.get(&predicate).cloned().unwrap_or_default();
        }
        let mut all = Vec::new();
        for rule in self.rules.values() {
            all.extend(clauses_of(rule).iter().map(|clause| (rule.clone(), clause.clone())));
        }
        all
    }

    /// What a question in `context` sees.
    pub fn view(&self, context: Option<&Term>) -> View {
        let Some(context) = context else { return View(None) };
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
                {
                    unvisited.push(parent);
                }
            }
        }
        View(Some(seen))
    }

    /// Adds an entry that is not there. A rule is refused if it makes a predicate depend on its own
    /// negation.
    pub fn insert(&mut self, entry: &Arc<Entry>) -> Result<()> {
        for key in keys(entry) {
            let entries = self.index.entry(key).or_default();
            let is_newest = entries.last().is_none_or(|last| last.number < entry.number);
            let place = if is_newest { entries.len() } else { place_of(entries, entry) };
            entries.insert(place, entry.clone());
        }
        if entry.sentence.is_rule() {
            self.rules.insert(entry.number, entry.clone());
        }
        for clause in clauses_of(entry) {
            let Some(predicate) = clause.head.predicate() else { continue };
            self.clauses.entry(predicate).or_default().push((entry.clone(), clause.clone()));
            if let Err(error) = self.strata.add(entry.number, clause) {
                self.remove(entry);
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, entry: &Arc<Entry>) {
        for key in keys(entry) {
            let Some(entries) = self.index.get_mut(&key) else { continue };
            let place = place_of(entries, entry);
            if entries.get(place).is_some_and(|own| own.number == entry.number) {
                entries.remove(place);
            }
            if entries.is_empty() {
                self.index.remove(&key);
            }
        }
        self.rules.remove(&entry.number);
        for clause in clauses_of(entry) {
            self.strata.remove(entry.number, clause);
            let Some(predicate) = clause.head.predicate() else { continue };
            let Some(clauses) = self.clauses.get_mut(&predicate) else { continue };
            clauses.retain(|(own, _)| own.number != entry.number);
            if clauses.is_empty() {
                self.clauses.remove(&predicate);
                self.strata.forget(&predicate);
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
