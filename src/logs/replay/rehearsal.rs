//! One run through a script: what to play next, and how the live agent's part differs.

use std::collections::HashMap;

use super::expected::{Expected, LOOK_AHEAD};
use super::kinds::{self, Broadcasts};
use super::place::Place;
use super::renaming::Renaming;
use super::script::{Script, Step, playable};
use super::shape::{self, Token, label};
use super::symbols::split_package;
use super::waiting::{Said, Waiting};
use crate::message::{Indexed, Message, Timestamp};
use crate::syntax::{Expr, ExprBuf, Performative};

/// How many messages, and how much text, may wait besides all that the script has.
const SPARE_MESSAGES: usize = 1000;
const SPARE_BYTES: usize = 32 << 20;

/// A way in which the live agent departs from its script.
#[derive(Debug)]
pub enum Difference<'a> {
    /// In place of this step, it said something else.
    Changed(&'a Step, Performative, Place),
    /// It did not say this step.
    Missing(&'a Step),
    /// The recording lacks it. It came after the message on this line was played.
    Extra(Option<u64>, Performative),
}

/// One run through a script. The caller takes [`Script::steps`] in order: it plays those that the
/// agent got, and waits for those that it said.
///
/// Generated symbols and labels may differ from the recording's, if they do so consistently.
///
/// # Panics
///
/// A method that takes `at` panics unless that is the index of one of the script's steps.
#[derive(Debug)]
pub struct Rehearsal<'a> {
    script: &'a Script,
    ignored: Vec<String>,
    renaming: Renaming,
    broadcasts: Broadcasts,
    expected: Expected,
    waiting: Waiting,
    progress: usize,
    /// The steps that the live agent has said, each with the label that it gave.
    labels: HashMap<usize, Option<ExprBuf>>,
    last_played: Option<u64>,
    /// The differences that have not been taken yet.
    differences: Vec<Difference<'a>>,
}

impl<'a> Rehearsal<'a> {
    /// A rehearsal that does not compare the parameters in `ignored`, such as `:time`, at any depth.
    pub fn new(script: &'a Script, ignored: &[String]) -> Self {
        let ignored = shape::keys(ignored);
        Rehearsal {
            script,
            expected: Expected::new(script, &ignored),
            ignored,
            renaming: Renaming::default(),
            broadcasts: Broadcasts::default(),
            waiting: Waiting::default(),
            progress: 0,
            labels: HashMap::new(),
            last_played: None,
            differences: Vec::new(),
        }
    }

    /// The message to send for a step that the agent got. There is none if it answers what the
    /// live agent has not said.
    pub fn play(&mut self, at: usize) -> Option<Performative> {
        let step = &self.script.steps[at];
        let mut message = self.renaming.apply(&step.message);
        let quoted = step.label("in-reply-to");
        let question = step.answers.map(|at| (at, &self.script.steps[at]));
        let is_quoted =
            |question: &Step| quoted.is_none() || quoted == question.label("reply-with");
        let label = match question.filter(|(_, question)| is_quoted(question)) {
            Some((at, question)) if question.is_said => self.labels.get(&at)?.clone(),
            Some(_) => quoted.map(ExprBuf::from),
            None => quoted.map(|label| {
                let live = self.renaming.live_label(label.as_str());
                live.and_then(|live| live.as_str().parse().ok()).unwrap_or(label.into())
            }),
        };
        message = match label {
            Some(label) => message.with("in-reply-to", label).ok()?,
            None => message.without("in-reply-to"),
        };
        if !step.is_by_subscription {
            message = message.with("receiver", self.script.agent.as_str()).ok()?;
        }
        self.renaming.pin(&shape::of(&step.message, &self.ignored));
        self.last_played = Some(step.line);
        message.with("sender", playable(&step.sender).as_str()).ok()
    }

    /// Whether another message can be heard without an earlier one being counted as extra.
    pub fn has_room(&self) -> bool {
        self.waiting.len() < self.expected.len() + SPARE_MESSAGES
            && self.waiting.bytes() < self.expected.bytes() + SPARE_BYTES
    }

    /// How many of the messages heard may be steps of the script. While this grows, the agent is
    /// doing its part, if in another order, and is worth waiting for.
    pub fn progress(&self) -> usize {
        self.progress
    }

