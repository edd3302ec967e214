//! The `kqml` command, run as a user runs it.

mod cli {
    mod conventions;
    mod diagram;
    mod doubts;
    mod fmt;
    mod generate;
    mod memory;
    mod moves;
    mod network;
    mod reading;
    mod recordings;
    mod repl;
    mod route;
    mod trips;
}

use std::fs;
use std::io::{Seek, Write};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const PRINTERS: &str = include_str!("../../examples/printers.kqml");

const LOG: &str = r#"<LOG TIME="12:00" DATE="03/04/26" FILE="facilitator.log">
<R T="00:00:01.00" S="ANN">
  (request :receiver BOB :reply-with q)
</R>
<S T="00:00:01.01" R="BOB">
  (request :receiver BOB :reply-with q :sender ANN)
</S>
"#;

#[derive(Debug)]
struct Run {
    code: i32,
    out: String,
    err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Run {
            code: output.status.code().expect("a signal ended the command"),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    /// The output of a run that had nothing to complain of.
    #[track_caller]
    fn clean(self) -> String {
        assert_eq!((self.code, self.err.as_str()), (0, ""), "{self:?}");
        self.out
    }

    #[track_caller]
    fn fails(&self, code: i32, cause: &str) {
        assert!(self.code == code && self.err.contains(cause), "{self:?}");
    }
}

/// A folder to run commands in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Folder(folder)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, args: &[&str], input: impl AsRef<[u8]>) -> Command {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).unwrap();
        stdin.rewind().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_kqml"));
        command.args(args).current_dir(self.0.path()).stdin(stdin);
        command.env("SOURCE_DATE_EPOCH", "86400");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").env_remove("KQML_CONNECT");
        command
    }

    fn run(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        self.command(args, input).output().unwrap().into()
    }
}

fn kqml(args: &[&str], input: impl AsRef<[u8]>) -> Run {
    Folder::with(&[]).run(args, input)
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
