//! The router's side of storage: durable agents, and the journal of changes for a store to commit.
//!
//! Mail for a durable agent always goes to the store, and comes back from it a page at a time. So
//! a backlog takes no memory, and no agent sees a message that a crash could take back.

#[cfg(feature = "store")]
mod batch;
mod journal;
#[cfg(feature = "store")]
mod last_reading;
mod readers;
mod records;
mod retention;
#[cfg(feature = "store")]
mod unconfirmed;
#[cfg(feature = "cluster")]
mod withdrawals;

use std::collections::BTreeMap;

#[cfg(feature = "store")]
pub(crate) use batch::{CommitBatch, CommitResult, Fetch, Page, Stored};
pub(crate) use journal::Journal;
#[cfg(feature = "store")]
pub(crate) use journal::is_shallow;
#[cfg(feature = "store")]
pub(crate) use last_reading::LastReading;
pub(crate) use records::{Backlog, Change, HistoryKind, Key, Record};
pub use retention::Retention;
#[cfg(feature = "net")]
pub(crate) use unconfirmed::Unconfirmed;

use super::failure::BusError;
use super::members::{AgentId, Member};
#[cfg(feature = "store")]
use super::{mail::Mail, members::Members};
use crate::conversation::Failure;
use crate::message::Message;
use crate::syntax::Name;
use readers::Readers;
#[cfg(feature = "cluster")]
use withdrawals::Withdrawals;

/// How many pages one batch asks for.
#[cfg(feature = "store")]
const MAX_PAGES: usize = 16;

/// An agent whose mail is stored until it confirms it.
#[derive(Debug, Default)]
pub(crate) struct Durable {
    /// A digest of the token that it has to return with.
    pub token: Option<String>,
    pub stored: Backlog,
    /// The length of its mail that is still in the journal, or is being committed.
    uncommitted_bytes: u64,
}

impl Durable {
    fn bytes(&self) -> u64 {
        self.stored.bytes + self.uncommitted_bytes
    }
}

/// How the store's commits have gone.
#[cfg(feature = "store")]
#[derive(Debug, Default)]
pub(crate) struct Commits {
    /// How many batches the store has taken.
    pub begun: u64,
    /// How many it has finished, with success or not.
    pub finished: u64,
    /// How many have failed.
    pub failed: u64,
    /// Why the latest failed one did.
    pub last_error: String,
    /// Whether the latest batch that had changes failed.
    pub is_failing: bool,
}

#[derive(Default)]
pub(crate) struct Persistence {
    journal: Journal,
    readers: Readers,
    agents: BTreeMap<AgentId, Durable>,
    retention: Retention,
    /// The delivery number that the next stored message gets.
    next_number: u64,
    /// The store has finished with all mail that was posted under a lower number.
    committed: u64,
    /// The length of all durable agents' unconfirmed mail.
    total_bytes: u64,
    /// Whether other nodes write to the store too. Such a store gives its own delivery numbers.
    is_shared: bool,
    #[cfg(feature = "cluster")]
    withdrawals: Withdrawals,
    #[cfg(feature = "store")]
    commits: Commits,
}

fn length(message: &Message) -> u64 {
    message.performative().as_str().len() as u64
}

impl Persistence {
    pub fn has_store(&self) -> bool {
        self.journal.has_store()
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.journal
    }

