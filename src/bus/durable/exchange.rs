//! The router's side of its dealings with a store: one batch of work out, and its result back.

use std::collections::{BTreeMap, HashMap};
use std::task::Waker;

use super::{Backlog, Durable, Retention, size};
use crate::bus::{AgentId, Change, Failure, Journal, Record, Router};
use crate::message::{Message, Priority, Timestamp};
use crate::syntax::Name;

/// A mailbox that holds less than this gets another page.
pub(super) const LOW_BYTES: usize = 512 << 10;
const PAGE_BYTES: usize = 256 << 10;
const MAX_PAGES: usize = 16;
/// Past this, whoever adds to the journal waits for the store.
const MAX_JOURNAL_BYTES: usize = 4 << 20;

/// What a store holds, without the mail itself.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    pub records: Vec<Record>,
    pub backlogs: HashMap<Name, Backlog>,
    pub next_number: u64,
}

/// Asks for the next of an agent's mail, most urgent first.
#[derive(Debug)]
pub(crate) struct Fetch {
    pub name: Name,
    /// For each priority, the number after which mail is wanted.
    pub after: [u64; Priority::ALL.len()],
    /// The page ends with the message that reaches this length.
    pub bytes: usize,
    agent: AgentId,
    visit: u64,
    next_number: u64,
}

#[derive(Debug)]
pub(crate) struct Page {
    /// As it was asked, with `after` moved past these messages.
    pub fetch: Fetch,
    pub messages: Vec<Message>,
    /// No mail that is left has a lower number than this.
    pub rest: Option<u64>,
}

impl Page {
    pub fn has_failed(&self) -> bool {
        self.messages.is_empty() && self.rest.is_some()
    }
}

/// Changes to commit together, and then pages to read.
#[derive(Debug, Default)]
pub(crate) struct CommitBatch {
    pub changes: Vec<Change>,
    pub fetches: Vec<Fetch>,
    pub next_number: u64,
}

#[derive(Debug)]
pub(crate) struct CommitResult {
    pub changes: Vec<Change>,
    /// The backlogs that the commit changed, or why it failed.
    pub outcome: Result<HashMap<Name, Backlog>, String>,
    /// Mail that was refused although the rest was stored, by its number.
    pub refused: BTreeMap<u64, Failure>,
    pub pages: Vec<Page>,
}

impl<T: Clone> Router<T> {
    fn journals(&mut self) -> [&mut Journal; 6] {
        let channels = &mut self.channels;
        [
            &mut self.durables.journal,
            &mut channels.collaboration.journal,
            &mut channels.collaboration.histories.journal,
            &mut channels.data.journal,
            &mut channels.data.histories.journal,
            &mut channels.pubsub.histories.journal,
        ]
    }

    /// What the changes that the store has yet to take weigh. It grows with each change.
    #[inline]
    pub fn journal_bytes(&mut self) -> usize {
        if self.durables.is_kept() {
            self.journals().iter().map(|journal| journal.bytes).sum()
        } else {
            0
        }
    }

    pub fn is_journal_full(&mut self) -> bool {
        self.journal_bytes() >= MAX_JOURNAL_BYTES
    }

    /// Takes over what was stored, and notes changes from now on. The agents that are
    /// stored must have been added, and their interests are the caller's to restore.
    pub fn keep_in_store(&mut self, stored: Stored, retention: Retention, store: &Waker) {
        self.journals().into_iter().for_each(|journal| journal.store = Some(store.clone()));
        (self.durables.retention, self.durables.next_number) =
            (retention, stored.next_number.max(1));
        self.channels.pubsub.histories.length = retention.topic_history;
        self.channels.data.histories.length = retention.data_history;
        self.channels.collaboration.histories.length = retention.conversation_history;
        for record in stored.records {
            match record {
                Record::Agent { name, token, .. } => {
                    let stored = stored.backlogs.get(&name).copied().unwrap_or_default();
                    let durable = Durable { token, stored, ..Durable::default() };
                    self.durables.total_bytes += stored.bytes;
                    self.durables.agents.extend(self.find(name.as_str()).map(|id| (id, durable)));
                }
                // Only a durable agent is still in its conversations after a restart.
                Record::Participant { ref agent, .. } if self.find(agent.as_str()).is_none() => {
                    self.channels.collaboration.journal.note(|| Change::Remove(record.key()));
                }
                record => self.channels.restore(record),
            }
        }
    }

