//! Admission: the checks that every message passes before it is routed.

pub(super) mod access;
mod fipa;
mod register;
#[cfg(feature = "net")]
mod reload;
mod sender;
mod tokens;

#[cfg(feature = "net")]
pub(super) use register::check_free;
pub(super) use register::check_group_names;
#[cfg(feature = "net")]
pub(super) use reload::replace_credentials;
pub(super) use sender::{admit_wrapped, identify};

use super::compat::{self, Listeners};
use super::context::Incoming;
use super::core::Core;
use super::interests::Interests;
use super::membership;
use super::refusal::Refusal;
use super::trace::Via;
use super::vocabulary::is_registration;
use crate::conversation::Label;
use crate::message::{Indexed, Message, Slot};
use crate::router::{AgentId, MailboxId};
use crate::syntax::{Diagnostic, Name};

/// Checks a message, finds its sender, and acts on it if it is a `register`. Returns `None` if it
/// goes no further, in which case its sender has been told all that is due.
///
/// `claim` is the verdict of the other nodes on any name that the message takes.
pub(super) fn admit(
    core: &mut Core,
    interests: &mut Interests,
    listeners: &mut Listeners,
    socket: MailboxId,
    mut text: Indexed,
    claim: Result<(), Refusal>,
) -> Option<Incoming> {
    let receivers = fipa::take_identifiers(&mut text);
    let must_sign_in = access::must_sign_in(core, socket);
    let token = tokens::take_token(core, socket, &mut text);
    if token.is_none() && register::register_for_marks(core, socket, &text) {
        return None;
    }
    let mut from = listeners.speaker(core, socket, &text)?;
    let checked = claim.and_then(|()| check(core, &mut text, must_sign_in));
    let identified = checked.and_then(|()| {
        if is_registration(&text) {
            register::register(core, interests, listeners, from, &text, token.as_deref())?;
            // An agent that listens has a connection of its own as soon as it has registered.
            from = listeners.speaker(core, from, &text).unwrap_or(from);
        }
        identify(core, interests, from, text.text(Slot::Sender))
            .or_else(|refusal| sender::sign_for_group(core, from, &mut text).ok_or(refusal))
    });
    let (text, refusal) = match identified {
        Ok(sender) => match sender::sign(core, text, sender) {
            Ok(message) => {
                return Some(Incoming { receivers, ..Incoming::new(from, sender, message) });
            }
            Err(refused) => *refused,
        },
        Err(refusal) => (text, refusal),
    };
    turn_away(core, interests, from, text, &refusal);
    None
}

/// The checks that need no sender. A `:reply-by` that passes them becomes a `:timeout`.
fn check(core: &Core, text: &mut Indexed, must_sign_in: bool) -> Result<(), Refusal> {
    if must_sign_in && !is_registration(text) {
        let comment = "first send (register :name NAME :token \"TOKEN\")";
        return Err(Refusal::not_authorized(comment).closing());
    }
    sender::check_addresses(core, text)?;
    compat::check_words(&core.settings, text.performative())?;
    fipa::add_timeout(core, text)
}

/// Refuses a message whose sender is not established. The error goes to the connection's own name.
#[cold]
fn turn_away(
    core: &mut Core,
    interests: &mut Interests,
    from: MailboxId,
    mut text: Indexed,
    refusal: &Refusal,
) {
    let to = core.address_of(from, Some(&text));
    let name = to.reply.asker.as_str();
    tokens::hide_failed_sign_in(core, from, &mut text);
    // Observers must not take it for the message of the agent whose name it gave.
    let is_forged = |said: &&str| {
        !said.eq_ignore_ascii_case(name) && sender::check_sender(core, from, said).is_err()
    };
    let claimed = text.text(Slot::Sender).filter(is_forged).map(Name::from);
    if claimed.is_some() {
        text = Indexed::new(text.performative().without("sender"));
    }
    let text =
        if text.has(Slot::Sender) || name.is_empty() { text } else { text.with_sender(name) };
    let message = Message::lenient(text, core.ids.next_serial(), core.now);
    if let Some(trace) = core.trace(&message, Via::Refused) {
        trace.claimed = claimed;
    }
    core.router.count_refusal(&message, core.router.route(&message).channel);
    core.refuse(to, &message, refusal);
    if refusal.closes_connection {
        membership::close(core, interests, from);
    }
}

/// What is known of a message that could not be read whole.
pub(super) struct Unreadable {
    pub sender: AgentId,
    /// Only its verb, addresses and labels.
    pub message: Message,
    pub refusal: Refusal,
}

/// Tells a connection that it sent text which could not be read. One that has not signed in is closed.
pub(super) fn reject_text(
    core: &mut Core,
    interests: &mut Interests,
    from: MailboxId,
    error: &Diagnostic,
) -> Option<Unreadable> {
    let reason = if error.is_limit() { "too-large" } else { "syntax" };
    let salvaged = error.salvaged().and_then(|text| text.parse().ok()).map(Indexed::new);
    let mut to = core.address_of(from, salvaged.as_ref().filter(|_| error.is_limit()));
    let mut unreadable = None;
    if let Some(text) = salvaged {
        let named = text.text(Slot::Sender).and_then(|name| core.find(name));
        let own = named.filter(|agent| core.connection_of(*agent) == Some(from));
        if error.is_limit() && to.reply.label.is_none() {
            to.reply.label = Label::of(&text, Slot::Receipt);
        }
        if let Some(sender) = own.or_else(|| core.directory.connection(from)?.default_agent()) {
            to.reply.asker = core.name(sender);
            // A syntax error may quote the bad text, which is only for its sender.
            let why = if error.is_limit() { error.problem() } else { "it could not be read" };
            let message = Message::lenient(text, core.ids.next_serial(), core.now);
            unreadable = Some(Unreadable { sender, message, refusal: Refusal::new(reason, why) });
        }
    }
    // The full comment quotes the bad text, which may hold a token, so observers get only the place.
    let place = format!("at line {}, column {}", error.line(), error.column());
    if core.settings.dialect.shows_bad_text {
        let [before, marked, after] = error.excerpt();
        let comment = format!("{} {place}: {before}{marked}{after}", error.problem());
        let notice = to.error(reason, &comment);
        // TRIPS has no limits, so the sender has every reason to expect an answer.
        if error.is_limit() {
            core.notify(&to, notice)
        } else {
            core.complain(&to, notice)
        }
        return unreadable;
    }
    let for_observers =
        core.own_message(to.error(reason, &format!("{place}; only its sender is told more")));
    let for_sender = core.own_message(to.error(reason, &error.to_string()));
    core.trace_notice(&to, &for_observers);
    core.router.notify(to.location, &to.reply.asker, for_sender, core.now);
    if access::needs_tokens(core, from) && to.reply.asker.as_str().is_empty() {
        membership::close(core, interests, from);
    }
    unreadable
}
