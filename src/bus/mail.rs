//! Mailboxes: bounded queues that hand out the most urgent message first.

use std::collections::VecDeque;
use std::time::Duration;

use super::policy::ChannelId;
use super::table::{Keys, Table, key};
use crate::message::{Message, Priority, Timestamp};

key! {
    /// A mailbox. One connection has one, however many names it holds.
    MailboxId
}

/// An emptied lane with room for more than this gives its memory back.
const KEPT_ROOM: usize = 4096;

/// The limits of a router.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    /// The messages in one mailbox, where there is no `grace`.
    pub messages: usize,
    /// The bytes in one mailbox, where there is a `grace`.
    pub bytes: usize,
    /// The bytes in all mailboxes, with whatever else is charged to the total.
    pub total_bytes: usize,
    /// How long a full mailbox goes on accepting mail, from senders who are then made to wait.
    /// Without a grace period, a mailbox refuses mail exactly while it is full.
    pub grace: Option<Duration>,
    /// The open questions of the agents that share one mailbox.
    pub questions: usize,
}

/// Where in a mailbox a message is put.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    /// Behind the mail of its own priority.
    ByPriority,
    /// Where no later mail overtakes it.
    First,
    /// Where it overtakes no earlier mail.
    Last,
}

/// A message that waits to be read.
#[derive(Clone, Debug)]
pub(super) struct Envelope {
    /// Its place in the order of arrival.
    pub serial: u64,
    pub channel: ChannelId,
    pub message: Message,
}

/// One queue for each priority, from low to critical.
pub(super) type Lanes = [VecDeque<Envelope>; Priority::ALL.len()];

#[derive(Debug, Default)]
struct Mailbox {
    lanes: Lanes,
    len: usize,
    bytes: usize,
    /// When it filled up. This is cleared once it has drained by half.
    full_since: Option<Timestamp>,
    /// Whether its reader waits for particular mail, and so must be woken even if it is not empty.
    is_watched: bool,
}

