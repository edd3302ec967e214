//! Puts FIPA's identifiers and deadlines in the terms that routing knows.

use crate::conversation::fipa::{time_until, with_plain_names};
use crate::facilitator::core::Core;
use crate::facilitator::refusal::Refusal;
use crate::message::{Indexed, Slot};
use crate::syntax::{Name, Writer};

/// Gives a message plain names. Returns the agents of a `(set …)`, unless that is one `:receiver` now.
pub(super) fn take_identifiers(text: &mut Indexed) -> Option<Box<[Name]>> {
    let (plain, receivers) = with_plain_names(text)?;
    let had_receiver = text.has(Slot::Receiver);
    *text = Indexed::new(plain);
    (had_receiver && !text.has(Slot::Receiver)).then(|| receivers.into())
}

/// Gives a labelled message the `:timeout` that its `:reply-by` comes to, unless it has one.
pub(super) fn add_timeout(core: &Core, text: &mut Indexed) -> Result<(), Refusal> {
    if !text.has_value(Slot::ReplyWith) || text.has(Slot::Timeout) {
        return Ok(());
    }
    let Some(reply_by) = text.get(Slot::ReplyBy) else { return Ok(()) };
    // A transcript's times have nothing to do with the clock of the session that plays it.
    if core.settings.plays_transcript || !core.settings.dialect.keeps_questions {
        return Ok(());
    }
    let Some(left) = time_until(&reply_by.text(), core.now) else {
        let refusal = Refusal::invalid(":reply-by is a time such as 20260101T120000000Z");
        return core.settings.dialect.parameter(Err(refusal));
    };
    // A time that has passed gives the shortest deadline.
    let seconds = Writer::new().number(left.as_millis().max(1) as f64 / 1000.0).finish();
    *text = Indexed::new(text.performative().set("timeout", seconds.as_expr()));
    Ok(())
}
