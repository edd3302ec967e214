//! The simulated nodes, and the tasks that `crate::cluster` runs for a real one.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::task::Waker;
use std::time::Duration;

use super::nats::{Claim, LEASE, Lookup, Nats, StoredMail, key};
use crate::conversation::Failure;
use crate::facilitator::node_protocol::{ClaimOp, ClaimResult, NewMail};
use crate::facilitator::{ConnectionId, Effect, Facilitator, Peer, Settings};
use crate::message::{Indexed, Message, Timestamp};
use crate::router::{Change, CommitBatch, CommitResult, Fetch, Page};
use crate::syntax::{Expr, ExprBuf, Performative};

pub const NODES: usize = 3;
pub const TICK: Duration = Duration::from_millis(20);
const RENEWAL: Duration = Duration::from_secs(1);
/// Both are small, so that messages span frames and mailboxes span pages.
const FRAME_BYTES: usize = 300;
const PAGE_MESSAGES: usize = 4;
pub const MAILBOX_BYTES: usize = 64 << 10;

/// Runs `test` in a new world for each of several seeds.
pub fn for_each_seed(test: impl Fn(&mut World)) {
    for seed in 0..12 {
        // The output is shown if the test fails.
        println!("seed {seed}");
        test(&mut World::new(seed));
    }
}

/// Asserts that `message` has the verb of `pattern` and each of its parameters.
#[track_caller]
pub fn assert_fits(message: &Message, pattern: &str) {
    assert!(fits(message, pattern), "expected {pattern}, but got {message}");
}

/// A parameter's value as text. A round lists its agents as they finish, so those lists are sorted.
fn spell(key: &str, value: Expr<'_>) -> String {
    if !["answered", "declined", "failed"].contains(&key) {
        return value.as_str().into();
    }
    let mut items: Vec<_> = value.items().map(|item| item.as_str()).collect();
    items.sort_unstable();
    items.join(" ")
}

pub fn fits(message: &Message, pattern: &str) -> bool {
    let pattern: Performative = pattern.parse().unwrap();
    let text = message.performative();
    let wanted: Vec<_> = pattern.as_expr().items().skip(1).collect();
    text.verb() == pattern.verb()
        && wanted.chunks(2).all(|pair| {
            let key = &pair[0].as_str()[1..];
            text.get(key).is_some_and(|value| spell(key, value) == spell(key, pair[1]))
        })
}

/// One agent's connection to one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client(usize);

struct Connection {
    node: usize,
    id: ConnectionId,
    inbox: VecDeque<Message>,
    is_open: bool,
    is_reading: bool,
}

/// How the store treats commits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Working,
    Stalled,
    Failing,
    /// It refuses mail, and takes all other changes.
    Full,
    /// It takes changes, and its reads time out.
    Unreadable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Up,
    CutOff,
    Dead,
}

struct Node {
    index: usize,
    facilitator: Facilitator,
    health: Health,
    next_renewal: Timestamp,
    /// Frames on their way to this node.
    frames: VecDeque<Vec<u8>>,
    /// Claims and releases that have read their key, and have yet to write it.
    claims: Vec<(ClaimOp, Lookup)>,
    batch: Option<CommitBatch>,
    /// The last revision of the durable agents that this node has read.
    durables_seen: u64,
}

impl Node {
    fn new(index: usize) -> Self {
        let settings = Settings { max_mailbox_bytes: MAILBOX_BYTES, ..Settings::default() };
        let mut facilitator = Facilitator::new(settings);
        let digest = |name: &str, token: &str| format!("{name} {token}");
        let wakers = [(); 3].map(|()| Waker::noop().clone());
        facilitator.node().enter_space(&index.to_string(), "", wakers, digest).unwrap();
        Node {
            index,
            facilitator,
            health: Health::Up,
            next_renewal: Timestamp::UNIX_EPOCH,
            frames: VecDeque::new(),
            claims: Vec::new(),
            batch: None,
            durables_seen: 0,
        }
    }

    fn renew_lease(&mut self, nats: &mut Nats, now: Timestamp) {
        self.next_renewal = now + RENEWAL;
        nats.leases.insert(self.index, now);
        self.facilitator.node().begin_lease((now, LEASE), now);
        let ids: Vec<_> = nats.leases.keys().map(usize::to_string).collect();
        self.facilitator.node().note_leases(&ids, now, now);
    }

    fn follow_durables(&mut self, nats: &Nats) {
        if self.facilitator.node().take_doubts() {
            self.durables_seen = 0;
        }
        let mut entries: Vec<_> = nats.durables.iter().collect();
        entries.sort_by_key(|(_, (revision, _))| *revision);
        for (name, (revision, entry)) in entries {
            if *revision > self.durables_seen {
                let entry = entry.as_ref().map(|json| serde_json::from_str(json).unwrap());
                self.facilitator.node().mirror_durable(name, entry);
                self.durables_seen = *revision;
            }
        }
    }

