//! The REPL, with piped input.

use crate::{Folder, PRINTERS, json_lines, kqml};

const QUESTION: &str = "(ask-one :sender ann\n  :receiver bob :reply-with q :timeout 5)\n";

/// What `commands` print after `setup` has been typed.
#[track_caller]
fn after(setup: &str, commands: &str) -> String {
    let before = kqml(&[], setup).clean();
    kqml(&[], format!("{setup}{commands}")).clean().strip_prefix(&before).unwrap().into()
}

#[test]
fn it_prints_what_route_does_and_no_prompt() {
    let run = kqml(&["repl"], format!("/json\n{PRINTERS}"));
    assert_eq!(run.out, kqml(&["route", "--json"], PRINTERS).clean());
}

#[test]
fn it_survives_errors_and_then_exits_with_1() {
    for (bad, cause) in [
        ("(tell :x)", "has no value"),
        ("hello", "outside any message"),
        ("{\"id\": 1", "not a whole bus message"),
        ("/frob", "there is no command /frob"),
        ("/inbox", "write /inbox NAME"),
        ("/inbox eve", "no such agent"),
        ("/agents eve", "takes no argument"),
        ("/wait -1", "write /wait SECONDS"),
        ("/rule (tell . *)", "write /rule FILTER CHANNEL"),
        ("/subscribe a (:prority high)", "did you mean `priority`"),
        ("/load gone.kqml", "cannot read gone.kqml"),
        ("/save gone/file", "cannot write gone/file"),
    ] {
        let run = kqml(&[], format!("{bad}\n/pending\n"));
        run.fails(1, cause);
        assert_eq!(run.out, "No question is open.\n", "{bad}");
    }
    kqml(&[], "(tell :a 1").fails(1, "never closed");
}

#[test]
fn a_command_may_follow_a_byte_order_mark_and_be_in_any_case() {
    assert_eq!(after("", "\u{feff}/Pending\r\n/quit\r\n(tell)"), "No question is open.\n");
}

#[test]
fn a_line_of_json_is_a_message() {
    let json = kqml(&["convert", "--to", "json"], QUESTION).clean();
    assert!(after(&json, "/pending").contains("q: ann waits for bob"));
}

#[test]
fn a_json_broadcast_reaches_everyone_whether_typed_loaded_routed_or_saved() {
    let line = |recipient: &str| {
        format!(
            r#"{{ "id":"i","type":"information","sender":"a","sender_level":"system","recipient":{recipient},"content":{{"x":1}},"timestamp":"2026-01-01T12:00:00"}}"#
        ) + "\n"
    };
    let json = line("\"b\"") + &line("null");
    let folder = Folder::with(&[("in.jsonl", &json)]);
    let routed = kqml(&["route", "--json"], &json).clean();
    let audience = |output: &str| json_lines(output).pop().unwrap()["delivered_to"].clone();
    assert_eq!(audience(&routed), serde_json::json!(["a", "b"]));
    assert_eq!(folder.run(&[], format!("/json\n{json}")).out, routed);
    assert_eq!(folder.run(&[], "/json\n/load in.jsonl\n").out, routed);
    folder.run(&[], format!("{json}/save saved.kqml\n")).clean();
    assert_eq!(audience(&folder.run(&[], "/json\n/load saved.kqml\n").out), audience(&routed));
}

#[test]
fn help_lists_commands_and_explains_words() {
    assert!(after("", "/help").contains("/subscribe NAME FILTER"));
    assert_eq!(after("", "/help ask-all"), "ask-all: asks for all matches\n");
    assert_eq!(after("", "/help :sender"), ":sender: who says it\n");
}

#[test]
fn mail_waits_until_it_is_taken() {
    let setup = "(tell :sender a :receiver b)\n(deny :sender a :receiver b :priority high)\n";
    assert_eq!(after(setup, "/agents"), "a: 0 messages waiting\nb: 2 messages waiting\n");
    assert_eq!(
        after(setup, "/inbox B\n/inbox b"),
        "(deny :sender a :receiver b :priority high)\n(tell :sender a :receiver b)\nb has no mail\n"
    );
    let stats = after(setup, "/inbox b\n/stats");
    let row = stats.lines().find(|line| line.contains("hierarchical")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["hierarchical", "2", "2", "0"]);
}

#[test]
fn time_moves_only_when_told_to() {
    assert!(
        after(QUESTION, "/wait 3\n/pending").ends_with("q: ann waits for bob, for 2.0 s more\n")
    );
    let ended = after(QUESTION, "/wait 6\n/pending");
    assert!(ended.starts_with("error:") && ended.ends_with("No question is open.\n"), "{ended}");
}

#[test]
fn subscriptions_and_rules_steer_messages() {
    let setup = "/subscribe eve {\"ontology\": \"cars\"}\n/rule (:ontology cars) data\n/json\n";
    let run = kqml(&[], format!("{setup}(tell :sender ann :ontology cars)"));
    let last = &json_lines(run.out.lines().last().unwrap())[0];
    assert_eq!(last["channel"], "data");
    assert_eq!(last["delivered_to"], serde_json::json!(["eve"]));
}

#[test]
fn a_rule_takes_plain_words_and_a_subscription_only_the_criterion() {
    let setup = "/subscribe eve disk\n/subscribe bob (:text disk)\n/rule disk full data\n/json\n";
    let run = kqml(&[], format!("{setup}(tell :sender ann :content \"Disk full\")"));
    assert!(run.err.contains("a subscription takes no plain words"), "{run:?}");
    let last = &json_lines(run.out.lines().last().unwrap())[0];
    assert_eq!(last["channel"], "data");
    assert_eq!(last["delivered_to"], serde_json::json!(["bob"]));
}

#[test]
fn what_is_saved_can_be_loaded() {
    let folder = Folder::with(&[("in.kqml", PRINTERS)]);
    let first = folder.run(&[], "/json\n/load in.kqml\n/save my talk.kqml\n").out;
    let second = folder.run(&[], "/json\n/load my talk.kqml\n").out;
    assert_eq!(first, second + "Saved 9 messages to my talk.kqml.\n");
}

#[cfg(unix)]
#[test]
fn lines_pasted_into_a_terminal_are_all_read() {
    let state = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_kqml"));
    command.env("XDG_STATE_HOME", state.path()).env("TERM", "xterm");
    let mut terminal = rexpect::session::spawn_command(command, Some(30_000)).unwrap();
    terminal.exp_string("kqml> ").unwrap();
    terminal.send("(tell :sender a\r:receiver b)\r/agents\r").unwrap();
    terminal.flush().unwrap();
    terminal.exp_string("b: 1 message waiting").unwrap();
    // A terminal that brackets a paste hands over all its lines at once.
    terminal.send("\x1b[200~/pending\r(tell :sender a\r:receiver b)\r/agents\x1b[201~\r").unwrap();
    terminal.flush().unwrap();
    terminal.exp_string("No question is open").unwrap();
    terminal.exp_string("b: 2 messages waiting").unwrap();
}
