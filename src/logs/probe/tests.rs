use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::*;
use crate::conversation::declared::Declarations;
use crate::logs::lint::{Code, Linter};
use crate::logs::recording::Recording;
use crate::logs::transcript::Transcript;
use crate::message::Message;
use crate::syntax::Performative;

const RULES: &str = "
(define-ontology :name shop :content (
  (class ware) (class ink ware) (instance jet ware) (instance dot ware) (instance cyan ink)
  (predicate price ware number)
  (predicate order :ware ware :count integer :note (optional string))
  (predicate bill integer number number)
  (predicate crate (list-of order) (one-of air sea) :inside (optional crate))))
(define-protocol :name deal :ontology shop :roles (buyer seller) :start open :end (sold off) :content (
  (open   (ask-one :sender buyer :content (price ?w *)) asked)
  (asked  (tell :sender seller :content (price ?w ?p)) quoted :if (> ?p 0))
  (asked  (sorry :sender seller) off)
  (asked  (after 5) off)
  (quoted (achieve :sender buyer :content (order &key :ware ?w)) sold)
  (quoted (sorry :sender buyer) off)))
(define-protocol :name shipping :ontology shop :roles (buyer seller carrier) :start open :end (done) :content (
  (open    (request :sender buyer :receiver seller :content (order :ware * :count ?n)) ordered :if (> ?n 1000))
  (ordered (request :sender seller :receiver carrier :content (crate . *)) packed)
  (packed  (tell :sender carrier :receiver buyer :content (bill ?n ?p ?sum)) done :if (= ?sum (* ?n ?p)))))
(define-protocol :name nagging :roles (buyer seller) :start open :end (done) :content (
  (open (ask-one :sender buyer :content (price)) asked)
  (asked (tell :sender seller :content (price)) quoted)
  (quoted (ask-one :sender buyer :content (price)) asked)
  (quoted (sorry :sender buyer) done)))
(define-protocol :name listing :ontology shop :roles (buyer seller) :start open :end (done) :content (
  (open (stream-all :sender buyer :content (price * *)) rows)
  (rows (tell :sender seller :content (price ?w *)) rows :forget (?w))
  (rows (eos :sender seller) done)))";

fn rules() -> Declarations {
    format!("{RULES}{}", include_str!("../../../examples/lending/rules.kqml")).parse().unwrap()
}

fn lint(lines: &[impl ToString]) -> Vec<Code> {
    let text = Vec::from_iter(lines.iter().map(ToString::to_string)).join("\n");
    let events = Recording::new(Transcript::new(text.as_bytes()));
    let findings = Linter::new().declarations(&rules()).check(events).unwrap();
    findings.iter().map(|it| it.code).collect()
}

#[test]
fn generated_runs_are_clean_and_use_every_verb() {
    let (rules, stock) = (rules(), Declarations::stock());
    for protocol in rules.protocols().chain(stock.protocols()) {
        let generate = |count| {
            let mut runs = LegalRuns::new(&rules, protocol.name(), 3).unwrap();
            Vec::from_iter((0..count).flat_map(|_| runs.next_run().unwrap()))
        };
        let messages = generate(60);
        assert_eq!(lint(&messages), [], "{}", protocol.name());
        assert!(messages.starts_with(&generate(3)));
        let verbs = protocol.moves.iter().filter_map(|it| Some(it.template()?.verb.as_str()));
        assert_eq!(BTreeSet::from_iter(messages.iter().map(|it| it.verb())), verbs.collect());
    }
}

#[test]
fn a_protocol_that_messages_cannot_finish_is_an_error() {
    for (last, why) in [
        ("(after 1) z", "has an `after`"),
        ("(tell :sender b :content (n ?n)) z :if (> ?n ?n)", "in `y`, no message was found"),
        ("(ask-one :sender b) z", "never answered"),
    ] {
        let text = format!(
            "(define-protocol :name p :roles (a b) :start x :end (z) :content (
               (x (tell :sender a) y) (y (deny :sender b) x) (y {last})))"
        );
        let run = LegalRuns::new(&text.parse().unwrap(), "p", 1).and_then(|mut it| it.next_run());
        let error = run.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

/// A probe that is over, what it sent, and how long it took.
struct Outcome {
    probe: Probe,
    sent: Vec<Performative>,
    time: Duration,
}

