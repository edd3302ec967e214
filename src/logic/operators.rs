//! The words that a formula is built with, and which are no predicates.

use std::cmp::Ordering;
use std::sync::LazyLock;

use foldhash::HashSet;

use super::notation::Notation;
use super::number::is_arithmetic;
use super::term::{LIST_OF, Term};
use crate::syntax::is_number;

/// Treating one of these as a predicate would give answers that look right and are wrong.
const OPERATORS: [&str; 16] = [
    "and", "or", "not", "=>", "<=>", "<==", "forall", "exists", "=", "/=", "!=", "<", ">", "<=",
    ">=", "=<",
];
const PROLOG_OPERATORS: [&str; 6] = ["is", "=:=", "=\\=", "\\=", "==", "\\=="];

/// The built-in predicates of Prolog that the solver lacks, each with its number of arguments.
const PROLOG_BUILTINS: &str = "!/0 ->/2 =../2 @</2 @>/2 @=</2 @>=/2 abolish/1 arg/3 assert/1 \
    asserta/1 assertz/1 atom/1 atom_chars/2 atom_codes/2 atom_concat/3 atom_length/2 atomic/1 bagof/3 \
    call/1 call/2 call/3 catch/3 clause/2 compound/1 consult/1 copy_term/2 findall/3 float/1 \
    format/1 format/2 functor/3 get_char/1 halt/0 halt/1 integer/1 is_list/1 nl/0 nonvar/1 number/1 \
    once/1 print/1 read/1 repeat/0 retract/1 retractall/1 setof/3 shell/1 tab/1 throw/1 var/1 \
    write/1 writeln/1 writeq/1";

/// The operator that `formula` starts with.
pub(super) fn operator_of(formula: &Term, notation: Notation) -> Option<&'static str> {
    let head = formula.head()?;
    let more = if notation == Notation::Prolog { &PROLOG_OPERATORS[..] } else { &[] };
    OPERATORS.iter().chain(more).copied().find(|operator| operator.eq_ignore_ascii_case(head))
}

/// Whether a list that starts with this word is a formula, and no single goal.
pub(crate) fn is_operator(word: &str) -> bool {
    OPERATORS.iter().any(|operator| operator.eq_ignore_ascii_case(word))
}

/// The name and arity of a goal, if it is one of Prolog's that the solver lacks.
pub(super) fn prolog_builtin(goal: &Term) -> Option<String> {
    static BUILTINS: LazyLock<HashSet<(&str, usize)>> = LazyLock::new(|| {
        let indicators = PROLOG_BUILTINS.split(' ').filter_map(|builtin| builtin.split_once('/'));
        indicators.filter_map(|(name, arity)| Some((name, arity.parse().ok()?))).collect()
    });
    let (name, arity) = (goal.head()?, goal.arguments().len());
    BUILTINS.contains(&(name, arity)).then(|| format!("{name}/{arity}"))
}

/// The test that a comparison of numbers makes.
pub(super) fn comparison(operator: &str) -> Option<fn(Ordering) -> bool> {
    Some(match operator {
        "<" => Ordering::is_lt,
        ">" => Ordering::is_gt,
        "=<" | "<=" => Ordering::is_le,
        ">=" => Ordering::is_ge,
        "=:=" => Ordering::is_eq,
        "=\\=" => Ordering::is_ne,
        _ => return None,
    })
}

/// Whether `term` is a list, such as `(stock tv)`, that has a value only through an equation.
pub(super) fn is_function(term: &Term) -> bool {
    term.predicate().is_some() && !is_arithmetic(term) && !term.has_head(LIST_OF)
}

/// In Prolog, a goal without arguments is a bare word. As a term, it is a list of that word.
pub(super) fn as_goal(formula: &Term, notation: Notation) -> Term {
    let is_bare =
        notation == Notation::Prolog && formula.as_word().is_some_and(|word| !is_number(word));
    let goal = is_bare.then(|| Term::list(vec![formula.clone()]).ok()).flatten();
    goal.unwrap_or_else(|| formula.clone())
}

/// The goals that a search for `formula` begins with. A base that knows none of their predicates
/// knows nothing of the question.
pub(crate) fn leading_goals(formula: &Term, notation: Notation) -> Vec<Term> {
    let inner = |part| leading_goals(part, notation);
    let parts = formula.arguments();
    match operator_of(formula, notation) {
        None => vec![as_goal(formula, notation)],
        Some("or") => parts.iter().flat_map(inner).collect(),
        Some("not" | "exists" | "forall") => parts.last().map(inner).unwrap_or_default(),
        Some("and") => {
            // A `not` or a comparison waits for the other goals to give its variables values.
            let is_test = |part: &&Term| {
                operator_of(part, notation).is_some_and(|it| !matches!(it, "and" | "or" | "exists"))
            };
            match parts.iter().find(|part| !is_test(part)) {
                Some(first) => inner(first),
                None => parts.iter().flat_map(inner).collect(),
            }
        }
        Some(operator) => {
            let (mut equations, mut unread) = (Vec::new(), Vec::from_iter(parts));
            while let Some(term) = unread.pop() {
                if is_arithmetic(term) {
                    unread.extend(term.arguments());
                } else if is_function(term) || term.as_word().is_some_and(|word| !is_number(word)) {
                    let value = Term::Var(formula.variables());
                    equations.extend(Term::list(vec![Term::word("="), term.clone(), value]));
                }
            }
            // `(= ?term ?value)` asks for any equation.
            if operator == "=" && parts.iter().all(|part| matches!(part, Term::Var(_))) {
                equations.push(formula.clone());
            }
            equations
        }
    }
}
