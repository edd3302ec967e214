//! Faults that fuzzing found, each with the right answer.

use kqml::Message;
use kqml::syntax::{Event, Reader};

/// The events for `input`, which must be the same whole and byte by byte.
fn events(reader: impl Fn() -> Reader, input: &[u8]) -> Vec<Event> {
    let read = |size: usize| {
        let (mut reader, mut events) = (reader(), Vec::new());
        for piece in input.chunks(size) {
            reader.feed(piece);
            events.extend(&mut reader);
        }
        reader.finish();
        events.extend(reader);
        events
    };
    let whole = read(input.len());
    assert_eq!(read(1), whole);
    whole
}

/// Each message in wire form, and each diagnostic as its place and problem.
fn summary(events: &[Event]) -> Vec<String> {
    let describe = |event: &Event| match event {
        Event::Message(message) => message.to_string(),
        Event::Diagnostic(d) => format!("{}:{}: {}", d.line(), d.column(), d.problem()),
        other => format!("{other:?}"),
    };
    events.iter().map(describe).collect()
}

fn through_json(message: &Message) -> Message {
    serde_json::from_str(&serde_json::to_string(message).unwrap()).unwrap()
}

#[test]
fn a_byte_order_mark_takes_no_column_in_a_complaint_about_the_encoding() {
    assert_eq!(
        summary(&events(Reader::file, b"\xef\xbb\xbf(a)\xef\xbb\xbf(b :c \xe9)")),
        ["(a)", "(b :c é)", "1:10: this input is not UTF-8, so it was read as Windows-1252"]
    );
}

#[test]
fn a_timestamp_that_is_no_time_survives_json() {
    let message: Message = "(tell :a 1 :a 2 :id m :timestamp soon)".parse().unwrap();
    let time = message.timestamp();
    assert_eq!(
        through_json(&message).to_string(),
        format!(r#"(tell :a 1 :a 2 :timestamp soon :timestamp "{time}" :id m)"#)
    );
}

#[test]
fn a_parameter_named_like_the_exact_text_is_not_taken_for_it() {
    let text = r#"(tell :kqml_ "(tell)" :id m :timestamp "2026-01-01T12:00:00")"#;
    assert_eq!(through_json(&text.parse().unwrap()).to_string(), text);
}

#[test]
fn a_strict_socket_refuses_both_kinds_of_comment_between_messages() {
    let refusal = |line| format!("{line}:1: the 1993 grammar does not allow comments");
    assert_eq!(
        summary(&events(|| Reader::socket().strict(true), b"; one\n#| two |#\n(a)")),
        [refusal(1), refusal(2), "(a)".into()]
    );
}
