//! Takes questions back out of a store that nodes share. Such a store gives its own delivery numbers,
//! so a question cannot be deleted until it has been stored.

use std::collections::{BTreeMap, BTreeSet};

use super::batch::CommitResult;
use super::journal::Journal;
use super::records::Change;
use crate::syntax::Name;

/// How many stored questions can be withdrawn. Past that, the oldest stay in the store.
const MAX_QUESTIONS: usize = 500_000;

#[derive(Default)]
pub(super) struct Withdrawals {
    /// The delivery numbers of stored questions, by the numbers that they were posted under.
    deliveries: BTreeMap<u64, u64>,
    /// The posted numbers of the questions that were withdrawn before the store had finished with them.
    awaited: BTreeSet<u64>,
    /// The receivers and delivery numbers of those that have been stored since.
    numbered: Vec<(Name, u64)>,
    /// The receivers of withdrawn questions that the store has yet to delete, by delivery number.
    undeleted: BTreeMap<u64, Name>,
    has_failed: bool,
}

impl Withdrawals {
    /// Withdraws the question that was posted under `number`. Returns its delivery number, if it has one.
    pub fn withdraw(
        &mut self,
        agent: Name,
        number: u64,
        is_storing: bool,
        journal: &mut Journal,
    ) -> Option<u64> {
        if is_storing {
            self.awaited.insert(number);
        }
        let delivery = self.deliveries.remove(&number)?;
        self.delete(agent, delivery, journal);
        Some(delivery)
    }

    fn delete(&mut self, agent: Name, number: u64, journal: &mut Journal) {
        self.undeleted.insert(number, agent.clone());
        journal.note(|| Change::Confirm { agent, number });
    }

    pub fn handle_commit(&mut self, result: &CommitResult, journal: &mut Journal) {
        self.has_failed |= result.outcome.is_err();
        for change in &result.changes {
            match change {
                Change::Confirm { number, .. } if result.outcome.is_ok() => {
                    self.undeleted.remove(number);
                }
                Change::Mail { agent, number, message } => {
                    let is_withdrawn = self.awaited.remove(number);
                    let Some(&delivery) = result.deliveries.get(number) else { continue };
                    if is_withdrawn {
                        self.delete(agent.clone(), delivery, journal);
                        self.numbered.push((agent.clone(), delivery));
                    } else if message.is_question() {
                        self.deliveries.insert(*number, delivery);
                    }
                }
                _ => {}
            }
        }
        while self.deliveries.len() > MAX_QUESTIONS {
            self.deliveries.pop_first();
        }
    }

    pub fn poll_numbered(&mut self) -> Option<(Name, u64)> {
        self.numbered.pop()
    }

    /// Asks again for the deletions that a failed commit has left undone.
    pub fn retry(&mut self, journal: &mut Journal) {
        if std::mem::take(&mut self.has_failed) {
            for (&number, agent) in &self.undeleted {
                journal.note(|| Change::Confirm { agent: agent.clone(), number });
            }
        }
    }
}
