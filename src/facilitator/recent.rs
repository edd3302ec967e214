//! The latest traffic, for whoever comes to look. In a flood it is a sample, so it costs little.
#![cfg_attr(not(feature = "web"), allow(dead_code))]

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::Trace;
use crate::filter::Filter;
use crate::message::{Message, Timestamp};

const MAX_KEPT: usize = 2000;
const MAX_KEPT_BYTES: usize = 32 << 20;
/// This many messages of each period are kept, and as many again for each focus.
const QUOTA: u32 = 250;
const PERIOD: Duration = Duration::from_millis(250);
const MAX_FOCUSES: usize = 4;
const FOCUS_LIFE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct TrafficSample {
    /// Every message takes a number, whether or not it is kept.
    pub number: u64,
    pub at: Timestamp,
    pub trace: Trace,
}

/// A filter that someone is watching through, whose messages are not to drown in the rest.
struct Focus {
    filter: Filter,
    until: Timestamp,
    quota: u32,
    missed: u64,
}

pub(crate) struct Recent {
    pub kept: VecDeque<Arc<TrafficSample>>,
    pub count: u64,
    bytes: usize,
    quota: u32,
    period_end: Timestamp,
    focuses: Vec<Focus>,
}

impl Recent {
    pub fn new() -> Self {
        Recent {
            kept: VecDeque::new(),
            count: 0,
            bytes: 0,
            quota: 0,
            period_end: Timestamp::UNIX_EPOCH,
            focuses: Vec::new(),
        }
    }

    /// Counts a message, and returns its number if it is to be kept.
    #[inline]
    pub(super) fn admit(&mut self, message: &Message, now: Timestamp) -> Option<u64> {
        if now >= self.period_end {
            (self.quota, self.period_end) = (QUOTA, now + PERIOD);
            self.focuses.retain(|focus| focus.until > now);
            self.focuses.iter_mut().for_each(|focus| focus.quota = QUOTA);
        }
        self.count += 1;
        let mut quotas = self.focuses.iter_mut().filter(|focus| focus.filter.matches(message));
        let quota = match self.quota {
            1.. => &mut self.quota,
            0 => quotas.find_map(|focus| {
                focus.missed += u64::from(focus.quota == 0);
                (focus.quota > 0).then_some(&mut focus.quota)
            })?,
        };
        *quota -= 1;
        Some(self.count)
    }

    pub(super) fn keep(&mut self, sighting: TrafficSample) {
        self.bytes += sighting.trace.weight();
        self.kept.push_back(Arc::new(sighting));
        while self.kept.len() > MAX_KEPT || self.bytes > MAX_KEPT_BYTES && self.kept.len() > 1 {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.trace.weight());
        }
    }

    /// Favours a filter for a while. Returns how many of its messages have been missed even so.
    pub fn focus(&mut self, filter: &Filter, now: Timestamp) -> u64 {
        let known = self.focuses.iter().position(|focus| focus.filter.as_str() == filter.as_str());
        let mut focus = match known {
            Some(at) => self.focuses.remove(at),
            None => Focus { filter: filter.clone(), until: now, quota: QUOTA, missed: 0 },
        };
        focus.until = now + FOCUS_LIFE;
        let missed = focus.missed;
        self.focuses.insert(0, focus);
        self.focuses.truncate(MAX_FOCUSES);
        missed
    }
}
