//! The words that a formula is built with, and which are no predicates.

use std::cmp::Ordering;
use std::sync::LazyLock;

use foldhash::HashSet;

use super::error::{Error, INSTALL_SWIPL, Result};
use super::kif::functor_of;
use super::notation::Notation;
use super::number::is_arithmetic;
use super::term::{LIST_OF, Predicate, Term};
use crate::syntax::{is_number, shorten};

/// Treating one of these as a predicate would give answers that look right and are wrong.
const OPERATORS: [&str; 16] = [
    "and", "or", "not", "=>", "<=>", "<==", "forall", "exists", "=", "/=", "!=", "<", ">", "<=",
    ">=", "=<",
];
pub(super) const PROLOG_OPERATORS: [&str; 6] = ["is", "=:=", "=\\=", "\\=", "==", "\\=="];

/// The built-in predicates of Prolog that the solver lacks, each with its number of arguments.
const PROLOG_BUILTINS: &str = "!/0 ->/2 =../2 @</2 @>/2 @=</2 @>=/2 abolish/1 arg/3 assert/1 \
    asserta/1 assertz/1 atom/1 atom_chars/2 atom_codes/2 atom_concat/3 atom_length/2 atomic/1 bagof/3 \
    call/1 call/2 call/3 catch/3 clause/2 compound/1 consult/1 copy_term/2 findall/3 float/1 \
    format/1 format/2 functor/3 get_char/1 halt/0 halt/1 integer/1 is_list/1 nl/0 nonvar/1 number/1 \
    once/1 print/1 read/1 repeat/0 retract/1 retractall/1 setof/3 shell/1 tab/1 throw/1 var/1 \
    write/1 writeln/1 writeq/1 *->/2 -->/2 =>/2 :/2 =@=/2 \\=@=/2 call/4 call/5 call/6 call/7 call/8 \
    callable/1 char_code/2 close/1 compare/3 current_op/3 current_predicate/1 ground/1 keysort/2 \
    number_chars/2 number_codes/2 op/3 open/3 open/4 put_char/1 set_prolog_flag/2 sort/2 sub_atom/5 \
    term_variables/2 write_canonical/1 write_term/2 nl/1 write/2 true/0 fail/0 false/0 \
    term_expansion/2 goal_expansion/2 forall/2";

/// The predicates of Prolog's libraries. A base may define them.
const PROLOG_LIBRARY: &str = "abs/2 aggregate/3 aggregate_all/3 append/2 append/3 apply/2 \
    assertion/1 assoc_to_keys/2 assoc_to_list/2 assoc_to_values/2 atom_number/2 atom_string/2 \
    atom_to_term/3 atomic_list_concat/2 atomic_list_concat/3 b_getval/2 b_setval/2 between/3 \
    char_type/2 clumped/2 code_type/2 concat_atom/2 concat_atom/3 convlist/3 delete/3 dif/2 \
    distinct/2 divmod/4 downcase_atom/2 empty_assoc/1 exclude/3 findall/4 flag/3 flatten/2 foldl/4 \
    foldl/5 foreach/2 format/3 freeze/2 gensym/2 get_assoc/3 get_time/1 ignore/1 include/3 \
    intersection/3 is_set/1 last/2 length/2 limit/2 list_to_assoc/2 list_to_ord_set/2 list_to_set/2 \
    listing/1 maplist/2 maplist/3 maplist/4 maplist/5 max_list/2 max_member/2 member/2 memberchk/2 \
    min_list/2 min_member/2 msort/2 must_be/2 name/2 nb_getval/2 nb_setval/2 nextto/3 nth/3 nth0/3 \
    nth0/4 nth1/3 nth1/4 number_string/2 numbervars/3 numlist/3 ord_add_element/3 ord_memberchk/2 \
    ord_subtract/3 ord_union/3 order_by/2 pairs_keys/2 pairs_keys_values/3 pairs_values/2 \
    partition/4 permutation/2 phrase/2 phrase/3 plus/3 predsort/3 prefix/2 print_message/2 \
    put_assoc/4 random/1 random/3 random_between/3 random_member/2 random_permutation/2 read_term/2 \
    reverse/2 same_length/2 select/3 select/4 selectchk/3 setarg/3 sort/4 split_string/4 string/1 \
    string_chars/2 string_codes/2 string_concat/3 string_length/2 string_lower/2 string_to_atom/2 \
    string_upper/2 sub_string/5 subset/2 subsumes_term/2 subtract/3 succ/2 sum_list/2 sumlist/2 \
    term_string/2 term_to_atom/2 tnot/1 union/3 unify_with_occurs_check/2 upcase_atom/2 when/2 \
    with_output_to/2";

