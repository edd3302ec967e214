//! The limits on length and nesting.

use kqml::Performative;
use kqml::syntax::{Event, Limits, Reader};

use crate::{assert_reads, brief, diagnostics, events};

const READERS: [fn() -> Reader; 2] = [Reader::socket, Reader::file];
const LIMIT: usize = 2 << 20;

/// A message with this many levels, itself included.
fn nested(levels: usize) -> String {
    format!("(tell :a {}{})", "(".repeat(levels - 1), ")".repeat(levels - 1))
}

fn of_length(bytes: usize) -> String {
    format!("(tell :a \"{}\")", "x".repeat(bytes - 12))
}

/// Feeds `start`, then `filler` to three times the limit, and never the end of the input.
#[track_caller]
fn assert_refused_within_limit(reader: Reader, limit: usize, start: &str, filler: &str) {
    let mut reader = reader.limits(Limits::default().max_bytes(limit));
    let chunk = filler.repeat(limit / 8 / filler.len());
    let (mut first, mut most_held) = (None, 0);
    for chunk in [start].into_iter().chain([chunk.as_str(); 24]) {
        reader.feed(chunk.as_bytes());
        for event in &mut reader {
            first.get_or_insert(event);
        }
        most_held = most_held.max(reader.buffered());
    }
    assert!(most_held <= limit, "{start:?} held {most_held} bytes with a limit of {limit}");
    assert!(
        matches!(&first, Some(Event::Diagnostic(d)) if !d.is_warning()),
        "{start:?}: {first:?}"
    );
}

#[test]
fn the_default_limits_are_256_levels_and_16_mib() {
    assert!(nested(256).parse::<Performative>().is_ok());
    assert!(of_length(16 << 20).parse::<Performative>().is_ok());
    for (text, limit) in
        [(nested(257), "256 levels"), (of_length((16 << 20) + 1), "16777216 bytes")]
    {
        let error = text.parse::<Performative>().unwrap_err();
        assert!(error.is_limit() && error.problem().contains(limit), "{error}");
    }
}

#[test]
fn a_limit_is_exact_and_costs_one_message() {
    let limits = Limits::default().max_bytes(40).max_depth(3);
    for reader in READERS {
        for (fits, too_much, error, named) in [
            (of_length(40), of_length(41), "error 2:1", "40 bytes"),
            (nested(3), nested(4), "error 2:12", "3 levels"),
        ] {
            let input = format!("{fits}\n{too_much}\n(ping)");
            assert_reads(|| reader().limits(limits), &input, &[&fits, error, "(ping)"]);
            let error = &diagnostics(reader().limits(limits), input)[0];
            assert!(error.is_limit() && error.problem().contains(named), "{error}");
        }
    }
}

#[test]
fn nothing_inside_an_oversized_message_is_read() {
    let input = format!("(tell :a ({}))\n(ping)", "\n(achieve :b c)".repeat(50));
    for reader in READERS {
        let limited = || reader().limits(Limits::default().max_bytes(100));
        assert_reads(limited, &input, &["error 1:1", "(ping)"]);
    }
}

#[test]
fn very_deep_input_does_not_exhaust_the_stack() {
    for input in [nested(200_000), format!("(tell :a {}b)", "'".repeat(200_000))] {
        for reader in READERS {
            let found = events(reader(), format!("{input}\n(ping)"));
            assert_eq!(found.iter().map(brief).collect::<Vec<_>>(), ["error 1:265", "(ping)"]);
        }
    }
}

#[test]
fn a_socket_refuses_without_waiting_for_the_end() {
    for start in ["(".repeat(257), "(tell :a #99999999999999999999999\"".into()] {
        let mut reader = Reader::socket();
        reader.feed(start.as_bytes());
        assert!(matches!(reader.next(), Some(Event::Diagnostic(d)) if d.is_limit()), "{start}");
    }
}

#[test]
fn an_endless_message_holds_no_more_than_the_limit() {
    for reader in READERS {
        for (start, filler) in [
            ("(tell :a \"", "x"),
            ("(tell :a ", "x"),
            ("(tell :a |", "x"),
            ("(tell :a (", "b "),
            ("(tell :a ", "("),
            ("(tell ;", "x"),
            ("#|", "x"),
        ] {
            assert_refused_within_limit(reader(), 4096, start, filler);
        }
    }
}

#[test]
fn an_endless_line_holds_no_more_than_the_limit() {
    assert_refused_within_limit(Reader::socket(), 4096, "title", "x");
    assert_refused_within_limit(Reader::file(), LIMIT, "title", "x");
}

#[test]
fn a_file_that_looks_for_a_missing_end_holds_no_more_than_the_limit() {
    let start = format!("(tell :a \"{}\n", "x".repeat(LIMIT / 2));
    let line = format!("(tell :a {})\n", "x".repeat(1000));
    let mut reader = Reader::file().limits(Limits::default().max_bytes(LIMIT));
    let (mut most_held, mut count) = (0, 0);
    for chunk in [&start].into_iter().chain([&line; 4000]) {
        reader.feed(chunk.as_bytes());
        count += reader.by_ref().count();
        most_held = most_held.max(reader.buffered());
    }
    assert_eq!(count, 4001);
    assert!(most_held <= LIMIT, "held {most_held} bytes with a limit of {LIMIT}");
}

#[test]
fn a_file_holds_no_more_than_a_small_limit_either() {
    assert_refused_within_limit(Reader::file(), 4096, "title", "x");
}

/// Holding less would mean taking what is nested in a slightly oversized message for the next.
#[test]
fn under_a_small_limit_a_missing_end_is_still_looked_for_over_one_mebibyte() {
    let mut reader = Reader::file().limits(Limits::default().max_bytes(4096));
    reader.feed(format!("(tell :a ({}", "\n(b)".repeat(2000)).as_bytes());
    assert!(matches!(reader.next(), Some(Event::Diagnostic(d)) if d.is_limit()));
    assert_eq!(reader.next(), None);
    assert_refused_within_limit(
        Reader::file(),
        1 << 20,
        "(tell :a (",
        &format!("\n(b :c {})", "x".repeat(100)),
    );
}

#[test]
fn a_file_far_longer_than_the_limit_is_streamed() {
    let mut reader = Reader::file().limits(Limits::default().max_bytes(64));
    let mut count = 0;
    for chunk in "(tell :content (on a b))\n".repeat(4000).as_bytes().chunks(999) {
        reader.feed(chunk);
        count += reader.by_ref().filter(|event| matches!(event, Event::Message(_))).count();
        assert!(reader.buffered() <= 64);
    }
    assert_eq!(count, 4000);
}
