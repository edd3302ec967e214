//! The wait between attempts at something that has failed.

use std::time::Duration;

/// The pause before each retry of a question.
pub(crate) const RETRY_BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_millis(6400) };

/// A delay that doubles with each attempt, up to a limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The most that `delay` can be after attempt number `attempt`.
    pub fn longest_delay(self, attempt: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(attempt)).min(self.longest)
    }

    /// The wait after attempt number `attempt`, counted from 0: between half of the doubled delay
    /// and all of it. The jitter comes from `seed`, so that callers with different seeds spread
    /// out and a run can still be replayed.
    pub fn delay(self, attempt: u32, seed: u64) -> Duration {
        let full = self.longest_delay(attempt);
        let mut random = fastrand::Rng::with_seed(seed.wrapping_add(attempt.into()));
        full / 2 + (full / 2).mul_f64(random.f64())
    }
}
