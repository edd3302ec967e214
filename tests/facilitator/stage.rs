//! Plays a dialogue, one step a line:
//!
//! - `agents a b` connects and registers each;
//! - `a> MESSAGE` has a send it, and `a leaves` closes a's connection;
//! - `a< PATTERN` takes a's next message, which must have that verb and those parameters;
//! - `a quiet` checks that a has no mail, as is done for everyone at the end;
//! - `a closed` checks that the facilitator has closed a's connection;
//! - `wait SECONDS` moves time on.
//!
//! `LABEL` in a message stands for the label of the last message that its sender took.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use kqml::facilitator::{ConnectionId, Effect, Facilitator, Pause, Peer, Settings};
use kqml::syntax::{Event, Reader};
use kqml::{Filter, Message, Timestamp};

pub struct Stage {
    pub facilitator: Facilitator,
    pub now: Timestamp,
    pub peer: Peer,
    connections: BTreeMap<String, ConnectionId>,
    labels: BTreeMap<String, String>,
}

pub fn play(script: &str) {
    Stage::new(|_| {}).play(script).finish();
}

impl Stage {
    pub fn new(change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        change(&mut settings);
        Stage {
            facilitator: Facilitator::new(settings),
            now: Timestamp::UNIX_EPOCH,
            peer: Peer::Remote(IpAddr::V4(Ipv4Addr::LOCALHOST)),
            connections: BTreeMap::new(),
            labels: BTreeMap::new(),
        }
    }

    pub fn connection(&mut self, name: &str) -> ConnectionId {
        *self.connections.entry(name.into()).or_insert_with(|| self.facilitator.connect(self.peer))
    }

    pub fn send(&mut self, name: &str, text: &str) -> Option<Pause> {
        let from = self.connection(name);
        let mut reader = Reader::socket();
        reader.feed(
            text.replace("LABEL", self.labels.get(name).map_or("", String::as_str)).as_bytes(),
        );
        reader.finish();
        match reader.last().expect(text) {
            Event::Message(message) => self.facilitator.handle(from, message, self.now),
            Event::Diagnostic(error) => self.facilitator.reject(from, &error, self.now),
            other => panic!("{other:?}"),
        }
    }

    pub fn take(&mut self, name: &str) -> Option<Message> {
        let connection = self.connection(name);
        let message = self.facilitator.take_mail(connection)?;
        self.labels.insert(name.into(), message.id().into());
        Some(message)
    }

    pub fn play(&mut self, script: &str) -> &mut Self {
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match line.split_once(' ').expect(line) {
                ("agents", names) => {
                    names
                        .split(' ')
                        .for_each(|name| _ = self.send(name, &format!("(register :name {name})")));
                }
                ("wait", seconds) => {
                    self.now = self.now + Duration::from_secs_f64(seconds.parse().unwrap());
                    self.facilitator.advance(self.now);
                }
                (name, "leaves") => {
                    self.facilitator.disconnect(self.connections.remove(name).unwrap(), self.now)
                }
                (name, "quiet") => assert_eq!(self.take(name), None, "at `{line}`"),
                (name, "closed") => {
                    let connection = self.connection(name);
                    let mut effects = std::iter::from_fn(|| self.facilitator.poll_effect());
                    assert!(effects.any(
                        |effect| matches!(effect, Effect::Close(closed) if closed == connection)
                    ));
                }
                (head, text) => match head.split_at(head.len() - 1) {
                    (name, ">") => _ = self.send(name, text),
                    (name, "<") => {
                        let got = self.take(name).unwrap_or_else(|| panic!("no mail at `{line}`"));
                        let wanted: Filter = text.replacen(' ', " &key ", 1).parse().unwrap();
                        assert!(wanted.matches(&got), "at `{line}` came {got}");
                    }
                    _ => panic!("not a step: {line}"),
                },
            }
        }
        self
    }

    pub fn finish(&mut self) {
        for name in self.connections.keys().cloned().collect::<Vec<_>>() {
            assert_eq!(self.take(&name), None, "{name} has more mail");
        }
    }
}
