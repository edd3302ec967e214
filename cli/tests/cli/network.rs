//! The commands that serve or connect, as real processes on free loopback ports.
#![cfg(unix)]

mod operations;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::Run;

/// A command that goes on running, and the first line that it said.
struct Background(Child, String);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Runs shell lines in a scratch folder that has the examples.
struct Shell {
    folder: tempfile::TempDir,
    address: String,
}

impl Shell {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(
            concat!(env!("CARGO_MANIFEST_DIR"), "/../examples"),
            folder.path().join("examples"),
        )
        .unwrap();
        Shell { folder, address: "no facilitator has been started".into() }
    }

    fn command(&self, line: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_kqml")).parent().unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", &line.replace("kqml serve", "kqml serve --listen 127.0.0.1:0")])
            .current_dir(&self.folder);
        command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        command.env("KQML_CONNECT", &self.address).env_remove("KQML_TOKEN").stdin(Stdio::null());
        command
    }

    fn run(&self, line: &str) -> Run {
        self.command(line).output().unwrap().into()
    }

    fn start(&mut self, line: &str) -> Background {
        let mut command = self.command(&line.replacen("kqml ", "exec kqml ", 1));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        if let Some((_, address)) = said.split_once("listening on ") {
            self.address = address.trim().into();
        }
        Background(child, said)
    }

    fn register(&self, name: &str) -> (TcpStream, String) {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let _ = write!(socket, "(register :name {name} :receipt r)");
        let answer = line_from(&mut socket);
        (socket, answer)
    }
}

fn line_from(input: &mut impl Read) -> String {
    let mut byte = [0];
    let bytes = std::iter::from_fn(|| input.read_exact(&mut byte).ok().map(|()| byte[0]));
    String::from_utf8(bytes.take_while(|byte| *byte != b'\n').collect()).unwrap()
}

/// `...` stands for any text.
fn fits(wanted: &str, line: &str) -> bool {
    match wanted.split_once("...") {
        None => wanted == line,
        Some((start, rest)) => line.strip_prefix(start).is_some_and(|line| {
            (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| fits(rest, end))
        }),
    }
}

#[test]
fn the_tutorial_does_what_it_says() {
    follow(include_str!("../../../docs/tutorial.md"));
}

#[test]
fn the_guide_to_declarations_does_what_it_says() {
    follow(include_str!("../../../docs/declarations.md"));
}

/// Runs the commands of a guide. Agents answer in any order, so the lines that a command prints may
/// come in any order too.
fn follow(guide: &str) {
    let (mut shell, mut jobs) = (Shell::new(), Vec::new());
    let blocks = guide.split("```console").skip(1);
    let steps: Vec<_> =
        blocks.flat_map(|block| block.split("```").next().unwrap().split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 5);
    for step in steps {
        let (line, wanted) = step.split_once('\n').unwrap_or((step, ""));
        let printed = if let Some(line) = line.strip_suffix(" &") {
            jobs.push(shell.start(line));
            jobs.last().unwrap().1.replace(&shell.address, "127.0.0.1:6200")
        } else {
            let numbered = jobs.iter().zip(1..);
            let run = shell.run(&numbered.fold(line.to_string(), |line, (job, n)| {
                line.replace(&format!("%{n}"), &job.0.id().to_string())
            }));
            run.out + &run.err
        };
        let mut lines: Vec<_> = printed.lines().collect();
        for wanted in wanted.lines() {
            let found = lines.iter().position(|line| fits(wanted, line));
            lines.remove(
                found.unwrap_or_else(|| {
                    panic!("`{line}` did not print `{wanted}`, but:\n{printed}")
                }),
            );
        }
        assert!(lines.is_empty(), "`{line}` also printed {lines:?}");
    }
}

