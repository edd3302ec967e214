//! Chooses who gets a message.

use super::calling_off::{self, call_off, ends_subscription};
use crate::conversation::declared::Declarations;
use crate::conversation::{
    AMBIGUOUS_REPLY, Addressee, FACILITATOR, Failure, calls_off, is_facilitator_verb, is_round,
    seeks_provider,
};
use crate::facilitator::compat;
use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::interests::Interests;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::trace::Via;
use crate::facilitator::vocabulary::is_ack;
use crate::message::{Message, Slot, Verb};
use crate::router::{AgentId, ChannelId, Match, Reach, Target, Targets};
use crate::syntax::{ExprBuf, Name};

/// Where a message goes.
pub(in crate::facilitator) enum Destination {
    Agents(Audience),
    /// The facilitator acts on it itself.
    Facilitator,
    /// It answers a question that has ended, so it goes nowhere.
    TooLate,
    /// It has called a question off, and there is nobody to pass it on to.
    Nobody,
}

/// The agents who get a message.
pub(in crate::facilitator) struct Audience {
    pub targets: Targets,
    pub channel: ChannelId,
    /// How they were chosen.
    pub via: Via,
    /// The question that the message answers.
    pub answers: Match,
    /// Whether the message, if it is a question, waits for each of them.
    pub is_round: bool,
}

impl Audience {
    pub fn new(core: &Core, message: &Message, targets: Targets, via: Via) -> Self {
        let channel = core.router.route(message).channel;
        Audience { targets, channel, via, answers: Match::None, is_round: false }
    }
}

/// Applies the table under "Delivery" in `docs/protocol.md`, row by row.
pub(in crate::facilitator) fn choose(
    core: &mut Core,
    interests: &mut Interests,
    incoming: &Incoming,
) -> Result<Destination, Refusal> {
    let called_off = call_off(core, incoming)?;
    if called_off.is_empty() {
        return by_address(core, interests, incoming);
    }
    let targets = calling_off::targets(core, interests, incoming, &called_off);
    if targets.is_empty() {
        return Ok(Destination::Nobody);
    }
    Ok(Destination::Agents(Audience::new(core, &incoming.message, targets, Via::CallOff)))
}

fn by_address(
    core: &mut Core,
    interests: &mut Interests,
    incoming: &Incoming,
) -> Result<Destination, Refusal> {
    if let Some(receiver) = incoming.message.recipient() {
        return named(core, incoming, receiver, Via::Name);
    }
    if let Some(names) = &incoming.receivers {
        return several(core, incoming, names).map(Destination::Agents);
    }
    if has_facilitator_verb(core, interests, incoming) {
        return Ok(Destination::Facilitator);
    }
    match core.directory.agent(incoming.sender).and_then(|agent| agent.pipe.clone()) {
        Some(receiver) => named(core, incoming, receiver.as_str(), Via::Pipe),
        None => unaddressed(core, interests, incoming),
    }
}

/// Whether a message with no receiver is the facilitator's to act on.
fn has_facilitator_verb(core: &Core, interests: &Interests, incoming: &Incoming) -> bool {
    use Verb::*;
    let message = &incoming.message;
    match message.verb() {
        verb if !core.settings.dialect.has_all_verbs => {
            verb.sets_up() || matches!(verb, Monitor | Broadcast)
        }
        verb if is_facilitator_verb(verb) => true,
        _ if calls_off(message) => ends_subscription(interests, incoming),
        Other => is_ack(message.indexed()) || Declarations::is_declaration(message),
        _ => false,
    }
}

