//! Mail from another node, and the questions in it that agents here may answer.

use std::time::Duration;

use super::receiving::Owed;
use super::wire::{Asked, Item, Recipient, Refused};
use crate::bus::{
    AgentId, Answers, Ask, Closure, Correlation, Dispatch, Ending, Failure, MAX_LABEL_BYTES,
    MailboxId, Outcome, Target,
};
use crate::conversation::{QuestionKind, ReplyMode, stated_timeout};
use crate::facilitator::intake::Incoming;
use crate::facilitator::notices::Label;
use crate::facilitator::questions::RequestContext;
use crate::facilitator::{FACILITATOR, Facilitator, Via};
use crate::message::{Indexed, Level, Message, Slot};
use crate::syntax::Writer;

impl Facilitator {
    fn target(&mut self, name: &str, set: Option<&(String, String)>) -> Option<Target> {
        // One that has moved to a third node is not followed, since that could break the order.
        let id = self.router.find(name).filter(|id| {
            self.router
                .member(*id)
                .is_some_and(|member| !self.router.outboxes.is_remote(member.mailbox))
        })?;
        let Some((slot, value)) = set else { return Some(id.into()) };
        Some(Target::amended(id, Slot::of(slot)?, value.parse().ok()?, self.ids.next_serial()))
    }

    /// Delivers a message to the audience that its sender's node chose.
    pub(super) fn take_mail_from(
        &mut self,
        node: MailboxId,
        (index, text): (usize, Indexed),
        given: Option<(&[Recipient], Level, Option<Asked>)>,
        owed: &mut Owed,
    ) {
        let sender = text.text(Slot::Sender).and_then(|name| self.router.find(name));
        let level = given.map(|(_, level, _)| level).or_else(|| self.router.member(sender?)?.level);
        let serial = self.ids.next_serial();
        let message = Message::from_indexed(text, level, serial, self.now)
            .unwrap_or_else(|refused| Message::lenient(refused.0, serial, self.now));
        let mut refuse = |agent: &str, failure: &Failure| {
            owed.refused.push(Refused { message: index, agent: agent.into(), why: failure.into() })
        };
        let mut targets = std::mem::take(&mut self.targets);
        targets.clear();
        let named =
            given.iter().flat_map(|(to, ..)| *to).map(|to| (to.name.as_str(), to.set.as_ref()));
        for (name, set) in
            named.chain(message.recipient().filter(|_| given.is_none()).map(|name| (name, None)))
        {
            match self.target(name, set) {
                Some(target) => targets.push(target),
                None => refuse(name, &Failure::UnknownAgent),
            }
        }
        let tie = sender.and_then(|sender| self.tie_among(sender, &message, &mut targets));
        targets.retain(|target| target.agent != self.me);
        let (channel, first_number) =
            (self.router.route(&message).channel, self.router.durables.next_number);
        if !targets.is_empty() || tie.is_some() {
            let dispatch =
                Dispatch { message: &message, channel, targets: Some(&targets), tie, ask: None };
            match self.router.send(dispatch, self.now, &mut self.report) {
                Ok(()) => self.report.refused.iter().for_each(|(agent, failure)| {
                    refuse(self.router.name(*agent).as_str(), failure)
                }),
                Err(failure) => targets
                    .iter()
                    .for_each(|target| refuse(self.router.name(target.agent).as_str(), &failure)),
            }
            self.trace_sent(
                &message,
                if tie.is_some() { Via::Reply } else { Via::Name },
                tie.is_some(),
            );
            if self.router.durables.next_number > first_number {
                let durable = self
                    .report
                    .delivered
                    .iter()
                    .filter(|id| self.router.durables.of(**id).is_some());
                let numbers = (first_number..).map(|number| number..number + 1);
                owed.stored.extend(
                    durable
                        .zip(numbers)
                        .map(|(id, numbers)| (index, self.router.name(*id), numbers)),
                );
            }
            self.follow_delivery(node, &message, given.and_then(|(.., asked)| asked));
        }
        self.targets = targets;
    }

    /// The question here that a message answers. Askers for whom it comes too late are dropped.
    fn tie_among(
        &mut self,
        sender: AgentId,
        message: &Message,
        targets: &mut Vec<Target>,
    ) -> Option<Correlation> {
        let label = message.reply_to()?;
        let mut askers = targets.iter().filter(|target| target.amendment.is_none());
        let tie = askers.find_map(|target| self.router.tie(sender, Some(target.agent), label));
        targets.retain(|target| {
            tie.is_some() || !self.router.absorb_late(sender, Some(target.agent), message, self.now)
        });
        tie
    }

    fn follow_delivery(&mut self, node: MailboxId, message: &Message, asked: Option<Asked>) {
        let mut delivered = std::mem::take(&mut self.report.delivered);
        if let Some((full, until)) =
            self.router.mail.congested.take().filter(|(_, until)| *until > self.now)
        {
            let slow = delivered
                .iter()
                .copied()
                .find(|id| self.router.member(*id).is_some_and(|member| member.mailbox == full));
            if let Some((slow, node)) = slow.zip(self.node_mut(node))
                && node.incoming.choked.iter().all(|(known, _)| *known != slow)
            {
                node.incoming.choked.push((slow, until));
            }
        }
        if let Some(asked) = asked {
            delivered.dedup();
            // A durable agent is expected to answer once the store has handed it the question.
            delivered.retain(|id| self.router.durables.of(*id).is_none());
            for agent in &delivered {
                self.expect_answer(node, message, *agent, asked);
            }
        }
        self.report.delivered = delivered;
    }

