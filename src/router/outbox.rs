//! Mail on its way to another node. It counts against that node's outbox until the node has said
//! what became of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::mail::MailboxId;
use super::members::{AgentId, NodeId};
use super::target::Amendment;
use crate::conversation::Failure;
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// An outbox that holds this much is full. Senders then wait until half of it has gone.
const MAX_BYTES: usize = 16 << 20;
/// What an item, or one more addressee, takes in memory beside its text.
const OVERHEAD_BYTES: usize = 128;
/// A queue that is mostly empty gives back its room for more items than this.
const KEPT_ROOM: usize = 4096;

/// One receiver on another node.
#[derive(Clone, Debug)]
pub(crate) struct Addressee {
    pub name: Name,
    pub amendment: Option<Box<Amendment>>,
    /// Whether its copy has been taken back. The item still crosses, so that its receipt is sent.
    pub is_withdrawn: bool,
}

impl Addressee {
    pub(super) fn new(name: Name, amendment: Option<&Amendment>) -> Self {
        Addressee { name, amendment: amendment.cloned().map(Box::new), is_withdrawn: false }
    }
}

/// Asks another node to take back a question that waits there for `agent`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Recall {
    /// The question crossed as the item with this serial number.
    Sent { agent: String, asker: String, label: String, serial: u64 },
    /// The question is in the shared store, and that node may have read it already.
    Stored { agent: String, delivery: u64 },
}

/// What an item carries.
#[derive(Debug)]
pub(crate) enum Load {
    /// A message, which crosses once however many agents it is for. The first addressee is apart
    /// from the others so that a message for one agent needs no allocation.
    Mail {
        message: Message,
        first: Addressee,
        others: Vec<Addressee>,
    },
    /// News of this node as JSON, and the message that goes with it, if any.
    Note(Arc<str>, Option<Message>),
    /// News as JSON that no snapshot repeats. It is sent again until it is acknowledged.
    Reminder(Arc<str>),
    Recall(Box<Recall>),
}

