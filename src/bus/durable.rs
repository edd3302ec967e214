//! Durable mailboxes. Their mail goes to the store, and comes back from it a page at a time, so a
//! backlog takes no memory and nothing is handed out that a crash could take back.
#![cfg_attr(not(feature = "store"), allow(dead_code))]

mod exchange;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use exchange::{CommitBatch, CommitResult, Stored};
#[cfg(feature = "store")]
pub(crate) use exchange::{Fetch, Page};

use super::{AgentId, Change, Failure, Journal, Key, MailboxId, Record, Router};
use crate::message::{Message, Priority};
use crate::syntax::Name;

/// How much a store keeps. Each field gives its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The text of one durable agent's unconfirmed mail: 1 GiB. Past this, senders are refused.
    pub max_mailbox_bytes: u64,
    /// The same for all of them together: 16 GiB.
    pub max_total_bytes: u64,
    /// Durable names: 10,000.
    pub max_names: usize,
    /// The messages in each topic's history: 100.
    pub topic_history: usize,
    /// The messages in the data channel's history: 1,000.
    pub data_history: usize,
    /// The messages in each conversation's history: 1,000.
    pub conversation_history: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Retention {
            max_mailbox_bytes: 1 << 30,
            max_total_bytes: 16 << 30,
            max_names: 10_000,
            topic_history: 100,
            data_history: 1000,
            conversation_history: 1000,
        }
    }
}

/// An agent's unconfirmed mail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Backlog {
    pub count: u64,
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Durable {
    /// A digest of the token that it has to return with.
    pub token: Option<String>,
    pub stored: Backlog,
    unsynced_bytes: u64,
    reader: Option<Reader>,
}

/// How far an agent has got since it last came.
#[derive(Debug, Default)]
struct Reader {
    visit: u64,
    /// The last number that was handed out, for each priority.
    cursors: [u64; Priority::ALL.len()],
    /// All mail below this number has been handed out.
    frontier: u64,
    newest: Option<u64>,
    /// It gets nothing until it has had the receipt for its registration.
    is_held: bool,
}

#[derive(Default)]
pub(crate) struct Durables {
    pub journal: Journal,
    pub retention: Retention,
    pub next_number: u64,
    /// The store is one that other nodes write to as well, and gives the numbers that agents see.
    pub is_shared: bool,
    /// Batches of work that the store has taken, has finished, and has failed in.
    pub begun: u64,
    pub finished: u64,
    pub failures: (u64, String),
    /// The last commit failed.
    pub is_failing: bool,
    agents: BTreeMap<AgentId, Durable>,
    total_bytes: u64,
    visits: u64,
    last_served: u64,
    /// Readers who may have more on disk, and those of them whose mailboxes must drain first.
    wanted: BTreeSet<AgentId>,
    parked: BTreeMap<MailboxId, BTreeSet<AgentId>>,
}

impl Durables {
    #[inline]
    pub fn is_kept(&self) -> bool {
        self.journal.store.is_some()
    }

    #[inline]
    pub fn of(&self, agent: AgentId) -> Option<&Durable> {
        self.agents.get(&agent)
    }

    #[cfg(feature = "web")]
    pub fn total(&self) -> Backlog {
        Backlog {
            count: self.agents.values().map(|own| own.stored.count).sum(),
            bytes: self.total_bytes,
        }
    }

    pub fn check_room(&self) -> Result<(), String> {
        let most = self.retention.max_names;
        (self.agents.len() < most)
            .then_some(())
            .ok_or_else(|| format!("there can be at most {most} durable names"))
    }

    /// The number of an agent's newest mail, if that has yet to be handed out.
    pub fn undelivered(&self, agent: AgentId) -> Option<u64> {
        self.of(agent)?
            .reader
            .as_ref()?
            .newest
            .filter(|newest| !self.has_handed_out(agent, *newest))
    }

    pub fn has_handed_out(&self, agent: AgentId, number: u64) -> bool {
        self.of(agent)
            .and_then(|own| own.reader.as_ref())
            .is_some_and(|reader| number < reader.frontier)
    }

    /// Notes an agent that another node has made durable.
    pub fn mirror(&mut self, agent: AgentId, token: Option<String>) {
        self.agents.entry(agent).or_default().token = token;
    }

    /// Forgets an agent whose mail another node deletes.
    pub fn unmirror(&mut self, agent: AgentId) {
        let own = self.agents.remove(&agent).unwrap_or_default();
        self.total_bytes -= own.stored.bytes + own.unsynced_bytes;
    }

