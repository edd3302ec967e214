//! Broadcasts, which are held once and reach each reader once.

use std::collections::BTreeSet;

use super::mail::{Envelope, Lanes};
use super::policy::ChannelId;
use crate::message::Priority;

/// Which broadcasts one reader has had.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    /// For each lane, the serial number up to which it has had every broadcast.
    through: [u64; Priority::ALL.len()],
    /// The later broadcasts that it has taken out of turn.
    also: BTreeSet<u64>,
}

#[derive(Debug)]
pub(crate) struct Broadcasts {
    lanes: Lanes,
    retention: usize,
}

impl Broadcasts {
    pub fn new(retention: usize) -> Self {
        Broadcasts { lanes: Lanes::default(), retention: retention.max(1) }
    }

    pub fn push(&mut self, envelope: Envelope) {
        if self.lanes.iter().map(|lane| lane.len()).sum::<usize>() >= self.retention {
            let oldest = self
                .lanes
                .iter_mut()
                .min_by_key(|lane| lane.front().map_or(u64::MAX, |old| old.serial));
            if let Some(lane) = oldest {
                lane.pop_front();
            }
        }
        self.lanes[envelope.message.priority() as usize].push_back(envelope);
    }

    pub fn count_on(&self, channel: ChannelId) -> usize {
        self.lanes.iter().flatten().filter(|envelope| envelope.channel == channel).count()
    }

    pub fn unread<'a>(
        &'a self,
        lane: usize,
        cursor: &'a Cursor,
    ) -> impl Iterator<Item = &'a Envelope> {
        let start =
            self.lanes[lane].partition_point(|envelope| envelope.serial <= cursor.through[lane]);
        self.lanes[lane].range(start..).filter(|envelope| !cursor.also.contains(&envelope.serial))
    }

    /// Whether a reader has had any of the broadcasts that are still kept.
    pub fn has_any_read(&self, cursor: &Cursor) -> bool {
        let newest_read = cursor.through.iter().chain(cursor.also.last()).max();
        self.oldest_serial().is_some_and(|oldest| newest_read >= Some(&oldest))
    }

    fn oldest_serial(&self) -> Option<u64> {
        self.lanes.iter().filter_map(|lane| Some(lane.front()?.serial)).min()
    }

    pub fn mark_read(&self, lane: usize, serial: u64, cursor: &mut Cursor) {
        cursor.also.insert(serial);
        let start =
            self.lanes[lane].partition_point(|envelope| envelope.serial <= cursor.through[lane]);
        for envelope in self.lanes[lane].range(start..) {
            if !cursor.also.remove(&envelope.serial) {
                break;
            }
            cursor.through[lane] = envelope.serial;
        }
        let oldest = self.oldest_serial();
        while cursor.also.first().copied().is_some_and(|read| Some(read) < oldest) {
            cursor.also.pop_first();
        }
    }
}
