//! The questions that are moves of a declared protocol. Each responder's part has its own run.

use super::Questions;
use super::ask::{Correlation, Event};
use crate::conversation::Failure;
use crate::conversation::declared::{Played, RunId};
use crate::message::Timestamp;
use crate::router::delivery::Delivery;
use crate::router::members::AgentId;
use crate::syntax::{Name, Performative};

impl<T: Clone> Questions<T> {
    /// Notes the moves that the question which was opened last has made, in its responders' order.
    pub(in crate::router) fn tie_to_runs(&mut self, played: &[(Name, Played)]) {
        let Some(question) = self.newest.and_then(|id| self.table.get_mut(id)) else { return };
        let mut next = 0;
        for (receiver, played) in played {
            let rest = &question.parts()[next..];
            if let Some(place) = rest.iter().position(|part| part.name == *receiver) {
                question.part_data_mut(next + place).run = Some(played.run);
                question.data.ask.protocol.get_or_insert_with(|| played.protocol.name.clone());
                next += place + 1;
            }
        }
    }

    /// The parts of `responder` that are in `run`, where the run knows their question by `label`.
    pub(in crate::router) fn parts_in_run(
        &self,
        run: RunId,
        (owner, responder): (AgentId, AgentId),
        label: &str,
    ) -> Vec<Correlation> {
        let mut parts = self.table.all_under(responder, label);
        for question in self.table.known_as(owner, self.table.hash(label)) {
            if question.label != label {
                parts.extend(self.table.all_under(responder, question.label.as_str()));
            }
        }
        parts.retain(|part| {
            self.table
                .get(part.question)
                .is_some_and(|it| it.part(part.index).data.run == Some(run))
        });
        parts
    }

    /// Times out a part whose run has moved on without its answer. That does not end the run.
    pub(in crate::router) fn expire(
        &mut self,
        delivery: &mut Delivery,
        part: Correlation,
        now: Timestamp,
    ) {
        if let Some(question) = self.table.get_mut(part.question) {
            question.part_data_mut(part.index).run = None;
            question.data.ask.has_expired = true;
        }
        self.fail(delivery, part, &Failure::Timeout, now);
    }

    /// Has the run of a part end, if it is in one.
    pub(super) fn fail_run(&mut self, part: Correlation) {
        let run = self.table.get(part.question).and_then(|it| it.part(part.index).data.run);
        self.failed_runs.extend(run);
    }

    pub(in crate::router) fn poll_failed_run(&mut self) -> Option<RunId> {
        self.failed_runs.pop()
    }

    /// Queues a notice about a run, in order with the ends of questions.
    pub(in crate::router) fn push_notice(&mut self, to: AgentId, notice: Performative) {
        self.events.push_back(Event::Notice { to, notice });
    }
}
