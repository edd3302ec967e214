//! Routing, channels, mailboxes and open questions.
//!
//! The router at the centre does no I/O, takes no lock and reads no clock. [`Bus`](crate::Bus) wraps it for
//! threads in one process, and the [facilitator](crate::facilitator) wraps it for KQML agents.

mod backoff;
mod broadcasts;
mod budget;
mod channels;
mod delivery;
mod dispatch;
mod failure;
mod inbox;
mod mail;
mod members;
#[cfg(feature = "cluster")]
mod outbox;
mod persistence;
mod policy;
mod questions;
mod routing;
mod runs;
mod settings;
mod stats;
mod table;
mod target;

pub use channels::DataRef;
pub use failure::{AskError, BusError};
#[cfg(feature = "store")]
pub use persistence::Retention;
pub use policy::{Channel, Order, Recipient};
pub use routing::Why;
pub use settings::{BreakerSettings, OnViolation, Settings};
pub use stats::{Counts, Stats};

#[cfg(feature = "net")]
pub(crate) use backoff::RETRY_BACKOFF;
pub(crate) use broadcasts::Cursor;
pub(crate) use delivery::Report;
#[cfg(feature = "cluster")]
pub(crate) use delivery::Ticket;
pub(crate) use dispatch::{Dispatch, Interest, Reach, Router};
pub(crate) use inbox::Selection;
#[cfg(feature = "net")]
pub(crate) use mail::LARGE_BYTES;
pub(crate) use mail::{Capacity, MailboxId};
#[cfg(feature = "cluster")]
pub(crate) use members::NodeId;
pub(crate) use members::{AgentId, Location, Members};
#[cfg(feature = "cluster")]
pub(crate) use outbox::{Addressee, Load, OutboundItem, Recall};
#[cfg(feature = "net")]
pub(crate) use persistence::Unconfirmed;
#[cfg(feature = "store")]
pub(crate) use persistence::{
    Backlog, CommitBatch, CommitResult, Fetch, HistoryKind, LastReading, Page, Stored, is_shallow,
};
pub(crate) use persistence::{Change, Key, Record};
pub(crate) use policy::ChannelId;
pub(crate) use questions::Correlation;
#[cfg(feature = "cluster")]
pub(crate) use questions::QuestionInfo;
#[cfg(feature = "cluster")]
pub(crate) use questions::RecordKey;
pub(crate) use questions::{Answers, Ask, CalledOff, Event, Match, Outcome};
pub(crate) use table::Table;
pub(crate) use target::{Target, Targets};

#[cfg(test)]
mod simulation;
