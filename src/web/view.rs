//! The page for a log or transcript.

mod routes;

use serde_json::{Value, json};

use super::describe::{self, MAX_LISTED, list, printable};
use super::history::History;
use crate::conversation::FACILITATOR;
use crate::logs::diagram::remarks::Incident;
use crate::logs::lint::{Finding, Linter};
use crate::logs::recording::Event;
use crate::logs::report::{AgentRow, Report, Reporter};
use crate::net::Error;
use crate::net::http::Port;
use crate::syntax::{Diagnostic, Name};

const MAX_ENTRIES: usize = 2_000_000;
const MAX_BYTES: usize = 2 << 30;
/// About what a finding takes, with its texts.
const FINDING_BYTES: usize = 600;

/// Shows a recording in a browser, with its `lint` findings and its report.
///
/// It holds 2,000,000 messages or 2 GiB of them, and says how many more there were.
pub struct Viewer {
    title: String,
    history: History,
    linter: Linter,
    reporter: Reporter,
    /// The first mistakes in the file's text, and how many there are in all.
    mistakes: (Vec<Value>, usize),
    findings: usize,
    messages: u64,
    bytes: usize,
    left_out: u64,
}

impl std::fmt::Debug for Viewer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Viewer").field("title", &self.title).finish_non_exhaustive()
    }
}

impl Viewer {
    /// A viewer with nothing to show yet. `title` is usually the file's name.
    pub fn new(title: &str) -> Self {
        Viewer {
            title: printable(title),
            history: History::default(),
            linter: Linter::new(),
            reporter: Reporter::new(),
            mistakes: (Vec::new(), 0),
            findings: 0,
            messages: 0,
            bytes: 0,
            left_out: 0,
        }
    }

    /// Has `linter` make the findings, with its declarations. Call it before `add`.
    #[must_use]
    pub fn linter(self, linter: Linter) -> Self {
        Viewer { linter, ..self }
    }

    /// Takes the recording's next event.
    pub fn add(&mut self, event: Event) {
        self.reporter.add(&event);
        let findings = self.linter.add(&event);
        self.messages += u64::from(matches!(event, Event::Message(_)));
        let count = self.history.entries.len();
        let number = count as u64 + 1;
        match event {
            Event::Diagnostic(diagnostic) => self.add_mistake(&diagnostic),
            event if count >= MAX_ENTRIES || self.bytes >= MAX_BYTES => {
                self.left_out += u64::from(matches!(event, Event::Message(_)));
            }
            Event::Message(record) => {
                let receivers = record.receivers.as_deref().unwrap_or_default();
                self.bytes += record.message.weight() + size_of_val::<[Name]>(receivers);
                self.history.add_message(number, record, None);
            }
            Event::Exit { agent, .. } if agent == FACILITATOR => {}
            Event::Exit { agent, time, line } => {
                self.history.add_incident(number, Incident::Left(&agent), time, line);
            }
            Event::Gap { line } => self.history.add_incident(number, Incident::Gap, None, line),
            Event::BadText { agent, text, time, line } => {
                self.bytes += text.len();
                self.history.add_incident(number, Incident::BadText(&agent, &text), time, line);
            }
        }
        for finding in findings {
            self.add_finding(finding);
        }
    }

    /// Serves the page at `address`, which is `HOST:PORT` on loopback, for as long as the tokio
    /// runtime lasts. Returns its URL, whose path is a secret without which nothing is served.
    pub async fn start(mut self, address: &str) -> Result<String, Error> {
        let port = Port::bind(address, false).await.map_err(|error| match error {
            Error::Options(_) => Error::Options(format!(
                "anyone who can reach {address} could read the recording; use a loopback address, such as 127.0.0.1:0"
            )),
            error => error,
        })?;
        for finding in std::mem::take(&mut self.linter).unfinished() {
            self.add_finding(finding);
        }
        let report = std::mem::take(&mut self.reporter).finish();
        let summary = self.summary(&report);
        // Every user of this machine can reach the port.
        let path = format!("/{}/", uuid::Uuid::new_v4().simple());
        let url = format!("http://{}{path}", port.address);
        tokio::spawn(port.serve(routes::under(&path, self.history, summary), None));
        Ok(url)
    }

    fn add_mistake(&mut self, diagnostic: &Diagnostic) {
        let (listed, count) = &mut self.mistakes;
        *count += 1;
        if listed.len() < MAX_LISTED {
            listed.push(json!({
                "line": diagnostic.line(),
                "code": "syntax",
                "is_warning": diagnostic.is_warning(),
                "problem": printable(diagnostic.problem()),
            }));
        }
    }

    fn add_finding(&mut self, finding: Finding) {
        self.findings += 1;
        if let Some(entry) = self.history.message_at(finding.position) {
            self.bytes += FINDING_BYTES;
            entry.findings.push(finding);
        }
    }

    /// The lists beside the diagram.
    fn summary(&self, report: &Report) -> Value {
        let entries = &self.history.entries;
        // A report knows a question by its line, on which other messages may start too.
        let number_at = |line: u64, label: &Option<String>| {
            let from = entries.partition_point(|entry| entry.record.line < line);
            let mut on_line = entries[from..].iter().take_while(|entry| entry.record.line == line);
            let first = on_line.clone().next();
            let entry = on_line.find(|entry| {
                self.history.question(entry).is_some_and(|question| {
                    label.as_ref().is_none_or(|label| question.label == label.as_str())
                })
            });
            entry.or(first).map(|entry| entry.number)
        };
        let findings = entries.iter().flat_map(|entry| {
            entry.findings.iter().map(|finding| describe::finding(finding, entry.number))
        });
        let (mistakes, mistake_count) = &self.mistakes;
        let agents = report.agents.iter();
        let agents =
            agents.map(|row| json!(AgentRow { name: printable(&row.name), ..row.clone() }));
        let slowest = report.slowest.iter().map(|slow| {
            json!({
                "number": number_at(slow.line, &slow.label),
                "line": slow.line,
                "asker": printable(&slow.asker),
                "responder": printable(&slow.responder),
                "milliseconds": slow.ms,
            })
        });
        let unanswered = report.unanswered.iter().map(|open| {
            let number = number_at(open.line, &open.label);
            json!({"number": number, "line": open.line, "words": printable(&open.to_string())})
        });
        let failed = report.failed.iter().map(|failed| {
            let number = number_at(failed.line, &failed.label);
            json!({"number": number, "line": failed.line, "words": printable(&failed.to_string())})
        });
        json!({
            "file": {"title": self.title, "messages": self.messages, "left_out": self.left_out},
            "findings": list(mistakes.iter().cloned().chain(findings), mistake_count + self.findings),
            "unanswered": list(unanswered, report.unanswered.len()),
            "failed": list(failed, report.failed.len() + report.more_failed as usize),
            "slowest": list(slowest, report.slowest.len()),
            "report": list(agents, report.agents.len()),
        })
    }
}
