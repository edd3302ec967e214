//! Entries and findings in brief.

use serde_json::{Value, json};

use super::describe::{CAPTION_COLUMNS, milliseconds, names, printable};
use super::history::{Entry, File, GONE, History, Kind, Problem, Stopped, receivers};
use crate::logs::diagram::{Tone, caption};
use crate::logs::timeline::{Link, Role};
use crate::message::Timestamp;

/// What sets a message apart from those that simply arrived and counted.
pub(super) fn remark(entry: &Entry) -> Option<&'static str> {
    match (entry.stopped, entry.tie.map(|tie| tie.role)) {
        (Some(Stopped::Refused), _) => Some("refused"),
        (Some(Stopped::Late), _) => Some("late, dropped"),
        (None, Some(Role::Late)) => Some("late"),
        (None, Some(Role::Bystander)) => Some("not asked"),
        _ => None,
    }
}

/// The row with this number.
pub(super) fn row(history: &History, number: u64) -> Option<Value> {
    let gap =
        if number == GONE { Some(history.gone()) } else { history.gaps.get(&number).copied() };
    let Some(skipped) = gap else { return Some(entry_row(history, &*history.entry(number)?)) };
    let messages = if skipped == 1 { "message" } else { "messages" };
    let words = match (number, skipped) {
        (GONE, _) => format!("{skipped} earlier {messages} no longer kept"),
        (_, 0) => "messages are missing here".into(),
        _ => format!("{skipped} {messages} skipped in a flood"),
    };
    Some(json!({"number": number, "skipped": skipped, "words": words}))
}

fn entry_row(history: &History, entry: &Entry) -> Value {
    let record = entry.record.unpack();
    let (message, outcome) = (&record.message, history.outcome(entry, &record));
    let link = entry.tie.map(|tie| Link { to: 0, role: tie.role, delay: tie.delay });
    let (tone, answered) = Tone::of_linked(message, link);
    let tone = match entry.kind {
        _ if entry.stopped.is_some() => "stopped",
        Kind::Message { .. } => tone.as_str(),
        _ if entry.is_routine => Tone::Routine.as_str(),
        _ => Tone::Failure.as_str(),
    };
    let problems = history.file().into_iter().flat_map(|file| file.problems.of(entry.number));
    let marks = problems.filter(|it| it.marks_row).map(|it| it.code.clone());
    json!({
        "number": entry.number,
        "from": printable(&entry.sender),
        "to": receivers(entry, outcome.as_deref()).as_deref().map(names),
        "stored": names(&record.stored_for),
        "claimed": record.claimed.as_ref().map(|name| printable(name.as_str())),
        "verb": printable(message.performative().verb()),
        "caption": caption(message, CAPTION_COLUMNS),
        "tone": tone,
        "label": message.is_question().then(|| printable(message.id())),
        "is_reply": answered.is_some() || message.reply_to().is_some(),
        "answers": answered.and(entry.tie).map(|tie| tie.number),
        "milliseconds": milliseconds(entry.tie.and_then(|tie| tie.delay)),
        "clock": record.time.map(Timestamp::clock),
        "remark": remark(entry),
        "missing": history.missing(entry, outcome.as_deref()),
        "marks": marks.collect::<Vec<_>>(),
    })
}

/// The name of one file among several. A single file needs none.
pub(super) fn file_name(file: &File, index: usize) -> Option<String> {
    (file.names.len() > 1).then(|| printable(&file.names[index].1))
}

/// A finding on the entry with this number, or a mistake in the text before it.
pub(super) fn problem(history: &History, file: &File, number: u64, problem: &Problem) -> Value {
    let mistake = problem.mistake.as_ref();
    json!({
        // A mistake at the very end leads to the last row.
        "number": Some(number.min(history.last)).filter(|number| *number > 0),
        "file": file_name(file, mistake.map_or(file.index_of(number), |mistake| mistake.file)),
        "line": problem.line,
        "column": mistake.map(|mistake| mistake.column),
        "excerpt": mistake.map(|mistake| &mistake.excerpt),
        "code": problem.code,
        "is_warning": problem.is_warning,
        "problem": problem.problem,
        "help": problem.help,
    })
}
