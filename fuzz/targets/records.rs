//! Stored text is refused, or else it is stored again in a form that reads back the same.

#![cfg_attr(fuzzing, no_main)]

use kqml::Performative;
use kqml::fuzzing::FuzzCodec;

/// The text that the store reads after the fuzzed one.
const NEXT: &str = "(tell :content next)";

fn assert_reads_back(text: &Performative) -> Performative {
    let read = FuzzCodec::default().parse(text.as_str().as_bytes());
    let read = read.unwrap_or_else(|| panic!("{text} cannot be read"));
    assert_eq!(read.as_str(), text.as_str());
    read
}

fn check_mail(text: &Performative) {
    assert_reads_back(text);
    let message = FuzzCodec::revive(text.with("delivery", 7).unwrap());
    let delivered = assert_reads_back(message.performative());
    assert_eq!(delivered.get("delivery").map(|number| number.as_str()), Some("7"));
}

fn check_record(text: &Performative) {
    let Some((key, written)) = FuzzCodec::rewrite(text) else { return };
    let again = FuzzCodec::rewrite(&assert_reads_back(&written));
    let (same_key, rewritten) = again.unwrap_or_else(|| panic!("{written} is refused"));
    assert_eq!((same_key, rewritten.as_str()), (key, written.as_str()));
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let mut codec = FuzzCodec::default();
    if let Some(text) = codec.parse(input) {
        check_mail(&text);
        check_record(&text);
    }
    // One damaged text must not cost the one after it.
    assert_eq!(codec.parse(NEXT.as_bytes()).as_ref().map(Performative::as_str), Some(NEXT));
}
