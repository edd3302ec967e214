//! Mailboxes: bounded queues that hand out the most urgent message first.

use std::collections::VecDeque;
use std::time::Duration;

use super::budget::{Budget, Share, Shares};
use super::policy::ChannelId;
use super::table::{Id, Registry, id};
use crate::message::{Message, Priority, Timestamp};

id! {
    /// A mailbox. One connection has one, however many names it holds.
    MailboxId
}

/// A lane that is mostly empty gives back its room for more envelopes than this.
const KEPT_ROOM: usize = 512;
/// What a place in a lane costs, with the spare room that a queue keeps for growing.
const SLOT_BYTES: usize = 2 * size_of::<Envelope>();
/// Mail may overdraw the budget by one message of up to this weight.
const SLACK_BYTES: usize = 64 << 10;
/// A reader that has taken all its mail can always get one more message of up to this weight.
const ALWAYS_BYTES: usize = 4 << 10;
/// A connection that holds less than this is never closed to make room.
const LEAST_HOG_BYTES: usize = 16 << 10;
/// A message of this weight is written from its own buffer, and stays counted while that lasts.
#[cfg(feature = "net")]
pub(crate) const LARGE_BYTES: usize = 64 << 10;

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
pub(crate) struct Envelope {
    /// Its place in the order of arrival.
    pub serial: u64,
    pub channel: ChannelId,
    pub message: Message,
    /// Its share in the message's original. A broadcast has none, since it waits in no mailbox.
    pub share: Option<Share>,
    /// Whether it has been taken back. It is then dropped as soon as it is first in its lane.
    pub is_withdrawn: bool,
}

/// One queue for each priority, from low to critical.
pub(super) type Lanes = [VecDeque<Envelope>; Priority::ALL.len()];

/// Grows a full lane by a factor between 1.5 and 2, which differs from mailbox to mailbox. Stalled
/// subscribers fill up together, and copying all their lanes at once would hold everyone up.
#[cold]
fn grow(lane: &mut VecDeque<Envelope>, id: MailboxId) {
    let len = lane.len();
    lane.reserve_exact((len / 2 + len * (id.raw().serial % 32) as usize / 64).max(4));
}

/// What one mailbox adds to the budget by holding `message`, beside its share in the original.
#[inline]
fn place_bytes(message: &Message) -> usize {
    SLOT_BYTES + message.weight() - message.original().weight()
}

#[derive(Debug, Default)]
struct Mailbox {
    lanes: Lanes,
    len: usize,
    /// The weight of its mail, whether or not other mailboxes hold the same messages.
    bytes: usize,
    /// What else its connection makes the router hold, such as subscriptions and open questions.
    charged: usize,
    /// The large message that its reader has taken and is still writing out, with its weight.
    writing: Option<(Share, usize)>,
    /// Since when mail has waited without its reader taking any.
    unread_since: Option<Timestamp>,
    /// What it held when it filled up.
    full_bytes: usize,
    /// When it filled up. This is cleared once it has drained by half.
    full_since: Option<Timestamp>,
    /// Whether its reader waits for particular mail, and so must be woken even if it is not empty.
    is_watched: bool,
}

impl Mailbox {
    /// Stops counting a message that has been removed from a lane.
    fn count_out(&mut self, envelope: &Envelope, budget: &mut Budget, shares: &mut Shares) {
        let (weight, shared) = (envelope.message.weight(), envelope.message.original().weight());
        self.len -= 1;
        self.bytes -= weight;
        self.unread_since = None;
        budget.remove(place_bytes(&envelope.message));
        if let Some(share) = envelope.share {
            shares.remove(budget, share, shared);
        }
    }

    fn is_stalled(&self, now: Timestamp, grace: Duration) -> bool {
        self.unread_since.is_some_and(|since| now.since(since) >= grace)
    }
}

/// All mailboxes, and the total of the bytes that they hold.
#[derive(Debug)]
pub(crate) struct Mail {
    capacity: Capacity,
    boxes: Registry<MailboxId, Mailbox>,
    serial: u64,
    budget: Budget,
    shares: Shares,
    /// What has been charged to no mailbox, as for agents that are away or on other nodes.
    charged_to_none: usize,
    /// The smallest holding that has been refused for lack of memory since the last search for a hog.
    least_refused: Option<usize>,
    /// Mailboxes that have gone from empty to not empty, or whose reader asked to be woken.
    woken: Vec<MailboxId>,
    /// Mailboxes that were full and have drained by half.
    drained: Vec<MailboxId>,
}

impl Mail {
    pub(super) fn new(capacity: Capacity) -> Self {
        Mail {
            capacity,
            boxes: Registry::default(),
            serial: 0,
            budget: Budget::new(capacity.total_bytes),
            shares: Shares::default(),
            charged_to_none: 0,
            least_refused: None,
            woken: Vec::new(),
            drained: Vec::new(),
        }
    }

