//! Another node. It numbers its frames correctly, so that the fuzzer can work on what is in them.

use std::collections::VecDeque;

use kqml::fuzzing::Sent;

pub struct Peer {
    pub id: &'static str,
    session: u64,
    next_frame: u64,
    /// The session of the node under test, and the last frames of its batches that await acks.
    their_session: u64,
    unacknowledged: VecDeque<u64>,
}

impl Peer {
    pub fn new(id: &'static str) -> Self {
        Peer { id, session: 1, next_frame: 0, their_session: 0, unacknowledged: VecDeque::new() }
    }

    /// Takes note of what the node under test has sent.
    pub fn hear(&mut self, sent: Sent) {
        match sent {
            Sent::Batch { session, number } => {
                if session != self.their_session {
                    self.their_session = session;
                    self.unacknowledged.clear();
                }
                self.unacknowledged.push_back(number);
            }
            Sent::Gap => self.end_session(),
        }
    }

    pub fn end_session(&mut self) {
        self.session += 1;
        self.next_frame = 0;
    }

    pub fn owes_acks(&self) -> bool {
        !self.unacknowledged.is_empty()
    }

    fn frame(&self, kind: &str, session: u64, fields: &str) -> Vec<u8> {
        let from = self.id;
        let frame = format!(r#"{{"{kind}":{{"session":{session}{fields}}}}}"#);
        format!("{{\"version\":3,\"from\":\"{from}\",\"frame\":{frame}}}\n").into()
    }

    pub fn data(&mut self, body: &[u8], has_more: bool) -> Vec<u8> {
        let fields = format!(r#","number":{},"has_more":{has_more}"#, self.next_frame);
        self.next_frame += 1;
        [&self.frame("data", self.session, &fields), body].concat()
    }

    pub fn begin_session(&mut self, snapshot: &[u8]) -> Vec<u8> {
        self.end_session();
        self.data(snapshot, false)
    }

    /// Acknowledges the oldest batch. `lists` is the inside of the list of refusals, then a `|`,
    /// then the inside of the list of congested agents.
    pub fn ack(&mut self, lists: &[u8]) -> Vec<u8> {
        let lists = String::from_utf8_lossy(lists);
        let (refused, congested) = lists.split_once('|').unwrap_or((&lists, ""));
        let number = self.unacknowledged.pop_front().unwrap_or_default();
        let fields =
            format!(r#","number":{number},"refused":[{refused}],"congested":[{congested}]"#);
        self.frame("ack", self.their_session, &fields)
    }

    pub fn gap(&self) -> Vec<u8> {
        self.frame("gap", self.their_session, "")
    }
}
