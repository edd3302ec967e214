//! The data channel: messages that survive being received, and a versioned store.

use std::collections::VecDeque;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::history::Histories;
use crate::message::{ChannelType, Message, MessageType, Object, Timestamp};
use crate::router::failure::BusError;
use crate::router::persistence::{Change, HistoryKind, Journal, Key, Record};
use crate::router::policy::{Channel, Recipient, counts};
use crate::syntax::Name;

const MAX_IDS: usize = 100_000;
const MAX_VERSIONS: usize = 100;
/// The channel has one history, and this is its name.
const HISTORY: &str = "data";

/// Names one version of a stored value. Put it in a message with `with` or `meta`, and read it
/// back with `serde_json::from_value`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataRef {
    id: String,
    version: u64,
}

impl DataRef {
    /// The value's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The version, from 1.
    pub fn version(&self) -> u64 {
        self.version
    }
}

impl From<DataRef> for Value {
    fn from(DataRef { id, version }: DataRef) -> Value {
        json!({"id": id, "version": version})
    }
}

pub(crate) struct Data {
    pub histories: Histories,
    /// Who has been given the message that is about to be recorded.
    readers: Vec<Name>,
    values: IndexMap<String, VecDeque<(u64, Value)>>,
}

impl Default for Data {
    fn default() -> Self {
        Data {
            histories: Histories::new(HistoryKind::Data, 1000),
            readers: Vec::new(),
            values: IndexMap::new(),
        }
    }
}

impl Data {
    /// Publications, and what `reader` sent or received, oldest first.
    pub fn history(&self, reader: &str) -> Vec<Message> {
        let visible = self.histories.of(HISTORY).filter(|kept| {
            let message = &kept.message;
            // A message that was born on the bus and has no recipient or group went to everyone.
            let is_public =
                message.kind() == MessageType::Publication || message.stated_verb().is_none();
            is_public && message.recipient().is_none() && message.group().is_none()
                || message.sender().eq_ignore_ascii_case(reader)
                || kept.readers.iter().any(|name| *name == reader)
        });
        visible.map(|kept| kept.message.clone()).collect()
    }

    /// Forgets who was given a retry. A retry is not added to the history, so its readers would
    /// otherwise be allowed to see the next message that is.
    pub fn forget_readers(&mut self) {
        self.readers.clear();
    }

    pub fn store(
        &mut self,
        id: &str,
        value: Value,
        journal: &mut Journal,
    ) -> Result<DataRef, BusError> {
        if self.values.len() >= MAX_IDS && !self.values.contains_key(id) {
            return Err(BusError::Limit(format!("the data store is full, with {MAX_IDS} ids")));
        }
        journal.check(&value)?;
        let version = self.latest(id).map_or(1, |newest| newest.version + 1);
        journal.note_channel(|| Record::Value { id: id.into(), version, value: value.clone() });
        self.insert(id, version, value, journal);
        Ok(DataRef { id: id.into(), version })
    }

    pub(super) fn insert(&mut self, id: &str, version: u64, value: Value, journal: &mut Journal) {
        let versions = self.values.entry(id.into()).or_default();
        versions.push_back((version, value));
        if versions.len() > MAX_VERSIONS
            && let Some((oldest, _)) = versions.pop_front()
        {
            journal.note_channel(|| Change::Remove(Key::value(id, oldest)));
        }
    }

    pub fn latest(&self, id: &str) -> Option<DataRef> {
        Some(DataRef { id: id.into(), version: self.values.get(id)?.back()?.0 })
    }

    pub fn fetch(&self, wanted: &DataRef) -> Option<&Value> {
        let mut versions = self.values.get(&wanted.id)?.iter();
        versions.find(|(version, _)| *version == wanted.version).map(|(_, value)| value)
    }

    /// Adds an accepted message to the history.
    pub(super) fn keep(&mut self, message: &Message, now: Timestamp, journal: &mut Journal) {
        self.histories.keep(HISTORY, message, std::mem::take(&mut self.readers), now, journal);
    }
}

impl Channel for Data {
    fn kind(&self) -> ChannelType {
        ChannelType::Data
    }

    fn delivered(&mut self, _: &Message, recipient: Recipient<'_>) {
        self.readers.push(recipient.name.into());
    }

    fn details(&self) -> Object {
        counts([("history", self.histories.of(HISTORY).count()), ("values", self.values.len())])
    }
}
