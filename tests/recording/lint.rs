use std::time::Duration;

use kqml::Timestamp;
use kqml::facilitator::Session;
use kqml::knowledge::KnowledgeBase;
use kqml::lint::{Code, Finding, Linter};
use kqml::report::Reporter;

use crate::{events, trips_log};

fn findings(text: &str) -> Vec<Finding> {
    let mut linter = Linter::new();
    let mut findings: Vec<_> = events(text).flat_map(|event| linter.add(&event)).collect();
    findings.extend(linter.unfinished());
    findings
}

pub fn lint(text: &str) -> Vec<(u64, Code)> {
    let mut found: Vec<_> = findings(text).iter().map(|it| (it.line, it.code)).collect();
    found.sort_by_key(|(line, _)| *line);
    found
}

/// Writes out `A>B verb rest` as a message.
pub fn message(short: &str) -> String {
    let mut words = short.splitn(3, ' ');
    let [ends, verb, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
    let (sender, receiver) = ends.split_once('>').unwrap();
    let receiver =
        if receiver.is_empty() { String::new() } else { format!(":receiver {receiver}") };
    format!("({verb} :sender {sender} {receiver} {rest})\n")
}

const ASK: &str = "a#>b# ask-one :reply-with q# :content (p ?x)";
const ANSWER: &str = "b#>a# tell :in-reply-to q# :content (p 1)";
const STREAM: &str = "a#>b# stream-all :reply-with q# :content (p ?x)";
const EOS: &str = "b#>a# eos :in-reply-to q#";
const CFP: &str = "a#>b# cfp :reply-with q#";
const PROMISE: &str = "a#>b# tell :force permanent :content (p 1)";

/// Conversations that are in order. Each `#` becomes a conversation's number.
const GOOD: &[&[&str]] = &[
    &[ASK, ANSWER],
    &[ASK, "b#>a# sorry :in-reply-to q#"],
    &[ASK, "b#> tell :in-reply-to Q#", ASK, ANSWER],
    &[STREAM, ANSWER, ANSWER, EOS],
    &[STREAM, ANSWER, "a#>b# discard :in-reply-to q#", ANSWER],
    &["a#>b# monitor :reply-with q#", ANSWER, "a#>b# discard :in-reply-to q#", ANSWER],
    &["a#>b# subscribe :content (ask-all :reply-with q#)", ANSWER, ANSWER],
    &["a#>b# request :reply-with q#", ANSWER, ANSWER],
    &["a#>b# request :content (go)"],
    &["a#>b# achieve :reply-with q#", "a#>b# unachieve :in-reply-to q#"],
    &[ASK, "a#> discard :in-reply-to q#", ANSWER],
    &[
        "a#>b# request :reply-with q#",
        "b#>a# agree :in-reply-to q#",
        "a#>b# cancel :in-reply-to q#",
    ],
    &[
        "a#>b# standby :reply-with g# :content (stream-all :reply-with q#)",
        "b#>a# ready :in-reply-to g# :reply-with h",
        "a#>b# rest :in-reply-to h",
        ANSWER,
        EOS,
    ],
    &["a#>b# ask-if :content (p 1)", "b#>a# untell :content (p 1)"],
    &["a#>b# stream-all", "b#>a# tell", "b#>a# tell", "b#>a# eos"],
    &["a#> ask-all :reply-with q#", ANSWER, "c#>a# sorry :in-reply-to q#"],
    &["b#> register :name b# :group g#", "a#>g# ask-one :reply-with q#", ANSWER],
    &["a#> recruit-one :content (ask-one :reply-with q#)", ANSWER],
    &["a#>b# tell :receipt q#", "facilitator>a# reply :in-reply-to q# :content (accepted)"],
    &[
        "a#>b# generator :reply-with q#",
        "b#>a# ready :in-reply-to q# :reply-with h",
        "a#>b# next :in-reply-to h",
        ANSWER,
    ],
    &["a#>b# standby", "b#>a# ready", "a#>b# rest"],
    &[CFP, "b#>a# propose :in-reply-to q# :reply-with p", "a#>b# reject-proposal :in-reply-to p"],
    &[PROMISE, "b#>a# untell :content (p 1)", "a#>b# untell :content (p 2)"],
    &["a#>b# sell :mode fast :content 1 :context shop :names (x)  :name y"],
];

/// Broken conversations, each with the index of the message that gets a finding.
const BROKEN: &[(Code, usize, &[&str])] = &[
    (Code::Unanswered, 0, &[ASK]),
    (Code::Unanswered, 0, &[ASK, "b#>a# agree :in-reply-to q#"]),
    (Code::Unanswered, 0, &["a#>b# ask-one", "b#>c# tell"]),
    (Code::UnfinishedStream, 0, &[STREAM, ANSWER]),
    (Code::UnfinishedStream, 0, &["a#>b# stream-all", "b#>a# tell"]),
    (Code::UnknownLabel, 1, &[ASK, "b#>a# ask-one :in-reply-to z :reply-with y", ANSWER]),
    (Code::UnknownLabel, 1, &[ASK, "b#>c# tell :in-reply-to q#", ANSWER]),
    (Code::WrongResponder, 1, &[ASK, "c#>a# tell :in-reply-to q#", ANSWER]),
    (Code::AfterEnd, 2, &[ASK, ANSWER, ANSWER]),
    (Code::AfterEnd, 3, &[STREAM, ANSWER, EOS, ANSWER]),
    (Code::OutOfOrder, 1, &[ASK, "b#>a# propose :in-reply-to q#"]),
    (
        Code::OutOfOrder,
        2,
        &[
            CFP,
            "b#>a# refuse :in-reply-to q# :reply-with p",
            "a#>b# accept-proposal :in-reply-to p :reply-with w",
        ],
    ),
    (Code::OutOfOrder, 0, &["a#>b# next"]),
    (Code::BrokenPromise, 1, &[PROMISE, "a#>c# untell :content (P 1)"]),
    (Code::BrokenPromise, 1, &[PROMISE, "a#>b# deny :content (tell :content (p 1))"]),
    (Code::LabelInUse, 1, &[ASK, ASK, ANSWER, ANSWER]),
    (Code::Misspelled, 0, &["a#>b# ask_one"]),
    (Code::Misspelled, 0, &["a#>b# tell :in-repyl-to q"]),
];

#[test]
fn each_break_is_found_among_good_conversations_and_nothing_else_is() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let good = GOOD.iter().map(|messages| (None, *messages));
        let broken = BROKEN.iter().map(|(code, at, messages)| (Some((*at, *code)), *messages));
        let mut open: Vec<_> = good.chain(broken).enumerate().map(|it| (it, 0)).collect();
        let (mut text, mut expected) = (String::new(), Vec::new());
        // The conversations are interleaved at random.
        for line in 1.. {
            let chosen = random.usize(..open.len());
            let ((number, (finding, messages)), next) = &mut open[chosen];
            text += &message(&messages[*next].replace('#', &number.to_string()));
            expected.extend(finding.filter(|(at, _)| at == next).map(|(_, code)| (line, code)));
            *next += 1;
            if *next == messages.len() {
                open.swap_remove(chosen);
            }
            if open.is_empty() {
                break;
            }
        }
        assert_eq!(lint(&text), expected, "{text}");
    }
    let tested = BROKEN.iter().map(|(code, ..)| code).chain(&super::declared::CODES);
    assert!(Code::ALL.iter().all(|code| tested.clone().any(|tested| tested == code)));
}

