//! The routes through which the page reads a recording, a block of rows at a time.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use hashlink::LruCache;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::logs::diagram::{MAX_LANES, remarks};
use crate::net::http::{HttpError, run_blocking};
use crate::net::lock;
use crate::syntax::Name;
use crate::web::history::{Entry, History};
use crate::web::selection::{Selector, Wanted};
use crate::web::{describe, files};

const MAX_BLOCK_ROWS: usize = 1000;
const MAX_SELECTIONS: usize = 4;

struct Shown {
    history: History,
    /// The latest selections, since each takes a pass over all entries.
    selections: Mutex<LruCache<Wanted, Arc<Selection>>>,
}

/// The entries that one filter shows.
struct Selection {
    indexes: Vec<usize>,
    folded: u64,
    /// The busiest agents, in the order that they appear.
    lanes: Vec<String>,
    /// Whether there are more agents than lanes.
    is_crowded: bool,
}

impl Selection {
    fn new(history: &History, mut selector: Selector) -> Self {
        let (mut indexes, mut uses) = (Vec::new(), IndexMap::<Name, u64>::new());
        for (index, entry) in history.entries.iter().enumerate() {
            if selector.shows(history, entry) {
                indexes.push(index);
                let sender = Name::from(entry.record.message.sender());
                for name in [sender].into_iter().chain(history.receivers(entry).unwrap_or_default())
                {
                    *uses.entry(name).or_default() += 1;
                }
            }
        }
        let mut busiest: Vec<_> = uses.iter().enumerate().collect();
        busiest.sort_by_key(|(_, (_, uses))| std::cmp::Reverse(**uses));
        busiest.truncate(MAX_LANES);
        busiest.sort_by_key(|(place, _)| *place);
        let lanes =
            busiest.iter().map(|(_, (name, _))| describe::printable(name.as_str())).collect();
        Selection { indexes, folded: selector.folded, lanes, is_crowded: uses.len() > MAX_LANES }
    }
}

impl Shown {
    fn select(&self, wanted: Wanted) -> Result<Arc<Selection>, HttpError> {
        let mut selections = lock(&self.selections);
        if let Some(selection) = selections.get(&wanted) {
            return Ok(selection.clone());
        }
        let selection = Arc::new(Selection::new(&self.history, Selector::new(&wanted)?));
        selections.insert(wanted, selection.clone());
        Ok(selection)
    }

    fn missing(&self, entry: &Entry) -> Option<String> {
        remarks::missing(&*self.history.question(entry)?, &entry.record.message)
    }
}

/// The page's files and routes, all under `path`. `summary` is the answer to `GET /page/state`.
pub(super) fn under(path: &str, history: History, summary: Value) -> Router {
    let routes = Router::new()
        .route("/page/state", get(move || async move { Json(summary) }))
        .route("/page/traffic", get(rows))
        .route("/page/traffic/{number}", get(detail))
        .route("/page/place/{number}", get(place));
    let selections = Mutex::new(LruCache::new(MAX_SELECTIONS));
    let page = routes.with_state(Arc::new(Shown { history, selections })).merge(files());
    Router::new().nest(path, page).fallback(|| async {
        let why = "Open the whole address that kqml view printed, with its last slash.";
        HttpError(StatusCode::NOT_FOUND, why.into())
    })
}

#[derive(Deserialize)]
struct Block {
    start: usize,
    count: usize,
}

/// `GET /page/traffic`: some of the rows that a filter shows.
async fn rows(
    State(shown): State<Arc<Shown>>,
    Query(block): Query<Block>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, HttpError> {
    run_blocking(move || {
        let Selection { indexes, folded, lanes, is_crowded } = &*shown.select(wanted)?;
        let mut rows = Vec::new();
        for index in indexes.iter().skip(block.start).take(block.count.min(MAX_BLOCK_ROWS)) {
            let entry = &shown.history.entries[*index];
            rows.push(describe::row(&shown.history, entry, shown.missing(entry).as_deref()));
        }
        Ok(Json(json!({
            "rows": rows,
            "length": indexes.len(),
            "folded": folded,
            "lanes": lanes,
            "is_crowded": is_crowded,
        })))
    })
    .await?
}

/// `GET /page/place/{number}`: how many of the rows that a filter shows come before this message.
async fn place(
    State(shown): State<Arc<Shown>>,
    Path(number): Path<u64>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<usize>, HttpError> {
    run_blocking(move || {
        let is_earlier = |index: &usize| shown.history.entries[*index].number < number;
        Ok(Json(shown.select(wanted)?.indexes.partition_point(is_earlier)))
    })
    .await?
}

/// `GET /page/traffic/{number}`: one message in full.
async fn detail(
    State(shown): State<Arc<Shown>>,
    Path(number): Path<u64>,
) -> Result<Json<Value>, HttpError> {
    let index = shown.history.find(number);
    let index = index
        .ok_or_else(|| HttpError(StatusCode::NOT_FOUND, "There is no such message.".into()))?;
    run_blocking(move || {
        let entry = &shown.history.entries[index];
        let mut detail = describe::detail(&shown.history, index, shown.missing(entry).as_deref());
        detail["line"] = entry.record.line.into();
        Json(detail)
    })
    .await
}
