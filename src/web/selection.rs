//! Which entries the reader has asked to see.

use axum::http::StatusCode;
use serde::Deserialize;

use super::history::{Entry, History};
use crate::filter::Filter;
use crate::net::http::HttpError;

/// The page's filter box and its housekeeping switch, as they come in a query.
#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    #[serde(default)]
    filter: String,
    #[serde(default)]
    brief: bool,
}

pub(super) struct Selector {
    pub filter: Option<Filter>,
    is_brief: bool,
    /// How many entries passed the filter, and were left out as housekeeping.
    pub folded: u64,
}

impl Selector {
    pub fn new(wanted: &Wanted) -> Result<Self, HttpError> {
        let text = Some(wanted.filter.trim()).filter(|text| !text.is_empty());
        let filter = text.map(str::parse::<Filter>).transpose();
        let filter =
            filter.map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?;
        Ok(Selector { filter, is_brief: wanted.brief, folded: 0 })
    }

    pub fn shows(&mut self, history: &History, entry: &Entry) -> bool {
        if self.filter.as_ref().is_some_and(|filter| !history.passes(entry, filter)) {
            return false;
        }
        let is_folded = self.is_brief && entry.is_routine();
        self.folded += u64::from(is_folded);
        !is_folded
    }
}
