//! Neither direction of the mapping loses anything.

use kqml::{Expr, Level, Message, MessageType, Priority};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::strategies::{expression, seeded, text};
use crate::{from_kqml, message_with, through_json, to_json};

/// Every name that the mapping treats specially, in either form, and a few that it does not.
const NAMES: &str = "sender receiver reply-with in-reply-to reply_to conversation conversation_id \
    channel ontology language topic content id timestamp message-type bus-metadata kqml kqml_ \
    performative expr force SENDER Content n";
const VERBS: &str = "tell TELL reply ask-one achieve request sorry subscribe control event x::tell";
const TEXTS: &str = "nil unknown json data DATA true 3 response control (tell) (a) {} \
    2026-03-04T12:00:00 event-0123abcd";

fn one_of(words: &'static str) -> impl Strategy<Value = String> {
    select(words.split(' ').collect::<Vec<_>>()).prop_map(String::from)
}

fn kqml() -> impl Strategy<Value = String> {
    let json_text = object().prop_map(|json| kqml::ExprBuf::string(&json.to_string()).to_string());
    let value = prop_oneof![3 => expression(), 3 => one_of(TEXTS), 1 => json_text];
    let parameter = prop_oneof![
        12 => (one_of(NAMES), value),
        1 => (one_of("priority"), one_of("normal HIGH \"low\"")),
        1 => (one_of("sender-level"), one_of("operational SYSTEM")),
        1 => (one_of("language"), one_of("json")),
    ];
    (one_of(VERBS), prop::collection::vec(parameter, 0..7)).prop_map(|(verb, parameters)| {
        let each = parameters.iter().map(|(name, value)| format!(" :{name} {value}"));
        format!("({verb}{})", each.collect::<String>())
    })
}

fn string() -> impl Strategy<Value = String> {
    prop_oneof![text(), one_of(TEXTS), one_of(VERBS)]
}

fn object_of(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let key = prop_oneof![4 => one_of(NAMES), 2 => "[a-z_]{1,4}", 1 => text()];
    prop::collection::vec((key, value), 0..4).prop_map(Value::from_iter)
}

fn object() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        5 => string().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<u64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
    ];
    object_of(leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            object_of(inner)
        ]
    }))
}

prop_compose! {
    fn json()(
        (id, sender) in (string(), string()),
        (recipient, channel) in (prop::option::of(string()), prop::option::of(string())),
        kind in select(MessageType::ALL),
        level in select(Level::ALL),
        priority in select(Priority::ALL),
        (content, metadata) in (object(), object()),
        tail in select(&["", ".000250", "+00:00", ".500000-03:30"]),
    ) -> Value {
        json!({
            "id": id, "type": kind, "sender": sender, "sender_level": level,
            "recipient": recipient, "channel": channel, "priority": priority, "content": content,
            "metadata": metadata, "timestamp": format!("2026-03-04T12:00:00{tail}"),
        })
    }
}

fn values<'a>(message: &'a Message, name: &str) -> Vec<Expr<'a>> {
    let named = message.performative().params().filter(|(own, _)| own.eq_ignore_ascii_case(name));
    named.map(|(_, value)| value).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn kqml_through_json_keeps_the_verb_and_every_parameter(written in kqml()) {
        let before = from_kqml(&written);
        let after = from_kqml(&through_json(&before).to_string());
        prop_assert_eq!(after.performative().verb(), before.performative().verb());
        for (name, _) in before.performative().params().chain(after.performative().params()) {
            let (given, mut kept) = (values(&before, name), values(&after, name));
            if matches!(name, "id" | "timestamp") && kept.len() == given.len() + 1 {
                kept.pop();
            }
            prop_assert_eq!(kept, given, ":{} in {}", name, after);
        }
    }

    #[test]
    fn json_through_kqml_changes_no_field_and_loses_no_metadata(before in json()) {
        let written = message_with(before.clone()).to_string();
        let after = to_json(&from_kqml(&written));
        for (key, value) in before.as_object().unwrap().iter().filter(|(key, _)| *key != "metadata") {
            // As text, so that the order of keys counts.
            prop_assert_eq!(after[key].to_string(), value.to_string(), "{} in {}", key, written);
        }
        for (key, value) in before["metadata"].as_object().unwrap() {
            prop_assert_eq!(after["metadata"].get(key), Some(value), "{} in {}", key, written);
        }
    }
}

#[test]
fn a_verb_in_bus_metadata_does_not_hide_the_exact_text() {
    for verb in ["5", "9007199254740992", r#"\"ask-one\""#] {
        let parameters = format!(r#"(tell :n 1 :n 2 :bus-metadata "{{\"performative\":{verb}}}""#);
        let after = through_json(&from_kqml(&format!("{parameters})"))).to_string();
        assert!(after.starts_with(&parameters), "{after}");
    }
}
