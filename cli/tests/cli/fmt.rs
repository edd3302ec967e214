//! `kqml fmt`

use crate::{Folder, LOG, kqml};

const UNTIDY: &str = "// top\r\n( a  :b c )   ; beside\r\n\r\n\r\n#| block |#\r\n(b ; inside\r\n\
                      :x 1) <- note\r\n(c)(d)";
const TIDY: &str =
    "// top\n(a :b c) ; beside\n\n#| block |#\n(b ; inside\n  :x 1) <- note\n(c)\n(d)\n";

#[test]
fn comments_and_notes_are_kept_and_a_second_pass_changes_nothing() {
    for input in [UNTIDY, TIDY] {
        let run = kqml(&["fmt"], input);
        assert_eq!((run.code, run.out.as_str()), (0, TIDY));
    }
}

#[test]
fn a_long_message_gets_a_line_for_each_parameter() {
    let word = "x".repeat(60);
    let output = kqml(&["fmt"], format!("(tell :sender ann :content {word})")).clean();
    assert_eq!(output, format!("(tell\n  :sender ann\n  :content {word})\n"));
}

#[test]
fn compact_is_the_wire_form() {
    assert_eq!(kqml(&["fmt", "--compact"], UNTIDY).out, "(a :b c)\n(b :x 1)\n(c)\n(d)\n");
    assert_eq!(kqml(&["fmt", "--compact", "--expr"], "( on a ) b").clean(), "(on a)\nb\n");
}

#[test]
fn check_names_the_files_that_would_change() {
    let folder = Folder::with(&[("tidy", TIDY), ("untidy", UNTIDY)]);
    let run = folder.run(&["fmt", "--check", "tidy", "untidy", "-"], UNTIDY);
    assert_eq!(run.code, 1);
    assert_eq!(run.out, "untidy would be reformatted\n<stdin> would be reformatted\n");
    assert_eq!(folder.read("untidy"), UNTIDY);
    assert_eq!(kqml(&["fmt", "--check"], "(a)\n").clean(), "");
}

#[test]
fn write_replaces_good_files_and_leaves_bad_ones() {
    let bad = "( a )\n(tell :x)\n";
    let folder = Folder::with(&[("bad", bad), ("good", UNTIDY)]);
    folder.run(&["fmt", "--write", "bad", "good"], "").fails(1, "bad:2:7");
    assert_eq!([folder.read("bad"), folder.read("good")], [bad, TIDY]);
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 2);
    kqml(&["fmt", "--write"], TIDY).fails(2, "name the files");
}

#[test]
fn check_and_write_refuse_json_and_logs() {
    let json = kqml(&["convert", "--to", "json"], "(tell)").clean();
    for text in [json.as_str(), LOG] {
        let folder = Folder::with(&[("file", text)]);
        for flag in ["--check", "--write"] {
            folder.run(&["fmt", flag, "file"], "").fails(2, "JSON or a log");
        }
        assert_eq!(folder.read("file"), text);
    }
}

#[cfg(unix)]
#[test]
fn write_keeps_links_and_permissions() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with(&[("file", "( a )")]);
    let (file, link) = (folder.0.path().join("file"), folder.0.path().join("link"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    folder.run(&["fmt", "--write", "link"], "").clean();
    assert_eq!(folder.read("file"), "(a)\n");
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn a_pipe_given_by_name_can_be_checked_but_not_replaced() {
    use std::io::Write;

    let run = |flag| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"(a)\n").unwrap();
        drop(writer);
        let folder = Folder::with(&[]);
        let output = folder.command(&["fmt", flag, "/dev/stdin"], "").stdin(reader).output();
        crate::Run::from(output.unwrap())
    };
    assert_eq!(run("--check").clean(), "");
    run("--write").fails(2, "only a regular file");
}
