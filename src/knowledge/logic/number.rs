//! Exact decimal arithmetic.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Signed, Zero};

use super::budget::Budget;
use super::error::{Error, Result};
use super::term::Term;
use crate::syntax::is_number;

/// The most digits that a number can have, before and after its point together.
const MAX_DIGITS: u64 = 1000;
/// The significant digits to which a quotient that does not end is rounded.
const PRECISION: u64 = 34;

const OPERATIONS: [&str; 9] = ["+", "-", "*", "/", "//", "mod", "min", "max", "abs"];

/// Whether `term` is a list such as `(+ 1 2)`.
pub(super) fn is_arithmetic(term: &Term) -> bool {
    OPERATIONS.iter().any(|operation| term.has_head(operation))
}

fn overflow() -> Error {
    Error::Invalid(format!("overflow: a number can have at most {MAX_DIGITS} digits"))
}

/// Checks a number's length, and pays for working with it.
fn checked(number: BigDecimal, budget: &mut Budget) -> Result<BigDecimal> {
    let scale = number.fractional_digit_count();
    let digits = match u64::try_from(scale) {
        Ok(places) => number.digits().max(places),
        Err(_) => number.digits().saturating_add(scale.unsigned_abs()),
    };
    if digits > MAX_DIGITS {
        return Err(overflow());
    }
    budget.spend(8 + 2 * digits as usize)?;
    Ok(number)
}

/// The value of a number, or of arithmetic on numbers. Any other term has none.
pub(super) fn evaluate(term: &Term, budget: &mut Budget) -> Result<Option<BigDecimal>> {
    if let Some(word) = term.as_word().filter(|word| is_number(word)) {
        let parsed = if word.len() as u64 > 2 * MAX_DIGITS { None } else { word.parse().ok() };
        return checked(parsed.ok_or_else(overflow)?, budget).map(Some);
    }
    let Some(operation) = OPERATIONS.into_iter().find(|operation| term.has_head(operation)) else {
        return Ok(None);
    };
    let mut operands = Vec::new();
    for argument in term.arguments() {
        let Some(operand) = evaluate(argument, budget)? else { return Ok(None) };
        operands.push(operand);
    }
    let count = operands.len();
    let mut operands = operands.into_iter();
    let mut result = match (operation, operands.next()) {
        ("+", None) => 0.into(),
        ("*", None) => 1.into(),
        ("abs", Some(only)) if count == 1 => only.abs(),
        ("-", Some(only)) if count == 1 => -only,
        ("/", Some(only)) if count == 1 => apply("/", 1.into(), only, budget)?,
        ("mod" | "//", Some(first)) if count == 2 => first,
        ("+" | "-" | "*" | "/" | "min" | "max", Some(first)) => first,
        _ => return Err(Error::Invalid(format!("`{operation}` cannot take {count} numbers"))),
    };
    for operand in operands {
        result = checked(apply(operation, result, operand, budget)?.normalized(), budget)?;
    }
    Ok(Some(result))
}

fn apply(
    operation: &str,
    left: BigDecimal,
    right: BigDecimal,
    budget: &mut Budget,
) -> Result<BigDecimal> {
    Ok(match operation {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "min" => left.min(right),
        "max" => left.max(right),
        _ if right.is_zero() => return Err(Error::Invalid("division by zero".into())),
        "mod" => {
            let remainder = left % &right;
            // The result has the sign of the divisor.
            let is_opposed = !remainder.is_zero() && remainder.signum() != right.signum();
            if is_opposed { remainder + right } else { remainder }
        }
        "//" => (&left - &left % &right) / right,
        _ => {
            // The division works out a hundred digits, one at a time.
            budget.spend(100 * (4 + right.digits() as usize / 20))?;
            let quotient = &left / &right;
            if &quotient * &right == left { quotient } else { quotient.with_prec(PRECISION) }
        }
    })
}

pub(super) fn to_term(number: &BigDecimal) -> Term {
    Term::word(&number.normalized().to_plain_string())
}

/// How the values of two terms compare, if both have one.
pub(super) fn compare(left: &Term, right: &Term, budget: &mut Budget) -> Result<Option<Ordering>> {
    let Some(left) = evaluate(left, budget)? else { return Ok(None) };
    Ok(evaluate(right, budget)?.map(|right| left.cmp(&right)))
}
