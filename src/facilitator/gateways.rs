//! Connections that stand for agents of another protocol.

use std::time::Duration;

use super::{ConnectionId, Facilitator};
use crate::bus::{Correlation, Failure};
use crate::message::{Message, Timestamp};
use crate::syntax::Performative;

impl Facilitator {
    /// Marks a connection's agent as a gateway, so that questions to it always have a deadline,
    /// and all who ask it share one breaker.
    pub(crate) fn describe_gateway(&mut self, connection: ConnectionId, skills: Vec<String>) {
        let Some(id) = self.agent_on(connection) else { return };
        let Some(agent) =
            self.agents.get_mut(id).filter(|agent| agent.skills.as_ref() != Some(&skills))
        else {
            return;
        };
        agent.skills = Some(skills);
        self.share_agent(id);
        self.router.share_breaker(id);
    }

    /// How long a connection's agent has left to answer `question`, or `None` if that has ended.
    pub(crate) fn time_to_answer(
        &self,
        connection: ConnectionId,
        question: &Message,
        now: Timestamp,
    ) -> Option<Duration> {
        let tie = self.tie_for(connection, question)?;
        Some(self.router.due(tie).map_or(self.settings.timeout, |due| due.since(now)))
    }

    /// Whether a question that a connection's agent has been asked is put to others too.
    pub(crate) fn is_in_round(&self, connection: ConnectionId, question: &Message) -> bool {
        self.tie_for(connection, question)
            .and_then(|tie| self.router.ask_of(tie))
            .is_some_and(|ask| ask.mode.is_round)
    }

    fn tie_for(&self, connection: ConnectionId, question: &Message) -> Option<Correlation> {
        self.router.tie(
            self.agent_on(connection)?,
            Some(self.router.find(question.sender())?),
            question.id(),
        )
    }

    /// A number for a call that is no question, or `None` if the breaker is open.
    pub(crate) fn begin_call(&mut self, connection: ConnectionId, now: Timestamp) -> Option<u64> {
        let (agent, call) = (self.agent_on(connection)?, self.next_serial());
        self.router.allow_call(agent, call, now).then_some(call)
    }

    pub(crate) fn end_call(
        &mut self,
        connection: ConnectionId,
        call: u64,
        has_failed: bool,
        now: Timestamp,
    ) {
        self.agent_on(connection)
            .into_iter()
            .for_each(|agent| self.router.record_call(agent, call, has_failed, now));
    }

    /// Tells the sender of a message that a connection took that it has failed. If it `was_asked`,
    /// that ends its part in the question, and says nothing if it has ended already.
    pub(crate) fn bounce(
        &mut self,
        connection: ConnectionId,
        message: &Message,
        was_asked: bool,
        failure: &Failure,
        now: Timestamp,
    ) {
        self.advance(now);
        let Some(receiver) = self.agent_on(connection) else { return };
        let sender = self.router.find(message.sender()).and_then(|sender| self.agents.get(sender));
        match sender.filter(|_| !was_asked) {
            Some(sender) => self.refuse_undelivered(sender.connection, receiver, message, failure),
            None => self.return_to_sender(receiver, message, failure),
        }
        self.settle();
    }

    /// An agent's first adverts, or `None` if there is no such agent.
    pub(crate) fn offers_of(&self, name: &str, most: usize) -> Option<Vec<Performative>> {
        let adverts =
            self.agents.get(self.router.find(name)?)?.adverts.by_number.values().take(most);
        Some(
            adverts
                .filter_map(|held| Performative::from_expr(held.source.content_expr()?))
                .collect(),
        )
    }
}
