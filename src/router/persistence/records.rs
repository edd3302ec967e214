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
pub(crate) enum Shelf {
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
    Past {
        shelf: Shelf,
        name: Name,
        number: u64,
        at: Timestamp,
        readers: Vec<Name>,
        message: Message,
    },
}

/// A record's key: its kind, its owner, its name and its number. Keys are part of the stored
/// format, and records are loaded in the order of their keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub u8, pub SmolStr, pub SmolStr, pub u64);

impl Key {
    fn named(kind: u8, owner: &str, item: &str, number: u64) -> Self {
        Key(kind, owner.to_ascii_lowercase().into(), item.to_ascii_lowercase().into(), number)
    }

    pub fn agent(name: &str) -> Self {
        Self::named(1, name, "", 0)
    }

    pub fn interest(agent: &str, number: u64) -> Self {
        Self::named(2, agent, "", number)
    }

    pub fn conversation(name: &str) -> Self {
        Self::named(3, name, "", 0)
    }

    pub fn participant(conversation: &str, agent: &str) -> Self {
        Self::named(4, conversation, agent, 0)
    }

    pub fn state(conversation: &str, key: &str) -> Self {
        Self::named(5, conversation, key, 0)
    }

    pub fn value(id: &str, version: u64) -> Self {
        Key(6, id.into(), SmolStr::default(), version)
    }

    /// Whether only one record ever has this key. If so, a record that is removed before it has
    /// been written can simply be dropped.
    #[cfg(feature = "store")]
    pub fn is_used_once(&self) -> bool {
        self.0 >= 6
    }

    pub fn past(shelf: Shelf, number: u64) -> Self {
        Key(7 + shelf as u8, SmolStr::default(), SmolStr::default(), number)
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
            Record::Past { shelf, number, .. } => Key::past(*shelf, *number),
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
                Record::Interest { message, .. } | Record::Past { message, .. } => message.weight(),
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
