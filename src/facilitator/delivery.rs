//! Who should get this?

use super::intake::{Incoming, Taken};
use super::names::Tenure;
use super::notices::Refusal;
use super::{Facilitator, Via};
use crate::bus::{AgentId, ChannelId, Correlation, Dispatch, Failure, Target};
use crate::conversation::{asks_everyone, seeks_provider};
use crate::message::{Slot, Verb};

/// Whether a message answers a question.
#[derive(Clone, Copy)]
enum Reply {
    No,
    To(Correlation),
    /// Its question has ended, and it must not be delivered.
    Late,
}

impl Facilitator {
    #[inline]
    pub(super) fn dispatch(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        let message = &incoming.message;
        if let Some(receiver) = message.recipient() {
            return self.send_to(incoming, receiver, Via::Name);
        }
        if self.is_for_facilitator(incoming) {
            return self.facilitate(incoming);
        }
        match self.agents.get(incoming.sender).and_then(|agent| agent.pipe.clone()) {
            Some(receiver) => self.send_to(incoming, receiver.as_str(), Via::Pipe),
            None => self.send_unaddressed(incoming),
        }
    }

    #[inline]
    pub(super) fn send_to(
        &mut self,
        incoming: &Incoming,
        receiver: &str,
        via: Via,
    ) -> Result<Taken, Refusal> {
        let Some(agent) = self.router.find(receiver) else {
            return self.send_to_group(incoming, receiver);
        };
        self.targets.clear();
        let tie = match self.find_question(incoming, Some(agent)) {
            Reply::Late => return self.drop_late(incoming),
            Reply::No if agent == self.me => {
                let Some(tie) = self.foreign_broker(incoming) else {
                    return self.facilitate(incoming);
                };
                return self.deliver(incoming, self.channel_of(incoming), via, Some(tie), false);
            }
            Reply::No => None,
            Reply::To(tie) => Some(tie),
        };
        self.targets.push(agent.into());
        self.deliver(incoming, self.channel_of(incoming), via, tie, false)
    }

    fn send_to_group(&mut self, incoming: &Incoming, group: &str) -> Result<Taken, Refusal> {
        let channel = self.channel_of(incoming);
        let members = self.groups.members(group);
        let text = incoming.message.indexed();
        let is_round = asks_everyone(incoming.message.verb())
            || text.has(Slot::Timeout) && text.get(Slot::ReplyWith).is_some();
        let others =
            members.iter().flatten().filter(|member| !is_round || **member != incoming.sender);
        self.targets = others.map(|member| Target::from(*member)).collect();
        if members.is_none() || self.targets.is_empty() && !incoming.message.is_question() {
            self.router.count_refusal(&incoming.message, channel);
            return Err(match members {
                Some(_) => {
                    Refusal::new("unknown-agent", format!("the group {group} has no members"))
                }
                None => Refusal::of(group, &Failure::UnknownAgent),
            });
        }
        self.deliver(incoming, channel, Via::Group, None, is_round)
    }

    #[inline]
    fn send_unaddressed(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        let (message, channel) = (&incoming.message, self.channel_of(incoming));
        let tie = match self.find_question(incoming, None) {
            Reply::Late => return self.drop_late(incoming),
            Reply::No => None,
            Reply::To(tie) => Some(tie),
        };
        self.note_status(incoming);
        let is_round = asks_everyone(incoming.message.verb()) && self.settings.trips.is_none();
        let is_plain_broadcast =
            || message.stated_verb().is_none() && message.topic().is_none() && tie.is_none();
        let via = if let Some(others) = self.router.conversation_audience(message, channel) {
            self.targets = others;
            Via::Conversation
        } else if is_round {
            self.choose_round(incoming);
            Via::Round
        } else if is_plain_broadcast() {
            self.targets = self.named_agents().map(Target::from).collect();
            Via::Broadcast
        } else {
            self.choose_subscribers(message);
            if tie.is_some() {
                Via::Reply
            } else if self.targets.is_empty()
                && seeks_provider(message)
                && self.choose_provider(message)
            {
                Via::Advert
            } else {
                Via::Subscription
            }
        };
        self.deliver(incoming, channel, via, tie, is_round)
    }

    /// In order of arrival.
    pub(super) fn named_agents(&self) -> impl Iterator<Item = AgentId> {
        self.agents
            .by_age()
            .into_iter()
            .filter(|(_, agent)| agent.tenure != Tenure::Generated)
            .map(|(id, _)| id)
    }

