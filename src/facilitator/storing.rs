//! The facilitator's side of its dealings with a store.
#![cfg_attr(not(feature = "net"), allow(dead_code))]

use std::ops::Range;
use std::task::Waker;

use super::durable::Unsynced;
use super::names::Tenure;
use super::notices::{Label, Refusal};
use super::{ConnectionId, Facilitator};
use crate::bus::{
    AgentId, Change, CommitBatch, CommitResult, Failure, MailboxId, Record, Retention, Stored,
};
use crate::message::{Message, Slot, Timestamp};
use crate::syntax::Name;

impl Facilitator {
    /// Takes over what was stored, before any connection. It fails if that breaks a limit.
    pub(crate) fn keep_in_store(
        &mut self,
        stored: Stored,
        retention: Retention,
        store: &Waker,
        digest: fn(&str, &str) -> String,
    ) -> Result<(), String> {
        let mut interests = Vec::new();
        for record in &stored.records {
            match record {
                Record::Agent { name, level, groups, .. } => {
                    self.check_claim(None, name).map_err(|refusal| refusal.comment)?;
                    let id = self.add_holder(MailboxId::AWAY, name.clone(), Tenure::Registered);
                    self.router.member_mut(id).into_iter().for_each(|member| member.level = *level);
                    groups.iter().for_each(|group| self.groups.join(group, id));
                    self.agents
                        .get_mut(id)
                        .into_iter()
                        .for_each(|agent| agent.groups.extend(groups.iter().cloned()));
                }
                Record::Interest { agent, number, message } => {
                    interests.push((*number, agent, message))
                }
                _ => {}
            }
        }
        // Providers are taken in the order that they advertised.
        interests.sort_by_key(|(number, ..)| *number);
        for (number, agent, message) in interests {
            let Some(id) = self.router.find(agent.as_str()) else { continue };
            self.take_interest(id, message, Some(number))
                .map_err(|refusal| format!("{agent}: {}", refusal.comment))?;
            self.serial = self.serial.max(number);
        }
        self.receipts.digest = Some(digest);
        self.run = Some(stored.next_number).filter(|next| *next > 1);
        self.router.keep_in_store(stored, retention, store);
        Ok(())
    }

    /// Whether a connection has yet to hear what became of something that it sent.
    pub(crate) fn awaits_store(&self, connection: ConnectionId) -> bool {
        self.connections.get(connection.0).is_some_and(|connection| connection.unsynced > 0)
    }

    pub(crate) fn poll_batch(&mut self) -> Option<CommitBatch> {
        let work = self.router.poll_batch()?;
        self.receipts.committing = std::mem::take(&mut self.receipts.waiting);
        self.receipts.is_behind = false;
        self.router.mail.drained.push(MailboxId::STORE);
        Some(work)
    }

    pub(crate) fn handle_commit(&mut self, done: CommitResult, now: Timestamp) {
        self.advance(now);
        self.router.count_commit(&done);
        let failure = done
            .outcome
            .err()
            .map(|why| Failure::SendFailed(format!("it could not be stored: {why}")));
        let failure_of = |mail: &Range<u64>| {
            failure.as_ref().or_else(|| Some(done.refused.range(mail.clone()).next()?.1))
        };
        for change in done.changes.iter().filter(|_| failure.is_some() || !done.refused.is_empty())
        {
            if let Change::Mail { agent, number, message } = change
                && let Some(failure) = failure_of(&(*number..number + 1))
            {
                self.lose_mail(agent, message, failure);
            }
        }
        for unsynced in std::mem::take(&mut self.receipts.committing) {
            let failure = failure_of(&unsynced.mail);
            match failure {
                Some(failure) => self.report_unstored(&unsynced, failure),
                None if unsynced.wants_receipt => {
                    self.give_receipt(unsynced.from, &unsynced.message)
                }
                None => {}
            }
            unsynced.hold.into_iter().for_each(|hold| self.settle_hold(hold, failure.is_some()));
            self.stop_waiting(unsynced.from);
        }
        self.note_commit(&|mail| failure_of(mail).cloned());
        for page in done.pages {
            let is_stuck = page.has_failed();
            let is_shared = |message: &&Message| self.space.is_some() && message.is_question();
            let questions: Vec<_> = page.messages.iter().filter(is_shared).cloned().collect();
            if let Some(reader) = self.router.hand_out(page, self.now) {
                self.release_closers(reader, is_stuck);
                questions.iter().for_each(|question| self.expect_stored_answer(question, reader));
            }
        }
        self.router.mail.drained.push(MailboxId::STORE);
        self.settle();
    }

    /// Notes that one more of a connection's messages has been dealt with.
    pub(super) fn stop_waiting(&mut self, mailbox: MailboxId) {
        let Some(connection) = self.connections.get_mut(mailbox) else { return };
        connection.unsynced -= 1;
        // One that is closing waits for this, even if it gets no receipt.
        if connection.is_retired && connection.unsynced == 0 {
            self.router.mail.woken.push(mailbox);
            self.router.mail.drained.push(MailboxId::STORE);
        }
    }

    /// A question that could not be stored fails. An answer has ended its question already, so
    /// it goes to its asker without a number, if the asker is there.
    fn lose_mail(&mut self, agent: &Name, message: &Message, failure: &Failure) {
        let Some(receiver) = self.router.find(agent.as_str()) else { return };
        if let Some(asker) = self.router.find(message.sender()).filter(|_| message.is_question()) {
            self.router.fail_asked(receiver, Some((asker, message.id())), failure, self.now);
        } else if let Some(agent) =
            self.agents.get(receiver).filter(|_| message.reply_to().is_some())
            && !self.router.mail.is_full(agent.connection)
        {
            self.router.mail.push_last(agent.connection, message.clone(), self.now);
        }
    }

    fn report_unstored(
        &mut self,
        Unsynced { from, message, mail, .. }: &Unsynced,
        failure: &Failure,
    ) {
        let mut to = self.return_address(*from, message);
        if message.is_question() {
            // Only the question's own end may carry its label, and for mail that has told all.
            if !mail.is_empty() {
                return;
            }
            to.reply.label = Label::of(message.indexed(), Slot::Receipt);
        }
        self.refuse(to, message, &Refusal::from(failure.clone()));
    }

    /// A round ends in time even if the store `is_stuck` with some of its answers.
    fn release_closers(&mut self, id: AgentId, is_stuck: bool) {
        while let Some(agent) = self.agents.get_mut(id)
            && let Some((_, to, notice)) = agent.closers.pop_front_if(|(last, ..)| {
                is_stuck || self.router.durables.has_handed_out(id, *last)
            })
        {
            self.notify(&to, notice);
        }
    }
}
