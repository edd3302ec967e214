//! On one node, any word from the facilitator shows that all an agent sent before has taken effect.
//! So that this holds across nodes, such a word waits a moment for the others to catch up.

use std::time::Duration;

use crate::bus::MailboxId;
use crate::facilitator::Facilitator;
use crate::message::Timestamp;

/// A node that has died must not hold up anyone's mail for long.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// Keeps a connection's mail back until the parcels up to this one are settled.
pub(super) struct Gate {
    parcel: u64,
    until: Timestamp,
}

/// The last parcel and the count of notices, before a connection's message.
#[derive(Clone, Copy)]
pub(in crate::facilitator) struct Mark(u64, u64);

impl Facilitator {
    #[inline]
    pub(in crate::facilitator) fn mark(&self) -> Mark {
        Mark(self.router.outboxes.last_serial, self.notices)
    }

    #[inline]
    pub(in crate::facilitator) fn is_gated(&self, mailbox: MailboxId) -> bool {
        self.space.as_ref().is_some_and(|space| space.gates.contains_key(&mailbox))
    }

    /// Follows what a connection has done since `mark`. The end of its input counts as a word too.
    #[inline]
    pub(in crate::facilitator) fn follow_up(
        &mut self,
        mailbox: MailboxId,
        Mark(parcel, notices): Mark,
    ) {
        (self.router.outboxes.hold, self.router.outboxes.origin) = (None, None);
        let Some(connection) = self.space.as_ref().and(self.connections.get_mut(mailbox)) else {
            return;
        };
        if self.router.outboxes.last_serial > parcel {
            connection.last_parcel = self.router.outboxes.last_serial;
        }
        if self.notices > notices || connection.is_retired {
            self.close_gate(mailbox);
        }
    }

    fn close_gate(&mut self, mailbox: MailboxId) {
        let (oldest, until) = (self.oldest_parcel(), self.now + LONGEST_WAIT);
        let Some((space, connection)) = self.space.as_mut().zip(self.connections.get_mut(mailbox))
        else {
            return;
        };
        if connection.last_parcel >= oldest {
            let gate = space.gates.entry(mailbox).or_insert_with(|| {
                connection.unsynced += 1;
                Gate { parcel: 0, until }
            });
            gate.parcel = connection.last_parcel;
            // One that has finished has nothing to wait for but word of any loss.
            if connection.is_retired {
                gate.until = self.now + Duration::MAX;
            }
            self.router.outboxes.wake();
        }
    }

    fn oldest_parcel(&self) -> u64 {
        let nodes = self.space.iter().flat_map(|space| &space.nodes);
        let oldest = nodes.filter_map(|(mailbox, node)| {
            node.outgoing.oldest_parcel().or(self
                .router
                .outboxes
                .by_node
                .get(mailbox)?
                .queue
                .front())
        });
        oldest.map(|parcel| parcel.serial).min().unwrap_or(u64::MAX)
    }

    /// Returns whether any is still shut.
    pub(super) fn open_gates(&mut self) -> bool {
        let (oldest, now) = (self.oldest_parcel(), self.now);
        let Some(space) = &mut self.space else { return false };
        let opened: Vec<_> =
            space.gates.extract_if(|_, gate| gate.parcel < oldest || gate.until <= now).collect();
        let are_any_shut = !space.gates.is_empty();
        for (mailbox, _) in opened {
            self.router.mail.woken.push(mailbox);
            self.stop_waiting(mailbox);
        }
        are_any_shut
    }
}
