//! Where a goal gets its answers: from stored facts, from a table, from the language, or nowhere.

use std::sync::Arc;

use indexmap::IndexSet;
use smallvec::SmallVec;

use super::{Call, Definition, Run, Source, Task, Tracking, first_side};
use crate::logic::base::Entry;
use crate::logic::clause::{Goal, Role};
use crate::logic::dialects::Relation;
use crate::logic::error::{Error, INSTALL_SWIPL, Result};
use crate::logic::gaps::Gap;
use crate::logic::keys::{Key, definition_key};
use crate::logic::known::indicator;
use crate::logic::library;
use crate::logic::number::is_arithmetic;
use crate::logic::operators::{is_function, is_missing_function};
use crate::logic::table::{Consumer, State, TableId};
use crate::logic::term::Term;
use crate::syntax::is_number;

/// Reads both ends of the first few facts, so that their cache misses overlap. A scan would
/// otherwise wait for each in turn.
fn prefetch(facts: &[Arc<Entry>]) {
    for fact in facts.iter().take(8) {
        let items = fact.term().items();
        let ends = [items.first(), items.last()];
        std::hint::black_box(ends.map(|end| matches!(end, Some(Term::Var(_)))));
    }
}

impl<'a> Run<'a> {
    /// Has a state wait for the facts or the table that its goal needs.
    pub(super) fn wait(&mut self, state: Arc<State>) -> Result<()> {
        self.budget.spend(state.slots.len() / 2)?;
        let level = self.search.tables[state.table].level;
        match &state.clause.goals[state.goal] {
            Goal::Not(negation) => {
                let shared = self.bindings.resolve(&negation.shared, &mut self.budget)?;
                let source = Source::Negation(Arc::as_ptr(negation).addr());
                let table = self.table_of(Call::new(source, shared), &state)?;
                if self.is_recording() {
                    self.budget.allocate(state.weight())?;
                    self.search.tables[table].deniers.push(state.clone());
                }
                self.schedule(state.table, Task::Deny(state.clone(), table));
            }
            Goal::Call(goal) => {
                self.mind_gaps(goal, &state)?;
                let mut facts = &[][..];
                match self.is_derived(goal, &state)? {
                    true => self.consume(Source::Base, goal, &state)?,
                    false => facts = self.scan_facts(goal, &state)?,
                }
                let is_told =
                    |fact: &Arc<Entry>| fact.term().items().first() == goal.items().first();
                if state.clause.is_prolog && !facts.first().is_some_and(is_told) {
                    self.require_known(goal)?;
                }
            }
            Goal::Constant(goal) => {
                self.mind_gaps(goal, &state)?;
                match self.definition(Role::Function, first_side(goal))?.by_rule {
                    true => self.consume(Source::Base, goal, &state)?,
                    false => _ = self.scan_facts(goal, &state)?,
                }
            }
            Goal::Library(goal) => self.call_library(goal, &state)?,
            Goal::Link(goal) => self.consume(Source::Links, goal, &state)?,
            Goal::Value(goal) => self.consume(Source::Value(level), goal, &state)?,
            Goal::Stored(goal) => _ = self.scan_facts(goal, &state)?,
            Goal::Builtin(..) | Goal::Defined(..) | Goal::HasEquations(_) | Goal::Sequence(_) => {}
        }
        Ok(())
    }

    /// Puts a state's table in doubt, or ends the search, if its goal comes to a gap.
    fn mind_gaps(&mut self, goal: &Term, state: &State) -> Result<()> {
        if self.base.gaps.is_empty() {
            return Ok(());
        }
        self.budget.spend(8)?;
        if let Some(gap) = self.base.gaps.in_goal(&self.bindings.resolve(goal, &mut self.budget)?) {
            self.cast_doubt(state.table, &gap.doubt()?);
        }
        Ok(())
    }

    /// Refuses a goal of Prolog whose predicate was never defined, told or declared.
    fn require_known(&self, goal: &Term) -> Result<()> {
        if self.base.known.has(goal) || goal.head().is_none() || goal.has_head("=") {
            return Ok(());
        }
        let cure = match self.base.known.nearest(goal) {
            Some(meant) => format!("did you mean {meant}?"),
            None => format!(
                "define it or declare it dynamic, or if Prolog builds it in, {INSTALL_SWIPL}"
            ),
        };
        Err(Error::Invalid(format!("unknown predicate {}; {cure}", indicator(goal))))
    }

    /// Calls a predicate that the language has, unless the base has its own.
    fn call_library(&mut self, goal: &Term, state: &Arc<State>) -> Result<()> {
        let is_prolog = state.clause.is_prolog;
        let is_worked_out =
            if is_prolog { library::has(goal) } else { Relation::of(goal).is_some() };
        let is_own = self.is_defined(Role::Goal, goal)?
            || self.base.gaps.names(goal, true)
            || self.base.known.is_declared(goal)
            || !is_worked_out && self.base.known.has(goal);
        if is_own {
            self.mind_gaps(goal, state)?;
            return self.consume(Source::Base, goal, state);
        }
        // What was not followed may have defined it.
        self.base.gaps.in_everything().map(Gap::doubt).transpose()?;
        match (is_worked_out, is_prolog) {
            (true, true) => self.consume(Source::Library, goal, state),
            (true, false) => {
                self.consume(Source::Dialect(self.search.tables[state.table].level), goal, state)
            }
            (false, true) => Err(Error::Unsupported(format!(
                "{} is not built in; define it, or {INSTALL_SWIPL}",
                indicator(goal)
            ))),
            (false, false) => {
                let why = format!(
                    "cannot tell, since {} is built into some dialects of KIF and not into this base; define it with facts or rules",
                    indicator(goal)
                );
                self.cast_doubt(state.table, &why.into());
                Ok(())
            }
        }
    }

