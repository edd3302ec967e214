//! The tasks that callers have begun, in a table that is bounded.

use std::collections::HashMap;
use std::time::SystemTime;

use a2a::{A2AError, Artifact, Part, PartContent, Role, Task, TaskState, TaskStatus};
use hashlink::LinkedHashMap;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::message::Message;
use crate::syntax::{Name, shorten};

const MAX_TASKS: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;
const MAX_TASK_BYTES: usize = 64 << 20;
/// A message that takes more memory than this is left out of its task's history.
const MAX_HISTORY_MESSAGE_BYTES: usize = 1 << 20;
/// The memory that an id or an artifact is assumed to take, beside its text.
const OVERHEAD_BYTES: usize = 512;

/// Identifies a message, so that a repeat is recognised.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct MessageKey {
    pub caller: Name,
    pub agent: Name,
    /// Of its ids and content. Callers without credentials share a name, and may well share an id.
    pub fingerprint: u128,
}

pub(super) struct Entry {
    pub task: watch::Sender<Task>,
    /// The KQML agent's request for input, which the caller has yet to answer.
    pub asked: Option<Message>,
    messages: Vec<MessageKey>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Tasks {
    by_id: LinkedHashMap<String, Entry>,
    by_message: HashMap<MessageKey, String>,
    bytes: usize,
}

pub(super) fn is_running(task: &Task) -> bool {
    task.status.state == TaskState::Working
}

/// A task with at most the last `length` messages of its history.
pub(super) fn with_history(task: &Task, length: Option<usize>) -> Task {
    let all = task.history.as_deref().unwrap_or_default();
    let last = &all[all.len().saturating_sub(length.unwrap_or(usize::MAX))..];
    Task { history: (!last.is_empty()).then(|| last.to_vec()), ..task.clone() }
}

/// About the memory that a value takes.
fn weight(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(object) => {
            object.iter().map(|(key, item)| 40 + key.len() + weight(item)).sum()
        }
        _ => 0,
    };
    size_of::<Value>() + inside
}

impl Entry {
    fn belongs_to(&self, caller: &Name, agent: &Name) -> bool {
        self.messages.first().is_some_and(|first| first.caller == *caller && first.agent == *agent)
    }

    /// Changes the state, unless the task has ended.
    pub fn set_state(&self, state: TaskState, said: Option<Part>) {
        self.task.send_if_modified(|task| {
            let message = said.map(|part| a2a::Message {
                task_id: Some(task.id.clone()),
                context_id: Some(task.context_id.clone()),
                ..a2a::Message::new(Role::Agent, vec![part])
            });
            let may_change = !task.status.state.is_terminal();
            if may_change {
                task.status =
                    TaskStatus { state, message, timestamp: Some(SystemTime::now().into()) };
            }
            may_change
        });
    }
}

