//! From KQML to the fields of a message, and back.

use kqml::{Level, Message, MessageType, Priority};
use serde_json::json;

use crate::{NOON, from_kqml, message_with, through_json, to_json};

#[test]
fn each_parameter_has_its_place() {
    let message = from_kqml(&format!(
        r#"(ask-one :sender Ann :receiver "Bob Two" :reply-with q2 :in-reply-to q1 :priority high
            :sender-level tactical :channel data :conversation c9 :ontology blocks :language KIF
            :force permanent :topic towers :tries 3 :content (:height 4) :timestamp "{NOON}")"#
    ));
    let mut json = to_json(&message);
    json["metadata"].as_object_mut().unwrap().remove("kqml");
    let expected = json!({
        "id": "q2", "type": "request", "sender": "Ann", "sender_level": "tactical",
        "recipient": "Bob Two", "channel": "data", "priority": "high", "content": {"height": 4},
        "metadata": {
            "performative": "ask-one", "reply_to": "q1", "conversation_id": "c9",
            "ontology": "blocks", "language": "KIF", "force": "permanent", "topic": "towers",
            "tries": 3,
        },
        "timestamp": NOON,
    });
    assert_eq!(json, expected);
}

#[test]
fn a_bare_verb_gets_the_defaults() {
    let bare = from_kqml("(tell)");
    assert_eq!((bare.priority(), bare.sender_level()), (Priority::Normal, Level::Operational));
    assert_eq!((bare.sender(), bare.recipient(), bare.channel()), ("unknown", None, None));
    assert_eq!(json!([bare.content(), bare.metadata()]), json!([{}, {"performative": "tell"}]));
}