    pub fn open(&mut self) -> MailboxId {
        self.boxes.add(Mailbox::default())
    }

    /// Closes a mailbox, and returns the mail that was still waiting in it.
    pub fn close(&mut self, id: MailboxId) -> Vec<Message> {
        let mail = self.clear(id);
        self.boxes.remove(id);
        mail
    }

    /// Empties a mailbox, and returns the mail that was waiting in it.
    pub fn clear(&mut self, id: MailboxId) -> Vec<Message> {
        self.finish_writing(id);
        std::iter::from_fn(|| self.pop(id)).map(|envelope| envelope.message).collect()
    }

    pub(super) fn lane(&self, id: MailboxId, lane: usize) -> Option<&VecDeque<Envelope>> {
        Some(&self.boxes.get(id)?.lanes[lane])
    }

    /// Has the next message wake this mailbox's reader, even if the mailbox is not empty.
    pub(crate) fn watch(&mut self, id: MailboxId) {
        if let Some(mailbox) = self.boxes.get_mut(id) {
            mailbox.is_watched = true;
        }
    }

    /// Wakes a mailbox's reader, although no mail has come.
    pub fn wake(&mut self, id: MailboxId) {
        self.woken.push(id);
    }

    /// The next mailbox whose reader should be woken.
    pub fn poll_woken(&mut self) -> Option<MailboxId> {
        self.woken.pop()
    }

    /// The next mailbox that was full and no longer is.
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
    #[cfg(feature = "net")]
    pub fn is_full(&self, id: MailboxId) -> bool {
        self.boxes.get(id).is_some_and(|mailbox| mailbox.full_since.is_some())
    }

    /// Whether a mailbox is at a limit, on a bus or in a facilitator.
    pub(super) fn is_backed_up(&self, id: MailboxId) -> bool {
        let mailbox = self.boxes.get(id);
        mailbox.is_some_and(|own| own.full_since.is_some() || own.len >= self.capacity.messages)
    }

    // The budget.

    /// All that is counted against the total.
    pub fn bytes(&self) -> usize {
        self.budget.used()
    }

    /// Whether the total is nearly used up.
    pub fn is_short(&self) -> bool {
        self.budget.is_short()
    }

    /// Whether only the reserve for small holders is left.
    pub fn is_on_reserve(&self) -> bool {
        self.budget.is_on_reserve()
    }

    fn charged_mut(&mut self, payer: Option<MailboxId>) -> Option<&mut usize> {
        match payer {
            Some(id) => Some(&mut self.boxes.get_mut(id)?.charged),
            None => Some(&mut self.charged_to_none),
        }
    }

    /// Whether the budget lets `payer` be charged this much more.
    pub fn can_afford(&self, payer: Option<MailboxId>, bytes: usize) -> bool {
        let own = payer.and_then(|id| self.boxes.get(id));
        self.budget.admits(own.map_or(self.charged_to_none, |own| own.charged), bytes, 0)
    }

    /// Charges memory to a mailbox's connection, or to none, if the budget allows it.
    pub fn reserve(&mut self, payer: Option<MailboxId>, bytes: usize) -> bool {
        let is_allowed = self.can_afford(payer, bytes);
        if is_allowed {
            self.charge(payer, bytes);
        } else if let Some(&mut holding) = self.charged_mut(payer) {
            self.note_refusal(holding, bytes);
        }
        is_allowed
    }

    #[cold]
    fn note_refusal(&mut self, holding: usize, more: usize) {
        // Closing others would not help something so large.
        if more <= self.capacity.total_bytes / 2 {
            self.least_refused =
                Some(self.least_refused.map_or(holding, |least| least.min(holding)));
        }
    }

    /// Whether it is worth looking for a hog.
    pub fn needs_room(&self) -> bool {
        self.least_refused.is_some() || self.is_short()
    }

    /// Charges memory that is held already, or cannot be refused.
    pub fn charge(&mut self, payer: Option<MailboxId>, bytes: usize) {
        self.budget.add(bytes);
        if let Some(charged) = self.charged_mut(payer) {
            *charged += bytes;
        }
    }

    pub fn release(&mut self, payer: Option<MailboxId>, bytes: usize) {
        self.budget.remove(bytes);
        if let Some(charged) = self.charged_mut(payer) {
            *charged -= bytes;
        }
    }

