//! Read barriers. A read barrier keeps a connection's mail back until the other nodes have taken
//! everything that the connection has sent so far, or for at most `BARRIER_TIMEOUT`.
//!
//! On one node, any notice from the facilitator proves that all of an agent's earlier messages have
//! taken effect, and agents rely on that. A barrier keeps it true when there are several nodes.

use std::time::Duration;

use foldhash::HashMap;

use crate::facilitator::core::{Core, Mark};
use crate::message::Timestamp;
use crate::router::MailboxId;

/// A barrier lifts after this long anyway, so that a node which has died delays nobody for long.
const BARRIER_TIMEOUT: Duration = Duration::from_millis(200);

struct ReadBarrier {
    /// It lifts when the outbound items up to this number have been confirmed or lost.
    last_outbound: u64,
    /// It also lifts at this time. A connection whose input has ended has no time limit, since all
    /// that it still waits for is word of any loss.
    until: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct ReadBarriers {
    by_connection: HashMap<MailboxId, ReadBarrier>,
    /// For each open connection, the number of the last outbound item that it has caused.
    last_outbound: HashMap<MailboxId, u64>,
}

impl ReadBarriers {
    pub fn has(&self, connection: MailboxId) -> bool {
        self.by_connection.contains_key(&connection)
    }

    pub fn is_empty(&self) -> bool {
        self.by_connection.is_empty()
    }

    /// Notes what a connection has caused since `mark`. Puts up a barrier if that includes a notice,
    /// or the connection's input has ended, while some of its items are unconfirmed.
    pub fn after_input(
        &mut self,
        core: &Core,
        connection: MailboxId,
        mark: Mark,
        oldest_unconfirmed: impl FnOnce() -> Option<u64>,
    ) {
        let now = core.mark();
        if now.last_outbound > mark.last_outbound {
            self.last_outbound.insert(connection, now.last_outbound);
        }
        let is_open = core.directory.is_open(connection);
        let last_outbound = if !is_open {
            self.last_outbound.remove(&connection)
        } else if now.notices > mark.notices {
            self.last_outbound.get(&connection).copied()
        } else {
            return;
        };
        if let Some(last_outbound) = last_outbound
            && oldest_unconfirmed().is_some_and(|oldest| oldest <= last_outbound)
        {
            let earlier = self.by_connection.get(&connection).and_then(|barrier| barrier.until);
            let until = is_open.then(|| earlier.unwrap_or(core.now + BARRIER_TIMEOUT));
            self.by_connection.insert(connection, ReadBarrier { last_outbound, until });
            core.router.outboxes().wake();
        }
    }

    /// Lifts the barriers that have nothing more to wait for.
    pub fn lift(&mut self, core: &mut Core, oldest_unconfirmed: Option<u64>) {
        let now = core.now;
        let is_over = |_: &MailboxId, barrier: &mut ReadBarrier| {
            oldest_unconfirmed.is_none_or(|oldest| oldest > barrier.last_outbound)
                || barrier.until.is_some_and(|until| until <= now)
        };
        for (connection, _) in self.by_connection.extract_if(is_over) {
            core.router.mail_mut().wake(connection);
            core.effects.resume();
        }
    }
}
