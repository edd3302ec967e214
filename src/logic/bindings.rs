//! The values of the variables in one use of a clause, and unification.

use super::budget::Budget;
use super::error::{Error, Result};
use super::term::{LIST_OF, List, MAX_DEPTH, Term, too_large};

#[derive(Debug, Default)]
pub(super) struct Bindings {
    /// Each variable's value, which may itself hold variables.
    pub slots: Vec<Option<Term>>,
}

/// Checks how deep a walk through terms and their variables' values has gone.
fn deeper(depth: usize) -> Result<usize> {
    if depth > MAX_DEPTH { Err(too_large()) } else { Ok(depth + 1) }
}

/// Whether two terms, each with variables of its own, can be made equal.
pub(crate) fn unifiable(left: &Term, right: &Term, budget: &mut Budget) -> Result<bool> {
    let mut bindings = Bindings::default();
    bindings.reset(left.variables(), budget)?;
    let right = if right.is_ground() { right.clone() } else { bindings.import(right, budget)? };
    bindings.unify(left, &right, budget)
}

impl Bindings {
    /// Starts afresh with this many variables, none of which has a value.
    pub fn reset(&mut self, variables: u32, budget: &mut Budget) -> Result<()> {
        self.slots.clear();
        self.slots.resize(variables as usize, None);
        budget.spend(self.slots.len() / 2)
    }

    pub fn load(&mut self, slots: &[Option<Term>], budget: &mut Budget) -> Result<()> {
        self.slots.clear();
        self.slots.extend_from_slice(slots);
        budget.spend(slots.len() / 2)
    }

    /// As `load`, when these same slots were the last to be loaded.
    pub fn rewind(&mut self, slots: &[Option<Term>], budget: &mut Budget) -> Result<()> {
        for (own, loaded) in self.slots.iter_mut().zip(slots) {
            if loaded.is_none() {
                *own = None;
            }
        }
        budget.spend(slots.len() / 2)
    }

    /// A copy of `term` whose variables are new here.
    pub fn import(&mut self, term: &Term, budget: &mut Budget) -> Result<Term> {
        let first = self.slots.len() as u32;
        budget.spend(2 * term.parts())?;
        self.slots.resize((first + term.variables()) as usize, None);
        term.substitute(&mut |variable| Term::Var(first + variable))
    }

    /// Follows a variable to its value, or to a variable that has none.
    pub fn follow<'a>(&'a self, mut term: &'a Term, budget: &mut Budget) -> Result<&'a Term> {
        while let Term::Var(variable) = term
            && let Some(value) = &self.slots[*variable as usize]
        {
            budget.spend(1)?;
            term = value;
        }
        Ok(term)
    }

    /// `term` with every variable that has a value replaced by it.
    pub fn resolve(&self, term: &Term, budget: &mut Budget) -> Result<Term> {
        match self.follow(term, budget)? {
            value if value.is_ground() => Ok(value.clone()),
            value => self.resolve_at(value, budget, 0),
        }
    }

    fn resolve_at(&self, term: &Term, budget: &mut Budget, depth: usize) -> Result<Term> {
        let term = self.follow(term, budget)?;
        if term.is_ground() {
            return Ok(term.clone());
        }
        let resolved = term.map(|item| self.resolve_at(item, budget, deeper(depth)?))?;
        budget.spend(resolved.items().len())?;
        Ok(resolved)
    }