/// All mailboxes, and the total of the bytes that they hold.
#[derive(Debug)]
pub(crate) struct Mail {
    capacity: Capacity,
    keys: Keys,
    boxes: Table<MailboxId, Mailbox>,
    serial: u64,
    /// The weight of all waiting mail, and of whatever else has been charged to the total.
    bytes: usize,
    /// Mailboxes that have gone from empty to not empty, or whose reader asked to be woken.
    woken: Vec<MailboxId>,
    /// Mailboxes that were full and have drained by half.
    drained: Vec<MailboxId>,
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
        }
    }

    pub fn open(&mut self) -> MailboxId {
        let id = self.keys.take();
        self.boxes.insert(id, Mailbox::default());
        id
    }

    /// Closes a mailbox, and returns the mail that was still waiting in it.
    pub fn close(&mut self, id: MailboxId) -> Vec<Message> {
        let Some(mailbox) = self.boxes.remove(id) else { return Vec::new() };
        self.keys.give_back(id);
        self.bytes -= mailbox.bytes;
        if mailbox.full_since.is_some() {
            self.drained.push(id);
        }
        mailbox.lanes.into_iter().rev().flatten().map(|envelope| envelope.message).collect()
    }

    pub(super) fn lane(&self, id: MailboxId, lane: usize) -> Option<&VecDeque<Envelope>> {
        Some(&self.boxes.get(id)?.lanes[lane])
    }

    /// Has the next message wake this mailbox's reader, even if the mailbox is not empty.
    pub(super) fn watch(&mut self, id: MailboxId) {
        if let Some(mailbox) = self.boxes.get_mut(id) {
            mailbox.is_watched = true;
        }
    }

    /// Wakes a mailbox's reader, although no mail has come.
    pub fn wake(&mut self, id: MailboxId) {
        self.woken.push(id);
    }

    /// The next mailbox whose reader should be woken.
    #[inline]
    pub fn poll_woken(&mut self) -> Option<MailboxId> {
        self.woken.pop()
    }

    /// The next mailbox that was full and no longer is.
    #[inline]
    pub fn poll_drained(&mut self) -> Option<MailboxId> {
        self.drained.pop()
    }

    pub fn messages_in(&self, id: MailboxId) -> usize {
        self.boxes.get(id).map_or(0, |mailbox| mailbox.len)
    }

    pub fn bytes_in(&self, id: MailboxId) -> usize {
        self.boxes.get(id).map_or(0, |mailbox| mailbox.bytes)
    }

    /// Whether a mailbox has filled up, and has not yet drained by half.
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

    /// Changes a charge against the total from `old` to `new` bytes. Returns `false`, and changes
    /// nothing, if that would exceed the limit. With a `new` of 0, it releases the charge.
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
        let envelopes =
            self.boxes.by_age().into_iter().flat_map(|(_, mailbox)| mailbox.lanes.iter().flatten());
        envelopes.filter(|envelope| envelope.channel == channel).count()
    }

    #[inline]
    pub(super) fn has_room(&self, id: MailboxId, now: Timestamp) -> bool {
        self.boxes.get(id).is_some_and(|mailbox| match self.capacity.grace {
            // When the total is used up, an agent that has read all its mail can still get more.
            _ if self.is_exhausted() && mailbox.len > 0 => false,
            Some(grace) => mailbox.full_since.is_none_or(|since| now.since(since) < grace),
            None => mailbox.len < self.capacity.messages,
        })
    }

    /// Adds a copy of traffic for an observer. It overtakes nothing, and slows no sender.
    pub fn push_aside(&mut self, id: MailboxId, message: Message, now: Timestamp) {
        self.push(id, Lane::Last, message, ChannelId::HIERARCHICAL, now);
    }

    /// Adds a message whether or not there is room. If the mailbox is full, returns the end of
    /// its grace period.
    #[inline]
    pub(super) fn push(
        &mut self,
        id: MailboxId,
        lane: Lane,
        message: Message,
        channel: ChannelId,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let serial = self.next_serial();
        let mailbox = self.boxes.get_mut(id)?;
        if mailbox.len == 0 || mailbox.is_watched {
            mailbox.is_watched = false;
            self.woken.push(id);
        }
        let priority = match lane {
            Lane::ByPriority => message.priority(),
            Lane::First => Priority::Critical,
            Lane::Last if mailbox.lanes[Priority::Low as usize].is_empty() => Priority::Normal,
            Lane::Last => Priority::Low,
        };
        let weight = message.weight();
        mailbox.lanes[priority as usize].push_back(Envelope { serial, channel, message });
        mailbox.len += 1;
        mailbox.bytes += weight;
        self.bytes += weight;
        let grace = self.capacity.grace?;
        let is_full = mailbox.bytes >= self.capacity.bytes || mailbox.full_since.is_some();
        is_full.then(|| *mailbox.full_since.get_or_insert(now) + grace)
    }

    /// Removes the most urgent message.
    #[inline]
    pub(super) fn pop(&mut self, id: MailboxId) -> Option<Envelope> {
        let lane = self.boxes.get(id)?.lanes.iter().rposition(|lane| !lane.is_empty())?;
        self.remove(id, lane, 0)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: MailboxId, lane: usize, at: usize) -> Option<Envelope> {
        let mailbox = self.boxes.get_mut(id)?;
        let lane = &mut mailbox.lanes[lane];
        let envelope = if at == 0 { lane.pop_front() } else { lane.remove(at) }?;
        if lane.is_empty() && lane.capacity() > KEPT_ROOM {
            *lane = VecDeque::new();
        }
        let weight = envelope.message.weight();
        mailbox.len -= 1;
        mailbox.bytes -= weight;
        self.bytes -= weight;
        if mailbox.full_since.is_some() && mailbox.bytes <= self.capacity.bytes / 2 {
            mailbox.full_since = None;
            self.drained.push(id);
        }
        Some(envelope)
    }
}
