//! What every format draws: lanes, and numbered arrows between them.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::caption::{Tone, caption, fitted};
use super::story::Story;
use crate::message::Message;
use crate::syntax::Name;

/// Agents after these share one more lane.
const MAX_LANES: usize = 40;
const NAME_COLUMNS: usize = 18;

pub(super) struct Arrow<'a> {
    pub message: &'a Message,
    pub tone: Tone,
    pub from: usize,
    /// In order, each once. It is empty if nobody got the message.
    pub to: Vec<usize>,
    /// The index of its question's arrow.
    pub answers: Option<usize>,
    /// What is missing, if it is a question that was not answered in full.
    pub missing: Option<String>,
}

impl Arrow<'_> {
    pub fn verb(&self) -> String {
        fitted(self.message.performative().verb(), NAME_COLUMNS)
    }

    pub fn caption(&self, room: usize) -> String {
        caption(self.message, room)
    }

    /// A question's label, or what a reply answers.
    pub fn tie(&self) -> Option<String> {
        let label = |label| fitted(label, NAME_COLUMNS);
        let answers = self.answers.map(|question| (question + 1).to_string());
        let answers =
            answers.or(self.message.reply_to().map(label)).map(|question| format!("re {question}"));
        answers.or_else(|| self.message.is_question().then(|| label(self.message.id())))
    }

    /// The first and last lanes that it touches.
    pub fn span(&self) -> (usize, usize) {
        self.to
            .iter()
            .fold((self.from, self.from), |(first, last), to| (first.min(*to), last.max(*to)))
    }

    pub fn is_reply(&self) -> bool {
        self.message.reply_to().is_some()
    }
}

pub(super) struct Picture<'a> {
    /// Safe to show, and short.
    pub lanes: Vec<String>,
    pub arrows: Vec<Arrow<'a>>,
    left_out: usize,
}

impl<'a> Picture<'a> {
    pub fn of(story: &'a Story) -> Self {
        let (mut names, mut is_crowded) = (IndexSet::<Name>::new(), false);
        let mut lane = |name: &Name| match names.get_index_of(name) {
            Some(lane) => lane,
            None if names.len() < MAX_LANES => names.insert_full(name.clone()).0,
            None => {
                is_crowded = true;
                MAX_LANES
            }
        };
        // Lanes are in the order of the talk, and not of who happened to register first.
        for (_, step) in story.shown().filter(|(_, step)| Tone::of(&step.message) != Tone::Routine)
        {
            [step.message.sender().into()].iter().chain(&step.to).for_each(|name| _ = lane(name));
        }
        let (mut arrows, mut index_of) = (Vec::new(), HashMap::new());
        for (place, step) in story.shown() {
            let from = lane(&step.message.sender().into());
            let mut to: Vec<_> = step.to.iter().map(&mut lane).collect();
            to.sort_unstable();
            to.dedup();
            let missing = story.silent(step).map(|silent| match &silent[..] {
                [] => "no answer".into(),
                _ => format!(
                    "no answer from {}",
                    fitted(
                        &silent
                            .iter()
                            .take(20)
                            .map(|name| name.as_str())
                            .collect::<Vec<_>>()
                            .join(", "),
                        30
                    )
                ),
            });
            let answers = step.answers.and_then(|question| index_of.get(&question).copied());
            index_of.insert(place, arrows.len());
            arrows.push(Arrow {
                message: &step.message,
                tone: Tone::of(&step.message),
                from,
                to,
                answers,
                missing,
            });
        }
        let lanes = names
            .iter()
            .map(|name| fitted(name.as_str(), NAME_COLUMNS))
            .chain(is_crowded.then(|| "(others)".into()));
        Picture { lanes: lanes.collect(), arrows, left_out: story.left_out }
    }

    /// The counts that go under the diagram.
    pub fn summary(&self) -> String {
        let count = |is_counted: fn(&Arrow<'_>) -> bool| {
            self.arrows.iter().filter(|arrow| is_counted(arrow)).count()
        };
        let counts = [
            (self.arrows.len(), "message", "messages"),
            (count(|arrow| arrow.tone == Tone::Failure), "failure", "failures"),
            (count(|arrow| arrow.missing.is_some()), "question unanswered", "questions unanswered"),
            (self.left_out, "more left out", "more left out"),
        ];
        let said = counts.iter().filter(|(count, ..)| *count > 0);
        let said: Vec<_> = said
            .map(|(count, one, many)| format!("{count} {}", if *count == 1 { one } else { many }))
            .collect();
        if said.is_empty() { "no messages".into() } else { said.join(", ") }
    }
}
