//! Streams, encodings, text between messages, and logs.

use kqml::syntax::{Event, Reader};

use crate::{assert_reads, diagnostics, message};

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_message_is_given_as_soon_as_it_closes() {
    for mut reader in [Reader::socket(), Reader::file()] {
        reader.feed(b"(tell :a caf\xc3");
        assert_eq!(reader.next(), None);
        assert!(reader.is_in_message());
        reader.feed(b"\xa9)");
        assert_eq!(reader.next(), Some(Event::Message(message("(tell :a café)"))));
        assert!(!reader.is_in_message());
    }
}

#[test]
fn each_kind_of_line_end_counts_once() {
    let input = "(a)\n(b)\r\n(c)\r\r\n (d :e)";
    assert_reads(Reader::file, input, &["(a)", "(b)", "(c)", "error 5:5"]);
}

#[test]
fn byte_order_marks_between_messages_are_skipped_and_take_no_column() {
    let joined = "\u{feff}(a)\n\u{feff}(b :c)\u{feff}(d)";
    for reader in [Reader::file, Reader::socket] {
        assert_reads(reader, joined, &["(a)", "error 2:4", "(d)"]);
    }
}

#[test]
fn a_file_may_be_utf16_with_a_mark() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let input = utf16("\u{feff}(tell :a \"é😀\")\r\n(b :c)", order);
        assert_reads(Reader::file, input, &["(tell :a \"é😀\")", "error 2:4"]);
    }
}

#[test]
fn damaged_utf16_is_an_error_that_says_so() {
    let mut cut_short = utf16("\u{feff}(ping)\n", u16::to_le_bytes);
    cut_short.pop();
    for input in [cut_short, utf16("(tell :a b)\n", u16::to_le_bytes)] {
        let found = diagnostics(Reader::file(), input);
        let says_so = found.iter().any(|d| !d.is_warning() && d.to_string().contains("UTF-16"));
        assert!(says_so, "{found:?}");
    }
}

#[test]
fn other_bytes_in_a_file_cost_their_message_or_comment_and_name_the_cure() {
    let input = b"(tell :a \"\xe9t\xe9\")\n; \xff\n(ping)\n#| \xff |#\nr\xe9seau\n";
    let found = ["error 1:11", "error 2:3", "(ping)", "error 4:4", "error 5:2"];
    assert_reads(Reader::file, input, &found);
    for error in diagnostics(Reader::file(), input) {
        assert!(error.problem().contains("not UTF-8"), "{error}");
        assert!(error.cure().unwrap().contains("--encoding"), "{error}");
    }
}

#[test]
fn a_named_encoding_is_read_unless_the_file_has_a_mark() {
    let cyrillic = || Reader::file().encoding("windows-1251".parse().unwrap());
    assert_reads(cyrillic, b"(tell :a \"\xcf\xf0\xe8\")", &["(tell :a \"При\")"]);
    assert_reads(cyrillic, "\u{feff}(tell :a При)", &["(tell :a При)"]);
    let chinese = || Reader::file().encoding("gbk".parse().unwrap());
    // The second byte of this character is a backslash in ASCII.
    assert_reads(chinese, b"(tell :a \"\x81\x5c\")", &["(tell :a \"乗\")"]);
    assert_eq!(diagnostics(chinese(), b"(tell :a \x81 )")[0].problem(), "these bytes are not GBK");
    assert!("klingon".parse::<kqml::syntax::Encoding>().is_err());
}

#[test]
fn a_word_that_starts_with_a_semicolon_in_a_trips_log_reads_back() {
    let log = "<R T=\"1\" S=\"A\">\n(;v :a ;b :content (punc ;a \\;a ; x;y))\n</R>\n";
    let printed = r"(||;v :a ||;b :content (punc ||;a \;a ||; x;y))";
    assert_reads(Reader::file, log, &[printed]);
    assert_reads(Reader::file, printed, &[printed]);
}

#[test]
fn a_foreign_comment_after_a_fact_is_not_taken_for_facts() {
    let facts = || Reader::file().expressions(true);
    assert_reads(facts, "(a) //x\n(b)", &["(a)", "warning 1:5", "text //x", "(b)"]);
}

