//! The lists beside the diagram. Some come from the history, and the rest from the facilitator.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::agents::{Agents, Order};
use super::describe::{self, printable};
use super::history::{Entry, File, History};
use super::rows::{file_name, problem};
use super::shared::Shared;
use super::state;
use crate::logs::timeline::label;
use crate::net::http::HttpError;

/// What is shown, and how long each list is.
pub(super) fn summary(shared: &Shared) -> Value {
    let history = shared.history();
    let mut summary = match &shared.hub {
        Some(hub) => state::summary(hub),
        None => json!({"port": null, "command": null}),
    };
    summary["file"] = Value::Null;
    if let Some(file) = history.file() {
        let names: Vec<_> = file.names.iter().map(|(_, name)| name.as_str()).collect();
        let title = printable(&names.join(", "));
        summary["file"] = json!({"title": title, "messages": file.messages});
        summary["counts"] =
            json!({"findings": history.problems.len(), "open": file.unanswered.len()});
    }
    summary["forgotten"] = history.survey.forgotten().into();
    summary["counts"]["failed"] = history.failed.len().into();
    summary["counts"]["slowest"] = history.survey.slowest().count().into();
    summary["counts"]["agents"] =
        Agents::of(shared, &history, history.survey.agents()).len().into();
    summary
}

/// How many items the list with this name has, and `count` of them from `start` on.
pub(super) fn items(
    shared: &Shared,
    name: &str,
    start: usize,
    count: usize,
    order: &Order,
) -> Result<(usize, Vec<Value>), HttpError> {
    let history = &*shared.history();
    Ok(match (name, history.file()) {
        ("agents", file) => {
            let survey = &history.survey;
            let counts = if file.is_some() { survey.agents() } else { survey.agents_if_finished() };
            let agents = Agents::of(shared, history, counts);
            (agents.len(), agents.sorted(order).skip(start).take(count).collect())
        }
        ("slowest", _) => {
            let all = slowest(history);
            (all.len(), all.into_iter().skip(start).take(count).collect())
        }
        ("failed", _) => {
            let failed = history.failed.from(start).take(count);
            let item =
                |number, words: &str| item(history, number, json!({"words": printable(words)}));
            (history.failed.len(), failed.map(|(number, words)| item(number, &words)).collect())
        }
        ("findings", Some(_)) => {
            let found = history.problems.from(start).take(count);
            let found = found.map(|(number, it)| problem(history, number, &it));
            (history.problems.len(), found.collect())
        }
        ("open", Some(file)) => (file.unanswered.len() as usize, open(history, file, start, count)),
        _ => {
            let live = shared.hub.as_ref().and_then(|hub| state::list(hub, name, start, count));
            let (all, mut items) = live.ok_or_else(|| {
                HttpError(StatusCode::NOT_FOUND, "This page has no such list.".into())
            })?;
            for item in &mut items {
                let entry = item["number"].as_u64().and_then(|number| history.entry(number));
                item["number"] = entry.as_ref().map(|entry| entry.number).into();
                if name == "open" {
                    let words = |entry: &Entry| describe::words(&entry.record.unpack().message);
                    item["words"] = entry.as_deref().map(words).into();
                }
            }
            (all, items)
        }
    })
}

/// Adds to `fields` the row that they lead to, and its place in a file.
fn item(history: &History, number: u64, mut fields: Value) -> Value {
    let entry = history.entry(number);
    fields["number"] = entry.as_ref().map(|entry| entry.number).into();
    if let (Some(entry), Some(file)) = (entry, history.file()) {
        fields["line"] = entry.record.line.into();
        fields["file"] = file_name(file, file.index_of(number)).into();
    }
    fields
}

fn open(history: &History, file: &File, start: usize, count: usize) -> Vec<Value> {
    let numbers = file.unanswered.iter().skip(start).take(count);
    let described = numbers.filter_map(|number| history.entry(number)).map(|entry| {
        let fields = json!({
            "asker": printable(&entry.sender),
            "label": label(&entry.record.unpack().message).map(printable),
            "words": history.why_unanswered(&entry).as_deref().map(printable),
            "seconds": null,
        });
        item(history, entry.number, fields)
    });
    described.collect()
}

fn slowest(history: &History) -> Vec<Value> {
    let described = history.survey.slowest().map(|(position, slow)| {
        let (asker, responder) = (printable(&slow.asker), printable(&slow.responder));
        let fields = json!({"asker": asker, "responder": responder, "milliseconds": slow.ms});
        item(history, history.number_at(position), fields)
    });
    described.collect()
}