    pub fn hold_reader(&mut self, agent: AgentId, is_held: bool) {
        if let Some(reader) = self.agents.get_mut(&agent).and_then(|own| own.reader.as_mut()) {
            reader.is_held = is_held;
            self.want(agent);
        }
    }

    /// Has the store looked in again for everyone who is here.
    pub fn want_all(&mut self) {
        let readers: Vec<_> =
            self.agents.iter().filter(|(_, own)| own.reader.is_some()).map(|(id, _)| *id).collect();
        readers.into_iter().for_each(|agent| self.want(agent));
    }

    pub fn want(&mut self, agent: AgentId) {
        if self.wanted.insert(agent) {
            self.journal.store.iter().for_each(|store| store.wake_by_ref());
        }
    }

    /// Stops handing out an agent's mail.
    pub fn close(&mut self, agent: AgentId, mailbox: MailboxId) {
        self.agents.get_mut(&agent).into_iter().for_each(|own| own.reader = None);
        self.wanted.remove(&agent);
        if self.parked.get_mut(&mailbox).is_some_and(|all| all.remove(&agent) && all.is_empty()) {
            self.parked.remove(&mailbox);
        }
    }
}

fn size(message: &Message) -> u64 {
    message.performative().as_str().len() as u64
}

impl<T: Clone> Router<T> {
    /// Makes an agent durable if it is not, and starts handing out all its unconfirmed mail.
    pub fn open_durable(
        &mut self,
        agent: AgentId,
        token: Option<String>,
        groups: Option<Vec<Name>>,
    ) {
        let Some((name, level)) =
            self.member(agent).map(|member| (member.name.clone(), member.level))
        else {
            return;
        };
        let durables = &mut self.durables;
        let is_new = durables.of(agent).is_none();
        let own =
            durables.agents.entry(agent).or_insert_with(|| Durable { token, ..Durable::default() });
        // Without `groups`, those that are stored have to stay as they are.
        if is_new || groups.is_some() {
            durables.journal.note(|| Record::Agent {
                name,
                token: own.token.clone(),
                level,
                groups: groups.unwrap_or_default(),
            });
        }
        if own.reader.is_none() {
            durables.visits += 1;
            own.reader = Some(Reader { visit: durables.visits, ..Reader::default() });
            durables.want(agent);
        }
    }

    /// Deletes all that is stored for an agent.
    pub fn forget_durable(&mut self, agent: AgentId) {
        let Some(own) = self.durables.agents.remove(&agent) else { return };
        let Some((name, mailbox)) =
            self.member(agent).map(|member| (member.name.clone(), member.mailbox))
        else {
            return;
        };
        self.durables.close(agent, mailbox);
        self.durables.total_bytes -= own.stored.bytes + own.unsynced_bytes;
        self.durables.journal.note(|| Change::Remove(Key::agent(name.as_str())));
        self.durables.journal.note(|| Change::Forget(name));
    }

    /// Returns whether any mail has had this number.
    pub fn confirm(&mut self, agent: AgentId, number: u64) -> bool {
        let (agent, is_known) = (
            self.name(agent),
            self.durables.is_shared || (1..self.durables.next_number).contains(&number),
        );
        if is_known {
            self.durables.journal.note(|| Change::Confirm { agent, number });
        }
        is_known
    }

    pub(super) fn post_durably(&mut self, agent: AgentId, message: Message) -> Result<(), Failure> {
        let (name, durables, bytes) = (self.name(agent), &mut self.durables, size(&message));
        let own = durables.agents.get_mut(&agent).ok_or(Failure::UnknownAgent)?;
        if own.stored.bytes + own.unsynced_bytes + bytes > durables.retention.max_mailbox_bytes
            || durables.total_bytes + bytes > durables.retention.max_total_bytes
        {
            return Err(Failure::MailboxFull);
        }
        let number = durables.next_number;
        durables.next_number += 1;
        durables.total_bytes += bytes;
        own.unsynced_bytes += bytes;
        durables.journal.note(|| Change::Mail { agent: name, number, message });
        if let Some(reader) = &mut own.reader {
            reader.newest = Some(number);
            durables.want(agent);
        }
        Ok(())
    }

    /// Has more mail fetched for a mailbox that has just been read, if it is running low.
    #[inline]
    pub(super) fn refill(&mut self, mailbox: MailboxId) {
        if !self.durables.parked.is_empty() && self.mail.depth(mailbox).1 < exchange::LOW_BYTES {
            let readers = self.durables.parked.remove(&mailbox).unwrap_or_default();
            readers.into_iter().for_each(|agent| self.durables.want(agent));
        }
    }
}
