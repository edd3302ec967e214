//! The records that a responder's node keeps of a question from another node.
//!
//! The asker's node knows from each part's tickets which nodes have one, and lists those when the
//! question closes. So a record ends with its question, however that ends.

use super::Questions;
use super::ask::{Ask, Correlation, Question};
use crate::conversation::{Closure, label_stem};
use crate::message::{Message, Timestamp};
use crate::router::delivery::{Delivery, Report, Ticket};
use crate::router::members::{AgentId, Location, NodeId};
use crate::router::policy::ChannelId;

/// What two nodes both know one responder's part in a question by.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct RecordKey {
    pub agent: String,
    pub asker: String,
    pub label: String,
}

fn node_of(ticket: &Ticket) -> Option<NodeId> {
    match ticket {
        Ticket::Outbox(node, _) | Ticket::Record(node) => Some(*node),
        Ticket::Mailbox(_) | Ticket::Store(_) => None,
    }
}

/// On the responder's node.
impl<T: Clone> Questions<T> {
    /// Opens the record of a question that another node keeps, and `agent` has been given.
    pub(in crate::router) fn open_forwarded(
        &mut self,
        delivery: &mut Delivery,
        mut ask: Ask<T>,
        message: &Message,
        (agent, tickets): (AgentId, &[(AgentId, Ticket)]),
        now: Timestamp,
    ) {
        // The question has been delivered, so it cannot be refused. Without a deadline it always fits.
        if self.check_room(delivery, &ask, (message, 1), now).is_err() {
            ask.timeout = None;
        }
        // The asker's node has given it another label because the first one is in doubt.
        if let Some(label) = label_stem(message.id()) {
            let name = delivery.members.name(agent);
            self.table.refuse_spare_replies(name.as_str(), label, message.sender());
        }
        let mut report = Report { tickets: tickets.into(), ..Report::default() };
        report.delivered.push(agent);
        self.open(delivery, ask.into(), (message, ChannelId::LOCAL), [].iter(), now, &mut report);
    }

    /// Whether an answer that `responder` still owes would be taken for the answer to `question`.
    pub fn owes_other_answer(&self, responder: &str, question: &Message, now: Timestamp) -> bool {
        self.table.owes_other_answer(responder, question, now)
    }

    /// Closes a record, and leaves the question itself where it waits. Any reply that still comes
    /// `is_late`, or else is an ordinary message.
    pub(in crate::router) fn close_record(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        is_late: bool,
        now: Timestamp,
    ) {
        if is_late {
            self.table.dismiss(part, now);
        }
        self.close(delivery, part.question, Closure::Abandoned, now);
    }
}

/// On the asker's node.
impl<T: Clone> Questions<T> {
    pub(in crate::router) fn note_record(&mut self, part: Correlation, node: NodeId) {
        let Some(question) = self.table.get_mut(part.question) else { return };
        let tickets = &mut question.part_data_mut(part.index).tickets;
        if !tickets.iter().any(|ticket| matches!(ticket, Ticket::Record(own) if *own == node)) {
            tickets.push(Ticket::Record(node));
        }
    }

    /// Notes that a responder has finished by a reply. If it was asked once, under the only label that
    /// it can quote, that reply has closed the record on its node, which then need not be told.
    pub(super) fn note_last_reply(&mut self, delivery: &Delivery, part: Correlation) {
        if let Some(question) = self.table.get_mut(part.question)
            && let [Ticket::Outbox(node, _)] = question.part(part.index).data.tickets[..]
            && delivery.members.location(question.part(part.index).agent)
                == Some(Location::Remote(node))
            && question.data.ask.own_label.is_none()
        {
            question.part_data_mut(part.index).tickets.clear();
        }
    }

    /// Lists the records of a question that has just closed.
    pub(super) fn note_stale_records(&mut self, delivery: &Delivery, question: &Question<T>) {
        for part in question.parts() {
            for node in part.data.tickets.iter().filter_map(node_of) {
                let key = RecordKey {
                    agent: part.name.to_string(),
                    asker: delivery.members.name(question.asker).to_string(),
                    label: question.label.to_string(),
                };
                if self.stale_records.is_empty() {
                    delivery.outboxes.wake();
                }
                self.stale_records.push((node, key));
            }
        }
    }

    /// Whether a reply to the question that has ended under `key` would be dropped as late.
    pub fn is_late(&self, key: &RecordKey, now: Timestamp) -> bool {
        self.table.is_late(&key.agent, &key.asker, &key.label, now)
    }

    pub(in crate::router) fn take_stale_records(&mut self) -> Vec<(NodeId, RecordKey)> {
        std::mem::take(&mut self.stale_records)
    }
}
