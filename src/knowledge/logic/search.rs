//! The solver: tabled resolution, driven by an agenda and not by the call stack.
//!
//! The agenda has a stack of tasks for each stratum, and the lowest goes first. Within a stratum the
//! search is depth first, so facts come in the order stored. A search that has recorded its
//! derivations can be told of changes to the facts, and then works only on what they touch.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::base::{Base, Entry, Key, RuleClause, View, definition_key, keys};
use super::bindings::Bindings;
use super::budget::Budget;
use super::clause::{Clause, CompiledQuery, Goal, Negation, Role};
use super::compile::clauses_for_value;
use super::derivations::{Cause, Derivations, Premise, STEP_BYTES};
use super::error::{Error, Result};
use super::number::is_arithmetic;
use super::operators::{is_function, is_missing_function, missing_arithmetic};
use super::proof::Proof;
use super::table::{Consumer, State, StepId, Table, TableId, values_in};
use super::term::Term;
use crate::syntax::is_number;

/// The table of the question itself.
const QUESTION: TableId = 0;

/// The clause that gives a table the stored facts of its goal.
static STORED_FACTS: LazyLock<Arc<Clause>> = LazyLock::new(|| {
    Arc::new(Clause { head: Term::Var(0), goals: vec![Goal::Stored(Term::Var(0))], variables: 1 })
});

/// How much a search remembers of the way to its answers.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Tracking {
    Nothing,
    /// Which facts it has looked for, so that it can tell whether a change may matter.
    Lookups,
    /// Every step, so that it can explain an answer, and follow a change.
    Derivations,
}

/// What gives a predicate its answers, or a function or a word its values.
#[derive(Clone, Copy, Debug)]
struct Definition {
    by_fact: bool,
    by_rule: bool,
}

fn first_side(equation: &Term) -> &Term {
    equation.arguments().first().unwrap_or(equation)
}

/// The search for the answers to one question, and what it has found.
#[derive(Debug)]
pub(crate) struct Search {
    view: View,
    tracking: Tracking,
    /// How many of the question's variables keep their numbers in its answers.
    named: u32,
    tables: Vec<Table>,
    /// The table of each call. For a `not`, the key also has the address of its clauses, and for
    /// a value, one more than its level.
    by_call: HashMap<(usize, Term), TableId>,
    derivations: Derivations,
    /// The keys that have been looked up, each with the states that a new fact under it may continue.
    watchers: HashMap<Key, Vec<Arc<State>>>,
    definitions: HashMap<Key, Definition>,
    weight: usize,
}

enum Task<'a> {
    /// Begin each of these clauses for a table, the last first.
    Start(TableId, Vec<(Option<Arc<Entry>>, Arc<Clause>)>),
    /// Match a state's goal against each of these facts.
    Scan(Arc<State>, &'a [Arc<Entry>]),
    /// Give one of a table's consumers the answers that it has not had.
    Feed(TableId, usize),
    /// Go on past a `not`, if its table has no answer.
    Deny(Arc<State>, TableId),
}

/// One stretch of work on a search, during which the base does not change.
struct Run<'a> {
    search: &'a mut Search,
    base: &'a Base,
    budget: Budget,
    agenda: BTreeMap<u64, Vec<Task<'a>>>,
    /// The variables of the clause that is being worked on.
    bindings: Bindings,
    /// The question's answers that have come or gone, in that order.
    changed: Vec<Term>,
}

/// Reads both ends of the first few facts, so that their cache misses overlap. A scan would
/// otherwise wait for each in turn.
fn prefetch(facts: &[Arc<Entry>]) {
    for fact in facts.iter().take(8) {
        let items = fact.term().items();
        let ends = [items.first(), items.last()];
        std::hint::black_box(ends.map(|end| matches!(end, Some(Term::Var(_)))));
    }
}

