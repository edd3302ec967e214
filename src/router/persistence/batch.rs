//! What the router and a store hand each other: one batch of work out, and its result back.

use std::collections::{BTreeMap, HashMap};

use super::records::{Backlog, Change, Record};
use super::unconfirmed::Unconfirmed;
use crate::conversation::Failure;
use crate::message::{Message, Priority};
use crate::router::members::AgentId;
use crate::syntax::Name;

/// What a store holds when it is opened, without the mail itself.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    pub records: Vec<Record>,
    pub backlogs: HashMap<Name, Backlog>,
    /// The delivery number that the next stored message gets.
    pub next_number: u64,
}

/// Asks for the next page of an agent's mail, most urgent first.
#[derive(Debug)]
pub(crate) struct Fetch {
    pub name: Name,
    /// For each priority, the delivery number after which mail is wanted.
    pub after: [u64; Priority::ALL.len()],
    /// The page ends with the message that reaches this length.
    pub bytes: usize,
    /// The reader who asked, if any did.
    pub(super) agent: Option<AgentId>,
    /// Which of the agent's visits asked. A page for an earlier visit is dropped.
    pub(super) visit: u64,
    /// Mail from this number on had not been written when the page was asked for.
    pub(super) next_number: u64,
}

impl Fetch {
    /// Asks for the first page of an agent's mail, which is not to be handed out.
    pub(super) fn unattended(name: Name, bytes: usize) -> Self {
        Fetch { name, after: Default::default(), bytes, agent: None, visit: 0, next_number: 0 }
    }
}

/// Stored mail that has been read back.
#[derive(Debug)]
pub(crate) struct Page {
    /// The request, with `after` moved past these messages.
    pub fetch: Fetch,
    pub messages: Vec<Message>,
    /// If mail is left, none of it has a lower number than this.
    pub rest: Option<u64>,
}

impl Page {
    /// The page for a read that failed. It says that there is more, so it is asked for again.
    pub fn failed(fetch: Fetch) -> Self {
        Page { fetch, messages: Vec::new(), rest: Some(0) }
    }

    /// Whether there is mail, and none of it could be read.
    pub fn has_failed(&self) -> bool {
        self.messages.is_empty() && self.rest.is_some()
    }
}

/// Changes to commit together, and pages to read after that.
#[derive(Debug, Default)]
pub(crate) struct CommitBatch {
    pub changes: Vec<Change>,
    pub fetches: Vec<Fetch>,
    pub next_number: u64,
}

/// What became of a [`CommitBatch`].
#[derive(Debug)]
pub(crate) struct CommitResult {
    pub changes: Vec<Change>,
    /// The backlogs that the commit changed, or why it failed.
    pub outcome: Result<HashMap<Name, Backlog>, String>,
    /// The mail that was refused although the rest was stored, by its number.
    pub refused: BTreeMap<u64, Failure>,
    /// The delivery number that a shared store gave each piece of mail, by its number.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub deliveries: BTreeMap<u64, u64>,
    /// After a failure, the backlogs that changed when the batch's confirmations were committed by
    /// themselves. It is `None` if that failed too, or was not tried.
    pub confirmed: Option<HashMap<Name, Backlog>>,
    pub pages: Vec<Page>,
    /// The mail of the agents that the batch forgot.
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    pub unconfirmed: Unconfirmed,
}

impl CommitResult {
    /// Why the changes were not stored, or else why mail with one of these numbers was not.
    #[cfg(feature = "net")]
    pub fn failure_of(&self, numbers: std::ops::Range<u64>) -> Option<Failure> {
        match &self.outcome {
            Err(why) => Some(Failure::not_stored(why)),
            Ok(_) => self.refused.range(numbers).next().map(|(_, failure)| failure.clone()),
        }
    }
}
