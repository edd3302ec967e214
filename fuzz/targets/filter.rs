//! Any text is a filter or a printable error, and each spelling of a filter accepts the same.
//!
//! The input is a filter, `~~`, a KQML message, `~~`, and JSON fields to lay over that message.

#![cfg_attr(fuzzing, no_main)]

use kqml::message::Object;
use kqml::{ExprBuf, Filter, Message};
use kqml_fuzz::{assert_printable, from_kqml, halves, patched};
use serde_json::{Value, json};

/// Deeper KQML becomes text in JSON, and text does not equal a list.
const MAX_JSON_DEPTH: usize = 32;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let Ok(text) = std::str::from_utf8(input) else { return };
    let (filter, rest) = halves(text);
    let (kqml, patch) = halves(rest);
    let born_as_kqml = from_kqml(kqml);
    let born_as_json = patched(born_as_kqml.as_ref(), patch);
    let messages: Vec<Message> = born_as_kqml.into_iter().chain(born_as_json).collect();

    check_display(filter, &messages);
    if let Ok(criteria) = serde_json::from_str(filter) {
        check_spellings(&criteria, &messages);
    }
    // Random criteria seldom match, so each message also supplies some that do.
    for message in &messages {
        let criteria = describing(message);
        check_spellings(&criteria, &messages);
        if has_plain_keys(message.content()) && kqml.matches('(').count() <= MAX_JSON_DEPTH {
            let filter = Filter::from_json(&criteria.into()).expect("the criteria are valid");
            assert!(filter.matches(message), "{filter} refuses {message}");
        }
    }
    check_display(kqml, &messages);
}

fn check_display(text: &str, messages: &[Message]) {
    let Ok(filter) = text.parse::<Filter>().inspect_err(|error| assert_printable(error)) else {
        return;
    };
    let again: Filter = filter.to_string().parse().expect("a printed filter can be read");
    assert_eq!(again.to_string(), filter.to_string());
    for message in messages {
        assert_eq!(again.matches(message), filter.matches(message), "{text} on {message}");
        let by_text = filter.matches_text(message.performative().as_str());
        assert!(by_text.is_some() || !filter.is_search(), "{text} needs more than text");
        assert!(by_text.is_none_or(|it| it == filter.matches(message)), "{text} on {message}");
    }
}

fn describing(message: &Message) -> Object {
    let mut criteria = Object::new();
    let fields = json!(message);
    for key in ["sender", "sender_level", "priority", "recipient", "content"] {
        criteria.insert(key.into(), fields[key].clone());
    }
    criteria.insert("message_type".into(), json!([message.kind(), "event"]));
    criteria.insert("reply_to".into(), message.reply_to().into());
    criteria.insert("topic".into(), message.topic().into());
    criteria.retain(|_, value| !value.is_null());
    criteria
}

/// Keys in KQML ignore case and `-`, and keys in JSON do not, so only plain ones must agree.
fn check_spellings(criteria: &Object, messages: &[Message]) {
    let as_json = Value::Object(criteria.clone());
    let Some(as_kqml) = spell(&as_json).filter(|_| is_unambiguous(criteria)) else { return };
    let from_json = Filter::from_json(&as_json);
    let from_kqml = as_kqml.to_string().parse::<Filter>();
    assert_eq!(from_json.is_ok(), from_kqml.is_ok(), "{as_json} and {as_kqml}");
    let (Ok(from_json), Ok(from_kqml)) = (from_json, from_kqml) else { return };
    for message in messages.iter().filter(|message| has_plain_keys(message.content())) {
        let verdicts = (from_json.matches(message), from_kqml.matches(message));
        assert_eq!(verdicts.0, verdicts.1, "{as_json} and {as_kqml} on {}", json!(message));
    }
}

/// KQML cannot tell the word `3` from the number, nor `[]` from `{}`, where a name is due.
fn is_unambiguous(criteria: &Object) -> bool {
    criteria.iter().all(|(key, value)| match value {
        Value::Array(items) => key != "content" && items.iter().all(Value::is_string),
        Value::Object(_) => key == "content",
        other => other.is_string(),
    })
}

/// `value` in KQML, unless it has a key that is not plain, or an empty object.
fn spell(value: &Value) -> Option<ExprBuf> {
    Some(match value {
        Value::String(text) => ExprBuf::string(text),
        Value::Array(items) => ExprBuf::list(items.iter().map(spell).collect::<Option<Vec<_>>>()?),
        Value::Object(object) if object.is_empty() => return None,
        Value::Object(object) => {
            let mut items = Vec::new();
            for (key, value) in object {
                let key = ExprBuf::word(&format!(":{key}")).ok().filter(|_| is_plain(key))?;
                items.extend([key, spell(value)?]);
            }
            ExprBuf::list(items)
        }
        constant => ExprBuf::word(&constant.to_string()).expect("a constant is a word"),
    })
}

fn is_plain(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn has_plain_keys(object: &Object) -> bool {
    fn within(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().all(within),
            Value::Object(object) => has_plain_keys(object),
            _ => true,
        }
    }
    object.iter().all(|(key, value)| is_plain(key) && within(value))
}
