//! Finding providers by their adverts: recommend, broker and recruit.

use std::sync::Arc;

use super::intake::{Incoming, Taken};
use super::notices::{Label, Refusal, ReturnAddress};
use super::questions::RequestContext;
use super::{FACILITATOR, Facilitator, Via};
use crate::bus::{AgentId, Answers, Ask, Dispatch, Interest, MAX_LABEL_BYTES, Target};
use crate::conversation::{ReplyMode, stated_retries, stated_timeout};
use crate::message::{Indexed, Message, Slot, Timestamp, Verb};
use crate::syntax::{ExprBuf, Writer};

/// A `broker-one` that is under way.
#[derive(Debug)]
pub(super) struct Brokerage {
    question: Message,
    providers: Vec<Interest>,
    deadline: Timestamp,
}

impl Brokerage {
    /// What it counts for in the limit on all held bytes.
    pub fn weight(&self) -> usize {
        self.question.weight() + size_of_val(self.providers.as_slice())
    }
}

impl Facilitator {
    /// The agents with a matching advert, each once, in the order that they advertised.
    pub(super) fn providers(&mut self, question: &Message) -> Vec<Interest> {
        self.adverts.find(question, &|_, _| false, &mut self.found);
        self.found.sort_by_key(|(_, (agent, _))| *agent);
        self.found.dedup_by_key(|(_, (agent, _))| *agent);
        self.found.sort_by_key(|(since, _)| *since);
        self.found.iter().map(|(_, advert)| *advert).collect()
    }

    fn turn(&mut self, (agent, number): Interest) -> Option<&mut u64> {
        Some(&mut self.agents.get_mut(agent)?.adverts.by_number.get_mut(&number)?.turn)
    }

    /// The providers with the one whose turn it is first. That uses up its turn.
    fn in_turn(&mut self, mut providers: Vec<Interest>) -> Vec<Interest> {
        providers.sort_by_cached_key(|advert| self.turn(*advert).map(|turn| *turn));
        let now = self.next_serial();
        providers
            .first()
            .and_then(|advert| self.turn(*advert))
            .into_iter()
            .for_each(|turn| *turn = now);
        providers
    }

    /// Adds one provider to `self.targets`, if there is one.
    pub(super) fn choose_provider(&mut self, question: &Message) -> bool {
        let providers = self.providers(question);
        let chosen = self.in_turn(providers).first().map(|(agent, _)| Target::from(*agent));
        self.targets.extend(chosen);
        !self.targets.is_empty()
    }

    pub(super) fn make_match(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        use Verb::*;
        let (verb, inner) = (incoming.message.verb(), self.unwrap(incoming)?);
        // Recruits answer whoever the inner message is from.
        let is_recruit = matches!(verb, RecruitOne | RecruitAll);
        let mut ask = self.plain_ask(if is_recruit { &inner } else { incoming });
        let [outer_label, inner_label] =
            [incoming, &inner].map(|each| Label::of(each.message.indexed(), Slot::ReplyWith));
        ask.tag.to.reply.label = outer_label.or(inner_label.clone());
        if ask.tag.to.reply.label.as_ref().is_some_and(|label| label.bytes() > MAX_LABEL_BYTES) {
            return Err(Refusal::too_large(format!(
                "a question's label can be at most {MAX_LABEL_BYTES} bytes long"
            )));
        }
        let is_for_all = matches!(verb, RecommendAll | BrokerAll | RecruitAll);
        let providers = self.providers(&inner.message);
        let mut providers = if is_for_all { providers } else { self.in_turn(providers) };
        if providers.is_empty() {
            let mut to = self.return_address(incoming.from, &incoming.message);
            to.reply.label =
                ask.tag.to.reply.label.or_else(|| Label::for_failure(&incoming.message));
            self.no_provider(&to);
            return Ok(Taken::Declined);
        }
        if matches!(verb, RecommendOne | RecommendAll) {
            let mut names =
                providers.iter().map(|(agent, _)| ExprBuf::from(self.router.name(*agent).as_str()));
            let content = if is_for_all { None } else { names.next() }
                .unwrap_or_else(|| ExprBuf::list(names));
            self.notify(&ask.tag.to, ask.tag.to.reply(content.as_expr()));
            return Ok(Taken::Accepted);
        }
        let (outer, question) = (incoming.message.indexed(), inner.message);
        let timeout = stated_timeout(outer)?
            .or(stated_timeout(question.indexed())?)
            .unwrap_or(self.settings.timeout);
        ask.timeout = Some(timeout);
        ask.retries =
            stated_retries(outer, &question)?.max(stated_retries(question.indexed(), &question)?);
        // A stream has many answers, so even from one provider it needs an `eos` to end it.
        ask.mode = ReplyMode::of(question.verb(), is_for_all);
        ask.mode.is_round |= ask.mode.is_stream;
        if verb == BrokerOne && !ask.mode.is_round {
            providers.truncate(if question.is_repeatable() { usize::MAX } else { 1 });
            let deadline = self.now + timeout.saturating_mul(ask.retries + 1);
            self.begin_errand(&ask, Brokerage { question, providers, deadline })?;
            return Ok(Taken::Accepted);
        }
        providers.truncate(if is_for_all { usize::MAX } else { 1 });
        if !is_recruit {
            let question = self.in_own_name(&question, &mut ask);
            self.put(&question, Some(ask), &providers)?;
        } else {
            ask.tag.to.reply.label = inner_label.or(ask.tag.to.reply.label);
            let label = ask.tag.to.reply.label.as_ref().map(|label| label.to_expr());
            let labelled =
                label.as_ref().map(|label| self.amended(&question, &[("reply-with", label)]));
            self.put(labelled.as_ref().unwrap_or(&question), label.map(|_| ask), &providers)?;
        }
        Ok(Taken::Accepted)
    }

