//! Asking one agent or many, and waiting for the outcome.

use std::time::Duration;

use indexmap::IndexSet;

use super::state::{Awaited, Call, State, Waiter};
use super::{AgentHandle, observers};
use crate::conversation::{Ending, Failure, ReplyKind, ReplyMode};
use crate::message::{Message, UNKNOWN, Verb};
use crate::router::{Answers, Ask, AskError, Dispatch, Targets};
use crate::syntax::Name;

/// How long to wait for an answer, and how often to ask again. A `Duration` converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    pub(crate) timeout: Option<Duration>,
    pub(crate) retries: u32,
}

impl Deadline {
    /// Waits for ever. On the network, a round still has the facilitator's own deadline.
    pub const NONE: Deadline = Deadline { timeout: None, retries: 0 };

    /// Waits this long for each attempt.
    pub fn after(timeout: Duration) -> Self {
        Deadline { timeout: Some(timeout), retries: 0 }
    }

    /// Asks again up to this many times, under the same id. That happens only if the message
    /// is [repeatable](Message::is_repeatable) or provably never left.
    #[must_use]
    pub fn retries(self, retries: u32) -> Self {
        Deadline { retries, ..self }
    }
}

impl From<Duration> for Deadline {
    fn from(timeout: Duration) -> Self {
        Self::after(timeout)
    }
}

/// How a question to many ended. Each list is in the order that things happened.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Round {
    /// The answers that came.
    pub answers: Vec<Message>,
    /// Who had no answer.
    pub declined: Vec<Name>,
    /// Who failed, and why.
    pub failed: Vec<(Name, Failure)>,
}

/// Who is asked.
enum Responders {
    Named(IndexSet<Name>),
    /// Every other agent that is on the bus.
    Everyone,
}

impl AgentHandle {
    /// Sends a question to its recipient, and waits for the answer.
    pub fn ask(
        &self,
        question: impl Into<Message>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, AskError> {
        let question = self.sign(question);
        let recipient = Name::from(question.recipient().unwrap_or(UNKNOWN));
        let responders = Responders::Named([recipient.clone()].into());
        // One message is returned, so even a stream counts as over at its first row.
        let mode = ReplyMode::of(Verb::Other, false);
        let mut round = self.call(&question, responders, mode, deadline.into());
        match (round.failed.pop(), round.answers.pop()) {
            (Some((name, failure)), _) => Err(AskError::Failed(name, failure)),
            (None, Some(answer)) => Ok(answer),
            (None, None) => Err(AskError::Declined(recipient)),
        }
    }

    /// Sends a question to each of `agents`, and waits until all have answered, declined or failed.
    pub fn ask_many<'a>(
        &self,
        agents: impl IntoIterator<Item = &'a str>,
        question: impl Into<Message>,
        deadline: impl Into<Deadline>,
    ) -> Round {
        let responders = Responders::Named(agents.into_iter().map(Name::from).collect());
        self.round(&self.sign(question), responders, deadline.into())
    }

    /// As [`ask_many`](Self::ask_many), but asks every other agent that is on the bus.
    ///
    /// ```
    /// use std::{thread, time::Duration};
    /// use kqml::{Bus, Level, Message};
    ///
    /// let (bus, wait) = (Bus::new(), Duration::from_secs(5));
    /// let (buyer, shop) = (bus.join("buyer", Level::Tactical)?, bus.join("shop", Level::Operational)?);
    /// let serving = thread::spawn(move || shop.send(shop.receive_within(wait).unwrap().refusal()));
    /// let question: Message = "(ask-all :reply-with q :content (PRIX JET ?prix))".parse()?;
    /// assert_eq!(buyer.ask_all(question, wait).declined, ["shop"]);
    /// # serving.join().unwrap()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn ask_all(&self, question: impl Into<Message>, deadline: impl Into<Deadline>) -> Round {
        self.round(&self.sign(question), Responders::Everyone, deadline.into())
    }

    fn round(&self, question: &Message, responders: Responders, deadline: Deadline) -> Round {
        let mode = ReplyMode::of(question.stated_verb().unwrap_or(Verb::Other), true);
        self.call(question, responders, mode, deadline)
    }

    fn call(
        &self,
        message: &Message,
        responders: Responders,
        mode: ReplyMode,
        deadline: Deadline,
    ) -> Round {
        let mut round = Round::default();
        let mut state = self.bus.lock();
        let now = state.catch_up(&self.bus.0.clock);
        let targets = match responders {
            Responders::Named(names) => find_joined(&state, names, &mut round),
            Responders::Everyone if let Some(group) = message.group() => {
                let others = state.router.fellow_participants(&group, self.name());
                if others.is_none() {
                    round.failed.push((group.as_str().into(), Failure::UnknownAgent));
                }
                others.unwrap_or_default()
            }
            Responders::Everyone => state.present_but(self.id),
        };
        let channel = state.router.route(message).channel;
        if targets.is_empty() {
            state.router.count_refusal(message, channel);
            return round;
        }
        let ticket = state.next_ticket();
        let ask = Ask {
            answers: Answers::Collected,
            timeout: deadline.timeout,
            retries: deadline.retries,
            ..Ask::new(self.id, mode, Waiter::Call(ticket))
        };
        let dispatch =
            Dispatch { ask: Some(ask.into()), ..Dispatch::to(&targets, message, channel) };
        let sent = observers::check_nesting()
            .map_err(|error| Failure::TooLarge(error.to_string()))
            .and_then(|()| state.router.send(dispatch, now));
        let report = match sent {
            Ok(report) => report,
            Err(failure) => {
                for target in &targets {
                    round.failed.push((state.router.members().name(target.agent), failure.clone()));
                }
                return round;
            }
        };
        state.pass_on_events(now);
        let watching = state.observers.watching(channel, message);
        drop(state);
        if !report.delivered.is_empty() {
            self.bus.notify(watching, message);
        }

        let Call { answers, endings } = self.await_call(ticket);
        round.answers = answers;
        // Refusals and failures are reported in their own lists.
        round.answers.retain(|reply| !ReplyKind::of(reply).is_negative());
        for (name, ending) in endings.unwrap_or_default() {
            match ending {
                Ending::Answered => {}
                Ending::Declined => round.declined.push(name),
                Ending::Failed(failure) => round.failed.push((name, failure)),
            }
        }
        round
    }

    /// Waits for a call's end. The bus has no thread of its own, so whoever waits keeps the time.
    fn await_call(&self, ticket: u64) -> Call {
        let mut state = self.bus.lock();
        loop {
            let until_deadline = state.keep_time(&self.bus.0.clock);
            if let Some(call) = state.take_finished_call(ticket) {
                return call;
            }
            state = self.bus.sleep(state, Awaited::Call(ticket), until_deadline);
        }
    }
}

/// The agents with these names. A name that nobody has ever joined under fails in `round`.
fn find_joined(state: &State, names: IndexSet<Name>, round: &mut Round) -> Targets {
    let members = state.router.members();
    let mut targets = Targets::new();
    for name in names {
        // An agent has a level from the time that it first joins.
        match members.find(name.as_str()) {
            Some(id) if members.get(id).is_some_and(|member| member.level.is_some()) => {
                targets.push(id.into());
            }
            _ => round.failed.push((name, Failure::UnknownAgent)),
        }
    }
    targets
}
