//! Points in time. This is the only file that uses chrono, so that chrono can be replaced.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, FixedOffset, SecondsFormat, Timelike};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::syntax::{Printable, shorten};

const MICROS: i64 = 1_000_000;
/// The last microsecond of the year 9999, after which the text form would need a fifth digit.
const LATEST: i64 = 253_402_300_800 * MICROS - 1;

/// A time to the microsecond, with an offset from UTC or without. One without compares as UTC.
#[derive(Clone, Copy)]
pub struct Timestamp {
    /// Microseconds since 1970, in UTC.
    micros: i64,
    offset_minutes: Option<i16>,
}

/// Text that is not a timestamp.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not a real time in the form 2026-01-01T12:00:00[.123456][+00:00]", Printable(.0))]
pub struct InvalidTimestamp(String);

impl Timestamp {
    /// The start of 1970, in UTC.
    pub const UNIX_EPOCH: Self = Timestamp { micros: 0, offset_minutes: Some(0) };

    /// The system clock's time, in UTC.
    pub fn now() -> Self {
        Self::UNIX_EPOCH + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    /// The time from `earlier` to this timestamp, or zero if `earlier` is the later of the two.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_micros((self.micros - earlier.micros).max(0).unsigned_abs())
    }

    /// The time of day, to the millisecond.
    pub(crate) fn clock(self) -> String {
        self.local().format("%H:%M:%S%.3f").to_string()
    }

    fn local(self) -> DateTime<FixedOffset> {
        let utc = DateTime::from_timestamp_micros(self.micros).unwrap_or_default();
        let zone =
            self.offset_minutes.and_then(|minutes| FixedOffset::east_opt(i32::from(minutes) * 60));
        zone.map_or(utc.fixed_offset(), |zone| utc.with_timezone(&zone))
    }

    fn offset_micros(self) -> i64 {
        i64::from(self.offset_minutes.unwrap_or(0)) * 60 * MICROS
    }

    fn latest(self) -> i64 {
        LATEST - self.offset_micros()
    }

    /// Reads RFC 3339, in which the offset may also be left out, or be written as `+0530`.
    fn read(text: &str) -> Option<Self> {
        let parse = |text: &str| DateTime::parse_from_rfc3339(text).ok();
        let with_colon = || {
            let (start, minutes) = text.split_at_checked(text.len().checked_sub(2)?)?;
            parse(&format!("{start}:{minutes}"))
        };
        let (time, offset_minutes) = match parse(text).or_else(with_colon) {
            Some(time) => (time, Some((time.offset().local_minus_utc() / 60) as i16)),
            None => (parse(&format!("{text}Z"))?, None),
        };
        // A count of microseconds has no place for a leap second.
        let is_leap_second = time.nanosecond() >= 1_000_000_000;
        (!is_leap_second).then(|| Timestamp { micros: time.timestamp_micros(), offset_minutes })
    }
}

/// The sum saturates at the end of the year 9999.
impl Add<Duration> for Timestamp {
    type Output = Timestamp;

    fn add(self, duration: Duration) -> Timestamp {
        let micros = i64::try_from(duration.as_micros()).unwrap_or(i64::MAX);
        let latest = self.latest();
        Timestamp { micros: self.micros.saturating_add(micros).min(latest), ..self }
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        Self::read(text).ok_or_else(|| InvalidTimestamp(shorten(text, 40).into()))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits =
            if self.micros % MICROS == 0 { SecondsFormat::Secs } else { SecondsFormat::Micros };
        let text = self.local().to_rfc3339_opts(digits, false);
        f.write_str(if self.offset_minutes.is_some() {
            &text
        } else {
            text.trim_end_matches("+00:00")
        })
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Timestamp {
    fn eq(&self, other: &Self) -> bool {
        self.micros == other.micros
    }
}

impl Eq for Timestamp {}

impl PartialOrd for Timestamp {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Timestamp {
    fn cmp(&self, other: &Self) -> Ordering {
        self.micros.cmp(&other.micros)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