#[test]
fn the_example_of_mistakes_has_every_code_that_needs_no_declaration_and_the_other_examples_none() {
    let found = lint(include_str!("../../examples/mistakes.kqml"));
    let codes = Vec::from_iter(Code::ALL.iter().filter(|it| !super::declared::CODES.contains(it)));
    assert_eq!(found.len(), codes.len(), "{found:?}");
    assert!(codes.iter().all(|code| found.iter().any(|(_, found)| found == *code)));
    assert_eq!(lint(include_str!("../../examples/printers.kqml")), []);
}

#[test]
fn all_that_the_facilitator_and_bases_say_is_in_order() {
    let mut session = Session::new(Timestamp::UNIX_EPOCH);
    let mut traces = Vec::new();
    for (name, facts) in [("kb", ["(p 1)", "(p 2)"]), ("kb2", ["(p 3)", "(r 1)"])] {
        let mut base = KnowledgeBase::new();
        for fact in facts {
            base.add(fact.parse().unwrap()).unwrap();
        }
        for advert in base.adverts() {
            traces.extend(session.play(advert.with("sender", name).unwrap()));
        }
        session.attach(name, move |message| base.handle(message));
    }
    let mut script = vec![
        "mute> advertise :content (ask-one :content (m ?x))".to_string(),
        "a>kb generator :reply-with g :content (p ?x)".into(),
        "a>kb next :in-reply-to held-1".into(),
        "a>kb rest :in-reply-to held-1".into(),
        "a>kb monitor :reply-with m :content (p ?x)".into(),
        "a>kb insert :reply-with i :receipt r :content (p 4)".into(),
        "a>kb discard :in-reply-to m".into(),
        "a>kb ask-one :content (p ?x)".into(),
        "a>mute ask-one :reply-with t :timeout 1 :retries 1".into(),
        "a>kb ask-one :reply-with bad :timeout never".into(),
        "a> broadcast :content (ask-all :reply-with b :content (p ?x))".into(),
    ];
    for goal in ["(p ?x)", "(p 9)", "(m ?x)"] {
        for verb in ["ask-one", "ask-all", "stream-all"] {
            let number = script.len();
            script.push(format!("a> {verb} :reply-with q{number} :timeout 5 :content {goal}"));
            for wrapper in ["broker", "recruit", "recommend"] {
                for reach in ["one", "all"] {
                    script.push(format!(
                        "a> {wrapper}-{reach} :reply-with w{} :timeout 5 :content ({verb} :content {goal})",
                        script.len()
                    ));
                }
            }
        }
    }
    for line in script {
        traces.extend(session.play(message(&line).parse().unwrap()));
    }
    for _ in 0..5 {
        traces.extend(session.wait(Duration::from_secs(40)));
    }
    let log: String =
        traces.iter().map(|it| format!("{}\n", it.to_record(Timestamp::UNIX_EPOCH))).collect();
    assert!(traces.len() > 200);
    assert_eq!(findings(&log), [], "{log}");
}

