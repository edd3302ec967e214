//! The relations that common dialects of KIF build in. A base's own definition goes before them.

use std::cmp::Ordering;

use super::clause::{Builtin, Clause, Goal};
use super::error::Result;
use super::operators::{PROLOG_OPERATORS, comparison, equation};
use super::term::Term;

#[derive(Clone, Copy)]
pub(super) enum Relation {
    Equal,
    Distinct,
    /// Two numbers are in this order.
    Order(fn(Ordering) -> bool),
    /// A number and zero are in this order.
    Sign(fn(Ordering) -> bool),
    Integer,
    Truth(bool),
}

const WORKED_OUT: [(&str, Relation); 15] = [
    ("equal", Relation::Equal),
    ("equals", Relation::Equal),
    ("distinct", Relation::Distinct),
    ("different", Relation::Distinct),
    ("greaterThan", Relation::Order(Ordering::is_gt)),
    ("lessThan", Relation::Order(Ordering::is_lt)),
    ("greaterThanOrEqualTo", Relation::Order(Ordering::is_ge)),
    ("lessThanOrEqualTo", Relation::Order(Ordering::is_le)),
    ("positive", Relation::Sign(Ordering::is_gt)),
    ("negative", Relation::Sign(Ordering::is_lt)),
    ("zero", Relation::Sign(Ordering::is_eq)),
    ("number", Relation::Sign(|_| true)),
    ("integer", Relation::Integer),
    ("true", Relation::Truth(true)),
    ("false", Relation::Truth(false)),
];

const NOT_WORKED_OUT: [&str; 23] = [
    "holds",
    "item",
    "length",
    "first",
    "rest",
    "quote",
    "if",
    "cond",
    "ist",
    "ist-Information",
    "evaluate",
    "defobject",
    "deffunction",
    "defrelation",
    "implies",
    "iff",
    "equiv",
    "xor",
    "thereExists",
    "knownSentence",
    "unknownSentence",
    "uninferredSentence",
    "numAnswers",
];

/// The most arguments of `distinct`. Each pair of them takes a goal.
const MAX_DISTINCT: usize = 15;

/// Whether a goal with this name compares its arguments, in KIF, one of its dialects or Prolog.
pub(crate) fn is_comparison(word: &str) -> bool {
    let relations = WORKED_OUT.iter().map(|(name, _)| name);
    let signs = ["=", "/=", "!="].iter().chain(&PROLOG_OPERATORS);
    comparison(word).is_some() || signs.chain(relations).any(|it| it.eq_ignore_ascii_case(word))
}

pub(super) fn is_built_in(goal: &Term) -> bool {
    WORKED_OUT.iter().map(|(name, _)| name).chain(&NOT_WORKED_OUT).any(|name| goal.has_head(name))
}

impl Relation {
    /// The relation of a goal, if it is worked out with this number of arguments.
    pub fn of(goal: &Term) -> Option<Self> {
        let (_, relation) = WORKED_OUT.iter().find(|(name, _)| goal.has_head(name))?;
        let arities = match relation {
            Relation::Truth(_) => 0..=0,
            Relation::Sign(_) | Relation::Integer => 1..=1,
            Relation::Equal | Relation::Order(_) => 2..=2,
            Relation::Distinct => 2..=MAX_DISTINCT,
        };
        arities.contains(&goal.arguments().len()).then_some(*relation)
    }

    /// How many of a goal's arguments may still have a variable when it is tried.
    pub fn open_arguments(self) -> usize {
        usize::from(matches!(self, Relation::Equal))
    }

    /// The clause that finds the value of each argument of `goal`, and then tests them.
    pub fn clause(self, goal: &Term) -> Result<Clause> {
        let (first, arguments) = (goal.variables(), goal.arguments());
        let variables = first + arguments.len() as u32;
        let values = Vec::from_iter((first..variables).map(Term::Var));
        let mut goals = Vec::new();
        for (argument, value) in arguments.iter().zip(&values) {
            goals.push(Goal::Value(equation(argument, value)?));
        }
        let zero = Term::word("0");
        let mut test = |builtin, left: &Term, right: &Term| {
            goals.push(Goal::Builtin(builtin, left.clone(), right.clone()));
        };
        match self {
            Relation::Equal => test(Builtin::Equal, &values[0], &values[1]),
            Relation::Order(order) => test(Builtin::Compare(order), &values[0], &values[1]),
            Relation::Sign(order) => test(Builtin::Compare(order), &values[0], &zero),
            Relation::Integer => {
                let rest = Term::list(vec![Term::word("mod"), values[0].clone(), Term::word("1")])?;
                test(Builtin::Compare(Ordering::is_eq), &rest, &zero);
            }
            Relation::Truth(holds) => test(Builtin::Identical(holds), &zero, &zero),
            Relation::Distinct => {
                for (place, value) in values.iter().enumerate() {
                    for earlier in &values[..place] {
                        test(Builtin::NotEqual, earlier, value);
                    }
                }
            }
        }
        Ok(Clause { head: goal.clone(), goals, variables, is_prolog: false })
    }
}
