use std::time::Duration;

use kqml::Timestamp;
use kqml::facilitator::Session;
use kqml::report::{Cause, Report, Reporter};

use crate::{events, trips_log};

fn report(text: &str) -> Report {
    let mut reporter = Reporter::new();
    events(text).for_each(|event| reporter.add(&event));
    reporter.finish()
}

#[test]
fn each_unanswered_question_has_its_cause() {
    let ask = |label: &str| format!("(request :reply-with {label} :sender A)");
    let mut entries = vec!["0.5 ERROR D before it was asked".to_string()];
    for (label, responder) in [("left", "B"), ("garbled", "C"), ("quiet", "D")] {
        entries
            .extend([format!("1 R A {}", ask(label)), format!("1 S {responder} {}", ask(label))]);
    }
    entries.extend([format!("2 R A {}", ask("lost")), "3 ERROR C )".into(), "4 EXIT B".into()]);
    let report = report(&trips_log(&entries.iter().map(String::as_str).collect::<Vec<_>>()));
    let causes: Vec<_> =
        report.unanswered.iter().map(|open| (open.label.as_deref().unwrap(), open.cause)).collect();
    assert_eq!(
        causes,
        [
            ("left", Cause::Disconnected),
            ("garbled", Cause::Syntax),
            ("quiet", Cause::Silent),
            ("lost", Cause::NoProvider)
        ]
    );
}

#[test]
fn a_round_counts_for_each_responder_and_the_slowest_come_first() {
    let mut log = String::new();
    for second in 10..31 {
        let at = |millis: u32| format!("; 2026-01-01T12:00:{second}.{millis:03} to");
        log += &format!(
            "(ask-all :sender a :reply-with q) {} (b c d)
             (tell :sender b :in-reply-to q) {} (a)
             (sorry :sender c :in-reply-to q) {} ()
             (eos :sender facilitator :receiver a :in-reply-to q :answered (b) :declined (c) :failed ((d timeout))) {} (a)\n",
            at(0), at(second * 10), at(500), at(900)
        );
    }
    let report = report(&log);
    let rows: Vec<_> = report.agents[1..4]
        .iter()
        .map(|row| {
            (row.received, [row.answered, row.declined, row.failed], row.median_ms, row.max_ms)
        })
        .collect();
    assert_eq!(
        rows,
        [
            (21, [21, 0, 0], Some(200.0), Some(300.0)),
            (21, [0, 21, 0], Some(500.0), Some(500.0)),
            (21, [0, 0, 21], None, None)
        ]
    );
    assert!(report.unanswered.is_empty());
    assert_eq!((report.slowest.len(), report.slowest[0].responder.as_str()), (10, "c"));
}

#[test]
fn an_agent_that_left_has_failed_once_its_asker_is_told() {
    let report = report(&trips_log(&[
        "1 R A (request :reply-with q :sender A)",
        "1 S B (request :reply-with q :sender A)",
        "2 EXIT B",
        "2 S A (error :sender facilitator :receiver A :in-reply-to q :reason disconnected)",
    ]));
    assert_eq!((report.agents[1].failed, report.agents[1].unanswered), (1, 0));
}

#[test]
fn a_recruiter_owes_no_answer_of_its_own() {
    let report = report("(recruit-one :sender a :receiver fac :reply-with r :content (ask-one))");
    assert_eq!((report.agents[1].unanswered, report.unanswered.len()), (0, 0));
}

#[test]
fn a_departure_is_the_cause_only_if_it_explains_the_silence() {
    let log = [
        "1 R A (request :reply-with skipped :sender A)",
        "1 S B (request :reply-with skipped :sender A)",
        "1 R A (request :reply-with old :sender A)",
        "1 S C (request :reply-with old :sender A)",
        "40 R A (request :reply-with done :sender A)",
        "40 S B (request :reply-with done :sender A)",
        "41 R B (reply :receiver A :in-reply-to done :sender B)",
        "41 S A (reply :receiver A :in-reply-to done :sender B)",
        "42 R A (request :reply-with fatal :sender A)",
        "42 S B (request :reply-with fatal :sender A)",
        "43 EXIT B",
        "43 EXIT C",
    ];
    let causes = |log: &[&str]| -> Vec<_> {
        report(&trips_log(log)).unanswered.iter().map(|open| open.cause).collect()
    };
    assert_eq!(causes(&log), [Cause::Silent, Cause::Silent, Cause::Disconnected]);
    // With no long wait, only the later answer shows that B had passed the first question over.
    let quick =
        log.map(|entry| entry.strip_prefix("1 ").map_or(entry.into(), |it| format!("39 {it}")));
    assert_eq!(
        causes(&quick.each_ref().map(String::as_str)),
        [Cause::Silent, Cause::Disconnected, Cause::Disconnected]
    );
}

