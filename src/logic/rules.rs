//! The clauses of a base's rules, indexed by their heads.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::atom::hash_of;
use super::clause::Clause;
use super::keys::{EVERYTHING, INDEXED_ARGUMENTS, Key, argument_key, equation_keys, predicate_key};
use super::term::Term;

/// A rule's number, and a place among its clauses.
type Age = (u64, usize);

/// Each clause is kept with the rule `R` that it comes from.
#[derive(Debug)]
pub(super) struct Rules<R> {
    clauses: BTreeMap<(Key, Age), (R, Arc<Clause>)>,
    counts: HashMap<Key, usize>,
}

impl<R> Default for Rules<R> {
    fn default() -> Self {
        Rules { clauses: BTreeMap::new(), counts: HashMap::default() }
    }
}

/// The key of the clauses that have a variable somewhere in this argument of their head.
fn open_key(predicate: Key, place: usize) -> Key {
    hash_of((predicate, place))
}

fn keys(head: &Term) -> SmallVec<[Key; 6]> {
    let predicate = predicate_key(head);
    let mut keys = SmallVec::from_slice(&[EVERYTHING, predicate]);
    for (place, argument) in head.arguments().iter().take(INDEXED_ARGUMENTS).enumerate() {
        keys.push(match argument.is_ground() {
            true => argument_key(predicate, place, argument),
            false => open_key(predicate, place),
        });
    }
    keys.extend(equation_keys(head));
    keys
}

impl<R: Clone> Rules<R> {
    pub fn insert(&mut self, number: u64, rule: &R, clauses: &[Arc<Clause>]) {
        for (place, clause) in clauses.iter().enumerate() {
            for key in keys(&clause.head) {
                let value = (rule.clone(), clause.clone());
                if self.clauses.insert((key, (number, place)), value).is_none() {
                    *self.counts.entry(key).or_default() += 1;
                }
            }
        }
    }

    pub fn remove(&mut self, number: u64, clauses: &[Arc<Clause>]) {
        for (place, clause) in clauses.iter().enumerate() {
            for key in keys(&clause.head) {
                if self.clauses.remove(&(key, (number, place))).is_some() {
                    match self.count(key) {
                        0 | 1 => self.counts.remove(&key),
                        count => self.counts.insert(key, count - 1),
                    };
                }
            }
        }
    }

    pub fn count(&self, key: Key) -> usize {
        self.counts.get(&key).copied().unwrap_or(0)
    }

    fn aged(&self, key: Key) -> impl Iterator<Item = (Age, &(R, Arc<Clause>))> {
        let range = self.clauses.range((key, (0, 0))..=(key, (u64::MAX, usize::MAX)));
        range.map(|((_, age), found)| (*age, found))
    }

    /// The clauses under a key, oldest first.
    pub fn under(&self, key: Key) -> impl Iterator<Item = &(R, Arc<Clause>)> {
        self.aged(key).map(|(_, found)| found)
    }

    /// The fewest clauses that include all that may answer `goal`, oldest first.
    pub fn candidates(&self, goal: &Term) -> Vec<&(R, Arc<Clause>)> {
        if goal.predicate().is_none() {
            return self.under(EVERYTHING).collect();
        }
        let predicate = predicate_key(goal);
        let arguments = goal.arguments().iter().take(INDEXED_ARGUMENTS).enumerate();
        let choices = arguments
            .filter(|(_, argument)| argument.is_ground())
            .map(|(place, own)| [argument_key(predicate, place, own), open_key(predicate, place)]);
        let best = choices.min_by_key(|[same, open]| self.count(*same) + self.count(*open));
        let Some([same, open]) = best else { return self.under(predicate).collect() };
        let mut found: Vec<_> = self.aged(same).chain(self.aged(open)).collect();
        found.sort_by_key(|(age, _)| *age);
        found.into_iter().map(|(_, clause)| clause).collect()
    }
}
