//! The signatures of `kqml::message` in release 0.1. This file is never edited.

use kqml::message::{
    ChannelType, Draft, Ids, InvalidTimestamp, Level, Message, MessageType, Object, ParseError,
    Priority, Timestamp, UnknownWord, Verb,
};
use kqml::syntax::{Diagnostic, Expr, Performative};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::cmp::Ordering;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;
use std::time::Duration;

mod draft_type {
    use super::*;

    implements!(Draft: Send + Sync + Unpin + Clone + Debug);
    fn new(kind: MessageType) -> Draft {
        Draft::new(kind)
    }
    fn command(command_type: &str, parameters: impl Into<Value>) -> Draft {
        Draft::command(command_type, parameters)
    }
    fn information(info_type: &str, data: impl Into<Value>) -> Draft {
        Draft::information(info_type, data)
    }
    fn request(request_type: &str, description: &str, context: impl Into<Value>) -> Draft {
        Draft::request(request_type, description, context)
    }
    fn event(event_type: &str, description: &str, details: impl Into<Value>) -> Draft {
        Draft::event(event_type, description, details)
    }
    fn publication(topic: &str) -> Draft {
        Draft::publication(topic)
    }
    fn from(this: Draft, sender: &str, level: Level) -> Draft {
        Draft::from(this, sender, level)
    }
    fn to(this: Draft, recipient: &str) -> Draft {
        Draft::to(this, recipient)
    }
    fn priority(this: Draft, priority: Priority) -> Draft {
        Draft::priority(this, priority)
    }
    fn channel(this: Draft, channel: &str) -> Draft {
        Draft::channel(this, channel)
    }
    fn conversation(this: Draft, conversation: &str) -> Draft {
        Draft::conversation(this, conversation)
    }
    fn idempotent(this: Draft) -> Draft {
        Draft::idempotent(this)
    }
    fn id(this: Draft, id: &str) -> Draft {
        Draft::id(this, id)
    }
    fn at(this: Draft, timestamp: Timestamp) -> Draft {
        Draft::at(this, timestamp)
    }
    fn with(this: Draft, key: &str, value: impl Into<Value>) -> Draft {
        Draft::with(this, key, value)
    }
    fn meta(this: Draft, key: &str, value: impl Into<Value>) -> Draft {
        Draft::meta(this, key, value)
    }
    fn build(this: Draft) -> Message {
        Draft::build(this)
    }
}

mod ids_type {
    use super::*;

    implements!(Ids: Send + Sync + Unpin + Clone + Debug);
    fn process() -> Ids {
        Ids::process()
    }
    fn seeded(seed: u32) -> Ids {
        Ids::seeded(seed)
    }
}

mod invalid_timestamp_type {
    use super::*;

    implements!(
        InvalidTimestamp: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
}

mod timestamp_type {
    use super::*;

    implements!(
        Timestamp: Send + Sync + Unpin + Clone + Copy + std::ops::Add<Duration, Output =
            Timestamp> + FromStr<Err = InvalidTimestamp> + Display + Debug + PartialEq + Eq
            + PartialOrd + Ord + Serialize + Deserialize<'static>
    );
    const _: Timestamp = Timestamp::UNIX_EPOCH;
    fn now() -> Timestamp {
        Timestamp::now()
    }
    fn since(this: Timestamp, earlier: Timestamp) -> Duration {
        Timestamp::since(this, earlier)
    }
}

mod verb_type {
    use super::*;

    implements!(Verb: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Hash);
    fn variants(value: Verb) {
        match value {
            Verb::Tell => {}
            Verb::Untell => {}
            Verb::Deny => {}
            Verb::Reply => {}
            Verb::Ask => {}
            Verb::AskIf => {}
            Verb::AskOne => {}
            Verb::AskAll => {}
            Verb::AskAbout => {}
            Verb::StreamAll => {}
            Verb::StreamAbout => {}
            Verb::Evaluate => {}
            Verb::Request => {}
            Verb::Standby => {}
            Verb::Generator => {}
            Verb::BrokerOne => {}
            Verb::BrokerAll => {}
            Verb::RecommendOne => {}
            Verb::RecommendAll => {}
            Verb::RecruitOne => {}
            Verb::RecruitAll => {}
            Verb::Achieve => {}
            Verb::Unachieve => {}
            Verb::Insert => {}
            Verb::Uninsert => {}
            Verb::Delete => {}
            Verb::DeleteOne => {}
            Verb::DeleteAll => {}
            Verb::Undelete => {}
            Verb::Subscribe => {}
            Verb::Unsubscribe => {}
            Verb::Monitor => {}
            Verb::Advertise => {}
            Verb::Unadvertise => {}
            Verb::Register => {}
            Verb::Unregister => {}
            Verb::TransportAddress => {}
            Verb::Forward => {}
            Verb::Broadcast => {}
            Verb::Pipe => {}
            Verb::Break => {}
            Verb::Next => {}
            Verb::Rest => {}
            Verb::Discard => {}
            Verb::Ready => {}
            Verb::Eos => {}
            Verb::Error => {}
            Verb::Sorry => {}
            Verb::Other => {}
            _ => {}
        }
    }
    const _: &[Verb] = Verb::RESERVED;
    fn as_str(this: Verb) -> &'static str {
        Verb::as_str(this)
    }
    fn meaning(this: Verb) -> &'static str {
        Verb::meaning(this)
    }
    fn of(word: &str) -> Verb {
        Verb::of(word)
    }
    fn is_query(this: Verb) -> bool {
        Verb::is_query(this)
    }
    fn ends_answers(this: Verb) -> bool {
        Verb::ends_answers(this)
    }
}

fn describe_parameter(name: &str) -> Option<&'static str> {
    kqml::message::describe_parameter(name)
}