    pub fn readers_mut(&mut self) -> &mut Readers {
        &mut self.readers
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    // Durable agents.

    pub fn is_durable(&self, agent: AgentId) -> bool {
        self.agents.contains_key(&agent)
    }

    pub fn durable(&self, agent: AgentId) -> Option<&Durable> {
        self.agents.get(&agent)
    }

    /// Checks that one more agent can be durable.
    pub fn check_room(&self) -> Result<(), BusError> {
        let most = self.retention.max_names;
        if self.agents.len() >= most {
            return Err(BusError::Limit(format!("there can be at most {most} durable names")));
        }
        Ok(())
    }

    /// Makes a local agent durable if it is not, and starts handing out its unconfirmed mail.
    /// Without `groups`, those that are stored stay as they are.
    pub(super) fn open(
        &mut self,
        agent: AgentId,
        member: &Member,
        token: Option<String>,
        groups: Option<Vec<Name>>,
    ) {
        let is_new = !self.is_durable(agent);
        let own = self.agents.entry(agent).or_insert(Durable { token, ..Durable::default() });
        if is_new || groups.is_some() {
            self.journal.note(|| Record::Agent {
                name: member.name.clone(),
                token: own.token.clone(),
                level: member.level,
                groups: groups.unwrap_or_default(),
            });
        }
        if let Some(mailbox) = member.location.mailbox() {
            self.readers.open(agent, member.name.clone(), mailbox);
        }
    }

    /// Notes an agent that another node has made durable.
    #[cfg(feature = "cluster")]
    pub fn mirror(&mut self, agent: AgentId, token: Option<String>) {
        self.agents.entry(agent).or_default().token = token;
    }

    /// Stops treating an agent as durable, and leaves the store as it is. Returns whether it was.
    pub fn forget(&mut self, agent: AgentId) -> bool {
        let Some(own) = self.agents.remove(&agent) else { return false };
        self.total_bytes -= own.bytes();
        self.readers.close(agent);
        true
    }

    /// Stops treating an agent as durable, and deletes all that is stored for it.
    pub(crate) fn delete(&mut self, agent: AgentId, name: &Name) {
        if self.forget(agent) {
            self.journal.note(|| Change::Remove(Key::agent(name.as_str())));
            self.journal.note(|| Change::Forget(name.clone()));
        }
    }

    // Their mail.

    pub(super) fn post(
        &mut self,
        agent: AgentId,
        name: Name,
        message: Message,
    ) -> Result<(), Failure> {
        let own = self.agents.get(&agent).ok_or(Failure::UnknownAgent)?;
        let bytes = length(&message);
        if own.bytes() + bytes > self.retention.max_mailbox_bytes
            || self.total_bytes + bytes > self.retention.max_total_bytes
        {
            return Err(Failure::MailboxFull);
        }
        self.post_past_limits(agent, name, message);
        Ok(())
    }

    /// Stores a message whether or not there is room.
    pub fn post_past_limits(&mut self, agent: AgentId, name: Name, message: Message) {
        let Some(own) = self.agents.get_mut(&agent) else { return };
        let (number, bytes) = (self.next_number, length(&message));
        self.next_number += 1;
        self.total_bytes += bytes;
        own.uncommitted_bytes += bytes;
        self.journal.note(|| Change::Mail { agent: name, number, message });
        self.readers.note_mail(agent, number);
    }

    /// Whether the store has yet to finish with the mail that was posted under `number`.
    pub fn is_storing(&self, number: u64) -> bool {
        number >= self.committed
    }

    /// Has the store delete one of an agent's messages. Returns whether any mail has had this number.
    pub fn confirm(&mut self, agent: Name, number: u64) -> bool {
        let is_known = self.is_shared || (1..self.next_number).contains(&number);
        if is_known {
            self.journal.note(|| Change::Confirm { agent, number });
        }
        is_known
    }

    /// Has the store delete the mail that was posted under `number`. Returns its delivery number, unless
    /// a shared store has yet to give it one. `poll_withdrawn` then gives it later.
    pub(super) fn withdraw(&mut self, agent: Name, number: u64) -> Option<u64> {
        #[cfg(feature = "cluster")]
        if self.is_shared {
            let is_storing = self.is_storing(number);
            return self.withdrawals.withdraw(agent, number, is_storing, &mut self.journal);
        }
        self.confirm(agent, number);
        Some(number)
    }

    /// The receiver and delivery number of mail that was withdrawn while it was being stored.
    #[cfg(feature = "cluster")]
    pub(super) fn poll_withdrawn(&mut self) -> Option<(Name, u64)> {
        self.withdrawals.poll_numbered()
    }

    /// Tries again to delete the withdrawn mail that a shared store still has.
    #[cfg(feature = "cluster")]
    pub fn retry_withdrawals(&mut self) {
        self.withdrawals.retry(&mut self.journal);
    }

    /// The unconfirmed mail of all agents together.
    #[cfg(feature = "web")]
    pub fn total(&self) -> Backlog {
        let count = self.agents.values().map(|own| own.stored.count).sum();
        Backlog { count, bytes: self.total_bytes }
    }
}

/// The exchange with a store.
#[cfg(feature = "store")]
impl Persistence {
    pub(super) fn attach(
        &mut self,
        stored: &Stored,
        retention: Retention,
        store: &std::task::Waker,
        members: &Members,
    ) {
        self.journal = Journal::new(store.clone(), true);
        self.readers.set_store(Some(store.clone()));
        self.retention = retention;
        self.next_number = stored.next_number.max(1);
        for record in &stored.records {
            if let Record::Agent { name, token, .. } = record
                && let Some(agent) = members.find(name.as_str())
            {
                let stored = stored.backlogs.get(name).copied().unwrap_or_default();
                self.total_bytes += stored.bytes;
                let durable = Durable { token: token.clone(), stored, uncommitted_bytes: 0 };
                self.agents.insert(agent, durable);
            }
        }
    }