    /// Takes what the live agent has said. Returns whether that is to be compared.
    pub fn hear(&mut self, message: Performative) -> bool {
        let mapped = || Message::lenient(Indexed::new(message.clone()), 0, Timestamp::UNIX_EPOCH);
        if self.broadcasts.is_copy(&message)
            || kinds::is_for_facilitator(&message)
            || self.script.skips(&mapped())
        {
            return false;
        }
        while !self.has_room()
            && let Some(oldest) = self.waiting.take_oldest()
        {
            self.reject(oldest);
        }
        let tokens = shape::of(&message, &self.ignored);
        let said = Said { message, tokens, after: self.last_played };
        self.progress += usize::from(self.expected.count(&said));
        self.waiting.push(said);
        true
    }

    /// Whether the live agent has said this step. If so, the step is done.
    pub fn find(&mut self, at: usize) -> bool {
        let step = &self.script.steps[at];
        let tokens = shape::of(&step.message, &self.ignored);
        let key = self.expected.key(at);
        let found = self.waiting.under(key).find(|(_, said)| self.fits(step, &tokens, said));
        let Some((found, _)) = found else { return false };
        // The replies to one question have an order, so any that came before this one are extra.
        for early in self.replies_before(at, found) {
            if let Some(said) = self.waiting.take(early) {
                self.reject(said);
            }
        }
        if let Some(said) = self.waiting.take(found) {
            self.accept(at, &said);
        }
        true
    }

    /// The waiting replies to the question that a step answers, up to the message numbered `end`.
    fn replies_before(&self, at: usize, end: usize) -> Vec<usize> {
        let step = &self.script.steps[at];
        if step.label("in-reply-to").is_none() {
            return Vec::new();
        }
        let earlier = self.waiting.under(self.expected.thread(at)).take_while(|it| it.0 < end);
        earlier.filter(|(_, said)| self.same_thread(step, said)).map(|(number, _)| number).collect()
    }

    /// Whether the live agent has said something in place of this step, or has otherwise replied
    /// to the question that it answers.
    pub fn has_rival(&self, at: usize) -> bool {
        !self.replies_before(at, usize::MAX).is_empty() || self.substitute(at).is_some()
    }

    /// Stops waiting for a step. It has changed if something like it came, and is otherwise missing.
    /// Returns whether something came.
    pub fn give_up(&mut self, at: usize) -> bool {
        let step = &self.script.steps[at];
        let Some(said) = self.substitute(at).and_then(|found| self.waiting.take(found)) else {
            self.differences.push(Difference::Missing(step));
            return false;
        };
        let place = Place::find([&step.message, &said.message], &self.ignored, &self.renaming);
        self.accept(at, &said);
        self.differences.push(Difference::Changed(step, said.message, place));
        true
    }

    /// The waiting message that is most like a changed form of this step, and fits no other.
    fn substitute(&self, at: usize) -> Option<usize> {
        let step = &self.script.steps[at];
        let tokens = shape::of(&step.message, &self.ignored);
        let is_free = |said: &Said| {
            let mut later = self.expected.after(at, said).map(|later| &self.script.steps[later]);
            !later.any(|step| self.is(step, said)) && !self.is_greeting(said)
        };
        let distances = self.waiting.under(self.expected.thread(at)).filter_map(|(found, said)| {
            let distance = self.distance(step, &tokens, said)?;
            is_free(said).then_some((distance, found))
        });
        distances.min().map(|(_, found)| found)
    }

    /// How unlike a step a message is, if it can be a changed form of it at all.
    fn distance(&self, step: &Step, tokens: &[Token], said: &Said) -> Option<u8> {
        let messages = [&step.message, &said.message];
        if !self.same_address(step, said) {
            let is_reply = messages.iter().any(|it| label(it, "in-reply-to").is_some());
            return (!is_reply && self.renaming.allows(tokens, &said.tokens)).then_some(2);
        }
        let heads = messages.map(|it| it.get("content")?.item(0)?.as_word());
        let is_same_head = matches!(heads, [Some(old), Some(new)] if old.eq_ignore_ascii_case(new));
        if is_same_head || self.same_thread(step, said) {
            return Some(0);
        }
        let is_same_verb = said.message.verb().eq_ignore_ascii_case(step.message.verb());
        (is_same_verb || step.answers.is_some()).then_some(1)
    }

    /// Ends the run. Whatever still waits is extra.
    pub fn finish(&mut self) {
        while let Some(said) = self.waiting.take_oldest() {
            self.reject(said);
        }
    }