    /// Keeps durable agents, and nothing else, in a store that all nodes share.
    pub fn share_store(&mut self, store: Waker) {
        (self.durables.journal.store, self.durables.is_shared, self.durables.next_number) =
            (Some(store), true, 1);
    }

    /// How many batches the store will have finished once it has all that has changed so far.
    pub fn next_commit(&mut self) -> u64 {
        self.durables.begun + u64::from(self.journal_bytes() > 0)
    }

    pub fn leave_store(&mut self) {
        self.journals().into_iter().for_each(|journal| *journal = Journal::default());
        self.durables.retention.max_total_bytes = 0;
    }

    pub fn has_work(&mut self) -> bool {
        self.journal_bytes() > 0 || !self.durables.wanted.is_empty()
    }

    /// The next batch. There must be only one under way.
    pub fn poll_batch(&mut self) -> Option<CommitBatch> {
        if !self.has_work() {
            return None;
        }
        let mut work =
            CommitBatch { next_number: self.durables.next_number, ..CommitBatch::default() };
        for journal in self.journals() {
            work.changes.extend(std::mem::take(&mut journal.changes));
            journal.bytes = 0;
        }
        while work.fetches.len() < MAX_PAGES
            && let Some(agent) = self.next_wanted()
        {
            work.fetches.extend(self.fetch_for(agent));
        }
        self.durables.begun += 1;
        Some(work)
    }

    /// Readers take turns, so that a few busy ones cannot keep the others waiting.
    fn next_wanted(&mut self) -> Option<AgentId> {
        let durables = &mut self.durables;
        let later = durables.wanted.range(AgentId(durables.last_served + 1)..).next();
        let agent = *later.or(durables.wanted.first())?;
        durables.last_served = agent.0;
        durables.wanted.take(&agent)
    }

    fn fetch_for(&mut self, agent: AgentId) -> Option<Fetch> {
        let (name, mailbox) =
            self.member(agent).map(|member| (member.name.clone(), member.mailbox))?;
        if self.mail.depth(mailbox).1 >= LOW_BYTES {
            self.durables.parked.entry(mailbox).or_default().insert(agent);
            return None;
        }
        let reader = self.durables.of(agent)?.reader.as_ref().filter(|reader| !reader.is_held)?;
        Some(Fetch {
            name,
            after: reader.cursors,
            bytes: if self.mail.is_exhausted() { 1 } else { PAGE_BYTES },
            agent,
            visit: reader.visit,
            next_number: self.durables.next_number,
        })
    }

    /// Takes note of how a commit went.
    pub fn count_commit(&mut self, done: &CommitResult) {
        for change in &done.changes {
            if let Change::Mail { agent, message, .. } = change {
                self.recount(agent, |own| {
                    own.unsynced_bytes = own.unsynced_bytes.saturating_sub(size(message))
                });
            }
        }
        match &done.outcome {
            Ok(backlogs) => backlogs
                .iter()
                .for_each(|(name, backlog)| self.recount(name, |own| own.stored = *backlog)),
            Err(why) => self.durables.failures = (self.durables.failures.0 + 1, why.clone()),
        }
        self.durables.finished += 1;
        if !done.changes.is_empty() {
            self.durables.is_failing = done.outcome.is_err();
        }
    }

    fn recount(&mut self, name: &Name, change: impl FnOnce(&mut Durable)) {
        let agent = self.find(name.as_str());
        let Some(own) = agent.and_then(|agent| self.durables.agents.get_mut(&agent)) else {
            return;
        };
        self.durables.total_bytes -= own.stored.bytes + own.unsynced_bytes;
        change(own);
        self.durables.total_bytes += own.stored.bytes + own.unsynced_bytes;
    }

    /// Puts a page in its reader's mailbox, and returns the reader unless it has left since.
    pub fn hand_out(
        &mut self,
        Page { fetch, messages, rest }: Page,
        now: Timestamp,
    ) -> Option<AgentId> {
        let mailbox = self.member(fetch.agent)?.mailbox;
        let reader = self.durables.agents.get_mut(&fetch.agent)?.reader.as_mut();
        let reader = reader.filter(|reader| reader.visit == fetch.visit)?;
        (reader.cursors, reader.frontier) =
            (fetch.after, rest.unwrap_or(u64::MAX).min(fetch.next_number));
        if rest.is_some() {
            self.durables.want(fetch.agent);
        }
        for message in messages {
            let channel = self.route(&message).channel.carrier(&message);
            self.mail.push(mailbox, message, channel, now);
        }
        Some(fetch.agent)
    }
}
