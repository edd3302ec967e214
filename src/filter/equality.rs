//! Equality of content values, each of which may be written as KQML or as JSON.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Number, Value};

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

pub(super) fn equal(left: Datum<'_>, right: Datum<'_>) -> bool {
    let mut pending = Vec::new();
    let mut pair = Some((left, right));
    while let Some((left, right)) = pair {
        if !equal_so_far(normalize(left), normalize(right), &mut pending) {
            return false;
        }
        pair = pending.pop();
    }
    true
}

/// Compares the top level of two values, and adds the pairs of their children to `pending`.
fn equal_so_far<'a>(
    left: Normalized<'a>,
    right: Normalized<'a>,
    pending: &mut Vec<(Datum<'a>, Datum<'a>)>,
) -> bool {
    use Normalized::*;
    match (left, right) {
        (Constant(Value::Number(left)), Constant(Value::Number(right))) => {
            same_number(&left, &right)
        }
        (Constant(left), Constant(right)) => left == right,
        (Text { text: left, is_word: a }, Text { text: right, is_word: b }) => {
            left == right || (a || b) && left.eq_ignore_ascii_case(&right)
        }
        (List(left), List(right)) if left.len() == right.len() => {
            pending.extend(left.into_iter().zip(right));
            true
        }
        (Keys { entries: mut left, are_words: a }, Keys { entries: mut right, are_words: b })
            if left.len() == right.len() =>
        {
            let fold = |key: &str| {
                if a || b { key.to_ascii_lowercase().replace('-', "_") } else { key.into() }
            };
            left.sort_by_cached_key(|(key, _)| fold(key));
            right.sort_by_cached_key(|(key, _)| fold(key));
            left.into_iter().zip(right).all(|(left, right)| {
                pending.push((left.1, right.1));
                fold(left.0) == fold(right.0)
            })
        }
        _ => false,
    }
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
