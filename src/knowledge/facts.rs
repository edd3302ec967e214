//! The facts and rules of a knowledge base: its limits, who may take what back, and what has changed.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::adverts::Offer;
use super::asker::Refusal;
use super::engine::{Attached, check_twins};
use super::limits::{Limits, MAX_ARGUMENTS, MAX_DEPTH, MAX_EXPR_BYTES, MAX_PREDICATE_BYTES};
use crate::logic::{self, Base, Entry, Notation, Predicate, Scope, Sentence, Term, Text};
use crate::syntax::Name;

/// What a fact counts for beside its text, and what each of its parts does.
const OVERHEAD_BYTES: usize = 256;
const PART_BYTES: usize = 12;

/// Why a fact or rule cannot be added.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FactError {
    /// It does not start with a predicate.
    #[error("a fact is a list that starts with a word, such as (PRIX JET 120)")]
    NoPredicate,
    /// It has a variable, and is no rule.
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
        "the knowledge base is full: it is at its limit on facts, on predicates or on their size"
    )]
    Full,
    /// It is a rule, a directive or a goal that cannot be used. The text says why.
    #[error("{}", crate::syntax::Printable(.0))]
    Unusable(String),
}

impl From<logic::Error> for FactError {
    fn from(error: logic::Error) -> Self {
        match error {
            logic::Error::NoPredicate => FactError::NoPredicate,
            logic::Error::Variable => FactError::Variable,
            logic::Error::Operator(operator) => FactError::Operator(operator),
            other => FactError::Unusable(other.to_string()),
        }
    }
}

impl From<FactError> for Refusal {
    fn from(error: FactError) -> Self {
        match error {
            FactError::TooLarge | FactError::Full => Refusal::TooLarge(error.to_string()),
            FactError::Unusable(why) => Refusal::Sorry(why),
            _ => Refusal::Sorry(error.to_string()),
        }
    }
}

/// The facts and rules in what has been told.
fn sentences(text: &Text, for_engine: bool) -> Result<Vec<Sentence>, FactError> {
    if text.term.depth() > MAX_DEPTH || text.term.bytes() > MAX_EXPR_BYTES {
        return Err(FactError::TooLarge);
    }
    let sentences =
        if for_engine { logic::interchange::told(text)? } else { logic::sentences(text)? };
    let is_too_wide = |head: &Term| {
        head.arguments().len() > MAX_ARGUMENTS
            || head.head().is_some_and(|name| name.len() > MAX_PREDICATE_BYTES)
    };
    if sentences.iter().flat_map(Sentence::heads).any(is_too_wide) {
        return Err(FactError::TooLarge);
    }
    Ok(sentences)
}

/// Who may take a fact back.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Hold {
    pub is_permanent: bool,
    /// The agent that inserted the fact, and so may `uninsert` it.
    pub inserter: Option<Name>,
}

/// A fact or a rule. It keeps its number, and so its place, if its deletion is undone.
#[derive(Clone, Debug)]
pub(super) struct Fact {
    pub entry: Arc<Entry>,
    pub hold: Hold,
}

impl Fact {
    pub fn weight(&self) -> usize {
        let inserter = self.hold.inserter.as_ref().map_or(0, |name| name.as_str().len());
        let terms = [self.entry.term()].into_iter().chain(&self.entry.context);
        let size: usize = terms.map(|term| term.bytes() + PART_BYTES * term.parts()).sum();
        OVERHEAD_BYTES + size + self.entry.sentence.rule_weight() + inserter
    }

    fn offers(&self) -> impl Iterator<Item = Offer> {
        self.entry.sentence.heads().iter().map(Offer::of)
    }
}

/// The changes since the last [`Facts::take_changes`]: the entries, and the predicates that gained
/// their first entry or lost their last.
#[derive(Debug, Default)]
#[cfg_attr(not(feature = "store"), allow(dead_code))]
pub(super) struct Changes {
    pub added: Vec<Arc<Entry>>,
    pub removed: Vec<Arc<Entry>>,
    pub made_permanent: Vec<Arc<Entry>>,
    /// The predicates that directives have declared, each with a number that no entry has.
    pub declared: Vec<(u64, Predicate)>,
    pub gained: Vec<Offer>,
    pub lost: Vec<Offer>,
}

#[derive(Debug, Default)]
pub(super) struct Facts {
    pub limits: Limits,
    /// What solves goals, if that is not our solver.
    pub engine: Option<Attached>,
    base: Base,
    /// The holds that are not the default, by their entries' numbers.
    holds: HashMap<u64, Hold>,
    /// The number of entries for each predicate.
    offers: IndexMap<Offer, usize, foldhash::fast::RandomState>,
    last_number: u64,
    bytes: usize,
    changes: Changes,
}

impl Facts {
    /// The facts and rules in what this base has been told.
    pub fn sentences(&self, text: &Text) -> Result<Vec<Sentence>, FactError> {
        sentences(text, self.engine.is_some())
    }

