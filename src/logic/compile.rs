//! Compiles a formula into clauses: one for each way through its `or`s.
//!
//! A term such as `(stock tv)` inside a comparison becomes a goal of its own, `(= (stock tv) ?v)`.
//! So the solver finds a term's value as it finds any fact, and rules can derive it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::budget::Budget;
use super::clause::{Builtin, Clause, CompiledQuery, Goal, Negation, Role};
use super::dialects::is_built_in;
use super::error::{Error, INSTALL_SWIPL, Result};
use super::notation::{Notation, Text};
use super::number::is_arithmetic;
use super::operators::{
    as_goal, comparison, equation, is_function, is_library_goal, is_missing_constant,
    is_missing_function, operator_of, prolog_builtin, quantified, sequence_variable,
};
use super::term::{Term, Variables};
use crate::syntax::is_number;

/// The most goals in one question or rule, as it is written.
const MAX_WRITTEN_GOALS: usize = 32;
/// The most goals in one clause. The solver keeps a bit for each.
const MAX_GOALS: usize = 128;
/// The most goals in all the clauses of one formula together.
const MAX_TOTAL_GOALS: usize = 4096;
/// The steps that compiling all the formulas of one message may take.
const MAX_STEPS: usize = 100_000;

pub(super) fn compiling_budget() -> Budget {
    Budget::of_steps(MAX_STEPS)
}

fn too_much_to_compile(_: Error) -> Error {
    Error::TooLarge(
        "this comes to too many goals once its `or`s are multiplied out; send it in parts".into(),
    )
}

/// A goal, or a `not` whose shared variables are not yet known.
#[derive(Clone)]
enum Literal {
    Goal(Goal),
    /// The variables in the range are its own: they come from an `exists` or a value inside it.
    Not(Arc<Ways>, std::ops::Range<u32>),
}

/// The ways in which a formula can hold. Each is a list of literals that must all hold.
type Ways = Vec<Vec<Literal>>;

fn only(goal: Goal) -> Ways {
    vec![vec![Literal::Goal(goal)]]
}

fn builtin(builtin: Builtin, left: &Term, right: &Term) -> Ways {
    only(Goal::Builtin(builtin, left.clone(), right.clone()))
}

/// Adds a goal to each of the ways.
fn add(ways: &mut Ways, goal: Goal) -> Result<()> {
    *ways = both(std::mem::take(ways), &only(goal))?;
    Ok(())
}

fn too_many_goals() -> Error {
    Error::TooLarge(format!(
        "a question or rule can have at most {MAX_WRITTEN_GOALS} goals, and {MAX_TOTAL_GOALS} \
         once its `or`s are multiplied out"
    ))
}

/// The ways in which both hold.
fn both(first: Ways, second: &Ways) -> Result<Ways> {
    let (mut ways, mut total) = (Vec::new(), 0);
    for begun in &first {
        for rest in second {
            let len = begun.len() + rest.len();
            total += len.max(1);
            if len > MAX_GOALS || total > MAX_TOTAL_GOALS {
                return Err(too_many_goals());
            }
            ways.push([&begun[..], rest].concat());
        }
    }
    Ok(ways)
}

fn add_variables(set: &mut BTreeSet<u32>, terms: [Option<&Term>; 2]) {
    for term in terms.into_iter().flatten() {
        term.visit_variables(&mut |variable| _ = set.insert(variable));
    }
}

pub(super) struct Compiler<'a> {
    notation: Notation,
    names: &'a Variables,
    is_rule: bool,
    /// The named variables, and then those that compiling has added.
    variables: u32,
    written_goals: usize,
    total_goals: usize,
    budget: &'a mut Budget,
}

impl<'a> Compiler<'a> {
    pub fn new(
        notation: Notation,
        names: &'a Variables,
        is_rule: bool,
        budget: &'a mut Budget,
    ) -> Self {
        let variables = names.len();
        Compiler { notation, names, is_rule, variables, written_goals: 0, total_goals: 0, budget }
    }

    /// The clauses by which `body` gives each of `heads`.
    pub fn clauses(mut self, heads: &[Term], body: &[Term]) -> Result<Vec<Arc<Clause>>> {
        let ways = self.all_of(body)?;
        let mut clauses = Vec::new();
        for head in heads {
            clauses.extend(self.finish(head, &ways, self.is_rule)?);
        }
        Ok(clauses)
    }

    fn is_prolog(&self) -> bool {
        self.notation == Notation::Prolog
    }

