//! The link to one other node, and what agents are told when it breaks.

use std::time::Duration;

use super::incoming::Incoming;
use super::local::{Local, copies_on, copy_on};
use super::outgoing::Outgoing;
use super::packing::pack_batch;
use super::wire::{Frame, Refused, VersionMismatch};
use crate::conversation::{FACILITATOR, Failure};
use crate::facilitator::context::ReturnAddress;
use crate::facilitator::core::Core;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::routing::delivery::{lose_row, refuse_undelivered, return_to_sender};
use crate::message::Timestamp;
use crate::router::{AgentId, Load, Location, NodeId, OutboundItem};

/// How often an idle link sends an empty batch, which shows whether the last one was lost.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// The same while a mailbox on the other node is full, since only an ack can say that it has drained.
const CONGESTED_HEARTBEAT: Duration = Duration::from_millis(20);

/// The failure of mail that was under way when a session ended.
pub(super) fn broken_link() -> Failure {
    Failure::SendFailed("the link to its node broke, so it may or may not have arrived".into())
}

pub(super) struct Link {
    pub node: NodeId,
    /// The id by which the other node is known in NATS and in frames.
    pub id: String,
    pub address: String,
    /// A member that stands for the other node's facilitator, as the asker of brokered questions.
    pub broker: AgentId,
    pub known_since: Timestamp,
    pub outgoing: Outgoing,
    pub incoming: Incoming,
    /// The frames that are ready to be sent.
    pub frames: Vec<Vec<u8>>,
    /// Set if the other node's frames are refused. The link then never comes up.
    pub mismatch: Option<VersionMismatch>,
}

impl Link {
    pub fn open(core: &mut Core, id: &str) -> Self {
        let node = core.router.outboxes_mut().open();
        Link {
            node,
            id: id.into(),
            address: String::new(),
            broker: core
                .router
                .members_mut()
                .add_unlisted(FACILITATOR.into(), Location::Remote(node)),
            known_since: core.now,
            outgoing: Outgoing::default(),
            incoming: Incoming::default(),
            frames: Vec::new(),
            mismatch: None,
        }
    }

    pub fn close(self, core: &mut Core) {
        core.router.remove_member(self.broker, core.now);
        core.router.outboxes_mut().close(self.node);
    }

    /// The member here that stands for an asker on the other node.
    pub fn asker(&self, core: &Core, name: &str) -> Option<AgentId> {
        if name == FACILITATOR { Some(self.broker) } else { copy_on(core, self.node, name) }
    }

    /// Has the outbox accept mail exactly while both directions work.
    pub fn review_reach(&self, core: &mut Core) {
        let is_up = self.outgoing.session.is_some()
            && self.outgoing.is_heard
            && self.incoming.session().is_some();
        core.router.outboxes_mut().set_up(self.node, is_up);
    }

    /// Whether each node has the other's snapshot, and nothing is under way from this one.
    pub fn is_in_step(&self, core: &Core) -> bool {
        self.incoming.has_snapshot
            && self.outgoing.is_idle()
            && core.router.outboxes().front(self.node).is_none()
    }

    /// The items for the other node whose fate is not yet known, oldest first.
    pub fn unconfirmed<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a OutboundItem> {
        self.outgoing.items().chain(core.router.outboxes().queued(self.node))
    }

    /// The number of the oldest of those.
    pub fn oldest_unconfirmed(&self, core: &Core) -> Option<u64> {
        self.unconfirmed(core).next().map(|item| item.serial)
    }

    pub fn heartbeat(&self, core: &Core) -> Duration {
        let is_congested = core.router.outboxes().has_congested_agents(self.node);
        if is_congested { CONGESTED_HEARTBEAT } else { HEARTBEAT }
    }

    /// Makes frames of what is in the outbox, as far as the window allows. `from` is this node's id.
    pub fn send_batches(&mut self, core: &mut Core, from: &str, frame_bytes: usize) {
        let commits = core.router.persistence().commits().finished;
        while self.outgoing.may_send(commits)
            && (core.router.outboxes().front(self.node).is_some()
                || self.outgoing.is_quiet_for(self.heartbeat(core), core.now))
        {
            let batch = pack_batch(core, self.node);
            self.frames.extend(self.outgoing.send(from, batch, frame_bytes, core.now));
        }
    }

    pub fn send_acks(&mut self, core: &Core, from: &str) {
        while let Some(ack) = self.incoming.poll_ack(core) {
            self.frames.push(ack.write(from, &[]));
        }
    }

    /// Tells the other node that a frame of its `session` is missing, so that it begins a new one.
    pub fn report_gap(&mut self, core: &mut Core, from: &str, session: u64) {
        if self.incoming.session().is_none_or(|current| current <= session) {
            self.end_incoming(core, &broken_link());
        }
        self.frames.push(Frame::Gap { session }.write(from, &[]));
    }

