use kqml::lint::{Code, Finding, Linter};
use kqml::protocol::Declarations;

use super::lint::message;
use crate::events;

use Code::*;

/// The codes that come from declarations.
pub const CODES: [Code; 9] = [
    OffProtocol,
    OffOntology,
    Unfinished,
    BadDeclaration,
    DeadEnd,
    AmbiguousMove,
    UnreachableState,
    Race,
    BlindRole,
];

const LENDING: &str = include_str!("../../examples/lending/rules.kqml");
const TIMED: &str = "(define-protocol :name timed :roles (a b) :start s :end (done off) :content (
    (s (ask-one :sender a) asked) (asked (tell :sender b) done) (asked (after 5) off)))";
const REQUEST: &str = "r>d request :protocol lending :reply-with q :content (loan dune)";
const DUE: &str = "d>r tell :in-reply-to q :reply-with t :content (due dune 7)";
const BACK: &str = "r>d tell :in-reply-to t :content (back dune)";
const CFP: &str = "m> cfp :protocol fipa-contract-net :reply-with c :conversation-id job";

fn linter() -> Linter {
    Linter::new().declarations(&format!("{LENDING}{TIMED}").parse().unwrap())
}

fn findings(linter: Linter, text: &str) -> Vec<Finding> {
    linter.check(events(text).map(Ok::<_, ()>)).unwrap()
}

/// The lines and codes found in messages written as `A>B verb rest`, each perhaps with ` ; SECOND TO`.
fn found(linter: Linter, lines: &[&str]) -> Vec<(u64, Code)> {
    let mut text = String::new();
    for line in lines {
        text += &match line.split_once(" ; ").map(|(said, note)| (said, note.split_once(' '))) {
            Some((said, Some((second, to)))) => {
                format!("{} ; 2026-01-01T12:00:{second} to ({to})\n", message(said).trim())
            }
            _ => message(line),
        };
    }
    findings(linter, &text).iter().map(|it| (it.line, it.code)).collect()
}

fn lint(lines: &[&str]) -> Vec<(u64, Code)> {
    found(linter(), lines)
}

#[test]
fn a_run_is_followed_to_its_end_and_a_refused_message_is_no_answer() {
    assert_eq!(lint(&[REQUEST, DUE, BACK]), []);
    assert_eq!(lint(&[REQUEST]), [(1, Unfinished)]);
    assert_eq!(lint(&[REQUEST, "d> tell :in-reply-to q :content (due dune 7)"]), [(1, Unfinished)]);
    let ask = "a>b ask-one :protocol timed :reply-with q";
    assert_eq!(
        lint(&[ask, "b>a deny :in-reply-to q", "b>a tell :in-reply-to q"]),
        [(2, OffProtocol)]
    );
    assert_eq!(
        lint(&[ask, "b>a tell :in-reply-to q", "b>a tell :in-reply-to q"]),
        [(3, OffProtocol)]
    );
    let ask = "a>b ask-one :reply-with q :ontology library :content (due dune ?n)";
    let weather = "b>a tell :in-reply-to q :ontology library :content (weather fine)";
    assert_eq!(lint(&[ask, weather]), [(1, Unanswered), (2, OffOntology)]);
}

#[test]
fn a_message_has_one_error_and_the_protocol_decides_what_is_in_order() {
    let opening = format!("{REQUEST} :in-reply-to nothing");
    assert_eq!(lint(&[&opening]), [(1, Unfinished)]);
    assert_eq!(lint(&[&opening, DUE, BACK]), [(1, UnknownLabel)]);
    assert_eq!(lint(&[REQUEST, "d>r propose :in-reply-to q", DUE, BACK]), [(2, OffProtocol)]);
    let counter = "(define-protocol :name counter :roles (a b) :start s :end (e) :content (
        (s (propose :sender a) t) (t (propose :sender b) e)))
        (propose :sender x :receiver y :protocol counter :reply-with p)
        (propose :sender y :receiver x :in-reply-to p)";
    assert_eq!(findings(Linter::new(), counter), []);
}

#[test]
fn each_who_gets_or_answers_an_opening_has_a_run() {
    let [a, b] = ["a", "b"].map(|name| format!("{name}> register :name {name} :group bidders"));
    let call = CFP.replace("m>", "m>bidders");
    assert_eq!(lint(&[&a, &b, &call, "a>m refuse :in-reply-to c"]), [(3, Unfinished)]);
    assert_eq!(lint(&[&a, &b, &call, "a>m refuse :in-reply-to c", "b> unregister"]), []);

    let bids = [CFP, "a> refuse :in-reply-to c", "b>m propose :conversation-id job"];
    assert_eq!(lint(&bids), [(1, Unfinished)]);
    let more = ["a>m propose :in-reply-to c", "m>b reject-proposal :conversation-id job"];
    assert_eq!(lint(&[&bids[..], &more].concat()), [(4, OffProtocol)]);
    assert_eq!(lint(&["m> inform :protocol fipa-contract-net"]), [(1, OffProtocol)]);
}