#[test]
fn a_finding_says_who_left_and_what_could_have_come() {
    let ask = "(request :reply-with r :sender A)";
    let log = trips_log(&[&format!("1 R A {ask}"), &format!("1 S B {ask}"), "2 EXIT B"]);
    let [finding] = &findings(&log)[..] else { panic!() };
    assert_eq!(finding.problem, "B never answered this `request` from A: B left first");
    assert_eq!(
        finding.help.as_deref(),
        Some("`reply`, `sorry` or `error` could have come with `:in-reply-to r`")
    );
}

#[test]
fn fifty_thousand_open_questions_are_all_counted() {
    let count = 50_000;
    let mut text: String =
        (0..=count).map(|n| message(&format!("a>b{n} ask-one :reply-with q{n}"))).collect();
    text += &message("b0>a tell :in-reply-to q0");
    let (mut linter, mut reporter) = (Linter::new(), Reporter::new());
    for event in events(&text) {
        assert_eq!(linter.add(&event), []);
        reporter.add(&event);
    }
    assert!(linter.unfinished().map(|it| it.line).eq(2..=count as u64 + 1));
    let report = reporter.finish();
    assert_eq!((report.unanswered.len(), report.forgotten, linter.forgotten()), (count, 0, 0));
    assert_eq!(report.agents.iter().map(|it| it.unanswered).sum::<u64>(), count as u64);
}

#[test]
fn an_agent_whose_answer_was_refused_is_not_blamed() {
    let found = findings(
        "(ask-one :sender a :receiver b :reply-with q) ; 2026-01-01T12:00:00 to (b)
         (tell :sender b :receiver a :in-reply-to q) ; 2026-01-01T12:00:01 to (facilitator)\n",
    );
    assert!(
        found[0].problem.ends_with("one was sent, and the facilitator refused it"),
        "{found:?}"
    );
}

#[test]
fn a_late_reply_may_quote_the_label_that_the_facilitator_put_in_place_of_the_askers() {
    let log = |label: &str| {
        format!(
            "(ask-one :sender a :receiver b :reply-with job :timeout 1) ; 2026-01-01T12:00:00 to (b)
             (error :sender facilitator :receiver a :in-reply-to job :reason timeout) ; 2026-01-01T12:00:01 to (a)
             (tell :sender b :receiver a :in-reply-to {label}) ; 2026-01-01T12:00:02 to (facilitator)\n"
        )
    };
    assert_eq!(lint(&log("job~1")), []);
    assert_eq!(lint(&log("other~1")), [(3, Code::UnknownLabel)]);
}
