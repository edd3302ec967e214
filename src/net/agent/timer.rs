//! The client's own deadline for a question.
//!
//! A facilitator that keeps the deadline ends the question with a message that says who was
//! missing. It sends that at the deadline, so the message arrives just after it. The client
//! therefore ends a question in two steps. Shortly after the deadline it sends the facilitator a
//! probe. When the probe's reply has come, so has anything that was sent at the deadline.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

/// How long after the deadline the probe is sent. The facilitator's clock starts later than the
/// client's, when the question arrives, and the probe must not get there before that clock ends.
const PROBE_DELAY: Duration = Duration::from_millis(200);
/// How long the client waits for the probe's reply.
const PROBE_TIMEOUT: Duration = Duration::from_millis(800);

/// What the client does when its timer is due.
pub(super) enum Expiry {
    SendProbe,
    GiveUp,
}

#[derive(Default)]
pub(super) struct Timer {
    due: Option<Instant>,
    sleep: Option<Pin<Box<Sleep>>>,
    is_probing: bool,
    /// Since when the caller has been busy with the last reply, during a probe.
    paused_at: Option<Instant>,
}

impl Timer {
    /// A timer whose deadline is `time_allowed` from now. Without one, it is never due.
    pub fn start(time_allowed: Option<Duration>) -> Self {
        let wait = time_allowed.map(|time| time.saturating_add(PROBE_DELAY));
        Timer { due: wait.and_then(|wait| Instant::now().checked_add(wait)), ..Timer::default() }
    }

    /// Stops the probe's timeout while the caller handles a reply. The probe's reply may be behind
    /// many others, and a caller that reads slowly must still get them all.
    pub fn pause(&mut self) {
        if self.is_probing {
            self.paused_at.get_or_insert_with(Instant::now);
        }
    }

    pub fn is_probing(&self) -> bool {
        self.is_probing
    }

    /// Ends any pause. When the timer is due, moves on to the next step.
    pub fn poll_expiry(&mut self, context: &mut Context<'_>) -> Poll<Expiry> {
        let Some(due) = &mut self.due else { return Poll::Pending };
        if let Some(paused_at) = self.paused_at.take() {
            *due += paused_at.elapsed();
        }
        let sleep = self.sleep.get_or_insert_with(|| Box::pin(sleep_until(*due)));
        if sleep.deadline() != *due {
            sleep.as_mut().reset(*due);
        }
        ready!(sleep.as_mut().poll(context));
        if self.is_probing {
            return Poll::Ready(Expiry::GiveUp);
        }
        self.is_probing = true;
        *due = Instant::now() + PROBE_TIMEOUT;
        Poll::Ready(Expiry::SendProbe)
    }
}
