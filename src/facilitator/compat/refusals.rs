//! The refusals that TRIPS modules count on. Without one, their `send-and-wait` never returns.

use crate::conversation::Failure;
use crate::facilitator::dialect::Dialect;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::vocabulary::is_for_facilitator;
use crate::message::{Message, Verb};

/// Whether the sender hears of this refusal even in a dialect that keeps other errors to itself.
pub(in crate::facilitator) fn is_always_told(message: &Message, refusal: &Refusal) -> bool {
    let has_receiver = message.recipient().is_some();
    if !is_for_facilitator(message.indexed()) {
        return [Failure::UnknownAgent, Failure::MailboxFull]
            .iter()
            .any(|failure| failure.reason() == refusal.reason);
    }
    match message.verb() {
        Verb::Register | Verb::Subscribe => true,
        Verb::Request => has_receiver,
        _ => false,
    }
}

/// The refusal of a message for `name`, which no agent or group has.
pub(in crate::facilitator) fn unknown_receiver(dialect: &Dialect, name: &str) -> Refusal {
    if dialect.has_trips_comments {
        return Refusal::new(Failure::UnknownAgent.reason(), format!("unknown receiver: {name}"));
    }
    Refusal::of(name, &Failure::UnknownAgent)
}
