//! Reading files of JSON, KQML and TRIPS logs, however they are laid out, split or damaged.

use std::io::{self, Read};

use kqml::syntax::{Limits, Reader};
use kqml::transcript::{Entry, Transcript};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// A message whose content has braces in a string, and objects in a list.
fn value(id: &str) -> Value {
    json!({
        "id": id, "type": "event", "sender": "ann", "sender_level": "tactical",
        "content": {"note": "é } \" { \\", "parts": [{"n": 1}, {"n": 2}]},
        "timestamp": "2026-03-04T12:00:00+00:00",
    })
}

fn line(id: &str) -> String {
    value(id).to_string()
}

fn pretty(id: &str) -> String {
    format!("{:#}", value(id))
}

fn indented(id: &str) -> String {
    format!("  {}", pretty(id).replace('\n', "\n  "))
}

struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

fn describe(transcript: Transcript<impl Read>) -> Vec<String> {
    let describe = |entry: io::Result<Entry>| match entry.unwrap() {
        Entry::Json(message) => message.id().to_string(),
        Entry::Kqml(message) => message.to_string(),
        Entry::Text(text) => text,
        Entry::Diagnostic(fault) => format!("!{}: {}", fault.line(), fault.problem()),
        other => panic!("unexpected {other:?}"),
    };
    transcript.map(describe).collect()
}

/// The entries of `input`, which must be the same when it comes a byte at a time.
fn read_within(input: impl AsRef<[u8]>, limits: Limits) -> Vec<String> {
    let (input, reader) = (input.as_ref(), || Reader::file().limits(limits));
    let entries = describe(Transcript::with_reader(input, reader()));
    assert_eq!(describe(Transcript::with_reader(Trickle(input), reader())), entries);
    entries
}

fn read(input: impl AsRef<[u8]>) -> Vec<String> {
    read_within(input, Limits::default())
}

#[test]
fn json_is_read_in_any_layout() {
    let unindented = |id| pretty(id).lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let broken_before_value = |id| line(id).replace("\"content\":", "\"content\":\n");
    for text in [
        format!("{}\n{}\n", line("a"), line("b")),
        format!("{}{}", line("a"), line("b")),
        format!("\n \r\n{}\r\n\r\n{}", line("a"), line("b")),
        format!("{}\r{}\r", line("a"), line("b")),
        format!("{}\n{}\n", pretty("a"), pretty("b")),
        format!("{}\n{}\n", unindented("a"), unindented("b")),
        format!("{}\n{}\n", broken_before_value("a"), broken_before_value("b")),
        format!("{}", json!([value("a"), value("b")])),
        format!("{:#}", json!([value("a"), value("b")])),
        format!("[{}]\n[]\n[{}]", line("a"), line("b")),
        format!("\u{feff}{}\n\u{feff}{}\n", line("a"), line("b")),
    ] {
        assert_eq!(read(&text), ["a", "b"], "{text}");
    }
}

#[test]
fn json_may_be_utf16() {
    let text = format!("\u{feff}{}", line("é"));
    assert_eq!(read(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), ["é"]);
    assert_eq!(read(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), ["é"]);
}

#[test]
fn empty_input_has_no_entries() {
    for text in ["", " \n", "[]", "[ ]\n", "\u{feff}"] {
        assert_eq!(read(text), [""; 0], "{text:?}");
    }
}

