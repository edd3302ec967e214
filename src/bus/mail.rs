//! Mailboxes: bounded queues that hand out the most urgent message first.

use std::collections::VecDeque;
use std::time::Duration;

use super::ChannelId;
use super::table::{Keys, Table, key};
use crate::message::{Message, Priority, Timestamp};

key! {
    /// A mailbox. One connection has one, however many names it holds.
    MailboxId
}

impl MailboxId {
    /// No mailbox ever has these: that of an agent which is away, and one that stands for the store.
    pub const AWAY: Self = MailboxId(0);
    pub const STORE: Self = MailboxId(1);
}

/// An emptied lane with room for more than this gives its memory back.
const KEPT_ROOM: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    pub messages: usize,
    pub bytes: usize,
    pub total_bytes: usize,
    /// How long a full mailbox goes on accepting mail from senders who are made to wait.
    /// Without this, it refuses exactly while it is full.
    pub grace: Option<Duration>,
}

#[derive(Clone, Debug)]
pub(super) struct Envelope {
    pub serial: u64,
    pub channel: ChannelId,
    pub message: Message,
}

/// One queue for each priority, from low to critical.
pub(super) type Lanes = [VecDeque<Envelope>; Priority::ALL.len()];

#[derive(Debug, Default)]
pub(super) struct Mailbox {
    pub lanes: Lanes,
    pub len: usize,
    pub bytes: usize,
    /// Set on filling up, and cleared on draining by half.
    full_since: Option<Timestamp>,
    /// A reader that waits for particular mail has to hear of each letter.
    is_watched: bool,
}

#[derive(Debug)]
pub(crate) struct Mail {
    capacity: Capacity,
    keys: Keys,
    boxes: Table<MailboxId, Mailbox>,
    serial: u64,
    /// Waiting mail, and whatever else has been charged to the total.
    bytes: usize,
    /// Mailboxes that have gone from empty to not empty, or whose reader asked to be woken.
    pub woken: Vec<MailboxId>,
    /// Mailboxes that were full and have drained by half.
    pub drained: Vec<MailboxId>,
    /// A mailbox that was given mail while full, and when its grace ends.
    pub congested: Option<(MailboxId, Timestamp)>,
}

impl Mail {
    pub(super) fn new(capacity: Capacity) -> Self {
        Mail {
            capacity,
            keys: Keys::default(),
            boxes: Table::default(),
            serial: 0,
            bytes: 0,
            woken: Vec::new(),
            drained: Vec::new(),
            congested: None,
        }
    }

    pub fn open(&mut self) -> MailboxId {
        let id = self.keys.take();
        self.boxes.insert(id, Mailbox::default());
        id
    }

    /// Returns the mail that was still waiting.
    pub fn close(&mut self, id: MailboxId) -> Vec<Message> {
        let Some(mailbox) = self.boxes.remove(id) else { return Vec::new() };
        self.keys.give_back(id);
        self.bytes -= mailbox.bytes;
        self.drained.extend(mailbox.full_since.map(|_| id));
        mailbox.lanes.into_iter().rev().flatten().map(|letter| letter.message).collect()
    }

    pub(super) fn get(&self, id: MailboxId) -> Option<&Mailbox> {
        self.boxes.get(id)
    }

    /// Asks for the next letter to wake this mailbox, even if it is not empty.
    pub(super) fn watch(&mut self, id: MailboxId) {
        self.boxes.get_mut(id).into_iter().for_each(|mailbox| mailbox.is_watched = true);
    }

    /// The number of messages waiting, and their bytes.
    pub fn depth(&self, id: MailboxId) -> (usize, usize) {
        self.boxes.get(id).map_or((0, 0), |mailbox| (mailbox.len, mailbox.bytes))
    }