    /// The holder to close in order to make room, with what it holds.
    ///
    /// A stalled reader is closed when someone who holds no more than twice as much has been refused.
    /// If mail is what makes memory short, only a stalled reader is closed, since all mail is soon
    /// either read or stalled. If other holdings make it short, the largest holder is.
    pub fn find_hog(
        &mut self,
        now: Timestamp,
        may_close: impl Fn(MailboxId) -> bool,
    ) -> Option<(MailboxId, usize)> {
        let (grace, least_refused) = (self.capacity.grace?, self.least_refused.take());
        let (mut stalled, mut hoarder, mut most_mail) = (None, None, 0);
        let (mut charged, mut most_charged) = (self.charged_to_none, self.charged_to_none);
        for (id, mailbox) in self.boxes.iter() {
            let mail = mailbox.bytes + mailbox.writing.map_or(0, |(_, weight)| weight);
            most_mail = most_mail.max(mail);
            most_charged = most_charged.max(mailbox.charged);
            charged += mailbox.charged;
            if may_close(id) {
                hoarder = hoarder.max(Some((mailbox.charged, id)));
                if mailbox.is_stalled(now, grace) {
                    stalled = stalled.max(Some((mail, id)));
                }
            }
        }
        let is_hoarded = self.budget.is_short_because_of(charged);
        let largest = if is_hoarded { most_charged } else { most_mail };
        let rival = least_refused.into_iter().chain(self.is_short().then_some(largest)).min()?;
        let stalled = stalled.filter(|(held, _)| *held >= rival / 2);
        let hoarder = hoarder.filter(|(held, _)| is_hoarded && *held == most_charged);
        let (held, id) = stalled.max(hoarder)?;
        (held >= LEAST_HOG_BYTES).then_some((id, held))
    }

    // Putting in and taking out.

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The serial number of the message that was added last.
    pub(super) fn last_serial(&self) -> u64 {
        self.serial
    }

    /// Takes back the message with this serial number, if it still waits.
    pub(super) fn withdraw(&mut self, id: MailboxId, serial: u64) {
        for lane in self.boxes.get_mut(id).into_iter().flat_map(|mailbox| &mut mailbox.lanes) {
            if let Ok(at) = lane.binary_search_by_key(&serial, |envelope| envelope.serial) {
                lane[at].is_withdrawn = true;
            }
        }
        self.tidy_unread(id);
    }

    /// Takes back the waiting messages that `is_meant` picks, and returns them.
    pub fn withdraw_if(
        &mut self,
        id: MailboxId,
        is_meant: impl Fn(&Message) -> bool,
    ) -> Vec<Message> {
        let mut withdrawn = Vec::new();
        let lanes = self.boxes.get_mut(id).into_iter().flat_map(|mailbox| &mut mailbox.lanes);
        for envelope in lanes.flatten() {
            if !envelope.is_withdrawn && is_meant(&envelope.message) {
                envelope.is_withdrawn = true;
                withdrawn.push(envelope.message.clone());
            }
        }
        self.tidy_unread(id);
        withdrawn
    }

    /// As `tidy`, but a reader whose mail is only taken back is still not reading.
    fn tidy_unread(&mut self, id: MailboxId) {
        let unread_since = self.boxes.get(id).and_then(|mailbox| mailbox.unread_since);
        self.tidy(id);
        if let Some(mailbox) = self.boxes.get_mut(id).filter(|mailbox| mailbox.len > 0) {
            mailbox.unread_since = unread_since;
        }
    }

    pub(crate) fn count_on(&self, channel: ChannelId) -> usize {
        let envelopes = self.boxes.iter().flat_map(|(_, mailbox)| mailbox.lanes.iter().flatten());
        envelopes.filter(|envelope| envelope.channel == channel && !envelope.is_withdrawn).count()
    }

    /// Whether a mailbox can take `message`, or with `is_copy`, a copy of it that is all its own.
    pub(super) fn has_room(
        &mut self,
        id: MailboxId,
        message: &Message,
        is_copy: bool,
        now: Timestamp,
    ) -> bool {
        let Some(mailbox) = self.boxes.get(id) else { return false };
        let Some(grace) = self.capacity.grace else { return mailbox.len < self.capacity.messages };
        if mailbox.full_since.is_some_and(|since| now.since(since) >= grace) {
            return false;
        }
        let original = message.original();
        let more = place_bytes(message)
            + if is_copy { original.weight() } else { self.shares.cost(original) };
        let has_room = self.budget.admits(mailbox.bytes, more, SLACK_BYTES)
            || mailbox.len == 0 && more <= ALWAYS_BYTES;
        if !has_room && !mailbox.is_stalled(now, grace) {
            self.note_refusal(mailbox.bytes, more);
        }
        has_room
    }

    /// Adds a copy of traffic for an observer. It overtakes nothing, and slows no sender.
    pub fn push_aside(&mut self, id: MailboxId, message: Message, now: Timestamp) {
        self.push(id, Lane::Last, message, ChannelId::HIERARCHICAL, now);
    }

