//! JSON files of messages: a byte that chooses the split and the limit, then the file.

#![cfg_attr(fuzzing, no_main)]

use std::io::Read;

use kqml::Message;
use kqml::syntax::{Limits, Reader};
use kqml::transcript::{Entry, Transcript};
use kqml_fuzz::assert_well_formed;
use serde_json::{Value, json};

const LAST: &str = r#"{"id":"last","type":"information","sender":"a","sender_level":"tactical","content":{},"timestamp":"2026-01-01T12:00:00"}"#;

/// Gives at most `size` bytes for each read.
struct Pieces<'a> {
    rest: &'a [u8],
    size: u64,
}

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        (&mut self.rest).take(self.size).read(buffer)
    }
}

/// A message, or the column and cause of a diagnostic.
type Item = Result<Value, (u64, String)>;

/// Each item of a file with its line, or `None` if the file is not taken for JSON.
fn read(file: &[u8], size: u64, limits: Limits) -> Option<Vec<(u64, Item)>> {
    let input = Pieces { rest: file, size };
    let mut transcript = Transcript::with_reader(input, Reader::file().limits(limits));
    let mut items = Vec::new();
    while let Some(entry) = transcript.next() {
        items.push(match entry.unwrap() {
            _ if transcript.reader().is_some() => return None,
            Entry::Json(message) => (transcript.line(), Ok(json!(message))),
            Entry::Diagnostic(found) => {
                assert_well_formed(&found);
                (found.line(), Err((found.column(), found.problem().into())))
            }
            other => panic!("{other:?} in a JSON file"),
        });
    }
    transcript.reader().is_none().then_some(items)
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let [choice, file @ ..] = input else { return };
    let limits = match choice >> 6 {
        3 => Limits::default().max_bytes(200),
        _ => Limits::default(),
    };
    let Some(items) = read(file, u64::MAX, limits) else { return };
    assert!(items.is_sorted_by_key(|(line, _)| *line), "the lines go back: {items:?}");
    for fields in items.iter().filter_map(|(_, item)| item.as_ref().ok()) {
        let back: Message = serde_json::from_str(&fields.to_string()).unwrap();
        assert_eq!(json!(back), *fields);
    }

    let split = read(file, u64::from(choice & 63) + 1, limits);
    assert_eq!(split.as_ref(), Some(&items), "the split has changed what is read");

    // Whatever is wrong with a file, the next good line is not lost. UTF-16 would need it encoded.
    if !file.contains(&0) {
        let longer = read(&[file, b"\n", LAST.as_bytes(), b"\n"].concat(), u64::MAX, limits);
        let last = longer.iter().flatten().filter_map(|(_, item)| item.as_ref().ok()).next_back();
        assert!(last.is_some_and(|last| last["id"] == "last"), "a line is lost: {longer:?}");
    }
}
