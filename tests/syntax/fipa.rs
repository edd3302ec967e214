//! FIPA-ACL as JADE and PADE print it.

use kqml::syntax::{Event, Reader};

use crate::assert_reads;

const HEAD: &str = "(inform :sender (agent-identifier :name a)";

/// Strings as FIPA spells them, and as KQML does.
const STRINGS: [(&str, &str); 6] = [
    (r#""C:\temp""#, r#""C:\\temp""#),
    (r#""\u00e7 \\n""#, r#""\\u00e7 \\\\n""#),
    (r#""{\"a\":\"27\\" (x\"}""#, r#""{\"a\":\"27\\\" (x\"}""#),
    (r#""\"""#, r#""\"""#),
    (r#"#4"é)\"#, r#""é)\\""#),
    (r#"#0""#, r#""""#),
];

#[test]
fn the_first_message_chooses_the_rules_for_strings() {
    for (fipa, kqml) in STRINGS {
        let input = format!("{HEAD} :content {fipa})\n(inform :content (a {fipa} b))");
        let read = [format!("{HEAD} :content {kqml})"), format!("(inform :content (a {kqml} b))")];
        assert_reads(Reader::file, &input, &[&read[0], &read[1]]);
    }
    let kqml = format!(r#"{HEAD} :content "a\\")"#);
    assert_reads(Reader::socket, &kqml, &[&kqml]);
    let mention = "(tell :content (a :sender (agent-identifier :name a)))";
    assert_reads(Reader::file, format!("{mention}{kqml}"), &[mention, &kqml]);
}

#[test]
fn a_count_that_ends_inside_a_character_is_an_error() {
    assert_reads(Reader::file, format!("{HEAD} :c #1\"é)\n(b)"), &["error 1:47", "(b)"]);
}

#[test]
fn a_fipa_file_is_printed_so_that_it_reads_back_the_same() {
    let read = |text: &str| {
        let mut reader = Reader::file();
        reader.feed(text.as_bytes());
        let Some(Event::Message(message)) = reader.next() else { panic!("{text}") };
        ([reader.pretty().unwrap(), reader.compact(&message).into()], message)
    };
    for (fipa, _) in STRINGS {
        let (printed, message) = read(&format!("{HEAD} :content {fipa})"));
        for text in printed {
            assert_eq!(read(&text).1.as_str(), message.as_str());
        }
    }
}

#[test]
fn a_protocol_may_have_the_second_word_that_pade_gives_it() {
    let input = format!("{HEAD}\n:protocol fipa-request protocol\n:x y\n)");
    assert_reads(Reader::file, &input, &[&format!("{HEAD} :protocol fipa-request :x y)")]);
}

#[test]
fn a_message_after_other_text_is_read_but_a_piece_of_a_damaged_one_is_not() {
    let read = ["warning 1:1", "text [b (7)] got:", "(REQUEST :a b)"];
    assert_reads(Reader::file, "[b (7)] got: (REQUEST\n :a b )", &read);
    for damaged in ["tell :content (a :b c))", "x) (a :b c)", "say \"(a :b c)\"", "see (a b)"] {
        assert_reads(Reader::file, damaged, &["error 1:1"]);
    }
    assert_reads(Reader::file, "; got (a :b c)", &["text ; got (a :b c)"]);
    assert_reads(Reader::socket, "got (a :b c)", &["error 1:1"]);
}
