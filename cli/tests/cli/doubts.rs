//! Input that is never changed in silence.

use crate::{Folder, kqml};

fn json(fields: &str) -> String {
    let always = r#""id":"m","type":"information","sender_level":"system","timestamp":"2026-01-01T12:00:00""#;
    format!("{{{always},{fields}}}\n")
}

#[test]
fn fmt_leaves_alone_a_file_that_may_have_been_misread() {
    let stray = &b"(a  :b (\"The 12\" mix\"))\n(a :b (\"The 7\" mix\"))\n"[..];
    for (bytes, cause) in [(stray, "t.kqml:1:16"), (b"(tell   :sender \xbc\xd7)\n", "--encoding")] {
        let folder = Folder::with(&[]);
        let path = folder.0.path().join("t.kqml");
        std::fs::write(&path, bytes).unwrap();
        for flag in ["--write", "--check"] {
            folder.run(&["fmt", flag, "t.kqml"], "").fails(1, cause);
        }
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn a_json_error_names_the_key_and_the_value() {
    for (fields, cause) in [
        (r#""sender":"a","recipient":7,"content":{}"#, "in `recipient`, invalid type: integer `7`"),
        (r#""sender":"a","content":[]"#, "in `content`, invalid type"),
        (r#""sender":"a","content":{"x":[NaN]}"#, "in `content.x[0]`, `NaN` is no JSON value"),
        (r#""sender":"a","content":{"x":-Infinity}"#, "in `content.x`, `-Infinity` is no JSON"),
        (r#""sender":None,"content":{}"#, "in `sender`, `None` is no JSON value"),
        (r#""content":{}"#, "missing field `sender`"),
    ] {
        for command in [&["convert", "--to", "kqml"][..], &["repl"]] {
            kqml(command, json(fields)).fails(1, cause);
        }
    }
}

#[test]
fn a_null_sender_is_unknown_and_a_long_integer_keeps_its_digits() {
    let content =
        r#"{"a":[-123456789012345678901,18446744073709551615,1e30],"b":"\"123456789012345678901"}"#;
    let run =
        kqml(&["convert", "--to", "json"], json(&format!(r#""sender":null,"content":{content}"#)));
    run.fails(0, "does not fit in 64 bits");
    assert!(run.out.contains(r#""sender":"unknown""#), "{run:?}");
    assert!(
        run.out.contains(r#"["-123456789012345678901",18446744073709551615,1e+30]"#),
        "{run:?}"
    );
}

#[test]
fn broadcasts_that_become_kqml_get_one_warning() {
    let broadcasts = json(r#""sender":"a","content":{}"#).repeat(3);
    for command in [&["convert", "--to", "kqml"][..], &["fmt"]] {
        let run = kqml(command, &broadcasts);
        assert_eq!((run.code, run.err.matches("reaches only subscribers").count()), (0, 1));
        kqml(command, json(r#""sender":"a","recipient":"b","content":{}"#)).clean();
    }
}

#[test]
fn an_edit_that_overrules_the_kept_text_is_reported() {
    let json = kqml(&["convert", "--to", "json"], "(tell :content (run :job dig))").clean();
    kqml(&["convert", "--to", "kqml"], &json).clean();
    let run = kqml(&["convert", "--to", "kqml"], json.replace(":job dig", ":job fill"));
    run.fails(0, "keys differ from its `expr`");
}

#[test]
fn a_backslash_that_json_would_lose_gets_a_warning() {
    let run = kqml(&["convert", "--to", "json"], r#"(tell :content (:path "C:\temp\new.txt"))"#);
    run.fails(0, r"`\t` is just `t`");
    assert!(run.out.contains(r#""path":"C:tempnew.txt""#));
    kqml(&["convert", "--to", "json"], r#"(tell :content (:path "C:\\temp \"x\""))"#).clean();
}

#[test]
fn the_repl_hints_at_commands_that_it_has_not_run() {
    kqml(&[], "quit\n").fails(1, "type /quit");
    kqml(&[], "Help me\n").fails(1, "type /help");
    kqml(&[], "(tell :content (a\n/quit\n").fails(1, "/quit was read as a part of it");
    kqml(&[], "bonjour tout le monde\n").fails(1, "| bonjour tout le monde");
}
