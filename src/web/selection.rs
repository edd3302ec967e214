//! Which entries the reader has asked to see.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use roaring::RoaringTreemap;
use serde::Deserialize;

use super::history::{Entry, GONE, History, Kind, Standing, receivers};
use super::lanes::Lanes;
use super::rows::Row;
use super::thread::Thread;
use crate::filter::Filter;
use crate::net::http::HttpError;
use crate::syntax::Name;

/// The page's filter box, its housekeeping switch and its conversation, as they come in a query.
#[derive(Clone, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
pub(super) struct Wanted {
    pub filter: String,
    pub brief: bool,
    pub thread: Option<u64>,
}

/// The rows that are wanted. It looks at each entry once as the history grows, and at a question
/// again when that ends.
pub(super) struct Selection {
    pub filter: Option<Filter>,
    is_brief: bool,
    thread: Option<Thread>,
    /// The numbers of its rows.
    pub rows: RoaringTreemap,
    /// The numbers of the entries that were left out as housekeeping.
    pub folded: RoaringTreemap,
    pub lanes: Lanes,
    /// In a search, the questions whose rows may yet say something else, as they stood when last seen.
    unsettled: BTreeMap<u64, Standing>,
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
            unsettled: BTreeMap::new(),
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
            self.add_gap(history, self.seen);
        }
        for _ in 0..count {
            let Some(entry) = history.entry_after(self.seen) else { return };
            self.seen = entry.number;
            if entry.kind == Kind::Gap {
                if entry.number <= whole_after {
                    self.add_gap(history, entry.number);
                }
            } else if self.thread.as_mut().is_none_or(|thread| thread.admits(&entry)) {
                self.consider(history, &entry);
            }
        }
    }

    /// Gaps with no row between them share one, so that they do not bury what a search has found.
    fn add_gap(&mut self, history: &History, number: u64) {
        if !self.rows.max().is_some_and(|last| history.gaps.contains_key(&last)) {
            self.rows.insert(number);
        }
    }

    /// Looks again at the questions that have ended since it saw them.
    pub fn review(&mut self, history: &History) {
        let has_moved_on = |number: &u64, was: &mut Standing| history.standing(*number) != *was;
        for (number, _) in Vec::from_iter(self.unsettled.extract_if(.., has_moved_on)) {
            self.rows.remove(number);
            self.folded.remove(number);
            if let Some(entry) = history.entry(number) {
                self.consider(history, &entry);
            }
        }
    }

    fn consider(&mut self, history: &History, entry: &Entry) {
        if let Some(filter) = &self.filter {
            if filter.is_search()
                && let Kind::Message { is_question: true, .. } = entry.kind
                && !history.standing(entry.number).is_final()
            {
                self.unsettled.insert(entry.number, history.standing(entry.number));
            }
            if !passes(history, entry, filter) {
                return;
            }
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
        self.rows &= history.kept();
        self.folded &= history.kept();
        self.lanes.forget_before(self.rows.min().unwrap_or(u64::MAX));
        self.rows.insert(GONE);
        self.unsettled.retain(|number, _| history.kept().contains(*number));
    }
}

/// Whether an entry passes a filter, which sees the receivers that the page shows. Plain words are
/// also looked for in the names of its receivers, and in what its row says of it.
fn passes(history: &History, entry: &Entry, filter: &Filter) -> bool {
    if filter.is_search() {
        let Row { record, to, remarks, missing, failure, marks, .. } = Row::of(history, entry);
        let mut words = vec![record.message.performative().as_str()];
        words.extend(to.iter().flatten().map(Name::as_str));
        words.extend(
            remarks.iter().chain(&missing).chain(&failure).chain(&marks).map(String::as_str),
        );
        // That is the name of their list.
        words.extend(missing.is_some().then_some("unanswered"));
        let text = words.join(" ");
        return filter.matches_text(&text) == Some(true);
    }
    let record = entry.record.unpack();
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
