//! The verbs that the facilitator acts on itself. `request` is in the `admin` module.

use super::audience::{self, Audience, Destination, addressed_copies};
use super::brokering::make_match;
use super::declaring::declare;
use super::delivery::{amended, deliver, drop_late};
use crate::conversation::declared::Declarations;
use crate::conversation::{
    Addressee, FACILITATOR, Failure, Label, calls_off, denied, is_facilitator_verb, is_round,
};
use crate::facilitator::admission::access::{require_control, require_unconfined};
use crate::facilitator::admission::admit_wrapped;
use crate::facilitator::compat::{self, Listeners};
use crate::facilitator::context::{Handled, Incoming};
use crate::facilitator::core::Core;
use crate::facilitator::directory::to_name;
use crate::facilitator::effects::{ConnectionId, Effect};
use crate::facilitator::interests::{Interests, Kind};
use crate::facilitator::membership;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::trace::Via;
use crate::facilitator::vocabulary::{is_ack, is_for_facilitator};
use crate::message::{Indexed, Message, MessageType, Slot, Verb};
use crate::router::{Dispatch, Report};
use crate::syntax::{ExprBuf, Name};

pub(in crate::facilitator) fn serve(
    core: &mut Core,
    interests: &mut Interests,
    listeners: &mut Listeners,
    incoming: &Incoming,
) -> Result<Handled, Refusal> {
    use Verb::*;
    let Incoming { sender, message, .. } = incoming;
    // These are passed on to agents, and so are counted and traced as they are sent.
    match message.verb() {
        Forward => return forward(core, incoming),
        Register | Unregister => return announce(core, interests, incoming),
        Subscribe | Monitor | Advertise | Broadcast if core.settings.dialect.relays_own_verbs => {
            tell_subscribers(core, interests, incoming);
        }
        Tell | Untell | Deny if is_news(core, interests, message) => {
            compat::note_status(core, incoming);
            tell_subscribers(core, interests, incoming);
            return Ok(done(core, message));
        }
        _ => note_taken(core, message),
    }
    match message.verb() {
        Subscribe | Monitor | Advertise => interests.add(core, *sender, message, None)?,
        verb if verb == Discard || calls_off(message) => {
            interests.withdraw(core, *sender, Kind::Subscription, message)?;
        }
        Unadvertise => interests.withdraw(core, *sender, Kind::Advert, message)?,
        Broadcast => return broadcast(core, interests, incoming),
        Pipe | Break => set_pipe(core, incoming)?,
        RecommendOne | RecommendAll | BrokerOne | BrokerAll | RecruitOne | RecruitAll
            if core.settings.dialect.makes_matches =>
        {
            return make_match(core, interests, incoming);
        }
        TransportAddress => listeners.change_port(core, incoming)?,
        Other if is_ack(message.indexed()) => confirm(core, incoming)?,
        Other if Declarations::is_declaration(message) => declare(core, incoming)?,
        Tell => _ = compat::note_status(core, incoming),
        // It answers something that the facilitator no longer waits for.
        _ if message.kind() == MessageType::Response => {}
        Deny => {
            return Err(Refusal::invalid(
                "this deny takes nothing back, and nobody subscribes to it",
            ));
        }
        _ => {
            return Err(Refusal::invalid(format!(
                "the facilitator has no use for {}; to reach whoever does, leave out :receiver",
                message.performative().verb()
            )));
        }
    }
    Ok(done(core, message))
}

/// Whether what is told to the facilitator by name is for its subscribers.
fn is_news(core: &mut Core, interests: &Interests, message: &Message) -> bool {
    message.kind() != MessageType::Response
        && !core.settings.dialect.accepts_any_tell
        && (message.verb() != Verb::Deny || !interests.subscribers(core, message).is_empty())
}

/// Puts in place of a `deny` the message that it amounts to, if the facilitator acts on that.
pub(in crate::facilitator) fn resolve_denial(core: &Core, text: &mut Indexed) {
    if text.verb() == Verb::Deny
        && core.settings.dialect.has_all_verbs
        && is_for_facilitator(text)
        && text.get(Slot::InReplyTo).is_none()
        && let Some(meant) = denied(text.performative())
        && is_facilitator_verb(Verb::of(meant.verb()))
    {
        *text = Indexed::new(meant);
    }
}

/// Holds a message for the facilitator to the ontology that it names.
pub(in crate::facilitator) fn check_content(
    core: &mut Core,
    message: &Message,
) -> Result<(), Refusal> {
    // Admission has acted on a `register`, and a `forward` is judged as it is sent.
    if matches!(message.verb(), Verb::Register | Verb::Forward)
        || Declarations::is_declaration(message)
    {
        return Ok(());
    }
    Ok(core.router.check(message, None)?)
}

/// Counts and traces a message that ends its way at the facilitator.
pub(in crate::facilitator) fn note_taken(core: &mut Core, message: &Message) {
    core.router.count_handled(message, core.router.route(message).channel);
    if let Some(trace) = core.trace(message, Via::Facilitator) {
        trace.delivered_to.push(FACILITATOR.into());
    }
}

/// A deadline makes any labelled message a question. One that has no other answer gets `(ok)`.
pub(in crate::facilitator) fn done(core: &Core, message: &Message) -> Handled {
    let wants_answer = message.indexed().has(Slot::Timeout)
        && message.is_question()
        && core.settings.dialect.keeps_questions;
    if wants_answer { Handled::ok() } else { Handled::Accepted }
}

/// Lets subscribers hear of a `register`, on which admission has acted, or of an `unregister`.
fn announce(
    core: &mut Core,
    interests: &mut Interests,
    incoming: &Incoming,
) -> Result<Handled, Refusal> {
    let message = &incoming.message;
    if message.verb() == Verb::Unregister {
        unregister(core, interests, incoming)?;
    }
    tell_subscribers(core, interests, incoming);
    Ok(done(core, message))
}

