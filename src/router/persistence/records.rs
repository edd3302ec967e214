//! What a store keeps, and the changes that the router asks it to make.

use serde_json::Value;
use smol_str::SmolStr;

use crate::message::{Level, Message, Timestamp};
use crate::syntax::Name;

/// What a change takes in memory beside any message or value.
const OVERHEAD_BYTES: usize = 200;

/// The size of an agent's unconfirmed mail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Backlog {
    pub count: u64,
    pub bytes: u64,
}

/// The kind of history that a message is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HistoryKind {
    Data,
    Topic,
    Conversation,
}

/// One thing that is stored, other than mail. All of these are in memory too.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "store"), expect(dead_code))]
pub(crate) enum Record {
    Agent {
        name: Name,
        token: Option<String>,
        level: Option<Level>,
        groups: Vec<Name>,
    },
    /// The message that made a subscription or an advert.
    Interest {
        agent: Name,
        number: u64,
        message: Message,
    },
    Conversation {
        name: Name,
    },
    Participant {
        conversation: Name,
        agent: Name,
    },
    State {
        conversation: Name,
        key: Name,
        value: Value,
    },
    Value {
        id: String,
        version: u64,
        value: Value,
    },
    /// One message of a history.
    History {
        kind: HistoryKind,
        name: Name,
        number: u64,
        at: Timestamp,
        readers: Vec<Name>,
        message: Message,
    },
}

/// What a record is of. These numbers are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RecordKind {
    Agent = 1,
    Interest = 2,
    Conversation = 3,
    Participant = 4,
    State = 5,
    Value = 6,
    DataHistory = 7,
    TopicHistory = 8,
    ConversationHistory = 9,
}

/// A record's key. Keys are part of the stored format, and records are loaded in the order of their keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub kind: RecordKind,
    pub owner: SmolStr,
    pub item: SmolStr,
    pub number: u64,
}

impl Key {
    fn named(kind: RecordKind, owner: &str, item: &str, number: u64) -> Self {
        let (owner, item) = (owner.to_ascii_lowercase().into(), item.to_ascii_lowercase().into());
        Key { kind, owner, item, number }
    }

    pub fn agent(name: &str) -> Self {
        Self::named(RecordKind::Agent, name, "", 0)
    }

    pub fn interest(agent: &str, number: u64) -> Self {
        Self::named(RecordKind::Interest, agent, "", number)
    }

    pub fn conversation(name: &str) -> Self {
        Self::named(RecordKind::Conversation, name, "", 0)
    }

    pub fn participant(conversation: &str, agent: &str) -> Self {
        Self::named(RecordKind::Participant, conversation, agent, 0)
    }

    pub fn state(conversation: &str, key: &str) -> Self {
        Self::named(RecordKind::State, conversation, key, 0)
    }

    pub fn value(id: &str, version: u64) -> Self {
        Key { kind: RecordKind::Value, owner: id.into(), item: SmolStr::default(), number: version }
    }

    pub fn history(kind: HistoryKind, number: u64) -> Self {
        let kind = match kind {
            HistoryKind::Data => RecordKind::DataHistory,
            HistoryKind::Topic => RecordKind::TopicHistory,
            HistoryKind::Conversation => RecordKind::ConversationHistory,
        };
        Self::named(kind, "", "", number)
    }

    /// Whether only one record ever has this key. If so, a record that is removed before it has
    /// been written can simply be dropped.
    #[cfg(feature = "store")]
    pub fn is_used_once(&self) -> bool {
        use RecordKind::{ConversationHistory, DataHistory, TopicHistory, Value};
        matches!(self.kind, Value | DataHistory | TopicHistory | ConversationHistory)
    }
}

#[cfg(feature = "store")]
impl Record {
    pub fn key(&self) -> Key {
        match self {
            Record::Agent { name, .. } => Key::agent(name.as_str()),
            Record::Interest { agent, number, .. } => Key::interest(agent.as_str(), *number),
            Record::Conversation { name } => Key::conversation(name.as_str()),
            Record::Participant { conversation, agent } => {
                Key::participant(conversation.as_str(), agent.as_str())
            }
            Record::State { conversation, key, .. } => {
                Key::state(conversation.as_str(), key.as_str())
            }
            Record::Value { id, version, .. } => Key::value(id, *version),
            Record::History { kind, number, .. } => Key::history(*kind, *number),
        }
    }
}

/// One entry of the journal.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "store"), expect(dead_code))]
pub(crate) enum Change {
    Put(Box<Record>),
    Remove(Key),
    /// Stores a message for a durable agent, under a delivery number.
    Mail {
        agent: Name,
        number: u64,
        message: Message,
    },
    /// Deletes a message that its agent has confirmed.
    Confirm {
        agent: Name,
        number: u64,
    },
    /// Drops an agent's mail and interests.
    Forget(Name),
}

impl From<Record> for Change {
    fn from(record: Record) -> Self {
        Change::Put(Box::new(record))
    }
}

impl Change {
    pub(super) fn weight(&self) -> usize {
        let held = match self {
            Change::Mail { message, .. } => message.weight(),
            Change::Put(record) => match &**record {
                Record::Interest { message, .. } | Record::History { message, .. } => {
                    message.weight()
                }
                Record::State { value, .. } | Record::Value { value, .. } => {
                    value.to_string().len()
                }
                _ => 0,
            },
            _ => 0,
        };
        OVERHEAD_BYTES + held
    }
}