    pub fn is_full(&self, id: MailboxId) -> bool {
        self.boxes.get(id).is_some_and(|mailbox| mailbox.full_since.is_some())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn is_exhausted(&self) -> bool {
        self.bytes >= self.capacity.total_bytes
    }

    /// Changes a charge against the total from `old` to `new` bytes, unless that exceeds it.
    pub fn recharge(&mut self, old: usize, new: usize) -> bool {
        let total = self.bytes - old + new;
        let fits = new <= old || total <= self.capacity.total_bytes;
        if fits {
            self.bytes = total;
        }
        fits
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn count_on(&self, channel: ChannelId) -> usize {
        let letters =
            self.boxes.by_age().into_iter().flat_map(|(_, mailbox)| mailbox.lanes.iter().flatten());
        letters.filter(|letter| letter.channel == channel).count()
    }

    #[inline]
    pub(super) fn has_room(&self, id: MailboxId, now: Timestamp) -> bool {
        self.boxes.get(id).is_some_and(|mailbox| match self.capacity.grace {
            // An agent that keeps up is not punished for those that do not.
            _ if self.is_exhausted() && mailbox.len > 0 => false,
            Some(grace) => mailbox.full_since.is_none_or(|since| now.since(since) < grace),
            None => mailbox.len < self.capacity.messages,
        })
    }

    /// Adds a message whether or not there is room.
    #[inline]
    pub(super) fn push(
        &mut self,
        id: MailboxId,
        message: Message,
        channel: ChannelId,
        now: Timestamp,
    ) {
        self.push_in(message.priority() as usize, id, message, channel, now);
    }

    /// Adds a message that nothing later may overtake, whether or not there is room.
    pub fn push_first(&mut self, id: MailboxId, message: Message, now: Timestamp) {
        self.push_in(Priority::Critical as usize, id, message, ChannelId::HIERARCHICAL, now);
    }

    /// Adds a message that must not overtake anything, whether or not there is room.
    pub fn push_last(&mut self, id: MailboxId, message: Message, now: Timestamp) {
        let has_low = self
            .boxes
            .get(id)
            .is_some_and(|mailbox| !mailbox.lanes[Priority::Low as usize].is_empty());
        let lane = if has_low { Priority::Low } else { Priority::Normal };
        self.push_in(lane as usize, id, message, ChannelId::HIERARCHICAL, now);
    }

    #[inline]
    fn push_in(
        &mut self,
        lane: usize,
        id: MailboxId,
        message: Message,
        channel: ChannelId,
        now: Timestamp,
    ) {
        let serial = self.next_serial();
        let Some(mailbox) = self.boxes.get_mut(id) else { return };
        if mailbox.len == 0 || mailbox.is_watched {
            mailbox.is_watched = false;
            self.woken.push(id);
        }
        let weight = message.weight();
        mailbox.lanes[lane].push_back(Envelope { serial, channel, message });
        mailbox.len += 1;
        mailbox.bytes += weight;
        self.bytes += weight;
        if let Some(grace) = self.capacity.grace
            && (mailbox.bytes >= self.capacity.bytes || mailbox.full_since.is_some())
        {
            self.congested = Some((id, *mailbox.full_since.get_or_insert(now) + grace));
        }
    }

    /// Removes the most urgent letter.
    #[inline]
    pub(super) fn pop(&mut self, id: MailboxId) -> Option<Envelope> {
        let lane = self.boxes.get(id)?.lanes.iter().rposition(|lane| !lane.is_empty())?;
        self.remove(id, lane, 0)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: MailboxId, lane: usize, at: usize) -> Option<Envelope> {
        let mailbox = self.boxes.get_mut(id)?;
        let lane = &mut mailbox.lanes[lane];
        let letter = if at == 0 { lane.pop_front() } else { lane.remove(at) }?;
        if lane.is_empty() && lane.capacity() > KEPT_ROOM {
            *lane = VecDeque::new();
        }
        let weight = letter.message.weight();
        mailbox.len -= 1;
        mailbox.bytes -= weight;
        self.bytes -= weight;
        if mailbox.full_since.take_if(|_| mailbox.bytes <= self.capacity.bytes / 2).is_some() {
            self.drained.push(id);
        }
        Some(letter)
    }
}
