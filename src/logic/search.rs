//! The solver: tabled resolution, driven by an agenda and not by the call stack.
//!
//! The agenda has a stack of tasks for each stratum, and the lowest goes first. Within a stratum the
//! search is depth first, so facts come in the order stored. A search that has recorded its
//! derivations can be told of changes to the facts, and then works only on what they touch.
//!
//! One rule keeps it from a wrong "no". A table that comes to a gap in the base is in doubt: it may
//! lack answers. Doubt spreads to the tables that use it, and a `not` over a table in doubt never holds.

mod clauses;
mod goals;
mod tables;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;

use super::base::{Base, Entry, View, keys};
use super::bindings::Bindings;
use super::budget::Budget;
use super::clause::{Clause, CompiledQuery, Goal};
use super::derivations::{Cause, Derivations, Premise};
use super::error::Result;
use super::keys::Key;
use super::proof::Proof;
use super::table::{State, Table, TableId, values_in};
use super::term::Term;

/// The table of the question itself.
const QUESTION: TableId = 0;

/// The clause that gives a table the stored facts of its goal.
static STORED_FACTS: LazyLock<Arc<Clause>> = LazyLock::new(|| {
    let goals = vec![Goal::Stored(Term::Var(0))];
    Arc::new(Clause { head: Term::Var(0), goals, variables: 1, is_prolog: false })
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

/// What a table answers its call from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    /// The stored facts and the rules.
    Base,
    /// The same, without a transitivity.
    Links,
    /// The `not` at this address.
    Negation(usize),
    /// The right side of an equation, for a caller at this level.
    Value(u64),
    /// A relation that a dialect of KIF builds in, for a caller at this level.
    Dialect(u64),
    /// Prolog's library.
    Library,
}

/// A call as tables are found by it.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Call {
    source: Source,
    goal: Term,
    /// KIF's `mw` equals Prolog's `mW`, but matches `'MW'` too. So they cannot share a table.
    case: u64,
}

impl Call {
    fn new(source: Source, goal: Term) -> Self {
        Call { source, case: goal.case(), goal }
    }
}

/// Clauses, each with its rule if it has one.
type Clauses = Vec<(Option<Arc<Entry>>, Arc<Clause>)>;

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
    by_call: HashMap<Call, TableId>,
    /// The calls that have no table, each with the table that took their answers as its own.
    passed_on: HashMap<Call, TableId>,
    /// Whether the question's answers get their numbers' spelling from the stored facts.
    respells: bool,
    /// Whether any table is in doubt. Doubt is never taken back, so such a search cannot follow a change.
    has_doubts: bool,
    derivations: Derivations,
    /// The keys that have been looked up, each with the states that a new fact under it may continue.
    watchers: HashMap<Key, Vec<Arc<State>>>,
    definitions: HashMap<Key, Definition>,
    weight: usize,
    /// The answers, if an engine found them. Any change may alter those.
    given: Option<Vec<Term>>,
}

enum Task<'a> {
    /// Begin each of these clauses on a call, the last first. Their answers go to the table.
    Start(TableId, Term, Clauses),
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

/// The values of these variables as an answer. Its own variables below `kept` keep their numbers.
fn answer_from(
    bindings: &Bindings,
    variables: Range<u32>,
    kept: u32,
    budget: &mut Budget,
) -> Result<Term> {
    let mut value = |variable| bindings.resolve(&Term::Var(variable), budget);
    let answer = match variables.len() {
        1 => value(variables.start)?,
        _ => Term::list(variables.map(value).collect::<Result<_>>()?)?,
    };
    if answer.is_ground() {
        return Ok(answer);
    }
    budget.spend(2 * answer.parts() + kept as usize)?;
    answer.renumber(&mut (0..kept).collect())
}

