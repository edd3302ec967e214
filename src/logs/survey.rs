//! One pass over traffic that gives its pairing, its findings and its counts, from one timeline.

use std::borrow::Cow;

use super::lint::{Finding, Linter};
use super::recording::Event;
use super::report::{AgentRow, SlowReply, Tally, Unanswered};
use super::timeline::{Limits, Link, RecordedQuestion, Timeline};
use crate::facilitator::Progress;

pub(crate) use super::report::Stray;

/// What one event came to.
#[derive(Debug)]
pub(crate) struct Seen {
    /// The message's position. Any other event has that of the next message.
    pub position: usize,
    pub link: Option<Link>,
    /// Some may be about earlier messages.
    pub findings: Vec<Finding>,
    /// Each run that it has moved, as it is now.
    pub moves: Vec<Progress>,
    /// An earlier request with no label that reached nobody, with its position.
    pub stray: Option<(usize, Stray)>,
}

/// A linter and a report's counts, in bounded memory. It is for a caller that keeps the messages,
/// so it may remember no more of a question's text than its verb.
#[derive(Debug)]
pub(crate) struct Survey {
    linter: Linter,
    tally: Tally,
}

impl Survey {
    /// A survey with room for two million open questions.
    pub fn of_file(linter: Linter) -> Self {
        Self::with_limits(linter, Limits::FILE)
    }

    /// A survey with room for a hundred thousand open questions.
    pub fn live(linter: Linter) -> Self {
        Self::with_limits(linter, Limits::SMALL)
    }

    fn with_limits(linter: Linter, limits: Limits) -> Self {
        let linter = linter.with_limits(Limits { keeps_text: false, ..limits });
        Survey { linter, tally: Tally::default() }
    }

    pub fn add(&mut self, event: &Event) -> Seen {
        let position = self.linter.next_position();
        let (findings, moves) = self.linter.add_with_moves(event);
        let stray = self.tally.add(event, &self.linter.threads);
        Seen { position, link: self.linter.last_link, findings, moves, stray }
    }

    /// Counts the questions that are still open at the end of a file. Returns the last message, if
    /// it is a stray request.
    pub fn finish(&mut self) -> Option<(usize, Stray)> {
        self.tally.finish(&self.linter.threads.timeline)
    }

    pub fn timeline(&self) -> &Timeline {
        &self.linter.threads.timeline
    }

    /// As [`Timeline::ended`].
    pub fn ended(&self) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        self.timeline().ended()
    }

    /// As [`Timeline::questions`].
    pub fn open(&self) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        self.timeline().questions()
    }

    /// As [`Timeline::question`].
    pub fn question(&self, position: usize) -> Option<Cow<'_, RecordedQuestion>> {
        self.timeline().question(position)
    }

    /// As [`Tally::unanswered`].
    pub fn unanswered(&self, question: &RecordedQuestion) -> Option<Unanswered> {
        self.tally.unanswered(question)
    }

    /// As [`Linter::unfinished`].
    pub fn unfinished(&self) -> impl Iterator<Item = Finding> {
        self.linter.unfinished()
    }

    /// As [`Tally::agents`].
    pub fn agents(&self) -> Vec<AgentRow> {
        self.tally.agents()
    }

    /// The counts as they would be if nothing more came.
    pub fn agents_if_finished(&self) -> Vec<AgentRow> {
        let mut tally = self.tally.clone();
        tally.finish(self.timeline());
        tally.agents()
    }

    /// As [`Tally::has_left`].
    pub fn has_left(&self, agent: &str) -> bool {
        self.tally.has_left(agent)
    }

    /// As [`Tally::slowest`].
    pub fn slowest(&self) -> impl Iterator<Item = (usize, &SlowReply)> {
        self.tally.slowest()
    }

    /// As [`Linter::forgotten`].
    pub fn forgotten(&self) -> u64 {
        self.linter.forgotten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::lint::Code;
    use crate::logs::recording::Recording;
    use crate::logs::report::Reporter;
    use crate::logs::transcript::Transcript;

    fn events(text: &str) -> impl Iterator<Item = Event> {
        Recording::new(Transcript::new(text.as_bytes())).map(Result::unwrap)
    }

    fn small() -> Survey {
        let limits = Limits { open_bytes: 50_000, spent_bytes: 5_000, ..Limits::FILE };
        Survey::with_limits(Linter::new(), limits)
    }

    fn ask(n: usize) -> String {
        format!("(ask-one :sender a :receiver b{n} :reply-with q{n})\n")
    }

    #[test]
    fn one_pass_says_what_lint_and_report_say() {
        let text = include_str!("../../examples/mistakes.kqml");
        let (mut survey, mut reporter) = (Survey::of_file(Linter::new()), Reporter::new());
        let mut findings = Vec::new();
        for event in events(text) {
            findings.extend(survey.add(&event).findings);
            reporter.add(&event);
        }
        survey.finish();
        findings.extend(survey.unfinished());
        findings.sort_by_key(|finding| finding.line);
        let words = |it: &Finding| (it.line, it.problem.clone(), it.help.clone());
        let alone = Linter::new().check(events(text).map(Ok::<_, ()>)).unwrap();
        assert!(alone.len() > 3 && findings.iter().map(words).eq(alone.iter().map(words)));
        assert_eq!(survey.agents(), reporter.finish().agents);
    }

    #[test]
    fn an_open_question_outlasts_any_number_that_end_and_each_ends_once() {
        let answer = |n| format!("(tell :sender b{n} :receiver a :in-reply-to q{n})\n");
        let text = ask(0) + &String::from_iter((1..500).map(|n| ask(n) + &answer(n))) + &answer(0);
        let (mut survey, mut ended) = (small(), Vec::new());
        for event in events(&text) {
            assert_eq!(survey.add(&event).findings, []);
            ended.extend(survey.ended().map(|question| question.position()));
        }
        assert_eq!(ended, Vec::from_iter((1..999).step_by(2).chain([0])));
        assert!(survey.question(1).is_none() && survey.forgotten() == 0);
    }

    #[test]
    fn what_is_forgotten_is_counted_and_never_blamed() {
        let text = String::from_iter((0..500).map(ask)) + "(tell :sender b0 :in-reply-to q0)";
        let (mut survey, mut told) = (small(), 0);
        for event in events(&text) {
            assert_eq!(survey.add(&event).findings, []);
            told += survey.ended().filter(|question| question.is_forgotten).count() as u64;
        }
        let kept = survey.unfinished().filter(|it| it.code == Code::Unanswered).count() as u64;
        assert!((90..120).contains(&kept), "{kept}");
        assert_eq!([told, survey.forgotten(), survey.tally.forgotten], [500 - kept; 3]);
    }
}
