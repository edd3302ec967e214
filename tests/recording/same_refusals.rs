//! Seeded traffic through a facilitator, and then through `lint` as a transcript and as a log.

use std::collections::BTreeMap;
use std::time::Duration;

use kqml::Timestamp;
use kqml::facilitator::{Session, Trace};
use kqml::lint::{Code, Finding, Linter};

use crate::events;

const RULES: &str = "
(define-ontology :name shop :content ((class item) (instance pen item) (instance ink item) (predicate price item number)))
(define-protocol :name sale :ontology shop :roles (buyer seller) :start idle :end (sold off) :content ((idle (ask-one :sender buyer :content (price ?i *)) asked) (asked (tell :sender seller :content (price ?i ?p)) quoted :if (> ?p 0)) (asked (sorry :sender seller) off) (asked (after 5) quoted) (quoted (achieve :sender buyer) sold) (quoted (ask-one :sender buyer) asked :forget (?p)) (quoted (after 9) off)))";
const STOCK: [&str; 3] = [
    include_str!("../../grammar/protocols/fipa-contract-net.kqml"),
    include_str!("../../grammar/protocols/fipa-request.kqml"),
    include_str!("../../grammar/protocols/persuasion.kqml"),
];
/// Each protocol with its first verb, and other verbs that may or may not fit.
const TALK: [(&str, &str, &[&str]); 4] = [
    ("sale", "ask-one", &["tell", "tell", "sorry", "achieve", "ask-one"]),
    ("fipa-contract-net", "cfp", &["propose", "refuse", "accept-proposal", "inform"]),
    ("fipa-request", "request", &["agree", "refuse", "inform", "cancel"]),
    ("persuasion", "claim", &["challenge", "argue", "concede", "retract", "not-understood"]),
];
const CONTENTS: [&str; 6] = [
    "(price pen 3)",
    "(price pen 3)",
    "(price pen ?p)",
    "(price pen 0)",
    "(price ink 3)",
    "(prize)",
];
const AGENTS: [&str; 4] = ["a", "b", "c", "d"];

/// A message that was delivered, and can be followed up.
#[derive(Clone)]
struct Said {
    talk: usize,
    from: String,
    to: String,
    label: String,
    conversation: String,
}

/// The lines of a transcript or log, and the codes with which the facilitator refused some.
#[derive(Default)]
struct Lines {
    lines: Vec<String>,
    refused: BTreeMap<u64, Vec<String>>,
}

impl Lines {
    /// `caused` are the traces of what the line's message caused.
    fn add(&mut self, line: String, caused: &[Trace]) {
        self.lines.push(line);
        for code in caused.iter().filter_map(refusal) {
            self.refused.entry(self.lines.len() as u64).or_default().push(code.into());
        }
    }

    fn lint(&self, seed: u64) -> Vec<Finding> {
        let text = self.lines.join("\n") + "\n";
        let findings = Linter::new().check(events(&text).map(Ok::<_, ()>)).unwrap();
        let mut found = BTreeMap::new();
        for finding in &findings {
            if matches!(finding.code, Code::OffProtocol | Code::OffOntology) {
                found.insert(finding.line, finding.code.to_string());
            }
        }
        for line in 1..=self.lines.len() as u64 {
            let before = || self.lines[..line as usize].join("\n");
            // The members of a group may refuse it for different causes, and `lint` gives one.
            let (found, refused) = (found.get(&line), self.refused.get(&line));
            let agrees = match (found, refused) {
                (Some(code), Some(codes)) => codes.contains(code),
                _ => found.is_none() && refused.is_none(),
            };
            assert!(agrees, "seed {seed}:\n{}\nlint: {found:?}, live: {refused:?}", before());
        }
        findings
    }
}

/// The code with which the facilitator refuses a message, if this is its notice.
fn refusal(trace: &Trace) -> Option<&str> {
    let reason = trace.message.performative().get("reason")?.as_str();
    reason.starts_with("off-").then_some(reason)
}

