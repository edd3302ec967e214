//! The table of facts, in the order of their insertion, and its index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use indexmap::IndexMap;

use super::asker::Refusal;
use super::limits::*;
use crate::filter::{Substitution, Term};
use crate::syntax::{Caseless, Expr, ExprBuf, ExprKind, Name};

/// The operators that a knowledge base refuses. Treating them as ordinary predicates would give
/// answers that look right and are wrong.
const OPERATORS: [&str; 14] =
    ["and", "or", "not", "=>", "<=>", "forall", "exists", "=", "/=", "!=", "<", ">", "<=", ">="];
/// What a fact costs in memory beside its text.
const OVERHEAD_BYTES: usize = 256;

/// Why a fact cannot be added.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FactError {
    /// It does not start with a predicate.
    #[error("a fact is a list that starts with a word, such as (PRIX JET 120)")]
    NoPredicate,
    /// It has a variable.
    #[error("a fact cannot have a variable")]
    Variable,
    /// It starts with this logical operator or comparison.
    #[error("a fact cannot start with the operator `{0}`")]
    Operator(&'static str),
    /// It is too long, wide or deep.
    #[error(
        "a fact can have at most {MAX_EXPR_BYTES} bytes, {MAX_DEPTH} levels, {MAX_ARGUMENTS} \
         arguments and a predicate of {MAX_PREDICATE_BYTES} bytes"
    )]
    TooLarge,
    /// There is no room for it.
    #[error(
        "the knowledge base is full: it holds at most {MAX_FACTS} facts of {MAX_PREDICATES} \
         predicates in {} MiB",
        MAX_FACT_MEMORY >> 20
    )]
    Full,
}

impl From<FactError> for Refusal {
    fn from(error: FactError) -> Self {
        match error {
            FactError::TooLarge | FactError::Full => Refusal::TooLarge(error.to_string()),
            _ => Refusal::Sorry(error.to_string()),
        }
    }
}

pub(super) fn operator_of(list: Expr<'_>) -> Option<&'static str> {
    if !list.is_list() {
        return None;
    }
    let head = list.item(0)?;
    OPERATORS.into_iter().find(|operator| head.is(operator))
}

pub(super) fn has_variable(expr: Expr<'_>) -> bool {
    expr.descendants().any(Expr::is_variable)
}

/// Hashes an expression so that equal ones, however spelled, hash alike.
pub(super) struct Canonical<'a>(pub Expr<'a>);

impl Hash for Canonical<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for part in self.0.descendants() {
            (part.kind() as u8, part.size()).hash(state);
            match part.kind() {
                ExprKind::Word => Caseless(part.as_str()).hash(state),
                ExprKind::String => part.text().hash(state),
                _ => part.as_str().as_bytes().first().hash(state),
            }
            state.write_u8(0xff);
        }
    }
}

/// A predicate's name and its number of arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Predicate {
    pub name: Name,
    pub arity: usize,
}