    /// A copy with these parameters replaced. It keeps the sender's level, so that passing
    /// through the facilitator gains a command no authority.
    pub(super) fn amended(&mut self, message: &Message, changes: &[(&str, &ExprBuf)]) -> Message {
        let is_changed =
            |name: &str| changes.iter().any(|(changed, _)| changed.eq_ignore_ascii_case(name));
        let mut writer = message.performative().keeping(|name| !is_changed(name));
        for (name, value) in changes {
            writer.key(name).expr(value.as_expr());
        }
        let text = Indexed::new(writer.finish_message());
        let amended = Message::from_indexed(
            text,
            Some(message.sender_level()),
            self.ids.next_serial(),
            self.now,
        );
        amended
            .unwrap_or_else(|refused| Message::lenient(refused.0, self.ids.next_serial(), self.now))
    }

    /// Has each agent get its own copy, with `:receiver` filled in.
    pub(super) fn addressed_copies(
        &mut self,
        agents: impl IntoIterator<Item = AgentId>,
    ) -> Vec<Target> {
        let each = |agent| {
            let name = ExprBuf::from(self.router.name(agent).as_str());
            Target::amended(agent, Slot::Receiver, name, self.ids.next_serial())
        };
        agents.into_iter().map(each).collect()
    }

    fn in_own_name(&mut self, question: &Message, ask: &mut Ask<RequestContext>) -> Message {
        (ask.asker, ask.answers) = (self.me, Answers::Relayed);
        let label = Writer::new().word(&self.unique("broker")).finish();
        self.amended(question, &[("sender", &FACILITATOR.into()), ("reply-with", &label)])
    }

    fn put(
        &mut self,
        question: &Message,
        ask: Option<Ask<RequestContext>>,
        providers: &[Interest],
    ) -> Result<(), Refusal> {
        let targets = self.addressed_copies(providers.iter().map(|(agent, _)| *agent));
        let (channel, is_question) = (self.router.route(question).channel, ask.is_some());
        let dispatch =
            Dispatch { message: question, channel, targets: Some(&targets), tie: None, ask };
        self.router.send(dispatch, self.now, &mut self.report)?;
        self.trace_sent(question, Via::Advert, false);
        match self.report.refused.first().filter(|_| !is_question) {
            Some((agent, failure)) => Err(Refusal::of(self.router.name(*agent).as_str(), failure)),
            None => {
                for (_, failure) in &self.report.refused {
                    self.dead_letters.keep(question.clone(), failure.reason());
                }
                Ok(())
            }
        }
    }

    /// The errand is charged for until its last question closes.
    fn begin_errand(
        &mut self,
        ask: &Ask<RequestContext>,
        errand: Brokerage,
    ) -> Result<(), Refusal> {
        let weight = errand.weight();
        if !self.router.mail.recharge(0, weight) {
            return Err(Refusal::too_large("there is no room to keep this question"));
        }
        self.ask_provider(ask, &Arc::new(errand), 0)
            .inspect_err(|_| _ = self.router.mail.recharge(weight, 0))
    }

    /// Asks one provider, and gives it its share of the time that is left.
    fn ask_provider(
        &mut self,
        ask: &Ask<RequestContext>,
        errand: &Arc<Brokerage>,
        turn: usize,
    ) -> Result<(), Refusal> {
        let shares = u32::try_from(errand.providers.len() - turn)
            .unwrap_or(u32::MAX)
            .saturating_mul(ask.retries + 1);
        let mut ask =
            Ask { timeout: Some(errand.deadline.since(self.now) / shares), ..ask.clone() };
        ask.tag.brokerage = Some((errand.clone(), turn));
        let question = self.in_own_name(&errand.question, &mut ask);
        self.put(&question, Some(ask), &errand.providers[turn..=turn])
    }

    /// Goes on with the first provider from `turn` who is still here. Returns whether there was one.
    pub(super) fn try_provider(
        &mut self,
        ask: &Ask<RequestContext>,
        errand: &Arc<Brokerage>,
        turn: usize,
    ) -> bool {
        let is_here = |turn: &usize| self.agents.get(errand.providers[*turn].0).is_some();
        let next = (turn..errand.providers.len()).find(is_here);
        let may_go_on =
            !self.is_stopping && self.now < errand.deadline && self.agents.get(ask.owner).is_some();
        next.is_some_and(|turn| may_go_on && self.ask_provider(ask, errand, turn).is_ok())
    }

    /// Gives a provider's answer to the agent that the facilitator asked for.
    pub(super) fn pass_back(&mut self, to: &ReturnAddress, answer: &Message) {
        let mut writer = to.begin(answer.performative().verb());
        writer.key("from").atom(answer.sender());
        let is_kept = |name: &str| {
            !Slot::of(name).is_some_and(|slot| {
                slot.is_address_or_label() && slot != Slot::Name || to.reply.carries(slot)
            })
        };
        for (name, value) in answer.performative().params().filter(|(name, _)| is_kept(name)) {
            writer.key(name).expr(value);
        }
        self.notify(to, writer.finish_message());
    }
}
