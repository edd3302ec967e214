//! One node for the `nodes` fuzz target, with stand-ins for the tasks that talk to NATS.
//!
//! Every claim is granted and every commit succeeds. The fuzz target plays the other nodes.

#![expect(missing_docs, reason = "the plain methods are those of `Node`, which describes them")]

use std::collections::{BTreeMap, HashMap};
use std::task::Waker;
use std::time::Duration;

use super::ClaimResult;
use super::durables::DurableEntry;
use super::wire::{self, Frame, Item, Messages};
use crate::facilitator::{Facilitator, Settings};
use crate::message::{Indexed, Message, Timestamp};
use crate::router::{Change, CommitBatch, CommitResult, Fetch, Page};
use crate::syntax::{ExprBuf, Name};

/// The default. The node's other time limits follow from it.
const LEASE: Duration = Duration::from_secs(6);
/// A lease is renewed this far ahead, so that it never lapses by itself.
const LONGER_THAN_ANY_RUN: Duration = Duration::from_secs(1 << 30);
/// This is small, so that batches span frames.
const FRAME_BYTES: usize = 300;

/// What the other node has to know of a frame in order to respond to it.
pub enum Sent {
    /// The last frame of a batch, which is due an ack.
    Batch { session: u64, number: u64 },
    /// A request for a new session.
    Gap,
}

pub struct FuzzNode {
    pub facilitator: Facilitator,
    pub now: Timestamp,
    /// The last revision that was given to a claim, or delivery number to mail.
    revision: u64,
    /// The stored mail, by delivery number.
    mail: BTreeMap<u64, (Name, Message)>,
}

impl FuzzNode {
    /// A node that has joined, and knows of no other.
    pub fn new(id: &str, settings: Settings) -> Self {
        let mut facilitator = Facilitator::new(settings);
        let wakers = [(); 3].map(|()| Waker::noop().clone());
        facilitator
            .node()
            .enter_space(id, "", wakers, |name, token| format!("{name} {token}"))
            .unwrap();
        let mut node = FuzzNode {
            facilitator,
            now: Timestamp::UNIX_EPOCH,
            revision: 0,
            mail: BTreeMap::new(),
        };
        node.renew_lease();
        node
    }

    pub fn renew_lease(&mut self) {
        self.facilitator.node().begin_lease((self.now + LONGER_THAN_ANY_RUN, LEASE), self.now);
    }

    /// Has every other node's lease lapse.
    pub fn forget_peers(&mut self) {
        self.facilitator.node().note_leases(&[], self.now, self.now);
    }

    pub fn isolate(&mut self) {
        self.facilitator.node().isolate(self.now);
    }

    pub fn handle_frame(&mut self, frame: &[u8]) {
        self.facilitator.node().handle_frame(frame, self.now);
    }

    /// Takes what is stored under a name. As in NATS, no bytes mean that it has been deleted.
    pub fn mirror_durable(&mut self, name: &str, json: &[u8]) {
        if json.is_empty() {
            self.facilitator.node().mirror_durable(name, None);
        } else if let Ok(entry) = serde_json::from_slice(json) {
            self.facilitator.node().mirror_durable(name, Some(entry));
        }
    }

    /// Returns what the node has sent, each with the id of the node that it is for. Panics unless
    /// all of it reads back.
    pub fn poll_frames(&mut self) -> Vec<(String, Sent)> {
        let mut sent = Vec::new();
        let mut batch = Vec::new();
        for (to, bytes) in self.facilitator.node().poll_frames(FRAME_BYTES, self.now).0 {
            let (frame, body) = Frame::read(&bytes).expect("a frame cannot be read");
            batch.extend_from_slice(body);
            match frame {
                Frame::Data { session, number, has_more: false, .. } => {
                    assert_batch_reads_back(&std::mem::take(&mut batch));
                    sent.push((to, Sent::Batch { session, number }));
                }
                Frame::Gap { .. } => sent.push((to, Sent::Gap)),
                Frame::Data { .. } | Frame::Ack { .. } => {}
            }
        }
        sent
    }

    /// Carries out one round of claims and one commit. Returns whether there was anything to do.
    pub fn run_tasks(&mut self) -> bool {
        let ops = self.facilitator.node().poll_claim_ops();
        let had_claims = !ops.is_empty();
        for op in ops {
            self.revision += 1;
            let result = ClaimResult::Done(self.revision);
            self.facilitator.node().handle_claim_result(op, result, self.now);
        }
        let Some(CommitBatch { changes, fetches, .. }) = self.facilitator.storage().poll_batch()
        else {
            return had_claims;
        };
        let deliveries = self.commit(&changes);
        let result = CommitResult {
            unconfirmed: Default::default(),
            changes,
            outcome: Ok(HashMap::new()),
            refused: BTreeMap::new(),
            deliveries,
            confirmed: None,
            pages: fetches.into_iter().map(|fetch| self.read_page(fetch)).collect(),
        };
        self.facilitator.storage().handle_commit(result, self.now);
        true
    }

    /// Returns the delivery numbers of the new mail.
    fn commit(&mut self, changes: &[Change]) -> BTreeMap<u64, u64> {
        let plan = self.facilitator.node().plan_commit(changes);
        self.mail.retain(|_, (owner, _)| !plan.forgotten.contains(&&*owner));
        for entry in plan.entries.values().flatten() {
            assert_entry_reads_back(entry);
        }
        for (_, number) in &plan.confirmed {
            self.mail.remove(number);
        }
        let mut deliveries = BTreeMap::new();
        for mail in plan.mail {
            self.revision += 1;
            self.mail.insert(self.revision, (mail.agent.clone(), mail.message.clone()));
            deliveries.insert(mail.number, self.revision);
        }
        deliveries
    }

    fn read_page(&self, mut fetch: Fetch) -> Page {
        let mut messages = Vec::new();
        for (&number, (agent, message)) in &self.mail {
            let last = &mut fetch.after[message.priority() as usize];
            if *agent == fetch.name && number > *last {
                *last = number;
                let text = message.performative().set("delivery", ExprBuf::from(number).as_expr());
                messages.push(Message::lenient(Indexed::new(text), 0, self.now));
            }
        }
        Page { fetch, messages, rest: None }
    }

    /// Whether the node holds no agent, link, interest, question or mail.
    pub fn is_idle(&self) -> bool {
        self.facilitator.is_idle()
    }
}

/// Panics unless a batch has a list of items, and as many messages as those use up.
fn assert_batch_reads_back(batch: &[u8]) {
    let shown = || String::from_utf8_lossy(batch);
    let Some((items, text)) = wire::split::<Vec<Item>>(batch) else {
        panic!("a batch cannot be read: {}", shown());
    };
    let needed = items.iter().map(|item| match item {
        Item::Direct(count) => *count,
        Item::Mail { .. } | Item::Interest { .. } => 1,
        _ => 0,
    });
    assert_eq!(Messages::new(text).count(), needed.sum::<usize>(), "in {}", shown());
}

/// Panics unless another node could read this entry, and each subscription and advert in it.
fn assert_entry_reads_back(entry: &DurableEntry) {
    let json = serde_json::to_value(entry).unwrap();
    for interest in json["interests"].as_array().unwrap() {
        let text = interest[1].as_str().unwrap();
        assert_eq!(Messages::new(text.as_bytes()).count(), 1, "in {text}");
    }
    serde_json::from_value::<DurableEntry>(json).unwrap();
}