fn parameter_names() -> impl Iterator<Item = &'static str> {
    kqml::message::parameter_names()
}

mod channel_type_type {
    use super::*;

    implements!(
        ChannelType: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + PartialOrd
            + Ord + Hash + FromStr<Err = UnknownWord> + Display + Serialize + Deserialize<'static>
    );
    fn variants(value: ChannelType) {
        match value {
            ChannelType::Hierarchical => {}
            ChannelType::Collaboration => {}
            ChannelType::Data => {}
            ChannelType::Negotiation => {}
            ChannelType::Feedback => {}
            ChannelType::System => {}
            ChannelType::Local => {}
        }
    }
    const _: &[ChannelType] = ChannelType::ALL;
    fn as_str(this: ChannelType) -> &'static str {
        ChannelType::as_str(this)
    }
}

mod level_type {
    use super::*;

    implements!(
        Level: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord
            + Hash + FromStr<Err = UnknownWord> + Display + Serialize + Deserialize<'static>
    );
    fn variants(value: Level) {
        match value {
            Level::Operational => {}
            Level::Tactical => {}
            Level::Strategic => {}
            Level::System => {}
        }
    }
    const _: &[Level] = Level::ALL;
    fn as_str(this: Level) -> &'static str {
        Level::as_str(this)
    }
}

mod message_type_type {
    use super::*;

    implements!(
        MessageType: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + PartialOrd
            + Ord + Hash + FromStr<Err = UnknownWord> + Display + Serialize + Deserialize<'static>
    );
    fn variants(value: MessageType) {
        match value {
            MessageType::Command => {}
            MessageType::Information => {}
            MessageType::Request => {}
            MessageType::Response => {}
            MessageType::Event => {}
            MessageType::Control => {}
            MessageType::Publication => {}
            MessageType::Subscription => {}
        }
    }
    const _: &[MessageType] = MessageType::ALL;
    fn as_str(this: MessageType) -> &'static str {
        MessageType::as_str(this)
    }
}

mod priority_type {
    use super::*;

    implements!(
        Priority: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord
            + Hash + FromStr<Err = UnknownWord> + Display + Serialize + Deserialize<'static>
    );
    fn variants(value: Priority) {
        match value {
            Priority::Low => {}
            Priority::Normal => {}
            Priority::High => {}
            Priority::Critical => {}
        }
    }
    const _: &[Priority] = Priority::ALL;
    fn as_str(this: Priority) -> &'static str {
        Priority::as_str(this)
    }
}

mod unknown_word_type {
    use super::*;

    implements!(
        UnknownWord: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
}

fn object(value: Object) -> Map<String, Value> {
    value
}

mod message_type {
    use super::*;

    implements!(
        Message: Send + Sync + Unpin + From<Draft> + Serialize + Deserialize<'static> + Clone
            + TryFrom<Performative, Error = UnknownWord> + FromStr<Err = ParseError> + PartialEq
            + Eq + Display + Debug
    );
    fn response(this: &Message) -> Draft {
        Message::response(this)
    }
    fn acknowledgement(this: &Message) -> Draft {
        Message::acknowledgement(this)
    }
    fn refusal(this: &Message) -> Draft {
        Message::refusal(this)
    }
    fn failure(this: &Message, comment: &str) -> Draft {
        Message::failure(this, comment)
    }
    fn from_kqml(
        performative: Performative,
        ids: &mut Ids,
        now: Timestamp,
    ) -> Result<Message, UnknownWord> {
        Message::from_kqml(performative, ids, now)
    }
    fn id(this: &Message) -> &str {
        Message::id(this)
    }
    fn kind(this: &Message) -> MessageType {
        Message::kind(this)
    }
    fn priority(this: &Message) -> Priority {
        Message::priority(this)
    }
    fn sender_level(this: &Message) -> Level {
        Message::sender_level(this)
    }
    fn timestamp(this: &Message) -> Timestamp {
        Message::timestamp(this)
    }
    fn sender(this: &Message) -> &str {
        Message::sender(this)
    }
    fn recipient(this: &Message) -> Option<&str> {
        Message::recipient(this)
    }
    fn channel(this: &Message) -> Option<&str> {
        Message::channel(this)
    }
    fn reply_to(this: &Message) -> Option<&str> {
        Message::reply_to(this)
    }
    fn topic(this: &Message) -> Option<&str> {
        Message::topic(this)
    }
    fn conversation(this: &Message) -> Option<&str> {
        Message::conversation(this)
    }
    fn content(this: &Message) -> &Object {
        Message::content(this)
    }
    fn metadata(this: &Message) -> &Object {
        Message::metadata(this)
    }
    fn performative(this: &Message) -> &Performative {
        Message::performative(this)
    }
    fn content_expr(this: &Message) -> Option<Expr<'_>> {
        Message::content_expr(this)
    }
    fn verb(this: &Message) -> Verb {
        Message::verb(this)
    }
    fn is_acknowledgement(this: &Message) -> bool {
        Message::is_acknowledgement(this)
    }
    fn is_question(this: &Message) -> bool {
        Message::is_question(this)
    }
    fn is_repeatable(this: &Message) -> bool {
        Message::is_repeatable(this)
    }
    fn cmp_urgency(this: &Message, other: &Message) -> Ordering {
        Message::cmp_urgency(this, other)
    }
}

mod parse_error_type {
    use super::*;

    implements!(
        ParseError: Send + Sync + Unpin + Clone + Debug + std::error::Error + Display
            + From<Diagnostic> + From<UnknownWord>
    );
    fn variants(value: ParseError) {
        match value {
            ParseError::Syntax(first) => {
                let _: Diagnostic = first;
            }
            ParseError::Meaning(first) => {
                let _: UnknownWord = first;
            }
            _ => {}
        }
    }
}
