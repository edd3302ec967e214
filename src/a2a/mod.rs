//! A gateway to A2A 1.0 and 0.3 over JSON-RPC, in both directions. It attaches as connections do,
//! so rounds, brokers, deadlines and breakers treat an A2A agent like any other.

mod content;
pub(crate) mod inbound;
pub(crate) mod outbound;
mod version;

pub use inbound::{expose, expose_at};
pub use outbound::Remote;

const VERSION_HEADER: &str = "a2a-version";
/// Where a card is, and where it was before A2A 0.3.
const CARD_PATHS: [&str; 2] = [".well-known/agent-card.json", ".well-known/agent.json"];
