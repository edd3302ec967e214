//! Opens a search's tables, and keeps their answers and their doubts.

use std::sync::Arc;

use super::{Call, Clauses, QUESTION, Run, STORED_FACTS, Source, Task, answer_from, first_side};
use crate::logic::clause::{Clause, Goal};
use crate::logic::compile::clauses_for_value;
use crate::logic::derivations::{Cause, Premise};
use crate::logic::dialects::Relation;
use crate::logic::error::Result;
use crate::logic::gaps::Doubt;
use crate::logic::library;
use crate::logic::table::{State, StepId, Table, TableId};
use crate::logic::term::Term;

impl Run<'_> {
    fn open(&mut self, table: Table, clauses: Clauses) -> Result<TableId> {
        self.budget.allocate(2 * size_of::<Table>())?;
        let (id, call) = (self.search.tables.len(), table.call.clone());
        self.search.tables.push(table);
        self.begin(id, call, clauses).map(|()| id)
    }

    pub(super) fn begin(&mut self, table: TableId, call: Term, mut clauses: Clauses) -> Result<()> {
        self.budget.spend(2 * clauses.len())?;
        self.budget.allocate(call.weight() + 16 * clauses.len())?;
        clauses.reverse();
        self.schedule(table, Task::Start(table, call, clauses));
        Ok(())
    }

    /// Opens the table of a question, a `not` or a value, at a level no higher than `most`.
    pub(super) fn open_for_clauses(
        &mut self,
        call: Term,
        clauses: &[Arc<Clause>],
        most: u64,
    ) -> Result<TableId> {
        self.budget.spend(clauses.iter().map(|clause| clause.weight() / 16).sum())?;
        let level = clauses.iter().map(|clause| self.base.strata.of_clause(clause, true)).max();
        let clauses = clauses.iter().map(|clause| (None, clause.clone())).collect();
        self.open(Table::new(call, level.unwrap_or(0).min(most)), clauses)
    }

    /// The stored facts and the clauses in view that may answer a call.
    pub(super) fn clauses_for(&mut self, Call { source, goal, .. }: &Call) -> Result<Clauses> {
        let rules = self.base.clauses.candidates(goal);
        self.budget.spend(2 * rules.len())?;
        let mut clauses = vec![(None, STORED_FACTS.clone())];
        for (rule, clause) in rules.into_iter().filter(|(rule, _)| self.search.view.sees(rule)) {
            if !clause.is_transitivity() {
                clauses.push((Some(rule.clone()), clause.clone()));
            } else if *source != Source::Links {
                self.budget.step()?;
                self.budget.allocate(4 * clause.weight())?;
                clauses.push((Some(rule.clone()), clause.linear(goal)?.into()));
            }
        }
        Ok(clauses)
    }

    /// The table of a call, which is opened if it is the first.
    pub(super) fn table_of(&mut self, call: Call, state: &State) -> Result<TableId> {
        self.budget.spend(call.goal.cost())?;
        if let Some(table) = self.search.by_call.get(&call) {
            return Ok(*table);
        }
        let (goal, level) = (call.goal.clone(), self.search.tables[state.table].level);
        let table = match (call.source, &state.clause.goals[state.goal]) {
            (_, Goal::Not(negation)) => {
                self.open_for_clauses(goal, &negation.clauses, level.saturating_sub(1))?
            }
            (Source::Value(_), _) => {
                let clauses = clauses_for_value(first_side(&goal))?;
                self.budget.allocate(clauses.iter().map(|clause| clause.weight()).sum())?;
                self.open_for_clauses(goal, &clauses, level)?
            }
            (Source::Dialect(_), _) => {
                let mut clauses = Vec::new();
                if let Some(relation) = Relation::of(&goal) {
                    let clause = relation.clause(&goal)?;
                    self.budget.spend(8 * clause.goals.len())?;
                    self.budget.allocate(clause.weight())?;
                    clauses.push((None, clause.into()));
                }
                self.open(Table::new(goal, level), clauses)?
            }
            (Source::Library, _) => self.open_for_library(goal)?,
            _ => {
                let (level, clauses) = (self.base.strata.of_goal(&goal), self.clauses_for(&call)?);
                self.open(Table::new(goal, level), clauses)?
            }
        };
        self.search.by_call.insert(call, table);
        Ok(table)
    }

    /// Opens a table, and gives it all the answers of a goal from Prolog's library.
    fn open_for_library(&mut self, goal: Term) -> Result<TableId> {
        let mut answers = Vec::new();
        library::solve(&goal, &mut self.budget, &mut |bindings, budget| {
            let answer = answer_from(bindings, 0..goal.variables(), 0, budget)?;
            budget.allocate(answer.weight())?;
            answers.push(answer);
            Ok(())
        })?;
        let table = self.open(Table::new(goal, 0), Vec::new())?;
        for answer in answers {
            let step = self.record((None, Cause::Start(None)))?;
            self.add_answer(table, answer, step)?;
        }
        Ok(table)
    }

    /// Puts a table in doubt, and all that use its answers.
    pub(super) fn cast_doubt(&mut self, table: TableId, why: &Doubt) {
        self.search.has_doubts = true;
        let mut unvisited = vec![table];
        while let Some(id) = unvisited.pop() {
            let table = &mut self.search.tables[id];
            if table.doubt.is_none() {
                table.doubt = Some(why.clone());
                unvisited.extend(table.consumers.iter().map(|consumer| consumer.state.table));
            }
        }
    }

    /// Adds an answer unless it is there, and notes that `step` concludes it.
    pub(super) fn add_answer(
        &mut self,
        id: TableId,
        answer: Term,
        step: Option<StepId>,
    ) -> Result<()> {
        self.budget.spend(answer.cost())?;
        let table = &mut self.search.tables[id];
        let place = table.places.get(&answer).copied();
        if let Some(step) = step {
            self.search.derivations.add_support((id, place.unwrap_or(table.answers.len())), step);
        }
        if place.is_some() {
            return Ok(());
        }
        self.budget.allocate(answer.weight() + 2 * size_of::<Term>())?;
        self.budget.spend(table.consumers.len())?;
        if step.is_some() {
            self.search.derivations.withdraw(Premise::Absence(id));
            if id == QUESTION {
                self.changed.push(answer.clone());
            }
        }
        table.places.insert(answer.clone(), table.answers.len());
        table.answers.push(Some(answer));
        for place in (0..table.consumers.len()).rev() {
            self.wake(id, place);
        }
        Ok(())
    }

    pub(super) fn wake(&mut self, table: TableId, place: usize) {
        let consumer = &mut self.search.tables[table].consumers[place];
        if !std::mem::replace(&mut consumer.is_scheduled, true) {
            let own_table = consumer.state.table;
            self.schedule(own_table, Task::Feed(table, place));
        }
    }

    /// Removes the answers that have lost their ground, and adds again those that have another.
    pub(super) fn take_back_fallen(&mut self) -> Result<()> {
        for ((id, place), supports) in self.search.derivations.collapse() {
            self.budget.step()?;
            let table = &mut self.search.tables[id];
            let Some(answer) = table.answers[place].take() else { continue };
            table.places.remove(&answer);
            if supports.is_empty() && table.places.is_empty() {
                self.budget.spend(table.deniers.len())?;
                for state in table.deniers.clone() {
                    self.schedule(state.table, Task::Deny(state, id));
                }
            }
            for step in supports {
                self.add_answer(id, answer.clone(), Some(step))?;
            }
            if id == QUESTION {
                self.changed.push(answer);
            }
        }
        Ok(())
    }
}
