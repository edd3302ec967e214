//! Drives the facilitator as a server would, and records all that is sent and received.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use kqml::facilitator::{ConnectionId, Effect, Facilitator, Peer, Settings};
use kqml::syntax::{Event, Reader};
use kqml::{Message, Timestamp};
use kqml_fuzz::fed;

use super::compose::{self, Bound, Draft, GROUP, NAMES, TOKEN};

#[derive(Debug)]
pub struct Client {
    id: ConnectionId,
    /// All that it has read, in order.
    pub mail: Vec<Message>,
    /// Its input ended before the run did, so its questions were dropped.
    pub left_early: bool,
    /// It was closed with mail that it had not read.
    pub lost_mail: bool,
    is_woken: bool,
    may_have_pipe: bool,
}

#[derive(Debug)]
pub struct Sent {
    pub draft: Draft,
    pub client: usize,
    /// No two steps have the same time, so a notice's timestamp says which step caused it.
    pub at: Timestamp,
    /// It added to the count of unwanted messages, or of late replies.
    pub was_unwanted: bool,
    pub was_late: bool,
    pub may_be_piped: bool,
    pub is_for_group: bool,
    /// It is addressed to an asker who was waiting for its sender under that label.
    pub was_awaited: bool,
    /// Changes whenever a name may have changed hands.
    pub era: usize,
}

#[derive(Debug, Default)]
pub struct Record {
    pub clients: Vec<Client>,
    /// By number.
    pub sent: Vec<Sent>,
    /// Who sent unreadable text, and when.
    pub garbled: Vec<(usize, Timestamp)>,
    /// The numbers of the messages that were read, or left behind as dead letters.
    pub delivered: BTreeSet<usize>,
}

pub fn number_of(message: &Message) -> Option<usize> {
    message.performative().get("%n")?.as_str().parse().ok()
}

fn assert_no_token(message: &Message) {
    assert!(!message.performative().as_str().contains(TOKEN), "a token got out in {message}");
}

pub struct World {
    facilitator: Facilitator,
    now: Timestamp,
    /// The client that plays each of `NAMES`.
    seats: [usize; NAMES.len()],
    era: usize,
    record: Record,
}

impl World {
    /// All but the last seat start with a name.
    pub fn new(settings: Settings) -> Self {
        let mut world = World {
            facilitator: Facilitator::new(settings),
            now: Timestamp::UNIX_EPOCH,
            seats: [0; NAMES.len()],
            era: 0,
            record: Record::default(),
        };
        (0..NAMES.len()).for_each(|seat| world.connect(seat, seat + 1 < NAMES.len()));
        world
    }

    fn client(&mut self, seat: usize) -> &mut Client {
        &mut self.record.clients[self.seats[seat]]
    }

    fn connect(&mut self, seat: usize, registers: bool) {
        self.seats[seat] = self.record.clients.len();
        self.record.clients.push(Client {
            id: self.facilitator.connect(Peer::Remote(Ipv4Addr::LOCALHOST.into())),
            mail: Vec::new(),
            left_early: false,
            lost_mail: false,
            is_woken: false,
            may_have_pipe: false,
        });
        if registers {
            let text = format!("(register :name {} :group {GROUP} :token {TOKEN})", NAMES[seat]);
            self.send(seat, |_| Draft { text, verb: "register", ..Draft::default() });
        }
    }