/// The destination of a message for the agent or group called `receiver`.
pub(super) fn named(
    core: &mut Core,
    incoming: &Incoming,
    receiver: &str,
    via: Via,
) -> Result<Destination, Refusal> {
    let Incoming { sender, message, .. } = incoming;
    let Some(mut agent) = core.find(receiver) else {
        return group(core, incoming, receiver).map(Destination::Agents);
    };
    let mut answers = core.router.correlate(*sender, Some(agent), message, core.now);
    match answers {
        Match::Late => return Ok(Destination::TooLate),
        Match::None if agent == core.me => {
            // Every node's broker goes by the same name, so the label has to tell whose answer this is.
            let found =
                message.reply_to().and_then(|it| core.router.questions().find(*sender, None, it));
            match found.filter(|question| core.name(question.asker) == FACILITATOR) {
                Some(question) => {
                    agent = question.asker;
                    answers = Match::Open(question);
                }
                None => return Ok(Destination::Facilitator),
            }
        }
        _ => {}
    }
    let mut audience = Audience::new(core, message, Targets::new(), via);
    audience.targets.push(agent.into());
    audience.answers = answers;
    Ok(Destination::Agents(audience))
}

#[inline(never)]
fn group(core: &mut Core, incoming: &Incoming, name: &str) -> Result<Audience, Refusal> {
    let message = &incoming.message;
    let mut audience = Audience::new(core, message, Targets::new(), Via::Group);
    let Some(members) = core.directory.groups().members(name) else {
        core.router.count_refusal(message, audience.channel);
        return Err(compat::unknown_receiver(&core.settings.dialect, name));
    };
    audience.is_round = is_round(message, Addressee::Group);
    for member in members {
        if !audience.is_round || member != incoming.sender {
            audience.targets.push(member.into());
        }
    }
    if audience.targets.is_empty() && !message.is_question() {
        core.router.count_refusal(message, audience.channel);
        let comment = format!("the group {name} has no members");
        return Err(Refusal::new(Failure::UnknownAgent.reason(), comment));
    }
    Ok(audience)
}

/// The audience of a message for a FIPA `(set …)`. Its sender is told of any that do not exist.
#[cold]
fn several(core: &mut Core, incoming: &Incoming, names: &[Name]) -> Result<Audience, Refusal> {
    let Incoming { sender, message, .. } = incoming;
    let (mut agents, mut unknown) = (indexmap::IndexSet::new(), Vec::new());
    for name in names {
        match core.find(name.as_str()) {
            Some(agent) if agent != core.me => _ = agents.insert(agent),
            _ => unknown.push(name.as_str()),
        }
    }
    if names.is_empty() {
        return Err(Refusal::invalid("the set of receivers is empty"));
    }
    if !unknown.is_empty() {
        let refusal = Refusal::of(&unknown.join(", "), &Failure::UnknownAgent);
        if agents.is_empty() {
            return Err(refusal);
        }
        // Under the label, this would look like the end of a question that the others still have.
        core.refuse(incoming.return_address().under(None), message, &refusal);
    }
    let mut matches =
        agents.iter().map(|it| core.router.correlate(*sender, Some(*it), message, core.now));
    let answers = matches.find(|it| matches!(it, Match::Open(_))).unwrap_or(Match::None);
    let targets = addressed_copies(core, agents);
    let is_round = is_round(message, Addressee::Several) && message.is_question();
    Ok(Audience { answers, is_round, ..Audience::new(core, message, targets, Via::Group) })
}

