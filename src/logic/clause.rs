//! Clauses: the form in which the solver takes rules and questions.

use std::cmp::Ordering;
use std::sync::Arc;

use super::bindings::{Bindings, unifiable};
use super::budget::Budget;
use super::error::Result;
use super::number;
use super::operators::check_arithmetic;
use super::term::Term;

/// A head that holds whenever all the goals do.
#[derive(Debug)]
pub(super) struct Clause {
    pub head: Term,
    /// The solver always takes the first goal that is ready. So a test waits for its variables,
    /// wherever it is written.
    pub goals: Vec<Goal>,
    pub variables: u32,
    /// In Prolog, an unknown predicate and arithmetic without numbers are errors.
    pub is_prolog: bool,
}

/// What is asked, as clauses whose head is the form of an answer.
#[derive(Debug)]
pub(crate) struct CompiledQuery {
    pub(super) clauses: Vec<Arc<Clause>>,
    /// How many variables have names of the asker's.
    pub(super) named: u32,
    /// Whether the form of an answer has a number, which a stored fact may spell otherwise.
    pub(super) has_numbers: bool,
}

/// What a `not` denies.
#[derive(Debug)]
pub(super) struct Negation {
    /// The variables that it shares with the clause around it, as a list. It is the head of each
    /// of these clauses.
    pub shared: Term,
    pub clauses: Vec<Arc<Clause>>,
}

#[derive(Clone, Debug)]
pub(super) enum Goal {
    /// A stored fact, or what the rules derive.
    Call(Term),
    /// As `Call`, but without the rule that makes its predicate transitive.
    Link(Term),
    /// As `Call` if the base defines its predicate. If not, the predicate is the language's own.
    Library(Term),
    /// A goal with this sequence variable follows, which may have answers that are not found.
    Sequence(Term),
    /// A stored fact.
    Stored(Term),
    /// `(= word ?value)`: an equation, or if there is none, the word itself as the value.
    Constant(Term),
    /// `(= side ?value)`: what the right side of an equation comes to.
    Value(Term),
    /// Holds if the base defines what the solver lacks. If not, the question is refused.
    Defined(Role, Term),
    /// Holds if the base has equations for this word or function.
    HasEquations(Term),
    Not(Arc<Negation>),
    Builtin(Builtin, Term, Term),
}

/// How a term that the base may define is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Goal,
    /// The left side of an equation.
    Function,
    /// An argument of that, as `(round 1)` is in `(winner (round 1))`.
    Argument,
}

/// A relation between two terms that has at most one solution, and needs no facts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Builtin {
    Unify,
    /// As `Unify`, but it fails if the first has no value yet.
    TakeApart,
    /// As `Unify`, but numbers compare by value.
    Equal,
    NotEqual,
    /// The two are the same term, or with `false`, they are not.
    Identical(bool),
    /// Both are numbers, and their order passes this test.
    Compare(fn(Ordering) -> bool),
    /// The second is the number that the first comes to.
    Evaluate,
    /// The second is the first, or the number that the first comes to if it is arithmetic.
    Simplify,
    /// The second matches some part of the first. Its variables get no values.
    Mentions,
}

impl Goal {
    /// The terms that must have no free variables before this goal can be tried.
    pub fn inputs(&self) -> [Option<&Term>; 2] {
        use Builtin::*;
        match self {
            Goal::Not(negation) => [Some(&negation.shared), None],
            Goal::Builtin(Evaluate | Mentions, input, _) => [Some(input), None],
            Goal::Builtin(NotEqual | Identical(_) | Compare(_), left, right) => {
                [Some(left), Some(right)]
            }
            _ => [None, None],
        }
    }

    /// The terms whose variables it may give values to.
    pub fn outputs(&self) -> [Option<&Term>; 2] {
        use Builtin::*;
        match self {
            Goal::Call(goal)
            | Goal::Link(goal)
            | Goal::Library(goal)
            | Goal::Stored(goal)
            | Goal::Constant(goal)
            | Goal::Value(goal) => [Some(goal), None],
            Goal::Builtin(Unify | TakeApart | Equal, left, right) => [Some(left), Some(right)],
            Goal::Builtin(Evaluate | Simplify, _, output) => [Some(output), None],
            _ => [None, None],
        }
    }
}

