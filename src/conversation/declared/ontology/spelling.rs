//! The wording of faults, and the search for what was meant.

use std::cmp::Ordering;

use super::vocabulary::Table;
use crate::conversation::declared::flaw::{Flaw, nearest};
use crate::syntax::{Expr, Name, shorten};

/// How many names are tried as a cure. A fault then costs the same in an ontology of any size.
pub(super) const MAX_CANDIDATES: usize = 256;
const MAX_QUOTED_CHARACTERS: usize = 60;
const MAX_LISTED: usize = 8;

/// A flaw that does not yet have its code.
pub(super) struct Fault<'a> {
    pub at: Expr<'a>,
    pub problem: String,
    pub cure: Option<String>,
}

/// The fault is boxed to keep the frames of a recursive check small.
pub(super) type Checked<'a, T = ()> = Result<T, Box<Fault<'a>>>;

impl Fault<'_> {
    pub fn into_flaw(self, code: &'static str, within: Expr<'_>) -> Flaw {
        let flaw = Flaw::error(code, self.at, within, self.problem);
        match self.cure {
            Some(cure) => flaw.with_cure(cure),
            None => flaw,
        }
    }
}

pub(super) fn fault<'a, T>(
    at: Expr<'a>,
    problem: impl Into<String>,
    cure: impl Into<Option<String>>,
) -> Checked<'a, T> {
    Err(Box::new(Fault { at, problem: problem.into(), cure: cure.into() }))
}

/// A user's text between backticks, shortened.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", shorten(text, MAX_QUOTED_CHARACTERS))
}

/// The first few of `words`, joined by `separator`.
pub(super) fn listed<'a>(words: impl Iterator<Item = &'a str>, separator: &str) -> String {
    let mut shown = Vec::from_iter(words.take(MAX_LISTED + 1).map(quoted));
    if let Some(beyond) = shown.get_mut(MAX_LISTED) {
        *beyond = "...".into();
    }
    shown.join(separator)
}

pub(super) fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    nearest(word, known).map(|meant| format!("did you mean {}?", quoted(meant)))
}

pub(super) fn alphabetical(left: &str, right: &str) -> Ordering {
    let lower = |byte: u8| byte.to_ascii_lowercase();
    left.bytes().map(lower).cmp(right.bytes().map(lower))
}

/// The names of a sorted table that stand around the place where `word` would. A small table gives all.
pub(super) fn neighbours<'a, T>(table: &'a Table<T>, word: &str) -> impl Iterator<Item = &'a str> {
    let place = table.partition_point(|name, _| alphabetical(name.as_str(), word).is_lt());
    let end = table.len().min(MAX_CANDIDATES.max(place + MAX_CANDIDATES / 2));
    table.as_slice()[end.saturating_sub(MAX_CANDIDATES)..end].keys().map(Name::as_str)
}
