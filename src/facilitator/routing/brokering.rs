//! `recommend`, `broker` and `recruit`: putting a question to the agents whose adverts match it.

use std::collections::HashSet;

use std::sync::Arc;

use super::audience::addressed_copies;
use super::delivery::{amended, plain_ask};
use crate::conversation::{
    FACILITATOR, Label, MAX_LABEL_BYTES, ReplyMode, asks_all_providers, stated_retries,
    stated_timeout,
};
use crate::facilitator::admission::admit_wrapped;
use crate::facilitator::compat::protect_readers;
use crate::facilitator::context::{Brokerage, Handled, Incoming, RequestContext, ReturnAddress};
use crate::facilitator::core::Core;
use crate::facilitator::interests::Interests;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::trace::Via;
use crate::message::{Message, Slot, Verb};
use crate::router::{Answers, Ask, Dispatch, Interest};
use crate::syntax::{ExprBuf, Writer};

/// Acts on any of the six verbs of matchmaking.
pub(super) fn make_match(
    core: &mut Core,
    interests: &mut Interests,
    outer: &Incoming,
) -> Result<Handled, Refusal> {
    use Verb::*;
    let (verb, inner) = (outer.message.verb(), admit_wrapped(core, interests, outer)?);
    let is_recruit = matches!(verb, RecruitOne | RecruitAll);
    let is_for_all = asks_all_providers(verb);
    let mode = ReplyMode::of_wrapped(verb, &inner.message);
    // Recruits answer whoever the inner message is from.
    let number = core.observations.count;
    let mut ask = plain_ask(core, if is_recruit { &inner } else { outer }, mode, number);
    let [outer_label, inner_label] =
        [outer, &inner].map(|each| Label::of(each.message.indexed(), Slot::ReplyWith));
    let to = &mut ask.context.to;
    to.reply.label = outer_label.or(inner_label.clone());
    if to.reply.label.as_ref().is_some_and(|label| label.bytes() > MAX_LABEL_BYTES) {
        return Err(Refusal::too_large(format!(
            "a question's label can be at most {MAX_LABEL_BYTES} bytes long"
        )));
    }

    let (question, matchmaker) = (inner.message, interests.matchmaker());
    let mut providers = if is_for_all {
        matchmaker.providers(&question)
    } else {
        matchmaker.providers_in_turn(&question)
    };
    if providers.is_empty() {
        let label = to.reply.label.take().or_else(|| Label::for_failure(&outer.message));
        core.no_provider(&outer.return_address().under(label));
        return Ok(Handled::Declined);
    }
    if matches!(verb, RecommendOne | RecommendAll) {
        let name = |(agent, _): &Interest| ExprBuf::from(core.name(*agent).as_str());
        let content = if is_for_all {
            ExprBuf::list(providers.iter().map(name))
        } else {
            name(&providers[0])
        };
        core.notify(to, to.with_content("reply", content.as_expr()));
        return Ok(Handled::Accepted);
    }

    if !is_recruit && core.router.channels().collaboration.is_private_mail(&question) {
        let why =
            "a broker takes no part in a private conversation; use recruit-one or recruit-all";
        return Err(Refusal::not_authorized(why));
    }

    let mut readers = addressed_copies(core, providers.iter().map(|(agent, _)| *agent));
    protect_readers(core, outer, &mut readers)?;
    if readers.len() < providers.len() {
        let readers: HashSet<_> = readers.iter().map(|reader| reader.agent).collect();
        providers.retain(|(agent, _)| readers.contains(agent));
    }

    let (outer, text) = (outer.message.indexed(), question.indexed());
    let stated = stated_timeout(outer)?.or(stated_timeout(text)?);
    let timeout = stated.unwrap_or(core.settings.timeout);
    // A standing question may rightly hear nothing until something changes.
    ask.timeout = if mode.is_standing() { stated } else { Some(timeout) };
    ask.retries = stated_retries(outer, &question)?.max(stated_retries(text, &question)?);
    // Another provider is tried after the first only if asking twice can do no harm.
    let may_try_others = verb == BrokerOne && !mode.has_many_answers() && question.is_repeatable();
    if !is_for_all && !may_try_others {
        providers.truncate(1);
    }
    if is_recruit {
        ask.context.to.reply.label = inner_label.or(ask.context.to.reply.label);
        let is_tracked = ask.context.to.reply.label.is_some();
        recruit(core, &question, ask, &providers)?;
        if !is_tracked {
            return Ok(Handled::Accepted);
        }
    } else if mode.is_round || mode.is_standing() {
        let question = in_own_name(core, &question, &mut ask);
        put(core, &question, Some(ask), &providers)?;
    } else {
        let deadline = core.now + timeout.saturating_mul(ask.retries + 1);
        begin_brokerage(core, &ask, Brokerage { question, providers, deadline })?;
    }
    core.observations.note_opened(number);
    Ok(Handled::Accepted)
}

