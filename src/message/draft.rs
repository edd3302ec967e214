//! Building bus messages in Rust.

use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    Body, Fields, Head, Ids, Indexed, Inner, Level, Message, MessageType, Priority, Slot,
    Timestamp, UNKNOWN,
};
use crate::syntax::ExprBuf;

/// A bus message that is being written.
///
/// ```
/// use kqml::{Draft, Level, Priority};
/// use serde_json::json;
///
/// let order = Draft::command("dig", json!({"depth": 2})).to("hand").from("boss", Level::Strategic).build();
/// assert_eq!(order.priority(), Priority::High);
/// let done = order.response().with("holes", 1).build();
/// assert_eq!((done.sender(), done.reply_to()), ("hand", Some(order.id())));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Draft {
    kind: MessageType,
    priority: Priority,
    level: Level,
    id: Option<SmolStr>,
    timestamp: Option<Timestamp>,
    fields: Fields,
}

impl Draft {
    /// An empty message of this type, for everyone, with normal priority.
    pub fn new(kind: MessageType) -> Self {
        Draft {
            kind,
            priority: Priority::Normal,
            level: Level::Operational,
            id: None,
            timestamp: None,
            fields: Fields { sender: SmolStr::new_static(UNKNOWN), ..Fields::default() },
        }
    }

    /// A command, which has high priority and asks to be acknowledged.
    pub fn command(command_type: &str, parameters: impl Into<Value>) -> Self {
        Self::new(MessageType::Command)
            .with("command_type", command_type)
            .with("parameters", parameters)
            .priority(Priority::High)
            .meta("requires_ack", true)
    }

    /// Information.
    pub fn information(info_type: &str, data: impl Into<Value>) -> Self {
        Self::new(MessageType::Information).with("info_type", info_type).with("data", data)
    }

    /// A request.
    pub fn request(request_type: &str, description: &str, context: impl Into<Value>) -> Self {
        Self::new(MessageType::Request)
            .with("request_type", request_type)
            .with("description", description)
            .with("context", context)
    }

    /// An event, which has high priority.
    pub fn event(event_type: &str, description: &str, details: impl Into<Value>) -> Self {
        Self::new(MessageType::Event)
            .with("event_type", event_type)
            .with("description", description)
            .with("details", details)
            .priority(Priority::High)
    }

    /// A publication for the subscribers of `topic`.
    pub fn publication(topic: &str) -> Self {
        Self::new(MessageType::Publication).meta("topic", topic)
    }

    /// Sets the sender and its level.
    pub fn from(mut self, sender: &str, level: Level) -> Self {
        self.fields.sender = sender.into();
        self.level = level;
        self
    }

    /// Sets the recipient.
    pub fn to(mut self, recipient: &str) -> Self {
        self.fields.recipient = Some(recipient.into());
        self
    }

    /// Sets the priority.
    pub fn priority(self, priority: Priority) -> Self {
        Draft { priority, ..self }
    }

    /// Asks for a channel by name.
    pub fn channel(mut self, channel: &str) -> Self {
        self.fields.channel = Some(channel.into());
        self
    }

    /// Makes it part of a conversation on the collaboration channel.
    pub fn conversation(self, conversation: &str) -> Self {
        self.channel("collaboration").meta("conversation_id", conversation)
    }

    /// Marks it as safe to send more than once.
    pub fn idempotent(self) -> Self {
        self.meta("idempotent", true)
    }

    /// Sets the id, in place of a generated one.
    pub fn id(self, id: &str) -> Self {
        Draft { id: Some(id.into()), ..self }
    }

    /// Sets the timestamp, in place of the time when it is built.
    pub fn at(self, timestamp: Timestamp) -> Self {
        Draft { timestamp: Some(timestamp), ..self }
    }

    /// Sets one key of the content.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.content.insert(key.into(), value.into());
        self
    }

    /// Sets one key of the metadata.
    pub fn meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.metadata.insert(key.into(), value.into());
        self
    }

    /// The message.
    pub fn build(self) -> Message {
        let head = Head {
            kind: self.kind,
            priority: self.priority,
            level: self.level,
            serial: Ids::process().next_serial(),
            timestamp: self.timestamp.unwrap_or_else(Timestamp::now),
        };
        Message::from_fields(head, self.id, self.fields)
    }
}

impl From<Draft> for Message {
    fn from(draft: Draft) -> Message {
        draft.build()
    }
}

impl Message {
    /// Returns this message with its sender and level replaced. A JSON message that is not shared
    /// is changed in place.
    pub(crate) fn signed(mut self, sender: &str, level: Level) -> Message {
        if let Some(Inner { head, body: Body::Json(fields, kqml), .. }) = Arc::get_mut(&mut self.0)
        {
            fields.sender = sender.into();
            head.level = level;
            kqml.take();
            return self;
        }
        let head = Head { level, ..self.0.head };
        match &self.0.body {
            Body::Json(fields, _) => {
                let fields = Fields { sender: sender.into(), ..Fields::clone(fields) };
                Message::from_fields(head, Some(self.id().into()), fields)
            }
            Body::Kqml(..) | Body::Copy(_) => {
                let mut signed = self.performative().set("sender", ExprBuf::from(sender).as_expr());
                if level != self.sender_level() {
                    signed = signed.set("sender-level", ExprBuf::from(level.as_str()).as_expr());
                }
                Message::with_head(Indexed::new(signed), head)
            }
        }
    }

    /// Begins the answer: from this message's recipient to its sender, with its channel,
    /// priority and conversation.
    pub fn response(&self) -> Draft {
        let mut draft = Draft::new(MessageType::Response)
            .from(self.recipient().unwrap_or(UNKNOWN), Level::Operational)
            .to(self.sender())
            .priority(self.priority())
            .meta("reply_to", self.id());
        draft.fields.channel = self.channel().map(Into::into);
        if let Some(id) = self.noted(Slot::ConversationId, "conversation-id") {
            draft = draft.meta("conversation-id", id);
        }
        let conversation = match self.born_as_kqml() {
            Some(_) => self.conversation().map(Value::from),
            None => self.metadata().get("conversation_id").filter(|id| !id.is_null()).cloned(),
        };
        match conversation {
            Some(conversation) => draft.meta("conversation_id", conversation),
            None => draft,
        }
    }

    /// Begins a response that only confirms receipt, and never counts as the answer.
    pub fn acknowledgement(&self) -> Draft {
        self.response().meta("acknowledgement", true)
    }

    /// Begins a response that says that there is no answer: KQML's `sorry`.
    pub fn refusal(&self) -> Draft {
        self.response().meta("performative", "sorry")
    }

    /// Begins a response that says that the work failed, and why: KQML's `error`.
    pub fn failure(&self, comment: &str) -> Draft {
        self.response().meta("performative", "error").meta("comment", comment)
    }
}