#[test]
fn a_label_is_any_expression_and_nil_is_none() {
    for (label, id) in [("Q1", "Q1"), (r#""q \"1\"""#, "q \"1\""), ("(q  1)", "(q 1)"), ("7", "7")]
    {
        let message = from_kqml(&format!("(tell :reply-with {label} :in-reply-to {label})"));
        assert_eq!((message.id(), message.reply_to()), (id, Some(id)));
        assert_eq!(message.metadata()["reply_to"], id);
    }
    let unlabelled = from_kqml("(tell :reply-with NIL :in-reply-to nil)");
    assert!(unlabelled.id().starts_with("information-"));
    assert_eq!(unlabelled.reply_to(), None);
}

#[test]
fn words_mean_the_same_in_upper_case() {
    let loud = from_kqml("(ACHIEVE :PRIORITY LOW :SENDER-LEVEL SYSTEM :CHANNEL DATA :TOPIC X)");
    assert_eq!((loud.kind(), loud.priority()), (MessageType::Command, Priority::Low));
    assert_eq!((loud.sender_level(), loud.channel()), (Level::System, Some("data")));
    assert_eq!(loud.metadata()["performative"], "ACHIEVE");
    assert_eq!(loud.metadata()["topic"], "X");
}

#[test]
fn a_wrong_priority_or_level_is_an_error() {
    for (written, explanation) in [
        ("(tell :priority urgent)", "`urgent` is not a priority; use one of: low, normal"),
        ("(tell :priority (high))", "`(high)` is not a priority"),
        ("(tell :priority \"HIGH\")", "`HIGH` is not a priority"),
        ("(tell :sender-level chief)", "`chief` is not a level; use one of: operational"),
    ] {
        let error = written.parse::<Message>().unwrap_err().to_string();
        assert!(error.contains(explanation), "{error}");
    }
}

#[test]
fn the_verb_decides_the_type() {
    use MessageType::*;
    for (verbs, parameters, kind) in [
        ("tell untell deny reply eos sorry error ready", ":in-reply-to q :topic t", Response),
        ("tell untell", ":topic t", Publication),
        ("tell untell deny reply user::tell", "", Information),
        ("deny reply", ":topic t :in-reply-to nil", Information),
        ("ask ask-if ask-one ask-all ask-about stream-all stream-about", ":in-reply-to q", Request),
        ("evaluate request standby generator broker-one broker-all", "", Request),
        ("recommend-one recommend-all recruit-one recruit-all", "", Request),
        ("achieve unachieve insert uninsert delete delete-one delete-all undelete", "", Command),
        ("subscribe unsubscribe monitor advertise unadvertise", ":topic t", Subscription),
        ("register unregister transport-address forward broadcast pipe break", "", Control),
        ("eos sorry error ready", "", Control),
        ("next rest discard", ":in-reply-to q", Control),
        ("haggle asking", ":in-reply-to q", Event),
    ] {
        for verb in verbs.split(' ') {
            let written = format!("({verb} {parameters})");
            assert_eq!(from_kqml(&written).kind(), kind, "{written}");
            assert_eq!(from_kqml(&written.to_uppercase()).kind(), kind, "{written}");
        }
    }
}

#[test]
fn message_type_counts_only_beside_that_types_own_verb() {
    assert_eq!(from_kqml("(reply :message-type response)").kind(), MessageType::Response);
    assert_eq!(from_kqml("(achieve :message-type information)").kind(), MessageType::Command);
}

#[test]
fn keyword_arguments_become_keys_and_the_rest_is_kept_as_text() {
    for (content, expected) in [
        (r#"(:job "dig" :n 2 :ok true)"#, json!({"job": "dig", "n": 2, "ok": true})),
        ("(:at (1 2.5) :by (:id null))", json!({"at": [1, 2.5], "by": {"id": null}})),
        ("(run :job dig)", json!({"job": "dig", "expr": "(run :job dig)"})),
        ("(:JOB Dig)", json!({"job": "Dig", "expr": "(:JOB Dig)"})),
        ("(:n 007)", json!({"n": "007", "expr": "(:n 007)"})),
        ("(:n 1 :n 2)", json!({"n": 1, "expr": "(:n 1 :n 2)"})),
        ("(:expr 1)", json!({"expr": "(:expr 1)"})),
        ("(on  a b)", json!({"expr": "(on a b)"})),
        ("\"hello\"", json!({"expr": "\"hello\""})),
        ("()", json!({"expr": "()"})),
        (r#""{\"Job\": 1}" :language JSON"#, json!({"Job": 1})),
        (r#""{oops" :language json"#, json!({"expr": "\"{oops\""})),
    ] {
        assert_eq!(json!(from_kqml(&format!("(tell :content {content})")).content()), expected);
    }
}

#[test]
fn a_bus_message_becomes_kqml_with_parameters_for_what_would_be_lost() {
    for (changes, start) in [
        (json!({"type": "request"}), "(request :sender ann :reply-with m1"),
        (json!({"type": "command"}), "(achieve :sender ann :reply-with m1"),
        (json!({"type": "information"}), "(tell :sender ann :id m1"),
        (json!({"type": "event"}), "(event :sender ann :id m1"),
        (json!({"type": "response"}), "(reply :sender ann :message-type response :id m1"),
        (json!({"type": "control"}), "(control :sender ann :message-type control :id m1"),
        (
            json!({"type": "response", "metadata": {"reply_to": "q1"}}),
            "(reply :sender ann :in-reply-to q1 :id m1",
        ),
        (
            json!({"type": "publication", "metadata": {"topic": "rain"}}),
            "(tell :sender ann :topic rain :id m1",
        ),
        (
            json!({"recipient": "b b", "priority": "low", "sender_level": "system"}),
            r#"(tell :sender ann :receiver "b b" :priority low :sender-level system :id m1"#,
        ),
        (
            json!({"content": {"job": "dig", "n": 2}}),
            r#"(tell :sender ann :content (:job "dig" :n 2) :id m1"#,
        ),
        (
            json!({"content": {"Job": {}}}),
            r#"(tell :sender ann :language json :content "{\"Job\":{}}" :id m1"#,
        ),
        (
            json!({"metadata": {"tries": 3, "sender": "bob"}}),
            r#"(tell :sender ann :tries 3 :bus-metadata "{\"sender\":\"bob\"}" :id m1"#,
        ),
    ] {
        assert_eq!(message_with(changes).to_string(), format!("{start} :timestamp \"{NOON}\")"));
    }
}

#[test]
fn metadata_kqml_appears_only_when_the_fields_would_lose_something() {
    let plain = from_kqml("(ask-one :sender ann :reply-with q1 :content (on ?x b))");
    assert_eq!(plain.metadata().get("kqml"), None);
    let odd = from_kqml("(ask-one :reply-with (q 1) :content (on ?x b))");
    assert_eq!(odd.metadata()["kqml"], "(ask-one :reply-with (q 1))");
    assert_eq!(through_json(&odd).performative().get("reply-with").unwrap().as_str(), "(q 1)");
}

#[test]
fn an_edited_field_wins_over_the_kept_text() {
    let mut json =
        to_json(&from_kqml("(ask-one :receiver bob :reply-with (q 1) :content (f :n 1))"));
    json["recipient"] = "cat".into();
    json["content"]["n"] = 2.into();
    let again = from_kqml(&message_with(json).to_string());
    assert_eq!(again.recipient(), Some("cat"));
    assert_eq!(again.content()["n"], 2);
}

#[test]
fn the_deepest_kqml_still_goes_through_json() {
    let deep = format!("{}1{}", "(:a ".repeat(255), ")".repeat(255));
    let again = through_json(&from_kqml(&format!("(tell :content {deep} :extra {deep})")));
    for name in ["content", "extra"] {
        assert_eq!(again.performative().get(name).unwrap().as_str(), deep);
    }
}

#[test]
fn text_that_parses_and_means_nothing_is_its_own_kind_of_error() {
    let parsed = "(tell :priority soon)".parse::<kqml::Message>();
    assert!(matches!(parsed, Err(kqml::message::ParseError::Meaning(_))));
}