impl Search {
    /// Searches until there are no more answers, or until there are `wanted`.
    pub fn run(
        (base, view): (&Base, View),
        question: &CompiledQuery,
        wanted: usize,
        tracking: Tracking,
        budget: Budget,
    ) -> Result<Self> {
        let mut search = Search {
            view,
            tracking,
            named: question.named,
            tables: Vec::new(),
            by_call: HashMap::default(),
            derivations: Derivations::default(),
            watchers: HashMap::default(),
            definitions: HashMap::default(),
            weight: 0,
        };
        let mut run = Run::new(&mut search, base, budget);
        run.open_for_clauses(Term::Var(0), &question.clauses, u64::MAX)?;
        run.finish(wanted, budget)?;
        Ok(search)
    }

    /// The answers, in the order found.
    pub fn answers(&self) -> impl Iterator<Item = &Term> {
        self.tables.iter().take(1).flat_map(|table| table.answers.iter().flatten())
    }

    pub fn has_answer(&self, answer: &Term) -> bool {
        self.tables.first().is_some_and(|table| table.places.contains_key(answer))
    }

    /// Why an answer holds. It is known only if derivations are tracked.
    pub fn proof(&self, answer: &Term) -> Proof {
        match self.tables.first().and_then(|table| table.places.get(answer)) {
            Some(place) => Proof::new(&self.derivations, &self.tables, (QUESTION, *place)),
            None => Proof::default(),
        }
    }

    /// About the memory that it holds.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Frees all but what `may_be_changed_by` needs.
    pub fn keep_only_lookups(&mut self) {
        self.tracking = Tracking::Lookups;
        self.tables = Vec::new();
        self.by_call = HashMap::default();
        self.derivations = Derivations::default();
        for states in self.watchers.values_mut() {
            *states = Vec::new();
        }
        self.weight =
            (self.watchers.len() + self.definitions.len()) * size_of::<(Key, Vec<Arc<State>>)>();
    }

    pub fn may_be_changed_by(&self, entry: &Entry) -> bool {
        let is_used = |key| self.watchers.contains_key(&key) || self.definitions.contains_key(&key);
        entry.steers_searches() || keys(entry).any(is_used)
    }

    /// Brings a finished search up to date with a base that has lost and gained these entries.
    /// Returns the answers that may have come or gone, or `None` if it has to be run afresh.
    pub fn follow(
        &mut self,
        base: &Base,
        (removed, added): (&[Arc<Entry>], &[Arc<Entry>]),
        budget: Budget,
    ) -> Option<Vec<Term>> {
        let is_redefined = |key| {
            self.definitions
                .get(&key)
                .is_some_and(|was| was.by_fact != base.has_fact(key, &self.view))
        };
        let is_steered = removed
            .iter()
            .chain(added)
            .any(|entry| entry.steers_searches() || keys(entry).any(is_redefined));
        if is_steered || self.tracking != Tracking::Derivations {
            return None;
        }
        let mut run = Run::new(self, base, budget);
        for fact in removed {
            run.search.derivations.withdraw(Premise::Fact(fact.number));
        }
        for fact in added.iter().rev() {
            for key in keys(fact) {
                let Search { watchers, derivations, .. } = &mut *run.search;
                let Some(states) = watchers.get_mut(&key) else { continue };
                states.retain(|state| state.step.is_some_and(|step| derivations.stands(step)));
                for state in states.clone().into_iter().rev() {
                    run.budget.step().ok()?;
                    run.schedule(
                        state.table,
                        Task::Scan(state.clone(), std::slice::from_ref(fact)),
                    );
                }
            }
        }
        // An error may come from a goal that no longer matters. A fresh search will tell.
        run.finish(usize::MAX, budget).ok()
    }
}

impl<'a> Run<'a> {
    fn new(search: &'a mut Search, base: &'a Base, budget: Budget) -> Self {
        let (agenda, bindings) = (BTreeMap::new(), Bindings::default());
        Run { search, base, budget, agenda, bindings, changed: Vec::new() }
    }