/// The standard arithmetic of KIF and Prolog that the solver lacks. A base may have equations for it.
const MISSING_ARITHMETIC: &str = ">>/2 <</2 /\\/2 \\//2 \\/1 1+/1 1-/1 acos/1 acosh/1 \
    ash/2 asin/1 asinh/1 atan/1 atan/2 atan2/2 atanh/1 cbrt/1 ceiling/1 copysign/2 cos/1 cosh/1 \
    cot/1 denominator/1 div/2 exp/1 expt/2 fceiling/1 ffloor/1 float/1 float_fractional_part/1 \
    float_integer_part/1 floor/1 floor/2 fround/1 ftruncate/1 gcd/2 gcd/3 integer/1 isqrt/1 lcm/2 \
    lcm/3 log/1 log/2 log10/1 log2/1 logand/2 logior/2 lognot/1 logxor/2 msb/1 numerator/1 pow/2 \
    random/1 rdiv/2 round/1 round/2 sign/1 signum/1 sin/1 sinh/1 sqrt/1 tan/1 tanh/1 trunc/1 \
    truncate/1 xor/2";
const MISSING_CONSTANTS: &str = "cputime e epsilon inf max_integer min_integer nan pi random_float";

/// The functions that dialects of KIF build in, with any number of arguments.
const MISSING_FUNCTIONS: [&str; 6] = ["length", "first", "rest", "quote", "if", "cond"];

type Predicates = LazyLock<HashSet<Predicate>>;

fn predicates(indicators: &str) -> HashSet<Predicate> {
    let parts = indicators.split(' ').filter_map(|indicator| indicator.rsplit_once('/'));
    let read = |(name, arity): (&str, &str)| {
        Some(Predicate { name: Term::word(name), arity: arity.parse().ok()? })
    };
    parts.filter_map(read).collect()
}

pub(super) fn is_library_goal(goal: &Term) -> bool {
    static LIBRARY: Predicates = LazyLock::new(|| predicates(PROLOG_LIBRARY));
    goal.predicate().is_some_and(|own| LIBRARY.contains(&own))
        && goal.head().is_some_and(|name| !name.contains(char::is_uppercase))
}

/// Whether `term` is a list such as `(sqrt 4)`.
pub(super) fn is_missing_function(term: &Term) -> bool {
    static MISSING: Predicates = LazyLock::new(|| predicates(MISSING_ARITHMETIC));
    term.predicate().is_some_and(|own| MISSING.contains(&own))
        || MISSING_FUNCTIONS.iter().any(|name| term.has_head(name))
}

/// Whether `term` is a word such as `pi`.
pub(super) fn is_missing_constant(term: &Term) -> bool {
    let is_listed = |word| MISSING_CONSTANTS.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    term.as_word().is_some_and(is_listed)
}

/// Why a function or a constant that the solver lacks has no value.
pub(super) fn missing_arithmetic(term: &Term, is_prolog: bool) -> Error {
    let name = shorten(term.head().or(term.as_word()).unwrap_or_default(), 60);
    let cure = if is_prolog { INSTALL_SWIPL } else { "give it an equation" };
    match is_missing_function(term) || is_missing_constant(term) {
        true => Error::Unsupported(format!("`{name}` is not supported in arithmetic; {cure}")),
        false => Error::Invalid(format!("arithmetic needs numbers, and `{name}` is not one")),
    }
}

/// Whether `sentence` is a definition of KIF's, such as `(defobject limit := 5)`.
pub(super) fn is_definition(sentence: &Term) -> bool {
    ["defobject", "deffunction", "defrelation"].iter().any(|word| sentence.has_head(word))
}