    /// Has a state wait for the answers of its goal's table.
    fn consume(&mut self, source: Source, goal: &Term, state: &Arc<State>) -> Result<()> {
        let mut variables = IndexSet::default();
        let goal = self.bindings.resolve(goal, &mut self.budget)?;
        self.budget.spend(if goal.is_ground() { 0 } else { 2 * goal.parts() })?;
        let mut call = Call::new(source, goal.renumber(&mut variables)?);
        let variables: SmallVec<_> = variables.into_iter().collect();
        if self.is_tail_call(&call, &variables, state)? {
            let Some(shared) = self.pass_on(call, state.table)? else { return Ok(()) };
            call = shared;
        }
        let (id, level) = (self.table_of(call, state)?, self.search.tables[state.table].level);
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
        table.consumers.push(Consumer {
            state: state.clone(),
            variables,
            seen: 0,
            is_scheduled: false,
        });
        let (place, doubt) = (table.consumers.len() - 1, table.doubt.clone());
        if !table.answers.is_empty() {
            self.wake(id, place);
        }
        if let Some(why) = doubt {
            self.cast_doubt(state.table, &why);
        }
        Ok(())
    }

    /// Whether a call is the last goal of a recursion, and its answers are just those of its caller.
    /// So it is with `path(Z, Y)` in `path(X, Y) :- edge(X, Z), path(Z, Y)`, when `X` is given.
    fn is_tail_call(&mut self, call: &Call, variables: &[u32], state: &State) -> Result<bool> {
        let own = &self.search.tables[state.table].call;
        if call.source != Source::Base
            || self.is_recording()
            || state.done.count_ones() as usize != state.clause.goals.len()
            || variables.is_empty()
            || variables.len() != own.variables() as usize
            || own.head().is_none()
            || own.predicate() != call.goal.predicate()
        {
            return Ok(false);
        }
        for (own, variable) in (state.clause.variables..).zip(variables) {
            if *self.bindings.follow(&Term::Var(own), &mut self.budget)? != Term::Var(*variable) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Solves a tail call straight into its caller's table, so that its answers are not copied from
    /// table to table. A call that a second table makes is returned, to get a table that all can share.
    fn pass_on(&mut self, call: Call, table: TableId) -> Result<Option<Call>> {
        self.budget.spend(call.goal.cost())?;
        match self.search.passed_on.get(&call) {
            Some(taker) => return Ok((*taker != table).then_some(call)),
            None if self.search.by_call.contains_key(&call) => return Ok(Some(call)),
            None => {}
        }
        let clauses = self.clauses_for(&call)?;
        self.begin(table, call.goal.clone(), clauses)?;
        self.budget.allocate(2 * size_of::<Call>())?;
        self.search.passed_on.insert(call, table);
        Ok(None)
    }

    // Finding facts.

    fn is_derived(&mut self, goal: &Term, state: &State) -> Result<bool> {
        if goal.head().is_some() {
            return Ok(self.base.has_rules(goal));
        }
        let goal = self.bindings.resolve(goal, &mut self.budget)?;
        if state.clause.is_prolog && !matches!(goal, Term::Var(_)) {
            return Err(Error::Unsupported(format!(
                "a variable cannot be called; {INSTALL_SWIPL}"
            )));
        }
        Ok(self.base.has_rules(&goal))
    }

    /// Has a state try the stored facts that may match its goal, and returns them.
    fn scan_facts(&mut self, goal: &Term, state: &Arc<State>) -> Result<&'a [Arc<Entry>]> {
        let (key, facts) = self.candidates(goal)?;
        self.watch(key, state)?;
        if !facts.is_empty() {
            prefetch(facts);
            self.schedule(state.table, Task::Scan(state.clone(), facts));
        }
        Ok(facts)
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
        let found =
            Definition { by_fact: base.has_fact(key, view), by_rule: base.has_rule(key, view) };
        self.search.definitions.insert(key, found);
        Ok(found)
    }

    pub(super) fn is_defined(&mut self, role: Role, term: &Term) -> Result<bool> {
        self.definition(role, term).map(|found| found.by_fact || found.by_rule)
    }

    /// Whether the first term in `(= term ?value)` is its own value, as `120` and `red` are.
    pub(super) fn stands_for_itself(&mut self, equation: &Term) -> Result<bool> {
        let term = self.bindings.follow(first_side(equation), &mut self.budget)?.clone();
        let term =
            if term.is_ground() { term } else { self.bindings.resolve(&term, &mut self.budget)? };
        if is_arithmetic(&term) || is_missing_function(&term) {
            return Ok(false);
        }
        let is_named = is_function(&term) || term.as_word().is_some_and(|word| !is_number(word));
        Ok(!is_named
            || !self.is_defined(Role::Function, &term)? && !self.base.gaps.names(&term, false))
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