    /// Works through the agenda. `allowed` is the budget that the run began with.
    fn finish(mut self, wanted: usize, allowed: Budget) -> Result<Vec<Term>> {
        while self.search.tables[QUESTION].places.len() < wanted {
            if self.search.derivations.has_doomed() {
                self.take_back_fallen()?;
                continue;
            }
            let Some(mut lowest) = self.agenda.first_entry() else { break };
            match lowest.get_mut().pop() {
                None => _ = lowest.remove(),
                Some(Task::Start(table, clauses)) => self.start(table, clauses)?,
                Some(Task::Scan(state, facts)) => self.scan(state, facts)?,
                Some(Task::Feed(table, consumer)) => self.feed(table, consumer)?,
                Some(Task::Deny(state, table)) => self.deny(&state, table)?,
            }
        }
        self.search.weight += allowed.memory_left() - self.budget.memory_left();
        Ok(self.changed)
    }

    /// Adds a task that works towards the answers of `table`.
    fn schedule(&mut self, table: TableId, task: Task<'a>) {
        self.agenda.entry(self.search.tables[table].level).or_default().push(task);
    }

    fn is_recording(&self) -> bool {
        self.search.tracking == Tracking::Derivations
    }

    fn stands(&self, state: &State) -> bool {
        state.step.is_none_or(|step| self.search.derivations.stands(step))
    }

    // Tables.

    fn open(
        &mut self,
        table: Table,
        mut clauses: Vec<(Option<Arc<Entry>>, Arc<Clause>)>,
    ) -> Result<TableId> {
        self.budget.spend(2 * clauses.len())?;
        self.budget.allocate(2 * size_of::<Table>() + table.call.weight() + 16 * clauses.len())?;
        self.search.tables.push(table);
        let id = self.search.tables.len() - 1;
        clauses.reverse();
        self.schedule(id, Task::Start(id, clauses));
        Ok(id)
    }

