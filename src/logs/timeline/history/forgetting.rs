//! What a history costs, and what goes when it is full.

use std::borrow::Cow;

use super::{ANYONE, History};
use crate::logs::timeline::question::RecordedQuestion;
use crate::syntax::Name;

/// How much a timeline remembers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// For the questions whose askers still wait.
    pub open_bytes: usize,
    /// For those that are kept only to explain late replies.
    pub spent_bytes: usize,
    /// Each label takes two entries.
    pub label_entries: usize,
    /// Whether each open question keeps the start of its text, and not only its verb.
    pub keeps_text: bool,
}

impl Limits {
    /// For a file whose reader deals with each question as it ends.
    pub const FILE: Limits = Limits {
        open_bytes: 1 << 30,
        spent_bytes: 24 << 20,
        label_entries: 100_000,
        keeps_text: true,
    };
    /// For a reader that has to stay small.
    #[cfg(feature = "web")]
    pub const SMALL: Limits = Limits { open_bytes: 48 << 20, spent_bytes: 8 << 20, ..Self::FILE };
    /// For a reader that looks at the questions only at the end.
    pub const WHOLE: Limits = Limits {
        open_bytes: 256 << 20,
        spent_bytes: 256 << 20,
        label_entries: 2_000_000,
        keeps_text: true,
    };
}

impl History {
    /// The questions that this step has ended for good. Each question is among them once.
    pub fn just_ended(&self) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        let closed = self.just_closed.iter().filter_map(|position| self.get(*position));
        self.just_dropped.iter().map(Cow::Borrowed).chain(closed)
    }

    /// Begins a step, and makes room for it.
    pub fn begin_step(&mut self) {
        self.just_closed.clear();
        self.afterword = None;
        self.just_dropped = Vec::new();
        while self.spent_bytes > self.limits.spent_bytes
            && let Some(position) = self.spent.pop_front()
        {
            let Some(question) = self.questions.get_mut(&position) else { continue };
            question.is_queued = false;
            self.spent_bytes -= question.bytes;
            // A newcomer may have taken up a round since.
            if question.is_spent() {
                self.remove(position);
            }
        }
        if self.bytes - self.spent_bytes > self.limits.open_bytes {
            self.forget_oldest();
        }
    }

    /// Frees a sixteenth of the room for open questions.
    fn forget_oldest(&mut self) {
        for position in self.unclosed_positions() {
            if self.bytes - self.spent_bytes <= self.limits.open_bytes / 16 * 15 {
                break;
            }
            if let Some(question) = self.get_mut(position).filter(|it| !it.is_queued) {
                question.is_forgotten = true;
                self.remove(position);
            }
        }
    }

    pub(super) fn queue_if_spent(&mut self, position: usize) {
        let Some(question) = self.questions.get_mut(&position) else { return };
        if !question.is_queued && question.is_spent() {
            question.is_queued = true;
            self.spent_bytes += question.bytes;
            self.spent.push_back(position);
        }
    }

    pub(super) fn charge(&mut self, position: usize, bytes: usize) {
        let Some(question) = self.get_mut(position) else { return };
        question.bytes += bytes;
        if question.is_queued {
            self.spent_bytes += bytes;
        }
        self.bytes += bytes;
    }

    pub(super) fn unindex(
        &mut self,
        position: usize,
        responder: &Name,
        address: u64,
        conversation: Option<u64>,
    ) {
        let agent = self.agent(responder.as_str());
        if let Some(conversation) = conversation {
            self.by_conversation.0.remove(&(conversation ^ agent, position));
        }
        self.by_responder.0.remove(&(agent, position));
        self.by_address.0.remove(&(address, position));
        if self.by_responder.under(agent).next().is_none() {
            self.table.forget(agent);
        }
    }

    /// Drops a question that is neither untouched nor queued.
    fn remove(&mut self, position: usize) {
        if let Some(key) = self.notice_key(position) {
            self.lacking_notice.0.remove(&key);
        }
        let Some(question) = self.questions.remove(&position) else { return };
        if let Some(id) = question.id {
            self.table.close(id);
        }
        for (name, _) in question.parts() {
            self.unindex(position, name, self.address(name, &question), question.conversation);
        }
        if let Some(conversation) = question.conversation {
            self.by_conversation.0.remove(&(conversation ^ ANYONE, position));
        }
        self.table.forget(self.agent(question.asker.as_str()));
        self.bytes -= question.bytes;
        if !question.is_closed() {
            self.just_dropped.push(*question);
        }
    }
}
