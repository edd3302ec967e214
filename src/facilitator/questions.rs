//! Deadlines for questions, and the one message that ends each.

use std::sync::Arc;

use super::Facilitator;
use super::intake::Incoming;
use super::matchmaking::Brokerage;
use super::notices::{Refusal, ReturnAddress};
use crate::bus::{Answers, Ask, Closure, Ending, Event, Outcome};
use crate::conversation::{
    Failure, ReplyKind, ReplyMode, stated_retries, stated_timeout, write_summary,
};
use crate::message::Message;

/// Who hears of a question's end.
#[derive(Clone, Debug)]
pub(super) struct RequestContext {
    pub to: ReturnAddress,
    /// Under `broker-one`: the whole errand, and which of its providers is being asked.
    pub brokerage: Option<(Arc<Brokerage>, usize)>,
}

impl Facilitator {
    /// How to keep track of a message, if it is a question.
    #[inline]
    pub(super) fn ask_for(
        &self,
        incoming: &Incoming,
        is_round: bool,
    ) -> Result<Option<Ask<RequestContext>>, Refusal> {
        let (message, text) = (&incoming.message, incoming.message.indexed());
        let timeout = self.forgiving(stated_timeout(text).map_err(Refusal::from))?;
        let retries = self.forgiving(stated_retries(text, message).map_err(Refusal::from))?;
        if !incoming.message.is_question() {
            return Ok(None);
        }
        let timeout = timeout.or(
            if is_round || self.targets.iter().any(|target| self.is_gateway(target.agent)) {
                Some(self.settings.timeout)
            } else {
                self.settings.direct_timeout
            },
        );
        let is_pointless = retries > 0 && timeout.is_none();
        let retries = self.forgiving(if is_pointless {
            Err(Refusal::invalid(":retries needs a :timeout"))
        } else {
            Ok(retries)
        })?;
        let mode = ReplyMode::of(message.verb(), is_round);
        let awaits_newcomers = is_round && self.calls.is_some() && self.targets.is_empty();
        Ok(Some(Ask { mode, timeout, retries, awaits_newcomers, ..self.plain_ask(incoming) }))
    }

    /// A single question with no deadline, whose answer goes to its sender.
    pub(super) fn plain_ask(&self, incoming: &Incoming) -> Ask<RequestContext> {
        let mailbox =
            self.agents.get(incoming.sender).map_or(incoming.from, |agent| agent.connection);
        Ask {
            asker: incoming.sender,
            owner: incoming.sender,
            mode: ReplyMode { is_round: false, is_stream: false },
            answers: Answers::Mailbox,
            timeout: None,
            retries: 0,
            awaits_newcomers: false,
            tag: RequestContext {
                to: self.return_address(mailbox, &incoming.message),
                brokerage: None,
            },
        }
    }

    #[inline]
    pub(super) fn close_questions(&mut self) {
        // A provider's `sorry` or `error` comes just before its question closes, and is held
        // back in case there is another provider to try.
        let mut complaint = None;
        while let Some(event) = self.router.poll_event() {
            match event {
                Event::Answer { ask, message }
                    if !ask.mode.is_round && ReplyKind::of(&message).is_negative() =>
                {
                    complaint = Some(message)
                }
                Event::Answer { ask, message } => self.pass_back(&ask.tag.to, &message),
                Event::Closed(outcome) => self.close_question(&outcome, complaint.take()),
            }
        }
    }

    fn close_question(&mut self, outcome: &Outcome<RequestContext>, complaint: Option<Message>) {
        if outcome.ask.answers == Answers::Forwarded {
            return self.close_foreign_question(outcome);
        }
        for (_, ending) in &outcome.endings {
            if let Ending::Failed(failure) = ending {
                *self.failed_answers.entry(failure.reason()).or_default() += 1;
            }
        }
        let RequestContext { to, brokerage } = &outcome.ask.tag;
        let is_answered = outcome.closure == Closure::Settled && complaint.is_none();
        if let Some((errand, tried)) = brokerage {
            if !is_answered && self.try_provider(&outcome.ask, errand, tried + 1) {
                return;
            }
            self.router.mail.recharge(errand.weight(), 0);
        }
        if outcome.closure == Closure::Abandoned {
            if self.connections.get(to.mailbox).is_some_and(|connection| !connection.is_retired) {
                let comment = format!("the asker {} no longer has its name", to.reply.asker);
                self.notify(to, to.error(Failure::Disconnected.reason(), &comment));
            }
            return;
        }
        if outcome.ask.mode.is_round {
            return self.notify_after_mail(
                outcome.ask.asker,
                to,
                write_summary(&to.reply, &outcome.endings),
            );
        }
        if is_answered {
            return;
        }
        match (complaint, outcome.endings.last()) {
            (Some(complaint), _) => self.pass_back(to, &complaint),
            (None, Some((name, Ending::Failed(failure)))) => {
                let refusal = Refusal::of(name.as_str(), failure);
                self.notify(to, to.error(refusal.reason, &refusal.comment));
            }
            (None, _) => self.no_provider(to),
        }
    }
}
