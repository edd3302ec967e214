//! The handle through which the tasks that talk to NATS drive a node.
//!
//! Each method moves time on, has the cluster act, and lets the facilitator finish what that set off.
//! Until [`Node::enter_space`] has been called, they do nothing.

use std::collections::HashMap;
use std::task::Waker;
use std::time::Duration;

use super::claims::{ClaimOp, ClaimResult, Claims, Decision, Progress};
use super::durables::{self, DurableEntry};
use super::forwarded;
use super::link::HEARTBEAT;
use super::local::Local;
use super::peers::Peers;
use super::plan::CommitPlan;
use super::wire::VersionMismatch;
use super::{Cluster, Membership, Spell};
use crate::facilitator::Facilitator;
use crate::facilitator::hooks::Claim;
use crate::facilitator::routing::declaring::check_for_nodes;
use crate::facilitator::updates::Update;
use crate::message::{Indexed, Timestamp};
use crate::router::{Backlog, Change, MailboxId, Retention};
use crate::syntax::Name;

/// Why a facilitator cannot be a node.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("a node keeps durable mail in NATS, so it cannot have a data folder or a second space")]
    HasStore,
    #[error("{0}")]
    Protocol(String),
}

pub(crate) struct Node<'a>(&'a mut Facilitator);

impl<'a> Node<'a> {
    pub(in crate::facilitator) fn new(facilitator: &'a mut Facilitator) -> Self {
        Node(facilitator)
    }

