//! What every format draws: lanes, and numbered arrows between them.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexSet;

use super::caption::{Tone, caption, truncate};
use super::remarks::{WAITING, asked, missing};
use super::rows::{Row, Rows};
use crate::logs::lint::Code;
use crate::logs::timeline::{RecordedQuestion, Role};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// The most agents that get lanes of their own. The rest share one more lane.
pub(crate) const MAX_LANES: usize = 40;
const NAME_COLUMNS: usize = 18;

pub(crate) struct Arrow {
    /// Its row's number. Numbers go up from row to row.
    pub number: u64,
    pub message: Message,
    pub tone: Tone,
    /// The sender's lane.
    pub from: usize,
    /// The receivers' lanes, in order and each once. It is empty if nobody got the message.
    pub to: Vec<usize>,
    /// Those of them in which it was only stored.
    pub stored: Vec<usize>,
    /// Whether the facilitator did not pass it on.
    pub is_stopped: bool,
    /// The number of its question.
    pub answers: Option<u64>,
    /// It quotes the label of a question that its sender was not asked.
    pub is_from_bystander: bool,
    /// What is odd about its delivery or its end.
    pub remarks: Vec<String>,
    /// What is missing, if it is a question that was not answered in full.
    pub missing: Option<String>,
    /// The codes of what the linter finds.
    pub marks: Vec<String>,
    /// Whether it is a log's word that an agent left or sent bad text, and no message.
    pub is_incident: bool,
    /// The time of day at which it passed, if that is to be shown.
    pub clock: Option<String>,
    pub delay: Option<Duration>,
}

impl Arrow {
    /// A message from the lane `from` to nobody, of which there is nothing more to say.
    pub fn new(number: u64, message: Message, tone: Tone, from: usize) -> Self {
        Arrow {
            number,
            message,
            tone,
            from,
            to: Vec::new(),
            stored: Vec::new(),
            is_stopped: false,
            answers: None,
            is_from_bystander: false,
            remarks: Vec::new(),
            missing: None,
            marks: Vec::new(),
            is_incident: false,
            clock: None,
            delay: None,
        }
    }

    pub fn verb(&self) -> String {
        truncate(self.message.performative().verb(), NAME_COLUMNS)
    }

    pub fn caption(&self, room: usize) -> String {
        caption(&self.message, room)
    }

    /// A question's label, or what a reply answers.
    pub fn reference(&self) -> Option<String> {
        if let Some(question) = self.answers {
            let delay = self.delay.map(|delay| format!(", after {:.3} s", delay.as_secs_f64()));
            return Some(format!("re {question}{}", delay.unwrap_or_default()));
        }
        if let Some(label) = self.message.reply_to() {
            let remark = if self.is_from_bystander { ", not asked" } else { "" };
            return Some(format!("re {}{remark}", truncate(label, NAME_COLUMNS)));
        }
        self.message.is_question().then(|| truncate(self.message.id(), NAME_COLUMNS))
    }

    /// What is odd about its delivery, what is missing, and the codes of what the linter finds.
    pub fn warning(&self) -> Option<String> {
        let words = self.remarks.iter().chain(&self.missing).chain(&self.marks);
        let words: Vec<_> = words.map(String::as_str).collect();
        (!words.is_empty()).then(|| words.join(", "))
    }

    fn is_waiting(&self) -> bool {
        self.missing.as_deref() == Some(WAITING)
    }

    /// The first and last lanes that it touches.
    pub fn span(&self) -> (usize, usize) {
        let first = self.to.first().map_or(self.from, |to| self.from.min(*to));
        let last = self.to.last().map_or(self.from, |to| self.from.max(*to));
        (first, last)
    }

    pub fn is_reply(&self) -> bool {
        self.answers.is_some() || self.message.reply_to().is_some()
    }
}

pub(super) struct Picture {
    /// The lanes' names, escaped and cut short.
    pub lanes: Vec<String>,
    pub arrows: Vec<Arrow>,
    pub left_out: usize,
}

/// The agents that have lanes, from left to right.
#[derive(Default)]
pub(crate) struct Lanes {
    names: IndexSet<Name>,
    is_crowded: bool,
}

impl Lanes {
    /// The lane of an agent, which gets the next one if it is new.
    pub fn of(&mut self, name: &Name) -> usize {
        match self.names.get_index_of(name) {
            Some(lane) => lane,
            None if self.names.len() < MAX_LANES => self.names.insert_full(name.clone()).0,
            None => {
                self.is_crowded = true;
                MAX_LANES
            }
        }
    }