    /// Finishes the claims that are under way, and looks up the next. Other nodes act in between.
    fn run_claims(&mut self, nats: &mut Nats, now: Timestamp) {
        for (op, seen) in std::mem::take(&mut self.claims) {
            let result = match &op {
                _ if self.health != Health::Up => ClaimResult::Unknown,
                ClaimOp::Release(name) => {
                    if seen.rival.is_none() {
                        nats.release(name.as_str(), seen.revision);
                    }
                    ClaimResult::Done(0)
                }
                ClaimOp::Claim(_, tenure) if seen.rival >= Some(*tenure as u8) => {
                    ClaimResult::Taken
                }
                ClaimOp::Claim(name, tenure) => {
                    let claim = Claim { node: self.index, rank: *tenure as u8 };
                    let swapped = nats.swap(name.as_str(), seen.revision, claim);
                    swapped.map_or(ClaimResult::Taken, ClaimResult::Done)
                }
            };
            self.facilitator.node().handle_claim_result(op, result, now);
        }
        for op in self.facilitator.node().poll_claim_ops() {
            let (ClaimOp::Claim(name, _) | ClaimOp::Release(name)) = &op;
            let seen = nats.look_up(name.as_str(), self.index);
            self.claims.push((op, seen));
        }
    }

    /// Commits the batch that is under way, and takes the next.
    fn run_store(&mut self, nats: &mut Nats, store: Store, now: Timestamp) {
        if let Some(CommitBatch { changes, fetches, .. }) = self.batch.take() {
            let has_lease = self.health == Health::Up && self.facilitator.node().is_joined(now);
            let (mut refused, mut deliveries) = Default::default();
            let outcome = if changes.is_empty() || has_lease && store != Store::Failing {
                (refused, deliveries) = self.commit(nats, store, &changes);
                Ok(HashMap::new())
            } else {
                Err("NATS cannot be reached".into())
            };
            let read = |fetch| {
                if has_lease && store != Store::Unreadable {
                    read_page(nats, fetch, now)
                } else {
                    Page::failed(fetch)
                }
            };
            let pages = fetches.into_iter().map(read).collect();
            self.facilitator.storage().handle_commit(
                CommitResult {
                    changes,
                    outcome,
                    refused,
                    deliveries,
                    confirmed: None,
                    pages,
                    unconfirmed: Default::default(),
                },
                now,
            );
        }
        self.batch = self.facilitator.storage().poll_batch();
    }

    /// Returns why mail was refused, and the delivery numbers of the rest.
    fn commit(
        &mut self,
        nats: &mut Nats,
        store: Store,
        changes: &[Change],
    ) -> (BTreeMap<u64, Failure>, BTreeMap<u64, u64>) {
        let plan = self.facilitator.node().plan_commit(changes);
        for agent in &plan.forgotten {
            nats.mail.retain(|_, mail| mail.agent != key(agent.as_str()));
        }
        for (agent, entry) in &plan.entries {
            nats.put_durable(agent, entry.as_ref().map(|own| serde_json::to_string(own).unwrap()));
        }
        for (agent, number) in &plan.confirmed {
            nats.confirm(agent.as_str(), *number);
        }
        let mut refused: BTreeMap<_, _> = plan.refusals().collect();
        let mut deliveries = BTreeMap::new();
        for NewMail { agent, number, message } in plan.mail {
            if store == Store::Full {
                refused.insert(number, Failure::MailboxFull);
                continue;
            }
            let delivery = nats.post(StoredMail {
                agent: key(agent.as_str()),
                priority: message.priority() as usize,
                text: message.performative().clone(),
            });
            deliveries.insert(number, delivery);
        }
        (refused, deliveries)
    }
}

fn read_page(nats: &Nats, mut fetch: Fetch, now: Timestamp) -> Page {
    let agent = key(fetch.name.as_str());
    let mut messages = Vec::new();
    for priority in (0..fetch.after.len()).rev() {
        for (number, mail) in nats.mail.range(fetch.after[priority] + 1..) {
            if mail.agent != agent || mail.priority != priority {
                continue;
            }
            if messages.len() == PAGE_MESSAGES {
                return Page { fetch, messages, rest: Some(0) };
            }
            fetch.after[priority] = *number;
            let text = mail.text.clone().set("delivery", ExprBuf::from(*number).as_expr());
            messages.push(Message::lenient(Indexed::new(text), 0, now));
        }
    }
    Page { fetch, messages, rest: None }
}