    /// Runs `act` on the cluster, and on the parts of the facilitator that it works with.
    fn with<T>(&mut self, act: impl FnOnce(&mut Cluster, &mut Local<'_>) -> T) -> Option<T> {
        let Facilitator { core, interests, receipts, cluster, .. } = self.0;
        Some(act(cluster.as_mut()?, &mut Local { core, interests, receipts }))
    }

    /// Makes the facilitator a node, which is isolated until it is given a lease. The wakers are
    /// for the tasks that carry frames, claim names and store mail.
    pub fn enter_space(
        &mut self,
        id: &str,
        address: &str,
        [frames, claims, store]: [Waker; 3],
        token_digest: fn(&str, &str) -> String,
    ) -> Result<(), Unfit> {
        let core = &mut self.0.core;
        if core.router.persistence().has_store() {
            return Err(Unfit::HasStore);
        }
        check_for_nodes(&core.router.declarations()).map_err(Unfit::Protocol)?;
        core.router.outboxes_mut().set_waker(frames);
        core.router.persistence_mut().attach_shared(store);
        core.settings.token_digest = Some(token_digest);
        core.names.node = Some(id.into());
        core.router.seed_labels(id);
        core.updates = Some(core.directory.agents().into_iter().map(Update::Arrived).collect());
        let cluster = Cluster::new(Peers::new(id, address), Claims::new(claims), core.now);
        self.0.cluster = Some(Box::new(cluster));
        self.0.settle();
        Ok(())
    }

    // Leases.

    /// Moves time on, and returns whether this node may deal with the others.
    pub fn is_joined(&mut self, now: Timestamp) -> bool {
        self.0.advance(now);
        if self.with(|cluster, local| local.core.now >= cluster.lease_end) == Some(true) {
            self.isolate(now);
        }
        self.with(|cluster, _| cluster.membership) == Some(Membership::Joined)
    }

    /// Moves time on, and returns the present spell of the lease, or `None` if there is no lease.
    pub fn spell(&mut self, now: Timestamp) -> Option<Spell> {
        self.is_joined(now);
        let cluster = self.0.cluster.as_ref()?;
        (cluster.membership != Membership::Isolated).then_some(cluster.spell)
    }

    /// Takes a renewal, as the time at which it was asked for and how long NATS keeps it. Returns
    /// false, and does nothing, if the lease had already run out.
    pub fn extend_lease(&mut self, lease: (Timestamp, Duration), now: Timestamp) -> bool {
        let is_unbroken = self.spell(now).is_some();
        if is_unbroken {
            self.with(|cluster, _| cluster.set_lease(lease));
        }
        is_unbroken
    }

    /// As `extend_lease`, but it also ends the node's isolation.
    pub fn begin_lease(&mut self, lease: (Timestamp, Duration), now: Timestamp) {
        self.is_joined(now);
        self.with(|cluster, local| cluster.begin_lease(local, lease));
    }

    pub fn knows(&self, node: &str) -> bool {
        let mut links = self.0.cluster.iter().flat_map(|cluster| cluster.peers.links.values());
        links.any(|link| link.id == node)
    }

    /// The nodes that `note_leases` would forget, given the same arguments.
    pub fn lapsed(&self, ids: &[String], listed: Timestamp) -> Vec<String> {
        self.0.cluster.as_ref().map_or(Vec::new(), |cluster| cluster.lapsed(ids, listed))
    }

    /// Takes the ids of the nodes that held leases at the time `listed`, or soon after.
    pub fn note_leases(&mut self, ids: &[String], listed: Timestamp, now: Timestamp) {
        if self.is_joined(now) {
            self.with(|cluster, local| cluster.note_leases(local, ids, listed));
            self.0.settle();
        }
    }

    /// Stops dealing with the other nodes, until the lease is renewed.
    pub fn isolate(&mut self, now: Timestamp) {
        self.0.advance(now);
        for decision in self.with(Cluster::isolate).unwrap_or_default() {
            self.act_on(decision);
        }
        self.0.settle();
    }

    /// Whether this node has joined, and it and each node that it knows of have told each other all.
    pub fn is_in_step(&self) -> bool {
        let Facilitator { core, receipts, cluster, .. } = &*self.0;
        cluster.as_ref().is_some_and(|cluster| {
            cluster.membership == Membership::Joined
                && !receipts.are_awaiting_store()
                && cluster.peers.links.values().all(|link| link.is_in_step(core))
        })
    }

    // Frames.

    /// Fails if a known node has sent frames of another version.
    pub fn check_versions(&self) -> Result<(), VersionMismatch> {
        let mut links = self.0.cluster.iter().flat_map(|cluster| cluster.peers.links.values());
        links.find_map(|link| link.mismatch.clone()).map_or(Ok(()), Err)
    }

    /// Takes one frame from another node.
    pub fn handle_frame(&mut self, bytes: &[u8], now: Timestamp) {
        if !self.is_joined(now) {
            return;
        }
        let mut rest =
            self.with(|cluster, local| cluster.peers.receive(local, &cluster.replica, bytes));
        self.0.settle();
        while let Some(Some(batch)) = rest {
            rest = self.with(|cluster, local| {
                cluster.peers.apply_next(local, &mut cluster.replica, batch)
            });
            self.0.settle();
        }
        self.finish_handovers();
    }

    /// Handles the input that has waited for mail on its way to a durable agent's old node.
    fn finish_handovers(&mut self) {
        let finished = self.with(|cluster, local| {
            cluster.begin_handovers(local.core);
            cluster.handovers.finish(local.core, &cluster.peers)
        });
        for connection in finished.unwrap_or_default() {
            self.handle_parked(connection, None);
            self.0.core.effects.resume();
        }
    }

    /// Returns the frames that are ready, each with the id of the node that it is for, and how soon
    /// to ask again even if nothing happens. A frame holds at most about `frame_bytes`.
    pub fn poll_frames(
        &mut self,
        frame_bytes: usize,
        now: Timestamp,
    ) -> (Vec<(String, Vec<u8>)>, Duration) {
        let mut wait = HEARTBEAT / 4;
        let is_joined = self.is_joined(now);
        forwarded::announce_endings(&mut self.0.core);
        if is_joined {
            let heartbeat = self.with(|cluster, local| {
                cluster.peers.send(local, &cluster.replica, frame_bytes, cluster.lease_time)
            });
            wait = wait.min(heartbeat.unwrap_or(wait));
            self.0.settle();
        }
        self.finish_handovers();
        let frames = self.with(|cluster, local| {
            cluster.barriers.lift(local.core, cluster.peers.oldest_unconfirmed(local.core));
            if !cluster.barriers.is_empty() {
                wait = wait.min(HEARTBEAT / 20);
            }
            cluster.peers.take_frames()
        });
        (frames.unwrap_or_default(), wait)
    }

    // Claims.

    /// The next operations on names. They must all be finished before more are taken.
    pub fn poll_claim_ops(&mut self) -> Vec<ClaimOp> {
        let ops = self.with(|cluster, local| match cluster.membership {
            Membership::Isolated => Vec::new(),
            _ => cluster.replica.claims.poll_ops(local.core),
        });
        ops.unwrap_or_default()
    }

    /// Returns whether the operation is over. If it is not, it will be among the next.
    pub fn handle_claim_result(
        &mut self,
        op: ClaimOp,
        result: ClaimResult,
        now: Timestamp,
    ) -> bool {
        self.is_joined(now);
        match self
            .with(|cluster, local| cluster.replica.claims.handle_result(local.core, op, result))
        {
            Some(Progress::Retry) => return false,
            Some(Progress::Decided(decision)) => {
                self.act_on(decision);
                self.with(Cluster::rejoin_if_reclaimed);
            }
            Some(Progress::Released) | None => {}
        }
        true
    }

    fn act_on(&mut self, decision: Decision) {
        self.with(|cluster, local| cluster.apply_decision(local, &decision));
        for waiter in &decision.waiters {
            self.handle_parked(*waiter, Some(&decision));
        }
        self.with(|cluster, local| cluster.release_if_unused(local.core, decision));
        self.0.core.effects.resume();
        self.0.settle();
    }

    /// Handles the messages that a connection sent while it waited for a name, or for a handover.
    fn handle_parked(&mut self, from: MailboxId, decision: Option<&Decision>) {
        let parked = self.with(|cluster, _| cluster.replica.claims.take_parked(from));
        for message in parked.unwrap_or_default() {
            if !self.0.core.directory.is_open(from) {
                return;
            }
            let (text, mark) = (Indexed::new(message), self.0.core.mark());
            let claim = self.with(|cluster, local| {
                cluster.check_claim_after(local.core, (from, &text), decision)
            });
            if let Some(Claim::Decided(claim)) = claim {
                self.0.admit_and_route(from, text, claim, mark);
            }
        }
    }

    // Durable agents.

    /// The steps by which the shared store commits these changes.
    pub fn plan_commit<'c>(&self, changes: &'c [Change]) -> CommitPlan<'c> {
        let Facilitator { core, interests, cluster, .. } = &*self.0;
        let first_mail = cluster.as_ref().map_or(0, |cluster| cluster.spell.first_mail);
        CommitPlan::new(changes, first_mail, |name| durables::entry(core, interests, name))
    }

    /// Takes the size of every agent's mail in the shared store, and that store's limits.
    pub fn note_usage(&mut self, backlogs: &HashMap<Name, Backlog>, retention: Retention) {
        self.0.core.router.note_usage(backlogs, retention);
    }

    /// Takes what is stored for this name, or `None` if that has been deleted.
    pub fn mirror_durable(&mut self, name: &str, entry: Option<DurableEntry>) {
        self.with(|cluster, local| durables::load(local, &mut cluster.replica.mirror, name, entry));
        self.0.settle();
    }

    /// Returns whether all durable agents have to be read from the store again, and clears that.
    pub fn take_doubts(&mut self) -> bool {
        self.with(|cluster, _| std::mem::take(&mut cluster.replica.doubts_durables)) == Some(true)
    }

    /// Acts on the news that NATS has lost its data.
    pub fn lose_stored_mail(&mut self, now: Timestamp) {
        self.isolate(now);
        self.with(|cluster, local| {
            cluster.must_restore_durables = true;
            durables::expel_all(local);
        });
        self.0.settle();
    }
}