/// The next message, and what it will have said if it arrives.
fn invent(random: &mut fastrand::Rng, said: &[Said], number: usize) -> (String, Said) {
    let label = if random.u8(..4) == 0 { "again".into() } else { format!("m{number}") };
    let content = random.choice(CONTENTS).unwrap();
    let recent = &said[said.len().saturating_sub(4)..];
    let (mut next, verb, mut rest);
    if recent.is_empty() || random.u8(..4) == 0 {
        let (talk, from) = (random.usize(..TALK.len()), random.usize(..4));
        let to = if random.u8(..4) == 0 { "all" } else { AGENTS[(from + random.usize(1..4)) % 4] };
        let conversation = format!("c{}", random.usize(..=number));
        next = Said { talk, from: AGENTS[from].into(), to: to.into(), label, conversation };
        verb = TALK[talk].1;
        rest = format!(":protocol {} :conversation-id {}", TALK[talk].0, next.conversation);
    } else {
        let earlier = random.choice(recent).unwrap();
        next =
            Said { from: earlier.to.clone(), to: earlier.from.clone(), label, ..earlier.clone() };
        verb = random.choice(TALK[next.talk].2).unwrap();
        rest = format!(":in-reply-to {}", earlier.label);
        if random.u8(..3) == 0 {
            rest = format!(":conversation-id {}", earlier.conversation);
            match random.u8(..4) {
                0 => next.to = "all".into(),
                1 => std::mem::swap(&mut next.from, &mut next.to),
                _ => {}
            }
        }
    }
    let Said { from, to, label, .. } = &next;
    let head = format!("({verb} :sender {from} :receiver {to} :reply-with {label}");
    (format!("{head} {rest} :content {content})"), next)
}

/// Plays random traffic, and returns it as a plain transcript and as a log.
fn play(seed: u64, is_timed: bool) -> (Lines, Lines) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut now = Timestamp::UNIX_EPOCH;
    let mut session = Session::new(now);
    let (mut transcript, mut log, mut said) = (Lines::default(), Lines::default(), Vec::new());
    let register = |name| format!("(register :sender {name} :name {name} :group all)");
    let mut script = Vec::from_iter(RULES.trim().lines().map(String::from));
    script.extend(STOCK.map(|text| text.parse::<kqml::Performative>().unwrap().to_string()));
    script.extend(AGENTS.map(register));
    script.reverse();
    for number in 0..120 {
        if is_timed && random.u8(..6) == 0 {
            now = now + Duration::from_secs(1);
            for trace in session.wait(Duration::from_secs(1)) {
                log.add(trace.to_record(now).to_string(), &[]);
            }
        }
        if script.is_empty() && random.u8(..60) == 0 {
            let name = random.choice(AGENTS).unwrap();
            script = vec![register(name), format!("(unregister :sender {name} :name {name})")];
        }
        let (text, next) = match script.pop() {
            Some(text) => (text, None),
            None => {
                let (text, next) = invent(&mut random, &said, number);
                (text, Some(next))
            }
        };
        let traces = session.play(text.parse().unwrap());
        transcript.add(text, &traces);
        for (index, trace) in traces.iter().enumerate() {
            log.add(trace.to_record(now).to_string(), if index == 0 { &traces } else { &[] });
        }
        if let Some(next) = next {
            let reached = traces[0].delivered_to.iter().map(|name| name.to_string());
            let others = reached.filter(|name| *name != next.from && name != "facilitator");
            said.extend(others.map(|to| Said { to, ..next.clone() }));
        }
    }
    (transcript, log)
}

#[test]
fn lint_finds_in_a_transcript_just_what_the_facilitator_refuses() {
    let mut codes = Vec::new();
    for seed in 0..60 {
        let (transcript, _) = play(seed, false);
        transcript.lint(seed);
        codes.extend(transcript.refused.into_values().flatten());
    }
    assert!((600..9000).contains(&codes.len()), "{}", codes.len());
    assert!(codes.iter().any(|code| code == "off-ontology"));
}

#[test]
fn lint_finds_in_a_log_just_what_the_facilitator_refused_as_time_passed() {
    let mut expiries = 0;
    for seed in 0..60 {
        let (_, log) = play(seed, true);
        for finding in log.lint(seed) {
            // Only for a group may it have to take the facilitator's word.
            let line = &log.lines[finding.line as usize - 1];
            let is_hearsay = finding.problem.starts_with("the facilitator refused");
            let before = log.lines[..finding.line as usize].join("\n");
            assert!(
                !is_hearsay || line.contains(":receiver all"),
                "seed {seed}: {finding:?}\n{before}"
            );
        }
        expiries += log.lines.iter().filter(|line| line.contains("(expired ")).count();
    }
    assert!(expiries > 50, "{expiries}");
}
