//! Exact arithmetic on fractions.
//!
//! A result is a decimal if it has one. Any other stays exact, and is rounded only when it is printed.

use std::cmp::Ordering;
use std::sync::LazyLock;

use num_bigint::{BigInt, BigUint};
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::atom::{Atom, Kind};
use super::budget::Budget;
use super::error::{Error, Result};
use super::term::{ROUNDED_DIGITS, Term};
use crate::syntax::is_number;

/// The most digits in a numerator, and the most places after a point.
const MAX_DIGITS: u32 = 1000;
/// No longer word is read as a number. It leaves room for any that [`to_term`] writes.
const MAX_WORD_BYTES: usize = 3 * MAX_DIGITS as usize;
/// Numerators are below this, and denominators are at most this.
static LIMIT: LazyLock<BigUint> = LazyLock::new(|| power_of_ten(MAX_DIGITS));

const OPERATIONS: [&str; 9] = ["+", "-", "*", "/", "//", "mod", "min", "max", "abs"];
/// With any other number of arguments, these are functions like any other.
const BINARY_OPERATIONS: [&str; 3] = ["rem", "**", "^"];

fn operation_of(term: &Term) -> Option<&'static str> {
    let head = term.items().first()?;
    let binary = if term.arguments().len() == 2 { &BINARY_OPERATIONS[..] } else { &[] };
    OPERATIONS.iter().chain(binary).copied().find(|operation| head.is(operation))
}

/// Whether a list that starts with this word may be arithmetic.
pub(crate) fn is_arithmetic_operation(word: &str) -> bool {
    OPERATIONS.iter().chain(&BINARY_OPERATIONS).any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether `term` is a list such as `(+ 1 2)`.
pub(super) fn is_arithmetic(term: &Term) -> bool {
    operation_of(term).is_some()
}

fn power_of_ten(exponent: u32) -> BigUint {
    BigUint::from(10_u8).pow(exponent)
}

fn overflow() -> Error {
    Error::Invalid(format!("overflow: a number can have at most {MAX_DIGITS} digits"))
}

/// Pays for bringing a fraction to its lowest terms, which takes quadratic time.
fn pay_for(number: &BigRational, budget: &mut Budget) -> Result<()> {
    let bits = (number.numer().bits() + number.denom().bits()) as usize;
    budget.spend(8 + bits + bits * bits / 256)
}

/// Checks a number's size, and pays for working with it.
fn checked(number: BigRational, budget: &mut Budget) -> Result<BigRational> {
    if *number.numer().magnitude() >= *LIMIT || *number.denom().magnitude() > *LIMIT {
        return Err(overflow());
    }
    pay_for(&number, budget)?;
    Ok(number)
}

/// The fraction that a word such as `-1.5e3` spells, not yet in lowest terms. It is `None` if the
/// word or its exponent is too large to work out.
fn read(word: &str) -> Option<BigRational> {
    if word.len() > MAX_WORD_BYTES {
        return None;
    }
    let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len() as i32)?;
    if exponent.unsigned_abs() as usize > MAX_WORD_BYTES {
        return None;
    }
    let digits: BigInt = [whole, fraction].concat().parse().ok()?;
    let scale = BigInt::from(power_of_ten(exponent.unsigned_abs()));
    Some(if exponent < 0 { BigRational::new_raw(digits, scale) } else { (digits * scale).into() })
}

/// The value of a number, or of arithmetic on numbers. Any other term has none.
pub(super) fn evaluate(term: &Term, budget: &mut Budget) -> Result<Option<BigRational>> {
    if let Some(word) = term.as_word().filter(|word| is_number(word)) {
        budget.spend(word.len())?;
        let mut number = read(word).ok_or_else(overflow)?;
        if !number.is_integer() {
            pay_for(&number, budget)?;
            number = number.reduced();
        }
        return checked(number, budget).map(Some);
    }
    if let Term::Atom(atom) = term
        && let Some(quotient) = quotient_in(atom)
    {
        return checked(quotient, budget).map(Some);
    }
    let Some(operation) = operation_of(term) else { return Ok(None) };
    let mut operands = Vec::new();
    for argument in term.arguments() {
        let Some(operand) = evaluate(argument, budget)? else { return Ok(None) };
        operands.push(operand);
    }
    let count = operands.len();
    let mut operands = operands.into_iter();
    let mut result = match (operation, operands.next()) {
        ("+", None) => BigRational::zero(),
        ("*", None) => BigRational::one(),
        ("abs", Some(only)) if count == 1 => only.abs(),
        ("-", Some(only)) if count == 1 => -only,
        ("/", Some(only)) if count == 1 => checked(apply("/", BigRational::one(), only)?, budget)?,
        ("mod" | "//" | "rem" | "**" | "^", Some(first)) if count == 2 => first,
        ("+" | "-" | "*" | "/" | "min" | "max", Some(first)) => first,
        _ => return Err(Error::Invalid(format!("`{operation}` cannot take {count} numbers"))),
    };
    for operand in operands {
        result = checked(apply(operation, result, operand)?, budget)?;
    }
    Ok(Some(result))
}

