//! `kqml check` as a whole process, beside serde_json and pykqml.

use std::path::Path;
use std::process::Command;

use kqml::transcript::{Entry, Transcript};
use kqml::{Expr, Performative};
use serde_json::Value;

use crate::corpus::Corpus;
use crate::process::{KQML, cpu_seconds};
use crate::{Outcome, RUNS, measured, pairs, row};

const BYTES: usize = 50_000_000;
const PYKQML_MESSAGES: usize = 1000;
const PYKQML: &str = "import sys, time, kqml
lines = open(sys.argv[1]).read().splitlines()
start = time.process_time()
for line in lines: kqml.KQMLPerformative.from_string(line)
print(time.process_time() - start)";

fn scratch(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Returns kqml's speed.
fn compare(name: &str, kqml: &str, jsonl: &str) -> Outcome<f64> {
    let (peer, ours, theirs) =
        (scratch("json-peer"), scratch("corpus.kqml"), scratch("corpus.jsonl"));
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/json-peer/Cargo.toml");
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
    Ok(ours)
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
    let ours = compare("`check`, generated corpus", &corpus.kqml, &corpus.jsonl)?;
    let (slice, path): (String, _) =
        (corpus.kqml.split_inclusive('\n').take(PYKQML_MESSAGES).collect(), scratch("slice.kqml"));
    std::fs::write(&path, &slice)?;
    let seconds = || {
        String::from_utf8(
            Command::new("python3").args(["-c", PYKQML]).arg(&path).output().ok()?.stdout,
        )
        .ok()?
        .trim()
        .parse()
        .ok()
    };
    match (0..RUNS).map(|_| seconds()).collect::<Option<Vec<f64>>>() {
        Some(all) => row(
            "`check`, generated corpus",
            ours,
            "pykqml, on a slice",
            slice.len() as f64 / 1e6 / (all.iter().sum::<f64>() / RUNS as f64),
            "MB/s",
        ),
        None => eprintln!("pykqml is left out, because python3 cannot import it"),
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
    compare(&format!("`check`, {name}"), &text.repeat(times), &jsonl.repeat(times)).map(drop)
}