    /// Lets an agent here answer a question of another node's by its label alone.
    fn expect_answer(
        &mut self,
        node: MailboxId,
        question: &Message,
        agent: AgentId,
        Asked { is_stream, is_direct, seconds }: Asked,
    ) {
        let broker = self
            .node_mut(node)
            .map(|node| node.broker)
            .filter(|_| question.sender() == FACILITATOR);
        let Some(asker) = broker
            .or_else(|| self.copy_on(node, question.sender()))
            .filter(|_| question.id().len() <= MAX_LABEL_BYTES)
        else {
            return;
        };
        // A durable agent may be handed one question many times.
        if self.router.durables.of(agent).is_some()
            && self.router.tie(agent, Some(asker), question.id()).is_some()
        {
            return;
        }
        let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let to = self.return_address(node, question);
        let mode = ReplyMode { is_round: is_stream && !is_direct, is_stream };
        let tag = RequestContext { to, brokerage: None };
        let ask = Ask {
            asker,
            owner: asker,
            mode,
            answers: Answers::Forwarded,
            timeout,
            retries: 0,
            awaits_newcomers: false,
            tag,
        };
        self.router.expect_answer(ask, question, agent, self.now);
    }

    /// The same for a question that comes out of the shared store.
    pub(in crate::facilitator) fn expect_stored_answer(
        &mut self,
        question: &Message,
        reader: AgentId,
    ) {
        let Some(space) = &self.space else { return };
        let by_label = || {
            space
                .mailbox_of(question.id().split('-').nth(1)?)
                .filter(|_| question.sender() == FACILITATOR)
        };
        let by_name = || Some(self.router.member(self.router.find(question.sender())?)?.mailbox);
        let node = by_label().or_else(by_name).filter(|node| space.nodes.contains_key(node));
        let timeout = stated_timeout(question.indexed()).ok().flatten();
        if let Some(node) = node {
            let is_stream = QuestionKind::of(question.verb()) == QuestionKind::Stream;
            self.expect_answer(
                node,
                question,
                reader,
                Asked {
                    is_stream,
                    is_direct: true,
                    seconds: timeout.map(|timeout| timeout.as_secs_f64()),
                },
            );
        }
    }

    /// Tells the node that a durable agent has returned on what it still owes askers here.
    pub(super) fn remind(&mut self, node: MailboxId, agent: AgentId) {
        let own = self.router.asked_of(agent).filter(|(ask, _)| ask.answers != Answers::Forwarded);
        let owed = own.map(|(ask, label)| Item::Owed {
            agent: self.router.name(agent).to_string(),
            asker: self.router.name(ask.asker).to_string(),
            label: label.to_string(),
            asked: ask.into(),
        });
        owed.collect::<Vec<_>>()
            .into_iter()
            .for_each(|item| self.tell_nodes(&[node], (item, None)));
    }

    pub(super) fn take_reminder(
        &mut self,
        node: MailboxId,
        agent: AgentId,
        (asker, label): (&str, &str),
        asked: Asked,
    ) {
        let question = Writer::message("request")
            .key("sender")
            .atom(asker)
            .key("reply-with")
            .atom(label)
            .finish_message();
        self.expect_answer(
            node,
            &Message::lenient(Indexed::new(question), 0, self.now),
            agent,
            asked,
        );
    }

    /// The question of another node's broker that a message to `facilitator` answers.
    #[inline]
    pub(in crate::facilitator) fn foreign_broker(
        &self,
        Incoming { sender, message, .. }: &Incoming,
    ) -> Option<Correlation> {
        let label = message.reply_to()?;
        self.space
            .as_ref()?
            .nodes
            .values()
            .find_map(|node| self.router.tie(*sender, Some(node.broker), label))
    }

    /// The asker's node keeps the time, and has had any answer. Any other end is news to it.
    pub(in crate::facilitator) fn close_foreign_question(
        &mut self,
        Outcome { ask, endings, closure }: &Outcome<RequestContext>,
    ) {
        let (Closure::Exhausted, [(agent, Ending::Failed(failure))]) = (closure, &endings[..])
        else {
            return;
        };
        let is_told = matches!(failure, Failure::Timeout | Failure::Remote(_));
        let (asker, label) = (
            ask.tag.to.reply.asker.to_string(),
            ask.tag.to.reply.label.as_ref().map(Label::to_expr),
        );
        let label = label.map(|label| label.as_expr().text().into_owned()).unwrap_or_default();
        if !is_told
            && self
                .router
                .outboxes
                .by_node
                .get(&ask.tag.to.mailbox)
                .is_some_and(|outbox| outbox.is_up)
        {
            let news = Item::Failed { agent: agent.to_string(), asker, label, why: failure.into() };
            self.tell_nodes(&[ask.tag.to.mailbox], (news, None));
        }
    }
}
