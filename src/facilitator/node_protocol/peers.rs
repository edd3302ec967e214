//! The other nodes, and the frames that pass between them and this one.

use std::collections::BTreeMap;
use std::time::Duration;

use super::arrivals::{self, Routing};
use super::forwarded::expect_again;
use super::incoming::{BatchAck, Received};
use super::link::{HEARTBEAT, Link, broken_link};
use super::local::{Local, copies_on};
use super::replica::Replica;
use super::sharing::tell;
use super::wire::{self, Frame, Item, Messages, Origin, Refused};
use crate::conversation::Failure;
use crate::facilitator::core::Core;
use crate::router::{NodeId, OutboundItem};

const MAX_NODES: usize = 256;

/// A batch from another node that is being acted on, one item at a time.
pub(super) struct Arrival {
    node: NodeId,
    session: u64,
    items: std::vec::IntoIter<Item>,
    /// The messages that the items use up, each with its place in the batch.
    messages: std::iter::Enumerate<Messages>,
    ack: BatchAck,
}

pub(super) struct Peers {
    /// This node's id.
    pub id: String,
    /// Where this node listens.
    pub address: String,
    pub links: BTreeMap<NodeId, Link>,
    last_session: u64,
}

impl Peers {
    pub fn new(id: &str, address: &str) -> Self {
        Peers { id: id.into(), address: address.into(), links: BTreeMap::new(), last_session: 0 }
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.links.keys().copied().collect()
    }

    /// The node with this id. If it is new, a link to it is opened.
    pub fn meet(&mut self, local: &mut Local<'_>, replica: &Replica, id: &str) -> Option<NodeId> {
        if let Some(link) = self.links.values().find(|link| link.id == id) {
            return Some(link.node);
        }
        let is_valid =
            (1..=32).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_alphanumeric());
        if !is_valid || id == self.id || self.links.len() >= MAX_NODES {
            return None;
        }
        let link = Link::open(local.core, id);
        let node = link.node;
        self.links.insert(node, link);
        self.begin_session(local, replica, node);
        Some(node)
    }

    /// Forgets the nodes with these ids, since their leases have lapsed.
    pub fn forget(&mut self, local: &mut Local<'_>, replica: &mut Replica, ids: &[String]) {
        for (node, mut link) in self.links.extract_if(.., |_, link| ids.contains(&link.id)) {
            link.end_outgoing(local, &Failure::Disconnected);
            for copy in copies_on(local.core, node) {
                if local.core.directory.is_named(copy) {
                    replica.claims.release(local.core.name(copy));
                }
                replica.mirror.remove(local, copy, true);
            }
            link.close(local.core);
            replica.doubts_durables = true;
            // It may have stored mail for agents here without living to say so.
            local.core.router.persistence_mut().readers_mut().want_all();
        }
    }

    /// Begins a session towards `node`, with a snapshot of all that this node holds.
    pub fn begin_session(&mut self, local: &mut Local<'_>, replica: &Replica, node: NodeId) {
        let Some(link) = self.links.get_mut(&node) else { return };
        self.last_session += 1;
        link.outgoing.session = Some(self.last_session);
        let snapshot = replica.snapshot(local.core, local.interests, &self.address);
        tell(local.core, &[node], snapshot);
        link.review_reach(local.core);
    }

    fn restart_session(&mut self, local: &mut Local<'_>, replica: &Replica, node: NodeId) {
        if let Some(link) = self.links.get_mut(&node) {
            link.end_outgoing(local, &broken_link());
        }
        self.begin_session(local, replica, node);
    }

    /// Ends every session. The other nodes' agents stay known, as unreachable.
    pub fn end_sessions(&mut self, local: &mut Local<'_>) {
        for link in self.links.values_mut() {
            link.frames.clear();
            link.outgoing.is_heard = false;
            link.end_outgoing(local, &Failure::UNREACHABLE);
            link.end_incoming(local.core, &Failure::UNREACHABLE);
        }
    }

    /// The number of the oldest item for any node whose fate is not yet known.
    pub fn oldest_unconfirmed(&self, core: &Core) -> Option<u64> {
        self.links.values().filter_map(|link| link.oldest_unconfirmed(core)).min()
    }

    // Sending.

    /// Makes the frames that are due. Returns how soon the next heartbeat may be.
    pub fn send(
        &mut self,
        local: &mut Local<'_>,
        replica: &Replica,
        frame_bytes: usize,
        lease_time: Duration,
    ) -> Duration {
        // An ack may take longer than a lease takes to lapse, so that the questions of a node that
        // has died end as `disconnected`.
        let ack_timeout = 2 * lease_time;
        let mut wait = HEARTBEAT;
        for node in self.nodes() {
            if let Some(link) = self.links.get_mut(&node)
                && link.outgoing.is_overdue(ack_timeout, local.core.now)
            {
                link.outgoing.is_heard = false;
                link.end_incoming(local.core, &Failure::UNREACHABLE);
                self.restart_session(local, replica, node);
            }
            if let Some(link) = self.links.get_mut(&node) {
                wait = wait.min(link.heartbeat(local.core));
                link.send_batches(local.core, &self.id, frame_bytes);
            }
        }
        wait
    }

    /// Takes the frames that are ready, each with the id of the node that it is for.
    pub fn take_frames(&mut self) -> Vec<(String, Vec<u8>)> {
        let mut frames = Vec::new();
        for link in self.links.values_mut() {
            frames.extend(link.frames.drain(..).map(|frame| (link.id.clone(), frame)));
        }
        frames
    }

    // Receiving.

    /// Takes one frame. Returns the batch that it completes, if any. A frame that cannot be read
    /// counts as lost.
    pub fn receive(
        &mut self,
        local: &mut Local<'_>,
        replica: &Replica,
        bytes: &[u8],
    ) -> Option<Arrival> {
        let (origin, _) = wire::split::<Origin>(bytes)?;
        let node = self.meet(local, replica, &origin.from)?;
        let link = self.links.get_mut(&node)?;
        if let Err(mismatch) = origin.check_version() {
            if link.mismatch.is_none() {
                local.core.effects.warn(mismatch.to_string());
                link.mismatch = Some(mismatch);
            }
            return None;
        }
        let (frame, body) = Frame::read(bytes)?;
        match frame {
            Frame::Data { session, number, has_more } => {
                return receive_data(local.core, link, &self.id, (session, number), has_more, body);
            }
            Frame::Ack { session, .. } | Frame::Gap { session, .. }
                if link.outgoing.session != Some(session) => {}
            Frame::Ack { number, refused, congested, .. } => {
                match link.outgoing.acknowledge(number) {
                    Some(items) => {
                        reopen_questions(local.core, link, &items, &refused);
                        link.handle_ack(local, &items, &refused, &congested);
                    }
                    None => self.restart_session(local, replica, node),
                }
            }
            Frame::Gap { .. } => self.restart_session(local, replica, node),
        }
        None
    }

    /// Acts on the next item of a batch, and returns the rest of the batch. After the last item,
    /// it acknowledges the batch and returns `None`.
    pub fn apply_next(
        &mut self,
        local: &mut Local<'_>,
        replica: &mut Replica,
        mut arrival: Arrival,
    ) -> Option<Arrival> {
        let link = self.links.get_mut(&arrival.node)?;
        let Some(item) = arrival.items.next() else {
            link.incoming.queue_ack(local.core, arrival.ack);
            link.send_acks(local.core, &self.id);
            return None;
        };
        if apply(local, replica, link, &mut arrival, item).is_none() {
            link.report_gap(local.core, &self.id, arrival.session);
            return None;
        }
        Some(arrival)
    }
}

