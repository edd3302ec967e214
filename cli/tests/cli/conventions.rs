//! What holds for every command.

use crate::{Folder, PRINTERS, Run, kqml};

const READERS: [&[&str]; 5] =
    [&["check"], &["fmt"], &["route"], &["convert", "--to", "json"], &["filter", "()"]];

#[test]
fn every_help_has_an_example() {
    let help = kqml(&["--help"], "").clean();
    let listed = help.lines().skip_while(|line| *line != "Learn and explore:");
    let commands: Vec<_> = listed
        .take_while(|line| *line != "Options:")
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.is_empty())
        .collect();
    assert!(commands.starts_with(&["repl", "route", "check"]), "{help}");
    assert_eq!(commands.last(), Some(&"completions"), "{help}");
    for command in commands {
        assert!(kqml(&[command, "--help"], "").clean().contains("\nExample"), "{command}");
    }
}

#[test]
fn a_wrong_call_exits_with_2() {
    kqml(&["chekc"], "").fails(2, "check");
    kqml(&["convert"], "").fails(2, "--to");
    kqml(&["fmt", "--check", "--write", "a"], "").fails(2, "--write");
}

#[test]
fn a_bad_message_costs_only_itself_and_exits_with_1() {
    for args in READERS {
        let run = kqml(args, "(tell :x)\n(hello)\n");
        run.fails(1, "<stdin>:1:7: error: the parameter `:x` has no value");
        assert!(run.out.contains(if args == ["check"] { "1 message" } else { "hello" }), "{run:?}");
    }
}

#[test]
fn an_unreadable_file_exits_with_2_and_the_rest_are_read() {
    let folder = Folder::with(&[("a.kqml", "(tell)")]);
    for args in READERS {
        let run = folder.run(&[args, &["gone.kqml", "a.kqml", "-"]].concat(), "(deny)");
        run.fails(2, "cannot read gone.kqml");
        assert_eq!(run.out, folder.run(&[args, &["a.kqml", "-"]].concat(), "(deny)").clean());
    }
}

fn run_unread(args: &[&str], input: &str) -> Run {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Folder::with(&[]).command(args, input).stdout(writer).output().unwrap().into()
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let long = "(tell :sender a :receiver b)\n".repeat(5000);
    for args in READERS.into_iter().chain([&["repl"][..], &["completions", "bash"]]) {
        run_unread(args, &long).clean();
    }
}

#[test]
fn a_closed_pipe_does_not_turn_a_failed_check_into_success() {
    run_unread(&["check"], "(tell :x)").fails(1, "has no value");
    assert_eq!(run_unread(&["fmt", "--check"], "( tell )").code, 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_exits_with_2() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = Folder::with(&[]).command(&["fmt"], PRINTERS).stdout(full).output();
    Run::from(output.unwrap()).fails(2, "cannot write the output");
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let has_colour = |variables: &[&str]| {
        let folder = Folder::with(&[]);
        let mut command = folder.command(&["route"], format!("{PRINTERS}(tell :x)"));
        let output = command.envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| bytes.contains(&0x1b))
    };
    assert_eq!(has_colour(&[]), [false; 2]);
    assert_eq!(has_colour(&["CLICOLOR_FORCE"]), [true; 2]);
    assert_eq!(has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]), [false; 2]);
}

#[test]
fn control_characters_are_escaped_in_explanations_and_diagnostics() {
    let run = kqml(&["route"], "(a\x1b :sender \"b\x1b\" :c\x1b \"\x1b[2J\")\n(tell \x1b[2J)");
    for text in [run.out, run.err] {
        assert!(text.contains(r"\u{1b}[2J") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn completions_name_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(kqml(&["completions", shell], "").clean().contains("max-depth"), "{shell}");
    }
}
