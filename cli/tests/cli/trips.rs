//! `kqml trips`, with shell programs as its modules.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use crate::{Folder, Run};

fn request(content: &str) -> String {
    format!("(request :receiver facilitator :content {content})\n")
}

const LENIENT: &[&str] = &["-strict", "false"];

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
    let flags =
        "-title T -geometry -0+0 -iconic true -showMenuBar false -debug t -log false -display tty";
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
fn when_not_strict_it_still_keeps_the_ways_of_trips() {
    let script = [
        "!(register :name a)(register :name b)(subscribe :content (tell &key :content (x . *)))",
        "!(tell :sender b :priority 7 :timeout soon :retries 2 :content (x 1))",
        "!(ask-all :sender b :reply-with q :content (y))",
        "(dump-subscriptions)",
        "(dump-registry)",
        "(stop-module :name a)",
        "(exit)",
    ];
    let run = play(&Folder::with(&[]), LENIENT, &script);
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
    play(
        &folder,
        LENIENT,
        &[awkward, "!(tell :content)", "(chdir \"next\")", "(chdir \".\")", "(exit)"],
    );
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
fn a_taken_port_is_passed_over_on_request_and_sockets_launch_programs_only_if_allowed() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let folder = Folder::with(&[]);
    folder.run(&["trips", "-port", &port], "").fails(2, "cannot listen");
    folder.run(&["trips", "-host", "0.0.0.0"], "").fails(2, "--insecure");
    for (flag, answer) in [("-notraffic", "--allow-exec"), ("--allow-exec", "(ok)")] {
        let mut command = folder.command(&["trips", "-port", &port, "-scan", "true", flag], "");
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

#[test]
fn an_unknown_flag_gets_a_warning_and_notraffic_silences_the_display() {
    let flags = ["-colour", "red", "-display", "tty", "-notraffic", "--max-depth", "4"];
    let run = play(&Folder::with(&[]), &flags, &["!(tell :content (((((x))))))", "(exit)"]);
    run.fails(0, "there is no flag -colour");
    run.fails(0, "4 levels");
    assert_eq!(run.out, "");
}

#[test]
fn words_that_would_end_a_module_are_refused_and_logged_under_their_sender() {
    let folder = Folder::with(&[]);
    let script = [
        "!(register :name a)",
        "!(tell :receiver a :content (x #:G1))(tell :receiver a :content it's)",
        "!(tell :receiver a :receiver a :content (café `(y ,z) \"it's\"))",
        "!(tell :receiver a :receiver b :content 1)",
        "(exit)",
    ];
    let run = play(&folder, LENIENT, &script);
    let lines: Vec<_> = run.err.lines().skip(1).collect();
    let wanted = ["the word #:G1", "the word it's", ":content (café", ":reason invalid"];
    assert_eq!(lines.len(), wanted.len(), "{run:?}");
    assert!(lines.iter().zip(wanted).all(|(line, wanted)| line.contains(wanted)), "{run:?}");
    let log = folder.read("facilitator.log");
    let refused = "S=\"a\">\nsome agents here cannot read the word #:G1; put it in a string: (tell";
    assert!(log.contains(refused) && !log.contains("unknown"), "{log}");
}

#[test]
fn the_log_has_the_layout_of_trips_and_a_departure_is_said() {
    let module = "echo '(tell :content #S(point))'; read error
        echo '(tell :receiver n :content bye)'";
    // The second module sees the first one's mail, and then the end of its `disconnected` question.
    let watcher = "read bye; echo '(request :receiver m :reply-with q :content (x))'; read error
        echo '(request :receiver facilitator :content (exit))'; read never";
    let folder = Folder::with(&[("m.sh", module), ("n.sh", watcher)]);
    let script = [
        "(start-module :name n :exec sh :argv (n.sh))",
        "(start-module :name m :exec sh :argv (m.sh))",
    ];
    play(&folder, LENIENT, &script).fails(0, "m has left");
    let log = folder.read("facilitator.log");
    let lines: Vec<_> = log.lines().collect();
    assert!(log.contains("S=\"m\" />") && log.contains("(tell :content #S(point))"), "{log}");
    for (line, next) in lines.iter().zip(&lines[1..]) {
        let ends_entry = ["<LOG", "<EXIT", "</ERROR"].iter().any(|tag| line.starts_with(tag));
        assert!(next.is_empty() == ends_entry && !line.starts_with(' '), "{log}");
    }
}

#[test]
fn chdir_moves_only_the_log_and_overwrites_no_other_file() {
    let folder = Folder::with(&[("m.sh", "kill $PPID"), ("notes", "keep")]);
    std::fs::create_dir(folder.0.path().join("logs")).unwrap();
    let script = [
        "(chdir logs)",
        "(chdir notes)",
        "(chdir \"logs/second.log\")",
        "(start-module :name m :exec sh :argv (m.sh))",
    ];
    play(&folder, &[], &script).fails(0, "neither a folder nor a log");
    assert_eq!(folder.read("notes"), "keep");
    assert!(folder.read("logs/facilitator.log").contains("(chdir notes)"));
    assert!(folder.read("logs/second.log").contains("start-module"));
}

#[test]
fn subscribers_see_what_the_facilitator_acts_on_and_a_broadcast_exit_ends_it() {
    let verbs = ["subscribe", "advertise", "monitor", "broadcast"];
    let watching = verbs.map(|verb| format!("(subscribe :content ({verb} &key :sender b))"));
    let script = [
        &format!("!(register :name a){}(register :name b)", watching.concat()),
        "!(subscribe :sender b :content (x . *))(advertise :sender b :content (ask-one :content y))",
        "!(monitor :sender b :content (z ?z))(tell :sender b :content (module-status ready))",
        "(get-status)",
        "!(broadcast :sender b :content (request :content (exit 5)))",
    ];
    let run = play(&Folder::with(&[]), &[], &script);
    for verb in verbs {
        run.fails(5, &format!("({verb} :sender b"));
    }
    run.fails(5, "(B READY) (SYSTEM READY) (FACILITATOR READY)");
    run.fails(5, "\n(request :content (exit 5)");
}

#[test]
fn a_class_path_may_have_colons_and_gains_the_jars_of_trips() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::with(&[("TRIPS.KQML.jar", ""), ("TRIPS.util.jar", "")]);
    let java = folder.0.path().join("bin/java");
    std::fs::create_dir(java.parent().unwrap()).unwrap();
    std::fs::write(&java, "#!/bin/sh\necho $@ >arguments; kill $PPID").unwrap();
    std::fs::set_permissions(&java, PermissionsExt::from_mode(0o755)).unwrap();
    let start = request("(start-module :name m :class M :urlclasspath \"lib/a.jar:./b.jar\")");
    let mut command = folder.command(&["trips", "-port", "0"], start);
    command.env("JAVA_HOME", folder.0.path()).env_remove("CLASSPATH").output().unwrap();
    let wanted = "-cp lib/a.jar:./b.jar:./TRIPS.KQML.jar:./TRIPS.util.jar M\n";
    assert_eq!(folder.read("arguments"), wanted);
}

#[test]
fn by_default_it_only_relays_and_its_complaints_go_to_the_log() {
    let folder = Folder::with(&[]);
    let script = [
        "!(register :name a :receipt 1)(register :name b)",
        "!(subscribe :sender a :content (tell &key :content (x ?y)))",
        "!(request :sender b :reply-with q1 :timeout 0.000001 :content (nobody-serves-this))",
        "!(ask-all :sender b :reply-with q2 :content (y))(advertise :sender b :content 1)",
        "!(tell :sender b :content (x 1))(tell :sender b :receiver a :content #:G1)(tell :content)",
        "!(tell :sender b :priority low :content (x ?y))",
        "!(tell :sender b :receiver a :priority critical :receipt 2 :content (punc ; x))",
        "(exit)",
    ];
    let run = play(&folder, &[], &script);
    let wanted = [
        "(tell :sender b :priority low :content (x ?y))",
        "(tell :sender b :receiver a :priority critical :receipt 2 :content (punc ; x))",
    ];
    assert_eq!(run.err.lines().skip(1).collect::<Vec<_>>(), wanted);
    let log = folder.read("facilitator.log");
    assert_eq!(log.matches("<ERROR").count(), 3, "{log}");
    let read_back = folder.run(&["filter", "(:receiver a)", "facilitator.log"], "");
    assert!(read_back.out.contains("(punc ||; x)"), "{read_back:?}");
}

#[test]
fn by_default_it_answers_what_a_module_would_wait_on_for_ever() {
    let script = [
        "!(register :name a)(register :name gone)(unregister :name gone)",
        "!(request :receiver ghost :reply-with r1 :content (x))(tell :receiver gone :content 1)",
        "!(error :receiver ghost)(register :reply-with r2)(register :sender a :reply-with r3)",
        "!(register :name facilitator :reply-with r4)(subscribe :reply-with r5)",
        "!(request :receiver a :reply-with r6 :content (((((x))))))",
        "(exit)",
    ];
    let run = play(&Folder::with(&[]), &["--max-depth", "4"], &script);
    let wanted = [
        ":in-reply-to r1 :reason unknown-agent :comment \"unknown receiver: ghost\")",
        ":receiver a :reason unknown-agent :comment \"unknown receiver: gone\")",
        ":in-reply-to r2 :reason invalid",
        ":in-reply-to r3 :reason invalid",
        ":in-reply-to r4 :reason name-taken",
        ":in-reply-to r5 :reason invalid",
        ":in-reply-to r6 :reason too-large",
    ];
    let lines: Vec<_> = run.err.lines().filter(|line| line.starts_with("(error")).collect();
    assert_eq!(lines.len(), wanted.len(), "{run:?}");
    assert!(lines.iter().zip(wanted).all(|(line, wanted)| line.contains(wanted)), "{run:?}");
}

#[test]
fn words_in_bars_and_repeated_addresses_are_relayed() {
    let relayed = [
        r"(tell :sender a :receiver a :content (W::|#| W::|O'BRIEN| |`| |a\|#|))",
        "(tell :sender a :receiver a :receiver ghost :reply-with x :reply-with y)",
    ];
    let script = format!("!(tell :sender a :receiver a :content |O|'BRIEN){}", relayed.concat());
    let run = play(&Folder::with(&[]), &[], &[&script, "(exit)"]);
    assert_eq!(run.err.lines().skip(1).collect::<Vec<_>>(), relayed);
}

#[test]
fn a_broadcast_is_logged_as_each_module_got_it_and_brief_folds_statuses() {
    let folder = Folder::with(&[]);
    let script = [
        "!(register :name a)(register :name b)(register :name c)",
        "!(tell :content (component-status :who a :what (ok)))",
        "!(broadcast :content (tell :content (hello)))",
        "(exit)",
    ];
    play(&folder, &[], &script);
    let log = folder.read("facilitator.log");
    for name in ["b", "c"] {
        let copy = format!("R=\"{name}\">\n(tell :content (hello) :sender a :receiver {name})");
        assert!(log.contains(&copy), "{log}");
    }
    let read_back = folder.run(&["filter", "(tell &key :content (hello))", "facilitator.log"], "");
    assert_eq!(read_back.clean(), "(tell :content (hello) :sender a)\n");
    let brief = folder.run(&["diagram", "--brief", "facilitator.log"], "").clean();
    assert!(brief.contains("(hello)") && !brief.contains("component-status"), "{brief}");
}

#[test]
fn a_byte_that_is_not_utf_8_is_replaced_unless_strict_is_off() {
    let latin = b"(tell :sender a :receiver a :content (caf\xe9 \"\xff\"))";
    let script = [latin, request("(exit)").as_bytes()].concat();
    let folder = Folder::with(&[]);
    folder.run(&["trips", "-port", "0"], &script).fails(0, "(caf\u{fffd} \"\u{fffd}\"))");
    folder.run(&["trips", "-port", "0", "-strict", "false"], &script).fails(0, "not UTF-8");
}