impl Clause {
    /// Calls `visit` with each goal that rules may answer, and the number of `not`s around it.
    /// A `not` that has no such goal counts too, with `None`. The values of words count if `words` is set.
    pub fn visit_calls(&self, nots: u64, words: bool, visit: &mut impl FnMut(Option<&Term>, u64)) {
        for goal in &self.goals {
            match goal {
                Goal::Call(goal) | Goal::Library(goal) => visit(Some(goal), nots),
                Goal::Constant(goal) if words => visit(Some(goal), nots),
                Goal::Not(negation) => {
                    visit(None, nots + 1);
                    for clause in &negation.clauses {
                        clause.visit_calls(nots + 1, words, visit);
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether it is `p(X, Z) :- p(X, Y), p(Y, Z)`, with its goals in either order.
    pub fn is_transitivity(&self) -> bool {
        let ends = |goal: &Term| match goal.items() {
            [name, Term::Var(from), Term::Var(to)] if Some(name) == self.head.items().first() => {
                Some((*from, *to))
            }
            _ => None,
        };
        let [Goal::Call(first), Goal::Call(second)] = &self.goals[..] else { return false };
        let (Some((x, z)), Some(first), Some(second)) =
            (ends(&self.head), ends(first), ends(second))
        else {
            return false;
        };
        let chains = |(from, y), next| from == x && next == (y, z) && x != y && y != z && x != z;
        chains(first, second) || chains(second, first)
    }

    /// What a transitivity comes to for `call`: a chain from the end that is known, and one more link.
    /// It has the same answers, and needs no table of chains for each node on the way.
    pub fn linear(&self, call: &Term) -> Result<Clause> {
        let goal = |from, to| {
            Term::list(vec![self.head.items()[0].clone(), Term::Var(from), Term::Var(to)])
        };
        let goals = match call.arguments() {
            [from, to] if !from.is_ground() && to.is_ground() => {
                vec![Goal::Call(goal(1, 2)?), Goal::Link(goal(0, 1)?)]
            }
            _ => vec![Goal::Call(goal(0, 1)?), Goal::Link(goal(1, 2)?)],
        };
        Ok(Clause { head: goal(0, 2)?, goals, variables: 3, is_prolog: self.is_prolog })
    }

    /// About the memory that it takes.
    pub fn weight(&self) -> usize {
        let mut bytes = size_of::<Clause>() + self.goals.len() * size_of::<Goal>();
        for goal in &self.goals {
            if let Goal::Not(negation) = goal {
                bytes += size_of_val(negation.shared.items());
                bytes += negation.clauses.iter().map(|clause| clause.weight()).sum::<usize>();
            }
        }
        bytes
    }
}

impl CompiledQuery {
    pub fn weight(&self) -> usize {
        self.clauses.iter().map(|clause| clause.weight()).sum()
    }
}

impl Builtin {
    pub fn solve(
        self,
        (left, right): (&Term, &Term),
        is_prolog: bool,
        bindings: &mut Bindings,
        budget: &mut Budget,
    ) -> Result<bool> {
        if let Builtin::Unify = self {
            return bindings.unify(left, right, budget);
        }
        let (left, right) = (bindings.resolve(left, budget)?, bindings.resolve(right, budget)?);
        budget.spend(left.cost())?;
        if let Builtin::Compare(_) | Builtin::Evaluate = self {
            check_arithmetic(&left, is_prolog)?;
        }
        if let Builtin::Compare(_) = self {
            check_arithmetic(&right, is_prolog)?;
        }
        match self {
            Builtin::TakeApart if matches!(left, Term::Var(_)) => Ok(false),
            Builtin::Unify | Builtin::TakeApart => bindings.unify(&left, &right, budget),
            Builtin::Equal | Builtin::NotEqual => {
                let is_equal = bindings.unify(&left, &right, budget)?
                    || number::compare(&left, &right, budget)? == Some(Ordering::Equal);
                Ok(is_equal == matches!(self, Builtin::Equal))
            }
            Builtin::Identical(wanted) => Ok((left == right) == wanted),
            Builtin::Compare(test) => Ok(number::compare(&left, &right, budget)?.is_some_and(test)),
            Builtin::Simplify if !number::is_arithmetic(&left) => {
                bindings.unify(&left, &right, budget)
            }
            Builtin::Evaluate | Builtin::Simplify => match number::evaluate(&left, budget)? {
                Some(value) => bindings.unify(&number::to_term(&value), &right, budget),
                None => Ok(false),
            },
            Builtin::Mentions if right.is_ground() => Ok(left.any(&mut |part| *part == right)),
            Builtin::Mentions => {
                let mut parts = vec![&left];
                while let Some(part) = parts.pop() {
                    if unifiable(&right, part, budget)? {
                        return Ok(true);
                    }
                    parts.extend(part.items());
                }
                Ok(false)
            }
        }
    }
}
