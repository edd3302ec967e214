//! Asking one agent or many, and waiting for the outcome.

use std::time::Duration;

use indexmap::IndexSet;

use super::state::{Awaited, Call};
use super::{AgentHandle, observers};
use crate::bus::{Answers, Ask, AskError, Dispatch, Ending, Failure, Target};
use crate::conversation::{ReplyKind, ReplyMode};
use crate::message::{Message, UNKNOWN, Verb};
use crate::syntax::Name;

/// How long to wait for an answer, and how often to ask again. A `Duration` converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
}

impl Deadline {
    /// Waits this long for each attempt.
    pub fn after(timeout: Duration) -> Self {
        Deadline { timeout, retries: 0 }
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

impl AgentHandle {
    /// Sends a question to its recipient, and waits for the answer.
    pub fn ask(
        &self,
        question: impl Into<Message>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, AskError> {
        let question = self.sign(question);
        let recipient = Name::from(question.recipient().unwrap_or(UNKNOWN));
        // One message is returned, so even a stream counts as over at its first row.
        let mode = ReplyMode { is_round: false, is_stream: false };
        let mut round = self.call(&question, [recipient.clone()].into(), mode, deadline.into());
        match (round.failed.pop(), round.answers.pop()) {
            (Some((name, failure)), _) => Err(AskError::Failed(name, failure)),
            (None, Some(answer)) if round.declined.is_empty() => Ok(answer),
            _ => Err(AskError::Declined(recipient)),
        }
    }

    /// Sends a question to each of `agents`, and waits until all have answered, declined or failed.
    pub fn ask_many<'a>(
        &self,
        agents: impl IntoIterator<Item = &'a str>,
        question: impl Into<Message>,
        deadline: impl Into<Deadline>,
    ) -> Round {
        let question = self.sign(question);
        let mode = ReplyMode::of(question.stated_verb().unwrap_or(Verb::Other), true);
        self.call(&question, agents.into_iter().map(Name::from).collect(), mode, deadline.into())
    }

    fn call(
        &self,
        message: &Message,
        agents: IndexSet<Name>,
        mode: ReplyMode,
        deadline: Deadline,
    ) -> Round {
        let clock = &self.bus.0.clock;
        let mut round = Round::default();
        let mut guard = self.bus.lock();
        let state = &mut *guard;
        let now = state.catch_up(clock);
        let mut targets: Vec<Target> = Vec::new();
        for name in agents {
            // An agent has a level from the time that it first joins.
            let has_joined =
                |id: &_| state.router.member(*id).is_some_and(|member| member.level.is_some());
            match state.router.find(name.as_str()).filter(has_joined) {
                Some(id) => targets.push(id.into()),
                None => round.failed.push((name, Failure::UnknownAgent)),
            }
        }
        let channel = state.router.route(message).channel;
        if targets.is_empty() {
            state.router.count_refusal(message, channel);
            return round;
        }
        state.tickets += 1;
        let ticket = state.tickets;
        let ask = Ask {
            asker: self.id,
            owner: self.id,
            mode,
            answers: Answers::Collected,
            timeout: Some(deadline.timeout),
            retries: deadline.retries,
            awaits_newcomers: false,
            tag: ticket,
        };
        let dispatch =
            Dispatch { message, channel, targets: Some(&targets), tie: None, ask: Some(ask) };
        let nesting =
            observers::check_nesting().map_err(|error| Failure::TooLarge(error.to_string()));
        if let Err(failure) =
            nesting.and_then(|()| state.router.send(dispatch, now, &mut state.report))
        {
            round.failed.extend(
                targets.iter().map(|target| (state.router.name(target.agent), failure.clone())),
            );
            return round;
        }
        state.pass_on_events();
        let watching = state
            .observers
            .watching(channel, message)
            .filter(|_| !state.report.delivered.is_empty());
        drop(guard);
        self.bus.notify(watching, message);

        let Call { answers, endings } = self.await_call(ticket);
        round.answers = answers;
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

    /// The bus has no thread of its own, so whoever waits also keeps the time.
    fn await_call(&self, ticket: u64) -> Call {
        let mut state = self.bus.lock();
        loop {
            let now = state.catch_up(&self.bus.0.clock);
            let is_over = state.calls.get(&ticket).is_some_and(|call| call.endings.is_some());
            match state.router.next_deadline().filter(|_| !is_over) {
                Some(due) => state = self.bus.sleep(state, Awaited::Call(ticket), due.since(now)),
                None => return state.calls.remove(&ticket).unwrap_or_default(),
            }
        }
    }
}
