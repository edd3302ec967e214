//! Logs through `lint`, `report`, `route`, `diagram`, `filter`, `convert` and the REPL.

use crate::{Folder, json_lines, kqml};

const MISTAKES: &str = include_str!("../../../examples/mistakes.kqml");

const TRIPS: &str = r#"<LOG TIME="8:48 PM" DATE="12/25/26" FILE="facilitator.log">

<R T="00:00:00.50" S="SocketClient-1">
(register :name B)
</R>
<R T="00:00:01.00" S="A">
(request :content (say "hi") :reply-with r1)
</R>
<S T="00:00:01.00" R="B">
(request :content (say "hi") :reply-with r1 :sender A)
</S>
<R T="00:00:01.25" S="B">
(reply :receiver A :in-reply-to r1 :content (done))
</R>
<S T="00:00:01.25" R="A">
(reply :receiver A :in-reply-to r1 :content (done) :sender B)
</S>
<R T="00:00:07.50" S="A">
(request :content (think) :reply-with r2)
</R>
<S T="00:00:07.50" R="B">
(request :content (think) :reply-with r2 :sender A)
</S>
<EXIT T="00:00:09.00" S="B" />
"#;

#[test]
fn lint_prints_what_the_docs_show_and_exits_by_its_errors() {
    let run = kqml(&["lint"], MISTAKES);
    assert_eq!(run.code, 1);
    assert!(run.out.ends_with("13 messages, 7 errors, 2 warnings\n"), "{run:?}");
    for page in [include_str!("../../../README.md"), include_str!("../../../docs/recordings.md")] {
        let shown = page.split("```text\nexamples/mistakes.kqml").nth(1).unwrap();
        assert!(run.out.contains(shown.split("```").next().unwrap()), "{shown}");
    }
    let slip = "(tell :reciever b)(ask-one :receiver b)";
    let found = json_lines(&kqml(&["lint", "--json", "--allow", "unanswered"], slip).clean());
    assert_eq!((found.len(), &found[0]["severity"]), (1, &"warning".into()));
    kqml(&["lint", "--allow", "unanswerd"], "").fails(2, "unanswered");
}

#[test]
fn findings_keep_control_characters_out_of_the_terminal() {
    let text = "(ask-one :sender \"a\x1b[2J\" :receiver \"b\x07\" :reply-with \"\x1b\")";
    for command in [&["lint"][..], &["report"], &["route", "--brief"]] {
        let out = kqml(command, text).out;
        assert!(out.contains("[2J") && !out.contains(['\x1b', '\x07']), "{out}");
    }
}

