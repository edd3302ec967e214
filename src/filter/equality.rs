//! Equality of content values, each of which may be written as KQML or as JSON.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Number, Value};

use super::memo::Memo;
use crate::message::{Datum, word_as_json};
use crate::syntax::{Caseless, ExprKind};

/// One level of a value, in a form that is the same for KQML and JSON.
pub(super) enum Normalized<'a> {
    /// A number, boolean or null.
    Constant(Value),
    Text {
        text: Cow<'a, str>,
        is_word: bool,
    },
    List(Vec<Datum<'a>>),
    Keys {
        entries: Vec<(&'a str, Datum<'a>)>,
        are_words: bool,
    },
}

pub(super) fn normalize(datum: Datum<'_>) -> Normalized<'_> {
    match datum {
        Datum::Json(Value::String(text)) => Normalized::Text { text: text.into(), is_word: false },
        Datum::Json(Value::Array(items)) => {
            Normalized::List(items.iter().map(Datum::Json).collect())
        }
        Datum::Json(Value::Object(object)) => Normalized::Keys {
            entries: object.iter().map(|(key, value)| (key.as_str(), Datum::Json(value))).collect(),
            are_words: false,
        },
        Datum::Json(constant) => Normalized::Constant(constant.clone()),
        Datum::Kqml(expr) => match expr.kind() {
            ExprKind::List if expr.is_keyword_list() => {
                // The first of a repeated key counts, as it does in the message's JSON.
                let mut seen = HashSet::new();
                let firsts = expr.keywords().filter(|(key, _)| seen.insert(Caseless(key)));
                let entries = firsts.map(|(key, value)| (key, Datum::Kqml(value))).collect();
                Normalized::Keys { entries, are_words: true }
            }
            ExprKind::List => Normalized::List(expr.items().map(Datum::Kqml).collect()),
            kind => match expr.as_word().and_then(word_as_json) {
                Some(constant) => Normalized::Constant(constant),
                None => Normalized::Text { text: expr.text(), is_word: kind != ExprKind::String },
            },
        },
    }
}

/// A key in the spelling that all have which are the same by [`Datum::same_key`].
pub(super) fn fold_key(key: &str) -> String {
    key.to_ascii_lowercase().replace('-', "_")
}

/// Whether a filter's value equals a part of the message that `memo` serves.
pub(super) fn equal<'m>(wanted: Datum<'_>, actual: Datum<'m>, memo: &Memo<'m>) -> bool {
    let mut pending = Vec::new();
    let mut pair = Some((wanted, actual));
    while let Some((wanted, actual)) = pair {
        let wanted = normalize(wanted);
        let is_equal = match memo.normalized(actual) {
            Some(actual) => equal_so_far(&wanted, &actual, &mut pending),
            None => equal_so_far(&wanted, &normalize(actual), &mut pending),
        };
        if !is_equal {
            return false;
        }
        pair = pending.pop();
    }
    true
}

/// Compares the top level of two values, and adds the pairs of their children to `pending`.
fn equal_so_far<'a, 'b>(
    left: &Normalized<'a>,
    right: &Normalized<'b>,
    pending: &mut Vec<(Datum<'a>, Datum<'b>)>,
) -> bool {
    use Normalized::*;
    match (left, right) {
        (Constant(Value::Number(left)), Constant(Value::Number(right))) => same_number(left, right),
        (Constant(left), Constant(right)) => left == right,
        (Text { text: left, is_word: a }, Text { text: right, is_word: b }) => {
            left == right || (*a || *b) && left.eq_ignore_ascii_case(right)
        }
        (List(left), List(right)) if left.len() == right.len() => {
            pending.extend(left.iter().copied().zip(right.iter().copied()));
            true
        }
        (Keys { entries: left, are_words: a }, Keys { entries: right, are_words: b })
            if left.len() == right.len() && key_bytes(left) == key_bytes(right) =>
        {
            let (left, right) = (sorted(left, *a || *b), sorted(right, *a || *b));
            left.into_iter().zip(right).all(|(left, right)| {
                pending.push((left.1, right.1));
                left.0 == right.0
            })
        }
        _ => false,
    }
}

fn key_bytes(entries: &[(&str, Datum<'_>)]) -> usize {
    entries.iter().map(|(key, _)| key.len()).sum()
}

fn sorted<'a>(entries: &[(&str, Datum<'a>)], are_words: bool) -> Vec<(String, Datum<'a>)> {
    let fold = |key: &str| if are_words { fold_key(key) } else { key.into() };
    let mut entries: Vec<_> = entries.iter().map(|(key, value)| (fold(key), *value)).collect();
    entries.sort_by(|left, right| left.0.cmp(&right.0));
    entries
}

/// Compares numbers by value. 3 equals 3.0, but two integers that round to the same float are still
/// different.
fn same_number(left: &Number, right: &Number) -> bool {
    let whole = |number: &Number| {
        let float = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e30);
        number.as_i128().or(float.map(|float| float as i128))
    };
    match (whole(left), whole(right)) {
        (None, None) => left == right,
        (left, right) => left == right,
    }
}