    /// Keeps durable agents, and nothing else, in a store that all nodes share.
    #[cfg(feature = "cluster")]
    pub fn attach_shared(&mut self, store: std::task::Waker) {
        self.journal = Journal::new(store.clone(), false);
        self.readers.set_store(Some(store));
        self.is_shared = true;
        self.next_number = 1;
    }

    #[cfg(feature = "cluster")]
    pub(super) fn note_usage(
        &mut self,
        backlogs: &std::collections::HashMap<Name, Backlog>,
        retention: Retention,
        members: &Members,
    ) {
        self.retention = retention;
        // The store answers again. A node that is kept out of use would never get a write to show that.
        self.commits.is_failing = false;
        self.retry_withdrawals();
        for (agent, own) in &mut self.agents {
            own.stored = backlogs.get(&members.name(*agent)).copied().unwrap_or_default();
        }
        self.total_bytes = self.agents.values().map(Durable::bytes).sum();
    }

    /// Lets go of the store. Changes are no longer kept, and durable mail is refused.
    pub(crate) fn detach(&mut self) {
        self.journal = Journal::default();
        self.readers.set_store(None);
        self.retention.max_total_bytes = 0;
    }

    pub fn commits(&self) -> &Commits {
        &self.commits
    }

    /// How many batches the store will have finished once it has every change made so far.
    #[cfg(feature = "cluster")]
    pub fn next_commit(&self) -> u64 {
        self.commits.begun + u64::from(self.journal.bytes() > 0)
    }

    /// Whether there is anything for the next batch.
    pub(crate) fn has_work(&self) -> bool {
        self.journal.bytes() > 0 || self.readers.wants_pages()
    }

    pub(super) fn poll_batch(&mut self, mail: &Mail) -> Option<CommitBatch> {
        if !self.has_work() {
            return None;
        }
        self.commits.begun += 1;
        let next_number = self.next_number;
        let fetches = std::iter::from_fn(|| self.readers.poll_fetch(mail, next_number));
        let fetches = fetches.take(MAX_PAGES).collect();
        Some(CommitBatch { changes: self.journal.take_changes(), fetches, next_number })
    }

    pub(super) fn handle_commit(&mut self, result: &CommitResult, members: &Members) {
        for change in &result.changes {
            if let Change::Mail { agent, number, message } = change {
                self.committed = number + 1;
                if result.outcome.is_ok()
                    && !result.refused.contains_key(number)
                    && let Some(reader) = members.find(agent.as_str())
                {
                    self.readers.note_stored(reader, *number);
                }
                self.recount(members, agent, |own| {
                    own.uncommitted_bytes = own.uncommitted_bytes.saturating_sub(length(message));
                });
            }
        }
        for (name, backlog) in result.outcome.iter().chain(&result.confirmed).flatten() {
            self.recount(members, name, |own| own.stored = *backlog);
        }
        if let Err(why) = &result.outcome {
            self.commits.failed += 1;
            self.commits.last_error = why.to_string();
        }
        #[cfg(feature = "cluster")]
        if self.is_shared {
            self.withdrawals.handle_commit(result, &mut self.journal);
        }
        self.commits.finished += 1;
        if !result.changes.is_empty() {
            self.commits.is_failing = result.outcome.is_err();
        }
    }

    /// Changes the size of one agent's mail, and the total with it.
    fn recount(&mut self, members: &Members, name: &Name, change: impl FnOnce(&mut Durable)) {
        let agent = members.find(name.as_str());
        let Some(own) = agent.and_then(|agent| self.agents.get_mut(&agent)) else { return };
        self.total_bytes -= own.bytes();
        change(own);
        self.total_bytes += own.bytes();
    }
}
