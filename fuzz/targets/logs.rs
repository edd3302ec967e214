//! Logs and transcripts: a byte that chooses what is made of the file, then the file.

#![cfg_attr(fuzzing, no_main)]

use kqml::diagram::{Diagram, Format};
use kqml::lint::Linter;
use kqml::recording::{Event, Record, Recording};
use kqml::report::Reporter;
use kqml::transcript::Transcript;
use kqml_fuzz::drawings::assert_inert;
use kqml_fuzz::{assert_printable, assert_well_formed};

fn recording(file: &[u8]) -> Recording<&[u8]> {
    Recording::new(Transcript::new(file))
}

fn records(events: &[Event]) -> impl Iterator<Item = &Record> {
    events.iter().filter_map(|event| match event {
        Event::Message(record) => Some(record),
        _ => None,
    })
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let [choice, file @ ..] = input else { return };
    let has = |bit: u8| choice & 1 << bit != 0;
    let events = if has(3) { recording(file).without_look_ahead() } else { recording(file) };
    let events: Vec<Event> = events.map(Result::unwrap).collect();
    let lines = 1 + file.iter().filter(|byte| b"\r\n".contains(byte)).count() as u64;
    for event in &events {
        match event {
            Event::Diagnostic(found) => assert_well_formed(found),
            Event::Message(Record { line, .. }) => assert!((1..=lines).contains(line)),
            _ => {}
        }
    }
    match choice & 7 {
        0 | 1 => lint(&events, has(4), lines),
        2 => report(&events),
        3 => rewrite(&events),
        4 => draw(&events, Format::Mermaid, *choice),
        5 => draw(&events, Format::Svg, *choice),
        _ => draw(&events, Format::text(usize::from(*choice), false), *choice),
    }
}

fn lint(events: &[Event], assumes: bool, lines: u64) {
    let mut linter = Linter::new();
    if assumes {
        linter = linter.assume_protocol("fipa-request");
    }
    let mut findings: Vec<_> = events.iter().flat_map(|event| linter.add(event)).collect();
    findings.extend(linter.unfinished());
    for finding in findings {
        assert!((1..=lines).contains(&finding.line) && !finding.problem.is_empty(), "{finding:?}");
        let texts = [&finding.problem, &finding.excerpt].into_iter().chain(&finding.help);
        let earlier = finding.earlier.iter().flat_map(|place| [&place.excerpt, &place.note]);
        for text in texts.chain(&finding.path).chain(&finding.marked).chain(earlier) {
            assert_printable(text);
        }
        assert!(finding.earlier.iter().all(|place| place.line <= lines), "{finding:?}");
        if let Some(range) = finding.marked_span() {
            assert!(finding.excerpt.get(range).is_some(), "{finding:?}");
        }
    }
}

fn report(events: &[Event]) {
    let mut reporter = Reporter::new();
    for event in events {
        reporter.add(event);
    }
    let (report, messages) = (reporter.finish(), records(events).count());
    assert!(report.agents.iter().map(|agent| agent.sent).sum::<u64>() <= messages as u64);
    assert!(report.unanswered.len() <= messages && report.slowest.len() <= messages.min(10));
    assert!(report.slowest.is_sorted_by(|one, next| one.ms >= next.ms), "{report:?}");
    assert!(report.slowest.iter().all(|reply| reply.ms >= 0.0), "{report:?}");
    for agent in &report.agents {
        assert!(agent.median_ms <= agent.max_ms, "{agent:?}");
    }
}

/// Each record, written as a line of our own log, reads back the same.
fn rewrite(events: &[Event]) {
    let written: Vec<_> = records(events).map(|record| format!("{record}\n")).collect();
    let log = written.concat();
    let back: Vec<Event> = recording(log.as_bytes()).map(Result::unwrap).collect();
    assert_eq!(records(&back).count(), written.len(), "{log}");
    for (record, back) in records(events).zip(records(&back)) {
        assert_eq!(back.written().as_str(), record.written().as_str());
        if record.time.is_some() && record.receivers.is_some() {
            assert_eq!((back.time, &back.receivers), (record.time, &record.receivers), "{log}");
        }
    }
}

fn draw(events: &[Event], format: Format, choice: u8) {
    let mut diagram = match choice >> 4 & 3 {
        0 => Diagram::new(),
        1 => Diagram::new().brief(),
        2 => Diagram::new().label("q1"),
        _ => Diagram::new().times(),
    };
    for event in events {
        diagram.add_event(event);
    }
    assert_inert(&diagram.draw(format), format);
}
