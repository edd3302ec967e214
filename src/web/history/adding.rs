//! Turns events into entries, and keeps what the survey says of them.

use super::entry::{Entry, Kind, Tie};
use super::outcome::{Outcome, PartOutcome};
use super::{History, Source};
use crate::conversation::FACILITATOR;
use crate::facilitator::Progress;
use crate::logs::diagram::Tone;
use crate::logs::diagram::remarks::{self, Incident, Stopped};
use crate::logs::recording::{Event, Record};
use crate::logs::report::failures;
use crate::logs::survey::{Seen, Stray};
use crate::logs::timeline::{self, RecordedQuestion};
use crate::message::{Slot, Timestamp};
use crate::syntax::Name;
use crate::web::state::protocol_run;

impl History {
    /// Gives a message to the survey. Returns its entry, which has yet to be added.
    pub(super) fn read_message(&mut self, number: u64, record: &Record) -> (Entry, Seen) {
        let message = &record.message;
        let receivers = record.receivers.as_deref().unwrap_or_default();
        let cause =
            self.causes.add(&timeline::Record::new(message, receivers), self.survey.timeline());
        let seen = self.survey.add(&Event::Message(record.clone()));
        let position = seen.position;
        if self.number_at(position) != number {
            self.numbers.insert(position, number);
        }
        let is_question = self.survey.question(position).is_some()
            || self.survey.ended().any(|question| question.position() == position);
        let mut entry = Entry::new(number, Kind::Message { position, is_question }, record);
        entry.tie = seen.link.map(|link| Tie {
            number: self.number_at(link.to),
            role: link.role,
            delay: link.delay,
            is_lost: self.survey.question(link.to).is_some_and(|question| {
                self.survey.timeline().has_left_since(&question.asker, link.to)
                    && record.receivers.as_ref().is_some_and(|all| !all.contains(&question.asker))
            }),
        });
        if let (None, Some(cause)) = (entry.tie, cause) {
            entry.cause = Some(self.number_at(cause.position));
            entry.is_cause_a_guess = cause.is_guess;
        }
        entry.receivers = self.likely_receivers(record, entry.tie);
        entry.stopped = Stopped::in_log(record, entry.tie.map(|tie| tie.role));
        entry.is_routine = remarks::is_routine(message);
        let text = message.indexed();
        let conversation = text.text(Slot::Conversation).or(text.text(Slot::ConversationId));
        entry.conversation = conversation.map(String::from);
        (entry, seen)
    }

    /// The entry of an incident. The survey must not have been told of it yet.
    pub(super) fn read_incident(
        &self,
        number: u64,
        incident: Incident<'_>,
        time: Option<Timestamp>,
        line: u64,
    ) -> Entry {
        let kind = match incident {
            Incident::Left(_) => Kind::Left,
            Incident::BadText(..) => Kind::BadText,
            Incident::Gap => Kind::Gap,
        };
        let timeline = self.survey.timeline();
        let (message, tone) = incident.describe(timeline);
        let mut entry = Entry::new(number, kind, &Record::new(message, None, time, line));
        entry.is_routine = tone == Tone::Routine && !timeline.is_waiting(&entry.sender);
        entry.cause = incident.owed(timeline).map(|position| self.number_at(position));
        entry
    }

    /// Adds an entry, with the moves that it made in runs of protocols.
    pub(super) fn push(&mut self, mut entry: Entry, moves: &[Progress]) {
        if !entry.is_message() {
            self.causes.interrupt();
        }
        entry.is_routine &= entry.stopped.is_none();
        entry.runs = moves.iter().map(|progress| progress.run).collect();
        entry.progress = moves.first().map(|progress| protocol_run(progress).to_string());
        if let Some(tie) = entry.tie.filter(|tie| self.kept().contains(tie.number)) {
            self.replies.insert((tie.number, entry.number));
        }
        self.last = entry.number;
        self.entries.push(entry.number, entry);
    }

    /// Keeps what became of the questions that the last event has ended.
    pub(super) fn note_endings(&mut self, stray: Option<(usize, Stray)>) {
        for question in self.survey.ended() {
            let number = self.number_at(question.position());
            let Some(entry) = self.entry(number) else { continue };
            let mut outcome = Outcome::of(&question, &entry.record.unpack());
            if question.is_forgotten && outcome.missing.is_some() {
                outcome.missing = Some("end not known".into());
            }
            self.outcomes.add(number, outcome);
            if let Some(words) = why_failed(&question) {
                self.failed.add(number, words);
            }
            if let (Source::File(file), false) = (&mut self.source, question.is_forgotten)
                && let Some(unanswered) = self.survey.unanswered(&question)
            {
                file.add_unanswered(number, &unanswered);
            }
        }
        self.note_afterword();
        self.note_stray(stray);
    }

    /// Keeps what the last message has added to a question that had ended.
    fn note_afterword(&mut self) {
        let Some(afterword) = self.survey.timeline().afterword() else { return };
        let (number, name) = (self.number_at(afterword.position), &afterword.responder);
        if self.kept().contains(number)
            && let Some(question) = self.survey.question(afterword.position)
            && let Some(part) = question.part(name.as_str())
        {
            self.afterwords.add(number, PartOutcome::of(name, part, question.is_settled()));
        }
    }

    /// Lists a request that has no label and reached nobody.
    pub(super) fn note_stray(&mut self, stray: Option<(usize, Stray)>) {
        let Some((position, stray)) = stray else { return };
        let number = self.number_at(position);
        match (stray, &mut self.source) {
            _ if !self.entries.keys().contains(number) => {}
            (Stray::Failed(failed), _) => self.failed.add(number, failed.to_string()),
            (Stray::Unanswered(stray), Source::File(file)) => file.add_unanswered(number, &stray),
            (Stray::Unanswered(_), Source::Live(_)) => {}
        }
    }

    /// Who got a message, or else for whom it was meant.
    fn likely_receivers(&self, record: &Record, tie: Option<Tie>) -> Option<Vec<String>> {
        if let Some(known) = &record.receivers {
            return Some(known.iter().map(Name::to_string).collect());
        }
        let message = &record.message;
        let asker = || Some(self.entry(tie?.number)?.sender.clone());
        let facilitator = || message.verb().sets_up().then(|| FACILITATOR.into());
        Some(vec![message.recipient().map(String::from).or_else(asker).or_else(facilitator)?])
    }
}

/// Each way in which a question has failed, if it has.
pub(super) fn why_failed(question: &RecordedQuestion) -> Option<String> {
    let ways: Vec<_> = failures(question).iter().map(ToString::to_string).collect();
    (!ways.is_empty()).then(|| ways.join("; "))
}
