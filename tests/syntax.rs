//! Reading and printing KQML text, through the public API.

mod strategies;

mod syntax {
    mod errors;
    mod files;
    mod fipa;
    mod limits;
    mod printing;
    mod properties;
    mod reading;
    mod slips;
}

use kqml::syntax::{Event, Reader};
use kqml::{Diagnostic, ExprBuf, Performative};

fn message(text: &str) -> Performative {
    text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn expr(text: &str) -> ExprBuf {
    text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn events_of_chunks<'a>(mut reader: Reader, chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Event> {
    let mut events = Vec::new();
    for chunk in chunks {
        reader.feed(chunk);
        events.extend(&mut reader);
    }
    reader.finish();
    events.extend(reader);
    events
}

fn events(reader: Reader, input: impl AsRef<[u8]>) -> Vec<Event> {
    events_of_chunks(reader, [input.as_ref()].into_iter())
}

fn diagnostics(reader: Reader, input: impl AsRef<[u8]>) -> Vec<Diagnostic> {
    let diagnostic = |event| if let Event::Diagnostic(found) = event { Some(found) } else { None };
    events(reader, input).into_iter().filter_map(diagnostic).collect()
}

/// An event as a table shows it: the wire form, `text ...`, `warning 1:2` or `error 1:2`.
fn brief(event: &Event) -> String {
    match event {
        Event::Message(message) => message.to_string(),
        Event::Expr(expr) => expr.to_string(),
        Event::Text(text) => format!("text {text}"),
        Event::Diagnostic(found) => {
            let severity = if found.is_warning() { "warning" } else { "error" };
            format!("{severity} {}:{}", found.line(), found.column())
        }
        other => panic!("a new kind of event: {other:?}"),
    }
}

/// Checks what `input` gives when it arrives whole, and when it arrives a byte at a time.
#[track_caller]
fn assert_reads(reader: impl Fn() -> Reader, input: impl AsRef<[u8]>, expected: &[&str]) {
    let input = input.as_ref();
    for size in [input.len().max(1), 1] {
        let found = events_of_chunks(reader(), input.chunks(size));
        let found: Vec<_> = found.iter().map(brief).collect();
        assert_eq!(found, expected, "{:?} in chunks of {size}", String::from_utf8_lossy(input));
    }
}

/// Lays out a file's one message with its comments.
fn formatted(text: &str) -> String {
    let mut reader = Reader::file();
    reader.feed(text.as_bytes());
    reader.finish();
    assert!(reader.any(|event| matches!(event, Event::Message(_))), "no message in {text:?}");
    reader.pretty().unwrap()
}
