//! What can be set on a bus.

use std::time::Duration;

/// When calls to a failing agent stop, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BreakerSettings {
    /// The failures in a row that open the breaker: 3. With 0 it never opens.
    pub failures: u32,
    /// How long it stays open before one probe is let through: 30 s.
    pub cooldown: Duration,
}

impl Default for BreakerSettings {
    fn default() -> Self {
        BreakerSettings { failures: 3, cooldown: Duration::from_secs(30) }
    }
}

/// What becomes of a message that is off a declared protocol or ontology. It is counted either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnViolation {
    /// It is not delivered, and its sender is told why.
    #[default]
    Refuse,
    /// It is delivered and logged, and its run stays as it was.
    Warn,
}

/// The limits of a [`Bus`](crate::Bus).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The messages that may wait for one agent: 100,000.
    pub max_mailbox: usize,
    /// The broadcasts that are kept for readers who have not had them: 10,000.
    pub max_broadcasts: usize,
    /// The agents that may be present or have mail waiting: 100,000.
    pub max_agents: usize,
    /// The circuit breaker.
    pub breaker: BreakerSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            max_mailbox: 100_000,
            max_broadcasts: 10_000,
            max_agents: 100_000,
            breaker: BreakerSettings::default(),
        }
    }
}