pub struct World {
    pub now: Timestamp,
    pub nats: Nats,
    pub store: Store,
    /// The percentage of frames that are lost.
    pub loss: usize,
    /// Frames for this node wait, and none of them is lost.
    pub slow_node: Option<usize>,
    /// This node's store does nothing, and the others' go on.
    pub stalled_store: Option<usize>,
    /// The bytes of every frame that has been sent, by the node that it was for.
    pub traffic: [Vec<u8>; NODES],
    nodes: Vec<Node>,
    connections: Vec<Connection>,
    random: fastrand::Rng,
}

impl World {
    /// Three nodes that have met each other, and have no agents.
    pub fn new(seed: u64) -> Self {
        let mut world = World {
            now: Timestamp::UNIX_EPOCH,
            nats: Nats::default(),
            store: Store::Working,
            loss: 0,
            slow_node: None,
            stalled_store: None,
            traffic: Default::default(),
            nodes: (0..NODES).map(Node::new).collect(),
            connections: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
        };
        world.run(2.0);
        world.assert_at_rest();
        world
    }

    /// Gives every node these ontologies and protocols.
    pub fn declare(&mut self, declarations: &str) {
        for node in &mut self.nodes {
            node.facilitator.set_declarations(declarations.parse().unwrap());
        }
    }

