//! One entry in full.

use serde_json::{Value, json};

use super::describe::{list, milliseconds, printable};
use super::history::{Entry, History, Outcome, Tie, receivers};
use super::rows::{file_name, problem, remark};
use crate::logs::diagram::describe_reply;
use crate::logs::recording::Record;
use crate::logs::timeline::{Complaint, Notice, Role};
use crate::syntax::Expr;

/// A longer message is shown as text alone.
const MAX_TREE_BYTES: usize = 1 << 20;

pub(super) fn of(history: &History, entry: &Entry) -> Value {
    let record = entry.record.unpack();
    let outcome = history.outcome(entry, &record);
    let (outcome, sent) = (outcome.as_deref(), record.as_sent());
    let text = record.spell(sent.as_str());
    let findings = history.problems.of(entry.number).filter(|it| it.mistake.is_none());
    let receivers = receivers(entry, outcome)
        .map(|all| list(all.iter().map(|name| printable(name.as_str()).into()), all.len()));
    let progress = entry.progress.as_ref().and_then(|it| serde_json::from_str::<Value>(it).ok());
    let stored: Vec<_> = record.stored_for.iter().map(|it| printable(it.as_str())).collect();
    let mut detail = json!({
        "number": entry.number,
        "is_message": entry.is_message(),
        "text": text,
        "tree": null,
        "line": null,
        "at": record.time,
        "to": receivers,
        "stored": stored,
        "from": printable(&entry.sender),
        "claimed": record.claimed.as_ref().map(|name| printable(name.as_str())),
        "is_stopped": entry.stopped.is_some(),
        "remark": remark(entry),
        "missing": history.missing(entry, outcome),
        "endings": outcome.map(endings),
        "replies": replies(history, entry.number),
        "question": entry.tie.map(|tie| json!({
            "number": tie.number,
            "milliseconds": milliseconds(tie.delay),
            "meaning": meaning(tie).or_else(|| describe_reply(&record.message)),
        })),
        "refusal": refusal(history, entry),
        "findings": findings.map(|it| problem(history, entry.number, &it)).collect::<Value>(),
        "protocol_run": progress,
    });
    if entry.is_message() && text.len() <= MAX_TREE_BYTES {
        detail["tree"] = tree(&record, sent.as_expr());
    }
    if let Some(file) = history.file() {
        detail["line"] = record.line.into();
        detail["file"] = file_name(file, file.index_of(entry.number)).into();
    }
    if let Some(routing) = &entry.routing {
        detail["bus"] = serde_json::to_string_pretty(&record.message).ok().into();
        detail["channel"] = routing.channel.as_str().into();
        detail["via"] = routing.via.as_str().into();
    }
    detail
}

/// The facilitator's word on a message that it did not pass on. That is the next entry.
fn refusal(history: &History, entry: &Entry) -> Option<Value> {
    entry.stopped?;
    let next = history.entry_after(entry.number).filter(|it| it.earlier() == Some(entry.number))?;
    let Complaint { reason, comment } = Notice::read(&next.record.unpack().message)?.complaint?;
    Some(
        json!({"number": next.number, "reason": printable(&reason), "comment": printable(&comment)}),
    )
}

/// A list is an array, and anything else is its spelling.
fn tree(record: &Record, expr: Expr<'_>) -> Value {
    if !expr.is_list() {
        return record.spell(expr.as_str()).into();
    }
    let mut items = Vec::new();
    for item in expr.items() {
        items.push(tree(record, item));
    }
    items.into()
}

/// Why a reply does not count, if it does not.
fn meaning(tie: Tie) -> Option<&'static str> {
    match tie.role {
        _ if tie.is_lost => Some("the asker had left, so it did not get this"),
        Role::Late => Some("the question had already ended"),
        Role::Undelivered => Some("it was refused, so the asker did not get it"),
        Role::Bystander => Some("its sender was not asked, so it answers nothing"),
        Role::Reply | Role::Progress | Role::Reference => None,
    }
}

/// How each agent that was asked has ended its part.
fn endings(outcome: &Outcome) -> Value {
    let described = outcome.parts.iter().map(|part| {
        json!({
            "name": printable(&part.name),
            "tone": part.tone.as_str(),
            "words": printable(&part.words),
            "milliseconds": milliseconds(part.delay),
        })
    });
    list(described, outcome.parts.len())
}

/// The later entries that are tied to this one.
fn replies(history: &History, number: u64) -> Value {
    let kept = history.replies(number).filter(|reply| history.kept().contains(*reply));
    let described = kept.filter_map(|reply| history.entry(reply)).map(|reply| {
        json!({
            "number": reply.number,
            "from": printable(&reply.sender),
            "verb": printable(reply.record.unpack().written().verb()),
            "remark": remark(&reply),
        })
    });
    list(described, history.replies(number).count())
}
