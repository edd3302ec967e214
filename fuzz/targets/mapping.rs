//! The two laws of the mapping between KQML and JSON, each through real text.
//!
//! The input is a KQML message, then `~~`, then JSON fields to lay over it. Either may be missing.

#![cfg_attr(fuzzing, no_main)]

use kqml::Message;
use kqml_fuzz::{from_kqml, halves, on_the_bus, patched};
use serde_json::{Value, json};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let Ok(text) = std::str::from_utf8(input) else { return };
    let (kqml, patch) = halves(text);
    let born_as_kqml = from_kqml(kqml);
    if let Some(message) = &born_as_kqml {
        kqml_survives_json(message);
        json_survives_kqml(&through_json(message));
    }
    if let Some(message) = patched(born_as_kqml.as_ref(), patch) {
        if keeps_kqml_text(&message) {
            edit_survives_kqml(&message);
        } else {
            json_survives_kqml(&message);
        }
        kqml_survives_json(&through_kqml(&message));
    }
}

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

fn is_exact_key(key: &str) -> bool {
    key.trim_end_matches('_') == "kqml"
}

/// Whether it came from KQML and holds some of that text, which the patch may have made stale.
fn keeps_kqml_text(message: &Message) -> bool {
    let (content, metadata) = (message.content(), message.metadata());
    metadata.contains_key("performative")
        && (content.contains_key("expr") || metadata.keys().any(|key| is_exact_key(key)))
}

/// The kept text is brought up to date, and all else is equal but for key order and 2 against 2.0.
fn edit_survives_kqml(message: &Message) {
    let back = through_json(&through_kqml(message));
    let (mut before, after) = (json!(message), json!(back));
    let story = format!("{before} became {message} and then {after}");
    before["content"].as_object_mut().expect("content is an object").remove("expr");
    before["metadata"].as_object_mut().expect("so is metadata").retain(|key, _| !is_exact_key(key));
    assert!(is_kept(&before, &after), "{story}");
    let keys = |message: &Message| message.content().keys().filter(|key| *key != "expr").count();
    assert_eq!(keys(&back), keys(message), "{story}");
}

fn is_kept(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            before.iter().all(|(key, value)| after.get(key).is_some_and(|it| is_kept(value, it)))
        }
        (Value::Array(before), Value::Array(after)) => {
            before.len() == after.len() && before.iter().zip(after).all(|(a, b)| is_kept(a, b))
        }
        (Value::Number(before), Value::Number(after)) => before.as_f64() == after.as_f64(),
        _ => before == after,
    }
}
