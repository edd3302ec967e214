//! What can be told: facts and rules.

use std::sync::Arc;

use super::budget::Budget;
use super::clause::Clause;
use super::compile::{Compiler, compiling_budget};
use super::error::{Error, Result};
use super::kif::{name_of, word_for};
use super::notation::{Notation, Text};
use super::operators::{
    as_goal, is_definition, operator_of, prolog_builtin, quantified, sequence_variable,
};
use super::term::{LIST_OF, Predicate, Term, Variables};
use crate::syntax::ExprBuf;

/// About the memory that a clause takes in a base's index.
const INDEX_BYTES: usize = 384;

/// A fact, a rule, or the declaration of a predicate.
#[derive(Debug)]
pub(crate) struct Sentence {
    /// A fact, or for a rule a form that is the same in every spelling.
    pub term: Term,
    pub(super) notation: Notation,
    pub(super) rule: Option<Box<Rule>>,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub clauses: Vec<Arc<Clause>>,
    heads: Vec<Term>,
    told: ExprBuf,
}

impl Sentence {
    /// A Prolog clause that an engine runs. Our solver has nothing of it.
    pub(super) fn uncompiled(clause: &Term, head: Term, told: ExprBuf) -> Result<Self> {
        let term = Term::list(vec![Term::word("<="), clause.renumber(&mut Default::default())?])?;
        let rule = Rule { clauses: Vec::new(), heads: vec![head], told };
        Ok(Sentence { term, notation: Notation::Prolog, rule: Some(Box::new(rule)) })
    }

    pub fn is_rule(&self) -> bool {
        self.rule.is_some()
    }

    /// The predicate that it declares, if it is no fact or rule.
    pub fn declared(&self) -> Option<Predicate> {
        let [name, arity] = self.term.arguments() else { return None };
        let arity = arity.as_word().filter(|_| self.term.has_head(":-"))?.parse().ok()?;
        Some(Predicate { name: name.clone(), arity })
    }

    /// The fact itself, or what the rule concludes.
    pub fn heads(&self) -> &[Term] {
        self.rule.as_ref().map_or(std::slice::from_ref(&self.term), |rule| &rule.heads)
    }

    /// The sentence in the notation that it was told in. Prolog is a string.
    pub fn as_told(&self) -> ExprBuf {
        match &self.rule {
            Some(rule) => rule.told.clone(),
            None => self.notation.write(&self.term, &Variables::default()),
        }
    }

    /// The memory that a rule takes beside its term.
    pub fn rule_weight(&self) -> usize {
        let clauses =
            |rule: &Rule| rule.clauses.iter().map(|own| own.weight() + INDEX_BYTES).sum::<usize>();
        self.rule.as_ref().map_or(0, |rule| rule.told.weight() + clauses(rule))
    }
}

/// The sentences in what has been told: one, or those of an `and`, each once.
pub(crate) fn sentences(text: &Text) -> Result<Vec<Sentence>> {
    let mut found = Vec::new();
    match text.term.arguments() {
        [directive]
            if text.notation == Notation::Prolog
                && (text.term.has_head(":-") || text.term.has_head("|?-|")) =>
        {
            follow(directive, &mut found)?;
        }
        _ => {
            let mut splitter = Splitter {
                text,
                budget: compiling_budget(),
                quantifiers: Vec::new(),
                restrictions: Vec::new(),
            };
            splitter.split(&text.term, &mut found)?;
        }
    }
    if found.len() > 1 {
        let mut seen = foldhash::HashSet::default();
        found.retain(|sentence| seen.insert(sentence.term.clone()));
    }
    Ok(found)
}

/// Follows a directive. Every predicate is tabled and can change, so a declaration only makes it known.
fn follow(directive: &Term, found: &mut Vec<Sentence>) -> Result<()> {
    let is = |words: &[&str]| words.iter().any(|word| directive.has_head(word));
    match directive.arguments() {
        parts if is(&["and"]) => parts.iter().try_for_each(|part| follow(part, found)),
        [listed] if is(&["dynamic", "discontiguous"]) => declare(listed, found),
        // As in SWI-Prolog, a tabled predicate without clauses is still unknown.
        [listed] if is(&["table"]) => declare(listed, &mut Vec::new()),
        [module]
            if is(&["use_module"])
                && module.has_head("library")
                && matches!(module.arguments(), [name] if name.is("lists")) =>
        {
            Ok(())
        }
        _ => Err(Error::Unsupported(
            "the only directives are table, dynamic and discontiguous".into(),
        )),
    }
}

fn declare(listed: &Term, found: &mut Vec<Sentence>) -> Result<()> {
    match listed.arguments() {
        parts if listed.has_head("and") || listed.has_head(LIST_OF) => {
            parts.iter().try_for_each(|part| declare(part, found))
        }
        [name, arity]
            if listed.has_head("/")
                && arity.as_word().is_some_and(|arity| arity.parse::<usize>().is_ok())
                && name.as_word().is_some() =>
        {
            let name =
                word_for(name_of(name.as_word().unwrap_or_default()), arity.as_word() != Some("0"));
            let term = Term::list(vec![Term::word(":-"), name, arity.clone()])?;
            found.push(Sentence { term, notation: Notation::Prolog, rule: None });
            Ok(())
        }
        _ => Err(Error::Unsupported("a declaration lists predicates, each as name/2".into())),
    }
}

