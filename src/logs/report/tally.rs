//! The counts of a report.

use std::time::Duration;

use indexmap::IndexMap;

use super::delays::{Delays, millis};
use super::strays::{Stray, as_stray};
use super::{AgentRow, Cause, SlowReply, Unanswered, label_of, short};
use crate::conversation::{Ending, FACILITATOR, is_from_facilitator};
use crate::logs::recording::{Event, Record, Threads};
use crate::logs::timeline::{Afterword, Part, RecordedQuestion, Timeline};
use crate::message::{Message, Slot, Verb};
use crate::syntax::{Caseless, Name};

/// The most agents that get rows of their own. The rest share one more row.
const MAX_AGENTS: usize = 10_000;
const OTHERS: &str = "(others)";
const MAX_SLOWEST: usize = 10;

#[derive(Clone, Debug, Default)]
struct Agent {
    row: AgentRow,
    delays: Delays,
    /// The line on which it last sent bad text.
    bad_text_line: u64,
    has_left: bool,
}

impl Agent {
    /// Counts a part in which it has replied.
    fn count_reply(&mut self, part: &Part) {
        match &part.ending {
            Some(Ending::Declined) => self.row.declined += 1,
            Some(Ending::Failed(_)) => self.row.failed += 1,
            Some(Ending::Answered) | None => self.row.answered += 1,
        }
    }
}

/// Counts what happens on a timeline that someone else feeds.
#[derive(Clone, Debug, Default)]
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
            Event::Exit { agent, .. } if *agent != FACILITATOR => self.note_exit(agent.as_str()),
            Event::Exit { .. } | Event::Diagnostic(_) => {}
        }
        if let Some(afterword) = threads.timeline.afterword()
            && let Some(question) = threads.timeline.question(afterword.position)
        {
            self.count_afterword(&question, afterword);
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
        let sender = self.agent(message.sender());
        sender.row.sent += 1;
        sender.has_left = false;
        if message.verb() == Verb::Unregister {
            self.note_exit(message.indexed().text(Slot::Name).unwrap_or(message.sender()));
        }
        for receiver in receivers.iter() {
            self.agent(receiver.as_str()).row.received += 1;
        }
        // These are among the receivers.
        for away in &record.stored_for {
            let row = &mut self.agent(away.as_str()).row;
            row.received = row.received.saturating_sub(1);
            row.stored_while_away += 1;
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

    fn note_exit(&mut self, name: &str) {
        if let Some(agent) = self.agents.get_mut(&Caseless(&short(name))) {
            agent.has_left = true;
        }
    }

    /// Whether an agent has left, and has sent nothing since.
    #[cfg(feature = "web")]
    pub fn has_left(&self, name: &str) -> bool {
        self.agents.get(&Caseless(name)).is_some_and(|agent| agent.has_left)
    }

    /// Counts a question of which nothing more will be heard.
    fn count_question(&mut self, question: &RecordedQuestion) {
        if !is_counted(question) {
            return;
        }
        for (name, part) in question.parts() {
            if question.names_its_responder() && !self.may_know(name) {
                continue;
            }
            let agent = self.agent(name.as_str());
            if part.has_replied() {
                agent.count_reply(part);
            } else {
                // Nothing is owed once another has answered, or the asker has called it off.
                let is_owed = !question.is_closed()
                    && !part.is_called_off
                    && !question.is_recruitment
                    && *name != FACILITATOR;
                agent.row.unanswered += u64::from(is_owed && !question.reached_nobody);
            }
            self.count_delay(question, name, part.delay);
        }
    }

    /// Whether an agent may have sent or got anything. If not, it is only a name that was asked for.
    fn may_know(&self, name: &Name) -> bool {
        self.agents.len() >= MAX_AGENTS
            || self.agents.contains_key(&Caseless(&short(name.as_str())))
    }

    /// Counts a reply to a question that has been counted.
    fn count_afterword(&mut self, question: &RecordedQuestion, afterword: &Afterword) {
        let name = &afterword.responder;
        let Some(part) = question.part(name.as_str()).filter(|_| is_counted(question)) else {
            return;
        };
        if afterword.is_first_answer {
            self.agent(name.as_str()).count_reply(part);
        }
        self.count_delay(question, name, afterword.delay);
    }

    fn count_delay(&mut self, question: &RecordedQuestion, name: &Name, delay: Option<Duration>) {
        if let Some(delay) = delay {
            self.agent(name.as_str()).delays.add(delay);
            self.rank(question, name, millis(delay));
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
            self.agents
                .get(&Caseless(&short(name.as_str())))
                .is_some_and(|agent| agent.bad_text_line > origin.line)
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

/// The facilitator's questions to providers are counted under the asker's `broker-`.
fn is_counted(question: &RecordedQuestion) -> bool {
    !question.is_standing() && !question.is_facilitators
}

/// The agent that the facilitator tells, in `message`, that it could not read its text.
fn syntax_error_for(message: &Message) -> Option<&str> {
    let is_error = message.verb() == Verb::Error && is_from_facilitator(message);
    (is_error && message.performative().get("reason")?.is("syntax")).then(|| message.recipient())?
}