#[test]
fn exit_codes_tell_success_from_refusal_and_from_trouble() {
    let mut shell = Shell::new();
    let mut server = shell.start("kqml serve");
    let _shop = shell.start("kqml agent shop --facts examples/shop-a.facts");
    shell.run("kqml ask '(ask-all :content (PRIX JET ?p))'").clean();
    shell.run("echo '(tell :content unwanted)' | kqml send").clean();
    shell.run("echo '(tell :receiver nobody :reply-with m7)' | kqml send").fails(1, "m7: nobody");
    shell.run("kqml ask '(ask-one :content)'").fails(1, "has no value");
    shell
        .run("kqml ask '(ask-one :receiver shop :content (PRIX NONE ?p))'")
        .fails(1, "shop has no answer");
    let _silent = shell.register("silent");
    shell
        .run("kqml ask '(ask-all :content (PRIX JET ?p))' --timeout 0.5")
        .fails(1, "no answer from silent");
    shell.run("kqml agent shop --facts examples/shop-a.facts").fails(2, "name-taken");
    shell
        .run("echo '(p 1) (q' > bad.facts; kqml agent bad --facts bad.facts")
        .fails(1, "never closed");
    shell.run("kqml tap '(:priorite high)'").fails(2, "priority");
    shell.run(&format!("kill -TERM {}", server.0.id())).clean();
    assert_eq!(server.0.wait().unwrap().code(), Some(0));
}

#[test]
fn ask_says_why_an_agent_could_not_be_asked() {
    let mut shell = Shell::new();
    let _server = shell.start("kqml serve");
    let _boss = shell.register("boss :group staff :level strategic");
    let order = "(achieve :receiver staff :sender-level operational :content (stop))";
    let run = shell.run(&format!("kqml ask --timeout 5 '{order}'"));
    run.fails(1, "no answer from boss: ");
    assert!(run.err.contains("operational"), "{run:?}");
}

#[test]
fn a_tap_prints_what_matches_and_a_piped_repl_waits_for_its_answers() {
    let mut shell = Shell::new();
    let _server = shell.start("kqml serve");
    let _shop = shell.start("kqml agent shop --facts examples/shop-a.facts");
    let mut tap = shell.start("kqml tap '(ask-one . *)'");
    let answers = shell
        .run("echo '(ask-one :reply-with q :content (PRIX JET ?p))' | kqml repl --name me")
        .clean();
    assert!(answers.contains(":in-reply-to q") && answers.contains("(PRIX JET 120)"), "{answers}");
    assert_eq!(
        line_from(tap.0.stdout.as_mut().unwrap()),
        "(ask-one :reply-with q :content (PRIX JET ?p) :timeout 30 :sender me)"
    );
    let local = shell.run("printf '/agent s examples/shop-a.facts\\n(ask-all :sender a :reply-with q :content (PRIX JET ?p))' | kqml");
    assert!(local.out.contains("((PRIX JET 120))"), "{local:?}");
}

#[test]
fn credentials_admit_by_token_and_their_errors_never_show_one() {
    let mut shell = Shell::new();
    let write = |shell: &Shell, text: &str| {
        std::fs::write(shell.folder.path().join("agents.toml"), text).unwrap()
    };
    for (text, cause) in [
        ("[agents.a]\ntoken = \"hush", "line 2"),
        ("[agents.a]\ntokn = \"hush\"", "the keys are"),
        ("[agents.a]\ntoken = \"x\"\nlevel = \"hush\"", "level must be"),
        ("[agents.a]\ntoken = \"x\"\ngroups = \"hush\"", "groups must be a list"),
        ("[agents.a]\ntoken = \"x\"\ngroups = [\"A\"]", "the name of an agent"),
        ("", "[agents.NAME]"),
    ] {
        write(&shell, text);
        let run = shell.run("kqml serve --credentials agents.toml");
        run.fails(2, cause);
        assert!(!run.err.contains("hush"));
    }
    write(&shell, "\u{feff}[agents.a]\ntoken = \"hush\"\nlevel = \"TACTICAL\"");
    let _server = shell.start("kqml serve --credentials agents.toml");
    assert!(
        shell
            .run("KQML_TOKEN=hush kqml status --name a")
            .clean()
            .contains("shown only to an admin")
    );
    shell.run("KQML_TOKEN=wrong kqml status --name a").fails(2, "the name or the token is wrong");
    shell.run("kqml status").fails(2, "register");
}

