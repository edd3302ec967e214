//! What can be set on a facilitator.

use std::time::Duration;

use super::dialect::Dialect;
use super::peer::Credential;
use crate::conversation::DEFAULT_TIMEOUT;
use crate::conversation::declared::Declarations;
use crate::message::Ids;
use crate::router::{BreakerSettings, OnViolation};

/// How a [`Facilitator`](super::Facilitator) behaves. Each field gives its default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The deadline of rounds and brokered questions that set none: 30 s.
    pub timeout: Duration,
    /// The deadline of direct questions that set none: none, since some take minutes.
    pub direct_timeout: Option<Duration>,
    /// The circuit breaker.
    pub breaker: BreakerSettings,
    /// The mail that may wait for one connection: 64 MiB.
    pub max_mailbox_bytes: usize,
    /// All waiting mail, unfinished input, open questions, names, subscriptions and adverts
    /// together: 1 GiB. Near it, the connections that hold the most are refused, and then closed.
    pub max_total_bytes: usize,
    /// How long senders wait for a full mailbox to drain by half: 2 s.
    pub stall_grace: Duration,
    /// The names that one connection may hold: 1,000.
    pub max_names: usize,
    /// The subscriptions and adverts that one connection may hold: 100,000.
    pub max_subscriptions: usize,
    /// The questions with deadlines that one connection may have open: 100,000. As many again
    /// without deadlines are remembered.
    pub max_questions: usize,
    /// Who may connect. With none, an agent is whoever it says it is.
    pub credentials: Option<Vec<Credential>>,
    /// Lets a connection use any agent's name as `:sender`. It has no effect with credentials.
    pub any_sender: bool,
    /// Refuses words that pykqml cannot read.
    pub portable: bool,
    /// Refuses such words only in mail for these agents: none.
    pub portable_for: Vec<String>,
    /// The ontologies and protocols that messages are held to: none. An admin can add more.
    pub declarations: Declarations,
    /// What becomes of a message that breaks one: it is refused.
    pub on_violation: OnViolation,
    /// Reports each message as an [`Effect::Passed`](super::Effect::Passed).
    pub trace: bool,
    /// Where ids come from.
    pub ids: Ids,
    /// Lets agents register an address at which they listen. Only a server can dial it.
    pub(crate) dial_back: bool,
    /// Whose conventions it follows.
    pub(crate) dialect: Dialect,
    /// Whether it plays a transcript, in which an agent exists only from its first mention.
    pub(crate) plays_transcript: bool,
    /// Makes what a store keeps of a token, from an agent's name and the token.
    pub(crate) token_digest: Option<fn(&str, &str) -> String>,
}

impl Settings {
    /// How long a large message may wait for memory. That is long enough for the readers who hold
    /// the memory to be found stalled.
    pub(crate) fn wait_for_room(&self) -> Duration {
        self.stall_grace.saturating_mul(2)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            timeout: DEFAULT_TIMEOUT,
            direct_timeout: None,
            breaker: BreakerSettings::default(),
            max_mailbox_bytes: 64 << 20,
            max_total_bytes: 1 << 30,
            stall_grace: Duration::from_secs(2),
            max_names: 1000,
            max_subscriptions: 100_000,
            max_questions: 100_000,
            credentials: None,
            any_sender: false,
            portable: false,
            portable_for: Vec::new(),
            declarations: Declarations::new(),
            on_violation: OnViolation::Refuse,
            trace: false,
            ids: Ids::process(),
            dial_back: false,
            dialect: Dialect::STANDARD,
            plays_transcript: false,
            token_digest: None,
        }
    }
}
