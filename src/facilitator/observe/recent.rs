//! The latest traffic, for the live page. In a flood only a sample is kept, so that it costs little.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::facilitator::trace::Trace;
use crate::filter::Filter;
use crate::message::Timestamp;

const MAX_KEPT: usize = 2000;
const MAX_KEPT_BYTES: usize = 32 << 20;
/// This many messages of a period are taken, so that a burst which fits is kept whole.
const CALM_QUOTA: usize = 2 * MAX_KEPT;
/// Only this many are, right after a period that used up its quota. Each focus has as many.
const QUOTA: usize = 250;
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
    quota: usize,
    /// No message after this number that passes the filter has been skipped.
    whole_after: u64,
}

pub(crate) struct Recent {
    kept: VecDeque<Arc<TrafficSample>>,
    bytes: usize,
    quota: usize,
    period_end: Timestamp,
    focuses: Vec<Focus>,
}

impl Recent {
    pub fn new() -> Self {
        Recent {
            kept: VecDeque::new(),
            bytes: 0,
            quota: CALM_QUOTA,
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
            let is_flooded = self.quota == 0 && now < self.period_end + PERIOD;
            self.quota = if is_flooded { QUOTA } else { CALM_QUOTA };
            self.period_end = now + PERIOD;
            self.focuses.retain(|focus| focus.until > now);
            for focus in &mut self.focuses {
                focus.quota = QUOTA;
            }
        }
        if !self.take_quota(trace) {
            return;
        }
        self.bytes += trace.weight();
        let sample = TrafficSample { number: trace.number, at: now, trace: trace.clone() };
        self.kept.push_back(Arc::new(sample));
        while self.kept.len() > MAX_KEPT || self.bytes > MAX_KEPT_BYTES && self.kept.len() > 1 {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.trace.weight());
        }
    }

    fn take_quota(&mut self, trace: &Trace) -> bool {
        if self.quota > 0 {
            self.quota -= 1;
            return true;
        }
        for focus in &mut self.focuses {
            if !focus.filter.matches_delivered(&trace.message, &trace.receivers()) {
                continue;
            }
            if focus.quota > 0 {
                focus.quota -= 1;
                return true;
            }
            focus.whole_after = trace.number;
        }
        false
    }

    /// What is kept, oldest first.
    pub fn samples(&self) -> Vec<Arc<TrafficSample>> {
        self.kept.iter().cloned().collect()
    }

    /// Favours a filter for a while. `count` is how many messages have passed. Returns the number
    /// after which none that passes the filter has been skipped.
    pub fn focus(&mut self, filter: &Filter, count: u64, now: Timestamp) -> u64 {
        let known = self.focuses.iter().position(|focus| focus.filter.as_str() == filter.as_str());
        let mut focus = match known {
            Some(at) => self.focuses.remove(at),
            None => Focus { filter: filter.clone(), until: now, quota: QUOTA, whole_after: count },
        };
        focus.until = now + FOCUS_LIFE;
        let whole_after = focus.whole_after;
        self.focuses.insert(0, focus);
        self.focuses.truncate(MAX_FOCUSES);
        whole_after
    }
}