    /// A random number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.random.usize(..bound)
    }

    /// Moves time on by one tick. Each task of each node may or may not get its turn.
    pub fn step(&mut self) {
        self.now = self.now + TICK;
        let now = self.now;
        self.nats.expire_leases(now);
        let first = self.below(NODES);
        for index in (first..first + NODES).map(|index| index % NODES) {
            let [claims, stores, receives] = [(); 3].map(|()| self.below(4) > 0);
            let node = &mut self.nodes[index];
            if node.health == Health::Dead {
                continue;
            }
            node.facilitator.advance(now);
            if node.health == Health::Up && now >= node.next_renewal {
                node.renew_lease(&mut self.nats, now);
                node.follow_durables(&self.nats);
            }
            if claims {
                node.run_claims(&mut self.nats, now);
            }
            if stores && self.store != Store::Stalled && self.stalled_store != Some(index) {
                node.run_store(&mut self.nats, self.store, now);
            }
            if receives && self.slow_node != Some(index) {
                for frame in node.frames.drain(..) {
                    node.facilitator.node().handle_frame(&frame, now);
                }
            }
            self.publish_frames(index);
            self.collect_mail(index);
        }
    }

    fn publish_frames(&mut self, from: usize) {
        for (to, frame) in self.nodes[from].facilitator.node().poll_frames(FRAME_BYTES, self.now).0
        {
            let to: usize = to.parse().unwrap();
            self.traffic[to].extend(&frame);
            let is_linked = [from, to].iter().all(|node| self.nodes[*node].health == Health::Up);
            if is_linked && self.below(100) >= self.loss {
                self.nodes[to].frames.push_back(frame);
            }
        }
    }

    fn collect_mail(&mut self, node: usize) {
        let facilitator = &mut self.nodes[node].facilitator;
        let mut closed = Vec::new();
        while let Some(effect) = facilitator.poll_effect() {
            if let Effect::Close(id) = effect {
                closed.push(id);
            }
        }
        for connection in self.connections.iter_mut().filter(|each| each.node == node) {
            while connection.is_open
                && connection.is_reading
                && let Some(message) = facilitator.take_mail(connection.id)
            {
                connection.inbox.push_back(message);
            }
            if closed.contains(&connection.id) {
                connection.is_open = false;
                facilitator.disconnect(connection.id, self.now);
            }
        }
    }

    pub fn run(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while self.now < end {
            self.step();
        }
    }

    pub fn seconds_since(&self, start: Timestamp) -> f64 {
        self.now.since(start).as_secs_f64()
    }

    /// The node stops without a word to anyone.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node].health = Health::Dead;
    }

    /// The node loses its connection to NATS, and knows it.
    pub fn cut_off(&mut self, node: usize) {
        let node = &mut self.nodes[node];
        node.health = Health::CutOff;
        node.frames.clear();
        node.facilitator.node().isolate(self.now);
    }

    pub fn reconnect(&mut self, node: usize) {
        self.nodes[node].health = Health::Up;
        self.nodes[node].next_renewal = self.now;
    }

    /// NATS stops hearing from the node, which is not told.
    pub fn cut_off_silently(&mut self, node: usize) {
        self.nodes[node].health = Health::CutOff;
    }

    pub fn connect(&mut self, node: usize) -> Client {
        let id = self.nodes[node].facilitator.connect(Peer::InProcess);
        self.connections.push(Connection {
            node,
            id,
            inbox: VecDeque::new(),
            is_open: true,
            is_reading: true,
        });
        Client(self.connections.len() - 1)
    }

    /// Connects, sends `(register :name NAME_AND_OPTIONS)`, and waits for the receipt.
    #[track_caller]
    pub fn register(&mut self, node: usize, name_and_options: &str) -> Client {
        let client = self.connect(node);
        self.confirm(client, &format!("(register :name {name_and_options})"));
        client
    }

    pub fn disconnect(&mut self, client: Client) {
        let connection = &mut self.connections[client.0];
        connection.is_open = false;
        self.nodes[connection.node].facilitator.disconnect(connection.id, self.now);
    }

    /// While a client does not read, its mail waits in its mailbox.
    pub fn set_reading(&mut self, client: Client, is_reading: bool) {
        self.connections[client.0].is_reading = is_reading;
    }

    pub fn is_open(&self, client: Client) -> bool {
        self.connections[client.0].is_open
    }

    pub fn send(&mut self, client: Client, text: &str) {
        let Connection { node, id, .. } = self.connections[client.0];
        self.nodes[node].facilitator.handle(id, text.parse().unwrap(), self.now);
    }

    /// Sends a message with a `:receipt`, and waits for that.
    #[track_caller]
    pub fn confirm(&mut self, client: Client, text: &str) {
        self.send(client, &format!("{} :receipt confirmed)", &text[..text.len() - 1]));
        self.expect(client, "(reply :in-reply-to confirmed :content (accepted))");
    }

    /// Sends a request to the facilitator, and waits for the reply.
    #[track_caller]
    pub fn request(&mut self, client: Client, content: &str) -> Message {
        let request = format!("(request :receiver facilitator :reply-with rq :content {content})");
        self.send(client, &request);
        self.expect(client, "(reply :in-reply-to rq)")
    }

    /// Replies to `question`. `reply` is a message without `:receiver` and `:in-reply-to`.
    pub fn reply(&mut self, client: Client, question: &Message, reply: &str) {
        let (asker, label) = (question.sender(), question.id());
        let begun = &reply[..reply.len() - 1];
        self.send(client, &format!("{begun} :receiver {asker} :in-reply-to {label})"));
    }

    /// The client's next message. Time moves on only until it comes.
    #[track_caller]
    pub fn next(&mut self, client: Client) -> Message {
        let start = self.now;
        self.collect_mail(self.connections[client.0].node);
        loop {
            if let Some(message) = self.connections[client.0].inbox.pop_front() {
                return message;
            }
            assert!(self.seconds_since(start) < 40.0, "no message came");
            self.step();
        }
    }

    /// The client's next message, which has to [fit](assert_fits) `pattern`.
    #[track_caller]
    pub fn expect(&mut self, client: Client, pattern: &str) -> Message {
        let message = self.next(client);
        assert_fits(&message, pattern);
        message
    }

    /// All the mail that the client has now. Time stands still.
    pub fn take_mail(&mut self, client: Client) -> Vec<Message> {
        self.collect_mail(self.connections[client.0].node);
        self.connections[client.0].inbox.drain(..).collect()
    }

    /// Asserts that none of these clients gets anything within a second.
    #[track_caller]
    pub fn expect_silence(&mut self, clients: &[Client]) {
        self.run(1.0);
        for client in clients {
            if let Some(message) = self.take_mail(*client).first() {
                panic!("expected nothing, but got {message}");
            }
        }
    }

    /// For each node that is up, the node on which it believes this agent to be.
    pub fn locate(&self, name: &str) -> Vec<Option<usize>> {
        let locate = |node: &Node| {
            let agents = node.facilitator.agents();
            agents.into_iter().find(|agent| agent.name.as_str() == name)?.node?.parse().ok()
        };
        self.nodes.iter().filter(|node| node.health == Health::Up).map(locate).collect()
    }

    /// Asserts that the living nodes are in touch, and that no question, receipt or frame is pending.
    #[track_caller]
    pub fn assert_at_rest(&mut self) {
        self.run(1.0);
        // A heartbeat may be on its way.
        let is_quiet =
            |node: &mut Node| node.health == Health::Dead || node.facilitator.node().is_in_step();
        for _ in 0..50 {
            if !self.nodes.iter_mut().all(is_quiet) {
                self.step();
            }
        }
        let living: Vec<_> =
            self.nodes.iter_mut().filter(|node| node.health != Health::Dead).collect();
        let count = living.len();
        for Node { index, facilitator, .. } in living {
            let known = facilitator.snapshot().nodes();
            assert_eq!(known.len(), count, "node {index} knows of {known:?}");
            assert!(known.iter().all(|node| node.is_up), "node {index} knows of {known:?}");
            assert!(facilitator.node().is_in_step(), "node {index} is not in step");
            let open = facilitator.open_questions(1);
            assert!(open.is_empty(), "node {index} still has {open:?}");
            for connection in self.connections.iter().filter(|each| each.node == *index) {
                assert!(
                    !facilitator.transport(connection.id).awaits_receipts(),
                    "node {index} owes a receipt"
                );
            }
        }
    }
}
