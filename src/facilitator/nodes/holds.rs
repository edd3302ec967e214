//! Receipts that wait until other nodes have taken what their messages set off.

use crate::bus::MailboxId;
use crate::facilitator::Facilitator;
use crate::facilitator::notices::Acknowledgement;
use crate::message::{Indexed, Message, Slot};

#[derive(Default)]
pub(super) struct Hold {
    /// Parcels, and perhaps a commit.
    waiting_for: usize,
    has_failed: bool,
    acknowledgements: Vec<Acknowledgement>,
}

impl Facilitator {
    /// Has the parcels that this message makes counted, if its sender may want word of it.
    pub(super) fn begin_hold(&mut self, from: MailboxId, text: &Indexed) {
        self.router.outboxes.origin = Some(from);
        let wants_word = text.has(Slot::Receipt) || text.has(Slot::ReplyWith);
        self.router.outboxes.hold = wants_word.then(|| (self.next_serial(), 0));
    }

    /// Hands it back, unless it has to wait.
    #[inline]
    pub(in crate::facilitator) fn defer(
        &mut self,
        acknowledgement: Acknowledgement,
    ) -> Option<Acknowledgement> {
        let (Some(space), Some((id, count @ 1..))) = (&mut self.space, self.router.outboxes.hold)
        else {
            return Some(acknowledgement);
        };
        self.connections
            .get_mut(acknowledgement.to.mailbox)
            .into_iter()
            .for_each(|connection| connection.unsynced += 1);
        if let Some(agent) = self
            .router
            .find(acknowledgement.to.reply.asker.as_str())
            .filter(|_| acknowledgement.is_return)
        {
            self.router.durables.hold_reader(agent, true);
        }
        let hold = space.holds.entry(id).or_default();
        hold.waiting_for = count;
        hold.acknowledgements.push(acknowledgement);
        None
    }

    /// If a message has made parcels, has its receipt wait for those and for one thing more.
    pub(in crate::facilitator) fn join_hold(
        &mut self,
        from: MailboxId,
        message: &Message,
    ) -> Option<u64> {
        let (id, count) = self.router.outboxes.hold.filter(|(_, count)| *count > 0)?;
        self.router.outboxes.hold = Some((id, count + 1));
        self.give_receipt(from, message);
        Some(id)
    }

    /// One of the things that it waits for is over. After a failure, the error says all.
    pub(in crate::facilitator) fn settle_hold(&mut self, id: u64, has_failed: bool) {
        let Some(holds) = self.space.as_mut().map(|space| &mut space.holds) else { return };
        let Some(hold) = holds.get_mut(&id) else { return };
        (hold.waiting_for, hold.has_failed) =
            (hold.waiting_for.saturating_sub(1), hold.has_failed || has_failed);
        let Some(hold) = (hold.waiting_for == 0).then(|| holds.remove(&id)).flatten() else {
            return;
        };
        let current = self.router.outboxes.hold.take();
        for acknowledgement in hold.acknowledgements {
            let mailbox = acknowledgement.to.mailbox;
            if let Some(agent) = self
                .router
                .find(acknowledgement.to.reply.asker.as_str())
                .filter(|_| acknowledgement.is_return)
            {
                self.router.durables.hold_reader(agent, false);
            }
            if !hold.has_failed {
                self.acknowledge(acknowledgement);
            }
            self.stop_waiting(mailbox);
        }
        self.router.outboxes.hold = current;
    }
}
