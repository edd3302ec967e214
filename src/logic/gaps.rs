//! What a base was given and did not take.
//!
//! Each such sentence leaves a gap in what it would have concluded. A search that comes to a gap may
//! be missing answers, so it never takes a lack of them for "no". A fact such as `(implies A B)` is
//! stored, but nothing is drawn from it, so it leaves a gap for as long as it is there.

use std::sync::Arc;

use foldhash::HashMap;

use super::error::{Error, INSTALL_SWIPL};
use super::kif::name_of;
use super::notation::Notation;
use super::operators::is_definition;
use super::sentence::Sentence;
use super::term::{LIST_OF, Term};
use crate::syntax::shorten;

/// Past this many, a gap is taken to be in everything.
const MAX_GAPS: usize = 10_000;

/// The words with which dialects of KIF make one sentence of others, and which we take for predicates.
const CONNECTIVES: [&str; 9] =
    ["implies", "iff", "equiv", "xor", "if", "cond", "ist", "ist-Information", "holds"];

/// Why answers may be missing, and the cure.
pub(crate) type Doubt = Arc<str>;

/// What a gap is in. Names have no case here.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Subject {
    Everything,
    /// A sentence of KIF may stand for any number of arguments, so it has `None`.
    Goals(Term, Option<usize>),
    /// The equations of a word or a function.
    Values(Term),
}

#[derive(Clone, Debug)]
pub(super) struct Gap {
    why: Doubt,
    /// A sentence of KIF could only have added answers. A clause of Prolog can also cut them.
    only_adds: bool,
}