/// The first word in `formula` that is a sequence variable, such as `@rest`.
pub(super) fn sequence_variable(formula: &Term) -> Option<&str> {
    match formula.as_word() {
        Some(word) => (word.len() > 1 && word.starts_with('@')).then_some(word),
        None => formula.items().iter().find_map(sequence_variable),
    }
}

/// The variables that a quantifier lists, and the goals that restrict them: `((?x bird))` has `?x`
/// and `(bird ?x)`.
pub(super) fn quantified(listed: &Term) -> Result<(Vec<u32>, Vec<Term>)> {
    let (mut variables, mut restrictions) = (Vec::new(), Vec::new());
    let items =
        if let Term::List(list) = listed { &list.items[..] } else { std::slice::from_ref(listed) };
    for item in items {
        match (item, item.items()) {
            (Term::Var(variable), _) => variables.push(*variable),
            (_, [Term::Var(variable), class]) if class.as_word().is_some() => {
                variables.push(*variable);
                restrictions.push(Term::list(vec![class.clone(), Term::Var(*variable)])?);
            }
            _ => {
                let why = "a quantifier lists variables, each as ?x or as (?x class)";
                return Err(Error::Unsupported(why.into()));
            }
        }
    }
    Ok((variables, restrictions))
}

/// Refuses such a function where a variable has brought it into arithmetic.
/// Prolog also refuses any other term that is no number.
pub(super) fn check_arithmetic(term: &Term, is_prolog: bool) -> Result<()> {
    if is_arithmetic(term) {
        return term.arguments().iter().try_for_each(|part| check_arithmetic(part, is_prolog));
    }
    match term {
        _ if term.is_number() => Ok(()),
        _ if is_missing_function(term)
            || is_prolog && (is_function(term) || term.as_word().is_some()) =>
        {
            Err(missing_arithmetic(term, is_prolog))
        }
        _ if is_prolog => {
            Err(Error::Invalid("arithmetic needs numbers, and has a list or a string".into()))
        }
        _ => Ok(()),
    }
}

/// The operator that `formula` starts with.
pub(super) fn operator_of(formula: &Term, notation: Notation) -> Option<&'static str> {
    let (head, arity) = (formula.items().first()?, formula.arguments().len());
    if notation != Notation::Prolog {
        return OPERATORS.into_iter().find(|operator| head.is(operator));
    }
    // `not(G)` is a term of its own, which as a goal is `\+ G`.
    if head.is("|not|") && arity == 1 {
        return Some("not");
    }
    let more = if arity == 2 { &PROLOG_OPERATORS[..] } else { &[] };
    OPERATORS.iter().chain(more).copied().find(|operator| head.is(operator))
}

/// Whether a list that starts with this word is a formula, and no single goal.
pub(crate) fn is_operator(word: &str) -> bool {
    OPERATORS.iter().any(|operator| operator.eq_ignore_ascii_case(word))
}

/// The name and arity of a goal, if it is one of Prolog's that the solver lacks.
pub(super) fn prolog_builtin(goal: &Term) -> Option<String> {
    static BUILTINS: LazyLock<HashSet<(&str, usize)>> = LazyLock::new(|| {
        let indicators = PROLOG_BUILTINS.split(' ').filter_map(|builtin| builtin.rsplit_once('/'));
        indicators.filter_map(|(name, arity)| Some((name, arity.parse().ok()?))).collect()
    });
    let (name, arity) = (functor_of(goal.head()?), goal.arguments().len());
    BUILTINS.contains(&(name, arity)).then(|| format!("{name}/{arity}"))
}

pub(super) fn equation(term: &Term, value: &Term) -> Result<Term> {
    Term::list(vec![Term::word("="), term.clone(), value.clone()])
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

/// A goal without arguments may be a bare word. As a term, it is a list of that word.
pub(super) fn as_goal(formula: &Term, notation: Notation) -> Term {
    let is_name = |word: &str| match notation {
        Notation::Prolog => !is_number(word),
        _ => {
            word.starts_with(char::is_alphabetic)
                && !word.ends_with(['.', ','])
                && !is_operator(word)
        }
    };
    let is_bare = formula.as_word().is_some_and(is_name);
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
