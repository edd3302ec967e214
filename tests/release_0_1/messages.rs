//! Reading, building, mapping and selecting messages. This file is never edited.

use std::time::Duration;

use kqml::filter::FilterError;
use kqml::knowledge::{FactError, KnowledgeBase};
use kqml::message::{Ids, ParseError};
use kqml::syntax::{Event, ExprKind, Limits, Printable, Reader};
use kqml::transcript::{Entry, Transcript};
use kqml::{
    Draft, ExprBuf, Filter, Level, Message, MessageType, Name, Performative, Priority, Timestamp,
    Verb,
};
use serde_json::json;

const ASK: &str = "(ask-one :sender ann :receiver shop :reply-with q :content (PRIX JET ?p))";

#[test]
fn a_message_is_parsed_inspected_and_printed() {
    let ask: Performative = ASK.replace(' ', "\n  ").parse().unwrap();
    assert_eq!((ask.verb(), ask.as_str(), ask.params().count()), ("ask-one", ASK, 4));
    assert_eq!(format!("{ask:#}"), ASK);
    let content = ask.get(":CONTENT").unwrap();
    assert_eq!((content.kind(), content.items().count()), (ExprKind::List, 3));
    assert!(content.item(0).unwrap().is("prix") && content.item(2).unwrap().is_variable());
    assert_eq!(content.to_buf(), ExprBuf::list(["prix", "jet", "?p"]));
    assert_eq!(ask.without("sender").get("sender"), None);
    assert_eq!(ask.with("sender", "a b").unwrap().get("sender").unwrap().text(), "a b");
    assert_eq!(Name::from("Ann"), Name::from("aNN"));
    assert_eq!(Printable("a\n").to_string(), r"a\n");
}

#[test]
fn built_text_is_never_parsed() {
    let tell = Performative::builder("tell").param("n", 1).param("content", "(a)").build();
    assert_eq!(tell.unwrap().as_str(), r#"(tell :n 1 :content "(a)")"#);
    assert!(ExprBuf::word("two words").is_err() && Performative::builder(":a").build().is_err());
}

#[test]
fn a_reader_takes_pieces_and_goes_on_after_an_error() {
    let mut reader = Reader::socket().limits(Limits::default().max_depth(2));
    reader.feed(b"(tell :a");
    assert!(reader.next().is_none() && reader.is_in_message());
    reader.feed(b")\n(tell :a ((b)))\n(tell :a 1)\n");
    reader.finish();
    let events: Vec<_> = reader.collect();
    let [Event::Diagnostic(bad), Event::Diagnostic(deep), Event::Message(good)] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!((bad.line(), bad.column(), bad.excerpt()[1]), (1, 7, ":a"));
    assert!(!bad.is_warning() && bad.cure().is_some() && deep.is_limit());
    assert_eq!(good.as_str(), "(tell :a 1)");
}

#[test]
fn a_transcript_is_kqml_or_json_or_a_trips_log() {
    let json = json!(ASK.parse::<Message>().unwrap()).to_string();
    let entry = Transcript::new(json.as_bytes()).next();
    assert!(matches!(entry, Some(Ok(Entry::Json(message))) if message.id() == "q"));
    let log = format!("<R T=\"0\" S=\"bob\">\n  {ASK}\n</R>\n");
    let mut transcript = Transcript::new(log.as_bytes());
    assert!(matches!(transcript.next(), Some(Ok(Entry::Kqml(message))) if message.as_str() == ASK));
    assert_eq!(transcript.line(), 2);
    assert_eq!(transcript.reader().unwrap().logged_sender(), Some("bob"));
}

#[test]
fn kqml_maps_to_json_and_back() {
    let noon: Timestamp = "2026-03-04T12:00:00+00:00".parse().unwrap();
    let ask = Message::from_kqml(ASK.parse().unwrap(), &mut Ids::seeded(1), noon).unwrap();
    let expected = json!({
        "id": "q", "type": "request", "sender": "ann", "sender_level": "operational",
        "recipient": "shop", "channel": null, "priority": "normal",
        "content": {"expr": "(PRIX JET ?p)"}, "metadata": {"performative": "ask-one"},
        "timestamp": "2026-03-04T12:00:00+00:00",
    });
    assert_eq!(json!(ask), expected);
    let back: Message = serde_json::from_value(expected).unwrap();
    assert_eq!((back.verb(), back.content_expr()), (Verb::AskOne, ask.content_expr()));
    assert!(back.is_question() && back.is_repeatable());
    assert_eq!((noon + Duration::from_secs(5)).since(noon), Duration::from_secs(5));
    assert!(matches!("(tell :priority soon)".parse::<Message>(), Err(ParseError::Meaning(_))));
    assert_eq!(Verb::of("cl-user::TELL"), Verb::Tell);
}

#[test]
fn a_response_goes_back_to_the_sender() {
    let order = Draft::command("dig", json!({"depth": 2}))
        .from("boss", Level::Strategic)
        .to("hand")
        .build();
    assert_eq!((order.kind(), order.priority()), (MessageType::Command, Priority::High));
    assert_eq!(order.content()["parameters"]["depth"], 2);
    let done = order.response().build();
    assert_eq!(
        (done.sender(), done.recipient(), done.reply_to()),
        ("hand", Some("boss"), Some(order.id()))
    );
    assert!(order.acknowledgement().build().is_acknowledgement());
    assert_eq!(order.refusal().build().verb(), Verb::Sorry);
    assert_eq!(order.failure("rock").build().verb(), Verb::Error);
    assert!(Priority::Critical > Priority::Low && Level::System > Level::Tactical);
}

#[test]
fn a_filter_has_three_spellings_and_refuses_a_mistake() {
    let (ask, tell) = (ASK.parse().unwrap(), "(tell :content x)".parse().unwrap());
    for text in
        [r#"{"sender": "ann"}"#, "(:message-type request)", "(ask-one &key :content (prix . *))"]
    {
        let filter: Filter = text.parse().unwrap();
        assert!(filter.matches(&ask) && !filter.matches(&tell), "{text}");
    }
    let mistake = Filter::from_json(&json!({"prority": "high"}));
    assert!(matches!(mistake, Err(FilterError::UnknownKey { nearest: Some("priority"), .. })));
}

#[test]
fn a_knowledge_base_answers_from_its_facts() {
    let mut shop = KnowledgeBase::new();
    shop.add("(PRIX JET 120)".parse().unwrap()).unwrap();
    assert_eq!(shop.add("(PRIX ?x 1)".parse().unwrap()), Err(FactError::Variable));
    assert_eq!((shop.len(), shop.adverts()[0].verb()), (1, "advertise"));
    let sent = shop.handle(&ASK.parse().unwrap());
    assert_eq!(sent[0].as_str(), "(tell :receiver ann :in-reply-to q :content (PRIX JET 120))");
}
