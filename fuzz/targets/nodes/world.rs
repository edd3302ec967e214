//! The node under test, with three agents of its own and two peers.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use kqml::Message;
use kqml::facilitator::{self, ConnectionId, Effect, Settings};
use kqml::fuzzing::FuzzNode;
use kqml::message::Ids;
use kqml::syntax::{Event, Reader};
use kqml_fuzz::fed;

use super::peer::Peer;

const REGISTRATIONS: [&str; 3] =
    ["(register :name a :group g)", "(register :name b :group g)", "(register :name d :durable t)"];

/// The first peer's snapshot. It has one agent, `r`.
const SNAPSHOT: &str = concat!(
    r#"[{"agent":{"name":"r","claim":1,"tenure":"registered","groups":["g"],"conversations":[],"#,
    r#""is_tap":false,"is_durable":false,"is_whole":true}},{"whole":{"address":"there"}}]"#,
    "\n"
);

/// What each agent says before the fuzzed steps. It leaves the questions `q1` to `q3` open.
const OPENINGS: [&str; 3] = [
    "(ask-one :receiver r :reply-with q1 :content (p ?x))
     (ask-all :receiver g :reply-with q2 :timeout 5 :content (p ?x))",
    "(subscribe :reply-with s :content (tell :topic t)) (advertise :content (ask-one :content (p ?x)))",
    "(subscribe :content (tell :topic t)) (ask-one :receiver r :reply-with q3 :content (p ?x))",
];

/// Long enough for the node to give up on an ack, which a reply may be waiting for, and to trust a
/// list of leases again after an outage.
const PAUSE: Duration = Duration::from_secs(13);

pub struct World {
    node: FuzzNode,
    peers: [Peer; 2],
    agents: Vec<ConnectionId>,
    /// The connections that the node has not closed, each with the mail that it has read.
    open: Vec<(ConnectionId, Vec<Message>)>,
}

impl World {
    pub fn new() -> Self {
        let mut settings = Settings::default();
        settings.ids = Ids::seeded(0);
        let mut world = World {
            node: FuzzNode::new("n", settings),
            peers: ["p", "q"].map(Peer::new),
            agents: Vec::new(),
            open: Vec::new(),
        };
        world.agents = REGISTRATIONS.map(|text| world.connect(text)).into();
        world.send_frame(0, |peer| peer.data(SNAPSHOT.as_bytes(), false));
        world.acknowledge_all();
        for (agent, text) in OPENINGS.iter().enumerate() {
            world.say(agent, text.as_bytes());
        }
        world.acknowledge_all();
        assert_eq!(world.node.facilitator.open_questions(9).len(), 3);
        world
    }

    /// Has the first peer acknowledge all that it has been sent.
    fn acknowledge_all(&mut self) {
        while self.peers[0].owes_acks() {
            self.send_frame(0, |peer| peer.ack(b""));
        }
    }

    /// Lets the node finish its work, and takes all that comes out of it.
    fn settle(&mut self) {
        for round in 0.. {
            assert!(round < 1000, "the node never comes to rest");
            let was_busy = self.node.run_tasks();
            for (to, sent) in self.node.poll_frames() {
                if let Some(peer) = self.peers.iter_mut().find(|peer| peer.id == to) {
                    peer.hear(sent);
                }
            }
            if !self.read_mail() && !was_busy {
                return;
            }
        }
    }

    /// Returns whether there was any mail, or any connection to close.
    fn read_mail(&mut self) -> bool {
        let mut was_busy = false;
        for (id, mail) in &mut self.open {
            while let Some(message) = self.node.facilitator.take_mail(*id) {
                mail.push(message);
                was_busy = true;
            }
        }
        while let Some(effect) = self.node.facilitator.poll_effect() {
            if let Effect::Close(id) = effect {
                self.disconnect(id);
                was_busy = true;
            }
        }
        was_busy
    }

    fn connect(&mut self, registration: &str) -> ConnectionId {
        let id = self.node.facilitator.connect(facilitator::Peer::InProcess);
        self.open.push((id, Vec::new()));
        self.send(id, registration.as_bytes());
        id
    }