    /// Whether `term` holds a variable without a value for which `test` is true.
    fn has_free(
        &self,
        term: &Term,
        test: &impl Fn(u32) -> bool,
        budget: &mut Budget,
        depth: usize,
    ) -> Result<bool> {
        match self.follow(term, budget)? {
            Term::Var(variable) => Ok(test(*variable)),
            term if term.is_ground() => Ok(false),
            term => {
                budget.spend(term.items().len())?;
                for item in term.items() {
                    if self.has_free(item, test, budget, deeper(depth)?)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    pub fn is_ground(&self, term: &Term, budget: &mut Budget) -> Result<bool> {
        Ok(!self.has_free(term, &|_| true, budget, 0)?)
    }

    /// Makes two terms equal, if that can be done. A failure may leave some values behind.
    pub fn unify(&mut self, left: &Term, right: &Term, budget: &mut Budget) -> Result<bool> {
        self.unify_at(left, right, budget, 0)
    }

    /// As `unify`, for a fact, which has no variables. Most goals need no copy to be matched.
    pub fn match_fact(&mut self, goal: &Term, fact: &Term, budget: &mut Budget) -> Result<bool> {
        let (goal, fact) = match (goal, fact) {
            (Term::List(goal), Term::List(fact)) if !goal.is_open && !fact.is_open => (goal, fact),
            _ => return self.unify(goal, fact, budget),
        };
        budget.spend(1)?;
        if goal.items.len() != fact.items.len() {
            return Ok(false);
        }
        for (wanted, found) in goal.items.iter().zip(&fact.items) {
            let is_match = match (self.follow(wanted, budget)?, found) {
                (Term::Atom(wanted), Term::Atom(own)) => {
                    budget.spend(found.cost())?;
                    wanted == own
                }
                (&Term::Var(variable), _) => {
                    budget.spend(1)?;
                    self.slots[variable as usize] = Some(found.clone());
                    true
                }
                _ => self.unify_at(wanted, found, budget, 1)?,
            };
            if !is_match {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn unify_at(
        &mut self,
        left: &Term,
        right: &Term,
        budget: &mut Budget,
        depth: usize,
    ) -> Result<bool> {
        budget.spend(1)?;
        let (left, right) = (self.follow(left, budget)?, self.follow(right, budget)?);
        let (variable, value) = match (left, right) {
            (Term::Var(a), Term::Var(b)) if a == b => return Ok(true),
            // The older variable is kept, so that an answer shows the question's own names.
            (Term::Var(a), Term::Var(b)) => (*a.max(b), Term::Var(*a.min(b))),
            (Term::Var(variable), value) | (value, Term::Var(variable)) => {
                (*variable, value.clone())
            }
            _ if left.is_ground() && right.is_ground() => {
                let is_equal = left == right;
                budget.spend(if is_equal { left.cost() - 1 } else { 0 })?;
                return Ok(is_equal);
            }
            (Term::List(left), Term::List(right)) => {
                let (left, right) = (left.clone(), right.clone());
                return self.unify_lists(&left, &right, budget, deeper(depth)?);
            }
            _ => return Ok(false),
        };
        if !value.is_ground() && self.has_free(&value, &|inner| inner == variable, budget, depth)? {
            // Prolog would build such a term, so failing would be a wrong answer.
            return Err(Error::Unsupported(
                "cannot tell, since a term would contain itself".into(),
            ));
        }
        self.slots[variable as usize] = Some(value);
        Ok(true)
    }

    fn unify_lists(
        &mut self,
        left: &List,
        right: &List,
        budget: &mut Budget,
        depth: usize,
    ) -> Result<bool> {
        let known = |list: &List| (list.items.len() - usize::from(list.is_open), !list.is_open);
        let (short, long) = if known(left) <= known(right) { (left, right) } else { (right, left) };
        let common = known(short).0;
        if !short.is_open && (long.is_open || common != long.items.len()) {
            return Ok(false);
        }
        for (left, right) in left.items.iter().zip(&right.items).take(common) {
            if !self.unify_at(left, right, budget, depth)? {
                return Ok(false);
            }
        }
        let Some(rest) = short.items.get(common) else { return Ok(true) };
        budget.spend(long.items.len())?;
        let mut items = vec![Term::word(LIST_OF)];
        items.extend_from_slice(&long.items[common..]);
        let remainder = match items.pop_if(|_| long.is_open) {
            Some(own_rest) if items.len() == 1 => own_rest,
            Some(own_rest) => Term::with_rest(items, own_rest)?,
            None => Term::list(items)?,
        };
        self.unify_at(rest, &remainder, budget, depth)
    }
}
