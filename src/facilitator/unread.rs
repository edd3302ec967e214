//! Mail that still waits when its receiver leaves. It becomes dead letters, and its senders are told.

use indexmap::IndexMap;

use super::context::ReturnAddress;
use super::core::Core;
use crate::conversation::{FACILITATOR, Failure, Label, ReplyAddress, named_receiver};
use crate::message::{Message, Slot};
use crate::router::{AgentId, MailboxId};
use crate::syntax::{ExprBuf, Name};

/// Empties a connection's mailbox. `unwritten` is what the connection had taken and not passed on.
pub(super) fn return_all(core: &mut Core, connection: MailboxId, mut unwritten: Vec<Message>) {
    if let Some(own) = core.directory.connection_mut(connection) {
        core.router.mail_mut().release(Some(connection), std::mem::take(&mut own.output_bytes));
    }
    unwritten.extend(core.router.mail_mut().clear(connection));
    unwritten.retain(|message| !is_notice(message) && !is_stored(core, message));
    tell_senders(core, unwritten, []);
}

/// Takes back the mail for a name that a connection has given up. Replies stay, since the endings of
/// its questions count on them.
pub(super) fn return_for_name(core: &mut Core, connection: MailboxId, name: &Name) {
    let mut unread = core.router.mail_mut().withdraw_if(connection, |message| {
        named_receiver(message).is_some_and(|addressee| *name == addressee)
            && !is_notice(message)
            && message.reply_to().is_none()
    });
    unread.retain(|message| !is_stored(core, message));
    tell_senders(core, unread, []);
}

/// Deals with the stored mail of durable agents that have unregistered.
#[cfg(feature = "net")]
pub(super) fn return_stored(core: &mut Core, mut mail: crate::router::Unconfirmed) {
    mail.messages.retain(|message| !is_notice(message));
    tell_senders(core, mail.messages, mail.counts);
}

fn is_notice(message: &Message) -> bool {
    let text = message.as_sent().indexed();
    // What a broker passes on is an agent's mail, though the facilitator has signed it.
    message.sender() == FACILITATOR && !text.has(Slot::ReplyWith) && !text.has(Slot::From)
}

fn is_stored(core: &Core, message: &Message) -> bool {
    core.router.persistence().has_store() && message.as_sent().indexed().has(Slot::Delivery)
}

/// Sends one `error` for each message with a label, and each sender one that counts the rest.
/// `more` counts further messages, by their sender and the receiver that they name.
fn tell_senders(
    core: &mut Core,
    unread: Vec<Message>,
    more: impl IntoIterator<Item = ((Name, Option<Name>), u64)>,
) {
    let mut counts = IndexMap::<(AgentId, Name), u64>::new();
    for message in unread {
        core.keep_dead_letter(&message, Failure::Disconnected.reason());
        // The table of questions ends a question, and an `error` or `sorry` never gets an `error`.
        let sent = message.as_sent();
        if sent.is_question() || sent.verb().is_complaint() {
            continue;
        }
        let named = named_receiver(&message).map(Name::from);
        let Some((sender, receiver)) = parties(core, message.sender(), named) else { continue };
        match Label::for_failure(sent) {
            // The errors must not use up the memory that closing a connection was meant to free.
            Some(label) if !core.router.mail().is_short() => {
                let mut reply = ReplyAddress::of(sent);
                reply.label = Some(label);
                send_error(core, sender, reply, &receiver, None);
            }
            _ => *counts.entry((sender, receiver)).or_default() += 1,
        }
    }
    for ((sender, named), count) in more {
        if let Some(parties) = parties(core, sender.as_str(), named) {
            *counts.entry(parties).or_default() += count;
        }
    }
    for ((sender, receiver), count) in counts {
        let reply = ReplyAddress::unprompted(core.name(sender));
        send_error(core, sender, reply, &receiver, Some(count));
    }
}

/// The sender who is to be told of unread mail, and the receiver that it had named or piped to.
fn parties(core: &Core, sender: &str, named: Option<Name>) -> Option<(AgentId, Name)> {
    let sender = core.find(sender)?;
    Some((sender, named.or_else(|| core.directory.agent(sender)?.pipe.clone())?))
}

fn send_error(
    core: &mut Core,
    sender: AgentId,
    reply: ReplyAddress,
    receiver: &Name,
    count: Option<u64>,
) {
    let Some(location) = core.location(sender) else { return };
    let to = ReturnAddress { location, reply };
    let mut error = to.begin("error");
    error.key("reason").word(Failure::Disconnected.reason()).key("agent").atom(receiver.as_str());
    let mut unread = String::from("this message");
    if let Some(count) = count {
        error.key("count").expr(ExprBuf::from(count).as_expr());
        unread = format!("{count} of your messages");
    }
    let is_group = core.directory.groups().exists(receiver.as_str());
    let who = if is_group { "a member" } else { "it" };
    error.key("comment").string(&format!("{receiver}: {who} left with {unread} unread"));
    core.complain(&to, error.finish_message());
}