fn unaddressed(
    core: &mut Core,
    interests: &mut Interests,
    incoming: &Incoming,
) -> Result<Destination, Refusal> {
    let Incoming { sender, message, .. } = incoming;
    let answers = core.router.correlate(*sender, None, message, core.now);
    match answers {
        Match::Late => return Ok(Destination::TooLate),
        Match::Ambiguous => return Err(Refusal::invalid(AMBIGUOUS_REPLY)),
        Match::None => {
            if let Some(author) = core.router.addressee_in_run(message) {
                let targets = Targets::from_iter([author.into()]);
                return Ok(Destination::Agents(Audience::new(core, message, targets, Via::Reply)));
            }
        }
        _ => {}
    }
    compat::note_status(core, incoming);
    let (channel, is_reply) = (core.router.route(message).channel, answers.open().is_some());
    let has_rounds = core.settings.dialect.has_rounds;
    // An asker that goes by the marks would hear only the first answer, unless this is a round.
    let wants_matches =
        || core.directory.connection(incoming.from).is_some_and(|own| own.wants_matches);
    let is_round = is_round(message, Addressee::Nobody) && (has_rounds || wants_matches());
    let (targets, via) = match core.router.reach(message, channel, is_reply) {
        Reach::Participants(others) => (others, Via::Conversation),
        Reach::Group(name) => {
            // Anyone can begin a conversation under the name of a group that has no members yet.
            let may_use_conversation = core.settings.credentials.is_none()
                || core.router.channels().collaboration.has_joined(&name, message.sender());
            let audience = match core.router.fellow_participants(&name, message.sender()) {
                Some(others) if may_use_conversation && !core.directory.groups().exists(&name) => {
                    let is_round = crate::conversation::is_round(message, Addressee::Group);
                    Audience { is_round, ..Audience::new(core, message, others, Via::Conversation) }
                }
                _ => group(core, incoming, &name)?,
            };
            return Ok(Destination::Agents(Audience { answers, ..audience }));
        }
        Reach::Round if is_round && has_rounds => {
            (those_who_may_know(core, interests, incoming), Via::Round)
        }
        Reach::Everyone => {
            (everyone(core, message).into_iter().map(Target::from).collect(), Via::Broadcast)
        }
        Reach::Round | Reach::Subscribers => {
            let mut targets = interests.subscribers(core, message);
            let mut via = if is_reply { Via::Reply } else { Via::Subscription };
            if !is_reply
                && targets.is_empty()
                && seeks_provider(message)
                && core.settings.dialect.makes_matches
                && let Some((provider, _)) =
                    interests.matchmaker().providers_in_turn(message).first()
            {
                targets.push((*provider).into());
                via = Via::Advert;
            }
            (targets, via)
        }
    };
    Ok(Destination::Agents(Audience { targets, channel, via, answers, is_round }))
}

/// The agents who get a message that is broadcast.
pub(super) fn everyone(core: &Core, message: &Message) -> Vec<AgentId> {
    let most = if message.is_question() { core.crowds.most() } else { usize::MAX };
    core.directory.first_named_agents(most)
}

/// The responders of a round: everyone but the asker, and but those whose adverts show that they
/// deal in other things.
#[inline(never)]
fn those_who_may_know(core: &mut Core, interests: &mut Interests, incoming: &Incoming) -> Targets {
    let matchmaker = interests.matchmaker();
    let is_onlooker = |id: AgentId| core.is_tap(id) || core.is_page(id);
    let may_be_asked =
        |id: &AgentId| *id != incoming.sender && core.directory.is_named(*id) && !is_onlooker(*id);
    let generalists = matchmaker.generalists().filter(may_be_asked);
    let mut asked: Vec<AgentId> = generalists.take(core.crowds.most()).collect();
    asked.extend(matchmaker.providers(&incoming.message).into_iter().map(|(agent, _)| agent));
    asked.extend(interests.subscribers(core, &incoming.message).iter().map(|own| own.agent));
    asked.sort_unstable();
    asked.dedup();
    asked.retain(|id| *id != incoming.sender && core.directory.is_named(*id));
    asked.into_iter().map(Target::from).collect()
}

/// Has each of these agents get its own copy of a message, with `:receiver` filled in.
pub(super) fn addressed_copies(
    core: &mut Core,
    agents: impl IntoIterator<Item = AgentId>,
) -> Targets {
    let mut targets = Targets::new();
    for agent in agents {
        let name = ExprBuf::from(core.name(agent).as_str());
        targets.push(Target::amended(agent, Slot::Receiver, name, core.ids.next_serial()));
    }
    targets
}
