//! The sending half of a link: the numbered frames of one session, and the batches that await acks.

use std::collections::VecDeque;
use std::time::Duration;

use super::wire::Frame;
use crate::message::Timestamp;
use crate::router::OutboundItem;

/// No more than this is unacknowledged, so that NATS never takes the other node for a slow reader.
const WINDOW_BYTES: usize = 4 << 20;
const WINDOW_BATCHES: usize = 1024;

struct SentBatch {
    last_frame: u64,
    items: Vec<OutboundItem>,
    bytes: usize,
    sent: Timestamp,
}

#[derive(Default)]
pub(super) struct Outgoing {
    /// It is `None` between sessions.
    pub session: Option<u64>,
    /// Whether an ack has come since the link was opened, cut off or timed out. Until one does, the
    /// other node may have missed the start of the session, and would drop all the rest.
    pub is_heard: bool,
    /// Nothing is sent until the store has finished this many batches.
    pub awaited_commit: u64,
    next_frame: u64,
    unacknowledged: VecDeque<SentBatch>,
    unacknowledged_bytes: usize,
    last_sent: Option<Timestamp>,
}

impl Outgoing {
    pub fn is_idle(&self) -> bool {
        self.unacknowledged.is_empty()
    }

    /// The items that have been sent and not acknowledged, oldest first.
    pub fn items(&self) -> impl Iterator<Item = &OutboundItem> {
        self.unacknowledged.iter().flat_map(|batch| &batch.items)
    }

    pub fn is_overdue(&self, timeout: Duration, now: Timestamp) -> bool {
        self.unacknowledged.front().is_some_and(|oldest| now.since(oldest.sent) >= timeout)
    }

    /// Whether nothing has been sent for this long.
    pub fn is_quiet_for(&self, duration: Duration, now: Timestamp) -> bool {
        self.last_sent.is_none_or(|last| now.since(last) >= duration)
    }

    /// Whether another batch may be sent, when the store has finished this many commits.
    pub fn may_send(&self, commits: u64) -> bool {
        self.unacknowledged_bytes < WINDOW_BYTES
            && self.unacknowledged.len() < WINDOW_BATCHES
            && commits >= self.awaited_commit
    }

    /// Cuts a batch into frames that hold at most `most` bytes of it, and starts waiting for its ack.
    pub fn send(
        &mut self,
        from: &str,
        (items, body): (Vec<OutboundItem>, Vec<u8>),
        most: usize,
        now: Timestamp,
    ) -> Vec<Vec<u8>> {
        let mut frames = Vec::new();
        let mut parts = body.chunks(most.max(1)).peekable();
        while let Some(part) = parts.next() {
            let frame = Frame::Data {
                session: self.session.unwrap_or_default(),
                number: self.next_frame,
                has_more: parts.peek().is_some(),
            };
            frames.push(frame.write(from, part));
            self.next_frame += 1;
        }
        self.last_sent = Some(now);
        self.unacknowledged_bytes += body.len();
        let last_frame = self.next_frame - 1;
        self.unacknowledged.push_back(SentBatch {
            last_frame,
            items,
            bytes: body.len(),
            sent: now,
        });
        frames
    }

    /// Takes the ack for the batch that ended with `last_frame`, and returns that batch's items.
    /// Returns `None` if an earlier ack is missing. A later ack cannot stand in for that one, since
    /// it may have held a refusal.
    pub fn acknowledge(&mut self, last_frame: u64) -> Option<Vec<OutboundItem>> {
        let batch = self.unacknowledged.pop_front_if(|batch| batch.last_frame == last_frame)?;
        self.unacknowledged_bytes -= batch.bytes;
        self.is_heard = true;
        Some(batch.items)
    }

    /// Ends the session. Returns the items that may or may not have arrived.
    pub fn end_session(&mut self) -> Vec<OutboundItem> {
        let Outgoing { is_heard, awaited_commit, .. } = *self;
        let fresh = Outgoing { is_heard, awaited_commit, ..Outgoing::default() };
        let batches = std::mem::replace(self, fresh).unacknowledged;
        batches.into_iter().flat_map(|batch| batch.items).collect()
    }
}