#[test]
fn other_bytes_on_a_socket_cost_one_message() {
    let input = b"(tell :a \"\xe9t\xe9\")\n(ping)";
    assert_reads(Reader::socket, input, &["error 1:11", "(ping)"]);
    assert!(diagnostics(Reader::socket(), input)[0].problem().contains("UTF-8"));
}

#[test]
fn text_between_the_messages_of_a_file() {
    let cases: &[(&str, &[&str])] = &[
        ("; (lisp)\n(a)", &["text ; (lisp)", "(a)"]),
        ("#| (x)\n(y) |#(a)", &["text #| (x)\n(y) |#", "(a)"]),
        ("// (c)\n(a)", &["text // (c)", "(a)"]),
        ("(a)\n# (shell)", &["(a)", "text # (shell)"]),
        ("Act one\n(a)", &["warning 1:1", "text Act one", "(a)"]),
        ("(a) <- opens\n(b)", &["(a)", "warning 1:5", "text <- opens", "(b)"]),
        ("Ann says: (a)\n(b)", &["error 1:1", "(b)"]),
        ("(a)\n1) next\n(b)", &["(a)", "error 2:1", "(b)"]),
    ];
    for (input, expected) in cases {
        assert_reads(Reader::file, input, expected);
    }
}

#[test]
fn text_between_the_messages_of_a_socket_is_an_error() {
    for text in ["Act one", "// c", "# shell", "<R T=\"1\" S=\"ANN\">"] {
        assert_reads(Reader::socket, format!("{text}\n(a)"), &["error 1:1", "(a)"]);
    }
    assert_reads(Reader::socket, "; lisp\n#| block |# (a)", &["(a)"]);
}

#[test]
fn text_with_no_message_is_an_error_and_empty_input_is_not() {
    assert_reads(Reader::file, "Dear Ann\n", &["warning 1:1", "text Dear Ann", "error 1:1"]);
    for empty in ["", " \r\n\t", "\u{feff}"] {
        assert_reads(Reader::file, empty, &[]);
        assert_reads(Reader::socket, empty, &[]);
    }
}

const LOG: &str = r#"<LOG TIME="09:30" DATE="2/3/26" FILE="facilitator.log">
<R T="00:00:01.10" S="PLANNER">
  (request :receiver kb :content (< a "</R>"))
</R>
<S T="00:00:01.11" R="KB">
  (request :receiver kb :content (< a "</R>") :sender PLANNER)
</S>
<ERROR T="00:00:02.00" S="KB">
  could not read:
(tell :content "
</ERROR>
<R T="00:00:03.00" S="KB">
  (reply :content
     done)
</R>
<EXIT T="00:00:04.00" S="KB" />
"#;

#[test]
fn a_trips_log_gives_only_what_was_received() {
    let received = [r#"(request :receiver kb :content (< a "</R>"))"#, "(reply :content done)"];
    let headless = LOG.split_once('\n').unwrap().1;
    for log in [LOG, headless, &format!("{LOG}</LOG>\n"), &LOG.replace('\n', "\r\n")] {
        assert_reads(Reader::file, log, &received);
    }
}

#[test]
fn a_trips_log_names_each_sender_and_line() {
    let mut reader = Reader::file();
    reader.feed(LOG.as_bytes());
    for (sender, line) in [("PLANNER", 3), ("KB", 13)] {
        assert!(matches!(reader.next(), Some(Event::Message(_))));
        assert!(reader.is_log());
        assert_eq!(reader.logged_sender(), Some(sender));
        assert_eq!(reader.line(), line);
    }
}

#[test]
fn a_bad_message_in_a_log_is_reported_once() {
    let log = "<R T=\"1\" S=\"A\">\n  (a :b)\n</R>\n<S T=\"1\" R=\"B\">\n  (a :b)\n</S>\n\
               <R T=\"2\" S=\"A\">\n  (c)\n</R>\n";
    assert_reads(Reader::file, log, &["error 2:6", "(c)"]);
}
