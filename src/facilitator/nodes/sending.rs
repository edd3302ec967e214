//! Frames to another node, and what is done when they are acknowledged or lost.

use std::collections::VecDeque;
use std::time::Duration;

use super::broken_link;
use super::wire::{Asked, Frame, Item, Recipient, Refused};
use crate::bus::{Addressee, Failure, Load, MailboxId, OutboundItem};
use crate::facilitator::notices::Refusal;
use crate::facilitator::{FACILITATOR, Facilitator};
use crate::message::{Message, Timestamp};

const BATCH_BYTES: usize = 128 << 10;
/// No more than this is under way, so that NATS never takes the other node for a slow reader.
const WINDOW_BYTES: usize = 4 << 20;
const WINDOW_BATCHES: usize = 1024;
/// An empty batch shows whether the last was lost, and asks after mailboxes that were full.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Longer than a lease takes to lapse, so that a dead node's questions end as `disconnected`.
const SILENCE: Duration = Duration::from_secs(12);

struct Batch {
    last_frame: u64,
    parcels: Vec<OutboundItem>,
    bytes: usize,
    sent: Timestamp,
}

#[derive(Default)]
pub(super) struct Stream {
    /// It is 0 between sessions.
    session: u64,
    frames: u64,
    unacknowledged: VecDeque<Batch>,
    bytes: usize,
    last_sent: Option<Timestamp>,
    /// The last session ended in silence, and nothing has been heard since.
    pub is_mute: bool,
    /// Nothing is sent until the store has finished this many batches.
    pub awaited_commit: u64,
}

impl Stream {
    pub fn oldest_parcel(&self) -> Option<&OutboundItem> {
        self.unacknowledged.iter().find_map(|batch| batch.parcels.first())
    }

    pub fn is_idle(&self) -> bool {
        self.unacknowledged.is_empty()
    }
}

/// A batch's items, as JSON, and its messages.
#[derive(Default)]
struct Packing {
    items: Vec<u8>,
    text: Vec<u8>,
    direct: usize,
}

impl Packing {
    fn item(&mut self, json: &[u8]) {
        let direct = std::mem::take(&mut self.direct);
        let run =
            (direct > 0).then(|| serde_json::to_vec(&Item::Direct(direct)).unwrap_or_default());
        for json in run.as_deref().into_iter().chain([json]).filter(|json| !json.is_empty()) {
            self.items.push(if self.items.is_empty() { b'[' } else { b',' });
            self.items.extend_from_slice(json);
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.item(&[]);
        self.items.extend_from_slice(if self.items.is_empty() { b"[]\n" } else { b"]\n" });
        self.items.append(&mut self.text);
        self.items
    }
}

fn message_of(load: &Load) -> Option<&Message> {
    match load {
        Load::Mail { message, .. } => Some(message),
        Load::Note(_, message) => message.as_ref(),
    }
}

impl Facilitator {
    pub(super) fn begin_outgoing(&mut self, mailbox: MailboxId) {
        let Some(space) = &mut self.space else { return };
        space.sessions += 1;
        space
            .nodes
            .get_mut(&mailbox)
            .into_iter()
            .for_each(|node| node.outgoing.session = space.sessions);
        self.introduce(mailbox);
        self.review_reach(mailbox);
    }

    /// A node takes mail while both directions work.
    pub(super) fn review_reach(&mut self, mailbox: MailboxId) {
        let is_up = self.node_mut(mailbox).is_some_and(|node| {
            node.outgoing.session > 0 && !node.outgoing.is_mute && node.incoming.is_open()
        });
        self.router
            .outboxes
            .by_node
            .get_mut(&mailbox)
            .into_iter()
            .for_each(|outbox| outbox.is_up = is_up);
    }

    /// Ends the session, and tells each sender whose message is not known to have arrived.
    pub(super) fn abandon_outgoing(&mut self, mailbox: MailboxId, cause: &Failure) {
        let Some(node) = self.node_mut(mailbox) else { return };
        let fresh = Stream { is_mute: node.outgoing.is_mute, ..Stream::default() };
        let batches = std::mem::replace(&mut node.outgoing, fresh).unacknowledged;
        self.review_reach(mailbox);
        let Some(outbox) = self.router.outboxes.by_node.get_mut(&mailbox) else { return };
        outbox.choked.clear();
        let unsent = std::mem::take(&mut outbox.queue).into_iter().map(|parcel| (parcel, false));
        for (parcel, was_sent) in batches
            .into_iter()
            .flat_map(|batch| batch.parcels)
            .map(|parcel| (parcel, true))
            .chain(unsent)
        {
            if let Load::Mail { message, first, others } = &parcel.load {
                let is_in_doubt =
                    was_sent && !(message.is_question() && *cause == Failure::Disconnected);
                let failure = if is_in_doubt { broken_link() } else { cause.clone() };
                [first]
                    .into_iter()
                    .chain(others)
                    .for_each(|to| self.report_refusal(to.name.as_str(), &parcel, &failure));
            }
            self.settle_parcel(mailbox, &parcel, matches!(parcel.load, Load::Mail { .. }));
        }
        self.end_questions_with(mailbox, cause);
        self.router.mail.drained.push(mailbox);
    }