impl Tasks {
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.by_id.get_mut(id)
    }

    /// Finds a task. One that belongs to another caller or agent is reported as not found.
    pub fn find(&mut self, caller: &Name, agent: &Name, id: &str) -> Result<&mut Entry, A2AError> {
        self.by_id
            .get_mut(id)
            .filter(|entry| entry.belongs_to(caller, agent))
            .ok_or_else(|| A2AError::task_not_found(&shorten(id, 100)))
    }

    /// The tasks that a caller has begun with an agent.
    pub fn all_of(&self, caller: &Name, agent: &Name) -> Vec<watch::Receiver<Task>> {
        let own = self.by_id.values().filter(|entry| entry.belongs_to(caller, agent));
        own.map(|entry| entry.task.subscribe()).collect()
    }

    pub fn started_by(&self, message: &MessageKey) -> Option<watch::Receiver<Task>> {
        Some(self.by_id.get(self.by_message.get(message)?)?.task.subscribe())
    }

    /// Forgets the oldest tasks that are not running, until there is room for one more and `bytes`.
    fn make_room(&mut self, bytes: usize, spared: &str) -> bool {
        while self.by_id.len() >= MAX_TASKS + usize::from(!spared.is_empty())
            || self.bytes + bytes > MAX_BYTES
        {
            let mut ended =
                self.by_id.iter().filter(|(_, entry)| !is_running(&entry.task.borrow()));
            let oldest = ended.find(|(id, _)| *id != spared).map(|(id, _)| id.clone());
            let Some(entry) = oldest.and_then(|id| self.by_id.remove(&id)) else {
                return false;
            };
            for message in &entry.messages {
                self.by_message.remove(message);
            }
            self.bytes -= entry.bytes;
        }
        true
    }

    /// Adds to a task's size. Returns `None` if the task or the table has no room.
    pub fn charge(&mut self, id: &str, bytes: usize) -> Option<&mut Entry> {
        let bytes = bytes + OVERHEAD_BYTES;
        if self.by_id.get(id)?.bytes + bytes > MAX_TASK_BYTES || !self.make_room(bytes, id) {
            return None;
        }
        self.bytes += bytes;
        let entry = self.by_id.get_mut(id)?;
        entry.bytes += bytes;
        Some(entry)
    }

    pub fn create(&mut self, context_id: String) -> Option<String> {
        if !self.make_room(0, "") {
            return None;
        }
        let id = a2a::new_task_id();
        let status = TaskStatus { state: TaskState::Submitted, message: None, timestamp: None };
        let task = Task {
            id: id.clone(),
            context_id,
            status,
            artifacts: None,
            history: None,
            metadata: None,
        };
        let entry =
            Entry { task: watch::Sender::new(task), asked: None, messages: Vec::new(), bytes: 0 };
        self.by_id.insert(id.clone(), entry);
        Some(id)
    }

    /// Marks a task as working on a message, and records the message so that a repeat is
    /// recognised.
    pub fn start(
        &mut self,
        id: &str,
        key: MessageKey,
        message: a2a::Message,
    ) -> Option<watch::Receiver<Task>> {
        let bytes = Some(weight(&json!(message))).filter(|own| *own <= MAX_HISTORY_MESSAGE_BYTES);
        let entry = self.charge(id, bytes.unwrap_or(0) + 2048)?;
        entry.messages.push(key.clone());
        entry.asked = None;
        entry.task.send_if_modified(|task| {
            let (task_id, context_id) = (Some(task.id.clone()), Some(task.context_id.clone()));
            let history = task.history.get_or_insert_default();
            // The agent's request for input has been charged already.
            history.extend(task.status.message.take());
            history.extend(bytes.map(|_| a2a::Message { task_id, context_id, ..message }));
            false
        });
        entry.set_state(TaskState::Working, None);
        let task = entry.task.subscribe();
        self.by_message.insert(key, id.into());
        Some(task)
    }

    /// Adds an artifact to a running task. Returns whether there was room.
    pub fn add_artifact(&mut self, id: &str, artifact: Artifact) -> bool {
        let bytes = artifact.parts.iter().map(|part| match &part.content {
            PartContent::Data(value) => weight(value) + OVERHEAD_BYTES,
            _ => part.as_text().map_or(0, str::len),
        });
        let Some(entry) = self.charge(id, bytes.sum()) else { return false };
        entry.task.send_if_modified(|task| {
            if !is_running(task) {
                return false;
            }
            task.artifacts.get_or_insert_default().push(artifact);
            true
        });
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> MessageKey {
        MessageKey { caller: Name::default(), agent: Name::default(), fingerprint: number as u128 }
    }

    #[test]
    fn only_a_task_that_has_ended_makes_way_for_a_new_one() {
        let mut tasks = Tasks::default();
        let mut begin = |number| {
            let message = a2a::Message::new(Role::User, vec![Part::text("x")]);
            tasks.create(String::new()).filter(|id| tasks.start(id, key(number), message).is_some())
        };
        let ids: Vec<_> = (0..=MAX_TASKS).map_while(&mut begin).collect();
        assert_eq!(ids.len(), MAX_TASKS);
        tasks.get_mut(&ids[7]).unwrap().set_state(TaskState::Completed, None);
        assert!(tasks.create(String::new()).is_some());
        assert!(tasks.started_by(&key(7)).is_none() && tasks.started_by(&key(0)).is_some());
        assert!(tasks.charge(&ids[0], MAX_TASK_BYTES).is_none());
    }
}
