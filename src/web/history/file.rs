//! The history of one or more files. It keeps all of them, with their findings.

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Kind};
use super::notes::Notes;
use super::{History, Source};
use crate::conversation::FACILITATOR;
use crate::logs::diagram::remarks::Incident;
use crate::logs::lint::{Code, Finding, Linter};
use crate::logs::recording::Event;
use crate::logs::report::Unanswered;
use crate::logs::survey::Survey;
use crate::syntax::{Diagnostic, Printable};

#[derive(Default)]
pub(in crate::web) struct File {
    /// Each file's name, after the number of its first entry.
    pub names: Vec<(u64, String)>,
    pub messages: u64,
    pub problems: Notes<Problem>,
    /// The numbers of the questions that had no reply.
    pub unanswered: RoaringTreemap,
    /// Why, for those that the survey has finished with.
    causes: Notes<String>,
}

/// A finding, or a mistake in the file's text. A mistake is a note on the entry after it.
#[derive(Serialize, Deserialize)]
pub(in crate::web) struct Problem {
    pub line: u64,
    pub code: String,
    pub is_warning: bool,
    /// Whether the row shows its code.
    pub marks_row: bool,
    pub problem: String,
    pub help: Option<String>,
    pub mistake: Option<Mistake>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::web) struct Mistake {
    /// Its file's place in `names`.
    pub file: usize,
    pub column: u64,
    /// Its line: what comes before it, itself, and what comes after.
    pub excerpt: [String; 3],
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

    fn add_finding(&mut self, number: u64, finding: Finding) {
        let Finding { line, code, problem, help, .. } = finding;
        // A row says in its own words what its question lacks.
        let marks_row = !matches!(code, Code::Unanswered | Code::UnfinishedStream);
        let (code, is_warning) = (code.as_str().into(), code.is_warning());
        let problem = Problem { line, code, is_warning, marks_row, problem, help, mistake: None };
        self.problems.add(number, problem);
    }

    fn add_mistake(&mut self, number: u64, diagnostic: &Diagnostic) {
        let printable = |text: &str| Printable(text).to_string();
        let mistake = Mistake {
            file: self.index_of(number),
            column: diagnostic.column(),
            excerpt: diagnostic.excerpt().map(printable),
        };
        let problem = Problem {
            line: diagnostic.line(),
            code: "syntax".into(),
            is_warning: diagnostic.is_warning(),
            marks_row: false,
            problem: printable(diagnostic.problem()),
            help: diagnostic.cure().map(printable),
            mistake: Some(mistake),
        };
        self.problems.add(number, problem);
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
                if let Source::File(file) = &mut self.source {
                    file.add_mistake(number, diagnostic);
                }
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
            let number = self.number_at(finding.position);
            if let Source::File(file) = &mut self.source {
                file.add_finding(number, finding);
            }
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
            file.add_finding(self.number_at(finding.position), finding);
        }
        for question in self.survey.open() {
            let number = self.number_at(question.position());
            for failed in self.survey.failures(&question) {
                self.failed.add(number, failed.to_string());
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
