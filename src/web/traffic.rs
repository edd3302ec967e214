//! The live page's view of recent messages.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::history::History;
use super::selection::{Selector, Wanted};
use super::{Run, describe};
use crate::conversation::is_matchmaking;
use crate::facilitator::{Facilitator, TrafficSample};
use crate::logs::diagram::remarks;
use crate::net::http::{HttpError, run_blocking};
use crate::net::server::Hub;

/// The numbers of the messages that are wanted.
#[derive(Deserialize)]
pub(super) struct Span {
    /// The last that the page has seen.
    #[serde(default)]
    after: u64,
    /// The last that a paused page wants.
    until: Option<u64>,
}

/// What the facilitator had at one moment.
struct Kept {
    samples: Vec<Arc<TrafficSample>>,
    /// For each sample, whether it asks a question that is open. It is `None` if the asker has left.
    is_waiting: Vec<Option<bool>>,
    /// How many messages had passed.
    count: u64,
}

impl Kept {
    fn of(facilitator: &mut Facilitator) -> Self {
        let traffic = facilitator.recent_traffic();
        let (samples, count) = (traffic.recent.samples(), traffic.count);
        let snapshot = facilitator.snapshot();
        let is_waiting = samples.iter().map(|sample| snapshot.is_waiting(&sample.trace)).collect();
        Kept { samples, is_waiting, count }
    }

    fn history(&self) -> History {
        let mut history = History::default();
        for sample in &self.samples {
            let record = sample.trace.to_record(sample.at);
            history.add_message(sample.number, record, Some(sample.trace.via));
        }
        history
    }

    /// What each question still lacks, by its message's number.
    fn missing(&self, history: &History) -> BTreeMap<u64, String> {
        let (mut all, mut later_labels) = (BTreeMap::new(), HashSet::new());
        for (later, (entry, is_waiting)) in
            history.entries.iter().zip(&self.is_waiting).rev().enumerate()
        {
            let message = &entry.record.message;
            let Some(question) = history.question(entry) else { continue };
            let is_reused = !later_labels.insert((question.asker.clone(), question.label.clone()));
            let Some(lack) = remarks::missing(&question, message) else { continue };
            let is_before_gap = entry.number + later as u64 != self.count;
            let words = match is_waiting {
                Some(true) if !(is_before_gap && is_reused) => "waiting".into(),
                _ if is_before_gap => "end not known".into(),
                None => "no answer: the asker left".into(),
                // The facilitator has asked the providers under a label of its own.
                Some(_) if is_matchmaking(message.verb()) => "waiting".into(),
                Some(_) => lack,
            };
            all.insert(entry.number, words);
        }
        all
    }

    /// The stretches between `after` and `until` that are not kept: the number before each, and
    /// how many messages it has.
    fn gaps(&self, after: u64, until: u64) -> Vec<(u64, u64)> {
        let numbers = self.samples.iter().map(|sample| sample.number);
        let (mut gaps, mut last) = (Vec::new(), after);
        for number in
            numbers.filter(|number| *number > after && *number <= until).chain([until + 1])
        {
            let skipped = (number - 1).saturating_sub(last);
            if skipped > 0 {
                gaps.push((last, skipped));
            }
            last = number;
        }
        gaps
    }
}

/// `GET /page/traffic`: the messages that the page has not seen, and the gaps between them.
pub(super) async fn rows(
    State(hub): State<Arc<Hub>>,
    Extension(Run(run)): Extension<Run>,
    Query(span): Query<Span>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, HttpError> {
    let mut selector = Selector::new(&wanted)?;
    let (kept, whole_after) = hub.with(|facilitator, now| {
        let traffic = facilitator.recent_traffic();
        let filter = selector.filter.as_ref();
        let whole_after = filter.map(|filter| traffic.recent.focus(filter, traffic.count, now));
        (Kept::of(facilitator), whole_after)
    });
    run_blocking(move || {
        let until = span.until.map_or(kept.count, |until| until.min(kept.count));
        let first_kept = kept.samples.first().map_or(kept.count + 1, |sample| sample.number);
        let history = kept.history();
        let mut rows = Vec::new();
        for entry in &history.entries {
            if entry.number > span.after && entry.number <= until && selector.shows(&history, entry)
            {
                rows.push(describe::row(&history, entry, None));
            }
        }
        // Under a filter, a gap matters only if a message that passes it may be in there.
        let mut gaps = kept.gaps(span.after, until);
        gaps.retain(|(after, _)| *after < first_kept || whole_after.is_none_or(|at| *after < at));
        let skipped: u64 = gaps.iter().map(|(_, count)| count).sum();
        Json(json!({
            "run": run,
            "count": until,
            "first_kept": first_kept,
            "rows": rows,
            "gaps": gaps,
            "skipped": skipped,
            "folded": selector.folded,
            "missing": kept.missing(&history),
        }))
    })
    .await
}

/// `GET /page/traffic/{number}`: one message in full.
pub(super) async fn detail(
    State(hub): State<Arc<Hub>>,
    Extension(Run(run)): Extension<Run>,
    Path(number): Path<u64>,
) -> Result<Json<Value>, HttpError> {
    let kept = hub.with(|facilitator, _| Kept::of(facilitator));
    run_blocking(move || {
        let history = kept.history();
        let index = history.find(number).ok_or_else(|| {
            HttpError(StatusCode::NOT_FOUND, "This message is no longer kept.".into())
        })?;
        let missing = kept.missing(&history).remove(&number);
        let trace = &kept.samples[index].trace;
        let bus = serde_json::to_string_pretty(&trace.message).unwrap_or_default();
        let mut detail = describe::detail(&history, index, missing.as_deref());
        detail["run"] = run.into();
        detail["bus"] = describe::printable_lines(&bus).into();
        detail["channel"] = format!("{}, because {}", trace.channel, trace.why).into();
        detail["via"] = trace.via.to_string().into();
        Ok(Json(detail))
    })
    .await?
}