#[test]
fn running_out_of_file_descriptors_refuses_newcomers_and_harms_nobody() {
    let mut shell = Shell::new();
    let _server = shell.start("ulimit -n 40; kqml serve");
    let mut agents: Vec<_> = (0..60).map(|n| shell.register(&format!("a{n}"))).collect();
    let admitted = agents.iter().take_while(|(_, answer)| answer.contains("(accepted)")).count();
    assert!((20..40).contains(&admitted), "{admitted}");
    assert!(agents[admitted..].iter().all(|(_, answer)| answer.contains("file descriptors")));
    write!(agents[0].0, "(tell :receiver a1 :content still-here)").unwrap();
    assert!(line_from(&mut agents[1].0).contains("still-here"));
}

#[test]
fn an_ask_all_under_trips_is_closed_like_any_round() {
    let mut shell = Shell::new();
    let _facilitator = shell.start("kqml trips -port 0 -log false -strict false");
    let _shop = shell.start("kqml agent shop-a --facts examples/shop-a.facts");
    let asked =
        shell.command("kqml ask '(ask-all :content (PRIX JET ?prix))' --timeout 1").output();
    let asked = asked.unwrap();
    let printed = String::from_utf8_lossy(&asked.stdout);
    assert!(asked.status.success(), "{asked:?}");
    assert_eq!(printed.lines().count(), 2, "{printed}");
    assert!(
        printed.contains(":sender shop-a") && printed.contains(":answered (shop-a)"),
        "{printed}"
    );
}

#[test]
fn an_unread_standard_error_stops_nothing_and_is_told_what_it_missed() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kqml"));
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--log-level", "debug"])
        .stderr(Stdio::piped());
    let mut server = Background(command.spawn().unwrap(), String::new());
    let mut stderr = server.0.stderr.take().unwrap();
    let mut shell = Shell::new();
    shell.address = line_from(&mut stderr).split_once("listening on ").unwrap().1.trim().into();
    let (mut agent, _) = shell.register("a");
    agent.write_all("(tell :content x)".repeat(10_000).as_bytes()).unwrap();
    agent.write_all(b"(tell :receiver a :content through)").unwrap();
    assert!(line_from(&mut agent).contains("through"));
    assert!(BufReader::new(stderr).lines().any(|line| line.unwrap().contains("lines of this log")));
}

#[test]
fn a_stuck_log_does_not_keep_the_server_from_stopping() {
    let mut shell = Shell::new();
    shell.run("mkfifo log").clean();
    let path = shell.folder.path().join("log");
    let _unread = std::fs::File::options().read(true).write(true).open(path).unwrap();
    let mut server = shell.start("kqml serve --log log");
    let (mut agent, _) = shell.register("a");
    agent
        .write_all(format!("(tell :receiver a :content {})", "x".repeat(200_000)).as_bytes())
        .unwrap();
    line_from(&mut agent);
    shell.run(&format!("kill {}", server.0.id())).clean();
    assert!(server.0.wait().unwrap().success());
}

#[test]
fn ask_and_send_work_with_a_facilitator_that_gives_no_receipts() {
    let mut shell = Shell::new();
    let module =
        "while read question; do echo '(reply :receiver ann :in-reply-to q :content 42)'; done";
    std::fs::write(shell.folder.path().join("m.sh"), module).unwrap();
    let start =
        "(request :receiver facilitator :content (start-module :name m :exec sh :argv (m.sh)))";
    std::fs::write(shell.folder.path().join("start"), start).unwrap();
    let _trips = shell.start("kqml trips -port 0 <start");
    let answer = shell.run("kqml ask --name ann '(request :receiver m :reply-with q)'").clean();
    assert!(answer.contains(":content 42"), "{answer}");
    shell.run("echo '(tell :content 1)' | kqml send --name bob").clean();
    shell.run("kqml ask --timeout 0.1 '(request :content (unserved))'").fails(1, "timeout");
}

