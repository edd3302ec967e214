//! The memory budget: one count of all the bytes that agents can make a router hold.
//!
//! A holder is one mailbox, with all else that its connection has been charged for. Like a queue in a
//! network switch, a large holder may grow only while it holds less than twice what is still free.
//! So the largest are refused first, and some room is always left. The last sixteenth of the budget
//! is kept for small holders.

use slotmap::SlotMap;

use crate::message::Message;

/// A holder is small up to this, unless that is much of the budget, or of what is left of it.
const SMALL_BYTES: usize = 256 << 10;
/// What the allocator adds to a message's three allocations.
const ALLOCATION_BYTES: usize = 48;

#[derive(Debug)]
pub(super) struct Budget {
    limit: usize,
    used: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Budget { limit, used: 0 }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn add(&mut self, bytes: usize) {
        self.used += bytes;
    }

    pub fn remove(&mut self, bytes: usize) {
        self.used -= bytes;
    }

    fn is_small(&self, holding: usize) -> bool {
        holding <= SMALL_BYTES.min(self.limit / 64).min(self.limit.saturating_sub(self.used) / 4)
    }

    /// What is free for large holders.
    fn free(&self) -> usize {
        (self.limit - self.limit / 16).saturating_sub(self.used)
    }

    /// Whether a holder that has `holding` bytes may take `more`. It may overdraw by up to `slack`.
    pub fn admits(&self, holding: usize, more: usize, slack: usize) -> bool {
        let free = self.free();
        if free > 0 && more <= free.saturating_add(slack) && holding / 2 <= free {
            return true;
        }
        self.is_small(holding + more)
    }

    /// Whether a holder is half way to being refused, so that its senders should slow down.
    pub fn is_crowded_by(&self, holding: usize) -> bool {
        holding > self.free() && !self.is_small(holding)
    }

    /// Whether so little is free that a holder should be closed.
    pub fn is_short(&self) -> bool {
        self.would_be_short(self.used)
    }

    /// Whether only the part that is kept for small holders is left.
    pub fn is_on_reserve(&self) -> bool {
        self.free() == 0
    }

    fn would_be_short(&self, used: usize) -> bool {
        (self.limit - self.limit / 16).saturating_sub(used) < self.limit / 16
    }

    /// Whether `part` of what is used is to blame for a shortage: it would be one by itself, or it is
    /// the greater part and the reserve is in use.
    pub fn is_short_because_of(&self, part: usize) -> bool {
        self.would_be_short(part) || self.is_on_reserve() && part > self.used / 2
    }
}

slotmap::new_key_type! {
    /// One mailbox's share in a message.
    pub(crate) struct Share;
}

/// Counts the mailboxes that hold each message, so that the budget counts the message once.
///
/// A message is put in all its mailboxes one after another. So it is enough to recognise the last.
#[derive(Debug, Default)]
pub(crate) struct Shares {
    holders: SlotMap<Share, u32>,
    /// The last message that was added, by its address, while some mailbox still holds it.
    last: Option<(usize, Share)>,
}

impl Shares {
    /// What one more share in `message` would add to the budget.
    pub fn cost(&self, message: &Message) -> usize {
        let is_held = self.last.is_some_and(|(address, _)| address == message.address());
        if is_held { 0 } else { message.weight() + ALLOCATION_BYTES }
    }

    pub fn add(&mut self, budget: &mut Budget, message: &Message) -> Share {
        budget.add(self.cost(message));
        let share = match self.last {
            Some((address, share)) if address == message.address() => share,
            _ => self.holders.insert(0),
        };
        self.last = Some((message.address(), share));
        self.holders[share] += 1;
        share
    }

    #[cfg(feature = "net")]
    pub fn duplicate(&mut self, share: Share) -> Share {
        self.holders[share] += 1;
        share
    }

    /// Gives up a share in a message of this weight.
    pub fn remove(&mut self, budget: &mut Budget, share: Share, weight: usize) {
        self.holders[share] -= 1;
        if self.holders[share] > 0 {
            return;
        }
        budget.remove(weight + ALLOCATION_BYTES);
        self.last.take_if(|(_, last)| *last == share);
        self.holders.remove(share);
        if self.holders.is_empty() && self.holders.capacity() > 4096 {
            *self = Shares::default();
        }
    }
}
