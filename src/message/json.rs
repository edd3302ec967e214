//! The JSON form: ten keys in a fixed order.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use super::{Fields, Head, Level, Message, MessageType, Object, Priority, Timestamp, UNKNOWN};

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Message", 10)?;
        object.serialize_field("id", self.id())?;
        object.serialize_field("type", &self.kind())?;
        object.serialize_field("sender", self.sender())?;
        object.serialize_field("sender_level", &self.sender_level())?;
        object.serialize_field("recipient", &self.recipient())?;
        object.serialize_field("channel", &self.channel())?;
        object.serialize_field("priority", &self.priority())?;
        object.serialize_field("content", self.content())?;
        object.serialize_field("metadata", self.metadata())?;
        object.serialize_field("timestamp", &self.timestamp())?;
        object.end()
    }
}

/// The JSON form as it is read. The optional keys may be missing or null.
#[derive(Deserialize)]
#[serde(expecting = "a bus message")]
struct JsonMessage {
    id: SmolStr,
    #[serde(rename = "type")]
    kind: MessageType,
    /// It has to be there, but may be null.
    #[serde(deserialize_with = "Option::deserialize")]
    sender: Option<SmolStr>,
    sender_level: Level,
    recipient: Option<SmolStr>,
    channel: Option<SmolStr>,
    priority: Option<Priority>,
    content: Object,
    metadata: Option<Object>,
    timestamp: Timestamp,
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = JsonMessage::deserialize(deserializer)?;
        let head = Head {
            kind: json.kind,
            priority: json.priority.unwrap_or(Priority::Normal),
            level: json.sender_level,
            serial: 0,
            timestamp: json.timestamp,
        };
        let fields = Fields {
            sender: json.sender.unwrap_or(SmolStr::new_static(UNKNOWN)),
            recipient: json.recipient,
            channel: json.channel,
            content: json.content,
            metadata: json.metadata.unwrap_or_default(),
        };
        Ok(Message::from_fields(head, Some(json.id), fields))
    }
}