    pub fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
        self.facilitator.advance(self.now);
        self.take_effects();
    }

    fn step(&mut self) {
        self.wait(Duration::from_micros(1));
    }

    fn take_effects(&mut self) {
        while let Some(effect) = self.facilitator.poll_effect() {
            let mut clients = self.record.clients.iter_mut();
            match effect {
                Effect::Mail(id) => clients.find(|each| each.id == id).unwrap().is_woken = true,
                Effect::Close(id) => {
                    clients.find(|each| each.id == id).unwrap().left_early = true;
                    self.era += 1;
                }
                Effect::Passed(trace) => assert_no_token(&trace.message),
                Effect::Control(..) => panic!("a connection was given control"),
                _ => {}
            }
        }
    }

    pub fn send(&mut self, seat: usize, compose: impl FnOnce(usize) -> Draft) {
        if self.client(seat).left_early {
            return;
        }
        self.step();
        let draft = compose(self.record.sent.len());
        let message: kqml::Performative = draft.text.parse().expect(&draft.text);
        let was_awaited = self.is_awaited(&message);
        let is_for_group = draft.bound == Bound::Name(GROUP.into())
            && self.facilitator.agents().iter().all(|agent| agent.name != GROUP);
        self.era += usize::from(draft.verb.ends_with("register"));
        self.client(seat).may_have_pipe |= draft.verb == "pipe";
        let counts = |world: &Self| {
            (world.facilitator.stats().unwanted(), world.facilitator.stats().late_replies())
        };
        let (id, before) = (self.client(seat).id, counts(self));
        self.facilitator.handle(id, message, self.now);
        let sent = Sent {
            draft,
            client: self.seats[seat],
            at: self.now,
            was_unwanted: counts(self).0 > before.0,
            was_late: counts(self).1 > before.1,
            may_be_piped: self.client(seat).may_have_pipe,
            is_for_group,
            was_awaited,
            era: self.era,
        };
        self.record.sent.push(sent);
        self.take_effects();
    }

    fn is_awaited(&self, answer: &kqml::Performative) -> bool {
        let [Some(label), Some(sender), Some(asker)] =
            ["in-reply-to", "sender", "receiver"].map(|key| Some(answer.get(key)?.text()))
        else {
            return false;
        };
        self.facilitator.open_questions(usize::MAX).iter().any(|open| {
            open.label == *label
                && open.asker == *asker
                && open.waiting_for.iter().any(|name| *name == *sender)
        })
    }

    /// Answers one of the last questions that this seat has read.
    pub fn reply(&mut self, seat: usize, choices: [u8; 6]) {
        let mail = self.client(seat).mail.iter().rev();
        let mut questions = mail.filter(|each| each.performative().get("reply-with").is_some());
        let Some(question) = questions.nth(usize::from(choices[5] % 4)).cloned() else { return };
        let label = question.performative().get("reply-with").unwrap().as_str();
        let sender = NAMES.into_iter().find(|name| question.recipient() == Some(name));
        let asked = (&question, label, sender.unwrap_or(NAMES[seat]));
        self.send(seat, |number| compose::answer(number, asked, choices));
    }

    pub fn send_raw(&mut self, seat: usize, text: &[u8]) {
        if text.contains(&b'%') {
            return;
        }
        self.era += 1;
        self.client(seat).may_have_pipe = true;
        for event in fed(Reader::socket(), text) {
            if self.client(seat).left_early {
                return;
            }
            self.step();
            let id = self.client(seat).id;
            match event {
                Event::Message(message) => _ = self.facilitator.handle(id, message, self.now),
                Event::Diagnostic(error) => {
                    self.facilitator.reject(id, &error, self.now);
                    self.record.garbled.push((self.seats[seat], self.now));
                }
                _ => {}
            }
            self.take_effects();
        }
    }

    pub fn read(&mut self, seat: usize, most: usize) {
        let client = &mut self.record.clients[self.seats[seat]];
        for _ in 0..most {
            let Some(message) = self.facilitator.take_mail(client.id) else {
                client.is_woken = false;
                break;
            };
            assert!(client.is_woken, "no effect announced {message}");
            assert_no_token(&message);
            self.record.delivered.extend(number_of(&message));
            // A connection that is closed to free memory loses its mail, and is told so.
            client.lost_mail |= message.sender() == "facilitator"
                && message.to_string().contains("among those that hold the most");
            client.mail.push(message);
        }
        self.take_effects();
    }

    pub fn hold_unfinished(&mut self, seat: usize, bytes: usize) {
        self.step();
        let id = self.client(seat).id;
        self.facilitator.hold_unfinished(id, bytes);
        self.take_effects();
    }

    pub fn stop(&mut self) {
        self.step();
        self.facilitator.fail_open_questions(self.now);
        assert!(self.facilitator.open_questions(1).is_empty());
        self.take_effects();
    }

    pub fn end_input(&mut self, seat: usize) {
        self.step();
        self.era += 1;
        self.client(seat).left_early = true;
        let id = self.client(seat).id;
        self.facilitator.end_input(id, self.now);
        self.take_effects();
    }

    fn disconnect(&mut self, seat: usize) {
        let id = self.client(seat).id;
        self.facilitator.disconnect(id, self.now);
        for letter in self.facilitator.dead_letters() {
            assert_no_token(&letter.message);
            let number = number_of(&letter.message).filter(|_| letter.reason == "disconnected");
            self.record.delivered.extend(number);
        }
        self.take_effects();
    }

    pub fn reconnect(&mut self, seat: usize, registers: bool) {
        self.end_input(seat);
        let has_mail = self.client(seat).is_woken;
        self.client(seat).lost_mail |= has_mail;
        self.disconnect(seat);
        self.connect(seat, registers);
    }

    /// Lets every deadline pass, has everyone read and leave, and checks that nothing is held.
    pub fn finish(mut self) -> Record {
        self.wait(Duration::from_secs(100_000));
        (0..NAMES.len()).for_each(|seat| self.read(seat, usize::MAX));
        (0..NAMES.len()).for_each(|seat| self.disconnect(seat));
        let facilitator = &mut self.facilitator;
        assert!(facilitator.agents().is_empty() && facilitator.open_breakers().is_empty());
        assert_eq!(facilitator.next_deadline(), None);
        let probe = facilitator.connect(Peer::InProcess);
        let request = "(request :receiver facilitator :reply-with r :content (stats))";
        facilitator.handle(probe, request.parse().unwrap(), self.now);
        let stats = facilitator.take_mail(probe).unwrap();
        let held = ["connections", "open-questions", "held-bytes"]
            .map(|key| stats.content_expr().unwrap().get(key).unwrap().as_str());
        assert_eq!(held, ["1", "0", "0"], "{stats}");
        self.record
    }
}
