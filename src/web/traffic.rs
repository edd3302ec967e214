//! The page's view of recent messages.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::run_blocking;
use crate::conversation::FACILITATOR;
use crate::diagram::{Tone, caption};
use crate::facilitator::{Facilitator, OpenQuestion, TrafficSample, Via};
use crate::filter::Filter;
use crate::net::http::HttpError;
use crate::net::server::Hub;
use crate::syntax::{Name, Performative, Printable, shorten};
use crate::timeline::{Link, Record, Role, Timeline};

const MAX_ROWS: usize = 200;
const MAX_RECEIVERS: usize = 50;
const MAX_DETAIL_CHARACTERS: usize = 100_000;

#[derive(Deserialize)]
pub(super) struct TrafficQuery {
    /// The number of the last message that the page has seen.
    #[serde(default)]
    after: u64,
    #[serde(default)]
    filter: String,
}

/// A name or label, cut short and with control characters escaped.
pub(super) fn printable(text: &str) -> String {
    Printable(&shorten(text, 255)).to_string()
}

/// The samples that the facilitator keeps for the page, oldest first.
pub(super) fn samples(facilitator: &mut Facilitator) -> Vec<Arc<TrafficSample>> {
    facilitator.recent_traffic().recent.samples()
}

/// Who got a message. One that was refused or came late stopped at the facilitator.
fn receivers(sample: &TrafficSample) -> Vec<Name> {
    match sample.trace.via {
        Via::Refused | Via::Late => vec![FACILITATOR.into()],
        _ => sample.trace.delivered_to.clone(),
    }
}

/// Pairs the samples. Returns their timeline, and each one's link to an earlier sample.
fn pair(samples: &[Arc<TrafficSample>]) -> (Timeline, Vec<Option<Link>>) {
    let mut timeline = Timeline::default();
    let mut links = Vec::new();
    for sample in samples {
        links.push(timeline.add(Record {
            message: &sample.trace.message,
            receivers: &receivers(sample),
            time: Some(sample.at),
            was_accepted: Some(sample.trace.answers.is_some()),
            line: None,
            is_logged: false,
        }));
    }
    (timeline, links)
}

/// The numbers of the samples whose questions still wait. In a flood a reply may be missing from
/// the samples, so a question counts only if the facilitator also has it among `open`.
pub(super) fn waiting(samples: &[Arc<TrafficSample>], open: &[OpenQuestion]) -> Vec<u64> {
    let (timeline, _) = pair(samples);
    let mut numbers = Vec::new();
    for (position, sample) in samples.iter().enumerate() {
        if let Some(question) = timeline.question(position)
            && !question.is_over()
            && open.iter().any(|open| open.asker == question.asker && open.label == question.label)
        {
            numbers.push(sample.number);
        }
    }
    numbers
}

fn row(sample: &TrafficSample, link: Option<Link>, samples: &[Arc<TrafficSample>]) -> Value {
    let message = &sample.trace.message;
    let (tone, answers) = Tone::of_linked(message, link);
    json!({
        "number": sample.number,
        "from": printable(message.sender()),
        "to": printable_names(&receivers(sample)),
        "verb": printable(message.performative().verb()),
        "caption": caption(message, 72),
        "tone": tone.as_str(),
        "label": message.is_question().then(|| printable(message.id())),
        "is_reply": message.reply_to().is_some(),
        "answers": answers.map(|position| samples[position].number),
    })
}

fn printable_names(names: &[Name]) -> Vec<String> {
    names.iter().take(MAX_RECEIVERS).map(|name| printable(name.as_str())).collect()
}

/// `GET /page/traffic`: the latest messages that the page has not seen.
pub(super) async fn rows(
    State(hub): State<Arc<Hub>>,
    Query(query): Query<TrafficQuery>,
) -> Result<Json<Value>, HttpError> {
    let filter = match query.filter.trim() {
        "" => None,
        text => Some(
            text.parse::<Filter>()
                .map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?,
        ),
    };
    let (kept, count, missed) = hub.with(|facilitator, now| {
        let traffic = facilitator.recent_traffic();
        let missed = filter.as_ref().map(|filter| traffic.recent.focus(filter, now));
        let has_news = traffic.count != query.after;
        let kept = if has_news { traffic.recent.samples() } else { Vec::new() };
        (kept, traffic.count, missed)
    });
    run_blocking(move || {
        let is_wanted = |place: &usize| {
            let TrafficSample { number, trace, .. } = &*kept[*place];
            *number > query.after
                && filter.as_ref().is_none_or(|filter| filter.matches(&trace.message))
        };
        let places: Vec<_> = (0..kept.len()).filter(is_wanted).collect();
        let (_, links) = pair(&kept);
        let (earlier, latest) = places.split_at(places.len().saturating_sub(MAX_ROWS));
        let rows: Vec<_> =
            latest.iter().map(|place| row(&kept[*place], links[*place], &kept)).collect();
        let skipped = match filter {
            Some(_) => earlier.len() as u64,
            None => count.saturating_sub(query.after + rows.len() as u64),
        };
        Json(json!({"rows": rows, "count": count, "skipped": skipped, "missed": missed}))
    })
    .await
}

/// A long text, cut short and with every control character escaped but for line breaks.
fn printable_lines(text: &str) -> String {
    let lines: Vec<_> = shorten(text, MAX_DETAIL_CHARACTERS)
        .lines()
        .map(|line| Printable(line).to_string())
        .collect();
    lines.join("\n")
}

/// Prints a message with each parameter on its own line, because the panel is narrow.
fn one_parameter_a_line(message: &Performative) -> String {
    let params =
        message.params().map(|(name, value)| format!("\n:{name} {value:#}").replace('\n', "\n  "));
    format!("({}{})", message.verb(), params.collect::<String>())
}

/// Who replied and how soon: for each reply to the sample at `place`, and for that sample itself.
fn timings(samples: &[Arc<TrafficSample>], place: usize) -> Vec<Value> {
    let (_, links) = pair(samples);
    let mut timings = Vec::new();
    for (position, link) in links.into_iter().enumerate() {
        if let Some(Link { to, role: Role::Reply | Role::Reference, delay: Some(delay) }) = link
            && (position == place || to == place)
            && timings.len() < MAX_RECEIVERS
        {
            let by = printable(samples[position].trace.message.sender());
            timings.push(json!({"by": by, "milliseconds": delay.as_secs_f64() * 1000.0}));
        }
    }
    timings
}

/// `GET /page/traffic/{number}`: one message in full.
pub(super) async fn detail(
    State(hub): State<Arc<Hub>>,
    Path(number): Path<u64>,
) -> Result<Json<Value>, HttpError> {
    let kept = hub.with(|facilitator, _| samples(facilitator));
    let place = kept.iter().position(|sample| sample.number == number);
    let place = place.ok_or_else(|| {
        HttpError(StatusCode::NOT_FOUND, "This message is no longer kept.".into())
    })?;
    run_blocking(move || {
        let TrafficSample { at, trace, .. } = &*kept[place];
        Json(json!({
            "kqml": printable_lines(&one_parameter_a_line(trace.message.performative())),
            "bus": printable_lines(&serde_json::to_string_pretty(&trace.message).unwrap_or_default()),
            "at": at,
            "channel": format!("{}, because {}", trace.channel, trace.why),
            "via": trace.via.to_string(),
            "to": printable_names(&trace.delivered_to),
            "receivers": trace.delivered_to.len(),
            "is_question": trace.message.is_question(),
            "timings": timings(&kept, place),
        }))
    })
    .await
}
