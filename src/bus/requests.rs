//! Open questions: who was asked, who has answered, and when time runs out.

mod answering;
mod asking;
mod breaker;
mod deadlines;
mod epitaphs;
mod waiting;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::router::Amendment;
use super::{AgentId, BreakerSettings, ChannelId, Failure, MailboxId};
use crate::conversation::{Ending, ReplyMode, Responder};
use crate::filter::Spreading;
use crate::message::{Message, Timestamp};
use crate::syntax::{Caseless, Name};
use breaker::Breakers;
use epitaphs::Tombstones;
use waiting::Waiting;

/// Where a question's answers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answers {
    /// To the asker's mailbox.
    Mailbox,
    /// To the router's owner, as events.
    Collected,
    /// As events too, but only while the mailbox of the question's owner has room for them.
    Relayed,
    /// To the asker's node, which keeps the question itself. This one only finds whom they are for.
    Forwarded,
}

#[derive(Clone, Debug)]
pub(crate) struct Ask<T> {
    /// Whom answers are addressed to.
    pub asker: AgentId,
    /// Whose breakers and quota it uses. This is the asker, except under a broker.
    pub owner: AgentId,
    pub mode: ReplyMode,
    pub answers: Answers,
    /// For each attempt.
    pub timeout: Option<Duration>,
    pub retries: u32,
    /// It stays open until its deadline even if nobody is left to answer.
    pub awaits_newcomers: bool,
    pub tag: T,
}

/// Sorts by owner, then with or without a deadline, then by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RequestId {
    owner: AgentId,
    is_timed: bool,
    serial: u64,
}

#[derive(Debug)]
pub(crate) struct Outcome<T> {
    pub ask: Ask<T>,
    /// In the order that they happened.
    pub endings: Vec<(Name, Ending)>,
    pub closure: Closure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closure {
    /// A message from an agent ended a single question.
    Settled,
    /// Nobody is left to wait for.
    Exhausted,
    /// Its owner has left.
    Abandoned,
}

#[derive(Debug)]
pub(crate) enum Event<T> {
    /// An answer that does not go to a mailbox.
    Answer { ask: Ask<T>, message: Message },
    /// The one end of a question.
    Closed(Outcome<T>),
}

/// The question that a message answers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Correlation {
    pub asker: AgentId,
    request: RequestId,
    leg: usize,
}

/// One agent's part in a question.
#[derive(Debug)]
struct PendingResponder {
    agent: AgentId,
    name: Name,
    is_done: bool,
    replies: Responder,
    /// Why the last attempt did not reach it.
    undelivered: Option<Failure>,
    /// Kept only while the question may have to be sent again.
    amendment: Option<Box<Amendment>>,
}

#[derive(Debug)]
struct Request<T> {
    ask: Ask<T>,
    /// The owner's mailbox, whose quota it counts against.
    payer: Option<MailboxId>,
    label: Name,
    label_hash: u64,
    /// Kept only while it may have to be sent again.
    message: Option<(Message, ChannelId)>,
    legs: Vec<PendingResponder>,
    waiting: usize,
    endings: Vec<(Name, Ending)>,
    attempt: u32,
    due: Option<Timestamp>,
    is_backing_off: bool,
}

/// A reply is matched on all of responder, label and asker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct CorrelationKey {
    responder: AgentId,
    label_hash: u64,
    asker: AgentId,
}

impl CorrelationKey {
    /// The first and last triples for one asker, or for any.
    fn bounds(
        responder: AgentId,
        label_hash: u64,
        asker: Option<AgentId>,
    ) -> (CorrelationKey, CorrelationKey) {
        let with = |fallback| CorrelationKey {
            responder,
            label_hash,
            asker: asker.unwrap_or(AgentId(fallback)),
        };
        (with(0), with(u64::MAX))
    }
}

