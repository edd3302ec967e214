//! The page's view of recent messages.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::aside;
use crate::diagram::{Tone, caption};
use crate::facilitator::{TrafficSample, Via};
use crate::filter::Filter;
use crate::net::http::Rebuff;
use crate::net::server::Hub;
use crate::syntax::{Name, Performative, Printable, shorten};

const MAX_ROWS: usize = 200;
const MAX_RECEIVERS: usize = 50;
const MAX_DETAIL_CHARACTERS: usize = 100_000;

#[derive(Deserialize)]
pub(super) struct Wanted {
    #[serde(default)]
    after: u64,
    #[serde(default)]
    filter: String,
}

pub(super) fn shown(text: &str) -> String {
    Printable(&shorten(text, 255)).to_string()
}

/// For each reply, the place of its question.
fn ties(kept: &[Arc<TrafficSample>]) -> HashMap<usize, usize> {
    let (mut asked, mut ties) = (HashMap::<(Name, Name), usize>::new(), HashMap::new());
    for (place, TrafficSample { trace, .. }) in kept.iter().map(|sighting| &**sighting).enumerate()
    {
        let message = &trace.message;
        if let Some(label) = message.reply_to().map(Name::from) {
            let mut askers = message
                .recipient()
                .map(Name::from)
                .into_iter()
                .chain(trace.delivered_to.iter().cloned());
            ties.extend(
                askers.find_map(|asker| Some((place, *asked.get(&(asker, label.clone()))?))),
            );
        }
        if message.performative().get("reply-with").is_some() {
            asked.insert((message.sender().into(), message.id().into()), place);
        }
    }
    ties
}

fn milliseconds(question: &TrafficSample, answer: &TrafficSample) -> f64 {
    answer.at.since(question.at).as_secs_f64() * 1000.0
}

fn row(
    TrafficSample { number, trace, .. }: &TrafficSample,
    question: Option<&TrafficSample>,
) -> Value {
    let message = &trace.message;
    let receivers = trace.delivered_to.iter().take(MAX_RECEIVERS).map(|name| shown(name.as_str()));
    let is_stopped = matches!(trace.via, Via::Refused | Via::Late);
    json!({
        "number": number,
        "from": shown(message.sender()),
        "to": if is_stopped { vec!["facilitator".into()] } else { receivers.collect::<Vec<_>>() },
        "verb": shown(message.performative().verb()),
        "caption": caption(message, 72),
        "tone": Tone::of(message).as_str(),
        "label": message.is_question().then(|| shown(message.id())),
        "is_reply": message.reply_to().is_some(),
        "answers": question.map(|question| question.number),
    })
}

pub(super) async fn rows(
    State(hub): State<Arc<Hub>>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, Rebuff> {
    let filter = Some(wanted.filter.trim())
        .filter(|text| !text.is_empty())
        .map(str::parse::<Filter>)
        .transpose();
    let filter = filter.map_err(|error| Rebuff(StatusCode::BAD_REQUEST, error.to_string()))?;
    let (kept, count, missed) = hub
        .with(|facilitator, now| {
            let recent = facilitator.recent.as_mut()?;
            let missed = filter.as_ref().map(|filter| recent.focus(filter, now));
            let is_news = recent.count != wanted.after;
            Some((
                recent.kept.iter().filter(|_| is_news).cloned().collect::<Vec<_>>(),
                recent.count,
                missed,
            ))
        })
        .unwrap_or_default();
    aside(move || {
        let is_wanted = |place: &usize| {
            let TrafficSample { number, trace, .. } = &*kept[*place];
            *number > wanted.after
                && filter.as_ref().is_none_or(|filter| filter.matches(&trace.message))
        };
        let (places, ties) = ((0..kept.len()).filter(is_wanted).collect::<Vec<_>>(), ties(&kept));
        let (earlier, latest) = places.split_at(places.len().saturating_sub(MAX_ROWS));
        let rows: Vec<_> = latest
            .iter()
            .map(|place| row(&kept[*place], ties.get(place).map(|question| &*kept[*question])))
            .collect();
        let skipped = match filter {
            Some(_) => earlier.len() as u64,
            None => count.saturating_sub(wanted.after + rows.len() as u64),
        };
        Json(json!({"rows": rows, "count": count, "skipped": skipped, "missed": missed}))
    })
    .await
}

/// Lines stay lines, and nothing else that would act on the page or hide text gets through.
fn printed(text: &str) -> String {
    let lines: Vec<_> = shorten(text, MAX_DETAIL_CHARACTERS)
        .lines()
        .map(|line| Printable(line).to_string())
        .collect();
    lines.join("\n")
}

/// A parameter a line, since the panel is narrow.
fn spread(message: &Performative) -> String {
    let params =
        message.params().map(|(name, value)| format!("\n:{name} {value:#}").replace('\n', "\n  "));
    format!("({}{})", message.verb(), params.collect::<String>())
}

pub(super) async fn detail(
    State(hub): State<Arc<Hub>>,
    Path(number): Path<u64>,
) -> Result<Json<Value>, Rebuff> {
    let kept: Vec<_> = hub.with(|facilitator, _| {
        facilitator.recent.iter().flat_map(|recent| recent.kept.clone()).collect()
    });
    let place = kept.iter().position(|sighting| sighting.number == number);
    let place = place
        .ok_or_else(|| Rebuff(StatusCode::NOT_FOUND, "This message is no longer kept.".into()))?;
    aside(move || {
        let (own, trace) = (&*kept[place], &kept[place].trace);
        let mut pairs: Vec<_> = ties(&kept).into_iter().filter(|(answer, question)| [*answer, *question].contains(&place)).collect();
        pairs.sort_unstable();
        let timings = pairs.into_iter().take(MAX_RECEIVERS).map(|(answer, question)| {
            let (answer, question) = (&kept[answer], &kept[question]);
            json!({"by": shown(answer.trace.message.sender()), "milliseconds": milliseconds(question, answer)})
        });
        Json(json!({
            "kqml": printed(&spread(trace.message.performative())),
            "bus": printed(&serde_json::to_string_pretty(&trace.message).unwrap_or_default()),
            "at": own.at,
            "channel": format!("{}, because {}", trace.channel, trace.why),
            "via": trace.via.to_string(),
            "to": trace.delivered_to.iter().take(MAX_RECEIVERS).map(|name| shown(name.as_str())).collect::<Vec<_>>(),
            "receivers": trace.delivered_to.len(),
            "is_question": trace.message.is_question(),
            "timings": timings.collect::<Vec<_>>(),
        }))
    })
    .await
}
