//! Finds out which agent is speaking, and writes that into its message.

use super::access::needs_tokens;
use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::directory::{Tenure, checked_name};
use crate::facilitator::interests::Interests;
use crate::facilitator::membership;
use crate::facilitator::peer::Peer;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::vocabulary::is_ack;
use crate::message::{Indexed, Message, Slot};
use crate::router::{AgentId, Location, MailboxId};
use crate::syntax::{ExprBuf, Performative};

/// The agent that a connection speaks as when it gives this `:sender`, or gives none. A name that
/// is free is taken.
pub(in crate::facilitator) fn identify(
    core: &mut Core,
    interests: &mut Interests,
    from: MailboxId,
    sender: Option<&str>,
) -> Result<AgentId, Refusal> {
    if let Some(agent) = core.directory.connection(from).and_then(|own| own.default_agent())
        && let Some(member) = core.router.members().get(agent)
        && sender.is_none_or(|name| member.name == name)
    {
        return Ok(agent);
    }
    let Some(name) = sender else {
        let name = generate_name(core);
        return membership::add_local(
            core,
            interests,
            from,
            name.as_str().into(),
            Tenure::Generated,
        );
    };
    match check_sender(core, from, name)? {
        Some(agent) => Ok(agent),
        None => membership::add_local(core, interests, from, name.into(), Tenure::Used),
    }
}

/// A reply is often made by swapping a question's sender and receiver, so one to a group's question
/// names the group as its sender. If a member sent it, this puts the member's name in its place.
#[cold]
pub(super) fn sign_for_group(core: &Core, from: MailboxId, reply: &mut Indexed) -> Option<AgentId> {
    reply.get(Slot::InReplyTo)?;
    let members = core.directory.groups().members(reply.text(Slot::Sender)?)?;
    let names = core.directory.connection(from)?.names();
    let mut own = names.iter().filter(|agent| members.contains(agent));
    let (Some(member), None) = (own.next(), own.next()) else { return None };
    let name = ExprBuf::from(core.name(*member).as_str());
    *reply = Indexed::new(reply.performative().set("sender", name.as_expr()));
    Some(*member)
}

fn generate_name(core: &mut Core) -> String {
    const STEM: &str = "anonymous";
    // A transcript has only one nameless sender, so its name needs no number.
    let mut name =
        if core.settings.plays_transcript { STEM.into() } else { core.names.unique(STEM) };
    while core.find(&name).is_some() || core.directory.groups().exists(&name) {
        name = core.names.unique(STEM);
    }
    name
}

/// The agent that a connection would speak as under `name`, or `None` if it can take that name.
pub(super) fn check_sender(
    core: &Core,
    from: MailboxId,
    name: &str,
) -> Result<Option<AgentId>, Refusal> {
    let refusal = |why: &str| {
        Err(Refusal::not_authorized(format!("this connection cannot send as {name}: {why}")))
    };
    if core.directory.is_confined(from) {
        return refusal("it has one name, which is given to it");
    }
    let Some(id) = core.find(name) else {
        if core.directory.groups().exists(name) {
            return refusal("that is a group");
        }
        if needs_tokens(core, from) {
            return refusal("register it with its token first");
        }
        return checked_name(name).map(|_| None);
    };
    let may_borrow_any = core.settings.any_sender && core.settings.credentials.is_none();
    // An agent behind a gateway cannot advertise, so the operator may do that for it.
    let may_borrow = may_borrow_any
        || core.directory.peer(from) == Some(Peer::Init) && core.directory.is_gateway(id);
    match core.location(id) {
        Some(Location::Local(holder)) if holder == from || may_borrow => Ok(Some(id)),
        Some(Location::Away) => refusal("it is durable, so register it with :durable t"),
        Some(_) => refusal("another connection holds that name"),
        None => refusal("that is the facilitator"),
    }
}

/// Refuses a message that gives an address or a label twice.
pub(super) fn check_addresses(core: &Core, text: &Indexed) -> Result<(), Refusal> {
    match text.repeated() {
        Some(slot) if !core.settings.dialect.relays_repeats => {
            Err(Refusal::invalid(format!(":{} is given twice", slot.name())))
        }
        _ => Ok(()),
    }
}

/// Fills in the sender, and puts the sender's declared level over any that the text claims.
/// A failure hands the text back.
#[inline(always)]
pub(super) fn sign(
    core: &mut Core,
    mut text: Indexed,
    sender: AgentId,
) -> Result<Message, Box<(Indexed, Refusal)>> {
    // Only the store gives delivery numbers. A forged one could confirm someone else's mail.
    if text.has(Slot::Delivery) && core.router.persistence().has_store() && !is_ack(&text) {
        text = Indexed::new(text.performative().without("delivery"));
    }
    // Only the facilitator may say that a reply counts.
    if text.has(Slot::Match) {
        text = Indexed::new(text.performative().without(Slot::Match.name()));
    }
    let member = core.router.members().get(sender);
    let level = member.and_then(|member| member.level);
    if let Some(member) = member
        && !text.has(Slot::Sender)
    {
        text = text.with_sender(member.name.as_str());
    }
    if let Some(level) = level
        && text.get(Slot::SenderLevel).is_some_and(|said| !said.is(level.as_str()))
    {
        let level = ExprBuf::from(level.as_str());
        text = Indexed::new(text.performative().set("sender-level", level.as_expr()));
    }
    let serial = core.ids.next_serial();
    if !core.settings.dialect.has_priorities {
        return Ok(Message::unranked(text, serial, core.now));
    }
    Message::from_indexed(text, level, serial, core.now).or_else(|refused| match *refused {
        (text, _) if core.settings.dialect.ignores_bad_parameters => {
            Ok(Message::lenient(text, serial, core.now))
        }
        (text, error) => Err(Box::new((text, error.into()))),
    })
}

/// Admits the message that is the content of `outer`, as if its sender had sent it bare.
pub(in crate::facilitator) fn admit_wrapped(
    core: &mut Core,
    interests: &mut Interests,
    outer: &Incoming,
) -> Result<Incoming, Refusal> {
    let verb = outer.message.verb().as_str();
    let inner = outer.message.content_expr().and_then(Performative::from_expr);
    let inner =
        inner.ok_or_else(|| Refusal::invalid(format!("the :content of {verb} is a message")))?;
    let inner = Indexed::new(inner);
    check_addresses(core, &inner)?;
    let sender = match inner.text(Slot::Sender) {
        Some(name) => identify(core, interests, outer.from, Some(name))?,
        None => outer.sender,
    };
    let message = sign(core, inner, sender).map_err(|refused| refused.1)?;
    Ok(Incoming::new(outer.from, sender, message))
}