impl Load {
    pub fn message(&self) -> Option<&Message> {
        match self {
            Load::Mail { message, .. } => Some(message),
            Load::Note(_, message) => message.as_ref(),
            Load::Reminder(_) | Load::Recall(_) => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct OutboundItem {
    pub load: Load,
    /// The connection that caused it, which hears of its loss even if the sender's name has gone.
    pub origin: Option<MailboxId>,
    /// The protocol of the run in which this node has judged it.
    pub protocol: Option<Name>,
    /// Its number among the items for all nodes. The numbers start at 1 and leave no gaps.
    pub serial: u64,
    weight: usize,
}

#[derive(Debug, Default)]
struct Outbox {
    queue: VecDeque<OutboundItem>,
    /// Whether mail is accepted.
    is_up: bool,
    /// The node's agents whose mailboxes are full.
    congested: Vec<AgentId>,
    /// The weight of the items that are queued, or are sent and not yet released.
    bytes: usize,
    full_since: Option<Timestamp>,
}

/// One outbox for each other node.
pub(crate) struct Outboxes {
    by_node: BTreeMap<NodeId, Outbox>,
    /// Wakes the task that sends frames.
    sender: Option<Waker>,
    /// How long a full outbox goes on accepting mail.
    grace: Duration,
    last_node: u64,
    last_serial: u64,
}

impl Outboxes {
    pub(super) fn new(grace: Duration) -> Self {
        Outboxes { by_node: BTreeMap::new(), sender: None, grace, last_node: 0, last_serial: 0 }
    }

    pub fn set_waker(&mut self, sender: Waker) {
        self.sender = Some(sender);
    }

    pub fn wake(&self) {
        if let Some(sender) = &self.sender {
            sender.wake_by_ref();
        }
    }

    /// Opens an outbox for a new node. It refuses mail until the node is marked as up.
    pub fn open(&mut self) -> NodeId {
        self.last_node += 1;
        self.by_node.insert(NodeId(self.last_node), Outbox::default());
        NodeId(self.last_node)
    }

    pub fn close(&mut self, node: NodeId) {
        self.by_node.remove(&node);
    }

    pub fn is_up(&self, node: NodeId) -> bool {
        self.by_node.get(&node).is_some_and(|outbox| outbox.is_up)
    }

    pub fn set_up(&mut self, node: NodeId, is_up: bool) {
        if let Some(outbox) = self.by_node.get_mut(&node) {
            outbox.is_up = is_up;
        }
    }

    /// Whether the outbox is full, or the mailbox of one of the node's agents is.
    pub fn is_congested(&self, node: NodeId) -> bool {
        self.has_congested_agents(node)
            || self.by_node.get(&node).is_some_and(|outbox| outbox.full_since.is_some())
    }

    pub fn has_congested_agents(&self, node: NodeId) -> bool {
        self.by_node.get(&node).is_some_and(|outbox| !outbox.congested.is_empty())
    }

    pub fn set_congested_agents(&mut self, node: NodeId, agents: Vec<AgentId>) {
        if let Some(outbox) = self.by_node.get_mut(&node) {
            outbox.congested = agents;
        }
    }

    /// The number of the newest item for any node.
    pub fn last_serial(&self) -> u64 {
        self.last_serial
    }

    /// Records that `origin` caused every item after the one numbered `serial`.
    pub fn set_origin_since(&mut self, serial: u64, origin: MailboxId) {
        for outbox in self.by_node.values_mut() {
            for item in outbox.queue.iter_mut().rev().take_while(|item| item.serial > serial) {
                item.origin = Some(origin);
            }
        }
    }

    /// Queues mail for one agent, if there is room. Returns a time if the sender should slow down
    /// until then.
    pub(super) fn post(
        &mut self,
        node: NodeId,
        agent: AgentId,
        to: Addressee,
        message: &Message,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, Failure> {
        let outbox = self.by_node.get_mut(&node).filter(|outbox| outbox.is_up);
        let outbox = outbox.ok_or(Failure::UNREACHABLE)?;
        let mut congested_until = None;
        if outbox.bytes >= MAX_BYTES || outbox.full_since.is_some() {
            let until = *outbox.full_since.get_or_insert(now) + self.grace;
            if now >= until {
                return Err(Failure::MailboxFull);
            }
            congested_until = Some(until);
        } else if outbox.congested.contains(&agent) {
            congested_until = Some(now + self.grace);
        }
        match outbox.queue.back_mut() {
            Some(OutboundItem {
                load: Load::Mail { message: last, others, .. }, weight, ..
            }) if last.address() == message.address() => {
                others.push(to);
                *weight += OVERHEAD_BYTES;
                outbox.bytes += OVERHEAD_BYTES;
            }
            _ => self.push_mail(node, to, message.clone()),
        }
        Ok(congested_until)
    }

    pub(super) fn push_mail(&mut self, node: NodeId, to: Addressee, message: Message) {
        self.push(node, Load::Mail { message, first: to, others: Vec::new() });
    }

    /// Queues an item, whether or not there is room.
    pub fn push(&mut self, node: NodeId, load: Load) {
        let Some(outbox) = self.by_node.get_mut(&node) else { return };
        let json_bytes =
            if let Load::Note(json, _) | Load::Reminder(json) = &load { json.len() } else { 0 };
        let weight = OVERHEAD_BYTES + json_bytes + load.message().map_or(0, Message::weight);
        outbox.bytes += weight;
        self.last_serial += 1;
        outbox.queue.push_back(OutboundItem {
            load,
            origin: None,
            protocol: None,
            serial: self.last_serial,
            weight,
        });
        if outbox.queue.len() == 1 {
            self.wake();
        }
    }

    /// Notes that this node has judged the mail that it has queued for `node` since the item `last`.
    pub(super) fn set_protocol_since(&mut self, last: u64, node: NodeId, protocol: &str) {
        let Some(outbox) = self.by_node.get_mut(&node) else { return };
        for item in outbox.queue.iter_mut().rev() {
            if item.serial <= last || item.protocol.is_some() {
                break;
            }
            item.protocol = Some(protocol.into());
        }
    }

    /// The number of the newest item that is queued for a node.
    pub(super) fn back_serial(&self, node: NodeId) -> u64 {
        self.by_node.get(&node).and_then(|outbox| outbox.queue.back()).map_or(0, |item| item.serial)
    }

    /// Takes back `agent`'s copy of an item. Returns false if the item has left.
    pub(super) fn withdraw(&mut self, node: NodeId, serial: u64, agent: &Name) -> bool {
        let Some(Outbox { queue, .. }) = self.by_node.get_mut(&node) else { return false };
        let Ok(at) = queue.binary_search_by_key(&serial, |item| item.serial) else { return false };
        if let Load::Mail { first, others, .. } = &mut queue[at].load {
            for to in [first].into_iter().chain(others).filter(|to| to.name == *agent) {
                to.is_withdrawn = true;
            }
        }
        true
    }

    /// Queues a recall. A node that is out of reach gives up the questions from this one by itself.
    pub(super) fn recall(&mut self, node: NodeId, recall: Recall) {
        if self.is_up(node) {
            self.push(node, Load::Recall(recall.into()));
        }
    }

    /// The oldest item that is still queued for a node.
    pub fn front(&self, node: NodeId) -> Option<&OutboundItem> {
        self.by_node.get(&node)?.queue.front()
    }

    /// All the items that are still queued for a node, oldest first.
    pub fn queued(&self, node: NodeId) -> impl Iterator<Item = &OutboundItem> {
        self.by_node.get(&node).into_iter().flat_map(|outbox| &outbox.queue)
    }

    /// Takes the oldest item. It keeps its room until it is released.
    pub fn pop(&mut self, node: NodeId) -> Option<OutboundItem> {
        let queue = &mut self.by_node.get_mut(&node)?.queue;
        if queue.capacity() > KEPT_ROOM.max(4 * queue.len()) {
            queue.shrink_to(KEPT_ROOM.max(2 * queue.len()));
        }
        queue.pop_front()
    }

    /// Frees the room of an item whose fate is known.
    pub fn release(&mut self, node: NodeId, item: &OutboundItem) {
        let Some(outbox) = self.by_node.get_mut(&node) else { return };
        outbox.bytes -= item.weight;
        if outbox.bytes <= MAX_BYTES / 2 {
            outbox.full_since = None;
        }
    }
}
