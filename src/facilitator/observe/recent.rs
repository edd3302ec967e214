//! The latest traffic, for the live page. In a flood only a sample is kept, so that it costs little.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::facilitator::trace::Trace;
use crate::filter::Filter;
use crate::message::{Message, Timestamp};

const MAX_KEPT: usize = 2000;
const MAX_KEPT_BYTES: usize = 32 << 20;
/// This many messages of each period are kept, and as many again for each focus.
const QUOTA: u32 = 250;
const PERIOD: Duration = Duration::from_millis(250);
const MAX_FOCUSES: usize = 4;
const FOCUS_LIFE: Duration = Duration::from_secs(10);

/// One message that has been kept.
#[derive(Debug)]
pub(crate) struct TrafficSample {
    /// Its place among all messages, including those that were not kept.
    pub number: u64,
    pub at: Timestamp,
    pub trace: Trace,
}

/// A filter that someone is watching through. Its messages have a quota of their own, so that a
/// flood of others does not crowd them out.
struct Focus {
    filter: Filter,
    until: Timestamp,
    quota: u32,
    missed: u64,
}

pub(crate) struct Recent {
    kept: VecDeque<Arc<TrafficSample>>,
    bytes: usize,
    quota: u32,
    period_end: Timestamp,
    focuses: Vec<Focus>,
}

impl Recent {
    pub fn new() -> Self {
        Recent {
            kept: VecDeque::new(),
            bytes: 0,
            quota: 0,
            period_end: Timestamp::UNIX_EPOCH,
            focuses: Vec::new(),
        }
    }

    /// The time from which it wants to be offered messages again.
    pub fn wanted_from(&self) -> Timestamp {
        let is_sated = self.quota == 0 && self.focuses.is_empty();
        if is_sated { self.period_end } else { Timestamp::UNIX_EPOCH }
    }

    /// Keeps a message, if a quota has room for it.
    pub fn offer(&mut self, trace: &Trace, now: Timestamp) {
        if now >= self.period_end {
            self.quota = QUOTA;
            self.period_end = now + PERIOD;
            self.focuses.retain(|focus| focus.until > now);
            for focus in &mut self.focuses {
                focus.quota = QUOTA;
            }
        }
        if !self.take_quota(&trace.message) {
            return;
        }
        self.bytes += trace.weight();
        let sample = TrafficSample { number: trace.number, at: now, trace: trace.clone() };
        self.kept.push_back(Arc::new(sample));
        while self.kept.len() > MAX_KEPT || self.bytes > MAX_KEPT_BYTES && self.kept.len() > 1 {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.trace.weight());
        }
    }

    fn take_quota(&mut self, message: &Message) -> bool {
        if self.quota > 0 {
            self.quota -= 1;
            return true;
        }
        for focus in self.focuses.iter_mut().filter(|focus| focus.filter.matches(message)) {
            if focus.quota > 0 {
                focus.quota -= 1;
                return true;
            }
            focus.missed += 1;
        }
        false
    }

    /// What is kept, oldest first.
    pub fn samples(&self) -> Vec<Arc<TrafficSample>> {
        self.kept.iter().cloned().collect()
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