    /// Everyone but the asker, and those whose adverts show that they deal in other things.
    fn choose_round(&mut self, incoming: &Incoming) {
        let is_tap = |id: &AgentId| {
            self.agents.get(*id).is_some_and(|agent| self.has_tap(agent.connection))
                || self.is_foreign_tap(*id)
        };
        let mut asked: Vec<AgentId> =
            self.generalists.iter().copied().filter(|id| !is_tap(id)).collect();
        asked.extend(self.providers(&incoming.message).into_iter().map(|(agent, _)| agent));
        self.choose_subscribers(&incoming.message);
        asked.extend(self.targets.iter().map(|target| target.agent));
        asked.sort_unstable();
        asked.dedup();
        let is_named = |id: &AgentId| {
            self.agents.get(*id).is_some_and(|agent| agent.tenure != Tenure::Generated)
        };
        self.targets = asked
            .into_iter()
            .filter(|id| *id != incoming.sender && is_named(id))
            .map(Target::from)
            .collect();
    }

    #[inline]
    pub(super) fn channel_of(&self, incoming: &Incoming) -> ChannelId {
        self.router.route(&incoming.message).channel
    }

    #[inline]
    fn find_question(
        &mut self,
        Incoming { sender, message, .. }: &Incoming,
        asker: Option<AgentId>,
    ) -> Reply {
        let Some(label) = message.reply_to() else {
            return Reply::No;
        };
        let tie = self.router.tie(*sender, asker, label);
        match tie {
            Some(tie) => Reply::To(tie),
            None if self.router.absorb_late(*sender, asker, message, self.now) => Reply::Late,
            None => self.tie_newcomer(*sender, asker, label).map_or(Reply::No, Reply::To),
        }
    }

    /// A late reply is only counted, unless its sender waits to hear what became of it.
    fn drop_late(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        let message = &incoming.message;
        self.trace(message, Via::Late);
        match (incoming.message.is_question(), message.indexed().get(Slot::Receipt)) {
            (false, None) => Ok(Taken::Declined),
            // The round's own `eos` says the same.
            (false, Some(_)) if message.verb() == Verb::Eos => Ok(Taken::Accepted),
            _ => Err(Refusal::new("timeout", "the question that this answers has ended")),
        }
    }

    /// Sends a message to `self.targets`.
    #[inline]
    pub(super) fn deliver(
        &mut self,
        incoming: &Incoming,
        channel: ChannelId,
        via: Via,
        tie: Option<Correlation>,
        is_round: bool,
    ) -> Result<Taken, Refusal> {
        let message = &incoming.message;
        let ended_call = self.take_ended_call().filter(|_| tie.is_none());
        let is_untold = |asker: &AgentId| self.targets.iter().all(|target| target.agent != *asker);
        self.targets.extend(ended_call.filter(is_untold).map(Target::from));
        let via = if ended_call.is_some() && via == Via::Subscription { Via::Reply } else { via };
        let mut ask = self.ask_for(incoming, is_round)?;
        let is_in_vain = ask.as_ref().is_some_and(|ask| !ask.awaits_newcomers)
            && self.targets.is_empty()
            && tie.is_none();
        ask.take_if(|_| is_in_vain);
        let is_question = ask.is_some();
        let dispatch = Dispatch { message, channel, targets: Some(&self.targets), tie, ask };
        self.router.send(dispatch, self.now, &mut self.report)?;
        self.targets.clear();
        self.trace_sent(message, via, self.report.answered || ended_call.is_some());
        if (is_question || is_in_vain) && !matches!(via, Via::Name | Via::Pipe) {
            self.note_call(incoming);
        }
        if is_in_vain {
            self.no_provider(&self.return_address(incoming.from, message));
            return Ok(Taken::Declined);
        }
        if self.report.refused.is_empty() {
            return Ok(Taken::Accepted);
        }
        Ok(self.report_undelivered(incoming, is_question, is_round))
    }

    #[cold]
    fn report_undelivered(
        &mut self,
        incoming: &Incoming,
        is_question: bool,
        is_round: bool,
    ) -> Taken {
        let reached_nobody = self.report.delivered.is_empty();
        // Only one error goes under this label, since it may end a question.
        let mut outer_label = incoming.outer_label.clone();
        for (agent, failure) in std::mem::take(&mut self.report.refused) {
            let refusal = Refusal::of(self.router.name(agent).as_str(), &failure);
            let mut to = self.return_address(incoming.from, &incoming.message);
            if !is_question {
                to.reply.label = outer_label.take().or(to.reply.label);
                self.refuse(to, &incoming.message, &refusal);
                continue;
            }
            // A question's own end tells of this, unless someone else may yet answer it. Then
            // the error goes without the label, which would make it look like that end.
            self.dead_letters.keep(incoming.message.clone(), refusal.reason);
            if !is_round && !reached_nobody {
                to.reply.label = None;
                let comment =
                    format!("{} did not reach {}", incoming.message.id(), refusal.comment);
                self.notify(&to, to.error(refusal.reason, &comment));
            }
        }
        if is_question && !reached_nobody { Taken::Accepted } else { Taken::Declined }
    }
}