impl Predicate {
    /// The predicate of `fact`, if that can be a fact.
    pub fn of(fact: Expr<'_>) -> Result<Self, FactError> {
        let head = fact.item(0).filter(|head| fact.is_list() && head.as_keyword().is_none());
        let name = head.and_then(Expr::as_word).ok_or(FactError::NoPredicate)?;
        let arity = fact.items().count() - 1;
        if let Some(operator) = operator_of(fact) {
            Err(FactError::Operator(operator))
        } else if has_variable(fact) {
            Err(FactError::Variable)
        } else if is_oversized(fact) || arity > MAX_ARGUMENTS || name.len() > MAX_PREDICATE_BYTES {
            Err(FactError::TooLarge)
        } else {
            Ok(Predicate { name: name.into(), arity })
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fact {
    /// The fact's position in the order of insertion. It keeps this if its deletion is undone.
    pub number: u64,
    pub expr: ExprBuf,
    predicate: Predicate,
    pub is_permanent: bool,
    /// The agent that inserted the fact, and so may `uninsert` it.
    pub inserter: Option<Name>,
}

impl Fact {
    pub fn weight(&self) -> usize {
        let inserter = self.inserter.as_ref().map_or(0, |name| name.as_str().len());
        OVERHEAD_BYTES + self.expr.weight() + inserter
    }
}

/// A key of the index: the hash of a predicate, of a predicate with its first argument, or of a
/// whole fact. Hashes can collide, so each fact found is then tested in full.
pub(super) type Key = u64;
pub(super) const EVERY_FACT: Key = 0;

/// The changes since the last [`Facts::take_changes`]: the index keys touched, and the predicates
/// that gained their first fact or lost their last.
#[derive(Debug, Default)]
pub(super) struct Changes {
    pub keys: HashSet<Key>,
    pub gained: Vec<Predicate>,
    pub lost: Vec<Predicate>,
}

/// The facts of a knowledge base, with their index.
#[derive(Debug, Default)]
pub(super) struct Facts {
    by_number: BTreeMap<u64, Fact>,
    index: BTreeSet<(Key, u64)>,
    /// The number of facts of each predicate.
    predicates: IndexMap<Predicate, usize>,
    hasher: RandomState,
    last_number: u64,
    memory: usize,
    changes: Changes,
}

impl Facts {
    pub fn len(&self) -> usize {
        self.by_number.len()
    }

    pub fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.predicates.keys()
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    fn predicate_key(&self, name: &str, arity: usize, first: Option<Expr<'_>>) -> Key {
        let first = first.filter(|first| !first.is_list() && !first.is_variable());
        self.hasher.hash_one((arity, Caseless(name), first.map(Canonical)))
    }

    fn keys(&self, Fact { expr, predicate, .. }: &Fact) -> [Key; 4] {
        let with = |first| self.predicate_key(predicate.name.as_str(), predicate.arity, first);
        let whole = self.hasher.hash_one(Canonical(expr.as_expr()));
        [EVERY_FACT, with(None), with(expr.as_expr().item(1)), whole]
    }

    /// The most selective index key that finds every match of `goal`.
    pub fn key_of<'a>(&self, goal: Term<'a>, bindings: &Substitution<'a>) -> Key {
        let Term(goal, scope) = bindings.resolve(goal);
        let item = |place| goal.item(place).map(|item| bindings.resolve(Term(item, scope)).0);
        match item(0).filter(|head| !head.is_variable()).and_then(Expr::as_word) {
            Some(name) => self.predicate_key(name, goal.items().count() - 1, item(1)),
            None => EVERY_FACT,
        }
    }

    /// The facts under an index key, oldest first.
    pub fn with_key(&self, key: Key) -> impl DoubleEndedIterator<Item = &Fact> {
        let filed = self.index.range((key, 0)..=(key, u64::MAX));
        filed.filter_map(|(_, number)| self.by_number.get(number))
    }

    pub fn find(&self, expr: Expr<'_>) -> Option<&Fact> {
        self.with_key(self.hasher.hash_one(Canonical(expr)))
            .find(|fact| fact.expr.as_expr() == expr)
    }

    /// Adds a fact. If it is already there, it is not added again, but it can become permanent.
    pub fn add(
        &mut self,
        expr: ExprBuf,
        is_permanent: bool,
        inserter: Option<Name>,
    ) -> Result<(), FactError> {
        let predicate = Predicate::of(expr.as_expr())?;
        let known = self.find(expr.as_expr()).map(|fact| fact.number);
        if let Some(fact) = known.and_then(|number| self.by_number.get_mut(&number)) {
            fact.is_permanent |= is_permanent;
            return Ok(());
        }
        self.last_number += 1;
        self.put(&[Fact { number: self.last_number, expr, predicate, is_permanent, inserter }])
    }

    /// Adds those of `facts` that are missing. If they do not all fit, none is added.
    pub fn put(&mut self, facts: &[Fact]) -> Result<(), FactError> {
        let missing: Vec<_> =
            facts.iter().filter(|fact| self.find(fact.expr.as_expr()).is_none()).collect();
        let weight: usize = missing.iter().map(|fact| fact.weight()).sum();
        let predicates = missing.iter().map(|fact| &fact.predicate);
        let new: HashSet<_> = predicates.filter(|it| !self.predicates.contains_key(*it)).collect();
        if self.len() + missing.len() > MAX_FACTS
            || self.memory + weight > MAX_FACT_MEMORY
            || self.predicates.len() + new.len() > MAX_PREDICATES
        {
            return Err(FactError::Full);
        }
        self.memory += weight;
        for fact in missing {
            let keys = self.keys(fact);
            self.index.extend(keys.map(|key| (key, fact.number)));
            self.changes.keys.extend(keys);
            let count = self.predicates.entry(fact.predicate.clone()).or_default();
            *count += 1;
            if *count == 1 {
                self.changes.gained.push(fact.predicate.clone());
            }
            self.by_number.insert(fact.number, fact.clone());
        }
        Ok(())
    }

    /// Removes the facts with these numbers, and returns them. If one is permanent, none is
    /// removed.
    pub fn remove(&mut self, numbers: &[u64]) -> Result<Vec<Fact>, Refusal> {
        if numbers.iter().filter_map(|it| self.by_number.get(it)).any(|fact| fact.is_permanent) {
            return Err(Refusal::sorry("that would take back a permanent fact"));
        }
        let removed: Vec<_> = numbers.iter().filter_map(|it| self.by_number.remove(it)).collect();
        for fact in &removed {
            self.memory -= fact.weight();
            for key in self.keys(fact) {
                self.index.remove(&(key, fact.number));
                self.changes.keys.insert(key);
            }
            let Some(count) = self.predicates.get_mut(&fact.predicate) else { continue };
            *count -= 1;
            if *count == 0 {
                let lost = self.predicates.shift_remove_entry(&fact.predicate);
                self.changes.lost.extend(lost.map(|(predicate, _)| predicate));
            }
        }
        Ok(removed)
    }
}
