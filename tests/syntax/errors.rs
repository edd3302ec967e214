//! What bad input is told, and what is read after it.

use kqml::syntax::Reader;
use kqml::{Diagnostic, Performative};

use crate::{assert_reads, diagnostics};

#[track_caller]
fn only_error(input: impl AsRef<[u8]>) -> Diagnostic {
    let mut found = diagnostics(Reader::file(), input);
    assert!(matches!(&found[..], [one] if !one.is_warning()), "{found:?}");
    found.remove(0)
}

#[test]
fn an_error_gives_its_place_cause_and_cure() {
    for (written, place, cause, cure) in [
        ("(tell :a (b c)", (1, 1), "list is never closed", "`)`"),
        ("(tell\n  :a (b (c)", (2, 6), "list is never closed", "`)`"),
        ("(tell :a \"b)\n\n", (1, 10), "string is never closed", "`\"`"),
        ("(tell :a #| b)", (1, 10), "comment is never closed", "`|#`"),
        ("(tell :a #9\"b)", (1, 10), "fewer characters", "count"),
        ("(tell :a [X|Rest])", (1, 12), "bar", "in a string"),
        ("(tell :a |b\nc|)", (1, 10), "bar", "in a string"),
        ("(tell :a b :c)", (1, 12), "`:c` has no value", "give it a value"),
        ("(tell :a :b (c))", (1, 7), "`:a` has no value", "give it a value"),
        ("(tell :a big dog)", (1, 14), "`dog`", "list or a string"),
        ("(tell sender ann)", (1, 7), "`sender`", "colon"),
        ("(tell :a ')", (1, 10), "nothing attached", "remove it"),
        ("(tell :a ` b)", (1, 10), "nothing attached", "remove it"),
        ("(tell :a #(1 2))", (1, 10), "Lisp-only", "plain list"),
        ("(tell :a #S(p :x 1))", (1, 10), "Lisp-only", "plain list"),
        ("(tell :a #<TABLE 7>)", (1, 10), "Lisp-only", "plain list"),
        ("()", (1, 1), "empty", "(tell"),
        ("(:sender ann)", (1, 2), "verb", "(tell"),
        ("((tell) :a b)", (1, 2), "verb", "(tell"),
        ("(\"tell\" :a b)", (1, 2), "verb", "(tell"),
        ("(#4\"tell :a b)", (1, 2), "verb", "(tell"),
        ("(tell))", (1, 7), "closes nothing", "remove it"),
        ("(tell :a “big dog”)", (1, 15), "`dog”`", "curly quotes"),
        ("(tell :a ‘b’ :c)", (1, 14), "`:c` has no value", "curly quotes"),
        ("(tell :a \"big dog”)", (1, 10), "string is never closed", "curly quotes"),
    ] {
        let error = only_error(written);
        assert_eq!((error.line(), error.column()), place, "{written}: {error}");
        assert!(error.problem().contains(cause), "{written}: {error}");
        assert!(error.cure().unwrap().contains(cure), "{written}: {error}");
        assert!(!error.is_limit(), "{written}");
    }
}

#[test]
fn an_error_prints_on_one_line_and_shows_the_place() {
    let error = only_error("(ping)\n(tell :é 😀 :b)\n(ping)");
    assert_eq!(
        error.to_string(),
        "2:12: the parameter `:b` has no value; give it a value, or remove it"
    );
    assert_eq!(error.excerpt(), ["(tell :é 😀 ", ":b", ")"]);
}

#[test]
fn a_long_line_is_shown_only_around_the_place() {
    let filler = "é".repeat(5000);
    let error = only_error(format!("(tell :a {filler} stray{filler})"));
    assert_eq!(error.column(), 5011);
    assert!(error.excerpt()[1].starts_with("stray"));
    assert!(error.excerpt().concat().len() < 300 && error.to_string().len() < 300, "{error}");
}

#[test]
fn control_characters_are_escaped_in_every_part_of_an_error() {
    for control in ['\x1b', '\x07', '\0', '\x7f', '\u{9b}', '\u{202e}'] {
        let error = only_error(format!("(tell :a {control} b{control} {control})"));
        let shown = error.to_string() + &error.excerpt().concat();
        assert!(!shown.contains(control), "{shown:?}");
        assert_eq!(error.excerpt()[1], format!("b{}", control.escape_default()));
    }
}

#[test]
fn curly_quotes_in_a_good_message_are_only_characters() {
    assert_reads(Reader::file, "(tell :a \"“b”\" :c d’e)", &["(tell :a \"“b”\" :c d’e)"]);
}

#[test]
fn parsing_a_string_wants_exactly_one_message() {
    for (written, cause) in [
        ("", "no KQML message"),
        ("; only this", "no KQML message"),
        ("tell", "outside any message"),
        ("(ping) (pong)", "more here"),
    ] {
        let error = written.parse::<Performative>().unwrap_err();
        assert!(error.problem().contains(cause), "{written}: {error}");
    }
}

#[test]
fn a_bad_message_costs_only_itself_and_gives_up_nothing_nested() {
    for (bad, error) in [
        ("(tell oops :content (achieve :a b))", "error 1:14"),
        ("(tell oops :content\n(achieve :a b)\n)", "error 1:14"),
        ("(tell :a #(1\n(achieve)) :b \")\")", "error 1:17"),
        ("(tell :a ' :content\n(achieve))", "error 1:17"),
        ("(tell :a [H|T] :content\n(achieve))", "error 1:19"),
        ("(tell :a #<X> :b #2\")) ; )\n:c (achieve))", "error 1:17"),
    ] {
        for reader in [Reader::file, Reader::socket] {
            assert_reads(reader, format!("(ping) {bad} (pong)"), &["(ping)", error, "(pong)"]);
        }
    }
}

#[test]
fn a_file_resumes_at_the_next_line_that_starts_a_list() {
    for (unclosed, error) in [("(tell :a (b)", "error 1:1"), ("(tell :a \"b)", "error 1:10")] {
        for end in ["\n", "\r\n", "\r"] {
            let input = [unclosed, "  (indented)", "(ping)", "(pong)"].join(end);
            assert_reads(Reader::file, input, &[error, "(ping)", "(pong)"]);
        }
    }
}

#[test]
fn a_line_that_starts_a_list_does_not_end_a_message_that_closes() {
    assert_reads(Reader::file, "(tell :content\n(on a b)\n)", &["(tell :content (on a b))"]);
    assert_reads(Reader::file, "(tell :a \"x\n(y)\")", &["(tell :a \"x\n(y)\")"]);
}

#[test]
fn every_one_of_many_unclosed_messages_is_reported() {
    let found = diagnostics(Reader::file(), "(tell :a (b)\n".repeat(20_000));
    assert!(found.iter().map(Diagnostic::line).eq(1..=20_000));
}

#[test]
fn a_message_of_several_lines_stays_whole_among_unclosed_ones() {
    let text = "(tell :a (b)\n(tell :a \"\n(\" :b\n(c))\n(tell :a |(\n(tell :a\n(d))\n";
    let lines = Vec::from_iter(diagnostics(Reader::file(), text).iter().map(Diagnostic::line));
    assert_eq!(lines, [1, 5]);
}

#[test]
fn a_socket_drops_unfinished_text_without_guessing() {
    assert_reads(Reader::socket, "(ping)\n(tell :a (b)\n(pong)\n", &["(ping)", "error 2:1"]);
    assert_reads(Reader::socket, "(tell :a \"b)\n(pong)\n", &["error 1:10"]);
}
