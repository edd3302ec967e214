//! Agents that act at random, and keep books.
//!
//! Each question has a number, which is its content and is repeated by each reply that is meant for it.
//! An asker uses a label again as soon as it has heard the last question under it end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;

use super::worlds::World;
use crate::conversation::{Ending, FACILITATOR, read_summary};
use crate::{Message, Verb};

const ASKERS: [&str; 2] = ["ann", "abe"];
const RESPONDERS: [&str; 3] = ["x", "y", "z"];

/// A question, as its asker knows it.
#[derive(Debug)]
struct Asked {
    number: u64,
    verb: &'static str,
    is_round: bool,
    /// Whether one responder's `sorry` or `error` ends it, though others may have it too.
    is_shared: bool,
    /// The rows that have come from each responder.
    rows: BTreeMap<String, u64>,
}

pub struct Agents<W> {
    world: W,
    random: Rng,
    last_number: u64,
    /// The open questions, by asker and label.
    open: BTreeMap<(&'static str, String), Asked>,
    /// The questions that each responder has read and not finished.
    owed: BTreeMap<&'static str, Vec<Message>>,
    /// How many rows each responder has sent for each question.
    rows_sent: BTreeMap<(&'static str, u64), u64>,
    /// The questions whose askers have been told of a time-out, and those whose other replies may pass.
    timed_out: BTreeSet<u64>,
    shared: BTreeSet<u64>,
    /// The numbers of the `tell`s that have neither been read nor reported.
    in_flight: BTreeSet<u64>,
    seen: BTreeSet<String>,
    history: Vec<String>,
}

fn number_at(message: &Message, index: usize) -> u64 {
    message.content_expr().and_then(|content| content.item(index)?.as_u64()).unwrap()
}

impl<W: World> Agents<W> {
    pub fn new(mut world: W, seed: u64) -> Self {
        for name in ASKERS.into_iter().chain(RESPONDERS) {
            world.join(name);
        }
        Agents {
            world,
            random: Rng::with_seed(seed),
            last_number: 0,
            open: BTreeMap::new(),
            owed: BTreeMap::new(),
            rows_sent: BTreeMap::new(),
            timed_out: BTreeSet::new(),
            shared: BTreeSet::new(),
            in_flight: BTreeSet::new(),
            seen: BTreeSet::new(),
            history: Vec::new(),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn send(&mut self, name: &'static str, text: String) -> bool {
        let has_gone = self.world.send(name, &text);
        self.history.push(format!("{name}> {text}"));
        has_gone
    }

    #[track_caller]
    fn check(&self, holds: bool, rule: &str) {
        assert!(holds, "{rule}, after\n{}", self.history.join("\n"));
    }

    pub fn step(&mut self) {
        let (asker, responder) = (self.pick(&ASKERS), self.pick(&RESPONDERS));
        match self.random.u32(..100) {
            0..14 => self.ask(asker, responder),
            14..22 => self.tell(asker, responder),
            22..40 => self.read_questions(responder),
            40..78 => self.reply(responder),
            78..84 => self.read_replies(asker),
            84..88 => self.call_off(asker),
            88..91 => self.meddle(asker),
            91..94 => self.leave(responder),
            _ => {
                self.history.push("wait 3".into());
                self.world.wait(Duration::from_secs(3));
            }
        }
    }

    // Askers.

    fn ask(&mut self, asker: &'static str, responder: &'static str) {
        self.read_replies(asker);
        let mut verb = self.pick(&["ask-one", "achieve", "stream-all", "monitor"]);
        let way = self.random.u32(..if W::IS_FACILITATOR { 8 } else { 5 });
        let label = self.pick(if way < 6 { &["p", "q"] } else { &["b1", "b2"] });
        if self.open.contains_key(&(asker, label.into())) {
            return;
        }
        let timeout =
            self.pick(&["", if W::IS_FACILITATOR { ":timeout 5" } else { ":timeout 3600" }]);
        self.last_number += 1;
        let (number, head) = (self.last_number, format!(":reply-with {label} {timeout}"));
        let (text, is_round) = match way {
            0..4 => (format!("({verb} :receiver {responder} {head} :content ({number}))"), false),
            4 => {
                verb = self.pick(&["ask-all", "stream-all"]);
                // On a bus, the other asker is asked too.
                (format!("({verb} :reply-with {label} :timeout 3600 :content ({number}))"), true)
            }
            5 => {
                verb = "ask-one";
                (format!("({verb} :receiver all {head} :content ({number}))"), !timeout.is_empty())
            }
            _ => {
                verb = self.pick(&["ask-one", "stream-all", "monitor"]);
                let broker = self.pick(&["broker-one", "broker-all"]);
                let is_round = broker == "broker-all" || verb == "stream-all";
                (format!("({broker} {head} :content ({verb} :content ({number})))"), is_round)
            }
        };
        let is_shared = way == 5 && !is_round;
        if is_shared {
            self.shared.insert(number);
        }
        let asked = Asked { number, verb, is_round, is_shared, rows: BTreeMap::new() };
        self.open.insert((asker, label.into()), asked);
        self.send(asker, text);
    }

    fn tell(&mut self, sender: &'static str, receiver: &'static str) {
        self.last_number += 1;
        let number = self.last_number;
        if self.send(
            sender,
            format!("(tell :receiver {receiver} :reply-with t{number} :content ({number}))"),
        ) {
            self.in_flight.insert(number);
        }
    }

    fn call_off(&mut self, asker: &'static str) {
        self.read_replies(asker);
        let label = self.pick(&["p", "q", "b1", "b2"]);
        if self.open.remove(&(asker, label.into())).is_some() {
            let verb = self.pick(&["cancel", "discard", "unachieve"]);
            self.send(asker, format!("({verb} :in-reply-to {label})"));
            self.seen.insert("called-off".into());
        }
    }

    /// One asker answers the other's question, which it was not asked.
    fn meddle(&mut self, meddler: &'static str) {
        let asker = if meddler == "ann" { "abe" } else { "ann" };
        if self.open.get(&(asker, "p".into())).is_some_and(|asked| !asked.is_round) {
            let verb = self.pick(&["tell", "sorry", "error", "eos"]);
            self.send(meddler, format!("({verb} :receiver {asker} :in-reply-to p :content (0 0))"));
            self.seen.insert("bystander".into());
        }
    }

    fn read_replies(&mut self, asker: &'static str) {
        while let Some(reply) = self.world.take(asker) {
            self.history.push(format!("{asker}< {reply}"));
            match reply.reply_to() {
                _ if ASKERS.contains(&reply.sender()) => self.hear_other_asker(asker, &reply),
                Some(label) if label.starts_with('t') => {
                    let was_in_flight = self.in_flight.remove(&label[1..].parse().unwrap());
                    self.check(was_in_flight, "a message is reported only if it was not delivered");
                    self.seen.insert("mail-returned".into());
                }
                Some(label) => self.hear_reply(asker, label, &reply),
                None => {}
            }
        }
    }

    fn hear_other_asker(&mut self, asker: &'static str, message: &Message) {
        if message.is_question() {
            self.send(asker, message.reply("sorry").build().unwrap().to_string());
        }
    }

    fn hear_reply(&mut self, asker: &'static str, label: &str, reply: &Message) {
        let text = reply.performative();
        let responder = text.get("from").map_or(reply.sender(), |name| name.as_str()).to_owned();
        let key = (asker, label.to_owned());
        if responder == FACILITATOR {
            let asked = self.open.remove(&key);
            self.check(asked.is_some(), "a question ends once");
            return self.hear_end(&asked.unwrap(), reply);
        }
        let number = number_at(reply, 0);
        let Some(asked) = self.open.get_mut(&key).filter(|asked| asked.number == number) else {
            // Once one member of a group has settled a question, the others' replies are plain mail.
            let is_spare = self.shared.contains(&number) && !self.open.contains_key(&key);
            return self.check(is_spare, "a reply comes only while its own question is open");
        };
        if text.get("from").is_some() {
            self.seen.insert("brokered".into());
        }
        let has_many = matches!(asked.verb, "stream-all" | "monitor");
        let rows = asked.rows.entry(responder).or_default();
        let is_in_order = reply.verb() != Verb::Tell || number_at(reply, 1) == *rows;
        if reply.verb() == Verb::Tell {
            *rows += 1;
            let kind = match asked.verb {
                "stream-all" => "row",
                "monitor" => "update",
                _ => "answer",
            };
            self.seen.insert(kind.into());
        }
        if !asked.is_round && (reply.verb() != Verb::Tell || !has_many || asked.is_shared) {
            let asked = self.open.remove(&key).unwrap();
            if reply.verb() == Verb::Eos {
                self.check_whole(&asked, text.get("from").map_or(reply.sender(), |it| it.as_str()));
            }
        }
        self.check(is_in_order, "no row is missing before another");
    }

    fn hear_end(&mut self, asked: &Asked, notice: &Message) {
        let reason = notice.performative().get("reason").map(|reason| reason.as_str());
        self.seen.extend(reason.map(String::from));
        if reason == Some("timeout") {
            self.timed_out.insert(asked.number);
        }
        for (name, ending) in read_summary(notice).unwrap_or_default() {
            if ending == Ending::Answered {
                self.check_whole(asked, name.as_str());
            }
        }
    }

    fn check_whole(&self, asked: &Asked, responder: &str) {
        let sent = self.rows_sent.iter().find(|(key, _)| **key == (responder, asked.number));
        let is_whole =
            sent.map_or(0, |(_, rows)| *rows) == asked.rows.get(responder).copied().unwrap_or(0);
        self.check(is_whole, "what looks whole has all its rows");
    }

    // Responders.

    fn read_questions(&mut self, responder: &'static str) {
        while let Some(message) = self.world.take(responder) {
            self.history.push(format!("{responder}< {message}"));
            if message.is_question() {
                let is_late = self.timed_out.contains(&number_at(&message, 0));
                self.check(!is_late, "a question that has timed out is not delivered");
                if message.id().contains('~') {
                    self.seen.insert("relabelled".into());
                }
                self.owed.entry(responder).or_default().push(message);
            } else if message.verb() == Verb::Tell {
                let was_in_flight = self.in_flight.remove(&number_at(&message, 0));
                self.check(was_in_flight, "a message is delivered once, and then not reported");
            } else if let Some(reason) = message.performative().get("reason") {
                self.seen.insert(reason.as_str().into());
            }
        }
    }

    /// Replies to any question that it owes, even one that has ended or been called off.
    fn reply(&mut self, responder: &'static str) {
        let Some(owed) = self.owed.get_mut(responder).filter(|owed| !owed.is_empty()) else {
            return;
        };
        let at = self.random.usize(..owed.len());
        let question = owed[at].clone();
        let has_many = matches!(question.verb(), Verb::StreamAll | Verb::Monitor);
        let verbs = [
            "tell",
            "tell",
            "tell",
            "tell",
            "sorry",
            "error",
            if has_many { "eos" } else { "tell" },
        ];
        let verb = verbs[self.random.usize(..verbs.len())];
        if verb != "tell" || !has_many {
            owed.remove(at);
        }
        let number = number_at(&question, 0);
        let rows = self.rows_sent.entry((responder, number)).or_default();
        let content = format!("({number} {rows})");
        *rows += u64::from(verb == "tell");
        // A refusal that names no receiver goes to the oldest asker, which may be another.
        let names_asker =
            verb != "tell" || self.shared.contains(&number) || self.random.u32(..4) > 0;
        let receiver =
            if names_asker { format!(":receiver {}", question.sender()) } else { String::new() };
        let label = question.id();
        self.send(
            responder,
            format!("({verb} {receiver} :in-reply-to {label} :content {content})"),
        );
    }

    /// It comes back at once, and still remembers what it was asked.
    fn leave(&mut self, responder: &'static str) {
        self.history.push(format!("{responder} leaves"));
        self.world.leave(responder);
        self.world.join(responder);
    }

    /// Has everyone leave, and checks that nothing is left over. Returns what has been seen.
    pub fn close_books(mut self) -> BTreeSet<String> {
        for responder in RESPONDERS {
            self.leave(responder);
            self.read_questions(responder);
        }
        for asker in ASKERS.into_iter().chain(ASKERS).chain(ASKERS) {
            self.read_replies(asker);
        }
        self.check(self.open.is_empty(), &format!("every question ends, but {:?}", self.open));
        self.check(
            self.in_flight.is_empty(),
            &format!("all mail is accounted for, but {:?}", self.in_flight),
        );
        self.seen
    }
}
