//! The median and the longest of any number of delays, in little memory.

use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub(super) struct Delays {
    /// How many there are of each length, in microseconds cut to three significant digits.
    counts: BTreeMap<u64, u64>,
    longest: Option<Duration>,
}

pub(super) fn millis(delay: Duration) -> f64 {
    delay.as_micros() as f64 / 1000.0
}

impl Delays {
    pub fn add(&mut self, delay: Duration) {
        let micros = u64::try_from(delay.as_micros()).unwrap_or(u64::MAX);
        let unit = 10_u64.pow(micros.checked_ilog10().unwrap_or(0).saturating_sub(2));
        *self.counts.entry(micros / unit * unit).or_default() += 1;
        self.longest = self.longest.max(Some(delay));
    }

    /// Of an even number, this is the shorter of the two in the middle.
    pub fn median(&self) -> Option<Duration> {
        let total: u64 = self.counts.values().sum();
        let mut seen = 0;
        let (micros, _) = self.counts.iter().find(|(_, count)| {
            seen += **count;
            seen * 2 >= total
        })?;
        Some(Duration::from_micros(*micros))
    }

    pub fn longest(&self) -> Option<Duration> {
        self.longest
    }
}