impl<T> Request<T> {
    fn triple(&self, leg: usize) -> CorrelationKey {
        CorrelationKey {
            responder: self.legs[leg].agent,
            label_hash: self.label_hash,
            asker: self.ask.asker,
        }
    }
}

/// A question that is still open.
pub(crate) struct OpenRequest<'a, T> {
    pub ask: &'a Ask<T>,
    pub label: &'a Name,
    pub silent: Vec<Name>,
    pub has_answers: bool,
    pub due: Option<Timestamp>,
}

/// The open questions of all the agents that share a mailbox.
#[derive(Default)]
struct Quota {
    timed: usize,
    /// Those without deadlines, oldest first.
    untimed: BTreeMap<u64, RequestId>,
}

pub(crate) struct Requests<T> {
    open: BTreeMap<RequestId, Box<Request<T>>>,
    legs: Waiting,
    deadlines: BTreeSet<(Timestamp, RequestId)>,
    quotas: HashMap<Option<MailboxId>, Quota, Spreading>,
    epitaphs: Tombstones,
    pub(super) breakers: Breakers,
    events: VecDeque<Event<T>>,
    labels: RandomState,
    serial: u64,
    /// Of each kind, for each mailbox.
    max_open: usize,
}

impl<T> Requests<T> {
    pub(super) fn new(breaker: BreakerSettings) -> Self {
        Requests {
            open: BTreeMap::new(),
            legs: Waiting::default(),
            deadlines: BTreeSet::new(),
            quotas: HashMap::default(),
            epitaphs: Tombstones::default(),
            breakers: Breakers::new(breaker),
            events: VecDeque::new(),
            labels: RandomState::new(),
            serial: 0,
            max_open: 100_000,
        }
    }

    /// Drops what is remembered about an agent that has gone for good.
    pub(super) fn forget(&mut self, agent: AgentId) {
        self.breakers.forget(agent);
        self.breakers.shared.remove(&agent);
        self.epitaphs.forget(agent);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
            && self.legs.is_empty()
            && self.deadlines.is_empty()
            && self.quotas.is_empty()
            && self.events.is_empty()
            && self.epitaphs.is_empty()
            && self.breakers.is_empty()
    }

    fn hash(&self, label: &str) -> u64 {
        self.labels.hash_one(Caseless(label))
    }

    fn owned_by(&self, owner: AgentId) -> impl Iterator<Item = RequestId> {
        let first = RequestId { owner, is_timed: false, serial: 0 };
        self.open.range(first..).map(|(id, _)| *id).take_while(move |id| id.owner == owner)
    }

    fn set_due(&mut self, id: RequestId, request: &mut Request<T>, due: Option<Timestamp>) {
        if let Some(old) = std::mem::replace(&mut request.due, due) {
            self.deadlines.remove(&(old, id));
        }
        self.deadlines.extend(due.map(|due| (due, id)));
    }

    /// Ends one leg. `None` drops it without a verdict on the agent.
    fn end_leg(
        &mut self,
        id: RequestId,
        request: &mut Request<T>,
        leg: usize,
        ending: Option<Ending>,
        now: Timestamp,
    ) {
        if std::mem::replace(&mut request.legs[leg].is_done, true) {
            return;
        }
        request.waiting -= 1;
        self.legs.remove(request.triple(leg), id);
        let PendingResponder { agent, name, replies, .. } = &request.legs[leg];
        if id.is_timed && request.ask.answers != Answers::Forwarded {
            let is_round = request.ask.mode.is_round;
            let has_failed = ending.as_ref().map(|ending| match ending {
                // In a round, only silence counts against an agent.
                Ending::Failed(Failure::Remote(_)) => !is_round,
                Ending::Failed(_) => !replies.is_alive(),
                Ending::Answered | Ending::Declined => false,
            });
            self.breakers.record(id.owner, *agent, id.serial, has_failed, now);
        }
        request.endings.extend(ending.map(|ending| (name.clone(), ending)));
    }
}