    /// Opens the table of a question, a `not` or a value, at a level no higher than `most`.
    fn open_for_clauses(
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

    fn table_of_goal(&mut self, call: Term) -> Result<TableId> {
        self.budget.spend(call.cost())?;
        let key = (0, call);
        if let Some(table) = self.search.by_call.get(&key) {
            return Ok(*table);
        }
        let rules = self.base.clauses_for(&key.1);
        self.budget.spend(rules.len())?;
        let seen = rules.into_iter().filter(|(rule, _): &RuleClause| self.search.view.sees(rule));
        let mut clauses = vec![(None, STORED_FACTS.clone())];
        clauses.extend(seen.map(|(rule, clause)| (Some(rule), clause)));
        let table =
            self.open(Table::new(key.1.clone(), self.base.strata.of_goal(&key.1)), clauses)?;
        self.search.by_call.insert(key, table);
        Ok(table)
    }

    /// The table that works out `(= side ?value)`, for a caller at this level.
    fn table_of_value(&mut self, call: Term, level: u64) -> Result<TableId> {
        self.budget.spend(call.cost())?;
        let key = (level as usize + 1, call);
        if let Some(table) = self.search.by_call.get(&key) {
            return Ok(*table);
        }
        let clauses = clauses_for_value(first_side(&key.1))?;
        self.budget.allocate(clauses.iter().map(|clause| clause.weight()).sum())?;
        let table = self.open_for_clauses(key.1.clone(), &clauses, level)?;
        self.search.by_call.insert(key, table);
        Ok(table)
    }

    fn table_of_negation(&mut self, negation: &Arc<Negation>, level: u64) -> Result<TableId> {
        let call = self.bindings.resolve(&negation.shared, &mut self.budget)?;
        self.budget.spend(call.cost())?;
        let key = (Arc::as_ptr(negation).addr(), call);
        if let Some(table) = self.search.by_call.get(&key) {
            return Ok(*table);
        }
        let table =
            self.open_for_clauses(key.1.clone(), &negation.clauses, level.saturating_sub(1))?;
        self.search.by_call.insert(key, table);
        Ok(table)
    }

    /// Adds an answer unless it is there, and notes that `step` concludes it.
    fn add_answer(&mut self, id: TableId, answer: Term, step: Option<StepId>) -> Result<()> {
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

    fn wake(&mut self, table: TableId, place: usize) {
        let consumer = &mut self.search.tables[table].consumers[place];
        if !std::mem::replace(&mut consumer.is_scheduled, true) {
            let own_table = consumer.state.table;
            self.schedule(own_table, Task::Feed(table, place));
        }
    }

    /// Removes the answers that have lost their ground, and adds again those that have another.
    fn take_back_fallen(&mut self) -> Result<()> {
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

    // Tasks. Each takes one step, and leaves what remains of it on the agenda.

    fn start(
        &mut self,
        table: TableId,
        mut clauses: Vec<(Option<Arc<Entry>>, Arc<Clause>)>,
    ) -> Result<()> {
        let Table { call, places, .. } = &self.search.tables[table];
        // A goal without variables needs only one proof, unless that may be taken back.
        if call.is_ground() && !places.is_empty() && !self.is_recording() {
            return Ok(());
        }
        let Some((rule, clause)) = clauses.pop() else { return Ok(()) };
        self.budget.step()?;
        self.bindings.reset(clause.variables, &mut self.budget)?;
        let call = self.bindings.import(call, &mut self.budget)?;
        self.schedule(table, Task::Start(table, clauses));
        if self.bindings.unify(&clause.head, &call, &mut self.budget)? {
            self.advance(&clause, 0, table, (None, Cause::Start(rule)))?;
        }
        Ok(())
    }

    fn scan(&mut self, state: Arc<State>, mut facts: &'a [Arc<Entry>]) -> Result<()> {
        let (Goal::Call(goal) | Goal::Stored(goal) | Goal::Constant(goal)) =
            &state.clause.goals[state.goal]
        else {
            return Ok(());
        };
        self.bindings.load(&state.slots, &mut self.budget)?;
        while let Some((fact, rest)) = facts.split_first()
            && self.stands(&state)
        {
            facts = rest;
            self.budget.step()?;
            self.bindings.rewind(&state.slots, &mut self.budget)?;
            if !fact.sentence.is_rule()
                && self.search.view.sees(fact)
                && self.bindings.match_fact(goal, fact.term(), &mut self.budget)?
            {
                // The last goal of a clause leads to no deeper search, so the scan can go on at once.
                // The question's own clauses may have all the answers that are wanted by then.
                let is_last = state.done.count_ones() as usize == state.clause.goals.len();
                let goes_on = is_last && state.table != QUESTION;
                if !goes_on && !rest.is_empty() {
                    self.schedule(state.table, Task::Scan(state.clone(), rest));
                }
                self.resume(&state, || Cause::Fact(fact.clone()))?;
                if !goes_on {
                    break;
                }
            }
        }
        Ok(())
    }

    fn feed(&mut self, id: TableId, place: usize) -> Result<()> {
        self.budget.step()?;
        let state = self.search.tables[id].consumers[place].state.clone();
        // A consumer that has fallen stays marked as scheduled, so it is never woken again.
        if !self.stands(&state) {
            return Ok(());
        }
        let table = &mut self.search.tables[id];
        let consumer = &mut table.consumers[place];
        let (next, has_more) = (consumer.seen, consumer.seen + 1 < table.answers.len());
        consumer.seen += 1;
        consumer.is_scheduled = has_more;
        let mut is_match = table.answers[next].is_some();
        if let Some(answer) = &table.answers[next] {
            self.bindings.load(&state.slots, &mut self.budget)?;
            let answer = match answer.is_ground() {
                true => answer.clone(),
                false => self.bindings.import(answer, &mut self.budget)?,
            };
            let values = values_in(&answer, consumer.variables.len());
            for (variable, value) in consumer.variables.iter().zip(values) {
                is_match &= self.bindings.unify(&Term::Var(*variable), value, &mut self.budget)?;
            }
        }
        if has_more {
            self.schedule(state.table, Task::Feed(id, place));
        }
        if is_match { self.resume(&state, || Cause::Answer((id, next))) } else { Ok(()) }
    }

    fn deny(&mut self, state: &State, table: TableId) -> Result<()> {
        self.budget.step()?;
        if !self.stands(state) || !self.search.tables[table].places.is_empty() {
            return Ok(());
        }
        self.bindings.load(&state.slots, &mut self.budget)?;
        self.resume(state, || Cause::Absence(table))
    }

    // Working through a clause.

    /// Goes on with a state whose goal has just been met.
    fn resume(&mut self, state: &State, cause: impl FnOnce() -> Cause) -> Result<()> {
        let cause = if self.is_recording() { cause() } else { Cause::Start(None) };
        self.advance(&state.clause, state.done, state.table, (state.step, cause))
    }

    /// Meets goals until one needs facts or a table, or until the clause is done.
    fn advance(
        &mut self,
        clause: &Arc<Clause>,
        mut done: u128,
        table: TableId,
        origin: (Option<StepId>, Cause),
    ) -> Result<()> {
        while let Some(goal) = self.next_goal(clause, done)? {
            done |= 1 << goal;
            let is_met = match &clause.goals[goal] {
                Goal::Builtin(builtin, left, right) => {
                    builtin.solve((left, right), &mut self.bindings, &mut self.budget)?
                }
                Goal::Defined(role, term) => self.require(*role, term).map(|()| true)?,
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

    fn record(&mut self, (parent, cause): (Option<StepId>, Cause)) -> Result<Option<StepId>> {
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
        let first = clause.variables;
        let mut value = |variable| self.bindings.resolve(&Term::Var(variable), &mut self.budget);
        let answer = match count {
            1 => value(first)?,
            _ => Term::list((first..first + count).map(value).collect::<Result<_>>()?)?,
        };
        if answer.is_ground() {
            return Ok(answer);
        }
        let kept = if table == QUESTION { self.search.named } else { 0 };
        self.budget.spend(2 * answer.parts() + kept as usize)?;
        answer.renumber(&mut (0..kept).collect())
    }

    /// Has a state wait for the facts or the table that its goal needs.
    fn wait(&mut self, state: Arc<State>) -> Result<()> {
        self.budget.spend(state.slots.len() / 2)?;
        match &state.clause.goals[state.goal] {
            Goal::Not(negation) => {
                let table =
                    self.table_of_negation(negation, self.search.tables[state.table].level)?;
                if self.is_recording() {
                    self.budget.allocate(state.weight())?;
                    self.search.tables[table].deniers.push(state.clone());
                }
                self.schedule(state.table, Task::Deny(state.clone(), table));
            }
            Goal::Call(goal) if self.is_derived(goal)? => self.consume(goal, &state)?,
            Goal::Constant(goal) if self.definition(Role::Function, first_side(goal))?.by_rule => {
                self.consume(goal, &state)?;
            }
            Goal::Value(goal) => self.consume(goal, &state)?,
            Goal::Call(goal) | Goal::Stored(goal) | Goal::Constant(goal) => {
                let (key, facts) = self.candidates(goal)?;
                self.watch(key, &state)?;
                if !facts.is_empty() {
                    prefetch(facts);
                    self.schedule(state.table, Task::Scan(state, facts));
                }
            }
            Goal::Builtin(..) | Goal::Defined(..) => {}
        }
        Ok(())
    }

    /// Has a state wait for the answers of its goal's table.
    fn consume(&mut self, goal: &Term, state: &Arc<State>) -> Result<()> {
        let mut variables = IndexSet::default();
        let call = self.bindings.resolve(goal, &mut self.budget)?;
        self.budget.spend(if call.is_ground() { 0 } else { 2 * call.parts() })?;
        let (call, level) = (call.renumber(&mut variables)?, self.search.tables[state.table].level);
        let id = match state.clause.goals[state.goal] {
            Goal::Value(_) => self.table_of_value(call, level)?,
            _ => self.table_of_goal(call)?,
        };
        let table = &mut self.search.tables[id];
        // The strata leave out the values of words. A `not` could be decided before this one came.
        if table.level > level {
            let term = first_side(&table.call);
            let name = term.head().or(term.as_word()).unwrap_or_default();
            return Err(Error::Unsupported(format!(
                "a rule cannot reach the value of `{name}` through a word while an equation depends \
                 on a `not`; write the word as a list, such as (limit)"
            )));
        }
        self.budget.allocate(size_of::<Consumer>() + state.weight())?;
        let (state, variables) = (state.clone(), variables.into_iter().collect());
        table.consumers.push(Consumer { state, variables, seen: 0, is_scheduled: false });
        if !table.answers.is_empty() {
            let place = table.consumers.len() - 1;
            self.wake(id, place);
        }
        Ok(())
    }

    // Finding facts.

    fn is_derived(&mut self, goal: &Term) -> Result<bool> {
        let predicate = match goal.predicate() {
            None => self.bindings.resolve(goal, &mut self.budget)?.predicate(),
            known => known,
        };
        Ok(self.base.has_rules(predicate.as_ref()))
    }

    fn candidates(&mut self, goal: &Term) -> Result<(Key, &'a [Arc<Entry>])> {
        let goal = self.bindings.follow(goal, &mut self.budget)?;
        // Most goals are a few words and variables, and need not be copied to be looked up.
        let mut items = SmallVec::<[_; 4]>::new();
        for item in goal.items().iter().take(items.inline_size()) {
            match self.bindings.follow(item, &mut self.budget)? {
                Term::Var(_) => items.push(None),
                item if item.is_ground() => items.push(Some(item)),
                _ => break,
            }
        }
        if items.len() == goal.items().len() && items.contains(&None) {
            return Ok(self.base.candidates(&items, items.len()));
        }
        Ok(self.base.candidates_for(&self.bindings.resolve(goal, &mut self.budget)?))
    }

    /// What defines `term`. It is noted, since the search is run afresh if that changes.
    fn definition(&mut self, role: Role, term: &Term) -> Result<Definition> {
        let key = definition_key(role, term);
        self.budget.spend(2)?;
        if let Some(known) = self.search.definitions.get(&key) {
            return Ok(*known);
        }
        self.budget.allocate(2 * size_of::<(Key, Definition)>())?;
        let (base, view) = (self.base, &self.search.view);
        let found = Definition {
            by_fact: base.has_fact(key, view),
            by_rule: base.has_rule(role, term, view),
        };
        self.search.definitions.insert(key, found);
        Ok(found)
    }

    fn is_defined(&mut self, role: Role, term: &Term) -> Result<bool> {
        self.definition(role, term).map(|found| found.by_fact || found.by_rule)
    }

    fn require(&mut self, role: Role, term: &Term) -> Result<()> {
        if self.is_defined(role, term)? {
            return Ok(());
        }
        let (name, arity) = (term.head().unwrap_or_default(), term.arguments().len());
        Err(match role {
            Role::Goal => {
                Error::Unsupported(format!("{name}/{arity} is not built in; define it yourself"))
            }
            _ => missing_arithmetic(term),
        })
    }

    /// Whether the first term in `(= term ?value)` is its own value, as `120` and `red` are.
    fn stands_for_itself(&mut self, equation: &Term) -> Result<bool> {
        let term = self.bindings.follow(first_side(equation), &mut self.budget)?.clone();
        let term =
            if term.is_ground() { term } else { self.bindings.resolve(&term, &mut self.budget)? };
        if is_arithmetic(&term) || is_missing_function(&term) {
            return Ok(false);
        }
        let is_named = is_function(&term) || term.as_word().is_some_and(|word| !is_number(word));
        Ok(!is_named || !self.is_defined(Role::Function, &term)?)
    }

    fn watch(&mut self, key: Key, state: &Arc<State>) -> Result<()> {
        if self.search.tracking >= Tracking::Lookups {
            let states = self.search.watchers.entry(key).or_default();
            if self.search.tracking == Tracking::Derivations {
                states.push(state.clone());
                self.budget.allocate(state.weight())?;
            }
            self.budget.allocate(size_of::<(Key, Vec<Arc<State>>)>())?;
        }
        Ok(())
    }
}
