//! What the facilitator asks of whoever drives it.

use std::collections::VecDeque;

use super::trace::Trace;
use crate::message::{Message, Timestamp};
use crate::router::{Location, MailboxId};
use crate::syntax::Name;

/// One connection to a [`Facilitator`](super::Facilitator). It is never used for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId(pub(crate) MailboxId);

/// Something that whoever drives a [`Facilitator`](super::Facilitator) has to act on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Effect {
    /// This connection has mail, and had none. Take it with
    /// [`Facilitator::take_mail`](super::Facilitator::take_mail).
    Mail(ConnectionId),
    /// This connection's mailbox is no longer full, which ends any [`Pause`] behind it.
    Drained(ConnectionId),
    /// Flush this connection's mail and close it.
    Close(ConnectionId),
    /// A message has passed. These come only with [`Settings::trace`](super::Settings::trace).
    Passed(Trace),
    /// A connection with the right to do so has sent this `exit`, `chdir` or `start-module`
    /// request. Answer it with [`Facilitator::answer_control`](super::Facilitator::answer_control).
    Control(ConnectionId, Message),
    /// This new connection stands for an agent that listens, so its mail has to be dialled out.
    Dial(ConnectionId),
    /// This agent has left. These come with [`Settings::trace`](super::Settings::trace), and from the stand-in for TRIPS.
    Left(Name),
    /// The operator should read this.
    Warn(String),
    /// The store or another node has made progress, which may end a [`Pause`] that waits for it.
    Resume,
}

/// Asks for a connection not to be read, because it outruns a receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pause {
    /// The pause ends when this connection's mailbox has drained.
    pub behind: ConnectionId,
    /// It also ends at this time. There is none for a connection that is behind its own mail,
    /// or behind the disk.
    pub until: Option<Timestamp>,
    /// What it waits for. If that is no mailbox, `behind` is the paused connection itself.
    pub(super) cause: PauseCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PauseCause {
    /// A full mailbox, or a full outbox for another node.
    Receiver(Location),
    /// A journal that the store has yet to collect.
    Store,
    /// Other nodes, which have yet to grant a name, or to store mail for an agent that has left them.
    Claim,
}

/// The effects that have yet to be polled.
#[derive(Default)]
pub(super) struct Effects {
    queue: VecDeque<Effect>,
    /// Control requests come after other effects, so that one is logged before it is obeyed.
    controls: VecDeque<(ConnectionId, Message)>,
    should_resume: bool,
}

impl Effects {
    pub fn push(&mut self, effect: Effect) {
        match effect {
            Effect::Control(from, request) => self.controls.push_back((from, request)),
            effect => self.queue.push_back(effect),
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.queue.push_back(Effect::Warn(warning));
    }

    #[cfg(feature = "net")]
    pub fn resume(&mut self) {
        self.should_resume = true;
    }

    pub fn poll_control(&mut self) -> Option<(ConnectionId, Message)> {
        self.controls.pop_front()
    }

    pub fn poll(&mut self) -> Option<Effect> {
        if let Some(effect) = self.queue.pop_front() {
            return Some(effect);
        }
        if let Some((from, request)) = self.poll_control() {
            return Some(Effect::Control(from, request));
        }
        std::mem::take(&mut self.should_resume).then_some(Effect::Resume)
    }
}
