//! `kqml trips`, with shell programs as its modules.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use crate::{Folder, Run};

fn request(content: &str) -> String {
    format!("(request :receiver facilitator :content {content})\n")
}

fn play(folder: &Folder, flags: &[&str], script: &[&str]) -> Run {
    let as_message =
        |step: &&str| step.strip_prefix('!').map_or_else(|| request(step), String::from);
    folder.run(
        &[&["trips", "-port", "0"], flags].concat(),
        script.iter().map(as_message).collect::<String>(),
    )
}

#[test]
fn the_flags_about_windows_do_nothing_and_exit_gives_its_status() {
    let flags = "-title T -geometry -0+0 -iconic true -showMenuBar false -notraffic -debug t -log false -display tty";
    let folder = Folder::with(&[]);
    let run = play(
        &folder,
        &flags.split(' ').collect::<Vec<_>>(),
        &["(hide-window)", "(exit :status 3)"],
    );
    assert_eq!((run.code, run.err.lines().count()), (3, 1), "{run:?}");
    assert!(run.out.contains("(hide-window)") && !folder.0.path().join("facilitator.log").exists());
}

#[test]
fn it_keeps_the_ways_of_trips() {
    let script = [
        "!(register :name a)(register :name b)(subscribe :content (tell &key :content (x . *)))",
        "!(tell :sender b :priority 7 :timeout soon :retries 2 :content (x 1))",
        "!(ask-all :sender b :reply-with q :content (y))",
        "(dump-subscriptions)",
        "(dump-registry)",
        "(stop-module :name a)",
        "(exit)",
    ];
    let run = play(&Folder::with(&[]), &[], &script);
    let wanted =
        [":priority 7", "no-provider", "((a \"(tell &key", "(agent :name b", "not implemented"];
    let lines: Vec<_> = run.err.lines().skip(1).collect();
    assert_eq!(lines.len(), wanted.len(), "{run:?}");
    assert!(lines.iter().zip(wanted).all(|(line, wanted)| line.contains(wanted)), "{run:?}");
}

#[test]
fn the_log_follows_chdir_and_other_commands_read_it() {
    let folder = Folder::with(&[]);
    std::fs::create_dir(folder.0.path().join("next")).unwrap();
    let awkward = "!(tell :sender a :receiver a :content \"x\n</R>\n(tell :content forged)\")";
    play(&folder, &[], &[awkward, "!(tell :content)", "(chdir \"next\")", "(chdir ..)", "(exit)"]);
    let first = folder.read("facilitator.log");
    assert!(first.starts_with("<LOG TIME=") && first.ends_with("</LOG>\n"), "{first}");
    assert!(first.contains(" R=\"a\">") && first.contains("<ERROR T=\"00:00:"), "{first}");
    // The first log has the awkward tell, the facilitator's error, a chdir and the exit.
    let count = |log| folder.run(&["filter", "--count", "*", log], "").clean();
    assert_eq!((count("facilitator.log").trim(), count("next/facilitator.log").trim()), ("4", "1"));
}

#[test]
fn a_module_that_cannot_start_says_why() {
    let script = [
        "!(register :name init)",
        "(start-module :name m :exec \"./missing\")",
        "(start-module :name init :exec cat)",
        "(start-module :name m)",
        "(start-module :name m :exec cat :envp (\"X\"))",
        "(exit)",
    ];
    let run = play(&Folder::with(&[]), &[], &script);
    for cause in ["./missing: No such file", "name-taken", ":exec or :class", "NAME=VALUE"] {
        run.fails(0, cause);
    }
}

#[test]
fn a_module_gets_its_arguments_and_mail_and_all_that_it_started_ends_with_the_facilitator() {
    let module = r#"trap '' TERM; sleep 600 & echo $$ $! >ids; read mail; echo "$1 $X $mail" >got
        echo '(request :receiver facilitator :content (exit 4))'; wait"#;
    let folder = Folder::with(&[("module.sh", module)]);
    let start =
        "(start-module :name m :group g :exec sh :argv (module.sh \"a b\") :envp (\"X=1\"))";
    let run = play(&folder, &[], &[start, "!(tell :sender init :receiver g :content hi)"]);
    assert_eq!(run.code, 4, "{run:?}");
    assert_eq!(folder.read("got"), "a b 1 (tell :sender init :receiver g :content hi)\n");
    folder.read("ids").split_whitespace().for_each(assert_has_ended);
}

fn assert_has_ended(id: &str) {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    // An orphan may still be waiting for the system to reap it.
    assert!(state.trim_ascii().first().is_none_or(|state| *state == b'Z'), "{id} lives");
}

#[test]
fn a_taken_port_is_passed_over_and_sockets_launch_programs_only_if_allowed() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let folder = Folder::with(&[]);
    folder.run(&["trips", "-port", &port, "-scan", "false"], "").fails(2, "cannot listen");
    folder.run(&["trips", "-host", "0.0.0.0"], "").fails(2, "--insecure");
    for (flag, answer) in [("-notraffic", "--allow-exec"), ("--allow-exec", "(ok)")] {
        let mut command = folder.command(&["trips", "-port", &port, flag], "");
        let mut trips = command.stderr(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(trips.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let mut socket = TcpStream::connect(ready.rsplit(' ').next().unwrap()).unwrap();
        let start = request("(start-module :name m :exec true) :reply-with r");
        write!(socket, "{start}{}", request("(exit 0)")).unwrap();
        let said = BufReader::new(socket).lines().next().unwrap().unwrap();
        assert!(trips.wait().unwrap().success() && said.contains(answer), "{said}");
    }
}

#[test]
fn what_a_module_leaves_behind_ends_too() {
    let module = "sleep 600 & echo $! >id; (sleep 0.2; kill $PPID) &";
    let folder = Folder::with(&[("module.sh", module)]);
    let run =
        play(&folder, &[], &["(start-module :name m :exec sh :argv (module.sh) :connect nil)"]);
    assert!(run.code == 0 && folder.read("facilitator.log").ends_with("</LOG>\n"), "{run:?}");
    assert_has_ended(folder.read("id").trim());
}

#[test]
fn other_commands_make_up_no_errors_for_its_log_and_hide_none() {
    let folder = Folder::with(&[]);
    let script =
        ["!(register :name a)(request :receiver nobody :reply-with q :priority 7)", "(exit)"];
    play(&folder, &[], &script);
    let routed = folder.run(&["route", "facilitator.log"], "").clean();
    assert!(!routed.contains("not-authorized") && !routed.contains("invalid"), "{routed}");
    let drawn = folder.run(&["diagram", "facilitator.log"], "").clean();
    assert!(
        drawn.contains("unknown-agent") && drawn.ends_with("4 messages, 1 failure\n"),
        "{drawn}"
    );
}
