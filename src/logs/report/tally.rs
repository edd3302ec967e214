//! The counts of a report.

use indexmap::IndexMap;

use super::delays::{Delays, millis};
use super::strays::{Stray, as_stray};
use super::{AgentRow, Cause, SlowReply, Unanswered, label_of, short};
use crate::conversation::{Ending, FACILITATOR, is_from_facilitator};
use crate::logs::recording::{Event, Record, Threads};
use crate::logs::timeline::{RecordedQuestion, Timeline};
use crate::message::{Message, Verb};
use crate::syntax::{Caseless, Name};

/// The most agents that get rows of their own. The rest share one more row.
const MAX_AGENTS: usize = 10_000;
const OTHERS: &str = "(others)";
const MAX_SLOWEST: usize = 10;

#[derive(Debug, Default)]
struct Agent {
    row: AgentRow,
    delays: Delays,
    /// The line on which it last sent bad text.
    bad_text_line: u64,
}

/// Counts what happens on a timeline that someone else feeds.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    agents: IndexMap<Name, Agent, foldhash::fast::RandomState>,
    /// Each with the position of its question.
    slowest: Vec<(usize, SlowReply)>,
    /// The last message and its position, if it is a request that has no label and reached no agent.
    stray: Option<(usize, Unanswered)>,
    /// How many unanswered questions the timeline had no room for.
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

    /// Counts an event that `threads` has just taken. Returns the stray request that it settles, with
    /// its position.
    pub fn add(&mut self, event: &Event, threads: &Threads) -> Option<(usize, Stray)> {
        let mut settled = None;
        match event {
            Event::Message(record) => {
                settled =
                    self.stray.take().map(|(at, it)| (at, Stray::settle(it, &record.message)));
                self.count_message(record, threads);
            }
            Event::BadText { agent, line, .. } => self.agent(agent.as_str()).bad_text_line = *line,
            // The facilitator's word on it may be in the gap.
            Event::Gap { .. } => self.stray = None,
            Event::Exit { .. } | Event::Diagnostic(_) => {}
        }
        for question in threads.timeline.ended() {
            if question.is_forgotten && question.is_unanswered() {
                self.forgotten += 1;
            } else {
                self.count_question(&question);
            }
        }
        settled
    }

    /// Counts the questions that have not ended, since nothing more will come. Returns the last
    /// message, if it is a stray request.
    pub fn finish(&mut self, timeline: &Timeline) -> Option<(usize, Stray)> {
        for question in timeline.questions() {
            self.count_question(&question);
        }
        self.stray.take().map(|(position, stray)| (position, Stray::Unanswered(stray)))
    }

    fn count_message(&mut self, record: &Record, threads: &Threads) {
        let (message, receivers) = (&record.message, threads.receivers(record));
        self.agent(message.sender()).row.sent += 1;
        for receiver in receivers.iter() {
            self.agent(receiver.as_str()).row.received += 1;
        }
        if let (None, [], Some(name)) = (&record.receivers, &*receivers, message.recipient()) {
            self.agent(name).row.received += 1;
        }
        let position = threads.timeline.next_position() - 1;
        if let Some(stray) = as_stray(record)
            && threads.timeline.question(position).is_none()
        {
            self.stray = Some((position, stray));
        }
        if let Some(agent) = syntax_error_for(message) {
            self.agent(agent).bad_text_line = record.line;
        }
    }

    /// Counts a question of which nothing more will be heard.
    fn count_question(&mut self, question: &RecordedQuestion) {
        // The facilitator's questions to providers are counted under the asker's `broker-`.
        if question.is_standing() || question.is_facilitators {
            return;
        }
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
                }
                Some(Ending::Declined) => agent.row.declined += 1,
                Some(Ending::Failed(_)) => agent.row.failed += 1,
                Some(Ending::Answered) | None => agent.row.answered += 1,
            }
            if let Some(delay) = part.delay {
                agent.delays.add(delay);
                self.rank(question, name, millis(delay));
            }
        }
    }

    /// Lists a reply if it is among the slowest. Of two that took as long, the earlier question's is first.
    fn rank(&mut self, question: &RecordedQuestion, responder: &Name, ms: f64) {
        let position = question.position();
        let rank = (self.slowest)
            .partition_point(|(at, other)| other.ms > ms || other.ms == ms && *at <= position);
        if let (true, Some(origin)) = (rank < MAX_SLOWEST, &question.origin) {
            let slow = SlowReply {
                line: origin.line,
                label: label_of(question),
                asker: short(question.asker.as_str()),
                responder: short(responder.as_str()),
                ms,
                question: origin.text.to_string(),
            };
            self.slowest.insert(rank, (position, slow));
            self.slowest.truncate(MAX_SLOWEST);
        }
    }

    /// What a report says of a question, if it has had no reply.
    pub fn unanswered(&self, question: &RecordedQuestion) -> Option<Unanswered> {
        let (Some(origin), true) = (&question.origin, question.is_unanswered()) else {
            return None;
        };
        let has_sent_bad_text = |name: &Name| {
            self.agents.get(name).is_some_and(|agent| agent.bad_text_line > origin.line)
        };
        let cause = if question.parts().any(|(_, part)| part.is_cut_off()) {
            Cause::Disconnected
        } else if question.reached_nobody {
            Cause::NoProvider
        } else if question.parts().any(|(name, _)| has_sent_bad_text(name)) {
            Cause::Syntax
        } else {
            Cause::Silent
        };
        let asked = question.parts().filter(|(_, part)| !part.is_called_off);
        Some(Unanswered {
            line: origin.line,
            label: label_of(question),
            asker: short(question.asker.as_str()),
            responders: asked.map(|(name, _)| short(name.as_str())).collect(),
            cause,
            question: origin.text.to_string(),
        })
    }

    /// Each agent's counts so far, in the order that they appeared.
    pub fn agents(&self) -> Vec<AgentRow> {
        let rows = self.agents.iter().map(|(name, agent)| AgentRow {
            name: name.to_string(),
            median_ms: agent.delays.median().map(millis),
            max_ms: agent.delays.longest().map(millis),
            ..agent.row
        });
        rows.collect()
    }

    /// The slowest replies so far, slowest first, each with the position of its question.
    pub fn slowest(&self) -> impl Iterator<Item = (usize, &SlowReply)> {
        self.slowest.iter().map(|(position, slow)| (*position, slow))
    }
}

/// The agent that the facilitator tells, in `message`, that it could not read its text.
fn syntax_error_for(message: &Message) -> Option<&str> {
    let is_error = message.verb() == Verb::Error && is_from_facilitator(message);
    (is_error && message.performative().get("reason")?.is("syntax")).then(|| message.recipient())?
}
