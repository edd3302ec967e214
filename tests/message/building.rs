//! Constructors, ids, responses, equality and order.

use std::collections::HashSet;

use kqml::message::Ids;
use kqml::{Draft, Level, Message, MessageType, Priority, Timestamp};
use serde_json::json;

use crate::{from_kqml, message_with, to_json};

#[test]
fn each_constructor_fills_in_its_keys() {
    for (draft, expected) in [
        (
            Draft::command("dig", json!({"depth": 2})),
            json!(["command", "high", {"command_type": "dig", "parameters": {"depth": 2}}, {"requires_ack": true}]),
        ),
        (
            Draft::information("depth", 2),
            json!(["information", "normal", {"info_type": "depth", "data": 2}, {}]),
        ),
        (
            Draft::request("tool", "a spade", 1),
            json!(["request", "normal", {"request_type": "tool", "description": "a spade", "context": 1}, {}]),
        ),
        (
            Draft::event("flood", "wet", 3),
            json!(["event", "high", {"event_type": "flood", "description": "wet", "details": 3}, {}]),
        ),
        (Draft::publication("rain"), json!(["publication", "normal", {}, {"topic": "rain"}])),
    ] {
        let built = draft.build();
        let found = json!([built.kind(), built.priority(), built.content(), built.metadata()]);
        assert_eq!(found, expected);
        assert_eq!(built.recipient(), None);
    }
}

#[test]
fn a_new_message_is_stamped_in_utc_with_the_offset() {
    for message in [Draft::new(MessageType::Event).build(), from_kqml("(tell)")] {
        assert!(message.timestamp().to_string().ends_with("+00:00"));
        assert!(message.timestamp() > Timestamp::UNIX_EPOCH);
    }
}

#[test]
fn an_id_is_the_callers_or_the_type_and_eight_hex_digits() {
    assert_eq!(Draft::new(MessageType::Event).id("mine").build().id(), "mine");
    for &kind in MessageType::ALL {
        let message = Draft::new(kind).build();
        let digits = message.id().strip_prefix(&format!("{kind}-")).unwrap();
        assert_eq!(format!("{:08x}", u32::from_str_radix(digits, 16).unwrap()), digits);
    }
}

#[test]
fn ids_do_not_repeat_where_random_ones_would() {
    let draft = Draft::new(MessageType::Event).at(Timestamp::UNIX_EPOCH);
    let ids: HashSet<String> = (0..250_000).map(|_| draft.clone().build().id().into()).collect();
    assert_eq!(ids.len(), 250_000);
}

#[test]
fn seeded_ids_replay() {
    let id = |seed| {
        let tell = "(tell)".parse().unwrap();
        let message = Message::from_kqml(tell, &mut Ids::seeded(seed), Timestamp::UNIX_EPOCH);
        message.unwrap().id().to_string()
    };
    assert_eq!(id(7), id(7));
    assert_ne!(id(7), id(8));
}

#[test]
fn equality_is_id_priority_and_timestamp() {
    for (changes, equal) in [
        (json!({"type": "event", "sender": "bob", "content": {"n": 1}}), true),
        (json!({"timestamp": "2026-03-04T13:00:00+01:00"}), true),
        (json!({"id": "m2"}), false),
        (json!({"priority": "low"}), false),
        (json!({"timestamp": "2026-03-04T12:00:00.000001"}), false),
    ] {
        assert_eq!(message_with(changes.clone()) == message_with(json!({})), equal, "{changes}");
    }
}

#[test]
fn sorting_puts_critical_first_then_the_oldest_and_keeps_ties() {
    let mut messages = [
        ("low", "low", 1),
        ("tie-z", "normal", 5),
        ("tie-a", "normal", 5),
        ("old", "normal", 2),
        ("critical", "critical", 9),
        ("high", "high", 8),
    ]
    .map(|(id, priority, hour)| {
        let timestamp = format!("2026-03-04T0{hour}:00:00");
        message_with(json!({"id": id, "priority": priority, "timestamp": timestamp}))
    });
    messages.sort_by(Message::cmp_urgency);
    let ids = messages.each_ref().map(Message::id);
    assert_eq!(ids, ["critical", "high", "old", "tie-z", "tie-a", "low"]);
}

#[test]
fn a_response_goes_back_the_way_the_request_came() {
    let drafted = Draft::request("tool", "a spade", ())
        .id("q1")
        .from("ann", Level::Tactical)
        .to("bob")
        .priority(Priority::Critical)
        .conversation("c9")
        .meta("private", 1);
    let written = "(ask-one :reply-with q1 :sender ann :receiver bob :priority critical \
                   :channel collaboration :conversation c9 :private 1)";
    for request in [drafted.build(), from_kqml(written)] {
        let response = request.response().build();
        assert_eq!(response.kind(), MessageType::Response);
        assert_eq!((response.sender(), response.recipient()), ("bob", Some("ann")));
        assert_eq!(response.channel(), Some("collaboration"));
        assert_eq!(response.priority(), Priority::Critical);
        assert_eq!(json!(response.metadata()), json!({"reply_to": "q1", "conversation_id": "c9"}));
        assert!(!response.is_acknowledgement());
    }
}

#[test]
fn a_response_to_a_broadcast_is_from_unknown() {
    assert_eq!(message_with(json!({})).response().build().sender(), "unknown");
}

#[test]
fn a_response_keeps_a_conversation_id_that_is_not_text() {
    let request = message_with(json!({"metadata": {"conversation_id": 42}}));
    assert_eq!(request.response().build().metadata().get("conversation_id"), Some(&json!(42)));
}

#[test]
fn an_acknowledgement_is_a_marked_response_in_both_forms() {
    let receipt = message_with(json!({})).acknowledgement().build();
    assert_eq!(to_json(&receipt)["metadata"], json!({"reply_to": "m1", "acknowledgement": true}));
    for form in [from_kqml(&receipt.to_string()), receipt] {
        assert_eq!(form.kind(), MessageType::Response);
        assert!(form.is_acknowledgement());
    }
}

#[test]
fn queries_and_marked_messages_are_repeatable() {
    for (written, repeatable) in [
        ("(ask-if)", true),
        ("(STREAM-ALL)", true),
        ("(evaluate)", true),
        ("(achieve :idempotent t)", true),
        ("(achieve :idempotent nil)", false),
        ("(request)", false),
    ] {
        assert_eq!(from_kqml(written).is_repeatable(), repeatable, "{written}");
    }
    assert!(Draft::command("dig", ()).idempotent().build().is_repeatable());
    assert!(!Draft::command("dig", ()).build().is_repeatable());
}
