//! One facilitator among several.
//!
//! Each node holds a copy of every other node's agents, with their groups and interests, and routes
//! its own agents' messages as if all agents were its own. Mail for another node crosses with its
//! audience spelled out. There is no I/O here: frames, claims and leases go in and out through [`Node`].

mod arrivals;
mod barriers;
mod claims;
mod durables;
mod forwarded;
pub(crate) mod fuzzing;
mod handovers;
mod incoming;
mod link;
mod local;
mod mirror;
mod node;
mod outgoing;
mod packing;
mod peers;
mod plan;
mod replica;
mod sharing;
#[cfg(test)]
mod simulation;
mod stamps;
mod wire;

use std::time::Duration;

pub(crate) use super::directory::Tenure;
pub(crate) use claims::{ClaimOp, ClaimResult};
pub(crate) use durables::DurableEntry;
pub(crate) use node::Node;
pub(crate) use plan::{CommitPlan, NewMail};
pub(crate) use wire::VersionMismatch;

use super::core::{Core, Mark};
use super::hooks::{Claim, ClusterHooks, Hold, NodeInfo};
use super::interests::Interests;
use super::updates::Update;
use crate::message::{Indexed, Message, Timestamp};
use crate::router::{AgentId, CommitResult, Location, MailboxId};
use barriers::ReadBarriers;
use claims::{Claims, Decision, Verdict};
use handovers::Handovers;
use local::{Local, holder_here};
use peers::Peers;
use replica::Replica;

/// How much sooner than NATS a node treats its own lease as over. The node also counts the lease
/// from before it sent the renewal.
const LEASE_MARGIN: Duration = Duration::from_secs(2);

/// A stretch of time in which the node has held its lease without a break.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spell {
    count: u64,
    /// Mail with a lower number was taken before the last break.
    first_mail: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Membership {
    /// The node has no lease, so its names count only among its own agents.
    Isolated,
    /// It has a lease again, and is finding out whether its names are still its own.
    Reclaiming,
    Joined,
}

pub(super) struct Cluster {
    membership: Membership,
    lease_end: Timestamp,
    /// How long NATS keeps a lease that is not renewed.
    lease_time: Duration,
    spell: Spell,
    /// When the last outage ended, or began if it still lasts. It is `None` if there has been none.
    last_outage: Option<Timestamp>,
    /// Whether NATS has lost its data, so that all durable agents known here have to be stored again.
    must_restore_durables: bool,
    peers: Peers,
    replica: Replica,
    barriers: ReadBarriers,
    handovers: Handovers,
}

impl Cluster {
    fn new(peers: Peers, claims: Claims, now: Timestamp) -> Self {
        Cluster {
            membership: Membership::Isolated,
            lease_end: now,
            lease_time: Duration::ZERO,
            spell: Spell::default(),
            last_outage: None,
            must_restore_durables: false,
            peers,
            replica: Replica::new(claims),
            barriers: ReadBarriers::default(),
            handovers: Handovers::default(),
        }
    }

    fn set_lease(&mut self, (asked, lease_time): (Timestamp, Duration)) {
        self.lease_end = asked + lease_time.saturating_sub(LEASE_MARGIN);
        self.lease_time = lease_time;
    }

    fn begin_lease(&mut self, local: &mut Local<'_>, lease: (Timestamp, Duration)) {
        self.set_lease(lease);
        if self.membership == Membership::Isolated && local.core.now < self.lease_end {
            self.membership = Membership::Reclaiming;
            self.replica.doubts_durables = true;
            self.replica.claims.reclaim(local.core);
            self.rejoin_if_reclaimed(local);
        }
    }

    /// Stops dealing with other nodes. Returns the claims that this leaves refused.
    fn isolate(&mut self, local: &mut Local<'_>) -> Vec<Decision> {
        if self.membership == Membership::Isolated {
            return Vec::new();
        }
        self.membership = Membership::Isolated;
        self.last_outage = Some(local.core.now);
        self.spell.count += 1;
        self.spell.first_mail = local.core.router.persistence().next_number();
        self.peers.end_sessions(local);
        self.replica.claims.refuse_all()
    }

    fn rejoin_if_reclaimed(&mut self, local: &mut Local<'_>) {
        if self.membership != Membership::Reclaiming
            || !self.replica.claims.cover_all_agents(local.core)
        {
            return;
        }
        self.membership = Membership::Joined;
        if let Some(outage) = &mut self.last_outage {
            *outage = local.core.now;
        }
        for node in self.peers.nodes() {
            self.peers.begin_session(local, &self.replica, node);
        }
        // What changed here during the outage was not stored.
        durables::store_again(local.core, std::mem::take(&mut self.must_restore_durables));
        local.core.router.persistence_mut().retry_withdrawals();
        local.core.router.persistence_mut().readers_mut().want_all();
    }

    fn note_leases(&mut self, local: &mut Local<'_>, ids: &[String], listed: Timestamp) {
        for id in ids {
            self.peers.meet(local, &self.replica, id);
        }
        let lapsed = self.lapsed(ids, listed);
        self.peers.forget(local, &mut self.replica, &lapsed);
    }