/// Gives providers the question as from its asker. Without a label it is sent, and not tracked.
fn recruit(
    core: &mut Core,
    question: &Message,
    ask: Ask<RequestContext>,
    providers: &[Interest],
) -> Result<(), Refusal> {
    let Some(label) = ask.context.to.reply.label.as_ref().map(Label::to_expr) else {
        return put(core, question, None, providers);
    };
    let labelled = amended(core, question, &[("reply-with", &label)]);
    put(core, &labelled, Some(ask), providers)
}

/// Makes the facilitator the asker of `question`, so that the answers come to it.
fn in_own_name(core: &mut Core, question: &Message, ask: &mut Ask<RequestContext>) -> Message {
    ask.asker = core.me;
    ask.answers = Answers::Relayed;
    ask.own_label.clone_from(&ask.context.to.reply.label);
    // Each label of the broker's is new.
    ask.may_relabel = false;
    let label = Writer::new().word(&core.names.broker_label().0).finish();
    amended(core, question, &[("sender", &FACILITATOR.into()), ("reply-with", &label)])
}

/// Sends each provider its own copy of a question.
fn put(
    core: &mut Core,
    question: &Message,
    mut ask: Option<Ask<RequestContext>>,
    providers: &[Interest],
) -> Result<(), Refusal> {
    let targets = addressed_copies(core, providers.iter().map(|(agent, _)| *agent));
    let (is_tracked, number) = (ask.is_some(), core.observations.count + 1);
    if let Some(ask) = &mut ask {
        ask.context.passed_on_as = Some(number);
    }
    let dispatch = Dispatch::to(&targets, question, core.router.route(question).channel);
    let report = core.router.send(Dispatch { ask: ask.map(Box::new), ..dispatch }, core.now)?;
    core.trace_sent(question, Via::Advert, &report);
    if is_tracked {
        core.observations.note_opened(number);
    }
    for (agent, failure) in &report.refused {
        // The end of a tracked question reports its failures. Any other has to be refused now.
        if !is_tracked {
            return Err(Refusal::of(core.name(*agent).as_str(), failure));
        }
        core.keep_dead_letter(question, failure.reason());
    }
    Ok(())
}

/// Asks the first provider. The brokerage counts as held memory until its last question closes.
fn begin_brokerage(
    core: &mut Core,
    ask: &Ask<RequestContext>,
    brokerage: Brokerage,
) -> Result<(), Refusal> {
    let (payer, weight) = (ask.context.to.location.mailbox(), brokerage.weight());
    if !core.router.mail_mut().reserve(payer, weight) {
        return Err(Refusal::too_large("there is no room to keep this question"));
    }
    let asked = ask_provider(core, ask, &Arc::new(brokerage), 0);
    if asked.is_err() {
        core.router.mail_mut().release(payer, weight);
    }
    asked
}

/// Asks the provider at `place`, and gives it an even share of the time that is left.
fn ask_provider(
    core: &mut Core,
    ask: &Ask<RequestContext>,
    brokerage: &Arc<Brokerage>,
    place: usize,
) -> Result<(), Refusal> {
    let providers_left = u32::try_from(brokerage.providers.len() - place).unwrap_or(u32::MAX);
    let attempts_left = providers_left.saturating_mul(ask.retries + 1);
    let mut ask = ask.clone();
    ask.timeout = Some(brokerage.deadline.since(core.now) / attempts_left);
    ask.context.brokerage = Some((brokerage.clone(), place));
    let question = in_own_name(core, &brokerage.question, &mut ask);
    put(core, &question, Some(ask), &brokerage.providers[place..=place])
}

/// Asks the next provider that is still here, after the one in `ask` has given no answer.
/// Returns whether there was one.
pub(super) fn try_next_provider(core: &mut Core, ask: &Ask<RequestContext>) -> bool {
    let Some((brokerage, tried)) = &ask.context.brokerage else { return false };
    if core.now >= brokerage.deadline || core.directory.agent(ask.owner).is_none() {
        return false;
    }
    let is_here = |place: &usize| core.directory.agent(brokerage.providers[*place].0).is_some();
    let next = (tried + 1..brokerage.providers.len()).find(is_here);
    next.is_some_and(|place| ask_provider(core, ask, brokerage, place).is_ok())
}

/// Gives a provider's reply to the agent that the facilitator asked for.
pub(super) fn pass_back(core: &mut Core, to: &ReturnAddress, reply: &Message) {
    let mut writer = to.begin(reply.performative().verb());
    writer.key("from").atom(reply.sender());
    for (name, value) in reply.performative().params() {
        let is_replaced = Slot::of(name).is_some_and(|slot| {
            slot.is_address_or_label() && slot != Slot::Name || to.reply.carries(slot)
        });
        if !is_replaced {
            writer.key(name).expr(value);
        }
    }
    core.notify(to, writer.finish_message());
}
