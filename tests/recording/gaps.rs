//! Logs that lack messages, and logs that say who left.

use kqml::Timestamp;
use kqml::diagram::{Diagram, Format};
use kqml::facilitator::Session;
use kqml::lint::{Code, Linter};
use kqml::recording::Event;
use kqml::replay::{Collector, Rehearsal};
use kqml::report::{Cause, Report, Reporter};

use super::lint::{lint, message};
use crate::{events, trips_log};

const GAP: &str = "; 2 messages are missing here, because the disk fell behind\n";

/// The lines that a facilitator would log for these messages.
fn logged(messages: &[&str]) -> Vec<String> {
    let mut session = Session::new(Timestamp::UNIX_EPOCH);
    let traces = messages.iter().flat_map(|it| session.play(message(it).parse().unwrap()));
    traces.map(|trace| format!("{}\n", trace.to_record(Timestamp::UNIX_EPOCH))).collect()
}

fn report(text: &str) -> Report {
    let mut reporter = Reporter::new();
    events(text).for_each(|event| reporter.add(&event));
    reporter.finish()
}

fn diagram(text: &str) -> String {
    let mut diagram = Diagram::new();
    events(text).for_each(|event| diagram.add_event(&event));
    diagram.draw(Format::text(200, false))
}

fn sound_log() -> Vec<String> {
    logged(&[
        "a>b ask-one :reply-with q",
        "a>b request :protocol fipa-request :reply-with r",
        "a>c stream-all :reply-with s",
        "c>a tell :in-reply-to s",
        "b>a tell :in-reply-to q",
        "a>c ask-one :reply-with q",
        "a>b ask-one :reply-with q",
        "b>a agree :protocol fipa-request :in-reply-to r",
        "c>a tell :in-reply-to q",
        "b>a tell :in-reply-to q",
        "c>a eos :in-reply-to s",
        "a>b standby :reply-with g :content (stream-all :reply-with t)",
        "b>a ready :in-reply-to g :reply-with h",
        "b>a inform :protocol fipa-request :in-reply-to r",
        "a>b rest :in-reply-to h",
        "b>a eos :in-reply-to t",
    ])
}

#[test]
fn no_gap_in_a_sound_log_gets_an_agent_blamed() {
    let lines = sound_log();
    assert_eq!(lint(&lines.concat()), []);
    let mut blamed_without_mark = 0;
    for start in 0..lines.len() {
        for end in start + 1..=lines.len() {
            let (before, after) = (lines[..start].concat(), lines[end..].concat());
            blamed_without_mark += lint(&format!("{before}{after}")).len();
            let text = format!("{before}{GAP}{after}");
            assert_eq!(lint(&text), [], "{text}");
            assert_eq!(events(&text).filter(|it| matches!(it, Event::Diagnostic(_))).count(), 1);
            let (report, diagram) = (report(&text), diagram(&text));
            assert!(report.unanswered.is_empty() && report.failed.is_empty(), "{text}");
            assert!(report.agents.iter().all(|agent| agent.unanswered == 0), "{text}");
            assert!(!diagram.contains("no answer") && !diagram.contains("no eos"), "{diagram}");
            assert_eq!(diagram.matches("gap").count(), 1, "{diagram}");
        }
    }
    assert!(blamed_without_mark > 100);
}

#[test]
fn a_log_that_ends_in_the_middle_of_a_line_ends_in_a_gap() {
    let lines = sound_log();
    for length in [20, lines[1].len() - 12] {
        assert_eq!(lint(&format!("{}{}", lines[0], &lines[1][..length])), []);
    }
}

#[test]
fn mistakes_that_no_gap_explains_are_still_found() {
    let lines = logged(&[
        "a>b ask-one :reply-with q",
        "a>b ask-one :reply-with r",
        "b>a tell :in-reply-to r",
        "b>a tell :in-reply-to r",
        "a>b request :protocol fipa-request :reply-with s",
    ]);
    let found = lint(&format!("{GAP}{}", lines.concat()).replace('\n', "\r\n"));
    assert_eq!(found, [(2, Code::Unanswered), (5, Code::AfterEnd), (6, Code::Unfinished)]);
}

#[test]
fn a_trips_log_has_gaps_too() {
    let ask = "(request :reply-with q :sender A)";
    let gap = format!("2 ERROR facilitator {}", GAP[2..].trim_end());
    let text = trips_log(&[&format!("1 R A {ask}"), &format!("1 S B {ask}"), &gap]);
    assert_eq!(lint(&text), []);
    let events = Vec::from_iter(events(&text));
    assert!(matches!(events[1..], [Event::Diagnostic(_), Event::Gap { .. }]), "{events:?}");
}

#[test]
fn a_question_whose_responder_left_says_so() {
    let text = logged(&["a>b ask-one :reply-with q"]).concat() + "; 1970-01-01T00:00:01 left (b)\n";
    let findings = Linter::new().check(events(&text).map(Ok::<_, ()>)).unwrap();
    assert!(findings[0].problem.ends_with("b left first"), "{findings:?}");
    assert_eq!(report(&text).unanswered[0].cause, Cause::Disconnected);
    assert!(diagram(&text).contains("no answer: b left"));
}

#[test]
fn a_restart_ends_the_open_runs() {
    let run = logged(&[
        "a>b request :protocol fipa-request :conversation-id c",
        "b>a inform :protocol fipa-request :conversation-id c",
    ]);
    let stop = "; 1970-01-01T00:00:00 left (facilitator)\n";
    assert_eq!(lint(&format!("{}{stop}{}", run[0], run.concat())), []);
}

#[test]
fn a_replay_keeps_to_what_lies_between_gaps() {
    let lines = sound_log();
    let text = format!("{GAP}{}{GAP}{}", lines[4..7].concat(), lines[10..].concat());
    let mut collector = Collector::new();
    for event in events(&text) {
        match event {
            Event::Message(record) => collector.add(&record).unwrap(),
            Event::Gap { .. } => collector.add_gap(),
            _ => {}
        }
    }
    let mut script = collector.script("b").unwrap();
    assert_eq!(script.stop_at_gap(), Some(7));
    assert_eq!(Vec::from_iter(script.steps().iter().map(|step| step.line)), [4]);
    let mut rehearsal = Rehearsal::new(&script, &[]);
    rehearsal.play(0).unwrap();
    rehearsal.hear("(tell :receiver a :in-reply-to q)".parse().unwrap());
    rehearsal.finish();
    assert!(rehearsal.take_differences().is_empty());
}
