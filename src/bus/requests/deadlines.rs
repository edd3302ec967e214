//! Time-outs and retries.

use std::time::Duration;

use super::epitaphs::Tombstone;
use super::{Closure, Ending, PendingResponder, Request, RequestId};
use crate::bus::{Backoff, Failure, Router};
use crate::message::Timestamp;

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_millis(6400) };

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
        let is_awaited = |leg: &PendingResponder| !leg.is_done && leg.undelivered.is_none();
        request.is_backing_off = request.waiting > 0 && !request.legs.iter().any(is_awaited);
        let wait = if request.is_backing_off {
            BACKOFF.delay(request.attempt, id.serial)
        } else {
            timeout
        };
        self.requests.set_due(id, request, Some(now + wait));
    }

    fn time_out(&mut self, id: RequestId, mut request: Box<Request<T>>, now: Timestamp) {
        let has_retries = request.attempt < request.ask.retries;
        let is_repeatable =
            request.message.as_ref().is_some_and(|(message, _)| message.is_repeatable());
        for leg in 0..request.legs.len() {
            let PendingResponder { is_done, replies, undelivered, .. } = &request.legs[leg];
            if *is_done
                || has_retries
                    && !replies.has_answered()
                    && (is_repeatable || undelivered.is_some())
            {
                continue;
            }
            let failure = undelivered.clone().unwrap_or(Failure::Timeout);
            self.requests.end_leg(id, &mut request, leg, Some(Ending::Failed(failure)), now);
            self.requests.epitaphs.write(request.triple(leg), Tombstone::TimedOut, now);
        }
        if request.waiting == 0 {
            return self.close(id, *request, Closure::Exhausted, now);
        }
        request.is_backing_off = true;
        let due = now + BACKOFF.delay(request.attempt, id.serial);
        self.requests.set_due(id, &mut request, Some(due));
        self.requests.open.insert(id, request);
    }

    fn retry(&mut self, id: RequestId, mut request: Box<Request<T>>, now: Timestamp) {
        request.attempt += 1;
        if let Some((message, channel)) = request.message.clone() {
            for leg in 0..request.legs.len() {
                if !(request.legs[leg].is_done || request.legs[leg].replies.has_answered()) {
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
