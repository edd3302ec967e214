//! Faults that turned up through the fuzz targets and the grammars, each with the right answer.

use kqml::syntax::{Event, Limits, Reader};
use kqml::{Filter, Message};
use serde_json::json;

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
    let mut ended = reader();
    ended.feed(input);
    ended.finish();
    let whole: Vec<Event> = ended.collect();
    assert_eq!(read(input.len()), whole);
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
        ["(a)", "1:10: these bytes are not UTF-8"]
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

/// How far a file is searched for the end of a message, when the limit is lower.
const WINDOW: usize = 1 << 20;

#[test]
fn the_search_for_the_end_of_a_refused_message_does_not_depend_on_the_split() {
    // A whole window of lists that never close uses up the allowance for searching in vain.
    let count = WINDOW / 1000 + 50;
    let unclosed = format!("(a {}\n", "x".repeat(996)).repeat(count);
    let input = format!("{unclosed}(b {}\n(c {}))\n(d)", "y".repeat(10_000), "z".repeat(43_000));
    let reader = || Reader::file().limits(Limits::default().max_bytes(1000));
    let too_long = |line| format!("{line}:1: this is longer than the limit of 1000 bytes");
    let stray = format!("{}:43005: this `)` closes nothing", count + 2);
    assert_eq!(
        summary(&events(reader, input.as_bytes()))[count..],
        [too_long(count + 1), too_long(count + 2), stray, "(d)".into()]
    );
}

#[test]
fn a_file_that_ends_where_the_search_does_is_read_alike_before_and_after_it_is_finished() {
    let input = format!("(a\n(b){}|x)", " ".repeat(WINDOW - 6));
    let reader = || Reader::file().limits(Limits::default().max_bytes(32));
    assert_eq!(
        summary(&events(reader, input.as_bytes())),
        [
            "1:1: this is not closed within the limit of 32 bytes".into(),
            "(b)".into(),
            format!("2:{}: this text is outside any message", WINDOW - 2),
        ]
    );
}

#[test]
fn the_case_of_a_key_in_a_kqml_filter_changes_nothing() {
    let message: Message =
        r#"(tell :language json :content "{\"N\": 1, \"n\": 2}")"#.parse().unwrap();
    for (filter, verdict) in [(":n 2", true), (":N 2", true), (":n 1", false), (":N 1", false)] {
        let filter: Filter = format!("(:content ({filter}))").parse().unwrap();
        assert_eq!(filter.matches(&message), verdict, "{filter}");
    }
}

#[test]
fn only_the_first_of_a_repeated_key_counts_at_any_depth() {
    let message: Message = "(tell :content (:size (:w 1 :W 2)))".parse().unwrap();
    assert_eq!(message.content()["size"], json!({"w": 1}));
    for (width, verdict) in [(1, true), (2, false)] {
        let filter = Filter::from_json(&json!({"content": {"size": {"w": width}}})).unwrap();
        assert_eq!(filter.matches(&message), verdict, "{filter}");
    }
}

#[test]
fn an_unclosed_bar_further_on_does_not_unquote_the_bars_before_it() {
    assert_eq!(
        summary(&events(Reader::file, b"(a\n(b :c |(|)\n(d :e |f)\n")),
        [
            "1:1: this list is never closed",
            "(b :c |(|)",
            "3:7: this bar `|` is not closed on its line"
        ]
    );
}

#[test]
fn a_message_never_holds_text_from_after_its_end() {
    // The first bar is given up at the limit, which falls between the other two.
    let reader = || Reader::socket().limits(Limits::default().max_bytes(40));
    assert_eq!(
        summary(&events(reader, b"(a :b |cccccccc) (d :e \\|(xxxxxxxxxxxxxxxxxxxx|)\n)")),
        ["1:7: this bar `|` is not closed on its line", "1:49: this text is outside any message"]
    );
}

#[test]
fn a_json_filter_that_repeats_a_key_at_any_depth_is_refused() {
    for text in
        [r#"{"topic": "a", "topic": "b"}"#, r#"{"content": {"x": [{"topic": 1, "topic": 2}]}}"#]
    {
        let error = text.parse::<Filter>().unwrap_err().to_string();
        assert!(error.contains("the key `topic` is given twice"), "{error}");
    }
}

#[test]
fn an_escaped_byte_between_bars_is_one_byte_even_at_the_end_of_the_input() {
    assert!("(a :b |\\é|)".parse::<kqml::Performative>().is_ok());
    let mut reader = Reader::socket();
    reader.feed(b"(a :b |\\\xdb");
    reader.finish();
    assert!(matches!(reader.next(), Some(kqml::syntax::Event::Diagnostic(_))));
}

#[test]
fn comments_around_a_lone_colon_stay_apart_and_in_order() {
    let format = |text: &str| {
        let mut reader = Reader::socket();
        reader.feed(text.as_bytes());
        reader.finish();
        reader.find(|event| matches!(event, Event::Message(_))).unwrap();
        reader.pretty().unwrap()
    };
    for (source, pretty) in [
        ("(tell : #| a |# to b)", "(tell #| a |#\n  :to b)"),
        ("(tell ; a\n : #| b\nc |# to d)", "(tell ; a\n  #| b\nc |#\n  :to d)"),
        ("(tell : ; a\n to #| b\nc |# d)", "(tell ; a\n  :to #| b\nc |#\n  d)"),
    ] {
        assert_eq!(format(source), pretty);
        assert_eq!(format(pretty), pretty);
    }
}
