//! A knowledge base answers in full or not at all, stays within its limits, and keeps its monitors
//! up to date.

#![cfg_attr(fuzzing, no_main)]

use std::alloc::System;
use std::collections::BTreeSet;
use std::time::Duration;

use cap::Cap;
use kqml::knowledge::{KnowledgeBase, Limits};
use kqml::{ExprBuf, Message, Performative};
use kqml_fuzz::from_kqml;

/// An allocation beyond its limit aborts, which the fuzzer reports.
#[global_allocator]
static MEMORY: Cap<System> = Cap::new(System, usize::MAX);

const MAX_MONITORS: usize = 3;
const MAX_MESSAGES: usize = 100;

/// What one search may take: a multiple of its limits, and a fixed part for reading, compiling and
/// printing. The times allow for the fuzzer's instrumentation.
const TIME_PER_STEP: Duration = Duration::from_micros(50);
const FIXED_TIME: Duration = Duration::from_millis(100);
const MEMORY_FACTOR: usize = 4;
const FIXED_MEMORY: usize = 2 << 20;

#[cfg(fuzzing)]
fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap()
}

/// The replay of the corpus is not optimised, so it is not timed.
#[cfg(not(fuzzing))]
fn cpu_time() -> Duration {
    Duration::ZERO
}

fn limits(choice: u8) -> Limits {
    let choose = |shift: u8, among: [usize; 4]| among[usize::from(choice >> shift & 3)];
    let mut limits = Limits::default();
    limits.max_steps = choose(0, [2000, 500, 100, 20]);
    limits.max_search_bytes = choose(2, [1 << 20, 128 << 10, 16 << 10, 2 << 10]);
    limits.max_answers = choose(4, [100, 20, 5, 1]);
    limits.max_answer_bytes = choose(6, [16 << 10, 4 << 10, 1 << 10, 100]);
    limits
}

fn message(verb: &str, label: &str, text: &str) -> Option<Message> {
    let (context, text) = match text.split_once('@') {
        Some((name, rest)) if name.len() == 1 => {
            (format!(":context {}", ExprBuf::string(name)), rest)
        }
        _ => (String::new(), text),
    };
    let (language, content) = match text.starts_with('(') {
        true => ("kif", text.parse().ok()?),
        false => ("prolog", ExprBuf::string(text)),
    };
    from_kqml(&format!(
        "({verb} :sender me :reply-with {label} :language {language} {context} :content {content})"
    ))
}

fn has(message: &Performative, key: &str, word: &str) -> bool {
    message.get(key).is_some_and(|value| value.is(word))
}

fn is_refusal(message: &Performative) -> bool {
    matches!(message.verb(), "error" | "sorry")
}

/// An answer's content. Words have no case, and in Prolog their case decides on their quotes. A number
/// may be told in any of its spellings.
fn content(answer: &Performative) -> String {
    let text = answer.get("content").unwrap().text().to_lowercase().replace('\'', "");
    let (mut plain, mut rest) = (String::new(), &text[..]);
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|it: char| !it.is_ascii_digit() && !"+-.e".contains(it));
        let number = (1..=run.unwrap_or(rest.len()).min(40))
            .rev()
            .find_map(|len| Some((len, rest[..len].parse::<f64>().ok()?)));
        match number {
            // Adding zero turns -0 into 0.
            Some((_, value)) => plain += &(value + 0.0).to_string(),
            None => plain.push(first),
        }
        rest = &rest[number.map_or(first.len_utf8(), |(len, _)| len)..];
    }
    plain
}

struct Monitor {
    label: String,
    /// The `stream-all` that asks the same.
    question: Message,
    told: Vec<String>,
}

struct World {
    limits: Limits,
    base: KnowledgeBase,
    /// A base with the same sentences, far larger limits, and no monitors.
    roomy: KnowledgeBase,
    monitors: Vec<Monitor>,
    /// Each sentence so far, and whether it was last told or untold.
    sentences: Vec<(String, bool)>,
    messages: usize,
}

impl World {
    fn new(limits: Limits) -> Self {
        let mut larger = Limits::default();
        larger.max_steps = 20 * limits.max_steps;
        let (base, roomy) =
            (KnowledgeBase::with_limits(limits), KnowledgeBase::with_limits(larger));
        World { limits, base, roomy, monitors: Vec::new(), sentences: Vec::new(), messages: 0 }
    }

    /// Handles a message within the time and the memory that this many questions are allowed.
    fn handle(&mut self, message: &Message, questions: usize) -> Vec<Performative> {
        let Limits { max_steps, max_search_bytes, max_answer_bytes, .. } = self.limits;
        let memory =
            FIXED_MEMORY + questions * MEMORY_FACTOR * (max_search_bytes + max_answer_bytes);
        let time = FIXED_TIME + TIME_PER_STEP * (questions * max_steps) as u32;
        self.messages += 1;
        let start = cpu_time();
        MEMORY.set_limit(MEMORY.allocated() + memory).unwrap();
        let sent = self.base.handle(message);
        MEMORY.set_limit(usize::MAX).unwrap();
        let taken = cpu_time() - start;
        assert!(taken <= time, "{} took {taken:?}", message.performative());
        sent
    }

