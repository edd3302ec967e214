//! Routing, channels, mailboxes and requests.
//!
//! The router at the centre does no I/O, takes no lock and reads no clock. [`Bus`] wraps it for
//! threads in one process, and the [facilitator](crate::facilitator) wraps it for KQML agents.

mod backoff;
mod broadcasts;
mod channels;
mod durable;
mod failure;
mod journal;
mod mail;
mod outbox;
mod requests;
mod router;
mod routing;
mod settings;
mod stats;
mod table;
mod threads;

pub use crate::conversation::Failure;
pub use channels::{Channel, DataRef, Order, Recipient};
pub use failure::{AskError, BusError};
pub use routing::Why;
pub use settings::{BreakerSettings, Settings};
pub use stats::{Counts, Stats};
pub use threads::{AgentHandle, Bus, ChannelHandle, ChannelInfo, Deadline, Round, SubscriptionId};

pub(crate) use crate::conversation::{Ending, MAX_LABEL_BYTES};
pub(crate) use backoff::Backoff;
pub(crate) use channels::ChannelId;
#[cfg(feature = "store")]
pub use durable::Retention;
#[cfg(not(feature = "store"))]
pub(crate) use durable::Retention;
#[cfg(feature = "store")]
pub(crate) use durable::{Backlog, Fetch, Page};
pub(crate) use durable::{CommitBatch, CommitResult, Stored};
#[cfg(feature = "store")]
pub(crate) use journal::is_shallow;
pub(crate) use journal::{Change, Journal, Key, Record, Shelf};
pub(crate) use mail::{Capacity, MailboxId};
pub(crate) use outbox::{Addressee, Load, OutboundItem, Outbox};
pub(crate) use requests::{Answers, Ask, Closure, Correlation, Event, Outcome, RequestId};
pub(crate) use router::{AgentId, Dispatch, Interest, Report, Router, Target};
pub(crate) use routing::Route;
pub(crate) use table::Table;
#[cfg(feature = "net")]
pub(crate) use threads::Clock;

#[cfg(test)]
mod simulation;
