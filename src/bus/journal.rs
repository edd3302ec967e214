//! What the router wants kept on disk, as a list of changes that a store comes to collect.
#![cfg_attr(not(feature = "store"), allow(dead_code))]

use std::task::Waker;

use serde_json::Value;
use smol_str::SmolStr;

use super::BusError;
use crate::message::{Level, Message, Timestamp};
use crate::syntax::Name;

/// What a change takes in memory beside any message or value.
const OVERHEAD_BYTES: usize = 200;
const MAX_JSON_DEPTH: usize = 120;

/// Which history a message is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shelf {
    Data,
    Topic,
    Conversation,
}

/// One thing that is stored, other than mail. All of these are in memory too.
#[derive(Clone, Debug)]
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
    Past {
        shelf: Shelf,
        name: Name,
        number: u64,
        at: Timestamp,
        readers: Vec<Name>,
        message: Message,
    },
}

/// Where a record is kept. These are part of the stored format, and records load in their order.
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

    /// Whether a record is only ever put here once, so that one not yet written needs no removing.
    pub fn is_used_once(&self) -> bool {
        self.0 >= 6
    }

    pub fn past(shelf: Shelf, number: u64) -> Self {
        Key(7 + shelf as u8, SmolStr::default(), SmolStr::default(), number)
    }
}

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

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Put(Box<Record>),
    Remove(Key),
    Mail {
        agent: Name,
        number: u64,
        message: Message,
    },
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
    fn weight(&self) -> usize {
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

/// Each part of the router has its own, and no two write under the same key.
#[derive(Debug, Default)]
pub(crate) struct Journal {
    /// Wakes the store. Without one, nothing is noted.
    pub(super) store: Option<Waker>,
    pub(super) changes: Vec<Change>,
    /// What the changes weigh, with whatever else is held until they are stored.
    pub bytes: usize,
}

/// Whether serde_json would read this back, inside a message or not.
pub(crate) fn is_shallow(value: &Value) -> bool {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(items) => levels > 0 && items.values().all(|item| fits(item, levels - 1)),
            _ => true,
        }
    }
    fits(value, MAX_JSON_DEPTH)
}

impl Journal {
    /// Refuses a value that could be stored, and then not loaded.
    pub fn check(&self, value: &Value) -> Result<(), BusError> {
        if self.store.is_some() && !is_shallow(value) {
            return Err(BusError::Limit(format!(
                "a stored value can be at most {MAX_JSON_DEPTH} levels deep"
            )));
        }
        Ok(())
    }

    #[inline]
    pub fn note<C: Into<Change>>(&mut self, change: impl FnOnce() -> C) {
        let Some(store) = &self.store else { return };
        if self.changes.is_empty() {
            store.wake_by_ref();
        }
        let change = change().into();
        self.bytes += change.weight();
        self.changes.push(change);
    }
}
