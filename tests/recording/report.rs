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
