//! Mail on its way to another node. It stays here until that node has said what became of it.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::router::Amendment;
use super::{AgentId, Failure, MailboxId, Router};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// Past this, senders wait until half has gone.
const MAX_BYTES: usize = 16 << 20;
const OVERHEAD_BYTES: usize = 128;

#[derive(Clone, Debug)]
pub(crate) struct Addressee {
    pub name: Name,
    pub amendment: Option<Box<Amendment>>,
}

#[derive(Debug)]
pub(crate) enum Load {
    /// A message crosses once, however many agents it is for. The first needs no allocation.
    Mail { message: Message, first: Addressee, others: Vec<Addressee> },
    /// News of this node, ready to send, and a message that goes with it.
    Note(Arc<str>, Option<Message>),
}

#[derive(Debug)]
pub(crate) struct OutboundItem {
    pub load: Load,
    /// The receipt that waits for it.
    pub hold: Option<u64>,
    /// The connection that caused it, which may outlast the sender's name.
    pub origin: Option<MailboxId>,
    /// Its place among the parcels for all nodes.
    pub serial: u64,
    weight: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    pub queue: VecDeque<OutboundItem>,
    /// Whether mail is accepted.
    pub is_up: bool,
    /// The node's agents whose mailboxes are full.
    pub choked: Vec<AgentId>,
    /// Of what is queued, and what has been taken and not yet settled.
    bytes: usize,
    full_since: Option<Timestamp>,
}

#[derive(Default)]
pub(crate) struct Outboxes {
    /// Under the id that the node's agents have as their mailbox.
    pub by_node: BTreeMap<MailboxId, Outbox>,
    pub carrier: Option<Waker>,
    pub grace: Duration,
    pub last_serial: u64,
    pub origin: Option<MailboxId>,
    /// The hold that new parcels get, and how many have got it.
    pub hold: Option<(u64, usize)>,
}

impl Outboxes {
    #[inline]
    pub fn is_remote(&self, mailbox: MailboxId) -> bool {
        self.by_node.contains_key(&mailbox)
    }

    pub fn is_congested(&self, node: MailboxId) -> bool {
        self.by_node
            .get(&node)
            .is_some_and(|outbox| outbox.full_since.is_some() || !outbox.choked.is_empty())
    }

    pub fn wake(&self) {
        self.carrier.iter().for_each(Waker::wake_by_ref);
    }

    /// Adds a parcel whether or not there is room.
    pub fn push(&mut self, node: MailboxId, load: Load) {
        let Some(outbox) = self.by_node.get_mut(&node) else { return };
        let weight = OVERHEAD_BYTES
            + match &load {
                Load::Mail { message, .. } => message.weight(),
                Load::Note(text, message) => {
                    text.len() + message.as_ref().map_or(0, Message::weight)
                }
            };
        let hold = self.hold.as_mut().map(|(hold, count)| {
            *count += 1;
            *hold
        });
        outbox.bytes += weight;
        self.last_serial += 1;
        outbox.queue.push_back(OutboundItem {
            load,
            hold,
            origin: self.origin,
            serial: self.last_serial,
            weight,
        });
        if outbox.queue.len() == 1 {
            self.wake();
        }
    }

    /// Frees the room of a parcel whose fate is known.
    pub fn release(&mut self, node: MailboxId, parcel: &OutboundItem) {
        let Some(outbox) = self.by_node.get_mut(&node) else { return };
        outbox.bytes -= parcel.weight;
        outbox.full_since.take_if(|_| outbox.bytes <= MAX_BYTES / 2);
    }
}

impl<T: Clone> Router<T> {
    pub(super) fn post_remotely(
        &mut self,
        node: MailboxId,
        agent: AgentId,
        message: &Message,
        amendment: Option<&Amendment>,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let addressee =
            Addressee { name: self.name(agent), amendment: amendment.cloned().map(Box::new) };
        let outbox = self
            .outboxes
            .by_node
            .get_mut(&node)
            .filter(|outbox| outbox.is_up)
            .ok_or(Failure::Unreachable)?;
        if outbox.bytes >= MAX_BYTES || outbox.full_since.is_some() {
            let until = *outbox.full_since.get_or_insert(now) + self.outboxes.grace;
            if now >= until {
                return Err(Failure::MailboxFull);
            }
            self.mail.congested = Some((node, until));
        } else if outbox.choked.contains(&agent) {
            self.mail.congested = Some((node, now + self.outboxes.grace));
        }
        match outbox.queue.back_mut() {
            Some(OutboundItem {
                load: Load::Mail { message: last, others, .. }, weight, ..
            }) if last.is_same(message) => {
                others.push(addressee);
                *weight += OVERHEAD_BYTES;
                outbox.bytes += OVERHEAD_BYTES;
            }
            _ => self.outboxes.push(
                node,
                Load::Mail { message: message.clone(), first: addressee, others: Vec::new() },
            ),
        }
        Ok(())
    }
}