impl Outcome {
    fn faults(&self) -> Vec<(Fault, usize)> {
        self.probe.findings().iter().map(|it| (it.fault, it.transcript.len())).collect()
    }

    fn covered(&self) -> usize {
        self.probe.moves().filter(|(_, times)| *times > 0).count()
    }
}

/// Probes an agent in simulated time. It says `first` at once, and gives each of its replies a delay
/// in milliseconds. `(exit)` makes it leave.
fn simulate(
    (protocol, role): (&str, &str),
    first: &[String],
    mut agent: impl FnMut(&Message) -> Vec<(u64, String)>,
) -> Outcome {
    let mut probe = Probe::new(&rules(), protocol, role, "bob").unwrap().seed(1);
    let (mut now, mut sent) = (Duration::ZERO, Vec::new());
    let mut coming = VecDeque::from_iter(first.iter().map(|it| (now, it.clone())));
    loop {
        match probe.poll(now) {
            Next::Send(text) => {
                for (delay, reply) in agent(&text.clone().try_into().unwrap()) {
                    let time = now + Duration::from_millis(delay);
                    coming.insert(coming.partition_point(|it| it.0 <= time), (time, reply));
                }
                sent.push(text);
            }
            Next::WaitUntil(until) if coming.front().is_none_or(|it| it.0 > until) => now = until,
            Next::WaitUntil(_) => {
                let (time, text) = coming.pop_front().unwrap();
                now = time;
                if text == "(exit)" {
                    probe.leave(now);
                    break;
                }
                probe.hear(&text.parse().unwrap(), now);
            }
            Next::Done => break,
        }
    }
    Outcome { probe, sent, time: now }
}

fn reply(to: &Message, verb: &str, content: &str) -> String {
    let content: crate::ExprBuf = content.parse().unwrap();
    to.reply(verb).param("content", content).build().unwrap().to_string()
}

/// A seller's answer, if it is asked. It quotes only when the price is left open.
fn quote(message: &Message, price: impl Fn(&str) -> i32) -> Option<String> {
    let content = message.content_expr().filter(|_| message.verb().is_query())?;
    let ware = content.item(1)?.as_str();
    Some(if content.item(2)?.is_variable() {
        reply(message, "tell", &format!("(price {ware} {})", price(ware)))
    } else {
        reply(message, "sorry", "no")
    })
}

fn seller(mut agent: impl FnMut(&Message, String) -> Vec<(u64, String)>) -> Outcome {
    simulate(("deal", "seller"), &[], |it| quote(it, |_| 9).map_or(Vec::new(), |ok| agent(it, ok)))
}

#[test]
fn a_good_seller_covers_every_message_and_a_seed_repeats() {
    let [first, second] = [(); 2].map(|()| seller(|_, answer| vec![(1, answer)]));
    assert_eq!((first.faults(), first.covered()), (vec![], 5));
    assert_eq!(first.sent, second.sent);
    assert!(first.time < Duration::from_secs(1), "{:?}", first.time);
}

#[test]
fn a_fault_for_one_instance_and_a_variable_is_found() {
    for bad in ["jet", "dot", "cyan"] {
        let agent = |it: &Message| quote(it, |ware| i32::from(ware != bad)).map(|it| (1, it));
        let outcome = simulate(("deal", "seller"), &[], |it| Vec::from_iter(agent(it)));
        assert_eq!(outcome.faults(), [(Fault::IllegalMove, 2)]);
        let transcript = &outcome.probe.findings()[0].transcript;
        assert!(transcript[1].to_string().contains(&format!("(price {bad} 0)")));
        assert!(lint(transcript).contains(&Code::OffProtocol));
    }
}

#[test]
fn a_silent_or_late_agent_costs_one_timeout() {
    for outcome in [seller(|_, _| vec![]), seller(|_, answer| vec![(5100, answer)])] {
        assert_eq!(outcome.faults(), [(Fault::Silence, 1)]);
        assert!(outcome.time < Duration::from_secs(7), "{:?}", outcome.time);
    }
    assert_eq!(seller(|_, answer| vec![(4900, answer)]).faults(), []);
}

#[test]
fn a_reply_without_its_label_is_named_beside_the_silence() {
    let outcome = seller(|_, _| vec![(1, "(tell :receiver buyer :content (hello))".into())]);
    assert!(outcome.probe.findings()[0].problem.ends_with("(hello) :sender bob)"));
}

