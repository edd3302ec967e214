//! Recognises the messages that several parts of the facilitator treat specially.

use crate::conversation::FACILITATOR;
use crate::message::{Indexed, Slot, Verb};
use crate::syntax::Expr;

/// The parameter by which a `register` asks for marks on the replies that count, and by which its
/// receipt confirms that.
pub(crate) const MARK_REPLIES: &str = "mark-replies";

/// Whether it names the facilitator as its receiver, or names nobody.
pub(crate) fn is_for_facilitator(text: &Indexed) -> bool {
    text.text(Slot::Receiver).is_none_or(|name| name.eq_ignore_ascii_case(FACILITATOR))
}

/// Whether it is a `register` for the facilitator, and not one for some agent.
pub(super) fn is_registration(text: &Indexed) -> bool {
    text.verb() == Verb::Register && is_for_facilitator(text)
}

/// Whether a `register` has `:durable t`.
pub(super) fn wants_durability(registration: &Indexed) -> bool {
    registration.performative().get("durable").is_some_and(Expr::is_true)
}

/// Whether a `register`, or its receipt, has `:mark-replies t`.
pub(crate) fn has_mark_replies(text: &Indexed) -> bool {
    text.performative().get(MARK_REPLIES).is_some_and(Expr::is_true)
}

/// Whether it is the `ack` with which a durable agent confirms a message.
pub(crate) fn is_ack(text: &Indexed) -> bool {
    Verb::bare(text.performative().verb()).eq_ignore_ascii_case("ack") && is_for_facilitator(text)
}