    /// Pays for a pass over these ways.
    fn pay_for(&mut self, ways: &[Vec<Literal>]) -> Result<()> {
        for literal in ways.iter().flatten() {
            match literal {
                Literal::Goal(goal) => {
                    let terms = goal.inputs().into_iter().chain(goal.outputs()).flatten();
                    let parts: usize =
                        terms.filter(|term| !term.is_ground()).map(Term::parts).sum();
                    self.budget.spend(8 + parts).map_err(too_much_to_compile)?;
                }
                Literal::Not(inner, _) => self.pay_for(inner)?,
            }
        }
        Ok(())
    }

    fn fresh(&mut self) -> Term {
        self.variables += 1;
        Term::Var(self.variables - 1)
    }

    // From a formula to its ways.

    fn all_of(&mut self, formulas: &[Term]) -> Result<Ways> {
        let mut ways = vec![Vec::new()];
        for formula in formulas {
            ways = both(ways, &self.formula(formula)?)?;
            self.budget.spend(ways.iter().map(Vec::len).sum()).map_err(too_much_to_compile)?;
        }
        Ok(ways)
    }

    fn formula(&mut self, formula: &Term) -> Result<Ways> {
        let operator = operator_of(formula, self.notation);
        if !matches!(operator, Some("and" | "or" | "not" | "exists")) {
            self.written_goals += 1;
            if self.written_goals > MAX_WRITTEN_GOALS {
                return Err(too_many_goals());
            }
        }
        let Some(operator) = operator else { return self.call(formula) };
        let malformed = |needs| Err(Error::Unsupported(format!("`{operator}` needs {needs}")));
        match (operator, formula.arguments()) {
            ("and" | "or", []) => malformed("a goal"),
            ("and", parts) => self.all_of(parts),
            ("or", parts) => {
                let mut ways = Vec::new();
                for part in parts {
                    ways.extend(self.formula(part)?);
                }
                Ok(ways)
            }
            ("not", [denied]) => self.negation(|this| this.formula(denied)),
            ("not", _) => malformed("one goal"),
            ("exists", [listed, body]) => self.exists(listed, body),
            ("exists", _) => malformed("a variable or a list of them, and then one goal"),
            ("=>" | "<=>" | "<==" | "forall", _) => {
                Err(Error::Unsupported(format!("`{operator}` is not supported in a goal")))
            }
            (_, [left, right]) => self.relation(operator, left, right),
            _ => malformed("two terms"),
        }
    }

    fn call(&mut self, formula: &Term) -> Result<Ways> {
        let goal = as_goal(formula, self.notation);
        if self.is_prolog() {
            let lacks = |what: &str| Err(Error::Unsupported(format!("{what} is not supported")));
            match (formula.as_word(), prolog_builtin(&goal)) {
                (Some("true"), _) => return Ok(vec![Vec::new()]),
                // The goals before it are still tried, since one of them may be an error.
                (Some("fail" | "false"), _) => {
                    return Ok(builtin(Builtin::Identical(false), formula, formula));
                }
                (Some("!"), _) => return lacks("the cut, `!`,"),
                (_, Some(name)) => return lacks(&name),
                _ => {}
            }
        }
        let is_open = matches!(goal.items().first().unwrap_or(&goal), Term::Var(_));
        if is_open && self.is_rule {
            return Err(Error::Unsupported("in a rule, a predicate cannot be a variable".into()));
        }
        if !is_open && goal.predicate().is_none() {
            return Err(Error::NoPredicate);
        }
        let is_library = if self.is_prolog() { is_library_goal(&goal) } else { is_built_in(&goal) };
        let sequence = sequence_variable(&goal).filter(|_| !self.is_prolog()).map(Term::word);
        let mut ways = sequence.map_or_else(|| vec![Vec::new()], |word| only(Goal::Sequence(word)));
        add(&mut ways, if is_library { Goal::Library(goal) } else { Goal::Call(goal) })?;
        Ok(ways)
    }

    fn negation(&mut self, denied: impl FnOnce(&mut Self) -> Result<Ways>) -> Result<Ways> {
        let first = self.variables;
        let ways = denied(self)?;
        Ok(vec![vec![Literal::Not(ways.into(), first..self.variables)]])
    }

    /// Gives the quantified variables new numbers, so that they are apart from any outside.
    fn exists(&mut self, listed: &Term, body: &Term) -> Result<Ways> {
        let (variables, mut goals) = quantified(listed)?;
        let renamed: foldhash::HashMap<_, _> =
            variables.into_iter().map(|variable| (variable, self.fresh())).collect();
        let rename = &mut |variable| renamed.get(&variable).cloned().unwrap_or(Term::Var(variable));
        goals.push(body.clone());
        self.budget.spend(body.parts()).map_err(too_much_to_compile)?;
        self.all_of(&goals.iter().map(|goal| goal.substitute(rename)).collect::<Result<Vec<_>>>()?)
    }

