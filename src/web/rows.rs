//! Entries and findings in brief.

use roaring::RoaringTreemap;
use serde_json::{Value, json};

use super::describe::{CAPTION_COLUMNS, milliseconds, names, printable};
use super::history::{Entry, File, GONE, History, Problem, receivers};
use crate::logs::diagram::remarks::delivery;
use crate::logs::diagram::{Tone, caption};
use crate::logs::lint::Code;
use crate::logs::recording::Record;
use crate::logs::timeline::{Link, Role};
use crate::message::Timestamp;
use crate::syntax::Name;

/// What the page and its picture both show of an entry.
pub(super) struct Row {
    pub record: Record,
    pub tone: Tone,
    pub to: Option<Vec<Name>>,
    /// The number of the message that it is shown as replying to.
    pub answers: Option<u64>,
    pub remarks: Vec<String>,
    /// How its question failed.
    pub failure: Option<String>,
    pub missing: Option<String>,
    pub marks: Vec<String>,
}

impl Row {
    pub fn of(history: &History, entry: &Entry) -> Self {
        let record = entry.record.unpack();
        let outcome = history.outcome(entry, &record);
        let outcome = outcome.as_deref();
        let marks = marks(history, entry);
        let link = entry.tie.map(|tie| Link { to: 0, role: tie.role, delay: tie.delay });
        let (tone, answered) = Tone::of_linked(&record.message, link);
        let tone = match tone {
            _ if !entry.is_message() && entry.is_routine => Tone::Routine,
            _ if !entry.is_message() => Tone::Failure,
            Tone::Answer if has_unknown_label(&marks) => Tone::Plain,
            tone => tone,
        };
        Row {
            tone,
            to: receivers(entry, outcome),
            answers: answered.and(entry.tie).map(|tie| tie.number),
            remarks: remarks(entry, &record),
            failure: outcome
                .and_then(|it| Some(format!("failed: {}", printable(it.failure.as_ref()?)))),
            missing: history.missing(entry, outcome),
            marks,
            record,
        }
    }
}

fn has_unknown_label(marks: &[String]) -> bool {
    marks.iter().any(|code| code == Code::UnknownLabel.as_str())
}

/// Why a message does not count, if it does not.
pub(super) fn remark(entry: &Entry) -> Option<&'static str> {
    match (entry.stopped, entry.tie.map(|tie| tie.role)) {
        (Some(stopped), _) => Some(stopped.as_str()),
        _ if entry.tie.is_some_and(|tie| tie.is_lost) => Some("lost: the asker had left"),
        (None, Some(Role::Late)) => Some("late"),
        (None, Some(Role::Bystander)) => Some("not asked"),
        _ => None,
    }
}

/// All that sets a message apart from those that simply arrived and counted.
fn remarks(entry: &Entry, record: &Record) -> Vec<String> {
    let of_reply = remark(entry).filter(|_| entry.stopped.is_none());
    of_reply.map(String::from).into_iter().chain(delivery(record, entry.stopped)).collect()
}

/// The codes of the findings that an entry's row shows.
fn marks(history: &History, entry: &Entry) -> Vec<String> {
    let problems = history.problems.of(entry.number);
    problems.filter(|it| it.marks_row).map(|it| it.code.clone()).collect()
}

/// If the row with this number is a gap, how many messages it lacks. It stands for every gap before
/// the next of `rows`.
pub(super) fn skipped(history: &History, rows: &RoaringTreemap, number: u64) -> Option<u64> {
    if number == GONE {
        return Some(history.gone());
    }
    history.gaps.get(&number)?;
    let next = rows.select(rows.rank(number)).unwrap_or(u64::MAX);
    Some(history.gaps.range(number..next).map(|(_, count)| count).sum())
}

/// As `skipped`, with that in words.
pub(super) fn gap(history: &History, rows: &RoaringTreemap, number: u64) -> Option<(u64, String)> {
    let skipped = skipped(history, rows, number)?;
    let messages = if skipped == 1 { "message" } else { "messages" };
    let words = match (number, skipped) {
        (GONE, _) => format!("{skipped} earlier {messages} no longer kept"),
        (_, 0) => "messages are missing here".into(),
        _ => format!("{skipped} {messages} skipped in a flood"),
    };
    Some((skipped, words))
}

/// The row with this number, which is one of `rows`.
pub(super) fn row(history: &History, rows: &RoaringTreemap, number: u64) -> Option<Value> {
    if let Some((skipped, words)) = gap(history, rows, number) {
        return Some(json!({"number": number, "skipped": skipped, "words": words}));
    }
    let entry = history.entry(number)?;
    let row = Row::of(history, &entry);
    let message = &row.record.message;
    Some(json!({
        "number": number,
        "from": printable(&entry.sender),
        "to": row.to.as_deref().map(names),
        "stored": names(&row.record.stored_for),
        "verb": printable(message.performative().verb()),
        "caption": caption(message, CAPTION_COLUMNS),
        "tone": if entry.stopped.is_some() { "stopped" } else { row.tone.as_str() },
        "label": message.is_question().then(|| printable(message.id())),
        "is_reply": row.answers.is_some() || message.reply_to().is_some(),
        "answers": row.answers,
        "unknown_label": message.reply_to().filter(|_| has_unknown_label(&row.marks)).map(printable),
        "milliseconds": milliseconds(entry.tie.and_then(|tie| tie.delay)),
        "clock": row.record.time.map(Timestamp::clock),
        "remarks": row.remarks.join(", "),
        "failure": row.failure,
        "missing": row.missing,
        "marks": row.marks,
    }))
}

/// The name of one file among several. A single file needs none.
pub(super) fn file_name(file: &File, index: usize) -> Option<String> {
    (file.names.len() > 1).then(|| printable(&file.names[index].1))
}

/// A finding on the entry with this number, or a mistake in the text before it.
pub(super) fn problem(history: &History, number: u64, problem: &Problem) -> Value {
    let mistake = problem.mistake.as_ref();
    let name = |file: &File| file_name(file, mistake.map_or(file.index_of(number), |it| it.file));
    json!({
        // A mistake at the very end leads to the last row.
        "number": Some(number.min(history.last)).filter(|number| *number > 0),
        "file": history.file().and_then(name),
        "line": problem.line,
        "column": mistake.map(|mistake| mistake.column),
        "excerpt": mistake.map(|mistake| &mistake.excerpt),
        "code": problem.code,
        "is_warning": problem.is_warning,
        "problem": problem.problem,
        "help": problem.help,
    })
}
