//! The JSON form, its vocabulary and its timestamps.

use kqml::message::ChannelType;
use kqml::{Level, Message, MessageType, Priority, Timestamp};
use serde_json::{Value, json};

use crate::{json_with, message_with, through_json, to_json};

fn refusal(json: Value) -> String {
    serde_json::from_value::<Message>(json).unwrap_err().to_string()
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[test]
fn the_vocabularies_have_fixed_spellings() {
    let types = "command information request response event control publication subscription";
    let channels = "hierarchical collaboration data negotiation feedback system local";
    for (all, words) in [
        (json!(MessageType::ALL), types),
        (json!(Priority::ALL), "low normal high critical"),
        (json!(Level::ALL), "operational tactical strategic system"),
        (json!(ChannelType::ALL), channels),
    ] {
        assert_eq!(all, words.split(' ').collect::<Value>());
    }
}

#[test]
fn all_ten_keys_are_written_in_order_with_their_defaults() {
    assert_eq!(
        serde_json::to_string(&message_with(json!({}))).unwrap(),
        concat!(
            r#"{"id":"m1","type":"information","sender":"ann","sender_level":"operational","#,
            r#""recipient":null,"channel":null,"priority":"normal","content":{},"metadata":{},"#,
            r#""timestamp":"2026-03-04T12:00:00"}"#,
        )
    );
}

#[test]
fn content_and_metadata_keep_their_key_order() {
    let object = json!({"z": 1, "a": {"y": 2, "b": 3}, "m": 4});
    let json =
        to_json(&through_json(&message_with(json!({"content": object, "metadata": object}))));
    for key in ["content", "metadata"] {
        assert_eq!(json[key].to_string(), r#"{"z":1,"a":{"y":2,"b":3},"m":4}"#);
    }
}

#[test]
fn reading_allows_null_metadata_any_channel_and_extra_keys() {
    let read = message_with(json!({"metadata": null, "channel": "Back Stairs", "hops": [1]}));
    assert!(read.metadata().is_empty());
    assert_eq!(read.channel(), Some("Back Stairs"));
    assert_eq!(to_json(&read).get("hops"), None);
}

#[test]
fn a_missing_required_key_is_named() {
    for key in ["id", "type", "sender", "sender_level", "content", "timestamp"] {
        let mut json = json_with(json!({}));
        json.as_object_mut().unwrap().remove(key);
        assert!(refusal(json).contains(&format!("`{key}`")), "{key}");
    }
}

#[test]
fn a_wrong_value_is_refused_with_the_right_ones() {
    for (changes, explanation) in [
        (json!({"type": "memo"}), "`memo` is not a message type; use one of: command, information"),
        (json!({"priority": "urgent"}), "low, normal, high, critical"),
        (json!({"priority": "HIGH"}), "low, normal, high, critical"),
        (json!({"sender_level": "chief"}), "operational, tactical, strategic, system"),
        (json!({"timestamp": "noon"}), "`noon` is not a real time"),
        (json!({"content": "hello"}), "expected a map"),
        (json!({"metadata": []}), "expected a map"),
    ] {
        let error = refusal(json_with(changes));
        assert!(error.contains(explanation), "{error}");
    }
}

#[test]
fn timestamps_are_read_loosely_and_written_one_way() {
    for (read, written) in [
        ("2026-03-04T05:06:07", "2026-03-04T05:06:07"),
        ("2026-03-04 05:06:07", "2026-03-04T05:06:07"),
        ("2026-03-04T05:06:07.000", "2026-03-04T05:06:07"),
        ("2026-03-04T05:06:07.5", "2026-03-04T05:06:07.500000"),
        ("2026-03-04T05:06:07.000001", "2026-03-04T05:06:07.000001"),
        ("2026-03-04T05:06:07.123456789012", "2026-03-04T05:06:07.123456"),
        ("2026-03-04T05:06:07Z", "2026-03-04T05:06:07+00:00"),
        ("2026-03-04T05:06:07.25-03:30", "2026-03-04T05:06:07.250000-03:30"),
        ("2026-03-04T05:06:07+0530", "2026-03-04T05:06:07+05:30"),
        ("0000-01-01T00:00:00+23:59", "0000-01-01T00:00:00+23:59"),
        ("9999-12-31T23:59:59-23:59", "9999-12-31T23:59:59-23:59"),
        ("1969-12-31T23:59:59.75", "1969-12-31T23:59:59.750000"),
        ("0001-01-01T00:00:00+14:00", "0001-01-01T00:00:00+14:00"),
    ] {
        assert_eq!(time(read).to_string(), written);
    }
}

#[test]
fn impossible_timestamps_are_refused() {
    let tails = ["", "T24:00:00", "T12:00:60", "T12:00:00.", "T12:00:00+25:00", "T12:00:00 UTC"];
    let others = ["", "2026-02-29T12:00:00", "2026-03-04T12:00:0é"].map(String::from);
    for text in tails.map(|tail| format!("2026-03-04{tail}")).into_iter().chain(others) {
        assert!(text.parse::<Timestamp>().is_err(), "{text}");
    }
}

#[test]
fn a_zoneless_time_compares_as_utc() {
    assert_eq!(time("2026-03-04T12:00:00"), time("2026-03-04T14:00:00+02:00"));
    assert!(time("2026-03-04T12:00:00") < time("2026-03-04T11:30:00-01:00"));
}
