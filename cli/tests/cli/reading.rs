//! `check`, `convert` and `filter`.

use serde_json::json;

use crate::{Folder, LOG, PRINTERS, Run, json_lines, kqml};

#[test]
fn check_shows_the_place_and_the_cure() {
    let run = kqml(&["check"], "(tell :é 1 :x)\n(tell)\n");
    assert_eq!((run.code, run.out.as_str()), (1, "1 message, 1 error, 0 warnings\n"));
    let expected = [
        "<stdin>:1:12: error: the parameter `:x` has no value",
        "  |",
        "1 | (tell :é 1 :x)",
        "  |            ^^",
        "  = help: give it a value, or remove it",
    ];
    assert_eq!(run.err.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn check_counts_under_each_option() {
    for (flags, input, code, count) in [
        (&[][..], "", 0, "0 messages, 0 errors, 0 warnings\n"),
        (&[], "A title\n(tell :a ())", 0, "1 message, 0 errors, 1 warning\n"),
        (&[], "A title", 1, "0 messages, 1 error, 1 warning\n"),
        (&["--strict"], "(tell :a ())", 1, "0 messages, 1 error, 0 warnings\n"),
        (&["--expr"], "(on a b) word", 0, "2 expressions, 0 errors, 0 warnings\n"),
        (&["--max-depth", "2"], "(a :b (c))(a :b ((c)))", 1, "1 message, 1 error, 0 warnings\n"),
        (&["--max-message-bytes", "5"], "(abc)(abcd)", 1, "1 message, 1 error, 0 warnings\n"),
    ] {
        let run = kqml(&[&["check"], flags].concat(), input);
        assert_eq!((run.code, run.out.as_str()), (code, count), "{flags:?} {input}");
    }
}

#[test]
fn convert_goes_to_json_and_back() {
    let message = "(ask-one :sender ann :receiver bob :reply-with q :content (:n 2))";
    let json = kqml(&["convert", "--to", "json"], message).clean();
    let expected = json!({
        "id": "q", "type": "request", "sender": "ann", "sender_level": "operational",
        "recipient": "bob", "channel": null, "priority": "normal", "content": {"n": 2},
        "metadata": {"performative": "ask-one"}, "timestamp": "1970-01-02T00:00:00+00:00",
    });
    assert_eq!(json_lines(&json), [expected]);
    let back = kqml(&["convert", "--to", "kqml"], &json).clean();
    assert!(
        back.starts_with("(ask-one :sender ann ") && back.contains(":content (:n 2)"),
        "{back}"
    );
    assert_eq!(kqml(&["convert", "--to", "json"], back).clean(), json);
}

#[test]
fn convert_reports_a_message_that_the_bus_cannot_carry() {
    let run = kqml(&["convert", "--to", "json"], "(tell)\n(tell :priority urgent)");
    run.fails(1, "<stdin>:2:1: error: `urgent` is not a priority");
    assert_eq!(run.out.lines().count(), 1);
}

#[test]
fn source_date_epoch_fixes_ids_and_must_be_a_number() {
    let args = ["convert", "--to", "json"];
    assert_eq!(kqml(&args, PRINTERS).clean(), kqml(&args, PRINTERS).clean());
    let output = Folder::with(&[]).command(&args, "").env("SOURCE_DATE_EPOCH", "noon").output();
    Run::from(output.unwrap()).fails(2, "SOURCE_DATE_EPOCH");
}

#[test]
fn a_logged_message_gains_its_sender() {
    for args in [
        &["convert", "--to", "kqml"][..],
        &["filter", "(:sender ann)"],
        &["fmt"],
        &["fmt", "--compact"],
    ] {
        assert_eq!(kqml(args, LOG).clean(), "(request :receiver BOB :reply-with q :sender ANN)\n");
    }
}

#[test]
fn filter_takes_three_spellings() {
    for filter in [r#"{"performative": "sorry"}"#, "(:performative sorry)", "(sorry . *)"] {
        assert_eq!(
            kqml(&["filter", filter], PRINTERS).clean(),
            "(sorry :sender shop-c :receiver Ag1 :in-reply-to prixJet)\n"
        );
    }
}

#[test]
fn filter_prints_json_as_it_came() {
    let json = kqml(&["convert", "--to", "json"], "(tell :sender a)(tell :sender b)").clean();
    let json = json.replace("{\"id\"", "{\"extra\": 1.50, \"id\"");
    let second = json.split_inclusive('\n').nth(1).unwrap();
    assert_eq!(kqml(&["filter", "(:sender b)"], &json).clean(), second);
}

#[test]
fn filter_counts_and_exits_with_1_if_nothing_matches() {
    assert_eq!(kqml(&["filter", "--count", "(register . *)"], PRINTERS).clean(), "3\n");
    let run = kqml(&["filter", "--count", "(deny . *)"], PRINTERS);
    assert_eq!((run.code, run.out.as_str(), run.err.as_str()), (1, "0\n", ""));
}

#[test]
fn a_bad_filter_exits_with_2() {
    kqml(&["filter", "(:prority high)"], PRINTERS).fails(2, "did you mean `priority`");
    kqml(&["filter", "(tell"], PRINTERS).fails(2, "never closed");
}

#[test]
fn bytes_that_are_not_utf8_are_never_guessed_at() {
    let folder = Folder::with(&[]);
    let write = |name, bytes: &[u8]| std::fs::write(folder.0.path().join(name), bytes).unwrap();
    write("t.kqml", b"(ping)\n(tell :content \"\xcf\xf0\xe8\")\n");
    write("t.pl", b"link(a, b).\n% r\xe9seau\n");
    write("t.facts", b"(link a b)\n; r\xe9seau\n");
    let refused = folder.run(&["fmt", "t.kqml"], "");
    refused.fails(1, "t.kqml:2:17: error: these bytes are not UTF-8");
    refused.fails(1, "--encoding");
    assert_eq!(refused.out, "(ping)\n");
    let read = folder.run(&["fmt", "--encoding", "windows-1251", "t.kqml"], "");
    assert_eq!(read.clean(), "(ping)\n(tell :content \"При\")\n");
    let rewrite = ["fmt", "--write", "--encoding", "windows-1251", "t.kqml"];
    folder.run(&rewrite, "").clean();
    folder.run(&rewrite, "").fails(2, "UTF-8 already");
    assert!(folder.read("t.kqml").contains("При"));
    folder.run(&["check", "--encoding", "klingon", "t.kqml"], "").fails(2, "is not an encoding");
    for file in ["t.pl", "t.facts"] {
        let typed = format!("/agent kb {file}\n(ask-one :sender a :content (link a ?x))\n");
        folder.run(&["repl"], &typed).fails(1, &format!("{file}:2:4: error: these bytes are not"));
        let answered = folder.run(&["repl", "--encoding", "latin1"], &typed);
        assert!(answered.out.contains("(link a b)"), "{answered:?}");
    }
}

#[test]
fn filter_searches_for_words_but_not_for_a_file_that_lacks_its_filter() {
    let log = "(tell :content \"Disk full\")\n(tell :content (full disk))\n";
    assert_eq!(kqml(&["filter", "--count", "disk FULL"], log).clean(), "2\n");
    assert_eq!(kqml(&["filter", "\"disk full\""], log).clean(), "(tell :content \"Disk full\")\n");
    kqml(&["filter", "(full disk)"], log).fails(1, "put it in double quotes");
    assert_eq!(kqml(&["filter", "\"(full disk)\""], log).clean(), "(tell :content (full disk))\n");
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/printers.kqml");
    kqml(&["filter", file], "").fails(2, "the filter comes first");
    kqml(&["filter", file, file], "").fails(2, "the filter comes first");
}
