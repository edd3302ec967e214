//! The client's own deadline for a question.
//!
//! A facilitator that keeps the deadline ends the question with a message that says who was
//! missing. That message arrives after the deadline, so the client allows a margin for it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

/// The margin for a facilitator that has promised an ending. Only one that has hung uses it up.
pub(super) const LONG_MARGIN: Duration = Duration::from_secs(30);
/// The margin for a facilitator that may send no ending at all.
const SHORT_MARGIN: Duration = Duration::from_secs(1);

/// Why the client ends a question itself.
pub(super) enum Expiry {
    Deadline,
    FacilitatorHung,
}

/// The default is a timer that is never due.
#[derive(Default)]
pub(super) struct Timer {
    /// How long the question may go without progress, with all its retries.
    time_allowed: Option<Duration>,
    is_standing: bool,
    /// Whether a facilitator that keeps questions keeps this deadline too.
    is_kept: bool,
    deadline: Option<Instant>,
    sleep: Option<Pin<Box<Sleep>>>,
    /// Since when the caller has been busy with the replies that have come.
    paused_at: Option<Instant>,
}

impl Timer {
    pub fn new(time_allowed: Option<Duration>, is_standing: bool, is_kept: bool) -> Self {
        Timer { time_allowed, is_standing, is_kept, ..Timer::default() }
    }

    /// Starts the deadline, or starts it afresh.
    pub fn start(&mut self) {
        self.deadline = self.time_allowed.and_then(|time| Instant::now().checked_add(time));
    }

    /// Notes an answer or an `agree`. After that, a standing question has no deadline.
    pub fn note_sign_of_life(&mut self) {
        if self.is_standing {
            *self = Timer::default();
        }
    }

    /// Stops the margin from running while the caller handles a reply. The ending may be behind
    /// many others, and a caller that reads slowly must still get them all.
    pub fn pause(&mut self) {
        if self.deadline.is_some() {
            self.paused_at.get_or_insert_with(Instant::now);
        }
    }

    /// Ends any pause, and waits for the deadline and its margin.
    pub fn poll_expiry(&mut self, context: &mut Context<'_>, marks_replies: bool) -> Poll<Expiry> {
        let Some(deadline) = &mut self.deadline else { return Poll::Pending };
        if let Some(paused_at) = self.paused_at.take() {
            *deadline += paused_at.max(*deadline).elapsed();
        }
        let (margin, expiry) = if self.is_kept && marks_replies {
            (LONG_MARGIN, Expiry::FacilitatorHung)
        } else {
            (SHORT_MARGIN, Expiry::Deadline)
        };
        let Some(due) = deadline.checked_add(margin) else { return Poll::Pending };
        let sleep = self.sleep.get_or_insert_with(|| Box::pin(sleep_until(due)));
        if sleep.deadline() != due {
            sleep.as_mut().reset(due);
        }
        ready!(sleep.as_mut().poll(context));
        Poll::Ready(expiry)
    }
}
