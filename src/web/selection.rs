//! Which entries the reader has asked to see.

use axum::http::StatusCode;
use roaring::RoaringTreemap;
use serde::Deserialize;

use super::history::{Entry, GONE, History, Kind, receivers};
use super::lanes::Lanes;
use super::rows::{marks, remarks};
use super::thread::Thread;
use crate::filter::Filter;
use crate::net::http::HttpError;

/// The page's filter box, its housekeeping switch and its conversation, as they come in a query.
#[derive(Clone, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
pub(super) struct Wanted {
    pub filter: String,
    pub brief: bool,
    pub thread: Option<u64>,
}

/// The rows that are wanted. It looks at each entry once, as the history grows.
pub(super) struct Selection {
    pub filter: Option<Filter>,
    is_brief: bool,
    thread: Option<Thread>,
    /// The numbers of its rows.
    pub rows: RoaringTreemap,
    /// The numbers of the entries that were left out as housekeeping.
    pub folded: RoaringTreemap,
    pub lanes: Lanes,
    /// How many rows have left its front.
    pub dropped: u64,
    /// The number of the last entry that it has looked at.
    pub seen: u64,
    /// How many messages the history had lost when it last looked.
    gone: u64,
}

impl Selection {
    pub fn new(history: &History, wanted: &Wanted) -> Result<Self, HttpError> {
        let text = Some(wanted.filter.trim()).filter(|text| !text.is_empty());
        let filter = text.map(str::parse::<Filter>).transpose();
        let filter =
            filter.map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?;
        let thread = |number| Thread::of(history, number).ok_or_else(|| not_kept(history, number));
        Ok(Selection {
            filter,
            is_brief: wanted.brief,
            thread: wanted.thread.map(thread).transpose()?,
            rows: RoaringTreemap::new(),
            folded: RoaringTreemap::new(),
            lanes: Lanes::default(),
            dropped: 0,
            seen: 0,
            gone: 0,
        })
    }

    /// Looks at up to `count` new entries. No gap after `whole_after` has a message that passes
    /// the filter.
    pub fn advance(&mut self, history: &History, count: usize, whole_after: u64) {
        self.drop_gone(history);
        // A gap may have grown since it was seen.
        if history.gaps.contains_key(&self.seen) && self.seen <= whole_after {
            self.rows.insert(self.seen);
        }
        for _ in 0..count {
            let Some(entry) = history.entry_after(self.seen) else { return };
            self.seen = entry.number;
            if entry.kind != Kind::Gap {
                self.consider(history, &entry);
            } else if entry.number <= whole_after {
                self.rows.insert(entry.number);
            }
        }
    }

    fn consider(&mut self, history: &History, entry: &Entry) {
        let is_in_thread = self.thread.as_mut().is_none_or(|thread| thread.admits(entry));
        if !is_in_thread || self.filter.as_ref().is_some_and(|it| !passes(history, entry, it)) {
            return;
        }
        if self.is_brief && history.is_routine(entry) {
            self.folded.insert(entry.number);
            return;
        }
        self.rows.insert(entry.number);
        for name in [&entry.sender].into_iter().chain(entry.receivers.iter().flatten()) {
            self.lanes.count(name, entry.number);
        }
    }

    fn drop_gone(&mut self, history: &History) {
        if self.gone == history.gone() {
            return;
        }
        self.gone = history.gone();
        let before = self.rows.len();
        self.rows &= history.kept();
        self.folded &= history.kept();
        self.lanes.forget_before(self.rows.min().unwrap_or(u64::MAX));
        self.rows.insert(GONE);
        self.dropped += before.saturating_sub(self.rows.len());
    }
}

/// Whether an entry passes a filter, which sees the receivers that the page shows. Plain words are
/// also looked for in what its row remarks.
fn passes(history: &History, entry: &Entry, filter: &Filter) -> bool {
    let record = entry.record.unpack();
    if filter.is_search() {
        let mut words = remarks(entry, &record);
        words.extend(marks(history, entry));
        if !words.is_empty() {
            let text = format!("{} {}", record.message.performative().as_str(), words.join(", "));
            return filter.matches_text(&text) == Some(true);
        }
    }
    if filter.asks_about_receivers()
        && let Some(receivers) = receivers(entry, history.outcome(entry, &record).as_deref())
    {
        return filter.matches_delivered(&record.message, &receivers);
    }
    filter.matches(&record.message)
}

/// The error for a number that no entry has.
pub(super) fn not_kept(history: &History, number: u64) -> HttpError {
    let has_passed = history.file().is_none() && (1..=history.last).contains(&number);
    let why =
        if has_passed { "This message is no longer kept." } else { "There is no such message." };
    HttpError(StatusCode::NOT_FOUND, why.into())
}
