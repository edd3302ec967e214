//! What the fuzz targets share.

pub mod drawings;

use std::fmt::Display;

use kqml::message::{Ids, Object};
use kqml::syntax::Reader;
use kqml::{Diagnostic, Message, Performative, Timestamp};
use serde_json::{Value, json};

/// `reader`, holding the whole of `input`.
pub fn fed(mut reader: Reader, input: &[u8]) -> Reader {
    reader.feed(input);
    reader.finish();
    reader
}

/// Fails if `text` has a character that a terminal would act on.
pub fn assert_printable(text: impl Display) {
    let text = text.to_string();
    assert!(!text.contains(char::is_control), "a raw control character in {text:?}");
}

/// Fails unless `diagnostic` has a place and a cause, and all of it is safe to print.
pub fn assert_well_formed(diagnostic: &Diagnostic) {
    assert!(diagnostic.line() > 0 && diagnostic.column() > 0 && !diagnostic.problem().is_empty());
    assert_printable(diagnostic);
    diagnostic.excerpt().into_iter().for_each(assert_printable);
}

/// The text before the first `~~`, and the text after it.
pub fn halves(text: &str) -> (&str, &str) {
    text.split_once("~~").unwrap_or((text, ""))
}

/// Maps KQML with fixed ids and a fixed clock, so that a failure can be replayed.
pub fn on_the_bus(performative: Performative, seed: u32) -> Option<Message> {
    let now = Timestamp::UNIX_EPOCH + std::time::Duration::from_secs(seed.into());
    Message::from_kqml(performative, &mut Ids::seeded(seed), now)
        .inspect_err(|e| assert_printable(e))
        .ok()
}

/// The message that KQML text spells.
pub fn from_kqml(text: &str) -> Option<Message> {
    on_the_bus(text.parse().ok()?, 1)
}

/// The JSON of `base`, or of a plain message, with the fields that the JSON object `patch` gives.
/// Content and metadata are merged. Mutation alone would seldom keep all ten keys intact.
pub fn patched(base: Option<&Message>, patch: &str) -> Option<Message> {
    let patch: Object = serde_json::from_str(patch).ok()?;
    let mut fields = base.map_or_else(plain_fields, |base| json!(base));
    for (key, value) in patch {
        match (&mut fields[key], value) {
            (Value::Object(old), Value::Object(new)) => old.extend(new),
            (old, new) => *old = new,
        }
    }
    serde_json::from_str(&fields.to_string()).ok()
}

fn plain_fields() -> Value {
    json!({
        "id": "m1", "type": "information", "sender": "shop", "sender_level": "operational",
        "content": {}, "timestamp": "2026-01-01T12:00:00",
    })
}