fn apply(operation: &str, left: BigRational, right: BigRational) -> Result<BigRational> {
    Ok(match operation {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "min" => std::cmp::min_by(left, right, order),
        "max" => std::cmp::max_by(left, right, order),
        "**" | "^" => power(left, &right)?,
        _ if right.is_zero() => return Err(Error::Invalid("division by zero".into())),
        // The result has the sign of the divisor.
        "mod" => &left - (&left / &right).floor() * right,
        "rem" => &left - (&left / &right).trunc() * right,
        "//" => (left / right).trunc(),
        _ => left / right,
    })
}

fn power(base: BigRational, exponent: &BigRational) -> Result<BigRational> {
    if !exponent.is_integer() {
        return Err(Error::Unsupported("a power needs a whole exponent to be exact".into()));
    }
    if base.is_zero() && exponent.is_negative() {
        return Err(Error::Invalid("division by zero".into()));
    }
    // The result has at least this many bits for each unit of the exponent.
    let bits = base.numer().bits().max(base.denom().bits()) - 1;
    let fits = |exponent: &i32| bits * u64::from(exponent.unsigned_abs()) <= LIMIT.bits();
    Ok(base.pow(exponent.numer().to_i32().filter(fits).ok_or_else(overflow)?))
}

/// `BigRational`'s own comparison recurses, thousands of calls deep for long fractions that are close.
fn order(left: &BigRational, right: &BigRational) -> Ordering {
    (left.numer() * right.denom()).cmp(&(right.numer() * left.denom()))
}

/// The number as a decimal, if that ends within [`MAX_DIGITS`] places.
fn to_decimal(number: &BigRational) -> Option<String> {
    if number.is_integer() {
        return Some(number.numer().to_string());
    }
    // A decimal that ends has no more places than its denominator has bits.
    let denominator = number.denom().magnitude();
    let places = MAX_DIGITS.min(denominator.bits() as u32);
    let scale = power_of_ten(places);
    if !(&scale % denominator).is_zero() {
        return None;
    }
    let scaled = number.numer().magnitude() * (scale / denominator);
    Some(with_point(number, &scaled, places as usize))
}

/// `scaled` with a point before its last `places` digits, and the sign of `number`.
fn with_point(number: &BigRational, scaled: &BigUint, places: usize) -> String {
    let digits = format!("{scaled:0width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let sign = if number.is_negative() { "-" } else { "" };
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}

pub(super) fn to_term(number: &BigRational) -> Term {
    match to_decimal(number) {
        Some(decimal) => Term::word(&decimal),
        None => Term::Atom(Atom::quotient(&format!("{}/{}", number.numer(), number.denom()))),
    }
}

fn quotient_in(atom: &Atom) -> Option<BigRational> {
    let (numerator, denominator) =
        atom.text().split_once('/').filter(|_| atom.kind() == Kind::Quotient)?;
    Some(BigRational::new_raw(numerator.parse().ok()?, denominator.parse().ok()?))
}

/// A quotient as it is printed. Any other atom has `None`.
pub(super) fn rounded(atom: &Atom) -> Option<String> {
    let number = quotient_in(atom)?;
    let (numerator, denominator) = (number.numer().magnitude(), number.denom().magnitude());
    // With this many places, there is at least one digit to round away.
    let places = ROUNDED_DIGITS + 1 + denominator.bits() as usize / 3;
    let scaled = numerator * power_of_ten(places as u32) / denominator;
    let unit = power_of_ten(scaled.to_string().len().saturating_sub(ROUNDED_DIGITS) as u32);
    Some(with_point(&number, &((scaled + &unit / 2_u8) / &unit * unit), places))
}

/// How the values of two terms compare, if both have one.
pub(super) fn compare(left: &Term, right: &Term, budget: &mut Budget) -> Result<Option<Ordering>> {
    let Some(left) = evaluate(left, budget)? else { return Ok(None) };
    Ok(evaluate(right, budget)?.map(|right| order(&left, &right)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_reads_back_as_the_same_number() {
        let two = BigInt::from(2);
        let limit = BigInt::from(LIMIT.clone());
        let small = (1..50).map(BigInt::from);
        let parts: Vec<_> = small.chain([two.pow(1000), two.pow(1001), &limit - 1]).collect();
        for numerator in &parts {
            for denominator in parts.iter().chain([&limit]) {
                let number = BigRational::new(-numerator, denominator.clone());
                let mut budget = Budget::new(usize::MAX, 0);
                let back = evaluate(&to_term(&number), &mut budget).unwrap().unwrap();
                assert_eq!(back.into_raw(), number.into_raw());
            }
        }
    }
}
