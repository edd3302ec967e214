//! The counts of a report.

use indexmap::IndexMap;

use super::delays::{Delays, millis};
use super::{AgentRow, Cause, Report, SlowReply, Unanswered, label_of, short};
use crate::conversation::{Ending, FACILITATOR};
use crate::logs::timeline::RecordedQuestion;
use crate::syntax::{Caseless, Name};

/// The most agents that get rows of their own. The rest share one more row.
const MAX_AGENTS: usize = 10_000;
const OTHERS: &str = "(others)";
/// The most requests without labels that are listed as having reached nobody.
const MAX_STRAYS: usize = 10_000;
const MAX_SLOWEST: usize = 10;

#[derive(Debug, Default)]
struct Agent {
    row: AgentRow,
    delays: Delays,
    /// The line on which it last sent bad text.
    bad_text_line: u64,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    agents: IndexMap<Name, Agent, foldhash::fast::RandomState>,
    slowest: Vec<SlowReply>,
    unanswered: Vec<Unanswered>,
    strays: usize,
    pub forgotten: u64,
}

impl Tally {
    fn agent(&mut self, name: &str) -> &mut Agent {
        if let Some(index) = self.agents.get_index_of(&Caseless(name)) {
            return &mut self.agents[index];
        }
        let name = if self.agents.len() < MAX_AGENTS { name } else { OTHERS };
        self.agents.entry(Name::from(&*short(name))).or_default()
    }

    pub fn count_message<'a>(&mut self, sender: &str, receivers: impl Iterator<Item = &'a str>) {
        self.agent(sender).row.sent += 1;
        for receiver in receivers {
            self.agent(receiver).row.received += 1;
        }
    }

    pub fn note_bad_text(&mut self, agent: &str, line: u64) {
        self.agent(agent).bad_text_line = line;
    }

    /// Lists a request that reached nobody.
    pub fn add_stray(&mut self, stray: Unanswered) {
        self.strays += 1;
        if self.strays <= MAX_STRAYS {
            self.unanswered.push(stray);
        } else {
            self.forgotten += 1;
        }
    }

    /// Counts a question of which nothing more will be heard.
    pub fn count_question(&mut self, question: &RecordedQuestion) {
        let Some(origin) = &question.origin else { return };
        // The facilitator's questions to providers are counted under the asker's `broker-`.
        if question.is_standing() || question.is_facilitators {
            return;
        }
        let label = || label_of(question);
        let mut cause = if question.reached_nobody { Cause::NoProvider } else { Cause::Silent };
        for (name, part) in question.parts() {
            let agent = self.agent(name.as_str());
            match &part.ending {
                _ if !part.has_replied() => {
                    // Nothing is owed once another has answered, or the asker has called it off.
                    let is_owed = !question.is_closed()
                        && !part.is_called_off
                        && !question.is_recruitment
                        && *name != FACILITATOR;
                    agent.row.unanswered += u64::from(is_owed && !question.reached_nobody);
                    if part.is_cut_off() {
                        cause = Cause::Disconnected;
                    } else if agent.bad_text_line > origin.line && cause == Cause::Silent {
                        cause = Cause::Syntax;
                    }
                }
                Some(Ending::Declined) => agent.row.declined += 1,
                Some(Ending::Failed(_)) => agent.row.failed += 1,
                Some(Ending::Answered) | None => agent.row.answered += 1,
            }
            let Some(delay) = part.delay else { continue };
            agent.delays.add(delay);
            let ms = millis(delay);
            let rank = self.slowest.partition_point(|slower| slower.ms >= ms);
            if rank < MAX_SLOWEST {
                let (asker, responder) = (short(question.asker.as_str()), short(name.as_str()));
                let (line, question) = (origin.line, origin.text.to_string());
                self.slowest.insert(
                    rank,
                    SlowReply { line, label: label(), asker, responder, ms, question },
                );
                self.slowest.truncate(MAX_SLOWEST);
            }
        }
        if question.is_unanswered() {
            self.unanswered.push(Unanswered {
                line: origin.line,
                label: label(),
                asker: short(question.asker.as_str()),
                responders: question
                    .parts()
                    .filter(|(_, part)| !part.is_called_off)
                    .map(|(name, _)| short(name.as_str()))
                    .collect(),
                cause,
                question: origin.text.to_string(),
            });
        }
    }

    pub fn finish(self) -> Report {
        let rows = self.agents.into_iter().map(|(name, agent)| AgentRow {
            name: name.to_string(),
            median_ms: agent.delays.median().map(millis),
            max_ms: agent.delays.longest().map(millis),
            ..agent.row
        });
        let Tally { slowest, mut unanswered, forgotten, .. } = self;
        unanswered.sort_by_key(|open| open.line);
        Report { agents: rows.collect(), slowest, unanswered, forgotten, ..Report::default() }
    }
}
