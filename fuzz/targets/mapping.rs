//! The two laws of the mapping between KQML and JSON, each through real text.
//!
//! The input is a KQML message, then `~~`, then JSON fields to lay over it. Either may be missing.
#![no_main]

use kqml::Message;
use kqml_fuzz::{from_kqml, halves, on_the_bus, patched};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = std::str::from_utf8(input) else { return };
    let (kqml, patch) = halves(text);
    let born_as_kqml = from_kqml(kqml);
    if let Some(message) = &born_as_kqml {
        kqml_survives_json(message);
        json_survives_kqml(&through_json(message));
    }
    if let Some(message) = patched(born_as_kqml.as_ref(), patch) {
        json_survives_kqml(&message);
        kqml_survives_json(&through_kqml(&message));
    }
});

fn through_json(message: &Message) -> Message {
    let text = serde_json::to_string(message).expect("every message has a JSON form");
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

/// With another clock and other ids, so that neither can supply what the text has lost.
fn through_kqml(message: &Message) -> Message {
    let text = message.to_string();
    let performative = text.parse().unwrap_or_else(|error| panic!("{error} in {text}"));
    on_the_bus(performative, 2).unwrap_or_else(|| panic!("{text} is no bus message"))
}

/// The verb and every parameter are kept. Only `:id` and `:timestamp` may be added.
fn kqml_survives_json(message: &Message) {
    let back = through_kqml(&through_json(message));
    let (before, after) = (message.performative(), back.performative());
    assert_eq!(after.verb(), before.verb(), "{before} became {after}");
    let mut added: Vec<_> = after.params().collect();
    for (name, value) in before.params() {
        // Repeats must keep their order, because the first counts.
        let first = added.iter().position(|(own, _)| own.eq_ignore_ascii_case(name));
        let kept = first.map(|index| added.remove(index).1);
        assert_eq!(kept, Some(value), "`:{name}`, when {before} became {after}");
    }
    let mut names: Vec<_> = added.into_iter().map(|(name, _)| name).collect();
    names.sort_unstable();
    let is_allowed = matches!(names[..], [] | ["id" | "timestamp"] | ["id", "timestamp"]);
    assert!(is_allowed, "{before} became {after}");
}

/// No field changes, not even in the order of the content's keys. Metadata may gain keys.
fn json_survives_kqml(message: &Message) {
    let back = through_json(&through_kqml(message));
    let (before, after) = (json!(message), json!(back));
    let story = || format!("{before} became {message} and then {after}");
    for (field, value) in before.as_object().expect("a message is an object") {
        if field != "metadata" {
            assert_eq!(after[field].to_string(), value.to_string(), "{}", story());
        }
    }
    for (key, value) in message.metadata() {
        assert_eq!(back.metadata().get(key), Some(value), "`{key}`: {}", story());
    }
}
