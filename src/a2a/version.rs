//! The two versions of A2A. The gateway works in 1.0, and the JSON of 0.3 is translated as it comes
//! in and goes out.

use a2a::methods;
use serde_json::{Map, Value, json};

/// Each method's name in 1.0, and in 0.3.
const METHODS: [(&str, &str); 10] = [
    (methods::SEND_MESSAGE, "message/send"),
    (methods::SEND_STREAMING_MESSAGE, "message/stream"),
    (methods::GET_TASK, "tasks/get"),
    (methods::CANCEL_TASK, "tasks/cancel"),
    (methods::SUBSCRIBE_TO_TASK, "tasks/resubscribe"),
    (methods::CREATE_PUSH_CONFIG, "tasks/pushNotificationConfig/set"),
    (methods::GET_PUSH_CONFIG, "tasks/pushNotificationConfig/get"),
    (methods::LIST_PUSH_CONFIGS, "tasks/pushNotificationConfig/list"),
    (methods::DELETE_PUSH_CONFIG, "tasks/pushNotificationConfig/delete"),
    (methods::GET_EXTENDED_AGENT_CARD, "agent/getAuthenticatedExtendedCard"),
];
/// The key that wraps a result in 1.0, and its `kind` in 0.3.
const KINDS: [(&str, &str); 4] = [
    ("task", "task"),
    ("message", "message"),
    ("statusUpdate", "status-update"),
    ("artifactUpdate", "artifact-update"),
];
/// The fields of a file part in 1.0, and those of its `file` in 0.3.
const FILE_FIELDS: [(&str, &str); 4] =
    [("raw", "bytes"), ("url", "uri"), ("filename", "name"), ("mediaType", "mimeType")];
/// The fields that hold more of the protocol. Any other may hold an agent's own JSON.
const NESTED: [&str; 7] =
    ["message", "configuration", "status", "history", "artifact", "artifacts", "parts"];

/// A version of the protocol. The one to prefer comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    V1_0,
    V0_3,
}

impl Version {
    /// The version that a header or card names. The calls of 0.2 are those of 0.3.
    pub fn of(text: &str) -> Option<Self> {
        match text.trim().split('.').take(2).collect::<Vec<_>>()[..] {
            ["1", "0"] => Some(Version::V1_0),
            ["0", "2" | "3"] => Some(Version::V0_3),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Version::V1_0 => "1.0",
            Version::V0_3 => "0.3",
        }
    }

    /// This version's name for a method of 1.0.
    pub fn write_method(self, method: &'static str) -> &'static str {
        let old = METHODS.iter().find(|(new, _)| *new == method && self == Version::V0_3);
        old.map_or(method, |(_, old)| old)
    }

    /// The name in 1.0 of one of this version's methods.
    pub fn read_method(self, method: &str) -> Option<&str> {
        match self {
            Version::V1_0 => methods::is_valid(method).then_some(method),
            Version::V0_3 => METHODS.iter().find(|(_, old)| *old == method).map(|(new, _)| *new),
        }
    }

    /// Parameters, or a bare task, as this version writes them.
    pub fn write(self, mut value: Value) -> Value {
        if self == Version::V0_3 {
            visit(&mut value, "", downgrade);
        }
        value
    }

    /// This version's parameters, or its bare task, as 1.0 has them.
    pub fn read(self, mut value: Value) -> Value {
        use_camel_case(&mut value);
        if self == Version::V0_3 {
            visit(&mut value, "", upgrade);
        }
        value
    }

    /// The result of a send, or an event of a stream, as this version writes it.
    pub fn write_event(self, mut event: Value, is_last: bool) -> Value {
        let wrapper = KINDS.iter().find(|(key, _)| event.get(key).is_some());
        let (Version::V0_3, Some((key, kind))) = (self, wrapper) else { return event };
        let mut event = self.write(event[key].take());
        event["kind"] = (*kind).into();
        if *key == "statusUpdate" {
            event["final"] = is_last.into();
        }
        event
    }

    /// This version's result of a send, or event of a stream, as 1.0 has it.
    pub fn read_event(self, event: Value) -> Value {
        let wrapper = KINDS.iter().find(|(_, kind)| event["kind"] == *kind);
        match (self, wrapper) {
            (Version::V0_3, Some((key, _))) => json!({*key: self.read(event)}),
            _ => self.read(event),
        }
    }
}

/// Respells fields such as `context_id`, which ProtoJSON allows for `contextId`. What is under
/// `data` and `metadata` is the sender's own, and stays as it is.
pub(super) fn use_camel_case(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                use_camel_case(item);
            }
        }
        Value::Object(object) => {
            for (key, mut item) in std::mem::take(object) {
                if key != "data" && key != "metadata" {
                    use_camel_case(&mut item);
                }
                // Of two spellings, the first that has a value counts.
                let field = object.entry(camel_case(&key)).or_insert(Value::Null);
                if field.is_null() {
                    *field = item;
                }
            }
        }
        _ => {}
    }
}