/// Passes a message on which the facilitator acts to those who have subscribed to it.
fn tell_subscribers(core: &mut Core, interests: &mut Interests, incoming: &Incoming) {
    let message = &incoming.message;
    let (mut targets, channel) =
        (interests.subscribers(core, message), core.router.route(message).channel);
    // The message takes effect whether or not its subscribers could be told.
    let _ = compat::protect_readers(core, incoming, &mut targets);
    let mut sent = None;
    if !targets.is_empty() {
        let dispatch = Dispatch { is_judged: true, ..Dispatch::to(&targets, message, channel) };
        sent = core.router.send(dispatch, core.now).ok();
    }
    let mut report = sent.unwrap_or_else(|| {
        core.router.count_handled(message, channel);
        Report::default()
    });
    core.note_losses(message, &report);
    report.delivered.insert(0, core.me);
    core.trace_sent(message, Via::Facilitator, &report);
}

fn unregister(
    core: &mut Core,
    interests: &mut Interests,
    Incoming { from, message, .. }: &Incoming,
) -> Result<(), Refusal> {
    require_unconfined(core, *from)?;
    let name = message.indexed().text(Slot::Name).unwrap_or(message.sender());
    let Some(id) = core.find(name).filter(|id| core.connection_of(*id) == Some(*from)) else {
        let comment = format!("this connection does not hold the name {name}");
        return Err(Refusal::not_authorized(comment));
    };
    membership::remove(core, interests, id);
    Ok(())
}

fn broadcast(
    core: &mut Core,
    interests: &mut Interests,
    outer: &Incoming,
) -> Result<Handled, Refusal> {
    let mut inner = admit_wrapped(core, interests, outer)?;
    inner.outer_label = Label::for_failure(&outer.message);
    let everyone = super::audience::everyone(core, &inner.message);
    let targets = addressed_copies(core, everyone);
    let mut audience = Audience::new(core, &inner.message, targets, Via::Broadcast);
    audience.is_round = is_round(&inner.message, Addressee::Nobody);
    let handled = deliver(core, &inner, &mut audience)?;
    let request = inner.message.content_expr().and_then(|content| content.item(0));
    if core.settings.dialect.obeys_broadcast_exit
        && inner.message.verb() == Verb::Request
        && request.is_some_and(|name| Verb::bare(name.as_str()).eq_ignore_ascii_case("exit"))
    {
        require_control(core, outer.from, "exit")?;
        core.effects.push(Effect::Control(ConnectionId(outer.from), inner.message.clone()));
    }
    Ok(match handled {
        Handled::Accepted if !inner.message.is_question() => done(core, &outer.message),
        handled => handled,
    })
}

/// The `:to` of a `forward` or `pipe`.
fn stated_destination(message: &Message) -> Result<Name, Refusal> {
    let to = message.indexed().get(Slot::To);
    to_name(to.ok_or_else(|| Refusal::invalid(format!("{} needs a :to", message.verb().as_str())))?)
}

fn forward(core: &mut Core, incoming: &Incoming) -> Result<Handled, Refusal> {
    let to = stated_destination(&incoming.message)?;
    let origin = ExprBuf::from(incoming.message.sender());
    let message = amended(core, &incoming.message, &[("from", &origin)]);
    let stamped = Incoming::new(incoming.from, incoming.sender, message);
    let destination = if to == FACILITATOR {
        Destination::Facilitator
    } else {
        audience::named(core, &stamped, to.as_str(), Via::Name)?
    };
    match destination {
        Destination::Agents(mut audience) => deliver(core, &stamped, &mut audience),
        Destination::TooLate => drop_late(core, &stamped.message),
        Destination::Facilitator | Destination::Nobody => Err(Refusal::invalid(
            "the facilitator does not unwrap a forward; send it the message itself",
        )),
    }
}

fn set_pipe(core: &mut Core, Incoming { sender, message, .. }: &Incoming) -> Result<(), Refusal> {
    let to = if message.verb() == Verb::Pipe { Some(stated_destination(message)?) } else { None };
    if let Some(to) = to.as_ref().map(Name::as_str)
        && core.find(to).is_none()
        && !core.directory.groups().exists(to)
    {
        return Err(Refusal::of(to, &Failure::UnknownAgent));
    }
    if let Some(agent) = core.directory.agent_mut(*sender) {
        agent.pipe = to;
    }
    Ok(())
}

/// Acts on an `ack`. No two agents share a delivery number, so it need not say which of a
/// connection's names it is for.
fn confirm(core: &mut Core, Incoming { from, message, .. }: &Incoming) -> Result<(), Refusal> {
    let number = message.indexed().text(Slot::Delivery).and_then(|number| number.parse().ok());
    let readers = core.router.persistence_mut().readers_mut();
    let owner = number.and_then(|number| readers.owner_of(number, *from));
    // Mail that was handed out long ago, or on an earlier connection, may be any of its agents'.
    let names = core.directory.connection(*from).map_or(&[][..], |own| own.names());
    let candidates = if owner.is_some() { owner.as_slice() } else { names };
    let durable = candidates.iter().filter(|id| core.is_durable(**id));
    let durable: Vec<Name> = durable.map(|id| core.name(*id)).collect();
    if durable.is_empty() {
        return Err(Refusal::invalid("only a durable agent has mail to confirm"));
    }
    let unknown = || Refusal::invalid("ack needs the :delivery of a message that has come");
    let number = number.ok_or_else(unknown)?;
    for agent in durable {
        if !core.router.persistence_mut().confirm(agent, number) {
            return Err(unknown());
        }
    }
    Ok(())
}