    fn ask(&mut self, verb: &str, text: &str) {
        let Some(question) = message(verb, "q", text) else { return };
        let sent = self.handle(&question, 1);
        assert!(sent.iter().all(|it| has(it, "in-reply-to", "q")), "{sent:?}");
        let (last, answers) = sent.split_last().expect("a question has no end");
        if verb == "stream-all" && !is_refusal(last) {
            assert_eq!(last.verb(), "eos");
            assert!(answers.iter().all(|it| it.verb() == "tell"), "{sent:?}");
            assert!(answers.len() <= self.limits.max_answers);
        } else {
            assert!(answers.is_empty(), "{sent:?}");
        }
        if !has(last, "reason", "too-large") {
            // A hint takes a search of its own, so only the larger base may have one.
            let gist = |sent: &[Performative]| -> Vec<_> {
                let content = |it: &Performative| it.get("content").map(|own| own.to_buf());
                sent.iter().map(|it| (it.verb().to_owned(), content(it))).collect()
            };
            assert_eq!(gist(&sent), gist(&self.roomy.handle(&question)), "{text}");
        }
    }

    fn monitor(&mut self, text: &str) {
        let label = format!("m{}", self.messages);
        if self.monitors.len() < MAX_MONITORS
            && let Some(monitor) = message("monitor", &label, text)
            && let Some(question) = message("stream-all", "q", text)
        {
            self.monitors.push(Monitor { label, question, told: Vec::new() });
            let sent = self.handle(&monitor, 2);
            self.follow(&sent);
        }
    }

    fn update(&mut self, text: &str, is_told: bool) {
        let verb = if is_told { "tell" } else { "untell" };
        let Some(update) = message(verb, "u", text) else { return };
        // A monitor may try to follow the change, and then search afresh in two ways.
        let sent = self.handle(&update, 3 * self.monitors.len());
        self.roomy.handle(&update);
        assert_eq!(self.base.len(), self.roomy.len());
        self.follow(&sent);
    }

    /// Applies the notifications, and compares each monitor with a fresh search.
    fn follow(&mut self, sent: &[Performative]) {
        self.monitors.retain_mut(|Monitor { label, question, told }| {
            let own: Vec<_> = sent.iter().filter(|it| has(it, "in-reply-to", label)).collect();
            for notice in &own {
                match notice.verb() {
                    "tell" => told.push(content(notice)),
                    "untell" => {
                        let place = told.iter().position(|it| *it == content(notice));
                        told.remove(place.unwrap_or_else(|| panic!("{notice} was never told")));
                    }
                    "reply" => {}
                    _ => {
                        assert!(is_refusal(notice) && own.len() == 1, "{own:?}");
                        return false;
                    }
                }
            }
            let mut fresh = self.roomy.handle(question);
            let end = fresh.pop().unwrap();
            // Many small changes can add up to more than one search may do.
            if has(&end, "reason", "too-large") {
                return false;
            }
            assert_eq!(end.verb(), "eos", "{} is open, despite {end}", question.performative());
            let fresh = BTreeSet::from_iter(fresh.iter().map(content));
            assert_eq!(BTreeSet::from_iter(told.clone()), fresh, "{}", question.performative());
            true
        });
    }

    fn step(&mut self, sign: char, text: &str) {
        match sign {
            '+' | '-' => {
                self.sentences.push((text.into(), sign == '+'));
                self.update(text, sign == '+');
            }
            '~' if !self.sentences.is_empty() => {
                for byte in text.bytes().take(MAX_MESSAGES - self.messages) {
                    let place = usize::from(byte.wrapping_sub(b'0')) % self.sentences.len();
                    self.sentences[place].1 ^= true;
                    let (text, is_told) = self.sentences[place].clone();
                    self.update(&text, is_told);
                }
            }
            '?' => self.ask("stream-all", text),
            '*' => self.ask("ask-all", text),
            '!' => self.ask("ask-one :explain t", text),
            '=' => self.ask("evaluate", text),
            '>' => self.monitor(text),
            _ => {}
        }
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let Some((choice, steps)) = input.split_first() else { return };
    // `0` chooses the largest limits.
    let mut world = World::new(limits(choice ^ b'0'));
    for line in String::from_utf8_lossy(steps).lines() {
        let mut characters = line.chars();
        if let Some(sign) = characters.next()
            && world.messages < MAX_MESSAGES
        {
            world.step(sign, characters.as_str());
        }
    }
}
