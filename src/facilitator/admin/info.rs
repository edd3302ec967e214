//! The facilitator's state, as it is shown to others.

#[cfg(feature = "web")]
use std::collections::BTreeMap;
use std::time::Duration;

use crate::message::Level;
use crate::syntax::Name;

/// An agent, as the facilitator sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentInfo {
    /// Its name.
    pub name: Name,
    /// The level that it declared.
    pub level: Option<Level>,
    /// The groups that it joined.
    pub groups: Vec<Name>,
    /// The messages waiting for its connection.
    pub queued: usize,
    /// The node that it is on, if there are several.
    pub node: Option<String>,
    /// If it is durable and its mail is on this facilitator's disk, the messages that it has not confirmed.
    pub stored: Option<u64>,
    /// Whether it is durable and has no connection.
    pub is_away: bool,
    /// If it is an A2A agent, the skills on its card, once that has been fetched.
    pub skills: Vec<String>,
    /// Its first 20 subscriptions, and how many it has.
    pub subscriptions: (Vec<String>, usize),
    /// Its first 20 adverts, and how many it has.
    pub adverts: (Vec<String>, usize),
}

/// A question that has not ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenQuestion {
    /// Who asked.
    pub asker: Name,
    /// Its label.
    pub label: Name,
    /// Who has been asked and has not finished.
    pub waiting_for: Vec<Name>,
    /// Whether anyone has answered.
    pub has_answers: bool,
    /// Whether it is a `monitor` or `subscribe`, which stays open through its updates.
    pub is_standing: bool,
    /// The time until its deadline.
    pub time_left: Option<Duration>,
    /// The place of the message that asked it, among all that have passed.
    #[cfg_attr(not(feature = "web"), expect(dead_code))]
    pub(crate) number: u64,
}

/// A breaker that has opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenBreaker {
    /// Whose questions fail at once. For an A2A agent that is everyone's, and this is `*`.
    pub asker: Name,
    /// Who is being spared them.
    pub receiver: Name,
    /// The time until a probe is let through.
    pub time_left: Duration,
}

/// The facilitator's state in numbers.
#[cfg(feature = "web")]
pub(crate) struct Gauges {
    pub connections: usize,
    pub agents: usize,
    pub open_questions: usize,
    pub open_runs: usize,
    pub open_breakers: usize,
    pub held_bytes: usize,
    pub stored: crate::router::Backlog,
    pub failed_commits: u64,
    pub nodes: Vec<crate::facilitator::hooks::NodeInfo>,
    pub dead_letters: BTreeMap<&'static str, u64>,
    pub failed_answers: BTreeMap<&'static str, u64>,
}
