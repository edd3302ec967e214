//! Tables. A goal that rules answer is solved once, and all who call it share its answers. That is
//! why recursion ends, on the left and round cycles too.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::clause::Clause;
use super::gaps::Doubt;
use super::term::Term;

pub(super) type TableId = usize;
/// A table, and a place among its answers.
pub(super) type AnswerId = (TableId, usize);
/// A place among the steps of `Derivations`.
pub(super) type StepId = usize;

/// A clause that has been solved as far as one goal.
#[derive(Debug)]
pub(super) struct State {
    pub clause: Arc<Clause>,
    /// The goal that it has got to, and a bit for that and for each one before.
    pub goal: usize,
    pub done: u128,
    pub slots: SmallVec<[Option<Term>; 4]>,
    /// The table that gets its conclusions.
    pub table: TableId,
    /// The step that led to it, if steps are recorded.
    pub step: Option<StepId>,
}

impl State {
    pub fn weight(&self) -> usize {
        size_of::<State>() + self.slots.iter().flatten().map(Term::weight).sum::<usize>()
    }
}

/// A state that waits for a table's answers.
#[derive(Debug)]
pub(super) struct Consumer {
    pub state: Arc<State>,
    /// Its own variables, in the order of the table's.
    pub variables: SmallVec<[u32; 4]>,
    /// How many answers it has had.
    pub seen: usize,
    pub is_scheduled: bool,
}

#[derive(Debug)]
pub(super) struct Table {
    /// The goal, with its variables numbered in order.
    pub call: Term,
    pub level: u64,
    /// Each answer is the value of the goal's one variable, or else the list of all their values.
    /// One that has been taken back is `None`.
    pub answers: Vec<Option<Term>>,
    /// The place of each answer that stands.
    pub places: HashMap<Term, usize>,
    pub consumers: Vec<Consumer>,
    /// The states whose `not` depends on whether it has an answer.
    pub deniers: Vec<Arc<State>>,
    /// Why it may lack answers. Those that it has are right all the same.
    pub doubt: Option<Doubt>,
}

impl Table {
    pub fn new(call: Term, level: u64) -> Self {
        let (answers, consumers, deniers) = (Vec::new(), Vec::new(), Vec::new());
        Table { call, level, answers, places: HashMap::default(), consumers, deniers, doubt: None }
    }

    /// The goal with one of its answers filled in.
    pub fn conclusion(&self, place: usize) -> Option<Term> {
        let answer = self.answers.get(place)?.as_ref()?;
        let values = values_in(answer, self.call.variables() as usize);
        self.call.substitute(&mut |variable| values[variable as usize].clone()).ok()
    }
}

/// The values in an answer to a goal with this many variables.
pub(super) fn values_in(answer: &Term, variables: usize) -> &[Term] {
    if variables == 1 { std::slice::from_ref(answer) } else { answer.items() }
}
