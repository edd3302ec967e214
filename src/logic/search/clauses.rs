//! Works through the goals of one clause.

use std::sync::Arc;

use super::{QUESTION, Run, answer_from};
use crate::logic::clause::{Clause, Goal, Role};
use crate::logic::derivations::{Cause, STEP_BYTES};
use crate::logic::dialects::Relation;
use crate::logic::error::{Error, Result};
use crate::logic::operators::missing_arithmetic;
use crate::logic::table::{State, StepId, Table, TableId};
use crate::logic::term::Term;
use crate::syntax::shorten;

impl Run<'_> {
    /// Goes on with a state whose goal has just been met.
    pub(super) fn resume(&mut self, state: &State, cause: impl FnOnce() -> Cause) -> Result<()> {
        let cause = if self.is_recording() { cause() } else { Cause::Start(None) };
        self.advance(&state.clause, state.done, state.table, (state.step, cause))
    }

    /// Meets goals until one needs facts or a table, or until the clause is done.
    pub(super) fn advance(
        &mut self,
        clause: &Arc<Clause>,
        mut done: u128,
        table: TableId,
        origin: (Option<StepId>, Cause),
    ) -> Result<()> {
        while let Some(goal) = self.next_goal(clause, done)? {
            done |= 1 << goal;
            let is_met = match &clause.goals[goal] {
                Goal::Builtin(builtin, left, right) => builtin.solve(
                    (left, right),
                    clause.is_prolog,
                    &mut self.bindings,
                    &mut self.budget,
                )?,
                Goal::Defined(role, term) if self.is_defined(*role, term)? => true,
                Goal::Defined(_, term) => return Err(missing_arithmetic(term, clause.is_prolog)),
                Goal::HasEquations(term) => {
                    self.is_defined(Role::Function, term)? || self.base.gaps.names(term, false)
                }
                Goal::Sequence(word) => {
                    let word = shorten(word.as_word().unwrap_or_default(), 60);
                    let why = format!(
                        "cannot tell, since the sequence variable {word} is not supported; write a ?variable for each argument"
                    );
                    self.cast_doubt(table, &why.into());
                    true
                }
                Goal::Constant(equation) | Goal::Value(equation)
                    if self.stands_for_itself(equation)? =>
                {
                    let [word, value] = equation.arguments() else { return Ok(()) };
                    self.bindings.unify(word, value, &mut self.budget)?
                }
                _ => {
                    let (clause, step) = (clause.clone(), self.record(origin)?);
                    let slots = self.bindings.slots.iter().cloned().collect();
                    return self.wait(Arc::new(State { clause, goal, done, slots, table, step }));
                }
            };
            if !is_met {
                return Ok(());
            }
        }
        if self.repeats_answer(clause, table)? {
            return Ok(());
        }
        let (answer, step) = (self.conclusion(clause, table)?, self.record(origin)?);
        self.add_answer(table, answer, step)
    }

    /// The first goal that is not done, and whose inputs have values.
    fn next_goal(&mut self, clause: &Clause, done: u128) -> Result<Option<usize>> {
        let first = done.trailing_ones() as usize;
        'goals: for (place, goal) in clause.goals.iter().enumerate().skip(first) {
            if done & (1 << place) != 0 {
                continue;
            }
            for input in goal.inputs().into_iter().flatten() {
                self.budget.spend(1)?;
                if !self.bindings.is_ground(input, &mut self.budget)? {
                    continue 'goals;
                }
            }
            if let (false, Goal::Library(goal)) = (clause.is_prolog, goal)
                && self.must_wait(goal)?
            {
                continue;
            }
            return Ok(Some(place));
        }
        if first < clause.goals.len() {
            let place =
                clause.head.head().map(|name| format!(", in solving `{name}`")).unwrap_or_default();
            return Err(Error::Invalid(format!(
                "a comparison, arithmetic or `not` has a variable that nothing gives a value{place}"
            )));
        }
        Ok(None)
    }

    /// Whether `goal` is a test that a dialect of KIF builds in, and lacks values.
    fn must_wait(&mut self, goal: &Term) -> Result<bool> {
        let Some(relation) = Relation::of(goal) else { return Ok(false) };
        let mut open = 0;
        for argument in goal.arguments() {
            self.budget.spend(2)?;
            open += usize::from(!self.bindings.is_ground(argument, &mut self.budget)?);
        }
        Ok(open > relation.open_arguments() && !self.is_defined(Role::Goal, goal)?)
    }

    pub(super) fn record(
        &mut self,
        (parent, cause): (Option<StepId>, Cause),
    ) -> Result<Option<StepId>> {
        if !self.is_recording() {
            return Ok(None);
        }
        self.budget.allocate(STEP_BYTES)?;
        Ok(Some(self.search.derivations.add_step(parent, cause)))
    }

    /// A quick test, which copies nothing, for a finished clause that adds nothing to its table.
    fn repeats_answer(&mut self, clause: &Clause, table: TableId) -> Result<bool> {
        let Table { call, places, .. } = &self.search.tables[table];
        if call.variables() != 1 || self.is_recording() {
            return Ok(false);
        }
        let variable = Term::Var(clause.variables);
        let value = self.bindings.follow(&variable, &mut self.budget)?;
        if !value.is_ground() {
            return Ok(false);
        }
        self.budget.spend(value.cost())?;
        Ok(places.contains_key(value))
    }

    /// The answer that a finished clause gives its table. The call's variables follow the clause's.
    fn conclusion(&mut self, clause: &Clause, table: TableId) -> Result<Term> {
        let count = self.search.tables[table].call.variables();
        let variables = clause.variables..clause.variables + count;
        let kept = if table == QUESTION { self.search.named } else { 0 };
        let answer = answer_from(&self.bindings, variables, kept, &mut self.budget)?;
        if table == QUESTION && self.search.respells {
            return self.base.as_stored(&answer, &self.search.view, &mut self.budget);
        }
        Ok(answer)
    }
}
