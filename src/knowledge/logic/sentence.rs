//! What can be told: facts and rules.

use std::sync::Arc;

use super::clause::Clause;
use super::compile::Compiler;
use super::error::{Error, Result};
use super::notation::{Notation, Text};
use super::operators::{as_goal, operator_of, prolog_builtin};
use super::term::{Term, Variables};
use crate::syntax::ExprBuf;

/// A fact or a rule.
#[derive(Debug)]
pub(crate) struct Sentence {
    /// A fact, or for a rule a form that is the same in every spelling.
    pub term: Term,
    notation: Notation,
    pub(super) rule: Option<Box<Rule>>,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub clauses: Vec<Arc<Clause>>,
    heads: Vec<Term>,
    told: ExprBuf,
}

impl Sentence {
    pub fn is_rule(&self) -> bool {
        self.rule.is_some()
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
        let clauses = |rule: &Rule| rule.clauses.iter().map(|own| own.weight()).sum::<usize>();
        self.rule.as_ref().map_or(0, |rule| rule.told.weight() + clauses(rule))
    }
}

/// The sentences in what has been told: one, or those of an `and`.
pub(crate) fn sentences(text: &Text) -> Result<Vec<Sentence>> {
    let mut found = Vec::new();
    if let (Notation::Prolog, true, [directive]) = (
        text.notation,
        text.term.has_head(":-") || text.term.has_head("|?-|"),
        text.term.arguments(),
    ) {
        // Every predicate is tabled, and can change.
        let is_needless =
            ["table", "dynamic", "discontiguous"].iter().any(|it| directive.has_head(it));
        let refusal = "the only directives are table, dynamic and discontiguous";
        return if is_needless { Ok(found) } else { Err(Error::Unsupported(refusal.into())) };
    }
    for told in conjuncts(std::slice::from_ref(&text.term)) {
        let mut body = &told;
        while let (true, [_, inner]) = (body.has_head("forall"), body.arguments()) {
            body = inner;
        }
        for formula in conjuncts(std::slice::from_ref(body)) {
            found.push(sentence(&formula, if formula == *body { &told } else { &formula }, text)?);
        }
    }
    Ok(found)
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

/// `told` is `formula` with any `forall` around it.
fn sentence(formula: &Term, told: &Term, text: &Text) -> Result<Sentence> {
    // KIF in a string is kept as KIF.
    let notation = if text.notation == Notation::Prolog { Notation::Prolog } else { Notation::Kif };
    let (head, body) = match (operator_of(formula, notation), formula.arguments()) {
        (Some("=>"), [body @ .., head]) | (Some("<=" | "<=="), [head, body @ ..])
            if head.predicate().is_some()
                || notation == Notation::Prolog
                || !body.is_empty() && !formula.has_head("<=") =>
        {
            (head, body)
        }
        // Prolog's `member(X, [X|_])` is a rule without a body.
        _ if notation == Notation::Prolog && !formula.is_ground() => (formula, &[][..]),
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
    if formula
        .any(&mut |part| part.as_word().is_some_and(|word| word.len() > 1 && word.starts_with('@')))
        && notation == Notation::Kif
    {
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
    let clauses = Compiler::new(notation, &text.variables, true).clauses(&heads, body)?;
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