#[test]
fn ask_and_send_end_by_their_deadline_when_nothing_ever_comes() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = Shell { address: silent.local_addr().unwrap().to_string(), ..Shell::new() };
    let lines = [
        ("echo '(tell :content 1)' | kqml send --timeout 0.1", 2, "has not confirmed"),
        ("kqml ask --timeout 0.1 '(ask-all :content (x))'", 1, "timeout"),
        ("kqml ask --timeout 0.1 --name ann '(ask-all :content (x))'", 2, "timed out"),
    ];
    std::thread::scope(|scope| {
        for (line, code, cause) in lines {
            let shell = &shell;
            scope.spawn(move || shell.run(line).fails(code, cause));
        }
    });
}

#[test]
fn what_a_writer_was_told_is_done_outlives_a_kill() {
    let mut shell = Shell::new();
    let _server = shell.start("kqml serve");
    for round in 0..3 {
        let name = format!("kb{round}");
        let flags = "--facts examples/shop-a.facts --writers boss,clerk --data kept";
        let base = shell.start(&format!("kqml agent {name} {flags}"));
        assert!(base.1.contains("changes are kept in kept"), "{}", base.1);
        let ask = |rest: &str| shell.run(&format!("kqml ask '({rest} :receiver {name})'")).out;
        let done: Vec<_> = (0..round).map(|n| n.to_string()).collect();
        let known = ask("ask-all :aspect ?n :content (round ?n)");
        assert!(known.contains(&format!(":content ({})", done.join(" "))), "{known}");
        assert!(ask("delete-all :content (round ?n)").contains("not-authorized"));

        // It is killed in the middle of further changes.
        let (mut boss, _) = shell.register(["boss", "clerk"][round % 2]);
        write!(boss, "(insert :receiver {name} :reply-with i :content (round {round}))").unwrap();
        for n in 0..200 {
            write!(boss, "(tell :receiver {name} :content (noise {round} {n}))").unwrap();
        }
        assert!(line_from(&mut boss).contains("(ok)"));
        drop(base);
    }
    let plain = shell.start("kqml agent plain --facts examples/shop-a.facts");
    assert!(plain.1.contains("changes end with it"), "{}", plain.1);
}

#[test]
fn a_change_that_the_disk_refuses_is_never_acknowledged_or_told() {
    let mut shell = Shell::new();
    let _server = shell.start("kqml serve");
    let flags = "--facts examples/shop-a.facts --data kept";
    let cramped = shell.start(&format!("trap '' XFSZ; ulimit -f 4096; kqml agent kb {flags}"));
    let ((mut boss, _), text) = (shell.register("boss"), "x".repeat(60_000));
    let mut call = |message: String| {
        boss.write_all(message.as_bytes()).unwrap();
        line_from(&mut boss)
    };
    let insert = |n| format!("(insert :receiver kb :reply-with i :content (doc {n} {text}))");
    let kept = (0..200).take_while(|n| call(insert(*n)).contains("(ok)")).count();
    assert!((1..200).contains(&kept), "{kept}");
    let ask = |to, n| format!("(ask-if :receiver {to} :reply-with q :content (doc {n} ?text))");
    assert!(call(ask("kb", kept)).contains(":reason send-failed"));
    drop(cramped);
    let _again = shell.start(&format!("kqml agent again {flags}"));
    assert!(call(ask("again", kept - 1)).starts_with("(tell"));
    assert!(call(ask("again", kept)).starts_with("(untell"));
}

#[test]
fn status_shows_open_runs_and_counts_violations() {
    let mut shell = Shell::new();
    let _server = shell.start("kqml serve --define fipa-request");
    let mut agents = TcpStream::connect(&shell.address).unwrap();
    let text = "(register :name boss) (register :name clerk)
        (request :sender boss :receiver clerk :protocol fipa-request :conversation-id c7)
        (cfp :sender clerk :receiver boss :conversation-id c7)";
    agents.write_all(text.as_bytes()).unwrap();
    let mut lines = BufReader::new(&agents).lines();
    assert!(lines.any(|line| line.unwrap().contains("off-protocol")));
    let said = shell.run("kqml status").clean();
    for part in ["Open runs", " boss) (", "c7", ": agree; ", "open-runs 1, off-protocol 1,"] {
        assert!(said.contains(part), "{part} is not in {said}");
    }
}
