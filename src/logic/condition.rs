//! A condition: comparisons that need no facts, such as `(and (> ?price 0) (< ?price ?limit))`.

use super::bindings::Bindings;
use super::budget::Budget;
use super::clause::Builtin;
use super::error::{Error, Result};
use super::kif;
use super::number::is_arithmetic;
use super::operators::{check_arithmetic, comparison};
use super::term::{Term, Variables};
use crate::syntax::{Expr, is_number, shorten};

/// The most work that one test of a condition may take.
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    test: Test,
    variables: Variables,
}

#[derive(Clone, Debug)]
enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    Relation(Builtin, Term, Term),
}

impl Condition {
    /// Reads a comparison, a list of them, or `and`, `or` and `not` of them.
    pub fn read(expr: Expr<'_>) -> Result<Self> {
        let mut variables = Variables::default();
        let test = Test::read(&kif::read(expr, &mut variables)?)?;
        Ok(Condition { test, variables })
    }

    /// The names of its variables, in the order in which `holds` takes their values.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        (0..self.variables.len()).map(|variable| self.variables.name(variable, "?").into())
    }

    /// Whether it holds for these values. It does not if one is missing, or if arithmetic fails.
    pub fn holds<'a>(&self, values: impl Iterator<Item = Option<Expr<'a>>>) -> bool {
        let mut bindings = Bindings::default();
        for value in values {
            let term = value.and_then(|value| kif::read(value, &mut Variables::default()).ok());
            match term {
                Some(term) if term.is_ground() => bindings.slots.push(Some(term)),
                _ => return false,
            }
        }
        self.test.holds(&mut bindings, &mut Budget::of_steps(MAX_STEPS)).unwrap_or(false)
    }
}

/// A word that stands where arithmetic needs a number.
fn word_in(term: &Term) -> Option<&str> {
    if is_arithmetic(term) {
        return term.arguments().iter().find_map(word_in);
    }
    term.as_word().filter(|word| !is_number(word))
}

impl Test {
    fn read(term: &Term) -> Result<Self> {
        let each = |terms: &[Term]| terms.iter().map(Test::read).collect::<Result<Vec<_>>>();
        let Some(operator) = term.head().map(str::to_ascii_lowercase) else {
            return match term.items() {
                [] => Err(Error::Invalid("a condition is a comparison, such as (> ?p 0)".into())),
                tests => Ok(Test::All(each(tests)?)),
            };
        };
        let builtin = match (operator.as_str(), term.arguments()) {
            ("and", tests) => return Ok(Test::All(each(tests)?)),
            ("or", tests) => return Ok(Test::Any(each(tests)?)),
            ("not", [test]) => return Ok(Test::Not(Box::new(Test::read(test)?))),
            ("not", _) => return Err(Error::Invalid("`not` takes one condition".into())),
            ("=", _) => Builtin::Equal,
            ("/=" | "!=", _) => Builtin::NotEqual,
            _ => Builtin::Compare(comparison(&operator).ok_or_else(|| {
                Error::Invalid("a condition compares with =, /=, <, <=, > or >=".into())
            })?),
        };
        let [left, right] = term.arguments() else {
            return Err(Error::Invalid(format!("`{operator}` compares two values")));
        };
        for side in [left, right] {
            check_arithmetic(side, false)?;
            if let (Builtin::Compare(_), Some(word)) = (builtin, word_in(side)) {
                let word = shorten(word, 40);
                return Err(Error::Invalid(format!(
                    "`{operator}` compares numbers, and `{word}` is none; did you mean `?{word}`?"
                )));
            }
        }
        Ok(Test::Relation(builtin, left.clone(), right.clone()))
    }

    fn holds(&self, bindings: &mut Bindings, budget: &mut Budget) -> Result<bool> {
        match self {
            Test::All(tests) | Test::Any(tests) => {
                let decisive = matches!(self, Test::Any(_));
                for test in tests {
                    if test.holds(bindings, budget)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Test::Not(test) => Ok(!test.holds(bindings, budget)?),
            Test::Relation(builtin, left, right) => {
                builtin.solve((left, right), false, bindings, budget)
            }
        }
    }
}
