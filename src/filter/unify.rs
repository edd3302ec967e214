//! Unification, with an occurs check and a bound on its steps.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::syntax::{Caseless, Expr};
#[cfg(feature = "net")]
use crate::syntax::{ExprBuf, Writer};

/// The steps that a unification may take beyond those that the sizes of its two sides justify.
/// Shared variables can make the work grow exponentially, so a unification that runs out of steps
/// fails.
const SPARE_STEPS: usize = 10_000;
/// Hashing or comparing this much text counts as one more step.
const STEP_BYTES: usize = 64;

/// An expression, and the scope of its variables, 0 or 1: `?x` in two scopes is two variables.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term<'a>(pub Expr<'a>, pub usize);

type Variable<'a> = (Caseless<'a>, usize);

impl<'a> Term<'a> {
    fn variable(self) -> Option<Variable<'a>> {
        self.0.is_variable().then(|| (Caseless(self.0.as_str()), self.1))
    }

    fn items(self) -> impl Iterator<Item = Term<'a>> {
        self.0.items().map(move |item| Term(item, self.1))
    }
}

/// Whether two expressions, each with its own variables, can be made equal.
pub(super) fn unifies(left: Expr<'_>, right: Expr<'_>) -> bool {
    Substitution::default().unify(Term(left, 0), Term(right, 1))
}

/// The values that unification has given to variables, in the order of binding.
#[derive(Default)]
pub(super) struct Substitution<'a> {
    values: IndexMap<Variable<'a>, Term<'a>>,
    /// For each scope, whether any of its variables has a value.
    has_values: [bool; 2],
    /// The addresses of the long atoms that have been found equal. Variables can bring a pair up often.
    compared: BTreeSet<[usize; 2]>,
    steps_left: usize,
}

impl<'a> Substitution<'a> {
    /// Follows variables to their values.
    #[cfg(feature = "net")]
    fn resolve(&self, mut term: Term<'a>) -> Term<'a> {
        while let Some(&value) = term.variable().and_then(|variable| self.values.get(&variable)) {
            term = value;
        }
        term
    }

    /// Pays for a step that reads this much text.
    fn step(&mut self, bytes: usize) -> Option<()> {
        #[cfg(test)]
        crate::syntax::work::count(1 + bytes / STEP_BYTES);
        self.steps_left = self.steps_left.checked_sub(1 + bytes / STEP_BYTES)?;
        Some(())
    }

    fn resolve_counting(&mut self, mut term: Term<'a>) -> Option<Term<'a>> {
        while let Some(variable) = term.variable() {
            self.step(term.0.as_str().len())?;
            let Some(&value) = self.values.get(&variable) else { return Some(term) };
            term = value;
        }
        self.step(0)?;
        Some(term)
    }

    /// Unifies two terms, and returns whether that succeeded. A failure may leave some bindings behind.
    pub fn unify(&mut self, left: Term<'a>, right: Term<'a>) -> bool {
        let size = |term: Term<'_>| term.0.size() + term.0.as_str().len() / STEP_BYTES;
        self.steps_left = SPARE_STEPS + 5 * (size(left) + size(right));
        let mut pending = vec![(left, right)];
        while let Some((left, right)) = pending.pop() {
            if self.unify_one(left, right, &mut pending).is_none() {
                return false;
            }
        }
        true
    }

    fn unify_one(
        &mut self,
        left: Term<'a>,
        right: Term<'a>,
        pending: &mut Vec<(Term<'a>, Term<'a>)>,
    ) -> Option<()> {
        let (left, right) = (self.resolve_counting(left)?, self.resolve_counting(right)?);
        match (left.variable(), right.variable()) {
            (Some(a), Some(b)) if a == b => Some(()),
            // Binding the right side first keeps the left side's names in answers.
            (_, Some(variable)) => self.bind(variable, left),
            (Some(variable), None) => self.bind(variable, right),
            _ if left.0.is_list() && right.0.is_list() => {
                let (mut lefts, mut rights) = (left.items(), right.items());
                loop {
                    match (lefts.next(), rights.next()) {
                        (Some(left), Some(right)) => pending.push((left, right)),
                        (None, None) => return Some(()),
                        _ => return None,
                    }
                }
            }
            _ => {
                let texts = [left.0.as_str(), right.0.as_str()];
                let bytes = texts[0].len().min(texts[1].len());
                if bytes > STEP_BYTES && !self.compared.insert(texts.map(|it| it.as_ptr().addr())) {
                    return Some(());
                }
                self.step(bytes)?;
                (left.0 == right.0).then_some(())
            }
        }
    }

    fn bind(&mut self, variable: Variable<'a>, value: Term<'a>) -> Option<()> {
        // A term can lead to the other scope's variables only through the values of its own.
        let may_occur = variable.1 == value.1 || self.has_values[value.1];
        let mut unvisited: Vec<_> = if may_occur { value.items().collect() } else { Vec::new() };
        while let Some(term) = unvisited.pop() {
            let term = self.resolve_counting(term)?;
            if term.variable() == Some(variable) {
                return None;
            }
            unvisited.extend(term.items());
        }
        self.has_values[variable.1] = true;
        self.values.insert(variable, value);
        Some(())
    }

    /// `term` with its variables filled in, unless that is longer than `max_bytes`.
    #[cfg(feature = "net")]
    pub fn substitute(&self, term: Term<'a>, max_bytes: usize) -> Option<ExprBuf> {
        let mut writer = Writer::new();
        let mut lists = Vec::new();
        let mut next = Some(term);
        loop {
            match next.map(|term| self.resolve(term)) {
                Some(list) if list.0.is_list() => {
                    lists.push(list.items());
                    writer.open()
                }
                Some(atom) => writer.expr(atom.0),
                None => {
                    lists.pop();
                    writer.close()
                }
            };
            if writer.len() > max_bytes {
                return None;
            }
            let Some(innermost) = lists.last_mut() else { return Some(writer.finish()) };
            next = innermost.next();
        }
    }
}
