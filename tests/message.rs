//! The bus message, its JSON form and its KQML mapping, through the public API.

mod strategies;

mod message {
    mod building;
    mod edits;
    mod json;
    mod laws;
    mod mapping;
}

use kqml::Message;
use serde_json::{Value, json};

const NOON: &str = "2026-03-04T12:00:00";

fn from_kqml(text: &str) -> Message {
    text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn to_json(message: &Message) -> Value {
    serde_json::to_value(message).unwrap()
}

/// The JSON of a message with only the required keys, and then `changes`.
fn json_with(changes: Value) -> Value {
    let mut json = json!({
        "id": "m1", "type": "information", "sender": "ann", "sender_level": "operational",
        "content": {}, "timestamp": NOON,
    });
    json.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json
}

fn message_with(changes: Value) -> Message {
    serde_json::from_value(json_with(changes)).unwrap()
}

/// The message after it has been written as JSON text and read again.
fn through_json(message: &Message) -> Message {
    serde_json::from_str(&serde_json::to_string(message).unwrap()).unwrap()
}
