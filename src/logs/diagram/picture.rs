//! What every format draws: lanes, and numbered arrows between them.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexSet;

use super::caption::{Tone, caption, truncate};
use super::remarks::{asked, missing};
use super::rows::{Row, Rows};
use crate::logs::lint::Code;
use crate::logs::timeline::{RecordedQuestion, Role};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// The most agents that get lanes of their own. The rest share one more lane.
pub(crate) const MAX_LANES: usize = 40;
const NAME_COLUMNS: usize = 18;

pub(super) struct Arrow<'a> {
    pub message: &'a Message,
    pub tone: Tone,
    /// The sender's lane.
    pub from: usize,
    /// The receivers' lanes, in order and each once. It is empty if nobody got the message.
    pub to: Vec<usize>,
    /// The index of its question's arrow.
    pub answers: Option<usize>,
    /// It quotes the label of a question that its sender was not asked.
    is_from_bystander: bool,
    /// What is missing, if it is a question that was not answered in full.
    pub missing: Option<String>,
    marks: Vec<Code>,
    delivery: Option<&'a str>,
    /// Whether it is a log's word that an agent left or sent bad text, and no message.
    pub is_incident: bool,
    /// The time of day at which it passed, if that is to be shown.
    pub clock: Option<String>,
    delay: Option<Duration>,
}

impl Arrow<'_> {
    pub fn verb(&self) -> String {
        truncate(self.message.performative().verb(), NAME_COLUMNS)
    }

    pub fn caption(&self, room: usize) -> String {
        caption(self.message, room)
    }

    /// A question's label, or what a reply answers.
    pub fn reference(&self) -> Option<String> {
        if let Some(question) = self.answers {
            let delay = self.delay.map(|delay| format!(", after {:.3} s", delay.as_secs_f64()));
            return Some(format!("re {}{}", question + 1, delay.unwrap_or_default()));
        }
        if let Some(label) = self.message.reply_to() {
            let remark = if self.is_from_bystander { ", not asked" } else { "" };
            return Some(format!("re {}{remark}", truncate(label, NAME_COLUMNS)));
        }
        self.message.is_question().then(|| truncate(self.message.id(), NAME_COLUMNS))
    }

    /// What is odd about its delivery, what is missing, and the codes of what the linter finds.
    pub fn warning(&self) -> Option<String> {
        let marks = self.marks.iter().map(|code| code.as_str());
        let words: Vec<_> =
            self.delivery.into_iter().chain(self.missing.as_deref()).chain(marks).collect();
        (!words.is_empty()).then(|| words.join(", "))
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

pub(super) struct Picture<'a> {
    /// The lanes' names, escaped and cut short.
    pub lanes: Vec<String>,
    pub arrows: Vec<Arrow<'a>>,
    left_out: usize,
}

/// The agents that have lanes, from left to right.
#[derive(Default)]
struct Lanes {
    names: IndexSet<Name>,
    is_crowded: bool,
}

impl Lanes {
    /// The lane of an agent, which gets the next one if it is new.
    fn of(&mut self, name: &Name) -> usize {
        match self.names.get_index_of(name) {
            Some(lane) => lane,
            None if self.names.len() < MAX_LANES => self.names.insert_full(name.clone()).0,
            None => {
                self.is_crowded = true;
                MAX_LANES
            }
        }
    }

    /// The lane that a row's arrow leaves, and the lanes that it points at.
    fn of_row(&mut self, row: &Row, question: Option<&RecordedQuestion>) -> (usize, Vec<usize>) {
        let from = self.of(&row.message.sender().into());
        let mut to: Vec<_> = match question.and_then(|question| asked(question, &row.receivers)) {
            Some(asked) => asked.map(|name| self.of(name)).collect(),
            None => row.receivers.iter().map(|name| self.of(name)).collect(),
        };
        to.sort_unstable();
        to.dedup();
        (from, to)
    }

    fn titles(&self) -> Vec<String> {
        let mut titles: Vec<_> =
            self.names.iter().map(|name| truncate(name.as_str(), NAME_COLUMNS)).collect();
        if self.is_crowded {
            titles.push("(others)".into());
        }
        titles
    }
}

impl<'a> Picture<'a> {
    pub fn of(rows: &'a Rows, last_marks: &HashMap<usize, Code>, shows_times: bool) -> Self {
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
        for row in &rows.shown {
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
                message: &row.message,
                tone: row.incident.unwrap_or(tone),
                from,
                to,
                answers,
                is_from_bystander,
                missing: question.and_then(|question| missing(question, &row.message)),
                marks,
                delivery: row.marks.delivery.as_deref(),
                is_incident: row.incident.is_some(),
                clock: row.time.filter(|_| shows_times).map(Timestamp::clock),
                delay: row.link.and_then(|link| link.delay).filter(|_| shows_times),
            });
        }
        Picture { lanes: lanes.titles(), arrows, left_out: rows.left_out }
    }

    /// The counts that go under the diagram.
    pub fn summary(&self) -> String {
        let count = |is_counted: fn(&Arrow<'_>) -> bool| {
            self.arrows.iter().filter(|arrow| is_counted(arrow)).count()
        };
        let counts = [
            (count(|arrow| !arrow.is_incident), "message", "messages"),
            (count(|arrow| arrow.tone == Tone::Failure), "failure", "failures"),
            (count(|arrow| arrow.missing.is_some()), "question unanswered", "questions unanswered"),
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