#[test]
fn a_second_answer_is_illegal_even_after_the_end() {
    let outcome = seller(|it, answer| vec![(1, answer), (20, reply(it, "tell", "(price jet 1)"))]);
    assert!(outcome.faults().contains(&(Fault::IllegalMove, 3)), "{:?}", outcome.faults());
}

#[test]
fn floods_and_garbage_are_bounded() {
    let mut verbs = 0..;
    let garbage = seller(|it, _| {
        Vec::from_iter(verbs.by_ref().take(20).map(|n| (1, reply(it, &format!("v{n}"), "(\"\")"))))
    });
    assert_eq!(garbage.faults(), [(Fault::IllegalMove, 2); 50]);

    let mut rows = 5000;
    let endless = simulate(("listing", "seller"), &[], |it| {
        let row = (1, reply(it, "tell", "(price jet 1)"));
        [vec![row; std::mem::take(&mut rows)], vec![(2, reply(it, "eos", "nil"))]].concat()
    });
    assert_eq!((endless.faults(), endless.covered()), (vec![], 3));
    assert_eq!(endless.sent[1].verb(), "cancel");
}

#[test]
fn an_exit_shows_the_last_message_of_the_run_before() {
    let outcome = simulate(("deal", "seller"), &[], |it| match it.performative().verb() {
        "achieve" => vec![(0, "(exit)".into())],
        _ => Vec::from_iter(quote(it, |_| 9).map(|answer| (1, answer))),
    });
    assert_eq!(outcome.faults(), [(Fault::Exit, 4)]);
    assert_eq!(outcome.probe.findings()[0].transcript[2].message.performative().verb(), "achieve");
}

#[test]
fn an_agent_may_open_many_runs_at_once() {
    let ask = |n| format!("(ask-one :reply-with q{n} :protocol deal :content (price jet ?p))");
    let asks = Vec::from_iter((0..6).map(ask));
    for (ware, faults) in [("jet", vec![]), ("dot", vec![(Fault::IllegalMove, 3)])] {
        let outcome = simulate(("deal", "buyer"), &asks, |it| match it.performative().verb() {
            "tell" => vec![(1, reply(it, "achieve", &format!("(order :ware {ware} :count 1)")))],
            _ => vec![],
        });
        assert_eq!((outcome.probe.runs(), outcome.faults()), (6, faults));
    }
    assert_eq!(simulate(("deal", "buyer"), &[], |_| vec![]).faults(), [(Fault::Silence, 0)]);
}

#[test]
fn news_that_crosses_a_cancel_is_no_fault() {
    let outcome = simulate(("fipa-subscribe", "participant"), &[], |it| {
        let count = if it.performative().verb() == "subscribe" { 30 } else { 0 };
        Vec::from_iter((0..count).map(|n| (n, reply(it, "inform", "(news)"))))
    });
    assert_eq!((outcome.faults(), outcome.covered()), (vec![], 4));
}

#[test]
fn a_long_dialogue_is_cut_down_to_its_fault() {
    let outcome = simulate(("persuasion", "opponent"), &[], |it| match it.performative().verb() {
        "challenge" => vec![(1, reply(it, "question", "(why)"))],
        "concede" | "retract" | "cancel" => vec![],
        _ => vec![(1, reply(it, "claim", "(no)"))],
    });
    assert_eq!(outcome.faults(), [(Fault::IllegalMove, 4)]);
    // The opening, the agent's claim, and each of the proponent's nine choices.
    assert_eq!(outcome.covered(), 11);
}

#[test]
fn two_other_roles_are_played() {
    let outcome = simulate(("shipping", "carrier"), &[], |_| vec![]);
    assert_eq!(outcome.faults(), [(Fault::Silence, 2)]);
    assert_eq!(Vec::from_iter(outcome.probe.names().map(|it| it.as_str())), ["buyer", "seller"]);
}

#[test]
fn a_fault_in_the_tenth_round_of_a_loop_is_found() {
    let mut round = 0;
    let outcome = simulate(("nagging", "seller"), &[], |message| {
        round = if message.verb().is_query() { round + 1 } else { 0 };
        let verb = if round < 10 { "tell" } else { "deny" };
        Vec::from_iter((round > 0).then(|| (1, reply(message, verb, "(price)"))))
    });
    assert_eq!(outcome.faults(), [(Fault::IllegalMove, 20)]);
}
