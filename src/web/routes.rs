//! The routes through which the page reads the history, live or from a file.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::agents::Order;
use super::history::{GONE, History};
use super::rows::{row, skipped};
use super::selection::{Selection, Wanted, not_kept};
use super::shared::Shared;
use super::{detail, lists, save};
use crate::net::http::{HttpError, run_blocking};

/// The most rows or items in one answer.
const MAX_COUNT: usize = 1000;
const DEFAULT_COUNT: usize = 100;

type Answer = Result<Json<Value>, HttpError>;

pub(super) fn of<S>(shared: Arc<Shared>) -> Router<S> {
    Router::new()
        .route("/page/state", get(state))
        .route("/page/rows", get(rows))
        .route("/page/place/{number}", get(place))
        .route("/page/message/{number}", get(message))
        .route("/page/list/{name}", get(list))
        .route("/page/save.kqml", get(save_kqml))
        .route("/page/save.svg", get(save_svg))
        .with_state(shared)
}

/// The part of the rows, or of a list, that is wanted.
#[derive(Deserialize)]
struct Span {
    start: Option<usize>,
    count: Option<usize>,
    /// The last number that a paused page shows.
    until: Option<u64>,
}

impl Span {
    fn count(&self) -> usize {
        self.count.unwrap_or(DEFAULT_COUNT).min(MAX_COUNT)
    }

    fn until(&self) -> u64 {
        self.until.unwrap_or(u64::MAX)
    }
}

/// Works out an answer off the runtime's threads, and adds the run to it.
async fn answer(
    shared: Arc<Shared>,
    work: impl FnOnce(&Shared) -> Result<Value, HttpError> + Send + 'static,
) -> Answer {
    run_blocking(move || {
        let mut answer = work(&shared)?;
        answer["run"] = shared.run.as_str().into();
        Ok(Json(answer))
    })
    .await?
}

/// `GET /page/state`: what is shown, and how long each list is.
async fn state(State(shared): State<Arc<Shared>>) -> Answer {
    answer(shared, |shared| Ok(lists::summary(shared))).await
}

/// `GET /page/rows`: some rows of a selection. With no `start`, they are the last ones.
async fn rows(
    State(shared): State<Arc<Shared>>,
    Query(span): Query<Span>,
    Query(wanted): Query<Wanted>,
) -> Answer {
    answer(shared, move |shared| shared.select(&wanted, |history, it| block(history, it, &span)))
        .await
}

fn block(history: &History, selection: &Selection, span: &Span) -> Value {
    let (numbers, until) = (&selection.rows, span.until());
    let length = numbers.rank(until) as usize;
    let start = span.start.unwrap_or(length.saturating_sub(span.count())).min(length);
    let mut rows = Vec::new();
    for index in start..length.min(start + span.count()) {
        rows.extend(numbers.select(index as u64).and_then(|it| row(history, numbers, it)));
    }
    let gaps = history.gaps.range(..=until).map(|(number, _)| *number).chain([GONE]);
    let gaps = gaps.filter(|number| numbers.contains(*number));
    let gaps: Vec<u64> = gaps.filter_map(|number| skipped(history, numbers, number)).collect();
    let mut block = json!({
        "last": selection.seen,
        "start": start,
        "length": length,
        "folded": selection.folded.rank(until),
        "skipped": gaps.iter().sum::<u64>(),
        "shown": length - gaps.len(),
        "lanes": selection.lanes.names(),
        "is_crowded": selection.lanes.is_crowded(),
    });
    block["rows"] = rows.into();
    block
}

/// `GET /page/place/{number}`: how many rows of a selection come before this entry.
async fn place(
    State(shared): State<Arc<Shared>>,
    Path(number): Path<u64>,
    Query(span): Query<Span>,
    Query(wanted): Query<Wanted>,
) -> Answer {
    let look = move |_: &History, Selection { rows, .. }: &Selection| {
        let before = if number == GONE { 0 } else { rows.rank(span.until().min(number - 1)) };
        json!({
            "index": before,
            "is_shown": rows.contains(number) && number <= span.until(),
        })
    };
    answer(shared, move |shared| shared.select(&wanted, look)).await
}

/// `GET /page/message/{number}`: one entry in full.
async fn message(State(shared): State<Arc<Shared>>, Path(number): Path<u64>) -> Answer {
    answer(shared, move |shared| {
        let history = shared.history();
        let entry = history.entry(number).ok_or_else(|| not_kept(&history, number))?;
        Ok(detail::of(&history, &entry))
    })
    .await
}

/// `GET /page/list/{name}`: some items of a list.
async fn list(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    Query(span): Query<Span>,
    Query(order): Query<Order>,
) -> Answer {
    answer(shared, move |shared| {
        let start = span.start.unwrap_or(0);
        let (count, items) = lists::items(shared, &name, start, span.count(), &order)?;
        Ok(json!({"count": count, "items": items}))
    })
    .await
}

/// `GET /page/save.kqml`: a selection as a log.
async fn save_kqml(
    State(shared): State<Arc<Shared>>,
    Query(span): Query<Span>,
    Query(wanted): Query<Wanted>,
) -> Result<save::Download, HttpError> {
    save::kqml(shared, wanted, span.until()).await
}

/// `GET /page/save.svg`: a selection as a picture.
async fn save_svg(
    State(shared): State<Arc<Shared>>,
    Query(span): Query<Span>,
    Query(wanted): Query<Wanted>,
) -> Result<save::Download, HttpError> {
    run_blocking(move || save::svg(&shared, &wanted, span.until())).await?
}
