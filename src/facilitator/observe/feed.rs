//! The queue of what the live page has yet to hear of. Of a flood it takes only a sample, so that
//! routing pays little, and it says how much it left out.

use std::time::Duration;

use super::rows::Rows;
use crate::facilitator::following::Following;
use crate::facilitator::trace::Trace;
use crate::filter::Filter;
use crate::message::Timestamp;
use crate::syntax::Name;

/// A burst of this many messages is taken whole.
const BURST: usize = 10_000;
/// A flood that goes on has this many taken in each period.
const PER_PERIOD: usize = 500;
const PERIOD: Duration = Duration::from_millis(250);
/// What may wait to be taken. Samples may use half, and what was typed may use twice as much.
const MAX_WAITING_BYTES: usize = 64 << 20;
const MAX_FOCUSES: usize = 4;
const FOCUS_LIFE: Duration = Duration::from_secs(10);

/// One thing that the page is told.
#[derive(Debug)]
pub(crate) struct Sighting {
    /// Its place among all messages and exits, including those that were left out.
    pub number: u64,
    pub at: Timestamp,
    pub seen: Seen,
}

#[derive(Debug)]
pub(crate) enum Seen {
    Message(Trace),
    Exit(Name),
    /// This many were left out, from the sighting's number on.
    Gap(u64),
    /// The question that has the sighting's number is closed. This has no place of its own.
    Ended,
}

/// How many more messages may be taken. It grows back in each period.
struct Quota(usize);

impl Quota {
    fn take(&mut self) -> bool {
        let has_room = self.0 > 0;
        self.0 -= usize::from(has_room);
        has_room
    }

    fn grow(&mut self, periods: usize) {
        self.0 = BURST.min(self.0.saturating_add(PER_PERIOD.saturating_mul(periods)));
    }
}

/// A filter that someone is watching through. Its messages have a quota of their own, so that a
/// flood of others does not crowd them out.
struct Focus {
    filter: Filter,
    until: Timestamp,
    quota: Quota,
    /// No message after this number that passes the filter has been left out.
    whole_after: u64,
}

pub(in crate::facilitator) struct Feed {
    waiting: Vec<Sighting>,
    waiting_bytes: usize,
    /// The last number that has been queued, or counted in a gap.
    last: u64,
    samples: Quota,
    /// For the replies to what was typed, which can be a flood too.
    replies: Quota,
    period_end: Timestamp,
    focuses: Vec<Focus>,
    /// The last message that was typed, and what followed from it at once.
    pub typed: Vec<Trace>,
    pub rows: Rows,
}

impl Feed {
    /// `count` is how many messages have passed.
    pub fn new(count: u64) -> Self {
        Feed {
            waiting: Vec::new(),
            waiting_bytes: 0,
            last: count,
            samples: Quota(BURST),
            replies: Quota(BURST),
            period_end: Timestamp::UNIX_EPOCH,
            focuses: Vec::new(),
            typed: Vec::new(),
            rows: Rows::default(),
        }
    }

    /// The time from which it wants to be offered every message again.
    pub fn wanted_from(&self) -> Timestamp {
        let is_sated = self.samples.0 == 0 && self.focuses.is_empty();
        if is_sated { self.period_end } else { Timestamp::UNIX_EPOCH }
    }

    /// Takes what it has room for of one event's messages, with the exits and endings among them.
    pub fn offer(&mut self, traces: &[Trace], following: &mut Following, now: Timestamp) {
        self.begin_period(now);
        let mut exits = std::mem::take(&mut following.exits).into_iter().peekable();
        for trace in traces {
            while let Some((number, agent)) = exits.next_if(|(number, _)| *number < trace.number) {
                self.add_exit(number, agent, now);
            }
            if trace.need.is_typed {
                self.typed.push(trace.clone());
            }
            if let Some(trace) = self.admit(trace) {
                self.rows.note(&trace);
                self.waiting_bytes += trace.weight();
                self.add(trace.number, Seen::Message(trace), now);
            } else if trace.opens_question {
                following.forget(trace.number);
            }
        }
        for (number, agent) in exits {
            self.add_exit(number, agent, now);
        }
        // There is at most one of these for each message that was taken.
        for number in following.ended.drain(..) {
            self.waiting.push(Sighting { number, at: now, seen: Seen::Ended });
        }
    }

