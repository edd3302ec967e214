//! What carries the agents' messages.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::bus::{self, AgentHandle, BusError};
use crate::facilitator::{self, ConnectionId, Effect, Facilitator, Peer};
use crate::logs::timeline::{Record, Timeline};
use crate::{Bus, Level, Message, Name, Timestamp};

pub trait World {
    /// Whether it has groups, brokers and a clock that the test can move.
    const IS_FACILITATOR: bool;

    fn join(&mut self, name: &'static str);
    fn leave(&mut self, name: &'static str);
    /// Returns false if the sender is told on the spot that the message has not gone.
    fn send(&mut self, name: &'static str, text: &str) -> bool;
    fn take(&mut self, name: &'static str) -> Option<Message>;
    fn wait(&mut self, _: Duration) {}
}

pub struct OnBus {
    bus: Bus,
    handles: BTreeMap<&'static str, AgentHandle>,
}

impl OnBus {
    pub fn new() -> Self {
        let settings = bus::Settings { max_mailbox: 4, ..Default::default() };
        OnBus { bus: Bus::with_settings(settings), handles: BTreeMap::new() }
    }
}

impl World for OnBus {
    const IS_FACILITATOR: bool = false;

    fn join(&mut self, name: &'static str) {
        self.handles.insert(name, self.bus.join(name, Level::Operational).unwrap());
    }

    fn leave(&mut self, name: &'static str) {
        self.handles.remove(name);
    }

    fn send(&mut self, name: &'static str, text: &str) -> bool {
        match self.handles[name].send(text.parse::<Message>().unwrap()) {
            Ok(()) => true,
            Err(BusError::Undelivered(_) | BusError::Invalid(_)) => false,
            Err(other) => panic!("{text}: {other}"),
        }
    }

    fn take(&mut self, name: &'static str) -> Option<Message> {
        self.handles[name].receive()
    }
}

pub struct OnFacilitator {
    facilitator: Facilitator,
    connections: BTreeMap<&'static str, ConnectionId>,
    now: Timestamp,
    timeline: Timeline,
    history: Vec<String>,
}

impl OnFacilitator {
    pub fn new() -> Self {
        let settings =
            facilitator::Settings { trace: true, max_mailbox_bytes: 2500, ..Default::default() };
        OnFacilitator {
            facilitator: Facilitator::new(settings),
            connections: BTreeMap::new(),
            now: Timestamp::UNIX_EPOCH,
            timeline: Timeline::default(),
            history: Vec::new(),
        }
    }

    /// Has the timeline read what has passed, and compares its open questions with the facilitator's.
    fn compare(&mut self) {
        while let Some(effect) = self.facilitator.poll_effect() {
            if let Effect::Passed(trace) = effect {
                let receivers = trace.receivers();
                self.history.push(format!("{} to {receivers:?}", trace.message));
                self.timeline
                    .add(Record { is_logged: true, ..Record::new(&trace.message, &receivers) });
            }
        }
        // The facilitator lists a brokered question as its own, and no message tells of a broker's own
        // time-outs. So brokered questions, whose labels start with `b`, are left to the agents' books.
        let describe = |asker: &Name, label: &Name| {
            let is_brokered = *asker == "facilitator" || label.as_str().starts_with('b');
            (!is_brokered).then(|| format!("{asker} {label}"))
        };
        let live = self.facilitator.open_questions(usize::MAX);
        let mut live: Vec<_> =
            live.iter().filter_map(|it| describe(&it.asker, &it.label)).collect();
        let open = self.timeline.questions().filter(|question| !question.is_over());
        let mut recorded: Vec<_> = open.filter_map(|it| describe(&it.asker, &it.label)).collect();
        live.sort();
        recorded.sort();
        assert_eq!(recorded, live, "after\n{}", self.history.join("\n"));
    }
}

impl World for OnFacilitator {
    const IS_FACILITATOR: bool = true;

    fn join(&mut self, name: &'static str) {
        self.connections.insert(name, self.facilitator.connect(Peer::InProcess));
        if name.len() > 1 {
            self.send(name, &format!("(register :name {name})"));
            return;
        }
        self.send(name, &format!("(register :name {name} :group all)"));
        for verb in ["ask-one", "monitor"] {
            self.send(name, &format!("(advertise :content ({verb}))"));
        }
    }

    fn leave(&mut self, name: &'static str) {
        self.send(name, &format!("(unregister :name {name})"));
        self.facilitator.disconnect(self.connections[name], self.now);
        self.compare();
    }

    fn send(&mut self, name: &'static str, text: &str) -> bool {
        self.facilitator.handle(self.connections[name], text.parse().unwrap(), self.now);
        self.compare();
        true
    }

    fn take(&mut self, name: &'static str) -> Option<Message> {
        self.facilitator.take_mail(self.connections[name])
    }

    fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
        self.facilitator.advance(self.now);
        self.compare();
    }
}