impl Search {
    fn new(view: View, tracking: Tracking) -> Self {
        Search {
            view,
            tracking,
            named: 0,
            tables: Vec::new(),
            by_call: HashMap::default(),
            passed_on: HashMap::default(),
            respells: false,
            has_doubts: false,
            derivations: Derivations::default(),
            watchers: HashMap::default(),
            definitions: HashMap::default(),
            weight: 0,
            given: None,
        }
    }

    /// A search that an engine has made.
    pub fn given(view: View, answers: Vec<Term>) -> Self {
        Search { given: Some(answers), ..Search::new(view, Tracking::Lookups) }
    }

    /// Searches until there are no more answers, or until there are `wanted`.
    pub fn run(
        (base, view): (&Base, View),
        question: &CompiledQuery,
        wanted: usize,
        tracking: Tracking,
        budget: Budget,
    ) -> Result<Self> {
        let mut search = Search {
            named: question.named,
            respells: question.has_numbers,
            ..Search::new(view, tracking)
        };
        let mut run = Run::new(&mut search, base, budget);
        for _ in 0..run.search.view.context_count() {
            run.budget.step()?;
        }
        run.open_for_clauses(Term::Var(0), &question.clauses, u64::MAX)?;
        run.finish(wanted, budget)?;
        Ok(search)
    }

    /// The answers, in the order found.
    pub fn answers(&self) -> impl Iterator<Item = &Term> {
        let found = self.tables.iter().take(1).flat_map(|table| table.answers.iter().flatten());
        found.chain(self.given.iter().flatten())
    }

    /// Why there may be more answers than were found, if there may.
    pub fn doubt(&self) -> Option<&str> {
        self.tables.first()?.doubt.as_deref()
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
        self.weight + 2 * size_of::<Term>() * self.view.context_count()
    }

    /// Frees all but what `may_be_changed_by` needs.
    pub fn keep_only_lookups(&mut self) {
        self.tracking = Tracking::Lookups;
        self.tables = Vec::new();
        self.by_call = HashMap::default();
        self.passed_on = HashMap::default();
        self.derivations = Derivations::default();
        for states in self.watchers.values_mut() {
            *states = Vec::new();
        }
        self.weight =
            (self.watchers.len() + self.definitions.len()) * size_of::<(Key, Vec<Arc<State>>)>();
    }

    pub fn may_be_changed_by(&self, entry: &Entry) -> bool {
        let is_used = |key| self.watchers.contains_key(&key) || self.definitions.contains_key(&key);
        self.given.is_some() || entry.steers_searches() || keys(entry).any(is_used)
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
        if is_steered || self.has_doubts || self.tracking != Tracking::Derivations {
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
        let changed = run.finish(usize::MAX, budget).ok()?;
        (!self.has_doubts).then_some(changed)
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
                Some(Task::Start(table, call, clauses)) => self.start(table, call, clauses)?,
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

    // Tasks. Each takes one step, and leaves what remains of it on the agenda.

    fn start(&mut self, table: TableId, call: Term, mut clauses: Clauses) -> Result<()> {
        // A goal without variables needs only one proof, unless that may be taken back. In Prolog, a
        // later clause may also lead to a gap that changes the facts.
        let is_settled = call.is_ground() && !self.search.tables[table].places.is_empty();
        if is_settled && !self.is_recording() && !self.base.gaps.has_prolog() {
            return Ok(());
        }
        let Some((rule, clause)) = clauses.pop() else { return Ok(()) };
        self.budget.step()?;
        self.bindings.reset(clause.variables, &mut self.budget)?;
        let imported = self.bindings.import(&call, &mut self.budget)?;
        if !clauses.is_empty() {
            self.schedule(table, Task::Start(table, call, clauses));
        }
        if self.bindings.unify(&clause.head, &imported, &mut self.budget)? {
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
        if let Some(why) = self.search.tables[table].doubt.clone() {
            self.cast_doubt(state.table, &why);
            return Ok(());
        }
        self.bindings.load(&state.slots, &mut self.budget)?;
        self.resume(state, || Cause::Absence(table))
    }
}
