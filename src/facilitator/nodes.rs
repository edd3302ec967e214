//! One facilitator among several.
//!
//! Each node holds a copy of every other's agents, with their groups and interests, and routes its
//! own agents' messages as if they were all its own. Mail for another node crosses with its
//! audience spelled out. As everywhere in the core there is no I/O: frames, claims and the lease
//! are handed in and out.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

mod arrivals;
mod claims;
mod gates;
mod holds;
mod mirror;
mod receiving;
mod sending;
mod sharing;
#[cfg(test)]
mod simulation;
mod wire;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::task::Waker;
use std::time::Duration;

#[cfg(feature = "cluster")]
pub(crate) use {
    claims::{ClaimOp, ClaimResult},
    mirror::DurableEntry,
};

pub(crate) use super::names::Tenure;
use super::{FACILITATOR, Facilitator};
use crate::bus::{AgentId, Failure, MailboxId, Outbox};
use crate::message::Timestamp;
use crate::syntax::{ExprBuf, Name, Writer};

const MAX_NODES: usize = 256;
/// After an outage, the others get this long to renew their leases before they count as gone.
const REUNION: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// It has no lease, and its names count only here.
    Isolated,
    /// It has its lease, and is finding out whether its names are still its own.
    Reclaiming,
    Joined,
}

/// Another node.
struct Node {
    id: String,
    address: String,
    /// Stands for its facilitator, as the asker of brokered questions.
    broker: AgentId,
    known_since: Timestamp,
    outgoing: sending::Stream,
    incoming: receiving::Stream,
}

pub(super) struct Space {
    id: String,
    address: String,
    standing: Standing,
    lease_end: Timestamp,
    /// It is `None` until it has had to rejoin.
    rejoined: Option<Timestamp>,
    nodes: BTreeMap<MailboxId, Node>,
    sessions: u64,
    /// Frames that are ready, each with the node that it is for.
    frames: Vec<(String, Vec<u8>)>,
    claims: claims::Claims,
    gates: HashMap<MailboxId, gates::Gate>,
    holds: HashMap<u64, holds::Hold>,
    /// Agents elsewhere who are taps, and so are left out of rounds.
    taps: HashSet<AgentId>,
    /// When each key of each conversation was last set. The latest wins everywhere.
    stamps: HashMap<(Name, Name), wire::Stamp>,
    clock: u64,
    /// What is known of durable agents may have missed something, and has to be read again.
    doubts_durables: bool,
    /// NATS has lost its data, so what is known here of durable agents has to be stored again.
    restores_durables: bool,
}

/// A node, as this one sees it.
#[derive(Clone, Debug)]
pub(crate) struct NodeInfo {
    pub id: String,
    pub address: String,
    pub is_own: bool,
    pub is_up: bool,
    pub agents: usize,
}

fn broken_link() -> Failure {
    Failure::SendFailed("the link to its node broke, so it may or may not have arrived".into())
}

impl Space {
    fn mailbox_of(&self, id: &str) -> Option<MailboxId> {
        self.nodes.iter().find(|(_, node)| node.id == id).map(|(mailbox, _)| *mailbox)
    }
}

