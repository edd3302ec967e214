//! Replays the seeds and the corpus of every fuzz target, so that a fault that was once reachable
//! cannot come back unseen.

#![cfg(all(feature = "cluster", feature = "a2a"))]

// The targets know their shared code by this name.
extern crate self as kqml_fuzz;

#[path = "../fuzz/src/lib.rs"]
mod shared;

use std::path::Path;
use std::sync::Mutex;
use std::{fs, panic};

use shared::*;

/// `solver` limits the memory of the whole process, so the targets take turns.
static TURN: Mutex<()> = Mutex::new(());

macro_rules! targets {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[path = $path]
            mod $name;

            #[test]
            fn $name() {
                replay(stringify!($name), $name::run);
            }
        )*

        #[test]
        fn no_target_is_left_out() {
            for entry in fs::read_dir(fuzz().join("seeds")).unwrap() {
                let name = entry.unwrap().file_name();
                assert!([$(stringify!($name)),*].iter().any(|own| name == *own), "{name:?}");
            }
        }
    };
}

targets! {
    a2a: "../fuzz/targets/a2a.rs",
    client: "../fuzz/targets/client.rs",
    declarations: "../fuzz/targets/declarations.rs",
    facilitator: "../fuzz/targets/facilitator.rs",
    filter: "../fuzz/targets/filter.rs",
    json: "../fuzz/targets/json.rs",
    logs: "../fuzz/targets/logs.rs",
    mapping: "../fuzz/targets/mapping.rs",
    nodes: "../fuzz/targets/nodes.rs",
    parse: "../fuzz/targets/parse.rs",
    prolog: "../fuzz/targets/prolog.rs",
    records: "../fuzz/targets/records.rs",
    solver: "../fuzz/targets/solver.rs",
    stream: "../fuzz/targets/stream.rs",
    values: "../fuzz/targets/values.rs",
}

fn fuzz() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz"))
}

fn replay(target: &str, run: fn(&[u8])) {
    let turn = TURN.lock().unwrap();
    let mut failed = Vec::new();
    for (place, input) in inputs(target) {
        if panic::catch_unwind(|| run(&input)).is_err() {
            failed.push(place);
        }
    }
    drop(turn);
    assert!(failed.is_empty(), "these inputs fail: {failed:#?}");
}

/// Each input, with the place where it is kept.
fn inputs(target: &str) -> Vec<(String, Vec<u8>)> {
    let mut inputs = Vec::new();
    for entry in fs::read_dir(fuzz().join("seeds").join(target)).unwrap() {
        let path = entry.unwrap().path();
        inputs.push((path.display().to_string(), fs::read(path).unwrap()));
    }
    // A new target has only its seeds.
    let corpus = fuzz().join(format!("corpus/{target}.txt"));
    if corpus.exists() {
        for (index, line) in fs::read_to_string(&corpus).unwrap().lines().enumerate() {
            inputs.push((format!("{}:{}", corpus.display(), index + 1), unescaped(line)));
        }
    }
    inputs
}

/// In a line of the corpus, `\xNN` stands for a byte.
fn unescaped(line: &str) -> Vec<u8> {
    let mut parts = line.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        let (code, rest) = part.split_at(2);
        bytes.push(u8::from_str_radix(code, 16).unwrap());
        bytes.extend(rest.bytes());
    }
    bytes
}
