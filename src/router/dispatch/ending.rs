//! The router's calls that end questions, and that report those ends.

use super::Router;
use crate::conversation::Failure;
use crate::message::{Message, Timestamp};
use crate::router::members::AgentId;
use crate::router::questions::{CalledOff, Correlation, Event};

impl<T: Clone> Router<T> {
    /// Deals with the deadlines up to `now`, each as of its own time.
    pub fn advance(&mut self, now: Timestamp) {
        if let Some(runs) = &mut self.runs {
            runs.advance(&mut self.delivery, &mut self.questions, now);
        }
        self.questions.advance(&mut self.delivery, now);
    }

    /// When `advance` will next have something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let due = self.questions.next_deadline();
        let Some(runs) = &self.runs else { return due };
        due.into_iter().chain(runs.referee().next_deadline()).min()
    }

    /// Whether it is worth calling `poll_event`.
    pub fn may_have_events(&self) -> bool {
        self.runs.is_some() || self.questions.has_events()
    }

    /// The next answer or ending that the router's owner has to act on.
    pub fn poll_event(&mut self) -> Option<Event<T>> {
        if let Some(runs) = &mut self.runs {
            runs.end_failed(&mut self.delivery, &mut self.questions);
        }
        self.questions.poll_event()
    }

    /// Closes the questions that `agent` has asked, since it cannot hear their answers.
    pub fn abandon_questions(&mut self, agent: AgentId, now: Timestamp) {
        self.questions.abandon(&mut self.delivery, agent, usize::MAX, now);
    }

    /// As `abandon_questions`, for an agent that is leaving, but it stops after a short while. Returns whether there were any.
    #[cfg(feature = "net")]
    pub fn abandon_some_questions(&mut self, agent: AgentId, now: Timestamp) -> bool {
        const STEP_BYTES: usize = 512 << 10;
        let had_any = self.questions.abandon(&mut self.delivery, agent, STEP_BYTES, now);
        if !self.persistence().is_durable(agent) {
            // Most of these tombstones go when it has left, and that too is done in short steps.
            self.questions.trim_tombstones(agent);
        }
        had_any
    }

    /// Ends what `message` from `owner` calls off, if anything: the part of `responder`, or else everyone's.
    pub fn call_off(
        &mut self,
        owner: AgentId,
        responder: Option<AgentId>,
        message: &Message,
        now: Timestamp,
    ) -> Vec<CalledOff> {
        self.questions.call_off(&mut self.delivery, (owner, responder), message, now)
    }

    /// Ends one responder's part in one question, because a reply of its own has not reached the asker.
    pub fn lose_reply(&mut self, question: Correlation, failure: Failure, now: Timestamp) {
        self.questions.lose_reply(&mut self.delivery, question, failure, now);
    }

    /// Ends one responder's part in one question, with `failure`.
    pub fn fail(&mut self, question: Correlation, failure: &Failure, now: Timestamp) {
        self.questions.fail(&mut self.delivery, question, failure, now);
    }

    /// Ends an agent's part in every question that it has been asked, with `failure`.
    pub fn fail_all_asked_of(&mut self, agent: AgentId, failure: &Failure, now: Timestamp) {
        for question in self.questions.asked_of(agent) {
            self.fail(question, failure, now);
        }
    }

    /// Ends every open question, with `failure` for each responder that has not finished.
    pub fn fail_all(&mut self, failure: &Failure, now: Timestamp) {
        self.questions.fail_all(&mut self.delivery, failure, now);
    }

    /// Lets agents that are still unknown answer the question that `asker` has just asked. All that
    /// came `after` an agent count as unknown, if one is given.
    pub fn admit_newcomers(&mut self, asker: AgentId, label: &str, after: Option<AgentId>) {
        let watermark = after.unwrap_or(self.delivery.members.watermark());
        self.questions.admit_newcomers(asker, label, watermark);
    }
}