    /// Adds a message whether or not there is room. If the mailbox is full, returns the end of
    /// its grace period.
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
        let share = Some(self.shares.add(&mut self.budget, message.original()));
        self.budget.add(place_bytes(&message));
        mailbox.len += 1;
        mailbox.bytes += message.weight();
        mailbox.unread_since.get_or_insert(now);
        let lane = &mut mailbox.lanes[priority as usize];
        if lane.len() == lane.capacity() {
            grow(lane, id);
        }
        lane.push_back(Envelope { serial, channel, message, share, is_withdrawn: false });
        let grace = self.capacity.grace?;
        if mailbox.full_since.is_none()
            && (mailbox.bytes >= self.capacity.bytes || self.budget.is_crowded_by(mailbox.bytes))
        {
            mailbox.full_since = Some(now);
            mailbox.full_bytes = mailbox.bytes.min(self.capacity.bytes);
        }
        Some(mailbox.full_since? + grace)
    }

    /// Keeps the next message counted after it has been taken, if it is a large one. Its reader calls
    /// `finish_writing` when it no longer holds it.
    #[cfg(feature = "net")]
    pub fn keep_next_if_large(&mut self, id: MailboxId) {
        if let Some(mailbox) = self.boxes.get_mut(id)
            && mailbox.bytes >= LARGE_BYTES
            && mailbox.writing.is_none()
            && let Some(next) = mailbox.lanes.iter().rev().find_map(VecDeque::front)
            && let (Some(share), LARGE_BYTES..) = (next.share, next.message.weight())
        {
            let weight = next.message.original().weight();
            mailbox.writing = Some((self.shares.duplicate(share), weight));
        }
    }

    /// Notes that a reader has just made progress, and has more to write out.
    #[cfg(feature = "net")]
    pub fn note_progress(&mut self, id: MailboxId, now: Timestamp) {
        if let Some(mailbox) = self.boxes.get_mut(id)
            && (mailbox.len > 0 || mailbox.writing.is_some())
        {
            mailbox.unread_since = Some(now);
        }
    }

    pub fn finish_writing(&mut self, id: MailboxId) {
        if let Some(mailbox) = self.boxes.get_mut(id)
            && let Some((share, weight)) = mailbox.writing.take()
        {
            mailbox.unread_since = None;
            self.shares.remove(&mut self.budget, share, weight);
        }
    }

    /// Removes the most urgent message.
    pub(crate) fn pop(&mut self, id: MailboxId) -> Option<Envelope> {
        let lane = self.boxes.get(id)?.lanes.iter().rposition(|lane| !lane.is_empty())?;
        self.remove(id, lane, 0)
    }

    pub(super) fn remove(&mut self, id: MailboxId, lane: usize, at: usize) -> Option<Envelope> {
        let mailbox = self.boxes.get_mut(id)?;
        let lane = &mut mailbox.lanes[lane];
        let envelope = if at == 0 { lane.pop_front() } else { lane.remove(at) }?;
        mailbox.count_out(&envelope, &mut self.budget, &mut self.shares);
        self.tidy(id);
        Some(envelope)
    }

    /// Removes the most urgent messages and gives them to `take`, for as long as `is_wanted` says.
    #[cfg(feature = "net")]
    pub(super) fn pop_while(
        &mut self,
        id: MailboxId,
        mut is_wanted: impl FnMut(&Message) -> bool,
        mut take: impl FnMut(Envelope),
    ) {
        let Some(mailbox) = self.boxes.get_mut(id).filter(|mailbox| mailbox.len > 0) else {
            return;
        };
        for lane in (0..Priority::ALL.len()).rev() {
            while let Some(next) = mailbox.lanes[lane]
                .pop_front_if(|next| next.is_withdrawn || is_wanted(&next.message))
            {
                mailbox.count_out(&next, &mut self.budget, &mut self.shares);
                if !next.is_withdrawn {
                    take(next);
                }
            }
            if !mailbox.lanes[lane].is_empty() {
                break;
            }
        }
        self.tidy(id);
    }

    /// Drops withdrawn mail that has come to the front, gives back spare room, and notes whether the mailbox has drained.
    fn tidy(&mut self, id: MailboxId) {
        let Some(mailbox) = self.boxes.get_mut(id) else { return };
        for lane in 0..Priority::ALL.len() {
            while let Some(next) = mailbox.lanes[lane].pop_front_if(|next| next.is_withdrawn) {
                mailbox.count_out(&next, &mut self.budget, &mut self.shares);
            }
            let lane = &mut mailbox.lanes[lane];
            if lane.capacity() > KEPT_ROOM.max(4 * lane.len()) {
                lane.shrink_to(KEPT_ROOM.max(2 * lane.len()));
            }
        }
        if mailbox.full_since.is_some() && mailbox.bytes <= mailbox.full_bytes / 2 {
            mailbox.full_since = None;
            self.drained.push(id);
        }
    }
}