#[test]
fn an_object_cut_anywhere_costs_only_itself() {
    type Layout = (fn(&str) -> String, [&'static str; 3]);
    let layouts: [Layout; 3] =
        [(line, ["", "\n", ""]), (pretty, ["", "\n", ""]), (indented, ["[\n", ",\n", "\n]"])];
    for (write, [open, between, close]) in layouts {
        let (a, whole, b, c) = (write("a"), write("cut"), write("b"), write("c"));
        let start = whole.find('{').unwrap();
        for (end, _) in whole.char_indices().filter(|(end, _)| *end > start) {
            let text = format!("{open}{a}{between}{}\n{b}{between}{c}{close}", &whole[..end]);
            let mut entries = read(&text);
            assert!(entries.remove(1).starts_with('!'), "{text}");
            assert_eq!(entries, ["a", "b", "c"], "{text}");
        }
    }
}

#[test]
fn a_bad_object_names_its_line_and_cause() {
    for (from, to, problem) in [
        ("\"sender\":\"ann\",", "", "this is not a bus message: missing field `sender`"),
        ("\"type\":", "\"type\" ", "this is not valid JSON: expected `:`"),
        ("00:00\"}", "", "this JSON message is cut short"),
        ("{\"id\"", "\"id\"", "this is not a JSON object, but the input began as JSON"),
    ] {
        let text = [line("a"), line("x").replace(from, to), line("b")].join("\n");
        assert_eq!(read(text), ["a", &format!("!2: {problem}"), "b"]);
    }
}

#[test]
fn stray_text_is_one_error() {
    let stray = "this is not a JSON object, but the input began as JSON";
    let text = format!("[{},3,\"],{{\",[4],{},null]", line("a"), line("b"));
    assert_eq!(read(text), ["a", &format!("!1: {stray}"), "b", &format!("!1: {stray}")]);
    let text = format!("{}{}\n{}", line("a"), &pretty("x")[1..], pretty("b"));
    assert_eq!(read(text), ["a", &format!("!2: {stray}"), "b"]);
}

#[test]
fn an_unclosed_array_keeps_its_messages() {
    assert_eq!(read(format!("[{},", line("a"))), ["a", "!1: the JSON array is never closed"]);
}

#[test]
fn an_object_past_the_limit_costs_only_itself() {
    let limit = line("a").len();
    let limits = Limits::default().max_bytes(limit);
    let refusal = format!("!2: this is longer than the limit of {limit} bytes");
    for long in [line("ab"), pretty("x"), format!("{{\"id\":\"{}", "x".repeat(1000))] {
        let text = [line("a"), long, line("b")].join("\n");
        assert_eq!(read_within(text, limits), ["a", &refusal, "b"]);
    }
}

#[test]
fn each_of_many_unclosed_objects_is_reported() {
    let text = "{\"a\":\n".repeat(3000) + &line("b");
    let mut expected: Vec<_> =
        (1..=3000).map(|line| format!("!{line}: this JSON message is cut short")).collect();
    expected.push("b".into());
    assert_eq!(read(&text), expected);
    assert_eq!(read_within(&text, Limits::default().max_bytes(500)), expected);
}

proptest::proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(500)
    })]

    #[test]
    fn damaged_json_reads_the_same_however_it_is_split(
        text in r#"\[?\{"(\n\{|\n \{|"a":|[\]\[{}",:\\ \r\né1]){0,60}"#,
        limit in 1_usize..80,
    ) {
        read_within(text, Limits::default().max_bytes(limit));
    }
}

#[test]
fn json_after_other_text_gets_a_hint() {
    let text = format!("(tell)\n{}", line("a"));
    let Some(Ok(Entry::Diagnostic(fault))) = Transcript::new(text.as_bytes()).nth(1) else {
        panic!("the JSON was not reported");
    };
    assert!(fault.cure().unwrap().starts_with("this looks like JSON"), "{fault}");
}

#[test]
fn a_json_entry_has_its_line_and_text() {
    let text = format!("\n\n{}", pretty("a"));
    let mut transcript = Transcript::new(text.as_bytes());
    transcript.next().unwrap().unwrap();
    assert_eq!(transcript.line(), 3);
    assert!(transcript.reader().is_none());
    let json = transcript.json_text().unwrap();
    assert_eq!(json.lines().count(), 1);
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value("a"));
}

#[test]
fn kqml_comes_with_its_comments_and_errors() {
    assert_eq!(
        read("; {\"hi\"}\n(a)\n(b :x)\n(c)"),
        ["; {\"hi\"}", "(a)", "!3: the parameter `:x` has no value", "(c)"]
    );
}

#[test]
fn a_log_gives_what_was_received_and_from_whom() {
    let log = "<LOG TIME=\"1\">\n<R T=\"2\" S=\"ANN\">\n(tell :n 1)\n</R>\n\
               <S T=\"2\" R=\"BOB\">\n(tell :n 1 :sender ANN)\n</S>\n";
    assert_eq!(read(log), ["(tell :n 1)"]);
    let mut transcript = Transcript::new(log.as_bytes());
    transcript.next().unwrap().unwrap();
    assert_eq!(transcript.reader().unwrap().logged_sender(), Some("ANN"));
}

#[test]
fn a_read_error_ends_the_transcript() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the disk is gone"))
        }
    }
    let mut transcript = Transcript::new(b"(a)\n".chain(Failing));
    assert!(matches!(transcript.next(), Some(Ok(Entry::Kqml(_)))));
    assert_eq!(transcript.next().unwrap().unwrap_err().to_string(), "the disk is gone");
    assert!(transcript.next().is_none());
}
