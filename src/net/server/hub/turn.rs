//! A turn is the time for which one connection may keep the facilitator before others get it.

use std::time::{Duration, Instant};

const LENGTH: Duration = Duration::from_micros(500);
/// The most steps between two looks at the clock.
const MAX_STRIDE: u32 = 16;

pub(crate) struct Turn {
    began: Instant,
    steps: u32,
}

impl Turn {
    pub fn begin() -> Self {
        Turn { began: Instant::now(), steps: 0 }
    }

    /// Counts one step of work, and returns whether the turn is over. Reading the clock costs a good
    /// part of a cheap step, so it is read less often once several steps have proved cheap.
    pub fn is_over(&mut self) -> bool {
        self.steps += 1;
        let is_due = self.steps.is_power_of_two() || self.steps.is_multiple_of(MAX_STRIDE);
        is_due && self.began.elapsed() >= LENGTH
    }
}