    fn relation(&mut self, operator: &str, left: &Term, right: &Term) -> Result<Ways> {
        let mut ways = vec![Vec::new()];
        let last = match (operator, comparison(operator)) {
            (_, Some(test)) => {
                let (left, right) = (self.number(left, &mut ways)?, self.number(right, &mut ways)?);
                builtin(Builtin::Compare(test), &left, &right)
            }
            ("is", _) => {
                let (expression, value) = (self.number(right, &mut ways)?, self.fresh());
                ways = both(ways, &builtin(Builtin::Evaluate, &expression, &value))?;
                builtin(Builtin::Unify, left, &value)
            }
            ("=", _) if self.notation == Notation::Prolog => builtin(Builtin::Unify, left, right),
            ("=", _) => return self.equality(left, right),
            ("\\=", _) if left.depth() + right.depth() > 0 => {
                self.negation(|_| Ok(builtin(Builtin::Unify, left, right)))?
            }
            ("==" | "\\==" | "\\=", _) => {
                builtin(Builtin::Identical(operator == "=="), left, right)
            }
            _ => {
                let (left, right) = (self.value(left, &mut ways)?, self.value(right, &mut ways)?);
                builtin(Builtin::NotEqual, &left, &right)
            }
        };
        both(ways, &last)
    }

    /// KIF's `=`. Two terms are equal if their values are, or if they are the same term. A term
    /// without a value is never handed to a variable as if it were one.
    fn equality(&mut self, left: &Term, right: &Term) -> Result<Ways> {
        let mut ways = vec![Vec::new()];
        let (left_value, right_value) =
            (self.value(left, &mut ways)?, self.value(right, &mut ways)?);
        ways = both(ways, &builtin(Builtin::Equal, &left_value, &right_value))?;
        for (one, other) in [(left, right), (right, left)] {
            if is_function(other) {
                ways.extend(builtin(Builtin::TakeApart, one, other));
            }
            // An equation is a fact like any other, whatever its value looks like.
            let is_named = |term: &Term| is_function(term) || term.as_word().is_some();
            if is_named(one) && (is_named(other) || is_arithmetic(other)) {
                ways.extend(only(Goal::Call(equation(one, other)?)));
            }
        }
        Ok(ways)
    }

    /// A term for the value of `term`, once the goals that this adds to `ways` have been met.
    fn value(&mut self, term: &Term, ways: &mut Ways) -> Result<Term> {
        let operand = self.operand(term, ways)?;
        if !is_arithmetic(term) {
            return Ok(operand);
        }
        let value = self.fresh();
        *ways = both(std::mem::take(ways), &builtin(Builtin::Evaluate, &operand, &value))?;
        Ok(value)
    }

    /// As `operand`, where only a number will do.
    fn number(&mut self, term: &Term, ways: &mut Ways) -> Result<Term> {
        if is_missing_constant(term) {
            add(ways, Goal::Defined(Role::Function, term.clone()))?;
        }
        self.operand(term, ways)
    }

    /// As `value`, but arithmetic is left to be worked out.
    fn operand(&mut self, term: &Term, ways: &mut Ways) -> Result<Term> {
        if is_missing_function(term) || self.is_prolog() && is_function(term) {
            add(ways, Goal::Defined(Role::Function, term.clone()))?;
        }
        self.look_up(term, ways)
    }

    /// As `operand`, but the function need not be defined.
    fn look_up(&mut self, term: &Term, ways: &mut Ways) -> Result<Term> {
        let is_constant = term.as_word().is_some_and(|word| !is_number(word));
        if !is_constant && !is_function(term) && !is_arithmetic(term) {
            return Ok(term.clone());
        }
        let mut items = Vec::from(&term.items()[..term.items().len().min(1)]);
        for argument in term.arguments() {
            items.push(match is_arithmetic(term) {
                true => self.number(argument, ways)?,
                false => self.argument(argument, ways)?,
            });
        }
        if is_arithmetic(term) {
            return Term::list(items);
        }
        let (side, value) = (self.fresh(), self.fresh());
        let lookup = match is_constant {
            true => Goal::Constant(equation(term, &side)?),
            false => Goal::Call(equation(&Term::list(items)?, &side)?),
        };
        add(ways, lookup)?;
        add(ways, Goal::Value(equation(&side, &value)?))?;
        Ok(value)
    }