impl Gap {
    /// Why answers may be missing, or an error if those that are found may be wrong too.
    pub fn doubt(&self) -> Result<Doubt, Error> {
        match self.only_adds {
            true => Ok(self.why.clone()),
            false => Err(Error::Unsupported(self.why.to_string())),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Gaps {
    by_subject: HashMap<Subject, Gap>,
    /// The gap that a goal about anything comes to: Prolog's first, or else KIF's first.
    worst: Option<Gap>,
    /// How many stored sentences may imply something of each subject.
    implied: HashMap<Subject, usize>,
}

impl Gaps {
    /// Notes that a sentence was not taken. Without the sentence, the gap is in everything.
    pub fn add(&mut self, sentence: Option<&Term>, notation: Notation, cause: &str) {
        let only_adds = notation != Notation::Prolog;
        let mut subjects = Vec::new();
        match sentence {
            Some(sentence) if only_adds => add_conclusions(sentence, &mut subjects),
            Some(clause) => add_heads(clause, &mut subjects),
            None => subjects.push(Subject::Everything),
        }
        for mut subject in subjects {
            if self.by_subject.len() >= MAX_GAPS {
                subject = Subject::Everything;
            }
            if self.by_subject.get(&subject).is_some_and(|known| only_adds || !known.only_adds) {
                continue;
            }
            let gap = Gap { why: explain(&subject, only_adds, cause), only_adds };
            if self.worst.as_ref().is_none_or(|worst| worst.only_adds && !only_adds) {
                self.worst = Some(gap.clone());
            }
            self.by_subject.insert(subject, gap);
        }
    }

    /// Notes what a sentence that is being stored may imply.
    pub(super) fn add_implied(&mut self, stored: &Sentence) {
        for subject in implied_by(stored) {
            *self.implied.entry(subject).or_default() += 1;
        }
    }

    /// Undoes `add_implied`.
    pub(super) fn remove_implied(&mut self, removed: &Sentence) {
        for subject in implied_by(removed) {
            let Some(count) = self.implied.get_mut(&subject) else { continue };
            *count -= 1;
            if *count == 0 {
                self.implied.remove(&subject);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.worst.is_none() && self.implied.is_empty()
    }

    pub(super) fn has_prolog(&self) -> bool {
        self.worst.as_ref().is_some_and(|gap| !gap.only_adds)
    }

    /// The gap that `goal` comes to. One from Prolog goes before one from KIF.
    pub(super) fn in_goal(&self, goal: &Term) -> Option<Gap> {
        let subjects = match subject_of(goal) {
            Some(Subject::Goals(name, _)) => vec![
                Subject::Goals(name.clone(), Some(goal.arguments().len())),
                Subject::Goals(name, None),
                Subject::Everything,
            ],
            Some(values @ Subject::Values(_)) => vec![values, Subject::Everything],
            _ => {
                return self
                    .worst
                    .clone()
                    .or_else(|| (!self.implied.is_empty()).then(|| implied(&Subject::Everything)));
            }
        };
        subjects.iter().filter_map(|subject| self.get(subject)).min_by_key(|gap| gap.only_adds)
    }

    fn get(&self, subject: &Subject) -> Option<Gap> {
        let skipped = self.by_subject.get(subject).cloned();
        skipped.or_else(|| self.implied.contains_key(subject).then(|| implied(subject)))
    }

    /// The gap in everything, which even the solver's own predicates come to.
    pub(super) fn in_everything(&self) -> Option<&Gap> {
        self.by_subject.get(&Subject::Everything)
    }

    /// Whether a sentence that was not taken names this term or this goal's predicate as its subject.
    pub(super) fn names(&self, term: &Term, is_goal: bool) -> bool {
        let Some(name) = name_in(term).filter(|_| !self.is_empty()) else { return false };
        let has =
            |subject| self.by_subject.contains_key(&subject) || self.implied.contains_key(&subject);
        match is_goal {
            true => has(Subject::Goals(name, Some(term.arguments().len()))),
            false => has(Subject::Values(name)),
        }
    }
}

fn shown(name: &Term) -> String {
    shorten(name_of(name.as_word().unwrap_or_default()), 60).into()
}

/// The gap that a stored sentence leaves in what it may imply.
fn implied(subject: &Subject) -> Gap {
    let what = match subject {
        Subject::Goals(name, _) | Subject::Values(name) => format!(" about `{}`", shown(name)),
        Subject::Everything => String::new(),
    };
    let why = format!(
        "cannot tell, since a stored sentence such as (implies A B) or (ist M B) may say more{what}, \
         and nothing is drawn from those; tell a rule with `=>`, or a fact with `:context`"
    );
    Gap { why: why.into(), only_adds: true }
}

fn explain(subject: &Subject, is_kif: bool, cause: &str) -> Doubt {
    let what = match subject {
        Subject::Everything if is_kif => "a sentence that could conclude anything".into(),
        Subject::Everything => "a part of the program that could change any answer".into(),
        Subject::Goals(name, Some(arity)) => format!("a clause of {}/{arity}", shown(name)),
        Subject::Goals(name, None) | Subject::Values(name) => {
            format!("a sentence about `{}`", shown(name))
        }
    };
    let cure = if is_kif { "rewrite it or remove it" } else { INSTALL_SWIPL };
    format!("cannot tell, since {what} was not taken ({}); {cure}", shorten(cause, 300)).into()
}

/// A word, or the word that a list starts with.
fn name_in(term: &Term) -> Option<Term> {
    term.head().or(term.as_word()).map(Term::word)
}

/// What one goal is about. It is `None` if a variable leaves that open.
fn subject_of(goal: &Term) -> Option<Subject> {
    match goal.arguments() {
        [term, _] if goal.has_head("=") => name_in(term).map(Subject::Values),
        _ => name_in(goal).map(|name| Subject::Goals(name, None)),
    }
}

/// What a sentence of KIF states or concludes, where some dialect would draw more from that.
fn implications(sentence: &Sentence) -> impl Iterator<Item = &Term> {
    let heads = if sentence.notation == Notation::Prolog { &[] } else { sentence.heads() };
    heads.iter().filter(|head| CONNECTIVES.iter().any(|word| head.has_head(word)))
}

pub(super) fn may_imply(sentence: &Sentence) -> bool {
    implications(sentence).next().is_some()
}

fn implied_by(sentence: &Sentence) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for head in implications(sentence) {
        add_conclusions(head, &mut subjects);
        // What holds in a context is more than what has been told in this form.
        if head.has_head("ist") || head.has_head("ist-Information") {
            subjects.extend(subject_of(head));
        }
    }
    // A part that names no predicate is taken for data, as the first of `(holds ?fluent ?time)` is.
    subjects.retain(|subject| *subject != Subject::Everything);
    subjects
}

/// Adds what a sentence of KIF could conclude.
fn add_conclusions(sentence: &Term, found: &mut Vec<Subject>) {
    let is = |words: &[&str]| words.iter().any(|word| sentence.has_head(word));
    let parts = sentence.arguments();
    let concluded = match parts {
        [name, ..] if is_definition(sentence) => {
            let subject = match is(&["defrelation"]) {
                true => subject_of(name),
                false => name_in(name).map(Subject::Values),
            };
            found.push(subject.unwrap_or(Subject::Everything));
            // What follows the name of an object may be any sentence about it.
            if is(&["defobject"]) { &parts[1..] } else { &[] }
        }
        [_, ..] if is(&["<=", "<==", "holds"]) => &parts[..1],
        [_, ..]
            if is(&["=>", "implies", "ist", "ist-Information"])
                || is(&["forall", "exists", "thereExists"]) =>
        {
            &parts[parts.len() - 1..]
        }
        [_, branches @ ..] if is(&["if"]) => branches,
        branches if is(&["cond"]) => {
            for concluded in branches.iter().flat_map(Term::arguments) {
                add_conclusions(concluded, found);
            }
            &[]
        }
        _ if is(&["and", "or", "xor", "not", "<=>", "iff", "equiv"]) => parts,
        // A string or `()` says nothing.
        _ if sentence.items().is_empty() && sentence.is_ground() && name_in(sentence).is_none() => {
            &[]
        }
        _ => {
            found.push(subject_of(sentence).unwrap_or(Subject::Everything));
            &[]
        }
    };
    for part in concluded {
        add_conclusions(part, found);
    }
}

/// Adds the predicates that a clause of Prolog belongs to.
fn add_heads(clause: &Term, found: &mut Vec<Subject>) {
    let is = |words: &[&str]| words.iter().any(|word| clause.has_head(word));
    let goals = |head: &Term, more: usize| match name_in(head) {
        // These reach beyond one predicate.
        _ if [":-", "|?-|", ":", "and", LIST_OF, "term_expansion", "goal_expansion"]
            .iter()
            .any(|word| head.has_head(word)) =>
        {
            Subject::Everything
        }
        Some(name) => Subject::Goals(name, Some(head.arguments().len() + more)),
        None => Subject::Everything,
    };
    match clause.arguments() {
        // A rule of a grammar has two arguments that are not written.
        [head, _] if is(&["-->"]) => found.push(goals(head, 2)),
        [head, _] if is(&["<=", "|=>|"]) => found.push(goals(head, 0)),
        _ => found.push(goals(clause, 0)),
    }
}