#[test]
fn time_passes_only_in_a_log_and_the_facilitators_notices_end_runs() {
    let ask = "a>b ask-one :protocol timed :reply-with q ; 00 b";
    let timeout = "facilitator>a error :in-reply-to q :reason timeout :agent b";
    assert_eq!(lint(&[ask, "b>a tell :in-reply-to q ; 04 a"]), []);
    assert_eq!(lint(&[ask, "b>a tell :in-reply-to q ; 06 a"]), [(2, OffProtocol)]);
    assert_eq!(lint(&[ask, &format!("{timeout} ; 01 a")]), []);

    let [request, due] = [format!("{REQUEST} ; 00 d"), format!("{DUE} ; 01 r")];
    let gone = "facilitator>d error :reason disconnected :agent r :protocol lending ; 02 d";
    assert_eq!(lint(&[&request, &due, gone]), []);
    // A move that was stopped for another cause has not been made.
    assert_eq!(lint(&[&request, &due, &format!("{BACK} ; 02 facilitator")]), [(1, Unfinished)]);
}

#[test]
fn a_refusal_in_a_log_is_found_once_with_or_without_its_declaration() {
    let log = [
        "a>b tell :ontology library :content (loan ema) ; 00 facilitator",
        "facilitator>a error :reason off-ontology :comment \"no such book\" ; 00 a",
    ];
    assert_eq!(lint(&log), [(1, OffOntology)]);
    assert_eq!(found(Linter::new(), &log), [(1, OffOntology)]);
}

#[test]
fn a_protocol_or_ontology_may_be_assumed_but_not_in_vain() {
    let lending = || linter().assume_protocol("lending");
    let bare = ["r>d request :content (loan dune)", "d>r sorry"];
    assert_eq!(found(lending(), &bare), []);
    assert_eq!(found(lending(), &bare[..1]), [(1, Unfinished)]);
    assert_eq!(found(lending(), &["r> register :name r"]), [(1, OffProtocol)]);
    assert_eq!(found(linter().assume_protocol("lendin"), &bare), [(1, BadDeclaration)]);
    let told = ["a>facilitator tell :content (hello)", "a>b tell :content (hello)"];
    assert_eq!(found(linter().assume_ontology("library"), &told), [(2, OffOntology)]);
}

#[test]
fn a_declarations_fault_has_its_line_and_column_however_it_is_laid_out() {
    let text = "\u{feff}; é\r\n  (define-ontology  :name o ; ( note\r\n :content (\r\n\
                \t( class é )  ( predicate  p  é  numbr )))";
    let fault = text.parse::<Declarations>().unwrap_err();
    assert_eq!((fault.line(), fault.column(), fault.excerpt()[1]), (4, 34, "numbr"));
    let [finding] = &findings(Linter::new(), text)[..] else { panic!() };
    assert_eq!((finding.line, finding.column, finding.code), (4, Some(34), BadDeclaration));
    assert_eq!(&finding.excerpt[finding.marked_span().unwrap()], "numbr");
    assert!("(tell)".parse::<Declarations>().is_err());
}

#[test]
fn each_doubt_about_a_protocol_is_a_finding_with_a_path() {
    let text = "(define-protocol :name p :roles (a b c) :start s :end (e) :content (
        (s (go :sender a :receiver b) t)
        (t (x :sender b :receiver a) stuck)
        (t (x :sender b :receiver a) e)
        (t (y :sender c :receiver a) e)
        (island (z :sender a :receiver b) e)))";
    let found = findings(Linter::new(), text);
    for code in [DeadEnd, AmbiguousMove, UnreachableState, Race, BlindRole] {
        assert!(found.iter().any(|it| it.code == code), "no {code} in {found:#?}");
    }
    assert_eq!(found.iter().find(|it| it.code == DeadEnd).unwrap().path.len(), 2);
}

#[test]
fn a_file_cannot_change_the_rules_by_which_it_is_graded() {
    let text = "(define-protocol :name lending :roles (a b) :start s :end e :content ((s (tell :sender a) e)))
        (tell :sender x :receiver y)";
    let codes = |linter| Vec::from_iter(findings(linter, text).iter().map(|it| it.code));
    assert_eq!(codes(linter().assume_protocol("lending")), [BadDeclaration, OffProtocol]);
    assert_eq!(codes(Linter::new().assume_protocol("lending")), []);
}

#[test]
fn a_slip_in_a_declared_name_or_in_a_move_is_remarked_on() {
    assert_eq!(found(linter(), &["a>b tell :protocol lendng"]), [(1, Misspelled)]);
    for slip in ["ask-on :sender a", "ask-one :sender a :contnet x"] {
        let found = findings(linter(), &TIMED.replace("ask-one :sender a", slip));
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.code)), [Misspelled]);
    }
}

#[test]
fn a_protocol_says_whether_an_unlabelled_move_needs_an_answer() {
    let auction = [
        "m>b cfp :protocol english-auction :conversation-id c",
        "m>b cfp :conversation-id c",
        "b>m propose :conversation-id c",
        "m>b accept-proposal :conversation-id c",
        "m>b request :conversation-id c",
    ];
    assert_eq!(found(linter(), &auction), []);
    assert_eq!(found(linter(), &auction[..2]), [(1, Unfinished)]);
}