#[test]
fn every_command_keeps_to_what_a_log_says() {
    assert_eq!(
        kqml(&["route", "--brief"], TRIPS).clean(),
        "    4 B -> facilitator: register
    7 A -> B: request (say \"hi\") [r1]
   13 B -> A: reply (done) [re r1]
   19 A -> B: request (think) [r2]
B left  (<stdin>:24)
Still unanswered:
  <stdin>:19: B never answered this `request` from A: B left first
"
    );
    assert_eq!(
        kqml(&["diagram", "--brief", "--times"], TRIPS).clean(),
        "                A    B
20:48:01.000 1  ●────▶   request (say \"hi\")  [r1]
20:48:01.250 2  ◀╌╌╌╌●   reply (done)  [re 1, after 0.250 s]
20:48:07.500 3  ●────▶   request (think)  [r2]  ! no answer: B left
20:48:09.000 4  │    ×   left
3 messages, 1 failure, 1 question unanswered
"
    );
    assert_eq!(kqml(&["filter", "--count", "(:receiver B)"], TRIPS).clean(), "2\n");
    let json = json_lines(&kqml(&["convert", "--to", "json"], TRIPS).clean());
    assert_eq!(json[2]["timestamp"], "2026-12-25T20:48:01.250000");
    let report = kqml(&["report"], TRIPS).clean();
    assert!(report.contains("B took 250 ms") && report.contains("A asked B, who left"), "{report}");
}

#[test]
fn a_saved_session_is_a_log_whose_agents_do_not_answer_twice() {
    let folder = Folder::with(&[("f", "(p 1)")]);
    let typed = "/agent m f\n(ask-all :sender a :reply-with q :content (p ?x))\n\
                 (ask-all :sender a :reply-with r :content (z))\n\
                 (tell :sender new :in-reply-to r)\n/save s.kqml\n";
    assert_eq!(folder.run(&[], typed).code, 0);
    let saved = folder.read("s.kqml");
    assert!(saved.contains("((p 1))"), "{saved}");
    assert_eq!(folder.run(&["lint", "--json", "s.kqml"], "").clean(), "");
    folder.run(&[], "/agent m f\n/load s.kqml\n/save again.kqml\n");
    assert_eq!(folder.read("again.kqml"), saved);
}

#[test]
fn the_repl_and_route_point_out_mistakes_as_they_come() {
    let typed = kqml(&[], "(tell :sender a :receiver b :in-reply-to q)\n(ask_one)\n");
    assert!(typed.err.contains("[unknown-label]") && typed.err.contains("`ask-one`?"), "{typed:?}");
    assert!(kqml(&["route"], "(tell :reciever b)").err.contains("<stdin>:1: `:reciever`"));
}

#[test]
fn view_names_what_stops_it() {
    let folder = Folder::with(&[("a.kqml", MISTAKES)]);
    folder.run(&["view", "a.kqml", "--http", "0.0.0.0:0"], "").fails(2, "use a loopback address");
    folder.run(&["view", "a.kqml", "gone.kqml"], "").fails(2, "cannot read gone.kqml");
    folder.run(&["view", "missing.kqml"], "").fails(2, "cannot read missing.kqml");
}

#[test]
fn lint_gives_a_declarations_faults_their_file_place_and_path() {
    let draft = include_str!("../../../examples/lending/draft.kqml");
    let folder = crate::Folder::with(&[("none.kqml", "(tell)")]);
    let utf16 = format!("\u{feff}{}", draft.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    std::fs::write(folder.0.path().join("draft.kqml"), utf16).unwrap();

    for args in [&["draft.kqml"][..], &["--define", "draft.kqml", "none.kqml"]] {
        let run = folder.run(&[&["lint", "--json"], args].concat(), "");
        let [found] = &crate::json_lines(&run.out)[..] else { panic!("{run:?}") };
        let place = ["file", "line", "column", "code"].map(|key| found[key].to_string());
        assert_eq!(place, ["\"draft.kqml\"", "15", "31", "\"dead-end\""]);
        assert_eq!((found["path"].as_array().unwrap().len(), run.code), (2, 1));
    }
    let define = |command, name| folder.run(&[command, "--define", name], "");
    define("view", "draft.kqml").fails(1, "draft.kqml:15:31: error[dead-end]");
    define("lint", "none.kqml").fails(1, "nothing is declared here");
    define("lint", "fipa-reqest").fails(2, "fipa-request");
}

#[test]
fn the_files_of_a_rotated_log_are_read_as_one() {
    let mark = |words: &str, minute: u32| {
        format!(
            "; messages may be missing here, because the log {words} 2026-01-01T12:0{minute}:00\n"
        )
    };
    let ask = |label| {
        format!(
            "(ask-one :sender a :receiver b :reply-with {label}) ; 2026-01-01T12:00:00 to (b)\n"
        )
    };
    let answer = "(tell :sender b :receiver a :in-reply-to q) ; 2026-01-01T12:00:01 to (a)\n";
    let old = ask("q") + &ask("lost") + &mark("goes on in another file, since", 1);
    let [new, later] =
        [1, 2].map(|minute| mark("began in another file, until", minute) + answer + answer);
    let folder = Folder::with(&[("old", &old), ("new", &new), ("later", &later)]);

    let lint = folder.run(&["lint", "--json", "old", "new"], "");
    let places = json_lines(&lint.out)
        .into_iter()
        .map(|it| format!("{} {} {}", it["file"], it["line"], it["code"]));
    assert_eq!(Vec::from_iter(places), [r#""new" 3 "after-end""#, r#""old" 2 "unanswered""#]);
    assert_eq!(lint.err, "");
    assert!(folder.run(&["lint", "old", "new"], "").out.contains("the question, in old"));
    let report = folder.run(&["report", "old", "new"], "").clean();
    assert!(
        report.contains("old:1: b took 1.00 s") && report.contains("old:2: a asked b"),
        "{report}"
    );
    let report = &json_lines(&folder.run(&["report", "--json", "old", "new"], "").clean())[0];
    assert!(report["unanswered"][0]["file"] == "old" && report["unanswered"][0]["line"] == 2);
    assert!(
        folder.run(&["route", "old", "new"], "").clean().contains("Still unanswered:\n  old:2: ")
    );
    assert!(folder.run(&["diagram", "old", "new"], "").clean().contains("[re 1]"));

    // The files are in the wrong order, or one is missing between them.
    for [first, second] in [["new", "old"], ["old", "later"]] {
        let lint = folder.run(&["lint", first, second], "");
        assert!(lint.out.ends_with("0 errors, 2 warnings\n"), "{}", lint.out);
    }
}
