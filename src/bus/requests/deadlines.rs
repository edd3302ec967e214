//! Time-outs and retries.

use std::time::Duration;

use super::epitaphs::Epitaph;
use super::{Closure, Ending, Leg, Request, RequestId};
use crate::bus::{Failure, Router};
use crate::message::Timestamp;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_DOUBLINGS: u32 = 6;

/// Between half of a doubling delay and all of it. The jitter comes from the request's number,
/// so that askers spread out and a run can still be replayed.
fn backoff(id: RequestId, attempt: u32) -> Duration {
    let longest = FIRST_BACKOFF * (1 << attempt.min(MAX_DOUBLINGS));
    let scattered =
        (id.serial << 8 | u64::from(attempt & 0xff)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    longest / 2 + longest / 2 * (scattered >> 54) as u32 / 1024
}

impl<T: Clone> Router<T> {
    /// When `advance` will next have something to do.
    #[inline]
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.requests.deadlines.first().map(|(due, _)| *due)
    }

    /// Deals with the deadlines up to `now`, each as of its own time.
    #[inline]
    pub fn advance(&mut self, now: Timestamp) {
        while let Some(&(due, id)) = self.requests.deadlines.first().filter(|(due, _)| *due <= now)
        {
            self.requests.deadlines.pop_first();
            match self.requests.open.remove(&id) {
                Some(request) if request.is_backing_off => self.retry(id, request, due),
                Some(request) => self.time_out(id, request, due),
                None => {}
            }
        }
    }

    /// Begins an attempt's wait. If it reached nobody, there is nothing to wait for.
    pub(super) fn start_clock(&mut self, id: RequestId, request: &mut Request<T>, now: Timestamp) {
        let Some(timeout) = request.ask.timeout else { return };
        let is_awaited = |leg: &Leg| !leg.is_done && leg.undelivered.is_none();
        request.is_backing_off = request.waiting > 0 && !request.legs.iter().any(is_awaited);
        let wait = if request.is_backing_off { backoff(id, request.attempt) } else { timeout };
        self.requests.set_due(id, request, Some(now + wait));
    }

    fn time_out(&mut self, id: RequestId, mut request: Box<Request<T>>, now: Timestamp) {
        let has_retries = request.attempt < request.ask.retries;
        let is_repeatable =
            request.message.as_ref().is_some_and(|(message, _)| message.is_repeatable());
        for leg in 0..request.legs.len() {
            let Leg { is_done, has_spoken, undelivered, .. } = &request.legs[leg];
            if *is_done || has_retries && !has_spoken && (is_repeatable || undelivered.is_some()) {
                continue;
            }
            let failure = undelivered.clone().unwrap_or(Failure::Timeout);
            self.requests.end_leg(id, &mut request, leg, Some(Ending::Failed(failure)), now);
            self.requests.epitaphs.write(request.triple(leg), Epitaph::TimedOut, now);
        }
        if request.waiting == 0 {
            return self.close(id, *request, Closure::Exhausted, now);
        }
        request.is_backing_off = true;
        let due = now + backoff(id, request.attempt);
        self.requests.set_due(id, &mut request, Some(due));
        self.requests.open.insert(id, request);
    }

    fn retry(&mut self, id: RequestId, mut request: Box<Request<T>>, now: Timestamp) {
        request.attempt += 1;
        if let Some((message, channel)) = request.message.clone() {
            for leg in 0..request.legs.len() {
                if !(request.legs[leg].is_done || request.legs[leg].has_spoken) {
                    // A failure stays on the leg, and is reported if no later attempt succeeds.
                    let _ = self.attempt(id, &mut request, leg, &message, channel, now);
                }
            }
            self.channels.data.forget_readers();
        }
        self.start_clock(id, &mut request, now);
        self.keep_or_close(id, request, now);
    }
}