#[test]
fn each_failed_question_is_listed_with_its_cause() {
    let mut session = Session::new(Timestamp::UNIX_EPOCH);
    let mut traces = Vec::new();
    for text in [
        "(ask-one :sender a :reply-with nobody :content (p ?x))",
        "(broker-one :sender a :reply-with broker :content (ask-one :content (p ?x)))",
        "(register :name b)",
        "(ask-one :sender a :receiver b :reply-with slow :timeout 1)",
        "(ask-one :sender a :receiver b :reply-with bad :timeout never)",
        "(ask-one :sender a :receiver b :reply-with broken)",
        "(error :sender b :receiver a :in-reply-to broken :comment \"disk full\")",
        "(ask-one :sender a :receiver b :reply-with fine)",
        "(sorry :sender b :receiver a :in-reply-to fine)",
        "(ask-all :sender a :reply-with round :timeout 1)",
    ] {
        traces.extend(session.play(text.parse().unwrap()));
    }
    traces.extend(session.wait(Duration::from_secs(2)));
    let log: String =
        traces.iter().map(|it| format!("{}\n", it.to_record(Timestamp::UNIX_EPOCH))).collect();
    let failed = report(&log).failed;
    let causes: Vec<_> = failed
        .iter()
        .map(|it| format!("{} {:?} {}", it.label.as_ref().unwrap(), it.responders, it.cause))
        .collect();
    assert_eq!(
        causes,
        [
            "nobody [] no-provider",
            "broker [] no-provider",
            r#"slow ["b"] timeout"#,
            r#"bad ["b"] invalid"#,
            r#"broken ["b"] remote-error"#,
            r#"round ["b"] timeout"#
        ],
        "{log}"
    );
    assert_eq!(failed[4].to_string(), "a asked b: remote-error (disk full)");
}

#[test]
fn a_request_with_no_label_is_listed_if_it_reached_nobody() {
    let at = "; 2026-01-01T12:00:00 to";
    let report = report(&format!(
        "(request :sender a :content (go)) {at} ()
         (request :sender a :content (go)) {at} (b)
         (tell :sender a :content (news)) {at} ()
         (request :sender a :receiver x :content (go)) {at} (facilitator)
         (error :sender FACILITATOR :receiver a :reason unknown-agent) {at} (a)\n"
    ));
    let unanswered: Vec<_> = report.unanswered.iter().map(|it| (it.line, it.cause)).collect();
    assert_eq!(unanswered, [(1, Cause::NoProvider)]);
    let failed: Vec<_> = report.failed.iter().map(|it| (it.line, it.to_string())).collect();
    assert_eq!(failed, [(4, "a asked x: unknown-agent".into())]);
}

#[test]
fn a_round_is_closed_by_the_facilitator_in_any_case_and_its_failures_are_bounded() {
    let round = "(ask-all :sender a :reply-with q) ; 2026-01-01T12:00:00 to (b)
        (eos :sender FACILITATOR :receiver a :in-reply-to q :answered () :declined () :failed ((b timeout))) ; 2026-01-01T12:00:30 to (a)\n";
    let report = report(&round.repeat(10_002));
    assert_eq!((report.agents[1].answered, report.agents[1].failed), (0, 10_002));
    assert_eq!((report.failed.len(), report.more_failed), (10_000, 2));
}

#[test]
fn a_refused_request_names_the_facilitator_only_if_its_asker_did() {
    for (receiver, asked) in [(":receiver facilitator", "facilitator"), ("", "anyone")] {
        let report = report(&format!(
            "(request :sender bob {receiver} :reply-with q :content (fly)) ; 2026-01-01T12:00:00 to (facilitator)
             (error :sender facilitator :receiver bob :in-reply-to q :reason invalid) ; 2026-01-01T12:00:00 to (bob)\n"
        ));
        assert_eq!(report.failed[0].to_string(), format!("bob asked {asked}: invalid"));
    }
}

#[test]
fn an_agent_that_leaves_in_the_middle_of_two_streams_was_silent_in_neither() {
    let report = report(
        "(stream-all :sender a :receiver b :reply-with s1) ; 2026-01-01T12:00:00 to (b)
        (stream-all :sender a :receiver b :reply-with s2) ; 2026-01-01T12:00:00 to (b)
        (tell :sender b :receiver a :in-reply-to s1) ; 2026-01-01T12:00:01 to (a)
        (tell :sender b :receiver a :in-reply-to s2) ; 2026-01-01T12:00:01 to (a)
        (error :sender facilitator :receiver a :in-reply-to s1 :reason disconnected :agent b) ; 2026-01-01T12:00:02 to (a)
        (error :sender facilitator :receiver a :in-reply-to s2 :reason disconnected :agent b) ; 2026-01-01T12:00:02 to (a)\n",
    );
    let causes: Vec<_> = report.failed.iter().map(|failed| failed.cause.as_str()).collect();
    assert_eq!(causes, ["disconnected"; 2]);
}