    /// Acts on the ack for a batch of these items.
    pub fn handle_ack(
        &self,
        local: &mut Local<'_>,
        items: &[OutboundItem],
        refused: &[Refused],
        congested: &[String],
    ) {
        let (mut refused, mut place) = (refused.iter().peekable(), 0);
        for item in items {
            let mut has_failed = false;
            if item.load.message().is_some() {
                while let Some(refusal) = refused.next_if(|refusal| refusal.message <= place) {
                    let failure = Failure::from(&refusal.why);
                    // The other node ends the subscriptions of the agents that it has.
                    if failure == Failure::UnknownAgent {
                        note_gap(local.core, &refusal.agent, item, &failure);
                    }
                    self.report_loss(local.core, &refusal.agent, item, &failure);
                    has_failed = true;
                }
                place += 1;
            }
            self.release(local, item, has_failed);
        }
        let core = &mut *local.core;
        let congested =
            congested.iter().filter_map(|name| copy_on(core, self.node, name)).collect();
        core.router.outboxes_mut().set_congested_agents(self.node, congested);
        core.effects.resume();
        self.review_reach(core);
    }

    /// Ends the outgoing session, and tells each sender whose message is not known to have arrived.
    pub fn end_outgoing(&mut self, local: &mut Local<'_>, cause: &Failure) {
        let sent = self.outgoing.end_session();
        self.review_reach(local.core);
        let outboxes = local.core.router.outboxes_mut();
        outboxes.set_congested_agents(self.node, Vec::new());
        let unsent: Vec<_> = std::iter::from_fn(|| outboxes.pop(self.node)).collect();
        for (items, was_sent) in [(sent, true), (unsent, false)] {
            for item in &items {
                self.abandon(local, item, was_sent, cause);
            }
        }
        self.end_questions(local.core, cause);
        local.core.effects.resume();
    }

    fn abandon(&self, local: &mut Local<'_>, item: &OutboundItem, was_sent: bool, cause: &Failure) {
        if let Load::Reminder(json) = &item.load {
            local.core.router.outboxes_mut().push(self.node, Load::Reminder(json.clone()));
        }
        // Other news is not lost, since the next session begins with a snapshot.
        let Load::Mail { message, first, others } = &item.load else {
            return self.release(local, item, false);
        };
        // If the node has gone, no answer will come whether or not a question arrived.
        let is_certain = !was_sent || message.is_question() && *cause == Failure::Disconnected;
        let failure = if is_certain { cause.clone() } else { broken_link() };
        for to in [first].into_iter().chain(others).filter(|to| !to.is_withdrawn) {
            note_gap(local.core, to.name.as_str(), item, &failure);
            self.report_loss(local.core, to.name.as_str(), item, &failure);
        }
        self.release(local, item, true);
    }

    pub fn end_incoming(&mut self, core: &mut Core, cause: &Failure) {
        self.incoming.end_session();
        self.review_reach(core);
        self.end_questions(core, cause);
    }

    /// Gives up every question that is open between the two nodes, since an answer may have been
    /// lost with the session. The other node does the same.
    fn end_questions(&self, core: &mut Core, failure: &Failure) {
        for agent in copies_on(core, self.node).into_iter().chain([self.broker]) {
            core.router.abandon_questions(agent, core.now);
            core.router.fail_all_asked_of(agent, failure, core.now);
        }
    }

    /// Tells the sender of an item that it did not reach `receiver`.
    fn report_loss(&self, core: &mut Core, receiver: &str, item: &OutboundItem, failure: &Failure) {
        let Some(message) = item.load.message() else { return };
        if !failure.is_violation()
            && let (Some(responder), Some(asker)) =
                (core.find(message.sender()), core.find(receiver))
        {
            lose_row(core, (responder, Some(asker)), message, failure);
        }
        if message.is_question() {
            let is_broker = receiver == FACILITATOR;
            match if is_broker { Some(self.broker) } else { core.find(receiver) } {
                Some(receiver) => return_to_sender(core, receiver, message, failure),
                None => core.keep_dead_letter(message, failure.reason()),
            }
        } else if let Some(origin) = item.origin
            && core.directory.connection(origin).is_some()
            && message.sender() != FACILITATOR
        {
            core.refuse(
                ReturnAddress::of(origin, message),
                message,
                &Refusal::of(receiver, failure),
            );
        } else {
            refuse_undelivered(core, &receiver.into(), message, failure);
        }
    }

    /// Frees an item whose fate is known, and lets the receipt that waits for it go on.
    fn release(&self, local: &mut Local<'_>, item: &OutboundItem, has_failed: bool) {
        local.core.router.outboxes_mut().release(self.node, item);
        local.receipts.handle_outbound(local.core, item.serial, has_failed);
    }
}

/// Notes that an item which may be an update of a subscription did not reach `receiver`.
fn note_gap(core: &mut Core, receiver: &str, item: &OutboundItem, failure: &Failure) {
    if let (Some(agent), Some(message)) = (core.find(receiver), item.load.message()) {
        core.note_loss(agent, message, failure);
    }
}
