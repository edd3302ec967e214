use std::io::Read;

use kqml::recording::{Event, Recording};
use kqml::transcript::Transcript;

use crate::{events, trips_log};

fn describe(event: Event) -> String {
    match event {
        Event::Message(record) => record.to_string(),
        Event::Exit { agent, time, .. } => format!("{agent} left at {}", time.unwrap()),
        Event::BadText { agent, text, .. } => format!("{agent} sent {text}"),
        other => format!("{other:?}"),
    }
}

fn read(text: &str) -> Vec<String> {
    events(text).map(describe).collect()
}

/// Gives one byte at a time.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

#[test]
fn a_trips_log_gives_its_times_receivers_names_errors_and_exits() {
    let log = trips_log(&[
        "0.5 R SocketClient-3 (tell :content early)",
        "0.6 R SocketClient-3 (register :name A)",
        "1 R A (request :content (say \"hi\") :reply-with r1)",
        "1 S B (REQUEST :content (say \"hi\") :sender A :reply-with r1)",
        "1.25 R B (reply :receiver A :in-reply-to r1)",
        "1.25 S A (reply :receiver A :in-reply-to r1 :sender B)",
        "1.26 S C (request :content (say \"hi\") :reply-with r1 :sender A)",
        "2 ERROR B bad character:\n(tell it's",
        "2 S B (error :comment \"bad character\")",
        "9 EXIT B",
    ]);
    let expected = [
        "(tell :content early :sender A) ; 2026-12-25T20:48:00.500000 to ()",
        "(register :name A :sender A) ; 2026-12-25T20:48:00.600000 to (facilitator)",
        "(request :content (say \"hi\") :reply-with r1 :sender A) ; 2026-12-25T20:48:01 to (B C)",
        "(reply :receiver A :in-reply-to r1 :sender B) ; 2026-12-25T20:48:01.250000 to (A)",
        "B sent bad character: (tell it's",
        "(error :comment \"bad character\" :sender facilitator) ; 2026-12-25T20:48:02 to (B)",
        "B left at 2026-12-25T20:48:09",
    ];
    assert_eq!(read(&log), expected);
    assert_eq!(read(&format!("\u{feff}{}", log.replace('\n', "\r\n"))), expected);
    let trickled = Recording::new(Transcript::new(Trickle(log.as_bytes())));
    assert_eq!(trickled.map(|event| describe(event.unwrap())).collect::<Vec<_>>(), expected);
}

#[test]
fn the_start_of_a_trips_log_is_read_on_either_clock() {
    for (written, start) in [
        ("12:05 AM", "00:05"),
        ("12:05 PM", "12:05"),
        ("8:48\u{202f}PM", "20:48"),
        ("20:48", "20:48"),
    ] {
        let log = trips_log(&["1 EXIT B"]).replace("8:48 PM", written);
        assert_eq!(read(&log), [format!("B left at 2026-12-25T{start}:01")]);
    }
}

#[test]
fn equal_messages_keep_their_own_copies() {
    let [original, copy] = ["1 R A (tell :content x)", "1 S B (tell :content x :sender A)"];
    let receivers = |entries: &[&str]| -> Vec<String> {
        let records = read(&trips_log(entries));
        records.iter().map(|line| line.rsplit(" to ").next().unwrap().into()).collect()
    };
    assert_eq!(receivers(&[original, original, copy]), ["()", "(B)"]);
    assert_eq!(receivers(&[original, original, copy, copy]), ["(B)", "(B)"]);
    assert_eq!(receivers(&[original, "1 R C (tell :content x)", copy]), ["(B)", "()"]);
}

#[test]
fn a_servers_log_reads_as_it_was_written_however_it_arrives() {
    let log = "(tell :sender a) ; 2026-01-01T12:00:00+00:00 to (b \"c d\")\n(tell :sender b)\n\
               (sorry :sender b) ; 2026-01-01T12:00:01.500000+00:00 to ()";
    assert_eq!(read(log), log.lines().collect::<Vec<_>>());
    let trickled = Recording::new(Transcript::new(Trickle(log.as_bytes())));
    assert_eq!(trickled.map(|event| describe(event.unwrap())).collect::<Vec<_>>(), read(log));
    // A person's comment is no note, and neither is a note on another line.
    let plain = "(tell) ; off to (b)\n(tell)\n; 2026-01-01T12:00:00 to (b)";
    assert_eq!(read(plain), ["(tell)", "(tell)"]);
}

#[test]
fn fipa_identifiers_are_names_and_nothing_in_them_is_lost() {
    let text = "(cfp :sender (agent-identifier :name m :addresses (sequence here)) \
                :receiver (set (agent-identifier :name \"p@1\") (agent-identifier :name p2)))";
    let Some(Event::Message(record)) = events(text).next() else { panic!() };
    assert_eq!((record.message.sender(), record.written().as_str()), ("m", text));
    assert!(record.message.performative().as_str().contains("(sequence here)"));
    assert_eq!(record.receivers.unwrap(), ["p@1", "p2"]);
}

#[test]
fn a_log_keeps_a_receiver_whose_name_needs_escapes() {
    let names = ["a\tb", "two\r\nlines", "\u{1b}[2J", "a\u{202e}b", r"a\tb\u{41}", "\"", "plain"];
    let time = Some("2026-01-01T12:00:00".parse().unwrap());
    let receivers = Some(names.map(Into::into).into());
    let line =
        kqml::recording::Record::new("(tell)".parse().unwrap(), receivers, time, 1).to_string();
    assert!(!line.contains(char::is_control));
    let Some(Event::Message(record)) = events(&line).next() else { panic!("{line}") };
    assert_eq!(record.receivers.unwrap(), names);
}