/// Takes a formula apart at its `and`s and `forall`s.
struct Splitter<'a> {
    text: &'a Text,
    budget: Budget,
    /// The lists of variables of the `forall`s that have restrictions, from the outside in.
    quantifiers: Vec<Term>,
    restrictions: Vec<Term>,
}

impl Splitter<'_> {
    fn split(&mut self, told: &Term, found: &mut Vec<Sentence>) -> Result<()> {
        let (outer_quantifiers, outer_restrictions) =
            (self.quantifiers.len(), self.restrictions.len());
        let mut formula = told;
        while let (true, [listed, inner]) = (formula.has_head("forall"), formula.arguments()) {
            let (_, restrictions) = quantified(listed)?;
            if !restrictions.is_empty() {
                self.quantifiers.push(listed.clone());
                self.restrictions.extend(restrictions);
            }
            formula = inner;
        }
        if formula.has_head("and") && !formula.arguments().is_empty() {
            for part in formula.arguments() {
                self.split(part, found)?;
            }
        } else {
            // A part keeps the restrictions of the whole.
            let mut told = told.clone();
            for listed in self.quantifiers[..outer_quantifiers].iter().rev() {
                told = Term::list(vec![Term::word("forall"), listed.clone(), told])?;
                self.budget.spend(listed.bytes())?;
            }
            found.push(sentence(formula, &told, &self.restrictions, self.text, &mut self.budget)?);
        }
        self.quantifiers.truncate(outer_quantifiers);
        self.restrictions.truncate(outer_restrictions);
        Ok(())
    }
}

/// The formulas, with each `and` replaced by its parts.
fn conjuncts(formulas: &[Term]) -> Vec<Term> {
    let mut all = Vec::new();
    for formula in formulas {
        match formula.has_head("and") && !formula.arguments().is_empty() {
            true => all.extend(conjuncts(formula.arguments())),
            false => all.push(formula.clone()),
        }
    }
    all
}

/// `told` is `formula` with any `forall` around it, which may have `restrictions`.
fn sentence(
    formula: &Term,
    told: &Term,
    restrictions: &[Term],
    text: &Text,
    budget: &mut Budget,
) -> Result<Sentence> {
    // KIF in a string is kept as KIF.
    let notation = if text.notation == Notation::Prolog { Notation::Prolog } else { Notation::Kif };
    let (head, body) = match (operator_of(formula, notation), formula.arguments()) {
        (Some("=>"), [body @ .., head]) | (Some("<=" | "<=="), [head, body @ ..])
            if as_goal(head, notation).predicate().is_some()
                && !body.iter().any(Term::is_number)
                && (!body.is_empty() || head.predicate().is_some())
                || notation == Notation::Prolog
                || !body.is_empty() && !formula.has_head("<=") =>
        {
            (head, body)
        }
        // Prolog's `member(X, [X|_])` is a rule without a body.
        _ if notation == Notation::Prolog && !formula.is_ground() => (formula, &[][..]),
        _ if !restrictions.is_empty() => (formula, &[][..]),
        _ => {
            let term = conclusion(formula, notation)?;
            return match term.is_ground() {
                true => Ok(Sentence { term, notation, rule: None }),
                false if term.has_head("implies") || term.has_head("if") => {
                    Err(Error::Unsupported(format!(
                        "{}; for a rule, write `=>` in place of `{}`",
                        Error::Variable,
                        term.head().unwrap_or_default()
                    )))
                }
                false => Err(Error::Variable),
            };
        }
    };
    if notation == Notation::Kif && sequence_variable(formula).is_some() {
        return Err(Error::Unsupported(
            "a rule cannot have a sequence variable such as @row".into(),
        ));
    }
    let mut heads = Vec::new();
    for head in conjuncts(std::slice::from_ref(head)) {
        heads.push(conclusion(&head, notation).map_err(|error| match error {
            Error::Operator(operator) => Error::Unsupported(format!(
                "a rule concludes one goal, or an `and` of them, and cannot conclude `{operator}`"
            )),
            other => other,
        })?);
    }
    let body = &[restrictions, body].concat();
    let clauses = Compiler::new(notation, &text.variables, true, budget).clauses(&heads, body)?;
    let mut parts = vec![Term::word("<="), Term::list(heads.clone())?];
    parts.extend(conjuncts(body));
    let term = Term::list(parts)?.renumber(&mut Default::default())?;
    let told = notation.write(told, &text.variables);
    Ok(Sentence { term, notation, rule: Some(Box::new(Rule { clauses, heads, told })) })
}

/// Checks what a fact states, or a rule concludes.
fn conclusion(formula: &Term, notation: Notation) -> Result<Term> {
    let goal = as_goal(formula, notation);
    if matches!(goal.items().first(), Some(Term::Var(_))) {
        return Err(Error::Variable);
    }
    goal.predicate().ok_or(Error::NoPredicate)?;
    if notation == Notation::Prolog && goal.has_head(LIST_OF) {
        return Err(Error::NoPredicate);
    }
    if notation == Notation::Kif && is_definition(&goal) && goal.arguments().len() > 1 {
        return Err(Error::Unsupported(
            "a definition is not supported; write a rule or an equation".into(),
        ));
    }
    if notation == Notation::Prolog
        && let Some(name) = prolog_builtin(&goal)
    {
        return Err(Error::Unsupported(format!(
            "{name} is built into Prolog, and is not supported"
        )));
    }
    match operator_of(&goal, notation) {
        Some("=") if goal.arguments().len() == 2 => Ok(goal),
        Some(operator) => Err(Error::Operator(operator)),
        None => Ok(goal),
    }
}
