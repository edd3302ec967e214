//! What is shown, as a log or as a picture.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderName, header};
use futures_util::{StreamExt, stream};
use roaring::RoaringTreemap;

use super::history::{Entry, History, Kind};
use super::picture;
use super::rows::skipped;
use super::selection::Wanted;
use super::shared::Shared;
use crate::logs::recording::marks::{Gap, exit_line};
use crate::net::http::{HttpError, run_blocking};
use crate::syntax::{Name, Printable};

/// About how much of a log is written at a time.
const PIECE_BYTES: usize = 256 << 10;

pub(super) type Download = ([(HeaderName, &'static str); 2], Body);

fn download(content_type: &'static str, body: Body) -> Download {
    ([(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, "attachment")], body)
}

/// The numbers of the rows that are shown.
fn shown(shared: &Shared, wanted: &Wanted, until: u64) -> Result<RoaringTreemap, HttpError> {
    shared.select(wanted, |_, it| it.rows.iter().take_while(|number| *number <= until).collect())
}

/// The log is written piece by piece as it is sent, so it takes no memory.
pub(super) async fn kqml(
    shared: Arc<Shared>,
    wanted: Wanted,
    until: u64,
) -> Result<Download, HttpError> {
    // A filter may leave out a question or its answer, and no agent must be blamed for that.
    let gap = Gap { count: 0, cause: "only what passed a filter was saved" };
    let mark = (!wanted.filter.trim().is_empty()).then(|| Ok(format!("; {gap}\n")));
    let own = shared.clone();
    let numbers = run_blocking(move || shown(&own, &wanted, until)).await??;
    let pieces = stream::unfold((shared, numbers), async |(shared, mut numbers)| {
        let write = move || {
            let piece = log_piece(&shared.history(), &mut numbers);
            (!piece.is_empty()).then_some((Ok::<_, Infallible>(piece), (shared, numbers)))
        };
        run_blocking(write).await.ok()?
    });
    let log = stream::iter(mark.clone()).chain(pieces).chain(stream::iter(mark));
    Ok(download("text/plain; charset=utf-8", Body::from_stream(log)))
}

/// Takes the first few of `numbers`, and writes their lines.
fn log_piece(history: &History, numbers: &mut RoaringTreemap) -> String {
    let (mut piece, mut has_lost_last, mut last) = (String::new(), false, 0);
    for number in numbers.iter() {
        let entry = history.entry(number);
        match &entry {
            Some(entry) => piece += &(log_line(history, numbers, entry) + "\n"),
            None if has_lost_last => {}
            None => {
                piece += &format!("; {}\n", Gap { count: 0, cause: "the page had dropped them" })
            }
        }
        (has_lost_last, last) = (entry.is_none(), number);
        if piece.len() >= PIECE_BYTES {
            break;
        }
    }
    numbers.remove_range(..=last);
    piece
}

fn log_line(history: &History, rows: &RoaringTreemap, entry: &Entry) -> String {
    let record = entry.record.unpack();
    match (entry.kind, record.time) {
        (Kind::Message { .. }, _) => record.to_string(),
        (Kind::Left, Some(time)) => exit_line(&Name::from(&*entry.sender), time),
        (Kind::Gap, _) => {
            let count = skipped(history, rows, entry.number).unwrap_or(0);
            format!("; {}", Gap { count, cause: "the page did not have them" })
        }
        // A log has no mark for these, so they are comments.
        (Kind::Left | Kind::BadText, _) => format!("; {}", Printable(&record.text())),
    }
}

pub(super) fn svg(shared: &Shared, wanted: &Wanted, until: u64) -> Result<Download, HttpError> {
    let drawn = picture::draw(shared, &shown(shared, wanted, until)?);
    Ok(download("image/svg+xml", drawn.into()))
}
