//! The lists beside the diagram. Some come from the history, and the rest from the facilitator.

use std::cmp::Ordering;

use axum::http::StatusCode;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::describe::{self, printable};
use super::history::{Entry, File, History};
use super::shared::Shared;
use super::state;
use crate::logs::report::AgentRow;
use crate::logs::timeline::label;
use crate::net::http::HttpError;
use crate::syntax::Name;

/// How the table of agents is sorted.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Order {
    sort: Option<String>,
    descending: bool,
}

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
        summary["file"] = json!({"title": title, "messages": file.messages, "left_out": 0});
        summary["counts"] = json!({"findings": file.problems.len(), "open": file.unanswered.len()});
    }
    summary["forgotten"] = history.survey.forgotten().into();
    summary["counts"]["failed"] = history.failed.len().into();
    summary["counts"]["slowest"] = history.survey.slowest().count().into();
    summary["counts"]["agents"] = agents(shared, &history).len().into();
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
    let part = |all: Vec<Value>| (all.len(), all.into_iter().skip(start).take(count).collect());
    Ok(match (name, history.file()) {
        ("agents", _) => part(sorted(agents(shared, history), order)),
        ("slowest", _) => part(slowest(history)),
        ("failed", _) => {
            let failed = history.failed.from(start).take(count);
            let item =
                |number, words: &str| item(history, number, json!({"words": printable(words)}));
            (history.failed.len(), failed.map(|(number, words)| item(number, &words)).collect())
        }
        ("findings", Some(file)) => {
            let found = file.problems.from(start).take(count);
            let found = found.map(|(number, it)| describe::problem(history, file, number, &it));
            (file.problems.len(), found.collect())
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
        fields["file"] = describe::file_name(file, file.index_of(number)).into();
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

/// Each agent that has been seen or is connected, with its counts and how it is now.
fn agents(shared: &Shared, history: &History) -> Vec<Value> {
    let mut agents = IndexMap::new();
    for row in history.survey.agents() {
        let asked = row.answered + row.declined + row.failed + row.unanswered;
        let mut agent = json!(AgentRow { name: printable(&row.name), ..row });
        agent["asked"] = asked.into();
        agents.insert(Name::from(agent["name"].as_str().unwrap_or_default()), agent);
    }
    for live in shared.hub.iter().flat_map(|hub| state::agents(hub)) {
        let Value::Object(live) = live else { continue };
        let name = Name::from(live["name"].as_str().unwrap_or_default());
        let agent = agents.entry(name).or_insert(Value::Null);
        for (column, value) in live {
            agent[column] = value;
        }
    }
    agents.into_values().collect()
}

/// Agents that lack the column come last, whichever way it is sorted.
fn sorted(mut agents: Vec<Value>, order: &Order) -> Vec<Value> {
    let Some(column) = &order.sort else { return agents };
    agents.sort_by(|one, other| {
        let (one, other) = (&one[column], &other[column]);
        let ascending = compare(one, other);
        let wanted = if order.descending { ascending.reverse() } else { ascending };
        one.is_null().cmp(&other.is_null()).then(wanted)
    });
    agents
}

fn compare(one: &Value, other: &Value) -> Ordering {
    let size = |value: &Value| match value {
        Value::Bool(is_so) => f64::from(*is_so),
        Value::Object(list) => list.get("count").and_then(Value::as_f64).unwrap_or(0.0),
        _ => value.as_f64().unwrap_or(0.0),
    };
    let text = |value: &Value| match value {
        Value::String(text) => text.to_lowercase(),
        Value::Array(_) => value.to_string().to_lowercase(),
        _ => String::new(),
    };
    size(one).total_cmp(&size(other)).then_with(|| text(one).cmp(&text(other)))
}