    pub fn base(&self) -> &Base {
        &self.base
    }

    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.offers.keys()
    }

    /// Notes that something which was given for loading is missing, so that no question takes the
    /// lack of it for "no". Without its text, it could have been anything.
    pub fn skip(&mut self, text: Option<&Text>, notation: Notation, why: &FactError) {
        self.base.gaps.add(text.map(|text| &text.term), notation, &why.to_string());
    }

    #[cfg(feature = "store")]
    pub fn take_declared(&mut self) -> Vec<(u64, Predicate)> {
        std::mem::take(&mut self.changes.declared)
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    /// The entries that are this sentence: the one in `context`, or without that, those in any.
    pub fn find(&self, sentence: &Term, context: Option<&Term>) -> Vec<Arc<Entry>> {
        let is_meant = |entry: &&Arc<Entry>| Scope::of(context).covers(entry.context.as_ref());
        self.base.find(sentence).filter(is_meant).cloned().collect()
    }

    pub fn hold(&self, entry: &Entry) -> Hold {
        self.holds.get(&entry.number).cloned().unwrap_or_default()
    }

    /// The entry that is the same as this one, in the same context.
    fn twin_of(&self, entry: &Entry) -> Option<&Arc<Entry>> {
        self.base.find_exactly(entry.term(), entry.context.as_ref())
    }

    /// Adds all of the sentences, or none. One that is there already can only become permanent.
    pub fn add(
        &mut self,
        sentences: Vec<Sentence>,
        context: Option<&Term>,
        hold: &Hold,
    ) -> Result<(), FactError> {
        let mut facts = Vec::new();
        for sentence in sentences {
            self.last_number += 1;
            if let Some(predicate) = sentence.declared() {
                self.base.hear_of(predicate.clone(), true);
                self.changes.declared.push((self.last_number, predicate));
                continue;
            }
            let entry = Entry { number: self.last_number, context: context.cloned(), sentence };
            facts.push(Fact { entry: entry.into(), hold: hold.clone() });
        }
        self.put(&facts)?;
        if hold.is_permanent {
            for fact in &facts {
                let Some(own) = self.twin_of(&fact.entry).cloned() else { continue };
                self.holds.entry(own.number).or_default().is_permanent = true;
                self.changes.made_permanent.push(own);
            }
        }
        Ok(())
    }

    /// Adds those of `facts` that are missing. If one is refused, none is added.
    pub fn put(&mut self, facts: &[Fact]) -> Result<(), FactError> {
        let mut added = Vec::new();
        if let Err(error) = self.insert_missing(facts, &mut added) {
            self.base.remove(&Vec::from_iter(added.iter().map(|fact| fact.entry.clone())));
            return Err(error);
        }
        for fact in added {
            self.bytes += fact.weight();
            for predicate in fact.entry.sentence.heads().iter().filter_map(Term::predicate) {
                self.base.hear_of(predicate, false);
            }
            if fact.hold != Hold::default() {
                self.holds.insert(fact.entry.number, fact.hold.clone());
            }
            for offer in fact.offers() {
                let count = self.offers.entry(offer.clone()).or_default();
                *count += 1;
                if *count == 1 {
                    self.changes.gained.push(offer);
                }
            }
            self.changes.added.push(fact.entry.clone());
        }
        Ok(())
    }

    fn insert_missing<'a>(
        &mut self,
        facts: &'a [Fact],
        added: &mut Vec<&'a Fact>,
    ) -> Result<(), FactError> {
        let (mut bytes, mut new_offers) = (self.bytes, HashSet::default());
        let mut budget = Limits::default().budget();
        for fact in facts {
            if let Some(twin) = self.twin_of(&fact.entry) {
                if self.engine.is_some() {
                    check_twins(twin, &fact.entry)?;
                }
                continue;
            }
            bytes += fact.weight();
            new_offers.extend(fact.offers().filter(|offer| !self.offers.contains_key(offer)));
            if self.base.len() >= self.limits.max_facts
                || bytes > self.limits.max_fact_bytes
                || self.offers.len() + new_offers.len() > self.limits.max_predicates
            {
                return Err(FactError::Full);
            }
            self.base.insert(&fact.entry, &mut budget)?;
            added.push(fact);
        }
        let Some(engine) = &self.engine else { return Ok(()) };
        Ok(engine.add_all(&Vec::from_iter(added.iter().map(|fact| &*fact.entry)))?)
    }

    /// Removes these entries, and returns them with their holds. If one is permanent, none is removed.
    pub fn remove(&mut self, mut entries: Vec<Arc<Entry>>) -> Result<Vec<Fact>, Refusal> {
        if entries.iter().filter_map(|it| self.holds.get(&it.number)).any(|hold| hold.is_permanent)
        {
            return Err(Refusal::sorry("that would take back a permanent fact"));
        }
        if let Some(engine) = &self.engine {
            entries.iter().try_for_each(|entry| engine.check_deletion_of(entry))?;
        }
        entries.sort_by_key(|entry| entry.number);
        entries.dedup_by_key(|entry| entry.number);
        self.base.remove(&entries);
        let mut removed = Vec::new();
        for entry in entries {
            if let Some(engine) = &self.engine {
                engine.remove(&entry);
            }
            self.changes.removed.push(entry.clone());
            let fact = Fact { hold: self.holds.remove(&entry.number).unwrap_or_default(), entry };
            self.bytes -= fact.weight();
            for offer in fact.offers() {
                let Some(count) = self.offers.get_mut(&offer) else { continue };
                *count -= 1;
                if *count == 0 {
                    let lost = self.offers.shift_remove_entry(&offer);
                    self.changes.lost.extend(lost.map(|(offer, _)| offer));
                }
            }
            removed.push(fact);
        }
        Ok(removed)
    }
}
