//! The history of a running facilitator.

use super::entry::{Entry, Routing};
use super::eviction::Eviction;
use super::outcome::Outcome;
use super::{History, Problem, Source};
use crate::facilitator::{Seen, Sighting, Trace, Via};
use crate::logs::diagram::remarks::{Incident, Stopped, WAITING};
use crate::logs::lint::{Code, Finding, Linter};
use crate::logs::recording::Event;
use crate::logs::survey::Survey;
use crate::logs::timeline::Role;
use crate::message::Timestamp;

pub(super) struct Live {
    pub eviction: Eviction,
    /// Whether it has been told of every message that an agent may reply to.
    is_whole: bool,
}

impl Live {
    /// What a question lacks, given whether its asker `has_left`. Only the facilitator knows whether it is still open.
    pub fn missing(
        &self,
        entry: &Entry,
        outcome: Option<&Outcome>,
        has_left: bool,
    ) -> Option<String> {
        let lack = outcome.and_then(|outcome| outcome.missing.clone());
        if self.eviction.is_open(entry.number) {
            let is_owed = lack.is_some() || !outcome.is_some_and(|it| it.is_standing);
            return is_owed.then(|| WAITING.into());
        }
        lack.map(
            |lack| if has_left && lack == "no answer" { lack + ": the asker left" } else { lack },
        )
    }
}

impl History {
    /// A history that drops its oldest entries when it takes more than `max_bytes`. It `is_whole`
    /// unless there is mail from before it began.
    pub fn live(max_bytes: usize, is_whole: bool) -> Self {
        let live = Live { eviction: Eviction::new(max_bytes), is_whole };
        History::new(Survey::live(Linter::new()), Source::Live(live))
    }

    /// Adds what the facilitator has seen.
    pub fn add_sighting(&mut self, Sighting { number, at, seen }: Sighting) {
        let Source::Live(live) = &mut self.source else { return };
        match seen {
            Seen::Message(trace) => {
                live.eviction.note_message(number, trace.opens_question, trace.is_pinned);
                self.add_trace(number, at, &trace);
            }
            Seen::Exit(agent) => {
                let entry = self.read_incident(number, Incident::Left(&agent), Some(at), 0);
                let seen = self.survey.add(&Event::Exit { agent, time: Some(at), line: 0 });
                self.push(entry, &[]);
                self.note_endings(seen.stray);
            }
            // The survey is not told, since the ends of open questions are never skipped.
            Seen::Gap(count) => {
                live.is_whole = false;
                if !self.gaps.contains_key(&self.last) {
                    self.push(self.read_incident(number, Incident::Gap, Some(at), 0), &[]);
                }
                *self.gaps.entry(self.last).or_default() += count;
            }
            Seen::Ended => live.eviction.note_end(number, self.last),
        }
        self.make_room();
    }

    fn add_trace(&mut self, number: u64, at: Timestamp, trace: &Trace) {
        let (mut entry, seen) = self.read_message(number, &trace.to_record(at));
        entry.stopped = match trace.via {
            Via::Refused => Some(Stopped::Refused),
            Via::Late => Some(Stopped::Late),
            _ => None,
        };
        // The question that it truly answers may be in a gap, under the same label.
        if let Some(tie) = entry.tie
            && (matches!(tie.role, Role::Late | Role::Bystander)
                || self.survey.timeline().afterword().is_some())
            && trace.answers.is_some()
            && self.gaps.range(tie.number..).next().is_some()
        {
            entry.tie = None;
        }
        let channel = format!("{}, because {}", trace.channel, trace.why);
        entry.routing = Some(Routing { channel, via: trace.via.to_string() });
        self.push(entry, &trace.moves);
        self.note_endings(seen.stray);
        // A missing message could explain any finding.
        if matches!(&self.source, Source::Live(live) if live.is_whole) {
            for finding in seen.findings.into_iter().filter(|it| is_sure(it, trace)) {
                let number = self.number_at(finding.position);
                if self.kept().contains(number) {
                    self.problems.add(number, Problem::of_finding(finding));
                }
            }
        }
    }
}

/// Whether a finding stands, and bears on how replies are paired or is an error. The facilitator knows its questions and its protocols
/// better than the linter does.
fn is_sure(finding: &Finding, trace: &Trace) -> bool {
    match finding.code {
        Code::UnknownLabel => trace.answers.is_none() && trace.via != Via::Late,
        Code::LabelInUse => true,
        code => !code.is_warning() && trace.moves.is_empty(),
    }
}
