//! The receiving half of a link: it puts frames together into batches, and acknowledges each batch.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use super::wire::{Asked, Frame, Refused};
use crate::conversation::Failure;
use crate::facilitator::core::Core;
use crate::message::Timestamp;
use crate::router::{AgentId, CommitResult};
use crate::syntax::Name;

/// The ack for one batch. It is sent once the durable mail in the batch has been stored.
#[derive(Default)]
pub(super) struct BatchAck {
    refused: Vec<Refused>,
    /// Each piece of durable mail: its message's place in the batch, its receiver and its number.
    stored: Vec<(usize, Name, Range<u64>)>,
    last_frame: u64,
    /// How many commits the store must have finished.
    commit: u64,
}

impl BatchAck {
    /// Notes that the message at `place` in the batch did not reach `agent`.
    pub fn refuse(&mut self, place: usize, agent: &str, failure: &Failure) {
        self.refused.push(Refused {
            message: place,
            agent: agent.into(),
            why: failure.into(),
            owed: None,
        });
    }

    /// Notes that the message which was refused last leaves this question open.
    pub fn leave_open(&mut self, asked: Asked) {
        if let Some(refused) = self.refused.last_mut() {
            refused.owed = Some(asked);
        }
    }

    /// Notes that the message at `place` is being stored for `agent`, under this number.
    pub fn await_storage(&mut self, place: usize, agent: Name, number: u64) {
        self.stored.push((place, agent, number..number + 1));
    }
}

/// What a data frame has brought.
pub(super) enum Received<'a> {
    Batch(Cow<'a, [u8]>),
    /// Part of a batch, whose rest is still to come.
    Part,
    /// It is not the frame that was due, so one has been lost.
    Gap,
}

#[derive(Default)]
pub(super) struct Incoming {
    /// Whether the snapshot with which the session began has come whole.
    pub has_snapshot: bool,
    /// The copies from before this session that its snapshot has not yet named.
    pub unconfirmed: HashSet<AgentId>,
    /// It is `None` between sessions.
    session: Option<u64>,
    latest_session: u64,
    next_frame: u64,
    unfinished: Vec<u8>,
    acks: VecDeque<BatchAck>,
    /// The agents here whose mailboxes the other node has filled, with the end of each one's grace.
    congested: Vec<(AgentId, Timestamp)>,
}

impl Incoming {
    pub fn session(&self) -> Option<u64> {
        self.session
    }

    /// Whether this frame is the first of a session that has not been seen.
    pub fn begins_session(&self, session: u64, number: u64) -> bool {
        number == 0 && session > self.latest_session
    }

    pub fn begin_session(&mut self, session: u64, known: Vec<AgentId>) {
        *self = Incoming {
            session: Some(session),
            latest_session: session,
            unconfirmed: known.into_iter().collect(),
            ..Incoming::default()
        };
    }

    pub fn end_session(&mut self) {
        *self = Incoming { latest_session: self.latest_session, ..Incoming::default() };
    }

    /// Takes a data frame. A batch that grows past `most` bytes counts as lost.
    pub fn receive<'a>(
        &mut self,
        (session, number): (u64, u64),
        has_more: bool,
        body: &'a [u8],
        most: usize,
    ) -> Received<'a> {
        if self.session != Some(session)
            || number != self.next_frame
            || self.unfinished.len() > most
        {
            return Received::Gap;
        }
        self.next_frame += 1;
        if !has_more && self.unfinished.is_empty() {
            return Received::Batch(body.into());
        }
        self.unfinished.extend_from_slice(body);
        if has_more {
            Received::Part
        } else {
            Received::Batch(std::mem::take(&mut self.unfinished).into())
        }
    }

    /// Notes that the other node should send no more to `agent` until its mailbox has drained.
    pub fn note_congestion(&mut self, agent: AgentId, until: Timestamp) {
        if self.congested.iter().all(|(known, _)| *known != agent) {
            self.congested.push((agent, until));
        }
    }

    /// Queues the ack for the batch that has just been acted on.
    pub fn queue_ack(&mut self, core: &Core, mut ack: BatchAck) {
        ack.last_frame = self.next_frame.saturating_sub(1);
        if !ack.stored.is_empty() {
            ack.commit = core.router.persistence().next_commit();
        }
        self.acks.push_back(ack);
    }

    /// Adds to the acks that waited for this commit whatever could not be stored.
    pub fn handle_commit(&mut self, core: &Core, result: &CommitResult) {
        let commit = core.router.persistence().commits().finished;
        for ack in self.acks.iter_mut().filter(|ack| ack.commit == commit) {
            for (place, agent, numbers) in std::mem::take(&mut ack.stored) {
                if let Some(failure) = result.failure_of(numbers) {
                    ack.refuse(place, agent.as_str(), &failure);
                }
            }
            ack.refused.sort_by_key(|refusal| refusal.message);
        }
    }

    /// The next ack that can be sent.
    pub fn poll_ack(&mut self, core: &Core) -> Option<Frame> {
        let commits = core.router.persistence().commits().finished;
        let ack = self.acks.pop_front_if(|ack| ack.commit <= commits)?;
        self.congested.retain(|(agent, until)| {
            let is_full = |own| core.router.mail().is_full(own);
            core.now < *until && core.connection_of(*agent).is_some_and(is_full)
        });
        Some(Frame::Ack {
            session: self.session?,
            number: ack.last_frame,
            refused: ack.refused,
            congested: self.congested.iter().map(|(id, _)| core.name(*id).to_string()).collect(),
        })
    }
}
