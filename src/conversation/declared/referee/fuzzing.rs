//! The referee, for the `declarations` fuzz target.

use super::Referee;
use crate::conversation::declared::{Declarations, Violation};
use crate::message::{Message, Timestamp};

/// Owns a referee, and drives it as the router does.
pub struct FuzzReferee(Referee);

impl FuzzReferee {
    /// A referee that takes a message which names no protocol to name `assumed`.
    pub fn new(declarations: Declarations, assumed: Option<&str>) -> Self {
        let mut referee = Referee::new(declarations);
        referee.assumed_protocol = assumed.map(Into::into);
        FuzzReferee(referee)
    }

    /// Judges a message, and plays the steps that are allowed. Returns how many those were, and
    /// the refusals.
    pub fn say(
        &mut self,
        message: &Message,
        to: &[&str],
        now: Timestamp,
    ) -> (usize, Vec<Violation>) {
        self.0.set_time(now);
        let verdict = self.0.judge(message, to.iter().copied());
        let steps = verdict.steps.len();
        for step in verdict.steps {
            self.0.play(step, message, now);
        }
        (steps, verdict.violations)
    }

    /// Whether the router would show it this message at all.
    pub fn may_concern(&self, message: &Message) -> bool {
        self.0.may_concern(message)
    }

    /// Makes the moves that are due, and returns when the next one is.
    pub fn advance(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.0.advance(now);
        self.0.events.clear();
        self.0.next_deadline()
    }

    /// Ends the runs of an agent.
    pub fn leave(&mut self, agent: &str) {
        self.0.leave(agent);
    }

    /// The protocol, state and agents of each open run, and whether that state is an end.
    pub fn runs(&self) -> Vec<(String, bool)> {
        let runs = self.0.runs.values().map(|run| {
            let state = &run.protocol.states[run.state];
            (format!("{} {} {:?}", run.protocol.name, state.name, run.agents), state.is_end)
        });
        runs.collect()
    }

    /// Whether all its tables are empty, but for the labels of questions with `:aspect`.
    pub fn holds_nothing(&self) -> bool {
        let Referee { runs, index, by_agent, deadlines, aftermath, run_bytes, .. } = &self.0;
        runs.is_empty()
            && index.is_empty()
            && by_agent.is_empty()
            && deadlines.is_empty()
            && aftermath.is_empty()
            && *run_bytes == 0
    }
}
