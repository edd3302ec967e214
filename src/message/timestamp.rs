//! Points in time. This is the only file that uses chrono, so that chrono can be replaced.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike};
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
    #[inline]
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_micros((self.micros - earlier.micros).max(0).unsigned_abs())
    }

    /// The time of day, to the millisecond.
    pub(crate) fn clock(self) -> String {
        let local = DateTime::from_timestamp_micros(self.micros + self.offset_micros());
        local.unwrap_or_default().format("%H:%M:%S%.3f").to_string()
    }

    fn offset_micros(self) -> i64 {
        i64::from(self.offset_minutes.unwrap_or(0)) * 60 * MICROS
    }

    fn latest(self) -> i64 {
        LATEST - self.offset_micros()
    }

    fn read(text: &str) -> Option<Self> {
        let (clock, rest) = text.split_at_checked(19)?;
        let clock = read_clock(clock.as_bytes())?;
        let (fraction, zone) = match rest.strip_prefix('.') {
            Some(rest) => {
                let zone = rest.trim_start_matches(|c: char| c.is_ascii_digit());
                let digits = rest.strip_suffix(zone).filter(|digits| !digits.is_empty())?;
                let padded = digits.bytes().chain([b'0'; 6]).take(6);
                (padded.fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0')), zone)
            }
            None => (0, rest),
        };
        let offset_minutes = if zone.is_empty() { None } else { Some(read_offset(zone)?) };
        let local =
            Timestamp { micros: clock.and_utc().timestamp_micros() + fraction, offset_minutes };
        Some(Timestamp { micros: local.micros - local.offset_micros(), ..local })
    }
}

/// Reads `2026-01-01T12:00:00`, in which a space may stand for the `T`.
fn read_clock(text: &[u8]) -> Option<NaiveDateTime> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _] = text
    else {
        return None;
    };
    let number = |at: usize, len: usize| {
        text[at..at + len]
            .iter()
            .try_fold(0, |sum, digit| Some(sum * 10 + char::from(*digit).to_digit(10)?))
    };
    let date = NaiveDate::from_ymd_opt(number(0, 4)? as i32, number(5, 2)?, number(8, 2)?)?;
    date.and_hms_opt(number(11, 2)?, number(14, 2)?, number(17, 2)?)
}

fn read_offset(zone: &str) -> Option<i16> {
    let (sign, digits) = match *zone.as_bytes() {
        [b'Z' | b'z'] => return Some(0),
        [sign, a, b, b':', c, d] | [sign, a, b, c, d] => (sign, [a, b, c, d]),
        _ => return None,
    };
    let [a, b, c, d] = digits.map(|digit| i16::from(digit) - i16::from(b'0'));
    let (hours, minutes) = (a * 10 + b, c * 10 + d);
    let is_real = digits.iter().all(u8::is_ascii_digit) && hours < 24 && minutes < 60;
    match sign {
        b'+' if is_real => Some(hours * 60 + minutes),
        b'-' if is_real => Some(-(hours * 60 + minutes)),
        _ => None,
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
        let local = self.micros + self.offset_micros();
        let clock = DateTime::from_timestamp_micros(local).unwrap_or_default().naive_utc();
        let fraction = local.rem_euclid(MICROS) as u32;
        // The digits are filled in by hand, since every JSON message has a timestamp.
        let mut text = *b"0000-00-00T00:00:00.000000";
        let (year, month, day) = (clock.year().unsigned_abs(), clock.month(), clock.day());
        let (hour, minute, second) = (clock.hour(), clock.minute(), clock.second());
        let fields = [
            (4, year),
            (7, month),
            (10, day),
            (13, hour),
            (16, minute),
            (19, second),
            (26, fraction),
        ];
        for (mut end, mut number) in fields {
            while number > 0 && end > 0 {
                end -= 1;
                text[end] = b'0' + (number % 10) as u8;
                number /= 10;
            }
        }
        let text = if fraction == 0 { &text[..19] } else { &text };
        f.write_str(str::from_utf8(text).map_err(|_| fmt::Error)?)?;
        let Some(offset) = self.offset_minutes else { return Ok(()) };
        let sign = if offset < 0 { '-' } else { '+' };
        write!(f, "{sign}{:02}:{:02}", offset.abs() / 60, offset.abs() % 60)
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