    fn restart_outgoing(&mut self, mailbox: MailboxId) {
        self.abandon_outgoing(mailbox, &broken_link());
        self.begin_outgoing(mailbox);
    }

    fn report_refusal(&mut self, agent: &str, parcel: &OutboundItem, failure: &Failure) {
        let Some(message) = message_of(&parcel.load) else { return };
        let sender = self.router.find(message.sender()).and_then(|sender| self.agents.get(sender));
        let is_open = |origin: &MailboxId| {
            self.connections.get(*origin).is_some() && message.sender() != FACILITATOR
        };
        match (
            self.router.find(agent),
            parcel.origin.filter(is_open).or(sender.map(|sender| sender.connection)),
        ) {
            (Some(receiver), _) if message.is_question() => {
                self.return_to_sender(receiver, message, failure)
            }
            (_, Some(sender)) if !message.is_question() => {
                // A node's broker has padding in its name.
                let to = self.return_address(sender, message);
                self.refuse(
                    to,
                    message,
                    &Refusal::of(agent.split("  ").next().unwrap_or(agent), failure),
                );
            }
            _ => self.dead_letters.keep(message.clone(), failure.reason()),
        }
    }

    fn settle_parcel(&mut self, node: MailboxId, parcel: &OutboundItem, has_failed: bool) {
        self.router.outboxes.release(node, parcel);
        parcel.hold.into_iter().for_each(|hold| self.settle_hold(hold, has_failed));
    }

    pub(super) fn take_ack(
        &mut self,
        mailbox: MailboxId,
        (session, number): (u64, u64),
        refused: &[Refused],
        choked: &[String],
    ) {
        let Some(stream) = self
            .node_mut(mailbox)
            .map(|node| &mut node.outgoing)
            .filter(|stream| stream.session == session)
        else {
            return;
        };
        // Each batch has its own ack, since one that was lost may have held a refusal.
        let Some(batch) = stream.unacknowledged.pop_front_if(|batch| batch.last_frame == number)
        else {
            return self.restart_outgoing(mailbox);
        };
        (stream.bytes, stream.is_mute) = (stream.bytes - batch.bytes, false);
        let (mut refused, mut index) = (refused.iter().peekable(), 0);
        for parcel in &batch.parcels {
            let mut has_failed = false;
            if message_of(&parcel.load).is_some() {
                while let Some(refusal) = refused.next_if(|refusal| refusal.message <= index) {
                    self.report_refusal(&refusal.agent, parcel, &Failure::from(&refusal.why));
                    has_failed = true;
                }
                index += 1;
            }
            self.settle_parcel(mailbox, parcel, has_failed);
        }
        let choked = choked.iter().filter_map(|name| self.copy_on(mailbox, name)).collect();
        self.router.outboxes.by_node.entry(mailbox).and_modify(|outbox| outbox.choked = choked);
        self.router.mail.drained.push(mailbox);
        self.review_reach(mailbox);
    }

    pub(super) fn take_gap(&mut self, mailbox: MailboxId, session: u64) {
        if self.node_mut(mailbox).is_some_and(|node| node.outgoing.session == session) {
            self.restart_outgoing(mailbox);
        }
    }

    /// The frames that are ready, each of about `most` bytes at most and with its node's id, and
    /// how soon to ask again even if nothing happens.
    pub(crate) fn poll_frames(
        &mut self,
        most: usize,
        now: Timestamp,
    ) -> (Vec<(String, Vec<u8>)>, Duration) {
        let mut wait = HEARTBEAT / 4;
        if self.is_joined(now) {
            for mailbox in self.router.outboxes.by_node.keys().copied().collect::<Vec<_>>() {
                let is_choked = self
                    .router
                    .outboxes
                    .by_node
                    .get(&mailbox)
                    .is_some_and(|outbox| !outbox.choked.is_empty());
                let beat = if is_choked { HEARTBEAT / 50 } else { HEARTBEAT };
                wait = wait.min(beat);
                while self.pack_batch(mailbox, most, beat).is_some() {}
            }
            self.settle();
        }
        if self.open_gates() {
            wait = wait.min(HEARTBEAT / 20);
        }
        (
            self.space.as_mut().map(|space| std::mem::take(&mut space.frames)).unwrap_or_default(),
            wait,
        )
    }

