//! A gateway's handle on the facilitator. A gateway is a connection that stands for an agent of
//! another protocol.

use std::time::Duration;

use super::routing::delivery::{refuse_undelivered, return_to_sender};
use super::transport::Transport;
use super::updates::Update;
use crate::conversation::Failure;
use crate::message::{Level, Message, Timestamp};

pub(crate) struct Gateway<'a>(pub(super) Transport<'a>);

impl Gateway<'_> {
    /// Marks the connection's agent as a gateway with these skills. Questions to it then always
    /// have a deadline, and all who ask it share one breaker.
    pub fn describe(self, skills: Vec<String>) {
        let Some(id) = self.0.agent() else { return };
        let core = &mut self.0.facilitator.core;
        if let Some(agent) = core.directory.agent_mut(id)
            && agent.skills.as_ref() != Some(&skills)
        {
            agent.skills = Some(skills);
            core.router.breakers_mut().share(id);
            core.note_update(|| Update::Changed(id));
            self.0.facilitator.settle();
        }
    }

    /// Changes the level of the connection's agent.
    pub fn set_level(self, level: Level) {
        let Some(id) = self.0.agent() else { return };
        let core = &mut self.0.facilitator.core;
        core.router.members_mut().set_level(id, Some(level));
        core.note_update(|| Update::Arrived(id));
        self.0.facilitator.settle();
    }

    /// How long the agent has left to answer `question`, or `None` if that has ended.
    pub fn time_to_answer(&self, question: &Message, now: Timestamp) -> Option<Duration> {
        let core = &self.0.facilitator.core;
        let open = core.router.questions().get(core.question_in(question, self.0.agent()?)?)?;
        Some(open.due.map_or(core.settings.timeout, |due| due.since(now)))
    }

    /// Whether `question` is put to the agent as part of a round.
    pub fn is_in_round(&self, question: &Message) -> bool {
        let core = &self.0.facilitator.core;
        let part = self.0.agent().and_then(|agent| core.question_in(question, agent));
        let open = part.and_then(|part| core.router.questions().get(part));
        open.is_some_and(|open| open.ask.mode.is_round)
    }

    /// Asks the breaker about a call that is no question. Returns a number for the call, or `None`
    /// if the breaker is open.
    pub fn begin_call(self, now: Timestamp) -> Option<u64> {
        let agent = self.0.agent()?;
        let core = &mut self.0.facilitator.core;
        // These numbers count down, so that they never meet those of questions.
        let call = u64::MAX - core.names.next_serial();
        core.router.breakers_mut().allow(agent, agent, call, now).then_some(call)
    }

    pub fn end_call(self, call: u64, has_failed: bool, now: Timestamp) {
        if let Some(agent) = self.0.agent() {
            let breakers = self.0.facilitator.core.router.breakers_mut();
            breakers.record(agent, agent, call, Some(has_failed), now);
        }
    }

    /// Tells the sender of a message that the gateway could not get it through. If the agent
    /// `was_asked` it, that ends the agent's part in the question, unless that has ended already.
    pub fn bounce(self, message: &Message, was_asked: bool, failure: &Failure, now: Timestamp) {
        self.0.facilitator.advance(now);
        let Some(agent) = self.0.agent() else { return };
        let core = &mut self.0.facilitator.core;
        if was_asked {
            return_to_sender(core, agent, message, failure);
        } else {
            refuse_undelivered(core, &core.name(agent), message, failure);
        }
        self.0.facilitator.settle();
    }
}
