//! The rules of asking and answering: what is a question, what each reply means, and when a
//! question is over.
//!
//! The rules are stated here and nowhere else. The router keeps a [`Table`] of questions for live
//! traffic, and the timeline keeps one for recorded traffic. This module knows nothing of delivery.

mod address;
pub mod declared;
mod failure;
pub(crate) mod fipa;
mod intent;
mod question;
mod reply;
mod summary;
mod table;
mod wrappers;

pub use failure::Failure;

pub(crate) use address::{
    Label, MAX_LABEL_BYTES, ReplyAddress, SPARE_STEM, label_stem, named_receiver, substitute_label,
};
pub(crate) use intent::{
    Addressee, Intent, brokered_question, calls_off, is_facilitator_verb, is_from_facilitator,
    is_matchmaking, is_round,
};
pub(crate) use question::FOREIGN_QUESTIONS;
pub(crate) use question::{
    DEFAULT_TIMEOUT, DeadlineError, QuestionKind, ReplyMode, asks_all_providers, asks_everyone,
    is_silent_deletion, seeks_provider, stated_retries, stated_timeout,
};
pub(crate) use reply::{Ending, ReplyKind, Responder, Step};
pub(crate) use summary::read_summary;
pub(crate) use summary::{no_provider, write_error, write_summary};
pub(crate) use table::{Closure, Match, Opening, PartId, Question, QuestionId, Table};
pub(crate) use wrappers::{
    MAX_WRAPPERS, carries_command, denial, denied, forwarded, without_forwards,
};

/// What the sender of a reply that fits several askers is told.
pub(crate) const AMBIGUOUS_REPLY: &str =
    "several agents have asked you under this label; send it again, and name one in :receiver";

/// The facilitator's name. It signs the notices that end a question on nobody's behalf.
pub(crate) const FACILITATOR: &str = "facilitator";
