//! Broadcasts, which are held once and reach each reader once.

use std::collections::BTreeSet;

use super::ChannelId;
use super::mail::{Envelope, Lanes};
use crate::message::Priority;

/// Which broadcasts one reader has had.
#[derive(Debug, Default)]
pub(super) struct Cursor {
    /// In each lane, it has had all up to this serial number.
    through: [u64; Priority::ALL.len()],
    /// And these later ones, which it took out of turn.
    also: BTreeSet<u64>,
}

#[derive(Debug)]
pub(super) struct Broadcasts {
    lanes: Lanes,
    retention: usize,
}

impl Broadcasts {
    pub fn new(retention: usize) -> Self {
        Broadcasts { lanes: Lanes::default(), retention: retention.max(1) }
    }

    pub fn push(&mut self, letter: Envelope) {
        if self.lanes.iter().map(|lane| lane.len()).sum::<usize>() >= self.retention {
            let oldest = self
                .lanes
                .iter_mut()
                .min_by_key(|lane| lane.front().map_or(u64::MAX, |old| old.serial));
            oldest.and_then(|lane| lane.pop_front());
        }
        self.lanes[letter.message.priority() as usize].push_back(letter);
    }

    pub fn count_on(&self, channel: ChannelId) -> usize {
        self.lanes.iter().flatten().filter(|letter| letter.channel == channel).count()
    }

    #[inline]
    pub fn unread<'a>(
        &'a self,
        lane: usize,
        cursor: &'a Cursor,
    ) -> impl Iterator<Item = &'a Envelope> {
        let start =
            self.lanes[lane].partition_point(|letter| letter.serial <= cursor.through[lane]);
        self.lanes[lane].range(start..).filter(|letter| !cursor.also.contains(&letter.serial))
    }

    pub fn mark_read(&self, lane: usize, serial: u64, cursor: &mut Cursor) {
        cursor.also.insert(serial);
        let start =
            self.lanes[lane].partition_point(|letter| letter.serial <= cursor.through[lane]);
        for letter in self.lanes[lane].range(start..) {
            if !cursor.also.remove(&letter.serial) {
                break;
            }
            cursor.through[lane] = letter.serial;
        }
        let oldest = self.lanes.iter().filter_map(|lane| Some(lane.front()?.serial)).min();
        while cursor.also.first().copied().is_some_and(|read| Some(read) < oldest) {
            cursor.also.pop_first();
        }
    }
}
