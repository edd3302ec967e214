//! The history of one or more files. It keeps all of them, with their findings.

use roaring::RoaringTreemap;

use super::adding::why_failed;
use super::entry::{Entry, Kind};
use super::notes::Notes;
use super::{History, Problem, Source};
use crate::conversation::FACILITATOR;
use crate::logs::diagram::remarks::Incident;
use crate::logs::lint::Linter;
use crate::logs::recording::Event;
use crate::logs::report::Unanswered;
use crate::logs::survey::Survey;

#[derive(Default)]
pub(in crate::web) struct File {
    /// Each file's name, after the number of its first entry.
    pub names: Vec<(u64, String)>,
    pub messages: u64,
    /// The numbers of the questions that had no reply.
    pub unanswered: RoaringTreemap,
    /// Why, for those that the survey has finished with.
    causes: Notes<String>,
}

impl File {
    /// The place in `names` of the file that has this entry.
    pub fn index_of(&self, number: u64) -> usize {
        self.names.partition_point(|(first, _)| *first <= number).saturating_sub(1)
    }

    pub(super) fn add_unanswered(&mut self, number: u64, unanswered: &Unanswered) {
        self.unanswered.insert(number);
        self.causes.add(number, unanswered.to_string());
    }
}

impl History {
    pub fn of_file(name: &str, linter: Linter) -> Self {
        let mut history = History::new(Survey::of_file(linter), Source::File(File::default()));
        history.begin_file(name);
        history
    }

    /// Notes that the events from now on are this file's.
    pub fn begin_file(&mut self, name: &str) {
        if let Source::File(file) = &mut self.source {
            file.names.push((self.last + 1, name.into()));
        }
    }

    /// Adds a file's next event.
    pub fn add_event(&mut self, event: &Event) {
        let number = self.last + 1;
        let incident =
            |incident, time, line| Some(self.read_incident(number, incident, time, line));
        let entry = match event {
            Event::Diagnostic(diagnostic) => {
                let file = self.file().map_or(0, |file| file.index_of(number));
                self.problems.add(number, Problem::of_mistake(file, diagnostic));
                return;
            }
            Event::Message(_) => None,
            Event::Exit { agent, .. } if *agent == FACILITATOR => None,
            Event::Exit { agent, time, line } => incident(Incident::Left(agent), *time, *line),
            Event::BadText { agent, text, time, line } => {
                incident(Incident::BadText(agent, text), *time, *line)
            }
            Event::Gap { line } => incident(Incident::Gap, None, *line),
        };
        let (entry, seen) = if let Event::Message(record) = event {
            let (entry, seen) = self.read_message(number, record);
            (Some(entry), seen)
        } else {
            (entry, self.survey.add(event))
        };
        if let Some(entry) = entry {
            if entry.kind == Kind::Gap {
                self.gaps.insert(number, 0);
            }
            self.push(entry, &seen.moves);
        }
        self.note_endings(seen.stray);
        for finding in seen.findings {
            self.problems.add(self.number_at(finding.position), Problem::of_finding(finding));
        }
        if let (Source::File(file), Event::Message(_)) = (&mut self.source, event) {
            file.messages += 1;
        }
    }

    /// Lists what is wrong now that nothing more will come.
    pub fn finish(&mut self) {
        let stray = self.survey.finish();
        self.note_stray(stray);
        let Source::File(file) = &mut self.source else { return };
        let mut file = std::mem::take(file);
        for finding in self.survey.unfinished() {
            self.problems.add(self.number_at(finding.position), Problem::of_finding(finding));
        }
        for question in self.survey.open() {
            let number = self.number_at(question.position());
            if let Some(words) = why_failed(&question) {
                self.failed.add(number, words);
            }
            if self.survey.unanswered(&question).is_some() {
                file.unanswered.insert(number);
            }
        }
        self.source = Source::File(file);
    }

    /// Who asked whom in a file's entry, and why no reply came.
    pub fn why_unanswered(&self, entry: &Entry) -> Option<String> {
        if let Some(cause) = self.file()?.causes.of(entry.number).next() {
            return Some(cause.to_string());
        }
        let Kind::Message { position, .. } = entry.kind else { return None };
        Some(self.survey.unanswered(&*self.survey.question(position)?)?.to_string())
    }
}
