//! What agents written for other KQML systems need: pykqml, TRIPS and Companions.

mod listeners;
mod portable;
mod refusals;
mod status;

#[cfg(feature = "net")]
pub(crate) use listeners::Listener;
pub(super) use listeners::Listeners;
pub(super) use portable::{check_words, protect_readers, readable_notice};
pub(super) use refusals::{is_always_told, unknown_receiver};
pub(super) use status::note_status;
