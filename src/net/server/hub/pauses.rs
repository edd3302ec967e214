//! The connections that are not being read, indexed by what each waits for.

use std::collections::{BTreeSet, HashMap};

use crate::facilitator::ConnectionId;

#[derive(Default)]
pub(super) struct Pauses {
    /// For each paused connection, the one whose mailbox it waits on.
    behind: HashMap<ConnectionId, ConnectionId>,
    /// The same, the other way round.
    waiting_on: HashMap<ConnectionId, BTreeSet<ConnectionId>>,
    /// Those that wait on themselves, as one does that waits for the store or for another node.
    on_themselves: BTreeSet<ConnectionId>,
}

impl Pauses {
    pub fn insert(&mut self, paused: ConnectionId, behind: ConnectionId) {
        self.remove(paused);
        self.behind.insert(paused, behind);
        self.waiting_on.entry(behind).or_default().insert(paused);
        if paused == behind {
            self.on_themselves.insert(paused);
        }
    }

    pub fn remove(&mut self, paused: ConnectionId) {
        let Some(behind) = self.behind.remove(&paused) else { return };
        self.on_themselves.remove(&paused);
        if self.waiting_on.get_mut(&behind).is_some_and(|all| all.remove(&paused) && all.is_empty())
        {
            self.waiting_on.remove(&behind);
        }
    }

    pub fn behind(&self, connection: ConnectionId) -> impl Iterator<Item = ConnectionId> {
        self.waiting_on.get(&connection).into_iter().flatten().copied()
    }

    pub fn on_themselves(&self) -> impl Iterator<Item = ConnectionId> {
        self.on_themselves.iter().copied()
    }
}