    fn pack_batch(&mut self, mailbox: MailboxId, most: usize, beat: Duration) -> Option<()> {
        let (now, commits) = (self.now, self.router.durables.finished);
        let has_parcels = !self.router.outboxes.by_node.get(&mailbox)?.queue.is_empty();
        let stream = &mut self.node_mut(mailbox)?.outgoing;
        if stream.unacknowledged.front().is_some_and(|oldest| now.since(oldest.sent) >= SILENCE) {
            stream.is_mute = true;
            self.abandon_incoming(mailbox, &Failure::Unreachable);
            self.restart_outgoing(mailbox);
            return Some(());
        }
        let is_due = has_parcels || stream.last_sent.is_none_or(|last| now.since(last) >= beat);
        if !is_due
            || stream.bytes >= WINDOW_BYTES
            || stream.unacknowledged.len() >= WINDOW_BATCHES
            || commits < stream.awaited_commit
        {
            return None;
        }
        let (mut packing, mut parcels) = (Packing::default(), Vec::new());
        let mut queue = std::mem::take(&mut self.router.outboxes.by_node.get_mut(&mailbox)?.queue);
        while packing.items.len() + packing.text.len() < BATCH_BYTES
            && let Some(parcel) = queue.pop_front()
        {
            self.pack(mailbox, &parcel.load, &mut packing);
            parcels.push(parcel);
        }
        self.router.outboxes.by_node.get_mut(&mailbox)?.queue = queue;
        let (body, space) = (packing.finish(), self.space.as_mut()?);
        let node = space.nodes.get_mut(&mailbox)?;
        let (stream, mut parts) = (&mut node.outgoing, body.chunks(most.max(1)).peekable());
        while let Some(part) = parts.next() {
            let frame = Frame::Data {
                from: space.id.clone(),
                session: stream.session,
                number: stream.frames,
                has_more: parts.peek().is_some(),
            };
            space.frames.push((node.id.clone(), frame.with_body(part)));
            stream.frames += 1;
        }
        (stream.bytes, stream.last_sent) = (stream.bytes + body.len(), Some(now));
        stream.unacknowledged.push_back(Batch {
            last_frame: stream.frames - 1,
            parcels,
            bytes: body.len(),
            sent: now,
        });
        Some(())
    }

    fn pack(&self, node: MailboxId, load: &Load, packing: &mut Packing) {
        match load {
            Load::Note(json, _) => packing.item(json.as_bytes()),
            Load::Mail { message, first, others } => {
                let is_plain =
                    others.is_empty() && first.amendment.is_none() && !message.is_question();
                if is_plain && message.recipient().is_some_and(|name| first.name == name) {
                    packing.direct += 1;
                } else {
                    let all = || [first].into_iter().chain(others);
                    let to = all().map(|to| self.recipient(node, to)).collect();
                    let asked = all()
                        .filter(|_| message.is_question())
                        .find_map(|to| self.asked(to, message));
                    packing.item(
                        &serde_json::to_vec(&Item::Mail {
                            to,
                            level: message.sender_level(),
                            asked,
                        })
                        .unwrap_or_default(),
                    );
                }
            }
        }
        if let Some(message) = message_of(load) {
            packing.text.extend_from_slice(message.performative().as_str().as_bytes());
            packing.text.push(b'\n');
        }
    }

    fn recipient(&self, node: MailboxId, Addressee { name, amendment }: &Addressee) -> Recipient {
        let broker = self
            .space
            .as_ref()
            .and_then(|space| self.router.member(space.nodes.get(&node)?.broker));
        Recipient {
            name: if broker.is_some_and(|broker| broker.name == *name) {
                FACILITATOR.into()
            } else {
                name.to_string()
            },
            set: amendment.as_ref().map(|own| (own.slot.name().into(), own.value.to_string())),
        }
    }

    fn asked(&self, to: &Addressee, question: &Message) -> Option<Asked> {
        let (agent, asker) =
            (self.router.find(to.name.as_str())?, self.router.find(question.sender())?);
        self.router.ask_of(self.router.tie(agent, Some(asker), question.id())?).map(Asked::from)
    }
}
