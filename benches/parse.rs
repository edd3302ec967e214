//! Reading speed, beside serde_json and lexpr: `cargo bench --bench parse [-- PREFIX]`.
//!
//! With a prefix it reads `PREFIX.kqml` and `PREFIX.jsonl` in place of the generated corpus.
//! Every speed is in bytes of KQML, so the ratios compare the time taken for the same trees.

#[path = "support/corpus.rs"]
mod corpus;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use corpus::Corpus;
use kqml::syntax::{Event, Reader};

const CORPUS_BYTES: usize = 20_000_000;
const CHUNK_BYTES: usize = 64 << 10;
const RUNS: usize = 7;

/// Reads the whole corpus, and returns the number of messages.
type Read = fn(&Corpus) -> Result<usize, String>;

const READERS: [(&str, Read); 3] =
    [("kqml", read_kqml), ("serde_json", read_json), ("lexpr", read_lexpr)];

fn read_kqml(corpus: &Corpus) -> Result<usize, String> {
    let mut reader = Reader::file();
    let mut count = 0;
    for chunk in corpus.kqml.as_bytes().chunks(CHUNK_BYTES) {
        reader.feed(chunk);
        count += drain(&mut reader)?;
    }
    reader.finish();
    Ok(count + drain(&mut reader)?)
}

fn drain(reader: &mut Reader) -> Result<usize, String> {
    reader.try_fold(0, |count, event| match black_box(event) {
        Event::Message(_) => Ok(count + 1),
        Event::Diagnostic(diagnostic) => Err(diagnostic.to_string()),
        _ => Ok(count),
    })
}

fn read_json(corpus: &Corpus) -> Result<usize, String> {
    count(corpus.jsonl.lines().map(serde_json::from_str::<serde_json::Value>))
}

fn read_lexpr(corpus: &Corpus) -> Result<usize, String> {
    count(corpus.kqml.lines().map(lexpr::from_str))
}

fn count<T>(mut trees: impl Iterator<Item = Result<T, impl ToString>>) -> Result<usize, String> {
    trees.try_fold(0, |count, tree| match black_box(tree) {
        Ok(_) => Ok(count + 1),
        Err(error) => Err(format!("message {}: {}", count + 1, error.to_string())),
    })
}

fn load(prefix: &str) -> Result<Corpus, String> {
    let read = |path: String| std::fs::read_to_string(&path).map_err(|e| format!("{path}: {e}"));
    Ok(Corpus { kqml: read(format!("{prefix}.kqml"))?, jsonl: read(format!("{prefix}.jsonl"))? })
}

fn run() -> Result<(), String> {
    // Cargo adds `--bench` to the arguments.
    let corpus = match std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        Some(prefix) => load(&prefix)?,
        None => Corpus::generate(CORPUS_BYTES, 1),
    };
    let (megabytes, messages) = (corpus.kqml.len() as f64 / 1e6, corpus.kqml.lines().count());
    if messages == 0 {
        return Err("the corpus is empty".into());
    }
    // The readers take turns, so that a slow spell of the machine falls on all of them.
    let mut speeds = READERS.map(|_| Vec::new());
    for _ in 0..RUNS {
        for ((name, read), speeds) in READERS.iter().zip(&mut speeds) {
            let start = Instant::now();
            let found = read(&corpus).map_err(|error| format!("{name}: {error}"))?;
            speeds.push(megabytes / start.elapsed().as_secs_f64());
            if found != messages {
                return Err(format!("{name} read {found} messages of {messages}"));
            }
        }
    }
    let medians = speeds.map(|mut speeds| {
        speeds.sort_by(f64::total_cmp);
        speeds[RUNS / 2]
    });
    println!("{messages} messages, {megabytes:.1} MB of KQML, median of {RUNS} runs");
    println!("{:<12}{:>8}{:>16}", "reader", "MB/s", "kqml / reader");
    for ((name, _), speed) in READERS.iter().zip(medians) {
        println!("{name:<12}{speed:>8.0}{:>16.2}", medians[0] / speed);
    }
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
