//! Finds stored facts by one goal, for deleting them. Rules play no part.

use std::sync::Arc;

use super::base::{Base, Entry};
use super::bindings::Bindings;
use super::budget::Budget;
use super::error::{Error, Result};
use super::notation::Text;
use super::operators::{as_goal, operator_of};
use super::scope::Scope;
use super::term::Term;

/// Up to `wanted` stored facts that match one goal, each with `answer` filled in from it. With a
/// context, they are that context's own.
pub(crate) fn select(
    (base, context): (&Base, Option<&Term>),
    (goal, answer): (&Text, &Term),
    wanted: usize,
    newest_first: bool,
    mut budget: Budget,
) -> Result<Vec<(Arc<Entry>, Term)>> {
    let (variables, notation) = (goal.variables.len(), goal.notation);
    let goal = as_goal(&goal.term, notation);
    if operator_of(&goal, notation).is_some_and(|operator| operator != "=") {
        return Err(Error::Unsupported("a deletion takes one goal, without an operator".into()));
    }
    if !matches!(goal.items().first().unwrap_or(&goal), Term::Var(_)) {
        goal.predicate().ok_or(Error::NoPredicate)?;
    }
    let (mut facts, mut bindings) = (base.candidates_for(&goal).1.iter(), Bindings::default());
    let mut selected = Vec::new();
    while selected.len() < wanted
        && let Some(fact) = if newest_first { facts.next_back() } else { facts.next() }
    {
        budget.step()?;
        bindings.reset(variables, &mut budget)?;
        let is_own = Scope::of(context).covers(fact.context.as_ref());
        if is_own && bindings.unify(&goal, fact.term(), &mut budget)? {
            selected.push((fact.clone(), bindings.resolve(answer, &mut budget)?));
        }
    }
    Ok(selected)
}
