//! The router's calls about questions and mail that it shares with other nodes.

use super::Router;
use crate::message::{Message, Timestamp};
use crate::router::members::AgentId;
use crate::router::questions::{Ask, Correlation};
use crate::router::{NodeId, RecordKey, Ticket};

impl<T: Clone> Router<T> {
    /// Notes that `agent` has been given a question which another node keeps. It `is_new` if it is
    /// the message that was sent last.
    pub fn expect_answer(
        &mut self,
        ask: Ask<T>,
        question: &Message,
        (agent, tickets): (AgentId, &[(AgentId, Ticket)]),
        is_new: bool,
        now: Timestamp,
    ) {
        self.questions.open_forwarded(&mut self.delivery, ask, question, (agent, tickets), now);
        if is_new && let Some(runs) = &self.runs {
            self.questions.tie_to_runs(runs.played());
        }
    }

    /// Notes that `node` keeps a record of this part, and so has to be told when its question ends.
    pub fn note_record(&mut self, part: Correlation, node: NodeId) {
        self.questions.note_record(part, node);
    }

    /// The records that other nodes may still keep of questions that have ended here.
    pub fn take_stale_records(&mut self) -> Vec<(NodeId, RecordKey)> {
        self.questions.take_stale_records()
    }

    /// Closes this node's record of a question that has ended on its asker's node.
    pub fn close_record(&mut self, part: Correlation, is_late: bool, now: Timestamp) {
        self.questions.close_record(&mut self.delivery, part, is_late, now);
    }

    /// Keeps from `agent` the stored mail with this delivery number, which another node is deleting.
    pub fn hold_back(&mut self, agent: AgentId, delivery: u64) {
        self.delivery.hold_back(agent, delivery);
    }
}