/// Opens again the records of the questions whose answers the other node has refused.
fn reopen_questions(core: &mut Core, link: &Link, items: &[OutboundItem], refused: &[Refused]) {
    if refused.is_empty() {
        return;
    }
    let messages: Vec<_> = items.iter().filter_map(|item| item.load.message()).collect();
    for refusal in refused {
        if let Some((reply, asked)) = messages.get(refusal.message).zip(refusal.owed) {
            expect_again(core, link, reply, &refusal.agent, asked);
        }
    }
}

fn receive_data(
    core: &mut Core,
    link: &mut Link,
    own_id: &str,
    (session, number): (u64, u64),
    has_more: bool,
    body: &[u8],
) -> Option<Arrival> {
    if link.incoming.begins_session(session, number) {
        link.end_incoming(core, &broken_link());
        link.incoming.begin_session(session, copies_on(core, link.node));
        link.review_reach(core);
    }
    match link.incoming.receive((session, number), has_more, body, core.settings.max_total_bytes) {
        Received::Part => return None,
        Received::Batch(batch) => {
            if let Some((items, text)) = wire::split::<Vec<Item>>(&batch) {
                return Some(Arrival {
                    node: link.node,
                    session,
                    items: items.into_iter(),
                    messages: Messages::new(text).enumerate(),
                    ack: BatchAck::default(),
                });
            }
        }
        Received::Gap => {}
    }
    link.report_gap(core, own_id, session);
    None
}

/// Acts on one item. Returns `None` if the batch lacks a message that the item needs.
fn apply(
    local: &mut Local<'_>,
    replica: &mut Replica,
    link: &mut Link,
    Arrival { messages, ack, .. }: &mut Arrival,
    item: Item,
) -> Option<()> {
    match item {
        Item::Direct(count) => {
            for _ in 0..count {
                arrivals::deliver(local, link, messages.next()?, None, ack);
            }
        }
        Item::Mail { to, level, asked, protocol } => {
            let routing = Routing { to, level, asked, protocol };
            arrivals::deliver(local, link, messages.next()?, Some(&routing), ack);
        }
        Item::Interest { .. } => {
            let source = local.core.own_message(messages.next()?.1);
            replica.handle_news(local, link, item, Some(&source));
        }
        news => _ = replica.handle_news(local, link, news, None),
    }
    Some(())
}