impl Facilitator {
    /// Makes this a node, which is isolated until it is given a lease. The three wakers are for
    /// frames, errands and the store's work.
    pub(crate) fn enter_space(
        &mut self,
        id: &str,
        address: &str,
        [frames, errands, store]: [Waker; 3],
        digest: fn(&str, &str) -> String,
    ) -> Result<(), &'static str> {
        if self.router.durables.is_kept() {
            return Err(
                "a node keeps durable mail in NATS, so it cannot have a --data folder or a second space",
            );
        }
        (self.router.outboxes.carrier, self.router.outboxes.grace) =
            (Some(frames), self.settings.stall_grace);
        self.router.share_store(store);
        self.receipts.digest = Some(digest);
        self.space = Some(Box::new(Space {
            id: id.into(),
            address: address.into(),
            standing: Standing::Isolated,
            lease_end: self.now,
            rejoined: None,
            nodes: BTreeMap::new(),
            sessions: 0,
            frames: Vec::new(),
            claims: claims::Claims::new(errands),
            gates: HashMap::new(),
            holds: HashMap::new(),
            taps: HashSet::new(),
            stamps: HashMap::new(),
            clock: 0,
            doubts_durables: true,
            restores_durables: false,
        }));
        let own: Vec<_> = self.agents.by_age().into_iter().map(|(id, _)| id).collect();
        own.into_iter().for_each(|id| self.note_arrival(id));
        Ok(())
    }

    /// `stem`, made this node's own if there are others.
    pub(crate) fn own_name(&self, stem: &str) -> String {
        self.space.as_ref().map_or(stem.into(), |space| format!("{stem}-{}", space.id))
    }

    /// Moves time on, and returns whether this node may deal with others.
    pub(crate) fn is_joined(&mut self, now: Timestamp) -> bool {
        self.advance(now);
        if self.space.as_ref().is_some_and(|space| self.now >= space.lease_end) {
            self.isolate(now);
        }
        self.space.as_ref().is_some_and(|space| space.standing == Standing::Joined)
    }

    /// Takes a lease that ends before NATS would let it lapse.
    pub(crate) fn renew_lease(&mut self, until: Timestamp, now: Timestamp) {
        self.is_joined(now);
        let Some(space) = self.space.as_mut().filter(|_| until > now) else { return };
        space.lease_end = until;
        if space.standing == Standing::Isolated {
            (space.standing, space.doubts_durables) = (Standing::Reclaiming, true);
            self.reclaim_names();
        }
    }

    /// Stops dealing with other nodes. Their agents stay known, as unreachable.
    pub(crate) fn isolate(&mut self, now: Timestamp) {
        self.advance(now);
        let Some(space) = self.space.as_mut().filter(|space| space.standing != Standing::Isolated)
        else {
            return;
        };
        (space.standing, space.rejoined) = (Standing::Isolated, Some(self.now));
        space.frames.clear();
        for node in space.nodes.keys().copied().collect::<Vec<_>>() {
            self.abandon_outgoing(node, &Failure::Unreachable);
            self.abandon_incoming(node, &Failure::Unreachable);
        }
        self.refuse_claims();
        self.settle();
    }

    fn rejoin(&mut self) {
        let Some(space) =
            self.space.as_mut().filter(|space| space.standing == Standing::Reclaiming)
        else {
            return;
        };
        (space.standing, space.rejoined) = (Standing::Joined, space.rejoined.map(|_| self.now));
        for node in space.nodes.keys().copied().collect::<Vec<_>>() {
            self.begin_outgoing(node);
        }
        self.store_durables_again();
        self.router.durables.want_all();
    }

    /// Takes the nodes that held leases when they were listed, at or after `asked`.
    pub(crate) fn note_leases(&mut self, ids: &[String], asked: Timestamp, now: Timestamp) {
        if !self.is_joined(now) {
            return;
        }
        ids.iter().for_each(|id| _ = self.meet(id));
        let Some(space) = self
            .space
            .as_ref()
            .filter(|space| space.rejoined.is_none_or(|then| asked.since(then) >= REUNION))
        else {
            return;
        };
        let gone = space
            .nodes
            .iter()
            .filter(|(_, node)| node.known_since < asked && !ids.contains(&node.id));
        for node in gone.map(|(mailbox, _)| *mailbox).collect::<Vec<_>>() {
            self.forget_node(node);
        }
        self.settle();
    }

    fn meet(&mut self, id: &str) -> Option<MailboxId> {
        let space = self.space.as_ref()?;
        let is_name =
            (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if id == space.id
            || !is_name
            || space.mailbox_of(id).is_some()
            || space.nodes.len() >= MAX_NODES
        {
            return space.mailbox_of(id);
        }
        // Only the id is wanted. Its mail goes to an outbox.
        let mailbox = self.router.mail.open();
        self.router.mail.close(mailbox);
        self.router.outboxes.by_node.insert(mailbox, Outbox::default());
        // No agent can have taken this name, since it is too long.
        let broker =
            self.router.add_member(format!("{FACILITATOR:256}{id}").as_str().into(), mailbox);
        let node = Node {
            id: id.into(),
            address: String::new(),
            broker,
            known_since: self.now,
            outgoing: sending::Stream::default(),
            incoming: receiving::Stream::default(),
        };
        self.space.as_mut()?.nodes.insert(mailbox, node);
        self.begin_outgoing(mailbox);
        Some(mailbox)
    }

    fn forget_node(&mut self, mailbox: MailboxId) {
        self.abandon_outgoing(mailbox, &Failure::Disconnected);
        for agent in self.agents_on(mailbox) {
            self.sweep_name(agent);
            self.drop_copy(agent, true);
        }
        if let Some(space) = &mut self.space
            && let Some(node) = space.nodes.remove(&mailbox)
        {
            space.doubts_durables = true;
            self.router.remove_member(node.broker, self.now);
        }
        self.router.outboxes.by_node.remove(&mailbox);
        self.router.durables.want_all();
    }

    /// When a session ends, an answer may have been lost with it. So both nodes give up every
    /// question that is open between them.
    fn end_questions_with(&mut self, node: MailboxId, failure: &Failure) {
        let broker = self.node_mut(node).map(|node| node.broker);
        for agent in self.agents_on(node).into_iter().chain(broker) {
            self.router.depart(agent, failure.clone(), self.now);
        }
    }

    fn agents_on(&self, node: MailboxId) -> Vec<AgentId> {
        self.agents
            .by_age()
            .into_iter()
            .filter(|(_, agent)| agent.connection == node)
            .map(|(id, _)| id)
            .collect()
    }

    fn node_mut(&mut self, mailbox: MailboxId) -> Option<&mut Node> {
        self.space.as_mut()?.nodes.get_mut(&mailbox)
    }

    /// Whether it has joined, and it and every node that it knows of have told each other all.
    pub(crate) fn is_in_step(&self) -> bool {
        self.space.as_ref().is_some_and(|space| {
            let is_quiet = |(mailbox, node): (&MailboxId, &Node)| {
                node.incoming.has_snapshot
                    && node.outgoing.is_idle()
                    && self
                        .router
                        .outboxes
                        .by_node
                        .get(mailbox)
                        .is_none_or(|outbox| outbox.queue.is_empty())
            };
            let is_stored = self.receipts.waiting.is_empty() && self.receipts.committing.is_empty();
            space.standing == Standing::Joined && is_stored && space.nodes.iter().all(is_quiet)
        })
    }

    pub(super) fn node_of(&self, mailbox: MailboxId) -> Option<String> {
        let space = self.space.as_ref().filter(|_| mailbox != MailboxId::AWAY)?;
        Some(space.nodes.get(&mailbox).map_or(&space.id, |node| &node.id).clone())
    }

    /// This node and then the others, or none if it is alone.
    pub(crate) fn nodes(&self) -> Vec<NodeInfo> {
        let Some(space) = &self.space else { return Vec::new() };
        let mut counts = HashMap::<_, usize>::new();
        for (_, agent) in self.agents.by_age().into_iter().filter(|(_, agent)| {
            agent.tenure != Tenure::Generated && agent.connection != MailboxId::AWAY
        }) {
            *counts
                .entry(space.nodes.contains_key(&agent.connection).then_some(agent.connection))
                .or_default() += 1;
        }
        let describe = |mailbox: Option<MailboxId>, id: &String, address: &String| NodeInfo {
            id: id.clone(),
            address: address.clone(),
            is_own: mailbox.is_none(),
            is_up: mailbox.map_or(space.standing == Standing::Joined, |mailbox| {
                self.router.outboxes.by_node.get(&mailbox).is_some_and(|outbox| outbox.is_up)
            }),
            agents: counts.get(&mailbox).copied().unwrap_or(0),
        };
        let others = space
            .nodes
            .iter()
            .map(|(mailbox, node)| describe(Some(*mailbox), &node.id, &node.address));
        [describe(None, &space.id, &space.address)].into_iter().chain(others).collect()
    }

    pub(super) fn list_nodes(&self) -> ExprBuf {
        let mut writer = Writer::new();
        writer.list(self.nodes(), |list, node| {
            list.open().word("node").key("id").atom(&node.id).key("address").string(&node.address);
            list.key("state").word(node.state()).key("agents").number(node.agents).close()
        });
        writer.finish()
    }
}

impl NodeInfo {
    pub fn state(&self) -> &'static str {
        match (self.is_own, self.is_up) {
            (true, true) => "here",
            (true, false) => "isolated",
            (false, true) => "up",
            (false, false) => "unreachable",
        }
    }
}