    /// The known nodes that are not among `ids`, unless they were met after those were `listed`.
    fn lapsed(&self, ids: &[String], listed: Timestamp) -> Vec<String> {
        // After an outage, the other nodes get time to renew their leases.
        let is_too_soon = self.last_outage.is_some_and(|end| listed.since(end) < self.lease_time);
        if is_too_soon || self.membership != Membership::Joined {
            return Vec::new();
        }
        let known = self.peers.links.values().filter(|link| link.known_since < listed);
        known.filter(|link| !ids.contains(&link.id)).map(|link| link.id.clone()).collect()
    }

    /// Gives a name to whoever a claim says has it. The parked messages are handled after this.
    fn apply_decision(&mut self, local: &mut Local<'_>, Decision { name, verdict, .. }: &Decision) {
        let Some(id) = local.core.find(name.as_str()) else { return };
        match (verdict, local.core.is_here(id)) {
            (Verdict::Granted(_), true) => local.core.note_update(|| Update::Arrived(id)),
            (Verdict::Granted(_), false) => self.replica.mirror.remove(local, id, true),
            (Verdict::Taken, true) => mirror::yield_name(local, &mut self.replica.claims, id),
            (Verdict::Taken, false) | (Verdict::CutOff, _) => {}
        }
        self.replicate(local.core, local.interests);
    }

    /// Releases a claim that may have been written, if none of the parked messages took the name.
    fn release_if_unused(&mut self, core: &Core, decision: Decision) {
        if decision.verdict != Verdict::Taken && holder_here(core, decision.name.as_str()).is_none()
        {
            self.replica.claims.release(decision.name);
        }
    }

    fn check_claim_after(
        &mut self,
        core: &Core,
        message: (MailboxId, &Indexed),
        decided: Option<&Decision>,
    ) -> Claim {
        self.begin_handovers(core);
        if self.handovers.holds(message.0) {
            return self.replica.claims.park(message);
        }
        self.replica.claims.check(core, message, self.membership == Membership::Isolated, decided)
    }

    /// This has to come before any input is routed. One search serves all who have left since the last.
    fn begin_handovers(&mut self, core: &Core) {
        if !self.replica.mirror.departed.is_empty() {
            let departed = std::mem::take(&mut self.replica.mirror.departed);
            self.handovers.begin(core, &self.peers, &departed);
        }
    }
}

impl ClusterHooks for Cluster {
    fn check_claim(&mut self, core: &Core, from: MailboxId, text: &Indexed) -> Claim {
        self.check_claim_after(core, (from, text), None)
    }

    fn replicate(&mut self, core: &mut Core, interests: &Interests) {
        for update in core.updates.as_mut().map(std::mem::take).unwrap_or_default() {
            let news = self.replica.handle_update(core, interests, &self.peers.id, update);
            // A node that has not joined says nothing, since it will send a snapshot when it does.
            if self.membership == Membership::Joined && !news.is_empty() {
                sharing::tell(core, &self.peers.nodes(), news);
            }
        }
    }

    fn after_input(&mut self, core: &mut Core, from: MailboxId, mark: Mark) {
        if core.router.last_outbound() > mark.last_outbound {
            core.router.outboxes_mut().set_origin_since(mark.last_outbound, from);
        }
        self.barriers.after_input(core, from, mark, || self.peers.oldest_unconfirmed(core));
    }

    fn holds(&self, connection: MailboxId, what: Hold) -> bool {
        match what {
            Hold::Input => self.replica.claims.is_waiting(connection),
            Hold::Mail => self.barriers.has(connection),
        }
    }

    fn handle_commit(
        &mut self,
        core: &mut Core,
        result: &CommitResult,
        questions: &[(AgentId, Message)],
    ) {
        for link in self.peers.links.values_mut() {
            link.incoming.handle_commit(core, result);
            link.send_acks(core, &self.peers.id);
            for (reader, question) in questions {
                forwarded::handle_stored(core, link, question, *reader);
            }
        }
        durables::announce_stored(core, &result.changes);
        core.router.outboxes().wake();
    }

    #[cfg(feature = "web")]
    fn has_joined(&self) -> bool {
        self.membership == Membership::Joined
    }

    fn nodes(&self, core: &Core) -> Vec<NodeInfo> {
        let mut nodes = vec![NodeInfo {
            id: self.peers.id.clone(),
            address: self.peers.address.clone(),
            location: None,
            is_up: self.membership == Membership::Joined,
            agents: 0,
        }];
        nodes.extend(self.peers.links.values().map(|link| NodeInfo {
            id: link.id.clone(),
            address: link.address.clone(),
            location: Some(Location::Remote(link.node)),
            is_up: core.router.outboxes().is_up(link.node),
            agents: 0,
        }));
        for agent in core.directory.unsorted_named_agents() {
            let location = core.location(agent);
            if let Some(node) = nodes.iter_mut().find(|node| node.hosts(location)) {
                node.agents += 1;
            }
        }
        nodes
    }
}
