//! Stray quotes, curly quotes, full-width marks and wide spaces.

use kqml::syntax::Reader;

use crate::{assert_reads, diagnostics};

/// The place of each diagnostic, and whether its problem has this word.
fn found(reader: Reader, input: &str, word: &str) -> Vec<String> {
    let all = diagnostics(reader, input);
    let named = all.iter().filter(|found| found.problem().contains(word));
    let severity = |is_warning| if is_warning { "warning" } else { "error" };
    named.map(|it| format!("{} {}:{}", severity(it.is_warning()), it.line(), it.column())).collect()
}

#[test]
fn a_stray_quote_is_pointed_at() {
    for (input, place) in [
        ("(a :b (\"The 12\" mix\"))\n(a :b (\"x\"))\n(a :b (\"The 7\" mix\"))", "1:15"),
        ("(a :b (\"A1\" 12\" mix))\n(a :b (7\" mix))", "1:15"),
        ("(a :b (12 \" mix))\n(a :b (7 \" mix))", "1:11"),
        ("(a :b (12 \" mix))\r; note\r(a\r :b (7 \" mix))", "1:11"),
        ("(a :b (c \"open))\n(a :b (c \"x\"))\n(a :b (c \"again))", "1:10"),
        ("(a\n :b (\"12\" mix\")\n :c (\"7\" mix\"))", "2:9"),
        ("(a :b (\"say \"hello\" now\"))", "1:13"),
        ("(a :b (\"他说\"你好\"然后\"))", "1:11"),
        ("(a :b (\"<a href=\"http://x\">\"))", "1:17"),
        // This one also leaves a message of the wrong shape.
        ("(a :b \"open)\n(a :b \"x\")\n(a :b \"again)", "1:7"),
    ] {
        for reader in [Reader::file, Reader::typed] {
            assert_eq!(found(reader(), input, "stray"), [format!("warning {place}")], "{input}");
        }
        assert!(diagnostics(Reader::file(), input)[0].is_guess());
    }
}

#[test]
fn an_honest_string_of_several_lines_gets_no_warning() {
    for string in [
        "\"one\ntwo\"",
        "\"(defun f (x)\n  (g x))\n(f 1)\"",
        "\"Send this:\n(tell :content (a b))\n\"",
        "\"1) first :)\n(really)\n2) second\"",
        "\"<a b=\\\"c\\\">\n</a>\"",
        "#6\"a)\n(b\"",
    ] {
        for frame in ["(a :b {})", "(a :b{}:c d)", "(a :b (c {} d))", "(a :b (#p{}))"] {
            let input = frame.replace("{}", string);
            if !input.contains("#p#") && !input.contains(":b#") {
                assert_eq!(diagnostics(Reader::file(), &input), [], "{input}");
            }
        }
    }
}

#[test]
fn each_curly_quote_that_opens_a_quotation_gets_a_warning() {
    for (content, places) in [
        ("(say “hello world”)", &["1:12"][..]),
        ("(“a” „b“ ‘c d’ ”e”)", &["1:8", "1:12", "1:16", "1:22"]),
        ("(it’s 12” \"“a”\" |“b”|)", &[]),
    ] {
        let wanted: Vec<_> = places.iter().map(|place| format!("warning {place}")).collect();
        assert_eq!(found(Reader::file(), &format!("(a :b {content})"), "curly"), wanted);
    }
}

#[test]
fn a_full_width_mark_is_named_where_it_stands_for_an_ascii_one() {
    for (input, wanted) in [
        ("(tell ：sender a)", &["error 1:7"][..]),
        ("(tell：sender a)", &["error 1:6"]),
        ("(tell :sender：a)", &["error 1:14"]),
        ("（tell :sender a）", &["error 1:1"]),
        ("(a)\nAnn: （tell :sender a）", &["error 2:6"]),
        ("(tell :content （a b）)", &["error 1:16"]),
        ("(tell :content (a b）)", &["error 1:20"]),
        ("(tell :content (p ？x))", &["warning 1:19"]),
        ("(tell :content (茅台（600519） 10：30 \"（\"))", &[]),
        ("(tell :content 茅台（600519） :b)", &[]),
    ] {
        assert_eq!(found(Reader::file(), input, "full-width"), wanted, "{input}");
    }
    let error = "(tell ：sender a)".parse::<kqml::Performative>().unwrap_err();
    assert_eq!(error.problem(), "`：` is the full-width mark U+FF1A, not `:`");
}

#[test]
fn each_of_unicodes_spaces_parts_items() {
    for space in ['\u{1680}', '\u{2000}', '\u{2003}', '\u{200a}', '\u{205f}', '\u{3000}'] {
        let input = "_(tell_:content_(价格_|_,_'a_\"_\"_))_".replace('_', &space.to_string());
        let wire = format!("(tell :content (价格 | , 'a \"{space}\"))");
        for reader in [Reader::file, Reader::socket] {
            assert_reads(reader, &input, &[&wire]);
        }
    }
}

#[test]
fn typed_text_outside_a_message_is_shown_as_a_whole_line() {
    let errors = diagnostics(Reader::typed(), "bonjour tout le monde\n; a comment\n(a)");
    assert_eq!(
        errors.iter().map(|it| it.excerpt()[1]).collect::<Vec<_>>(),
        ["bonjour tout le monde"]
    );
}

#[test]
fn french_spacing_loses_nothing_in_silence() {
    let narrow = "(a :b (1\u{202f}000 oui\u{202f}; non))";
    assert_reads(Reader::file, narrow, &[narrow]);
    assert_reads(Reader::file, "(a :b (oui\u{a0}; non\n))", &["warning 1:12", "(a :b (oui))"]);
}
