//! The router's exchange with a store.

use super::Router;
use crate::message::Timestamp;
use crate::router::delivery::Delivery;
use crate::router::mail::Lane;
use crate::router::members::AgentId;
use crate::router::persistence::{CommitBatch, CommitResult, Page, Retention, Stored};
use crate::router::policy::ChannelId;

impl<T: Clone> Router<T> {
    /// Takes over what a store holds, and journals every change from now on. The caller has added
    /// the stored agents as members, and restores their interests.
    pub fn attach_store(&mut self, stored: Stored, retention: Retention, store: &std::task::Waker) {
        let Delivery { members, channels, persistence, .. } = &mut self.delivery;
        persistence.attach(&stored, retention, store, members);
        channels.set_history_lengths(&retention);
        for record in stored.records {
            channels.restore(
                record,
                |name| members.find(name).is_some(),
                persistence.journal_mut(),
            );
        }
    }

    /// The next changes to commit, and pages to read. Only one batch may be under way.
    pub fn poll_batch(&mut self) -> Option<CommitBatch> {
        self.delivery.persistence.poll_batch(&self.delivery.mail)
    }

    /// Takes note of how a commit went. Its pages are handed out separately.
    pub fn handle_commit(&mut self, result: &CommitResult) {
        self.delivery.handle_commit(result);
    }

    /// Takes the size of every agent's mail in a store that other nodes write to, and its limits.
    #[cfg(feature = "cluster")]
    pub fn note_usage(
        &mut self,
        backlogs: &std::collections::HashMap<crate::syntax::Name, crate::router::Backlog>,
        retention: Retention,
    ) {
        self.delivery.persistence.note_usage(backlogs, retention, &self.delivery.members);
    }

    /// Puts a page of stored mail in its reader's mailbox. Returns the reader, unless it has left.
    pub fn hand_out(&mut self, mut page: Page, now: Timestamp) -> Option<AgentId> {
        self.persistence_mut().readers_mut().drop_withdrawn(&mut page);
        let (agent, mailbox, notices) = self.persistence_mut().readers_mut().handle_page(&page)?;
        for message in page.messages {
            self.persistence_mut().readers_mut().note_handed_out(agent, &message);
            // Among several nodes, the question may be open on another.
            if message.is_question() && !self.persistence().is_shared() {
                self.questions.note_stored(&self.delivery.members, agent, &message, now);
            }
            let channel = self.route(&message).channel.carrier(&message);
            self.delivery.push(mailbox, Lane::ByPriority, message, channel, now);
        }
        for notice in notices {
            self.delivery.push(mailbox, Lane::Last, notice, ChannelId::HIERARCHICAL, now);
        }
        Some(agent)
    }
}
