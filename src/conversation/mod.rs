//! The rules of asking and answering: what is a question, what each reply means, and when a
//! question is over.
//!
//! The rules are stated here and nowhere else. The router applies them to live traffic, and the
//! timeline applies them to recorded traffic. This module knows nothing of delivery.

mod address;
mod failure;
mod question;
mod reply;
mod summary;

pub use failure::Failure;

pub(crate) use address::{Label, MAX_LABEL_BYTES, ReplyAddress};
pub(crate) use question::FOREIGN_QUESTIONS;
pub(crate) use question::{
    DEFAULT_TIMEOUT, DeadlineError, QuestionKind, ReplyMode, asks_all_providers, asks_everyone,
    asks_whole_group, seeks_provider, stated_retries, stated_timeout,
};
pub(crate) use reply::{Ending, ReplyKind, Responder, Step};
pub(crate) use summary::read_summary;
pub(crate) use summary::{no_provider, write_summary};

/// The facilitator's name. It signs the notices that end a question on nobody's behalf.
pub(crate) const FACILITATOR: &str = "facilitator";
