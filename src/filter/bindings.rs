//! Patterns for content, and the values that their variables take.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::FilterError;
use super::pattern::{bind, check_nested};
#[cfg(feature = "net")]
use super::unify::{Substitution, Term};
use crate::syntax::{Caseless, Expr, ExprBuf, ValueError, Writer, from_expr};

/// A pattern for content, such as `(PRIX ?model ?prix)`.
///
/// A variable matches any one item, and the same item wherever it recurs. As in a subscription, `*`
/// matches any item, a final `. *` any rest, and `&key` takes keyword arguments in any order.
///
/// ```
/// use kqml::{Pattern, expr};
///
/// #[derive(serde::Deserialize)]
/// struct Offer { model: String, prix: u32 }
///
/// let pattern: Pattern = "(PRIX ?model ?prix)".parse()?;
/// let bound = pattern.bind(expr!("(prix JET 120)")?.as_expr()).ok_or("no match")?;
/// assert_eq!(bound.get::<u32>("prix")?, 120);
/// assert_eq!(bound.to::<Offer>()?.model, "JET");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(ExprBuf);

impl Pattern {
    /// The values of the variables, if `expr` matches.
    pub fn bind(&self, expr: Expr<'_>) -> Option<Bindings> {
        Some(Bindings::new(bind(self.0.as_expr(), expr)?))
    }

    /// As `bind`, but a variable in `goal` matches anything too, as it does in an advert.
    #[cfg(feature = "net")]
    pub(crate) fn unify(&self, goal: Expr<'_>) -> Option<Bindings> {
        let (pattern, mut unifier) = (self.0.as_expr(), Substitution::default());
        if !unifier.unify(Term(pattern, 0), Term(goal, 1)) {
            return None;
        }
        // Shared variables can make a value grow exponentially.
        let most = 2 * (pattern.as_str().len() + goal.as_str().len());
        let mut values = indexmap::IndexMap::new();
        for variable in pattern.descendants().filter(|item| item.is_variable()) {
            if let indexmap::map::Entry::Vacant(new) = values.entry(Caseless(variable.as_str())) {
                new.insert(unifier.substitute(Term(variable, 0), most)?);
            }
        }
        Some(Bindings::new(values.iter().map(|(name, value)| (*name, value.as_expr()))))
    }

    /// Fails if `T` is a struct with a field that no variable fills. That goes for an `Option` too,
    /// because a misspelt one would always be `None`.
    #[cfg(feature = "net")]
    pub(crate) fn check_fields<'de, T: Deserialize<'de>>(&self) -> Result<(), ValueError> {
        let variables = self.0.as_expr().descendants().filter(|item| item.is_variable());
        let names: Vec<_> = variables.map(|variable| &variable.as_str()[1..]).collect();
        match crate::syntax::unfilled_field::<T>(&names) {
            Some(field) => Err(ValueError::new(format_args!(
                "the pattern {self} has no ?{field} to fill that field of `{}`",
                std::any::type_name::<T>()
            ))),
            None => Ok(()),
        }
    }

    #[cfg(feature = "net")]
    pub(crate) fn as_expr(&self) -> Expr<'_> {
        self.0.as_expr()
    }
}

impl FromStr for Pattern {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Self, FilterError> {
        let expr: ExprBuf = text.parse()?;
        check_nested(expr.as_expr())?;
        Ok(Pattern(expr))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The values that the variables of a [`Pattern`] have taken.
///
/// A variable that has met another variable, as `?prix` does in a question, has no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bindings(
    /// A keyword list, such as `(:model JET :prix 120)`.
    ExprBuf,
);

impl Bindings {
    fn new<'a>(values: impl IntoIterator<Item = (Caseless<'a>, Expr<'a>)>) -> Self {
        let values = values.into_iter().filter(|(_, value)| !value.is_variable());
        let mut list = Writer::new();
        list.list(values, |list, (variable, value)| list.key(&variable.0[1..]).expr(value));
        Bindings(list.finish())
    }

    /// The value of one variable, whose `?` is optional. It is an error if there is none.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, variable: &str) -> Result<T, ValueError> {
        let name = variable.strip_prefix('?').unwrap_or(variable);
        match self.0.as_expr().get(name) {
            Some(value) => from_expr(value).map_err(|error| error.under_key(name)),
            None => Err(ValueError::new(format_args!("?{name} has no value"))),
        }
    }

    /// All the values, as a struct or map. `?unit-price` fills the field `unit_price`, and a field
    /// that is an `Option` may have no value.
    pub fn to<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ValueError> {
        from_expr(self.0.as_expr())
    }
}

#[cfg(all(test, feature = "net"))]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Offer {
        #[serde(alias = "item")]
        model: String,
        unit_price: Option<u32>,
    }

    fn check<'de, T: Deserialize<'de>>(pattern: &str) -> Result<(), String> {
        pattern.parse::<Pattern>().unwrap().check_fields::<T>().map_err(|error| error.to_string())
    }

    #[test]
    fn each_field_needs_a_variable() {
        for pattern in ["(p ?MODEL (q ?unit-price) ?more)", "(p ?item ?unit_price)"] {
            assert_eq!(check::<Offer>(pattern), Ok(()));
        }
        for (pattern, field) in [("(p ?model ?price)", "unit-price"), ("(p ?unit-price)", "item")] {
            let error = check::<Offer>(pattern).unwrap_err();
            assert!(
                error.starts_with(&format!("the pattern {pattern} has no ?{field} ")),
                "{error}"
            );
        }
    }

    #[test]
    fn a_type_without_fields_fits_any_pattern() {
        assert_eq!(check::<Bindings>("(p)"), Ok(()));
        assert_eq!(check::<BTreeMap<String, u8>>("(p ?x)"), Ok(()));
    }
}
