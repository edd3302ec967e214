//! Conversations as JADE and PADE hold them.

use kqml::lint::Code::{self, *};

use super::lint::lint;

/// Lints lines such as `a>b,c verb rest`, written out with FIPA's identifiers.
#[track_caller]
fn assert_finds(lines: &[&str], expected: &[(u64, Code)]) {
    let agent = |name: &str| format!("(agent-identifier :name {name})");
    let mut text = String::new();
    for line in lines {
        let (ends, rest) = line.split_once(' ').unwrap();
        let (sender, receivers) = ends.split_once('>').unwrap();
        let receivers: String = receivers.split(',').map(agent).collect();
        text += &format!("({rest} :sender {} :receiver (set {receivers}))\n", agent(sender));
    }
    assert_eq!(lint(&text), expected, "{text}");
}

#[test]
fn a_conversation_alone_ties_a_reply_to_its_question() {
    let (first, second) = ("a>b query-ref :conversation-id 1", "a>b query-if :conversation-id 2");
    assert_finds(&[first, second, "b>a inform :conversation-id 2"], &[(1, Unanswered)]);
    assert_finds(&[first, "b>a inform :conversation-id 2"], &[(1, Unanswered)]);
    assert_finds(&[first, "b>a agree :conversation-id 1 :reply-with r"], &[(1, Unanswered)]);
    assert_finds(&[first, "c>a inform :conversation-id 1"], &[(1, Unanswered)]);
    assert_finds(&[first, first, "b>a inform :conversation-id 1"], &[(2, Unanswered)]);
    assert_finds(&[first, "a>b cancel :conversation-id 1"], &[]);
    assert_finds(&["a>b,c cfp :conversation-id 1", "c>a propose :conversation-id 1"], &[]);
    let labelled = "a>b request :reply-with q :conversation-id 1";
    assert_finds(&[labelled, "b>a inform :conversation-id 1"], &[]);
}

#[test]
fn pades_printed_form_is_read() {
    let asked = "a>b request :conversationID 1 :protocol fipa-request protocol";
    assert_finds(&[asked], &[(1, Unfinished)]);
    assert_finds(&[asked, "b>a inform :conversationID 1 :protocol fipa-request protocol"], &[]);
    assert_finds(&["a>b inform :protocol fipa-subscribe-protocol"], &[(1, OffProtocol)]);
}

#[test]
fn a_failure_from_the_platform_ends_a_question_and_its_run() {
    for protocol in ["", ":protocol fipa-contract-net"] {
        for (given, quoted) in [(":reply-with q", ":in-reply-to q"), ("", "")] {
            let [ask, reply] =
                [given, quoted].map(|it| format!("{it} {protocol} :conversation-id 1"));
            let failure = format!("ams@p>a failure {reply}");
            let named = format!("{failure} :content \"((MTS-error (agent-identifier :name b)))\"");
            let (call, refusal) = (format!("a>b,c cfp {ask}"), format!("c>a refuse {reply}"));
            assert_finds(&[&format!("a>b cfp {ask}"), &failure], &[]);
            assert_finds(&[&call, &named, &refusal], &[]);
            assert_finds(&[&call, &failure, &refusal], &[]);
            if !protocol.is_empty() {
                assert_finds(&[&call, &named], &[(1, Unfinished)]);
                assert_finds(&[&call, &failure], &[(1, Unfinished)]);
            }
        }
    }
    let stranger = ["a>b request :reply-with q", "c>a failure :in-reply-to q"];
    assert_finds(&stranger, &[(1, Unanswered), (2, WrongResponder)]);
}

#[test]
fn an_accepted_offer_needs_no_report_but_an_accepted_bid_does() {
    for protocol in ["", ":protocol fipa-propose"] {
        let accept = format!("b>a accept-proposal :in-reply-to p :reply-with r {protocol}");
        assert_finds(&[&format!("a>b propose :reply-with p {protocol}"), &accept], &[]);
    }
    let bid = [
        "b>a cfp :conversation-id 1",
        "a>b propose :conversation-id 1 :reply-with p",
        "b>a accept-proposal :in-reply-to p :reply-with r",
    ];
    assert_finds(&bid, &[(3, Unanswered)]);
}

#[test]
fn a_reply_may_go_to_the_agent_in_reply_to() {
    for (protocol, open) in [("", Unanswered), (":protocol fipa-request", Unfinished)] {
        for (given, quoted) in [(":reply-with q", ":in-reply-to q"), ("", "")] {
            let [ask, reply] =
                [given, quoted].map(|it| format!("{it} {protocol} :conversation-id 1"));
            let ask = format!("a>b request {ask} :reply-to (set (agent-identifier :name c))");
            let agree = format!("b>c agree {reply}");
            assert_finds(&[&ask, &agree, &format!("b>c inform {reply}")], &[]);
            assert_finds(&[&ask, &agree], &[(1, open)]);
        }
    }
    let astray = ["a>b request :reply-with q :reply-to c", "b>d inform :in-reply-to q"];
    assert_finds(&astray, &[(1, Unanswered), (2, UnknownLabel)]);
}

#[test]
fn a_verb_that_is_given_as_a_parameter_gets_a_warning() {
    assert_eq!(lint("(KQML :performative ask-one :sender a :receiver b)"), [(1, Misspelled)]);
    assert_eq!(lint("(tell :performative ask-one :sender a :receiver b)"), []);
}