    fn begin_period(&mut self, now: Timestamp) {
        if now < self.period_end {
            return;
        }
        let periods = 1 + now.since(self.period_end).div_duration_f64(PERIOD) as usize;
        self.period_end = now + PERIOD;
        self.samples.grow(periods);
        self.replies.grow(periods);
        self.focuses.retain(|focus| focus.until > now);
        for focus in &mut self.focuses {
            focus.quota.grow(periods);
        }
    }

    /// A copy of a trace for the page, if there is room for it.
    fn admit(&mut self, trace: &Trace) -> Option<Trace> {
        let has_room = self.waiting_bytes < MAX_WAITING_BYTES;
        let is_pinned = trace.need.is_typed && self.waiting_bytes < 2 * MAX_WAITING_BYTES
            || trace.need.is_reply_to_page && has_room && self.replies.take();
        let is_taken =
            is_pinned || trace.need.may_end_question && has_room || self.take_sample(trace);
        is_taken.then(|| Trace { is_pinned, ..trace.clone() })
    }

    fn take_sample(&mut self, trace: &Trace) -> bool {
        let has_room = self.waiting_bytes < MAX_WAITING_BYTES / 2;
        if self.samples.take() && has_room {
            return true;
        }
        for focus in &mut self.focuses {
            if !focus.filter.matches_delivered(&trace.message, &trace.receivers()) {
                continue;
            }
            if focus.quota.take() && has_room {
                return true;
            }
            focus.whole_after = trace.number;
        }
        false
    }

    fn add_exit(&mut self, number: u64, agent: Name, now: Timestamp) {
        if self.waiting_bytes < MAX_WAITING_BYTES {
            self.waiting_bytes += size_of::<Sighting>() + agent.as_str().len();
            self.add(number, Seen::Exit(agent), now);
        }
    }

    fn add(&mut self, number: u64, seen: Seen, now: Timestamp) {
        self.skip_to(number - 1, now);
        self.last = number;
        self.waiting.push(Sighting { number, at: now, seen });
    }

    /// Marks the gap, if there is one, that ends with `number`.
    fn skip_to(&mut self, number: u64, now: Timestamp) {
        if number > self.last {
            let seen = Seen::Gap(number - self.last);
            self.waiting.push(Sighting { number: self.last + 1, at: now, seen });
            self.last = number;
        }
    }

    pub fn has_news(&self, count: u64) -> bool {
        !self.waiting.is_empty() || count > self.last
    }

    /// All that has happened since the last call, in order.
    pub fn take(&mut self, count: u64, now: Timestamp) -> Vec<Sighting> {
        self.skip_to(count, now);
        self.waiting_bytes = 0;
        std::mem::take(&mut self.waiting)
    }

    /// Favours a filter for a while. Returns the number after which no message that passes it has
    /// been left out.
    pub fn focus(&mut self, filter: &Filter, count: u64, now: Timestamp) -> u64 {
        let known = self.focuses.iter().position(|focus| focus.filter.as_str() == filter.as_str());
        let mut focus = match known {
            Some(at) => self.focuses.remove(at),
            None => {
                let quota = Quota(PER_PERIOD);
                Focus { filter: filter.clone(), until: now, quota, whole_after: count }
            }
        };
        focus.until = now + FOCUS_LIFE;
        let whole_after = focus.whole_after;
        self.focuses.insert(0, focus);
        self.focuses.truncate(MAX_FOCUSES);
        whole_after
    }
}