    /// An argument of a function. If it is a function itself, it stands for itself or for its value.
    fn argument(&mut self, term: &Term, ways: &mut Ways) -> Result<Term> {
        if !is_function(term) {
            return if is_arithmetic(term) { self.value(term, ways) } else { Ok(term.clone()) };
        }
        let mut either = vec![Vec::new()];
        if is_missing_function(term) {
            add(ways, Goal::Defined(Role::Argument, term.clone()))?;
        }
        let value = self.look_up(term, &mut either)?;
        either.extend(builtin(Builtin::Unify, &value, term));
        *ways = both(std::mem::take(ways), &either)?;
        Ok(value)
    }

    // From ways to clauses.

    /// `has_caller` says that the head's variables may come with values.
    fn finish(&mut self, head: &Term, ways: &Ways, has_caller: bool) -> Result<Vec<Arc<Clause>>> {
        let mut clauses = Vec::new();
        for way in ways {
            self.total_goals += way.len().max(1);
            if self.total_goals > MAX_TOTAL_GOALS {
                return Err(too_many_goals());
            }
            self.pay_for(std::slice::from_ref(way))?;
            self.budget.spend(32 + head.parts()).map_err(too_much_to_compile)?;
            let mut bound = BTreeSet::new();
            add_variables(&mut bound, [has_caller.then_some(head), None]);
            for literal in way {
                if let Literal::Goal(goal) = literal {
                    add_variables(&mut bound, goal.outputs());
                }
            }
            let mut goals = Vec::new();
            for literal in way {
                let goal = match literal {
                    Literal::Goal(goal) => goal.clone(),
                    Literal::Not(ways, own) => self.finish_negation(ways, own, &bound)?,
                };
                self.check_bound(&goal, &bound)?;
                goals.push(goal);
            }
            if !has_caller {
                list_equations(&mut goals)?;
            }
            let (variables, is_prolog) = (self.variables, self.is_prolog());
            clauses.push(Arc::new(Clause { head: head.clone(), goals, variables, is_prolog }));
        }
        Ok(clauses)
    }

    fn finish_negation(
        &mut self,
        ways: &Ways,
        own: &std::ops::Range<u32>,
        bound: &BTreeSet<u32>,
    ) -> Result<Goal> {
        let mut used = BTreeSet::new();
        add_all_variables(&mut used, ways);
        // Prolog lets a `\+` keep a variable to itself, where KIF needs an `exists`.
        let is_own = |variable: u32| {
            let is_private = self.notation == Notation::Prolog
                && (self.is_rule || self.names.name(variable, "").starts_with('_'));
            own.contains(&variable) || is_private && !bound.contains(&variable)
        };
        let shared =
            Term::list(used.into_iter().filter(|it| !is_own(*it)).map(Term::Var).collect())?;
        let clauses = self.finish(&shared, ways, true)?;
        Ok(Goal::Not(Arc::new(Negation { shared, clauses })))
    }

    fn check_bound(&self, goal: &Goal, bound: &BTreeSet<u32>) -> Result<()> {
        let mut needed = BTreeSet::new();
        add_variables(&mut needed, goal.inputs());
        let Some(variable) = needed.difference(bound).next() else { return Ok(()) };
        let name = match *variable < self.names.len() {
            true => self.names.name(*variable, ""),
            false => "a variable of `exists`".into(),
        };
        Err(Error::Invalid(match goal {
            Goal::Not(_) if self.notation == Notation::Prolog => {
                format!(
                    "nothing gives {name} a value before `\\+` tests it; for any value, write _"
                )
            }
            Goal::Not(_) => format!(
                "nothing gives {name} a value before `not` tests it; for any value, put `exists` inside the `not`"
            ),
            _ => format!("nothing gives {name} a value, so it cannot be compared or computed with"),
        }))
    }
}

/// The clauses that answer `(= side ?value)`, by working out the right side of an equation.
pub(super) fn clauses_for_value(side: &Term) -> Result<Vec<Arc<Clause>>> {
    let (names, mut budget) = (Variables::default(), compiling_budget());
    let mut compiler = Compiler::new(Notation::Kif, &names, true, &mut budget);
    compiler.variables = side.variables();
    let mut ways = vec![Vec::new()];
    let value = compiler.value(side, &mut ways)?;
    compiler.finish(&equation(side, &value)?, &ways, true)
}