    /// The differences that have been found since the last call.
    pub fn take_differences(&mut self) -> Vec<Difference<'a>> {
        std::mem::take(&mut self.differences)
    }

    fn accept(&mut self, at: usize, said: &Said) {
        let step = &self.script.steps[at];
        self.renaming.learn(&shape::of(&step.message, &self.ignored), &said.tokens);
        let live = label(&said.message, "reply-with");
        if let Some((recorded, live)) = step.label("reply-with").zip(live) {
            self.renaming.bind_label(recorded.as_str(), live.as_str());
            // A generated label may come again in content.
            let word = |label: Expr<'_>| [Token::Word(split_package(label.as_str()).1.into())];
            self.renaming.learn(&word(recorded), &word(live));
        }
        self.labels.insert(at, live.map(ExprBuf::from));
    }

    fn reject(&mut self, said: Said) {
        if !self.script.ends_at_gap() && !self.is_greeting(&said) {
            self.differences.push(Difference::Extra(said.after, said.message));
        }
    }

    fn is_greeting(&self, said: &Said) -> bool {
        self.script.greetings.iter().take(LOOK_AHEAD).any(|step| self.is(step, said))
    }

    fn is(&self, step: &Step, said: &Said) -> bool {
        self.fits(step, &shape::of(&step.message, &self.ignored), said)
    }

    fn fits(&self, step: &Step, tokens: &[Token], said: &Said) -> bool {
        self.renaming.allows(tokens, &said.tokens) && self.same_address(step, said)
    }

    fn same_thread(&self, step: &Step, said: &Said) -> bool {
        step.label("in-reply-to").is_some() && self.same_address(step, said)
    }

    fn same_address(&self, step: &Step, said: &Said) -> bool {
        let ignores = |key: &str| self.ignored.iter().any(|ignored| ignored == key);
        let quoted = (step.label("in-reply-to"), label(&said.message, "in-reply-to"));
        let is_same_label = match quoted {
            (Some(old), Some(new)) => self.renaming.quotes_alike(old.as_str(), new.as_str()),
            (Some(_), None) => false,
            (None, Some(_)) => step.answers.is_some(),
            (None, None) => true,
        };
        let receivers = [&step.message, &said.message].map(kinds::receiver);
        let is_same_receiver = match receivers {
            [Some(old), Some(new)] => playable(&old) == new,
            [None, None] => true,
            // A reply finds its asker with or without an address.
            _ => quoted.0.is_some() || step.answers.is_some(),
        };
        (is_same_label || ignores("in-reply-to")) && (is_same_receiver || ignores("receiver"))
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::tests::script;
    use super::*;

    /// What is played and what differs, if the agent `s` says `live` at once.
    fn run(recording: &str, live: &[&str]) -> Vec<String> {
        let script = script(recording, "s");
        let (mut rehearsal, mut events) = (Rehearsal::new(&script, &[]), Vec::new());
        for text in live {
            rehearsal.hear(text.parse().unwrap());
        }
        for (at, step) in script.steps.iter().enumerate() {
            if !step.is_said {
                events.extend(rehearsal.play(at).map(|message| message.to_string()));
            } else if !rehearsal.find(at) {
                rehearsal.give_up(at);
            }
        }
        rehearsal.finish();
        events.extend(rehearsal.differences.iter().map(|difference| match difference {
            Difference::Changed(step, ..) => format!("changed {}", step.line),
            Difference::Missing(step) => format!("missing {}", step.line),
            Difference::Extra(_, got) => format!("extra {}", got.get("content").unwrap()),
        }));
        events
    }

    #[test]
    fn a_played_reply_has_the_live_label_and_symbols() {
        let recording = "(request :sender s :receiver b :reply-with q :content (f V1000))
            (reply :sender b :receiver s :in-reply-to q :content (V1000))";
        let played = run(recording, &["(request :receiver B :reply-with z :content (f V2000))"]);
        let [played] = &played[..] else { panic!("{played:?}") };
        assert!(played.contains(":in-reply-to z") && played.contains("(V2000)"), "{played}");
        assert_eq!(run(recording, &[]), ["missing 1"]);
    }

    #[test]
    fn a_changed_message_is_known_as_soon_as_it_comes() {
        let recording = "(tell :sender s :content (module-status ready))
            (tell :sender b :receiver s :content (go))
            (tell :sender s :content (at 1))
            (tell :sender s :content (done))";
        let script = script(recording, "s");
        for (live, is_rival) in [
            ("(tell :content (at 2))", true),
            ("(tell :content (near 1))", true),
            ("(request :content (at 1))", true),
            ("(tell :receiver b :content (at 1))", true),
            ("(tell :content (done))", false),
            ("(tell :content (module-status ready))", false),
            ("(request :content (help))", false),
        ] {
            let mut rehearsal = Rehearsal::new(&script, &[]);
            rehearsal.hear(live.parse().unwrap());
            assert_eq!(rehearsal.has_rival(1), is_rival, "{live}");
        }
        let live = ["(tell :content (busy))", "(tell :content (at 2))", "(tell :content (done))"];
        assert_eq!(run(recording, &live)[1..], ["changed 3", "extra (busy)"]);
    }

    #[test]
    fn one_wrong_row_is_one_difference() {
        let recording = "(stream-all :sender b :receiver s :reply-with q :content ?x)
            (tell :sender s :in-reply-to q :content 1)
            (tell :sender s :in-reply-to q :content 2)
            (eos :sender s :in-reply-to q)";
        let differences = |rows: &[u8]| {
            let row = |row| format!("(tell :receiver b :in-reply-to q :content {row})");
            let rows: Vec<_> =
                rows.iter().map(row).chain(["(eos :in-reply-to q)".into()]).collect();
            run(recording, &rows.iter().map(String::as_str).collect::<Vec<_>>()).split_off(1)
        };
        assert!(differences(&[1, 2]).is_empty());
        assert_eq!(differences(&[2]), ["missing 2"]);
        assert_eq!(differences(&[7, 2]), ["changed 2"]);
        assert_eq!(differences(&[7, 1, 2]), ["extra 7"]);
        assert_eq!(differences(&[2, 1]), ["extra 2", "missing 3"]);
    }

    #[test]
    fn an_ignored_parameter_may_be_named_with_its_colon_and_in_any_case() {
        let script = script("(tell :sender s :receiver b :content (done :time 1))", "s");
        for (ignored, is_found) in [(":TIME", true), ("time", true), (":date", false)] {
            let mut rehearsal = Rehearsal::new(&script, &[ignored.into()]);
            rehearsal.hear("(tell :receiver b :content (done :time 2))".parse().unwrap());
            assert_eq!(rehearsal.find(0), is_found, "{ignored}");
        }
    }

    #[test]
    fn thousands_of_messages_may_come_in_any_order() {
        let ask = |n| format!("(ask-one :sender b :receiver s :reply-with q{n} :content ?x)\n");
        let answer = |n| format!("(tell :sender s :receiver b :in-reply-to q{n} :content yes)\n");
        let news = |n| format!("(tell :sender s :receiver b :content (done {n}))\n");
        let said = Vec::from_iter((0..1500).map(answer).chain((0..300).map(news)));
        let script = script(&(String::from_iter((0..1500).map(ask)) + &said.concat()), "s");
        let mut rehearsal = Rehearsal::new(&script, &[]);
        for text in said.iter().rev() {
            rehearsal.hear(text.parse().unwrap());
        }
        rehearsal.hear(answer(0).parse().unwrap());
        assert_eq!(rehearsal.progress(), 1800, "a repeat is no progress");
        assert!((1500..3300).all(|at| rehearsal.find(at)));
        rehearsal.finish();
        assert!(matches!(rehearsal.differences[..], [Difference::Extra(..)]));

        let mut rehearsal = Rehearsal::new(&script, &[]);
        rehearsal.hear(news(299).parse().unwrap());
        assert!(!rehearsal.has_rival(3000), "an early message is not a changed one");
    }

    #[test]
    fn answers_may_cross_but_not_change_places() {
        let recording = "(ask-one :sender b :receiver s :reply-with q :content a)
            (ask-one :sender b :receiver s :reply-with r :content b)
            (tell :sender s :in-reply-to q :content 1)
            (tell :sender s :in-reply-to r :content 2)";
        let crossed = ["(tell :in-reply-to r :content 2)", "(tell :in-reply-to q :content 1)"];
        assert_eq!(run(recording, &crossed).len(), 2);
        let swapped = ["(tell :in-reply-to r :content 1)", "(tell :in-reply-to q :content 2)"];
        assert_eq!(run(recording, &swapped)[2..], ["changed 3", "changed 4"]);
    }
}