    /// The lanes of some agents, in order and each once.
    pub fn of_all<'a>(&mut self, names: impl IntoIterator<Item = &'a Name>) -> Vec<usize> {
        let mut lanes: Vec<_> = names.into_iter().map(|name| self.of(name)).collect();
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    /// The lanes in which a message was only stored.
    pub fn only_stored(&mut self, receivers: &[Name], stored_for: &[Name]) -> Vec<usize> {
        let mut lanes = self.of_all(stored_for);
        if !lanes.is_empty() {
            let reached = self.of_all(receivers.iter().filter(|name| !stored_for.contains(name)));
            lanes.retain(|lane| !reached.contains(lane));
        }
        lanes
    }

    /// The lane that a row's arrow leaves, and the lanes that it points at.
    fn of_row(&mut self, row: &Row, question: Option<&RecordedQuestion>) -> (usize, Vec<usize>) {
        let from = self.of(&row.message.sender().into());
        let to = match question.and_then(|question| asked(question, &row.receivers)) {
            Some(asked) => self.of_all(asked),
            None => self.of_all(&row.receivers),
        };
        (from, to)
    }

    pub(super) fn titles(&self) -> Vec<String> {
        let mut titles: Vec<_> =
            self.names.iter().map(|name| truncate(name.as_str(), NAME_COLUMNS)).collect();
        if self.is_crowded {
            titles.push("(others)".into());
        }
        titles
    }
}

impl Picture {
    pub fn of(rows: &Rows, last_marks: &HashMap<usize, Code>, shows_times: bool) -> Self {
        let mut lanes = Lanes::default();
        // Lanes are in the order of the talk, and not of who happened to register first.
        for row in rows
            .shown
            .iter()
            .filter(|row| row.incident.unwrap_or(Tone::of(&row.message)) != Tone::Routine)
        {
            lanes.of_row(row, rows.question(row).as_deref());
        }
        let mut arrows = Vec::new();
        for (number, row) in (1..).zip(&rows.shown) {
            let question = rows.question(row);
            let question = question.as_deref();
            let (from, to) = lanes.of_row(row, question);
            let is_from_bystander = row.link.is_some_and(|link| link.role == Role::Bystander);
            let (tone, answers) = Tone::of_linked(&row.message, row.link);
            let answers = answers.and_then(|position| rows.index_of(position));
            let mut marks = row.marks.codes.clone();
            if row.incident.is_none() {
                marks.extend(last_marks.get(&row.marks.position));
            }
            arrows.push(Arrow {
                to,
                stored: lanes.only_stored(&row.receivers, &row.marks.stored_for),
                is_stopped: row.marks.is_stopped,
                answers: answers.map(|index| index as u64 + 1),
                is_from_bystander,
                remarks: row.marks.delivery.clone(),
                missing: question.and_then(|question| missing(question, &row.message)),
                marks: marks.iter().map(|code| code.as_str().into()).collect(),
                is_incident: row.incident.is_some(),
                clock: row.time.filter(|_| shows_times).map(Timestamp::clock),
                delay: row.link.and_then(|link| link.delay).filter(|_| shows_times),
                ..Arrow::new(number, row.message.clone(), row.incident.unwrap_or(tone), from)
            });
        }
        Picture { lanes: lanes.titles(), arrows, left_out: rows.left_out }
    }

    /// The counts that go under the diagram.
    pub fn summary(&self) -> String {
        let count = |is_counted: fn(&Arrow) -> bool| {
            self.arrows.iter().filter(|arrow| is_counted(arrow)).count()
        };
        let counts = [
            (count(|arrow| !arrow.is_incident), "message", "messages"),
            (count(|arrow| arrow.tone == Tone::Failure), "failure", "failures"),
            (count(Arrow::is_waiting), "question waiting", "questions waiting"),
            (
                count(|arrow| arrow.missing.is_some() && !arrow.is_waiting()),
                "question unanswered",
                "questions unanswered",
            ),
            (count(|arrow| !arrow.marks.is_empty()), "marked by lint", "marked by lint"),
            (self.left_out, "more left out", "more left out"),
        ];
        let mut parts = Vec::new();
        for (count, singular, plural) in counts {
            match count {
                0 => {}
                1 => parts.push(format!("1 {singular}")),
                _ => parts.push(format!("{count} {plural}")),
            }
        }
        if parts.is_empty() { "no messages".into() } else { parts.join(", ") }
    }
}
