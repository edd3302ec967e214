//! Asking the facilitator about itself, from KQML and from Rust.

mod conversations;
mod info;
mod listings;
pub(super) mod requests;
mod snapshot;

pub use info::{AgentInfo, OpenBreaker, OpenQuestion};
pub(crate) use snapshot::Snapshot;