    fn disconnect(&mut self, id: ConnectionId) {
        if self.open.iter().any(|(open, _)| *open == id) {
            self.open.retain(|(open, _)| *open != id);
            self.node.facilitator.disconnect(id, self.node.now);
        }
    }

    fn send(&mut self, from: ConnectionId, text: &[u8]) {
        for event in fed(Reader::socket(), text) {
            if let Event::Message(message) = event {
                self.node.facilitator.handle(from, message, self.node.now);
            }
        }
        self.settle();
    }

    // The steps.

    pub fn send_frame(&mut self, peer: usize, compose: impl FnOnce(&mut Peer) -> Vec<u8>) {
        self.node.handle_frame(&compose(&mut self.peers[peer]));
        self.settle();
    }

    /// `text` is a name, and on the next line what is stored under it.
    pub fn store_durable(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        let (name, json) = text.split_once('\n').unwrap_or((&text, ""));
        self.node.mirror_durable(name, json.as_bytes());
        self.settle();
    }

    pub fn say(&mut self, agent: usize, text: &[u8]) {
        self.send(self.agents[agent], text);
    }

    pub fn reconnect(&mut self, agent: usize) {
        self.disconnect(self.agents[agent]);
        self.agents[agent] = self.connect(REGISTRATIONS[agent]);
    }

    pub fn wait(&mut self, duration: Duration) {
        self.node.now = self.node.now + duration;
        self.settle();
    }

    pub fn forget_peers(&mut self) {
        self.wait(PAUSE);
        self.node.forget_peers();
        for peer in &mut self.peers {
            peer.end_session();
        }
        self.settle();
    }

    /// The node loses its lease, and gets another.
    pub fn rejoin(&mut self) {
        self.node.isolate();
        self.node.renew_lease();
        self.settle();
    }

    // The checks.

    #[track_caller]
    fn assert_has_reply(&self, id: ConnectionId, label: &str, verb: &str) {
        let (_, mail) = self.open.iter().find(|(open, _)| *open == id).expect("it was closed");
        let is_reply =
            |each: &Message| each.reply_to() == Some(label) && each.performative().verb() == verb;
        assert!(mail.iter().any(is_reply), "no {verb} to {label} among {mail:?}");
    }

    /// Checks that each connection is still answered, and that two new agents can ask and answer.
    pub fn assert_agents_can_talk(&mut self, input: &[u8]) {
        // The input cannot hold its own hash, so it cannot have taken these names or this label.
        let mut hasher = DefaultHasher::new();
        input.hash(&mut hasher);
        let [asker, responder, label] = ["a", "r", "q"].map(|x| format!("{x}{}", hasher.finish()));

        // A connection may be held until a peer has acknowledged its mail, or has timed out.
        self.wait(PAUSE);
        let old: Vec<_> = self.open.iter().map(|(id, _)| *id).collect();
        let request =
            format!("(request :receiver facilitator :reply-with {label} :content (nodes))");
        for id in &old {
            self.send(*id, request.as_bytes());
        }
        let from = self.connect(&format!("(register :name {asker})"));
        let to = self.connect(&format!("(register :name {responder})"));
        self.send(from, format!("(ask-one :receiver {responder} :reply-with {label})").as_bytes());
        self.send(to, format!("(tell :in-reply-to {label} :content yes)").as_bytes());
        self.wait(PAUSE);
        for id in old {
            self.assert_has_reply(id, &label, "reply");
        }
        self.assert_has_reply(from, &label, "tell");
    }

    /// Has the peers and all agents go, and checks that nothing is held.
    pub fn finish(mut self) {
        self.forget_peers();
        while let Some((id, _)) = self.open.last() {
            self.disconnect(*id);
        }
        self.settle();
        // Only durable agents are left, and they stay until their entries are deleted.
        for agent in self.node.facilitator.agents() {
            self.node.mirror_durable(agent.name.as_str(), b"");
        }
        self.settle();
        let facilitator = &self.node.facilitator;
        let (agents, questions) = (facilitator.agents(), facilitator.open_questions(9));
        assert!(self.node.is_idle(), "something is held: {agents:?} {questions:?}");
    }
}
