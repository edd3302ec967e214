//! Content that has been through a JSON tool, which may have respelled it or really edited it.

use std::collections::HashSet;

use serde_json::{Number, Value};

use super::Object;
use super::content::{EXPR, MAX_DEPTH, Strings, from_value, keys, nested_value};
use crate::syntax::{Expr, ExprBuf, Writer, is_strict_word};

/// Whether `now` is `original`, but for the order of keys and the spelling of numbers.
pub(super) fn is_unedited(original: &Object, now: &Object) -> bool {
    let is_kept = |(key, value)| now.get::<String>(key).is_some_and(|now| same_value(value, now));
    original.len() == now.len() && original.iter().all(is_kept)
}

pub(super) fn same_value(original: &Value, now: &Value) -> bool {
    match (original, now) {
        (Value::Number(original), Value::Number(now)) => same_number(original, now),
        (Value::Object(original), Value::Object(now)) => is_unedited(original, now),
        (Value::Array(original), Value::Array(now)) => {
            original.len() == now.len() && original.iter().zip(now).all(|(a, b)| same_value(a, b))
        }
        _ => original == now,
    }
}

/// JavaScript and jq hold every number as a double, so they round a long integer.
fn same_number(original: &Number, now: &Number) -> bool {
    let double = original.as_f64();
    let is_rounded = || double.is_some_and(|double| double.to_string() == now.to_string());
    original == now || double == now.as_f64() && (original.is_f64() || now.is_f64() || is_rounded())
}

/// Whether a JSON tool that edits nothing may still reorder this object or respell a number in it.
pub(super) fn may_be_respelled(object: &Object) -> bool {
    !object.keys().is_sorted() || object.values().any(may_respell)
}

pub(super) fn may_respell(value: &Value) -> bool {
    const EXACT_IN_A_DOUBLE: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|double| {
            if number.is_f64() { double.fract() == 0.0 } else { double.abs() >= EXACT_IN_A_DOUBLE }
        }),
        Value::Object(object) => may_be_respelled(object),
        Value::Array(items) => items.iter().any(may_respell),
        _ => false,
    }
}

/// `content`, with its keyword arguments changed to those of `object`. All that has not been edited
/// keeps its place and spelling. Returns `None` if no list would convert back to those keys.
pub(super) fn edited(content: Expr<'_>, object: &Object) -> Option<ExprBuf> {
    let mut wanted = object.clone();
    wanted.shift_remove(EXPR);
    let has_wanted_keys = |content: Expr<'_>| {
        let mut found = keys(content, 0);
        found.shift_remove(EXPR);
        is_unedited(&found, &wanted)
    };
    if has_wanted_keys(content) {
        return Some(content.to_buf());
    }
    if !content.is_list() {
        return None;
    }
    let mut writer = Writer::new();
    write_keys(&mut writer, content, &wanted, 0)?;
    Some(writer.finish()).filter(|edited| has_wanted_keys(edited.as_expr()))
}

fn write_keys(writer: &mut Writer, list: Expr<'_>, object: &Object, depth: usize) -> Option<()> {
    let (mut items, mut seen) = (list.items().peekable(), HashSet::new());
    writer.open();
    while let Some(item) = items.next() {
        let Some((name, old)) = item.as_keyword().zip(items.peek().copied()) else {
            writer.expr(item);
            continue;
        };
        items.next();
        let key = name.to_ascii_lowercase();
        // JSON shows neither a repeated key nor the content's own `:expr`, so they stay as they are.
        let is_hidden = depth == 0 && key == EXPR;
        match object.get(&key) {
            Some(new) if seen.insert(key) => write_value(writer.expr(item), old, new, depth + 1)?,
            None if !is_hidden => {}
            _ => _ = writer.expr(item).expr(old),
        }
    }
    for (key, new) in object.iter().filter(|(key, _)| !seen.contains(*key)) {
        if !is_strict_word(key) {
            return None;
        }
        write_new(writer.key(key), None, new)?;
    }
    writer.close();
    Some(())
}

fn write_value(writer: &mut Writer, old: Expr<'_>, new: &Value, depth: usize) -> Option<()> {
    match (nested_value(old, depth), new) {
        (was, _) if same_value(&was, new) => _ = writer.expr(old),
        (Value::Object(_), Value::Object(new)) => write_keys(writer, old, new, depth)?,
        (Value::Array(was), Value::Array(new)) if depth < MAX_DEPTH => {
            write_items(writer, old, &was, new, depth + 1)?;
        }
        _ => write_new(writer, Some(old), new)?,
    }
    Some(())
}

/// Writes a value that takes the place of `old`, or of nothing. Text becomes a word if it can, unless
/// `old` was a string, or the word would be a variable, a keyword or `nil` where there was none.
fn write_new(writer: &mut Writer, old: Option<Expr<'_>>, new: &Value) -> Option<()> {
    let (text, was) = (new.as_str().unwrap_or_default(), old.map_or("", Expr::as_str));
    let gains_meaning = |mark| text.starts_with(mark) && !was.starts_with(mark);
    let needs_quotes = was.starts_with('"')
        || gains_meaning('?')
        || gains_meaning(':')
        || text.eq_ignore_ascii_case("nil");
    let style = if needs_quotes { Strings::Quoted } else { Strings::Bare };
    writer.expr(from_value(new, style)?.as_expr());
    Some(())
}

/// Writes an edited array. The items at its end that are unchanged are paired from the end, and the
/// others from the start, so that one insertion or removal changes nothing else.
fn write_items(
    writer: &mut Writer,
    old: Expr<'_>,
    was: &[Value],
    new: &[Value],
    depth: usize,
) -> Option<()> {
    let items: Vec<_> = old.items().collect();
    let kept = was.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| same_value(a, b)).count();
    let (start, end) = items.split_at(items.len() - kept);
    writer.open();
    for (index, value) in new[..new.len() - kept].iter().enumerate() {
        match start.get(index) {
            Some(item) => write_value(writer, *item, value, depth)?,
            None => write_new(writer, None, value)?,
        }
    }
    for item in end {
        writer.expr(*item);
    }
    writer.close();
    Some(())
}