fn add_all_variables(set: &mut BTreeSet<u32>, ways: &Ways) {
    for literal in ways.iter().flatten() {
        match literal {
            Literal::Goal(goal) => {
                add_variables(set, goal.inputs());
                add_variables(set, goal.outputs());
            }
            Literal::Not(inner, own) => {
                let mut used = BTreeSet::new();
                add_all_variables(&mut used, inner);
                set.extend(used.into_iter().filter(|variable| !own.contains(variable)));
            }
        }
    }
}

/// In a question, `(= ?term ?value)` asks for the equations if no other goal gives either a value.
fn list_equations(goals: &mut [Goal]) -> Result<()> {
    for place in 0..goals.len() {
        let Goal::Builtin(Builtin::Equal, left @ Term::Var(a), right @ Term::Var(b)) =
            &goals[place]
        else {
            continue;
        };
        let mut others = BTreeSet::new();
        for goal in goals[..place].iter().chain(&goals[place + 1..]) {
            add_variables(&mut others, goal.outputs());
        }
        if a != b && !others.contains(a) && !others.contains(b) {
            goals[place] = Goal::Call(equation(left, right)?);
        }
    }
    Ok(())
}

impl CompiledQuery {
    /// Asks for `answer`, filled in from each way in which a formula holds.
    pub fn new(formula: &Text, answer: &Term) -> Result<Self> {
        let budget = &mut compiling_budget();
        let compiler = Compiler::new(formula.notation, &formula.variables, false, budget);
        let clauses =
            compiler.clauses(std::slice::from_ref(answer), std::slice::from_ref(&formula.term));
        let clauses = clauses.map_err(|error| match error {
            Error::Unsupported(why) if formula.notation == Notation::Prolog => {
                Error::Unsupported(format!("{why}; {INSTALL_SWIPL}"))
            }
            other => other,
        })?;
        let has_numbers = answer.any(&mut |part| part.is_number());
        Ok(CompiledQuery { clauses, named: formula.variables.len(), has_numbers })
    }

    /// The same question, in which a predicate that nothing defines is no error.
    pub fn lenient(mut self) -> Self {
        for clause in self.clauses.iter_mut().filter_map(Arc::get_mut) {
            clause.is_prolog &= !matches!(clause.goals[..], [Goal::Call(_)]);
        }
        self
    }

    /// Asks for this question's answers, and then for the equations of its word or function.
    pub fn or_equations_of(mut self, text: &Text) -> Result<Self> {
        let is_named = text.term.as_word().is_some() || is_function(&text.term);
        if is_named && operator_of(&text.term, text.notation).is_none() {
            let head = equation(&text.term, &Term::Var(self.named))?;
            let goals = vec![Goal::HasEquations(text.term.clone()), Goal::Call(head.clone())];
            self.clauses
                .push(Clause { head, goals, variables: self.named + 1, is_prolog: false }.into());
        }
        Ok(self)
    }

    /// Asks for this question's answers, and then for those of `other`.
    pub fn or_else(mut self, other: CompiledQuery) -> Self {
        self.clauses.extend(other.clauses);
        self
    }

    /// Asks for the value of a word or a list.
    pub fn value_of(text: &Text) -> Result<Self> {
        if text.term.as_word().is_none() && text.term.predicate().is_none() {
            return Ok(CompiledQuery { clauses: Vec::new(), named: 0, has_numbers: false });
        }
        let budget = &mut compiling_budget();
        let mut compiler = Compiler::new(Notation::Kif, &text.variables, false, budget);
        let mut ways = vec![Vec::new()];
        let (found, answer) = (compiler.value(&text.term, &mut ways)?, compiler.fresh());
        ways = both(ways, &builtin(Builtin::Simplify, &found, &answer))?;
        // A word stands for itself in a comparison, but that is not a value of it.
        if text.term.as_word().is_some_and(|word| !is_number(word)) {
            ways = both(ways, &builtin(Builtin::Identical(false), &found, &text.term))?;
        }
        let clauses = compiler.finish(&answer, &ways, false)?;
        Ok(CompiledQuery { clauses, named: text.variables.len(), has_numbers: false })
    }

    /// Asks for the stored facts that match `subject`, or have a match anywhere inside.
    pub fn about(subject: &Term) -> Self {
        let (fact, variables) = (Term::Var(subject.variables()), subject.variables() + 1);
        let mentions = Goal::Builtin(Builtin::Mentions, fact.clone(), subject.clone());
        let goals = vec![Goal::Stored(fact.clone()), mentions];
        CompiledQuery {
            clauses: vec![Arc::new(Clause { head: fact, goals, variables, is_prolog: false })],
            named: 0,
            has_numbers: false,
        }
    }
}
