//! Declarations: a byte that chooses a drawing or a game, their text, `~~`, then a step on each line.

#![cfg_attr(fuzzing, no_main)]

use std::time::Duration;

use kqml::diagram::{self, Format};
use kqml::fuzzing::FuzzReferee;
use kqml::protocol::Declarations;
use kqml::{Message, Timestamp};
use kqml_fuzz::drawings::assert_inert;
use kqml_fuzz::{assert_printable, assert_well_formed, from_kqml, halves};

const AGENTS: [&str; 3] = ["a", "b", "c"];

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let [choice, text @ ..] = input else { return };
    let Ok(text) = std::str::from_utf8(text) else { return };
    let (rules, steps) = halves(text);
    match choice & 7 {
        0 => draw(rules, Format::Svg),
        1 => draw(rules, Format::Mermaid),
        2 => draw(rules, Format::text(usize::from(*choice), false)),
        3 => play(Declarations::stock(), None, steps),
        kind => {
            let declarations = read(Declarations::new(), rules);
            let last = declarations.protocols().last().cloned();
            let assumed = if kind == 4 { None } else { last.as_ref().map(|it| it.name()) };
            play(declarations, assumed, steps);
        }
    }
}

fn read(mut declarations: Declarations, text: &str) -> Declarations {
    let found = declarations.read(text);
    assert!(!declarations.is_empty() || found.iter().any(|it| !it.is_warning()), "{found:?}");
    let lines = 1 + text.matches(['\r', '\n']).count() as u64;
    for flaw in &found {
        assert_well_formed(flaw);
        assert!(flaw.line() <= lines && flaw.column() <= text.len() as u64 + 1, "{flaw:?}");
        for step in flaw.path() {
            assert_printable(step);
        }
    }
    declarations
}

fn draw(rules: &str, format: Format) {
    for protocol in read(Declarations::new().with_unsound(), rules).protocols() {
        assert_inert(&diagram::states(protocol, format), format);
    }
}

enum Step {
    Say(Message, Vec<&'static str>),
    Wait(Duration),
    Leave(&'static str),
}

fn agent(letter: u8) -> &'static str {
    AGENTS[usize::from(letter.wrapping_sub(b'a')) % AGENTS.len()]
}

impl Step {
    fn read(line: &str) -> Option<Self> {
        match line.as_bytes() {
            [b'w', rest @ ..] => Some(Step::Wait(Duration::from_secs(1 << rest.len().min(10)))),
            [b'x', who] => Some(Step::Leave(agent(*who))),
            [from, to, b'(', ..] => {
                let from = agent(*from);
                let message =
                    from_kqml(&format!("{} :sender {from})", line[2..].strip_suffix(')')?))?;
                let others = || AGENTS.into_iter().filter(|name| *name != from).collect();
                let receivers = if *to == b'*' { others() } else { vec![agent(*to)] };
                AGENTS.contains(&message.sender()).then_some(Step::Say(message, receivers))
            }
            _ => None,
        }
    }
}

/// Plays the steps on two referees. The second gets no message that the first has wholly refused,
/// or that the router would not show it. It must not be possible to tell them apart.
fn play(declarations: Declarations, assumed: Option<&str>, steps: &str) {
    let [mut referee, mut twin] = [(); 2].map(|()| FuzzReferee::new(declarations.clone(), assumed));
    let mut now = Timestamp::UNIX_EPOCH;
    for step in steps.lines().filter_map(Step::read) {
        match step {
            Step::Say(message, to) => {
                let is_shown = referee.may_concern(&message);
                let (played, refusals) = referee.say(&message, &to, now);
                assert!(is_shown || played == 0 && refusals.is_empty(), "{message} would escape");
                if let Err(flaw) = declarations.check(&message) {
                    assert_printable(flaw);
                }
                for refusal in &refusals {
                    assert!(!refusal.comment().is_empty());
                    assert_printable(refusal);
                }
                if is_shown && (played > 0 || refusals.is_empty()) {
                    assert_eq!(twin.say(&message, &to, now), (played, refusals));
                }
            }
            Step::Wait(time) => {
                now = now + time;
                let next = referee.advance(now);
                assert!(next.is_none_or(|next| next > now), "a move is overdue");
                assert_eq!(twin.advance(now), next);
            }
            Step::Leave(agent) => {
                referee.leave(agent);
                twin.leave(agent);
            }
        }
        let runs = referee.runs();
        assert!(runs.iter().all(|(_, has_ended)| !has_ended), "{runs:?}");
        assert_eq!(twin.runs(), runs);
    }
    for agent in AGENTS {
        referee.leave(agent);
    }
    assert_eq!(referee.advance(now + Duration::from_secs(3600)), None);
    assert!(referee.holds_nothing());
}
