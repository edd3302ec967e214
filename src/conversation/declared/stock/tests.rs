use crate::conversation::declared::{Declarations, Referee};
use crate::message::{Message, Timestamp};

/// Plays acts such as `a:cfp b:propose` as JADE sends them: each has the protocol, the conversation
/// and, if `has_labels`, a label and that of the other's last message. Says how the talk stands.
fn play(protocol: &str, acts: &str, has_labels: bool) -> String {
    let mut referee = Referee::new(Declarations::stock());
    let mut last_labels = [None, None];
    for (index, act) in acts.split_whitespace().enumerate() {
        let (sender, verb) = act.split_once(':').unwrap();
        let (own, receiver) = if sender == "a" { (0, "b") } else { (1, "a") };
        let mut text = format!(
            "({} :sender {sender} :receiver {receiver} :protocol {protocol} :conversation-id c :content \"(x)\"",
            verb.to_uppercase()
        );
        if has_labels {
            text += &format!(" :reply-with m{index}");
            text.extend(last_labels[1 - own].map(|label| format!(" :in-reply-to m{label}")));
            last_labels[own] = Some(index);
        }
        let message: Message = (text + ")").parse().unwrap();
        let verdict = referee.judge(&message, [receiver]);
        if !verdict.violations.is_empty() {
            return format!("off at {}", index + 1);
        }
        for step in verdict.steps {
            referee.play(step, &message, Timestamp::UNIX_EPOCH);
        }
    }
    if referee.runs().len() == 0 { "over" } else { "open" }.into()
}

fn check(protocol: &str, cases: &[(&str, &str)]) {
    for (acts, wanted) in cases {
        for has_labels in [true, false] {
            assert_eq!(
                play(protocol, acts, has_labels),
                *wanted,
                "{protocol}: {acts}, {has_labels}"
            );
        }
    }
}

#[test]
fn each_file_is_built_in_and_has_only_the_races_that_it_admits() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/grammar/protocols");
    let files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!((files.len(), Declarations::stock().protocols().len()), (8, 8));
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        for flaw in Declarations::new().declare(&text.parse().unwrap()) {
            assert!(flaw.code() == "race" && text.contains("is a race"), "{file:?}: {flaw}");
        }
        let mut one = Declarations::new();
        assert!(one.add_stock(&file.file_stem().unwrap().to_str().unwrap().to_uppercase()));
        assert!(!one.add_stock("haggle") && one.protocols().len() == 1);
    }
}

#[test]
fn requests_and_queries() {
    for (protocol, verb) in
        [("fipa-request", "request"), ("fipa-query", "query-if"), ("fipa-query", "query-ref")]
    {
        for (replies, wanted) in [
            ("b:inform", "over"),
            ("b:agree b:inform", "over"),
            ("b:agree b:failure", "over"),
            ("b:failure", "over"),
            ("b:refuse", "over"),
            ("b:not-understood", "over"),
            ("b:agree", "open"),
            ("b:agree b:refuse", "off at 3"),
            ("b:agree b:agree", "off at 3"),
            ("b:refuse b:inform", "off at 3"),
            ("b:inform b:inform", "off at 3"),
            ("a:inform", "off at 2"),
        ] {
            check(protocol, &[(&format!("a:{verb} {replies}"), wanted)]);
        }
    }
}

#[test]
fn a_cancel_may_be_confirmed_once() {
    for (protocol, opening) in [
        ("fipa-request", "a:request b:agree"),
        ("fipa-subscribe", "a:subscribe b:inform"),
        ("fipa-contract-net", "a:cfp b:propose"),
    ] {
        for (replies, wanted) in
            [("", "over"), ("b:inform", "over"), ("b:failure", "over"), ("b:agree", "off at 4")]
        {
            check(protocol, &[(&format!("{opening} a:cancel {replies}"), wanted)]);
        }
        check(protocol, &[(&format!("{opening} a:cancel b:inform b:inform"), "off at 5")]);
    }
}

#[test]
fn proposals_and_subscriptions() {
    check(
        "fipa-propose",
        &[
            ("a:propose b:accept-proposal", "over"),
            ("a:propose b:reject-proposal", "over"),
            ("a:propose a:accept-proposal", "off at 2"),
            ("a:propose b:reject-proposal b:accept-proposal", "off at 3"),
        ],
    );
    check(
        "fipa-subscribe",
        &[
            ("a:subscribe b:agree b:inform b:inform b:inform a:cancel", "over"),
            ("a:subscribe b:inform b:inform b:failure", "over"),
            ("a:subscribe b:refuse", "over"),
            ("a:subscribe b:agree b:inform", "open"),
            ("a:subscribe b:inform b:agree", "off at 3"),
            ("a:subscribe b:refuse b:inform", "off at 3"),
        ],
    );
}

#[test]
fn contract_nets_and_auctions() {
    check(
        "fipa-contract-net",
        &[
            ("a:cfp b:propose a:accept-proposal b:inform", "over"),
            ("a:cfp b:propose a:accept-proposal b:failure", "over"),
            ("a:cfp b:propose a:reject-proposal", "over"),
            ("a:cfp b:refuse", "over"),
            ("a:cfp b:propose a:accept-proposal", "open"),
            ("a:cfp b:refuse b:propose", "off at 3"),
            ("a:cfp b:propose a:reject-proposal a:accept-proposal", "off at 4"),
            ("a:cfp a:accept-proposal", "off at 2"),
        ],
    );
    check(
        "english-auction",
        &[
            ("a:inform a:cfp b:propose a:accept-proposal a:cfp a:inform a:request", "over"),
            ("a:cfp b:propose a:accept-proposal a:cfp a:cfp a:inform", "over"),
            ("a:cfp b:propose a:reject-proposal a:cfp b:refuse a:inform", "over"),
            ("a:inform a:cfp a:cfp a:inform", "over"),
            ("a:cfp b:propose b:propose", "off at 3"),
            ("a:cfp b:propose a:reject-proposal a:request", "off at 4"),
        ],
    );
}

#[test]
fn dialogues() {
    check(
        "persuasion",
        &[
            ("a:claim b:concede", "over"),
            ("a:claim b:challenge a:argue b:refute a:challenge b:retract", "over"),
            ("a:claim b:question a:support b:understand", "open"),
            ("a:question", "off at 1"),
            ("a:claim a:argue", "off at 2"),
            ("a:claim b:challenge a:claim", "off at 3"),
            ("a:claim b:challenge a:concede", "off at 3"),
        ],
    );
    check(
        "inquiry",
        &[
            ("a:question b:claim a:understand b:understand", "over"),
            ("a:question b:understand a:question b:understand a:understand", "over"),
            ("a:question b:understand a:claim b:understand", "open"),
            ("a:question b:claim a:concede", "open"),
            ("a:claim", "off at 1"),
            ("a:question b:understand b:understand", "off at 3"),
        ],
    );
}