fn camel_case(key: &str) -> String {
    let mut name = String::with_capacity(key.len());
    for letter in key.chars() {
        if letter.is_ascii_lowercase() && name.ends_with('_') {
            name.pop();
            name.push(letter.to_ascii_uppercase());
        } else {
            name.push(letter);
        }
    }
    name
}

/// Calls `change` on each object of the protocol in `value`, with the name of the field that holds it.
fn visit(value: &mut Value, field: &str, change: fn(&mut Map<String, Value>, &str)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, field, change)),
        Value::Object(object) => {
            change(object, field);
            for field in NESTED {
                if let Some(inner) = object.get_mut(field) {
                    visit(inner, field, change);
                }
            }
        }
        _ => {}
    }
}

fn upgrade(object: &mut Map<String, Value>, _field: &str) {
    object.retain(|_, value| !value.is_null());
    for (key, prefix) in [("role", "ROLE_"), ("state", "TASK_STATE_")] {
        if let Some(Value::String(word)) = object.get_mut(key) {
            let name = word.replace("unknown", "unspecified").replace('-', "_").to_uppercase();
            *word = format!("{prefix}{name}");
        }
    }
    if let Some(Value::Bool(is_blocking)) = object.remove("blocking") {
        object.insert("returnImmediately".into(), (!is_blocking).into());
    }
    if let Some(Value::Object(mut file)) = object.remove("file") {
        for (new, old) in FILE_FIELDS {
            object.extend(file.remove(old).map(|value| (new.into(), value)));
        }
    }
}

/// The gateway sends no file, so there is none to translate.
fn downgrade(object: &mut Map<String, Value>, field: &str) {
    for (key, prefix) in [("role", "ROLE_"), ("state", "TASK_STATE_")] {
        if let Some(Value::String(word)) = object.get_mut(key) {
            *word = word.trim_start_matches(prefix).replace('_', "-").to_lowercase();
        }
    }
    if let Some(Value::Bool(is_at_once)) = object.remove("returnImmediately") {
        object.insert("blocking".into(), (!is_at_once).into());
    }
    // In 0.3, data is always an object.
    if let Some(data) = object.get_mut("data").filter(|data| !data.is_object()) {
        *data = json!({"value": data.take()});
    }
    let kind = match field {
        "message" | "history" => "message",
        "parts" if object.contains_key("text") => "text",
        "parts" => "data",
        "" if object.contains_key("id") && object.contains_key("status") => "task",
        _ => return,
    };
    object.insert("kind".into(), kind.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snake_case_is_read_in_both_versions_but_not_in_an_agents_own_json() {
        let own = json!({"unit_price": {"in_euros": 6}});
        let event = |artifact| json!({"taskId": "t", "artifact": artifact});
        let parts = json!([{"data": own, "metadata": own}, {"url": "u", "mediaType": "a/b"}]);
        let wanted = event(json!({"artifactId": "a", "parts": parts}));
        let written = |file| {
            let parts = json!([{"data": own, "metadata": own}, file]);
            json!({"taskId": null, "task_id": "t", "artifact": {"artifact_id": "a", "parts": parts}})
        };
        let new = json!({"artifact_update": written(json!({"url": "u", "media_type": "a/b"}))});
        assert_eq!(Version::V1_0.read_event(new), json!({"artifactUpdate": wanted}));
        let old = written(json!({"file": {"uri": "u", "mime_type": "a/b"}}));
        assert_eq!(Version::V0_3.read(old), wanted);
    }

    #[test]
    fn an_agents_own_json_is_not_translated() {
        let data = json!({"role": "user", "state": "on", "file": {"name": "x"}, "none": null});
        let parts = json!([{"kind": "data", "data": data}, {"file": {"uri": "u", "name": null}}]);
        let old = json!({"kind": "status-update", "status": {
            "state": "input-required", "message": {"role": "agent", "parts": parts, "metadata": data},
        }});
        let new = Version::V0_3.read_event(old);
        let status = &new["statusUpdate"]["status"];
        assert_eq!(status["state"], "TASK_STATE_INPUT_REQUIRED");
        assert_eq!(status["message"]["parts"][1]["url"], "u");
        let back = Version::V0_3.write_event(new.clone(), true);
        assert_eq!(
            (&back["final"], &back["status"]["state"]),
            (&json!(true), &json!("input-required"))
        );
        for message in [&status["message"], &back["status"]["message"]] {
            assert_eq!((&message["parts"][0]["data"], &message["metadata"]), (&data, &data));
        }
    }
}
