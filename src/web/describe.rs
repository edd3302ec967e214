//! Entries as the page shows them: in brief as a row, and in full in the panel.

use std::time::Duration;

use serde_json::{Value, json};

use super::history::{Entry, History, Stopped};
use crate::conversation::Ending;
use crate::logs::diagram::{Tone, caption, describe_reply};
use crate::logs::lint::{Code, Finding};
use crate::logs::timeline::{Link, Role};
use crate::message::Timestamp;
use crate::syntax::{Name, Performative, Printable, shorten};

/// The most items that any list on the page spells out.
pub(super) const MAX_LISTED: usize = 100;
const CAPTION_COLUMNS: usize = 72;
const MAX_DETAIL_CHARACTERS: usize = 100_000;

/// A name or label, cut short and with control characters escaped.
pub(super) fn printable(text: &str) -> String {
    Printable(&shorten(text, 255)).to_string()
}

pub(super) fn names(names: &[Name]) -> Vec<String> {
    names.iter().take(MAX_LISTED).map(|name| printable(name.as_str())).collect()
}

/// The first items of a list, and how many it has in all.
pub(super) fn list(items: impl Iterator<Item = Value>, count: usize) -> Value {
    json!({"listed": items.take(MAX_LISTED).collect::<Vec<_>>(), "count": count})
}

/// A message's verb, and a few words of the rest.
pub(super) fn words(message: &crate::Message) -> String {
    format!("{} {}", printable(message.performative().verb()), caption(message, CAPTION_COLUMNS))
}

fn milliseconds(delay: Option<Duration>) -> Option<f64> {
    delay.map(|delay| delay.as_secs_f64() * 1000.0)
}

/// What sets a message apart from those that simply arrived and counted.
fn remark(entry: &Entry) -> Option<&'static str> {
    match (entry.stopped, entry.link.map(|link| link.role)) {
        (Some(Stopped::Refused), _) => Some("refused"),
        (Some(Stopped::Late), _) => Some("late, dropped"),
        (None, Some(Role::Late)) => Some("late"),
        (None, Some(Role::Bystander)) => Some("not asked"),
        _ => None,
    }
}

/// One row of the diagram. `missing` is what its question still lacks.
pub(super) fn row(history: &History, entry: &Entry, missing: Option<&str>) -> Value {
    let message = &entry.record.message;
    let (tone, answers) = Tone::of_linked(message, entry.link);
    // A finding about a missing reply would only repeat `missing`.
    let codes = entry.findings.iter().map(|finding| finding.code);
    let marks = codes.filter(|code| !matches!(code, Code::Unanswered | Code::UnfinishedStream));
    json!({
        "number": entry.number,
        "from": printable(message.sender()),
        "to": history.receivers(entry).as_deref().map(names),
        "verb": printable(message.performative().verb()),
        "caption": caption(message, CAPTION_COLUMNS),
        "tone": if entry.stopped.is_some() { "stopped" } else { entry.incident.unwrap_or(tone).as_str() },
        "label": message.is_question().then(|| printable(message.id())),
        "is_reply": answers.is_some() || message.reply_to().is_some(),
        "answers": answers.map(|index| history.entries[index].number),
        "milliseconds": milliseconds(entry.link.and_then(|link| link.delay)),
        "clock": entry.record.time.map(Timestamp::clock),
        "remark": remark(entry),
        "missing": missing,
        "marks": marks.map(Code::as_str).collect::<Vec<_>>(),
    })
}

pub(super) fn finding(finding: &Finding, number: u64) -> Value {
    json!({
        "number": number,
        "line": finding.line,
        "code": finding.code.as_str(),
        "is_warning": finding.code.is_warning(),
        "problem": finding.problem,
        "help": finding.help,
    })
}

/// The entry at `index` in full.
pub(super) fn detail(history: &History, index: usize, missing: Option<&str>) -> Value {
    let entry = &history.entries[index];
    let message = &entry.record.message;
    let receivers = history
        .receivers(entry)
        .map(|all| list(all.iter().map(|name| printable(name.as_str()).into()), all.len()));
    let findings = entry.findings.iter().map(|each| finding(each, entry.number));
    json!({
        "number": entry.number,
        "kqml": printable_lines(&one_parameter_a_line(entry.record.written())),
        "at": entry.record.time,
        "to": receivers,
        "is_stopped": entry.stopped.is_some(),
        "remark": remark(entry),
        "missing": missing,
        "endings": endings(history, entry),
        "replies": replies(history, index),
        "question": entry.link.map(|link| json!({
            "number": history.entries[link.to].number,
            "milliseconds": milliseconds(link.delay),
            "meaning": meaning(link).or_else(|| describe_reply(message)),
        })),
        "findings": findings.collect::<Vec<_>>(),
    })
}

/// Why a reply does not count, if it does not.
fn meaning(link: Link) -> Option<&'static str> {
    match link.role {
        Role::Late => Some("the question had already ended"),
        Role::Undelivered => Some("it was refused, so the asker did not get it"),
        Role::Bystander => Some("its sender was not asked, so it answers nothing"),
        Role::Reply | Role::Progress | Role::Reference => None,
    }
}

/// How each agent that was asked has ended its part.
fn endings(history: &History, entry: &Entry) -> Option<Value> {
    let question = history.question(entry)?;
    let described = question.parts().map(|(name, part)| {
        let (tone, words) = match &part.ending {
            _ if part.fell_silent_first => (Tone::Failure, "fell silent, and left later".into()),
            Some(Ending::Answered) => (Tone::Answer, "answered".into()),
            Some(Ending::Declined) => (Tone::Declined, "declined".into()),
            Some(Ending::Failed(failure)) => {
                (Tone::Failure, printable(&format!("{}: {failure}", failure.reason())))
            }
            None if part.is_called_off => (Tone::Plain, "called off".into()),
            None if part.has_replied() => (Tone::Plain, "began to answer".into()),
            None => (Tone::Plain, "no reply".into()),
        };
        json!({
            "name": printable(name.as_str()),
            "tone": tone.as_str(),
            "words": words,
            "milliseconds": milliseconds(part.delay),
        })
    });
    Some(list(described, question.parts().count()))
}

/// The later entries that are tied to the one at `index`.
fn replies(history: &History, index: usize) -> Value {
    let is_tied = |entry: &&Entry| entry.link.is_some_and(|link| link.to == index);
    let tied = history.entries[index..].iter().filter(is_tied);
    let described = tied.clone().map(|entry| {
        let message = &entry.record.message;
        json!({
            "number": entry.number,
            "from": printable(message.sender()),
            "verb": printable(message.performative().verb()),
            "remark": remark(entry),
        })
    });
    list(described, tied.count())
}

/// A long text, cut short and with every control character escaped but for line breaks.
pub(super) fn printable_lines(text: &str) -> String {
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
