//! `kqml check` as a whole process, beside serde_json; and `kqmlkit`, beside pykqml.

use std::path::Path;
use std::process::Command;

use kqml::transcript::{Entry, Transcript};
use kqml::{Expr, Performative};
use serde_json::Value;

use crate::corpus::Corpus;
use crate::process::{KQML, cpu_seconds};
use crate::{Outcome, RUNS, measured, pairs, row};

const BYTES: usize = 50_000_000;
/// pykqml is too slow to read the whole corpus.
const PYTHON_MESSAGES: usize = 1000;
const PYKQML: &str = "import kqml; parse = kqml.KQMLPerformative.from_string";
const KQMLKIT: &str = "from kqmlkit import parse";
const KQMLKIT_VALUES: &str = "import kqmlkit; parse = lambda text: kqmlkit.parse(text).params";
/// Parses the lines of a file for a fifth of a second or more, and prints the CPU time of one pass.
const PYTHON_LOOP: &str = "
import sys, time
lines = open(sys.argv[1], encoding='utf-8').read().splitlines()
start, passes = time.process_time(), 0
while time.process_time() - start < 0.2:
    for line in lines: parse(line)
    passes += 1
print((time.process_time() - start) / passes)";

fn scratch(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn compare(name: &str, kqml: &str, jsonl: &str) -> Outcome {
    let (peer, ours, theirs) =
        (scratch("json-peer"), scratch("corpus.kqml"), scratch("corpus.jsonl"));
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/json-peer/Cargo.toml");
    let mut build = Command::new(env!("CARGO"));
    if !build
        .args(["build", "--quiet", "--release", "--manifest-path", manifest, "--target-dir"])
        .arg(&peer)
        .status()?
        .success()
    {
        return Err("cannot build the JSON peer".into());
    }
    std::fs::write(&ours, kqml)?;
    std::fs::write(&theirs, jsonl)?;
    let speed = |command: &mut Command| {
        kqml.len() as f64 / 1e6 / measured(cpu_seconds(command, jsonl.lines().count()))
    };
    let mut check = || speed(Command::new(KQML).arg("check").arg(&ours));
    let mut serde = || speed(Command::new(peer.join("release/json-peer")).arg(&theirs));
    let [ours, theirs] = pairs::typical(RUNS, [&mut check, &mut serde]);
    row(name, ours, "serde_json", theirs, "MB/s");
    Ok(())
}

/// `lint` beside `check`, on the corpus with each of its questions answered.
pub fn lint() -> Outcome {
    let mut text = String::new();
    for (number, line) in Corpus::generate(BYTES, 1).kqml.lines().enumerate() {
        let message: Performative = line.parse()?;
        let (asker, label) = (format!("asker{}", number / 2 % 8), format!("q{}", number / 2));
        let content = message.get("content").ok_or("a message has no content")?;
        text += &match number % 2 {
            0 => format!("(ask-one :sender {asker} :receiver kb :reply-with {label}"),
            _ => format!("(tell :sender kb :receiver {asker} :in-reply-to {label}"),
        };
        text += &format!(" :content {content})\n");
    }
    let (path, messages) = (scratch("dialogue.kqml"), text.lines().count());
    std::fs::write(&path, &text)?;
    let speed = |arguments: &[&str]| {
        let seconds = cpu_seconds(Command::new(KQML).args(arguments).arg(&path), messages);
        text.len() as f64 / 1e6 / measured(seconds)
    };
    // The last question may have no answer.
    let mut lint = || speed(&["lint", "--allow", "unanswered"]);
    let [ours, theirs] = pairs::typical(RUNS, [&mut lint, &mut || speed(&["check"])]);
    row("`lint`, questions and answers", ours, "`check`", theirs, "MB/s");
    Ok(())
}

pub fn generated() -> Outcome {
    let corpus = Corpus::generate(BYTES, 1);
    compare("`check`, generated corpus", &corpus.kqml, &corpus.jsonl)
}

/// `kqmlkit` beside pykqml. `python3` must be able to import both.
pub fn python() -> Outcome {
    let corpus = Corpus::generate(BYTES / 10, 1).kqml;
    let slice: String = corpus.split_inclusive('\n').take(PYTHON_MESSAGES).collect();
    let path = scratch("slice.kqml");
    std::fs::write(&path, &slice)?;
    let speed = |parser: &str| -> Outcome<f64> {
        let program = format!("{parser}{PYTHON_LOOP}");
        let run = Command::new("python3").args(["-c", &program]).arg(&path).output()?;
        if !run.status.success() {
            return Err(String::from_utf8_lossy(&run.stderr).into());
        }
        Ok(slice.len() as f64 / 1e6 / String::from_utf8(run.stdout)?.trim().parse::<f64>()?)
    };
    for (name, parser) in
        [("`kqmlkit.parse`", KQMLKIT), ("The same, and all values read", KQMLKIT_VALUES)]
    {
        let [ours, theirs] = pairs::typical(
            RUNS,
            [&mut || measured(speed(parser)), &mut || measured(speed(PYKQML))],
        );
        row(name, ours, "pykqml", theirs, "MB/s");
    }
    Ok(())
}

fn twin(expr: Expr<'_>) -> Value {
    if expr.is_list() { expr.items().map(twin).collect() } else { expr.text().into() }
}

/// A file as it was written, repeated until it is long enough to time.
pub fn real(path: &str) -> Outcome {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))? + "\n";
    let mut jsonl = String::new();
    for entry in Transcript::new(text.as_bytes()) {
        if let Entry::Kqml(message) = entry? {
            jsonl += &format!("{}\n", twin(message.as_expr()));
        }
    }
    let (times, name) =
        (BYTES.div_ceil(text.len()), Path::new(path).file_name().unwrap_or_default().display());
    compare(&format!("`check`, {name}"), &text.repeat(times), &jsonl.repeat(times))
}
