//! Names, words and short lists, made safe for the page.

use std::time::Duration;

use serde_json::{Value, json};

use crate::logs::diagram::caption;
use crate::syntax::{Name, Printable, shorten};

/// The most items that a list inside a row or an item spells out.
pub(super) const MAX_LISTED: usize = 100;
pub(super) const CAPTION_COLUMNS: usize = 72;

/// A name or label, cut short and with control characters escaped.
pub(super) fn printable(text: &str) -> String {
    Printable(&shorten(text, 255)).to_string()
}

pub(super) fn names(names: &[Name]) -> Vec<String> {
    names.iter().take(MAX_LISTED).map(|name| printable(name.as_str())).collect()
}

/// The first items of a list, and how many it has in all.
pub(super) fn list(items: impl Iterator<Item = Value>, count: usize) -> Value {
    json!({"listed": items.take(MAX_LISTED).collect::<Vec<_>>(), "count": count})
}

/// A message's verb, and a few words of the rest.
pub(super) fn words(message: &crate::Message) -> String {
    format!("{} {}", printable(message.performative().verb()), caption(message, CAPTION_COLUMNS))
}

pub(super) fn milliseconds(delay: Option<Duration>) -> Option<f64> {
    delay.map(|delay| delay.as_secs_f64() * 1000.0)
}
